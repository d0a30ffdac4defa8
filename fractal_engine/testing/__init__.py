"""The conformance kit: one list of checks, behind `fractal check` and a pytest helper.

    from fractal_engine.testing import parametrize_with_checks

    @parametrize_with_checks(Duffing)
    def test_conforms(check):
        check()

A target is a plugin's class, instance or name, the name of an installed package, a problem, a
study, or a scenario or its file. A class that needs arguments, or a problem that suits it, says so
with a class method `example`, which returns an instance, or a problem or study that holds one. An
analysis's returns an instance, a scenario to analyse, or the two as a pair.
"""

from collections.abc import Callable, Iterator
from typing import Any, Literal

import attrs

from ..errors import explain
from . import analyses, compiled, estimators, parts
from .analyses import AnalysisSubject
from .estimators import EstimatorSubject
from .subject import Fault, Inapplicable, Remark, Subject
from .targets import subjects_of
from .walk import PartSubject

__all__ = ["CHECKS", "Check", "Outcome", "check", "checks_for", "parametrize_with_checks"]

CHECKS: list[tuple[str, type[Subject], Callable[[Any], str | None]]] = [
    ("shapes", PartSubject, parts.shapes),
    ("float64", PartSubject, parts.float64),
    ("inputs unmodified", PartSubject, parts.inputs_unmodified),
    ("repeats", PartSubject, parts.repeats),
    ("no hidden state", PartSubject, parts.no_hidden_state),
    ("displacements", PartSubject, parts.displacements),
    ("batched twins", PartSubject, parts.batched_twins),
    ("ships", PartSubject, parts.ships),
    ("compiled = plain", PartSubject, compiled.compiled_equals_plain),
    ("derivatives", PartSubject, compiled.derivatives),
    ("compiles", PartSubject, compiled.compiles),
    ("shapes", EstimatorSubject, estimators.shapes),
    ("float64", EstimatorSubject, estimators.float64),
    ("inputs unmodified", EstimatorSubject, estimators.inputs_unmodified),
    ("repeats", EstimatorSubject, estimators.repeats),
    ("no hidden state", EstimatorSubject, estimators.no_hidden_state),
    ("any chunks", EstimatorSubject, estimators.any_chunks),
    ("ships", EstimatorSubject, estimators.ships),
    ("replays", EstimatorSubject, estimators.replays),
    ("exhibits", AnalysisSubject, analyses.exhibits),
    ("other studies", AnalysisSubject, analyses.other_studies),
    ("repeats", AnalysisSubject, analyses.repeats),
]
"""Each check's name, what it applies to, and a function that raises `Fault` or says what it saw."""


@attrs.frozen
class Outcome:
    """What one check found. A "note" is no fault, but something that the author could improve."""

    plugin: str
    check: str
    status: Literal["ok", "note", "skipped", "failed"]
    message: str = ""


@attrs.frozen
class Check:
    """One check of one plugin. Calling it raises `AssertionError` if the plugin fails."""

    subject: Subject
    name: str
    _function: Callable[[Any], str | None]

    def outcome(self) -> Outcome:
        """Runs the check, and raises nothing."""
        names = self.subject.name, self.name
        try:
            return Outcome(*names, "ok", self._function(self.subject) or "")
        except Inapplicable as reason:
            return Outcome(*names, "skipped", str(reason))
        except Remark as remark:
            return Outcome(*names, "note", str(remark))
        except Fault as fault:
            return Outcome(*names, "failed", str(fault))
        except (Exception, SystemExit) as error:
            return Outcome(*names, "failed", explain(error))

    def __call__(self) -> Outcome:
        __tracebackhide__ = True
        outcome = self.outcome()
        if outcome.status == "failed":
            raise AssertionError(f"{self}: {outcome.message}")
        return outcome

    def __str__(self) -> str:
        return f"{self.subject.name}: {self.name}"


def checks_for(*targets: Any) -> list[Check]:
    """Every check that applies to the targets' plugins. None has run yet."""
    return [
        Check(subject, name, function)
        for target in targets
        for subject in subjects_of(target)
        for name, kind, function in CHECKS
        if isinstance(subject, kind)
    ]


def check(*targets: Any) -> list[Outcome]:
    """Runs every check. A plugin that fails its first, which the others build on, gets no more."""
    return list(outcomes_of(checks_for(*targets)))


def outcomes_of(checks: list[Check]) -> Iterator[Outcome]:
    """As `check`, one outcome at a time."""
    can_run: dict[Subject, bool] = {}
    for each in checks:
        if can_run.get(each.subject, True):
            outcome = each.outcome()
            can_run.setdefault(each.subject, outcome.status != "failed")
            yield outcome


def parametrize_with_checks(*targets: Any) -> Any:
    """A pytest decorator that runs a test once for each `check` of the targets' plugins."""
    import pytest

    return pytest.mark.parametrize("check", checks_for(*targets), ids=str)
