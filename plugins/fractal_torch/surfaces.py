"""The return around an agent, as the reward-surface and return-landscape papers picture it."""

import itertools
from typing import Any

import attrs
import numpy as np

import fractal_engine as fe
from fractal_control import MLP, Pendulum, Quadratic

from .network import Actor, Layout, unpacked


def _layout(policy: fe.Policy) -> Layout:
    if isinstance(policy, Actor):
        return policy.layout
    if isinstance(policy, MLP):
        shapes = [((m, n), (m,))[: 1 + policy.bias] for n, m in itertools.pairwise(policy.sizes)]
        return {str(index): shape for index, shape in enumerate(itertools.chain(*shapes))}
    parts = attrs.astuple(policy, recurse=False) if attrs.has(type(policy)) else ()  # type: ignore[arg-type]
    for part in parts:
        if isinstance(part, fe.Policy) and part.size == policy.size:
            return _layout(part)
    raise fe.InputError(f"{type(policy).__name__} has no layers to normalise by: use Plane")


def _filter_normalised(noise: fe.Array, theta: fe.Array, layout: Layout) -> fe.Array:
    direction = noise.copy()
    parts = unpacked(direction, layout).values()
    for part, weights in zip(parts, unpacked(theta, layout).values(), strict=True):
        if part.ndim < 2:
            part[...] = 0
        else:
            along: Any = {"axis": tuple(range(1, part.ndim)), "keepdims": True}
            part *= np.sqrt((weights**2).sum(**along) / (part**2).sum(**along))
    return direction


def _positive(value: Any) -> float:
    number = fe.frozen_array(value, "a size")
    if number.shape != (1,) or number[0] <= 0:
        raise fe.InputError(f"a size must be one number above 0, not {value!r:.80}")
    return float(number[0])


def _points(count: Any) -> int:
    return fe.whole_number(count, "points", least=2, most=10**4)


def _draws(count: Any) -> int:
    return fe.whole_number(count, "draws", least=20, most=10**7)


@attrs.frozen
class RewardSurface(fe.Estimator):
    """The return −J over a plane of two random, filter-normalised directions.

    Each neuron's part of a direction is as long as its own weights, and biases stay put, so that
    surfaces of different networks compare (Li et al., "Visualizing the Loss Landscape of Neural
    Nets"; Sullivan et al., "Cliff Diving"). Gives `x`, `y`, `returns` (x, y), both directions,
    `return_min`, `return_max` and `diverged`.

    Attributes:
        reach: x and y run from −reach to reach, in units of the weights' own size.
        points: Along each side.
    """

    reach: float = attrs.field(default=1.0, converter=_positive)
    points: int = attrs.field(default=41, converter=_points)

    @classmethod
    def example(cls) -> fe.Study:
        problem = fe.Problem(Pendulum(), MLP(), Quadratic(), np.linspace(-1, 1, 24), horizon=50)
        return fe.Study(problem, cls(points=9))

    def check(self, problem: fe.Problem) -> None:
        if all(len(shape) < 2 for shape in _layout(problem.policy).values()):
            raise fe.InputError("theta holds no weight matrix to normalise by: use Plane")

    def estimate(self, problem: fe.Problem, rng: np.random.Generator) -> fe.Estimate:
        theta, layout = problem.theta, _layout(problem.policy)
        noises = fe.normals(fe.draw_seed(rng), range(2), len(theta))
        first, second = (_filter_normalised(noise, theta, layout) for noise in noises)
        side = np.linspace(-self.reach, self.reach, self.points)
        grid = fe.Grid(theta, [first, second], [side, side])
        rows = yield fe.Returns(problem, grid, seed=fe.draw_seed(rng))
        returns = -rows["J"]
        return fe.Result(
            x=side,
            y=side,
            returns=returns.reshape(self.points, self.points),
            direction_x=first,
            direction_y=second,
            return_min=np.fmin.reduce(returns),
            return_max=np.fmax.reduce(returns),
            diverged=rows["diverged"].sum(),
        ).labelled(axes={"returns": ("x", "y")})


@attrs.frozen(eq=False)
class ReturnDistribution(fe.Estimator):
    """The returns −J(θ + update + σz) after one noisy update, with z standard normal.

    A long left tail marks an agent that the next update may break, however well it does now (Rahn
    et al., "Policy Optimization in a Noisy Neighborhood"). Gives `returns`, the return `before`,
    their `mean`, `std` and `skewness`, the mean of their lowest 5% as `worst`, and `left_tail`:
    the share that falls short of the median by over half its size. Those are NaN if any `diverged`.

    Attributes:
        sigma: The standard deviation of each parameter's step.
        update: The mean of the step, such as an optimiser's. By default, none.
    """

    sigma: float = attrs.field(default=3e-4, converter=_positive)
    draws: int = attrs.field(default=1000, converter=_draws)
    update: fe.Array | None = attrs.field(
        default=None, converter=attrs.converters.optional(fe.frozen_array)
    )

    def check(self, problem: fe.Problem) -> None:
        if self.update is not None and self.update.shape != problem.theta.shape:
            raise fe.InputError(
                f"update has shape {self.update.shape}, but theta has {problem.theta.shape}"
            )

    def estimate(self, problem: fe.Problem, rng: np.random.Generator) -> fe.Estimate:
        centre = problem.theta if self.update is None else problem.theta + self.update
        cloud = fe.Cloud(centre, [self.sigma], range(self.draws), fe.draw_seed(rng))
        seed = fe.draw_seed(rng)
        before, after = yield [
            fe.Returns(problem, seed=seed),
            fe.Returns(problem, cloud, seed=seed),
        ]
        returns = -after["J"]
        median = np.median(returns)
        # Taking the median off first keeps equal returns from getting a spread by rounding.
        deviations = returns - median - np.mean(returns - median)
        std = np.sqrt(np.mean(deviations**2))
        sound = np.nan if after["diverged"].any() else 1.0
        return fe.Result(
            before=-before["J"][0],
            mean=returns.mean(),
            std=std,
            skewness=np.mean((deviations / std) ** 3) if std else 0.0,
            worst=sound * np.sort(returns)[: self.draws // 20].mean(),
            left_tail=sound * np.mean(returns < median - abs(median) / 2),
            diverged=after["diverged"].sum(),
            returns=returns,
        )
