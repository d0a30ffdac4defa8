"""A study's fields, flattened to dotted names, by which results are stored and selected."""

import dataclasses
import enum
import os
from collections.abc import Iterator, Mapping
from typing import Any

import attrs
import numpy as np

from .estimator import Estimator
from .interfaces import Cost, Policy, System
from .scenario import Study

MAX_DEPTH = 5
MAX_ITEMS = 64
_PLAIN = (type(None), bool, int, float, str)


def settings_of(study: Study, seed: int) -> dict[str, Any]:
    """Numbers, texts, None, tuples of those, and arrays. An object stands as its class's name."""
    parts = _fields(study.problem) | {"estimator": study.estimator, "seed": seed}
    flat = (pair for name, part in parts.items() for pair in _flatten(name, part, MAX_DEPTH))
    return dict(flat, steps=study.problem.steps)


def _flatten(name: str, value: Any, depth: int) -> Iterator[tuple[str, Any]]:
    value = _simplified(value)
    if _is_plain(value) or (isinstance(value, np.ndarray) and value.dtype.kind in "biufU"):
        yield name, value
        return
    yield name, str(getattr(value, "__name__", type(value).__name__))
    if depth:
        for field, item in _fields(value).items():
            yield from _flatten(f"{name}.{field}", item, depth - 1)


def _simplified(value: Any) -> Any:
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, list | tuple | range):
        if len(value) > MAX_ITEMS and all(isinstance(item, int | float) for item in value):
            return np.array(value)
        return tuple(map(_simplified, value))
    return value


def _is_plain(value: Any) -> bool:
    return all(map(_is_plain, value)) if isinstance(value, tuple) else isinstance(value, _PLAIN)


def _fields(value: Any) -> dict[str, Any]:
    if isinstance(value, Mapping | tuple):
        items = value.items() if isinstance(value, Mapping) else enumerate(value)
        return {str(key): item for key, item in items} if len(value) <= MAX_ITEMS else {}
    if attrs.has(type(value)):
        names = [field.name for field in attrs.fields(type(value))]
    elif dataclasses.is_dataclass(type(value)):
        names = [field.name for field in dataclasses.fields(value)]
    elif isinstance(value, System | Policy | Cost | Estimator):
        names = [name for name in vars(value) if not name.startswith("_")]
    else:
        names = []
    if isinstance(value, System) and value.dt is not None:
        names.append("dt")
    return {name.lstrip("_"): getattr(value, name, None) for name in names}
