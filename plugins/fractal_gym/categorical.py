"""Discrete actions."""

from typing import Any, Self

import attrs
import numpy as np

import fractal_engine as fe
from fractal_control import MLP


@attrs.frozen(eq=False)
class Categorical(fe.Policy):
    """Chooses action i, counted from 0, with probability softmax(logits)_i, or else the likeliest.

    Along one path of noise, or without noise, J is constant in θ until a choice flips. So it is
    flat or has jumps, and only its mean over the noise has a gradient.

    Attributes:
        logits: A policy with one output for each action.
    """

    logits: fe.Policy

    @classmethod
    def example(cls) -> Self:
        return cls(MLP((2, 3)))

    @property
    def size(self) -> int | None:
        return self.logits.size

    def act(self, theta: fe.Array, observation: fe.Array) -> fe.Array:
        logits = self.logits.act(theta, observation)
        return _unless_nan(logits, np.argmax(logits))

    def sample(self, theta: fe.Array, observation: fe.Array, noise: fe.Noise) -> fe.Array:
        logits = self.logits.act(theta, observation)
        totals = np.cumsum(np.exp(logits - np.max(logits)))
        return _unless_nan(logits, np.sum(totals[:-1] <= noise.uniform(1)[0] * totals[-1]))

    def log_density(self, theta: fe.Array, observation: fe.Array, action: fe.Array) -> Any:
        logits = self.logits.act(theta, observation)
        logits = logits - np.max(logits)
        chosen = np.sum(np.where(np.arange(len(logits)) == action[0], logits, 0.0))
        return chosen - np.log(np.sum(np.exp(logits)))


def _unless_nan(logits: fe.Array, choice: Any) -> fe.Array:
    """A rollout that has diverged must not go on with an action that looks sound."""
    return np.stack([np.where(np.isnan(np.max(logits)), np.nan, choice)])
