"""Example 4.1: a saturating map, on which V has exactly the theorem's exponent, −ln γ / ln θ."""

import numpy as np

import fractal_engine as fe
from fractal_control import Absolute, Linear, Saturating
from fractal_estimators import HolderRegression, Sweep, Theorem

CASES = (2.0, 0.8), (1.5, 0.9)


def saturating(theta: float, gamma: float) -> fe.Problem:
    return fe.Problem(Saturating(), Linear(), Absolute(), [theta], gamma=gamma, horizon=1000)


def scenario(seed: int = 0) -> fe.Scenario:
    in_state = Theorem(regression=HolderRegression(over="start"))
    studies = {
        f"Example 4.1: θ = {theta:g}, γ = {gamma}": fe.Study(saturating(theta, gamma), in_state)
        for theta, gamma in CASES
    }
    cusp = Sweep(np.linspace(-0.1, 0.1, 801), over="start")
    studies["Example 4.1: V near the start"] = fe.Study(saturating(*CASES[0]), cusp)
    return fe.Scenario(studies, seed=seed)
