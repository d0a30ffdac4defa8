"""A fingerprint that is quick to take again, for finding what this process has traced.

The first walk notes every place that it reads. While each still holds the same object, and each
value that can change in place still has the same digest, the walk need not be repeated.
"""

import functools
import operator
import types
from collections.abc import Callable, Iterable
from typing import Any

import attrs
import numpy as np

from .fingerprint import Code, Walk, counts_by_name, fingerprint

_UNCHANGING = (types.MethodType, property, functools.cached_property, staticmethod, np.ufunc)


def _parts_of(function: types.FunctionType) -> Iterable[Any]:
    cells = [cell.cell_contents for cell in function.__closure__ or () if cell != types.CellType()]
    return function.__code__, function.__defaults__, len(function.__dict__), *cells


def _attributes_of(instance: Any, names: list[str]) -> Iterable[Any]:
    extras = getattr(instance, "__dict__", {}).values()
    return *[getattr(instance, name, None) for name in names], *extras


class _Watch(Walk):
    def __init__(self, value: Any) -> None:
        super().__init__()
        self._places: list[tuple[Callable[[], Iterable[Any]], tuple[Any, ...]]] = []
        self._changeable: list[tuple[Any, str]] = []
        self.visit(value)
        self.key = self.digest()

    def holds(self) -> bool:
        for look, seen in self._places:
            now = tuple(look())
            if len(now) != len(seen) or not all(map(operator.is_, now, seen)):
                return False
        return all(fingerprint(value) == digest for value, digest in self._changeable)

    def _note(self, look: Callable[..., Iterable[Any]], *args: Any) -> None:
        self._places.append((functools.partial(look, *args), tuple(look(*args))))

    def instance(self, value: Any) -> None:
        kind = type(value)
        frozen = kind is np.ndarray and value.flags.owndata and not value.flags.writeable
        if attrs.has(kind):
            self._note(_attributes_of, value, [field.name for field in attrs.fields(kind)])
        elif not frozen and kind not in _UNCHANGING:
            self._changeable.append((value, fingerprint(value)))
            self.words.append(self._changeable[-1][1])
            return
        super().instance(value)

    def definition(self, value: Any) -> None:
        if value not in self.definitions:
            if isinstance(value, types.FunctionType):
                self._note(_parts_of, value)
            elif not counts_by_name(value):
                self._note(vars(value).values)
        super().definition(value)

    def read(self, namespace: dict[str, Any], names: tuple[str, ...], code: Code) -> None:
        if names:
            self._note(map, namespace.get, names)
        super().read(namespace, names, code)


class _Slot:
    """Stands for one object in a cache, by its identity, and keeps it alive."""

    def __init__(self, value: Any) -> None:
        self.value = value
        self.watch: _Watch | None = None

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Slot) and other.value is self.value


@functools.lru_cache(maxsize=256)
def _kept(slot: _Slot) -> _Slot:
    return slot


def watched_fingerprint(value: Any) -> str:
    """Changes whenever `fingerprint(value)` does, but is for use within one process."""
    if type(value) is functools.partial:
        return watched_fingerprint(value.func) + fingerprint((value.args, value.keywords))
    slot = _kept(_Slot(value))
    if slot.watch is None or not slot.watch.holds():
        slot.watch = _Watch(value)
    return slot.watch.key
