"""The style that all figures share, and the Matplotlib figure that keeps to it."""

import functools
import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import matplotlib.figure
import matplotlib.style
from matplotlib import font_manager, ticker
from matplotlib.axis import Axis, XAxis
from matplotlib.text import Text

from ..errors import Notice
from .text import power_of_ten, readable, showable

if TYPE_CHECKING:
    from ..analysis import Figure

INK = "#22262b"
# After Okabe and Ito, whose colours stay apart for colour-blind readers.
COLOURS = ["#0b62a4", "#d55e00", "#009e73", "#b45c96", "#e69f00", "#56b4e9", "#6b7280"]
OTHER_SCRIPTS = ["Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei", "Noto Sans"]
NO_FONT = (
    "no installed font has every letter of a figure's text: SVG shows them, PNG and PDF do not"
)
UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}

STYLE: dict[str, Any] = {
    "agg.path.chunksize": 20_000,
    "axes.edgecolor": "#59606a",
    "axes.formatter.limits": (-3, 5),
    "axes.formatter.offset_threshold": 5,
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
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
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
    return ["sans-serif", *(name for name in OTHER_SCRIPTS if name in installed)]


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.style.context(["default", STYLE | {"font.family": _fonts()}]):
        yield


class Canvas(matplotlib.figure.Figure):
    """A figure that is saved in the shared style, and shows in a notebook without pyplot."""

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with _styled():
            super().savefig(*args, **kwargs)

    def _repr_png_(self) -> bytes:
        return _bytes(self, format="png", dpi="figure")


def _bytes(figure: Canvas, **options: Any) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, **options)
    return buffer.getvalue()


def encoded(exhibit: "Figure", formats: list[str], dpi: int = 300) -> list[bytes]:
    """A file's bytes for each format. Without a date in them, they are the same every time."""
    figure = drawn(exhibit)
    with _styled(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        # Laid out once here, it need not be drawn twice for each format.
        figure.get_layout_engine().execute(figure)
        figure.set_layout_engine(None)
        images = [
            _bytes(figure, format=format, dpi=dpi, metadata=UNDATED.get(format))
            for format in formats
        ]
    for warning in caught:
        if "missing from font" not in str(warning.message):
            warnings.warn(warning.message, stacklevel=2)
        elif formats != ["svg"]:
            warnings.warn(NO_FONT, Notice, stacklevel=2)
    return images


def drawn(exhibit: "Figure", figure: Any = None) -> Any:
    """A `Canvas`, or the given figure, with the exhibit on it."""
    with _styled():
        if figure is None:
            figure = Canvas(exhibit.size)
        figure.set_layout_engine("constrained")
        exhibit.draw(figure)
        for axes in figure.axes:
            for axis in axes.xaxis, axes.yaxis:
                formatter = axis.get_major_formatter()
                if isinstance(formatter, ticker.LogFormatterMathtext):
                    _label_powers(axis)
                elif isinstance(formatter, ticker.ScalarFormatter) and axis.get_label_text():
                    _label_offsets(axis)
            if axes.name != "3d" and len(axes.get_ylabel()) == 1:
                facing = "right" if axes.yaxis.get_label_position() == "left" else "left"
                axes.yaxis.label.set(rotation=0, va="center", ha=facing)
        for text in figure.findobj(Text):
            text.set_text(showable(text.get_text()))
    return figure


def _label_powers(axis: Axis) -> None:
    """Matplotlib's own labels on a logarithmic axis are TeX, which is off, and slow."""
    low, high = sorted(axis.get_view_interval())
    narrow = axis.get_scale() == "log" and high < 100 * low
    if narrow:
        steps = ticker.LogLocator(subs=(1, 2, 5)) if high > 5 * low else ticker.MaxNLocator(4)
        axis.set_major_locator(steps)
    elif axis.get_scale() == "log":
        axis.set_major_locator(ticker.LogLocator(numticks=7))
    axis.set_minor_locator(ticker.NullLocator())
    axis.set_major_formatter(lambda value, _: readable(value, 8) if narrow else _power(value))


def _power(value: float) -> str:
    if value == 0 or (exponent := math.log10(abs(value))) != round(exponent):
        return readable(value)
    return "−" * int(value < 0) + power_of_ten(round(exponent))


def _label_offsets(axis: Axis) -> None:
    """Puts an offset and a factor in the axis's label, "(J − 12.1679) / 10⁻⁶", not in a corner."""
    low, high = sorted(map(float, axis.get_view_interval()))
    name, origin, size = axis.get_label_text(), 0.0, max(-low, high)
    # Side by side, labels have less room than one above another.
    if 0 < high - low < (1e-3 if isinstance(axis, XAxis) else 1e-4) * size:
        roundest_first = (float(f"{(low + high) / 2:.{digits}e}") for digits in range(17))
        origin = next(value for value in roundest_first if low <= value <= high)
        name = f"{name} {'−' if origin > 0 else '+'} {readable(abs(origin), 15)}"
        size = max(origin - low, high - origin)
    power = math.floor(math.log10(size))
    if -3 < power < 5:
        power = 0
    else:
        name = f"({name})" if " " in name else name
        name = f"{name} / {power_of_ten(power)}"
    if origin or power:
        axis.set_label_text(name)
        axis.set_major_formatter(
            lambda at, _: readable(round((at - origin) / 10.0**power, 8) + 0, 6)
        )
