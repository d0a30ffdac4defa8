"""Lyapunov exponents, and the orbits that they belong to."""

import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

import fractal_engine as fe

from .drawing import BLUE, GREY, ORANGE, curve, legend, level, mark_gaps
from .panels import Panel
from .reading import Reading
from .words import brief, discount, entry, indexed

PER_STEP = "λ, per step"
ATTRACTOR_STEPS = 2000
LINES_SHOWN = 6


def _lambda(result: fe.Result) -> str:
    exponent, error = result["exponent"], result["error"]
    if not 1e-6 < error < math.inf:
        return f"λ = {brief(exponent)} per step"
    places = max(0, 1 - math.floor(math.log10(error)))
    return f"λ = {exponent:.{places}f} ± {error:.{places}f} per step".replace("-", "−")


def lyapunov_panels(result: fe.Result) -> Iterator[Panel]:
    exponent, gamma = result["exponent"], result.settings["gamma"]
    if math.isnan(exponent):
        return

    def draw(ax: Any) -> None:
        critical = min(result["critical_gamma"], 1)
        lowest = max(1 - 2 * max(1 - min(critical, gamma), 0.005), 0)
        gammas = np.union1d(np.linspace(lowest, 1, 200), [critical])
        with np.errstate(all="ignore"):
            bound = np.where(gammas <= critical, 1, -np.log(gammas) / exponent)
        ax.plot(gammas, bound, color=BLUE)
        if critical < 1:
            ax.axvline(critical, color=GREY, linestyle=":", label=f"γ* = {fe.readable(critical)}")
        ax.plot(gamma, result["predicted_alpha"], "o", color=ORANGE, label=discount(gamma))
        ax.set(xlabel="γ", ylabel="least α", ylim=(-0.04, 1.06))
        legend(ax)

    caption = "The least α that the theorem allows, −ln γ / λ. Up to γ* it is 1: J is Lipschitz."
    yield Panel.of(result, draw, _lambda(result), caption)


def lyapunov_words(result: fe.Result) -> str:
    exponent, gamma = result["exponent"], result.settings["gamma"]
    if math.isnan(exponent):
        return ""
    found, excess = _lambda(result), exponent + math.log(gamma)
    if abs(excess) <= 2 * result["error"]:
        return f"Nearby paths part about as fast as {discount(gamma)} discounts them ({found})."
    if excess > 0:
        return (
            f"Nearby paths part faster than {discount(gamma)} discounts them ({found}), so J may "
            f"have no gradient. By the theorem, it is Lipschitz for γ below "
            f"{fe.readable(result['critical_gamma'])}."
        )
    how = "draw together" if exponent < 0 else f"part no faster than {discount(gamma)} discounts"
    return (
        f"In the long run, nearby paths {how} ({found}). A transient or a jump can still roughen J."
    )


def sweep_panels(result: fe.Result) -> Iterator[Panel]:
    gamma, order = result.settings["gamma"], np.argsort(result["value"], kind="stable")

    def draw(ax: Any) -> None:
        curve(ax, result["value"][order], result["exponent"][order])
        mark_gaps(ax, result["value"][order], result["exponent"][order])
        level(ax, 0)
        label = f"−ln γ, {discount(gamma)}"
        ax.axhline(-math.log(gamma), color=ORANGE, ls="--", lw=0.8, label=label)
        ax.set(xlabel=entry(result, "theta"), ylabel=PER_STEP)
        legend(ax)

    caption = "The Lyapunov exponent. Above −ln γ, J may have no gradient."
    yield Panel.of(result, draw, "", caption)


def sweep_words(result: fe.Result) -> str:
    if math.isnan(result["rough_share"]):
        return ""
    return (
        f"At {result['rough_share']:.0%} of the values of {entry(result, 'theta')} from "
        f"{brief(result['value'].min())} to {brief(result['value'].max())}, nearby paths part "
        f"faster than {discount(result.settings['gamma'])} discounts them."
    )


def _spectrum(result: fe.Result) -> tuple[fe.Array, fe.Array, str]:
    """Exponents without the digits that lie far below their errors, the errors, and their unit."""
    exponents, errors, unit = result["exponents"], result["errors"], "per step"
    if "exponents_per_time" in result:
        exponents, unit = result["exponents_per_time"], "per unit time"
        errors = errors / result.settings["system.dt"]
    if 0 < (error := np.fmax.reduce(errors)) < math.inf:
        exponents = exponents.round(max(0, -math.floor(math.log10(error)))) + 0
    return exponents, errors, unit


