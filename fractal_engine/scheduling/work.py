"""A job under way: the rows still to do, and the answer as it fills."""

import math
import time
from collections import deque
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from ..errors import InputError, PluginError, explain
from ..estimator import Job, Rows
from .pace import pace_of

if TYPE_CHECKING:
    from ..rollouts.closed_loop import ClosedLoop

MAX_ANSWER_BYTES = 4 * 10**9
MAX_CHUNK_BYTES = 16 * 10**6
# Until a job is measured itself, it may be far slower than others like it.
TRIAL_SECONDS = 0.1


def jobs_in(ask: Any) -> list[Job]:
    """The jobs of one round. Refuses a round whose answer would pass `MAX_ANSWER_BYTES`."""
    jobs = ask if isinstance(ask, list) else [ask]
    if not all(isinstance(job, Job) for job in jobs):
        raise PluginError(f"an estimator must yield an fe.Job or a list of them, not {ask!r:.80}")
    size = sum(job.rows * job.bytes_per_row for job in jobs)
    if size > MAX_ANSWER_BYTES:
        raise InputError(
            f"{sum(job.rows for job in jobs):,} rows would take about {size / 1e9:,.1f} GB, over "
            f"the limit of {MAX_ANSWER_BYTES / 1e9:g} GB: ask for fewer, or split the study"
        )
    return jobs


def as_failure(error: BaseException) -> InputError | PluginError:
    """`error` as one that says in one line what went wrong and where, and can be pickled."""
    if isinstance(error, InputError | PluginError):
        return error
    failure = PluginError(explain(error))
    failure.__cause__ = error
    return failure


@attrs.frozen
class Outcome:
    """A chunk's rows, or the reason for their absence."""

    rows: Rows | Exception
    seconds: float = 0.0


def run_rows(job: Job, loop: "ClosedLoop", first: int, stop: int) -> Outcome:
    """Runs and times one chunk. Every executor ends here."""
    began = time.perf_counter()
    try:
        rows = {name: np.asarray(part) for name, part in job.run(loop, first, stop).items()}
        for name, part in rows.items():
            if part.shape[:1] != (stop - first,) or part.dtype.hasobject:
                raise PluginError(
                    f"{type(job).__name__}.run must give {name!r} as an array with one entry for "
                    f"each of {stop - first} rows, but gave {part.dtype} of shape {part.shape}"
                )
    except (Exception, SystemExit) as error:
        return Outcome(as_failure(error))
    return Outcome(rows, time.perf_counter() - began)


class Work:
    """One job, cut into chunks on demand.

    Attributes:
        answer: The rows so far, each in its place.
        missing: How many chunks are out, plus how many gaps are not yet cut.
    """

    def __init__(self, job: Job, loop: "ClosedLoop") -> None:
        self.job, self.loop = job, loop
        self.rows = job.rows
        self.steps_per_row = max(1, job.steps_per_row)
        self.gaps = deque([(0, self.rows)])
        self.uncut = self.rows
        self.missing = 1
        self.answer: Rows = {}
        self.grain = job.grain(loop)
        self._pace = pace_of(job, loop)
        self._own_pace: float | None = None

    @property
    def threaded(self) -> bool:
        """Whether chunks may run side by side in one process."""
        return self.loop.threaded and not self.loop.ordered

    def seconds(self, rows: int) -> float | None:
        """How long `rows` rows should take, or None if nothing like them has run yet."""
        pace = self._own_pace or self._pace.seconds_per_step
        return pace and pace * self._steps(rows)

    def measured(self, rows: int, seconds: float) -> None:
        """Notes what a chunk took."""
        self._own_pace = self._pace.seconds_per_step = max(seconds, 1e-7) / self._steps(rows)

    def _steps(self, rows: int) -> int:
        return max(1, math.ceil(rows / self.grain)) * self.grain * self.steps_per_row

    def rows_within(self, seconds: float) -> int:
        """A chunk size that takes about `seconds`: a whole number of grains, and at least one."""
        if self._own_pace is None:
            seconds = min(seconds, TRIAL_SECONDS)
        grain = self.grain
        cost = self.seconds(grain)
        fit = MAX_CHUNK_BYTES // (grain * max(1, self.job.bytes_per_row))
        return grain * max(1, min(round(seconds / cost) if cost else 1, fit))

    def cut(self, rows: int) -> "Chunk":
        """The next chunk, of at most `rows` rows."""
        first, end = self.gaps.popleft()
        stop = min(first + rows, end)
        if stop < end:
            self.gaps.appendleft((stop, end))
            self.missing += 1
        self.uncut -= stop - first
        return Chunk(self, first, stop)

    def restore(self, stored: Iterable[tuple[int, int, Rows]]) -> None:
        """Takes stored chunks, in the order of their first rows, and leaves the rest to do."""
        gaps, reached = [], None
        for first, stop, rows in stored:
            self.place(first, stop, rows)
            if first > (reached or 0):
                gaps.append((reached or 0, first))
            reached = max(reached or 0, stop)
        if reached is not None:
            self.gaps = deque(gaps + [(reached, self.rows)] * (reached < self.rows))
            self.uncut = sum(stop - first for first, stop in self.gaps)
            self.missing = len(self.gaps)

    def place(self, first: int, stop: int, rows: Rows) -> None:
        """Copies a chunk's rows into the answer."""
        if not self.answer:
            self.answer = {
                name: np.zeros((self.rows, *part.shape[1:]), part.dtype)
                for name, part in rows.items()
            }
        if _form(rows) != _form(self.answer):
            raise PluginError(
                f"{type(self.job).__name__}.run must give the same names and shapes for every "
                f"chunk, but gave {_form(self.answer)} and then {_form(rows)}"
            )
        for name, part in rows.items():
            whole = self.answer[name]
            # Text may be wider in one chunk than in another.
            self.answer[name] = whole = whole.astype(np.result_type(whole, part), copy=False)
            whole[first:stop] = part


def _form(rows: Rows) -> dict[str, tuple[int, ...]]:
    return {name: part.shape[1:] for name, part in rows.items()}


@attrs.frozen(eq=False)
class Chunk:
    """Rows `first` to `stop − 1` of a job."""

    work: Work
    first: int
    stop: int

    @property
    def seconds(self) -> float | None:
        """How long it should take, if that is known."""
        return self.work.seconds(self.stop - self.first)

    def run(self) -> Outcome:
        """Runs it in this thread."""
        return run_rows(self.work.job, self.work.loop, self.first, self.stop)
