"""NumPy's ufuncs on traced arrays."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .graph import Node, at_least, at_most, unit_sign
from .operations import MEANING
from .traced import BOOL, FLOAT, UFUNCS, Traced, elementwise, lift_all


def _extreme(bounded: Callable[[Node, Node], Node], a: Node, b: Node) -> Node:
    """NaN if either is. Against a constant that takes one instruction."""
    if a.number is not None and not math.isnan(a.number):
        a, b = b, a
    if b.number is not None and not math.isnan(b.number):
        return bounded(a, b)
    return b.differs(b).select(b, bounded(a, b))


minimum, maximum = functools.partial(_extreme, at_most), functools.partial(_extreme, at_least)


def _power(x: Node, y: Node) -> Node:
    """Small whole powers are products, as NumPy's square is."""
    match y.number:
        case 1.0:
            return x
        case 2.0:
            return x * x
        case 3.0:
            return x * x * x
        case 4.0:
            return (x * x) * (x * x)
        case -1.0:
            return 1 / x
        case -2.0:
            return (1 / x) * (1 / x)
        case 0.5:
            return x.apply("sqrt")
    return x.apply("power", y)


def _floor_divide(x: Node, y: Node) -> Node:
    """Python's //, step by step."""
    rest = x.apply("fmod", y)
    quotient = (x - rest) / y - (rest.differs(0) & (rest < 0).differs(y < 0))
    whole = quotient.apply("floor")
    whole = (whole + (quotient - whole > 0.5)).apply("copysign", x / y)
    return y.equals(0).select(x / y, whole)


def _logaddexp(a: Node, b: Node) -> Node:
    gap = a.equals(b).select(0.0, -abs(a - b))
    return a.equals(b).select(0.5 * a + 0.5 * b, maximum(a, b)) + gap.apply("exp").apply("log1p")


def _direct(op: str) -> Callable[..., Node]:
    return lambda first, *others: first.apply(op, *others)


_RULES: dict[str, Callable[..., Node]] = {
    **{name: _direct(name) for name, meaning in MEANING.items() if isinstance(meaning, np.ufunc)},
    "erf": _direct("erf"),
    "expit": lambda x: 1 / (1 + (-x).apply("exp")),
    "positive": lambda x: x,
    "conjugate": lambda x: x,
    "fabs": abs,
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "power": _power,
    "float_power": _power,
    "exp2": lambda x: x.graph.apply("power", 2.0, x),
    "arctan": lambda x: x.apply("arctan2", 1.0),
    "ceil": lambda x: -(-x).apply("floor"),
    "floor_divide": _floor_divide,
    "sign": lambda x: x.equals(x).select((x > 0) - (x < 0), x),
    "heaviside": lambda x, at_zero: x.equals(0).select(at_zero, x.equals(x).select(x > 0, x)),
    "minimum": minimum,
    "maximum": maximum,
    "fmin": lambda a, b: a.differs(a).select(b, at_most(a, b)),
    "fmax": lambda a, b: a.differs(a).select(b, at_least(a, b)),
    "clip": lambda x, low, high: minimum(maximum(x, low), high),
    "logaddexp": _logaddexp,
    **dict.fromkeys(("deg2rad", "radians"), lambda x: x * (math.pi / 180)),
    **dict.fromkeys(("rad2deg", "degrees"), lambda x: x * (180 / math.pi)),
    "greater": lambda a, b: a > b,
    "greater_equal": lambda a, b: a >= b,
    "logical_not": lambda x: x.equals(0),
    "logical_xor": lambda a, b: a.differs(0).differs(b.differs(0)),
    "isnan": lambda x: x.differs(x),
    "isinf": lambda x: abs(x).equals(math.inf),
    "isfinite": lambda x: abs(x) < math.inf,
    "signbit": lambda x: unit_sign(x) < 0,
}

_ON_TRUTHS = {
    "add": "logical_or",
    "multiply": "logical_and",
    "bitwise_or": "logical_or",
    "bitwise_and": "logical_and",
    "bitwise_xor": "logical_xor",
    "invert": "logical_not",
}


def _types(name: str, values: tuple[Any, ...], arrays: list[Traced]) -> tuple[np.dtype[Any], ...]:
    """NumPy's types for the operands and the result. Python's numbers adapt to the others."""
    given = tuple(
        type(value) if type(value) in (int, float) else array.dtype
        for value, array in zip(values, arrays, strict=True)
    )
    ufunc = getattr(np, name, None)
    if isinstance(ufunc, np.ufunc):
        return ufunc.resolve_dtypes((*given, None))
    common = np.result_type(*(kind() if isinstance(kind, type) else kind for kind in given))
    return (common if name == "clip" or common.kind == "f" else FLOAT,) * (len(values) + 1)


def _ufunc(name: str) -> Callable[..., Traced]:
    def call(*values: Any) -> Traced:
        arrays = lift_all(*values)
        *operand_types, dtype = _types(name, values, arrays)
        rule = _RULES[_ON_TRUTHS.get(name, name) if dtype == BOOL else name]
        operands = [
            array if array.dtype == kind or kind == FLOAT else array.astype(kind)
            for array, kind in zip(arrays, operand_types, strict=True)
        ]
        if dtype.kind == "f":
            result = elementwise(rule, *operands)
            return result if dtype == FLOAT else result.astype(dtype)
        return elementwise(rule, *operands, dtype=dtype)

    return call


UFUNCS.update({name: _ufunc(name) for name in [*_RULES, *_ON_TRUTHS]})
UFUNCS["divmod"] = lambda x, y: (np.floor_divide(x, y), np.remainder(x, y))
