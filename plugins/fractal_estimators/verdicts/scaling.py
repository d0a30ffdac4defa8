"""Finding the range of scales in which J is rough, and the exponent there."""

import math

import attrs
import numpy as np

import fractal_engine as fe

from ..regression import fit_line
from .ladder import RUNG, Ladder, logarithm, runs, typical, upper_third

_FEWEST = 4
"""Scales in a fit."""


@attrs.frozen
class Fit:
    """A power law over a run of scales, with the half-widths of its 95% interval by their cause."""

    run: range
    alpha: float
    sampling: float
    scatter: float

    @property
    def margin(self) -> float:
        return math.hypot(self.sampling, self.scatter)


@attrs.frozen
class Roughness:
    """Where J falls short of Lipschitz the most.

    Attributes:
        extent: All the scales in which it does.
        sloping: Those left when a plateau at either end, of noise or saturation, is taken off.
        fit: The power law in those, less their ends, where one regime turns into the next.
    """

    extent: range
    sloping: range
    fit: Fit

    @property
    def decades(self) -> float:
        return (len(self.sloping) - 1) * RUNG


def _student(freedom: float) -> float:
    """The 97.5th percentile of Student's t, by its series in 1/ν, good to 3% from ν = 2."""
    return 1.96 + 2.372 / freedom + 2.823 / freedom**2 + 2.556 / freedom**3 + 1.59 / freedom**4


def fit_power(sigma: fe.Array, values: fe.Array, run: range) -> Fit:
    """Fits the typical size of `values`, which has a row for each direction.

    Along a chaotic orbit the level wanders from scale to scale. So the scatter about the line
    counts for fewer independent points, by its correlation, but never for more than a random walk.
    """
    x, count = np.log10(sigma[run]), len(run)
    level, influence = upper_third(logarithm(values[:, run]))
    slope, intercept = fit_line(x, level)
    sampling = 2 * fit_line(x, influence)[0].std(ddof=1) / math.sqrt(len(values))
    off = level - slope * x - intercept
    if count < 3 or not off.any():
        return Fit(run, float(slope), float(sampling), 0.0)
    # Fitting a line takes about 2 / count off the correlation that is measured.
    correlation = np.clip(off[1:] @ off[:-1] / (off @ off) + 2 / count, 0, 0.9)
    share = (1 - correlation) / (1 + correlation)
    error = math.sqrt(off @ off / (count - 2) / (count * x.var()) / share)
    correlated = _student(max(count * share - 2, 3)) * error
    walking = _student(count - 2) * np.diff(level).std(ddof=1) / RUNG * math.sqrt(1.2 / (count - 1))
    return Fit(run, float(slope), float(sampling), float(min(correlated, walking)))


def _steepest_fall(heights: fe.Array, run: range) -> tuple[float, range]:
    falls = np.triu(np.subtract.outer(heights[run], heights[run]))
    first, last = np.unravel_index(falls.argmax(), falls.shape)
    return falls.max(), run[first : last + 1]


def _without_plateaus(level: fe.Array, run: range) -> range:
    """Fits a line that is flat at both ends. The flats stay if they leave a third of the error."""
    first, last = np.triu_indices(len(run), _FEWEST - 1)
    x = np.clip(np.arange(len(run)), first[:, None], last[:, None])
    x, y = x - x.mean(axis=1, keepdims=True), level[run] - level[run].mean()
    errors = y @ y - (x * y).sum(axis=1) ** 2 / (x * x).sum(axis=1)
    best, straight = errors.argmin(), (last - first).argmax()
    return run[first[best] : last[best] + 1] if 3 * errors[best] < errors[straight] else run


def find_roughness(ladder: Ladder) -> Roughness | None:
    """residual / σ falls as σ rises only where J is not Lipschitz. This takes its deepest fall."""
    level = logarithm(ladder.residual)
    falls = [_steepest_fall(level - np.log10(ladder.sigma), run) for run in runs(ladder.resolved)]
    _, extent = max(falls, key=lambda fall: fall[0], default=(0, range(0)))
    if len(extent) < _FEWEST:
        return None
    sloping = _without_plateaus(level, extent)
    # A residual is inflated where its shortest step is lost to rounding that no one declared.
    lost = int((typical(ladder.changes[:, :-2]) < 1e-4 * ladder.step)[sloping[:3]].sum())
    inner = sloping[min(lost, len(sloping) - _FEWEST) :]
    spare = min(len(inner) - _FEWEST, len(inner) // 4, 4)
    inner = inner[spare // 3 : len(inner) - (spare - spare // 3)]
    return Roughness(extent, sloping, fit_power(ladder.sigma, ladder.residuals, inner))
