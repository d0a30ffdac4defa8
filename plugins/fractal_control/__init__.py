"""Systems, policies and costs, with the paper's settings as defaults."""

import fractal_engine as fe

from .costs import Absolute, Quadratic
from .maps import Logistic, Saturating
from .pendulums import Acrobot, Pendulum, wrap
from .policies import MLP, Linear

__all__ = [
    "MLP",
    "Absolute",
    "Acrobot",
    "Linear",
    "Logistic",
    "Pendulum",
    "Quadratic",
    "Saturating",
    "wrap",
]


@fe.hookimpl
def fractal_plugins() -> list[type]:
    return [value for name in __all__ if isinstance(value := globals()[name], type)]
