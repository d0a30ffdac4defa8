"""Figures of several panels, lettered as in a paper."""

import functools
import itertools
import textwrap
from collections.abc import Callable, Iterator, Sequence
from string import ascii_lowercase
from typing import TYPE_CHECKING, Any

import attrs

import fractal_engine as fe

if TYPE_CHECKING:
    import matplotlib.figure

MOST_PANELS = 12
WIDTHS = {1: 4.8, 2: 7.6, 3: 8.4}
HEIGHTS = {1: 3.1, 2: 2.7, 3: 2.25}
LETTERS_PER_INCH = 13


@attrs.frozen
class Panel:
    """One pair of axes.

    Attributes:
        draw: Fills the Matplotlib axes.
        studies: The names of the studies that it shows.
        caption: A sentence on what it shows. Panels with the same one share it.
        projection: "3d" for three axes.
    """

    title: str
    draw: Callable[[Any], object]
    studies: tuple[str, ...] = ()
    caption: str = ""
    projection: str | None = None


def figures(title: str, panels: Sequence[Panel], caption: str = "") -> Iterator[fe.Figure]:
    """One figure of the panels, or as few as hold them. Without panels, none."""
    count = -(-len(panels) // MOST_PANELS)
    for index in range(count):
        part = panels[index * MOST_PANELS : (index + 1) * MOST_PANELS]
        columns = 2 if len(part) == 4 else min(len(part), 3)
        rows = -(-len(part) // columns)
        yield fe.Figure(
            title if count == 1 else f"{title} ({index + 1} of {count})",
            functools.partial(_draw, part, rows, columns),
            dict.fromkeys(name for panel in part for name in panel.studies),
            " ".join(filter(None, [caption, *_captions(part)])),
            (WIDTHS[columns], HEIGHTS[columns] * rows),
        )


def _draw(
    panels: Sequence[Panel], rows: int, columns: int, figure: "matplotlib.figure.Figure"
) -> None:
    grid = figure.add_gridspec(rows, columns)
    room = int(LETTERS_PER_INCH * WIDTHS[columns] / columns) - 2
    for index, panel in enumerate(panels):
        ax = figure.add_subplot(grid[index], projection=panel.projection)
        ax.locator_params(nbins=5, steps=[1, 2, 5, 10])
        title = f"({ascii_lowercase[index]}) {panel.title}" if len(panels) > 1 else panel.title
        # A stated height spares Matplotlib a search that takes a third of its time.
        ax.set_title(textwrap.fill(title, room, max_lines=3, placeholder="…"), y=1)
        panel.draw(ax)


def _captions(panels: Sequence[Panel]) -> Iterator[str]:
    if len(panels) == 1:
        yield panels[0].caption
        return
    lettered = zip(ascii_lowercase, panels, strict=False)
    for caption, run in itertools.groupby(lettered, lambda pair: pair[1].caption):
        letters = [letter for letter, _ in run]
        span = ", ".join(letters) if len(letters) < 3 else f"{letters[0]}–{letters[-1]}"
        yield caption and f"({span}) {caption}"
