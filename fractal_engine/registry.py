"""Finds plugins through the entry-point group `fractal_engine`, built-in ones like any other.

An entry point names a module, which offers its classes through a hook:

    @fe.hookimpl
    def fractal_plugins():
        return [Duffing]
"""

import functools
import importlib.metadata
import inspect
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import attrs
import pluggy

from .analysis import Analysis
from .diagnosis import Diagnoser
from .errors import InputError, explain
from .estimator import Estimator
from .interfaces import Cost, Policy, System

GROUP = "fractal_engine"
KINDS: dict[str, type] = {
    "system": System,
    "policy": Policy,
    "cost": Cost,
    "estimator": Estimator,
    "analysis": Analysis,
}

hookimpl = pluggy.HookimplMarker(GROUP)
_hookspec = pluggy.HookspecMarker(GROUP)


class Hooks:
    """What an entry point's module may define, each under `@fe.hookimpl`."""

    @_hookspec
    def fractal_plugins(self) -> Iterable[type]:  # type: ignore[empty-body]
        """Subclasses of System, Policy, Cost, Estimator or Analysis."""

    @_hookspec
    def fractal_scenarios(self) -> Iterable[Path]:  # type: ignore[empty-body]
        """Folders of scenario files, which `fractal run NAME` then finds by name."""

    @_hookspec
    def fractal_diagnosers(self) -> Iterable[Diagnoser]:  # type: ignore[empty-body]
        """Readers of checkpoints, for `fractal diagnose`."""


@attrs.frozen
class Plugin:
    """A registered class, with its kind and the distribution that it came from."""

    cls: type[Any]
    kind: str
    package: str
    version: str

    @property
    def name(self) -> str:
        return self.cls.__name__

    @property
    def summary(self) -> str:
        """The first paragraph of the class's own docstring, on one line."""
        return " ".join(inspect.cleandoc(self.cls.__doc__ or "").partition("\n\n")[0].split())


@attrs.frozen
class Registry:
    """What the installed packages offer.

    Attributes:
        scenarios: Shipped scenario files, by name.
        problems: One line for each entry point that is broken, and each name that is taken twice.
    """

    plugins: list[Plugin] = attrs.Factory(list)
    scenarios: dict[str, Path] = attrs.Factory(dict)
    problems: list[str] = attrs.Factory(list)
    diagnosers: list[Diagnoser] = attrs.Factory(list)

    def of_kind(self, kind: str) -> list[Plugin]:
        """The plugins of one of the `KINDS`."""
        return [plugin for plugin in self.plugins if plugin.kind == kind]

    def find(self, name: str, kind: str | None = None) -> Plugin:
        """The plugin `name`, in any case, or `package:name` where two packages share a name."""
        among = self.of_kind(kind) if kind else self.plugins
        found = [
            plugin
            for plugin in among
            if name.lower() in (plugin.name.lower(), f"{plugin.package}:{plugin.name}".lower())
        ]
        if len(found) == 1:
            return found[0]
        if found:
            choices = " or ".join(f"{plugin.package}:{plugin.name}" for plugin in found)
            raise InputError(f"more than one plugin is named {name}: write {choices}")
        broken = "".join(f"; {problem}" for problem in self.problems)
        raise InputError(
            f"no {kind or 'plugin'} is named {name!r}: `fractal plugins` lists them{broken}"
        )


@functools.cache
def discover() -> Registry:
    """Loads the entry points one at a time, so that a broken one breaks nothing else."""
    registry = Registry()
    for entry in sorted(importlib.metadata.entry_points(group=GROUP), key=lambda e: e.value):
        package, version = (entry.dist.name, entry.dist.version) if entry.dist else ("", "")
        try:
            classes, folders, diagnosers = _offers(entry)
            plugins = [Plugin(cls, _kind(cls), package, version) for cls in classes]
            files = [file for folder in folders for file in sorted(Path(folder).glob("[!_]*.py"))]
        except (Exception, SystemExit) as error:
            registry.problems.append(f"{entry.value} of {package} is broken: {explain(error)}")
            continue
        registry.diagnosers.extend(diagnosers)
        for plugin in plugins:
            _add(registry, plugin)
        for file in files:
            if (first := registry.scenarios.setdefault(file.stem, file)) != file:
                registry.problems.append(f"the scenario {file} is hidden by {first}")
    return registry


def _offers(entry: importlib.metadata.EntryPoint) -> tuple[list[type], list[Path], list[Diagnoser]]:
    manager = pluggy.PluginManager(GROUP)
    manager.add_hookspecs(Hooks)
    module = entry.load()
    manager.register(module)
    try:
        manager.check_pending()
    except pluggy.PluginValidationError as error:
        hooks = "fractal_plugins, fractal_scenarios and fractal_diagnosers"
        raise InputError(f"{error}: the hooks are {hooks}") from None
    if not manager.get_hookcallers(module):
        raise InputError("it defines no function fractal_plugins under @fe.hookimpl")
    return (
        [cls for offer in manager.hook.fractal_plugins() for cls in offer],
        [folder for offer in manager.hook.fractal_scenarios() for folder in offer],
        [diagnoser for offer in manager.hook.fractal_diagnosers() for diagnoser in offer],
    )


def _kind(cls: object) -> str:
    for kind, base in KINDS.items():
        if isinstance(cls, type) and issubclass(cls, base):
            return kind
    bases = ", ".join(f"fe.{base.__name__}" for base in KINDS.values())
    raise InputError(f"fractal_plugins must return subclasses of {bases}, not {cls!r:.80}")


def _add(registry: Registry, plugin: Plugin) -> None:
    for other in registry.of_kind(plugin.kind):
        if other.cls is plugin.cls:
            return
        if other.name == plugin.name:
            registry.problems.append(
                f"both {other.package} and {plugin.package} have a {plugin.kind} named "
                f"{plugin.name}: write {plugin.package}:{plugin.name} to choose"
            )
    registry.plugins.append(plugin)