def spectrum_panels(result: fe.Result) -> Iterator[Panel]:
    exponents, errors, unit = _spectrum(result)
    known = np.isfinite(exponents)

    def draw(ax: Any) -> None:
        colours = np.where(exponents > 0, ORANGE, BLUE).tolist()
        heights, spans = np.where(known, exponents, 0), np.where(known, errors, np.nan)
        bars = ax.bar(result["rank"], heights, 0.6, color=colours, yerr=spans, error_kw={"lw": 0.8})
        if len(exponents) <= LINES_SHOWN:
            ax.bar_label(bars, list(map(fe.readable, exponents)), padding=2, fontsize=7)
        level(ax, 0)
        ax.use_sticky_edges = False
        ax.margins(0.08, 0.14)
        ax.locator_params("x", integer=True, min_n_ticks=1)
        ax.set(xlabel="rank", ylabel=f"λ, {unit}")

    yield Panel.of(result, draw, "", "The Lyapunov exponents, largest first.")


def spectrum_words(result: fe.Result) -> str:
    exponents, _, unit = _spectrum(result)
    if np.isnan(exponents).any():
        return ""
    return f"The Lyapunov exponents are {fe.readable(exponents)} {unit}."


def growth_panels(result: fe.Result) -> Iterator[Panel]:
    def draw(ax: Any) -> None:
        curve(ax, result["step"], result["growth"], label="ln ‖ΔZ‖")
        curve(ax, result["step"], result["discounted"], label="ln γᵗ‖ΔZ‖")
        level(ax, 0)
        ax.set(xlabel="time step", ylabel="growth")
        legend(ax)

    caption = (
        "The growth of a small displacement. It counts in J as the lower, discounted curve does."
    )
    yield Panel.of(result, draw, discount(result.settings["gamma"]), caption)


def growth_words(result: fe.Result) -> str:
    if result["diverged"]:
        return ""
    if not result["peak_step"]:
        return "A small displacement never grows as fast as γ discounts it."
    return (
        f"A small displacement counts most at step {result['peak_step']:,}. Even discounted, it "
        f"has grown by {brief(result['peak'] / math.log(10))} powers of ten there."
    )


def _attractor(states: fe.Array, flows: bool, ax: Any) -> None:
    dots = {"linestyle": "", "marker": ".", "markersize": 0.8, "markeredgewidth": 0}
    for orbit in states:
        ax.plot(*orbit.T, rasterized=True, **({"lw": 0.25, "alpha": 0.85} if flows else dots))
    for index, axis in enumerate("xyz"[: states.shape[2]]):
        ax.set(**{f"{axis}label": indexed("s", index)})
    if states.shape[2] == 3:
        ax.view_init(elev=20, azim=-55)
        ax.locator_params(nbins=3)
        ax.tick_params(pad=-3)
        ax.grid(False)
        for axis in ax.xaxis, ax.yaxis, ax.zaxis:
            axis.pane.set(facecolor="0.97", edgecolor="0.85")
            axis.labelpad = -7


def trajectory_panels(result: fe.Result) -> Iterator[Panel]:
    states, flows = result["state"], "time" in result
    size = states.shape[2]
    if size in (2, 3) and result["steps"] >= ATTRACTOR_STEPS and not result["diverged"]:
        draw = functools.partial(_attractor, states, flows)
        caption = f"The orbit, over {result['steps']:,} steps."
        yield Panel.of(result, draw, "", caption, "3d" if size == 3 else None)
        return

    def against_time(ax: Any) -> None:
        time = result["time" if flows else "step"]
        for index, values in enumerate(states[0].T[:LINES_SHOWN]):
            curve(ax, time, values, label=indexed("s", index), linewidth=0.8)
        ax.set(xlabel="time" if flows else "time step", ylabel="state")
        legend(ax)

    stated = f"the first {LINES_SHOWN} of {size} coordinates" if size > LINES_SHOWN else ""
    yield Panel.of(result, against_time, stated, "The state, from the first start.")


_EXPONENT = Reading(
    ("exponent", "error", "critical_gamma"), lyapunov_panels, lyapunov_words, "exponent"
)
READINGS = {
    "GrowthCurve": Reading(("growth", "discounted"), growth_panels, growth_words, "peak"),
    "Lyapunov": _EXPONENT,
    "LyapunovSpectrum": Reading(("exponents", "rank"), spectrum_panels, spectrum_words, "largest"),
    "LyapunovSweep": Reading(("value", "exponent", "rough_share"), sweep_panels, sweep_words),
    "StochasticLyapunov": _EXPONENT,
    "Trajectory": Reading(("state", "step", "steps"), trajectory_panels),
}
