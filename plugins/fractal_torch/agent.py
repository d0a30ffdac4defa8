"""A policy together with its weights."""

from collections.abc import Iterable

import attrs
import numpy as np

import fractal_engine as fe
from fractal_gym import Categorical, GymSystem, Source, problem_for, system_for


@attrs.frozen(eq=False)
class Agent:
    """A policy, its θ, and the discount that it was trained for."""

    policy: fe.Policy
    theta: fe.Array = attrs.field(repr=False)
    gamma: float = 0.99

    def act(self, observation: object) -> fe.Array:
        """The action, without noise."""
        return self.policy.act(self.theta, np.ravel(np.asarray(observation, float)))

    def problem(
        self,
        env: Source | GymSystem,
        *,
        gamma: float | None = None,
        horizon: int | None = None,
        seeds: int | Iterable[int] = 0,
    ) -> fe.Problem:
        """The agent in an environment, as `fractal_gym.problem_for` sets it up.

        Where actions are discrete, a policy with one output for each is taken to give logits.
        """
        system, policy = system_for(env), self.policy
        space = system.made.action_space
        if space.shape == () and 1 < len(self.act(system.observe(system.start))) == space.n:
            policy = Categorical(policy)
        gamma = self.gamma if gamma is None else gamma
        return problem_for(system, policy, self.theta, gamma=gamma, horizon=horizon, seeds=seeds)
