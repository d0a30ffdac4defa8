"""The symbolic array that stands in for a NumPy array while a function is traced.

It holds an ordinary integer array of element ids. Slicing, reshaping and joining are therefore
NumPy's own, views and all, and only arithmetic makes nodes.
"""

import threading
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ..arrays import Array
from .graph import ELEMENT_MASK, WIDE, Graph, Node, Untraceable, ids_of
from .masks import Masked, under

FLOAT, BOOL, INT = np.dtype(np.float64), np.dtype(bool), np.dtype(np.int64)

UFUNCS: dict[str, Callable[..., Any]] = {}
"""How each ufunc, by name, acts on traced arrays. Filled by `ufuncs.py`."""
FUNCTIONS: dict[Any, Callable[..., Any]] = {}
"""The same for NumPy's other functions. Filled by `functions.py` and `linalg.py`."""


class _Active(threading.local):
    """While a plugin's method is traced: its graph, who decides each `if`, and what it met."""

    graph: Graph | None = None
    decide: Callable[[Node], bool] | None = None
    branches = asserts = False


active = _Active()


class Traced(NDArrayOperatorsMixin):
    """An array of any shape, or a scalar, whose values are nodes of a graph."""

    __slots__ = ("dtype", "graph", "ids")

    def __init__(self, graph: Graph, ids: Any, dtype: np.dtype[Any] = FLOAT) -> None:
        self.graph, self.ids, self.dtype = graph, np.asarray(ids), dtype

    @classmethod
    def of(cls, node: Node, shape: tuple[int, ...] = (), dtype: np.dtype[Any] = FLOAT) -> "Traced":
        return cls(node.graph, node.ids.reshape(shape), dtype)

    def like(self, ids: Any) -> "Traced":
        return Traced(self.graph, ids, self.dtype)

    @property
    def scalars(self) -> list[Node]:
        return [self.graph.element(element) for element in self.ids.ravel().tolist()]

    def known(self) -> Array | None:
        """The values, if they are all constants."""
        sources, which = self.graph.sources(self.ids)
        if any(source.op not in ("const", "literal") for source in sources):
            return None
        starts = np.cumsum([0, *(source.size or 1 for source in sources)])
        pool = np.frombuffer(b"".join(source.value for source in sources))
        values: Array = pool[starts[which] + (self.ids.ravel() & ELEMENT_MASK)]
        return values.reshape(self.shape).astype(self.dtype)

    def _concrete(self, complaint: str) -> Array:
        values = self.known()
        if values is None:
            raise Untraceable(complaint)
        return values

    shape = property(lambda self: self.ids.shape)
    ndim = property(lambda self: self.ids.ndim)
    size = property(lambda self: self.ids.size)
    real = property(lambda self: self)
    T = property(lambda self: self.like(self.ids.T))
    flat = property(lambda self: self.like(self.ids.ravel()))

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator["Traced"]:
        return map(self.like, self.ids)

    def _is_masked_by(self, index: Any) -> bool:
        return _is_open(index, BOOL, self.shape)

    def __getitem__(self, index: Any) -> Any:
        if _is_open(index, INT, ()):
            return self._looked_up(index)
        if self._is_masked_by(index):
            return Masked(self.copy(), index.copy())
        return self.like(self.ids[_concrete_index(index)])

    def _looked_up(self, index: Any) -> "Traced":
        found: Any = np.nan
        for position, item in enumerate(self):
            found = np.where((index == position) | (index == position - len(self)), item, found)
        return lift(self.graph, found)

    def __setitem__(self, index: Any, value: Any) -> None:
        if self._is_masked_by(index):
            index, value = ..., np.where(index, under(index, value), self)
        self.ids[_concrete_index(index)] = lift(self.graph, value).astype(self.dtype).ids

    def __bool__(self) -> bool:
        if self.size != 1:
            raise ValueError("the truth of an array is ambiguous: use np.any or np.all")
        condition = self.scalars[0].differs(0)
        if condition.number is not None:
            return bool(condition.number)
        if active.decide is None:
            raise TypeError("the body of a loop cannot branch on its values: use np.where")
        return active.decide(condition)

    def __float__(self) -> float:
        return float(
            self._concrete(
                "a value that depends on the state is made a Python number or put in an array "
                "from outside; make arrays with np.array or np.zeros, and import at the file's top"
            )
        )

    def __index__(self) -> int:
        complaint = "an index or a count depends on the state; choose with np.where"
        return int(self._concrete(complaint))

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        if dtype not in (None, object) or self.known() is not None:
            complaint = "the state is handed to code that cannot be traced; write it in plain NumPy"
            return np.asarray(self._concrete(complaint), dtype)
        boxed = np.empty(self.size, object)
        for position, element in enumerate(self.ids.flat):
            boxed[position] = self.like(element)
        return boxed.reshape(self.shape)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        if any(isinstance(arg, Masked) for arg in args):
            return NotImplemented
        (out,) = options.pop("out", (None,))
        name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
        result = self._dispatch(getattr(ufunc, method), UFUNCS.get(name), name, args, options)
        return _into(out, result)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        out, name = options.pop("out", None), function.__name__
        return _into(out, self._dispatch(function, FUNCTIONS.get(function), name, args, options))

    def _dispatch(self, plain: Any, traced: Any, name: str, args: Any, options: Any) -> Any:
        if traced is not None:
            return traced(*args, **options)
        complaint = f"{name} is not among the functions that compile; write it with those that do"
        args = map_traced(lambda array: array._concrete(complaint), args)
        return plain(*args, **{name: _concrete_index(value) for name, value in options.items()})

    def astype(self, dtype: Any, copy: bool = True) -> "Traced":
        dtype = np.dtype(dtype)
        if dtype.kind not in "biuf" or dtype == np.float16:
            raise Untraceable(f"{dtype} numbers do not compile; use float64")
        if dtype in (self.dtype, FLOAT) or self.dtype == BOOL:
            return Traced(self.graph, self.ids.copy(), dtype)
        if dtype == BOOL:
            return elementwise(lambda x: x.differs(0), self, dtype=dtype)
        op = "round32" if dtype.kind == "f" else "trunc"
        return elementwise(lambda x: x.apply(op), self, dtype=dtype)

    def item(self, *index: int) -> "Traced":
        return self.like(self.ids.item(*index)).astype(FLOAT if self.dtype.kind == "f" else INT)

    def tolist(self) -> Any:
        return [row.tolist() for row in self] if self.ndim else self.item()

    def fill(self, value: Any) -> None:
        self[...] = value

    def __round__(self, digits: int | None = None) -> Any:
        if digits is not None:
            raise Untraceable("round(x, digits) does not compile; use np.round")
        return np.rint(self).astype(INT)

    def __format__(self, style: str) -> str:
        return "(traced)"

    def __copy__(self) -> "Traced":
        return self.like(self.ids.copy())

    def __deepcopy__(self, memo: Any) -> "Traced":
        return self.__copy__()

    def __hash__(self) -> NoReturn:
        raise Untraceable("a value that depends on the state is used as a key; use np.where")

    def __getattr__(self, name: str) -> Any:
        """An array's other methods: its ids' own, or NumPy's functions of the same name."""
        if name in ("reshape", "ravel", "flatten", "copy", "squeeze", "transpose", "swapaxes"):
            return lambda *args, **options: self.like(getattr(self.ids, name)(*args, **options))
        function = None if name.startswith("_") else getattr(np, name, None)
        if not callable(function):
            raise AttributeError(name)
        return lambda *args, **options: function(self, *args, **options)


