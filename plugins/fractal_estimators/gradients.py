"""The gradient of J: sampled as in the paper's Eq. 3, and exact along each path."""

import math
from typing import Any

import attrs
import numpy as np

import fractal_engine as fe

from . import fields
from .paths import PathJob, Recording, Rollouts, beginning, paths_of

_WINDOW = 32
"""A loop has no input that changes with time, so it gets the baseline this many steps at once."""
_MOST_DIFFERENCED = 256


@attrs.frozen(eq=False)
class Gradient:
    """Independent estimates of ∇J.

    Attributes:
        samples: (starts, paths, parameters), NaN for a rollout that diverged.
        returns: (starts, paths), the discounted cost of each rollout.
        random: False if no noise was drawn, so that the mean has no error.
    """

    samples: fe.Array
    returns: fe.Array
    random: bool

    @property
    def value(self) -> fe.Array:
        with np.errstate(all="ignore"):
            mean: fe.Array = self.samples.mean(axis=(0, 1))
        return mean

    @property
    def error(self) -> fe.Array:
        """The standard error of each component. The starts are fixed, so they add none."""
        starts, paths, size = self.samples.shape
        if paths == 1:
            return np.full(size, np.nan if self.random else 0.0)
        with np.errstate(all="ignore"):
            error: fe.Array = np.sqrt(self.samples.var(axis=1, ddof=1).sum(axis=0) / paths) / starts
        return error

    def result(self, **more: Any) -> fe.Result:
        value, error = self.value, self.error
        return fe.Result(
            more,
            gradient=value,
            error=error,
            norm=fields.length(value),
            error_norm=fields.length(error),
            J=self.returns.mean(),
            rollouts=self.returns.size,
            diverged=np.isnan(self.returns).sum(),
        ).labelled(
            headline=("norm", "error_norm", *more, "J", "diverged"),
            axes={"gradient": ("parameter",), "error": ("parameter",)},
        )


@attrs.frozen(eq=False)
class _GradientJob(PathJob):
    """Its rows are each rollout's `gradient` and `J`."""

    @property
    def bytes_per_row(self) -> int:
        return 8 * (len(self.problem.theta) + 2)

    def _variables(self, rollouts: fe.Array) -> dict[str, Any]:
        sums = {"gradient": np.zeros((1, len(self.problem.theta))), "total": 0.0}
        variables = beginning(self.problem, self.seed, rollouts, self.paths)
        return variables | sums | {"gamma": self.problem.gamma, "weight": 1.0}

    def _rows(self, rollouts: Rollouts) -> fe.Rows:
        finite = np.isfinite(rollouts["total"]) & np.isfinite(rollouts["state"]).all(axis=1)
        return {
            "gradient": np.where(finite[:, None], rollouts["gradient"], np.nan),
            "J": np.where(finite, rollouts["total"], np.nan),
        }

    def summary(self, rows: fe.Rows) -> Gradient:
        returns = rows["J"].reshape(-1, self.paths)
        samples = rows["gradient"].reshape(*returns.shape, -1)
        return Gradient(samples, returns, self.problem.stochastic)


def _step(v: Any, move: fe.Move, **carry: Any) -> fe.Update:
    carry |= {"state": move.next_state, "noise": move.noise, "ended": move.done}
    carry |= {"weight": v.weight * v.gamma, "total": v.total + v.weight * move.cost}
    return fe.Update(carry, stop=move.done)


def _score(loop: fe.ClosedLoop, theta: Any, observation: Any, action: Any) -> Any:
    """∇θ ln π(action | observation), by central differences if the density has no graph."""
    if loop.compiles("log_density"):
        return fe.gradient(loop.log_density(theta, observation, fe.held(action)), theta)
    slopes = []
    for unit, value in zip(np.eye(len(theta)), theta, strict=True):
        step = loop.rounding ** (1 / 3) * np.maximum(abs(value), 0.01)
        up, down = (loop.log_density(theta + h * unit, observation, action) for h in (step, -step))
        slopes.append((up - down) / (2 * step))
    return np.stack(slopes)


