"""Code for block nodes. A block lies in memory, one run of numbers per rollout, and is computed
rollout by rollout with vectors across its elements."""

import contextlib
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from ..arrays import Array
from .assembly import Assembly, literal, vector
from .graph import Node
from .program import tile_width

PADDING = 32
"""Loops over a block may read and write up to a multiple of this."""


@attrs.frozen
class Place:
    """Where a block lies: in which of the kernel's buffers, and how far apart its rollouts are."""

    buffer: str
    offset: int
    stride: int


class Blocks:
    """Emits the loops, and keeps track of the memory that they use.

    Attributes:
        scalars: The register of each scalar node, with one lane per rollout.
        bases: The pointer to each buffer, as the current group of rollouts sees it.
    """

    def __init__(self, asm: Assembly, lanes: int, width: int, scalars: dict[Node, str]) -> None:
        self.asm, self.lanes, self.width, self.scalars = asm, lanes, width, scalars
        self.bases = {name: f"%{name}" for name in ("scratch", "constants")}
        self.places: dict[Node, Place] = {}
        self.scratch_size = 0
        self.odd_step = "false"
        self.tables: list[Array] = []
        self._table_offsets: dict[Any, int] = {}

    def allocate(self, size: int) -> Place:
        place = Place("scratch", self.scratch_size, size + -size % PADDING)
        self.scratch_size += place.stride * self.lanes
        return place

    def table(self, entries: Any) -> str:
        """A pointer to a constant table of 8-byte numbers."""
        array = np.asarray(entries).view(np.int64)
        if array.tobytes() not in self._table_offsets:
            self._table_offsets[array.tobytes()] = sum(map(len, self.tables))
            self.tables.append(array)
        return self.asm.at("%tables", self._table_offsets[array.tobytes()])

    def address(self, place: Place, lane: str | None = None) -> str:
        start = self.asm.at(self.bases[place.buffer], place.offset)
        return self.asm.at(start, lane, place.stride) if lane else start

    @contextlib.contextmanager
    def each_lane(self) -> Iterator[str]:
        with self.asm.loop(self.lanes) as loop:
            yield loop.index

    def operation(self, node: Node, args: list[str], width: int) -> str:
        if node.op == "lookup":
            return self.asm.lookup(self.table(node.value), args[0], width)
        return self.asm.operation(node.op, args, width)

    def collect(self, place: Place, position: int) -> str:
        """One element of a block, for every rollout."""
        first = self.asm.at(self.address(place), position)
        return self.asm.let(f"call {vector(self.lanes)} @collect(ptr {first}, i64 {place.stride})")

    def spread(self, value: str, first: str, stride: str | int) -> None:
        self.asm.do(f"call void @spread({vector(self.lanes)} {value}, ptr {first}, i64 {stride})")

    def helpers(self) -> str:
        """`collect` and `spread` are functions: inline, they would be most of the code."""
        kind, collect, spread, found = vector(self.lanes), Assembly(), Assembly(), "poison"
        for lane in range(self.lanes):
            number = collect.load("double", collect.at("%first", lane, "%stride"))
            found = collect.let(f"insertelement {kind} {found}, double {number}, i64 {lane}")
            number = spread.let(f"extractelement {kind} %value, i64 {lane}")
            spread.store("double", number, spread.at("%first", lane, "%stride"))
        return "\n".join(
            [
                f"define private {kind} @collect(ptr %first, i64 %stride) nounwind {{",
                *collect.lines,
                f"ret {kind} {found} }}",
                f"define private void @spread({kind} %value, ptr %first, i64 %stride) nounwind {{",
                *spread.lines,
                "ret void }",
            ]
        )

    def gather(self, node: Node) -> None:
        which, positions = node.picks
        if len(node.args) == 1 and node.args[0].size and (np.diff(positions) == 1).all():
            source = self.places[node.args[0]]
            self.places[node] = attrs.evolve(source, offset=source.offset + int(positions[0]))
            return
        place = self.places[node] = self.allocate(node.size)
        for slot, arg in enumerate(node.args):
            (targets,) = np.nonzero(which == slot)
            if arg.size:
                self._move(place, targets, self.places[arg], positions[targets])
            elif len(targets) == 1:
                first = self.asm.at(self.address(place), targets[0])
                self.spread(self.scalars[arg], first, place.stride)
            else:
                spilled = self.allocate(1)
                self.spread(self.scalars[arg], self.address(spilled), spilled.stride)
                self._move(place, targets, spilled, positions[targets])

    def _move(self, target: Place, targets: Array, source: Place, sources: Array) -> None:
        asm = self.asm
        (breaks,) = np.nonzero((np.diff(targets) != 1) | (np.diff(sources) != 1))
        with self.each_lane() as lane:
            to, of = self.address(target, lane), self.address(source, lane)
            if len(breaks) < 4:
                for run in np.split(np.arange(len(targets)), breaks + 1):
                    asm.copy(asm.at(to, targets[run[0]]), asm.at(of, sources[run[0]]), len(run))
                return
            tables = self.table(targets), self.table(sources)
            with asm.loop(len(targets)) as loop:
                i, j = (asm.load("i64", asm.at(table, loop.index)) for table in tables)
                asm.store("double", asm.load("double", asm.at(of, j)), asm.at(to, i))

    def elementwise(self, node: Node) -> None:
        """One loop computes the node, and all that it needs which does not lie in memory."""
        asm, width = self.asm, min(self.width, tile_width(node.size))
        needed, waiting = {node}, [node]
        while waiting:
            for arg in waiting.pop().args:
                if arg not in needed:
                    needed.add(arg)
                    waiting += [arg] if arg.size and arg not in self.places else []
        place = self.allocate(node.size)
        values: dict[Node, str] = {}
        ordered = sorted(needed, key=lambda each: each.index)
        with self.each_lane() as lane:
            for scalar in (each for each in ordered if not each.size):
                values[scalar] = self._lane_value(scalar, lane, width)
            starts = {x: self.address(self.places[x], lane) for x in ordered if x in self.places}
            target = self.address(place, lane)
            with asm.loop(node.size, width) as loop:
                for each in ordered:
                    if each in starts:
                        values[each] = asm.load(vector(width), asm.at(starts[each], loop.index))
                    elif each.size:
                        args = [values[arg] for arg in each.args]
                        values[each] = self.operation(each, args, width)
                asm.store(vector(width), values[node], asm.at(target, loop.index))
        self.places[node] = place

    def _lane_value(self, scalar: Node, lane: str, width: int) -> str:
        if scalar.op == "literal":
            return literal(scalar)
        register = f"{vector(self.lanes)} {self.scalars[scalar]}"
        return self.asm.splat(self.asm.let(f"extractelement {register}, i64 {lane}"), width)

    def dense(self, node: Node) -> None:
        """A narrow tile takes its inputs in turns, so that as many sums are always under way."""
        asm, (weights, inputs) = self.asm, node.args
        width = tile_width(node.size)
        kind, turns = vector(width), min(32 // width, inputs.size)
        whole = inputs.size - inputs.size % turns
        place = self.places[node] = self.allocate(node.size)

        def add_terms(sums: list[str], tile: str, x: str) -> list[str]:
            rows = (asm.load(kind, asm.at(tile, turn * width)) for turn in range(len(sums)))
            xs = (
                asm.splat(asm.load("double", asm.at(x, turn)), width) for turn in range(len(sums))
            )
            return [
                asm.operation("fma", terms, width) for terms in zip(rows, xs, sums, strict=True)
            ]

        with self.each_lane() as lane, asm.loop(node.size, width) as outer:
            # Tiles go forwards and backwards in turn, so a step starts on what is still in cache.
            mirrored = asm.let(f"sub i64 {(node.size - 1) // width * width}, {outer.index}")
            first = asm.let(f"select i1 {self.odd_step}, i64 {mirrored}, i64 {outer.index}")
            tile = asm.at(self.address(self.places[weights], lane), first, inputs.size)
            x = self.address(self.places[inputs], lane)
            with asm.loop(whole, turns, [(kind, "zeroinitializer")] * turns) as inner:
                here = asm.at(tile, inner.index, width), asm.at(x, inner.index)
                sums = inner.following = add_terms(inner.current, *here)
            rest = inputs.size - whole
            sums = (
                add_terms(sums[:rest], asm.at(tile, whole * width), asm.at(x, whole)) + sums[rest:]
            )
            while len(sums) > 1:
                sums = [*sums[2:], asm.operation("add", sums[:2], width)]
            asm.store(kind, sums[0], asm.at(self.address(place, lane), first))
