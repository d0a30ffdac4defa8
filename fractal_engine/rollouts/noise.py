"""Random numbers that depend on a seed and an index, and never on how work is cut up."""

import functools
from typing import Any

import numpy as np

from ..arrays import Array
from ..compiler import draws
from ..compiler.scan import Scan, Update
from ..compiler.traced import Traced, elementwise
from ..interfaces import Noise


def noise_streams(seed: int, indices: Any) -> Array:
    """For each index, the start of a stream of noise: a key, and the count of its draws so far."""
    keys = draws.keys(seed, indices)
    return np.stack([keys, np.zeros_like(keys)], axis=-1)


class Stream(Noise):
    """Draws from a stream, plain or traced, and counts what it has handed out."""

    def __init__(self, stream: Any) -> None:
        self.key, self.counter = stream
        self.drawn = 0

    def _draw(self, op: str, size: int) -> Any:
        counters = self.counter + np.arange(self.drawn, self.drawn + size, dtype=float)
        self.drawn += size
        if isinstance(self.key, Traced):
            return elementwise(lambda key, counter: key.apply(op, counter), self.key, counters)
        return getattr(draws, op)(self.key, counters)

    def normal(self, size: int) -> Any:
        return self._draw("normal", size)

    def uniform(self, size: int) -> Any:
        return self._draw("uniform", size)


@functools.cache
def _normal_scan() -> Scan:
    def body(v: Any) -> Update:
        return Update(
            {"stream": v.stream + np.array([0.0, 1.0])}, {"z": Stream(v.stream).normal(1)}
        )

    return Scan(body, {"stream": (2,)})


def normals(seed: int, indices: Any, size: int) -> Array:
    """For each index, `size` standard normal numbers, which are the same on every machine."""
    return _normal_scan()(size, {"stream": noise_streams(seed, indices)})["z"][..., 0]
