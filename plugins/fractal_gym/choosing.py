"""From an environment's name to the best system for it, and to a problem."""

from collections.abc import Iterable, Mapping
from typing import Any

import fractal_engine as fe

from .base import GymSystem, Reward
from .classic import EQUIVALENTS
from .environment import Environment
from .making import Source, is_wrapped, make
from .simulated import MuJoCo, is_stock_mujoco


def system_for(env: Source | GymSystem, options: Mapping[str, Any] | None = None) -> GymSystem:
    """The fastest system that does what the environment does.

    That is a compiled equivalent for the id of an unmodified classic-control environment, `MuJoCo`
    for the id of one of Gymnasium's MuJoCo environments, and otherwise `Environment`. What a
    function makes always runs as it is, since the function may have changed anything.
    """
    if isinstance(env, GymSystem):
        return env
    options = options or {}
    if isinstance(env, str):
        made = make(env, options)
        made.close()
        if is_stock_mujoco(made):
            return MuJoCo(env, options=options)
        kind = type(made.unwrapped)
        name = f"{kind.__module__}.{kind.__name__}".removeprefix("gymnasium.envs.classic_control.")
        for equivalent in EQUIVALENTS:
            if name == equivalent.gymnasium_class and not (made.spec.kwargs or is_wrapped(made)):
                return equivalent(made.spec.max_episode_steps)
    return Environment(env, options=options)


def problem_for(
    env: Source | GymSystem,
    policy: fe.Policy,
    theta: Any,
    *,
    gamma: float = 0.99,
    horizon: int | None = None,
    seeds: int | Iterable[int] = 0,
    paths: int = 0,
) -> fe.Problem:
    """J = minus the discounted return, as a mean over the starts `reset(seed)` for these seeds.

    The horizon is by default the environment's time limit. With `paths` = 0, a stochastic policy
    acts without noise, as an agent does when it is evaluated.
    """
    system = system_for(env)
    starts = [
        system.reset(fe.whole_number(seed, "a seed", least=0, most=2**53))
        for seed in (seeds if isinstance(seeds, Iterable) else [seeds])
    ]
    horizon = system.time_limit if horizon is None else horizon
    return fe.Problem(system, policy, Reward(system), theta, starts, gamma, horizon, paths=paths)
