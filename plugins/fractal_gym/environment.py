"""Any Gymnasium environment, run as it is."""

import copy
import dataclasses
import functools
import hashlib
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

import fractal_engine as fe

from .base import GymSystem
from .making import Source, is_wrapped, layers_of, make, name_of

_STEPS, _SEED, _REWARD, _ENDED, _ACTION = range(5)
_TRIAL_STEPS = 50


@attrs.define
class _Episode:
    """An environment, and the state that it is in."""

    env: Any
    state: fe.Array | None = None


@attrs.frozen(eq=False)
class Environment(GymSystem):
    """Any Gymnasium environment, wrappers and all, stepped by its own code.

    It is only ever reset and stepped, so J and its roughness can be measured, and λ cannot. The
    state is a record of the latest step: its number, the seed, the reward, whether the episode has
    ended, the action, and the flattened observation. Starts come from `reset(seed)`.

    Attributes:
        source: An id, or a function that makes the environment.
        options: For `gymnasium.make`, or for that function.
        clip_actions: Whether actions are clipped to the action space, as Stable-Baselines3 does.
        classes: Of the wrappers and the environment, so that a change to their code is noticed.
        digest: Of a short trial episode, so that a change to their settings is noticed.
    """

    source: Source
    options: Mapping[str, Any] = attrs.field(factory=dict, converter=dict, kw_only=True)
    clip_actions: bool = attrs.field(default=True, kw_only=True)
    classes: tuple[type, ...] = attrs.field(init=False)
    digest: str = attrs.field(init=False)
    _maker: Source = attrs.field(init=False, repr=False)
    _time_limit: int | None = attrs.field(init=False, repr=False)

    restorable = False

    @classmethod
    def example(cls) -> fe.Problem:
        return cls("FrozenLake-v1")._under_a_random_policy()

    def __attrs_post_init__(self) -> None:
        env = make(self.source, self.options)
        _check_spaces(env, name_of(self.source))
        limits = [vars(layer).get("_max_episode_steps") for layer in layers_of(env)]
        found = {
            "classes": tuple(map(type, layers_of(env))),
            "_maker": _portable(env) if isinstance(self.source, str) else self.source,
            "_time_limit": min(filter(None, limits), default=None),
        }
        for name, value in found.items():
            object.__setattr__(self, name, value)
        env.close()
        same_start = np.array_equal(self.reset(0), self.reset(0))
        object.__setattr__(self, "digest", same_start and self._trial())
        if not same_start or self._trial() != self.digest:
            raise fe.InputError(
                f"{name_of(self.source)} does not repeat itself after reset(seed=0), so J would be "
                "noise: draw from self.np_random, and freeze wrappers that keep running statistics"
            )

    def _trial(self) -> str:
        space = copy.deepcopy(self.made.action_space)
        space.seed(0)
        states = [self.reset(0)]
        while len(states) <= _TRIAL_STEPS and not self.done(states[-1]):
            action = np.ravel(space.sample()) - self._first_choice
            states.append(self.step(states[-1], action.astype(float)))
        return hashlib.sha256(np.array(states).tobytes()).hexdigest()[:16]

    @functools.cached_property
    def _episode(self) -> _Episode:
        return _Episode(make(self._maker, {} if isinstance(self.source, str) else self.options))

    @functools.cached_property
    def _space(self) -> Any:
        return self.made.action_space

    @functools.cached_property
    def _first_choice(self) -> Any:
        return np.ravel(getattr(self._space, "start", 0))

    @functools.cached_property
    def _flatten(self) -> Any:
        from gymnasium.spaces import flatten

        space = self.made.observation_space
        return functools.partial(flatten.dispatch(type(space)), space)

    @property
    def made(self) -> Any:
        return self._episode.env

    @property
    def time_limit(self) -> int | None:
        return self._time_limit

    def reset(self, seed: int) -> fe.Array:
        seed = fe.whole_number(seed, "seed", least=0, most=2**53)
        self._episode.state = None
        observation, _ = self.made.reset(seed=seed)
        return np.concatenate(
            [(0, seed, 0, 0), np.zeros(self.action_size), self._flatten(observation)]
        )

    def step(self, state: fe.Array, action: fe.Array) -> fe.Array:
        episode, seed = self._episode, state[_SEED]
        if not np.isfinite(action).all():
            return np.full(len(state), np.nan)
        if state[_STEPS] == 0:
            known = self.reset(int(seed)) if seed >= 0 else None
        else:
            known = episode.state
        if known is None or known.tobytes() != state.tobytes():
            raise fe.InputError(
                f"{name_of(self.source)} cannot be put into a given state: it starts from "
                "`system.reset(seed)`, which must repeat itself, and goes on from its latest step"
            )
        applied = self._applied(action)
        observation, reward, terminated, truncated, _ = episode.env.step(
            applied.reshape(self._space.shape).copy() if self._space.shape else applied.item()
        )
        record = state[_STEPS] + 1, seed, np.asarray(reward).item(), bool(terminated or truncated)
        # The action is kept so that the engine sees if it has been rounded to float32.
        episode.state = np.concatenate([record, applied, self._flatten(observation)])
        return episode.state.copy()

    def _applied(self, action: fe.Array) -> fe.Array:
        space = self._space
        if len(action) != self.action_size:
            raise fe.InputError(f"an action in {space} has length {self.action_size}")
        if space.dtype.kind == "f":
            if self.clip_actions:
                action = np.minimum(np.maximum(action, space.low.ravel()), space.high.ravel())
            return action.astype(space.dtype)
        applied: fe.Array = (action + self._first_choice).astype(space.dtype)
        if (action % 1).any() or applied.reshape(space.shape) not in space:
            raise fe.InputError(f"{action} is no action in {space}: wrap the policy in Categorical")
        return applied

    def observe(self, state: fe.Array) -> fe.Array:
        return state[_ACTION + self.action_size :]

    def reward(self, state: fe.Array, action: fe.Array, next_state: fe.Array) -> Any:
        return next_state[_REWARD]

    def done(self, state: fe.Array) -> Any:
        return state[_ENDED] != 0


def _check_spaces(env: Any, name: str) -> None:
    if not env.observation_space.is_np_flattenable:
        raise fe.InputError(f"{name} has observations of no fixed size: {env.observation_space}")
    if env.action_space.shape is None:
        raise fe.InputError(
            f"{name} has actions in a {type(env.action_space).__name__} space: "
            "wrap it so that they are one array"
        )


def _portable(env: Any) -> Source:
    """What makes this environment in a process where its id is not registered."""
    import gymnasium

    spec = env.spec
    entry = spec.entry_point
    spec = dataclasses.replace(
        spec,
        entry_point=gymnasium.envs.registration.load_env_creator(entry)
        if isinstance(entry, str)
        else entry,
        # The horizon ends an episode, unless a wrapper might read the limit.
        max_episode_steps=spec.max_episode_steps if is_wrapped(env) else None,
    )
    return functools.partial(gymnasium.make, spec)
