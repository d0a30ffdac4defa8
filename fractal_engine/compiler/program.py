"""A loop over time as a graph, and the passes that lower it to what the emitter knows."""

import functools
from collections.abc import Callable, Sequence

import attrs
import numpy as np

from ..arrays import Array
from .composites import COMPOSITES
from .elementary import EXPANSIONS, RISKY_EXPANSIONS
from .extended import EXTENDED_COMPOSITES, extend
from .graph import Graph, Node, ancestors, at_least, rewrite

RUNNING, RISK, CONSTANT = "(running)", "(risk)", "(constant)"
"""The loop's own inputs: 1 until a row stops; the largest argument that a quick form of a function
was given; and the user's constants."""


def low_name(name: str) -> str:
    """The name under which the low half of a value stands, in extended precision."""
    return f"{name}_low"


@attrs.frozen(eq=False)
class Program:
    """One step of a loop.

    Attributes:
        updates: For each carried input, its value at the next step. Inputs are known by their
            `value`: a variable's name, and a position in it.
        records: Blocks that are kept at every step, by name.
    """

    graph: Graph
    updates: dict[Node, Node]
    records: dict[str, Node]

    @property
    def outputs(self) -> list[Node]:
        return [*self.updates.values(), *self.records.values()]

    @functools.cached_property
    def nodes(self) -> list[Node]:
        return ancestors([*self.updates, *self.outputs])

    def rewritten(self, rule: Callable[[Node, list[Node]], Node | None]) -> "Program":
        outputs = iter(rewrite(self.graph, self.outputs, rule))
        updates = {carried: next(outputs) for carried in self.updates}
        return Program(self.graph, updates, {name: next(outputs) for name in self.records})

    def expanded(self, table: dict[str, Callable[..., Node]]) -> "Program":
        return self.rewritten(
            lambda node, args: table[node.op](*args) if node.op in table else None
        )

    def without_constants(self) -> tuple["Program", Array]:
        """The user's numbers become inputs, so that other numbers need no other kernel."""
        numbers: list[float] = []

        def rule(node: Node, _: list[Node]) -> Node | None:
            if node.op != "const":
                return None
            position = len(numbers)
            numbers.extend(np.frombuffer(node.value).tolist())
            return self.graph.make("input", (), (CONSTANT, position), node.size)

        return self.rewritten(rule), np.array(numbers)

    def structure(self) -> tuple[object, ...]:
        """Equal for programs that can share a kernel."""
        place = {node: index for index, node in enumerate(self.nodes)}
        return (
            tuple((n.op, n.value, n.size, *(place[arg] for arg in n.args)) for n in self.nodes),
            tuple((place[carried], place[new]) for carried, new in self.updates.items()),
            tuple((name, place[node]) for name, node in self.records.items()),
        )

    def lowered(self, extended: bool, careful: bool) -> "Program":
        """With primitive operations only. Unless `careful`, the caller must check its RISK."""
        program = self.expanded(COMPOSITES | (EXTENDED_COMPOSITES if extended else {}))
        program = program._in_pairs() if extended else program
        risks: list[Node] = []

        def rule(node: Node, args: list[Node]) -> Node | None:
            if node.op in RISKY_EXPANSIONS:
                return RISKY_EXPANSIONS[node.op](*args, None if careful or node.size else risks)
            if node.op == "precise":
                return self.graph.literal(node.value[0])
            if node.op == "dense":
                return _tiled(*args)
            return EXPANSIONS[node.op](*args) if node.op in EXPANSIONS else None

        program = program.rewritten(rule)
        if not risks:
            return program
        peak = self.graph.make("input", (), (RISK, 0))
        return attrs.evolve(program, updates=program.updates | {peak: _largest(peak, risks)})

    def _in_pairs(self) -> "Program":
        lows = {
            node: self.graph.make("input", (), (low_name(node.value[0]), node.value[1]), node.size)
            for node in self.nodes
            if node.op == "input" and node.value[0] not in (RUNNING, CONSTANT)
        }
        halves = iter(extend(self.outputs, lows))
        updates, records = {}, {}
        for carried in self.updates:
            updates[carried], low = next(halves)
            if carried in lows:
                updates[lows[carried]] = low
        for name in self.records:
            records[name], records[low_name(name)] = next(halves)
        return Program(self.graph, updates, records)


def _largest(peak: Node, risks: Sequence[Node]) -> Node:
    return functools.reduce(at_least, risks, peak)


def tile_width(outputs: int) -> int:
    """How many outputs of a dense layer are summed side by side. It depends on no processor."""
    return next((width for width in (4, 8, 16) if outputs <= width), 32)


def _tiled(weights: Node, vector: Node) -> Node:
    """A dense layer with its weights in the order of their use: tile, input, output in the tile."""
    graph, outputs = weights.graph, weights.size // vector.size
    width = tile_width(outputs)
    ids = np.pad(weights.ids.reshape(outputs, -1), ((0, -outputs % width), (0, 0)), mode="edge")
    tiles = ids.reshape(-1, width, vector.size).transpose(0, 2, 1)
    return graph.make("dense", (graph.gather(tiles), vector), "tiled", outputs)
