"""`fractal report`."""

import contextlib
import fnmatch
import functools
import sys
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..errors import InputError
from .shared import FAILED, Assignments, printable, say

if TYPE_CHECKING:
    from ..analysis import Analysis
    from ..store.reader import Store

Texts = list[str] | None


def report(
    paths: Annotated[
        list[Path], typer.Argument(metavar="STORE...", help="A store, or several to compare.")
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE.html", help="The page to write.")
    ] = None,
    study: Annotated[
        Texts, typer.Option(metavar="NAME", help="Only this study. * stands for any text.")
    ] = None,
    system: Annotated[Texts, typer.Option(metavar="NAME", help="Only this system.")] = None,
    estimator: Annotated[Texts, typer.Option(metavar="NAME", help="Only this estimator.")] = None,
    where: Annotated[
        Texts, typer.Option(metavar="NAME=VALUE", help="Only studies with this setting.")
    ] = None,
    analysis: Annotated[
        Texts, typer.Option(metavar="NAME", help="Run only this installed analysis.")
    ] = None,
    assignments: Assignments = None,
    export: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Also write each figure and table here.")
    ] = None,
    formats: Annotated[
        Texts, typer.Option("--format", metavar="png|svg|pdf|csv", help="Export only this format.")
    ] = None,
) -> None:
    """Write a web page of findings and figures, and print its path.

    Without -o, the page is NAME.html beside the store NAME.h5, or comparison.html beside the first
    of several. Repeat an option to allow several values. --set changes the fields of the one
    analysis that --analysis names.
    """
    from ..reports import files
    from ..reports.report import report as analyse
    from ..store.reader import open_store

    stores = [open_store(path) for path in paths]
    usual = (
        paths[0].with_suffix(".html") if len(paths) == 1 else paths[0].parent / "comparison.html"
    )
    page = files.check_page(output or usual, chosen=output is not None)
    if formats and export is None:
        raise InputError("--format needs --export FOLDER")
    formats = files.check_formats(",".join(formats or files.FORMATS).split(","))
    conditions = [
        *(f"system={name}" for name in system or []),
        *(f"estimator={name}" for name in estimator or []),
        *(where or []),
    ]
    if study or conditions:
        stores = _selected(stores, study or ["*"], conditions)
    # What a plugin prints must not end up beside the page's path.
    with contextlib.redirect_stdout(sys.stderr):
        made = analyse(*stores, analyses=_analyses(analysis or [], assignments or []))
        made.save(page)
        if export is not None:
            say(f"Exported {len(made.export(export, formats)):,} files to {export}")
    print(printable(page))
    if made.errors:
        raise typer.Exit(FAILED)


def _analyses(names: list[str], assignments: list[str]) -> "list[Analysis] | None":
    from ..arguments import construct
    from ..registry import discover

    if assignments and len(names) != 1:
        raise InputError("--set needs one --analysis NAME, whose fields it changes")
    if not names:
        for problem in discover().problems:
            say(f"warning: {problem}")
        return None
    return [construct(discover().find(name, "analysis").cls, assignments) for name in names]


def _selected(stores: "list[Store]", patterns: list[str], conditions: list[str]) -> "list[Store]":
    """A failed or unfinished study has no settings to go by, so only its name can rule it out."""
    wanted = defaultdict(list)
    for condition in conditions:
        name, equals, text = condition.partition("=")
        if not equals:
            raise InputError(f"--where takes NAME=VALUE, not {condition!r:.80}")
        wanted[name.strip()].append(text.strip())
    tests = {name: functools.partial(_is_any, texts) for name, texts in wanted.items()}
    selected = [
        store.only(
            name
            for name in [*store.select(**tests), *store.failed, *store.unfinished]
            if any(name == each or fnmatch.fnmatchcase(name, each) for each in patterns)
        )
        for store in stores
    ]
    if not any(store or (store.failed and not wanted) for store in selected):
        raise InputError("; ".join(["no study is selected", *_on_offer(stores, list(wanted))]))
    return selected


def _is_any(texts: list[str], setting: Any) -> bool:
    import numpy as np

    from ..arguments import parse_arguments

    if isinstance(setting, str):
        return any(setting.casefold() == text.casefold() for text in texts)
    values = (parse_arguments(lambda value: None, [f"value={text}"])["value"] for text in texts)
    flat = np.ravel(np.array(setting, object)).tolist()
    return any(flat == np.ravel(np.array(value, object)).tolist() for value in values)


def _on_offer(stores: "list[Store]", names: list[str]) -> list[str]:
    from .tables import cell

    settings = [store.summary(study).settings for store in stores for study in store]
    hints = []
    for name in names:
        values = list(dict.fromkeys(cell(each[name]) for each in settings if name in each))
        listed = " or ".join(values[:8]) + " or others" * (len(values) > 8)
        hints.append(f"{name} is {listed}" if values else f"none has a setting {name!r}")
    return hints or ["`fractal show` lists their names"]
