"""J along shared random directions, at scales a factor of 4 apart, and what each scale shows."""

import functools
import itertools
import math

import attrs
import numpy as np

import fractal_engine as fe

RATIO = 4.0
RUNG = math.log10(RATIO)
"""Decades from one scale to the next."""
SINGLE = 2.0**-24
DOUBLE = 2.0**-53
NEARLY_LINEAR = 0.2
"""Up to this `nonlinearity`, a gradient describes J."""


def upper_third(values: fe.Array) -> tuple[fe.Array, fe.Array]:
    """The mean of the largest third down each column, and each row's influence on it.

    It ignores directions in which J happens not to change, as a median would not, and rare
    outliers, as a variance would not.
    """
    count = -(-len(values) // 3)
    threshold = np.sort(values, axis=0)[-count]
    excess = np.maximum(values - threshold, 0) * (len(values) / count)
    return threshold + excess.mean(axis=0), excess


def logarithm(values: fe.Array) -> fe.Array:
    logs: fe.Array = np.log10(np.maximum(np.abs(values), 1e-300))
    return logs


def typical(values: fe.Array) -> fe.Array:
    """The size of each column: the geometric mean of its largest third."""
    size: fe.Array = 10 ** upper_third(logarithm(values))[0]
    return size


@attrs.frozen(eq=False)
class Ladder:
    """The changes of J, and the same from the third scale on, where each has two scales below it.

    Attributes:
        scales: σ, rising.
        changes: J(θ + σz) − J(θ), for each z and σ.
        noise: How much J is in doubt, by its own rounding and by not repeating.
        grain: The change of θ that rounding is worth.
    """

    scales: fe.Array
    changes: fe.Array
    noise: float
    grain: float

    @property
    def sigma(self) -> fe.Array:
        return self.scales[2:]

    @functools.cached_property
    def steps(self) -> fe.Array:
        """The change from the scale below. It leaves J(θ) out, and so any jump at θ itself."""
        return np.diff(self.changes)[:, 1:]

    @functools.cached_property
    def residuals(self) -> fe.Array:
        """What a step has beyond 4 times the one below: 0 for a plane or a kink, σ² for a smooth
        J, and σ^α for a rough one, however large a trend lies over it."""
        residuals: fe.Array = self.steps - RATIO * np.diff(self.changes)[:, :-1]
        return residuals

    @functools.cached_property
    def step(self) -> fe.Array:
        return typical(self.steps)

    @functools.cached_property
    def residual(self) -> fe.Array:
        return typical(self.residuals)

    @functools.cached_property
    def floor(self) -> fe.Array:
        """The residual that rounding and noise alone could give."""
        of_theta = self.grain * self.step / self.sigma
        floor: fe.Array = 16 * (self.noise + of_theta + DOUBLE * typical(self.changes[:, 2:]))
        return floor + 1e-290

    @functools.cached_property
    def resolved(self) -> fe.Array:
        """Where the residual stands above the floor."""
        return self.residual > self.floor

    @functools.cached_property
    def nonlinearity(self) -> fe.Array:
        """The residual that four directions in five stay under, as a share of the step."""
        share: fe.Array = np.quantile(np.abs(self.residuals), 0.8, axis=0) / self.step
        return share

    @functools.cached_property
    def flatter(self) -> fe.Array:
        """Where steps shrink faster than σ does, as around a stationary point."""
        below = np.abs(self.steps - self.residuals)
        flatter: fe.Array = (np.abs(self.steps) >= 1.05 * below).mean(axis=0) >= 0.9
        return flatter

    @functools.cached_property
    def bands(self) -> list[range]:
        """The runs of scales over which J is Lipschitz: linear, or flatter still."""
        error = self.nonlinearity
        visible = self.step > self.floor
        linear = [
            run for run in runs(visible & (error <= NEARLY_LINEAR)) if error[run].min() <= 0.02
        ]
        found = [run for run in linear if len(run) >= 2]
        found += [self._steady(run) for run in runs(visible & self.flatter) if len(run) >= 3]
        return sorted(found, key=lambda run: run.start)

    def _steady(self, run: range) -> range:
        """The run without its last scales, if steps outgrow their power law there."""
        growth = np.diff(logarithm(self.step[run]))
        return run[: np.flatnonzero(growth <= np.median(growth) + RUNG / 2)[-1] + 2]

    @functools.cached_property
    def grainy(self) -> fe.Array:
        """Where some directions meet a residual far above the others', as among sparse jumps."""
        low, high = np.quantile(np.abs(self.residuals), [0.25, 0.85], axis=0)
        grainy: fe.Array = (high > self.floor) & (high > 300 * low)
        return grainy

    def span(self, run: range) -> tuple[float, float]:
        """The first and last σ of a run of scales."""
        return float(self.sigma[run[0]]), float(self.sigma[run[-1]])


def runs(flags: fe.Array) -> list[range]:
    """The runs of true values."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return list(itertools.starmap(range, zip(edges[::2], edges[1::2], strict=True)))
