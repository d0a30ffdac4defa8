"""The compiler's entry: a loop body, written for one rollout, run for many."""

import contextlib
import functools
import math
import threading
import types
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import attrs
import numpy as np

from ..arrays import Array
from ..errors import InputError
from . import derivatives
from .blocks import PADDING
from .elementary import MODERATE
from .graph import WIDE, Graph, Node
from .kernel import Batched, Kernel, best_lanes
from .program import RISK, RUNNING, Program, low_name
from .traced import Traced, elementwise, lift, lift_all

Shape = tuple[int, ...]

_COMPILING = threading.RLock()
_forced_lanes: int | None = None


@attrs.frozen
class Update:
    """What one step of a loop does.

    Attributes:
        carry: The next value of each variable that changes.
        record: Values to keep at every step, under names of their own.
        stop: If true, this step is the row's last. Its later records are NaN.
    """

    carry: Mapping[str, Any]
    record: Mapping[str, Any] = attrs.Factory(dict)
    stop: Any = False


@contextlib.contextmanager
def vector_width(lanes: int) -> Iterator[None]:
    """Makes this process's kernels run this many rollouts side by side. No result changes."""
    global _forced_lanes
    before, _forced_lanes = _forced_lanes, lanes
    try:
        yield
    finally:
        _forced_lanes = before


@attrs.frozen
class _Variants:
    """The kernels of one structure of program, compiled as they are needed."""

    structure: tuple[object, ...]
    program: Program = attrs.field(eq=False)
    kernels: dict[Any, Kernel] = attrs.field(eq=False, factory=dict)

    def kernel(self, extended: bool, careful: bool, lanes: int | None, few_rows: bool) -> Kernel:
        key = extended, careful, lanes, few_rows
        if key not in self.kernels:
            with _COMPILING:
                if key not in self.kernels:
                    lowered = self.program.lowered(extended, careful)
                    lanes = lanes or best_lanes(lowered, few_rows, extended)
                    self.kernels[key] = Kernel(lowered, lanes)
        return self.kernels[key]


@functools.lru_cache(maxsize=256)
def _shared(variants: _Variants) -> _Variants:
    return variants


class Scan:
    """A traced loop. `body` takes a namespace of the variables, with these shapes."""

    def __init__(self, body: Callable[[Any], Update], shapes: Mapping[str, Shape]) -> None:
        graph = Graph()
        variables = {
            name: Traced(graph, graph.variable(name, math.prod(shape)).reshape(shape))
            for name, shape in shapes.items()
        }
        update = body(types.SimpleNamespace(**{n: v.copy() for n, v in variables.items()}))
        records = {name: lift(graph, value) for name, value in update.record.items()}
        self.shapes = dict(shapes) | {name: value.shape for name, value in records.items()}
        program, constants = _program(graph, variables, update).without_constants()
        self._constants = np.concatenate([constants, np.zeros(PADDING)])
        with _COMPILING:
            self._variants = _shared(_Variants(program.structure(), program))
        self._calls = [node.value for node in program.nodes if node.op == "call"]

    def __call__(
        self,
        steps: int,
        variables: Mapping[str, Array],
        methods: Mapping[str, Batched] = types.MappingProxyType({}),
        *,
        extended: bool = False,
        ordered: bool = False,
        few_rows: bool = False,
    ) -> dict[str, Array]:
        """The carried variables' last values, `(rows, ...)`, and records, `(rows, steps, ...)`.

        A variable's first axis is the rows, or has length 1 if they share it. With `extended`, each
        value has a low half under `low_name`. With `ordered`, rows run one after the other.
        """
        if extended and self._calls:
            raise InputError(f"extended precision needs {self._calls[0]} to be compiled")
        rows = max(map(len, variables.values()))
        flat = {name: value.reshape(len(value), -1) for name, value in variables.items()}
        lanes = 1 if ordered else _forced_lanes
        kernel = self._variants.kernel(extended, bool(self._calls), lanes, few_rows)
        last, records = kernel.run(flat, self._constants, methods, rows, steps)
        results = last | records
        if RISK in last and (last[RISK] > MODERATE).any():
            # The rare rows that met a huge argument run again, with the slow forms of functions.
            (again,) = np.nonzero(last[RISK][:, 0] > MODERATE)
            flat = {name: v if len(v) == 1 else v[again] for name, v in flat.items()}
            kernel = self._variants.kernel(extended, True, lanes, few_rows)
            for part in kernel.run(flat, self._constants, methods, len(again), steps):
                for name, value in part.items():
                    results[name][again] = value
        return {
            each: results[each].reshape(results[each].shape[:-1] + shape)
            for name, shape in self.shapes.items()
            for each in ((name, low_name(name)) if extended else (name,))
            if each in results
        }


def _inputs(variable: Traced) -> list[Node]:
    nodes = [variable.graph.gather(variable.ids)] if variable.size >= WIDE else variable.scalars
    if any(node.op != "input" for node in nodes):
        raise TypeError("a derivative can only be taken by a whole variable of the loop")
    return nodes


def _pairs(variable: Traced, value: Any) -> dict[Node, Node]:
    """The variable's input nodes, each with its part of `value`."""
    new = variable.like(np.broadcast_to(lift(variable.graph, value).ids, variable.shape))
    parts = [variable.graph.gather(new.ids)] if variable.size >= WIDE else new.scalars
    return dict(zip(_inputs(variable), parts, strict=True))


def _program(graph: Graph, variables: dict[str, Traced], update: Update) -> Program:
    updates: dict[Node, Node] = {}
    for name, value in update.carry.items():
        updates |= _pairs(variables[name], value)
    records = {name: graph.gather(lift(graph, value).ids) for name, value in update.record.items()}
    running = graph.make("input", (), (RUNNING, 0))
    (stop,) = lift(graph, update.stop).scalars
    if stop.number == 0:
        return Program(graph, updates | {running: running}, records)
    return Program(
        graph,
        {old: running.select(new, old) for old, new in updates.items()}
        | {running: running & stop.equals(0)},
        {name: running.select(node, math.nan) for name, node in records.items()},
    )


def tangent(output: Any, *directions: tuple[Any, Any]) -> Any:
    """In a loop's body: the change in `output` when each `(variable, direction)` moves that way."""
    traced = lift_all(output, directions[0][0])[0]
    seeds: dict[Node, Node] = {}
    for variable, direction in directions:
        seeds |= _pairs(variable, direction)
    return Traced.of(derivatives.forward(traced.graph.gather(traced.ids), seeds), traced.shape)


def gradient(output: Any, variable: Any) -> Any:
    """In a loop's body: the derivative of the scalar `output` by one of the loop's variables."""
    (scalar,) = lift(variable.graph, output).scalars
    parts = derivatives.reverse(scalar, _inputs(variable))
    return variable.like(np.concatenate([part.ids for part in parts]).reshape(variable.shape))


def held(value: Any) -> Any:
    """In a loop's body: `value`, as a constant to `tangent` and `gradient`."""
    return elementwise(lambda node: node.apply("hold"), value)
