"""Panels for a result that no analysis knows, from its `axes`."""

import functools
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

import fractal_engine as fe

from .drawing import curve, heatmap, legend
from .panels import Panel
from .words import symbol

MOST_ARRAYS = 6
MOST_LINES = 6
MOST_MARKERS = 40
MOST_TICKS = 20
LOGARITHMIC_RANGE = 1e3


@attrs.frozen(eq=False)
class _Axis:
    name: str
    labels: fe.Array

    @property
    def numeric(self) -> bool:
        return self.labels.dtype.kind != "U"

    @property
    def places(self) -> fe.Array:
        return self.labels.astype(float) if self.numeric else np.arange(len(self.labels))

    def set_up(self, ax: Any, which: str) -> None:
        ax.set(**{f"{which}label": symbol(self.name)})
        if not self.numeric and len(self.labels) <= MOST_TICKS:
            getattr(ax, f"set_{which}ticks")(self.places, self.labels.tolist())
        elif _is_wide(self.places) and not _is_even(self.places):
            ax.set(**{f"{which}scale": "log"})


def _is_wide(values: fe.Array) -> bool:
    finite = values[np.isfinite(values)]
    return bool(finite.size and 0 < finite.min() <= finite.max() / LOGARITHMIC_RANGE)


def _is_even(values: fe.Array) -> bool:
    steps = np.abs(np.diff(values))
    return bool(steps.max() < 2.1 * steps.min())


def _is_numeric(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.size > 1 and value.dtype.kind in "biuf"


def _axes_of(result: fe.Result, name: str) -> list[_Axis]:
    shape, names = result[name].shape, result.axes.get(name, ())
    axes = []
    for index, length in enumerate(shape):
        label = names[index] if index < len(names) else "index"
        fits = label != name and np.shape(result.get(label, ())) == (length,)
        axes.append(_Axis(label, result[label] if fits else np.arange(length)))
    return [axis for axis in axes if len(axis.labels) > 1]


def _lines(name: str, values: fe.Array, axes: list[_Axis], ax: Any) -> None:
    """The longer axis runs along x, and the other, if there is one, names the lines."""
    if len(axes) == 2 and len(axes[0].labels) >= len(axes[1].labels):
        values, axes = values.T, axes[::-1]
    *others, x = axes
    labels = [f"{symbol(each.name)} = {fe.readable(at)}" for each in others for at in each.labels]
    order = np.argsort(x.places, kind="stable")
    style = {"marker": "o"} if len(order) <= MOST_MARKERS else {}
    style |= {} if x.numeric else {"linestyle": "", "marker": "o"}
    lines = [curve(ax, x.places[order], row[order], **style) for row in np.atleast_2d(values)]
    if _is_wide(values):
        ax.set_yscale("log")
    x.set_up(ax, "x")
    ax.set_ylabel(symbol(name))
    if labels:
        legend(ax, entries=zip(lines, labels, strict=True))


def _map(name: str, values: fe.Array, axes: list[_Axis], ax: Any) -> None:
    x, y = (axis if np.isfinite(axis.places).all() else _numbered(axis) for axis in axes)
    x.set_up(ax, "x")
    y.set_up(ax, "y")
    columns, rows = np.argsort(x.places), np.argsort(y.places)
    heatmap(ax, x.places[columns], y.places[rows], values[np.ix_(columns, rows)].T, symbol(name))


def _numbered(axis: _Axis) -> _Axis:
    return _Axis(f"index of {axis.name}", np.arange(len(axis.labels)))


def generic_panels(result: fe.Result) -> Iterator[Panel]:
    """A line for each array of one axis, and a few lines or a map for each of two."""
    labels = {axis for name, axes in result.axes.items() for axis in axes if axis != name}
    names = [name for name, value in result.items() if _is_numeric(value) and name not in labels]
    for name in names[:MOST_ARRAYS]:
        values, axes = result[name].squeeze().astype(float), _axes_of(result, name)
        stated = []
        while len(axes) > 2:
            values, first = values[0], axes.pop(0)
            stated.append(f"{symbol(first.name)} = {fe.readable(first.labels[0])}")
        draw = _map if len(axes) == 2 and min(values.shape) > MOST_LINES else _lines
        yield Panel.of(result, functools.partial(draw, name, values, axes), ", ".join(stated))
