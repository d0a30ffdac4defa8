"""Records a function as a graph, by calling it with symbolic arrays, once for each way through."""

import threading
import traceback
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import attrs
import numpy as np

from ..arrays import Array
from ..errors import ENGINE
from .graph import Graph, Node, Untraceable, ancestors, evaluate, rewrite
from .standins import standing_in
from .traced import Traced, active, lift

MAX_PATHS = 256
MAX_BRANCHES = 40
MAX_NODES = 50_000

TRACING = threading.RLock()
"""Held while the user's globals hold stand-ins."""


@attrs.frozen(eq=False)
class Function:
    """A traced function from 1-D arrays, whose inputs are named by their position.

    Attributes:
        branches: Whether it has an `if` on its arguments.
        asserts: Whether it has an `assert` on them. Where that fails, its result is NaN.
    """

    output: Node
    shape: tuple[int, ...]
    branches: bool
    asserts: bool

    @property
    def recipe(self) -> list[tuple[str, Any]]:
        """Equal for two traces of a function that depends on its arguments alone."""
        return [(node.op, node.value) for node in self.output.graph.nodes]

    @property
    def operations(self) -> int:
        nodes = [node for node in ancestors([self.output]) if node.args and node.op != "gather"]
        return sum(node.args[0].size if node.op == "dense" else node.size or 1 for node in nodes)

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


def trace(
    function: Callable[..., Any], sizes: Sequence[int], homes: Iterable[dict[str, Any]]
) -> Function:
    """Traces a function of 1-D arrays. `homes` are the globals of the modules that it runs in.

    Where that fails in another module, such as a library's, it gets stand-ins too, and another try.
    """
    namespaces = {id(home): home for home in homes}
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
    active.branches = active.asserts = False
    try:
        args = [Traced(graph, graph.variable(str(i), size)) for i, size in enumerate(sizes)]
        result = merge_branches(function, *args)
    finally:
        active.graph = None
    return Function(graph.gather(result.ids), result.shape, active.branches, active.asserts)


def merge_branches(function: Callable[..., Any], *args: Any) -> Any:
    """Calls `function`. In a trace, it follows both sides of each `if` and joins them by selection.

    Wrapping an inner function in this keeps its branches from multiplying those of its caller.
    """
    graph = active.graph
    if graph is None:
        return function(*args)
    paths = 0

    def follow(decided: dict[Node, bool]) -> Traced | None:
        """The result, given the side taken at each of these conditions. None if an assert fails."""
        nonlocal paths
        paths += 1
        taken = dict(decided)

        def decide(condition: Node) -> bool:
            if len(taken) >= MAX_BRANCHES or paths > MAX_PATHS or len(graph.nodes) > MAX_NODES:
                raise Untraceable(
                    "it loops or branches on the state in too many ways; use np.where, np.clip or %"
                )
            active.branches = True
            return taken.setdefault(condition, True)

        active.decide = decide
        copies = [arg.copy() if isinstance(arg, Traced) else arg for arg in args]
        try:
            result = lift(graph, function(*copies))
        except AssertionError:
            if not taken:
                raise
            result, active.asserts = None, True
        while len(taken) > len(decided):
            condition, _ = taken.popitem()
            result = _either(condition, result, follow(taken | {condition: False}))
        return result

    outer = active.decide
    try:
        result = follow({})
    finally:
        active.decide = outer
    if result is None:
        raise AssertionError("an assert fails on every branch")
    if len(graph.nodes) > MAX_NODES:
        raise Untraceable(f"it unrolls to over {MAX_NODES:,} operations; use array operations")
    return result


def _either(condition: Node, if_true: Traced | None, if_false: Traced | None) -> Traced | None:
    if if_true is None and if_false is None:
        return None
    if if_true is not None and if_false is not None:
        if if_true.size != if_false.size:
            raise Untraceable("its branches give results of different shapes")
        if_false = if_false.reshape(if_true.shape)
    sides: list[Any] = [np.nan if side is None else side for side in (if_true, if_false)]
    return lift(condition.graph, np.where(Traced.of(condition), *sides))
