"""Many parameter vectors or states, described so that a worker can build any range of them."""

import functools
import math
from abc import ABC, abstractmethod
from typing import Any

import attrs
import numpy as np

from ..arrays import Array, frozen_array
from ..errors import InputError
from .noise import normals


class Points(ABC):
    """Each point is an origin plus an offset. They are kept apart because extended precision can
    add an offset that float64 would round away."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """How many points there are, and the length of each."""

    @abstractmethod
    def parts(self, first: int, stop: int) -> tuple[Array, Array | float]:
        """The origin and the offsets of points `first` to `stop − 1`."""

    def build(self, first: int, stop: int) -> Array:
        """Those points, one per row."""
        return np.add(*self.parts(first, stop))

    def remainders(self, first: int, stop: int) -> Array:
        """What `build` rounds away."""
        origin, offsets = self.parts(first, stop)
        share = (origin + offsets) - origin
        lost: Array = (origin - ((origin + offsets) - share)) + (offsets - share)
        return lost


def _table(values: Any) -> Array:
    table = frozen_array(values, "the points")
    if table.ndim != 2:
        raise InputError(f"the points must be the rows of a 2-D array, not of shape {table.shape}")
    return table


def _axes(axes: Any) -> tuple[Array, ...]:
    return tuple(frozen_array(axis, "an axis") for axis in axes)


@attrs.frozen(eq=False)
class Listed(Points):
    """The rows of an array."""

    points: Array = attrs.field(converter=_table)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.points), self.points.shape[1]

    def parts(self, first: int, stop: int) -> tuple[Array, float]:
        return self.points[first:stop], -0.0


@attrs.frozen(eq=False)
class Grid(Points):
    """origin + Σ axes[k][i_k] · directions[k], with the last axis fastest: a line, a plane, ..."""

    origin: Array = attrs.field(converter=frozen_array)
    directions: Array = attrs.field(converter=_table)
    axes: tuple[Array, ...] = attrs.field(converter=_axes)

    def __attrs_post_init__(self) -> None:
        if self.directions.shape != (len(self.axes), len(self.origin)):
            raise InputError(
                f"there must be {len(self.axes)} direction(s) of length {len(self.origin)}, "
                f"not shape {self.directions.shape}"
            )

    @property
    def shape(self) -> tuple[int, int]:
        return math.prod(map(len, self.axes)), len(self.origin)

    def parts(self, first: int, stop: int) -> tuple[Array, Array]:
        indices = np.unravel_index(np.arange(first, stop), [len(axis) for axis in self.axes])
        terms = zip(self.axes, indices, self.directions, strict=True)
        return self.origin, functools.reduce(np.add, (np.outer(a[i], d) for a, i, d in terms))


@attrs.frozen(eq=False)
class Cloud(Points):
    """origin + σ · z, for each standard normal z in `draws` and each σ in `scales`, σ fastest.

    z depends on the seed and the draw's number alone, so the scales share their directions, and a
    later job can add draws or scales. With a `direction`, z is a standard normal multiple of it.
    """

    origin: Array = attrs.field(converter=frozen_array)
    scales: Array = attrs.field(converter=frozen_array)
    draws: range
    seed: int
    direction: Array | None = attrs.field(
        default=None, converter=attrs.converters.optional(frozen_array)
    )

    def __attrs_post_init__(self) -> None:
        if self.direction is not None and self.direction.shape != self.origin.shape:
            raise InputError(
                f"the direction must have shape {self.origin.shape}, not {self.direction.shape}"
            )

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.draws) * len(self.scales), len(self.origin)

    def parts(self, first: int, stop: int) -> tuple[Array, Array]:
        draw, scale = np.divmod(np.arange(first, stop), len(self.scales))
        draws = self.draws[draw[0] : draw[-1] + 1]
        if self.direction is None:
            z = normals(self.seed, draws, len(self.origin))
        else:
            z = normals(self.seed, draws, 1) * self.direction
        return self.origin, self.scales[scale, None] * z[draw - draw[0]]
