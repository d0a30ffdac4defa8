"""Emits a lowered program as one LLVM function that holds the whole loop over time.

A scalar node is a vector register whose lanes are rollouts. The function takes these buffers:

    columns    (scalar inputs, rows)    read at the start; carried ones are written back at the end
    blocks     (rows, block inputs)     the same, for blocks
    records    (rows, steps, recorded)
    constants, tables, scratch
"""

import attrs
import numpy as np

from ..arrays import Array
from .assembly import Assembly, literal, vector
from .blocks import Blocks, Place
from .graph import Node, is_elementwise
from .program import CONSTANT, RUNNING, Program

SIGNATURE = (
    "ptr noalias %columns, ptr %blocks, ptr %scratch, ptr noalias readonly %constants, "
    "ptr noalias readonly %tables, ptr %records, ptr %callback, i64 %rows, i64 %steps"
)
ROW_BITS = 40
"""The callback is given one number: the call site's index, above the bits of the first row."""


@attrs.frozen
class CallSite:
    """Where a call to plain Python finds its arguments, and leaves its result."""

    name: str
    arguments: tuple[tuple[Place, int], ...]
    result: tuple[Place, int]


@attrs.frozen(eq=False)
class Layout:
    """Where the caller puts a kernel's inputs and finds its outputs.

    Attributes:
        columns: For each variable of scalars, its positions that are used, and their columns.
        blocks, records: The span of each in a row of that buffer.
        running: Where a call sees which rows still run.
    """

    lanes: int
    columns: dict[str, tuple[Array, slice]]
    blocks: dict[str, slice]
    records: dict[str, slice]
    tables: Array
    scratch_size: int
    calls: list[CallSite]
    running: Place


def _spans(sizes: dict[str, int]) -> dict[str, slice]:
    ends = np.cumsum(list(sizes.values()), dtype=int).tolist()
    return {name: slice(end - sizes[name], end) for name, end in zip(sizes, ends, strict=True)}


def extent(spans: dict[str, slice]) -> int:
    return max((span.stop for span in spans.values()), default=0)


def varying_nodes(program: Program) -> set[Node]:
    """The nodes that change from step to step. The others are computed before the loop."""
    varying = {carried for carried, new in program.updates.items() if new is not carried}
    for node in program.nodes:
        if node.op == "call" or any(arg in varying for arg in node.args):
            varying.add(node)
    return varying


def emit(program: Program, lanes: int, block_width: int) -> tuple[str, Layout]:
    """The module's text, whose function is `kernel`, and the layout of its buffers."""
    # A block's next value may be a view of what the copying back is about to overwrite.
    updates = {
        carried: new.apply("copy") if new.size and not is_elementwise(new) else new
        for carried, new in program.updates.items()
        if new is not carried
    }
    unchanged = {carried: carried for carried in program.updates}
    return _Emitter(attrs.evolve(program, updates=unchanged | updates), lanes, block_width).module()


