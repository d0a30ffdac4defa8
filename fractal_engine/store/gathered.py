"""Several stores, or one result in memory, seen as one store."""

import functools
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import attrs
import numpy as np

from ..errors import InputError
from ..result import Result
from .catalogue import Entry, Run
from .reader import Store
from .snapshot import Snapshot


@attrs.define
class _Gathered(Snapshot):
    readers: dict[str, Callable[[], Result]] = attrs.Factory(dict)

    def read(self, key: str) -> Result:
        return self.readers[key]()


def store_of(result: Result) -> Store:
    """A store of one study, which is named after its estimator if it has no name."""
    name = result.name or result.settings.get("estimator", "Result")
    gathered = _Gathered(Path(), readers={name: lambda: result.labelled(name=name)})
    gathered.catalogue.plan[name] = name
    gathered.catalogue.runs[""] = Run("", result.settings.get("seed", 0))
    gathered.catalogue.entries[name] = Entry(
        key=name,
        name=name,
        run="",
        names=list(result),
        scalars=result.scalars,
        headline=list(result.headline),
        axes={array: list(axes) for array, axes in result.axes.items()},
        settings={
            setting: {"dataset": ""} if isinstance(value, np.ndarray) else value
            for setting, value in result.settings.items()
        },
    )
    return Store(gathered, gathered.catalogue.plan)


def joined(stores: Sequence[Store]) -> Store:
    """The studies of all the stores, named `LABEL: NAME`, with the settings `store` and `study`.

    Studies of one name follow each other.
    """
    if len(stores) == 1:
        return stores[0]
    gathered = _Gathered(stores[0].path)
    whole = gathered.catalogue
    by_study = defaultdict(list)
    for label, store in zip(labels_of(stores), stores, strict=True):
        part = store._snapshot.catalogue
        whole.runs |= {f"{label}: {started}": run for started, run in part.runs.items()}
        for study, key in store._plan.items():
            name = f"{label}: {study}"
            by_study[study].append(name)
            if key in part.errors:
                whole.errors[name] = part.errors[key]
            if entry := part.entries.get(key):
                more = {"store": label, "study": study}
                whole.entries[name] = attrs.evolve(
                    entry,
                    key=name,
                    name=name,
                    run=f"{label}: {entry.run}",
                    settings=more | entry.settings,
                )
                gathered.readers[name] = functools.partial(_relabelled, store, name, more)
    whole.plan = {name: name for names in by_study.values() for name in names}
    return Store(gathered, whole.plan)


def _relabelled(store: Store, name: str, more: dict[str, str]) -> Result:
    result = store[more["study"]]
    return result.labelled(name=name, settings={**more, **result.settings})


def labels_of(stores: Sequence[Store]) -> list[str]:
    """The files' names without their suffixes, or as much of their paths as tells them apart."""
    paths = [store.path for store in stores]
    if len({path.stem for path in paths}) == len(paths):
        return [path.stem for path in paths]
    if twice := [path for path in paths if paths.count(path) > 1]:
        raise InputError(f"the store {twice[0]} is given twice")
    return [path.relative_to(os.path.commonpath(paths)).as_posix() for path in paths]
