"""What every system made from a Gymnasium environment offers."""

from abc import abstractmethod
from typing import Any

import attrs

import fractal_engine as fe


class GymSystem(fe.System):
    """A system with a reward of its own, and starts that a seed chooses."""

    @abstractmethod
    def reset(self, seed: int) -> fe.Array:
        """The state after the environment's `reset(seed=seed)`."""

    @abstractmethod
    def reward(self, state: fe.Array, action: fe.Array, next_state: fe.Array) -> Any:
        """The environment's reward for this step."""


@attrs.frozen
class Reward(fe.Cost):
    """c = −r, an environment's own reward as a cost. So J is minus the discounted return."""

    system: GymSystem

    def __call__(self, state: fe.Array, action: fe.Array, next_state: fe.Array) -> Any:
        return -self.system.reward(state, action, next_state)
