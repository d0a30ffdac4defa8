"""Power laws: the paper's regression, its theorem, and Appendix C."""

import functools
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

import fractal_engine as fe

from .drawing import BLUE, GREY, MOST_ROWS, ORANGE, curve, legend, log_axes, name_rows, power_law
from .panels import Panel
from .reading import Reading
from .words import batches, brief, discount, height, names_of, origin, scales, symbol

NEAR_TWO = 0.1
MOST_CURVES = 5


def regression_panels(result: fe.Result) -> Iterator[Panel]:
    sigma, variance, slope = result["sigma"], result["variance"], result["slope"]
    if np.isnan(variance).all():
        return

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
    reading = "smooth" if slope > 2 - NEAR_TWO else f"rough, with α = {slope / 2:.2f}"
    return (
        f"For {scales(result['sigma'][0], result['sigma'][-1])}, the slope k is {slope:.2f}, which "
        f"the paper's test reads as {reading}."
    )


def theorem_words(result: fe.Result) -> str:
    bound, measured = result["predicted_alpha"], result["measured_alpha"]
    if math.isnan(bound + measured):
        return ""
    words = (
        f"Sampling gives α = {brief(measured)}, and the theorem, from λ = "
        f"{brief(result['exponent'])} per step, α ≥ {brief(bound)}."
    )
    if 2 * measured < 2 * bound - NEAR_TWO:
        words += " At these scales, the long-run λ understates the roughness."
    return words


def _spread_name(result: fe.Result) -> str:
    return {"slope": "k", "exponent": "λ"}.get(result["of"]) or symbol(result["of"])


def _strips(results: Mapping[str, fe.Result], ax: Any) -> None:
    for row, result in enumerate(results.values()):
        values = result["value"]
        ax.hlines(row, result["low"], result["high"], BLUE, linewidth=13, alpha=0.15)
        ax.plot(values, row + np.linspace(-0.1, 0.1, len(values)), ".", color=BLUE, alpha=0.8)
        ax.plot(result["median"], row, "|", color=ORANGE, markersize=13, markeredgewidth=1.6)
    if result["of"] == "slope":
        ax.axvline(2, color=GREY, linestyle="--", linewidth=0.8, zorder=0)
        ax.update_datalim([(0, 0)])
    ax.set(xlabel=_spread_name(result), xmargin=0.05)
    name_rows(ax, list(results))


def spread_panels(results: Mapping[str, fe.Result]) -> Iterator[Panel]:
    caption = "A dot for each draw of θ, with the median and the 10th to 90th percentile."
    for of in dict.fromkeys(result["of"] for result in results.values()):
        alike = {name: result for name, result in results.items() if result["of"] == of}
        for part in batches(alike, MOST_ROWS):
            title = f"{_spread_name(next(iter(part.values())))} over draws of θ"
            yield Panel(title, functools.partial(_strips, part), names_of(part.values()), caption)


def spread_words(result: fe.Result) -> str:
    draws, undefined = result["draws"], result["undefined"]
    if undefined == draws:
        return f"None of {draws:,} draws of θ has a value of {_spread_name(result)}."
    median, low, high = (brief(result[name]) for name in ("median", "low", "high"))
    words = (
        f"Over {draws:,} draws of θ, the median {_spread_name(result)} is {median} "
        f"(10th to 90th percentile: {low} to {high})."
    )
    return words + (f" {undefined:,} gave no value." if undefined else "")


def _fitted(ax: Any, x: Any, y: Any, used: Any, slope: float, label: str, colour: str) -> None:
    ax.plot(x[used], y[used], "o", color=colour, zorder=3)
    if not used.all():
        ax.plot(x[~used], y[~used], "o", color=colour, fillstyle="none", label="lost in rounding")
    if math.isfinite(slope):
        power_law(ax, x[used], y[used], slope, label, color=colour)


def dimension_panels(result: fe.Result) -> Iterator[Panel]:
    name, dimension = height(result), result["dimension"]

    def graph(ax: Any) -> None:
        curve(ax, result["delta"], result["J"])
        ax.set(xlabel="δ", ylabel=name)

    def increments(ax: Any) -> None:
        log_axes(ax, "lag", f"mean |Δ{name}|", result["increment"])
        label = f"dimension {dimension:.3f}"
        _fitted(ax, result["lag"], result["increment"], result["used"], 2 - dimension, label, BLUE)
        legend(ax)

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


def _one_step(results: Mapping[str, fe.Result], ax: Any) -> None:
    log_axes(ax, "step δ", "u", np.concatenate([each["fraction"] for each in results.values()]))
    for index, result in enumerate(results.values()):
        delta, fraction, beta = result["delta"], result["fraction"], result["beta"]
        _fitted(ax, delta, fraction, result["used"], beta, f"β = {beta:.3f}", f"C{index}")
    legend(ax)


def _sums(results: Mapping[str, fe.Result], ax: Any) -> None:
    entries = []
    for name, result in results.items():
        entries.append((ax.plot(result["iteration"], result["accumulated"])[0], name))
    [distance] = ax.plot(result["iteration"], result["travelled"], ":", color="black")
    log_axes(ax, "steps taken", "Σ δᵝ", result["travelled"])
    legend(ax, entries=[*entries, (distance, "the distance covered, Σ δ")])


def uncertainty_panels(results: Mapping[str, fe.Result]) -> Iterator[Panel]:
    for part in batches(results, MOST_CURVES):
        studies = names_of(part.values())
        caption = "The uncertainty of one step, u ~ δᵝ."
        yield Panel("one step", functools.partial(_one_step, part), studies, caption)
        caption = "Its sum over steps δₖ = 1 / (k ln²(k + 2)), whose lengths have a finite sum."
        yield Panel("many steps", functools.partial(_sums, part), studies, caption)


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
    "Spread": Reading(("of", "value", "median"), words=spread_words, together=spread_panels),
    "Theorem": Reading(
        (*_REGRESSION, "measured_alpha"), regression_panels, theorem_words, "measured_alpha"
    ),
    "Uncertainty": Reading(
        ("beta", "accumulated"), words=uncertainty_words, together=uncertainty_panels
    ),
}
