"""The job behind every Lyapunov exponent: how fast small displacements grow along a rollout."""

import functools
import math
from typing import Any

import attrs
import numpy as np

import fractal_engine as fe

from .paths import Rollouts, beginning, paths_of

METHODS = ("auto", "tangents", "twins")
_BASE, _LOG_BASE = 2.0**256, 256 * math.log(2)


def uses_tangents(problem: fe.Problem, method: str) -> bool:
    """Tangents where the closed loop has a graph, and twin trajectories where not."""
    if method not in METHODS:
        raise fe.InputError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    if not problem.system.restorable:
        raise fe.InputError(
            f"a Lyapunov exponent needs a state that can be restored, "
            f"and {type(problem.system).__name__} can only be reset"
        )
    if method == "twins":
        return False
    possible = fe.ClosedLoop.of(problem).compiles(
        "observe", "act", "step", "difference", "displace"
    )
    if method == "tangents" and not possible:
        raise fe.InputError("tangents need a system and a policy that compile: use twins")
    return possible


def check_method(problem: fe.Problem, method: str) -> None:
    """Refuses a method that does not fit, without tracing the problem unless it must."""
    if method != "auto" or not problem.system.restorable:
        uses_tangents(problem, method)


def _length(vector: Any) -> Any:
    return abs(vector[0]) if len(vector) == 1 else np.sqrt(vector @ vector)


def _resolution(loop: fe.ClosedLoop) -> float:
    """Twins cannot tell a step that shrinks by more than this from one that merges them."""
    return 8 * math.sqrt(loop.rounding)


def _by_tangents(loop: fe.ClosedLoop, v: Any, move: fe.Move) -> tuple[list[Any], Any]:
    """The images of the directions, and whether a jump was met."""
    # Displacing by `origin`, which is 0, puts the derivative in the system's own coordinates.
    displaced = loop.displace(v.state, v.origin)
    shift = loop.difference(move.next_state, fe.held(move.next_state))
    images = [
        fe.tangent(shift, (v.state, fe.tangent(displaced, (v.origin, direction))))
        for direction in v.directions
    ]
    return images, False


def _by_twins(loop: fe.ClosedLoop, v: Any, move: fe.Move) -> tuple[list[Any], Any]:
    relative = math.sqrt(loop.rounding)
    sizes = np.maximum(np.abs(loop.difference(v.state, v.zero)), v.scale)
    images = []
    for direction in v.directions:
        # No coordinate moves by more than a sliver of its own size, however large the others are.
        separation = relative / np.max(abs(direction) / sizes)
        twin = loop.advance(v.theta, loop.displace(v.state, separation * direction), v.noise)
        images.append(loop.difference(twin.next_state, move.next_state) / separation)
    # No smooth step parts twins this far: they lie on two sides of a wrap, a limit or a contact.
    return images, np.any(np.stack([_length(image) for image in images]) > relative**-0.5)


def _grow(tangents: bool, loop: fe.ClosedLoop, v: Any) -> fe.Update:
    """One step of Benettin's method: carry the directions on, and make them orthonormal again."""
    move = loop.advance(v.theta, v.state, v.noise)
    images, jumped = (_by_tangents if tangents else _by_twins)(loop, v, move)
    units: list[Any] = []
    lengths, losses = [], []
    for image, before in zip(images, v.directions, strict=True):
        # What projection leaves of a direction that has collapsed onto the others is rounding.
        nothing = (1e-14 * np.max(abs(image)) if units else 0.0) if tangents else _resolution(loop)
        for unit in units:
            image = image - (image @ unit) * unit
        length = _length(image)
        lost = length <= nothing
        losses.append(lost)
        lengths.append(np.where(lost, _resolution(loop), length))
        units.append(before if len(image) == 1 else np.where(lost, before, image * (1 / length)))
    # A step with a jump is not counted, and the twins try the other side.
    product = v.product * np.where(jumped, 1.0, np.stack(lengths))
    # A product, with its overflow carried, costs a fraction of a logarithm at every step.
    large, small = product > _BASE, product < 1 / _BASE
    carry = {
        "state": move.next_state,
        "noise": move.noise,
        "directions": np.where(jumped, -v.directions, np.stack(units)),
        "product": product * np.where(large, 1 / _BASE, np.where(small, _BASE, 1.0)),
        "power": v.power + large - small,
        "lost": v.lost + np.where(jumped, 0.0, np.stack(losses)),
        "counted": v.counted + np.where(jumped, 0.0, 1.0),
        "ended": move.done,
    }
    return fe.Update(carry, stop=move.done)


def _take_logarithm(loop: fe.ClosedLoop, v: Any) -> fe.Update:
    return fe.Update({"product": np.log(v.product)})