class _Emitter:
    def __init__(self, program: Program, lanes: int, block_width: int) -> None:
        self.program, self.lanes, self.kind = program, lanes, vector(lanes)
        self.asm = Assembly()
        self.values: dict[Node, str] = {}
        self.blocks = Blocks(self.asm, lanes, block_width, self.values)
        self.calls: list[CallSite] = []
        self.running = self.blocks.allocate(1)
        self.varying = varying_nodes(program)
        self.stored = set(program.outputs) | {
            arg
            for node in program.nodes
            for arg in node.args
            if not is_elementwise(node) or (node in self.varying and arg not in self.varying)
        }
        inputs = [n for n in program.nodes if n.op == "input" and n.value[0] != CONSTANT]
        scalars = sorted((n for n in inputs if not n.size), key=lambda node: node.value)
        self.columns = {node: column for column, node in enumerate(scalars)}
        self.block_spans = _spans({n.value[0]: n.size for n in inputs if n.size})
        self.record_spans = _spans({name: node.size for name, node in program.records.items()})

    def module(self) -> tuple[str, Layout]:
        asm = self.asm
        with asm.loop("%rows", self.lanes) as group:
            self.first = group.index
            self.blocks.bases["blocks"] = asm.at("%blocks", self.first, extent(self.block_spans))
            for node in self.program.nodes:
                if node.op == "input" or node not in self.varying:
                    self.node(node)
            self.time_loop()
        body = [
            f"define void @kernel({SIGNATURE}) nounwind alignstack(64) {{",
            *asm.lines,
            "ret void }",
        ]
        helpers = [self.blocks.helpers()] if self.blocks.places else []
        return "\n".join([*asm.declarations, *body, *helpers]), self.layout()

    def layout(self) -> Layout:
        positions: dict[str, list[int]] = {}
        for node in self.columns:
            positions.setdefault(node.value[0], []).append(node.value[1])
        spans = _spans({name: len(used) for name, used in positions.items()})
        return Layout(
            self.lanes,
            {name: (np.array(positions[name]), span) for name, span in spans.items()},
            self.block_spans,
            self.record_spans,
            np.concatenate([*self.blocks.tables, np.zeros(1, np.int64)]),
            self.blocks.scratch_size,
            self.calls,
            self.running,
        )

    def column(self, node: Node) -> str:
        return self.asm.at(self.asm.at("%columns", self.columns[node], "%rows"), self.first)

    def time_loop(self) -> None:
        asm, blocks, values = self.asm, self.blocks, self.values
        updates = {old: new for old, new in self.program.updates.items() if new is not old}
        scalars = [node for node in updates if not node.size]
        running = next((node for node in self.columns if node.value[0] == RUNNING), None)
        with asm.loop("%steps", 1, [(self.kind, values[node]) for node in scalars]) as time:
            values.update(zip(scalars, time.current, strict=True))
            blocks.odd_step = asm.let(f"trunc i64 {time.index} to i1")
            if running and any(node.op == "call" for node in self.varying):
                blocks.spread(values[running], blocks.address(self.running), self.running.stride)
            for node in self.program.nodes:
                if node in self.varying and node.op != "input":
                    self.node(node)
            self.record(time.index)
            for old, new in updates.items():
                if old.size:
                    with blocks.each_lane() as lane:
                        target, source = (
                            blocks.address(blocks.places[x], lane) for x in (old, new)
                        )
                        asm.copy(target, source, old.size)
            time.following = [values[updates[node]] for node in scalars]
            if running in updates:
                time.proceed = asm.any(values[updates[running]], self.lanes)
        for node, value in zip(scalars, time.following, strict=True):
            asm.store(self.kind, value, self.column(node))

    def record(self, step: str) -> None:
        asm, blocks = self.asm, self.blocks
        for name, node in self.program.records.items():
            with blocks.each_lane() as lane:
                row = asm.let(f"add i64 {self.first}, {lane}")
                entry = asm.let(f"add i64 {asm.let(f'mul i64 {row}, %steps')}, {step}")
                entry = asm.at("%records", entry, extent(self.record_spans))
                source = blocks.address(blocks.places[node], lane)
                asm.copy(asm.at(entry, self.record_spans[name].start), source, node.size)

    def node(self, node: Node) -> None:
        if node.op == "input":
            self.input(node)
        elif node.op == "literal":
            self.values[node] = literal(node)
        elif node.op == "call":
            self.call(node)
        elif node.op == "dense":
            self.blocks.dense(node)
        elif node.op == "gather" and node.size:
            self.blocks.gather(node)
        elif node.op == "gather":
            source = self.blocks.places[node.args[0]]
            self.values[node] = self.blocks.collect(source, node.picks[1, 0])
        elif not node.size:
            args = [self.values[arg] for arg in node.args]
            self.values[node] = self.blocks.operation(node, args, self.lanes)
        elif node in self.stored:
            self.blocks.elementwise(node)

    def input(self, node: Node) -> None:
        asm, (name, position) = self.asm, node.value
        if node.size and name == CONSTANT:
            self.blocks.places[node] = Place("constants", position, 0)
        elif node.size:
            spans = self.block_spans
            self.blocks.places[node] = Place("blocks", spans[name].start, extent(spans))
        elif name == CONSTANT:
            number = asm.load("double", asm.at("%constants", position))
            self.values[node] = asm.splat(number, self.lanes)
        else:
            self.values[node] = asm.load(self.kind, self.column(node))

    def call(self, node: Node) -> None:
        places = self.blocks.places
        places[node] = self.blocks.allocate(node.size)
        request = self.asm.let(f"add i64 {self.first}, {len(self.calls) << ROW_BITS}")
        status = self.asm.let(f"call i64 %callback(i64 {request})")
        self.asm.return_unless(self.asm.let(f"icmp eq i64 {status}, 1"))
        arguments = tuple((places[arg], arg.size) for arg in node.args)
        self.calls.append(CallSite(node.value, arguments, (places[node], node.size)))
