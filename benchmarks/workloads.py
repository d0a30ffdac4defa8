"""The rollouts that are timed, as the engine's problems and as equations for its peers.

A peer's `step(theta, state)` gives the next state and the cost, one variable at a time. So the same
lines serve NumPy, JAX and torch on one long array per variable, which is their fastest layout, and
Numba on numbers. `m` holds the library's functions.
"""

import math

import attrs
import numpy as np

import fractal_engine as fe
from fractal_control import MLP, Acrobot, Linear, Logistic, Pendulum, Quadratic

HORIZON = 1000
# Low enough that a chaotic system's J agrees between libraries, whose last bits differ.
GAMMA = 0.7


@attrs.frozen
class Duffing(fe.System):
    dt: float = 0.05

    def step(self, state, action):
        x, v = state
        v = v + self.dt * (x - x**3 - 0.2 * v + np.clip(action[0], -1, 1))
        return np.array([x + self.dt * v, v])


@attrs.frozen
class CartPole(fe.System):
    def step(self, state, action):
        _, speed, angle, spin = state
        push = (10 * np.clip(action[0], -1, 1) + 0.05 * spin**2 * np.sin(angle)) / 1.1
        turn = (9.8 * np.sin(angle) - np.cos(angle) * push) / (2 / 3 - np.cos(angle) ** 2 / 22)
        return state + 0.02 * np.array([speed, push - turn * np.cos(angle) / 22, spin, turn])


def network(m, inputs):
    tanh = m.tanh

    @m.jit
    def act(theta, state):
        action = 0.0
        for unit in range(8):
            total = theta[unit * inputs] * state[0]
            for index in range(1, inputs):
                total = total + theta[unit * inputs + index] * state[index]
            action = action + theta[8 * inputs + unit] * tanh(total)
        return action

    return act


def logistic(m):
    def step(theta, state):
        (s,) = state
        a = theta[0] * s
        return ((1 - s) * a,), s * s + 0.1 * (a * a)

    return step


def pendulum(m, act=None):
    act, sin, clip = act or network(m, 2), m.sin, m.clip

    def step(theta, state):
        (angle, speed), a = state, act(theta, state)
        faster = clip(speed + (15 * sin(angle) + 3 * clip(a, -2.0, 2.0)) * 0.05, -8.0, 8.0)
        return (angle + faster * 0.05, faster), angle * angle + 0.1 * speed * speed + 0.001 * a * a

    return step


def acrobot(m):
    act, sin, cos, clip = network(m, 4), m.sin, m.cos, m.clip

    @m.jit
    def field(p, q, u, v, torque):
        lever, swing, outer = 0.5 * cos(q), 0.5 * sin(q), -4.9 * sin(p + q)
        shared, whole = 1.25 + lever, 3.5 + 2 * lever
        first = swing * v * (v + 2 * u) + 14.7 * sin(p) - outer
        second = torque - swing * u * u - outer
        determinant = whole * 1.25 - shared * shared
        return (1.25 * first - shared * second) / determinant, (
            whole * second - shared * first
        ) / determinant

    def step(theta, state):
        (p, q, u1, v1), a = state, act(theta, state)
        du1, dv1 = field(p, q, u1, v1, a)
        u2, v2 = u1 + 0.1 * du1, v1 + 0.1 * dv1
        du2, dv2 = field(p + 0.1 * u1, q + 0.1 * v1, u2, v2, a)
        u3, v3 = u1 + 0.1 * du2, v1 + 0.1 * dv2
        du3, dv3 = field(p + 0.1 * u2, q + 0.1 * v2, u3, v3, a)
        u4, v4 = u1 + 0.2 * du3, v1 + 0.2 * dv3
        du4, dv4 = field(p + 0.2 * u3, q + 0.2 * v3, u4, v4, a)
        h = 0.2 / 6
        following = (
            p + h * (u1 + 2 * u2 + 2 * u3 + u4),
            q + h * (v1 + 2 * v2 + 2 * v3 + v4),
            clip(u1 + h * (du1 + 2 * du2 + 2 * du3 + du4), -4 * math.pi, 4 * math.pi),
            clip(v1 + h * (dv1 + 2 * dv2 + 2 * dv3 + dv4), -9 * math.pi, 9 * math.pi),
        )
        return following, p * p + q * q + 0.1 * (u1 * u1 + v1 * v1) + 0.005 * a * a

    return step


def duffing(m):
    act, clip = network(m, 2), m.clip

    def step(theta, state):
        (x, v), a = state, act(theta, state)
        faster = v + 0.05 * (x - x * x * x - 0.2 * v + clip(a, -1.0, 1.0))
        return (x + 0.05 * faster, faster), x * x + 0.1 * v * v + 0.001 * a * a

    return step


def cartpole(m):
    act, sin, cos, clip = network(m, 4), m.sin, m.cos, m.clip

    def step(theta, state):
        (x, speed, angle, spin), a = state, act(theta, state)
        s, c = sin(angle), cos(angle)
        push = (10 * clip(a, -1.0, 1.0) + 0.05 * spin * spin * s) / 1.1
        turn = (9.8 * s - c * push) / (2 / 3 - c * c / 22)
        following = (
            x + 0.02 * speed,
            speed + 0.02 * (push - turn * c / 22),
            angle + 0.02 * spin,
            spin + 0.02 * turn,
        )
        return following, x * x + angle * angle + 0.1 * (
            speed * speed + spin * spin
        ) + 0.001 * a * a

    return step


def with_network(system, cost, start, hidden=(8,)):
    policy = MLP((len(start), *hidden, 1))
    theta = np.random.default_rng(0).normal(0, 0.05, policy.size)
    return fe.Problem(system, policy, cost, theta, start, GAMMA, HORIZON)


def around(problem, count):
    """Each rollout has its own θ."""
    return problem.theta + np.random.default_rng(1).normal(0, 0.01, (count, len(problem.theta)))


SWINGING = Quadratic((1, 0.1), 0.001)
WORKLOADS = {
    "pendulum": (with_network(Pendulum(), SWINGING, (-1, 0)), pendulum),
    "acrobot": (with_network(Acrobot(), Quadratic((1, 1, 0.1, 0.1), 0.005), (1, 0, 0, 0)), acrobot),
    "Duffing": (with_network(Duffing(), SWINGING, (0.5, 0)), duffing),
    "cart-pole": (
        with_network(CartPole(), Quadratic((1, 0.1, 1, 0.1), 0.001), (0, 0, 0.1, 0)),
        cartpole,
    ),
    "logistic map": (
        fe.Problem(Logistic(), Linear(), Quadratic(), 3.6, None, GAMMA, HORIZON),
        logistic,
    ),
}
