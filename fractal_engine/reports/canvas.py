"""The style that all figures share, and the Matplotlib figure that keeps to it."""

import functools
import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import matplotlib.figure
import matplotlib.style
from matplotlib import font_manager, ticker
from matplotlib.axis import Axis
from matplotlib.text import Text

from .text import readable, showable

if TYPE_CHECKING:
    from ..analysis import Figure

INK = "#22262b"
# After Okabe and Ito, whose colours stay apart for colour-blind readers.
COLOURS = ["#0b62a4", "#d55e00", "#009e73", "#b45c96", "#e69f00", "#56b4e9", "#6b7280"]
OTHER_SCRIPTS = ["Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei", "Noto Sans"]

STYLE: dict[str, Any] = {
    "axes.edgecolor": "#59606a",
    "axes.formatter.limits": (-3, 5),
    "axes.labelcolor": INK,
    "axes.labelpad": 3,
    "axes.linewidth": 0.6,
    "axes.prop_cycle": f"cycler(color={[colour[1:] for colour in COLOURS]})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlepad": 6,
    "axes.titlesize": 8.5,
    "axes.xmargin": 0.02,
    "errorbar.capsize": 0,
    "figure.constrained_layout.h_pad": 0.06,
    "figure.constrained_layout.w_pad": 0.06,
    "figure.dpi": 144,
    "font.size": 8,
    "image.interpolation": "nearest",
    "legend.borderaxespad": 0.3,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "legend.handlelength": 1.6,
    "legend.handletextpad": 0.5,
    "legend.labelspacing": 0.3,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
    "pdf.fonttype": 42,
    "savefig.dpi": 300,
    "svg.fonttype": "none",
    "svg.hashsalt": "fractal-engine",
    "text.color": INK,
    "text.parse_math": False,
} | {
    f"{axis}tick.{name}": value
    for axis in "xy"
    for name, value in {
        "color": "#59606a",
        "labelcolor": INK,
        "labelsize": 7,
        "major.pad": 2.5,
        "major.size": 2.5,
        "major.width": 0.6,
        "minor.size": 1.5,
        "minor.width": 0.4,
    }.items()
}


@functools.cache
def _fonts() -> list[str]:
    installed = set(font_manager.get_font_names())
    return ["DejaVu Sans", *(name for name in OTHER_SCRIPTS if name in installed), "sans-serif"]


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.style.context(["default", STYLE | {"font.family": _fonts()}]):
        yield


class Canvas(matplotlib.figure.Figure):
    """A figure that is saved in the shared style, and shows in a notebook without pyplot."""

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with _styled():
            super().savefig(*args, **kwargs)

    def encoded(self, format: str, **options: Any) -> bytes:
        """The bytes of a file of that format."""
        buffer = io.BytesIO()
        self.savefig(buffer, format=format, **options)
        return buffer.getvalue()

    def _repr_png_(self) -> bytes:
        return self.encoded("png", dpi="figure")


def drawn(exhibit: "Figure", figure: Any = None) -> Any:
    """A `Canvas`, or the given figure, with the exhibit on it."""
    with _styled():
        if figure is None:
            figure = Canvas(exhibit.size)
        figure.set_layout_engine("constrained")
        exhibit.draw(figure)
        for axes in figure.axes:
            for axis in axes.xaxis, axes.yaxis:
                if isinstance(axis.get_major_formatter(), ticker.LogFormatterMathtext):
                    _label_powers(axis)
        for text in figure.findobj(Text):
            text.set_text(showable(text.get_text()))
    return figure


def _label_powers(axis: Axis) -> None:
    """Matplotlib's own labels on a logarithmic axis are TeX, which is off, and slow."""
    low, high = sorted(axis.get_view_interval())
    axis.set_major_formatter(lambda value, _: readable(float(f"{value:.3g}"), digits=1))
    axis.set_minor_locator(ticker.NullLocator())
    if axis.get_scale() == "log" and math.log10(high) - math.log10(low) < 2:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter(lambda value, _: readable(float(value)))
