"""Makes a method's recorded calls again, compares them, and words its faults."""

import inspect

import attrs
import numpy as np

from ..arrays import Array
from ..rollouts.methods import Method
from .subject import Fault, same_bits

SAMPLE = 64
"""The calls that a costly check makes again."""
SMALL_STEP = 1e-6
_TOLERANCE = 1e-9
_GROWTH = 1000


def fault_in(method: Method, text: str) -> Fault:
    return Fault(f"{method.place}: {method.name} {text}")


def argument_name(method: Method, position: int) -> str:
    return list(inspect.signature(getattr(method.plugin, method.attribute)).parameters)[position]


def largest(*tables: Array) -> Array:
    """The largest finite magnitude in each row, as a column."""
    sizes: Array = np.nan_to_num(np.abs(np.hstack(tables)), posinf=0).max(1, keepdims=True)
    return sizes


def moderate(method: Method) -> Method:
    """With a sample of its calls, leaving out a blow-up, where small steps tell nothing."""
    sizes = largest(*columns(method)[0])[:, 0]
    (kept,) = np.nonzero(sizes <= _GROWTH * (1 + sizes[0]))
    return attrs.evolve(method, cases=[method.cases[i] for i in kept[:: 1 + len(kept) // SAMPLE]])


def first_miss(found: Array, args: list[Array], results: Array) -> int | None:
    """The first row in which `found` is further from `results` than rounding explains."""
    margin = 0.01 * _TOLERANCE * largest(*args, results)
    (misses,) = np.nonzero(~np.isclose(found, results, _TOLERANCE, margin, equal_nan=True).all(1))
    return int(misses[0]) if misses.size else None


def columns(method: Method) -> tuple[list[Array], Array]:
    """A method's arguments and its results so far, with one row for each call."""
    args, results = zip(*method.cases, strict=True)
    return [np.array(column) for column in zip(*args, strict=True)], np.array(results)


def first_change(method: Method, order: range) -> int | None:
    """Makes these of a method's calls again, and gives the first that has another result."""
    with np.errstate(all="ignore"):
        for index in order:
            args, result = method.cases[index]
            if not same_bits(np.ravel(method.function(*(arg.copy() for arg in args))), result):
                return index
    return None
