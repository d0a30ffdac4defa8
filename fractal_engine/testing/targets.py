"""From whatever names some plugins to the subjects of the checks."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ..analysis import Analysis
from ..errors import InputError
from ..estimator import Estimator
from ..interfaces import Cost, Policy, System
from ..problem import Problem
from ..registry import discover
from ..scenario import Scenario, Study
from ..scenario_file import ScenarioFile
from .analyses import AnalysisSubject
from .estimators import EstimatorSubject
from .subject import Subject
from .walk import PartSubject

_SUBJECTS: Mapping[type, type[Subject]] = {
    System: PartSubject,
    Policy: PartSubject,
    Cost: PartSubject,
    Estimator: EstimatorSubject,
    Analysis: AnalysisSubject,
}


def subjects_of(target: Any) -> list[Subject]:
    """One subject for each class. Of a scenario, that is the class as its first study uses it."""
    match target:
        case str() | os.PathLike():
            named = resolve(os.fspath(target))
            return _each_once(named if isinstance(named, list) else [named.build()])
        case Scenario():
            return _each_once(target.studies.values())
        case Study():
            own = EstimatorSubject(type(target.estimator), (target,))
            return [*subjects_of(target.problem), own]
        case Problem():
            parts = target.system, target.policy, target.cost
            return [PartSubject(type(part), (target,)) for part in parts]
    cls, given = (target, ()) if isinstance(target, type) else (type(target), (target,))
    for base, subject in _SUBJECTS.items():
        if issubclass(cls, base):
            return [subject(cls, given)]
    raise InputError(f"there is no plugin, problem, study or scenario in {target!r:.80}")


def _each_once(targets: Iterable[Any]) -> list[Subject]:
    first: dict[type, Subject] = {}
    for target in targets:
        for subject in subjects_of(target):
            first.setdefault(subject.cls, subject)
    return list(first.values())


def resolve(name: str) -> list[type] | ScenarioFile:
    """The plugin of that name, or those of the package of that name, or else the scenario."""
    registry = discover()
    if name.endswith(".py") or os.sep in name:
        return ScenarioFile.load(name)
    if all(plugin.name != name for plugin in registry.plugins):
        if whole := [p.cls for p in registry.plugins if _spelt(p.package) == _spelt(name)]:
            return whole
        if name in registry.scenarios or Path(f"{name}.py").is_file():
            return ScenarioFile.load(name)
    return [registry.find(name).cls]


def _spelt(package: str) -> str:
    return re.sub(r"[-_.]+", "-", package).lower()
