"""Functions made from others, in forms that keep their accuracy in either precision."""

import math
from collections.abc import Callable

from .elementary import ROUNDER
from .graph import Node, at_most, fma
from .series import LN2, TWO_OVER_ROOT_PI, erf_table

_VAST = 2.0**400


def _precise(like: Node, number: tuple[float, ...]) -> Node:
    """A constant that keeps its second half in extended precision."""
    return like.graph.make("precise", value=number[:2])


def _half_exp(size: Node) -> Node:
    """e^size / 2, which is finite a little beyond where e^size is."""
    root = (size * 0.5).apply("exp")
    return 0.5 * root * root


def _sinh(x: Node) -> Node:
    grown = abs(x).apply("expm1")
    size = (abs(x) > 700).select(_half_exp(abs(x)), 0.5 * (grown + grown / (grown + 1)))
    return size.apply("copysign", x)


def _cosh(x: Node) -> Node:
    grown = abs(x).apply("exp")
    return (abs(x) > 700).select(_half_exp(abs(x)), 0.5 * (grown + 1 / grown))


def _cathetus(x: Node) -> Node:
    return ((1 - x) * (1 + x)).apply("sqrt")


def _area(x: Node, excess: Node) -> Node:
    """ln(1 + excess), where 1 + excess tends to 2x and may overflow on the way."""
    vast = x > _VAST
    return vast.select(x, excess).apply("log1p") + vast.select(_precise(x, LN2), 0.0)


def _arcsinh(x: Node) -> Node:
    excess = abs(x) + x * x / (1 + fma(x, x, 1.0).apply("sqrt"))
    return _area(abs(x), excess).apply("copysign", x)


def _arccosh(x: Node) -> Node:
    t = x - 1
    return (x < 1).select(math.nan, _area(x, t + fma(t, t, 2 * t).apply("sqrt")))


def _arctanh(x: Node) -> Node:
    return (0.5 * (2 * abs(x) / (1 - abs(x))).apply("log1p")).apply("copysign", x)


def _cbrt(x: Node) -> Node:
    guess = abs(x).apply("power", 1 / 3)
    root = guess - (guess - abs(x) / (guess * guess)) / 3
    return ((guess > 0) & (guess < math.inf)).select(root.apply("copysign", x), x)


def _hypot(x: Node, y: Node) -> Node:
    size = abs(x) + abs(y)
    scale = (size > _VAST).select(2.0**-600, (size < 1 / _VAST).select(2.0**600, 1.0))
    a, b = x * scale, y * scale
    infinite = abs(x).equals(math.inf) | abs(y).equals(math.inf)
    return infinite.select(math.inf, fma(a, a, b * b).apply("sqrt") / scale)


def _remainder(x: Node, y: Node) -> Node:
    """Python's %, whose sign is the divisor's."""
    rest = x.apply("fmod", y)
    wrong_side = rest.differs(0) & (rest < 0).differs(y < 0)
    return wrong_side.select(rest + y, rest).apply("copysign", y)


def erf(x: Node, terms: int) -> Node:
    """Taylor's series about the nearest quarter, with terms from the Hermite recurrence."""
    quarters = 40
    size = at_most(abs(x), quarters / 4)
    # A NaN must not become an index.
    k = (size >= 0).select(size * 4, 0.0).apply("rint")
    centre = k * 0.25
    step = size - centre
    before, term = x.graph.zero, x.graph.literal(1.0)
    parts = []
    for n in range(1, terms + 1):
        parts.append(term / n)
        before, term = term, fma(centre, term, step * before) * (-2 * step) / n
    series = sum(reversed(parts[:-1]), parts[-1])
    rise = _precise(x, TWO_OVER_ROOT_PI) * (-centre * centre).apply("exp") * series
    index = (k + ROUNDER).apply("and", x.graph.bits(63))
    high, low = (x.graph.apply("lookup", index, value=part) for part in erf_table(quarters + 1))
    return (high + fma(rise, step, low)).apply("copysign", x)


COMPOSITES: dict[str, Callable[..., Node]] = {
    "hold": lambda x: x,
    "arcsin": lambda x: x.apply("arctan2", _cathetus(x)),
    "arccos": lambda x: _cathetus(x).apply("arctan2", x),
    "sinh": _sinh,
    "cosh": _cosh,
    "arcsinh": _arcsinh,
    "arccosh": _arccosh,
    "arctanh": _arctanh,
    "cbrt": _cbrt,
    "hypot": _hypot,
    "remainder": _remainder,
    "erf": lambda x: erf(x, terms=15),
}
