"""The `fractal` command.

Each command is a function in a module of its own, listed in `COMMANDS`. It imports what it needs
inside its body, so that `fractal --help` loads neither NumPy nor any plugin.
"""

from collections.abc import Callable

import typer

from .check import check
from .diagnose import diagnose
from .new import new
from .plugins import plugins
from .report import report
from .run import run
from .shared import guarded
from .show import show

COMMANDS: list[Callable[..., None]] = [
    run,
    show,
    report,
    diagnose,
    plugins,
    check,
    new,
]

app = typer.Typer(
    help="Tells whether a policy's objective has a gradient, at which scales, and why.",
    epilog="Exit status: 0 done, 1 a study failed or the run could not go on, 2 bad input.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in COMMANDS:
    app.command()(guarded(command))


def main() -> None:
    """The entry point."""
    app(prog_name="fractal")
