"""Double-double arithmetic against mpmath."""

import itertools
import operator

import mpmath
import numpy as np
import pytest

import fractal_engine as fe
from fractal_control import MLP, Linear, Logistic, Pendulum, Quadratic
from kernels import EXACT, compiled, ufunc

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

OPERATIONS = EXACT | {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "remainder": operator.mod,
    "fmod": lambda x, y: mpmath.sign(x) * (abs(x) % abs(y)),
    "floor_divide": lambda x, y: mpmath.floor(x / y),
    "absolute": abs,
    "floor": mpmath.floor,
    "ceil": mpmath.ceil,
    "rint": mpmath.nint,
    "minimum": min,
    "maximum": max,
}
CANCELLING = ("add", "subtract", "remainder", "fmod")


@pytest.fixture(autouse=True)
def _many_digits():
    with mpmath.workprec(1200):
        yield


def joined(high, low):
    return [mpmath.mpf(a) + b for a, b in zip(np.ravel(high), np.ravel(low), strict=True)]


def low_halves(rng, args):
    return [arg * rng.uniform(-1, 1, arg.shape) * 2.0**-54 for arg in args]


@pytest.mark.parametrize("name", OPERATIONS)
def test_thirty_digits(name):
    rng, function = np.random.default_rng(0), ufunc(name)
    args = rng.normal(size=(function.nin, 240)) * np.repeat([1e-8, 0.01, 0.5, 1, 3, 20], 40)
    args = args[:, np.isfinite(function(*args))]
    lows = low_halves(rng, args)
    found = joined(*compiled(function, *args, lows=lows))
    mpmath.mp.prec = 200
    for y, *row in zip(found, *map(joined, args, lows), strict=True):
        exact = OPERATIONS[name](*row)
        # The last digit of an argument is uncertain too, and the function magnifies that.
        nudged = OPERATIONS[name](row[0] * (1 + mpmath.mpf(2) ** -106), *row[1:])
        scale = max(map(abs, row)) if name in CANCELLING else abs(exact)
        assert abs(y - exact) <= 1e-30 * scale + 16 * abs(nudged - exact), row


@pytest.mark.parametrize("name", [*OPERATIONS, "less_equal", "equal", "isinf", "logaddexp"])
def test_infinite_and_huge_values_give_what_floats_give(name):
    values = [0.0, 1.0, -2.0, 1e-300, 800.0, -800.0, 1e300, 1.7e308, np.inf, -np.inf, np.nan]
    args = np.array(list(itertools.product(values, repeat=ufunc(name).nin))).T
    high, low = compiled(ufunc(name), *args, lows=np.zeros_like(args))
    np.testing.assert_allclose(high, ufunc(name)(*args), rtol=1e-14, atol=1e-320)
    assert not np.isnan(low[~np.isnan(high)]).any()


@pytest.mark.parametrize("bound", [np.inf, 1.7e308])
def test_vast_bounds_and_saturation_keep_every_digit(bound):
    def function(x):
        return np.clip(x, -bound, bound) + 1 / (1 + np.exp(1000 * x)) + np.minimum(0, bound - x)

    high, low = compiled(function, np.array([2.0]), lows=[np.array([1e-25])])
    assert (high[0], low[0]) == (2.0, 1e-25)


def test_low_halves_decide_comparisons_and_rounding():
    def function(x):
        return np.stack([x > 2, x < 2, x == 2, np.floor(x), np.ceil(x), np.rint(x + 0.5)])

    high, _ = compiled(function, np.full(3, 2.0), lows=[np.array([-1e-25, 0, 1e-25])])
    assert high.tolist() == [[0, 1, 0, 1, 2, 2], [0, 0, 1, 2, 2, 2], [1, 0, 0, 2, 3, 3]]


@pytest.mark.parametrize("shape", [(2, 3), (1, 40), (40, 1), (33, 7), (13, 35)])
def test_dense_layers(shape):
    rng = np.random.default_rng(1)
    args = rng.normal(size=(1, *shape)), rng.normal(size=(1, shape[1]))
    lows = low_halves(rng, args)
    weights, vector = map(joined, args, lows)
    exact = np.reshape(weights, shape) @ np.array(vector)
    assert max(abs(joined(*compiled(operator.matmul, *args, lows=lows)) - exact)) < 1e-30


def extended(problem, **options):
    job = fe.Returns(problem, extended=True, **options)
    rows = job.run(fe.ClosedLoop.of(problem), 0, job.rows)
    return joined(rows["J"], rows["J_low"])


def exact_logistic(theta, start, gamma, steps):
    state, total = mpmath.mpf(start), 0
    for step in range(steps):
        action = theta * state
        total += mpmath.mpf(gamma) ** step * (state**2 + 0.1 * action**2)
        state = (1 - state) * action
    return total


def test_chaotic_logistic_return():
    problem = fe.Problem(Logistic(), Linear(), Quadratic(), [3.9], gamma=0.9, horizon=1000)
    exact = exact_logistic(3.9, 0.9, 0.9, 1000)
    assert abs(extended(problem)[0] - exact) < 1e-6
    assert abs(fe.objective(problem, [[3.9]])[0] - exact) > 1e-5


def test_offsets_of_1e_minus_28_are_seen_in_the_mean_over_starts():
    starts = [[0.9], [0.3], [0.5]]
    problem = fe.Problem(Logistic(), Linear(), Quadratic(), [2.5], starts, 0.5)
    here, there = extended(problem, thetas=fe.Grid([2.5], [[1.0]], [[0.0, 1e-28]]))
    before, after = (
        sum(exact_logistic(2.5 + mpmath.mpf(offset), start, 0.5, 200) for (start,) in starts) / 3
        for offset in (0, 1e-28)
    )
    assert abs(here - before) < 1e-30
    assert abs((there - here) / (after - before) - 1) < 0.01


def test_a_wide_network_agrees_with_floats_and_refuses_plain_python():
    policy = MLP((2, 40, 1), bias=True)
    theta = np.random.default_rng(0).normal(0, 0.1, policy.size)
    problem = fe.Problem(Pendulum(max_speed=np.inf), policy, Quadratic(), theta, horizon=30)
    assert float(extended(problem)[0]) == pytest.approx(fe.objective(problem, [theta])[0], 1e-12)
    with pytest.raises(fe.InputError, match="extended precision needs"):
        extended(problem.replace(compiled=False))
