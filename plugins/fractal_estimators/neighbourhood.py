"""J at random points around θ, or V around the start, at several scales."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

import fractal_engine as fe


def optional_direction(values: Any) -> tuple[float, ...] | None:
    if values is None:
        return None
    direction = fe.frozen_array(values, "direction")
    if direction.ndim != 1 or not direction.any():
        raise fe.InputError("direction must be one flat array that is not all zeros")
    return tuple((direction / np.linalg.norm(direction)).tolist())


def centre_of(problem: fe.Problem, over: str, direction: Sequence[float] | None) -> fe.Array:
    """θ if `over` is "theta", or the start if it is "start". Refuses what does not fit."""
    if over not in ("theta", "start"):
        raise fe.InputError(f'over must be "theta" or "start", not {over!r}')
    if over == "start" and (len(problem.starts) > 1 or not problem.system.restorable):
        raise fe.InputError("V around the start needs one start, and a state that can be restored")
    centre: fe.Array = problem.theta if over == "theta" else problem.starts[0]
    if not centre.size:
        raise fe.InputError("theta is empty, so J has no exponent in it")
    if direction is not None and len(direction) != len(centre):
        raise fe.InputError(f"direction has length {len(direction)}, but {over} has {len(centre)}")
    return centre


@attrs.frozen(eq=False)
class Neighbourhood:
    """The points centre + σ·z. Every scale has the same z, and every point the same noise."""

    problem: fe.Problem
    seed: int
    over: str = "theta"
    direction: tuple[float, ...] | None = None
    extended: bool = False

    @property
    def centre(self) -> fe.Array:
        return centre_of(self.problem, self.over, self.direction)

    def cloud(self, sigmas: Any, draws: range) -> fe.Cloud:
        return fe.Cloud(self.centre, sigmas, draws, self.seed, self.direction)

    def returns(self, points: fe.Points, gammas: Sequence[float] | None = None) -> fe.Returns:
        thetas, starts = (points, None) if self.over == "theta" else (None, points)
        return fe.Returns(self.problem, thetas, starts, gammas, self.seed, extended=self.extended)
