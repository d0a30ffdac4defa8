"""Gymnasium's MuJoCo environments, on real MuJoCo."""

import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

import fractal_engine as fe

from .base import GymSystem
from .making import is_wrapped, make

if TYPE_CHECKING:
    from .task import Task

_DERIVED_UNIT = 1024.0
"""Forces and the like move this much more than positions do, so displacements count them less."""


def is_stock_mujoco(env: Any) -> bool:
    """Whether an environment, made by its id, is one of Gymnasium's MuJoCo classes, unwrapped."""
    is_stock = type(env.unwrapped).__module__.startswith("gymnasium.envs.mujoco.")
    return is_stock and not is_wrapped(env)


@attrs.frozen(eq=False)
class MuJoCo(GymSystem):
    """One of Gymnasium's MuJoCo environments, stepped in batches from its exact state.

    The state is all that MuJoCo needs to repeat a step bit for bit, and is not the observation. A
    cost reads that through the system, and compiles:

        @attrs.frozen
        class Upright(fe.Cost):
            system: MuJoCo

            def __call__(self, state, action, next_state):
                action = self.system.applied(action)
                return 1.25 - self.system.observe(state)[0] + 0.001 * action @ action

    `Reward(system)` is the environment's own reward. `start` is the model at rest, without reset
    noise, and `reset(seed)` is Gymnasium's start. A simulation that blows up gets a state of NaN.

    Attributes:
        env_id: Such as "Hopper-v5".
        terminate: Whether an episode ends where the environment says so, as when the hopper falls.
        clip_actions: Whether `applied` clips to the action space. MuJoCo limits the motors in any
            case, so this decides what a cost charges for.
        options: For `gymnasium.make`, such as `xml_file` for a model of your own.
        digest: Of the model and of MuJoCo's version, on which the last bits depend.
    """

    env_id: str = "Hopper-v5"
    terminate: bool = attrs.field(default=True, kw_only=True)
    clip_actions: bool = attrs.field(default=True, kw_only=True)
    options: Mapping[str, Any] = attrs.field(factory=dict, converter=dict, kw_only=True)
    digest: str = attrs.field(init=False)

    thread_safe = True

    def __attrs_post_init__(self) -> None:
        object.__setattr__(self, "digest", self._task.digest)

    @functools.cached_property
    def made(self) -> Any:
        return make(self.env_id, self.options)

    @functools.cached_property
    def _task(self) -> "Task":
        if not is_stock_mujoco(self.made):
            raise fe.InputError(
                f"{self.env_id} is not one of Gymnasium's own MuJoCo environments: use Environment"
            )
        from .task import Task

        return Task(self.made.unwrapped)

    @functools.cached_property
    def _coordinates(self) -> tuple[fe.Array, fe.Array]:
        """The part of the state that the next one depends on, and the unit of each number."""
        places = self._task.physics.places
        names = ["qpos", "qvel", "act", *self._task.observed]
        indices = np.concatenate([places[name].ravel() for name in names])
        return indices, np.where(indices < self._task.physics.core, 1.0, _DERIVED_UNIT)

    @functools.cached_property
    def _bounds(self) -> tuple[fe.Array, fe.Array]:
        space = self._task.env.action_space
        return space.low.astype(float), space.high.astype(float)

    @property
    def dt(self) -> float:
        return float(self._task.env.dt)

    @property
    def start(self) -> fe.Array:
        return self._task.start

    def reset(self, seed: int) -> fe.Array:
        return self._task.reset(seed)

    def applied(self, action: fe.Array) -> fe.Array:
        """The action as the environment receives it."""
        low, high = self._bounds
        return np.minimum(np.maximum(action, low), high) if self.clip_actions else action

    def step(self, state: fe.Array, action: fe.Array) -> fe.Array:
        following: fe.Array = self.step_batch(state[None], action[None])[0]
        return following

    def step_batch(self, states: fe.Array, actions: fe.Array) -> fe.Array:
        wanted = self._task.physics.size, len(self._bounds[0])
        if (states.shape[1], actions.shape[1]) != wanted:
            raise fe.InputError(
                "{} takes states of length {}, from `start` or `reset`, and actions of length {}"
                "".format(self.env_id, *wanted)
            )
        return self._task.physics.step(states, self.applied(actions))

    def observe(self, state: fe.Array) -> fe.Array:
        observation: fe.Array = self._task.observation(state)
        return observation

    def reward(self, state: fe.Array, action: fe.Array, next_state: fe.Array) -> Any:
        return self._task.outcome(state, self.applied(action), next_state)[0]

    def done(self, state: fe.Array) -> Any:
        return self.terminate and self._task.outcome(state, np.zeros(self.action_size), state)[1]

    def difference(self, a: fe.Array, b: fe.Array) -> fe.Array:
        indices, units = self._coordinates
        displacement: fe.Array = (a[indices] - b[indices]) / units
        return displacement

    def displace(self, state: fe.Array, displacement: fe.Array) -> fe.Array:
        indices, units = self._coordinates
        moved = state.copy()
        moved[indices] = state[indices] + displacement * units
        return moved
