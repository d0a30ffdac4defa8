"""What figures are made of. Each helper draws on Matplotlib axes."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

import fractal_engine as fe

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLUE, ORANGE, GREEN, PURPLE, GREY = "C0", "C1", "C2", "C3", "C6"
VERDICT_COLOURS = {
    "smooth": GREEN,
    "fractal": ORANGE,
    "jumps": PURPLE,
    "flat": BLUE,
    "inconclusive": GREY,
}
BINS = 1500
CELLS = 1024
MOST_ROWS = 10


def envelope(y: fe.Array, bins: int = BINS) -> fe.Array:
    """The indices of the points that draw like the whole curve, in order.

    Each run of points keeps its lowest, its highest and its first gap. Taking every nth point
    would make a rough curve look smoother than it is.
    """
    if len(y) <= 4 * bins:
        return np.arange(len(y))
    width = -(-len(y) // bins)
    runs = np.pad(y, (0, -len(y) % width), mode="edge").reshape(-1, width)
    finite = np.isfinite(runs)
    kept = np.stack(
        [
            np.where(finite, runs, np.inf).argmin(axis=1),
            np.where(finite, runs, -np.inf).argmax(axis=1),
            np.where(finite.all(axis=1), runs.argmin(axis=1), finite.argmin(axis=1)),
        ]
    )
    return np.unique(np.r_[0, (kept + width * np.arange(len(runs))).ravel(), len(y) - 1])


def curve(ax: "Axes", x: Any, y: Any, **style: Any) -> Any:
    """Plots y against an ordered x, however many points there are. Rough curves get finer lines."""
    kept = envelope(np.asarray(y, float))
    x, y = np.asarray(x)[kept], np.asarray(y, float)[kept]
    finite = y[np.isfinite(y)]
    rough = len(finite) > 1 and np.abs(np.diff(finite)).sum() > 12 * np.ptp(finite)
    # A point between two gaps has no line to show it.
    shown = np.pad(np.isfinite(y), 1)
    if (alone := shown[1:-1] & ~shown[:-2] & ~shown[2:]).any():
        style = {"marker": ".", "markevery": alone} | style
    if "lw" not in style:
        style.setdefault("linewidth", 0.5 if rough else 1.1)
    return ax.plot(x, y, **style)[0]


def mark_gaps(ax: "Axes", x: fe.Array, y: fe.Array) -> None:
    """Shades where y is NaN, which a line alone would leave out of sight."""
    kept = envelope(y)
    x, missing = x[kept], np.isnan(y[kept])
    if missing.any():
        across: dict[str, Any] = {
            "transform": ax.get_xaxis_transform(),
            "color": "0.9",
            "zorder": 0,
        }
        ax.fill_between(x, 0, 1, where=missing.tolist(), label="diverged", **across)
        ax.update_datalim([(x[0], 0), (x[-1], 0)], updatey=False)
        legend(ax)
    if missing.all():
        ax.set_yticks([])


def level(ax: "Axes", y: float) -> None:
    """A faint line across, behind the data."""
    ax.axhline(y, color="0.75", linewidth=0.6, zorder=0)


def log_axes(ax: "Axes", xlabel: str, ylabel: str, y: Any) -> None:
    """Labels both axes and makes them logarithmic, but for y if it has no value above 0."""
    ax.set(xlabel=xlabel, ylabel=ylabel, xscale="log", xmargin=0.04)
    if (np.isfinite(y) & (np.asarray(y) > 0)).any():
        ax.set_yscale("log", nonpositive="mask")


def power_law(
    ax: "Axes",
    x: Any,
    y: Any,
    slope: float,
    label: str,
    linestyle: str = "-",
    color: str = GREY,
    over: Any = None,
) -> None:
    """The line of this slope through the middle of the points, on logarithmic axes."""
    ends = np.asarray(x if over is None else over)[[0, -1]]
    heights = np.exp(np.log(y).mean() + slope * (np.log(ends) - np.log(x).mean()))
    ax.plot(ends, heights, linestyle, color=color, label=label, linewidth=1)


def name_rows(ax: "Axes", names: Sequence[str]) -> None:
    """Names the heights 0, 1, ..., from the top down."""
    ax.set_yticks(
        range(len(names)), [textwrap.fill(name, 24, max_lines=2, placeholder="…") for name in names]
    )
    ax.set_ylim(len(names) - 0.5, -0.5)


def _edges(centres: Any, scale: str) -> Any:
    if scale == "log":
        return np.exp(_edges(np.log(centres), "linear"))
    padded = np.pad(np.asarray(centres, float), 1, mode="reflect", reflect_type="odd")
    return (padded[1:] + padded[:-1]) / 2 if len(centres) > 1 else padded[1] + np.array([-0.5, 0.5])


def heatmap(ax: "Axes", x: Any, y: Any, z: Any, label: str, **style: Any) -> Any:
    """Colours z[i, j] at (x[j], y[i]), with a labelled colour bar. Gaps are grey.

    Make an axis logarithmic before the call. Of more cells than pixels, every nth is shown.
    """
    rows, columns = (slice(None, None, -(-size // CELLS)) for size in np.shape(z))
    ax.set_facecolor("0.88")
    mesh = ax.pcolormesh(
        _edges(x[columns], ax.get_xscale()),
        _edges(y[rows], ax.get_yscale()),
        np.ma.masked_invalid(np.asarray(z)[rows, columns]),
        rasterized=True,
        **style,
    )
    bar = ax.figure.colorbar(mesh, ax=ax, label=label, pad=0.02, aspect=25)
    bar.outline.set_visible(False)
    return mesh


def note(ax: "Axes", text: str) -> None:
    """Writes a few words in the emptiest corner."""
    legend(ax, title=text)


def legend(
    ax: "Axes", title: str | None = None, entries: Iterable[tuple[Any, str]] | None = None
) -> None:
    """A legend in the emptiest corner, under an optional note.

    By default it lists the labelled artists, of which Matplotlib drops any whose label starts with
    an underscore. So give a user's text in `entries`, as pairs of an artist and its label.
    """
    pairs = list(entries or zip(*ax.get_legend_handles_labels(), strict=True))
    if pairs or title:
        artists = [artist for artist, _ in pairs]
        box = ax.legend(
            artists, ["?"] * len(pairs), title=title, title_fontsize=7, alignment="left"
        )
        for text, (_, label) in zip(box.get_texts(), pairs, strict=True):
            text.set_text(label)
        box.set_in_layout(False)
