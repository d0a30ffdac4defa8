"""Runs plain NumPy functions through the compiler, and measures them against mpmath."""

import functools
import math

import mpmath
import numpy as np
import scipy.special

from fractal_engine.compiler.scan import Scan, Update


def scan_of(function, shapes):
    def body(v):
        return Update({}, {"y": function(*(getattr(v, f"x{i}") for i in range(len(shapes))))})

    return Scan(body, {f"x{i}": shape for i, shape in enumerate(shapes)})


def compiled(function, *args, lows=None):
    """`function` of each row of `args`. Given their low halves, it is both halves of the result."""
    scan = scan_of(function, [arg.shape[1:] for arg in args])
    variables = {f"x{i}": arg for i, arg in enumerate(args)}
    if lows is None:
        return scan(1, variables)["y"][:, 0]
    found = scan(1, variables | {f"x{i}_low": low for i, low in enumerate(lows)}, extended=True)
    return found["y"][:, 0], found["y_low"][:, 0]


def in_blocks(function, *args, size=37):
    """The same for flat `args`, with vectors across the elements of a block."""
    rows = [np.resize(arg, (-(-len(arg) // size), size)) for arg in args]
    return compiled(function, *rows).ravel()[: len(args[0])]


def assert_same_bits(found, expected):
    """Equal, with the sign of each zero, and NaN where the other is."""
    found, expected = np.broadcast_arrays(np.asarray(found, float), np.asarray(expected, float))
    np.testing.assert_array_equal(found, expected)
    np.testing.assert_array_equal(*(np.signbit(x) & ~np.isnan(x) for x in (found, expected)))


def _real_power(x, y):
    return mpmath.power(x, y) if x > 0 or mpmath.isint(y) else mpmath.nan


_ARCS = {f"arc{name}": f"a{name}" for name in ["sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh"]}
_SAME = ["sin", "cos", "tan", "sinh", "cosh", "tanh", "exp", "expm1", "log", "log1p", "log10"]
EXACT = {
    **{name: getattr(mpmath, name) for name in [*_SAME, "sqrt", "hypot", "erf"]},
    **{name: getattr(mpmath, theirs) for name, theirs in _ARCS.items()},
    "log2": lambda x: mpmath.log(x, 2),
    "exp2": lambda x: mpmath.power(2, x),
    "cbrt": lambda x: mpmath.sign(x) * mpmath.cbrt(abs(x)),
    "power": _real_power,
}


def ufunc(name):
    return scipy.special.erf if name == "erf" else getattr(np, name)


def arguments(name, count, seed=0):
    """Points all over a function's domain, and crowded where it is hard. About `8 * count`."""
    rng = np.random.default_rng(seed)
    uniform = functools.partial(rng.uniform, size=count)

    def spread(low, high):
        return 2.0 ** uniform(low, high) * rng.choice([-1, 1], count)

    def near(centres):
        return centres * (1 + spread(-56, -2))

    def whole(low, high):
        return np.rint(2.0 ** uniform(low, high))

    anywhere = spread(-1074, 1023.99)
    if name == "power":
        x = np.abs(np.concatenate([anywhere, near(1), uniform(0, 4), near(math.sqrt(2))] * 2))
        x = x[(x != 1) & (x > 0)]
        y = rng.uniform(-745, 709, len(x)) / np.log(x) * rng.choice([1, 0.01], len(x))
        return np.append(x, uniform(-9, 9)), np.append(y, np.rint(uniform(-40, 40)))
    if name in ("arctan2", "hypot"):
        x = np.concatenate([spread(-1070, 1020), *(uniform(-2, 2) for _ in range(6))])
        ratios = [spread(-2, 2), near(1), near(math.sqrt(2) - 1), uniform(0.4, 0.6), uniform(-1, 1)]
        y = x * np.concatenate([*ratios, spread(-60, 60), spread(-5, 5)])
        args = np.array([np.append(x, anywhere / 2), np.append(y, spread(-1074, 1023))])
        return args[:, args.all(axis=0)]  # mpmath has no −0.
    hard = [near(1), near(-1), 1 + np.abs(spread(-52, 2))]
    if name in ("sin", "cos", "tan"):
        hard = [whole(0, 45) * (math.pi / 2), near(whole(0, 6) * math.pi / 2), spread(30, 42)]
        # The float nearest to a multiple of π/2, and one where sin / cos is no good for tan.
        hard.append([6381956970095103 * 2.0**797, 7503800988.20076])
    elif name in ("exp", "expm1", "sinh", "cosh", "tanh", "exp2"):
        seams = near((whole(0, 6) - 0.5) * math.log(2) * rng.choice([-1, -0.5, 0.5, 1], count))
        hard = [seams, uniform(-750, 711) * (1.45 if name == "exp2" else 1), uniform(699, 711)]
    x = np.concatenate(
        [anywhere, spread(-60, 6), uniform(-1, 1), uniform(-2.5, 2.5), uniform(-25, 25), *hard]
    )
    with np.errstate(all="ignore"):
        plain = ufunc(name)(x)
    return (x[np.isfinite(plain) & (plain != 0)],)


def ulps(name, args, found):
    """The error of each result, in units of the last place of the exact one."""
    with mpmath.workprec(120):
        exact = [EXACT[name](*map(mpmath.mpf, row)) for row in zip(*args, strict=True)]
        pairs = zip(found.tolist(), exact, strict=True)
        return np.array([float(abs(y - true) / math.ulp(float(true))) for y, true in pairs])
