"""Whether following a gradient lowers J: in one step, and over many."""

import math
from collections.abc import Iterable
from typing import Self

import attrs
import numpy as np

import fractal_engine as fe

from .. import fields
from ..gradients import (
    check_pathwise_gradient,
    check_policy_gradient,
    pathwise_gradient,
    policy_gradient,
)
from .discount import AdvisedGamma

KINDS = ("sampled", "exact")


def _kinds(kinds: str | Iterable[str]) -> tuple[str, ...]:
    return (kinds,) if isinstance(kinds, str) else tuple(kinds)


def _check(problem: fe.Problem, kind: str) -> None:
    if kind not in KINDS:
        raise fe.InputError(f'a gradient is "sampled" or "exact", not {kind!r}')
    if kind == "sampled":
        check_policy_gradient(problem)
    else:
        check_pathwise_gradient(problem.replace(paths=0))


def _downhill(problem: fe.Problem, kind: str, seed: int, samples: int) -> fe.Rounds[fe.Array]:
    """Against the gradient, with a root mean square of 1; or 0 if it gives no direction."""
    if kind == "sampled":
        gradient = (yield from policy_gradient(problem, seed, samples)).value
    else:
        gradient = (yield from pathwise_gradient(problem.replace(paths=0), seed)).value
    size = fields.length(gradient) / math.sqrt(len(gradient))
    return -gradient / size if 0 < size < math.inf else np.zeros_like(gradient)


@attrs.frozen
class StepSuccess(fe.Estimator):
    """How often one step against the gradient lowers J, by step size and γ. Chance gives a half.

    J is that of the policy without its noise, as in the paper. Each trial starts from a point of
    its own near θ. Gives `success` by `gradient`, `gamma` and `step`, with a binomial `error`, and
    for each gradient the mean over the steps at the highest γ, such as `exact_success`. A trial
    whose rollouts diverge is a failure, and is counted in `diverged`.

    Attributes:
        gradients: "sampled" is Eq. 3, from `samples` paths, and "exact" the chain rule.
        steps: The root mean square of each parameter's change.
        spread: The standard deviation of the trials' starting points around θ.
    """

    steps: tuple[float, ...] = fields.numbers(tuple(float(f"1e{power}") for power in range(-10, 0)))
    gammas: tuple[float, ...] = fields.numbers((0.8, 0.9, 0.99))
    gradients: tuple[str, ...] = attrs.field(default=KINDS, converter=_kinds)
    trials: int = fields.whole(48, least=2, most=10**5)
    samples: int = fields.whole(64, least=2)
    spread: float = fields.positive(0.01)

    def check(self, problem: fe.Problem) -> None:
        if min(self.steps) <= 0:
            raise fe.InputError(f"steps must be above 0, not {self.steps}")
        for kind in self.gradients:
            _check(problem, kind)
        for gamma in self.gammas:
            problem.replace(gamma=gamma)

    def _trial(self, problem: fe.Problem, kind: str, seed: int) -> fe.Rounds[fe.Array]:
        direction = yield from _downhill(problem, kind, seed, self.samples)
        line = fe.Grid(problem.theta, [direction], [[0, *sorted(self.steps)]])
        values = (yield fe.Returns(problem.replace(paths=0), line))["J"]
        changes: fe.Array = values[1:] - values[0]
        return changes

    def estimate(self, problem: fe.Problem, rng: np.random.Generator) -> fe.Estimate:
        seed, gammas = fe.draw_seed(rng), sorted(self.gammas)
        thetas = fe.Cloud(problem.theta, [self.spread], range(self.trials), seed).build(
            0, self.trials
        )
        trials = yield from fe.together(
            self._trial(problem.replace(gamma=gamma, theta=theta), kind, seed + 2 * trial)
            for kind in self.gradients
            for gamma in gammas
            for trial, theta in enumerate(thetas, start=1)
        )
        changes = np.reshape(trials, (len(self.gradients), len(gammas), self.trials, -1))
        success = (changes < 0).mean(axis=2)
        means = {f"{kind}_success": success[i, -1].mean() for i, kind in enumerate(self.gradients)}
        return fe.Result(
            means,
            diverged=np.isnan(changes).sum(),
            gradient=self.gradients,
            gamma=gammas,
            step=sorted(self.steps),
            success=success,
            error=np.sqrt(success * (1 - success) / self.trials),
        ).labelled(axes=dict.fromkeys(("success", "error"), ("gradient", "gamma", "step")))


