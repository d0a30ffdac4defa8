"""The paper's own test of smoothness."""

from typing import Any

import attrs
import numpy as np

import fractal_engine as fe

from .neighbourhood import Neighbourhood, centre_of, optional_direction

DEFAULT_SIGMAS = tuple(float(f"1e{power}") for power in range(-12, -2))


def scales(values: Any) -> tuple[float, ...]:
    sigmas = np.unique(fe.frozen_array(values, "sigmas"))
    if len(sigmas) < 2 or sigmas[0] <= 0:
        raise fe.InputError("sigmas must be at least two different numbers above 0")
    return tuple(sigmas.tolist())


def _samples(count: Any) -> int:
    return fe.whole_number(count, "samples", least=2)


def fit_line(x: fe.Array, y: fe.Array) -> tuple[Any, Any]:
    """The least-squares slope and intercept along the last axis of `y`."""
    centred = x - x.mean()
    slope = (y * centred).sum(axis=-1) / (centred * centred).sum()
    return slope, y.mean(axis=-1) - slope * x.mean()


@attrs.frozen
class HolderRegression(fe.Estimator):
    """§5 of the paper: the slope k = 2α of log Var J(θ + σz) against log σ, over given scales.

    It takes the scales on trust, so rounding, saturation or a jump can pass for a fractal; `Holder`
    tells them apart. Gives `slope`, `intercept` (in log10), `alpha`, the count of `diverged`
    rollouts, and the arrays `sigma`, `variance` and `J`. The slope is NaN if any rollout diverged
    or any variance is 0.

    Attributes:
        over: "theta", or "start" for the exponent of V in the state.
        direction: Samples along this direction only.
    """

    sigmas: tuple[float, ...] = attrs.field(default=DEFAULT_SIGMAS, converter=scales)
    samples: int = attrs.field(default=256, converter=_samples)
    over: str = "theta"
    direction: tuple[float, ...] | None = attrs.field(default=None, converter=optional_direction)

    def check(self, problem: fe.Problem) -> None:
        centre_of(problem, self.over, self.direction)

    def estimate(self, problem: fe.Problem, rng: np.random.Generator) -> fe.Estimate:
        around = Neighbourhood(problem, fe.draw_seed(rng), self.over, self.direction)
        rows = yield around.returns(around.cloud(self.sigmas, range(self.samples)))
        values = rows["J"].reshape(self.samples, -1)
        with np.errstate(all="ignore"):
            # Without the first sample taken off, the rounding of the mean would count as variance.
            variance = (values - values[0]).var(axis=0, ddof=1)
            logs = np.log10(np.where(variance > 0, variance, np.nan))
        slope, intercept = fit_line(np.log10(self.sigmas), logs)
        return fe.Result(
            slope=slope,
            intercept=intercept,
            alpha=slope / 2,
            diverged=rows["diverged"].sum(),
            sigma=self.sigmas,
            variance=variance,
            J=values,
        ).labelled(
            headline=("slope", "alpha", "diverged"),
            axes={"variance": ("sigma",), "J": ("sample", "sigma")},
        )
