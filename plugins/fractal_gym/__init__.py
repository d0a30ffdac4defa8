"""Gymnasium's environments as systems. Importing this loads neither Gymnasium nor MuJoCo."""

import fractal_engine as fe

from .base import GymSystem, Reward
from .simulated import MuJoCo

__all__ = ["GymSystem", "MuJoCo", "Reward"]


@fe.hookimpl
def fractal_plugins() -> list[type]:
    return [MuJoCo, Reward]
