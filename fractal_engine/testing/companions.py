"""Small plugins of any size, which complete a problem around the one under test."""

import itertools
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from ..arrays import Array
from ..estimator import Estimate, Estimator
from ..interfaces import Cost, Noise, Policy, System
from ..problem import Problem
from ..result import Result
from ..rollouts.points import Grid
from ..rollouts.returns import Returns

LARGEST = 32
"""Sizes of states and actions are tried up to this."""
_STD = 0.1


@attrs.frozen
class Stirrer(System):
    """Moves about between −1 and 1 for ever, under an action of any size."""

    size: int = 2

    @property
    def start(self) -> Array:
        return np.linspace(0.3, 0.7, self.size)

    def step(self, state: Array, action: Array) -> Array:
        following: Array = np.sin(3 * state + 0.3 * np.roll(state, 1) + np.mean(action))
        return following


@attrs.frozen
class Nudge(Policy):
    """One small action for each parameter, from an observation of any size."""

    def act(self, theta: Array, observation: Array) -> Array:
        action: Array = theta * np.cos(np.mean(observation))
        return action


@attrs.frozen
class NoisyNudge(Nudge):
    """`Nudge`, with normal noise."""

    def sample(self, theta: Array, observation: Array, noise: Noise) -> Array:
        action: Array = self.act(theta, observation) + _STD * noise.normal(len(theta))
        return action

    def log_density(self, theta: Array, observation: Array, action: Array) -> Any:
        return -0.5 * np.sum(((action - self.act(theta, observation)) / _STD) ** 2)


@attrs.frozen
class Size(Cost):
    """The squares of the state and of the action."""

    def __call__(self, state: Array, action: Array, next_state: Array) -> Any:
        return np.sum(state**2) + np.sum(action**2)


@attrs.frozen
class Stranger(Estimator):
    """An estimator that no analysis has heard of."""

    def estimate(self, problem: Problem, rng: np.random.Generator) -> Estimate:
        offsets = np.linspace(0, 1, 9)
        rows = yield Returns(problem, Grid(problem.theta, [np.ones_like(problem.theta)], [offsets]))
        found = Result(lowest=rows["J"].min(), offset=offsets, height=rows["J"])
        return found.labelled(axes={"height": ("offset",)})


def small_problem(policy: Policy | None = None) -> Problem:
    """Two states, two parameters, and a sum of 40 terms."""
    return Problem(Stirrer(), policy or Nudge(), Size(), (0.1, 0.2), gamma=0.8, horizon=40)


def problems_around(part: Any) -> Iterator[Problem]:
    """Problems that hold a system, policy or cost, with ever larger states and actions."""
    sizes = range(1, LARGEST + 1)
    # A state of two numbers shows more faults than a state of one.
    lengths = [2, 1, *sizes[2:]]
    if isinstance(part, System):
        for actions in sizes:
            yield Problem(part, Nudge(), Size(), np.linspace(0.01, 0.005, actions))
    elif isinstance(part, Policy):
        for states in lengths:
            count = states if part.size is None else part.size
            theta = np.random.default_rng(0).normal(0, 0.1, count)
            yield Problem(Stirrer(states), part, Size(), theta)
    else:
        for states, actions in itertools.product(lengths, sizes):
            yield Problem(Stirrer(states), Nudge(), part, np.linspace(0.5, 0.2, actions))
