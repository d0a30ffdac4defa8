"""Fields and converters for estimators, which refuse bad input by the field's name."""

from typing import Any

import attrs
import numpy as np

import fractal_engine as fe


def whole(default: int | None, least: int = 1, most: int = 10**9) -> Any:
    """A field for a whole number within these limits, or for None where that is the default."""

    def convert(value: Any, field: Any) -> int | None:
        unset = value is None and default is None
        return None if unset else fe.whole_number(value, field.name, least, most)

    return attrs.field(default=default, converter=attrs.Converter(convert, takes_field=True))


def positive(default: float) -> Any:
    """A field for a number above 0."""

    def convert(value: Any, field: Any) -> float:
        number, *others = flat(value, field.name)
        if others or number <= 0:
            raise fe.InputError(f"{field.name} must be a number above 0, not {value!r:.80}")
        return number

    return attrs.field(default=default, converter=attrs.Converter(convert, takes_field=True))


def numbers(default: tuple[float, ...]) -> Any:
    """A field for a flat list of finite numbers."""
    convert: Any = attrs.Converter(lambda given, field: flat(given, field.name), takes_field=True)
    return attrs.field(default=default, converter=convert)


def flat(given: Any, name: str) -> tuple[float, ...]:
    """At least one finite number."""
    array = fe.frozen_array(given, name)
    if array.ndim != 1 or not array.size:
        raise fe.InputError(f"{name} must be a flat list of numbers, not of shape {array.shape}")
    return tuple(array.tolist())


def values(given: Any) -> tuple[float, ...]:
    return flat(given, "values")


def to(given: Any) -> tuple[float, ...]:
    return flat(given, "to")


def span(given: Any) -> tuple[float, float]:
    ends = flat(given, "span")
    if len(ends) != 2 or ends[0] >= ends[1]:
        raise fe.InputError(f"span must be (low, high) with low < high, not {given!r:.80}")
    return ends[0], ends[1]


def discounts(given: Any) -> tuple[float, ...] | None:
    return None if given is None else tuple(map(fe.discount, flat(given, "gammas")))


def length(vector: fe.Array) -> float:
    """The Euclidean norm, which neither overflows nor depends on a BLAS library."""
    return float(np.hypot.reduce(vector, initial=0.0))
