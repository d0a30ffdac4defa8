"""Theorem 4.2 and Lemma 4.1: the exponent that λ predicts, beside the one that is measured."""

from _experiment import TERMS
from figure2 import logistic
from figure3 import PENDULUM
from figure4 import ACROBOT

import fractal_engine as fe
from fractal_estimators import GrowthCurve, Holder, PerformanceDifference, Theorem


def scenario(seed: int = 0, gammas: tuple[float, ...] = (0.8, 0.9, 0.99)) -> fe.Scenario:
    problems = {
        "logistic map": logistic(),
        "pendulum": PENDULUM.problem(seed, 0.99),
        "acrobot": ACROBOT.problem(seed, 0.99),
    }
    studies = {
        f"Theorem 4.2: {name}, γ = {gamma}": fe.Study(
            problem.replace(gamma=gamma, horizon=TERMS), Theorem()
        )
        for name, problem in problems.items()
        for gamma in gammas
    }
    for name, problem in problems.items():
        studies[f"Verdicts: {name}"] = fe.Study(problem.replace(gamma=0.99), Holder())
    acrobot = ACROBOT.problem(seed, 0.9)
    studies["Growth of a displacement: acrobot, γ = 0.9"] = fe.Study(acrobot, GrowthCurve())
    studies["Lemma 4.1: logistic map, θ from 3.9 to 3.8"] = fe.Study(
        logistic(gamma=0.9).replace(horizon=100), PerformanceDifference(to=[3.8])
    )
    return fe.Scenario(studies, seed=seed)
