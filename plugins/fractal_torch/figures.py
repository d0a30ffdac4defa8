"""A training run's timeline, reward surfaces, and the spread of returns."""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

import fractal_engine as fe
from fractal_estimators import Holder
from fractal_reports import BLUE, GREY, ORANGE, VERDICT_COLOURS, Panel, figures, heatmap, legend

from .diagnosis import Snapshot, findings_for
from .surfaces import ReturnDistribution, RewardSurface

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SUFFIX = ": return"


@attrs.frozen
class Timeline(fe.Analysis):
    """The return, λ and α along a training run, and how far θ moved against `smooth_below`."""

    @classmethod
    def example(cls) -> fe.Scenario:
        problem, studies = RewardSurface.example().problem, {}
        for step in 1, 2:
            agent = problem.replace(theta=step * problem.theta)
            studies[f"{step}{_SUFFIX}"] = fe.Study(agent, Snapshot(step))
            studies[f"{step}: roughness"] = fe.Study(agent, Holder(budget=900))
        return fe.Scenario(studies)

    def analyse(self, store: fe.Store) -> Iterator[fe.Finding | fe.Figure | fe.Table]:
        runs = defaultdict(list)
        for study, result in store.select(estimator=Snapshot).items():
            # Different networks are not one run, and have no distance between them.
            settings = result.settings
            layout = [(name, settings[name]) for name in settings if ".layout." in name]
            key = settings["estimator.run"], np.size(settings["theta"]), repr(layout)
            runs[key].append((study, result))
        for run in runs.values():
            run.sort(key=lambda pair: pair[1]["timesteps"])
            studies = tuple(study for study, _ in run)
            line = _columns(store, run)
            shown = {name: line[name] for name in line if name not in ("reason", "gamma")}
            yield fe.Table("Checkpoints", shown, studies)
            if len(run) > 1:
                yield from _moves(line, studies)
                yield from figures("The training run", _panels(line, studies))


def _columns(store: fe.Store, run: list[tuple[str, fe.Result]]) -> dict[str, Any]:
    thetas = [np.asarray(result.settings["theta"]) for _, result in run]
    # As a root mean square, a move is in the same units as σ.
    moved = [math.sqrt(np.mean((b - a) ** 2)) for a, b in itertools.pairwise(thetas)]
    rows = [
        {"checkpoint": (name := study.removesuffix(_SUFFIX)), "timesteps": result["timesteps"]}
        | findings_for(store, name)
        | {"return": result["return"], "moved_to_next": move, "gamma": result.settings["gamma"]}
        for (study, result), move in zip(run, [*moved, math.nan], strict=True)
    ]
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def _moves(line: dict[str, Any], studies: tuple[str, ...]) -> Iterator[fe.Finding]:
    moved, smooth = line["moved_to_next"], line["smooth_below"]
    known = np.isfinite(moved) & ~np.isnan(smooth)
    if known.any():
        yield fe.Finding(
            f"In {np.count_nonzero(moved > smooth)} of {known.sum()} intervals between "
            "checkpoints, θ moved further than a gradient at the earlier one describes J. The "
            f"median move is {fe.readable(np.median(moved[known]), 2)} per parameter, against a "
            f"median smooth_below of {fe.readable(np.median(smooth[known]), 2)}. An interval holds "
            "many updates, and one of them moves less.",
            studies,
        )


def _panels(line: dict[str, Any], studies: tuple[str, ...]) -> list[Panel]:
    kinds = [
        ("Return", _draw_return, "The discounted return, coloured by the verdict."),
        ("Chaos", _draw_exponent, "Above the dashed line, −ln γ, J may have no gradient."),
        ("Roughness", _draw_alpha, "The Hölder exponent, with its 95% interval; 1 is smooth."),
        ("Step sizes", _draw_moves, "A gradient describes J for steps under smooth_below."),
    ]
    return [
        Panel(title, functools.partial(_over_time, draw, line), studies, caption)
        for title, draw, caption in kinds
        if draw is not _draw_exponent or not np.isnan(line["exponent"]).all()
    ]


