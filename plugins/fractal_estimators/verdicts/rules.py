"""The rules that lead from a survey to a verdict."""

import math

import attrs
import numpy as np

import fractal_engine as fe

from .jumps import Jump, jump_at_centre, jump_near
from .ladder import RUNG, SINGLE, Ladder, runs
from .scaling import Fit, Roughness, find_roughness, fit_power
from .survey import Survey

WIDE = 6.0
"""Decades of a power law that make a fractal, whatever lies above and below."""
NARROW = 3.5
"""Decades that do, if α is well below 1, they reach the floor, and no smooth band is in sight."""
LIPSCHITZ = 0.97
"""An exponent whose interval reaches this is not told from 1."""


@attrs.frozen
class Finding:
    """A verdict, the scales that it holds for, and its evidence.

    Attributes:
        doubt: What left the matter open: too short a "range", a "plateau", or nothing.
    """

    verdict: str
    reason: str
    advice: str
    run: range = range(0)
    fit: Fit | None = None
    smooth_below: float = 0.0
    jump: Jump | None = None
    doubt: str = ""

    @property
    def exponents(self) -> tuple[float, ...]:
        """α and the ends of its interval, each from 0 to 1."""
        if self.verdict == "jumps":
            return 0.0, 0.0, 0.0
        if self.fit is None:
            return math.nan, math.nan, math.nan
        alpha, margin = self.fit.alpha, self.fit.margin
        high = 1.0 if self.verdict == "smooth" else alpha + margin
        return tuple(np.clip([alpha, alpha - margin, high], 0, 1).tolist())


def undecided(
    reason: str, advice: str, run: range = range(0), fit: Fit | None = None, doubt: str = ""
) -> Finding:
    reason = f"It cannot be told: {reason}."
    return Finding("inconclusive", reason, advice, run, fit, math.nan, doubt=doubt)


def between(ladder: Ladder, run: range) -> str:
    return "σ from {:.0e} to {:.0e}".format(*ladder.span(run))


def band_below(ladder: Ladder, rough: Roughness) -> range | None:
    """The smooth band, if any, in which the roughness ends as σ shrinks."""
    first = rough.extent.start
    below = [band for band in ladder.bands if band.start < first and band.stop <= first + 3]
    return below[0] if below else None


def _band_above(ladder: Ladder, rough: Roughness) -> range | None:
    """The smooth band, if any, that the roughness lies under."""
    return next((band for band in ladder.bands if band.stop >= rough.extent.stop - 1), None)


def _rises(fit: Fit) -> bool:
    """Whether it is surely no plateau: by its interval, or by rising 30-fold in all."""
    return fit.alpha > 2 * fit.margin or fit.alpha * RUNG * (len(fit.run) - 1) > 1.5


def _reaches_floor(ladder: Ladder, rough: Roughness) -> bool:
    return not ladder.resolved[: max(rough.extent.start - 1, 0)].any() and not band_below(
        ladder, rough
    )


def _is_rounding(survey: Survey, ladder: Ladder, rough: Roughness) -> bool:
    """Whether roughness under a smooth band is what a number format, or a tolerance, leaves."""
    if survey.single:
        return True
    top = rough.extent.stop
    plateau = top - rough.sloping.stop >= 3 or not _rises(rough.fit)
    dies_out = ladder.grainy[: rough.sloping.start + 2].any() and not ladder.grainy[top - 2]
    if plateau and (dies_out or rough.decades < WIDE or not _rises(rough.fit)):
        return True
    # Code that is not compiled may round where no one can see it, and feedback can spread such
    # rounding over many decades, but not down to the last digits of θ.
    faint = ladder.residual[rough.fit.run[-1]] < 1e-5 * ladder.step.max()
    level = plateau or rough.fit.alpha < 0.1
    return bool(survey.opaque and faint and level and rough.extent.start > 3)


def power_law(survey: Survey, ladder: Ladder, rough: Roughness) -> Finding | None:
    """`fractal`, if the roughness is a wide power law that rounding does not explain."""
    above, below = _band_above(ladder, rough), band_below(ladder, rough)
    if above and _is_rounding(survey, ladder, rough):
        return None
    fit = rough.fit
    plain = not above and _reaches_floor(ladder, rough) and fit.alpha + fit.margin < 0.6
    needed = NARROW if plain else WIDE
    if rough.decades < needed or not _rises(fit) or fit.alpha + fit.margin >= LIPSCHITZ:
        return None
    # Feedback through rounded numbers leaves an unstable system chaotic in their last digits.
    height = ladder.residual[fit.run[-1]]
    slight = fit.alpha - fit.margin < 0.2 and height < 1e-6 * abs(survey.value)
    if above and slight and (below or not survey.around.extended):
        reason = f"J's roughness for {between(ladder, rough.sloping)} is as slight as rounding"
        advice = "Take any rounding, float32 or offset out of the loop, and let it compile."
        return undecided(reason, advice, rough.sloping, fit, "range")
    reason = f"J is rough, with α = {fit.alpha:.2f}, for {between(ladder, rough.sloping)}"
    if below:
        reason += f", and smooth only below {ladder.span(below)[1]:.0e}"
    elif _reaches_floor(ladder, rough):
        reason += ", down to the rounding floor"
    if above:
        reason += f"; a smooth trend hides this for {between(ladder, above)}"
    return fractal(survey, ladder, rough, reason + ".")


