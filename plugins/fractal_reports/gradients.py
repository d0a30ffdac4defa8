"""Gradients, and the difference between two policies."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

import fractal_engine as fe

from .drawing import BLUE, ORANGE, curve, legend, level
from .panels import Panel
from .reading import Reading
from .words import brief, discount

BARS_SHOWN = 128
SETTLED = 1e-3
GROWING = 0.1


def gradient_panels(result: fe.Result) -> Iterator[Panel]:
    gradient, error = result["gradient"], result["error"]
    index = np.arange(len(gradient))

    def draw(ax: Any) -> None:
        if len(index) <= BARS_SHOWN:
            ax.errorbar(index, gradient, error, fmt="o", markersize=2.5, elinewidth=0.7, color=BLUE)
        else:
            curve(ax, index, gradient, color=BLUE)
            curve(ax, index, error, color=ORANGE, label="standard error")
            legend(ax)
        level(ax, 0)
        ax.locator_params("x", integer=True, min_n_ticks=1)
        ax.set(xlabel="index in θ", ylabel="∂J/∂θ")

    stated = f"{discount(result.settings['gamma'])}, length {brief(result['norm'])}"
    yield Panel.of(result, draw, stated, "The gradient, with its standard errors.")


def gradient_words(result: fe.Result) -> str:
    norm, error = result["norm"], result["error_norm"]
    if result["diverged"]:
        return ""
    kind = "exact" if "tail" in result else "sampled"
    if not math.isfinite(norm):
        return f"The {kind} gradient is not a finite number."
    words = f"The {kind} gradient has length {brief(norm)}"
    words += f", with a standard error of {brief(error)}." if error > 0 else "."
    if error > norm / math.sqrt(2):
        words += " It is mostly noise."
    if result.get("tail", 0) > GROWING:
        words += " The last tenth of the horizon still changes it, so it has not settled."
    return words


def difference_panels(result: fe.Result) -> Iterator[Panel]:
    advantage = np.abs(result["advantage"])
    (counting,) = np.nonzero(advantage > SETTLED * np.fmax.reduce(advantage))
    shown = slice(int(1.2 * counting[-1]) + 5 if counting.size else None)

    def draw(ax: Any) -> None:
        curve(ax, result["step"][shown], result["cumulative"][shown], label="sum of advantages")
        ax.axhline(result["difference"], color=ORANGE, ls="--", lw=0.8, label="J(θ′) − J(θ)")
        ax.set(xlabel="time step", ylabel="difference in J")
        legend(ax)

    caption = "The discounted advantages along the path of θ′ add up to the difference in J."
    yield Panel.of(result, draw, discount(result.settings["gamma"]), caption)


def difference_words(result: fe.Result) -> str:
    if result["diverged"]:
        return ""
    return (
        f"The other policy changes J by {brief(result['difference'])}. The sum of its advantages "
        f"differs from that by {fe.readable(abs(result['residual']), 1)}."
    )


_GRADIENT = Reading(("gradient", "error", "error_norm"), gradient_panels, gradient_words, "norm")
READINGS = {
    "PathwiseGradient": _GRADIENT,
    "PerformanceDifference": Reading(
        ("advantage", "cumulative"), difference_panels, difference_words, "difference"
    ),
    "PolicyGradient": _GRADIENT,
}
