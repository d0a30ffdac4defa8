"""Constants and polynomial coefficients, worked out in decimal, apart from any platform's libm."""

import decimal
import functools
import math
from collections.abc import Callable
from decimal import Decimal
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


def precisely(function: Callable[P, T]) -> Callable[P, T]:
    """Runs `function` with 80 digits."""

    @functools.wraps(function)
    def run(*args: P.args, **kwargs: P.kwargs) -> T:
        with decimal.localcontext(decimal.Context(prec=80)):
            return function(*args, **kwargs)

    return run


def scaled_pi(bits: int) -> int:
    """π · 2^bits, by Machin's formula π/4 = 4 arccot 5 − arccot 239."""

    def arccot(x: int) -> int:
        total, power, n = 0, (1 << bits + 32) // x, 0
        while power:
            total += (-1) ** n * (power // (2 * n + 1))
            power, n = power // x**2, n + 1
        return total

    return 4 * (4 * arccot(5) - arccot(239)) >> 32


@precisely
def split(number: Decimal, parts: int = 2) -> tuple[float, ...]:
    """Floats whose sum is `number`, each the nearest to what the earlier ones leave."""
    floats = []
    for _ in range(parts):
        floats.append(float(number))
        number -= Decimal(floats[-1])
    return tuple(floats)


with decimal.localcontext(decimal.Context(prec=80)):
    _PI = Decimal(scaled_pi(300)) / 2**300
    PI = split(_PI, 3)
    LN2 = split(Decimal(2).ln(), 3)
    LOG2_E = split(1 / Decimal(2).ln())
    LOG10_E = split(1 / Decimal(10).ln())
    TWO_THIRDS = split(Decimal(2) / 3)
    TWO_OVER_ROOT_PI = split(2 / _PI.sqrt())

# The n-th Taylor coefficient of each function of z, as a ratio, and the interval that z stays in.
_SERIES: dict[str, tuple[Callable[[int], tuple[int, int]], float, float]] = {
    # (e^z − 1 − z) / z²
    "exp": (lambda n: (1, math.factorial(n + 2)), -0.3468, 0.3468),
    # (sin r − r) / r³, with z = r²
    "sin": (lambda n: ((-1) ** (n + 1), math.factorial(2 * n + 3)), 0, 2.468),
    # (2 artanh s − 2s) / s³, with z = s²
    "log": (lambda n: (2, 2 * n + 3), 0, 0.02944),
    # (2 artanh s − 2s − 2s³/3) / s⁵
    "log_tail": (lambda n: (2, 2 * n + 5), 0, 0.02944),
    # (arctan t − t) / t³, with z = t²
    "arctan": (lambda n: ((-1) ** (n + 1), 2 * n + 3), 0, 0.1716),
}


@functools.cache
@precisely
def coefficients(name: str, count: int) -> list[tuple[float, ...]]:
    """A near-minimax polynomial of `count` terms, lowest first, each split in two floats.

    Chebyshev economisation: drop the Taylor series' highest term by subtracting a multiple of the
    Chebyshev polynomial of that degree, which is the smallest on the interval, and repeat.
    """
    term, low, high = _SERIES[name]
    series = [Decimal(top) / bottom for top, bottom in map(term, range(count + 14))]
    slope = 2 / (Decimal(high) - Decimal(low))
    offset = -1 - slope * Decimal(low)
    zero, chebyshev = Decimal(0), [[Decimal(1)], [offset, slope]]
    while len(chebyshev) < len(series):
        before, last = chebyshev[-2:]
        terms = zip([*last, zero], [zero, *last], [*before, zero, zero], strict=True)
        chebyshev.append([2 * (offset * a + slope * b) - c for a, b, c in terms])
    while len(series) > count:
        highest = chebyshev[len(series) - 1]
        share = series[-1] / highest[-1]
        series = [a - share * b for a, b in zip(series[:-1], highest[:-1], strict=True)]
    return [split(coefficient) for coefficient in series]


@functools.cache
def turn_table() -> list[tuple[float, ...]]:
    """Four columns whose sum, at a float's biased exponent e, is 2^(e − 1075) / π modulo 2."""
    bits = 1400
    inverse = (1 << 2 * bits) // scaled_pi(bits)
    rows = []
    for exponent in range(2048):
        rest, row = (inverse << exponent >> 1075) % (2 << bits) >> bits - 320, []
        for _ in range(4):
            row.append(rest / 2**320)
            rest -= int(row[-1] * 2.0**320)
        rows.append(row)
    return list(zip(*rows, strict=True))


@functools.cache
@precisely
def erf_table(count: int) -> list[tuple[float, ...]]:
    """Two columns whose sum is erf(k / 4), from its series of positive terms."""
    rows = []
    for k in range(count):
        x = Decimal(k) / 4
        total, term = Decimal(0), x
        for n in range(1, 400):
            total, term = total + term, term * 2 * x * x / (2 * n + 1)
        rows.append(split(2 / _PI.sqrt() * (-x * x).exp() * total))
    return list(zip(*rows, strict=True))
