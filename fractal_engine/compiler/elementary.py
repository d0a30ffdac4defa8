"""Elementary functions as range reduction plus a polynomial, so that no kernel calls a library.

Each is within 4 ulp everywhere, and gives the same bits on every processor.
"""

import math
import struct
from collections.abc import Callable, Sequence

from . import draws
from .graph import Node, Operand, at_least, at_most, fma, unit_sign
from .pairs import Pair, ordered_sum, two_product, two_sum
from .series import LN2, LOG2_E, LOG10_E, PI, TWO_THIRDS, coefficients, turn_table

INF, NAN = math.inf, math.nan
ROUNDER = 1.5 * 2.0**52
"""Adding this rounds to a whole number, which is then the low bits of the sum."""
MODERATE = 2.0**36
"""Up to this size of argument or quotient, the quick forms of sin, cos and fmod are right."""
_MANTISSA = (1 << 52) - 1


def _word(number: float) -> int:
    return int.from_bytes(struct.pack("<d", number), "little")


def _integer(op: str, x: Node, other: "Node | int") -> Node:
    """An operation on the bits of `x`."""
    return x.apply(op, other if isinstance(other, Node) else x.graph.bits(other))


def _as_float(small_integer: Node) -> Node:
    return _integer("or", small_integer, _word(2.0**52)) - 2.0**52


def horner(z: Node, terms: Sequence[tuple[float, ...]]) -> Node:
    total = z.graph.literal(terms[-1][0])
    for term in reversed(terms[:-1]):
        total = fma(total, z, term[0])
    return total


def power_of_two(k: Node) -> Node:
    """2^k for a whole k from −1022 to 1023."""
    return _integer("shl", k + (ROUNDER + 1023), 52)


def _exp_parts(x: Node, low: Node | None = None) -> tuple[Node, Node]:
    """k and p with e^(x + low) = 2^k (1 + p)."""
    k = fma(x, LOG2_E[0], ROUNDER) - ROUNDER
    r = fma(k, -LN2[1], fma(k, -LN2[0], x))
    r = r + low if low else r
    return k, fma(r * r, horner(r, coefficients("exp", 11)), r)


def exp(x: Node, low: Node | None = None) -> Node:
    k, p = _exp_parts(at_most(at_least(x, -750.0), 710.0), low)
    # In two halves, to reach the subnormal numbers and infinity.
    half = (k * 0.5).apply("floor")
    first = power_of_two(half)
    return fma(p, first, first) * power_of_two(k - half)


def expm1(x: Node) -> Node:
    k, p = _exp_parts(at_most(at_least(x, -50.0), 710.0))
    half_scale = power_of_two(k - 1)
    return (abs(x) < 1e-300).select(x, 2 * fma(p, half_scale, half_scale - 0.5))


def tanh(x: Node) -> Node:
    """tanh(k ln 2 / 2 + u) by the addition formula, and tanh u by Lambert's continued fraction."""
    x = at_most(at_least(x, -20.0), 20.0)
    rounded = fma(x, 2 * LOG2_E[0], ROUNDER + 1023)
    u = fma(rounded - (ROUNDER + 1023), -LN2[0] / 2, x)
    z = u * u
    odd = u * fma(fma(z, 21.0, 1260.0), z, 10395.0)
    even = fma(fma(z + 210, z, 4725.0), z, 10395.0)
    scale = _integer("shl", rounded, 52)
    plus, minus = 1 + scale, 1 - scale
    return fma(plus, odd, -(minus * even)) / fma(plus, even, -(minus * odd))


def _log_parts(x: Node) -> tuple[Node, Node]:
    """e and f with x = 2^e (1 + f), and 1 + f between √½ and √2."""
    tiny = x < 2.0**-1000
    root = _word(math.sqrt(0.5))
    shifted = _integer("iadd", tiny.select(x * 2.0**100, x), _word(1.0) - root)
    exponent = _as_float(_integer("shr", shifted, 52)) - tiny.select(1123.0, 1023.0)
    return exponent, _integer("iadd", _integer("and", shifted, _MANTISSA), root) - 1


