"""Results as plain tables and as JSON, on standard output."""

import json
import math
import shutil
import sys
import textwrap
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import typer
from rich.cells import cell_len

from ..result import Result
from .shared import printable, say

if TYPE_CHECKING:
    from ..store.reader import Store

WIDTH = 100
GAP = 2
NARROWEST = 12
NAMES_LISTED = 5


def cell(value: Any, rough: bool = False) -> str:
    """A value as a table shows it. 0.99999 does not read as 1, unless a `rough` figure will do."""
    if isinstance(value, np.ndarray):
        small = value.size <= 8 and value.ndim == 1
        return cell(tuple(value.tolist())) if small else f"array of shape {value.shape}"
    if isinstance(value, tuple):
        return f"[{', '.join(map(cell, value))}]"
    if isinstance(value, float):
        short = f"{value:.4g}"
        return f"{value:.7g}" if abs(float(short)) == 1 and not rough else short
    return printable(value)


def print_table(headers: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Prints a table that fits the width, and cuts nothing off.

    Long text wraps. Columns that still do not fit go on below, beside the first again. The first
    column, which names the rows, is never broken, so that it can be searched for and copied.
    """
    width = min(shutil.get_terminal_size().columns, WIDTH) if sys.stdout.isatty() else WIDTH
    columns = [_Column(head, [row[index] for row in rows]) for index, head in enumerate(headers)]
    first, *rest = columns
    if not rest:
        first.width = min(first.width, width)
    room = max(width - first.width, 2 * NARROWEST)
    blocks: list[list[_Column]] = [[]]
    for column in rest:
        if blocks[-1] and sum(each.least + GAP for each in [*blocks[-1], column]) > room:
            blocks.append([])
        blocks[-1].append(column)
    for block in blocks:
        if block:
            widest = max(block, key=lambda column: column.width - column.least)
            excess = sum(column.width + GAP for column in block) - room
            for column in [widest, *block]:
                cut = max(0, min(excess, column.width - min(column.least, room - GAP)))
                column.width, excess = column.width - cut, excess - cut
        _print_block([first, *block])


class _Column:
    def __init__(self, header: str, values: list[Any]) -> None:
        self.texts = [printable(header), *(cell(value, "gamma" not in header) for value in values)]
        self.numeric = all(value == "" for value in values if isinstance(value, str)) and all(
            isinstance(value, str | int | float) for value in values
        )
        self.width = max(map(cell_len, self.texts))
        self.least = self.width if self.numeric else min(self.width, 3 * NARROWEST)

    def lines(self, row: int) -> list[str]:
        text = self.texts[row]
        if cell_len(text) <= self.width:
            return [text]
        return textwrap.wrap(text, self.width, break_on_hyphens=False, break_long_words=False)

    def pad(self, text: str) -> str:
        space = " " * (self.width - cell_len(text))
        return space + text if self.numeric else text + space


def _print_block(columns: list[_Column]) -> None:
    lines = []
    for row in range(len(columns[0].texts)):
        cells = [column.lines(row) for column in columns]
        for line in range(max(map(len, cells))):
            parts = (
                column.pad(texts[line] if line < len(texts) else "")
                for column, texts in zip(columns, cells, strict=True)
            )
            lines.append((" " * GAP).join(parts).rstrip())
    typer.secho(lines[0], bold=True)
    print(*lines[1:], "", sep="\n")


def finite_or_none(values: Mapping[str, Any]) -> dict[str, Any]:
    """Scalars as JSON can hold them."""
    return {
        name: None if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in values.items()
    }


def print_store(store: "Store", *, as_json: bool = False) -> None:
    """One table for each estimator, of its headline values. Failures go to standard error."""
    results = {name: store.summary(name) for name in store}
    if as_json:
        scalars = {name: finite_or_none(result.scalars) for name, result in results.items()}
        print(json.dumps(scalars, indent=2))
    else:
        by_estimator: dict[str, dict[str, Result]] = defaultdict(dict)
        for name, result in results.items():
            by_estimator[result.settings["estimator"]][name] = result
        for estimator, group in by_estimator.items():
            heads = list({head: 0 for each in group.values() for head in each.headline or each})
            rows = [[name, *(each.get(head, "") for head in heads)] for name, each in group.items()]
            print_table([estimator, *heads], rows)
    print_failures(store)


def print_failures(store: "Store") -> None:
    """The studies that failed or did not finish, on standard error."""
    sys.stdout.flush()
    by_error = defaultdict(list)
    for name, error in store.failed.items():
        by_error[error].append(name)
    for error, names in by_error.items():
        say(f"failed: {_some(names)}: {error}")
    if store.unfinished:
        say(f"not finished: {_some(store.unfinished)}")


def _some(names: list[str]) -> str:
    more = len(names) - NAMES_LISTED
    return ", ".join(names[:NAMES_LISTED]) + (f" and {more:,} more" if more > 0 else "")


def print_result(result: Result) -> None:
    """Every value and setting of one study."""
    for header, values in ("value", result), ("setting", result.settings):
        exact = [
            [name, value if isinstance(value, np.ndarray) else str(value)]
            for name, value in values.items()
        ]
        print_table([header, ""], exact)
