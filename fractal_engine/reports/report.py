"""What the analyses make of one or more stores."""

import contextlib
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import attrs

from ..analysis import Analysis, Figure, Finding, Table
from ..arguments import needed_arguments
from ..errors import InputError, Notice, PluginError, explain
from ..problem import require_instance
from ..registry import discover
from ..result import Result
from ..store.gathered import joined, labels_of, store_of
from ..store.reader import Store, open_store
from .files import FORMATS, check_formats, check_page, file_stems, write


@attrs.frozen(eq=False, repr=False)
class Report:
    """Findings, figures and tables. No figure is drawn until it is saved or shown.

    Attributes:
        store: The studies that were analysed.
        errors: One line for each analysis, and each figure drawn so far, that failed.
    """

    title: str
    store: Store
    findings: list[Finding] = attrs.Factory(list)
    figures: list[Figure] = attrs.Factory(list)
    tables: list[Table] = attrs.Factory(list)
    errors: list[str] = attrs.Factory(list)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Writes one HTML page, which needs no other file and no network. Returns its path."""
        from .page import page

        return write(check_page(path), page(self).encode())

    def export(
        self, folder: str | os.PathLike[str], formats: Iterable[str] = FORMATS
    ) -> list[Path]:
        """Writes each figure and table in those of png, svg, pdf and csv that suit it."""
        from .canvas import encoded

        formats, folder = check_formats(formats), Path(folder).expanduser()
        written = []
        if pictures := [format for format in formats if format != "csv"]:
            for figure, stem in zip(self.figures, file_stems(self.figures), strict=True):
                images = {}
                with self.surviving(f"the figure {figure.title!r}"):
                    images = dict(zip(pictures, encoded(figure, pictures), strict=True))
                written += [write(folder / f"{stem}.{end}", image) for end, image in images.items()]
        if "csv" in formats:
            for table, stem in zip(self.tables, file_stems(self.tables), strict=True):
                written.append(folder / f"{stem}.csv")
                table.save(written[-1])
        return written

    @contextlib.contextmanager
    def surviving(self, what: str) -> Iterator[None]:
        """Keeps a plugin's failure in `errors`, so that it costs nothing but its own part."""
        try:
            yield
        except (Exception, SystemExit) as error:
            if (line := f"{what} failed: {explain(error)}") not in self.errors:
                self.errors.append(line)
                warnings.warn(line, Notice, stacklevel=3)

    def __repr__(self) -> str:
        return (
            f"<Report {self.title}: {len(self.findings)} findings, {len(self.figures)} figures, "
            f"{len(self.tables)} tables>"
        )


def report(
    *stores: Store | str | os.PathLike[str], analyses: Sequence[Analysis] | None = None
) -> Report:
    """Analyses a store, or compares several, whose studies are then named `STORE: STUDY`.

    By default, every installed analysis that needs no argument is run. One that fails raises
    nothing: a `Notice` names it, and so do the report's `errors` and its page.
    """
    if not stores:
        raise InputError("a report needs at least one store")
    for store in stores:
        if not isinstance(store, Store | str | os.PathLike):
            raise InputError(f"a report takes stores or their paths, not {store!r:.80}")
    opened = [store if isinstance(store, Store) else open_store(store) for store in stores]
    made = Report(", ".join(labels_of(opened)), joined(opened))
    if analyses is None:
        analyses = _installed(made)
    for analysis in analyses:
        require_instance(analysis, Analysis, "an analysis")
    for analysis in sorted(analyses, key=lambda analysis: analysis.fallback):
        with made.surviving(f"the analysis {type(analysis).__name__}"):
            _apply(analysis, made)
    place = {name: index for index, name in enumerate(made.store)}

    def first_study(exhibit: Finding | Figure) -> int:
        return min((place.get(name, -1) for name in exhibit.studies), default=-1)

    made.findings.sort(key=lambda finding: (not finding.verdict, first_study(finding)))
    made.figures.sort(key=first_study)
    return made


def _installed(made: Report) -> list[Analysis]:
    analyses = []
    for plugin in discover().of_kind("analysis"):
        with made.surviving(f"the analysis {plugin.name}"):
            if not needed_arguments(plugin.cls):
                analyses.append(plugin.cls())
    return analyses


def _apply(analysis: Analysis, made: Report) -> None:
    store = made.store
    if analysis.fallback:
        shown = {name for figure in made.figures for name in figure.studies}
        store = store.only(name for name in store if name not in shown)
    exhibits = analysis.analyse(store)
    for exhibit in exhibits if isinstance(exhibits, Iterable) else [exhibits]:
        match exhibit:
            case Finding():
                made.findings.append(exhibit)
            case Figure():
                made.figures.append(exhibit)
            case Table():
                made.tables.append(exhibit)
            case _:
                raise PluginError(
                    f"analyse must yield fe.Finding, fe.Figure or fe.Table, not {exhibit!r:.80}"
                )


def first_figure(result: Result) -> Figure:
    """What `Result.plot` draws."""
    made = report(store_of(result))
    for figure in made.figures:
        if figure.studies:
            return figure
    raise InputError(" ".join([f"no installed analysis draws {result!r:.200}", *made.errors]))
