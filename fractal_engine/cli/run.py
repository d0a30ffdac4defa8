"""`fractal run`."""

import contextlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from . import completion
from .shared import FAILED, AsJson, Assignments, Output, Ray, Workers, say

if TYPE_CHECKING:
    from ..scenario import Scenario

_FIELD = "estimator."


def run(
    file: Annotated[
        str,
        typer.Argument(
            metavar="FILE",
            help="A scenario file, or an installed scenario's name.",
            autocompletion=completion.scenarios,
        ),
    ],
    output: Output = None,
    assignments: Assignments = None,
    estimator: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Apply this installed estimator to each of the scenario's problems instead.",
            autocompletion=completion.estimators,
        ),
    ] = None,
    workers: Workers = None,
    ray: Ray = None,
    as_json: AsJson = False,
) -> None:
    """Run a scenario, or go on with it.

    Studies that the store already holds are not run again. Without -o, the store is NAME.h5 in the
    current folder, for the scenario NAME.py. --set estimator.FIELD=VALUE changes a field of the
    estimator that --estimator names.
    """
    from ..scenario_file import ScenarioFile
    from ..scheduling.resources import Resources
    from ..studies import run_scenario
    from .tables import print_store

    resources = Resources(workers, ray)
    # What the user's code prints must not end up among the results.
    with contextlib.redirect_stdout(sys.stderr):
        source = ScenarioFile.load(file)
        fields = [text for text in assignments or [] if estimator and text.startswith(_FIELD)]
        arguments = source.parse(text for text in assignments or [] if text not in fields)
        scenario = source.build(**arguments)
        if estimator is not None:
            scenario = _with_estimator(scenario, estimator, fields)
        output = output or Path(f"{source.path.stem}.h5")
        store = run_scenario(scenario, output, resources, file=source, arguments=arguments)
    print_store(store.only(scenario.studies), as_json=as_json)
    say(f"Stored in {output}")
    if store.failed:
        raise typer.Exit(FAILED)


def _with_estimator(scenario: "Scenario", name: str, fields: list[str]) -> "Scenario":
    """One study for each different problem, named after the first study that has it."""
    from ..arguments import construct
    from ..errors import InputError
    from ..fingerprint import fingerprint
    from ..registry import discover
    from ..scenario import Scenario, Study

    plugin = discover().find(name, "estimator")
    estimator = construct(plugin.cls, fields, _FIELD)
    studies, seen = {}, set()
    for first, study in scenario.studies.items():
        if (key := fingerprint(study.problem)) not in seen:
            seen.add(key)
            try:
                studies[f"{first} ({plugin.name})"] = Study(study.problem, estimator)
            except InputError as error:
                raise InputError(f"{plugin.name} on study {first!r}: {error}") from error
    return Scenario(studies, seed=scenario.seed)
