"""Plugins as people write them. Each compiles, and equals its plain form."""

import copy
import dataclasses
import enum
import functools
import math
import numbers
from math import pi, sin
from typing import NamedTuple

import attrs
import numpy as np
import pytest
import scipy.linalg
import scipy.special
from numpy import array, zeros

import fractal_engine as fe
import plugin_parts
from plugin_parts import objective, problem_of, rotation

A, B = np.array([[0.9, 0.2], [-0.3, 0.8]]), np.array([[0.0], [0.5]])
SETTINGS = {"dt": 0.1, "gains": [0.5, 0.25]}
STYLES = {
    "list": lambda s, a: [s[0] + 0.1 * s[1], s[1] + a[0]],
    "tuple": lambda s, a: (s[1], -0.5 * s[0] + a[0]),
    "float": lambda s, a: np.array([float(s[1]), float(a[0]) - float(s[0])]),
    "item": lambda s, a: np.array(s.tolist()[::-1]) * 0.9 + a.item(),
    "math": lambda s, a: [math.atan2(s[1], s[0]), math.exp(-math.hypot(*s)) + sin(a[0] * pi)],
    "math_more": lambda s, a: [math.log(2 + s[0] ** 2, 3), math.copysign(math.pow(2, a[0]), s[1])],
    "min_max": lambda s, a: [max(-0.5, min(0.5, s[1] + a[0])), min(s) + max([s[0], 0.1, a[0]])],
    "builtins": lambda s, a: [sum(x * x for x in s) / 3, abs(a[0]) - pow(s[0], 2) + round(s[1])],
    "dtype": lambda s, a: np.array([s[1], a[0]], dtype=np.float64) + np.asarray(s, dtype=float) / 4,
    "matrices": lambda s, a: A @ s + B @ a,
    "dot": lambda s, a: A.dot(s) + np.dot(B, a),
    "columns": lambda s, a: (A @ s.reshape(-1, 1) + B * a[:, None]).flatten(),
    "wrap": lambda s, a: (s * 3 + a + np.pi) % (2 * np.pi) - np.pi,
    "divmod": lambda s, a: [divmod(7.3 * s[0], 2)[1], (s[1] + a[0]) // 0.3 * 0.1],
    "conditional": lambda s, a: s * 0.5 + a if s[0] > 0 else -s[::-1],
    "chained": lambda s, a: s + a if -0.5 < s[0] < 0.7 else s / 2,
    "logic": lambda s, a: A @ s if (s[0] > 0 and not s[1] > 0) or a[0] > 0.1 else s + a,
    "any_all": lambda s, a: s / 2 + a if any(abs(s) > 0.7) or np.all(s < 0) else 1.2 * s,
    "mask_algebra": lambda s, a: s * ((s > 0) & ~(s > 0.7)) + (s <= 0) * 0.3 + a,
    "where": lambda s, a: np.where(np.abs(s) < 0.4, 2 * s, np.sign(s) * 0.3) + np.clip(a, -1, 1),
    "stacking": lambda s, a: np.hstack([np.stack([s[1], s[0]])[:1], np.concatenate((a, [1]))[:1]]),
    "r_": lambda s, a: np.r_[s[1:], a],
    "norm": lambda s, a: (s + a) / max(np.linalg.norm(s), 1e-8),
    "on_lists": lambda s, a: np.tanh([s[1], a[0]]) + np.sum([s[0], s[1]]) / np.sqrt(9),
    "ufunc_on_list": lambda s, a: np.maximum([s[1], a[0]], 0) + np.linspace(0, 0.1, 2),
    "select": lambda s, a: np.select([s > 0.5, s < 0], [s / 2, -s], 0.3) + a * np.average(s),
    "counting": lambda s, a: np.real(s) / 2 + np.count_nonzero(s > 0) * a,
    "dictionary": lambda s, a: s + SETTINGS["dt"] * (a - SETTINGS["gains"] * s),
    "helper": lambda s, a: rotation(a[0]) @ s,
    "helper_module": lambda s, a: plugin_parts.rotation(s[0]).T @ s * plugin_parts.damping() + a,
    "special": lambda s, a: scipy.special.expit(s) + scipy.special.erf(a),
    "constant_scipy": lambda s, a: scipy.linalg.expm(0.1 * np.array([[0, 1.0], [-1, 0]])) @ s + a,
    "table": lambda s, a: s * np.array([0.5, -0.9, 0.7])[math.floor(abs(s[0]) * 9) % 3] + a,
    "choice": lambda s, a: s * np.array([-0.5, 0.9])[int(a[0] > 0)] + np.argmax(s),
    "types": lambda s, a: s / 2 + (a[0] if isinstance(a, np.ndarray) else 9) * np.isscalar(s[0]),
    "reals": lambda s, a: s / 2 + a * isinstance(s[0], numbers.Real) * isinstance(s[1], float),
    "float32": lambda s, a: (0.9 * s + np.float32(a[0])).astype(np.float32),
    "float32_array": lambda s, a: np.array([s[1], a[0] + s[0]], dtype="float32") * 0.9,
    "partial": functools.partial(lambda gain, s, a: gain * s + a, 0.7),
}


def style(function):
    STYLES[function.__name__] = function() if isinstance(function, type) else function
    return function


@style
def in_place(state, action):
    state[1] += 0.1 * action[0]
    state[:1] -= 0.2 * state[1:]
    state *= 0.9
    np.clip(state, -0.6, 0.6, out=state)
    return state


@style
def scalars_in_place(state, action):
    x, v = state
    before = x
    v += action[0]
    x += 0.1 * v
    return array([x, v - before + state[0] / 2])


@style
def filling(state, action):
    first, second, third = zeros(2), np.empty_like(state), copy.deepcopy(state)
    for i in range(len(state)):
        first[i] = state[1 - i]
    second[0], second[1] = action[0], 0.1
    third[0] = 0
    return (first + second + third) / 2


@style
def ladder(state, action):
    x, v = state
    if x > 0.5:
        force = -1
    elif x < -0.5:
        force = 1.0
    elif abs(v) < 0.1:
        return state * 2
    else:
        force = action[0]
    return np.array([x + 0.5 * v, v + 0.5 * force])


@style
def asserting(state, action):
    assert state.shape == (2,)
    assert np.all(np.isfinite(state)), f"bad state {state}"
    assert abs(action[0]) < 100, f"bad action {action[0]:.2f}"
    return A @ state + action


@style
def masks(state, action):
    state = A @ state + action
    state[state > 0.6] = 0.6
    low = state < -0.2
    state[low] *= -0.9
    state[~low] = state[1] * state[::-1][~low] + 0.3
    return state + np.sum(state[state > 0.3] ** 2) / 9


@style
def mass_matrix(state, action):
    mass = np.array([[2 + np.cos(state[1]), 0.3], [0.3, 1]])
    force = np.array([action[0], 0]) - np.sin(state)
    return state + 0.1 * np.linalg.solve(mass, force) + 0.1 * np.linalg.inv(mass) @ force


@style
def substeps(state, action):
    try:
        for _ in range(10):
            state = state + 0.01 * np.array([state[1], action[0] - np.sin(state[0])])
    except Exception:
        return state * np.nan
    return state


class Point(NamedTuple):
    x: float
    v: float


class Mode(enum.Enum):
    SOFT = 0.5


@style
@dataclasses.dataclass
class Dataclass(fe.System):
    mode: Mode = Mode.SOFT
    gains: np.ndarray = dataclasses.field(default_factory=lambda: np.array([0.9, 0.8]))

    def step(self, state, action):
        point = Point(*state)
        return self.gains * Point(point.v, action[0] - self.mode.value * point.x)


@style
class PlainClass(fe.System):
    LIMIT = 0.9

    def __init__(self):
        self.matrix, self.helper = A.copy(), math.tanh

    @staticmethod
    def spring(x):
        return -(x**3)

    @functools.cached_property
    def wall(self):
        return np.array([0.1, 0.2])

    def step(self, state, action):
        if state[1] < -0.45:
            return self.wall
        return self.matrix @ state + self.spring(action)

    def done(self, state):
        return bool(state[0] < -self.LIMIT or state[1] > self.LIMIT)


@style
@attrs.frozen
class Cached(fe.ContinuousSystem):
    dt: float = 0.1

    @functools.cached_property
    def inverse(self):
        return np.linalg.inv(A)

    def derivative(self, state, action):
        x, v = self.inverse @ state
        return [v, action[0] - x - (0.3 if v > 0 else -0.3)]

    def observe(self, state):
        return np.cos(state[0]), state[1]


def assert_compiles(problem, tolerance=1e-12):
    loop = fe.ClosedLoop.of(problem)
    assert not loop.notices
    assert loop.compiles(*loop.methods)
    with fe.vector_width(2):
        found, expected = objective(problem), objective(problem.replace(compiled=False))
    np.testing.assert_allclose(found, expected, rtol=tolerance, equal_nan=False)


@pytest.mark.parametrize("name", STYLES)
def test_system(name):
    assert_compiles(problem_of(STYLES[name]))


def test_closure_and_integer_start():
    def with_gain(gain):
        return lambda s, a: gain * s + a

    assert_compiles(problem_of(with_gain(0.5), start=(1, 2)))


def test_fifty_states():
    def ring(x, a):
        rate = (np.roll(x, -1) - np.roll(x, 2)) * np.roll(x, 1) - x + 8
        rate[0] += a[0]
        return x + 0.01 * rate

    def by_index(x, a):
        return [x[i] + 0.1 * (x[i - 1] - x[i]) + a[0] * (i == 0) for i in range(50)]

    for step in ring, by_index:
        assert_compiles(problem_of(step, start=np.sin(np.arange(50))))


def test_scalar_actions_and_hand_written_costs():
    class Gain(fe.Policy):
        def act(self, theta, observation):
            return float(np.clip(theta @ observation, -1, 1))

    class Sparse(fe.Cost):
        def __call__(self, state, action, next_state):
            return 0 if np.linalg.norm(next_state) < 0.3 else 1 + action**2

    assert_compiles(problem_of(STYLES["matrices"], policy=Gain(), cost=Sparse()))
