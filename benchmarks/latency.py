"""What small jobs wait for. Each part gives (what, seconds, limit in seconds)."""

import os
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import attrs
import numpy as np

import fractal_engine as fe
from fractal_control import MLP, Pendulum, Quadratic
from fractal_estimators import Holder, Lyapunov
from harness import best_seconds, seconds
from workloads import SWINGING, WORKLOADS, around, with_network

SMALL_SCENARIO = """
import fractal_engine as fe
from fractal_control import MLP, Pendulum, Quadratic
from fractal_estimators import Holder, Lyapunov

def scenario():
    problem = fe.Problem(Pendulum(), MLP(), Quadratic((1, 0.1), 0.001), [0.05] * 24, gamma=0.9)
    studies = {"roughness": fe.Study(problem, Holder()), "chaos": fe.Study(problem, Lyapunov())}
    return fe.Scenario(studies)
"""


@attrs.frozen
class Chain(fe.ContinuousSystem):
    """25 coupled pendulums."""

    dt: float = 0.02

    def derivative(self, state, action):
        angles, speeds = state[:25], state[25:]
        springs = np.roll(angles, 1) - 2 * angles + np.roll(angles, -1)
        return np.concatenate([speeds, springs - np.sin(angles) + action[0]])


def _first_call(call):
    """What the first call takes beyond a later one: tracing, checking and compiling."""
    return seconds(call) - seconds(call)


def compiling(name):
    problem = WORKLOADS[name][0]
    yield f"Compiling: {name}", _first_call(lambda: fe.objective(problem, around(problem, 32))), 0.5


def compiling_wide():
    problem = with_network(Pendulum(), SWINGING, (-1, 0), (256, 256)).replace(horizon=10)
    yield (
        "Compiling: 256×256 policy",
        _first_call(lambda: fe.objective(problem, [problem.theta])),
        1,
    )


def compiling_long():
    policy = MLP((50, 8, 1))
    problem = fe.Problem(Chain(), policy, Quadratic(), np.zeros(policy.size), np.linspace(0, 1, 50))
    yield (
        "Compiling: 50 states with tangents",
        _first_call(lambda: fe.estimate(problem, Lyapunov(10))),
        1,
    )


def verdict(gamma):
    problem = WORKLOADS["acrobot"][0].replace(gamma=gamma)
    taken = seconds(lambda: fe.estimate(problem, Holder()))
    yield f"A first verdict on the acrobot, γ = {gamma}", taken, 1


def repeated_call():
    problem = WORKLOADS["acrobot"][0].replace(horizon=1)
    taken = min(timeit.repeat(lambda: fe.objective(problem, [problem.theta]), number=500)) / 500
    yield "A repeated `fe.objective` on one θ, of one step", taken, 200e-6


def command_line():
    # As for a user, Python may keep its bytecode between runs.
    environment = {name: v for name, v in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}

    def fractal(*arguments):
        command = [sys.executable, "-m", "fractal_engine", *arguments]
        subprocess.run(command, check=True, capture_output=True, env=environment)

    def run_afresh():
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "small.py").write_text(SMALL_SCENARIO)
            fractal("run", Path(folder, "small.py"), "-o", Path(folder, "small.h5"))

    yield "`fractal --help`", best_seconds(lambda: fractal("--help")), 0.3
    yield "`fractal run`: a verdict and λ for the pendulum", best_seconds(run_afresh), 1
