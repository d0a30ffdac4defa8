"""Figure 7: Weierstrass's function Σ 0.6^n cos(7^n πx), as the value function of an MDP."""

import numpy as np

import fractal_engine as fe
from fractal_control import Cosine, Idle, Weierstrass
from fractal_estimators import GraphDimension, HolderRegression, Sweep

WEIERSTRASS = fe.Problem(Weierstrass(7), Idle(), Cosine(), theta=(), gamma=0.6)


def scenario(seed: int = 0, points: int = 4001) -> fe.Scenario:
    whole, narrow = np.linspace(-2, 2, points), np.linspace(0.5, 0.5001, points)
    estimators = {
        "Figure 7b: Weierstrass function": Sweep(whole, over="start"),
        "Figure 7c: Weierstrass function, magnified": Sweep(narrow, over="start"),
        "Figure 7: dimension of the graph": GraphDimension(
            over="start", span=(0, 2), points=65_537
        ),
        "Figure 7: exponent of the function": HolderRegression(over="start"),
    }
    studies = {name: fe.Study(WEIERSTRASS, estimator) for name, estimator in estimators.items()}
    return fe.Scenario(studies, seed=seed)
