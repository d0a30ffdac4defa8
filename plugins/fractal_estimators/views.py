"""What slices, planes and zooms share: where they look from, which way, and at which J."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np

import fractal_engine as fe

from . import fields
from .gradients import PathwiseGradient, PolicyGradient
from .neighbourhood import centre_of

Direction: TypeAlias = str | fe.Estimator | tuple[float, ...]

_GRADIENTS = {"gradient": PolicyGradient, "pathwise": PathwiseGradient}


def direction(along: Any) -> Direction:
    """ "random", "gradient", "pathwise", an estimator that gives a `gradient`, or a vector."""
    if isinstance(along, fe.Estimator):
        return along
    if isinstance(along, str):
        if along != "random" and along not in _GRADIENTS:
            raise fe.InputError(
                f'a direction is "random", "gradient", "pathwise" or a vector, not {along!r:.80}'
            )
        return _GRADIENTS[along]() if along in _GRADIENTS else along
    vector = fields.flat(along, "the direction")
    if not any(vector):
        raise fe.InputError("the direction must not be all zeros")
    return vector


@attrs.frozen(kw_only=True)
class View(fe.Estimator):
    """J along lines through θ, or V along lines through the start.

    Attributes:
        along: "random", "gradient" (Eq. 3), "pathwise", a gradient estimator, or a vector.
        unit: Scales the direction to length 1, so that δ is a distance.
        over: "theta", or "start".
        paths: The paths of noise behind each J, in place of the problem's: 0 is the policy without
            its noise, and 1 a single path. The gradient does not depend on it.
        shared_noise: False gives each point paths of its own.
    """

    along: Direction = attrs.field(default="random", converter=direction)
    unit: bool = True
    over: str = "theta"
    paths: int | None = fields.whole(None, least=0, most=10**6)
    shared_noise: bool = True

    def check(self, problem: fe.Problem) -> None:
        self._check_direction(problem, self.along)

    def _check_direction(self, problem: fe.Problem, along: Direction) -> None:
        centre_of(problem, self.over, along if isinstance(along, tuple) else None)
        if isinstance(along, fe.Estimator):
            if self.over != "theta":
                raise fe.InputError('a gradient is a direction in theta, so it needs over="theta"')
            along.check(problem)

    def _direction(
        self, problem: fe.Problem, along: Direction, rng: np.random.Generator
    ) -> fe.Rounds[fe.Array]:
        if isinstance(along, fe.Estimator):
            found = yield from along.estimate(problem, rng)
            vector = found["gradient"]
            if not 0 < fields.length(vector) < math.inf:
                raise fe.InputError(
                    f"the gradient has length {fields.length(vector)}, so it gives no direction: "
                    'use along="random"'
                )
        elif isinstance(along, tuple):
            vector = np.array(along)
        else:
            size = len(centre_of(problem, self.over, None))
            # In one dimension, a random direction would only mirror the picture.
            vector = fe.normals(fe.draw_seed(rng), [0], size)[0] if size > 1 else np.ones(1)
        scaled: fe.Array = vector / fields.length(vector) if self.unit else vector
        return scaled

    def _returns(
        self,
        problem: fe.Problem,
        directions: Sequence[fe.Array],
        axes: Sequence[fe.Array],
        seed: int,
        gammas: Sequence[float] | None = None,
    ) -> fe.Returns:
        grid = fe.Grid(centre_of(problem, self.over, None), directions, axes)
        if self.paths is not None:
            problem = problem.replace(paths=self.paths)
        thetas, starts = (grid, None) if self.over == "theta" else (None, grid)
        return fe.Returns(problem, thetas, starts, gammas, seed, self.shared_noise)


def landscape(rows: fe.Rows, axes: dict[str, Any], **more: Any) -> fe.Result:
    """A result with `J` over the labelled `axes`, its range, and the count that `diverged`.

    An axis whose labels are None is left out.
    """
    axes = {name: labels for name, labels in axes.items() if labels is not None}
    values = rows["J"].reshape([len(labels) for labels in axes.values()])
    return fe.Result(
        axes | more,
        J=values,
        J_min=np.fmin.reduce(values, axis=None),
        J_max=np.fmax.reduce(values, axis=None),
        diverged=rows["diverged"].sum(),
    ).labelled(headline=("J_min", "J_max", "diverged"), axes={"J": tuple(axes)})
