"""Sends jobs to other processes: the user's own code by value, installed packages by name."""

import contextlib
import importlib
import importlib.machinery
import io
import pickle
import socket
import sys
import types
import uuid
import weakref
from collections.abc import Callable
from typing import Any, TypeAlias

import attrs
import cloudpickle

from ..compiler.tracing import TRACING
from ..errors import PluginError, explain
from ..estimator import Job
from ..fingerprint import package_stamp
from ..packages import is_users_own, package_version
from ..rollouts.closed_loop import ClosedLoop
from .work import Chunk, Outcome, Work, as_failure, run_rows

STASH_BYTES = 100_000
JOBS_KEPT = 4

Stash: TypeAlias = Callable[[bytes, object], Callable[[], Any]]
"""Keeps bytes where workers can reach them while an owner lives, and gives their fetcher."""


@attrs.frozen
class Parcel:
    """A pickled job, with the version and the stamp of each package that it names."""

    token: str
    content: bytes | Callable[[], Any]
    packages: dict[str, tuple[str, str]]


Shipment: TypeAlias = list[tuple[Parcel | str, int, int]]
"""Each chunk's job, or why that cannot be pickled, with its first row and its stop."""


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Decides, on first meeting each package, whether it travels by value."""

    def __init__(self, file: io.BytesIO, cleanup: contextlib.ExitStack) -> None:
        super().__init__(file)
        self.cleanup = cleanup
        self.seen = {"", "__main__", *sys.stdlib_module_names}
        self.named = {"fractal_engine", "numpy"}

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, types.ModuleType):
            self.meet(value.__name__)
        elif isinstance(value, type | types.FunctionType):
            self.meet(value.__module__ or "")
        return super().reducer_override(value)

    def meet(self, module: str) -> None:
        package = module.partition(".")[0]
        if package in self.seen or package not in sys.modules:
            return
        self.seen.add(package)
        if not is_users_own(package) or _has_extension(package):
            self.named.add(package)
        elif package not in cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(sys.modules[package])
            self.cleanup.callback(cloudpickle.unregister_pickle_by_value, sys.modules[package])


def _has_extension(package: str) -> bool:
    """Whether part of a package is machine code, which cannot travel by value."""
    return any(
        isinstance(getattr(module, "__loader__", None), importlib.machinery.ExtensionFileLoader)
        for name, module in list(sys.modules.items())
        if name == package or name.startswith(package + ".")
    )


class Shipper:
    """Pickles each job once, in the driver's thread, however many chunks are cut from it."""

    def __init__(self, stash: Stash, *, compare_versions: bool) -> None:
        self._stash = stash
        self._compare_versions = compare_versions
        self._parcels: weakref.WeakKeyDictionary[Work, Parcel | str] = weakref.WeakKeyDictionary()

    def pack(self, chunks: list[Chunk]) -> Shipment:
        """The argument for `run_shipped`."""
        return [(self.parcel(chunk.work), chunk.first, chunk.stop) for chunk in chunks]

    def parcel(self, work: Work) -> Parcel | str:
        """The pickled job, or why it cannot be pickled."""
        if work not in self._parcels:
            self._parcels[work] = self._wrap(work)
        return self._parcels[work]

    def _wrap(self, work: Work) -> Parcel | str:
        file = io.BytesIO()
        with TRACING, contextlib.ExitStack() as cleanup:
            pickler = _Pickler(file, cleanup)
            try:
                pickler.dump(work.job)
            except Exception as error:
                system = type(work.job.problem.system).__name__
                return f"the problem with {system} cannot be sent to another process ({error})"
        data = file.getvalue()
        names = sorted(pickler.named) if self._compare_versions else []
        return Parcel(
            uuid.uuid4().hex,
            self._stash(data, work) if len(data) > STASH_BYTES else data,
            {name: (package_version(name), package_stamp(name)) for name in names},
        )


_opened: dict[str, tuple[Job, ClosedLoop]] = {}


def run_shipped(shipment: Shipment) -> list[Outcome]:
    """What a worker does with a task."""
    outcomes = []
    for parcel, first, stop in shipment:
        try:
            if isinstance(parcel, str):
                raise PluginError(parcel)
            job, loop = _open(parcel)
        except Exception as error:
            outcomes.append(Outcome(as_failure(error)))
        else:
            outcomes.append(run_rows(job, loop, first, stop))
    return outcomes


def _open(parcel: Parcel) -> tuple[Job, ClosedLoop]:
    if parcel.token not in _opened:
        for name, (version, stamp) in parcel.packages.items():
            _require(name, version, stamp)
        job = pickle.loads(parcel.content() if callable(parcel.content) else parcel.content)
        if len(_opened) >= JOBS_KEPT:
            del _opened[next(iter(_opened))]
        _opened[parcel.token] = job, ClosedLoop.of(job.problem)
    return _opened[parcel.token]


def _require(name: str, version: str, stamp: str) -> None:
    try:
        importlib.import_module(name)
    except ModuleNotFoundError as error:
        problem = f"lacks the package {error.name}"
    except Exception as error:
        problem = f"cannot import {name} ({explain(error)})"
    else:
        if package_stamp(name) == stamp:
            return
        theirs = package_version(name)
        problem = f"has {name} {theirs}" + (" with other source code" if theirs == version else "")
    raise PluginError(
        f"the worker on {socket.gethostname()} {problem}: "
        f"install on every node the driver's {name} {version}"
    )
