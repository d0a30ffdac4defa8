"""Extended precision, as a rewrite that turns every node into a `Pair`."""

from collections.abc import Callable, Sequence

import numpy as np

from ..arrays import Array
from .composites import erf
from .elementary import horner, power_of_two
from .graph import Node, ancestors, unit_sign
from .pairs import Pair, choose, ordered_sum, two_product
from .series import LN2, LOG2_E, LOG10_E, PI, coefficients

EXTENDED_COMPOSITES: dict[str, Callable[..., Node]] = {
    "erf": lambda x: erf(x, terms=28),
    "tan": lambda x: x.apply("sin") / x.apply("cos"),
}


def _total(op: str, rule: Callable[..., Pair]) -> Callable[..., Pair]:
    """Pairs turn an infinity into NaN, as in 1 / (1 + ∞). The float's answer stands there."""

    def guarded(*args: Pair) -> Pair:
        pair = rule(*args)
        plain = pair.high.graph.apply(op, *(arg.high for arg in args))
        return choose(pair.high.equals(pair.high), pair, Pair.exactly(plain))

    return guarded


def _polynomial(z: Pair, terms: Sequence[tuple[float, ...]], long_terms: int) -> Pair:
    """The later terms are small enough for plain floats."""
    total = Pair.exactly(horner(z.high, terms[long_terms:]))
    for term in reversed(terms[:long_terms]):
        total = total * z + term
    return total


def _reduce(x: Pair, k: Node, period: tuple[float, ...]) -> Pair:
    """x − k · period, where the leading digits cancel exactly."""
    first = two_product(k, period[0])
    rest = Pair.exactly(x.high) - first.high + x.low - first.low
    return rest - two_product(k, period[1]) - k * period[2]


def _clamp(x: Pair, bound: float) -> Pair:
    return choose(x.high > bound, bound, choose(x.high < -bound, -bound, x))


def _exp_parts(x: Pair) -> tuple[Node, Pair]:
    """s and p with e^x = s (1 + p)."""
    k = (x.high * LOG2_E[0]).apply("rint")
    r = _reduce(x, k, LN2)
    return power_of_two(k), r + r * r * _polynomial(r, coefficients("exp", 18), 11)


def _beyond(bound: float, op: str, x: Pair, inside: Pair) -> Pair:
    """Past `bound`, where pairs would overflow or lose the argument, plain floats take over."""
    return choose(abs(x.high) > bound, x.high.apply(op), inside)


def _exp(x: Pair) -> Pair:
    scale, p = _exp_parts(x)
    return _beyond(700, "exp", x, (p + 1.0).scaled(scale))


def _moderate_expm1(x: Pair) -> Pair:
    scale, p = _exp_parts(x)
    return p.scaled(scale) + (Pair.exactly(scale) - 1.0)


def _tanh(x: Pair) -> Pair:
    grown = _moderate_expm1(_clamp(x, 40.0).scaled(2.0))
    return grown / (grown + 2.0)


def _sine(x: Pair, phase: float) -> Pair:
    n = (x.high * (1 / PI[0]) + phase).apply("rint")
    r = _reduce(x, n - phase, PI)
    z = r * r
    sign = 1 - 2 * (n - 2 * (n * 0.5).apply("floor"))
    inside = (r + r * z * _polynomial(z, coefficients("sin", 14), 10)).scaled(sign)
    return _beyond(2.0**44, "cos" if phase else "sin", x, inside)


def _polish(guess: Node, correction: Node) -> Pair:
    """One step of Newton's method doubles the digits of a float's answer, where it has one."""
    polished = ordered_sum(guess, correction)
    return choose(abs(polished.low) < np.inf, polished, Pair.exactly(guess))


def _log(x: Pair) -> Pair:
    guess = x.high.apply("log")
    excess = x * _exp(Pair.exactly(-guess)) - 1.0
    polished = Pair.exactly(guess) + (excess - 0.5 * excess.high * excess.high)
    return choose(abs(guess) < 600, polished, Pair.exactly(guess))


def _log1p(x: Pair) -> Pair:
    guess = x.high.apply("log1p")
    grown = _moderate_expm1(Pair.exactly(guess))
    return choose(
        abs(x.high) < 0.5, _polish(guess, ((x - grown) / (grown + 1.0)).high), _log(x + 1)
    )


def _sqrt(x: Pair) -> Pair:
    guess = x.high.apply("sqrt")
    return _polish(guess, (x - two_product(guess, guess)).high / (2 * guess))


def _arctan2(y: Pair, x: Pair) -> Pair:
    guess = y.high.apply("arctan2", x.high)
    sin, cos = _sine(Pair.exactly(guess), 0.0), _sine(Pair.exactly(guess), 0.5)
    return _polish(guess, (y * cos - x * sin).high / (x.high * cos.high + y.high * sin.high))


def _sign(x: Pair) -> Node:
    return unit_sign(x.high)


