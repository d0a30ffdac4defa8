"""Rollouts through the public functions, beside the peers, with answers checked equal."""

import functools
import itertools

import numpy as np

import fractal_engine as fe
from fractal_control import Gaussian, Pendulum
from fractal_estimators import PolicyGradient
from harness import CORES, Row, best_seconds, load_jax, on_cores, peak_memory, seconds
from peers import PYTHON_PEERS, batched, functions_of, with_c
from workloads import GAMMA, HORIZON, SWINGING, WORKLOADS, around, network, pendulum, with_network

STD = 0.1


def rate(way, thetas):
    return len(thetas) * HORIZON / best_seconds(lambda: way(thetas)) / 1e6


def fastest(ways, thetas, expected):
    for way in ways:
        np.testing.assert_allclose(way(thetas), expected, rtol=1e-6)
    times = {way: seconds(functools.partial(way, thetas)) for way in ways}
    best = min(times, key=times.get)
    # A peer that takes seconds is timed well enough by now.
    return len(thetas) * HORIZON / times[best] / 1e6 if times[best] > 2 else rate(best, thetas)


def small_network(name, target=4):
    problem, equations = WORKLOADS[name]
    thetas = around(problem, CORES * (131072 if name == "logistic map" else 8192))
    expected, memory = fe.objective(problem, thetas), peak_memory()
    ours = rate(lambda rows: fe.objective(problem, rows), thetas)
    start = tuple(problem.start.tolist())
    rates = {
        peer: fastest(ways(equations, start), thetas, expected)
        for peer, ways in PYTHON_PEERS.items()
    }
    yield Row(f"Rollouts: {name}", ours, rates, target, memory)
    if name in ("pendulum", "acrobot"):
        in_c = {"C with libmvec": fastest(with_c(name), thetas, expected)}
        yield Row(f"Rollouts: {name}", ours, in_c, 1.5, memory)


def wide_network(width):
    problem = with_network(Pendulum(), SWINGING, (-1, 0), (width, width))
    thetas = around(problem, CORES * (2**21 // width**2))
    expected, memory = fe.objective(problem, thetas), peak_memory()
    ours = rate(lambda rows: fe.objective(problem, rows), thetas)

    jax = load_jax()
    shapes = [(outputs, inputs) for inputs, outputs in itertools.pairwise(problem.policy.sizes)]

    def act(layers, state):
        first, second, last = layers
        return (last @ jax.numpy.tanh(second @ jax.numpy.tanh(first @ jax.numpy.stack(state))))[0]

    step = pendulum(functions_of(jax.numpy), act)

    def rollout(theta):
        parts = jax.numpy.split(theta, np.cumsum([a * b for a, b in shapes[:-1]]))
        layers = [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
        _, costs = jax.lax.scan(lambda state, _: step(layers, state), (-1.0, 0.0), length=HORIZON)
        return costs @ GAMMA ** np.arange(HORIZON)

    def variant(batch):
        mapped = jax.jit(lambda rows: jax.lax.map(rollout, rows, batch_size=batch))
        return lambda core, rows: np.asarray(mapped(jax.device_put(rows, jax.devices()[core])))

    ways = [way for batch in (None, 2, 4, 16) for way in batched(variant(batch), [len(thetas)])]
    rates = {"JAX": fastest(ways, thetas, expected)}
    yield Row(f"Rollouts: {width}×{width} policy", ours, rates, 2, memory)


def _noisy_paths(jax, theta, key, count):
    """The pendulum under a Gaussian policy: each step's states, noise and costs."""
    functions = functions_of(jax.numpy)
    mean = network(functions, 2)
    step = pendulum(functions, lambda noise, state: mean(theta, state) + STD * noise)

    def body(state, key):
        noise = jax.random.normal(key, (count,))
        following, cost = step(noise, state)
        return following, (state, noise, cost)

    start = jax.numpy.full(count, -1.0), jax.numpy.zeros(count)
    return jax.lax.scan(body, start, jax.random.split(key, HORIZON))[1]


def _noisy_pendulum(paths):
    problem = WORKLOADS["pendulum"][0]
    return problem.replace(policy=Gaussian(problem.policy, STD), paths=paths)


def stochastic():
    """The peers draw other noise, so the mean over all rollouts is what is compared."""
    problem = _noisy_pendulum(paths=1)
    thetas = around(problem, CORES * 8192)
    fe.objective(problem, thetas)
    memory, ours = peak_memory(), rate(lambda rows: fe.objective(problem, rows), thetas)
    jax = load_jax()

    @jax.jit
    def returns(theta, key):
        return GAMMA ** np.arange(HORIZON) @ _noisy_paths(jax, theta, key, theta.shape[1])[2]

    def rollouts(core, rows):
        return np.asarray(
            returns(jax.device_put(rows.T, jax.devices()[core]), jax.random.key(core))
        )

    ways = batched(rollouts, [256, 1024, 4096])
    expected = fe.objective(problem.replace(paths=4096), thetas[:16]).mean()
    np.testing.assert_allclose(ways[0](thetas).mean(), expected, rtol=2e-3)
    rates = {"JAX": max(rate(way, thetas) for way in ways)}
    yield Row("Stochastic rollouts: pendulum", ours, rates, 3, memory)


def policy_gradient():
    problem, paths = _noisy_pendulum(paths=1), np.arange(CORES * 8192)
    result, memory = fe.estimate(problem, PolicyGradient(len(paths))), peak_memory()
    ours = rate(lambda rows: fe.estimate(problem, PolicyGradient(len(rows))), paths)
    jax = load_jax()
    mean = network(functions_of(jax.numpy), 2)

    def variant(count):
        @jax.jit
        def gradient(theta, key):
            states, noise, costs = _noisy_paths(jax, theta, key, count)
            to_go = jax.lax.cumsum(costs * GAMMA ** np.arange(HORIZON)[:, None], reverse=True)
            pull = (to_go - to_go.mean(axis=1, keepdims=True)) * noise / STD / count
            return jax.grad(lambda at: (mean(at, states) * pull).sum())(theta)

        def some(core, rows):
            theta = jax.device_put(problem.theta, jax.devices()[core])
            return np.asarray(gradient(theta, jax.random.key(rows[0])))[None]

        return lambda rows: on_cores(some, rows, count).mean(axis=0)

    ways = [variant(count) for count in (64, 256, 1024)]
    assert (abs(ways[-1](paths) - result["gradient"]) < 7 * result["error"]).all()
    rates = {"JAX": max(rate(way, paths) for way in ways)}
    yield Row("Policy gradient: pendulum", ours, rates, 3, memory)


def _run(job, rows):
    return job.run(fe.ClosedLoop.of(job.problem), 0, len(rows))


def extended():
    """On one core. The target is a cost of under 30 times that of float64."""
    for name in "logistic map", "pendulum", "acrobot":
        problem = WORKLOADS[name][0]
        thetas = around(problem, 32768 // len(problem.theta) // 32 * 32)
        jobs = (fe.Returns(problem, fe.Listed(thetas), extended=long) for long in (False, True))
        double, long = (rate(functools.partial(_run, job), thetas) for job in jobs)
        yield Row(f"Extended precision: {name}", long, {"float64": double}, 1 / 30, peak_memory())
