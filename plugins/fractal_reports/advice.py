"""What to change: a lower γ, policy noise, and what following a gradient achieves."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

import fractal_engine as fe

from .drawing import BLUE, GREEN, GREY, ORANGE, heatmap, legend, level, log_axes
from .panels import Panel
from .reading import Reading
from .words import discount


def gamma_panels(result: fe.Result) -> Iterator[Panel]:
    def draw(ax: Any) -> None:
        horizons = 1 / (1 - np.minimum(result["gamma"], 0.9999))
        log_axes(ax, "effective horizon 1 / (1 − γ)", "nonlinear share", result["nonlinearity"])
        ax.plot(horizons, result["nonlinearity"], "o-", color=BLUE, markersize=2.5)
        level(ax, result["limit"])
        if math.isfinite(result["effective_horizon"]):
            label = f"advised {discount(result['advised_gamma'])}"
            ax.axvline(result["effective_horizon"], color=GREEN, linestyle=":", label=label)
        legend(ax)

    caption = "The share of J's change over a step that no gradient explains, and its limit."
    yield Panel.of(result, draw, f"step {result['step']:g}", caption)


def gamma_words(result: fe.Result) -> str:
    over = f"over a step of {result['step']:g} in each parameter"
    if math.isnan(result["advised_gamma"]):
        return f"No γ keeps J smooth {over}: take a smaller step."
    if result["advised_gamma"] == result["gamma"][-1]:
        return f"J stays smooth {over} up to {discount(result['gamma'][-1])}, the highest tried."
    return (
        f"The largest discount that keeps J smooth {over} is {discount(result['advised_gamma'])}."
    )


def noise_panels(result: fe.Result) -> Iterator[Panel]:
    std = result["std"]

    def roughness(ax: Any) -> None:
        log_axes(ax, "noise std", "roughness", result["sampled_roughness"])
        sampled = f"mean of {result.settings['estimator.paths']} paths"
        ax.plot(std[[0, -1]], [result["plain_roughness"]] * 2, color=ORANGE, label="without noise")
        ax.plot(std, result["sampled_roughness"], "o-", color=GREY, label=sampled)
        ax.plot(std, result["roughness_high"], "v-", color=BLUE, label="expectation, at most")
        legend(ax)

    def bias(ax: Any) -> None:
        ax.set(xscale="log", xlabel="noise std", ylabel="J with noise − J without")
        ax.errorbar(std, result["bias"], 2 * result["bias_error"], fmt="o-", color=BLUE)
        level(ax, 0)

    stated = discount(result.settings["gamma"])
    yield Panel.of(result, roughness, stated, "The part of J's change that no gradient explains.")
    yield Panel.of(result, bias, stated, "What the noise adds to J, with two standard errors.")


def noise_words(result: fe.Result) -> str:
    if math.isnan(result["advised_std"]):
        return f"No noise up to {result['std'][-1]:g} is shown to cut J's roughness to a fifth."
    return (
        f"Action noise of {result['advised_std']:g} cuts the roughness of the expected J to under "
        f"a fifth, and moves J by {result['advised_bias']:+.3g} from {result['plain_J']:.3g}."
    )


def success_panels(result: fe.Result) -> Iterator[Panel]:
    for kind, rates, errors in zip(
        result["gradient"], result["success"], result["error"], strict=True
    ):

        def draw(ax: Any, rates: fe.Array = rates, errors: fe.Array = errors) -> None:
            ax.set(xscale="log", xlabel="step size", ylabel="steps that lower J, %", ylim=(-3, 103))
            for gamma, rate, error in zip(result["gamma"], 100 * rates, 100 * errors, strict=True):
                (line,) = ax.plot(result["step"], rate, "o-", markersize=2.5, label=discount(gamma))
                band = {"color": line.get_color(), "alpha": 0.15, "lw": 0}
                ax.fill_between(result["step"], rate - error, rate + error, **band)
            level(ax, 50)
            legend(ax)

        caption = "How often a step against the gradient lowers J, with one standard error."
        yield Panel.of(result, draw, f"{kind} gradient", caption)


def success_words(result: fe.Result) -> str:
    rates = " and ".join(
        f"{result[f'{kind}_success']:.0%} of the time along the {kind} gradient"
        for kind in result["gradient"]
    )
    return f"At {discount(result['gamma'][-1])}, a step lowers J {rates}. Chance gives 50%."


def descent_panels(result: fe.Result) -> Iterator[Panel]:
    def draw(ax: Any) -> None:
        ax.set(xlabel="iteration", ylabel=f"J at {discount(result['trained_at'][0])}")
        if (result["J"] > 0).all():
            ax.set_yscale("log")
        for gamma, runs, colour in zip(
            result["trained_at"], result["J"], (ORANGE, GREEN), strict=True
        ):
            low, middle, high = np.quantile(runs, [0.25, 0.5, 0.75], axis=0)
            ax.plot(
                result["iteration"], middle, color=colour, label=f"trained at {discount(gamma)}"
            )
            ax.fill_between(result["iteration"], low, high, color=colour, alpha=0.15, lw=0)
        legend(ax)

    caption = "Gradient descent at the usual γ and at the advised one: medians and quartiles."
    yield Panel.of(result, draw, f"{result['runs']} runs each", caption)


def descent_words(result: fe.Result) -> str:
    usual, advised = map(discount, result["trained_at"])
    return (
        f"From a median J of {result['start_J']:.4g}, descent at {usual} ends at "
        f"{result['usual_J']:.4g}, and at the advised {advised} at {result['advised_J']:.4g}. "
        f"The advised one does better in {result['wins']} of {result['runs']} runs."
    )


def map_panels(result: fe.Result) -> Iterator[Panel]:
    def draw(ax: Any) -> None:
        ax.set(xlabel=f"θ[{result.settings['estimator.index']}]", ylabel="γ")
        alpha = np.where(result["verdict"] == "inconclusive", np.nan, result["alpha"])
        heatmap(ax, result["value"], result["gamma"], alpha, "α", cmap="viridis", vmin=0, vmax=1)

    caption = "The Hölder exponent of J: 1 is smooth. Grey cells are inconclusive or flat."
    yield Panel.of(result, draw, "", caption)


def map_words(result: fe.Result) -> str:
    return (
        f"J is fractal in {result['fractal_share']:.0%} of the plane of θ and γ, and "
        f"{result['inconclusive_share']:.0%} is inconclusive."
    )


READINGS = {
    "AdvisedGamma": Reading(
        ("nonlinearity", "advised_gamma"), gamma_panels, gamma_words, "advised_gamma"
    ),
    "AlphaMap": Reading(("alpha", "fractal_share"), map_panels, map_words),
    "Descent": Reading(("trained_at", "wins"), descent_panels, descent_words),
    "NoiseEffect": Reading(("bias", "roughness_high"), noise_panels, noise_words),
    "StepSuccess": Reading(("success", "gradient"), success_panels, success_words),
}
