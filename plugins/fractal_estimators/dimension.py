"""Appendix C: the dimension of the landscape, and the uncertainty of steps taken on it."""

from typing import Any

import attrs
import numpy as np

import fractal_engine as fe

from . import fields
from .neighbourhood import Neighbourhood, centre_of
from .regression import fit_line
from .views import View

_ROUNDINGS = 64
"""A step, or a change in J, counts only if it is this many roundings long."""


def _exponent(
    problem: fe.Problem, centre: fe.Array, steps: fe.Array, changes: fe.Array, values: fe.Array
) -> tuple[float, fe.Array]:
    """The slope of ln(changes) against ln(steps), and which steps were clear of rounding."""
    floor = _ROUNDINGS * fe.ClosedLoop.of(problem).rounding
    used = (steps > floor * np.abs(centre).max()) & (changes > floor * np.abs(values).max())
    if used.sum() < 3:
        return np.nan, used
    return fit_line(np.log(steps[used]), np.log(changes[used]))[0], used


@attrs.frozen(kw_only=True)
class GraphDimension(View):
    """The box dimension of a slice's graph, from mean |J(δ + h) − J(δ)| ~ h^(2 − dimension).

    Gives `dimension`, from 1 for a smooth curve to 2 for noise, and for each `lag` h, the mean
    `increment` and whether it was `used`, being clear of rounding. The slice is in `delta` and `J`.
    The dimension is NaN if a rollout `diverged`, or fewer than three lags are left.
    """

    span: tuple[float, float] = attrs.field(default=(-0.01, 0.01), converter=fields.span)
    points: int = fields.whole(16_385, least=257, most=10**8)

    def estimate(self, problem: fe.Problem, rng: np.random.Generator) -> fe.Estimate:
        vector = yield from self._direction(problem, self.along, rng)
        delta = np.linspace(*self.span, self.points)
        rows = yield self._returns(problem, [vector], [delta], fe.draw_seed(rng))
        values = rows["J"]
        # Longer lags feel the ends of the slice, and its overall shape.
        strides = np.unique(np.geomspace(1, self.points // 64, 24).round().astype(int))
        increment = np.array([np.abs(values[k:] - values[:-k]).mean() for k in strides])
        lag = strides * (delta[-1] - delta[0]) / (self.points - 1)
        centre = centre_of(problem, self.over, None)
        slope, used = _exponent(problem, centre, lag * fields.length(vector), increment, values)
        return fe.Result(
            dimension=np.clip(2 - slope, 1, 2),
            diverged=rows["diverged"].sum(),
            lag=lag,
            increment=increment,
            used=used,
            delta=delta,
            J=values,
        ).labelled(
            headline=("dimension", "diverged"),
            axes={"increment": ("lag",), "used": ("lag",), "J": ("delta",)},
        )


@attrs.frozen(eq=False)
class Steps(fe.Points):
    """Each point of `bases`, followed by its neighbours at each distance in one random direction.

    `distances` starts with 0, for the point itself.
    """

    bases: fe.Cloud
    distances: fe.Array

    @property
    def shape(self) -> tuple[int, int]:
        return self.bases.shape[0] * len(self.distances), self.bases.shape[1]

    def parts(self, first: int, stop: int) -> tuple[fe.Array, fe.Array]:
        base, distance = np.divmod(np.arange(first, stop), len(self.distances))
        origins = self.bases.build(base[0], base[-1] + 1)
        z = fe.normals(self.bases.seed + 1, range(base[0], base[-1] + 1), self.shape[1])
        units = z / np.hypot.reduce(z, axis=1, initial=0.0, keepdims=True)
        return origins[base - base[0]], self.distances[distance, None] * units[base - base[0]]


def accumulated_uncertainty(beta: float, iterations: Any) -> fe.Array:
    """Σ δ_k^β for k from 1 to each of `iterations`, with the paper's δ_k = 1 / (k ln²(k + 2))."""
    k = np.arange(1, np.max(iterations) + 1)
    sums: fe.Array = ((k * np.log(k + 2) ** 2) ** -beta).cumsum()[np.asarray(iterations) - 1]
    return sums


def _deltas(given: Any) -> tuple[float, ...]:
    deltas = tuple(sorted(set(fields.flat(given, "deltas"))))
    if len(deltas) < 3 or deltas[0] <= 0:
        raise fe.InputError("deltas must be at least three different numbers above 0")
    return deltas


@attrs.frozen
class Uncertainty(fe.Estimator):
    """Appendix C.3: the uncertainty u(δ) ~ δ^β of one step, and its sum over many.

    u is the share of points (θ, y), with y in J's range, that a step of length δ in θ carries
    across the surface y = J(θ): mean |ΔJ| over the range of J.

    Gives `beta`, the surface's `dimension` N + 1 − β, and for each `delta`, the `fraction` u and
    whether it was `used`, being clear of rounding. For each `iteration` of steps δ_k = 1 / (k ln²(k
    + 2)), it gives `travelled` = Σ δ_k, which converges, and `accumulated` = Σ δ_k^β, which for
    β < 1 does not. β is NaN if a rollout `diverged`, or fewer than three steps are left.

    Attributes:
        radius: The standard deviation of the points around θ.
        over: "theta", or "start" for the surface of V.
    """

    deltas: tuple[float, ...] = attrs.field(
        default=np.geomspace(1e-10, 1e-5, 11), converter=_deltas
    )
    radius: float = fields.positive(0.01)
    samples: int = fields.whole(1024, least=2)
    over: str = "theta"

    def check(self, problem: fe.Problem) -> None:
        centre_of(problem, self.over, None)

    def estimate(self, problem: fe.Problem, rng: np.random.Generator) -> fe.Estimate:
        around, delta = Neighbourhood(problem, fe.draw_seed(rng), self.over), np.array(self.deltas)
        points = Steps(around.cloud([self.radius], range(self.samples)), np.append(0.0, delta))
        rows = yield around.returns(points)
        values = rows["J"].reshape(self.samples, -1)
        change = np.abs(values[:, 1:] - values[:, :1]).mean(axis=0)
        slope, used = _exponent(problem, around.centre, delta, change, values)
        beta = np.clip(slope, 0, 1)
        iteration = np.unique(np.geomspace(1, 10**6, 61).round().astype(int))
        return fe.Result(
            beta=beta,
            dimension=len(around.centre) + 1 - beta,
            diverged=rows["diverged"].sum(),
            delta=delta,
            fraction=change / (np.ptp(values) or 1.0),
            used=used,
            iteration=iteration,
            travelled=accumulated_uncertainty(1.0, iteration),
            accumulated=accumulated_uncertainty(beta, iteration),
        ).labelled(
            headline=("beta", "dimension", "diverged"),
            axes=dict.fromkeys(("fraction", "used"), ("delta",))
            | dict.fromkeys(("travelled", "accumulated"), ("iteration",)),
        )