def fractal(survey: Survey, ladder: Ladder, rough: Roughness, reason: str) -> Finding:
    gamma, fit, below = survey.around.problem.gamma, rough.fit, band_below(ladder, rough)
    advice = "Lower γ"
    if gamma < 1 and _rises(fit):
        # α = −ln γ / λ, solved for the γ at which it is 1.
        advice += f" to {gamma ** (1 / fit.alpha):.2g} or less (AdvisedGamma measures how far)"
    advice += ", or average J over policy noise; smaller steps will not help."
    smooth_below = ladder.span(below)[1] if below else 0.0
    return Finding("fractal", reason, advice, rough.sloping, fit, smooth_below)


def _is_fine_grain(survey: Survey, ladder: Ladder, band: range) -> bool:
    """Whether all that lies under a band is too small to be more than rounding."""
    size = ladder.residual[: band.start + 1].max()
    if size < survey.single_rounding:
        return True
    return bool(ladder.sigma[band.start] < 1e-4 * survey.reach and size < ladder.step[band.start])


def _smooth_band(survey: Survey, ladder: Ladder, rough: Roughness | None) -> range | None:
    """The lowest smooth band that has nothing but rounding under it, and is not itself rounding."""
    slope = ladder.step / ladder.sigma
    chosen = None
    for band in ladder.bands:
        fine = _is_fine_grain(survey, ladder, band)
        under = rough if rough and rough.extent.start < band.start else None
        rounded = under and _is_rounding(survey, ladder, under)
        if chosen:
            # Between two flips of a rounded number J is linear too, but no steeper than its trend.
            gain = slope[band.start] / slope[chosen.start]
            if not fine or (gain < 0.1 and not survey.single) or (gain > 30 and not rounded):
                break
        elif _is_disturbed(ladder, band) and (not fine or (under and not rounded)):
            continue
        chosen = band
    return chosen


def _is_disturbed(ladder: Ladder, band: range) -> bool:
    """Whether, under the band, J is plainly not what the band foretells, or stops changing."""
    under = slice(max(band.start - 2, 0))
    steps = ladder.step[: band.start + 1]
    stops = (steps[1:] > 1e4 * steps[:-1]) & (steps[1:] > 1e3 * ladder.floor[1 : len(steps)])
    return bool(stops.any() or (ladder.residual[under] > 8 * ladder.floor[under]).any())


def _is_flat(survey: Survey, ladder: Ladder, quiet: range) -> bool:
    """Whether J keeps still over many scales, and not just for want of digits in float32."""
    if len(quiet) <= 6 or ladder.span(quiet)[1] < 1e-5 * survey.reach or survey.spread:
        return False
    first = np.abs(ladder.changes[:, quiet.stop + 2 : quiet.stop + 3]).max(initial=0)
    return not (survey.single and 0 < first <= 4 * SINGLE * abs(survey.value))


def without_power_law(
    survey: Survey, ladder: Ladder, rough: Roughness | None
) -> fe.Rounds[Finding]:
    """`jumps`, `smooth`, `flat` or `inconclusive`."""
    band = _smooth_band(survey, ladder, rough)
    still = np.abs(ladder.changes[:, 2:]).max(axis=0) <= ladder.floor / 4
    quiet = runs(still)[0] if still[0] else range(0)
    smooth_below = ladder.span(band or quiet)[1] if band or quiet else 0.0

    if jump := jump_at_centre(survey, ladder):
        return _jumps(jump, range(len(ladder.sigma)), 0.0)
    if jump := (yield from jump_near(survey, ladder, band)):
        digit = min(4 * SINGLE * abs(survey.value), 0.01 * ladder.step.max())
        if survey.opaque and jump.size < digit:
            reason = f"J jumps by {jump.size:.2g}, no more than unseen float32 could make it"
            return undecided(reason, "Use float64 code that compiles, or take any offset out of J.")
        return _jumps(jump, range(band.start if band else 0, len(ladder.sigma)), smooth_below)

    if band:
        return _smooth(survey, ladder, band, rough)
    if _is_flat(survey, ladder, quiet):
        return Finding(
            "flat",
            f"J does not change, beyond rounding, for {between(ladder, quiet)}.",
            "There is no gradient to follow: look for saturated actions, or a cost blind to them.",
            quiet,
            smooth_below=smooth_below,
            doubt="range",
        )
    return _inconclusive(survey, ladder, rough)