def _power(x: Pair, y: Pair) -> Pair:
    guess = Pair.exactly(x.high.apply("power", y.high))
    logarithm = _log(x.scaled(_sign(x)))
    polished = _exp(logarithm * y).scaled(_sign(guess))
    usable = (abs(guess.high) < 1e300) & (abs(polished.high) > 0) & (abs(logarithm.high) < 600)
    return choose(usable, polished, guess)


def _floor(x: Pair) -> Pair:
    whole = x.high.apply("floor")
    return choose(whole.equals(x.high), _polish(whole, x.low.apply("floor")), Pair.exactly(whole))


def _trunc(x: Pair) -> Pair:
    return _floor(x.scaled(_sign(x))).scaled(_sign(x))


def _rint(x: Pair) -> Pair:
    whole = x.high.apply("rint")
    broken_tie = abs(x.high - whole).equals(0.5) & x.low.differs(0)
    return choose(broken_tie, _floor(x + 0.5), Pair.exactly(whole))


def _fmod(x: Pair, y: Pair) -> Pair:
    size, period = x.scaled(_sign(x)), y.scaled(_sign(y))
    quotient = _floor(size / period).high
    rest = size - period * quotient
    rest = choose(rest.high < 0, rest + period, rest).scaled(_sign(x))
    return choose(quotient < 2.0**52, rest, Pair.exactly(x.high.apply("fmod", y.high)))


def _compare(op: str) -> Callable[[Pair, Pair], Pair]:
    return lambda a, b: Pair.exactly(
        a.high.equals(b.high).select(a.low.apply(op, b.low), a.high.apply(op, b.high))
    )


_RULES: dict[str, Callable[..., Pair]] = {
    "add": Pair.__add__,
    "subtract": Pair.__sub__,
    "multiply": Pair.__mul__,
    "divide": Pair.__truediv__,
    "negative": Pair.__neg__,
    "fma": lambda a, b, c: a * b + c,
    "absolute": lambda x: x.scaled(_sign(x)),
    "copysign": lambda x, y: x.scaled(_sign(x) * _sign(y)),
    "select": lambda condition, a, b: choose(condition.high, a, b),
    **{op: _compare(op) for op in ("less", "less_equal", "equal", "not_equal")},
    "sqrt": _sqrt,
    "floor": _floor,
    "trunc": _trunc,
    "rint": _rint,
    "fmod": _fmod,
    "exp": _exp,
    "expm1": lambda x: _beyond(700, "expm1", x, _moderate_expm1(x)),
    "tanh": _tanh,
    "sin": lambda x: _sine(x, 0.0),
    "cos": lambda x: _sine(x, 0.5),
    "arctan2": _arctan2,
    "log": _log,
    "log1p": _log1p,
    "log2": lambda x: _log(x) * LOG2_E,
    "log10": lambda x: _log(x) * LOG10_E,
    "power": _power,
}
_RULES |= {
    op: _total(op, _RULES[op])
    for op in ("add", "subtract", "multiply", "divide", "fma", "log1p", "log2", "log10")
}


def _full(x: Pair) -> tuple[Node, Node]:
    return x.high, x.high.graph.broadcast(x.low, x.high.size)


def _take(x: Pair, positions: Array) -> Pair:
    high, low = (part.graph.gather(part.ids[positions]) for part in _full(x))
    return Pair.exactly(high) if x.is_float else Pair(high, low)


def _dense(weights: Pair, vector: Pair) -> Pair:
    """All products at once, column after column, and then halves added until one column is left."""
    columns = vector.high.size
    rows = weights.high.size // columns
    by_column = np.arange(rows * columns).reshape(rows, columns).T.ravel()
    terms = _take(weights, by_column) * _take(vector, by_column % columns)
    left_over = []
    while columns > 1:
        half = np.arange(columns // 2 * rows)
        if columns % 2:
            left_over.append(_take(terms, np.arange(rows) + 2 * half.size))
        terms, columns = _take(terms, half) + _take(terms, half + half.size), columns // 2
    return sum(left_over, terms)


def extend(outputs: Sequence[Node], lows: dict[Node, Node]) -> list[tuple[Node, Node]]:
    """The two halves of each output, given the low halves of those inputs that have one."""
    pairs: dict[Node, Pair] = {}
    for node in ancestors(outputs):
        graph, args = node.graph, [pairs[arg] for arg in node.args]
        if node.op in _RULES:
            pair = _RULES[node.op](*args)
        elif node.op == "dense":
            pair = _dense(*args)
        elif node.op == "precise":
            pair = Pair(*map(graph.literal, node.value))
        elif node.op == "gather" and not all(arg.is_float for arg in args):
            pair = Pair(
                *(graph.rebuild(node, half) for half in zip(*map(_full, args), strict=True))
            )
        else:
            # What is left gives a float by its nature, such as a random draw or a float32.
            pair = Pair(graph.rebuild(node, [arg.high for arg in args]), lows.get(node, graph.zero))
        pairs[node] = pair
    return [_full(pairs[node]) for node in outputs]
