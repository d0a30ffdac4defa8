"""Locating discontinuities of J, and the time step at which they arise."""

from typing import Any

import attrs
import numpy as np

import fractal_engine as fe

from ..neighbourhood import Neighbourhood
from ..paths import PathJob, beginning, paths_of
from .ladder import DOUBLE, NEARLY_LINEAR, RATIO, SINGLE, Ladder
from .survey import Survey

_TRIES = 4
_LONGEST_PATH = 100_000


@attrs.frozen(eq=False)
class Jump:
    """J changes by `size` between the points `before` and `after`, at the scale `sigma`."""

    sigma: float
    size: float
    before: fe.Array
    after: fe.Array


def _direction(around: Neighbourhood, draw: int) -> fe.Array:
    return np.asarray(around.cloud([1.0], range(draw, draw + 1)).parts(0, 1)[1])


def _grain(around: Neighbourhood, ladder: Ladder) -> float:
    """A jump's two sides must differ in float64, whatever the precision of the ladder."""
    return max(ladder.grain, DOUBLE * float(np.abs(around.centre).max()))


def jump_at_centre(survey: Survey, ladder: Ladder) -> Jump | None:
    """In a share of directions, J tends to another value than J(θ) as σ shrinks."""
    around, least = survey.around, survey.single_rounding
    # Scales below the fourth may round to θ itself.
    offsets = np.abs(ladder.changes[:, 3])
    drift = np.abs(ladder.steps[:, 2:4]).max(axis=1)
    apart = (offsets > 100 * drift) & (offsets > max(least, 64 * ladder.noise))
    # A steep slope passes through values in between, and a jump does not.
    nearer = np.abs(ladder.changes[:, :3]) / np.where(apart, offsets, 1.0)[:, None]
    apart &= ((nearer < 0.01) | (nearer > 0.99)).all(axis=1)
    if apart.mean() < 0.1:
        # A few directions will do, if J is regular in the others and this is too much for rounding.
        apart &= bool(ladder.bands) & (offsets > 1e-3 * ladder.step.max())
    if not apart.any():
        return None
    draw = int(np.argmax(apart))
    after = around.centre + ladder.scales[3] * _direction(around, draw)[0]
    return Jump(0.0, float(offsets[draw]), around.centre, after)


def jump_near(survey: Survey, ladder: Ladder, band: range | None) -> fe.Rounds[Jump | None]:
    """A jump that breaks into the smooth band, or ends it; or any jump, if there is no band."""
    around, least = survey.around, survey.single_rounding
    residuals = np.abs(ladder.residuals)
    bent = residuals > NEARLY_LINEAR * ladder.step
    if not band:
        return (yield from _find_jump(around, ladder, bent, range(len(ladder.sigma)), least))
    near = range(np.count_nonzero(ladder.sigma <= survey.reach / 8))
    # Low stairs on a steep slope leave J nearly linear, but a residual leaps beyond σ² at them.
    low = max(least, 1e-6 * abs(survey.value))
    leaps = residuals > np.maximum(2 * RATIO**2 * np.roll(residuals, 1, axis=1), low)
    inside = near[band.start + 1 : band.stop - 1]
    fine = (leaps & (ladder.sigma < 1e-5 * survey.reach))[:, inside].any()
    if not fine and (jump := (yield from _find_jump(around, ladder, leaps, inside, low))):
        return jump
    return (yield from _find_jump(around, ladder, bent, near[band.stop - 1 : band.stop + 2], least))


def _find_jump(
    around: Neighbourhood, ladder: Ladder, suspect: fe.Array, scales: range, least: float
) -> fe.Rounds[Jump | None]:
    """Bisects where directions are first `suspect`: the abrupt ones first, and the nearest."""
    # Within a few roundings of θ, every change is a jump.
    scales = scales[np.count_nonzero(ladder.sigma[scales] < 2**10 * _grain(around, ladder)) :]
    if not scales:
        return None
    residuals = np.abs(ladder.residuals[:, scales])
    broken = suspect[:, scales] & (residuals > np.maximum(ladder.floor, least)[scales])
    (draws,) = np.nonzero(broken.any(axis=1))
    first = broken[draws].argmax(axis=1)
    expected = np.abs(ladder.steps - ladder.residuals)[:, scales] + ladder.floor[scales]
    gradual = (residuals < expected)[draws, first]
    tried = np.lexsort((first, gradual))[:_TRIES]
    found = yield from fe.together(
        _bisect(around, ladder, int(draws[i]), float(ladder.sigma[scales[first[i]]]), least)
        for i in tried
    )
    jumps = [jump for jump in found if jump]
    return min(jumps, key=lambda jump: jump.sigma) if 2 * len(jumps) >= max(len(found), 1) else None


