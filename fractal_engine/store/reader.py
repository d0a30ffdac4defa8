"""The read-only view of a store."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..result import Result
from .catalogue import Entry, Run
from .layout import read_result
from .snapshot import Snapshot


def open_store(path: str | os.PathLike[str]) -> "Store":
    """The results in a store, with those that a running or interrupted run has finished."""
    snapshot = Snapshot.take(Path(path).expanduser().resolve())
    if not snapshot.files:
        raise InputError(f"there is no store at {path}")
    return Store(snapshot, snapshot.catalogue.plan)


class Store(Mapping[str, Result]):
    """Results by study name, in the scenario's order. Arrays are read when a result is asked for.

    It holds no file open, and goes on showing the moment at which it was opened.
    """

    def __init__(self, snapshot: Snapshot, plan: Mapping[str, str]) -> None:
        self._snapshot, self._plan = snapshot, plan
        entries = snapshot.catalogue.entries
        self._entries = {name: entries[key] for name, key in plan.items() if key in entries}

    @property
    def path(self) -> Path:
        """The store's file."""
        return self._snapshot.path

    @property
    def failed(self) -> dict[str, str]:
        """The studies that failed in the latest run, each with its error."""
        errors = self._snapshot.catalogue.errors
        return {
            name: errors[key]
            for name, key in self._plan.items()
            if key in errors and name not in self._entries
        }

    @property
    def unfinished(self) -> list[str]:
        """The studies that are still running, or were interrupted."""
        failed = self.failed
        return [name for name in self._plan if name not in self._entries and name not in failed]

    @property
    def runs(self) -> list[Run]:
        """Each run that wrote to the store, oldest first: its source, seed and package versions."""
        return list(self._snapshot.catalogue.runs.values())

    def run_of(self, name: str) -> Run:
        """The run that computed a study. If its record was in a damaged shard, little is known."""
        entry = self._entry(name)
        return self._snapshot.catalogue.runs.get(entry.run, Run(entry.run, entry.settings["seed"]))

    @property
    def superseded(self) -> "Store":
        """Results of studies that have changed since, as `NAME@1`, `NAME@2`, ..., oldest first."""
        catalogue = self._snapshot.catalogue
        counts: dict[str, int] = {}
        plan = {}
        for key, entry in catalogue.entries.items():
            counts[entry.name] = counts.get(entry.name, 0) + 1
            if not catalogue.is_current(entry):
                plan[f"{entry.name}@{counts[entry.name]}"] = key
        return Store(self._snapshot, plan)

    def summary(self, name: str) -> Result:
        """A result without its arrays and its large settings, for which no file is read."""
        return read_result(self._entry(name))

    def only(self, names: Iterable[str]) -> "Store":
        """The part of the store with these studies."""
        return Store(
            self._snapshot, {name: self._plan[name] for name in names if name in self._plan}
        )

    def select(self, **wanted: Any) -> "Store":
        """The studies whose settings all match.

        A setting matches an equal value, a class of that name, or a function that returns True
        for it. A study that lacks the setting does not match.

        Example:
            store.select(system="Acrobot", estimator=Holder, gamma=lambda gamma: gamma > 0.85)
            store.select(**{"system.dt": 0.05})
        """
        return self.only(name for name in self if self._matches(name, wanted))

    def _matches(self, name: str, wanted: Mapping[str, Any]) -> bool:
        if not wanted.keys() <= self._entries[name].settings.keys():
            return False
        settings = self.summary(name).settings
        if not wanted.keys() <= settings.keys():
            settings = self[name].settings
        return all(_fits(settings[setting], value) for setting, value in wanted.items())

    def _entry(self, name: str) -> Entry:
        if name in self._entries:
            return self._entries[name]
        if name not in self._plan:
            raise KeyError(f"no study {name!r} in {self.path}")
        error = self.failed.get(name)
        raise KeyError(f"study {name!r} " + (f"failed: {error}" if error else "has not finished"))

    def __getitem__(self, name: str) -> Result:
        return self._snapshot.read(self._entry(name).key)

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return (
            f"<Store {self.path}: {len(self)} finished, {len(self.failed)} failed, "
            f"{len(self.unfinished)} unfinished>"
        )


def _fits(setting: Any, wanted: Any) -> bool:
    if isinstance(wanted, type):
        wanted = wanted.__name__
    if callable(wanted):
        return bool(wanted(setting))
    if isinstance(setting, np.ndarray | tuple) or isinstance(wanted, np.ndarray):
        return np.array_equal(np.array(setting, object), np.array(wanted, object))
    return bool(setting == wanted)
