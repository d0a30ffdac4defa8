"""Sampling J on a ladder of scales, with more directions while the answer is open."""

import functools
import math
from typing import Self

import attrs
import numpy as np

import fractal_engine as fe

from ..neighbourhood import Neighbourhood
from .ladder import DOUBLE, RATIO, Ladder

FIRST_DRAWS = 32
FEWEST_DRAWS = 12
EXTENDED = 2.0**-104


@attrs.frozen(eq=False)
class Survey:
    """The samples so far.

    Attributes:
        centre: J(θ), in its high and low half, from several runs.
        changes: J(θ + σz) − J(θ), which is NaN where a rollout diverged.
        rounding: That of the problem's own methods.
    """

    around: Neighbourhood
    scales: fe.Array
    centre: fe.Array
    changes: fe.Array
    rounding: float

    @property
    def value(self) -> float:
        return float(self.centre[0, 0])

    @property
    def reach(self) -> float:
        """The size of θ, or 1 if that is more: a step that changes the policy altogether."""
        return float(self.scales[-1])

    @property
    def single(self) -> bool:
        return self.rounding > DOUBLE

    @property
    def rollouts(self) -> int:
        return int(self.changes.size)

    @functools.cached_property
    def ladder(self) -> Ladder | None:
        """The scales below the first at which anything diverged, if enough are left."""
        finite = np.logical_and.accumulate(np.isfinite(self.changes).all(axis=0))
        if not len(self.changes) or finite.sum() < 6:
            return None
        arithmetic = EXTENDED if self.around.extended else DOUBLE
        summing = (2 + math.sqrt(self.around.problem.steps)) * arithmetic * abs(self.value)
        noise = summing + np.ptp(self.centre[0])
        grain = _precision(self.around, self.rounding) * np.abs(self.around.centre).max()
        return Ladder(self.scales[finite], self.changes[:, finite], noise, grain)

    def grown(self, draws: int) -> fe.Rounds[Self]:
        """With this many directions in all."""
        around, new = self.around, range(len(self.changes), draws)
        high, low = _halves((yield around.returns(around.cloud(self.scales, new))))
        changes = (high - self.centre[0, 0]) + (low - self.centre[1, 0])
        return attrs.evolve(self, changes=np.vstack([self.changes, changes.reshape(len(new), -1)]))


def _halves(rows: fe.Rows) -> fe.Array:
    return np.stack([rows["J"], rows.get("J_low", 0 * rows["J"])])


def _precision(around: Neighbourhood, rounding: float) -> float:
    return EXTENDED if around.extended and rounding == DOUBLE else rounding


def begin_survey(around: Neighbourhood, budget: int, draws: int = FIRST_DRAWS) -> fe.Rounds[Survey]:
    """The ladder runs from the rounding of θ up to θ's own size, or to 1 if that is more."""
    rounding = fe.ClosedLoop.of(around.problem).rounding
    size = float(np.abs(around.centre).max())
    # A θ near 0 says nothing of the scale on which J varies, so the ladder has a limit in length.
    lowest = _precision(around, rounding) * (max(size, 1e-6) if size else 1.0)
    first, last = (math.frexp(end)[1] // 2 for end in (lowest, max(size, 1.0)))
    scales = RATIO ** np.arange(first, last + 1)
    centre = _halves((yield around.returns(fe.Listed([around.centre] * 4))))
    survey = Survey(around, scales, centre, np.empty((0, len(scales))), rounding)
    if not np.isfinite(centre).all():
        return survey
    return (yield from survey.grown(max(FEWEST_DRAWS, min(draws, budget // len(scales)))))
