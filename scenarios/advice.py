"""What to do about the acrobot's fractal landscape, and where the logistic map has one."""

import numpy as np
from figure4 import ACROBOT

import fractal_engine as fe
from fractal_control import Linear, Logistic, Quadratic
from fractal_estimators import (
    AdvisedGamma,
    AlphaMap,
    Descent,
    Forecast,
    Holder,
    NoiseEffect,
    StepSuccess,
)


def scenario(seed: int = 0, gamma: float = 0.99, step: float = 1e-3) -> fe.Scenario:
    acrobot = ACROBOT.problem(seed, gamma)
    logistic = fe.Problem(Logistic(), Linear(), Quadratic(), theta=3.9, horizon=1000)
    studies = {
        "Diagnosis: verdict": fe.Study(acrobot, Holder()),
        "Diagnosis: forecast": fe.Study(acrobot, Forecast()),
        "Remedies: a lower γ": fe.Study(acrobot, AdvisedGamma(step)),
        "Remedies: policy noise": fe.Study(acrobot, NoiseEffect(step=step)),
        "Gradient steps: one step": fe.Study(acrobot, StepSuccess()),
        "Gradient steps: sampled": fe.Study(acrobot, Descent(step)),
        "Gradient steps: exact": fe.Study(acrobot, Descent(step, gradient="exact")),
        "Logistic map over θ and γ": fe.Study(logistic, AlphaMap(np.linspace(3.4, 3.98, 59))),
    }
    return fe.Scenario(studies, seed=seed)
