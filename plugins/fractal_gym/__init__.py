"""Gymnasium's environments as systems. Importing this loads neither Gymnasium nor MuJoCo."""

import fractal_engine as fe

from .base import GymSystem, Reward
from .categorical import Categorical
from .choosing import problem_for, system_for
from .classic import EQUIVALENTS, GymAcrobot, GymCartPole, GymMountainCar, GymPendulum
from .environment import Environment
from .making import Source, source_named
from .simulated import MuJoCo

__all__ = [
    "Categorical",
    "Environment",
    "GymAcrobot",
    "GymCartPole",
    "GymMountainCar",
    "GymPendulum",
    "GymSystem",
    "MuJoCo",
    "Reward",
    "Source",
    "problem_for",
    "source_named",
    "system_for",
]


@fe.hookimpl
def fractal_plugins() -> list[type]:
    return [*EQUIVALENTS, Categorical, Environment, MuJoCo, Reward]
