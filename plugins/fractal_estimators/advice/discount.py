"""The largest γ at which a gradient still describes J."""

import math

import attrs
import numpy as np

import fractal_engine as fe

from .. import fields
from ..neighbourhood import Neighbourhood, centre_of
from ..verdicts.ladder import NEARLY_LINEAR, RATIO
from ..verdicts.survey import Survey, survey_gammas

_LOWEST, _HIGHEST, _COUNT = 0.3, 0.999, 24


def _nonlinearity(survey: Survey) -> float:
    """The worst over the top three scales: 0 where J is flat, and NaN if a rollout diverged."""
    ladder = survey.ladder
    if ladder is None or len(ladder.scales) < len(survey.scales):
        return math.nan
    bent = ladder.resolved & ~ladder.flatter
    return float(np.where(bent, ladder.nonlinearity, 0.0)[-3:].max())


@attrs.frozen
class AdvisedGamma(fe.Estimator):
    """The largest γ at which J is nearly linear over a step, and over a 4th and a 16th of it.

    All the γ come from one set of rollouts. They run up to 0.999, or without a horizon up to the
    problem's own. Gives `advised_gamma` (NaN if none will do), its `effective_horizon` 1/(1 − γ),
    and the `nonlinearity` by `gamma`: the share of a change in J that no gradient explains, which
    must stay under `limit`.

    Attributes:
        step: The standard deviation of each parameter's change in one update.
        samples: The directions.
    """

    step: float = fields.positive(1e-4)
    samples: int = fields.whole(128, least=12)

    def check(self, problem: fe.Problem) -> None:
        centre_of(problem, "theta", None)

    def estimate(self, problem: fe.Problem, rng: np.random.Generator) -> fe.Estimate:
        highest = _HIGHEST if problem.horizon else problem.gamma
        rests = np.geomspace(1 - min(_LOWEST, highest), 1 - highest, _COUNT)
        gammas = sorted(
            {problem.gamma, *(1 - float(f"{rest:.2g}") for rest in rests[:-1]), highest}
        )
        around = Neighbourhood(problem, fe.draw_seed(rng))
        scales = self.step * RATIO ** np.arange(-5, 1)
        surveys = yield from survey_gammas(around, scales, self.samples, gammas)
        nonlinearity = np.array([_nonlinearity(survey) for survey in surveys])
        # One γ that passes above others that fail may do so by luck.
        smooth = nonlinearity <= NEARLY_LINEAR
        (passing,) = np.nonzero(smooth & np.r_[True, smooth[:-1]])
        advised = round(gammas[passing[-1]], 12) if passing.size else math.nan
        return fe.Result(
            advised_gamma=advised,
            effective_horizon=1 / (1 - advised) if advised != 1 else math.inf,
            step=self.step,
            limit=NEARLY_LINEAR,
            diverged=np.isnan(surveys[-1].changes).sum(),
            gamma=gammas,
            nonlinearity=nonlinearity,
        ).labelled(
            headline=("advised_gamma", "effective_horizon", "step", "diverged"),
            axes={"nonlinearity": ("gamma",)},
        )
