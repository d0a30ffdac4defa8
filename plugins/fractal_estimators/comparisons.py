"""Estimators made of others: the theorem beside the measurement, and a spread over draws of θ."""

import numbers
from typing import Any

import attrs
import numpy as np

import fractal_engine as fe

from . import fields
from .lyapunov import Lyapunov
from .regression import HolderRegression


def _estimator(value: Any) -> fe.Estimator:
    if not isinstance(value, fe.Estimator):
        raise fe.InputError(f"an estimator is needed, such as Lyapunov(), not {value!r:.80}")
    return value


@attrs.frozen
class Theorem(fe.Estimator):
    """Theorem 4.2 beside the measurement: λ, the exponent that it predicts, and the one sampled.

    Gives `exponent` (λ per step), `error`, `critical_gamma` and `predicted_alpha` from `lyapunov`,
    and `measured_alpha`, `slope`, `intercept`, `sigma` and `variance` from `regression`. The
    theorem is a lower bound, so the measured exponent may well be the greater.
    """

    lyapunov: fe.Estimator = attrs.field(default=Lyapunov(), converter=_estimator)
    regression: fe.Estimator = attrs.field(default=HolderRegression(), converter=_estimator)

    def check(self, problem: fe.Problem) -> None:
        self.lyapunov.check(problem)
        self.regression.check(problem)

    def estimate(self, problem: fe.Problem, rng: np.random.Generator) -> fe.Estimate:
        parts = zip((self.lyapunov, self.regression), rng.spawn(2), strict=True)
        chaos, fit = yield from fe.together(part.estimate(problem, own) for part, own in parts)
        return fe.Result(
            dict(chaos) | {name: fit[name] for name in ("slope", "intercept", "sigma", "variance")},
            gamma=problem.gamma,
            measured_alpha=fit["alpha"],
            diverged=chaos["diverged"] + fit["diverged"],
        ).labelled(
            headline=("exponent", "critical_gamma", "predicted_alpha", "measured_alpha"),
            axes={"variance": ("sigma",)},
        )


def _percentiles(values: fe.Array) -> fe.Array:
    """The 10th, 50th and 90th, as NumPy's, which turn an infinite neighbour into NaN."""
    ranks = np.array([0.1, 0.5, 0.9]) * (len(values) - 1)
    below, above = np.sort(values)[np.array([np.floor(ranks), np.ceil(ranks)], int)]
    with np.errstate(invalid="ignore"):
        between: fe.Array = (1 - ranks % 1) * below + ranks % 1 * above
    np.copyto(between, below, where=below == above)
    return between


@attrs.frozen
class Spread(fe.Estimator):
    """One number from another estimator, over draws of θ0 ~ N(0, std² I) in place of the problem's.

    By default it is the paper's slope k. Gives each draw's `value` and `theta`, the `median`, the
    10th and 90th percentiles `low` and `high`, and the count of draws whose value is `undefined`
    (NaN), which the percentiles leave out.

    Attributes:
        of: The number's name in the estimator's result.
    """

    estimator: fe.Estimator = attrs.field(default=HolderRegression(), converter=_estimator)
    of: str = "slope"
    draws: int = fields.whole(20, most=10**5)
    std: float = fields.positive(0.05)

    def check(self, problem: fe.Problem) -> None:
        self.estimator.check(problem)

    def estimate(self, problem: fe.Problem, rng: np.random.Generator) -> fe.Estimate:
        thetas = self.std * fe.normals(fe.draw_seed(rng), range(self.draws), len(problem.theta))
        results = yield from fe.together(
            self.estimator.estimate(problem.replace(theta=theta), own)
            for theta, own in zip(thetas, rng.spawn(self.draws), strict=True)
        )
        names = [name for name, value in results[0].items() if isinstance(value, numbers.Real)]
        if self.of not in names:
            raise fe.InputError(
                f"{type(self.estimator).__name__} gives no number {self.of!r}: "
                f"set `of` to one of {', '.join(names)}"
            )
        values = np.array([result[self.of] for result in results], float)
        known = values[~np.isnan(values)]
        low, median, high = _percentiles(known) if known.size else [np.nan] * 3
        return fe.Result(
            of=self.of,
            median=median,
            low=low,
            high=high,
            draws=self.draws,
            undefined=len(values) - len(known),
            value=values,
            theta=thetas,
        ).labelled(
            headline=("of", "median", "low", "high", "draws", "undefined"),
            axes={"value": ("draw",), "theta": ("draw", "parameter")},
        )
