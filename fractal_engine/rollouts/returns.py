"""The job that evaluates J."""

import functools
from typing import Any

import attrs
import numpy as np

from ..arrays import Array
from ..compiler.scan import Scan, Update
from ..errors import InputError
from ..estimator import Job, Rows
from ..problem import MAX_HORIZON, discount
from .closed_loop import ClosedLoop
from .noise import noise_streams
from .points import Points

_BATCH_NUMBERS = 1 << 19
"""Rollouts are run in batches whose inputs are about this many numbers."""
_LONGEST_STRETCH = 256
"""A horizon that was not stated may grow by this factor before the sum counts as diverged."""
_NOTHING = 1e-300
"""A tail that has faded to this has settled, even if the sum is 0."""


def _discounted(loop: ClosedLoop, v: Any) -> Update:
    move = loop.advance(v.theta, v.state, v.noise)
    term = v.weight * move.cost
    carry = {"state": move.next_state, "noise": move.noise, "weight": v.weight * v.gamma}
    carry["total"] = v.total + term
    if hasattr(v, "tail"):
        # A fading peak, so that a term which happens to be small does not pass for convergence.
        carry["tail"] = np.where(move.done, 0.0, np.maximum(abs(term), v.tail * v.gamma))
    return Update(carry, stop=move.done)


def _gammas(gammas: Any) -> tuple[float, ...] | None:
    return None if gammas is None else tuple(map(discount, gammas))


