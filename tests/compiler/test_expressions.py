"""Random programs, compiled, against NumPy; their derivatives against the complex step."""

import functools
import operator

import numpy as np
import pytest

import fractal_engine as fe
from fractal_engine.compiler.scan import Scan
from kernels import assert_same_bits, compiled

SIZES = [1, 2, 3, 7, 9, 32, 33, 45]

ARITHMETIC = [
    operator.add,
    operator.sub,
    operator.mul,
    lambda a, b: a / (2 + b * b),
    lambda a, b: 0.1 * a + b / 3 - b / 4,
    lambda a, b: a[::-1] - np.roll(b, 3),
    lambda a, b: a * b[-1] + b[0],
    lambda a, b: np.concatenate([a[len(a) // 3 :], -b[: len(a) // 3]]),
    lambda a, b: a[np.arange(len(a)) ** 2 % len(a)] * b,
    lambda a, b: np.where(a.real > 0.1, b, 2 * a),
]
ROUGH = [
    lambda a, b: np.clip(a, -0.5, np.abs(b)),
    lambda a, b: np.maximum(a, b) % 0.7,
    lambda a, b: np.floor(3 * a) * np.sign(b) + (a < b),
    lambda a, b: np.sqrt(abs(a)) - b.max(),
    lambda a, b: (a.astype(np.float32) * 0.3 + 1.7).astype(float) + b,
    lambda a, b: np.cumsum(a) / 8 + b[:20].sum() / 8,
]
SMOOTH = [
    lambda a, b: np.sin(a) * np.cos(b),
    lambda a, b: np.tanh(a + b),
    lambda a, b: np.exp(-a * a) + np.log(2 + np.sin(b)),
    lambda a, b: (2 + np.cos(a)) ** np.sin(b),
    lambda a, b: a * np.mean(b) + np.tanh(a @ b),
    lambda a, b: np.tanh(np.outer(a, b[:5]) @ b[-5:]),
    lambda a, b: np.sin(np.arange(len(a) ** 2)).reshape(len(a), -1) @ a / len(a) + b,
]


def random_function(seed, operations, length=8):
    rng = np.random.default_rng(seed)
    plan = [(rng.choice(operations), rng.integers(2 + step)) for step in range(length)]

    def function(x, y):
        values = [x, y]
        for operation, other in plan:
            values.append(operation(values[-1], values[other]))
        return values[-1] + values[0]

    return function


def inputs(seed, count=2, rows=5):
    return np.random.default_rng(seed).normal(0, 0.7, (count, rows, SIZES[seed % len(SIZES)]))


@pytest.mark.parametrize("seed", range(24))
def test_arithmetic_equals_numpy_bit_for_bit(seed):
    function, args = random_function(seed, ARITHMETIC + ROUGH), inputs(seed)
    assert_same_bits(compiled(function, *args) + 0, np.array(list(map(function, *args))) + 0)


def complex_step(function, x, direction):
    return function(x + 1e-40j * direction).imag * 1e40


@pytest.mark.parametrize("seed", range(8))
def test_values_and_derivatives_of_smooth_programs(seed):
    function, args = random_function(seed, ARITHMETIC + 2 * SMOOTH, 5), inputs(seed, 3, rows=2)

    def everything(x, y, direction):
        value = function(x, y)
        slope = fe.gradient(value @ direction, x)
        return np.stack([value, fe.tangent(value, (x, direction)), slope])

    for found, x, y, direction in zip(compiled(everything, *args), *args, strict=True):
        of_x = functools.partial(function, y=y)
        jacobian = np.array([complex_step(of_x, x, unit) for unit in np.eye(len(x))]).T
        expected = [of_x(x), jacobian @ direction, direction @ jacobian]
        np.testing.assert_allclose(found, expected, rtol=1e-11, atol=1e-12)


_ANALYTIC = (
    "sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arctanh exp exp2 expm1 log log2 log10 "
    "log1p sqrt reciprocal"
)


@pytest.mark.parametrize("function", [getattr(np, name) for name in _ANALYTIC.split()])
def test_each_rule_against_the_complex_step(function):
    x = np.linspace(0.05, 0.95, 10)
    found = compiled(lambda x: [fe.tangent(function(x), (x, 1.0)), fe.gradient(function(x), x)], x)
    np.testing.assert_allclose(found.T, [complex_step(function, x, 1)] * 2, rtol=1e-13)


@pytest.mark.parametrize(
    "function",
    [
        *(np.arctan2, np.hypot, np.fmod, np.remainder, np.copysign, np.logaddexp, np.minimum),
        lambda x, y: np.cbrt(x) * abs(y) + np.arccosh(2 + x * x),
        lambda x, y: np.linalg.solve(np.stack([x, y, 2 + y, x * x]).reshape(2, 2), [1, 2])[0],
    ],
)
def test_other_rules_against_central_differences(function):
    x, y = np.random.default_rng(0).normal(size=(2, 20))
    found = compiled(lambda x, y: [fe.gradient(function(x, y), v) for v in (x, y)], x, y)
    plain, h = np.vectorize(function), 1e-6
    expected = [plain(x + h, y) - plain(x - h, y), plain(x, y + h) - plain(x, y - h)]
    np.testing.assert_allclose(found.T, np.array(expected) / (2 * h), rtol=1e-6, atol=1e-8)


def test_an_untaken_branch_and_a_held_value_give_no_derivative():
    def slopes(x):
        value = np.where(x > 0, np.sqrt(x) + np.exp(np.log(x)) + 1 / x, 3 * x) + fe.held(x * x)
        return [fe.tangent(value, (x, 1.0)), fe.gradient(value, x)]

    assert compiled(slopes, np.array([-1.0, 0.0])).tolist() == [[3, 3], [3, 3]]


@pytest.mark.parametrize(
    ("rows", "columns"),
    [(1, 1), (3, 4), (1, 32), (3, 37), (5, 33), (16, 9), (17, 9), (32, 1), (33, 3), (70, 37)],
)
def test_dense_layers_and_their_derivatives(rows, columns):
    rng = np.random.default_rng(0)
    args = [rng.normal(size=(3, *shape)) for shape in [(rows, columns), (columns,), (rows,)]]

    def everything(w, x, u):
        slopes = [fe.gradient(u @ (w @ x), variable).ravel() for variable in (w, x)]
        return np.concatenate([w @ x, fe.tangent(w @ x, (w, w), (x, x)), *slopes])

    expected = [
        np.concatenate([w @ x, 2 * w @ x, np.outer(u, x).ravel(), u @ w])
        for w, x, u in zip(*args, strict=True)
    ]
    np.testing.assert_allclose(compiled(everything, *args), expected, rtol=0, atol=1e-13)


@pytest.mark.parametrize("seed", range(8))
def test_loops_with_swaps_stops_and_records(seed):
    function, (xs, ys) = random_function(seed, ARITHMETIC + ROUGH, 4), inputs(seed, rows=37)
    lives, steps = np.arange(37.0) % 9, 7

    def body(v):
        carry = {"x": np.clip(function(v.x, v.y), -2, 2), "y": v.x, "life": v.life - 1}
        return fe.Update(carry, {"path": v.y[::-1], "first": v.x[0]}, stop=v.life <= 0)

    scan = Scan(body, {"x": xs.shape[1:], "y": xs.shape[1:], "life": ()})
    found = scan(steps, {"x": xs, "y": ys, "life": lives})
    for row, (x, y, life) in enumerate(zip(xs, ys, lives, strict=True)):
        path, first = np.full((steps, len(x)), np.nan), np.full(steps, np.nan)
        for step in range(min(steps, int(life) + 1)):
            path[step], first[step] = y[::-1], x[0]
            x, y = np.clip(function(x, y), -2, 2), x
        for name, expected in {"x": x, "y": y, "path": path, "first": first}.items():
            np.testing.assert_array_equal(found[name][row], expected)


MATRIX = np.random.default_rng(0).normal(size=(3, 3))
ARRAY_FUNCTIONS = {
    "solve": lambda m, v: np.linalg.solve(m, v),
    "pivot": lambda m, v: np.linalg.solve(m * (1 - np.eye(3)), v),
    "inv": lambda m, v: np.linalg.inv(m) @ MATRIX,
    "det": lambda m, v: np.linalg.det(m) + np.trace(m),
    "norms": lambda m, v: [np.linalg.norm(m), *(np.linalg.norm(v, p) for p in (1, 2, 3, np.inf))],
    "axes": lambda m, v: m.sum(0) + m.mean(axis=1) + np.linalg.norm(m, axis=0) + m.min(axis=-1),
    "moments": lambda m, v: [m.var(), v.std(), v.prod(), m.argmax(), np.argmin(v)],
    "truths": lambda m, v: [np.any(v > 1), (m < 1).all(), (m > 0).sum(), np.allclose(v, v + 1e-9)],
    "products": lambda m, v: np.cross(v, m[0]) + v.dot(m) + np.inner(m, v) + np.vdot(m, m),
    "chain": lambda m, v: np.linalg.multi_dot([m, MATRIX, m.T]),
    "einsum": lambda m, v: np.einsum("ij,j->i", m, v) + np.einsum("ii", m) + np.einsum("ji", m),
    "joins": lambda m, v: np.hstack([np.vstack([m, v]).ravel(), np.append(v, 1), np.tile(v, 2)]),
    "parts": lambda m, v: np.triu(m) + np.diag(v) + np.flip(m, 0) + np.diff(m, axis=0).sum(),
    "tables": lambda m, v: np.interp(v, [-1, 0, 0.5], [2, 0, 1]) + np.polyval(m[0], v),
    "rounding": lambda m, v: np.round(m, 2) + np.nan_to_num(np.log(v), nan=3.0),
    "lookup": lambda m, v: m[np.argmax(v)],
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", ARRAY_FUNCTIONS)
def test_array_functions(name):
    rng, function = np.random.default_rng(0), ARRAY_FUNCTIONS[name]
    args = rng.normal(size=(20, 3, 3)), rng.normal(size=(20, 3))
    expected = list(map(function, *args))
    np.testing.assert_allclose(compiled(function, *args), expected, rtol=1e-11, atol=1e-13)
