"""The roughness of J, foretold from one rollout with tangents."""

import math
from typing import Any

import attrs
import numpy as np

import fractal_engine as fe

from .regression import DEFAULT_SIGMAS, fit_line, scales

_PROBES = 16
_LONGEST = 100_000


def _sense(loop: fe.ClosedLoop, v: Any) -> fe.Update:
    """The state's tangent is kept as a direction and a log of its length, not to overflow."""
    move = loop.advance(v.theta, v.state, v.noise)
    along = (v.state, v.tangent), (v.theta, v.probe * np.exp(-v.length))
    tangent = fe.tangent(move.next_state, *along)
    size = np.maximum(np.sqrt(tangent @ tangent), np.exp(-v.length))
    carry = {
        "state": move.next_state,
        "noise": move.noise,
        "tangent": tangent / size,
        "length": v.length + np.log(size),
    }
    slope = np.log(abs(fe.tangent(move.cost, *along))) + v.length
    return fe.Update(carry, {"cost": move.cost, "log_slope": slope}, move.done)


@attrs.frozen(eq=False)
class Sensitivity(fe.Job):
    """Along the rollout from each start, each step's `cost`, and `log_slope`: ln |∂c_t/∂θ · u|.

    There is a row for each start and probe u, whose squares add up to ‖∂c_t/∂θ‖²: exactly for up to
    16 parameters, where the probes are the axes, and on average for more, where they are random.
    """

    steps: int
    seed: int

    @property
    def probes(self) -> int:
        return min(len(self.problem.theta), _PROBES)

    @property
    def rows(self) -> int:
        return len(self.problem.starts) * self.probes

    @property
    def bytes_per_row(self) -> int:
        return 16 * self.steps

    def run(self, loop: fe.ClosedLoop, first: int, stop: int) -> fe.Rows:
        start, probe = np.divmod(np.arange(first, stop), self.probes)
        size = len(self.problem.theta)
        if size <= _PROBES:
            probes = np.eye(size)[probe]
        else:
            probes = fe.normals(self.seed, probe, size) / math.sqrt(_PROBES)
        last = loop.scan(
            _sense,
            self.steps,
            theta=self.problem.theta[None],
            state=self.problem.starts[start],
            noise=fe.noise_streams(self.seed, start),
            probe=probes,
            tangent=np.zeros_like(self.problem.starts[:1]),
            length=0.0,
        )
        return {"cost": last["cost"], "log_slope": last["log_slope"]}


@attrs.frozen(eq=False)
class Outlook:
    """By start and step: ln ‖∂c_t/∂θ‖, and how far c_t varies."""

    log_slopes: fe.Array
    spreads: fe.Array
    diverged: int

    def terms(self, gamma: float, sigma: fe.Array, capped: bool = True) -> fe.Array:
        """ln (γ^t · min(σ g_t, spread))², by σ, start and step."""
        logs = np.log(sigma)[:, None, None] + self.log_slopes
        with np.errstate(divide="ignore"):
            logs = np.minimum(logs, np.log(self.spreads)) if capped else logs
        squares: fe.Array = 2 * (logs + math.log(gamma) * np.arange(logs.shape[-1]))
        return squares

    def log_change(self, gamma: float, sigma: fe.Array, capped: bool = True) -> fe.Array:
        """ln |ΔJ| for each σ."""
        total: fe.Array = np.logaddexp.reduce(self.terms(gamma, sigma, capped), axis=(2, 1))
        return total / 2 - math.log(len(self.spreads))

    def smooth_below(self, gamma: float) -> float:
        """The largest σ, to a quarter of a decade, at which |ΔJ| is 80% of its linear growth."""
        sigma = 10 ** np.arange(-30, 0.1, 0.25)
        linear = self.log_change(gamma, np.ones(1), capped=False) + np.log(sigma)
        return float(sigma[self.log_change(gamma, sigma) >= linear + math.log(0.8)].max(initial=0))