def _log_limits(x: Node, inside: Node) -> Node:
    outside = x.equals(0).select(-INF, (x < 0).select(NAN, x))
    return ((x > 0) & (x < INF)).select(inside, outside)


def _log_inside(x: Node) -> Node:
    exponent, f = _log_parts(x)
    s = f / (2 + f)
    z = s * s
    near_one = fma(-s, fma(-z, horner(z, coefficients("log", 7)), f), f)
    return fma(exponent, LN2[0], fma(exponent, LN2[1], near_one))


def _long_log(x: Node) -> Pair:
    """ln x to about 20 digits, which x^y needs when y ln x is in the hundreds."""
    exponent, f = _log_parts(x)
    s = Pair.exactly(f) / two_sum(f, 2.0)
    z = s * s
    tail = z.high * horner(z.high, coefficients("log_tail", 9))
    return Pair.exactly(exponent) * LN2 + s.scaled(2.0) + s * z * (z.like(TWO_THIRDS) + tail)


def log1p(x: Node) -> Node:
    u = 1 + x
    corrected = _log_inside(u) + (x - (u - 1)) / u
    return u.equals(1).select(x, _log_limits(u, corrected))


def power(x: Node, y: Node) -> Node:
    size = abs(x)
    logarithm = _long_log(size)
    rough = _log_limits(size, logarithm.high) * y
    product = logarithm * y
    in_range = abs(rough) < 800
    magnitude = exp(in_range.select(product.high, rough), in_range.select(product.low, 0.0))
    magnitude = (y.equals(0) | size.equals(1) & (x.equals(1) | y.equals(y))).select(1.0, magnitude)
    whole = y.apply("floor").equals(y)
    odd = whole & (y * 0.5).apply("floor").differs(y * 0.5)
    signed = odd.select(magnitude.apply("copysign", x), magnitude)
    return whole.select(signed, ((x < 0) & (x > -INF)).select(NAN, signed))


def arctan2(y: Node, x: Node) -> Node:
    steep = abs(y) > abs(x)
    small, large = steep.select(abs(x), abs(y)), steep.select(abs(y), abs(x))
    ratio = small.equals(large).select(small > 0, small / large)
    far = ratio > math.sqrt(2) - 1
    t = far.select((ratio - 1) / (ratio + 1), ratio)
    z = t * t
    angle = fma(t * z, horner(z, coefficients("arctan", 11)), t)
    angle = far.select(PI[0] / 4 + (angle + PI[1] / 4), angle)
    angle = steep.select(PI[0] / 2 - (angle - PI[1] / 2), angle)
    backwards = unit_sign(x) < 0
    return backwards.select(PI[0] - (angle - PI[1]), angle).apply("copysign", y)


def _reduce_moderate(x: Node, phase: float) -> tuple[Node, Node]:
    """r and n with x + phase·π = nπ + r, by Cody and Waite's method. n has ROUNDER added."""
    rounded = fma(x, 1 / PI[0], phase) + ROUNDER if phase else fma(x, 1 / PI[0], ROUNDER)
    k = rounded - ROUNDER - phase if phase else rounded - ROUNDER
    # The three parts of π are all positive, so that −0 stays −0.
    for part in (PI[0], math.nextafter(PI[1], 0), PI[1] - math.nextafter(PI[1], 0) + PI[2]):
        x = fma(k, -part, x)
    return x, rounded


def _reduce_huge(x: Node, phase: float) -> tuple[Node, Node]:
    """The same by Payne and Hanek's: the digits of 1/π that matter are looked up by exponent."""
    exponent = _integer("shr", abs(x), 52)
    digits = _integer("or", _integer("and", x, _MANTISSA), _word(2.0**52)).apply("copysign", x)
    a, b, c, d = (
        two_product(digits, x.graph.apply("lookup", exponent, value=column))
        for column in turn_table()
    )
    inner = two_sum(a.low, b.high)
    outer = two_sum(fma((a.high * 0.5).apply("rint"), -2.0, a.high), inner.high)
    rounded = outer.high + phase + ROUNDER
    turns, error = outer.high - (rounded - ROUNDER - phase), c.low + d.high
    for term in inner.low, outer.low, b.low, c.high:
        total = two_sum(turns, term)
        turns, error = total.high, error + total.low
    return (ordered_sum(turns, error) * PI).high, rounded


