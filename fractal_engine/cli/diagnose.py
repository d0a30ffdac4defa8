"""`fractal diagnose`."""

import contextlib
import json
import math
import re
import sys
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..errors import InputError
from .shared import FAILED, AsJson, Output, Ray, Workers, say

if TYPE_CHECKING:
    from ..diagnosis import Diagnoser

MAX_STARTS = 10_000


def _option(name: str, metavar: str, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text, show_default=False)


def diagnose(
    env: Annotated[
        str,
        typer.Argument(
            metavar="ENV_ID", help="An id, MODULE:ID, or FILE.py:FUNCTION that makes it."
        ),
    ],
    checkpoints: Annotated[
        list[str], typer.Argument(metavar="CHECKPOINT...", help="Saved agents, or folders of them.")
    ],
    gamma: Annotated[
        float | None, _option("--gamma", "G", "The discount.  [default: the checkpoint's]")
    ] = None,
    horizon: Annotated[
        int | None, _option("--horizon", "T", "Steps in an episode.  [default: the time limit]")
    ] = None,
    seed: Annotated[int, _option("--seed", "S", "Start from reset(seed=S).  [default: 0]")] = 0,
    starts: Annotated[int, _option("--starts", "N", "Average over N seeds, from S on.")] = 1,
    statistics: Annotated[
        str | None, _option("--statistics", "FILE", "VecNormalize's file, or none.")
    ] = None,
    assignments: Annotated[
        list[str] | None, _option("--set", "NAME=VALUE", "An argument for the environment.")
    ] = None,
    as_is: Annotated[
        bool, typer.Option("--as-is", help="Step the environment's own code, not an equivalent.")
    ] = False,
    budget: Annotated[
        int | None, _option("--budget", "N", "Roughly the most rollouts for each verdict.")
    ] = None,
    surface: Annotated[
        bool, typer.Option("--surface", help="Add reward surfaces to the store.")
    ] = False,
    spread: Annotated[
        float | None, _option("--spread", "SIGMA", "Add the returns after a noisy update.")
    ] = None,
    output: Output = None,
    workers: Workers = None,
    ray: Ray = None,
    as_json: AsJson = False,
) -> None:
    """Say whether trained agents have a gradient, and what to change.

    Without -o, the store is ENV_ID.h5 in the current folder. `fractal report` draws it.
    """
    from ..arguments import parse_arguments
    from ..diagnosis import Request
    from ..problem import whole_number
    from ..scheduling.resources import Resources
    from ..studies import run_scenario
    from .tables import finite_or_none, print_failures

    resources = Resources(workers, ray)
    fields: dict[str, Any] = {
        "env": env,
        "checkpoints": checkpoints,
        "options": parse_arguments(lambda **_: None, assignments or []),
        "seeds": range(seed, seed + whole_number(starts, "--starts", most=MAX_STARTS)),
        "gamma": gamma,
        "horizon": horizon,
        "statistics": statistics,
        "as_is": as_is,
        "budget": budget,
        "surface": surface,
        "spread": spread,
    }
    output = output or Path(re.sub(r"[^\w-]+", "-", env).strip("-") + ".h5")
    # What the user's code prints must not end up among the results.
    with contextlib.redirect_stdout(sys.stderr):
        diagnosis = _diagnoser(checkpoints).plan(Request(**fields))
        for note in diagnosis.notes:
            say(f"note: {note}")
        store = run_scenario(diagnosis.scenario, output, resources, arguments=fields)
    store = store.only(diagnosis.scenario.studies)
    rows = diagnosis.rows(store)
    if as_json:
        print(json.dumps(list(map(finite_or_none, rows)), indent=2))
    else:
        _print(rows)
    print_failures(store)
    say(f"Stored in {output}")
    if store.failed:
        raise typer.Exit(FAILED)


def _diagnoser(checkpoints: list[str]) -> "Diagnoser":
    from ..registry import discover

    registry = discover()
    for diagnoser in registry.diagnosers:
        if all(map(diagnoser.accepts, checkpoints)):
            return diagnoser
    known = " and ".join(diagnoser.formats for diagnoser in registry.diagnosers) or "nothing"
    broken = "".join(f"; {problem}" for problem in registry.problems)
    raise InputError(f"no plugin reads {', '.join(checkpoints):.200}: they read {known}{broken}")


def _print(rows: list[dict[str, Any]]) -> None:
    from .tables import print_table

    def number(value: float) -> Any:
        return "" if math.isnan(value) else value

    def alpha(row: dict[str, Any]) -> str:
        text = "{alpha:.2f} ({alpha_low:.2f} to {alpha_high:.2f})".format_map(row)
        return "" if math.isnan(row["alpha"]) else text

    numbers = [
        [
            *(row["name"], row["timesteps"], row["return"], number(row["exponent"])),
            *(alpha(row), row["verdict"], number(row["smooth_below"])),
        ]
        for row in rows
    ]
    print_table(
        ["checkpoint", "steps", "return", "λ", "α (95%)", "verdict", "smooth_below"], numbers
    )
    print_table(
        ["checkpoint", "why, and what to do"],
        [[row["name"], f"{row['reason']} {row['advice']}"] for row in rows],
    )
    by_statistics = defaultdict(list)
    for row in rows:
        by_statistics[row["statistics"]].append(row["name"])
    if len(by_statistics) == 1:
        print_table(["normalising statistics"], [list(by_statistics)])
    else:
        pairs = [[row["name"], row["statistics"]] for row in rows]
        print_table(["checkpoint", "normalising statistics"], pairs)
