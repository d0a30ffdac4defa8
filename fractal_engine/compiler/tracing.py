"""Records a function as a graph, by calling it with symbolic arrays, once for each way through."""

import threading
import traceback
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

from ..arrays import Array
from ..errors import ENGINE
from . import functions, linalg, ufuncs  # noqa: F401  (they fill the tables of `traced`)
from .graph import Graph, Node, evaluate, rewrite
from .standins import standing_in
from .traced import Traced, Untraceable, active, lift

MAX_PATHS = 256
MAX_BRANCHES = 40
MAX_NODES = 50_000

TRACING = threading.RLock()
"""Held while the user's globals hold stand-ins."""


@attrs.frozen(eq=False)
class Function:
    """A traced function from 1-D arrays, whose inputs are named by their position."""

    output: Node
    shape: tuple[int, ...]

    def inline(self, graph: Graph, args: Sequence[Traced]) -> Traced:
        """Its result, as part of another graph."""

        def substitute(node: Node, _: list[Node]) -> Node | None:
            if node.op != "input":
                return None
            name, position = node.value
            return graph.shaped(args[int(name)].ids[position:][: node.size or 1], node.size)

        return Traced.of(rewrite(graph, [self.output], substitute)[0], self.shape)

    def evaluate(self, args: Sequence[Array]) -> Array:
        """Its flattened result for each row of `args`, by NumPy."""
        return evaluate(self.output, {str(position): arg for position, arg in enumerate(args)})


def trace(function: Callable[..., Any], sizes: Sequence[int], home: dict[str, Any]) -> Function:
    """Traces a function of 1-D arrays. `home` is the globals of the module that defines it.

    Where that fails in another module, such as a helper's, it gets stand-ins too, and another try.
    """
    namespaces = {id(home): home}
    with TRACING:
        while True:
            try:
                with standing_in(filter(_takes_stand_ins, namespaces.values())):
                    return _trace(function, sizes)
            except (Untraceable, Exception) as error:
                frames = traceback.walk_tb(error.__traceback__)
                visited = {id(frame.f_globals): frame.f_globals for frame, _ in frames}
                new = visited.keys() - namespaces.keys()
                if not any(_takes_stand_ins(visited[key]) for key in new):
                    raise
                namespaces |= visited


def _takes_stand_ins(namespace: dict[str, Any]) -> bool:
    package = namespace.get("__name__", "").partition(".")[0]
    is_engine = str(namespace.get("__file__")).startswith(ENGINE)
    return not is_engine and package not in ("numpy", "scipy", "torch", "contextlib", "functools")


def _trace(function: Callable[..., Any], sizes: Sequence[int]) -> Function:
    graph = active.graph = Graph()
    try:
        args = [Traced(graph, graph.variable(str(i), size)) for i, size in enumerate(sizes)]
        result = merge_branches(function, *args)
    finally:
        active.graph = None
    return Function(graph.gather(result.ids), result.shape)


def merge_branches(function: Callable[..., Any], *args: Any) -> Any:
    """Calls `function`. In a trace, it follows both sides of each `if` and joins them by selection.

    Wrapping an inner function in this keeps its branches from multiplying those of its caller.
    """
    graph = active.graph
    if graph is None:
        return function(*args)
    paths = 0

    def follow(decided: dict[Node, bool]) -> Traced:
        """The result, given the side that is taken at each of these conditions."""
        nonlocal paths
        paths += 1
        taken = dict(decided)

        def decide(condition: Node) -> bool:
            if len(taken) >= MAX_BRANCHES or paths > MAX_PATHS or len(graph.nodes) > MAX_NODES:
                raise Untraceable(
                    "it loops or branches on the state in too many ways; use np.where, np.clip or %"
                )
            return taken.setdefault(condition, True)

        active.decide = decide
        copies = [arg.copy() if isinstance(arg, Traced) else arg for arg in args]
        result = lift(graph, function(*copies))
        while len(taken) > len(decided):
            condition, _ = taken.popitem()
            other = follow(taken | {condition: False})
            if other.size != result.size:
                raise Untraceable("its branches give results of different shapes")
            other = other.reshape(result.shape)
            result = lift(graph, np.where(Traced.of(condition), result, other))
        return result

    outer = active.decide
    try:
        result = follow({})
    finally:
        active.decide = outer
    if len(graph.nodes) > MAX_NODES:
        raise Untraceable(f"it unrolls to over {MAX_NODES:,} operations; use array operations")
    return result