def _bisect(
    around: Neighbourhood, ladder: Ladder, draw: int, sigma: float, least: float
) -> fe.Rounds[Jump | None]:
    """Follows the quarter whose change stands out. That of a jump stays, while the others' fade."""
    direction = _direction(around, draw)
    finest = max(32 * _grain(around, ladder) / np.abs(direction).max(), 1e-13 * sigma)
    low, high, largest = sigma / RATIO, sigma, 0.0
    while True:
        points = np.linspace(low, high, 5)
        line = fe.Grid(around.centre, direction, [points])
        changes = np.diff((yield around.returns(line))["J"])
        gaps = np.abs(changes - np.median(changes))
        quarter = int(gaps.argmax())
        largest = max(largest, gaps[quarter])
        # Several stairs look like a slope at first.
        faded = not gaps[quarter] > max(0.05 * largest, 64 * ladder.noise, least)
        if faded and high - low < sigma / 8:
            return None
        low, high = points[quarter : quarter + 2]
        if high - low < finest:
            break
    jump = Jump(float(low), float(gaps[quarter]), *line.build(quarter, quarter + 2))
    # Rounding leaves jumps too, but in crowds. Plain Python may round θ to float32 unseen.
    spacing = max(1e-6 * sigma, high - low)
    flips = np.float32(jump.before) != np.float32(jump.after)
    if flips.any() and ladder.grain < 1e-12 * np.abs(jump.before).max():
        spacing = max(spacing, 8 * SINGLE * np.abs(jump.before[flips] / direction[0, flips]).max())
    across = fe.Grid(jump.before, direction, [spacing * np.array([-2, -1, 2, 3])])
    beside = np.abs(np.diff((yield around.returns(across))["J"]))[::2]
    alone = max(np.sort(np.abs(changes))[-2], beside.max()) < 0.01 * jump.size
    return jump if alone else None


def _part(loop: fe.ClosedLoop, v: Any) -> fe.Update:
    move = loop.advance(v.theta, v.state, v.noise)
    record = {"path": np.append(move.next_state, move.cost)}
    return fe.Update({"state": move.next_state, "noise": move.noise}, record, move.done)


@attrs.frozen(eq=False)
class Parting(PathJob):
    """For each start and path of noise, the step at which two nearby rollouts part most suddenly.

    The rows are that `step`, and by what `factor` their distance grows in it.
    """

    pair: fe.Array
    over: str

    def run(self, loop: fe.ClosedLoop, first: int, stop: int) -> fe.Rows:
        steps, factors = zip(*(self._row(loop, row) for row in range(first, stop)), strict=True)
        return {"step": np.array(steps), "factor": np.array(factors)}

    def _row(self, loop: fe.ClosedLoop, row: int) -> tuple[int, float]:
        variables = beginning(self.problem, self.seed, np.array([row]), self.paths)
        variables["theta" if self.over == "theta" else "state"] = self.pair
        horizon = min(self.problem.steps, _LONGEST_PATH)
        a, b = loop.scan(_part, horizon, extended=False, few_rows=True, **variables)["path"]
        ended = np.isnan(a) != np.isnan(b)
        distance = np.where(ended, 1e100, np.nan_to_num(np.abs(a - b))).max(axis=1)
        # Where the pair differs in float32, so may the paths from the start, by unseen rounding.
        flips = np.not_equal(*self.pair.astype(np.float32)).any()
        unit = 8 * (SINGLE if flips else loop.rounding) * (np.nanmax(np.abs(a[0])) or 1.0)
        growth = distance / np.maximum.accumulate([unit, *distance[:-1]])
        return int(np.argmax(growth >= min(growth.max(), 1e4))), growth.max()


def parting_step(around: Neighbourhood, jump: Jump) -> fe.Rounds[int]:
    """The first step, counted from 0, whose outcome differs on the two sides of a jump."""
    pair = np.stack([jump.before, jump.after])
    rows = yield Parting(around.problem, around.seed, paths_of(around.problem), pair, around.over)
    return int(rows["step"][rows["factor"].argmax()])
