"""The checks of an analysis."""

import functools
import tempfile
from pathlib import Path
from typing import Any

import attrs

from ..analysis import Analysis, Exhibit, Figure, Finding, Table
from ..errors import explain
from ..scenario import Scenario, Study
from ..scheduling.resources import Resources
from ..store.reader import Store
from ..studies import run_scenario
from .companions import Stranger, small_problem
from .subject import GIVE_EXAMPLE, Fault, Remark, Subject

_STRANGER = "a study by an unknown estimator"


@attrs.define(eq=False)
class AnalysisSubject(Subject):
    """An analysis."""

    @functools.cached_property
    def analysis(self) -> Analysis:
        return self.instance()  # type: ignore[no-any-return]

    @functools.cached_property
    def _folder(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="fractal-check-")

    @functools.cached_property
    def whole(self) -> Store:
        """The results of the scenario offered, and of one more study."""
        offered = self.offered(Scenario)
        studies = {_STRANGER: Study(small_problem(), Stranger())}
        scenario = Scenario({**offered.studies, **studies} if offered else studies)
        path = Path(self._folder.name, "example.h5")
        store = run_scenario(scenario, path, Resources(1), progress=False)
        for name, error in store.failed.items():
            raise Fault(f"the study {name!r} of its example failed: {error}")
        return store

    @property
    def known(self) -> Store:
        """Only the scenario offered, or nothing."""
        return self.whole.only(name for name in self.whole if name != _STRANGER)

    @functools.cached_property
    def first(self) -> list[Any]:
        return self.contents(self.known or self.whole)

    def contents(self, store: Store) -> list[Any]:
        """What it shows of a store, with each figure drawn."""
        return [_content(exhibit, store) for exhibit in self.analysis.analyse(store)]


def _content(exhibit: Exhibit, store: Store) -> Any:
    from ..reports.canvas import encoded

    if not isinstance(exhibit, Finding | Figure | Table):
        raise Fault(f"`analyse` gave {exhibit!r:.80}: yield fe.Finding, fe.Figure or fe.Table")
    for name in exhibit.studies:
        if name not in store:
            raise Fault(f"an exhibit rests on {name!r}: give `studies` only names from the store")
    if isinstance(exhibit, Figure):
        return exhibit.title, exhibit.caption, *encoded(exhibit, ["png"], dpi=50)
    return repr(exhibit)


def exhibits(subject: AnalysisSubject) -> str:
    """It yields findings, tables, and figures that can be drawn."""
    if not subject.known:
        try:
            shown = subject.first
        except (KeyError, IndexError):
            shown = []  # `other_studies` reports that.
        if not shown:
            raise Remark(f"it showed nothing: {GIVE_EXAMPLE} an fe.Scenario that it can analyse")
    elif not subject.first:
        raise Fault("it shows nothing of its own example: check which studies it selects")
    return f"{len(subject.first):,} shown"


def other_studies(subject: AnalysisSubject) -> None:
    """It is given every store, so it must pass over what it does not know."""
    whole = subject.whole
    for store, holding in (whole.only([]), "no study"), (whole, _STRANGER):
        try:
            subject.contents(store)
        except Exception as error:
            raise Fault(
                f"on a store with {holding}, {explain(error)}; loop over "
                "`store.select(estimator=...)`, and yield nothing if that is empty"
            ) from error


def repeats(subject: AnalysisSubject) -> None:
    """The same store gives the same words, cells and pixels."""
    if subject.first != subject.contents(subject.known or subject.whole):
        raise Fault(
            "it shows something else the second time: keep nothing between calls, and seed any "
            "random numbers"
        )
