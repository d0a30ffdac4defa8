"""Forward and reverse derivatives of a graph, from one table.

A rule takes a node and its arguments, and gives for each argument the linear map from its change to
the node's. An elementwise map is its own transpose, so the table serves both directions.
"""

import functools
import operator
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from ..arrays import Array
from .graph import Graph, Node, Operand, ancestors, fma, unit_sign
from .operations import TRUTHS
from .series import LOG2_E, LOG10_E, TWO_OVER_ROOT_PI

Linear = Callable[[Node], Node]


class NotDifferentiable(TypeError):
    """A derivative was asked for through a method that runs as plain Python."""


def _times(slope: Operand) -> Linear:
    return lambda change: change * slope


def _steep(slope: Node) -> Linear:
    """For a slope that may be infinite, as that of √x at 0: no change still gives no change."""
    return lambda change: change.equals(0).select(0.0, change * slope)


def _same(change: Node) -> Node:
    return change


def _modulo(out: Node, x: Node, y: Node) -> list[Linear]:
    return [_same, _times(((out - x) / y).apply("rint"))]


def _power(out: Node, x: Node, y: Node) -> list[Linear]:
    by_base = y.equals(0).select(0.0, y * x.apply("power", y - 1))
    return [_steep(by_base), _steep(out.equals(0).select(0.0, out * x.apply("log")))]


_RULES: dict[str, Callable[..., Sequence[Linear | None]]] = {
    "add": lambda out, a, b: [_same, _same],
    "subtract": lambda out, a, b: [_same, operator.neg],
    "multiply": lambda out, a, b: [_times(b), _times(a)],
    "divide": lambda out, a, b: [lambda change: change / b, _times(-out / b)],
    "fma": lambda out, a, b, c: [_times(b), _times(a), _same],
    "negative": lambda out, x: [operator.neg],
    "absolute": lambda out, x: [_times(unit_sign(x))],
    "copysign": lambda out, x, y: [_times(unit_sign(x) * unit_sign(y)), None],
    "round32": lambda out, x: [_same],
    "fmod": _modulo,
    "remainder": _modulo,
    "sqrt": lambda out, x: [_steep(0.5 / out)],
    "cbrt": lambda out, x: [_steep(1 / (3 * out * out))],
    "hypot": lambda out, x, y: [_steep(x / out), _steep(y / out)],
    "power": _power,
    "exp": lambda out, x: [_times(out)],
    "expm1": lambda out, x: [_times(x.apply("exp"))],
    "log": lambda out, x: [_steep(1 / x)],
    "log2": lambda out, x: [_steep(LOG2_E[0] / x)],
    "log10": lambda out, x: [_steep(LOG10_E[0] / x)],
    "log1p": lambda out, x: [_steep(1 / (1 + x))],
    "sin": lambda out, x: [_times(x.apply("cos"))],
    "cos": lambda out, x: [_times(-x.apply("sin"))],
    "tan": lambda out, x: [_times(fma(out, out, 1.0))],
    "arcsin": lambda out, x: [_steep(1 / ((1 - x) * (1 + x)).apply("sqrt"))],
    "arccos": lambda out, x: [_steep(-1 / ((1 - x) * (1 + x)).apply("sqrt"))],
    "arctan2": lambda out, y, x: [_steep(x / (x * x + y * y)), _steep(-y / (x * x + y * y))],
    "sinh": lambda out, x: [_times(x.apply("cosh"))],
    "cosh": lambda out, x: [_times(x.apply("sinh"))],
    "tanh": lambda out, x: [_times(fma(-out, out, 1.0))],
    "arcsinh": lambda out, x: [_times(1 / x.apply("hypot", 1.0))],
    "arccosh": lambda out, x: [_steep(1 / ((x - 1) * (x + 1)).apply("sqrt"))],
    "arctanh": lambda out, x: [_steep(1 / ((1 - x) * (1 + x)))],
    "erf": lambda out, x: [_times(TWO_OVER_ROOT_PI[0] * (-x * x).apply("exp"))],
    "select": lambda out, condition, a, b: [
        None,
        lambda change: condition.select(change, 0.0),
        lambda change: condition.select(0.0, change),
    ],
}
_FLAT = TRUTHS | {"floor", "trunc", "rint", "hold", "uniform", "normal"}


