"""Stable-Baselines3 checkpoints as agents, without torch and without running their code."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, Any

import attrs
import numpy as np

import fractal_engine as fe
from fractal_gym import Categorical, GymSystem, Source, system_for

from .agent import Agent
from .inert import array, name_of
from .network import OBSERVATION, Network, Program, Value, packed
from .operations import ACTIVATIONS
from .saved import OTHERWISE, Saved, reading
from .statistics import Statistics, find_statistics

KIND = "a Stable-Baselines3 checkpoint"


@attrs.frozen(eq=False, kw_only=True)
class Checkpoint(Agent):
    """An agent that acts as `predict(deterministic=True)` does. θ is the weights of its mean.

    Attributes:
        timesteps: How long it had been trained.
        statistics: The file of VecNormalize's statistics, or "none needed" or "none applied".
    """

    timesteps: int
    statistics: str


@attrs.frozen
class _Family:
    """Where a policy class keeps its hidden layers and its last one, and its usual activation."""

    hidden: str
    last: str
    activation: str


_ON_POLICY = _Family("mlp_extractor.policy_net.", "action_net.", "Tanh")
_FAMILIES = {
    "stable_baselines3.common.policies.ActorCriticPolicy": _ON_POLICY,
    "stable_baselines3.sac.policies.SACPolicy": _Family("actor.latent_pi.", "actor.mu.", "ReLU"),
    "stable_baselines3.td3.policies.TD3Policy": _Family("actor.mu.", "actor.mu.", "ReLU"),
}


def checkpoint_files(names: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """Each file once, for names of files, with or without .zip, and of folders that hold some."""
    files: list[Path] = []
    for name in names:
        path, zipped = Path(name).expanduser(), Path(f"{os.fspath(name)}.zip").expanduser()
        inside = sorted(path.glob("[!.]*.zip")) if path.is_dir() else []
        found = inside or [each for each in (path, zipped) if each.is_file()][:1]
        if not found:
            lack = "holds no .zip file" if path.is_dir() else "does not exist"
            raise fe.InputError(f"{path} {lack}: give the zips that model.save() wrote")
        files += found
    return list({file.resolve(): file for file in files}.values())


def load(
    path: str | os.PathLike[str],
    env: Source | GymSystem,
    *,
    statistics: str | os.PathLike[str] | None = None,
) -> Checkpoint:
    """A checkpoint of PPO, A2C, SAC, TD3 or DDPG with an MlpPolicy, trained on `env`.

    `statistics` is a file that `VecNormalize.save` wrote, or "none". By default it is looked for
    beside the checkpoint.
    """
    file, *others = checkpoint_files([path])
    if others:
        raise fe.InputError(f"{path} holds {1 + len(others)} checkpoints: name one of them")
    system = system_for(env)

    def chosen(saved: Saved, on_policy: bool) -> tuple[Statistics | None, str]:
        if statistics is None:
            return find_statistics(file, saved, on_policy)
        if statistics == "none":
            return None, "none applied"
        return Statistics.read(Path(statistics).expanduser()), os.fspath(statistics)

    with reading(file, KIND), file.open("rb") as stream:
        return read(stream, system, chosen)


def read(
    stream: IO[bytes],
    system: GymSystem,
    statistics_for: Callable[[Saved, bool], tuple[Statistics | None, str]],
) -> Checkpoint:
    """The checkpoint in an open zip. `statistics_for` is told whether it is on-policy."""
    saved = Saved(stream)
    kind = saved["policy_class"]
    family = _FAMILIES.get(f"{kind.module}.{name_of(kind)}")
    if family is None:
        raise fe.InputError(
            f"{name_of(kind)} is not supported, only the MlpPolicy of PPO, A2C, SAC, TD3 and "
            f"DDPG: {OTHERWISE}"
        )
    saved.check_spaces(system.made)
    options = saved["policy_kwargs"]
    if type(options) is not dict:
        raise fe.InputError(f"policy_kwargs in a {name_of(options)} are not supported: {OTHERWISE}")
    activation = _activation(options, family)
    statistics, source = statistics_for(saved, family is _ON_POLICY)
    inputs = system.observation_size
    if statistics and statistics.mean.shape != (inputs,):
        raise fe.InputError(f"{source} is for {len(statistics.mean)} observations, not {inputs}")

    weights = saved.weights(family.hidden, family.last, "mlp_extractor.shared_net.")
    program, signal = Program(), Value(OBSERVATION)
    if statistics:
        signal = program.add("div", program.add("sub", signal, statistics.mean), statistics.scale)
        signal = program.add("clip", signal, -statistics.limit, statistics.limit)
    names = []
    for depth, layer in enumerate(_layers(weights, family)):
        names += [f"{layer}weight", f"{layer}bias"]
        signal = program.add(activation, signal) if depth else signal
        signal = program.add("linear", signal, *map(Value, names[-2:]))
    if strange := weights.keys() - names:
        raise fe.InputError(f"its layer {min(strange)} is not supported: {OTHERWISE}")
    space = system.made.action_space
    program.finish(_bounded(program, signal, space, family, options, bool(saved["use_sde"])))

    network = Network((inputs,), {name: weights[name].shape for name in names}, program)
    checkpoint = Checkpoint(
        network if space.shape else Categorical(network),
        packed(weights[name] for name in names),
        fe.discount(float(array(saved["gamma"]))),
        timesteps=int(array(saved["num_timesteps"])),
        statistics=source,
    )
    checkpoint.act(np.zeros(inputs))  # Layers that do not fit each other fail here.
    return checkpoint


def _activation(options: dict[str, Any], family: _Family) -> str:
    for option, home, known in (
        ("features_extractor_class", "stable_baselines3.", ["FlattenExtractor"]),
        ("activation_fn", "torch.nn.", ACTIVATIONS),
    ):
        given = options.get(option)
        if given is not None and not (name_of(given) in known and given.module.startswith(home)):
            raise fe.InputError(f"{option}={name_of(given)} is not supported: {OTHERWISE}")
    given = options.get("activation_fn")
    return ACTIVATIONS[family.activation if given is None else name_of(given)]


def _layers(weights: dict[str, fe.Array], family: _Family) -> list[str]:
    """The start of each linear layer's names, from the observation to the action."""
    layers = []
    for prefix in dict.fromkeys((family.hidden, family.last)):
        found = (re.fullmatch(rf"{re.escape(prefix)}(\d+\.)?weight", name) for name in weights)
        numbers = sorted((each[1] or "" for each in found if each), key=lambda n: (len(n), n))
        layers += [prefix + number for number in numbers]
    return layers


def _bounded(
    program: Program, mean: Value, space: Any, family: _Family, options: dict[str, Any], sde: bool
) -> Value:
    """From the last layer's output to the action that the environment is given."""
    if not space.shape:
        return mean
    low, high = (bound.astype(float).ravel() for bound in (space.low, space.high))
    if family is _ON_POLICY and not options.get("squash_output"):
        return program.add("clip", mean, low, high)
    limit = float(array(options.get("clip_mean", 2.0)))
    if family is not _ON_POLICY and sde and limit > 0:
        mean = program.add("clip", mean, -limit, limit)
    squashed = program.add("mul", program.add("tanh", mean), (high - low) / 2)
    return program.add("add", squashed, (high + low) / 2)
