"""Advances many estimators at once, and keeps an executor fed with their chunks."""

import math
import queue
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol

import attrs

from ..compiler.tracing import TRACING
from ..errors import PluginError
from ..estimator import Job, Rounds, Rows
from ..fingerprint import fingerprint
from ..rollouts.closed_loop import ClosedLoop
from .executor import Executor, Task, WorkerLost
from .progress import Progress
from .work import Chunk, Work, as_failure, jobs_in

MAX_OPEN_BYTES = 256 * 10**6
MIN_OPEN_ERRANDS = 256
TICK_SECONDS = 0.2


class Journal(Protocol):
    """Where chunks outlive the process, under the keys of their study and their job."""

    def stored(self, study: str, job: str) -> Iterable[tuple[int, int, Rows]]:
        """The first row, the stop and the rows of each chunk, in the order of their first rows."""

    def add_chunk(self, study: str, job: str, first: int, stop: int, rows: Rows) -> None: ...


@attrs.define(eq=False)
class Errand:
    """A generator of jobs, and how far it has come. It ends with `value` or with `error`."""

    rounds: Rounds[Any]
    key: str = ""
    value: Any = attrs.field(default=None, init=False)
    error: Exception | None = attrs.field(default=None, init=False)
    works: list[Work] = attrs.field(factory=list, init=False)
    wants_list: bool = attrs.field(default=False, init=False)
    unanswered: int = attrs.field(default=0, init=False)
    size: int = attrs.field(default=0, init=False)


