"""The stochastic Lyapunov exponent of the paper's Eq. 14, by cloning paths."""

import math

import attrs
import numpy as np

import fractal_engine as fe

from . import fields
from .growth import Displacements, check_method, uses_tangents
from .lyapunov import measure_exponents, per_time, theorem
from .paths import beginning

_ROUND = 4
"""The steps between two resamplings."""


@attrs.frozen(eq=False)
class Populations(fe.Job):
    """Each row is a population of paths, resampled in proportion to their displacements' growth.

    Its `growth` is, for each round, ln of the mean factor, and `counted` the steps of that round,
    or 0 if no path was left. A path whose episode ends gives its place to another.
    """

    populations: int
    size: int
    steps: int
    tangents: bool
    seed: int

    @property
    def rows(self) -> int:
        return self.populations

    @property
    def steps_per_row(self) -> int:
        return 2 * self.size * self.steps

    @property
    def bytes_per_row(self) -> int:
        return 16 * (self.steps // _ROUND + 1)

    def run(self, loop: fe.ClosedLoop, first: int, stop: int) -> fe.Rows:
        slots = np.arange(first * self.size, stop * self.size)
        variables = beginning(self.problem, self.seed, slots % len(self.problem.starts), 1)
        # Noise belongs to the slot and is never copied, so that clones part again.
        variables["noise"] = fe.noise_streams(self.seed, slots)
        paths = Displacements(loop, self.tangents, self.seed, 1, few_rows=False, **variables)
        rounds = np.diff([*range(0, self.steps, _ROUND), self.steps])
        rngs = [np.random.default_rng([self.seed, row]) for row in range(first, stop)]
        growth, counted = np.zeros((2, stop - first, len(rounds)))
        for index, steps in enumerate(rounds.tolist()):
            logs = paths.grow(steps)[0].reshape(-1, self.size)
            running = paths["ended"].reshape(logs.shape) == 0
            parents = np.arange(logs.size).reshape(logs.shape)
            for row in np.flatnonzero(running.any(axis=1)):
                (live,) = np.nonzero(running[row])
                growth[row, index], chosen = _resample(logs[row, live], self.size, rngs[row])
                counted[row, index], parents[row] = steps, parents[row, live[chosen]]
            for name in "state", "directions", "scale", "ended":
                paths.values[name] = paths[name][parents.ravel()]
        return {"growth": growth, "counted": counted}


def _resample(logs: fe.Array, size: int, rng: np.random.Generator) -> tuple[float, fe.Array]:
    """ln of the mean of e^logs, and `size` indices drawn systematically with those weights."""
    top = logs.max()
    weights = np.exp(logs - top) if np.isfinite(top) else np.ones_like(logs)
    sums = weights.cumsum()
    marks = (rng.random() + np.arange(size)) * (sums[-1] / size)
    return top + math.log(sums[-1] / len(logs)), np.searchsorted(sums[:-1], marks, side="right")


@attrs.frozen
class StochasticLyapunov(fe.Estimator):
    """Eq. 14: λ = lim (1/t) ln(E‖ΔZ(t)‖ / ‖ΔZ0‖), where two paths share their noise.

    Rare paths carry that mean, so a plain average drifts to the smaller exponent of a typical path.
    Cloning paths in proportion to their growth keeps the rare ones in the sample.

    Gives `exponent` (per step) with its standard `error`, `critical_gamma`, `predicted_alpha`, the
    `typical` exponent, and the count of populations in which a rollout `diverged`.

    Attributes:
        population: The paths in each population. The estimate is low by O(1 / population).
        populations: Independent ones, whose scatter gives the error.
        steps: The length of the run, of which the first tenth is left out. By default, the horizon.
    """

    population: int = fields.whole(512, least=2, most=10**6)
    populations: int = fields.whole(8, least=2, most=1000)
    steps: int | None = fields.whole(None)
    method: str = "auto"

    def check(self, problem: fe.Problem) -> None:
        if not problem.stochastic:
            raise fe.InputError(
                "Eq. 14 needs a stochastic policy, and paths above 0: without noise, use Lyapunov"
            )
        check_method(problem, self.method)

    def estimate(self, problem: fe.Problem, rng: np.random.Generator) -> fe.Estimate:
        steps, seed = self.steps or problem.steps, fe.draw_seed(rng)
        tangents = uses_tangents(problem, self.method)
        rows = yield Populations(problem, self.populations, self.population, steps, tangents, seed)
        typical = yield from measure_exponents(problem, steps, seed, self.method)
        growth, counted = rows["growth"], rows["counted"]
        settled = counted.cumsum(axis=1) > counted.sum(axis=1, keepdims=True) / 10 + _ROUND - 1
        settled |= ~settled.any(axis=1, keepdims=True)
        diverged = np.isnan(growth).any(axis=1)
        with np.errstate(all="ignore"):
            each = np.where(settled, growth, 0.0).sum(axis=1) / (settled * counted).sum(axis=1)
            each[diverged] = np.nan
            exponent, error = each.mean(), each.std(ddof=1) / math.sqrt(len(each))
        return fe.Result(
            theorem(exponent, problem.gamma)
            | per_time(problem, exponent=exponent)
            | typical.record,
            error=error,
            typical=typical.value.item(),
            diverged=diverged.sum(),
        ).labelled(headline=("exponent", "error", "typical", "predicted_alpha", "diverged"))
