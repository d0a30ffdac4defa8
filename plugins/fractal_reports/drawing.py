"""What figures are made of. Each helper draws on Matplotlib axes."""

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
    return ax.plot(x, y, **{"linewidth": 0.45 if rough else 1.1} | style)[0]


def heatmap(ax: "Axes", x: Any, y: Any, z: Any, label: str, **style: Any) -> Any:
    """Colours z[i, j] at (x[j], y[i]), with a labelled colour bar. Gaps are grey."""
    ax.set_facecolor("0.88")
    mesh = ax.pcolormesh(x, y, np.ma.masked_invalid(z), shading="nearest", rasterized=True, **style)
    bar = ax.figure.colorbar(mesh, ax=ax, label=label, pad=0.02, aspect=25)
    bar.outline.set_visible(False)  # type: ignore[operator]
    return mesh


def note(ax: "Axes", text: str) -> None:
    """Writes a few words in the emptiest corner."""
    legend(ax, title=text)


def legend(ax: "Axes", title: str | None = None) -> None:
    """A legend of the labelled artists, in the emptiest corner, under an optional note."""
    handles, labels = ax.get_legend_handles_labels()
    if handles or title:
        box = ax.legend(handles, labels, title=title, title_fontsize=7, alignment="left")
        box.set(frame_on=True, in_layout=False)
        box.get_frame().set(linewidth=0, alpha=0.8)