class Driver:
    """Runs errands to their ends. A failed errand leaves the others running."""

    def __init__(
        self,
        executor: Executor,
        *,
        chunk_rows: int | None = None,
        journal: Journal | None = None,
        progress: Progress | None = None,
    ) -> None:
        self._executor, self._chunk_rows = executor, chunk_rows
        self._journal, self._progress = journal, progress or Progress(0, shown=False)
        self._open = 0
        self._open_bytes = 0
        self._ended: deque[Errand] = deque()
        self._owners: dict[Work, tuple[Errand, str]] = {}
        self._waiting: deque[Work] = deque()
        self._out: dict[Task, list[Chunk]] = {}
        self._back: queue.SimpleQueue[Task] = queue.SimpleQueue()
        self._suspects: deque[Chunk] = deque()
        self._on_trial: Task | None = None

    def run(self, errands: Iterable[Errand], on_end: Callable[[Errand], None]) -> None:
        """Calls `on_end` with each errand as it ends."""
        unopened = iter(errands)
        try:
            while True:
                self._feed(unopened)
                if not self._out and not self._ended:
                    return
                if not self._ended:
                    self._wait()
                while self._ended:
                    errand = self._ended.popleft()
                    self._progress.ended(failed=errand.error is not None)
                    on_end(errand)
                self._progress.show(self._open, self._seconds_left)
        finally:
            self._executor.abandon(list(self._out))

    def _feed(self, unopened: Iterator[Errand]) -> None:
        executor = self._executor
        self._try_suspect()
        if self._suspects or self._on_trial:
            return
        while len(self._out) < executor.window and self._back.empty():
            enough = 2 * executor.slots * executor.longest_task
            backlog = self._admit(unopened, enough)
            if chunks := self._cut(backlog / (2 * executor.slots)):
                running = (chunk for task in self._out.values() for chunk in task)
                self._submit(chunks, backlog + _seconds(running, enough))
            else:
                return

    def _admit(self, unopened: Iterator[Errand], enough: float) -> float:
        """Opens errands until `enough` seconds of work wait, and returns the seconds that do."""
        backlog, unmeasured = _backlog(self._waiting, enough)
        room = max(MIN_OPEN_ERRANDS, 2 * self._executor.window) - self._open
        while room > 0 and backlog < enough and not unmeasured and not self._ended:
            if self._open_bytes > MAX_OPEN_BYTES:
                break
            if (errand := next(unopened, None)) is None:
                break
            self._open += 1
            self._advance(errand, begin=True)
            seconds, unmeasured = _backlog(errand.works, enough)
            backlog, room = backlog + seconds, room - 1
        return backlog

    def _cut(self, share: float) -> list[Chunk]:
        """The chunks of one task. Tasks shrink as the backlog does, so that all end together."""
        chunks: list[Chunk] = []
        filled = 0.0
        while self._waiting:
            work = self._waiting[0]
            if not work.gaps or work not in self._owners:
                self._waiting.popleft()
                continue
            shortest = self._executor.shortest_task(work.threaded)
            target = min(max(share, shortest), self._executor.longest_task)
            least = work.seconds(1)
            if chunks and (
                work.threaded != chunks[0].work.threaded or not least or filled + least > target
            ):
                break
            chunks.append(work.cut(self._chunk_rows or work.rows_within(target - filled)))
            filled += chunks[-1].seconds or math.inf
            if work.gaps:
                break
        return chunks

    def _submit(self, chunks: list[Chunk], backlog: float) -> Task:
        task = self._executor.submit(chunks, backlog)
        self._out[task] = chunks
        task.add_done_callback(self._back.put)
        return task

    def _try_suspect(self) -> None:
        """One crash takes other tasks with it, so each of their chunks runs again alone."""
        while self._suspects and not self._out:
            chunk = self._suspects.popleft()
            if chunk.work in self._owners:
                self._on_trial = self._submit([chunk], math.inf)

    def _wait(self) -> None:
        self._executor.watch()
        try:
            task = self._back.get(timeout=TICK_SECONDS)
        except queue.Empty:
            return
        chunks = self._out.pop(task)
        alone, self._on_trial = task is self._on_trial, None
        try:
            outcomes = self._executor.collect(task)
        except WorkerLost:
            if not alone:
                self._suspects.extend(chunks)
            elif owner := self._owners.get(chunks[0].work):
                self._end(owner[0], _crash(chunks[0]))
            return
        for chunk, outcome in zip(chunks, outcomes, strict=True):
            if owner := self._owners.get(chunk.work):
                self._receive(chunk, outcome.rows, outcome.seconds, *owner)

    def _receive(
        self, chunk: Chunk, rows: Rows | Exception, seconds: float, errand: Errand, key: str
    ) -> None:
        work, count = chunk.work, chunk.stop - chunk.first
        if isinstance(rows, Exception):
            self._end(errand, rows)
            return
        try:
            work.place(chunk.first, chunk.stop, rows)
        except Exception as error:
            self._end(errand, as_failure(error))
            return
        work.measured(count, seconds)
        self._progress.worked(count * work.steps_per_row, seconds)
        if self._journal:
            self._journal.add_chunk(errand.key, key, chunk.first, chunk.stop, rows)
        work.missing -= 1
        if not work.missing:
            work.loop.announce()
            errand.unanswered -= 1
            if not errand.unanswered:
                self._advance(errand)

    def _advance(self, errand: Errand, *, begin: bool = False) -> None:
        """Hands an errand its answers, until it asks for rows that are not stored, or ends."""
        try:
            if begin:
                self._take(errand, next(errand.rounds))
            while not errand.unanswered:
                answers = self._release(errand)
                self._take(errand, errand.rounds.send(answers if errand.wants_list else answers[0]))
        except StopIteration as end:
            errand.value = end.value
            self._end(errand, None)
        except (Exception, SystemExit) as error:
            self._end(errand, as_failure(error))

    def _take(self, errand: Errand, ask: Job | list[Job]) -> None:
        jobs = jobs_in(ask)
        errand.wants_list = isinstance(ask, list)
        errand.size = sum(job.rows * job.bytes_per_row for job in jobs)
        self._open_bytes += errand.size
        loops = {problem: ClosedLoop.of(problem) for problem in {job.problem: 0 for job in jobs}}
        for loop in loops.values():
            loop.announce()
        for job in jobs:
            work = Work(job, loops[job.problem])
            errand.works.append(work)
            key = ""
            if self._journal:
                with TRACING:
                    key = fingerprint(job)
                work.restore(self._journal.stored(errand.key, key))
            if work.missing:
                errand.unanswered += 1
                self._owners[work] = errand, key
                self._waiting.append(work)

    def _release(self, errand: Errand) -> list[Rows]:
        answers = [work.answer for work in errand.works]
        for work in errand.works:
            self._owners.pop(work, None)
            work.answer = {}
            work.uncut = 0
        self._open_bytes -= errand.size
        errand.works, errand.size = [], 0
        return answers

    def _end(self, errand: Errand, error: Exception | None) -> None:
        errand.error = error
        self._release(errand)
        self._open -= 1
        self._ended.append(errand)

    def _seconds_left(self) -> float:
        """The work asked for and not yet done."""
        running = (chunk for task in self._out.values() for chunk in task)
        return _backlog(self._waiting, math.inf)[0] + _seconds(running, math.inf)


def _backlog(works: Iterable[Work], enough: float) -> tuple[float, bool]:
    """The seconds of uncut rows, counted up to `enough` or to the first job not yet measured."""
    total = 0.0
    for work in works:
        if work.uncut:
            seconds = work.seconds(work.uncut)
            if seconds is None:
                return total, True
            if (total := total + seconds) >= enough:
                break
    return total, False


def _seconds(chunks: Iterable[Chunk], enough: float) -> float:
    total = 0.0
    for chunk in chunks:
        if (total := total + (chunk.seconds or 0.0)) >= enough:
            break
    return total


def _crash(chunk: Chunk) -> PluginError:
    job = chunk.work.job
    return PluginError(
        f"the worker died each time it ran rows {chunk.first} to {chunk.stop - 1} of "
        f"{type(job).__name__} on {type(job.problem.system).__name__}: "
        "a plugin crashed the process, or memory ran out"
    )