@attrs.frozen(eq=False)
class Returns(Job):
    """J at each of `thetas`, or the value V at each of `starts`, or both, paired.

    Its rows are `J`, which is NaN if any rollout behind it diverged, and `diverged`, the count of
    those. A rollout has diverged if its sum or its last state is not finite, or if no horizon was
    stated and its sum does not settle.

    Attributes:
        gammas: Discounts to sum for, from one rollout. Both arrays then have one column for each.
        seed: Chooses the paths of noise, for a stochastic problem.
        shared_noise: Whether all rows see the same paths, or each its own.
        extended: Computes in double-double arithmetic. `J_low` is then what `J` rounds away.
    """

    thetas: Points | None = None
    starts: Points | None = None
    gammas: tuple[float, ...] | None = attrs.field(default=None, converter=_gammas)
    seed: int = 0
    shared_noise: bool = True
    extended: bool = False

    def __attrs_post_init__(self) -> None:
        for name, points, length in (
            ("theta", self.thetas, len(self.problem.theta)),
            ("start", self.starts, self.problem.start.shape[-1]),
        ):
            if points and points.shape != (self.rows, length):
                raise InputError(
                    f"each {name} must have length {length}, as the problem's has: "
                    f"expected shape {(self.rows, length)}, but got {points.shape}"
                )
        if self.gammas == ():
            raise InputError("gammas must hold at least one discount")
        self._steps()

    @property
    def rows(self) -> int:
        points = self.thetas or self.starts
        return points.shape[0] if points else 1

    @property
    def steps_per_row(self) -> int:
        return self._steps() * self._repeats

    @property
    def bytes_per_row(self) -> int:
        return (12 + 8 * self.extended) * len(self._discounts)

    @property
    def _discounts(self) -> tuple[float, ...]:
        return self.gammas or (self.problem.gamma,)

    @property
    def _rounding(self) -> float:
        return 2.0**-106 if self.extended else 2.0**-53

    @property
    def _paths(self) -> int:
        return self.problem.paths if self.problem.stochastic else 1

    @property
    def _repeats(self) -> int:
        return self._paths * (1 if self.starts else len(self.problem.starts))

    def _steps(self) -> int:
        return self.problem.steps_for(max(self._discounts), self._rounding)

    def grain(self, loop: ClosedLoop) -> int:
        return max(1, loop.grain // self._repeats)

    def run(self, loop: ClosedLoop, first: int, stop: int) -> Rows:
        numbers = len(self.problem.theta) + self.problem.start.shape[-1] + 4 * len(self._discounts)
        batch = max(1, _BATCH_NUMBERS // (numbers * self._repeats))
        batch -= batch % 32 if batch > 32 else 0
        parts = [self._batch(loop, at, min(at + batch, stop)) for at in range(first, stop, batch)]
        if len(parts) == 1:
            return parts[0]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _variables(self, first: int, stop: int) -> dict[str, Array]:
        """One entry per rollout: for each row, each start, and for each start, each path."""
        problem, rows, repeats = self.problem, stop - first, self._repeats
        variables = {"theta": problem.theta[None], "state": problem.starts}
        if len(problem.starts) > 1 and not self.starts:
            variables["state"] = np.tile(problem.starts.repeat(self._paths, axis=0), (rows, 1))
        for name, points in ("theta", self.thetas), ("state", self.starts):
            if points:
                variables[name] = points.build(first, stop).repeat(repeats, axis=0)
            if points and self.extended:
                variables[f"{name}_low"] = points.remainders(first, stop).repeat(repeats, axis=0)
        variables["noise"] = np.zeros((1, 2))
        if problem.stochastic:
            paths = np.arange(first * repeats, stop * repeats)
            variables["noise"] = noise_streams(
                self.seed, paths % repeats if self.shared_noise else paths
            )
        gamma, zeros = np.array([self._discounts]), np.zeros((1, len(self._discounts)))
        variables |= {"gamma": gamma, "weight": zeros + 1, "total": zeros}
        if problem.horizon is None:
            variables["tail"] = variables["total"]
        return variables

    def _sums(self, loop: ClosedLoop, variables: dict[str, Array], steps: int) -> Array:
        """The high and low half of each rollout's sums: `(2, rollouts, gammas)`."""
        last = loop.scan(_discounted, steps, extended=self.extended, few_rows=False, **variables)
        sums = np.zeros((2, *last["total"].shape))
        sums[0], sums[1] = last["total"], last.get("total_low", 0.0)
        finite = np.isfinite(last["total"]) & np.isfinite(last["state"]).all(axis=1, keepdims=True)
        sums = np.where(finite, sums, np.nan)
        if "tail" in last:
            # A bounded cost leaves a tail of about `rounding`. A growing one needs more steps.
            unsettled = finite & (last["tail"] > 1024 * self._rounding * abs(last["total"]))
            unsettled &= last["tail"] > _NOTHING
            (again,) = np.nonzero(unsettled.any(axis=1))
            if again.size:
                longer = np.full((2, again.size, sums.shape[2]), np.nan)
                if 2 * steps <= min(_LONGEST_STRETCH * self._steps(), MAX_HORIZON):
                    longer = self._sums(loop, _subset(variables, again), 2 * steps)
                sums[:, again] = np.where(unsettled[again], longer, sums[:, again])
        return sums

    def _batch(self, loop: ClosedLoop, first: int, stop: int) -> Rows:
        variables = self._variables(first, stop)
        sums = self._sums(loop, variables, self._steps())
        if self.gammas and self.problem.horizon is None:
            # A rollout may overflow in steps that only a larger discount needed.
            for column, gamma in enumerate(self.gammas):
                (again,) = np.nonzero(np.isnan(sums[0, :, column]))
                if again.size and gamma < max(self.gammas):
                    steps = self.problem.steps_for(gamma, self._rounding)
                    subset = _subset(variables, again) | {"gamma": np.full_like(sums[0, :1], gamma)}
                    sums[:, again, column] = self._sums(loop, subset, steps)[..., column]
        high, low = sums.reshape(2, stop - first, self._repeats, -1)
        rows = {"J": high[:, 0], "diverged": np.isnan(high).sum(axis=1, dtype=np.int32)}
        if self.extended:
            rows["J"], rows["J_low"] = _long_mean(high, low)
        elif self._repeats > 1:
            # A running sum has one order, whatever the shape of the batch.
            rows["J"] = high.cumsum(axis=1)[:, -1] / self._repeats
        return rows if self.gammas else {name: value[:, 0] for name, value in rows.items()}


def _subset(variables: dict[str, Array], rollouts: Array) -> dict[str, Array]:
    return {name: v if len(v) == 1 else v[rollouts] for name, v in variables.items()}


def _long_mean(high: Array, low: Array) -> tuple[Array, Array]:
    """The mean along axis 1, in double-double."""
    rows, repeats, gammas = high.shape
    if repeats == 1:
        return high[:, 0], low[:, 0]
    halves = {"terms": high, "terms_low": low}
    flat = {name: half.swapaxes(1, 2).reshape(-1, repeats) for name, half in halves.items()}
    last = _mean_scan(repeats)(1, flat | {"mean": np.zeros(1)}, extended=True)
    return last["mean"].reshape(rows, gammas), last["mean_low"].reshape(rows, gammas)


@functools.cache
def _mean_scan(count: int) -> Scan:
    return Scan(lambda v: Update({"mean": np.mean(v.terms)}), {"terms": (count,), "mean": ()})
