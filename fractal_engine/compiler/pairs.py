"""Double-double arithmetic on nodes: a number is the sum of two floats, good to about 32 digits.

The error-free sums and products are those of Dekker (1971) and Knuth.
"""

from typing import TypeAlias

import attrs

from .graph import Node, Operand, fma

Number: TypeAlias = "Pair | Node | float | tuple[float, ...]"


def two_sum(a: Node, b: Operand) -> "Pair":
    total = a + b
    share = total - a
    return Pair(total, (a - (total - share)) + (b - share))


def ordered_sum(large: Node, small: Node) -> "Pair":
    """As `two_sum`, in half the operations, where |large| ≥ |small|."""
    total = large + small
    return Pair(total, small - (total - large))


def two_product(a: Node, b: Operand) -> "Pair":
    product = a * b
    return Pair(product, fma(a, b, -product))


@attrs.frozen(eq=False)
class Pair:
    """high + low, where `high` is the float nearest to the sum."""

    high: Node
    low: Node

    @classmethod
    def exactly(cls, node: Node) -> "Pair":
        return cls(node, node.graph.zero)

    @property
    def is_float(self) -> bool:
        return self.low is self.low.graph.zero

    def like(self, other: Number) -> "Pair":
        """`other` as a pair in the same graph."""
        literal = self.high.graph.literal
        if isinstance(other, tuple):
            return Pair(literal(other[0]), literal(other[1]))
        if isinstance(other, Pair):
            return other
        return Pair.exactly(other if isinstance(other, Node) else literal(other))

    def scaled(self, factor: Operand) -> "Pair":
        """Times ±1 or another power of two, which is exact."""
        return Pair(self.high * factor, self.low if self.is_float else self.low * factor)

    def __neg__(self) -> "Pair":
        return Pair(-self.high, self.low if self.is_float else -self.low)

    def __add__(self, other: Number) -> "Pair":
        # The error is 1e-32 of the larger term, not of the sum, as if the terms had been rounded.
        other = self.like(other)
        total = two_sum(self.high, other.high)
        error = total.low
        for term in self, other:
            error = error if term.is_float else error + term.low
        return ordered_sum(total.high, error)

    def __sub__(self, other: Number) -> "Pair":
        return self + -self.like(other)

    def __mul__(self, other: Number) -> "Pair":
        other = self.like(other)
        product = two_product(self.high, other.high)
        error = product.low
        for a, b in (self, other), (other, self):
            error = error if b.is_float else fma(a.high, b.low, error)
        return ordered_sum(product.high, error)

    def __truediv__(self, other: Number) -> "Pair":
        other = self.like(other)
        quotient = self.high / other.high
        rest = fma(-quotient, other.high, self.high) + fma(-quotient, other.low, self.low)
        return ordered_sum(quotient, rest / other.high)


def choose(condition: Node, if_true: Number, if_false: Pair) -> Pair:
    other = if_false.like(if_true)
    return Pair(
        condition.select(other.high, if_false.high), condition.select(other.low, if_false.low)
    )
