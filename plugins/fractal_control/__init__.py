"""Systems, policies and costs, with the paper's settings as defaults."""

import fractal_engine as fe

from .classics import Cosine, Henon, Idle, Lorenz, Rossler, Weierstrass
from .costs import Absolute, Quadratic
from .maps import Logistic, Saturating
from .pendulums import Acrobot, Pendulum, wrap
from .policies import MLP, Linear
from .stochastic import Gaussian, Uniform

__all__ = [
    "MLP",
    "Absolute",
    "Acrobot",
    "Cosine",
    "Gaussian",
    "Henon",
    "Idle",
    "Linear",
    "Logistic",
    "Lorenz",
    "Pendulum",
    "Quadratic",
    "Rossler",
    "Saturating",
    "Uniform",
    "Weierstrass",
    "wrap",
]


@fe.hookimpl
def fractal_plugins() -> list[type]:
    return [value for name in __all__ if isinstance(value := globals()[name], type)]
