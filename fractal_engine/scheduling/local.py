"""The cores of this machine: threads for compiled loops, and processes for plain Python."""

import functools
import math
import os
import signal
import sys
import tempfile
import threading
import time
import warnings
import weakref
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import Notice
from ..estimator import Job, Rows
from .executor import Executor, Task, WorkerLost, finished
from .work import Chunk, Outcome, Work, run_rows

if TYPE_CHECKING:
    from ..rollouts.closed_loop import ClosedLoop
    from .shipping import Shipment, Shipper

THREAD_SECONDS = 0.0005
PROCESS_SECONDS = 0.02
STARTUP_SECONDS = 1.0
IDLE_SECONDS = 60
MAX_WORKERS_PER_CORE = 4
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


@functools.cache
def core_count() -> int:
    """The cores that this process may use, within its affinity and its container's quota."""
    import loky

    return int(loky.cpu_count())


def local_workers(wanted: int | None) -> int:
    """All cores by default. A number meant for a cluster must not swamp this machine."""
    return min(wanted or core_count(), MAX_WORKERS_PER_CORE * core_count())


@functools.cache
def _threads(count: int, process: int) -> ThreadPoolExecutor:
    """Kept between calls. A forked process has another id, and so makes its own."""
    return ThreadPoolExecutor(count, "fractal")


def _run(chunks: list[Chunk]) -> list[Outcome]:
    return [chunk.run() for chunk in chunks]


def run_if_small(job: Job, loop: "ClosedLoop") -> Rows | None:
    """The rows of a job that is not worth sharing out, with no driver, or else None."""
    work = Work(job, loop) if job.rows > 1 else None
    if (
        work
        and work.rows > work.grain
        and (work.seconds(work.rows) or math.inf) > 2 * THREAD_SECONDS
    ):
        return None
    outcome = run_rows(job, loop, 0, job.rows)
    loop.announce()
    if isinstance(outcome.rows, Exception):
        raise outcome.rows
    if work:
        work.measured(work.rows, outcome.seconds)
    return outcome.rows


def _prepare_worker(*surroundings: Any) -> None:
    """`surroundings` are unused: when they change, loky starts new workers, which inherit them."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)  # Standard output is for results.

    def follow_driver() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    parent = os.getppid()
    threading.Thread(target=follow_driver, daemon=True).start()


def _stash(data: bytes, owner: object) -> Any:
    """Puts a large job in a file that goes when `owner` does, so that tasks carry only its name."""
    with tempfile.NamedTemporaryFile(prefix="fractal-job-", delete=False) as file:
        weakref.finalize(owner, Path(file.name).unlink, missing_ok=True)
        file.write(data)
    return Path(file.name).read_bytes


class Local(Executor):
    """Small jobs stay in the driver's thread, since handing them over costs more than they do."""

    # Plain Python run in this process that workers could have shared. Once it has cost as much as
    # starting them would, they are started, so that no pattern of calls takes twice too long.
    _forgone_seconds = 0.0
    _warm_until = 0.0

    def __init__(self, workers: int | None = None) -> None:
        self._workers = local_workers(workers)
        self._processes: Any = None

    @property
    def slots(self) -> int:
        return self._workers

    def shortest_task(self, threaded: bool) -> float:
        return THREAD_SECONDS if threaded else PROCESS_SECONDS

    def submit(self, chunks: list[Chunk], backlog: float) -> Task:
        threaded = chunks[0].work.threaded
        measured = all(chunk.seconds for chunk in chunks)
        if measured and backlog < 2 * self.shortest_task(threaded):
            return finished(_run(chunks))
        if threaded:
            return _threads(self._workers, os.getpid()).submit(_run, chunks)
        warm = time.monotonic() < Local._warm_until
        if self._workers > 1 and (warm or Local._forgone_seconds + backlog > STARTUP_SECONDS):
            shipment = self._shipper.pack(chunks)
            obstacles = [parcel for parcel, _, _ in shipment if isinstance(parcel, str)]
            if not obstacles:
                return self._submit_to_process(shipment)
            warnings.warn(f"{obstacles[0]}, so it runs on one core", Notice, stacklevel=1)
        outcomes = _run(chunks)
        if backlog > sum(chunk.seconds or math.inf for chunk in chunks) or not measured:
            Local._forgone_seconds += sum(outcome.seconds for outcome in outcomes)
        return finished(outcomes)

    @functools.cached_property
    def _shipper(self) -> "Shipper":
        from .shipping import Shipper

        return Shipper(_stash, compare_versions=False)

    def _submit_to_process(self, shipment: "Shipment") -> Task:
        import loky

        from .shipping import run_shipped

        Local._forgone_seconds, Local._warm_until = 0.0, time.monotonic() + IDLE_SECONDS
        self._processes = loky.get_reusable_executor(
            self._workers,
            timeout=IDLE_SECONDS,
            initializer=_prepare_worker,
            initargs=(tuple(sys.path), Path.cwd()),
            env=ONE_THREAD,
        )
        task: Task
        try:
            task = self._processes.submit(run_shipped, shipment)
        except BrokenExecutor as error:
            task = Task()
            task.set_exception(error)
        return task

    def collect(self, task: Task) -> list[Outcome]:
        try:
            outcomes: list[Outcome] = task.result()
        except BrokenExecutor as error:
            raise WorkerLost from error
        return outcomes

    def abandon(self, tasks: list[Task]) -> None:
        if self._processes is not None and not all(task.done() for task in tasks):
            self._processes.shutdown(kill_workers=True)
        for task in tasks:
            task.cancel()
