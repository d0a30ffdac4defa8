"""Stochastic policies."""

from typing import Any, Self

import attrs
import numpy as np

import fractal_engine as fe

from .policies import MLP


def _deviations(values: Any) -> tuple[float, ...] | float:
    std = fe.frozen_array(values, "std")
    if std.ndim != 1 or not std.size or std.min() <= 0:
        raise fe.InputError(
            f"std must be above 0, as one number or one for each action, not {values!r:.80}: "
            "for no noise, give the problem paths=0"
        )
    return float(std[0]) if len(std) == 1 else tuple(std.tolist())


@attrs.frozen
class Gaussian(fe.Policy):
    """a ~ N(mean(s), std² I), around any deterministic policy, whose θ it shares (Eq. 3).

    Attributes:
        std: One standard deviation for all actions, or one for each.
    """

    mean: fe.Policy = attrs.field()
    std: tuple[float, ...] | float = attrs.field(default=0.1, converter=_deviations)

    @mean.validator
    def _is_policy(self, _: object, mean: object) -> None:
        if not isinstance(mean, fe.Policy):
            raise fe.InputError(f"a Gaussian's mean must be an fe.Policy, not {mean!r:.80}")

    @classmethod
    def example(cls) -> Self:
        return cls(MLP())

    @property
    def size(self) -> int | None:
        return self.mean.size

    def act(self, theta: fe.Array, observation: fe.Array) -> fe.Array:
        return np.atleast_1d(self.mean.act(theta, observation))

    def sample(self, theta: fe.Array, observation: fe.Array, noise: fe.Noise) -> fe.Array:
        centre = self.act(theta, observation)
        if np.shape(self.std) not in ((), centre.shape):
            raise fe.InputError(f"it has {np.size(self.std)} std for {len(centre)} action(s)")
        action: fe.Array = centre + noise.normal(len(centre)) * np.asarray(self.std)
        return action

    def log_density(self, theta: fe.Array, observation: fe.Array, action: fe.Array) -> Any:
        deviation = (action - self.act(theta, observation)) / np.asarray(self.std)
        return -0.5 * np.sum(deviation**2)


@attrs.frozen
class Uniform(fe.Policy):
    """a ~ U(|θ1| s + |θ2|, |θ1| s + 2|θ2|), the policy of the paper's Example 4.3.

    Its support moves with θ, so it has a pathwise gradient but none by Eq. 3.
    """

    @property
    def size(self) -> int:
        return 2

    def _within(self, theta: fe.Array, observation: fe.Array, share: Any) -> fe.Array:
        gain, width = np.abs(theta)
        action: fe.Array = gain * observation + (1 + share) * width
        return action

    def act(self, theta: fe.Array, observation: fe.Array) -> fe.Array:
        return self._within(theta, observation, 0.5)

    def sample(self, theta: fe.Array, observation: fe.Array, noise: fe.Noise) -> fe.Array:
        return self._within(theta, observation, noise.uniform(len(observation)))
