"""Estimators, and the jobs that they hand to the engine."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import attrs
import numpy as np

from .arrays import Array
from .problem import Problem
from .result import Result

if TYPE_CHECKING:
    from .rollouts.closed_loop import ClosedLoop

Rows: TypeAlias = dict[str, Array]
"""A job's answer: named arrays, each with one entry per row along its first axis."""

T = TypeVar("T")
Rounds: TypeAlias = Generator["Job | list[Job]", Any, T]
"""Yields a job and receives its `Rows`, or yields a list of jobs and receives a list."""

Estimate: TypeAlias = Rounds[Result]


@attrs.frozen(eq=False)
class Job(ABC):
    """A frozen description of many independent rows of work on one problem.

    A row's answer depends on the job's fields and the row's index alone. The engine is then free to
    cut the rows into chunks, run them anywhere and store them.
    """

    problem: Problem

    @property
    @abstractmethod
    def rows(self) -> int:
        """How many rows there are."""

    @property
    def steps_per_row(self) -> int:
        """Roughly the work in one row, for sizing chunks and showing progress."""
        return self.problem.steps

    @property
    def bytes_per_row(self) -> int:
        """Roughly the size of one row's answer, for refusing a job that cannot fit."""
        return 8

    def grain(self, loop: "ClosedLoop") -> int:
        """Rows come cheapest in multiples of this."""
        return loop.grain

    @abstractmethod
    def run(self, loop: "ClosedLoop", first: int, stop: int) -> Rows:
        """The answer for rows `first` to `stop − 1`. `loop` is the problem's closed loop."""


class Estimator(ABC):
    """Measures something about a problem, knowing nothing of threads, clusters or files."""

    @abstractmethod
    def estimate(self, problem: Problem, rng: np.random.Generator) -> Estimate:
        """Yields jobs, receives their rows, and returns a `Result`.

        All randomness must come from `rng`: a run is resumed by starting this generator again.
        """

    def check(self, problem: Problem) -> None:  # noqa: B027
        """Raises `InputError` if the estimator does not fit `problem`, before any work starts."""


def draw_seed(rng: np.random.Generator) -> int:
    """A seed for a job, from an estimator's generator."""
    return int(rng.integers(2**62))


def together(parts: Iterable[Rounds[T]]) -> Rounds[list[T]]:
    """Advances several generators side by side, so that their jobs share the cores.

    Example:
        results = yield from together(Holder().estimate(p, r) for p, r in zip(problems, rngs))
    """
    generators = list(parts)
    results: dict[int, T] = {}
    answers: dict[int, Any] = dict.fromkeys(range(len(generators)))
    while True:
        asked = {}
        for index, answer in answers.items():
            try:
                asked[index] = generators[index].send(answer)
            except StopIteration as end:
                results[index] = end.value
        if not asked:
            return [results[index] for index in range(len(generators))]
        jobs = [job for ask in asked.values() for job in (ask if isinstance(ask, list) else [ask])]
        rows = iter((yield jobs))
        answers = {
            index: [next(rows) for _ in ask] if isinstance(ask, list) else next(rows)
            for index, ask in asked.items()
        }
