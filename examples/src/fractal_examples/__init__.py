"""A planar quadrotor and a double pendulum on a cart."""

from pathlib import Path

import fractal_engine as fe

from .cart import CartDoublePendulum
from .rotors import PlanarQuadrotor

__all__ = ["CartDoublePendulum", "PlanarQuadrotor"]


@fe.hookimpl
def fractal_plugins() -> list[type]:
    return [CartDoublePendulum, PlanarQuadrotor]


@fe.hookimpl
def fractal_scenarios() -> list[Path]:
    return [Path(__file__).with_name("scenarios")]
