"""Where, over θ and γ, J has a gradient."""

from typing import Self

import attrs
import numpy as np

import fractal_engine as fe

from .. import fields
from ..neighbourhood import Neighbourhood, centre_of
from ..verdicts.rules import Finding, judge
from ..verdicts.survey import FIRST_DRAWS, ladder_scales, survey_gammas

_MOST_GAMMAS = 64


@attrs.frozen
class AlphaMap(fe.Estimator):
    """`Holder`'s α and verdict over a plane: one parameter of θ, and γ.

    The γ share their rollouts. Each cell is judged on one set of samples, without the further work
    that `Holder` spends on an open case, so more cells are inconclusive. Gives `alpha`, `verdict`
    and `smooth_below` by `gamma` and `value`, and the `fractal_share` of the cells.

    Attributes:
        values: Those of the parameter θ[index].
    """

    values: tuple[float, ...] = attrs.field(converter=fields.values)
    gammas: tuple[float, ...] = fields.numbers(
        tuple(round(0.5 + 0.035 * index, 3) for index in range(15))
    )
    index: int = fields.whole(0, least=0)

    @classmethod
    def example(cls) -> Self:
        return cls(values=(0.1, 0.2), gammas=(0.5, 0.8))

    def check(self, problem: fe.Problem) -> None:
        if self.index >= len(centre_of(problem, "theta", None)):
            raise fe.InputError(f"index is {self.index}, but theta has length {len(problem.theta)}")
        if len(self.gammas) > _MOST_GAMMAS:
            raise fe.InputError(f"a map takes up to {_MOST_GAMMAS} gammas, not {len(self.gammas)}")
        if problem.stochastic:
            raise fe.InputError(
                "a map cannot tell Monte Carlo error from roughness: give the problem paths=0"
            )
        fe.Returns(problem, gammas=self.gammas)

    def _column(self, problem: fe.Problem, value: float, seed: int) -> fe.Rounds[list[Finding]]:
        theta = np.where(np.arange(len(problem.theta)) == self.index, value, problem.theta)
        around = Neighbourhood(problem.replace(theta=theta), seed)
        scales, gammas = ladder_scales(around), sorted(self.gammas)
        surveys = yield from survey_gammas(around, scales, FIRST_DRAWS, gammas)
        return (yield from fe.together(map(judge, surveys)))

    def estimate(self, problem: fe.Problem, rng: np.random.Generator) -> fe.Estimate:
        seed, values = fe.draw_seed(rng), sorted(self.values)
        columns = yield from fe.together(self._column(problem, value, seed) for value in values)
        cells = list(zip(*columns, strict=True))
        verdicts = np.array([[cell.verdict for cell in row] for row in cells])
        return fe.Result(
            fractal_share=(verdicts == "fractal").mean(),
            inconclusive_share=(verdicts == "inconclusive").mean(),
            value=values,
            gamma=sorted(self.gammas),
            alpha=[[cell.exponents[0] for cell in row] for row in cells],
            verdict=verdicts,
            smooth_below=[[cell.smooth_below for cell in row] for row in cells],
        ).labelled(axes=dict.fromkeys(("alpha", "verdict", "smooth_below"), ("gamma", "value")))
