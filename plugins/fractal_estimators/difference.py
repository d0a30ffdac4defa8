"""The paper's Lemma 4.1: the difference between two policies, as a sum of advantages."""

from typing import Any, Self

import attrs
import numpy as np

import fractal_engine as fe

from . import fields
from .paths import Recording


def _until_horizon(loop: fe.ClosedLoop, v: Any) -> fe.Update:
    move = loop.advance(v.theta, v.state)
    carry = {"state": move.next_state, "left": v.left - 1, "weight": v.weight * v.gamma}
    carry["total"] = v.total + v.weight * move.cost
    return fe.Update(carry, stop=move.done | (v.left <= 1))


@attrs.frozen(eq=False)
class ValuesToGo(fe.Job):
    """`V` of each of `states`, over the steps that are `left` to it, or NaN if it diverges."""

    states: fe.Array
    left: fe.Array

    @property
    def rows(self) -> int:
        return len(self.states)

    def run(self, loop: fe.ClosedLoop, first: int, stop: int) -> fe.Rows:
        left, problem = self.left[first:stop], self.problem
        variables: dict[str, Any] = {"gamma": problem.gamma, "weight": 1.0, "total": 0.0}
        variables |= {"theta": problem.theta[None], "state": self.states[first:stop], "left": left}
        last = loop.scan(_until_horizon, int(left.max()), **variables)
        finite = np.isfinite(last["total"]) & np.isfinite(last["state"]).all(axis=1)
        return {"V": np.where(finite, last["total"], np.nan)}


@attrs.frozen
class PerformanceDifference(fe.Estimator):
    """Lemma 4.1: J(θ') − J(θ) = Σ γ^t (Q_θ(s'_t, π_θ'(s'_t)) − V_θ(s'_t)), along the path of θ'.

    It shows at which steps one policy gains on another. Gives the `difference` on the left, the
    `total` on the right, their `residual`, and for each `step`, its discounted `advantage` and
    their `cumulative` sum. It takes one rollout for each step.

    Attributes:
        to: The other parameters, θ'.
    """

    to: tuple[float, ...] = attrs.field(converter=fields.to)

    @classmethod
    def example(cls) -> Self:
        return cls(to=(0.2, 0.1))

    def check(self, problem: fe.Problem) -> None:
        if len(self.to) != len(problem.theta):
            raise fe.InputError(f"to has length {len(self.to)}, but theta has {len(problem.theta)}")
        if problem.stochastic:
            raise fe.InputError("Lemma 4.1 is for policies without noise: give the problem paths=0")
        if not problem.system.restorable:
            raise fe.InputError("Lemma 4.1 needs a state that can be restored")

    def estimate(self, problem: fe.Problem, rng: np.random.Generator) -> fe.Estimate:
        steps, step = problem.steps, np.arange(problem.steps)
        path, ends = yield [
            Recording(problem.replace(theta=self.to), 0, 1, steps),
            fe.Returns(problem, fe.Listed([problem.theta, self.to])),
        ]
        visited = step < path["length"][:, None]
        rows = yield ValuesToGo(problem, path["states"][visited], steps - np.nonzero(visited)[1])
        values = np.zeros((len(visited), steps + 1))
        values[:, :-1][visited] = rows["V"]
        with np.errstate(all="ignore"):
            q = np.where(visited, path["costs"], 0.0) + problem.gamma * values[:, 1:]
            advantage = problem.gamma**step * (q - values[:, :-1]).mean(axis=0)
            cumulative = advantage.cumsum()
        difference = ends["J"][1] - ends["J"][0]
        return fe.Result(
            difference=difference,
            total=cumulative[-1],
            residual=cumulative[-1] - difference,
            diverged=ends["diverged"].sum() + np.isnan(rows["V"]).sum(),
            step=step,
            advantage=advantage,
            cumulative=cumulative,
        ).labelled(
            headline=("difference", "total", "residual", "diverged"),
            axes={"advantage": ("step",), "cumulative": ("step",)},
        )
