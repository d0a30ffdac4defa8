"""A plugin under test, what a check may say of it, and the worker that it is sent to."""

import atexit
import functools
import os
import sys
from collections.abc import Mapping
from concurrent.futures import BrokenExecutor
from typing import Any

import attrs
import numpy as np

from ..arguments import needed_arguments
from ..errors import explain
from ..estimator import Job, Rows
from ..rollouts.closed_loop import ClosedLoop
from ..scheduling.local import IDLE_SECONDS, ONE_THREAD
from ..scheduling.shipping import Shipper, run_shipped
from ..scheduling.work import Chunk, Work

GIVE_EXAMPLE = "give it a class method `example` that returns"


class Fault(Exception):
    """The plugin fails the check. The message says what to change."""


class Remark(Exception):
    """The plugin passes, but could be better."""


class Inapplicable(Exception):
    """There is nothing to check."""


@attrs.define(eq=False)
class Subject:
    """A class, and the `given` objects to check it with. Without any, its `example` gives them."""

    cls: type[Any]
    given: tuple[Any, ...] = ()

    @property
    def name(self) -> str:
        return self.cls.__name__

    @functools.cached_property
    def _example(self) -> tuple[Any, ...]:
        if self.given or not hasattr(self.cls, "example"):
            return self.given
        example = self.cls.example()
        return example if isinstance(example, tuple) else (example,)

    def offered(self, kind: type[Any]) -> Any:
        """The object of this kind that was given, or that the example holds, or else None."""
        return next((each for each in self._example if isinstance(each, kind)), None)

    def instance(self) -> Any:
        """The plugin that was offered, or else one with its defaults."""
        if (offered := self.offered(self.cls)) is not None:
            return offered
        if needed := needed_arguments(self.cls):
            raise Fault(f"{self.name} needs `{needed[0]}`: {GIVE_EXAMPLE} an instance")
        return self.cls()


def same_bits(a: Any, b: Any) -> bool:
    """Whether two numbers or arrays are equal to the last bit. Any NaN is as good as another."""
    a, b = np.asarray(a), np.asarray(b)
    return np.array_equal(a, b, equal_nan=a.dtype.kind == b.dtype.kind == "f")


def first_difference(a: Mapping[str, Any], b: Mapping[str, Any]) -> str | None:
    """The first name under which two answers differ."""
    names = {**a, **b}
    return next((n for n in names if not (n in a and n in b and same_bits(a[n], b[n]))), None)


def is_narrow(value: Any) -> bool:
    """Whether a value is a float of fewer than 64 bits."""
    dtype = np.asarray(value).dtype
    return dtype.kind == "f" and dtype.itemsize < 8


@functools.lru_cache(maxsize=1)
def _worker(path: tuple[str, ...]) -> Any:
    """A process that has seen none of this one's doings. It inherits `path`."""
    import loky

    return loky.ProcessPoolExecutor(
        1, timeout=IDLE_SECONDS, initializer=os.dup2, initargs=(2, 1), env=ONE_THREAD
    )


# Loky complains if its pool outlives the modules that it uses.
atexit.register(_worker.cache_clear)


def run_on_worker(job: Job, stop: int) -> Rows:
    """The first rows of a job, which travels as it would to a node of a cluster."""
    shipper = Shipper(lambda data, _: functools.partial(bytes, data), compare_versions=False)
    shipment = shipper.pack([Chunk(Work(job, ClosedLoop.of(job.problem)), 0, stop)])
    try:
        (outcome,) = _worker(tuple(sys.path)).submit(run_shipped, shipment).result()
    except BrokenExecutor:
        _worker.cache_clear()
        raise Fault("it crashed the worker's process: look at the native code it calls") from None
    if isinstance(outcome.rows, Exception):
        raise Fault(
            f"{explain(outcome.rows)}; keep only plain values in fields, and open a file, a lock "
            "or a simulator in a `functools.cached_property`"
        )
    rows: Rows = outcome.rows
    return rows
