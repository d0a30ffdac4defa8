"""The job behind every Lyapunov exponent: how fast small displacements grow along a rollout."""

import functools
import math
from typing import Any

import attrs
import numpy as np

import fractal_engine as fe

METHODS = ("auto", "tangents", "twins")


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


def _length(vector: Any) -> Any:
    return abs(vector[0]) if len(vector) == 1 else np.sqrt(vector @ vector)


def _by_tangents(loop: fe.ClosedLoop, v: Any, move: fe.Move) -> tuple[list[Any], Any, Any]:
    """The images of the directions, the length that counts as none, and whether a jump was met."""
    # Displacing by `origin`, which is 0, puts the derivative in the system's own coordinates.
    displaced = loop.displace(v.state, v.origin)
    shift = loop.difference(move.next_state, fe.held(move.next_state))
    images = [
        fe.tangent(shift, (v.state, fe.tangent(displaced, (v.origin, direction))))
        for direction in v.directions
    ]
    return images, 0.0, False


def _by_twins(loop: fe.ClosedLoop, v: Any, move: fe.Move) -> tuple[list[Any], Any, Any]:
    relative = math.sqrt(loop.rounding)
    size = _length(loop.difference(v.state, 0 * v.state))
    separation = relative * np.maximum(size, v.scale)
    images = []
    for direction in v.directions:
        twin = loop.advance(v.theta, loop.displace(v.state, separation * direction), v.noise)
        images.append(loop.difference(twin.next_state, move.next_state) / separation)
    # No smooth step parts twins this far: they lie on two sides of a wrap, a limit or a contact.
    jumped = np.any(np.stack([_length(image) for image in images]) > relative**-0.5)
    return images, 8 * relative, jumped


def _grow(tangents: bool, loop: fe.ClosedLoop, v: Any) -> fe.Update:
    """One step of Benettin's method: carry the directions along, and make them orthonormal again."""
    move = loop.advance(v.theta, v.state, v.noise)
    images, nothing, jumped = (_by_tangents if tangents else _by_twins)(loop, v, move)
    units: list[Any] = []
    logs = []
    for image in images:
        for unit in units:
            image = image - (image @ unit) * unit
        length = _length(image)
        lost = length <= nothing
        logs.append(np.log(np.where(lost, 0.0, length)))
        units.append(np.where(lost, v.directions[len(units)], image / length))
    # A step with a jump is not counted, and the twins try the other side. Nor is one after the end.
    counts = np.logical_not(jumped | (v.ended != 0))
    carry = {
        "state": move.next_state,
        "noise": move.noise,
        "directions": np.where(jumped, -v.directions, np.stack(units)),
        "growth": v.growth + np.where(counts, np.stack(logs), 0.0),
        "counted": v.counted + counts,
        "ended": move.done,
    }
    return fe.Update(carry, stop=move.done)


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
        return len(self.problem.starts) * self._paths

    @property
    def _paths(self) -> int:
        return self.problem.paths if self.problem.stochastic else 1

    @property
    def rows(self) -> int:
        return self.repeats * (self.thetas.shape[0] if self.thetas else 1)

    @property
    def steps_per_row(self) -> int:
        return sum(self.segments) * (1 + self.count)

    @property
    def bytes_per_row(self) -> int:
        return 8 * len(self.segments) * (1 + self.count)

    def run(self, loop: fe.ClosedLoop, first: int, stop: int) -> fe.Rows:
        point, repeat = np.divmod(np.arange(first, stop), self.repeats)
        starts = self.problem.starts[repeat // self._paths]
        size = loop.displacement_size
        if self.count > size:
            raise fe.InputError(f"a state of {size} dimensions has no {self.count} exponents")
        fixed = {
            "theta": self.problem.theta[None],
            "origin": np.zeros((1, size)),
            "scale": np.where(starts.any(axis=1), np.minimum(np.abs(starts).max(axis=1), 1), 1),
        }
        if self.thetas:
            fixed["theta"] = self.thetas.build(point[0], point[-1] + 1)[point - point[0]]
        moving = {
            "state": starts,
            "noise": fe.noise_streams(self.seed, repeat),
            "directions": _orthonormal(fe.normals(self.seed, range(self.count), size))[None],
            "ended": np.zeros(1),
        }
        growth = np.zeros((stop - first, len(self.segments), self.count))
        counted = np.zeros(growth.shape[:2])
        body = functools.partial(_grow, self.tangents)
        for index, steps in enumerate(self.segments):
            sums = {"growth": np.zeros((1, self.count)), "counted": 0.0}
            last = loop.scan(body, steps, few_rows=self.rows <= 4, **fixed, **moving, **sums)
            ended = np.broadcast_to(moving["ended"] != 0, len(starts))
            finite = np.isfinite(last["state"]).all(axis=1) | ended
            growth[:, index] = np.where(finite[:, None], last["growth"], np.nan)
            counted[:, index] = last["counted"]
            moving = {name: last[name] for name in moving} | {"ended": ended | (last["ended"] != 0)}
        return {"growth": growth, "counted": counted}


def _orthonormal(vectors: fe.Array) -> fe.Array:
    """By Gram and Schmidt, with sums whose order no BLAS library chooses."""
    units: list[fe.Array] = []
    for vector in vectors:
        for unit in units:
            vector = vector - math.fsum(vector * unit) * unit
        units.append(vector / math.sqrt(math.fsum(vector * vector)))
    return np.array(units)
