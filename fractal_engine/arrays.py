"""The one array type, and the converter that makes a field of a frozen class really frozen."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .errors import InputError

Array: TypeAlias = NDArray[Any]


def real_array(values: Any, name: str) -> Array:
    """`values` as an array of real numbers, which is not a copy if they are one already."""
    try:
        given = np.asarray(values)
        if given.dtype.kind not in "biuf":
            raise TypeError
    except (TypeError, ValueError):
        raise InputError(
            f"{name} must be real numbers in rows of equal length, not {values!r:.80}"
        ) from None
    return given


def frozen_array(values: Any, name: str = "the array") -> Array:
    """A read-only float64 copy of `values`, with at least one dimension and no NaN or infinity."""
    array = np.array(real_array(values, name), dtype=np.float64, order="C", ndmin=1)
    finite = np.isfinite(array)
    if not finite.all():
        index = np.argwhere(~finite)[0]
        bad = "NaN" if np.isnan(array[tuple(index)]) else "infinity"
        raise InputError(f"{name} must be finite, but holds {bad} at {index.tolist()}")
    array.flags.writeable = False
    return array
