"""Pictures of the landscape: J along a line, over a plane, and at ever smaller scales."""

import attrs
import numpy as np

import fractal_engine as fe

from . import fields
from .neighbourhood import centre_of
from .views import Direction, View, direction, landscape

_SPAN = (-0.1, 0.1)


@attrs.frozen(kw_only=True)
class Slice(View):
    """J(θ + δ·direction) along a gradient, a random direction, or the line to another policy.

    Gives `delta`, `J`, the `direction`, `J_min`, `J_max` and the count of `diverged` rollouts, at
    whose points J is NaN. See `View` for `along`, `unit`, `over`, `paths` and `shared_noise`.

    Attributes:
        span: The first and last δ. By default it is ±0.1, and with `to`, 0 to 1.
        to: Another θ, which lies at δ = 1. It takes the place of `along`.
        gammas: Discounts to sum for, from the same rollouts. J then has a second axis, `gamma`.
    """

    span: tuple[float, float] | None = attrs.field(
        default=None, converter=attrs.converters.optional(fields.span)
    )
    points: int = fields.whole(401, least=2, most=10**8)
    to: tuple[float, ...] | None = attrs.field(
        default=None, converter=attrs.converters.optional(fields.to)
    )
    gammas: tuple[float, ...] | None = attrs.field(default=None, converter=fields.discounts)

    def check(self, problem: fe.Problem) -> None:
        super().check(problem)
        size = len(centre_of(problem, self.over, None))
        if self.to and self.along != "random":
            raise fe.InputError("a slice runs either `along` a direction or `to` a point, not both")
        if self.to and len(self.to) != size:
            raise fe.InputError(f"to has length {len(self.to)}, but {self.over} has {size}")

    def estimate(self, problem: fe.Problem, rng: np.random.Generator) -> fe.Estimate:
        if self.to:
            vector = np.subtract(self.to, centre_of(problem, self.over, None))
        else:
            vector = yield from self._direction(problem, self.along, rng)
        low, high = self.span or ((0.0, 1.0) if self.to else _SPAN)
        delta = np.linspace(low, high, self.points)
        rows = yield self._returns(problem, [vector], [delta], fe.draw_seed(rng), self.gammas)
        return landscape(rows, {"delta": delta, "gamma": self.gammas}, direction=vector)


@attrs.frozen(kw_only=True)
class Plane(View):
    """J(θ + x·direction_x + y·direction_y) on a square grid.

    Gives `x`, `y`, `J` (x, y), both directions, `J_min`, `J_max` and `diverged`.

    Attributes:
        across: The second direction, given as `along` is. A random one is made square to the first.
        points: Along each side.
    """

    across: Direction = attrs.field(default="random", converter=direction)
    span: tuple[float, float] = attrs.field(default=_SPAN, converter=fields.span)
    points: int = fields.whole(101, least=2, most=10**4)

    def check(self, problem: fe.Problem) -> None:
        super().check(problem)
        self._check_direction(problem, self.across)
        if len(centre_of(problem, self.over, None)) < 2:
            raise fe.InputError(f"a plane needs two dimensions, and {self.over} has one: use Slice")

    def estimate(self, problem: fe.Problem, rng: np.random.Generator) -> fe.Estimate:
        first = yield from self._direction(problem, self.along, rng)
        second = yield from self._direction(problem, self.across, rng)
        if self.across == "random":
            unit = first / fields.length(first)
            square = second - (second * unit).sum() * unit
            second = square * (fields.length(second) / fields.length(square))
        side = np.linspace(*self.span, self.points)
        rows = yield self._returns(problem, [first, second], [side, side], fe.draw_seed(rng))
        return landscape(rows, {"x": side, "y": side}, direction_x=first, direction_y=second)


@attrs.frozen(kw_only=True)
class Zoom(View):
    """Nested slices centred on θ. A smooth J turns into a straight line, and a fractal never does.

    Gives each level's `width`, the `position` of its points from −½ to ½, `delta` and `J` (width,
    position), and `bend`: for each level, J's greatest distance from its chord, over its range.

    Attributes:
        width: Of the first level.
        factor: By which each level is narrower than the one before.
    """

    width: float = fields.positive(0.1)
    factor: float = fields.positive(100.0)
    levels: int = fields.whole(4, most=64)
    points: int = fields.whole(401, least=3, most=10**7)

    @property
    def _widths(self) -> fe.Array:
        return self.width / self.factor ** np.arange(self.levels)

    def check(self, problem: fe.Problem) -> None:
        super().check(problem)
        if self.factor <= 1:
            raise fe.InputError(f"factor must be above 1, not {self.factor}")
        finest = self._widths[-1] / (self.points - 1)
        if finest < np.spacing(np.abs(centre_of(problem, self.over, None))).min():
            raise fe.InputError(
                f"the last level's points lie {finest:.1e} apart, which rounding in {self.over} "
                "would merge: ask for fewer levels"
            )

    def estimate(self, problem: fe.Problem, rng: np.random.Generator) -> fe.Estimate:
        vector = yield from self._direction(problem, self.along, rng)
        position = np.linspace(-0.5, 0.5, self.points)
        delta = np.outer(self._widths, position)
        rows = yield self._returns(problem, [vector], [delta.ravel()], fe.draw_seed(rng))
        values = rows["J"].reshape(delta.shape)
        rise = values - values[:, :1]
        off_chord = np.abs(rise - np.outer(rise[:, -1], position + 0.5)).max(axis=1)
        bend = off_chord / np.where(off_chord == 0, 1.0, np.ptp(values, axis=1))
        axes = {"width": self._widths, "position": position}
        result = landscape(rows, axes, delta=delta, direction=vector, bend=bend, last_bend=bend[-1])
        return result.labelled(
            headline=("last_bend", *result.headline),
            axes={"J": tuple(axes), "delta": tuple(axes), "bend": ("width",)},
        )
