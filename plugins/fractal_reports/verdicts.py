"""The evidence for a verdict, and the forecast of it."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

import fractal_engine as fe

from .drawing import BLUE, GREY, ORANGE, VERDICT_COLOURS, heatmap, legend, log_axes, power_law
from .panels import Panel
from .reading import Reading
from .words import discount, height, scales

SHARE_SHOWN = 0.995


def _mark_smooth_below(ax: Any, result: fe.Result) -> None:
    if result["sigma"][0] <= result["smooth_below"] <= result["sigma"][-1]:
        ax.axvline(result["smooth_below"], color=GREY, linestyle=":", label="smooth below")


def holder_panels(result: fe.Result) -> Iterator[Panel]:
    if "sigma" not in result:
        return
    sigma, verdict, name = result["sigma"], result["verdict"], height(result)
    colour = VERDICT_COLOURS.get(verdict, GREY)

    def draw(ax: Any) -> None:
        increment = result["increment"]
        log_axes(ax, "σ", f"|Δ{name}|", increment)
        if result["sigma_low"] <= result["sigma_high"]:
            span = result["sigma_low"], result["sigma_high"]
            ax.axvspan(*span, color=colour, alpha=0.07, linewidth=0)
            ax.axvspan(*span, ymin=0.98, color=colour, linewidth=0)
        if not (increment > 0).any():
            ax.plot(sigma, increment, "o-", color=BLUE, markersize=2.2)
            ax.set_yticks([0])
            return
        ax.plot(sigma, increment, "o-", color=BLUE, markersize=2.2, label="change", zorder=3)
        resolved = np.where(result["residual"] > result["floor"], result["residual"], np.nan)
        ax.plot(sigma, resolved, ".-", color=ORANGE, markersize=2.5, lw=0.8, label="bend")
        _mark_smooth_below(ax, result)
        low = min(increment[increment > 0].min(), np.fmin.reduce(resolved, initial=np.inf))
        floor = max(np.median(result["floor"]), low / 1e3)
        ax.margins(y=0.08)
        ax.set_ylim(bottom=min(low, floor) / 8)
        ax.fill_between(sigma, 1e-300, result["floor"], color="0.86", lw=0, label="rounding")
        legend(ax)

    stated = f"{discount(result.settings['gamma'])}, {verdict}"
    if verdict == "fractal":
        stated += f", α = {result['alpha']:.2f}"
    caption = (
        f"How much {name} changes over a step of size σ, and how far it bends from a straight "
        "line. The verdict holds for the tinted scales."
    )
    yield Panel.of(result, draw, stated, caption)


def holder_words(result: fe.Result) -> str:
    interval = ""
    if result["verdict"] == "fractal":
        interval = f" α lies from {result['alpha_low']:.2f} to {result['alpha_high']:.2f} (95%)."
    return f"{result['reason']}{interval} {result['advice']}"


def forecast_panels(result: fe.Result) -> Iterator[Panel]:
    sigma, change, alpha = result["sigma"], result["change"], result["alpha"]
    if math.isnan(alpha):
        return

    def roughness(ax: Any) -> None:
        log_axes(ax, "σ", "forecast change in J", change)
        ax.plot(sigma, change, "o", color=BLUE, zorder=3)
        power_law(ax, sigma, change, alpha, f"fit, α = {alpha:.2f}", color=ORANGE)
        _mark_smooth_below(ax, result)
        legend(ax)

    def sources(ax: Any) -> None:
        last = (result["share"].cumsum(axis=1) < SHARE_SHOWN).sum(axis=1).max() + 2
        ax.set(xscale="log", xlabel="σ", ylabel="time step")
        share = 100 * result["share"][:, :last].T
        heatmap(ax, sigma, result["time"][:last], share, "share, %", cmap="Blues", vmin=0)

    stated = discount(result.settings["gamma"])
    yield Panel.of(result, roughness, stated, "The change in J, forecast from tangents alone.")
    yield Panel.of(result, sources, stated, "The time steps that it comes from.")


def forecast_words(result: fe.Result) -> str:
    if math.isnan(result["alpha"]):
        return "" if result["diverged"] else "Tangents give no forecast of α."
    return (
        f"Tangents forecast α = {result['alpha']:.2f} for "
        f"{scales(result['sigma'][0], result['sigma'][-1])}. At the smallest, most of the change "
        f"in J comes from steps {result['first_step']:,} to {result['last_step']:,}."
    )


READINGS = {
    "Forecast": Reading(("alpha", "change", "share"), forecast_panels, forecast_words, "alpha"),
    "Holder": Reading(("verdict", "reason", "advice"), holder_panels, holder_words, "alpha"),
}
