"""A compiled program: choosing its width, filling its buffers and serving its calls to Python."""

import ctypes
import itertools
from collections.abc import Callable, Generator, Mapping
from typing import Any

import numpy as np

from ..arrays import Array
from . import machine
from .blocks import PADDING, Place
from .emit import ROW_BITS, Layout, emit, extent, varying_nodes
from .program import RUNNING, Program

Batched = Callable[..., Array]
"""A method that is not compiled. It takes and returns one row per rollout."""

_CACHE_BYTES = 32 * 1024
_LANES_WITH_CALLS = 16


def best_lanes(program: Program, few_rows: bool, extended: bool) -> int:
    """Enough rollouts side by side to hide latency, if they compile fast and fit the cache."""
    varying = varying_nodes(program)
    if any(node.op == "call" for node in varying):
        return 4 if few_rows else _LANES_WITH_CALLS
    scalars = sum(not node.size for node in varying)
    # Pairs form long chains, so there a second register is worth more time in compiling.
    most = 16_000 if extended else 6000
    # In the very smallest loops, the spills of a fourth register outweigh the arithmetic.
    registers = 1 if few_rows or scalars > most else 4 if 16 < scalars < 450 else 2
    lanes = machine.register_width() * registers
    weights = {node.args[0] for node in varying if node.op == "dense"}
    while lanes > 1 and lanes * 8 * sum(node.size for node in weights) > _CACHE_BYTES:
        lanes //= 2
    return lanes


def _aligned(*sizes: int) -> list[Array]:
    """Buffers of zeros that start on a cache line, with room for a loop to run over the end."""
    rooms = [size + -size % 8 + PADDING for size in sizes]
    memory = np.zeros(sum(rooms) + 8)
    ends = itertools.accumulate(rooms, initial=-_address(memory) % 64 // 8)
    return [memory[start:stop] for start, stop in itertools.pairwise(ends)]


def _address(array: Array) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(array.data))


class Kernel:
    """Machine code for one lowered program. It may run in several threads at once."""

    def __init__(self, program: Program, lanes: int) -> None:
        text, self.layout = emit(program, lanes, 4 * machine.register_width())
        self._entry = machine.load(text)
        self._carried = {node.value[0] for node in program.updates}
        self._columns = max((span.stop for _, span in self.layout.columns.values()), default=0)
        self._block_width, self._record_width = map(
            extent, (self.layout.blocks, self.layout.records)
        )

    def run(
        self,
        variables: Mapping[str, Array],
        constants: Array,
        methods: Mapping[str, Batched],
        rows: int,
        steps: int,
    ) -> tuple[dict[str, Array], dict[str, Array]]:
        """The last values of the carried variables, and the records.

        Each variable is 2-D, with `rows` rows or one for all. One that is not given is 0.
        """
        layout = self.layout
        padded = rows + -rows % layout.lanes
        sizes = self._columns * padded, padded * self._block_width, layout.scratch_size
        buffers = dict(zip(("columns", "blocks", "scratch"), _aligned(*sizes), strict=True))
        buffers |= {"constants": constants, "tables": layout.tables}
        buffers["records"] = records = np.empty(padded * steps * self._record_width + 1)
        records.fill(np.nan)
        columns = buffers["columns"][: self._columns * padded].reshape(-1, padded)
        blocks = buffers["blocks"][: padded * self._block_width].reshape(padded, -1)
        for name, (positions, span) in layout.columns.items():
            if name == RUNNING:
                columns[span, :rows] = 1
            elif name in variables:
                columns[span, :rows] = variables[name].T.take(positions, axis=0)
        for name, span in layout.blocks.items():
            if name in variables:
                blocks[:rows, span] = variables[name]

        calls = _Calls(layout, buffers, methods) if layout.calls else None
        callback = calls and calls.callback()
        self._entry(*map(_address, buffers.values()), callback, padded, steps)
        if calls and calls.error:
            raise calls.error

        last = {
            name: columns[layout.columns[name][1], :rows].T
            if name in layout.columns
            else blocks[:rows, layout.blocks[name]]
            for name in self._carried
        }
        by_step = records[:-1].reshape(padded, steps, -1)
        return last, {name: by_step[:rows, :, span] for name, span in layout.records.items()}


class _Calls:
    """Answers a running kernel's calls, for the rows that have not stopped."""

    def __init__(self, layout: Layout, buffers: dict[str, Array], methods: Mapping[str, Batched]):
        self.layout, self.buffers, self.methods = layout, buffers, methods
        self.error: BaseException | None = None
        self.first = -1
        self.running = self.view(layout.running, 1)[:, 0]
        self.sites: list[tuple[Batched, list[Array], Array]] = []

    def view(self, place: Place, size: int) -> Array:
        offset = place.offset + (self.first * place.stride if place.buffer == "blocks" else 0)
        return np.lib.stride_tricks.as_strided(
            self.buffers[place.buffer][offset:], (self.layout.lanes, size), (8 * place.stride, 8)
        )

    def callback(self) -> Any:
        server = self._serve()
        next(server)
        return machine.Callback(server.send)

    def _serve(self) -> Generator[int, int, None]:
        """Yields 0 to make the kernel give up, since an exception cannot pass through it.

        A Ctrl-C that comes while the kernel runs is raised at the next line of Python. A generator
        resumes inside its `try`, where a function would start outside it and lose the signal.
        """
        try:
            while True:
                self._answer(*divmod((yield 1), 1 << ROW_BITS))
        except GeneratorExit:
            return
        except BaseException as error:
            self.error = error
        yield 0

    def _answer(self, index: int, first: int) -> None:
        if first != self.first:
            self.first = first
            self.sites = [
                (
                    self.methods[site.name],
                    [self.view(*argument) for argument in site.arguments],
                    self.view(*site.result),
                )
                for site in self.layout.calls
            ]
        method, arguments, result = self.sites[index]
        if 0.0 not in self.running.tolist():
            result[...] = method(*arguments)
        else:
            (live,) = self.running.nonzero()
            result[live] = method(*(argument[live] for argument in arguments))
