"""The built-in systems, integrators and policies against independent forms."""

import attrs
import numpy as np
import pytest
from gymnasium.envs.classic_control import AcrobotEnv, PendulumEnv

import fractal_engine as fe
from fractal_control import MLP, Acrobot, Linear, Pendulum
from kernels import compiled


def assert_steps(system, states, actions, expected):
    for found in compiled(system.step, states, actions), map(system.step, states, actions):
        gaps = list(map(system.difference, found, np.array(expected)))
        np.testing.assert_allclose(gaps, 0, atol=1e-10)


def test_pendulum_is_gymnasiums():
    env, actions = PendulumEnv(), 3 * np.sin(np.arange(300) / 9)[:, None] + 1
    env.state, path = np.array([-1.0, 0.0]), []
    for action in actions:
        path.append(env.state)
        env.step(action)
    assert np.abs(path)[:, 1].max() == env.max_speed
    assert_steps(Pendulum(), np.array(path), actions, [*path[1:], env.state])


@pytest.mark.parametrize("upright", [False, True])
def test_acrobot_is_gymnasiums(upright):
    env, actions = AcrobotEnv(), np.random.default_rng(0).normal(0, 8, (300, 1))
    actions[100:120] += 20  # Enough to reach both speed limits.
    env.state, path = np.array([1.0, 0, 0, 0]), []
    for (torque,) in actions:
        path.append(np.array(env.state))
        env.AVAIL_TORQUE = [torque]
        env.step(0)
    path = np.array([*path, env.state]) - [np.pi * upright, 0, 0, 0]
    assert np.abs(path)[:, 2:].max(axis=0).tolist() == [env.MAX_VEL_1, env.MAX_VEL_2]
    assert_steps(Acrobot(upright=upright), path[:-1], actions, path[1:])


@attrs.frozen
class Growth(fe.ContinuousSystem):
    dt: float
    integrator: fe.Integrator

    def derivative(self, state, action):
        return state * (1 - state)


@pytest.mark.parametrize(("integrator", "order"), [(fe.euler, 1), (fe.rk4, 4)])
def test_orders_of_convergence(integrator, order):
    def error(steps):
        state = np.array([0.1])
        for _ in range(steps):
            state = Growth(1 / steps, integrator).step(state, None)
        return state[0] - 1 / (1 + 9 / np.e)

    assert np.log2(error(32) / error(64)) == pytest.approx(order, abs=0.05)


@pytest.mark.parametrize("sizes", [(3, 4, 5, 2), (3, 40, 33, 2)])
@pytest.mark.parametrize("bias", [False, True])
def test_mlp_layout(sizes, bias):
    rng, (n0, n1, n2, n3) = np.random.default_rng(0), sizes
    w1, w2, w3 = (rng.normal(size=shape) for shape in [(n1, n0), (n2, n1), (n3, n2)])
    b1, b2, b3 = (rng.normal(size=n) * bias for n in sizes[1:])
    parts = [w1, b1, w2, b2, w3, b3] if bias else [w1, w2, w3]
    theta, x = np.concatenate([part.ravel() for part in parts]), rng.normal(size=n0)
    expected, policy = w3 @ np.tanh(w2 @ np.tanh(w1 @ x + b1) + b2) + b3, MLP(sizes, bias)
    assert policy.size == len(theta)
    for found in policy.act(theta, x), compiled(policy.act, theta[None], x[None])[0]:
        np.testing.assert_allclose(found, expected, rtol=1e-12)


def test_linear_layout():
    assert Linear(bias=True).act(np.arange(6.0), np.array([10.0, 100.0])).tolist() == [104, 325]
