"""Converters for estimators' fields, which refuse bad input by the field's name."""

from typing import Any

import attrs
import numpy as np

import fractal_engine as fe


def whole(least: int = 1, most: int = 10**9) -> Any:
    """For a whole number within these limits, or None where that is the default."""

    def convert(value: Any, field: Any) -> int | None:
        unset = value is None and field.default is None
        return None if unset else fe.whole_number(value, field.name, least, most)

    return attrs.Converter(convert, takes_field=True)


def flat(values: Any, name: str) -> tuple[float, ...]:
    """At least one finite number."""
    array = fe.frozen_array(values, name)
    if array.ndim != 1 or not array.size:
        raise fe.InputError(f"{name} must be a flat list of numbers, not of shape {array.shape}")
    return tuple(array.tolist())


def _numbers(values: Any, field: Any) -> tuple[float, ...] | None:
    return None if values is None and field.default is None else flat(values, field.name)


def _positive(value: Any, field: Any) -> float:
    number, *others = flat(value, field.name)
    if others or number <= 0:
        raise fe.InputError(f"{field.name} must be a number above 0, not {value!r:.80}")
    return number


def _interval(ends: Any, field: Any) -> tuple[float, ...] | None:
    numbers = _numbers(ends, field)
    if numbers and not (len(numbers) == 2 and numbers[0] < numbers[1]):
        raise fe.InputError(f"{field.name} must be (low, high) with low < high, not {ends!r:.80}")
    return numbers


def discounts(gammas: Any) -> tuple[float, ...] | None:
    return None if gammas is None else tuple(map(fe.discount, flat(gammas, "gammas")))


numbers: Any = attrs.Converter(_numbers, takes_field=True)
positive: Any = attrs.Converter(_positive, takes_field=True)
interval: Any = attrs.Converter(_interval, takes_field=True)


def length(vector: fe.Array) -> float:
    """The Euclidean norm, which neither overflows nor depends on a BLAS library."""
    return float(np.hypot.reduce(vector, initial=0.0))