@attrs.frozen
class Descent(fe.Estimator):
    """Gradient descent from θ, at the problem's γ and at the one that `AdvisedGamma` gives.

    Both are judged by the same J: at the problem's γ, without noise. Each run starts from a point
    of its own near θ, the same for both. Gives `J` by `trained_at`, `run` and `iteration`, the
    medians `start_J`, `usual_J` and `advised_J`, and in how many `runs` the advised γ `wins`.

    Attributes:
        step: The root mean square of each parameter's change in one update.
        gradient: "sampled" is Eq. 3, from `samples` paths, and "exact" the chain rule.
        spread: The standard deviation of the runs' starting points around θ.
    """

    step: float = fields.positive(1e-3)
    iterations: int = fields.whole(100, most=10**6)
    runs: int = fields.whole(8, most=10**4)
    gradient: str = "sampled"
    samples: int = fields.whole(64, least=2)
    spread: float = fields.positive(0.01)

    @classmethod
    def example(cls) -> Self:
        return cls(iterations=3, runs=2)

    def check(self, problem: fe.Problem) -> None:
        _check(problem, self.gradient)

    def _run(self, problem: fe.Problem, gamma: float, seed: int) -> fe.Rounds[fe.Rows]:
        trained = problem.replace(gamma=gamma, horizon=None if gamma < 1 else problem.horizon)
        trained = trained.replace(horizon=min(trained.steps, problem.steps))
        thetas = [problem.theta]
        for iteration in range(self.iterations):
            at = trained.replace(theta=thetas[-1])
            direction = yield from _downhill(at, self.gradient, seed + 2 * iteration, self.samples)
            thetas.append(thetas[-1] + self.step * direction)
        rows: fe.Rows = yield fe.Returns(problem.replace(paths=0), fe.Listed(thetas))
        return rows

    def estimate(self, problem: fe.Problem, rng: np.random.Generator) -> fe.Estimate:
        advice = yield from AdvisedGamma(self.step).estimate(problem.replace(paths=0), rng)
        if math.isnan(advice["advised_gamma"]):
            raise fe.InputError(
                "rollouts diverge at θ or right beside it: bound the state or the action"
                if advice["diverged"]
                else f"no γ keeps J smooth over a step of {self.step}: take a smaller one"
            )
        gammas = problem.gamma, min(advice["advised_gamma"], problem.gamma)
        near = fe.Cloud(problem.theta, [self.spread], range(self.runs), fe.draw_seed(rng))
        starts = [(theta, fe.draw_seed(rng)) for theta in near.build(0, self.runs)]
        runs = yield from fe.together(
            self._run(problem.replace(theta=theta), gamma, seed)
            for gamma in gammas
            for theta, seed in starts
        )
        values = np.reshape([rows["J"] for rows in runs], (2, self.runs, -1))
        # A run that ends diverged is the worst there is.
        usual, advised = np.nan_to_num(values[..., -1], nan=np.inf)
        return fe.Result(
            advised_gamma=gammas[1],
            start_J=np.median(values[0, :, 0]),
            usual_J=np.median(usual),
            advised_J=np.median(advised),
            wins=(advised < usual).sum(),
            runs=self.runs,
            diverged=sum(rows["diverged"].sum() for rows in runs),
            trained_at=gammas,
            iteration=np.arange(self.iterations + 1),
            J=values,
        ).labelled(axes={"J": ("trained_at", "run", "iteration")})
