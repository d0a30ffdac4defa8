"""Where chunks run: the one interface between the driver and this machine or a cluster."""

from abc import ABC, abstractmethod
from concurrent.futures import Future
from typing import Any, TypeAlias

from .work import Chunk, Outcome

Task: TypeAlias = Future[Any]


class WorkerLost(Exception):
    """The process that ran a task died, through the task's fault or not."""


class Executor(ABC):
    """Runs tasks, each a list of chunks. Only the driver's thread calls it."""

    longest_task = 0.5
    """Seconds. It bounds the work that an interruption loses."""

    @property
    @abstractmethod
    def slots(self) -> int:
        """How many tasks can run at once, now."""

    @property
    def window(self) -> int:
        """How many tasks to keep out: a second for each slot hides the driver's delay."""
        return 2 * self.slots

    @abstractmethod
    def shortest_task(self, threaded: bool) -> float:
        """Seconds of work below which handing a task over costs too much."""

    @abstractmethod
    def submit(self, chunks: list[Chunk], backlog: float) -> Task:
        """Starts a task. `backlog` is the measured work waiting or running, in seconds."""

    @abstractmethod
    def collect(self, task: Task) -> list[Outcome]:
        """One outcome for each chunk of a finished task. May raise `WorkerLost`."""

    @abstractmethod
    def abandon(self, tasks: list[Task]) -> None:
        """Stops tasks whose rows are no longer wanted."""

    def watch(self) -> None:  # noqa: B027
        """Called a few times a second while tasks are out. Raises if they can never finish."""


def finished(outcomes: list[Outcome]) -> Task:
    """A task that is already done."""
    task: Task = Future()
    task.set_result(outcomes)
    return task
