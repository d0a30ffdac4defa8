"""`fractal plugins`."""

import inspect
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from . import completion
from .shared import printable, say

if TYPE_CHECKING:
    from ..registry import Plugin


def plugins(
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="[NAME]",
            help="Describe this plugin and its fields.",
            autocompletion=completion.plugins,
        ),
    ] = None,
) -> None:
    """List the installed plugins, or describe one."""
    from ..registry import KINDS, discover
    from .tables import print_table

    registry = discover()
    if name is not None:
        _describe(registry.find(name))
        return
    for kind in KINDS:
        found = sorted(registry.of_kind(kind), key=lambda plugin: plugin.name)
        if rows := [[each.name, f"{each.package} {each.version}", each.summary] for each in found]:
            print_table([kind, "package", "summary"], rows)
    if registry.scenarios:
        print_table(["scenarios"], [[", ".join(registry.scenarios)]])
    for problem in registry.problems:
        say(f"warning: {problem}")


def _describe(plugin: "Plugin") -> None:
    from .tables import print_table

    cls = plugin.cls
    print(printable(f"{plugin.name}: {plugin.kind} from {plugin.package} {plugin.version}"))
    package = cls.__module__.partition(".")[0]
    home = package if getattr(sys.modules[package], plugin.name, None) is cls else cls.__module__
    print(printable(f"from {home} import {plugin.name}"), end="\n\n")
    if cls.__doc__:
        print(*map(printable, inspect.cleandoc(cls.__doc__).splitlines()), "", sep="\n")
    rows = [
        [name, "(required)" if field.default is field.empty else _default(field.default)]
        for name, field in inspect.signature(cls).parameters.items()
    ]
    if rows:
        print_table(["field", "default"], rows)


def _default(value: object) -> str:
    import attrs

    if value is attrs.NOTHING:
        return "(computed)"
    return getattr(value, "__name__", None) or repr(value)
