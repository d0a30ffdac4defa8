"""The checks of an estimator and its jobs."""

import functools
from collections.abc import Callable, Mapping

import attrs
import numpy as np

from ..errors import InputError
from ..estimator import Job, Rows
from ..fingerprint import fingerprint
from ..result import Result
from ..rollouts.closed_loop import ClosedLoop
from ..rollouts.surroundings import Surroundings
from ..scenario import Study
from ..scheduling.work import jobs_in, run_rows
from ..studies import rounds_of
from .companions import NoisyNudge, small_problem
from .subject import (
    GIVE_EXAMPLE,
    Fault,
    Inapplicable,
    Subject,
    first_difference,
    is_narrow,
    run_on_worker,
)

MAX_OPERATIONS = 10**10
"""About a few seconds. A longer study is checked on the rounds that fit."""
MAX_ROUNDS = 1000
_ROWS = 40


def _rows(job: Job, first: int, stop: int) -> Rows:
    rows = run_rows(job, ClosedLoop.of(job.problem), first, stop).rows
    if isinstance(rows, Exception):
        raise rows
    return rows


def _operations(job: Job) -> float:
    return job.rows * job.steps_per_row * ClosedLoop.of(job.problem).operations


@attrs.define(eq=False)
class Transcript:
    """One run of a study.

    Attributes:
        jobs: Each job asked for, under the key that a store would file it by.
        answers: The rows of those that were run.
        result: None if the run was stopped.
    """

    jobs: dict[str, Job] = attrs.Factory(dict)
    answers: dict[str, Rows] = attrs.Factory(dict)
    rounds: int = 0
    result: Result | None = None


def transcribe(
    study: Study,
    stored: Mapping[str, Rows] | None = None,
    stop: Callable[[Transcript], bool] = lambda _: False,
) -> Transcript:
    """Runs a study, with the `stored` answers where there are any, until it ends or must `stop`."""
    transcript, rounds, spent = Transcript(), rounds_of(study, "check", 0), 0.0
    try:
        ask = next(rounds)
        while True:
            asked = [(fingerprint(job), job) for job in jobs_in(ask)]
            transcript.jobs.update(asked)
            spent += sum(_operations(job) for _, job in asked)
            if spent > MAX_OPERATIONS or transcript.rounds == MAX_ROUNDS or stop(transcript):
                rounds.close()
                return transcript
            answers = []
            for key, job in asked:
                rows = stored[key] if stored and key in stored else _rows(job, 0, job.rows)
                transcript.answers[key] = rows
                answers.append({name: part.copy() for name, part in rows.items()})
            transcript.rounds += 1
            ask = rounds.send(answers if isinstance(ask, list) else answers[0])
    except StopIteration as end:
        transcript.result = end.value
    return transcript


@attrs.define(eq=False)
class EstimatorSubject(Subject):
    """An estimator."""

    @functools.cached_property
    def study(self) -> Study:
        """The one offered, or else a small problem, with noise if the estimator asks for that."""
        if study := self.offered(Study):
            if not isinstance(study.estimator, self.cls):
                raise Fault(f"{self.name}.example must build its study with `cls(...)`")
            return study  # type: ignore[no-any-return]
        estimator = self.instance()
        for policy in None, NoisyNudge():
            try:
                return Study(small_problem(policy), estimator)
            except InputError as error:
                refusal = error
        raise Fault(f"{refusal}; {GIVE_EXAMPLE} an fe.Study that suits it")

    @functools.cached_property
    def first(self) -> Transcript:
        return transcribe(self.study)

    @property
    def samples(self) -> list[Job]:
        """The largest job of each class."""
        by_size = sorted(self.first.jobs.values(), key=lambda job: job.rows)
        if jobs := list({type(job): job for job in by_size if job.rows}.values()):
            return jobs
        raise Inapplicable("it asks for no job")


