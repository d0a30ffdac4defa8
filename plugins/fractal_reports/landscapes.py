"""Pictures of J itself: slices, sweeps, planes and zooms."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

import fractal_engine as fe

from .drawing import ORANGE, curve, heatmap, mark_gaps
from .panels import Panel
from .reading import Reading
from .words import brief, discount, entry, height, origin, symbol

STRAIGHT = 0.01
_DIRECTIONS = {
    "random": "a random direction",
    "PolicyGradient": "the policy gradient",
    "PathwiseGradient": "the exact gradient",
}


def _along(result: fe.Result) -> str:
    if result.settings.get("estimator.to") is not None:
        return f"along the line to another {origin(result)}, which lies at δ = 1"
    if np.size(result.get("direction", ())) == 1:
        return f"at a distance δ from {origin(result)}"
    along = result.settings.get("estimator.along")
    named = _DIRECTIONS.get(along, "a gradient") if isinstance(along, str) else "a given direction"
    return f"at a step δ along {named}"


def _noise(result: fe.Result) -> str:
    """Only what the estimator itself asks for: the problem's `paths` is there without noise too."""
    paths = result.settings.get("estimator.paths")
    if paths is None:
        return ""
    return {0: "", 1: ", one noisy path"}.get(paths, f", {paths:,} noisy paths")


def _line(x: Any, y: Any, labels: tuple[str, str], ax: Any) -> None:
    curve(ax, x, y)
    mark_gaps(ax, x, y)
    ax.set(xlabel=labels[0], ylabel=labels[1])


def _by_discount(result: fe.Result, x: Any, label: str, caption: str) -> Iterator[Panel]:
    gammas = np.ravel(result.get("gamma", result.settings["gamma"]))
    order = np.argsort(x, kind="stable")
    for gamma, values in zip(gammas, result["J"].reshape(len(x), -1).T, strict=True):
        draw = functools.partial(_line, x[order], values[order], (label, height(result)))
        stated = "" if label == "γ" else discount(gamma) + _noise(result)
        yield Panel.of(result, draw, stated, caption)


def slice_panels(result: fe.Result) -> Iterator[Panel]:
    return _by_discount(result, result["delta"], "δ", f"{height(result)} {_along(result)}.")


def sweep_panels(result: fe.Result) -> Iterator[Panel]:
    over = result.settings["estimator.over"]
    label = entry(result, over) if over in ("theta", "start") else symbol(over)
    return _by_discount(result, result["value"], label, f"{height(result)} against {label}.")


def plane_panels(result: fe.Result) -> Iterator[Panel]:
    def draw(ax: Any) -> None:
        heatmap(ax, result["x"], result["y"], result["J"].T, height(result))
        ax.set(xlabel="δ₁", ylabel="δ₂")

    caption = f"{height(result)} over a plane through {origin(result)}."
    yield Panel.of(result, draw, discount(result.settings["gamma"]) + _noise(result), caption)


def zoom_panels(result: fe.Result) -> Iterator[Panel]:
    widths = result["width"]

    def draw(level: int, ax: Any) -> None:
        _line(result["delta"][level], result["J"][level], ("δ", height(result)), ax)
        for inner in widths[level + 1 : level + 2]:
            ax.axvspan(-inner / 2, inner / 2, color=ORANGE, alpha=0.45, linewidth=0.6, zorder=0)

    caption = f"{height(result)} {_along(result)}. Each panel magnifies the band in the one before."
    for level, width in enumerate(widths):
        stated = f"{discount(result.settings['gamma'])}, width {brief(width)}"
        yield Panel.of(result, functools.partial(draw, level), stated, caption)


def zoom_words(result: fe.Result) -> str:
    bend, width = result["bend"][-1], brief(result["width"][-1])
    if np.isnan(bend):
        return ""
    if bend < STRAIGHT:
        return f"Over a width of {width}, {height(result)} is a straight line, to within 1%."
    return (
        f"Over a width of {width}, {height(result)} is still no straight line: it strays from its "
        f"chord by {bend:.0%} of its range."
    )


def objective_words(result: fe.Result) -> str:
    return "" if result["diverged"] else f"J is {fe.readable(result['J'], 6)}."


READINGS = {
    "Objective": Reading(("J", "diverged"), words=objective_words, key="J"),
    "Plane": Reading(("x", "y", "J", "direction_x"), plane_panels),
    "Slice": Reading(("delta", "J", "direction"), slice_panels),
    "Sweep": Reading(("value", "J", "J_min"), sweep_panels),
    "Zoom": Reading(("width", "delta", "J", "bend"), zoom_panels, zoom_words),
}
