"""Any torch module as a policy."""

import copy
import functools
import operator
import warnings
from collections.abc import Callable, Iterable
from typing import Any, Self, TypeAlias

import attrs
import numpy as np

import fractal_engine as fe

from .agent import Agent
from .network import OBSERVATION, Actor, Network, Value, packed, unpacked
from .operations import OPERATIONS

Forward: TypeAlias = str | Callable[[Any, Any], Any]

_TRIALS = 8


def _call(module: Any, forward: Forward, observations: Any) -> Any:
    if isinstance(forward, str):
        return operator.attrgetter(forward)(module)(observations)
    return forward(module, observations)


@attrs.frozen(eq=False)
class TorchModule(Actor):
    """A torch module that does not compile, run by torch in float64. `from_torch` makes one.

    It takes one observation at a time, since torch's last bits depend on the size of a batch.
    """

    module: Any = attrs.field(repr=False)
    forward: Forward

    @classmethod
    def example(cls) -> Self:
        from torch import nn

        module = nn.Sequential(nn.Linear(2, 4), nn.Tanh(), nn.Linear(4, 1)).double()
        layout = {name: tuple(weights.shape) for name, weights in module.named_parameters()}
        return cls((2,), layout, module.requires_grad_(False), "__call__")

    @functools.cached_property
    def _working(self) -> tuple[Any, fe.Array]:
        """A copy of the module, and the array that its parameters are views of."""
        import torch

        module, theta = copy.deepcopy(self.module), np.zeros(self.size)
        for name, part in unpacked(theta, self.layout).items():
            module.get_parameter(name).data = torch.from_numpy(part)
        return module, theta

    def act(self, theta: fe.Array, observation: fe.Array) -> fe.Array:
        action: fe.Array = self.act_batch(theta[None], observation[None])[0]
        return action

    def act_batch(self, thetas: fe.Array, observations: fe.Array) -> fe.Array:
        import torch

        from .recording import InFloat64, quietly

        module, weights = self._working
        actions = []
        with quietly(InFloat64()):
            for theta, observation in zip(thetas, observations, strict=True):
                weights[:] = theta
                action = _call(module, self.forward, torch.tensor(self._batch_of(observation)))
                actions.append(action.numpy().flatten())
        return np.array(actions, float)


def from_torch(
    module: Any,
    observations: int | tuple[int, ...],
    *,
    forward: Forward = "__call__",
    parameters: str | Iterable[str] | None = None,
    gamma: float = 0.99,
) -> Agent:
    """A float64 copy of a torch module as it is now, in evaluation mode. The module is not changed.

    A feed-forward network becomes a `Network`, which compiles, after a check against torch itself.
    Anything else becomes a `TorchModule`, and a `Notice` says why.

    Args:
        observations: The length of one observation, or its shape.
        forward: What gives the action without noise, for a batch of observations: the name of a
            method or a submodule, such as "actor_mean", or a function of the module and the batch.
        parameters: The names of the parameters, or of the submodules, that form θ. By default, all
            that the action depends on, which leaves out a critic.
    """
    try:
        import torch
    except ModuleNotFoundError:
        raise fe.InputError("torch is not installed: pip install 'fractal-engine[torch]'") from None
    from .recording import InFloat64, Recorder, quietly

    if not isinstance(module, torch.nn.Module):
        raise fe.InputError(f"module must be a torch.nn.Module, not {module!r:.80}")
    title = type(module).__name__
    inputs = tuple(fe.whole_number(n, "observations") for n in np.ravel(observations).tolist())
    with InFloat64():
        module = copy.deepcopy(module)
    module = module.cpu().double().eval().requires_grad_(False)
    module.zero_grad()
    named = dict(module.named_parameters())

    example = torch.tensor(np.random.default_rng(0).normal(size=(1, *inputs)))
    recorder = Recorder(named | {OBSERVATION: example})
    try:
        with quietly(recorder):
            action = _call(module, forward, example)
    except Exception as error:
        raise fe.InputError(
            f"{title} fails on a batch of shape {tuple(example.shape)}: "
            f"{' '.join(str(error).split())}. Check `observations` and `forward`"
        ) from error
    if not isinstance(action, torch.Tensor):
        raise fe.InputError(
            f"{title} returns a {type(action).__name__}, not one tensor of actions: "
            "choose one, as with forward=lambda module, x: module(x)[0]"
        )
    result = recorder.symbol(action)
    needed = recorder.program.finish(result) if isinstance(result, Value) else set()
    read = [name for name in named if name in (recorder.touched if recorder.escape else needed)]
    # A branch that the example did not take may read any of the others.
    chosen = _chosen(parameters, list(named) if recorder.escape else read, title)

    weights = {name: parameter.numpy().copy() for name, parameter in named.items()}
    layout = {name: weights[name].shape for name in chosen}
    theta = packed(weights[name] for name in chosen)
    fixed = {name: weights[name] for name in read if name not in chosen}
    reference = TorchModule(inputs, layout, module, forward)
    network = Network(inputs, layout, recorder.program, fixed)
    obstacle = _obstacle(network, reference, theta, recorder.escape)
    if obstacle:
        message = f"{title} runs through torch, which is far slower than compiled: {obstacle}."
        warnings.warn(message, fe.Notice, stacklevel=2)
    return Agent(reference if obstacle else network, theta, fe.discount(gamma))


def _chosen(wanted: str | Iterable[str] | None, names: list[str], title: str) -> list[str]:
    if not names:
        raise fe.InputError(
            f"the action depends on no parameter of {title}: `forward` must use the module that "
            "it is handed"
        )
    if wanted is None:
        return names
    chosen: set[str] = set()
    for prefix in ([wanted] if isinstance(wanted, str) else list(wanted)) or [""]:
        found = {name for name in names if f"{name}.".startswith(f"{prefix}.")}
        if not found:
            raise fe.InputError(
                f"the action depends on no parameter {prefix!r}, but on {', '.join(names)}"
            )
        chosen |= found
    return [name for name in names if name in chosen]


def _obstacle(
    network: Network, reference: TorchModule, theta: fe.Array, escape: str | None
) -> str | None:
    """Why `network` cannot stand for `reference`, if it cannot."""
    rng = np.random.default_rng(1)
    thetas = theta + rng.normal(0, 0.1, (_TRIALS, len(theta)))
    scales = np.geomspace(0.1, 10, _TRIALS)[:, None]
    observations = scales * rng.normal(size=(_TRIALS, int(np.prod(network.inputs))))
    expected = reference.act_batch(thetas, observations)
    backwards = reference.act_batch(thetas[::-1], observations[::-1])[::-1]
    if not np.array_equal(expected, backwards, equal_nan=True):
        raise fe.InputError(
            f"{type(reference.module).__name__} gives different actions for the same observation: "
            "make `forward` give the mean action, without noise or memory"
        )
    if escape:
        return f"it takes values out of tensors, by {escape}"
    for step in network.program.steps.values():
        if step.operation not in OPERATIONS:
            return f"{step.operation} is not among the operations that compile"
    try:
        with np.errstate(all="ignore"):
            found = np.array(list(map(network.act, thetas, observations)))
    except (TypeError, ValueError, IndexError) as error:
        return f"an operation is used in a way that does not compile ({error})"
    if found.shape == expected.shape and np.allclose(found, expected, 1e-7, 1e-7, equal_nan=True):
        return None
    return "its recorded operations do not give its actions"
