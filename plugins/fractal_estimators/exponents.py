"""More than one Lyapunov exponent: the spectrum, a sweep over θ, and growth against time."""

from typing import Self

import attrs
import numpy as np

import fractal_engine as fe

from . import fields
from .growth import Growth, check_method, uses_tangents
from .lyapunov import default_steps, measure_exponents, per_time, refine_exponents, theorem
from .sweeps import coordinate_line

# The compiled loop grows with the square of the count.
_MOST_EXPONENTS = 32


def kaplan_yorke(exponents: fe.Array) -> float:
    """The dimension at which volumes stop growing, or NaN if these exponents do not reach it."""
    sums = np.cumsum([0.0, *exponents])
    (shrinking,) = np.nonzero(sums < 0)
    if not shrinking.size:
        return np.nan
    whole = shrinking[0] - 1
    return float(whole - sums[whole] / exponents[whole])


@attrs.frozen
class LyapunovSpectrum(fe.Estimator):
    """The largest Lyapunov exponents of the closed loop, by Benettin's method.

    Gives `exponents` (per step, largest first) with their standard `errors`, the `largest`, their
    `sum`, and the Kaplan–Yorke `dimension`. A system with a `dt` also gets `exponents_per_time`
    and `largest_per_time`.

    Attributes:
        count: How many, up to 32. By default, one for each dimension of the state.
        steps, method: As for `Lyapunov`.
    """

    count: int | None = fields.whole(None, most=_MOST_EXPONENTS)
    steps: int | None = fields.whole(None)
    method: str = "auto"

    def check(self, problem: fe.Problem) -> None:
        check_method(problem, self.method)
        if self.count and self.count > (size := fe.ClosedLoop.of(problem).displacement_size):
            raise fe.InputError(f"a state of {size} dimensions has no {self.count} exponents")

    def estimate(self, problem: fe.Problem, rng: np.random.Generator) -> fe.Estimate:
        size, seed = fe.ClosedLoop.of(problem).displacement_size, fe.draw_seed(rng)
        count = self.count or size
        if count > _MOST_EXPONENTS:
            raise fe.InputError(
                f"the state has {size} dimensions, and a spectrum at most {_MOST_EXPONENTS} "
                "exponents: ask for the largest, as in LyapunovSpectrum(count=8)"
            )
        found = yield from refine_exponents(problem, self.steps, seed, self.method, count)
        order = np.argsort(-found.value[0], kind="stable")
        exponents = found.value[0, order]
        arrays = {"exponents": exponents, "errors": found.error[0, order]}
        arrays |= per_time(problem, exponents=exponents)
        fills_space = count == size and exponents.sum() >= 0
        largest = {"largest": exponents[0]} | per_time(problem, largest=exponents[0])
        return fe.Result(
            arrays | largest | found.record,
            rank=np.arange(1, count + 1),
            sum=exponents.sum(),
            dimension=float(size) if fills_space else kaplan_yorke(exponents),
        ).labelled(
            headline=(*largest, "sum", "dimension", "diverged"),
            axes=dict.fromkeys(arrays, ("rank",)),
        )


@attrs.frozen
class LyapunovSweep(fe.Estimator):
    """λ as one entry of θ takes each of `values` (the paper's Figure 2a).

    Gives, for each `value`, `exponent` (per step), `error`, `critical_gamma` and `predicted_alpha`,
    which are NaN where a rollout diverged. `largest` is the greatest λ, and `rough_share` the share
    of the other values at which λ > −ln γ.

    Attributes:
        steps: The length of each run. By default, the horizon.
    """

    values: tuple[float, ...] = attrs.field(converter=fields.values)
    index: int = fields.whole(0, least=0)
    steps: int | None = fields.whole(None)
    method: str = "auto"

    @classmethod
    def example(cls) -> Self:
        return cls(values=(0.1, 0.2, 0.3))

    def check(self, problem: fe.Problem) -> None:
        check_method(problem, self.method)
        coordinate_line(problem, "theta", self.index, self.values)

    def estimate(self, problem: fe.Problem, rng: np.random.Generator) -> fe.Estimate:
        thetas = coordinate_line(problem, "theta", self.index, self.values)
        steps, seed = self.steps or default_steps(problem), fe.draw_seed(rng)
        found = yield from measure_exponents(problem, steps, seed, self.method, thetas=thetas)
        exponent = found.value[:, 0]
        arrays = theorem(exponent, problem.gamma) | per_time(problem, exponent=exponent)
        arrays["error"] = found.error[:, 0]
        known = exponent[~np.isnan(exponent)]
        return fe.Result(
            arrays | found.record,
            value=self.values,
            largest=np.fmax.reduce(exponent),
            rough_share=np.mean(known > -np.log(problem.gamma)) if known.size else np.nan,
        ).labelled(
            headline=("largest", "rough_share", "diverged"), axes=dict.fromkeys(arrays, ("value",))
        )


@attrs.frozen
class GrowthCurve(fe.Estimator):
    """ln(‖ΔZ(t)‖ / ‖ΔZ0‖) against t, from the very first step: the transient that λ leaves out.

    Gives, for each `step`, `growth` (the mean over the rollouts that still run), the finite-time
    `exponent` = growth / t, and `discounted` = growth + t ln γ. `peak` is the greatest of the last,
    and `peak_step` its place: a displacement counts for most in J there, magnified by e^peak.
    If a rollout diverges, the peak is NaN, and so are the curves from there on.

    Attributes:
        steps: The length of the run. By default, the horizon.
        points: How many steps to report, at most.
    """

    steps: int | None = fields.whole(None)
    points: int = fields.whole(200, most=10**5)
    method: str = "auto"

    def check(self, problem: fe.Problem) -> None:
        check_method(problem, self.method)

    def estimate(self, problem: fe.Problem, rng: np.random.Generator) -> fe.Estimate:
        steps = self.steps or problem.steps
        edges = np.linspace(0, steps, min(self.points, steps) + 1).round().astype(int)
        tangents = uses_tangents(problem, self.method)
        rows = yield Growth(problem, tuple(np.diff(edges).tolist()), tangents, fe.draw_seed(rng))
        sums, step = rows["growth"][..., 0].cumsum(axis=1), edges[1:]
        running = (rows["counted"][:, ::-1].cumsum(axis=1)[:, ::-1] > 0) | np.isnan(sums)
        diverged = np.isnan(sums[:, -1]).sum()
        with np.errstate(all="ignore"):
            growth = np.where(running, sums, 0.0).sum(axis=0) / running.sum(axis=0)
        discounted = growth + step * np.log(problem.gamma)
        from_start = np.nan_to_num([0.0, *discounted], nan=-np.inf)
        arrays = {"growth": growth, "exponent": growth / step, "discounted": discounted}
        return fe.Result(
            arrays,
            step=step,
            peak=np.nan if diverged else from_start.max(),
            peak_step=np.nan if diverged else edges[from_start.argmax()],
            method="tangents" if tangents else "twins",
            diverged=diverged,
        ).labelled(
            headline=("peak", "peak_step", "diverged"), axes=dict.fromkeys(arrays, ("step",))
        )
