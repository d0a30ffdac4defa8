"""Figures of several panels, lettered as in a paper."""

import functools
import itertools
import textwrap
from collections.abc import Callable, Iterator, Sequence
from string import ascii_lowercase
from typing import TYPE_CHECKING, Any, Self

import attrs

import fractal_engine as fe

if TYPE_CHECKING:
    import matplotlib.figure

MOST_PANELS = 12
WIDTHS = {1: 4.8, 2: 7.6, 3: 8.4}
HEIGHTS = {1: 3.2, 2: 2.8, 3: 2.35}
LETTERS_PER_INCH = 14.5


@attrs.frozen
class Panel:
    """One pair of axes.

    Attributes:
        draw: Fills the Matplotlib axes.
        studies: The names of the studies that it shows.
        caption: A sentence on what it shows. Panels with the same one share it.
        projection: "3d" for three axes.
        subtitle: A few words under the title, such as "γ = 0.9".
        letter: By default, the one after that of the panel before.
    """

    title: str
    draw: Callable[[Any], object]
    studies: tuple[str, ...] = ()
    caption: str = ""
    projection: str | None = None
    subtitle: str = ""
    letter: str = ""

    @classmethod
    def of(
        cls,
        result: fe.Result,
        draw: Callable[[Any], object],
        subtitle: str = "",
        caption: str = "",
        projection: str | None = None,
    ) -> Self:
        """A panel of one study, under its name."""
        return cls(result.name, draw, (result.name,), caption, projection, subtitle)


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
    pad = 16 if any(panel.subtitle for panel in panels) else 6
    for index, (panel, letter) in enumerate(zip(panels, _letters(panels), strict=True)):
        ax = figure.add_subplot(grid[index], projection=panel.projection)
        ax.locator_params(nbins=6, steps=[1, 2, 5, 10])
        title = f"({letter}) {panel.title}" if len(panels) > 1 else panel.title
        title = textwrap.fill(title, room, max_lines=3, placeholder="…")
        # A stated height spares Matplotlib a slow search for one.
        ax.set_title(title, loc="left", y=1, pad=pad)
        if panel.subtitle:
            text = ax.annotate(panel.subtitle, (0, 1), (0, 5), "axes fraction", "offset points")
            text.set(fontsize=7.5, color="#59606a", in_layout=False)
        panel.draw(ax)


def _letters(panels: Sequence[Panel]) -> str:
    places = [-1]
    for panel in panels:
        places.append(max(ascii_lowercase.find(panel.letter), places[-1] + 1))
    if places[-1] >= len(ascii_lowercase):
        return ascii_lowercase[: len(panels)]
    return "".join(ascii_lowercase[place] for place in places[1:])


def _captions(panels: Sequence[Panel]) -> Iterator[str]:
    if len(panels) == 1:
        yield panels[0].caption
        return
    lettered = zip(_letters(panels), panels, strict=True)
    for caption, run in itertools.groupby(lettered, lambda pair: pair[1].caption):
        letters = [letter for letter, _ in run]
        span = ", ".join(letters) if len(letters) < 3 else f"{letters[0]}–{letters[-1]}"
        yield caption and f"({span}) {caption}"
