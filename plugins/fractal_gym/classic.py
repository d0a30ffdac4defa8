"""Classic control in float64, so that it compiles.

Gymnasium rounds these environments' observations to float32, which hides J below σ of about 1e-7,
and can pass for roughness there. The equations are the same, and so are the starts.
"""

import functools
import math
from typing import Any, ClassVar

import attrs
import numpy as np

import fractal_engine as fe
from fractal_control import Acrobot, Pendulum, wrap

from .base import GymSystem
from .making import make


class _NoSuchAction(fe.InputError, AssertionError):
    """Bad input in a plain call. Compiled, it counts as a failed `assert`, and gives NaN."""


def _chosen(action: fe.Array, values: tuple[float, ...]) -> Any:
    """The value that a discrete action stands for."""
    (index,) = action
    value: Any = np.nan
    for position, option in enumerate(values):
        value = np.where(index == position, option, value)
    if np.isnan(value) & ~np.isnan(index):
        raise _NoSuchAction(
            f"its action is a whole number below {len(values)}, not {index:g}: "
            "wrap the policy in Categorical"
        )
    return value


@attrs.frozen
class Classic(GymSystem):
    """Stands for the unmodified environment `env_id`, whose state it has.

    Attributes:
        max_episode_steps: Another time limit than the one that `env_id` is registered with.
    """

    max_episode_steps: int | None = None

    env_id: ClassVar[str]
    gymnasium_class: ClassVar[str]

    @functools.cached_property
    def made(self) -> Any:
        return make(self.env_id, {"max_episode_steps": self.max_episode_steps})

    def reset(self, seed: int) -> fe.Array:
        self.made.reset(seed=seed)
        return np.array(self.made.unwrapped.state, float)


@attrs.frozen
class GymPendulum(Classic):
    """Gymnasium's Pendulum-v1, compiled, in float64."""

    env_id = "Pendulum-v1"
    gymnasium_class = "pendulum.PendulumEnv"
    _body = Pendulum()
    dt = _body.dt

    def step(self, state: fe.Array, action: fe.Array) -> fe.Array:
        return self._body.step(state, action)

    def observe(self, state: fe.Array) -> fe.Array:
        return np.array([np.cos(state[0]), np.sin(state[0]), state[1]])

    def reward(self, state: fe.Array, action: fe.Array, next_state: fe.Array) -> Any:
        torque = np.clip(action[0], -2.0, 2.0)
        return -(wrap(state[0]) ** 2 + 0.1 * state[1] ** 2 + 0.001 * torque**2)

    def difference(self, a: fe.Array, b: fe.Array) -> fe.Array:
        return self._body.difference(a, b)


@attrs.frozen
class GymAcrobot(Classic):
    """Gymnasium's Acrobot-v1, with its three torques, compiled, in float64."""

    env_id = "Acrobot-v1"
    gymnasium_class = "acrobot.AcrobotEnv"
    _body = Acrobot(upright=False, wrap_angles=True)
    dt = _body.dt

    def step(self, state: fe.Array, action: fe.Array) -> fe.Array:
        return self._body.step(state, np.stack([_chosen(action, (-1.0, 0.0, 1.0))]))

    def observe(self, state: fe.Array) -> fe.Array:
        shoulder, elbow, *speeds = state
        return np.array([np.cos(shoulder), np.sin(shoulder), np.cos(elbow), np.sin(elbow), *speeds])

    def done(self, state: fe.Array) -> Any:
        return -np.cos(state[0]) - np.cos(state[1] + state[0]) > 1

    def reward(self, state: fe.Array, action: fe.Array, next_state: fe.Array) -> Any:
        return np.where(self.done(next_state), 0.0, -1.0)

    def difference(self, a: fe.Array, b: fe.Array) -> fe.Array:
        return self._body.difference(a, b)


@attrs.frozen
class GymCartPole(Classic):
    """Gymnasium's CartPole-v1, compiled, in float64."""

    env_id = "CartPole-v1"
    gymnasium_class = "cartpole.CartPoleEnv"
    dt = 0.02

    def step(self, state: fe.Array, action: fe.Array) -> fe.Array:
        gravity, pole, whole, half_length = 9.8, 0.1, 1.1, 0.5
        _, speed, angle, spin = state
        sin, cos = np.sin(angle), np.cos(angle)
        push = (_chosen(action, (-10.0, 10.0)) + pole * half_length * spin**2 * sin) / whole
        turning = (gravity * sin - cos * push) / (half_length * (4 / 3 - pole * cos**2 / whole))
        acceleration = push - pole * half_length * turning * cos / whole
        following: fe.Array = state + self.dt * np.array([speed, acceleration, spin, turning])
        return following

    def done(self, state: fe.Array) -> Any:
        return (abs(state[0]) > 2.4) | (abs(state[2]) > math.radians(12))

    def reward(self, state: fe.Array, action: fe.Array, next_state: fe.Array) -> Any:
        return 1.0


@attrs.frozen
class GymMountainCar(Classic):
    """Gymnasium's MountainCarContinuous-v0, compiled, without rounding its state to float32."""

    env_id = "MountainCarContinuous-v0"
    gymnasium_class = "continuous_mountain_car.Continuous_MountainCarEnv"

    def step(self, state: fe.Array, action: fe.Array) -> fe.Array:
        position, speed = state
        (force,) = np.clip(action, -1.0, 1.0)
        speed = np.clip(speed + (0.0015 * force - 0.0025 * np.cos(3 * position)), -0.07, 0.07)
        position = np.clip(position + speed, -1.2, 0.6)
        return np.array([position, np.where((position == -1.2) & (speed < 0), 0.0, speed)])

    def done(self, state: fe.Array) -> Any:
        return (state[0] >= 0.45) & (state[1] >= 0)

    def reward(self, state: fe.Array, action: fe.Array, next_state: fe.Array) -> Any:
        return np.where(self.done(next_state), 100.0, 0.0) - 0.1 * action[0] ** 2


EQUIVALENTS = GymPendulum, GymAcrobot, GymCartPole, GymMountainCar
