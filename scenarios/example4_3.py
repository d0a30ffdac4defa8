"""Example 4.3: a uniform policy, whose J has a cusp where the policy's spread θ2 falls to 0."""

import numpy as np
from example4_1 import CASES

import fractal_engine as fe
from fractal_control import Absolute, Saturating, Uniform
from fractal_estimators import HolderRegression, StochasticLyapunov, Sweep, Theorem


def uniform(gain: float, gamma: float) -> fe.Problem:
    return fe.Problem(Saturating(), Uniform(), Absolute(offset=1), [gain, 0], gamma=gamma)


def scenario(seed: int = 0) -> fe.Scenario:
    in_spread = Theorem(StochasticLyapunov(population=64), HolderRegression(direction=(0, 1)))
    studies = {
        f"Example 4.3: θ1 = {gain:g}, γ = {gamma}": fe.Study(uniform(gain, gamma), in_spread)
        for gain, gamma in CASES
    }
    cusp = Sweep(np.linspace(-0.1, 0.1, 801), index=1)
    studies["Example 4.3: J near θ2 = 0"] = fe.Study(uniform(*CASES[0]), cusp)
    return fe.Scenario(studies, seed=seed)
