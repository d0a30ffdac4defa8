"""`x[mask]` for a mask that depends on the state, so that its length is not known."""

from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from .graph import Untraceable


class Masked(NDArrayOperatorsMixin):
    """It is computed on as the whole array, and may be summed or put back under the same mask."""

    def __init__(self, whole: Any, mask: Any) -> None:
        self.whole, self.mask = whole, mask

    def _refuse(self, *args: Any, **options: Any) -> NoReturn:
        raise Untraceable("a length depends on the state, through a mask; choose with np.where")

    __array__ = __len__ = __iter__ = __bool__ = __getitem__ = __getattr__ = _refuse

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        (out,) = options.pop("out", (None,))
        if method != "__call__" or options or ufunc.signature:
            self._refuse()
        whole = ufunc(*(under(self.mask, arg) for arg in args))
        if out is self:
            self.whole = whole
        return Masked(whole, self.mask)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return self.sum() if function is np.sum else self._refuse()

    def sum(self) -> Any:
        return np.sum(np.where(self.mask, self.whole, 0))


def under(mask: Any, value: Any) -> Any:
    """A value that goes with `x[mask]`, as one that goes with all of `x`."""
    if isinstance(value, Masked) and np.array_equal(value.mask.ids, mask.ids):
        return value.whole
    if isinstance(value, Masked) or np.ndim(value):
        raise Untraceable("a length depends on the state, through a mask; choose with np.where")
    return value