def _spreads(costs: fe.Array) -> fe.Array:
    """How far apart the costs of two unrelated paths are at step t: √2 standard deviations of the
    cost up to step 2t + 10, so that a late growth of the cost does not count for early steps."""
    with np.errstate(all="ignore"):
        shifted = costs - costs[:, :1]
        count = np.cumsum(~np.isnan(costs), axis=1)
        mean, square = (np.nancumsum(shifted**power, axis=1) / count for power in (1, 2))
        until = np.minimum(2 * np.arange(costs.shape[1]) + 10, costs.shape[1] - 1)
        spreads = np.sqrt(2 * np.maximum(square - mean**2, 0))[:, until]
    # At a fixed point the cost has no spread of its own, and nothing tells where it saturates.
    return np.where(spreads == 0, np.maximum(np.abs(costs[:, :1]), 1), spreads)


def require_tangents(problem: fe.Problem) -> None:
    if not fe.ClosedLoop.of(problem).differentiable:
        raise fe.InputError(
            "a forecast needs tangents, and so a system, a policy and a cost that compile: "
            "Holder() samples instead"
        )
    if not len(problem.theta):
        raise fe.InputError("theta is empty, so J has no exponent in it")


def look_ahead(problem: fe.Problem, seed: int) -> fe.Rounds[Outlook]:
    """The outlook serves every γ up to the problem's own, if it has no horizon, and else any."""
    job = Sensitivity(problem, min(problem.steps, _LONGEST), seed)
    rows = yield job
    shape = len(problem.starts), job.probes, job.steps
    costs, logs = rows["cost"].reshape(shape)[:, 0], rows["log_slope"].reshape(shape)
    # After an episode's end the records are NaN, and nothing depends on θ.
    ended = np.isnan(costs)
    with np.errstate(invalid="ignore"):
        log_slopes = np.logaddexp.reduce(2 * np.where(ended[:, None], -np.inf, logs), axis=1) / 2
    spreads = _spreads(costs)
    broken = ~np.isfinite(spreads).all(axis=1) | np.isnan(log_slopes).any(axis=1)
    return Outlook(log_slopes, spreads, int(broken.sum()))


@attrs.frozen
class Forecast(fe.Estimator):
    """|ΔJ|(σ) ≈ sqrt(Σ (γ^t · min(σ g_t, spread of c))²), with g_t = ‖∂c_t/∂θ‖ from tangents.

    It samples nothing, so it sees no jumps. Gives `alpha` and `slope` = 2α over `sigmas`,
    `smooth_below`, the curve `change` by `sigma`, and where the roughness comes from: `share`, by
    `sigma` and `time`, of which the middle 80% at the smallest σ lies from `first_step` to
    `last_step`. All are NaN if a rollout `diverged`.
    """

    sigmas: tuple[float, ...] = attrs.field(default=DEFAULT_SIGMAS, converter=scales)

    def check(self, problem: fe.Problem) -> None:
        require_tangents(problem)

    def estimate(self, problem: fe.Problem, rng: np.random.Generator) -> fe.Estimate:
        outlook = yield from look_ahead(problem, fe.draw_seed(rng))
        sigma = np.array(self.sigmas)
        with np.errstate(all="ignore"):
            log_change = outlook.log_change(problem.gamma, sigma) + (
                np.nan if outlook.diverged else 0
            )
            alpha, _ = fit_line(np.log(sigma), log_change)
            terms = np.logaddexp.reduce(outlook.terms(problem.gamma, sigma), axis=1)
            share = np.exp(terms - np.logaddexp.reduce(terms, axis=1, keepdims=True))
            smooth_below = outlook.smooth_below(problem.gamma)
        known = np.isfinite(alpha)
        first, last = np.searchsorted(share[0].cumsum(), [0.1, 0.9]) if known else (np.nan, np.nan)
        return fe.Result(
            alpha=alpha,
            slope=2 * alpha,
            smooth_below=smooth_below if known else np.nan,
            first_step=first,
            last_step=last,
            diverged=outlook.diverged,
            sigma=sigma,
            change=np.exp(log_change),
            time=np.arange(share.shape[1]),
            share=share,
        ).labelled(
            headline=("alpha", "slope", "smooth_below", "first_step", "last_step"),
            axes={"change": ("sigma",), "share": ("sigma", "time")},
        )