class Displacements(Rollouts):
    """Rollouts that each carry `count` orthonormal displacements."""

    def __init__(
        self, loop: fe.ClosedLoop, tangents: bool, seed: int, count: int, **variables: Any
    ) -> None:
        size, starts = loop.displacement_size, variables["state"]
        if count > size:
            raise fe.InputError(f"a state of {size} dimensions has no {count} exponents")
        self._count = count
        # NumPy's own logarithm has other last bits on other processors.
        self._logarithm: Any = functools.partial(loop.scan, _take_logarithm, 1)
        # A smooth orbit passes that near a fold now and then, which in float32 is often.
        self._losses_by_chance = 0.0 if tangents else 32 * _resolution(loop)
        directions = _orthonormal(fe.normals(seed, range(count), size))[None]
        if not tangents and size == starts.shape[1]:
            # A twin's first displacement must show in the rounding of a huge coordinate too.
            directions = directions * np.maximum(np.abs(starts) / 1e3, 1)[:, None]
            directions /= np.sqrt((directions**2).cumsum(axis=2)[..., -1:])
        super().__init__(
            loop,
            functools.partial(_grow, tangents),
            directions=directions,
            origin=np.zeros((1, size)),
            zero=np.zeros_like(starts[:1]),
            scale=np.where(starts.any(axis=1), np.minimum(np.abs(starts).max(axis=1), 1), 1),
            **variables,
        )

    def grow(self, *segments: int) -> tuple[fe.Array, fe.Array]:
        """Runs on through segments of these lengths. Gives the log growth in each (rollouts,
        segments, count), and the steps behind it (rollouts, segments)."""
        zeros, ends = np.zeros((1, self._count)), []
        for steps in segments:
            self.advance(steps, product=zeros + 1, power=zeros, lost=zeros, counted=0.0)
            ends.append([self[name] for name in ("product", "power", "lost", "counted", "state")])
        product, power, lost, counted, state = (
            np.stack(x, axis=1) for x in zip(*ends, strict=True)
        )
        growth = self._logarithm(product=product.ravel())["product"].reshape(power.shape)
        growth += _LOG_BASE * power
        vanished = lost > self._losses_by_chance * counted[..., None]
        growth[np.logical_or.accumulate(vanished, axis=2)] = -np.inf
        growth[~np.isfinite(state).all(axis=2)] = np.nan
        return growth, counted


@attrs.frozen(eq=False)
class Growth(fe.Job):
    """The logarithmic growth of `count` orthonormal displacements, over each of some segments.

    There is one row for each θ, start and path of noise, with the path fastest. The rows are
    `growth` (rows, segments, count), which is NaN from where a rollout diverges and −∞ where a
    displacement vanishes, and `counted` (rows, segments), the steps behind each sum.

    Attributes:
        segments: Their lengths, in steps. They follow each other.
    """

    segments: tuple[int, ...]
    tangents: bool
    seed: int
    count: int = 1
    thetas: fe.Points | None = None

    @property
    def repeats(self) -> int:
        """The rows for each θ."""
        return len(self.problem.starts) * paths_of(self.problem)

    @property
    def rows(self) -> int:
        return self.repeats * (self.thetas.shape[0] if self.thetas else 1)

    @property
    def steps_per_row(self) -> int:
        return sum(self.segments) * (1 + self.count)

    @property
    def bytes_per_row(self) -> int:
        return 8 * len(self.segments) * (1 + self.count)

    def grain(self, loop: fe.ClosedLoop) -> int:
        # Each segment returns to Python, which holds the GIL, so it needs work to repay that.
        work = loop.grain * self.steps_per_row * (loop.operations + 20)
        return loop.grain * max(1, int(2e7 * len(self.segments) / work))

    def run(self, loop: fe.ClosedLoop, first: int, stop: int) -> fe.Rows:
        point, repeat = np.divmod(np.arange(first, stop), self.repeats)
        variables = beginning(self.problem, self.seed, repeat, paths_of(self.problem))
        if self.thetas:
            variables["theta"] = self.thetas.build(point[0], point[-1] + 1)[point - point[0]]
        rollouts = Displacements(
            loop, self.tangents, self.seed, self.count, few_rows=self.rows <= 4, **variables
        )
        growth, counted = rollouts.grow(*self.segments)
        return {"growth": growth, "counted": counted}


def _orthonormal(vectors: fe.Array) -> fe.Array:
    """By Gram and Schmidt, with sums whose order no BLAS library chooses."""
    units: list[fe.Array] = []
    for vector in vectors:
        for unit in units:
            vector = vector - math.fsum(vector * unit) * unit
        units.append(vector / math.sqrt(math.fsum(vector * vector)))
    return np.array(units)
