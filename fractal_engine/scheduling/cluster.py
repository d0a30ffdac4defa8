"""A Ray cluster as an executor. Workers only compute, so no shared file system is needed."""

import contextlib
import functools
import logging
import signal
import socket
import sys
import threading
import time
import urllib.parse
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from ..errors import InputError, Notice, RunError
from .executor import Executor, Task, WorkerLost
from .private_ray import private_ray, return_home
from .resources import ray_is_running
from .shipping import Shipment, Shipper, run_shipped
from .work import Chunk, Outcome

POLL_SECONDS = 1.0
NOTICE_SECONDS = 10.0
# Long enough for an autoscaler or a batch queue to bring a node up.
NO_NODE_SECONDS = 600.0
CONNECT_SECONDS = 5.0
LEAVE_SECONDS = 0.5


@contextlib.contextmanager
def connected(address: str | None, workers: int | None) -> Iterator["Cluster"]:
    """The cluster at `address`, or the one that the caller has joined, which is left joined."""
    with contextlib.ExitStack() as stack:
        if not ray_is_running():
            address = address or "auto"
            if address == "local":
                address = stack.enter_context(private_ray(workers))
            elif address != "auto":
                _require_listener(address)
            stack.enter_context(_joined(address))
        elif address not in (None, "auto", "local", _present_address()):
            raise InputError(
                f"this process has already joined the Ray cluster at {_present_address()}, "
                f"so it cannot use {address}: call ray.shutdown() first"
            )
        yield stack.enter_context(contextlib.closing(Cluster(workers)))


def _present_address() -> str:
    import ray

    return str(ray.get_runtime_context().gcs_address)


def _require_listener(address: str) -> None:
    """Ray itself tries a wrong address for many minutes."""
    try:
        parts = urllib.parse.urlsplit(address if "://" in address else f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not host or not port:
        raise InputError(f"a Ray address must be local, auto or HOST:PORT, not {address!r:.80}")
    try:
        socket.create_connection((host, port), CONNECT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"no Ray cluster answers at {address}: {cause}") from error


def _in_background(action: Callable[[], object]) -> Task:
    """Ray's calls can block where Ctrl-C does not reach, and ray.init would take over SIGTERM."""
    task = Task()

    def run() -> None:
        try:
            task.set_result(action())
        except BaseException as error:
            task.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return task


@contextlib.contextmanager
def _joined(address: str) -> Iterator[None]:
    import ray

    # Ray would print the workers' output and its own news among the results.
    quiet: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    try:
        _in_background(lambda: ray.init(address, **quiet)).result()
    except (ConnectionError, RuntimeError, ValueError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"cannot join the Ray cluster at {address}: {cause}") from error
    if threading.current_thread() is threading.main_thread():
        # Ray's core has put a handler of its own in front, which prints a stack dump.
        signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGTERM))
    patience: float | None = LEAVE_SECONDS
    try:
        yield
        patience = None
    finally:
        with contextlib.suppress(TimeoutError):
            _in_background(ray.shutdown).result(patience)


def _work(shipment: Shipment, folder: str) -> list[Outcome]:
    """`folder` is the scenario's. Where nodes share it, a module imported late is found there."""
    return_home()
    if folder not in sys.path:
        sys.path.append(folder)
    return run_shipped(shipment)


class Cluster(Executor):
    """One Ray task for each task, on one CPU. Ray reruns those of a worker or node that dies."""

    longest_task = 1.0

    def __init__(self, workers: int | None) -> None:
        import ray

        self._ray = ray
        self._limit = workers
        self._remote: Any = ray.remote(num_cpus=1)(_work)
        self._shipper = Shipper(
            lambda data, _: functools.partial(ray.get, ray.put(data)), compare_versions=True
        )
        self._references: dict[Task, Any] = {}
        self._address = _present_address()
        self._cpus = self._free = 0.0
        self._heard = self._had_nodes = self._answered = time.monotonic()
        self._said: set[str] = set()
        self._closing = threading.Event()
        self._count_cpus()
        self._counting = _in_background(self._keep_counting)

    def _count_cpus(self) -> None:
        self._cpus = self._ray.cluster_resources().get("CPU", 0)
        self._free = self._ray.available_resources().get("CPU", 0)
        self._heard = time.monotonic()
        if self._cpus:
            self._had_nodes = self._heard

    def _keep_counting(self) -> None:
        while not self._closing.wait(POLL_SECONDS):
            with contextlib.suppress(self._ray.exceptions.RayError):
                self._count_cpus()

    @property
    def slots(self) -> int:
        return max(1, int(min(self._cpus, self._limit or self._cpus)))

    @property
    def window(self) -> int:
        # Ray would run a spare task on a spare CPU. Without a limit, they also wake an autoscaler.
        return self.slots if self.slots < self._cpus else 2 * self.slots

    def shortest_task(self, threaded: bool) -> float:
        return 0.05

    def submit(self, chunks: list[Chunk], backlog: float) -> Task:
        reference = self._remote.remote(self._shipper.pack(chunks), sys.path[0])
        task: Task = reference.future()
        self._references[task] = reference
        return task

    def collect(self, task: Task) -> list[Outcome]:
        errors = self._ray.exceptions
        del self._references[task]
        self._answered = time.monotonic()
        try:
            outcomes: list[Outcome] = task.result()
        except (
            errors.WorkerCrashedError,
            errors.NodeDiedError,
            errors.LocalRayletDiedError,
            errors.ObjectLostError,
            errors.OutOfMemoryError,
        ) as error:
            raise WorkerLost from error
        except ConnectionError as error:
            raise RunError(f"lost the Ray cluster at {self._address}: {error}") from error
        except errors.RayError as error:
            cause = [line for line in str(error).splitlines() if line.strip()][-1]
            raise RunError(
                f"a worker of the Ray cluster at {self._address} cannot run tasks ({cause}). "
                "Every node needs the same fractal-engine as the driver."
            ) from error
        return outcomes

    def abandon(self, tasks: list[Task]) -> None:
        for task in tasks:
            self._ray.cancel(self._references.pop(task))

    def watch(self) -> None:
        cluster = f"the Ray cluster at {self._address}"
        if self._heard - self._had_nodes > NO_NODE_SECONDS:
            raise RunError(f"{cluster} has had no node with a CPU for {NO_NODE_SECONDS:g} s.")
        if self._heard - self._had_nodes > NOTICE_SECONDS:
            self._say(f"{cluster} has no node with a CPU: waiting {NO_NODE_SECONDS:g} s for one")
        elif self._cpus and self._free < 1 and self._heard - self._answered > 3 * NOTICE_SECONDS:
            self._say(
                f"{cluster} has no free CPU, and no task of this run has ended for "
                f"{3 * NOTICE_SECONDS:g} s: other jobs may be holding them all. Still waiting"
            )

    def _say(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            warnings.warn(message, Notice, stacklevel=2)

    def close(self) -> None:
        """Stops asking the cluster about its size."""
        self._closing.set()
        with contextlib.suppress(TimeoutError):
            self._counting.result(LEAVE_SECONDS)