def _jumps(jump: Jump, run: range, smooth_below: float) -> Finding:
    where = f"at σ = {jump.sigma:.1e}" if jump.sigma else "at θ itself"
    return Finding(
        "jumps",
        f"J jumps by {jump.size:.2g} {where}, and is regular on either side",
        "A gradient does not see the jumps: soften the switch or the termination, or use policy "
        "noise wider than their spacing.",
        run,
        smooth_below=min(smooth_below, jump.sigma),
        jump=jump,
    )


def _is_faint_power_law(ladder: Ladder, rough: Roughness) -> bool:
    plain = rough.decades >= NARROW and rough.fit.alpha > 2 * rough.fit.margin
    return plain and _reaches_floor(ladder, rough)


def _smooth(survey: Survey, ladder: Ladder, band: range, rough: Roughness | None) -> Finding:
    top = ladder.span(band)[1]
    # The ends of a band are bent by the floor and by curvature.
    inner = band[len(band) // 4 : len(band) - len(band) // 3]
    fit = fit_power(ladder.sigma, ladder.steps, inner)
    # A faint power law, too short for a verdict, may go on below the floor.
    trace = rough and rough.extent.start < band.stop - 3 and rough.fit.alpha < LIPSCHITZ
    trace = trace and rough and not _is_rounding(survey, ladder, rough)
    if rough and trace and _is_faint_power_law(ladder, rough):
        reason = f"under a smooth trend, J is faintly rough for {between(ladder, rough.sloping)}"
        advice = f"For more scales, {_more_scales(survey)}."
        return undecided(reason, advice, rough.sloping, rough.fit, "range")
    return Finding(
        "smooth",
        f"J is Lipschitz for {between(ladder, band)}"
        + (", with only rounding below." if _is_disturbed(ladder, band) else "."),
        f"A gradient describes J: keep each parameter's step below about {top:.0e}.",
        band,
        fit,
        top,
        doubt="range" if trace else "",
    )


def _more_scales(survey: Survey) -> str:
    if survey.single:
        return "compute in float64"
    if survey.opaque:
        return "use float64 code that compiles"
    return (
        "bring J and θ to a size near 1" if survey.around.extended else 'use precision="extended"'
    )


def _inconclusive(survey: Survey, ladder: Ladder, rough: Roughness | None) -> Finding:
    fit, run = (rough.fit, rough.sloping) if rough else (None, range(0))
    visible = max(runs(ladder.step > ladder.floor), key=len, default=range(0))
    if survey.spread:
        doubt, reason = "", f"J differs by {survey.spread:.1e} between runs at one θ"
        advice = "Remove the plugins' hidden randomness or state."
    elif len(visible) < 14 or (rough and rough.decades < WIDE and survey.single):
        doubt, reason = "range", "too few scales lie between rounding and saturation"
        advice = f"For more scales, {_more_scales(survey)}."
    elif rough and len(rough.extent) >= 14 and (rough.fit.alpha < 0.3 or rough.decades < WIDE):
        doubt, run = "plateau", rough.extent
        reason = f"J's changes hardly shrink for {between(ladder, run)}, as with noise"
        advice = "Look for noise in the plugins, or try a lower γ, at which chaos shows a slope."
    else:
        doubt, run = "range", visible[1:-4]
        fit = fit_power(ladder.sigma, ladder.steps, run)
        reason = f"with α = {fit.alpha:.2f} ± {fit.margin:.2f} for {between(ladder, run)}, J is "
        reason += "neither linear at small scales nor clearly a power law"
        advice = f"γ may be near the critical one: lower it, or {_more_scales(survey)}."
    return undecided(reason, advice, run, fit, doubt)


def judge(survey: Survey) -> fe.Rounds[Finding]:
    """The verdict that these samples give by themselves."""
    ladder = survey.ladder
    if ladder is None:
        advice = "Bound the state or the action, or shorten the horizon."
        return undecided("rollouts diverge at θ or right beside it", advice)
    rough = find_roughness(ladder)
    if rough and (finding := power_law(survey, ladder, rough)):
        return finding
    return (yield from without_power_law(survey, ladder, rough))