def _by_scores(loop: fe.ClosedLoop, v: Any) -> fe.Update:
    """Σ_t score_t · (cost to go − baseline_t), summed by parts so that it needs no later cost."""
    move = loop.advance(v.theta, v.state, v.noise)
    scores = v.scores + _score(loop, v.theta, move.observation, move.action)
    expected = v.baseline[0] - np.where(move.done, 0.0, v.baseline[1])
    gradient = v.gradient + (v.weight * move.cost - expected) * scores
    return _step(v, move, scores=scores, gradient=gradient, baseline=np.roll(v.baseline, -1))


@attrs.frozen(eq=False)
class Scores(_GradientJob):
    """Eq. 3 on each path.

    Attributes:
        baseline: For each start and step, the expected rest of the discounted sum.
    """

    baseline: fe.Array

    def run(self, loop: fe.ClosedLoop, first: int, stop: int) -> fe.Rows:
        # A simulator that cannot be restored must finish one rollout before it starts the next.
        batches = np.split(np.arange(first, stop), stop - first if loop.ordered else 1)
        parts = [self._batch(loop, batch) for batch in batches]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _batch(self, loop: fe.ClosedLoop, indices: fe.Array) -> fe.Rows:
        variables, steps = self._variables(indices), self.problem.steps
        rollouts = Rollouts(loop, _by_scores, False, scores=variables["gradient"], **variables)
        baseline = np.pad(self.baseline, ((0, 0), (0, _WINDOW)))
        for at in range(0, steps, _WINDOW):
            window = baseline[indices // self.paths, at : at + _WINDOW + 1]
            rollouts.advance(min(_WINDOW, steps - at), baseline=window)
        return self._rows(rollouts)


def check_policy_gradient(problem: fe.Problem) -> None:
    """Refuses a problem on which Eq. 3 cannot be computed."""
    name = type(problem.policy).__name__
    if type(problem.policy).log_density is fe.Policy.log_density:
        raise fe.InputError(
            f"the policy gradient needs a stochastic policy with a log_density, and {name} has "
            "none: wrap a deterministic one in Gaussian, or use PathwiseGradient"
        )
    _check_theta(problem)
    loop = fe.ClosedLoop.of(problem.replace(paths=1))
    if len(problem.theta) > _MOST_DIFFERENCED and not loop.compiles("log_density"):
        raise fe.InputError(
            f"the policy gradient in over {_MOST_DIFFERENCED} parameters needs a log_density that "
            f"compiles, and that of {name} does not"
        )


def _check_theta(problem: fe.Problem) -> None:
    if not problem.theta.size:
        raise fe.InputError("theta is empty, so J has no gradient in it")


def policy_gradient(
    problem: fe.Problem, seed: int, samples: int, baseline: bool = True
) -> fe.Rounds[Gradient]:
    """Eq. 3 on at least `samples` paths, shared among the starts, whatever `problem.paths` is."""
    check_policy_gradient(problem)
    problem, starts, steps = problem.replace(paths=1), len(problem.starts), problem.steps
    paths = max(2, math.ceil(samples / starts))
    expected = np.zeros((starts, steps))
    if baseline:
        # From paths of their own: a baseline that knew a path's noise would bias its estimate.
        pilots = min(max(paths // 8, 2), 64)
        rows = yield Recording(problem, seed + 1, pilots, steps, with_states=False)
        alive = np.isfinite(rows["costs"]).reshape(starts, pilots, steps)
        weights = np.cumprod([1.0, *[problem.gamma] * (steps - 1)])
        terms = np.where(alive, rows["costs"].reshape(alive.shape), 0.0) * weights
        to_go = terms[..., ::-1].cumsum(axis=2)[..., ::-1]
        expected = to_go.sum(axis=1) / np.maximum(alive.sum(axis=1), 1)
    job = Scores(problem, seed, paths, expected)
    return job.summary((yield job))


def _by_tangents(loop: fe.ClosedLoop, v: Any) -> fe.Update:
    """Carries γ^t ∂s_t/∂θ, which overflows only if the gradient does."""
    move = loop.advance(v.theta, v.state, v.noise)

    def derivative(scalar: Any) -> Any:
        through_state = zip(fe.gradient(scalar, v.state), v.sensitivity, strict=True)
        direct = v.weight * fe.gradient(scalar, v.theta)
        return sum((slope * row for slope, row in through_state), direct)

    sensitivity = np.stack([v.gamma * derivative(each) for each in move.next_state])
    return _step(v, move, sensitivity=sensitivity, gradient=v.gradient + derivative(move.cost))


@attrs.frozen(eq=False)
class Sensitivities(_GradientJob):
    """The chain rule along each path. `late` is the length of the part from its last tenth."""

    @property
    def steps_per_row(self) -> int:
        return self.problem.steps * (1 + len(self.problem.starts[0]))

    def run(self, loop: fe.ClosedLoop, first: int, stop: int) -> fe.Rows:
        variables, steps = self._variables(np.arange(first, stop)), self.problem.steps
        sensitivity = np.zeros((1, len(self.problem.starts[0]), len(self.problem.theta)))
        rollouts = Rollouts(
            loop, _by_tangents, self.rows <= 4, sensitivity=sensitivity, **variables
        )
        rollouts.advance(steps - steps // 10)
        early = rollouts["gradient"]
        if steps // 10:
            rollouts.advance(steps // 10)
        with np.errstate(all="ignore"):
            late = np.hypot.reduce(rollouts["gradient"] - early, axis=1, initial=0.0)
        return self._rows(rollouts) | {"late": late}


def check_pathwise_gradient(problem: fe.Problem) -> None:
    """Refuses a problem that has no derivatives."""
    _check_theta(problem)
    if not fe.ClosedLoop.of(problem).compiles("observe", "act", "step", "cost"):
        raise fe.InputError(
            "the pathwise gradient needs a system, a policy and a cost that compile: "
            "PolicyGradient does not"
        )


def _sensitivities(problem: fe.Problem, seed: int, samples: int | None) -> Sensitivities:
    check_pathwise_gradient(problem)
    paths = paths_of(problem)
    if samples and problem.stochastic:
        paths = math.ceil(samples / len(problem.starts))
    return Sensitivities(problem, seed, paths)


def pathwise_gradient(
    problem: fe.Problem, seed: int, samples: int | None = None
) -> fe.Rounds[Gradient]:
    """The exact derivative of each rollout's sum. By default, those of `fe.Returns` with `seed`."""
    job = _sensitivities(problem, seed, samples)
    return job.summary((yield job))


@attrs.frozen
class PolicyGradient(fe.Estimator):
    """The paper's Eq. 3: η = E Σ γ^t ∇θ ln π(a_t | s_t) · A_t, which points uphill in cost.

    A_t is the cost to go, less its mean at that step over a few other paths. Gives `gradient`, each
    component's standard `error`, their lengths `norm` and `error_norm`, the stochastic `J`, and the
    counts of `rollouts` and of those that `diverged`, any of which makes the gradient NaN.

    Attributes:
        samples: The paths of noise, in all. The problem's `paths` plays no part.
    """

    samples: int = fields.whole(1024, least=2)
    baseline: bool = True

    def check(self, problem: fe.Problem) -> None:
        check_policy_gradient(problem)

    def estimate(self, problem: fe.Problem, rng: np.random.Generator) -> fe.Estimate:
        found = yield from policy_gradient(problem, fe.draw_seed(rng), self.samples, self.baseline)
        return found.result()


@attrs.frozen
class PathwiseGradient(fe.Estimator):
    """∇J by the chain rule through every step, with any noise held fixed.

    Gives what `PolicyGradient` gives, and `tail`: the length of the part that comes from the last
    tenth of the horizon, over that of the whole. Near 1, the gradient grows with the horizon, and
    the endless sum has none. A jump in J, as where an episode ends a step sooner, adds nothing.

    Attributes:
        samples: For a stochastic policy, the paths of noise in all. By default, the problem's.
    """

    samples: int | None = fields.whole(None)

    def check(self, problem: fe.Problem) -> None:
        check_pathwise_gradient(problem)

    def estimate(self, problem: fe.Problem, rng: np.random.Generator) -> fe.Estimate:
        job = _sensitivities(problem, fe.draw_seed(rng), self.samples)
        rows = yield job
        with np.errstate(all="ignore"):
            late = rows["late"].sum()
            tail = late and late / np.hypot.reduce(rows["gradient"], axis=1, initial=0.0).sum()
        return job.summary(rows).result(tail=tail)
