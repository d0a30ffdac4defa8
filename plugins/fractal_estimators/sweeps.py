"""J as one number of the problem changes."""

from collections.abc import Sequence
from typing import Any, Self

import attrs
import numpy as np

import fractal_engine as fe

from . import fields
from .neighbourhood import centre_of
from .views import landscape


def coordinate_line(problem: fe.Problem, over: str, index: int, values: Sequence[float]) -> fe.Grid:
    """θ or the start, with entry `index` set to each of `values`, exactly."""
    centre = centre_of(problem, over, None)
    if index >= len(centre):
        raise fe.InputError(f"index is {index}, but {over} has length {len(centre)}")
    chosen = np.arange(len(centre)) == index
    return fe.Grid(np.where(chosen, 0.0, centre), [chosen], [values])


def _with_setting(whole: Any, path: str, index: int, value: float) -> Any:
    """A copy of `whole` in which the field of this dotted name, or that entry of it, is `value`."""
    name, _, rest = path.partition(".")
    names = [field.name for field in attrs.fields(type(whole))] if attrs.has(type(whole)) else []
    if name not in names:
        raise fe.InputError(
            f"{type(whole).__name__} has no attrs field {name!r} to sweep: "
            f"it has {', '.join(names) or 'none'}"
        )
    old = getattr(whole, name)
    if rest:
        return attrs.evolve(whole, **{name: _with_setting(old, rest, index, value)})
    entries = list(old) if np.ndim(old) == 1 else [old]
    if np.ndim(old) > 1 or index >= len(entries):
        raise fe.InputError(f"{name} has shape {np.shape(old)}, so no entry {index} to sweep")
    entries[index] = value
    new = np.array(entries) if isinstance(old, np.ndarray) else tuple(entries)
    return attrs.evolve(whole, **{name: new if np.ndim(old) else value})


@attrs.frozen
class Sweep(fe.Estimator):
    """J as one entry of θ, one entry of the start, γ or any other setting takes each of `values`.

    Gives `value`, `J`, `J_min`, `J_max` and the count of `diverged` rollouts, at whose values J is
    NaN. Every value sees the same noise, and all discounts cost one set of rollouts.

    Attributes:
        over: "theta", "start", "gamma", or a dotted setting such as "system.gravity".
        index: Which entry, where that is a list of numbers.
        gammas: Discounts to sum for at each value. J then has a second axis, `gamma`.
    """

    values: tuple[float, ...] = attrs.field(converter=fields.values)
    over: str = "theta"
    index: int = fields.whole(0, least=0)
    gammas: tuple[float, ...] | None = attrs.field(default=None, converter=fields.discounts)

    @classmethod
    def example(cls) -> Self:
        return cls(values=(0.1, 0.2, 0.3))

    def _jobs(self, problem: fe.Problem, seed: int) -> list[fe.Job]:
        if self.over == "gamma":
            if self.gammas:
                raise fe.InputError("a sweep over gamma takes its discounts as values, not gammas")
            return [fe.Returns(problem, gammas=self.values, seed=seed)]
        if self.over in ("theta", "start"):
            line = coordinate_line(problem, self.over, self.index, self.values)
            thetas, starts = (line, None) if self.over == "theta" else (None, line)
            return [fe.Returns(problem, thetas, starts, self.gammas, seed)]
        if self.over == "system.start":
            raise fe.InputError('a problem has a start of its own: sweep over="start"')
        problems = (_with_setting(problem, self.over, self.index, value) for value in self.values)
        return [fe.Returns(each, gammas=self.gammas, seed=seed) for each in problems]

    def check(self, problem: fe.Problem) -> None:
        self._jobs(problem, 0)

    def estimate(self, problem: fe.Problem, rng: np.random.Generator) -> fe.Estimate:
        parts = yield self._jobs(problem, fe.draw_seed(rng))
        rows = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return landscape(rows, {"value": self.values, "gamma": self.gammas})
