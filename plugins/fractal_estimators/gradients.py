"""The gradient of J: sampled as in the paper's Eq. 3, and exact along each path."""

import functools
import math
from abc import abstractmethod
from typing import Any

import attrs
import numpy as np

import fractal_engine as fe

from . import fields
from .paths import PathJob, Recording, Rollouts, beginning, paths_of

_WINDOW = 32
"""A loop has no input that changes with time, so it gets a series up to this many steps at once."""
_TAPE_NUMBERS = 2**22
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

    @abstractmethod
    def _batch(self, loop: fe.ClosedLoop, variables: dict[str, Any], starts: fe.Array) -> fe.Rows:
        """The rows of rollouts that begin with `variables`, from the starts of these indices."""

    def _batch_size(self, loop: fe.ClosedLoop) -> int:
        # A simulator that cannot be restored must finish one rollout before it starts the next.
        return 1 if loop.ordered else self.rows

    def run(self, loop: fe.ClosedLoop, first: int, stop: int) -> fe.Rows:
        size, parts = self._batch_size(loop), []
        for at in range(first, stop, size):
            indices = np.arange(at, min(at + size, stop))
            variables: dict[str, Any] = beginning(self.problem, self.seed, indices, self.paths)
            variables |= {"gamma": self.problem.gamma, "weight": 1.0, "total": 0.0}
            parts.append(self._batch(loop, variables, indices // self.paths))
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def summary(self, rows: fe.Rows) -> Gradient:
        returns = rows["J"].reshape(-1, self.paths)
        samples = rows["gradient"].reshape(*returns.shape, -1)
        return Gradient(samples, returns, self.problem.stochastic)


def _rows(gradient: fe.Array, total: fe.Array, state: fe.Array) -> fe.Rows:
    finite = np.isfinite(total) & np.isfinite(state).all(axis=1)
    return {
        "gradient": np.where(finite[:, None], gradient, np.nan),
        "J": np.where(finite, total, np.nan),
    }


def _summed(v: Any, move: fe.Move) -> dict[str, Any]:
    carry = {"state": move.next_state, "noise": move.noise, "ended": move.done}
    return carry | {"weight": v.weight * v.gamma, "total": v.total + v.weight * move.cost}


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
    carry = {"scores": scores, "gradient": gradient, "baseline": np.roll(v.baseline, -1)}
    return fe.Update(_summed(v, move) | carry, stop=move.done)


@attrs.frozen(eq=False)
class Scores(_GradientJob):
    """Eq. 3 on each path.

    Attributes:
        baseline: For each start and step, the expected rest of the discounted sum.
    """

    baseline: fe.Array

    def _batch(self, loop: fe.ClosedLoop, variables: dict[str, Any], starts: fe.Array) -> fe.Rows:
        zeros, steps = np.zeros_like(variables["theta"]), self.problem.steps
        rollouts = Rollouts(loop, _by_scores, False, scores=zeros, gradient=zeros, **variables)
        baseline = np.pad(self.baseline, ((0, 0), (0, _WINDOW)))
        for at in range(0, steps, _WINDOW):
            window = baseline[starts, at : at + _WINDOW + 1]
            rollouts.advance(min(_WINDOW, steps - at), baseline=window)
        return _rows(rollouts["gradient"], rollouts["total"], rollouts["state"])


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


def _forward(loop: fe.ClosedLoop, v: Any) -> fe.Update:
    move = loop.advance(v.theta, v.state, v.noise)
    tape = np.concatenate([v.state, v.noise])
    return fe.Update(_summed(v, move), {"tape": tape}, stop=move.done)


def _backward(loop: fe.ClosedLoop, v: Any) -> fe.Update:
    """`adjoint` is ∂V/∂s of the step after this one, and `tape` holds the steps before it."""
    move = loop.advance(v.theta, v.state, v.noise)
    value = move.cost + v.gamma * (v.adjoint @ move.next_state)
    # The tape is NaN after an episode's end.
    taken = v.noise[0] == v.noise[0]
    return fe.Update(
        {
            "adjoint": np.where(taken, fe.gradient(value, v.state), 0.0),
            "gradient": np.where(taken, fe.gradient(value, v.theta) + v.gamma * v.gradient, 0.0),
            "state": v.tape[0, :-2],
            "noise": v.tape[0, -2:],
            "tape": np.roll(v.tape, -1, axis=0),
        }
    )


@attrs.frozen(eq=False)
class Adjoints(_GradientJob):
    """The chain rule along each path, backwards from step `steps`."""

    steps: int

    @property
    def steps_per_row(self) -> int:
        return 3 * self.steps

    def _batch_size(self, loop: fe.ClosedLoop) -> int:
        return max(1, _TAPE_NUMBERS // (self.steps * (len(self.problem.starts[0]) + 2)))

    def _batch(self, loop: fe.ClosedLoop, variables: dict[str, Any], starts: fe.Array) -> fe.Rows:
        scan: Any = functools.partial(loop.scan, few_rows=self.rows <= 4)
        end = scan(_forward, self.steps, ended=0.0, **variables)
        window = min(max(4 * _WINDOW // end["tape"].shape[2], 4), _WINDOW)
        tape = np.pad(end["tape"][:, ::-1], ((0, 0), (0, window), (0, 0)))
        fixed = {name: variables[name] for name in ("theta", "gamma")}
        back = {"adjoint": np.zeros_like(end["state"]), "gradient": np.zeros_like(fixed["theta"])}
        for at in range(0, self.steps, window):
            back |= {"state": tape[:, at, :-2], "noise": tape[:, at, -2:]}
            back["tape"] = tape[:, at + 1 : at + 1 + window]
            back = scan(_backward, min(window, self.steps - at), **fixed, **back)
        return _rows(back["gradient"], end["total"], end["state"])


def check_pathwise_gradient(problem: fe.Problem) -> None:
    """Refuses a problem that has no derivatives."""
    _check_theta(problem)
    if not fe.ClosedLoop.of(problem).differentiable:
        raise fe.InputError(
            "the pathwise gradient needs a system, a policy and a cost that compile: "
            "PolicyGradient does not"
        )


def _adjoints(problem: fe.Problem, seed: int, samples: int | None) -> Adjoints:
    check_pathwise_gradient(problem)
    paths = paths_of(problem)
    if samples and problem.stochastic:
        paths = math.ceil(samples / len(problem.starts))
    return Adjoints(problem, seed, paths, problem.steps)


def pathwise_gradient(
    problem: fe.Problem, seed: int, samples: int | None = None
) -> fe.Rounds[Gradient]:
    """The exact derivative of each rollout's sum. By default, those of `fe.Returns` with `seed`."""
    job = _adjoints(problem, seed, samples)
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
        job = _adjoints(problem, fe.draw_seed(rng), self.samples)
        rows, early = yield [job, attrs.evolve(job, steps=job.steps - job.steps // 10)]
        with np.errstate(all="ignore"):
            late = fields.length((rows["gradient"] - early["gradient"]).ravel())
        tail = late and late / (fields.length(rows["gradient"].ravel()) or late)
        return job.summary(rows).result(tail=tail)
