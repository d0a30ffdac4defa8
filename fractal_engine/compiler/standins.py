"""Stand-ins for the names that NumPy's protocols do not reach, such as `np.zeros` and `float`.

`out = np.zeros(2); out[0] = x` can only be traced if `np.zeros` gives a traced array. So for the
length of a trace, these names are replaced in the globals of the modules that are being traced.
NumPy itself is never changed, and in any other thread a stand-in acts as the original does.
"""

import builtins
import contextlib
import dis
import functools
import math
import random
import sys
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from .graph import Untraceable
from .traced import FLOAT, INT, UFUNCS, Traced, active, graph_of, lift, lift_all


class HiddenRandomness(Untraceable):
    """The code draws random numbers that it was not handed."""


def _making(plain: Callable[..., Any]) -> Callable[..., Any]:
    """A function that makes an array, which may be filled in later."""

    def make(*args: Any, **options: Any) -> Any:
        made = plain(*args, **options)
        if active.graph and isinstance(made, np.ndarray) and made.dtype.kind == "f":
            return lift(active.graph, made)
        return made

    return make


def _converting(plain: Callable[..., Any], copies: bool) -> Callable[..., Any]:
    def convert(value: Any, dtype: Any = None, *, ndmin: int = 0, **options: Any) -> Any:
        if graph_of(value) is None:
            options |= {"ndmin": ndmin} if ndmin else {}
            return (_making(plain) if copies else plain)(value, dtype, **options)
        (array,) = lift_all(value)
        if copies or dtype not in (None, array.dtype):
            array = array.astype(array.dtype if dtype is None else dtype)
        return array.reshape((1,) * (ndmin - array.ndim) + array.shape)

    return convert


def _full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    if graph_of(fill_value) is None:
        return _making(np.full)(shape, fill_value, dtype)
    return np.broadcast_to(lift_all(fill_value)[0], shape).astype(dtype or FLOAT)


def _on_lists(plain: Callable[..., Any]) -> Any:
    """NumPy does not look inside a list for traced values, as in `np.sum([x, y])`."""

    def call(*args: Any, **options: Any) -> Any:
        return plain(*map(_stacked, args), **options)

    return call


def _stacked(value: Any) -> Any:
    if isinstance(value, Traced) or graph_of(value) is None:
        return value
    try:
        return lift_all(value)[0]
    except ValueError:  # Parts of unequal shape, as np.concatenate takes them.
        return [_stacked(part) for part in value]


def _refuse_if_caught(caller: types.FrameType) -> None:
    """Python's numbers raise where compiled ones give NaN, so an `except` would never be taken."""
    names = " ".join(step.opname for step in dis.get_instructions(caller.f_code))
    if "CHECK_EXC_MATCH" in names or "PUSH_EXC_INFO POP_TOP" in names:
        raise Untraceable("an `except` may catch an error of arithmetic; test with `if` instead")


def _class_like(plain: Any, call: Callable[..., Any], **members: Any) -> type:
    """Is `plain`, also to `isinstance`, except that calling it calls `call`."""

    class StandIn(type):
        __call__ = staticmethod(call)

        def __instancecheck__(cls, value: Any) -> bool:
            return isinstance(_specimen(value), plain)

        def __getattr__(cls, name: str) -> Any:
            return getattr(plain, name)

    return StandIn(plain.__name__, (), members)


def _scalar_type(plain: type, dtype: np.dtype[Any]) -> type:
    def convert(*args: Any, **options: Any) -> Any:
        if not args or graph_of(args[0]) is None:
            return plain(*args, **options)
        _refuse_if_caught(sys._getframe(1))
        converted = lift_all(args[0])[0].astype(dtype)
        return converted if issubclass(plain, np.generic) else converted.reshape(())

    return _class_like(plain, convert, dtype=dtype)


def _type(value: Any, *definition: Any) -> Any:
    if isinstance(value, Traced):
        raise Untraceable("type() of a value that depends on the state; use isinstance")
    return type(value, *definition)


def _specimen(value: Any) -> Any:
    """For tests of type: what a traced value would be in a plain call."""
    return np.zeros(value.shape, value.dtype)[()] if isinstance(value, Traced) else value


def _extreme(plain: Callable[..., Any], beats: np.ufunc) -> Callable[..., Any]:
    """Python's `min` or `max`, without a branch."""

    def call(*args: Any, **options: Any) -> Any:
        if options or graph_of(args) is None:
            return plain(*args, **options)
        items = args if len(args) > 1 else args[0]
        return functools.reduce(lambda best, x: np.where(beats(x, best), x, best), items)

    return call


