"""Example 4.2 and Figure 2: the logistic map, whose J grows rough with θ and with γ."""

import numpy as np

import fractal_engine as fe
from fractal_control import Linear, Logistic, Quadratic
from fractal_estimators import LyapunovSweep, Sweep, Zoom


def logistic(theta: float = 3.9, gamma: float = 0.99) -> fe.Problem:
    return fe.Problem(Logistic(), Linear(), Quadratic(), [theta], gamma=gamma, horizon=1000)


def scenario(seed: int = 0, points: int = 2001) -> fe.Scenario:
    thetas, narrow = np.linspace(3.3, 3.9, points), np.linspace(3.8999, 3.9, points)
    studies = {
        "Figure 2a: logistic map, λ": fe.Study(logistic(), LyapunovSweep(thetas, steps=5000)),
        "Figure 2b–d: logistic map": fe.Study(logistic(), Sweep(thetas, gammas=(0.5, 0.9, 0.99))),
        "Figure 2e: logistic map, magnified": fe.Study(logistic(), Sweep(narrow)),
        "Figure 2: zoom at θ = 3.9, γ = 0.9": fe.Study(logistic(gamma=0.9), Zoom(levels=3)),
    }
    return fe.Scenario(studies, seed=seed)
