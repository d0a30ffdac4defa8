"""Estimators: Lyapunov and Hölder exponents, slices, gradients, verdicts and advice."""

import fractal_engine as fe

from .advice.alpha_map import AlphaMap
from .advice.descent import Descent, StepSuccess
from .advice.discount import AdvisedGamma
from .advice.noise import NoiseEffect
from .cloning import StochasticLyapunov
from .comparisons import Spread, Theorem
from .difference import PerformanceDifference
from .dimension import GraphDimension, Uncertainty, accumulated_uncertainty
from .exponents import GrowthCurve, LyapunovSpectrum, LyapunovSweep
from .forecast import Forecast
from .gradients import PathwiseGradient, PolicyGradient, pathwise_gradient, policy_gradient
from .holder import Holder
from .lyapunov import Lyapunov, predicted_alpha
from .objective import Objective
from .paths import Trajectory
from .regression import HolderRegression
from .slices import Plane, Slice, Zoom
from .sweeps import Sweep

__all__ = [
    "AdvisedGamma",
    "AlphaMap",
    "Descent",
    "Forecast",
    "GraphDimension",
    "GrowthCurve",
    "Holder",
    "HolderRegression",
    "Lyapunov",
    "LyapunovSpectrum",
    "LyapunovSweep",
    "NoiseEffect",
    "Objective",
    "PathwiseGradient",
    "PerformanceDifference",
    "Plane",
    "PolicyGradient",
    "Slice",
    "Spread",
    "StepSuccess",
    "StochasticLyapunov",
    "Sweep",
    "Theorem",
    "Trajectory",
    "Uncertainty",
    "Zoom",
    "accumulated_uncertainty",
    "pathwise_gradient",
    "policy_gradient",
    "predicted_alpha",
]


@fe.hookimpl
def fractal_plugins() -> list[type]:
    return [value for name in __all__ if isinstance(value := globals()[name], type)]
