"""How a plugin tells `fractal diagnose` what to do with trained agents."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import attrs

from .scenario import Scenario

if TYPE_CHECKING:
    from .store.reader import Store


@attrs.frozen(kw_only=True)
class Request:
    """The command's arguments, as `fractal diagnose --help` describes them. None is the default.

    Attributes:
        options: For the environment, from `--set`.
        seeds: One for each start.
    """

    env: str
    checkpoints: Sequence[str]
    options: Mapping[str, Any] = attrs.Factory(dict)
    seeds: Sequence[int] = (0,)
    gamma: float | None = None
    horizon: int | None = None
    statistics: str | None = None
    as_is: bool = False
    budget: int | None = None
    surface: bool = False
    spread: float | None = None


@attrs.frozen
class Diagnosis:
    """The studies to run, and how to read their results.

    Attributes:
        rows: Gives the scalars of each checkpoint, in the order of training. Each row has the keys
            `checkpoint`, `name`, `timesteps`, `return`, `exponent`, `statistics`, and from `Holder`
            `verdict`, `alpha`, `alpha_low`, `alpha_high`, `smooth_below`, `reason` and `advice`.
        notes: What the user should know before the run.
    """

    scenario: Scenario
    rows: Callable[["Store"], list[dict[str, Any]]]
    notes: Sequence[str] = ()


class Diagnoser(ABC):
    """Reads one family of checkpoints. The hook `fractal_diagnosers` offers instances.

    Attributes:
        formats: What it reads, for the message to a user whose files no plugin accepts.
    """

    formats: ClassVar[str]

    @abstractmethod
    def accepts(self, checkpoint: str) -> bool:
        """Whether this argument of the command is one for it to read, or to find fault with."""

    @abstractmethod
    def plan(self, request: Request) -> Diagnosis:
        """Loads the agents, and raises `InputError` for what does not fit."""
