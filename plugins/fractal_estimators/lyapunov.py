"""Lyapunov exponents, and the Hölder exponent that the paper's theorem predicts from them."""

import math
from typing import Any

import attrs
import numpy as np

import fractal_engine as fe

from .growth import Growth, uses_tangents

_BLOCKS = 16
_WANTED_ERROR = 0.001
_STEPS_WITHOUT_HORIZON = 4096


def predicted_alpha(exponent: Any, gamma: Any) -> Any:
    """Theorem 4.2's lower bound: −ln γ / λ where λ > −ln γ, and 1 otherwise."""
    decay = -np.log(gamma)
    with np.errstate(all="ignore"):
        return np.where(exponent <= decay, 1.0, decay / exponent)


@attrs.frozen(eq=False)
class Exponents:
    """Mean growth per step, for each θ and each exponent, with the first tenth of a run left out.

    Attributes:
        value: NaN where a rollout diverged, and −∞ where displacements vanish.
        error: The standard error, from the scatter between blocks of the run.
        diverged: For each θ, how many of its rollouts did.
    """

    value: fe.Array
    error: fe.Array
    diverged: fe.Array
    steps: int
    tangents: bool


def measure_exponents(
    problem: fe.Problem,
    steps: int,
    seed: int,
    method: str = "auto",
    count: int = 1,
    thetas: fe.Points | None = None,
) -> fe.Rounds[Exponents]:
    """The `count` largest exponents, averaged over the starts and the paths of noise."""
    settling = steps // 10
    edges = np.linspace(settling, steps, min(_BLOCKS, steps - settling) + 1).round().astype(int)
    segments = ((settling,) if settling else ()) + tuple(np.diff(edges).tolist())
    job = Growth(problem, segments, uses_tangents(problem, method), seed, count, thetas)
    rows = yield job
    growth, counted = rows["growth"], rows["counted"][..., None]
    diverged = np.isnan(growth).any(axis=(1, 2)).reshape(-1, job.repeats).sum(axis=1)
    if settling:
        # An episode that ends early has nothing else to go by.
        settled = counted[:, 1:].sum(axis=1) >= counted[:, 0]
        growth, counted = growth.copy(), counted.copy()
        growth[settled[:, 0], 0] = counted[settled[:, 0], 0] = 0
    growth, counted = (x.reshape(len(diverged), -1, x.shape[2]) for x in (growth, counted))
    with np.errstate(all="ignore"):
        total, blocks = counted.sum(axis=1), np.count_nonzero(counted, axis=1)
        value = np.where(diverged[:, None], np.nan, growth.sum(axis=1) / total)
        scatter = ((growth - value[:, None] * counted) ** 2).sum(axis=1)
        error = np.sqrt(scatter * blocks / (blocks - 1)) / total
    return Exponents(value, error, diverged, steps, job.tangents)


def optional_steps(steps: Any) -> int | None:
    return None if steps is None else fe.whole_number(steps, "steps")


@attrs.frozen
class Lyapunov(fe.Estimator):
    """The maximal Lyapunov exponent λ = lim (1/t) ln(‖ΔZ(t)‖ / ‖ΔZ0‖) of the closed loop (Def. 3.1).

    Gives `exponent` (natural log, per step) with its standard `error`, `exponent_per_time` if the
    system has a `dt`, `critical_gamma` = e^(−λ), above which J may have no gradient, and
    `predicted_alpha`. For a stochastic policy it is the exponent of a typical path.

    Attributes:
        steps: The length of the run. By default it is the horizon. A compiled problem then runs on,
            to shrink the error, and keeps the longer run if the orbit has not changed its nature.
        method: "tangents", "twins", or "auto" for tangents wherever the problem compiles.
    """

    steps: int | None = attrs.field(default=None, converter=optional_steps)
    method: str = "auto"

    def check(self, problem: fe.Problem) -> None:
        if self.method != "auto" or not problem.system.restorable:
            uses_tangents(problem, self.method)

    def estimate(self, problem: fe.Problem, rng: np.random.Generator) -> fe.Estimate:
        seed = fe.draw_seed(rng)
        steps = self.steps or problem.horizon or max(problem.steps, _STEPS_WITHOUT_HORIZON)
        found = yield from measure_exponents(problem, steps, seed, self.method)
        affordable = min(2**18, 2**27 // max(len(problem.theta), 1)) // len(problem.starts)
        compiled = fe.ClosedLoop.of(problem).compiles("observe", "act", "step", "done")
        error = found.error.item()
        if not self.steps and compiled and error > _WANTED_ERROR and affordable > 2 * steps:
            needed = min(affordable, 2 * steps * math.ceil((error / _WANTED_ERROR) ** 2))
            longer = yield from measure_exponents(problem, needed, seed, self.method)
            if abs(longer.value - found.value).item() < 4 * error:
                found = longer

        exponent, dt = found.value.item(), problem.system.dt
        with np.errstate(over="ignore"):
            critical_gamma = np.exp(-exponent)
        return fe.Result(
            {"exponent_per_time": exponent / dt} if dt else {},
            exponent=exponent,
            error=found.error.item(),
            critical_gamma=critical_gamma,
            predicted_alpha=predicted_alpha(exponent, problem.gamma),
            steps=found.steps,
            method="tangents" if found.tangents else "twins",
            diverged=found.diverged.item(),
        ).labelled(headline=("exponent", "error", "critical_gamma", "predicted_alpha", "diverged"))