def shapes(subject: EstimatorSubject) -> str:
    """It yields jobs with an entry for each row, and returns a result whose labels fit."""
    first, result = subject.first, subject.first.result
    if result is None:
        for job in subject.samples:
            _rows(job, 0, 1)
        return f"the study is long, so the checks stop in its round {first.rounds + 1}"
    for name in result.headline:
        if name not in result.scalars:
            raise Fault(f"its headline has {name!r}: name only scalars of the result there")
    for name, axes in result.axes.items():
        if name not in result or np.ndim(result[name]) != len(axes):
            raise Fault(f"its axes have {name!r}: give one name for each dimension of an array")
        for axis, length in zip(axes, np.shape(result[name]), strict=True):
            if np.ndim(result.get(axis, 0)) == 1 and len(result[axis]) != length:
                raise Fault(f"{axis!r} labels an axis of {name!r}: give it the length {length}")
    return f"{len(first.jobs):,} job(s) in {first.rounds:,} round(s)"


def float64(subject: EstimatorSubject) -> None:
    """No job's rows and no result are float32."""
    first = subject.first
    owned = [(type(first.jobs[key]).__name__, rows) for key, rows in first.answers.items()]
    for owner, values in [*owned, (subject.name, first.result or {})]:
        for name, value in values.items():
            if is_narrow(value):
                raise Fault(f"{owner} gives {name!r} as {value.dtype}: keep it in float64")


def inputs_unmodified(subject: EstimatorSubject) -> None:
    """A job is after its run what it was when it was yielded."""
    for key, job in subject.first.jobs.items():
        if fingerprint(job) != key:
            raise Fault(
                f"{type(job).__name__} changed after it was yielded: copy an array before you "
                "write to it, and return all that `run` finds among its rows"
            )


def _compare(subject: EstimatorSubject, again: Transcript, when: str, advice: str) -> None:
    if name := first_difference(subject.first.result or {}, again.result or {}):
        raise Fault(f"{name!r} is different {when}: {advice}")


def repeats(subject: EstimatorSubject) -> None:
    """A second run gives the same bits."""
    advice = "draw random numbers only from `rng`, and give a job its seed by `fe.draw_seed(rng)`"
    _compare(subject, transcribe(subject.study), "in a second run", advice)


def no_hidden_state(subject: EstimatorSubject) -> None:
    """A run changes nothing that the estimator can reach, and uses no global generator."""
    stored, surroundings = subject.first.answers, Surroundings(subject.study.estimator)
    transcribe(subject.study, stored)
    if surroundings.restore():
        raise Fault(
            f"{subject.name}.estimate has hidden state or hidden randomness: keep what changes in "
            "its local variables, and draw random numbers only from `rng`"
        )


def any_chunks(subject: EstimatorSubject) -> None:
    """A row does not depend on the chunk that it is in, or on the order of the chunks."""
    for job in subject.samples:
        count = min(job.rows, _ROWS)
        edges = sorted({0, 1, count // 3, count}, reverse=True)
        whole = _rows(job, 0, count)
        parts = [_rows(job, first, stop) for first, stop in zip(edges[1:], edges, strict=False)]
        joined = {name: np.concatenate([part[name] for part in parts[::-1]]) for name in whole}
        if name := first_difference(whole, joined):
            raise Fault(
                f"{type(job).__name__}.run gives another {name!r} when its rows are cut up: "
                "compute each row from its own index, with `fe.normals(seed, range(first, stop), "
                "size)` for random numbers, and leave sums over rows to the estimator"
            )


def ships(subject: EstimatorSubject) -> None:
    """In another process, a pickled job gives the same bits."""
    for job in subject.samples:
        count = min(job.rows, _ROWS)
        if name := first_difference(run_on_worker(job, count), _rows(job, 0, count)):
            raise Fault(
                f"{type(job).__name__}.run gives another {name!r} in another process: keep all "
                "that it reads in the job's fields"
            )


def replays(subject: EstimatorSubject) -> None:
    """Stopped halfway and started again, it asks for the stored jobs, and ends as before."""
    first = subject.first
    stopped = transcribe(
        subject.study, first.answers, lambda so_far: so_far.rounds > first.rounds // 2
    )
    resumed = transcribe(subject.study, stopped.answers)
    for key, job in resumed.jobs.items():
        if key not in first.jobs:
            raise Fault(
                f"resumed, it asks for another {type(job).__name__}, so stored work would be lost: "
                "fill a job's fields only from the problem, `rng` and earlier rows"
            )
    advice = "take what a job found only from the rows that `yield` returns"
    _compare(subject, resumed, "after an interruption", advice)
