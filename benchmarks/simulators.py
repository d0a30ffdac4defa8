"""What is not compiled: MuJoCo, and plugins that run as plain Python."""

import functools
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import fractal_engine as fe
from harness import CORES, Row, best_seconds, on_cores, peak_memory, seconds
from workloads import GAMMA, HORIZON, WORKLOADS, around

sys.path.append(str(Path(__file__).parents[1] / "scenarios"))


def _gymnasium_returns(thetas, gamma, steps, std):
    """Figure 5's J as a plain script would compute it."""
    import gymnasium

    env = gymnasium.make("Hopper-v5", reset_noise_scale=0, terminate_when_unhealthy=False)
    rng, totals = np.random.default_rng(0), []
    for theta in thetas:
        first, second = theta[:704].reshape(64, 11), theta[704:].reshape(3, 64)
        (observation, _), total = env.reset(), 0.0
        for t in range(steps):
            action = second @ np.tanh(first @ observation)
            action = np.clip(action + rng.normal(0, std, 3) if std else action, -1, 1)
            total += gamma**t * (1.25 - observation[0] + 0.001 * action @ action)
            observation = env.step(action)[0]
        totals.append(total)
    return totals


def hopper():
    import figure5
    import mujoco
    from mujoco import rollout

    from fractal_estimators import Trajectory

    problem = figure5.hopper().problem(0, 0.99)
    # Equal θ, so that the limit can replay the very same steps.
    thetas = np.tile(problem.theta, (CORES * 32, 1))
    fe.objective(problem, thetas)
    memory, ours = peak_memory(), best_seconds(lambda: fe.objective(problem, thetas))

    env = problem.system.made.unwrapped
    actions = fe.estimate(problem, Trajectory())["action"][0]
    controls = np.clip(actions, -1, 1).repeat(env.frame_skip, axis=0)
    start = np.empty(mujoco.mj_stateSize(env.model, mujoco.mjtState.mjSTATE_FULLPHYSICS))
    mujoco.mj_getState(
        env.model, mujoco.MjData(env.model), start, mujoco.mjtState.mjSTATE_FULLPHYSICS
    )

    def replay(_, rows):
        starts = np.tile(start, (len(rows), 1))
        return rollout.rollout(env.model, mujoco.MjData(env.model), starts, controls)[0][:, -1]

    limit = best_seconds(lambda: on_cores(replay, thetas, 8))
    steps = len(thetas) * problem.steps / 1e3
    yield Row(
        "Rollouts: hopper", steps / ours, {"bare mj_step": steps / limit}, 0.9, memory, "k steps/s"
    )


def figure_5():
    """The five panels, as the scenario runs them, and a script with the same counts of rollouts.

    The script sums the paper's 1,000 terms for each. It would take minutes, so it runs an eighth of
    them, and it leaves out the arithmetic of the gradient.
    """
    import figure5

    studies = figure5.scenario().studies
    panels = [study for name, study in studies.items() if name.startswith("Figure 5")]
    results = []
    ours = seconds(lambda: results.extend(fe.estimate(s.problem, s.estimator) for s in panels))
    memory, theirs, count = peak_memory(), 0.0, 0
    with ProcessPoolExecutor(CORES, multiprocessing.get_context("spawn")) as pool:
        theta = panels[0].problem.theta
        first = pool.submit(_gymnasium_returns, [theta], 0.5, 60, 0).result()
        np.testing.assert_allclose(
            first, fe.objective(panels[0].problem.replace(gamma=0.5), [theta])
        )
        for study, result in zip(panels, results, strict=True):
            gradient = getattr(study.estimator, "along", None)
            rollouts = result["J"].size + (gradient.samples if gradient else 0)
            std = 0.1 * bool(getattr(study.estimator, "paths", 0))
            run = functools.partial(
                _gymnasium_returns, gamma=study.problem.gamma, steps=1000, std=std
            )
            shares = np.tile(theta, (CORES, rollouts // 8 // CORES, 1))
            taken = seconds(lambda run=run, shares=shares: list(pool.map(run, shares)))
            theirs += taken * rollouts / (CORES * shares.shape[1])
            count += rollouts
    rates = {"Gymnasium script": count / theirs}
    yield Row("Figure 5's data", count / ours, rates, 3, memory, "rollouts/s")


def interpreted():
    problem = WORKLOADS["Duffing"][0].replace(compiled=False)
    thetas, (system, policy, cost) = (
        around(problem, 32),
        (problem.system, problem.policy, problem.cost),
    )

    def bare(theta):
        state, total, weight = problem.start, 0.0, 1.0
        for _ in range(HORIZON):
            action = policy.act(theta, system.observe(state))
            following = system.step(state, action)
            total += weight * cost(state, action, following)
            state, weight = following, weight * GAMMA
            if system.done(state):
                break
        return total

    np.testing.assert_array_equal(fe.objective(problem, thetas, workers=1), [*map(bare, thetas)])
    steps = len(thetas) * HORIZON / 1e3
    ours = steps / best_seconds(lambda: fe.objective(problem, thetas, workers=1))
    rates = {"bare Python loop": steps / best_seconds(lambda: [*map(bare, thetas)])}
    yield Row("An interpreted plugin, on one core", ours, rates, 0.8, peak_memory(), "k steps/s")


def two_cores():
    problem = WORKLOADS["acrobot"][0]
    for kind, each, count in (
        ("compiled", problem, 32768),
        ("interpreted", problem.replace(compiled=False), 64),
    ):
        thetas = around(each, count)
        one, two = (
            count
            * HORIZON
            / best_seconds(functools.partial(fe.objective, each, thetas, workers=n))
            / 1e6
            for n in (1, 2)
        )
        yield Row(f"Two cores: acrobot, {kind}", two, {"one core": one}, 1.8, peak_memory())
