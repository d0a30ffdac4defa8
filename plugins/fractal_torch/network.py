"""A feed-forward network as a list of NumPy operations, which needs no torch and compiles."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

import attrs
import numpy as np

import fractal_engine as fe

from .operations import OPERATIONS

Layout: TypeAlias = dict[str, tuple[int, ...]]
"""The shape of each parameter by its name, in the order in which they lie in θ, each row by row."""

OBSERVATION = ""


@attrs.frozen
class Value:
    """In a program: a parameter by its name, the observation, or a step's result by its number."""

    key: str | int


class Step(NamedTuple):
    operation: str
    arguments: tuple[Any, ...]
    options: dict[str, Any]


def nested(change: Callable[[Any], Any], item: Any) -> Any:
    """Applies `change` to whatever lies inside lists, tuples and dicts."""
    if isinstance(item, list | tuple):
        return (list if isinstance(item, list) else tuple)(nested(change, part) for part in item)
    if type(item) is dict:
        return {name: nested(change, part) for name, part in item.items()}
    return change(item)


def keys_in(item: Any) -> set[str | int]:
    """The key of each `Value` inside lists, tuples and dicts."""
    parts: list[Any] = []
    nested(parts.append, item)
    return {part.key for part in parts if isinstance(part, Value)}


class Program:
    """Steps by their number. The last one's result is the program's."""

    def __init__(self) -> None:
        self.steps: dict[int, Step] = {}

    def add(self, operation: str, /, *arguments: Any, **options: Any) -> Value:
        self.steps[len(self.steps)] = Step(operation, arguments, options)
        return Value(len(self.steps) - 1)

    def finish(self, result: Value) -> set[str | int]:
        """Ends on `result`, drops the steps that it does not need, and returns the keys it does."""
        needed = {self.add("reshape", result, -1).key}
        for key, step in reversed(self.steps.items()):
            if key in needed:
                needed |= keys_in(step)
        self.steps = {key: step for key, step in self.steps.items() if key in needed}
        return needed

    def run(self, given: Mapping[str, Any]) -> Any:
        values: dict[str | int, Any] = {**given}  # type: ignore[dict-item]
        for key, step in self.steps.items():
            operation, arguments, options = nested(
                lambda item: values[item.key] if isinstance(item, Value) else item, step
            )
            values[key] = OPERATIONS[operation](*arguments, **options)
        return values[key]


def unpacked(theta: Any, layout: Layout) -> dict[str, Any]:
    """Each parameter, as a view of θ."""
    parts, first = {}, 0
    for name, shape in layout.items():
        parts[name] = theta[first : (first := first + math.prod(shape))].reshape(shape)
    return parts


def packed(parameters: Iterable[fe.Array]) -> fe.Array:
    """θ, from the parameters in their order."""
    return fe.frozen_array(np.concatenate([part.ravel() for part in parameters]), "the weights")


@attrs.frozen(eq=False)
class Actor(fe.Policy):
    """A policy whose θ is made of named arrays.

    Attributes:
        inputs: The shape of one observation. The network sees it as a batch of one.
    """

    inputs: tuple[int, ...]
    layout: Layout

    @property
    def size(self) -> int:
        return sum(map(math.prod, self.layout.values()))

    def _batch_of(self, observation: fe.Array) -> fe.Array:
        if len(observation) != math.prod(self.inputs):
            raise fe.InputError(
                f"it takes {math.prod(self.inputs)} observations, "
                f"but the system gives {len(observation)}"
            )
        return observation.reshape(1, *self.inputs)


@attrs.frozen(eq=False)
class Network(Actor):
    """A torch module or a checkpoint's actor, compiled. `from_torch` and `load` make one.

    Attributes:
        fixed: The parameters that are not part of θ.
    """

    program: Program = attrs.field(repr=False)
    fixed: dict[str, fe.Array] = attrs.field(factory=dict, repr=False)

    @classmethod
    def example(cls) -> fe.Policy:
        program = Program()
        hidden = program.add("tanh", program.add("linear", Value(OBSERVATION), Value("first")))
        program.finish(program.add("linear", hidden, Value("last")))
        return cls((2,), {"first": (4, 2), "last": (1, 4)}, program)

    def act(self, theta: fe.Array, observation: fe.Array) -> fe.Array:
        given = self.fixed | unpacked(theta, self.layout)
        action: fe.Array = self.program.run(given | {OBSERVATION: self._batch_of(observation)})
        return action
