"""One number across many studies, or across stores."""

import functools
import numbers
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import fractal_engine as fe

from .drawing import MOST_ROWS, legend, name_rows
from .panels import Panel
from .words import batches, grouped, names_of, study_of, symbol

FEWEST_IN_TREND = 4
_INCIDENTAL = ("steps", "store", "study")


def _is_number(value: Any) -> bool:
    return np.size(value) == 1 and isinstance(np.ravel(value)[0], numbers.Real)


def first_number(result: fe.Result) -> str:
    """The name of the first number in the headline, if there is one."""
    scalars = result.scalars
    return next((name for name in result.headline or scalars if _is_number(scalars.get(name))), "")


def _errors(results: Sequence[fe.Result], key: str) -> fe.Array | None:
    names = f"{key}_low", f"{key}_high"
    if not all(name in result for name in names for result in results):
        return None
    with np.errstate(invalid="ignore"):
        return np.abs([[result[name] - result[key] for result in results] for name in names])


def _by_store(results: Sequence[fe.Result]) -> dict[str, list[fe.Result]]:
    return grouped(results, lambda result: result.settings.get("store", ""))


def _trend(results: Sequence[fe.Result], key: str, setting: str, ax: Any) -> None:
    entries = []
    for store, own in _by_store(results).items():
        own.sort(key=lambda result: np.ravel(result.settings[setting])[0])
        x = [np.ravel(result.settings[setting])[0] for result in own]
        style = "o" if setting == "seed" else "o-"
        y = [result[key] for result in own]
        entries.append((ax.errorbar(x, y, _errors(own, key), fmt=style, elinewidth=0.7), store))
    ax.set(xlabel=symbol(setting), ylabel=symbol(key))
    if len(entries) > 1:
        legend(ax, entries=entries)


def _dots(results: Sequence[fe.Result], key: str, ax: Any) -> None:
    rows = list(dict.fromkeys(map(study_of, results)))
    stores, entries = _by_store(results), []
    for index, (store, own) in enumerate(stores.items()):
        shift = 0.4 * ((index + 0.5) / len(stores) - 0.5)
        y = [rows.index(study_of(result)) + shift for result in own]
        x = [result[key] for result in own]
        entries.append((ax.errorbar(x, y, xerr=_errors(own, key), fmt="o", elinewidth=0.7), store))
    ax.set(xlabel=symbol(key), xmargin=0.1)
    name_rows(ax, rows)
    legend(ax, entries=entries)


def comparison_panels(results: Sequence[fe.Result], key: str) -> Iterator[Panel]:
    """`key` against the one number in which the studies differ, or else from store to store."""
    results = [result for result in results if _is_number(result.scalars.get(key))]
    if len(results) < 2:
        return
    estimator, stores = results[0].settings.get("estimator", ""), _by_store(results)
    fullest = max(stores.values(), key=len)
    varying = [name for name in fe.varying_settings(fullest) if name not in _INCIDENTAL]
    if (
        len(results) >= FEWEST_IN_TREND
        and len(varying) == 1
        and all(_is_number(result.settings.get(varying[0])) for result in results)
    ):
        draw = functools.partial(_trend, results, key, varying[0])
        stated = f"{symbol(key)} against {symbol(varying[0])}"
        yield Panel(
            estimator, draw, names_of(results), f"{stated}, from study to study.", subtitle=stated
        )
    elif len(stores) > 1:
        for studies in batches(grouped(results, study_of), MOST_ROWS):
            part = [result for study in studies.values() for result in study]
            draw, stated = functools.partial(_dots, part, key), f"{symbol(key)} by store"
            yield Panel(
                estimator, draw, names_of(part), "Each study, from store to store.", subtitle=stated
            )
