"""One node type, shared when equal, and the rewriting that every pass is made of.

A node is a scalar (`size` 0) or a block of `size` numbers, and stands for that value in every
rollout. Elementwise operations broadcast scalars over blocks. Besides them there are:

    input    a variable of the loop
    const    a number of the user's, which a kernel reads at run time
    literal  a number of the compiler's, which is part of the code
    gather   chosen elements of other nodes
    dense    a matrix, row by row, times a vector
    call     a method that runs as plain Python

An element is known by an integer id, so NumPy can slice and join arrays of them.
"""

import math
import struct
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from ..arrays import Array
from .operations import COMMUTATIVE, MEANING, TRUTHS, compute

ELEMENT_BITS = 24
ELEMENT_MASK = (1 << ELEMENT_BITS) - 1
WIDE = 32
"""From this many elements on, an array is one block with a loop, not so many scalars."""

Operand: TypeAlias = "Node | float"


class Untraceable(BaseException):
    """The code cannot be compiled. The message says why, and how to write it instead.

    It is no `Exception`, so that the traced code's own `except` does not swallow it.
    """


def _operator(op: str, swap: bool = False) -> Callable[["Node", Operand], "Node"]:
    if swap:
        return lambda self, other: self.graph.apply(op, other, self)
    return lambda self, other: self.graph.apply(op, self, other)


