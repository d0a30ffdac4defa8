"""Sampling J on a ladder of scales, with more directions while the answer is open."""

import functools
import math
from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

import fractal_engine as fe

from ..neighbourhood import Neighbourhood
from .ladder import DOUBLE, RATIO, SINGLE, Ladder

FIRST_DRAWS = 32
FEWEST_DRAWS = 12
EXTENDED = 2.0**-104


@attrs.frozen(eq=False)
class Survey:
    """The samples so far.

    Attributes:
        centre: J(θ), in its high and low half, from several runs.
        changes: J(θ + σz) − J(θ), which is NaN where a rollout diverged.
    """

    around: Neighbourhood
    scales: fe.Array
    centre: fe.Array
    changes: fe.Array

    @property
    def value(self) -> float:
        return float(self.centre[0, 0])

    @property
    def spread(self) -> float:
        """How far the runs at θ itself differ: 0 unless a plugin hides randomness or state."""
        return float(np.ptp(self.centre[0]))

    @property
    def reach(self) -> float:
        """The size of θ, or 1 if that is more: a step that changes the policy altogether."""
        return float(self.scales[-1])

    @functools.cached_property
    def single(self) -> bool:
        """Whether a method of the problem rounds to float32."""
        return _precision(self.around) > DOUBLE

    @property
    def single_rounding(self) -> float:
        """The largest change of J that float32 in the loop could make, with room for feedback.

        What J has beyond 100 times its variation is an offset, which feedback does not amplify.
        """
        if not (self.single and self.ladder):
            return 0.0
        size, variation = abs(self.value), float(self.ladder.step.max())
        return max(4 * SINGLE * size, 1e-4 * min(max(size, variation), 100 * variation))

    @property
    def opaque(self) -> bool:
        """Whether some of the loop is not compiled, so that its arithmetic is out of sight."""
        return not fe.ClosedLoop.of(self.around.problem).differentiable

    @property
    def rollouts(self) -> int:
        return int(self.changes.size)

    @functools.cached_property
    def ladder(self) -> Ladder | None:
        """The scales below the first at which anything diverged, if enough are left."""
        finite = np.logical_and.accumulate(np.isfinite(self.changes).all(axis=0))
        if finite.sum() < 6:
            return None
        arithmetic = EXTENDED if self.around.extended else DOUBLE
        summing = (2 + math.sqrt(self.around.problem.steps)) * arithmetic * abs(self.value)
        noise = summing + self.spread
        grain = _precision(self.around) * np.abs(self.around.centre).max()
        return Ladder(self.scales[finite], self.changes[:, finite], noise, grain)

    def grown(self, draws: int) -> fe.Rounds[Self]:
        """With this many directions in all."""
        around, new = self.around, range(len(self.changes), draws)
        return self.including(_halves((yield around.returns(around.cloud(self.scales, new)))))

    def including(self, values: fe.Array) -> Self:
        high, low = values - self.centre[:, :1]
        changes = (high + low).reshape(-1, len(self.scales))
        return attrs.evolve(self, changes=np.vstack([self.changes, changes]))


def _halves(rows: fe.Rows) -> fe.Array:
    return np.stack([rows["J"], rows.get("J_low", np.zeros_like(rows["J"]))])


def _precision(around: Neighbourhood) -> float:
    return EXTENDED if around.extended else fe.ClosedLoop.of(around.problem).rounding


def ladder_scales(around: Neighbourhood) -> fe.Array:
    """From the rounding of θ up to θ's own size, or to 1 if that is more."""
    size = float(np.abs(around.centre).max())
    # A θ near 0 says nothing of the scale on which J varies, so the ladder has a limit in length.
    lowest = _precision(around) * (max(size, 1e-6) if size else 1.0)
    first, last = (math.frexp(end)[1] // 2 for end in (lowest, max(size, 1.0)))
    return RATIO ** np.arange(first, last + 1)


def survey_gammas(
    around: Neighbourhood, scales: fe.Array, draws: int, gammas: Sequence[float]
) -> fe.Rounds[list[Survey]]:
    """A survey for each γ, from one set of rollouts."""
    points = fe.Listed([around.centre] * 4), around.cloud(scales, range(draws))
    centres, values = map(_halves, (yield [around.returns(each, gammas) for each in points]))
    surveys = []
    for index, gamma in enumerate(gammas):
        its = attrs.evolve(around, problem=around.problem.replace(gamma=gamma))
        empty = Survey(its, scales, centres[..., index], np.empty((0, len(scales))))
        surveys.append(empty.including(values[..., index]))
    return surveys


def begin_survey(around: Neighbourhood, budget: int) -> fe.Rounds[Survey]:
    scales = ladder_scales(around)
    draws = max(FEWEST_DRAWS, min(FIRST_DRAWS, budget // len(scales)))
    return (yield from survey_gammas(around, scales, draws, [around.problem.gamma]))[0]
