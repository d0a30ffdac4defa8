"""The science of a run, apart from where it runs."""

from collections.abc import Mapping
from typing import Any

import attrs

from .errors import InputError
from .estimator import Estimator
from .problem import Problem, require_instance, whole_number


@attrs.frozen(eq=False)
class Study:
    """One estimator, applied to one problem."""

    problem: Problem
    estimator: Estimator

    def __attrs_post_init__(self) -> None:
        require_instance(self.problem, Problem, "a study's problem")
        require_instance(self.estimator, Estimator, "a study's estimator")
        self.estimator.check(self.problem)


def seed_number(seed: Any) -> int:
    """`seed` as a non-negative int."""
    return whole_number(seed, "seed", least=0, most=2**64)


def _studies(studies: Mapping[str, Study]) -> Mapping[str, Study]:
    if not isinstance(studies, Mapping) or not studies:
        raise InputError("studies must be a dict from names to fe.Study, with at least one entry")
    for name, study in studies.items():
        if not isinstance(name, str) or not name:
            raise InputError(f"a study's name must be text that is not empty, not {name!r}")
        require_instance(study, Study, f"study {name!r}")
    return dict(studies)


@attrs.frozen(eq=False, kw_only=True)
class Scenario:
    """Named studies. A study's random numbers depend on `seed` and its name alone."""

    studies: Mapping[str, Study] = attrs.field(converter=_studies, kw_only=False)
    seed: int = attrs.field(default=0, converter=seed_number)
