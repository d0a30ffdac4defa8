"""Estimators: Lyapunov and Hölder exponents, slices, gradients, verdicts and advice."""

import fractal_engine as fe

from .gradients import PathwiseGradient, PolicyGradient, pathwise_gradient, policy_gradient
from .lyapunov import Lyapunov, predicted_alpha
from .objective import Objective
from .paths import Trajectory
from .regression import HolderRegression
from .slices import Plane, Slice, Zoom
from .sweeps import Sweep

__all__ = [
    "HolderRegression",
    "Lyapunov",
    "Objective",
    "PathwiseGradient",
    "Plane",
    "PolicyGradient",
    "Slice",
    "Sweep",
    "Trajectory",
    "Zoom",
    "pathwise_gradient",
    "policy_gradient",
    "predicted_alpha",
]


@fe.hookimpl
def fractal_plugins() -> list[type]:
    return [value for name in __all__ if isinstance(value := globals()[name], type)]
