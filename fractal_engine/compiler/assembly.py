"""LLVM's text form: typed instructions on vectors of doubles, and counted loops."""

import contextlib
import itertools
import struct
from collections.abc import Iterator, Sequence

import attrs

from .graph import Node

_ARITHMETIC = {"add": "fadd", "subtract": "fsub", "multiply": "fmul", "divide": "fdiv"}
_ARITHMETIC |= {"frem": "frem"}
_INTRINSICS = {name: name for name in ("fma", "sqrt", "floor", "trunc", "rint", "copysign")}
_INTRINSICS |= {"absolute": "fabs"}
_COMPARISONS = {"less": "olt", "less_equal": "ole", "equal": "oeq", "not_equal": "une"}
_LOGICAL = {"logical_and": "and", "logical_or": "or"}
_INTEGER = {"and": "and", "or": "or", "xor": "xor", "shl": "shl", "shr": "lshr"}
_INTEGER |= {"iadd": "add", "imul": "mul"}


def vector(width: int, element: str = "double") -> str:
    return f"<{width} x {element}>"


def literal(node: Node) -> str:
    return f"splat (double 0x{struct.unpack('Q', node.value)[0]:016X})"


@attrs.define
class Loop:
    """An open loop. Set `following` to the next values of `current`, and `proceed` to end it."""

    index: str
    current: list[str]
    following: list[str] = attrs.Factory(list)
    proceed: str = "true"


class Assembly:
    """The lines of one function, and the declarations that they need."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.declarations: dict[str, None] = {}
        self._names = itertools.count()
        self._masks: dict[str, str] = {}

    def name(self) -> str:
        return f"v{next(self._names)}"

    def do(self, instruction: str) -> None:
        self.lines.append(instruction)

    def let(self, instruction: str) -> str:
        name = f"%{self.name()}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def at(self, pointer: str, offset: str | int, times: str | int = 1) -> str:
        """The address `offset · times` doubles on."""
        if times != 1:
            offset = self.let(f"mul i64 {offset}, {times}")
        return self.let(f"getelementptr double, ptr {pointer}, i64 {offset}")

    def load(self, kind: str, pointer: str) -> str:
        return self.let(f"load {kind}, ptr {pointer}, align 8")

    def store(self, kind: str, value: str, pointer: str) -> None:
        self.do(f"store {kind} {value}, ptr {pointer}, align 8")

    def copy(self, target: str, source: str, count: int) -> None:
        self.declarations["declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)"] = None
        self.do(
            f"call void @llvm.memcpy.p0.p0.i64(ptr {target}, ptr {source}, i64 {8 * count}, i1 0)"
        )

    def splat(self, number: str, width: int) -> str:
        kind = vector(width)
        first = self.let(f"insertelement {kind} poison, double {number}, i64 0")
        return self.let(
            f"shufflevector {kind} {first}, {kind} poison, {vector(width, 'i32')} zeroinitializer"
        )

    def mask(self, value: str, width: int) -> str:
        """Where `value` is true."""
        return self._masks.get(value) or self.let(
            f"fcmp une {vector(width)} {value}, zeroinitializer"
        )

    def any(self, value: str, width: int) -> str:
        bits = self.let(f"bitcast {vector(width, 'i1')} {self.mask(value, width)} to i{width}")
        return self.let(f"icmp ne i{width} {bits}, 0")

    def lookup(self, table: str, indices: str, width: int) -> str:
        kind, words = vector(width), vector(width, "i64")
        indices, found = self.let(f"bitcast {kind} {indices} to {words}"), "poison"
        for lane in range(width):
            index = self.let(f"extractelement {words} {indices}, i64 {lane}")
            entry = self.load("double", self.at(table, index))
            found = self.let(f"insertelement {kind} {found}, double {entry}, i64 {lane}")
        return found

    def operation(self, op: str, args: Sequence[str], width: int) -> str:
        """One of the operations that are left after lowering. None has a fast-math flag."""
        kind, truths = vector(width), vector(width, "i1")
        if op in _ARITHMETIC:
            return self.let(f"{_ARITHMETIC[op]} {kind} {args[0]}, {args[1]}")
        if op in _INTRINSICS:
            function = f"{kind} @llvm.{_INTRINSICS[op]}.v{width}f64"
            self.declarations[f"declare {function}({', '.join([kind] * len(args))})"] = None
            return self.let(f"call {function}({', '.join(f'{kind} {arg}' for arg in args)})")
        if op in _INTEGER:
            words = vector(width, "i64")
            a, b = (self.let(f"bitcast {kind} {arg} to {words}") for arg in args)
            return self.let(
                f"bitcast {words} {self.let(f'{_INTEGER[op]} {words} {a}, {b}')} to {kind}"
            )
        if op == "select":
            condition = self.mask(args[0], width)
            return self.let(f"select {truths} {condition}, {kind} {args[1]}, {kind} {args[2]}")
        if op == "negative":
            return self.let(f"fneg {kind} {args[0]}")
        if op == "round32":
            singles = vector(width, "float")
            return self.let(
                f"fpext {singles} {self.let(f'fptrunc {kind} {args[0]} to {singles}')} to {kind}"
            )
        if op == "copy":
            return args[0]
        if op in _LOGICAL:
            a, b = (self.mask(arg, width) for arg in args)
            mask = self.let(f"{_LOGICAL[op]} {truths} {a}, {b}")
        else:
            mask = self.let(f"fcmp {_COMPARISONS[op]} {kind} {args[0]}, {args[1]}")
        value = self.let(
            f"select {truths} {mask}, {kind} splat (double 1.0), {kind} zeroinitializer"
        )
        self._masks[value] = mask
        return value

    def block(self, label: str | None = None) -> str:
        """Falls through into a new basic block."""
        label = label or self.name()
        self.lines += [f"br label %{label}", f"{label}:"]
        return label

    def return_unless(self, condition: str) -> None:
        on, out = self.name(), self.name()
        self.lines += [f"br i1 {condition}, label %{on}, label %{out}", f"{out}:", "ret void"]
        self.lines.append(f"{on}:")

    @contextlib.contextmanager
    def loop(
        self, stop: str | int, step: int = 1, carried: Sequence[tuple[str, str]] = ()
    ) -> Iterator[Loop]:
        """Counts from 0, at least once. `carried` gives each variable's type and first value."""
        before = self.block()
        head = self.block()
        phis = len(self.lines)
        loop = Loop(f"%{self.name()}", [f"%{self.name()}" for _ in carried])
        yield loop
        latch, after = self.block(), self.name()
        index = self.let(f"add i64 {loop.index}, {step}")
        more = self.let(f"and i1 {self.let(f'icmp slt i64 {index}, {stop}')}, {loop.proceed}")
        self.lines += [f"br i1 {more}, label %{head}, label %{after}", f"{after}:"]
        self.lines[phis:phis] = [
            f"{name} = phi {kind} [{first}, %{before}], [{following}, %{latch}]"
            for name, (kind, first), following in zip(
                [loop.index, *loop.current],
                [("i64", "0"), *carried],
                [index, *loop.following],
                strict=True,
            )
        ]
