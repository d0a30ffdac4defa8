"""Estimators: Lyapunov and Hölder exponents, slices, gradients, verdicts and advice."""

import fractal_engine as fe

from .lyapunov import Lyapunov, predicted_alpha
from .objective import Objective
from .regression import HolderRegression

__all__ = [
    "HolderRegression",
    "Lyapunov",
    "Objective",
    "predicted_alpha",
]


@fe.hookimpl
def fractal_plugins() -> list[type]:
    return [value for name in __all__ if isinstance(value := globals()[name], type)]
