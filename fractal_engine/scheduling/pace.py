"""What a row has been measured to cost, remembered for as long as its closed loop lives."""

import weakref
from typing import TYPE_CHECKING

import attrs

from ..estimator import Job

if TYPE_CHECKING:
    from ..rollouts.closed_loop import ClosedLoop


@attrs.define
class Pace:
    """The latest cost of one step, in seconds, or None before the first chunk.

    A first or small chunk also pays for compiling and calling. That errs towards small chunks,
    and the next measurement corrects it.
    """

    seconds_per_step: float | None = None


_PACES: "weakref.WeakKeyDictionary[ClosedLoop, dict[object, Pace]]" = weakref.WeakKeyDictionary()


def pace_of(job: Job, loop: "ClosedLoop") -> Pace:
    """The pace that like jobs share on this loop: those of one class, with the same switches."""
    fields = (getattr(job, field.name) for field in attrs.fields(type(job)))
    kind = type(job), job.bytes_per_row, *(value for value in fields if isinstance(value, bool))
    return _PACES.setdefault(loop, {}).setdefault(kind, Pace())