def _over_time(draw: Any, line: dict[str, Any], ax: "Axes") -> None:
    steps = line["timesteps"]
    draw(ax, steps, line)
    ax.set_xlabel("training steps")
    ax.xaxis.set_major_formatter("{x:,.0f}" if steps.max() < 1e5 else _thousands)
    if margin := 0.05 * np.ptp(steps):
        ax.set_xlim(steps.min() - margin, steps.max() + margin)
    legend(ax)


def _thousands(steps: float, _: object) -> str:
    return f"{steps / 1e6:g}M" if steps >= 1e6 else f"{steps / 1e3:g}k" if steps else "0"


def _draw_return(ax: "Axes", steps: fe.Array, line: dict[str, Any]) -> None:
    ax.plot(steps, line["return"], color=GREY, linewidth=0.8)
    for verdict, colour in VERDICT_COLOURS.items():
        if (these := line["verdict"] == verdict).any():
            ax.plot(steps[these], line["return"][these], "o", color=colour, label=verdict)
    ax.set_ylabel("return")


def _draw_exponent(ax: "Axes", steps: fe.Array, line: dict[str, Any]) -> None:
    ax.plot(steps, line["exponent"], "o-", color=BLUE)
    ax.plot(steps, -np.log(line["gamma"]), "--", color=GREY, label="−ln γ")
    ax.set_ylabel("λ per step")


def _draw_alpha(ax: "Axes", steps: fe.Array, line: dict[str, Any]) -> None:
    ax.vlines(steps, line["alpha_low"], line["alpha_high"], color=BLUE, linewidth=1)
    ax.plot(steps, line["alpha"], "o-", color=BLUE)
    ax.set(ylabel="α", ylim=(-0.05, 1.05))


def _draw_moves(ax: "Axes", steps: fe.Array, line: dict[str, Any]) -> None:
    moved, smooth = line["moved_to_next"], line["smooth_below"]
    for values, style, label in (
        (moved, "s-C0", "moved to the next"),
        (smooth, "o-C2", "smooth_below"),
    ):
        ax.plot(steps, np.where(values > 0, values, np.nan), style, label=label)
    if (never := smooth == 0).any():
        foot = ax.get_xaxis_transform()
        ax.plot(
            steps[never],
            0 * steps[never] + 0.03,
            "v",
            color=ORANGE,
            transform=foot,
            label="nowhere smooth",
        )
    if (np.r_[moved, smooth] > 0).any():
        ax.set_yscale("log")
    ax.set_ylabel("step per parameter")


@attrs.frozen
class Surfaces(fe.Analysis):
    """Filter-normalised reward surfaces, and the distribution of returns after a noisy update."""

    @classmethod
    def example(cls) -> fe.Scenario:
        surface = RewardSurface.example()
        update = fe.Study(surface.problem, ReturnDistribution())
        return fe.Scenario({"surface": surface, "update": update})

    def analyse(self, store: fe.Store) -> Iterator[fe.Figure]:
        for title, kind, draw, caption in (
            (
                "Reward surfaces",
                RewardSurface,
                _draw_surface,
                "A step of 1 is as long as the weights.",
            ),
            ("Returns after a noisy update", ReturnDistribution, _draw_spread, ""),
        ):
            panels = [
                Panel(name, functools.partial(draw, result), (name,))
                for name, result in store.select(estimator=kind).items()
            ]
            yield from figures(title, panels, caption)


def _draw_surface(result: fe.Result, ax: "Axes") -> None:
    heatmap(ax, result["x"], result["y"], result["returns"].T, "return")
    ax.plot(0, 0, "+", color="red")
    ax.set(xlabel="first direction", ylabel="second direction")


def _draw_spread(result: fe.Result, ax: "Axes") -> None:
    changes = result["returns"] - result["before"]
    changes = changes[np.isfinite(changes)]
    spread = changes.size and np.ptp(changes) > 1e-9 * np.abs(changes).max()
    ax.hist(changes, bins=40, range=None if spread else _around(changes), color=BLUE)
    ax.axvline(0, color=GREY, linestyle="--", linewidth=0.8)
    sigma = fe.readable(result.settings["estimator.sigma"])
    ax.set(xlabel=f"change in return from {fe.readable(result['before'])}", ylabel="updates")
    legend(ax, f"σ = {sigma}")


def _around(values: fe.Array) -> tuple[float, float]:
    centre = float(values[0]) if values.size else 0.0
    return centre - 1 - abs(centre), centre + 1 + abs(centre)