def _math(plain: Callable[..., Any], ufunc: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any) -> Any:
        if graph_of(args) is None:
            return plain(*args)
        _refuse_if_caught(sys._getframe(1))
        return ufunc(*(arg.item() for arg in lift_all(*args)))

    return call


def _whole(name: str) -> Callable[..., Any]:
    return lambda x: UFUNCS[name](x).astype(INT)


def _log(x: Any, *base: Any) -> Any:
    return np.log(x) / np.log(*base) if base else np.log(x)


def _drawing(plain: Any) -> Callable[..., Any]:
    def call(*args: Any, **options: Any) -> Any:
        if active.graph:
            raise HiddenRandomness("it draws its own random numbers; use a policy's `sample`")
        return plain(*args, **options)

    return call


_BUILTINS = {"float", "int", "min", "max", "isinstance", "hasattr", "type"}
_MATH_NAMES = {
    **{f"a{name}": f"arc{name}" for name in ["sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh"]},
    "pow": "power",
}
_SAME_NAMES = (
    "sin cos tan sinh cosh tanh exp expm1 exp2 log1p log2 log10 sqrt cbrt hypot erf fabs fmod "
    "copysign degrees radians isnan isinf isfinite"
)


@functools.cache
def _replacements() -> dict[int, Any]:
    """Each stand-in, by the id of what it stands for."""
    names = _MATH_NAMES | {name: name for name in _SAME_NAMES.split()}
    makers = np.zeros, np.ones, np.eye, np.identity, np.zeros_like, np.ones_like, np.copy, np.diag
    rules = {name: UFUNCS[ufunc] for name, ufunc in names.items()}
    rules |= {name: _whole(name) for name in ("floor", "ceil", "trunc")} | {"log": _log}
    pairs = [
        *((getattr(math, name), _math(getattr(math, name), rule)) for name, rule in rules.items()),
        *((maker, _on_lists(_making(maker))) for maker in makers),
        *((maker, _making(maker)) for maker in (np.linspace, np.arange)),
        (np.empty, _making(np.zeros)),
        (np.empty_like, _making(np.zeros_like)),
        (np.full, _full),
        (np.array, _converting(np.array, copies=True)),
        *((f, _converting(f, False)) for f in (np.asarray, np.asanyarray, np.ascontiguousarray)),
        *((kind, _scalar_type(kind, np.dtype(kind))) for kind in (np.float32, np.float64)),
        (float, _scalar_type(float, FLOAT)),
        (int, _scalar_type(int, INT)),
        (min, _extreme(min, np.less)),
        (max, _extreme(max, np.greater)),
        (isinstance, lambda value, kinds: isinstance(_specimen(value), kinds)),
        (hasattr, lambda value, name: hasattr(_specimen(value), name)),
        (type, _class_like(type, _type)),
        (np.isscalar, lambda value: np.isscalar(_specimen(value))),
        (np.random.default_rng, _drawing(np.random.default_rng)),
        *((module, _Module(module)) for module in (np, np.linalg, math)),
        *((module, _Randomness(module)) for module in (np.random, random)),
    ]
    return {id(original): stand_in for original, stand_in in pairs}


class _Module:
    def __init__(self, module: types.ModuleType) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        original = getattr(self._module, name)
        if active.graph is None:
            return original
        if id(original) in _replacements():
            return _replacements()[id(original)]
        return _on_lists(original) if type(original) is type(np.sum) else original


class _Randomness(_Module):
    def __getattr__(self, name: str) -> Any:
        return _drawing(getattr)(self._module, name)


@contextlib.contextmanager
def standing_in(namespaces: Iterable[dict[str, Any]]) -> Iterator[None]:
    """Puts the stand-ins into these modules' globals, and takes them out again."""
    replacements = _replacements()
    with contextlib.ExitStack() as undo:
        for namespace in namespaces:
            for name, value in list(namespace.items()):
                if id(value) in replacements:
                    undo.callback(namespace.__setitem__, name, value)
                    namespace[name] = replacements[id(value)]
            for name in _BUILTINS - namespace.keys():
                undo.callback(namespace.pop, name)
                namespace[name] = replacements[id(getattr(builtins, name))]
        yield
