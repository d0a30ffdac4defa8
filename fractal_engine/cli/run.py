"""`fractal run`."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated

import typer

from .shared import FAILED, AsJson, Assignments, Output, Ray, Workers, say


def run(
    file: Annotated[
        str,
        typer.Argument(metavar="FILE", help="A scenario file, or an installed scenario's name."),
    ],
    output: Output = None,
    assignments: Assignments = None,
    workers: Workers = None,
    ray: Ray = None,
    as_json: AsJson = False,
) -> None:
    """Run a scenario, or go on with it.

    Studies that the store already holds are not run again. Without -o, the store is NAME.h5 in the
    current folder, for the scenario NAME.py.
    """
    from ..scenario_file import ScenarioFile
    from ..scheduling.resources import Resources
    from ..studies import run_scenario
    from .tables import print_store

    resources = Resources(workers, ray)
    # What the user's code prints must not end up among the results.
    with contextlib.redirect_stdout(sys.stderr):
        source = ScenarioFile.load(file)
        arguments = source.parse(assignments or [])
        scenario = source.build(**arguments)
        output = output or Path(f"{source.path.stem}.h5")
        store = run_scenario(scenario, output, resources, file=source, arguments=arguments)
    print_store(store.only(scenario.studies), as_json=as_json)
    say(f"Stored in {output}")
    if store.failed:
        raise typer.Exit(FAILED)
