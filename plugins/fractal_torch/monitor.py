"""A quick look at the landscape, for use during training."""

import contextlib
import math
import random
import sys
from collections.abc import Iterator

import numpy as np

import fractal_engine as fe
from fractal_estimators import Forecast, Holder, Lyapunov, Objective

SAMPLES = 300
"""The rollouts behind α for an environment that offers nothing but J."""


def measure(problem: fe.Problem, seed: int = 0) -> dict[str, float]:
    """A few numbers for a logger, from few rollouts, on one core.

    Always `return`. If the state can be restored, `exponent` (λ, per step) and `predicted_alpha`.
    If the problem compiles, `alpha` and `smooth_below` from `Forecast`. If only J can be had, those
    two come from `Holder` on a small budget. The global random numbers of Python, NumPy and torch
    are left where they were.
    """

    def estimate(estimator: fe.Estimator) -> fe.Result:
        return fe.estimate(problem, estimator, seed, workers=1)

    with keeping_random_numbers():
        values = {"return": -estimate(Objective())["J"]}
        if problem.system.restorable:
            chaos = estimate(Lyapunov(steps=problem.steps))
            values |= {name: chaos[name] for name in ("exponent", "predicted_alpha")}
        if estimator := _for_alpha(problem):
            roughness = estimate(estimator)
            values |= {name: roughness[name] for name in ("alpha", "smooth_below")}
    return values


def _for_alpha(problem: fe.Problem) -> fe.Estimator | None:
    if not problem.system.restorable:
        return Holder(budget=SAMPLES)
    compiles = fe.ClosedLoop.of(problem).differentiable
    return Forecast() if compiles else None


def slow_steps(problem: fe.Problem) -> int:
    """Roughly how many steps of the environment or of torch one call of `measure` takes."""
    estimator = _for_alpha(problem)
    rollouts = {Forecast: 0, Holder: 1.5 * SAMPLES}.get(type(estimator), 3)  # type: ignore[arg-type]
    return math.ceil(rollouts * len(problem.starts) * problem.steps)


@contextlib.contextmanager
def keeping_random_numbers() -> Iterator[None]:
    """An environment may seed the global generators, from which the training draws."""
    torch = sys.modules.get("torch")
    python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        with torch.random.fork_rng(devices=[]) if torch else contextlib.nullcontext():
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002
