"""Plugins that turn stored results into findings, figures and tables."""

import csv
import io
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import attrs
import numpy as np

from .errors import InputError

if TYPE_CHECKING:
    import matplotlib.figure
    import pandas

    from .store.reader import Store

_FORMULA_SIGNS = ("=", "+", "-", "@")


def _names(studies: str | Iterable[str]) -> tuple[str, ...]:
    return (studies,) if isinstance(studies, str) else tuple(map(str, studies))


@attrs.frozen
class Finding:
    """A sentence or two in plain words, for the top of a report.

    Attributes:
        studies: The names of the studies that it rests on.
        verdict: One word, such as "fractal". Findings that have one come first.
    """

    text: str = attrs.field(converter=str)
    studies: tuple[str, ...] = attrs.field(default=(), converter=_names)
    verdict: str = attrs.field(default="", converter=str)


@attrs.frozen
class Figure:
    """A figure that is drawn when it is needed, in the style that all figures share.

    Text is shown as typed, so write γ and not `$\\gamma$`, or pass `parse_math=True` with it.

    Attributes:
        draw: Fills an empty Matplotlib figure.
        studies: The names of the studies that it shows. A report lists their settings below it.
        size: The width and the height, in inches.
    """

    title: str = attrs.field(converter=str)
    draw: Callable[["matplotlib.figure.Figure"], object]
    studies: tuple[str, ...] = attrs.field(default=(), converter=_names)
    caption: str = attrs.field(default="", converter=str)
    size: tuple[float, float] = (5.0, 3.2)

    def plot(self, figure: "matplotlib.figure.Figure | None" = None) -> "matplotlib.figure.Figure":
        """Draws on a new Matplotlib figure, or on one such as `plt.figure()`."""
        from .reports.canvas import drawn

        filled: matplotlib.figure.Figure = drawn(self, figure)
        return filled

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the format that the suffix names: .png, .svg or .pdf."""
        from .reports.canvas import encoded
        from .reports.files import PICTURES, check_formats, write

        [image] = encoded(self, check_formats([Path(path).suffix[1:]], PICTURES))
        write(Path(path), image)


def _columns(columns: Mapping[str, Iterable[Any]]) -> dict[str, tuple[Any, ...]]:
    plain = {
        str(header): tuple(cell.item() if isinstance(cell, np.generic) else cell for cell in cells)
        for header, cells in columns.items()
    }
    lengths = {header: len(cells) for header, cells in plain.items()}
    if len(set(lengths.values())) > 1:
        raise InputError(f"a table's columns must be of one length, not {lengths}")
    return plain


@attrs.frozen
class Table:
    """Columns of numbers and texts, by header. None leaves a cell empty."""

    title: str = attrs.field(converter=str)
    columns: Mapping[str, tuple[Any, ...]] = attrs.field(converter=_columns)
    studies: tuple[str, ...] = attrs.field(default=(), converter=_names)
    caption: str = attrs.field(default="", converter=str)

    @property
    def rows(self) -> list[tuple[Any, ...]]:
        """The cells, row by row, without the headers."""
        return list(zip(*self.columns.values(), strict=True))

    def frame(self) -> "pandas.DataFrame":
        """The table as a pandas frame."""
        try:
            import pandas
        except ModuleNotFoundError:
            raise InputError("a frame needs pandas: pip install pandas") from None
        return pandas.DataFrame(self.columns)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes CSV, with every digit. Text that a spreadsheet would run gets its mark, '."""
        from .reports.files import write

        text = io.StringIO()
        csv.writer(text).writerows(map(_inert, row) for row in [self.columns, *self.rows])
        # Without a byte-order mark, Excel garbles every letter outside ASCII.
        write(Path(path), text.getvalue().encode("utf-8-sig", "backslashreplace"))


def _inert(cell: Any) -> Any:
    if cell is None or isinstance(cell, int | float):
        return cell
    text = str(cell.tolist() if isinstance(cell, np.ndarray) else cell)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_SIGNS) else text


Exhibit = Finding | Figure | Table


class Analysis(ABC):
    """Queries a store, and computes no rollout.

    Every installed analysis is given every store, and passes over the studies that it does not
    know. A `Result` plots itself through the same method, as a store of one study.

    Attributes:
        fallback: If True, it is given only the studies that no other analysis has drawn.
    """

    fallback: ClassVar[bool] = False

    @abstractmethod
    def analyse(self, store: "Store") -> Iterable[Exhibit]:
        """Yields findings, figures and tables."""
