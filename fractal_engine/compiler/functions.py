"""NumPy's array functions on traced arrays: rearranging, choosing and reducing."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .graph import WIDE
from .traced import BOOL, FLOAT, FUNCTIONS, INT, UFUNCS, Traced, elementwise, lift, lift_all


def implements(*functions: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(traced: Callable[..., Any]) -> Callable[..., Any]:
        FUNCTIONS.update(dict.fromkeys(functions, traced))
        return traced

    return register


def _rearranging(function: Any) -> Callable[..., Any]:
    def call(array: Any, *args: Any, **options: Any) -> Any:
        (traced,) = lift_all(array, args)[:1] if not isinstance(array, Traced) else (array,)
        ids = function(traced.ids, *args, **options)
        return [*map(traced.like, ids)] if isinstance(ids, list | tuple) else traced.like(ids)

    return call


def _joining(function: Any) -> Callable[..., Traced]:
    def call(arrays: Sequence[Any], *args: Any, dtype: Any = None, **options: Any) -> Traced:
        parts = lift_all(*arrays)
        ids = function([part.ids for part in parts], *args, **options)
        joined = Traced(parts[0].graph, ids, np.result_type(*{part.dtype for part in parts}))
        return joined if dtype is None else joined.astype(dtype)

    return call


_REARRANGING = (
    "reshape ravel transpose squeeze expand_dims swapaxes moveaxis atleast_1d atleast_2d copy roll "
    "real flip tile repeat split array_split take delete broadcast_to diag diagonal triu tril"
)
for _name in _REARRANGING.split():
    FUNCTIONS[getattr(np, _name)] = _rearranging(getattr(np, _name))
for _name in ["concatenate", "stack", "hstack", "vstack", "column_stack"]:
    FUNCTIONS[getattr(np, _name)] = _joining(getattr(np, _name))
for _function in np.shape, np.ndim, np.size:
    FUNCTIONS[_function] = lambda array, *args, function=_function: function(array.ids, *args)
FUNCTIONS[np.astype] = Traced.astype


@implements(np.append)
def _append(array: Any, values: Any, axis: int | None = None) -> Any:
    return np.concatenate(lift_all(array, values), axis=axis)


@implements(np.full_like)
def _full_like(array: Traced, fill_value: Any, dtype: Any = None) -> Traced:
    value = lift(array.graph, fill_value).astype(dtype or array.dtype)
    return value.like(np.broadcast_to(value.ids, array.shape).copy())


implements(np.zeros_like, np.empty_like)(lambda array, dtype=None: _full_like(array, 0, dtype))
implements(np.ones_like)(lambda array, dtype=None: _full_like(array, 1, dtype))


@implements(np.where)
def _where(condition: Any, x: Any, y: Any) -> Traced:
    test, *choices = lift_all(condition, x, y)
    dtype = np.result_type(
        *(v if type(v) in (int, float) else c.dtype for v, c in zip((x, y), choices, strict=True))
    )
    choices = [choice.astype(dtype) for choice in choices]
    return elementwise(lambda c, a, b: c.select(a, b), test, *choices, dtype=dtype)


@implements(np.select)
def _select(conditions: Any, choices: Any, default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(conditions, choices, strict=True))):
        default = _where(condition, choice, default)
    return default


@implements(np.clip)
def _clip(array: Any, a_min: Any = None, a_max: Any = None, **bounds: Any) -> Any:
    low, high = bounds.pop("min", a_min), bounds.pop("max", a_max)
    if bounds:
        raise TypeError(f"np.clip does not compile with {', '.join(bounds)}=")
    array = array if low is None else UFUNCS["maximum"](array, low)
    return array if high is None else UFUNCS["minimum"](array, high)


@implements(np.round, np.around)
def _round(array: Any, decimals: int = 0) -> Any:
    scale = 10.0 ** abs(decimals)
    return np.rint(array * scale) / scale if decimals >= 0 else np.rint(array / scale) * scale


@implements(np.isclose)
def _isclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8) -> Any:
    a, b = lift_all(a, b)
    return (abs(a - b) <= atol + rtol * abs(b)) & np.isfinite(b) | (a == b)


implements(np.allclose)(lambda *args, **options: np.all(_isclose(*args, **options)))


@implements(np.nan_to_num)
def _nan_to_num(x: Any, *, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    largest = np.finfo(x.dtype).max
    x = np.where(x == np.inf, largest if posinf is None else posinf, x)
    x = np.where(x == -np.inf, -largest if neginf is None else neginf, x)
    return np.where(np.isnan(x), nan, x)


@implements(np.polyval)
def _polyval(coefficients: Any, x: Any) -> Any:
    return functools.reduce(lambda total, term: total * x + term, coefficients, 0.0 * x)


@implements(np.interp)
def _interp(x: Any, knots: Any, heights: Any) -> Any:
    x, knots, heights = lift_all(x, knots, heights)
    value = np.where(x < knots[0], heights[0], np.nan)
    for (x0, y0), (x1, y1) in itertools.pairwise(zip(knots, heights, strict=True)):
        value = np.where(x >= x0, (y1 - y0) / (x1 - x0) * (x - x0) + y0, value)
    return np.where(x >= knots[-1], heights[-1], value)


@implements(np.diff)
def _diff(array: Any, axis: int = -1) -> Any:
    array = np.moveaxis(array, axis, 0)
    return np.moveaxis(array[1:] - array[:-1], 0, axis)


def _reduction(combine: Callable[[Any], Any]) -> Callable[..., Any]:
    """`combine` reduces the first axis."""

    def call(array: Traced, axis: Any = None, keepdims: bool = False) -> Any:
        axes = np.atleast_1d(range(array.ndim) if axis is None else axis).astype(int).tolist()
        ids = np.moveaxis(array.ids, axes, range(len(axes)))
        length = math.prod(ids.shape[: len(axes)])
        result = combine(array.like(ids.reshape(length, *ids.shape[len(axes) :])))
        return np.expand_dims(result, tuple(axes)) if keepdims else result

    return call


def _sum(terms: Any) -> Any:
    terms = terms.astype(INT) if terms.dtype == BOOL else terms
    count = len(terms)
    if count == 0:
        return terms.like(np.zeros(terms.shape[1:], np.int64))
    if count >= WIDE and terms.ndim == 1:
        return (terms @ np.ones(count)).astype(terms.dtype)
    if count >= 8 and terms.ndim == 1:
        # NumPy's own order, so that the bits are the same.
        whole = count - count % 8
        eight = functools.reduce(np.add, terms[:whole].reshape(-1, 8))
        four = eight[::2] + eight[1::2]
        terms = [(four[0] + four[1]) + (four[2] + four[3]), *terms[whole:]]
    return functools.reduce(np.add, terms)


def _fold(ufunc: np.ufunc, dtype: Any = None) -> Callable[[Any], Any]:
    return lambda terms: functools.reduce(ufunc, terms.astype(dtype or terms.dtype))


def _place_of(beats: np.ufunc) -> Callable[[Any], Any]:
    def combine(terms: Any) -> Any:
        best, place = terms[0], np.zeros_like(terms[0], dtype=INT)
        for index in range(1, len(terms)):
            wins = beats(terms[index], best) | (np.isnan(terms[index]) & ~np.isnan(best))
            best, place = np.where(wins, terms[index], best), np.where(wins, index, place)
        return place

    return combine


def _mean(terms: Any) -> Any:
    return _sum(terms) / len(terms)


def _variance(terms: Any) -> Any:
    return _mean((terms - _mean(terms)) ** 2)


for _functions, _combine in (
    ((np.sum,), _sum),
    ((np.mean, np.average), _mean),
    ((np.count_nonzero,), lambda terms: _sum(terms != 0)),
    ((np.var,), _variance),
    ((np.std,), lambda terms: np.sqrt(_variance(terms))),
    ((np.prod,), _fold(np.multiply)),
    ((np.max, np.amax), _fold(np.maximum)),
    ((np.min, np.amin), _fold(np.minimum)),
    ((np.any,), _fold(np.logical_or, BOOL)),
    ((np.all,), _fold(np.logical_and, BOOL)),
    ((np.argmax,), _place_of(np.greater)),
    ((np.argmin,), _place_of(np.less)),
):
    implements(*_functions)(_reduction(_combine))


@implements(np.cumsum)
def _cumsum(array: Any, axis: int | None = None) -> Any:
    terms = array.ravel() if axis is None else np.moveaxis(array, axis, 0)
    terms = terms.astype(FLOAT) if terms.dtype == BOOL else terms
    return np.stack(list(itertools.accumulate(terms)), axis=axis or 0)
