"""Figure 4: the acrobot, which is chaotic, and whose J turns fractal as γ grows."""

from _experiment import Experiment

import fractal_engine as fe
from fractal_control import Acrobot, Quadratic

ACROBOT = Experiment("acrobot", Acrobot(), Quadratic((1, 1, 0.1, 0.1), 0.005), sizes=(4, 8, 1))


def scenario(seed: int = 0, draws: int = 60) -> fe.Scenario:
    slices = {"a": (0.8, 0), "b": (0.9, 0), "c": (0.99, 0), "d": (0.99, 1)}
    studies = ACROBOT.panels(4, seed, slices) | ACROBOT.spreads((0.8, 0.9, 0.99), draws)
    return fe.Scenario(studies, seed=seed)
