"""The elementwise operations that a traced graph may hold, each defined by its plain meaning.

Every value is a float64. A truth value is 0.0 or 1.0.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays import Array
from .draws import normal, uniform

_UFUNCS = (
    "add subtract multiply divide negative absolute sqrt floor trunc rint copysign "
    "less less_equal equal not_equal logical_and logical_or "
    "sin cos tan arcsin arccos arctan2 sinh cosh tanh arcsinh arccosh arctanh "
    "exp expm1 log log1p log2 log10 power cbrt hypot fmod remainder"
)

MEANING: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in _UFUNCS.split()},
    "erf": np.vectorize(math.erf, otypes=[float]),
    # The kernel rounds once; here the product is rounded too, so this one is never folded.
    "fma": lambda a, b, c: a * b + c,
    "select": lambda condition, a, b: np.where(condition != 0, a, b),
    "round32": lambda x: np.asarray(x).astype(np.float32),
    "hold": lambda x: x,
    "uniform": uniform,
    "normal": normal,
}

TRUTHS = frozenset({"less", "less_equal", "equal", "not_equal", "logical_and", "logical_or"})
COMMUTATIVE = frozenset({"add", "multiply", "equal", "not_equal", "logical_and", "logical_or"})


def compute(op: str, *operands: Any) -> Array:
    """Applies an operation with NumPy."""
    with np.errstate(all="ignore"):
        return np.asarray(MEANING[op](*operands), dtype=np.float64)
