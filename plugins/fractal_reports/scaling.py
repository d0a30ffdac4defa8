"""Power laws: the paper's regression, its theorem, and Appendix C."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

import fractal_engine as fe

from .drawing import BLUE, GREY, ORANGE, curve, legend, log_axes, power_law
from .panels import Panel
from .reading import Reading
from .words import brief, discount, height, origin, scales, symbol

NEAR_TWO = 0.1


def regression_panels(result: fe.Result) -> Iterator[Panel]:
    sigma, variance, slope = result["sigma"], result["variance"], result["slope"]

    def draw(ax: Any) -> None:
        log_axes(ax, "σ", f"Var {height(result)}", variance)
        ax.plot(sigma, variance, "o", color=BLUE, zorder=3)
        if math.isfinite(slope):
            power_law(ax, sigma, variance, slope, color=ORANGE, label=f"fit, k = {slope:.3f}")
            if "predicted_alpha" in result and math.isfinite(bound := result["predicted_alpha"]):
                power_law(ax, sigma, variance, 2 * bound, f"theorem, k = {2 * bound:.3f}", "--")
            else:
                ax.autoscale_view()
                ax.set_autoscaley_on(False)
                power_law(ax, sigma[-1:], variance[-1:], 2, "smooth, k = 2", "--", over=sigma)
            legend(ax)

    caption = (
        f"The variance of {height(result)} over steps of size σ from {origin(result)}. "
        "Its slope is k = 2α."
    )
    yield Panel.of(result, draw, discount(result.settings["gamma"]), caption)


def regression_words(result: fe.Result) -> str:
    slope, name = result["slope"], height(result)
    if math.isnan(slope):
        return "" if result["diverged"] else f"At some scale {name} does not vary, so it has no k."
    found = f"For {scales(result['sigma'][0], result['sigma'][-1])}, the slope k is {slope:.2f}"
    if slope > 2 - NEAR_TWO:
        return f"{found}, as for a smooth {name}."
    return (
        f"{found}, where a smooth {name} has 2. The paper's test reads it as α = {slope / 2:.2f}."
    )


def theorem_words(result: fe.Result) -> str:
    bound, measured = result["predicted_alpha"], result["measured_alpha"]
    if math.isnan(bound + measured):
        return ""
    return (
        f"With λ = {brief(result['exponent'])} per step and {discount(result['gamma'])}, the "
        f"theorem gives α ≥ {brief(bound)}. Sampling measures α = {brief(measured)}."
    )


def _spread_name(result: fe.Result) -> str:
    return "k" if result["of"] == "slope" else symbol(result["of"])


def spread_panels(result: fe.Result) -> Iterator[Panel]:
    values = np.sort(result["value"])

    def draw(ax: Any) -> None:
        if math.isfinite(result["high"] - result["low"]):
            ax.axhspan(result["low"], result["high"], color=BLUE, alpha=0.12, linewidth=0)
            ax.axhline(result["median"], color=ORANGE)
        if result["of"] == "slope":
            ax.axhline(2, color=GREY, linestyle="--", linewidth=0.8)
            ax.update_datalim([(1, 0), (1, 2.1)])
        ax.plot(np.arange(len(values)) + 1, values, "o", color=BLUE, markersize=2.5)
        ax.locator_params("x", integer=True)
        ax.set(xlabel="draw of θ, in order", ylabel=_spread_name(result))

    stated = f"{discount(result.settings['gamma'])}, median {brief(result['median'])}"
    caption = "Each draw of θ, with the median and the 10th to 90th percentile."
    yield Panel.of(result, draw, stated, caption)


def spread_words(result: fe.Result) -> str:
    draws, undefined = result["draws"], result["undefined"]
    if undefined == draws:
        return f"None of {draws:,} draws of θ has a value of {_spread_name(result)}."
    return (
        f"Over {draws:,} draws of θ, {_spread_name(result)} has a median of "
        f"{brief(result['median'])}, and four in five lie from {brief(result['low'])} to "
        f"{brief(result['high'])}." + (f" {undefined:,} gave no value." if undefined else "")
    )


def _fitted(ax: Any, x: Any, y: Any, used: Any, slope: float, label: str) -> None:
    ax.plot(x[used], y[used], "o", color=BLUE, zorder=3)
    if not used.all():
        ax.plot(x[~used], y[~used], "o", color=GREY, fillstyle="none", label="lost in rounding")
    if math.isfinite(slope):
        power_law(ax, x[used], y[used], slope, label, color=ORANGE)
    legend(ax)


def dimension_panels(result: fe.Result) -> Iterator[Panel]:
    name, dimension = height(result), result["dimension"]

    def graph(ax: Any) -> None:
        curve(ax, result["delta"], result["J"])
        ax.set(xlabel="δ", ylabel=name)

    def increments(ax: Any) -> None:
        log_axes(ax, "lag", f"mean |Δ{name}|", result["increment"])
        label = f"dimension {dimension:.3f}"
        _fitted(ax, result["lag"], result["increment"], result["used"], 2 - dimension, label)

    stated = discount(result.settings["gamma"])
    yield Panel.of(result, graph, stated, "The slice whose dimension is measured.")
    caption = "Its increments, whose slope is 2 less the dimension."
    yield Panel.of(result, increments, stated, caption)


def dimension_words(result: fe.Result) -> str:
    if math.isnan(result["dimension"]):
        return ""
    return (
        f"The graph of {height(result)} along a line has dimension {result['dimension']:.2f}, "
        "where a smooth curve has 1 and noise has 2."
    )


def uncertainty_panels(result: fe.Result) -> Iterator[Panel]:
    beta = result["beta"]

    def one_step(ax: Any) -> None:
        log_axes(ax, "step δ", "uncertainty u", result["fraction"])
        _fitted(ax, result["delta"], result["fraction"], result["used"], beta, f"β = {beta:.3f}")

    def sums(ax: Any) -> None:
        log_axes(ax, "steps taken", "sum", result["travelled"])
        ax.plot(result["iteration"], result["accumulated"], color=ORANGE, label="uncertainty, Σ δᵝ")
        ax.plot(result["iteration"], result["travelled"], color=BLUE, label="distance, Σ δ")
        legend(ax)

    stated = discount(result.settings["gamma"])
    yield Panel.of(result, one_step, stated, "The uncertainty of one step, u ~ δᵝ.")
    caption = "Its sum over steps δₖ = 1 / (k ln²(k + 2)), beside the distance that they cover."
    yield Panel.of(result, sums, stated, caption)


def uncertainty_words(result: fe.Result) -> str:
    if math.isnan(result["beta"]):
        return ""
    return (
        f"A step δ has an uncertainty of order δᵝ, with β = {result['beta']:.2f}. Over "
        f"{result['iteration'][-1]:,} shrinking steps, which cover a distance of "
        f"{brief(result['travelled'][-1])}, it adds up to {brief(result['accumulated'][-1])}."
    )


_REGRESSION = ("sigma", "variance", "slope")
READINGS = {
    "GraphDimension": Reading(("lag", "used"), dimension_panels, dimension_words, "dimension"),
    "HolderRegression": Reading(_REGRESSION, regression_panels, regression_words, "slope"),
    "Spread": Reading(("of", "value", "median"), spread_panels, spread_words, "median"),
    "Theorem": Reading(
        (*_REGRESSION, "measured_alpha"), regression_panels, theorem_words, "measured_alpha"
    ),
    "Uncertainty": Reading(("beta", "accumulated"), uncertainty_panels, uncertainty_words, "beta"),
}
