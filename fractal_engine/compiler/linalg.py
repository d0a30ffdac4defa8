"""Products, norms and small linear solves on traced arrays."""

import functools
from typing import Any

import numpy as np

from .functions import implements
from .graph import WIDE, Node, Untraceable, fma, ids_of
from .traced import FLOAT, UFUNCS, Traced, lift_all

_DENSE = 128
"""From this many weights on, a matrix product is a loop."""
_LARGEST_SOLVE = 16


def _dot(row: list[Node], vector: list[Node]) -> Node:
    if not row:
        raise Untraceable("a product of empty arrays does not compile")
    total = row[0] * vector[0]
    for weight, x in zip(row[1:], vector[1:], strict=True):
        total = fma(weight, x, total)
    return total


def _matrix_vector(matrix: Traced, vector: Traced) -> Any:
    graph = matrix.graph
    if matrix.size >= _DENSE or max(matrix.shape) >= WIDE:
        return graph.dense(graph.gather(matrix.ids), graph.gather(vector.ids)).ids
    scalars = vector.scalars
    return ids_of(_dot(row.scalars, scalars) for row in matrix)


@implements(np.linalg.matmul)
def _matmul(left: Any, right: Any) -> Any:
    a, b = lift_all(left, right)
    if not a.ndim or not b.ndim or a.shape[-1] != b.shape[max(b.ndim - 2, 0)]:
        raise ValueError(f"shapes {a.shape} and {b.shape} do not fit a matrix product")
    if max(a.ndim, b.ndim) > 2:
        raise Untraceable("a product of stacked matrices does not compile; loop over them")
    if b.ndim == 1:
        ids = _matrix_vector(a.like(np.atleast_2d(a.ids)), b).reshape(a.shape[:-1])
    else:
        rows = a.like(np.atleast_2d(a.ids))
        ids = np.array([_matrix_vector(b.T, row) for row in rows]).reshape(*a.shape[:-1], -1)
    dtype = np.result_type(a.dtype, b.dtype)
    return Traced(a.graph, ids, FLOAT).astype(dtype)


UFUNCS["matmul"] = _matmul


@implements(np.dot)
def _dot_arrays(left: Any, right: Any) -> Any:
    a, b = lift_all(left, right)
    return _matmul(a, b) if a.ndim and b.ndim else a * b


implements(np.inner)(lambda a, b: _dot_arrays(a, lift_all(a, b)[1].T))
implements(np.vdot)(lambda a, b: _matmul(*(x.ravel() for x in lift_all(a, b))))
implements(np.linalg.multi_dot)(lambda arrays: functools.reduce(_matmul, arrays))
implements(np.trace)(lambda matrix: np.sum(np.diagonal(matrix)))


@implements(np.outer, np.linalg.outer)
def _outer(left: Any, right: Any) -> Any:
    a, b = lift_all(left, right)
    return a.reshape(-1, 1) * b.ravel()


@implements(np.cross, np.linalg.cross)
def _cross(left: Any, right: Any) -> Any:
    a, b = lift_all(left, right)
    if a.shape[-1] != 3 or b.shape[-1] != 3:
        raise Untraceable("np.cross compiles for vectors of length 3 only")
    after, before = (..., [1, 2, 0]), (..., [2, 0, 1])
    return a[after] * b[before] - a[before] * b[after]


@implements(np.einsum)
def _einsum(subscripts: str, *operands: Any) -> Any:
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    labels = sorted(set(inputs) - {","})
    if "." in labels:
        raise Untraceable("np.einsum does not compile with '...'; name every axis")
    output = output if arrow else "".join(label for label in labels if inputs.count(label) == 1)
    order = [*output, *(label for label in labels if label not in output)]
    product: Any = 1.0
    for term, array in zip(inputs.split(","), lift_all(*operands), strict=True):
        own = "".join(label for label in order if label in term)
        spread = tuple(slice(None) if label in term else None for label in order)
        product = product * array.like(np.einsum(f"{term}->{own}", array.ids)[spread])
    return np.sum(product, axis=tuple(range(len(output), len(order))))


@implements(np.linalg.norm)
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    along = {"axis": axis, "keepdims": keepdims}
    of_vector = x.ndim == 1 or isinstance(axis, int)
    if ord is None or ord == ("fro", 2)[of_vector]:
        return np.sqrt(np.sum(x * x, **along))
    if not of_vector or not ord > 0:
        raise Untraceable(f"this norm does not compile with ord={ord!r}; write it out")
    if ord == np.inf:
        return np.max(abs(x), **along)
    return np.sum(abs(x) ** ord, **along) ** (1 / ord)


def _eliminate(matrix: Any, right: Any) -> tuple[list[Any], Any]:
    """The rows of [matrix | right] made triangular with partial pivoting, and the swaps' sign."""
    size = len(matrix)
    if matrix.shape != (size, size) or len(right) != size:
        raise ValueError(f"shapes {matrix.shape} and {right.shape} do not fit a linear solve")
    if size > _LARGEST_SOLVE:
        raise Untraceable(f"a linear solve compiles for up to {_LARGEST_SOLVE} unknowns")
    rows = list(np.concatenate([matrix, right], axis=1).astype(FLOAT))
    sign: Any = 1.0
    for k in range(size):
        for i in range(k + 1, size):
            swap = abs(rows[i][k]) > abs(rows[k][k])
            rows[k], rows[i] = np.where(swap, rows[i], rows[k]), np.where(swap, rows[k], rows[i])
            sign = np.where(swap, -sign, sign)
        for i in range(k + 1, size):
            rows[i] = rows[i] - rows[i][k] / rows[k][k] * rows[k]
    return rows, sign


@implements(np.linalg.solve)
def _solve(a: Any, b: Any) -> Any:
    matrix, right = lift_all(a, b)
    rows, _ = _eliminate(matrix, right.reshape(len(right), -1))
    size = len(rows)
    solution: dict[int, Any] = {}
    for k in reversed(range(size)):
        rest = rows[k][size:]
        for j, known in solution.items():
            rest = rest - rows[k][j] * known
        solution[k] = rest / rows[k][k]
    return np.stack([solution[k] for k in range(size)]).reshape(right.shape)


implements(np.linalg.inv)(lambda matrix: _solve(matrix, np.eye(len(matrix))))


@implements(np.linalg.det)
def _det(matrix: Any) -> Any:
    rows, sign = _eliminate(matrix, matrix[:, :0])
    return functools.reduce(np.multiply, (row[k] for k, row in enumerate(rows)), sign)
