"""Lyapunov exponents, and the Hölder exponent that the paper's theorem predicts from them."""

import math
from typing import Any

import attrs
import numpy as np

import fractal_engine as fe

from . import fields
from .growth import Growth, check_method, uses_tangents
from .paths import paths_of

_BLOCKS = 16
_WANTED_ERROR = 0.001
_STEPS_WITHOUT_HORIZON = 1000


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

    @property
    def record(self) -> dict[str, Any]:
        """For a result: `steps`, `method`, and the count of rollouts that `diverged`."""
        method = "tangents" if self.tangents else "twins"
        return {"steps": self.steps, "method": method, "diverged": self.diverged.sum()}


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


def default_steps(problem: fe.Problem) -> int:
    """The horizon, or without one, a run long enough for an average."""
    return problem.horizon or max(problem.steps, _STEPS_WITHOUT_HORIZON)


def refine_exponents(
    problem: fe.Problem, steps: int | None, seed: int, method: str, count: int = 1
) -> fe.Rounds[Exponents]:
    """Over `steps`, or without them, over the horizon and then on, if that helps."""
    found = yield from measure_exponents(
        problem, steps or default_steps(problem), seed, method, count
    )
    if steps or not fe.ClosedLoop.of(problem).compiles("observe", "act", "step", "done"):
        return found
    wanted = _WANTED_ERROR * min(problem.system.dt or 1, 1)
    rollouts = len(problem.starts) * paths_of(problem)
    affordable = min(2**18, 2**27 // max(len(problem.theta), 1)) // rollouts
    value, error = found.value[0, 0], found.error[0, 0]
    if not error > wanted or affordable < 2 * found.steps:
        return found
    needed = min(affordable, 2 * found.steps * math.ceil((error / wanted) ** 2))
    longer = yield from measure_exponents(problem, needed, seed, method, count)
    # Chaos can die out long after the horizon, as the acrobot's does. J is rough all the same.
    died_out = value > 0 and value - longer.value[0, 0] > max(value / 2, 2 * error)
    return found if died_out or np.isnan(longer.value).any() else longer


def per_time(problem: fe.Problem, **per_step: Any) -> dict[str, Any]:
    """Each value over the system's `dt`, as `<name>_per_time`. A map has none."""
    dt = problem.system.dt
    return {f"{name}_per_time": value / dt for name, value in per_step.items()} if dt else {}


def theorem(exponent: Any, gamma: float) -> dict[str, Any]:
    """An `exponent` per step, with the `critical_gamma` and `predicted_alpha` that follow."""
    with np.errstate(over="ignore"):
        return {
            "exponent": exponent,
            "critical_gamma": np.exp(-exponent),
            "predicted_alpha": predicted_alpha(exponent, gamma),
        }


@attrs.frozen
class Lyapunov(fe.Estimator):
    """The maximal Lyapunov exponent λ = lim (1/t) ln(‖ΔZ(t)‖ / ‖ΔZ0‖) of the loop (Def. 3.1).

    Gives `exponent` (natural log, per step) with its standard `error`, `exponent_per_time` if the
    system has a `dt`, `critical_gamma` = e^(−λ), above which J may have no gradient, and
    `predicted_alpha`. For a stochastic policy it is the exponent of a typical path.

    Attributes:
        steps: The length of the run. By default it is the horizon. A compiled problem then runs on,
            to shrink the error, and keeps the longer run unless chaos died out in it.
        method: "tangents", "twins", or "auto" for tangents wherever the problem compiles.
    """

    steps: int | None = fields.whole(None)
    method: str = "auto"

    def check(self, problem: fe.Problem) -> None:
        check_method(problem, self.method)

    def estimate(self, problem: fe.Problem, rng: np.random.Generator) -> fe.Estimate:
        found = yield from refine_exponents(problem, self.steps, fe.draw_seed(rng), self.method)
        exponent = found.value.item()
        return fe.Result(
            theorem(exponent, problem.gamma) | per_time(problem, exponent=exponent) | found.record,
            error=found.error.item(),
        ).labelled(headline=("exponent", "error", "critical_gamma", "predicted_alpha", "diverged"))