def _is_open(index: Any, dtype: np.dtype[Any], shape: tuple[int, ...]) -> bool:
    """Whether an index has this type and shape, and depends on the state."""
    fits = isinstance(index, Traced) and (index.dtype, index.shape) == (dtype, shape)
    return fits and index.known() is None


def _into(out: Any, result: Any) -> Any:
    if isinstance(out, Traced) and out.ndim:
        out[...] = result
        return out
    if isinstance(out, np.ndarray):
        raise Untraceable("it writes into an array from outside; make the array with np.zeros")
    return result


def _concrete_index(index: Any) -> Any:
    complaint = "an index or a mask depends on the state; choose with np.where"
    return map_traced(lambda array: array._concrete(complaint), index)


def map_traced(function: Callable[[Traced], Any], value: Any) -> Any:
    """Applies `function` to the traced arrays in nested lists and tuples."""
    if isinstance(value, Traced):
        return function(value)
    if type(value) in (list, tuple):
        return type(value)(map_traced(function, item) for item in value)
    return value


def graph_of(value: Any) -> Graph | None:
    """The graph of the first traced array in nested lists, tuples and arrays of objects."""
    if isinstance(value, Traced):
        return value.graph
    if isinstance(value, np.ndarray) and value.dtype == object:
        return graph_of(value.tolist())
    if isinstance(value, list | tuple):
        return next(filter(None, map(graph_of, value)), None)
    return None


def lift(graph: Graph, value: Any) -> Traced:
    """Any number, array or nested list as a traced array."""
    if isinstance(value, Traced):
        return value
    if isinstance(value, np.ndarray) and value.dtype == object:
        return lift(graph, value.tolist())
    if graph_of(value) is None:
        plain = np.asarray(value)
        if plain.dtype.kind not in "biuf":
            raise Untraceable(f"{plain.dtype} values do not compile; use float64")
        if plain.size >= WIDE:
            return Traced.of(graph.const_block(plain), plain.shape, plain.dtype)
        ids = ids_of(graph.const(number) for number in plain.ravel().tolist())
        return Traced(graph, ids.reshape(plain.shape), plain.dtype)
    items = [lift(graph, item) for item in value]
    dtype = np.result_type(*{item.dtype for item in items})
    return Traced(graph, np.array([item.ids for item in items]), dtype)


def lift_all(*values: Any) -> list[Traced]:
    graph = graph_of(values) or active.graph
    assert graph is not None
    return [lift(graph, value) for value in values]


def elementwise(rule: Callable[..., Node], *values: Any, dtype: np.dtype[Any] = FLOAT) -> Traced:
    """Applies a rule on nodes to arrays, with broadcasting: once to a block, or else per scalar."""
    arrays = lift_all(*values)
    graph = arrays[0].graph
    if not any(array.ndim for array in arrays):
        return Traced.of(rule(*(array.scalars[0] for array in arrays)), (), dtype)
    spread = np.broadcast_arrays(*(array.ids for array in arrays))
    shape, size = spread[0].shape, spread[0].size
    if size >= WIDE or (size >= 8 and any(is_block(array) for array in arrays)):
        operands = (
            array.scalars[0] if array.size == 1 else graph.gather(ids)
            for array, ids in zip(arrays, spread, strict=True)
        )
        return Traced.of(graph.broadcast(rule(*operands), size), shape, dtype)
    results = map(rule, *(Traced(graph, ids).scalars for ids in spread))
    return Traced(graph, ids_of(results).reshape(shape), dtype)


def is_block(array: Traced) -> bool:
    """Whether the array is the whole of one block node."""
    sources, _ = array.graph.sources(array.ids)
    return len(sources) == 1 and sources[0].size == array.size
