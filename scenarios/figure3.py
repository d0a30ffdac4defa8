"""Figure 3: the inverted pendulum, which is not chaotic, and whose J is smooth."""

from _experiment import Experiment

import fractal_engine as fe
from fractal_control import Pendulum, Quadratic

PENDULUM = Experiment("pendulum", Pendulum(), Quadratic((1, 0.1), 0.001), sizes=(2, 8, 1))


def scenario(seed: int = 0, draws: int = 60) -> fe.Scenario:
    slices = {"a": (0.9, 0), "b": (0.9, 1), "c": (0.99, 0), "d": (0.99, 1)}
    studies = PENDULUM.panels(3, seed, slices) | PENDULUM.spreads((0.9, 0.99), draws)
    return fe.Scenario(studies, seed=seed)
