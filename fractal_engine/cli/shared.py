"""What all commands share: options, messages and exit statuses."""

import functools
import io
import os
import re
import signal
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, NoReturn, ParamSpec

import typer

from ..errors import InputError, Notice, PluginError, RunError

FAILED = 1
BAD_INPUT = 2

P = ParamSpec("P")

StorePath = Annotated[Path, typer.Argument(metavar="STORE", help="A store that a run has written.")]
Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="STORE", help="The store to write, or to go on with."),
]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Change a setting. May be repeated."),
]
Workers = Annotated[int | None, typer.Option(metavar="N", help="Cores to use.  [default: all]")]
Ray = Annotated[
    str | None,
    typer.Option(
        "--ray", metavar="ADDRESS", help="Run on Ray: a cluster's address, auto, or local."
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")]


def printable(text: object) -> str:
    """Text as typed, but with control characters spelt out, so that no terminal obeys them."""
    return re.sub(r"[\0-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], str(text))


def say(text: object) -> None:
    """One plain line on standard error."""
    print(printable(text), file=sys.stderr, flush=True)


def guarded(command: Callable[P, None]) -> Callable[P, None]:
    """Turns a command's notices into lines, and its errors into a line and an exit status."""

    @functools.wraps(command)
    def call(*args: P.args, **kwargs: P.kwargs) -> None:
        for stream in sys.stdout, sys.stderr:
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        before = signal.signal(signal.SIGTERM, _terminate)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("always", Notice)
                warnings.showwarning = _notice_printer(warnings.showwarning)
                command(*args, **kwargs)
        except (InputError, PluginError, RunError) as error:
            say(_with_notes(f"error: {error}", error))
            raise typer.Exit(BAD_INPUT if isinstance(error, InputError) else FAILED) from None
        except KeyboardInterrupt as stop:
            say(_with_notes("Stopped.", stop))
            _leave(signal.SIGTERM if isinstance(stop, _Terminated) else signal.SIGINT)
        finally:
            signal.signal(signal.SIGTERM, before)

    return call


def _with_notes(text: str, error: BaseException) -> str:
    return " ".join([text, *getattr(error, "__notes__", [])])


class _Terminated(KeyboardInterrupt):
    """SIGTERM, which stops a command as Ctrl-C does."""


def _terminate(*_: object) -> NoReturn:
    raise _Terminated


def _leave(number: int) -> NoReturn:
    """A plain exit would wait for threads that are inside a compiled loop."""
    sys.stdout.flush()
    os._exit(128 + number)


def _notice_printer(show_others: Callable[..., None]) -> Callable[..., None]:
    said = set()

    def show(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
        if not issubclass(category, Notice):
            show_others(message, category, *place, **more)
        elif str(message) not in said:
            said.add(str(message))
            say(f"note: {message}")

    return show
