"""All that a plugin's code can reach, watched for changes.

A trace takes every branch, with symbolic values. So whatever it writes outside the method must be
taken back, and shows that the method has hidden state, however rare the branch.
"""

import collections
import contextlib
import functools
import random
import types
from collections.abc import Callable, Iterable
from typing import Any

import attrs
import numpy as np

from ..fingerprint import Reach, counts_by_name, fingerprint

_ABSENT = object()


class Surroundings:
    """What a plugin reaches now.

    Attributes:
        namespaces: The globals of the user's modules that its code runs in.
    """

    def __init__(self, plugin: object) -> None:
        self._plugin, reach = plugin, Reach()
        reach.visit(plugin)
        self.namespaces = [namespace for namespace, _ in reach.globals]
        self._digest = reach.digest(), _shared_generators()
        # Each puts one thing back, and says whether that was state, and not just a cache.
        self._undo = [_entries(namespace, names) for namespace, names in reach.globals]
        for value in reach.values.values():
            self._undo += _undoers(value)

    def restore(self) -> bool:
        """Takes changes back, and says whether there were any."""
        changed = sum(undo() for undo in self._undo)
        return bool(changed) or self._digest != (fingerprint(self._plugin), _shared_generators())


def _shared_generators() -> str:
    return fingerprint((np.random.get_state(), hash(random.getstate()[1])))  # noqa: NPY002


def _undoers(value: Any) -> list[Callable[[], bool]]:
    kind = type(value)
    if isinstance(value, dict):
        return [_entries(value)]
    if isinstance(value, list | set | collections.deque):
        return [_items(value)]
    if kind is np.ndarray and value.flags.writeable:
        return [_numbers(value)]
    if kind is types.FunctionType:
        cells = [_attribute(cell, "cell_contents") for cell in value.__closure__ or ()]
        return [_entries(vars(value)), *cells]
    if hasattr(kind, "cache_clear"):
        return [_cache(value)]
    if isinstance(value, type):
        names = () if counts_by_name(value) else vars(value)
        return [_attribute(value, name) for name in names if name[:2] != "__"]
    if counts_by_name(kind) and kind is not types.SimpleNamespace:
        return []
    members = [(base, *member) for base in kind.__mro__ for member in vars(base).items()]
    slots = [
        name
        for base, name, member in members
        if type(member) is types.MemberDescriptorType and "__slots__" in vars(base)
    ]
    cached = {name for _, name, member in members if type(member) is functools.cached_property}
    if attrs.has(kind):
        cached |= set(slots) - attrs.fields_dict(kind).keys()
    own = _entries(getattr(value, "__dict__", {}), caches=cached)
    return [own, *(_attribute(value, name, name in cached) for name in slots)]


def _entries(
    mapping: dict[Any, Any], keys: Iterable[str] | None = None, caches: Iterable[str] = ()
) -> Callable[[], bool]:
    before = {key: mapping.get(key, _ABSENT) for key in (mapping if keys is None else keys)}

    def undo() -> bool:
        watched = before.keys() | (mapping.keys() if keys is None else ())
        changed = {k for k in watched if mapping.get(k, _ABSENT) is not before.get(k, _ABSENT)}
        for key in changed:
            mapping[key] = before.get(key, _ABSENT)
            if mapping[key] is _ABSENT:
                del mapping[key]
        return bool(changed.difference(caches))

    return undo


def _attribute(owner: Any, name: str, is_cache: bool = False) -> Callable[[], bool]:
    kind: Any = type if isinstance(owner, type) else object

    def read() -> Any:
        with contextlib.suppress(AttributeError, ValueError, KeyError):
            return vars(owner)[name] if kind is type else object.__getattribute__(owner, name)
        return _ABSENT

    def undo() -> bool:
        if read() is before:
            return False
        if before is _ABSENT:
            kind.__delattr__(owner, name)
        else:
            kind.__setattr__(owner, name, before)
        return not is_cache

    before = read()
    return undo


def _items(collection: Any) -> Callable[[], bool]:
    before = list(collection)

    def undo() -> bool:
        if list(map(id, collection)) == list(map(id, before)):
            return False
        collection.clear()
        (collection.update if isinstance(collection, set) else collection.extend)(before)
        return True

    return undo


def _numbers(array: Any) -> Callable[[], bool]:
    before = array.copy()

    def undo() -> bool:
        if array.tobytes() == before.tobytes():
            return False
        array[...] = before
        return True

    return undo


def _cache(function: Any) -> Callable[[], bool]:
    before = function.cache_info().misses

    def undo() -> bool:
        if function.cache_info().misses != before:
            function.cache_clear()
        return False

    return undo
