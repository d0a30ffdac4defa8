"""`fractal check`."""

import contextlib
import itertools
import sys
import warnings
from collections import Counter
from typing import Annotated

import typer

from ..errors import InputError, Notice
from . import completion
from .shared import FAILED, Assignments, say


def check(
    targets: Annotated[
        list[str],
        typer.Argument(
            metavar="TARGET...",
            help="The name of a plugin, of a package or of a scenario, or a scenario file.",
            autocompletion=completion.targets,
        ),
    ],
    assignments: Assignments = None,
) -> None:
    """Test plugins, and say whether they compile.

    The checks cover shapes, precision, repetition, hidden state, shipping and derivatives. Of a
    scenario, each class is checked as its first study uses it, and --set changes the scenario's
    settings. The exit status is 1 if a check fails.
    """
    from ..scenario_file import ScenarioFile
    from ..testing import checks_for, outcomes_of
    from ..testing.targets import resolve
    from .tables import print_table

    counts: Counter[str] = Counter()
    for target in targets:
        # What the user's code prints must not end up among the results.
        with contextlib.redirect_stdout(sys.stderr):
            named = resolve(target)
            if isinstance(named, ScenarioFile):
                checks = checks_for(named.build(**named.parse(assignments or [])))
            elif assignments:
                raise InputError(f"--set changes a scenario, but {target} is not one")
            else:
                checks = checks_for(*named)
        for subject, its_checks in itertools.groupby(checks, lambda each: each.subject):
            with contextlib.redirect_stdout(sys.stderr), warnings.catch_warnings():
                warnings.simplefilter("ignore", Notice)  # The table says the same.
                outcomes = list(outcomes_of(list(its_checks)))
            counts.update(each.status for each in outcomes)
            shown = [each for each in outcomes if each.status != "skipped" or each.message]
            rows = [[each.check, each.status, each.message] for each in shown]
            print_table([subject.name, "", ""], rows)
    sys.stdout.flush()
    say(f"{counts['ok'] + counts['note']:,} passed, {counts['failed']:,} failed")
    if counts["failed"]:
        raise typer.Exit(FAILED)
