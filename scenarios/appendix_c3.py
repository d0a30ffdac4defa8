"""Appendix C.3: steps whose lengths have a finite sum, and whose uncertainties do not."""

from figure2 import logistic
from figure7 import WEIERSTRASS

import fractal_engine as fe
from fractal_estimators import Uncertainty


def scenario(seed: int = 0) -> fe.Scenario:
    studies = {
        "Appendix C.3: Weierstrass function": fe.Study(WEIERSTRASS, Uncertainty(over="start")),
        "Appendix C.3: logistic map, γ = 0.5": fe.Study(logistic(gamma=0.5), Uncertainty()),
        "Appendix C.3: logistic map, γ = 0.9": fe.Study(logistic(gamma=0.9), Uncertainty()),
    }
    return fe.Scenario(studies, seed=seed)