class Node:
    """A value in a graph. Its arithmetic operators build more nodes."""

    __slots__ = ("args", "graph", "index", "number", "op", "size", "value")

    def __init__(self, graph: "Graph", op: str, args: tuple["Node", ...], value: Any, size: int):
        self.graph, self.op, self.args, self.value, self.size = graph, op, args, value, size
        self.index = len(graph.nodes)
        known = op in ("const", "literal") and not size
        self.number: float | None = struct.unpack("d", value)[0] if known else None

    @property
    def ids(self) -> Array:
        """The ids of its elements. Those of a gather are its sources' own."""
        if self.op == "gather":
            return self.pick_from(self.args)
        return np.arange(self.size or 1) + (self.index << ELEMENT_BITS)

    @property
    def picks(self) -> Array:
        """For a gather: which argument each element comes from, and from where in it."""
        return np.frombuffer(self.value, np.int64).reshape(2, -1)

    def pick_from(self, sources: Sequence["Node"]) -> Array:
        """The ids that this gather would hold if it read `sources`."""
        which, position = self.picks
        if len(sources) > 1:
            position = position + np.cumsum([0, *(source.size or 1 for source in sources)])[which]
        picked: Array = np.concatenate([source.ids for source in sources])[position]
        return picked

    def apply(self, op: str, *others: Operand) -> "Node":
        return self.graph.apply(op, self, *others)

    def select(self, if_true: Operand, if_false: Operand) -> "Node":
        return self.graph.apply("select", self, if_true, if_false)

    __add__, __radd__ = _operator("add"), _operator("add", swap=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", swap=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", swap=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", swap=True)
    __lt__, __gt__ = _operator("less"), _operator("less", swap=True)
    __le__, __ge__ = _operator("less_equal"), _operator("less_equal", swap=True)
    __and__, __or__ = _operator("logical_and"), _operator("logical_or")
    equals, differs = _operator("equal"), _operator("not_equal")

    def __neg__(self) -> "Node":
        return self.apply("negative")

    def __abs__(self) -> "Node":
        return self.apply("absolute")


class Graph:
    """Nodes in the order of their making, so that each comes after its arguments."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self._known: dict[Any, Node] = {}
        # Id 0 is the number 0, so NumPy's own padding of an array of ids is right.
        self.zero = self.literal(0.0)

    def make(self, op: str, args: tuple[Node, ...] = (), value: Any = None, size: int = 0) -> Node:
        key = (op, args, value, size)
        node = self._known.get(key)
        if node is None:
            if size > ELEMENT_MASK:
                raise MemoryError(f"an array of {size:,} numbers is over the limit of 16 million")
            node = self._known[key] = Node(self, op, args, value, size)
            self.nodes.append(node)
        return node

    def literal(self, number: float) -> Node:
        return self.make("literal", (), struct.pack("d", number))

    def bits(self, word: int) -> Node:
        """A literal given by its 64 bits."""
        return self.make("literal", (), struct.pack("Q", word))

    def const(self, number: float) -> Node:
        return self.make("const", (), struct.pack("d", number))

    def const_block(self, numbers: Array) -> Node:
        return self.make("const", (), numbers.astype(np.float64).tobytes(), numbers.size)

    def variable(self, name: str, size: int) -> Array:
        """The ids of a new input."""
        if size >= WIDE:
            return self.make("input", (), (name, 0), size).ids
        return ids_of([self.make("input", (), (name, position)) for position in range(size)])

    def element(self, element_id: int) -> Node:
        """The scalar with this id."""
        node, position = self.nodes[element_id >> ELEMENT_BITS], element_id & ELEMENT_MASK
        if not node.size:
            return node
        if node.op == "const":
            return self.const(np.frombuffer(node.value)[position])
        return self.make("gather", (node,), np.array([0, position], np.int64).tobytes())

    def sources(self, ids: Array) -> tuple[list[Node], Array]:
        """The nodes that `ids` refer to, and the place among them of each id's."""
        owners = ids.ravel() >> ELEMENT_BITS
        if owners.size and (owners == owners[0]).all():
            return [self.nodes[owners[0]]], np.zeros_like(owners)
        indices, which = np.unique(owners, return_inverse=True)
        return [self.nodes[index] for index in indices], which

    def gather(self, ids: Array) -> Node:
        """The block with these elements."""
        sources, which = self.sources(ids)
        position = ids.ravel() & ELEMENT_MASK
        if sources[0].size == ids.size and np.array_equal(sources[0].ids, ids.ravel()):
            return sources[0]
        return self.make("gather", tuple(sources), np.array([which, position]).tobytes(), ids.size)

    def shaped(self, ids: Array, size: int) -> Node:
        """A block of `size`, or a scalar if that is 0."""
        return self.gather(ids) if size else self.element(int(ids[0]))

    def broadcast(self, node: Node, size: int) -> Node:
        return node if node.size == size else self.gather(np.repeat(node.ids, size))

    def dense(self, weights: Node, vector: Node) -> Node:
        return self.make("dense", (weights, vector), None, weights.size // vector.size)

    def apply(self, op: str, *operands: Operand, value: Any = None) -> Node:
        """An elementwise operation."""
        args = tuple([x if isinstance(x, Node) else self.literal(x) for x in operands])
        size = max([arg.size for arg in args])
        simpler = self._simplify(op, args)
        if simpler is not None:
            return self.broadcast(simpler, size)
        if op in COMMUTATIVE and args[0].index > args[1].index:
            args = args[::-1]
        return self.make(op, args, value, size)

    def _simplify(self, op: str, args: tuple[Node, ...]) -> Node | None:
        """Only what changes no bit of any result."""
        numbers = [arg.number for arg in args]
        if None not in numbers and op in MEANING and op != "fma":
            folded = float(compute(op, *map(np.float64, numbers)))
            users = any(arg.op == "const" for arg in args)
            return self.const(folded) if users else self.literal(folded)
        match op, numbers:
            case "multiply", [1.0, _]:
                return args[1]
            case "multiply", [_, 1.0]:
                return args[0]
            case "divide", [_, float(by)] if abs(math.frexp(by)[0]) == 0.5 and abs(by) > 1e-300:
                return args[0] * self.make(args[1].op, (), struct.pack("d", 1 / by))
            case "negative", _ if args[0].op == "negative":
                return args[0].args[0]
            case "not_equal", [_, 0.0] if args[0].op in TRUTHS:
                return args[0]
            case "select", [float(condition), _, _]:
                return args[1] if condition else args[2]
            case "select", _ if args[1] is args[2]:
                return args[1]
        return None

    def rebuild(self, node: Node, args: Sequence[Node]) -> Node:
        """The same operation on other arguments, in this graph."""
        if node.graph is self and tuple(args) == node.args:
            return node
        if node.op == "gather":
            return self.shaped(node.pick_from(args), node.size)
        if args and is_elementwise(node):
            return self.apply(node.op, *args, value=node.value)
        return self.make(node.op, tuple(args), node.value, node.size)


def is_elementwise(node: Node) -> bool:
    return bool(node.args) and node.op not in ("gather", "dense", "call")


def ids_of(scalars: Iterable[Node]) -> Array:
    return np.array(
        [node.ids[0] if node.op == "gather" else node.index << ELEMENT_BITS for node in scalars],
        np.int64,
    )


def ancestors(outputs: Iterable[Node]) -> list[Node]:
    """`outputs` and all that they depend on, each after its arguments."""
    seen = set(outputs)
    waiting = list(seen)
    while waiting:
        for arg in waiting.pop().args:
            if arg not in seen:
                seen.add(arg)
                waiting.append(arg)
    return sorted(seen, key=lambda node: node.index)


def rewrite(
    graph: Graph, outputs: Sequence[Node], rule: Callable[[Node, list[Node]], Node | None]
) -> list[Node]:
    """Rebuilds `outputs` in `graph`. `rule(node, new_args)` gives a replacement or None."""
    new: dict[Node, Node] = {}
    for node in ancestors(outputs):
        args = [new[arg] for arg in node.args]
        new[node] = rule(node, args) or graph.rebuild(node, args)
    return [new[node] for node in outputs]


def evaluate(node: Node, inputs: dict[str, Array]) -> Array:
    """The plain meaning of a traced graph. Inputs and the answer have one row per case."""
    cases = len(next(iter(inputs.values())))
    values: dict[Node, Array] = {}
    for each in ancestors([node]):
        args = [values[arg] for arg in each.args]
        if each.op == "input":
            name, position = each.value
            value = inputs[name][:, position : position + (each.size or 1)]
        elif each.op in ("const", "literal"):
            value = np.broadcast_to(np.frombuffer(each.value), (cases, each.size or 1))
        elif each.op == "gather":
            which, position = each.picks
            offsets = np.cumsum([0, *(arg.shape[1] for arg in args)])
            value = (np.hstack(args) if args[1:] else args[0])[:, offsets[which] + position]
        elif each.op == "dense":
            value = np.einsum("cij,cj->ci", args[0].reshape(cases, each.size, -1), args[1])
        else:
            value = compute(each.op, *args)
        values[each] = value
    return values[node]


def fma(a: Node, b: Operand, c: Operand) -> Node:
    """a · b + c, rounded once."""
    return a.apply("fma", b, c)


def unit_sign(x: Node) -> Node:
    """1 or −1, by the sign bit, so also for a zero."""
    return x.graph.apply("copysign", 1.0, x)


def at_most(x: Node, bound: Operand) -> Node:
    """min(x, bound), and NaN where x is."""
    return (x > bound).select(bound, x)


def at_least(x: Node, bound: Operand) -> Node:
    """max(x, bound), and NaN where x is."""
    return (x < bound).select(bound, x)