def _moving(outputs: Sequence[Node], variables: Sequence[Node]) -> dict[Node, None]:
    """The nodes, in order, that change smoothly with `variables`."""
    moving = dict.fromkeys(variables)
    for node in ancestors(outputs):
        args = node.args[1:] if node.op == "select" else node.args
        if node.op not in _FLAT and any(arg in moving for arg in args):
            if node.op == "call":
                raise NotDifferentiable(f"{node.value} is not compiled, so has no derivative")
            moving[node] = None
    return moving


def _total(terms: Sequence[Node], like: Node) -> Node:
    return like.graph.broadcast(
        functools.reduce(operator.add, terms or [like.graph.zero]), like.size
    )


def forward(output: Node, seeds: dict[Node, Node]) -> Node:
    """The change in `output` when the inputs in `seeds` change as given."""
    graph, changes = output.graph, dict(seeds)

    def change(node: Node) -> Node:
        return changes.get(node) or graph.broadcast(graph.zero, node.size)

    for node in _moving([output], list(seeds)):
        if node.op == "gather":
            changes[node] = graph.rebuild(node, [change(arg) for arg in node.args])
        elif node.op == "select":
            changes[node] = _total([node.args[0].select(*map(change, node.args[1:]))], node)
        elif node.args:
            terms = zip(_forward_maps(node), node.args, strict=True)
            changes[node] = _total([f(changes[x]) for f, x in terms if f and x in changes], node)
    return change(output)


def _forward_maps(node: Node) -> Sequence[Linear | None]:
    if node.op != "dense":
        return _RULES[node.op](node, *node.args)
    weights, vector = node.args
    return [lambda dw: node.graph.dense(dw, vector), lambda dx: node.graph.dense(weights, dx)]


def _reverse_maps(node: Node) -> Sequence[Linear | None]:
    if node.op != "dense":
        return _RULES[node.op](node, *node.args)
    gather, (weights, vector) = node.graph.gather, node.args
    return [
        lambda dy: gather(np.repeat(dy.ids, vector.size)) * gather(np.tile(vector.ids, node.size)),
        lambda dy: node.graph.dense(gather(weights.ids.reshape(node.size, -1).T), dy),
    ]


def reverse(output: Node, variables: Sequence[Node]) -> list[Node]:
    """The derivative of the scalar `output` by each of the inputs `variables`."""
    graph = output.graph
    moving, certain = _moving([output], variables), _on_every_branch(output)
    # For each node, the (positions, ids) that its users hand back to it.
    owed: dict[Node, list[tuple[Array, Array]]] = defaultdict(list)
    owed[output].append((np.zeros(1, int), graph.literal(1.0).ids))
    for node in reversed(moving):
        if not node.args or node not in owed:
            continue
        adjoint = _collect(graph, node, owed[node])
        if node.op == "gather":
            which, positions = node.picks
            for slot, arg in enumerate(node.args):
                owed[arg].append((positions[which == slot], adjoint.ids[which == slot]))
            continue
        for linear, arg in zip(_reverse_maps(node), node.args, strict=True):
            if linear and arg in moving:
                share = linear(adjoint)
                if node not in certain and node.op != "dense" and share is not adjoint:
                    # A branch that was not taken may hold NaN, and still owes nothing.
                    share = adjoint.equals(0).select(0.0, share)
                ids = share.ids
                owed[arg].append((np.arange(ids.size) % (arg.size or 1), ids))
    return [_collect(graph, variable, owed[variable]) for variable in variables]


def _on_every_branch(output: Node) -> set[Node]:
    certain = {output}
    for node in reversed(ancestors([output])):
        if node in certain:
            certain.update(node.args[:1] if node.op == "select" else node.args)
    return certain


def _collect(graph: Graph, node: Node, parts: list[tuple[Array, Array]]) -> Node:
    """Adds up what is owed to a node, in as few layers as its most used element allows."""
    if not parts:
        return _total([], node)
    positions, ids = map(np.concatenate, zip(*parts, strict=True))
    layers = []
    while positions.size:
        unique, first = np.unique(positions, return_index=True)
        layer = np.zeros(node.size or 1, np.int64)
        layer[unique] = ids[first]
        layers.append(graph.shaped(layer, node.size))
        positions, ids = np.delete(positions, first), np.delete(ids, first)
    return _total(layers, node)
