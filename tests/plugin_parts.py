"""Helpers that a plugin keeps in another module, and a way to make a function into a problem."""

import functools
import math
from math import cos

import attrs
import numpy as np

import fractal_engine as fe
from fractal_control import Linear, Quadratic

STIFFNESS = 1.0


def rotation(angle):
    matrix = np.zeros((2, 2))
    matrix[0] = cos(angle), -math.sin(angle)
    matrix[1] = math.sin(angle), cos(angle)
    return matrix


@functools.cache
def damping():
    return np.array([0.5, 0.25])


def rare_kick():
    return float(np.random.default_rng().random() < 1e-12)


@attrs.frozen
class Stepping(fe.System):
    function: object

    def step(self, state, action):
        return self.function(state, action)


def problem_of(system, start=(0.8, -0.3), **changes):
    """`system`, or a step function, under one linear action."""
    system = system if isinstance(system, fe.System) else Stepping(system)
    theta = np.full(np.shape(start)[-1], -0.1)
    return fe.Problem(system, Linear(), Quadratic(), theta, start, 0.9, 12).replace(**changes)


def objective(problem, rows=5):
    """J at the problem's θ, and at some others."""
    offsets = np.random.default_rng(0).normal(0, 0.4, (rows, len(problem.theta)))
    offsets[0] = 0
    return fe.objective(problem, problem.theta + offsets, workers=1)
