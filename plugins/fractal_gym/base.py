"""What every system made from a Gymnasium environment offers."""

import math
from abc import abstractmethod
from typing import Any

import attrs
import numpy as np

import fractal_engine as fe
from fractal_control import MLP

from .categorical import Categorical


class GymSystem(fe.System):
    """A system with a reward of its own, and starts that a seed chooses."""

    @property
    @abstractmethod
    def made(self) -> Any:
        """A real Gymnasium environment, which the system owns."""

    @abstractmethod
    def reset(self, seed: int) -> fe.Array:
        """The state after the environment's `reset(seed=seed)`."""

    @abstractmethod
    def reward(self, state: fe.Array, action: fe.Array, next_state: fe.Array) -> Any:
        """The environment's reward for this step."""

    @property
    def start(self) -> fe.Array:
        return self.reset(0)

    @property
    def time_limit(self) -> int | None:
        """The length of an episode, if it has one. Give it to a `Problem` as the horizon."""
        spec = self.made.spec
        return spec.max_episode_steps if spec else None

    @property
    def observation_size(self) -> int:
        return len(self.observe(self.start))

    @property
    def action_size(self) -> int:
        """The length of an action. A discrete one is a single number, counted from 0."""
        return math.prod(self.made.action_space.shape)

    @classmethod
    def example(cls) -> fe.Problem:
        return cls()._under_a_random_policy()

    def _under_a_random_policy(self) -> fe.Problem:
        choices = getattr(self.made.action_space, "n", None)
        network = MLP((self.observation_size, choices or self.action_size))
        theta = np.random.default_rng(0).normal(0, 0.1, network.size)
        return fe.Problem(self, Categorical(network) if choices else network, Reward(self), theta)


@attrs.frozen
class Reward(fe.Cost):
    """c = −r, an environment's own reward as a cost. So J is minus the discounted return."""

    system: GymSystem

    @classmethod
    def example(cls) -> fe.Problem:
        from .classic import GymPendulum

        return GymPendulum.example().replace(cost=cls(GymPendulum()))

    def __call__(self, state: fe.Array, action: fe.Array, next_state: fe.Array) -> Any:
        return -self.system.reward(state, action, next_state)
