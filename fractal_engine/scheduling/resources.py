"""The user's choice of where to run."""

import contextlib
import sys
from contextlib import AbstractContextManager
from typing import Any, Literal, TypeAlias

import attrs

from ..errors import InputError
from ..problem import whole_number
from .executor import Executor
from .local import Local

MAX_WORKERS = 100_000

RayChoice: TypeAlias = str | Literal[False] | None


def ray_is_running() -> bool:
    """Whether this process has started or joined a cluster."""
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


def _workers(count: Any) -> int | None:
    return None if count is None else whole_number(count, "workers", most=MAX_WORKERS)


def _ray(choice: RayChoice) -> RayChoice:
    if not (choice is None or choice is False or (choice and isinstance(choice, str))):
        raise InputError(f"ray must be local, auto or HOST:PORT, not {choice!r:.80}")
    return choice


def _chunk_rows(count: Any) -> int | None:
    return None if count is None else whole_number(count, "chunk_rows")


@attrs.frozen
class Resources:
    """Nothing here changes a result.

    Attributes:
        workers: How many cores to use. By default, all.
        ray: "local" for a private Ray, "auto" or an address for a cluster. By default, the Ray
            that this process has already started, or else this machine alone, as with False.
        chunk_rows: The rows in each chunk. By default, chunks are sized by their measured cost.
    """

    workers: int | None = attrs.field(default=None, converter=_workers)
    ray: RayChoice = attrs.field(default=None, converter=_ray)
    chunk_rows: int | None = attrs.field(default=None, converter=_chunk_rows)

    @property
    def on_ray(self) -> bool:
        """Whether chunks go to Ray."""
        if self.ray is not None or not ray_is_running():
            return bool(self.ray)
        # Inside a task, such as a tuning trial, the CPUs may all be held by tasks that wait for us.
        ray = sys.modules["ray"]
        return bool(getattr(ray.get_runtime_context().worker, "mode", None) != ray.WORKER_MODE)

    def executor(self) -> AbstractContextManager[Executor]:
        """Starts or joins what is needed, and leaves it as it was found."""
        if not self.on_ray:
            return contextlib.nullcontext(Local(self.workers))
        from .cluster import connected

        return connected(self.ray or None, self.workers)