def _reduce(x: Node, phase: float, risks: list[Node] | None) -> tuple[Node, Node]:
    """Given `risks`, it is the quick form, and adds to them what to watch."""
    r, rounded = _reduce_moderate(x, phase)
    if risks is None:
        huge = (abs(x) > MODERATE) & (abs(x) < INF)
        huge_r, huge_rounded = _reduce_huge(x, phase)
        r, rounded = huge.select(huge_r, r), huge.select(huge_rounded, rounded)
    else:
        risks.append(abs(x))
    return r, rounded


def tan(x: Node, risks: list[Node] | None) -> Node:
    """From the nearest zero or pole, by Lambert's r cot r = 1 − r² / (3 − r² / (5 − ...))."""
    (from_zero, _), (from_pole, _) = _reduce(x, 0.0, risks), _reduce(x, 0.5, risks)
    steep = abs(from_pole) < abs(from_zero)
    r = steep.select(from_pole, from_zero)
    top, bottom = x.graph.literal(19.0), x.graph.literal(1.0)
    for odd in range(17, 1, -2):
        top, bottom = fma(top, float(odd), -(r * r) * bottom), top
    r_cot_r = fma(-(r * r), bottom / top, 1.0)
    return steep.select(-r_cot_r, r) / steep.select(r, r_cot_r)


def sine(x: Node, phase: float, risks: list[Node] | None) -> Node:
    """sin(x + phase·π)."""
    r, rounded = _reduce(x, phase, risks)
    z = r * r
    return _integer("xor", r, _integer("shl", rounded, 63)) * fma(
        z, horner(z, coefficients("sin", 8)), 1.0
    )


def fmod(x: Node, y: Node, risks: list[Node] | None) -> Node:
    """Exact, in either form."""
    if risks is None:
        return x.apply("frem", y)
    quotient = (x / y).apply("trunc")
    risks.append(abs(quotient))
    rest = fma(-abs(quotient), abs(y), abs(x))
    rest = (rest < 0).select(rest + abs(y), rest).apply("copysign", x)
    return quotient.equals(0).select(x, rest)


def _random_word(key: Node, counter: Node) -> Node:
    def mix(word: Node) -> Node:
        for shift, factor in draws.MIX:
            word = _integer("imul", _integer("xor", word, _integer("shr", word, shift)), factor)
        return _integer("xor", word, _integer("shr", word, draws.LAST_SHIFT))

    stride = _integer("imul", counter + 2.0**52, draws.GAMMA)
    return mix(_integer("iadd", mix(key + 2.0**52), stride))


def _fraction(digits: Node, count: int, offset: Operand = 0.0) -> Node:
    """The middle of the cell that `count` random bits name in (0, 1), plus `offset`."""
    return fma(_as_float(digits), 2.0**-count, 2.0 ** -(count + 1) + offset)


def normal(key: Node, counter: Node) -> Node:
    word = _random_word(key, counter)
    radius = (-2 * _log_inside(_fraction(_integer("shr", word, 24), 40))).apply("sqrt")
    r = PI[0] * _fraction(_integer("and", word, 2**24 - 1), 24, -0.5)
    return radius * r * fma(r * r, horner(r * r, coefficients("sin", 8)), 1.0)


EXPANSIONS: dict[str, Callable[..., Node]] = {
    "exp": exp,
    "expm1": expm1,
    "tanh": tanh,
    "log": lambda x: _log_limits(x, _log_inside(x)),
    "log2": lambda x: _log_limits(x, (_long_log(x) * LOG2_E).high),
    "log10": lambda x: _log_limits(x, (_long_log(x) * LOG10_E).high),
    "log1p": log1p,
    "power": power,
    "arctan2": arctan2,
    "uniform": lambda key, counter: _fraction(_integer("shr", _random_word(key, counter), 12), 52),
    "normal": normal,
}

RISKY_EXPANSIONS: dict[str, Callable[..., Node]] = {
    "sin": lambda x, risks: sine(x, 0.0, risks),
    "cos": lambda x, risks: sine(x, 0.5, risks),
    "tan": tan,
    "fmod": fmod,
}
