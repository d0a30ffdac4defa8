"""A store and its shards as they stand at one moment, read without any lock."""

from pathlib import Path

import attrs
import h5py

from ..errors import InputError
from ..result import Result
from .catalogue import Catalogue
from .layout import group_path, read_catalogue, read_result
from .sealed import is_whole
from .shards import RESULTS, shards

ATTEMPTS = 10


@attrs.frozen
class Place:
    """A group in a file, and what told that file from its successor when it was checked."""

    file: Path
    identity: tuple[int, ...]
    group: str


def refuse_non_file(path: Path) -> None:
    """Refuses a folder or a device."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a file, so it cannot be a store")


def _identity(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


@attrs.define
class Snapshot:
    """The catalogue, and where each result's arrays lie.

    Attributes:
        files: The store, if it exists yet, and the result shards that were read.
        damaged: The shards that were not.
    """

    path: Path
    catalogue: Catalogue = attrs.Factory(Catalogue)
    places: dict[str, Place] = attrs.Factory(dict)
    files: list[Path] = attrs.Factory(list)
    damaged: list[Path] = attrs.Factory(list)

    @classmethod
    def take(cls, path: Path) -> "Snapshot":
        """Starts again if a writer publishes meanwhile."""
        refuse_non_file(path)
        for _ in range(ATTEMPTS):
            snapshot = cls(path)
            # Shards are listed first: one that has gone since is then in the store.
            listed = shards(path, RESULTS)
            try:
                if path.exists() and path.stat().st_size:
                    snapshot.add(path)
                for shard in listed:
                    if is_whole(shard):
                        snapshot.add(shard)
                    else:
                        snapshot.damaged.append(shard)
            except FileNotFoundError:
                continue
            except OSError as error:
                raise InputError(f"cannot read {path}: {error.strerror or error}") from error
            return snapshot
        raise InputError(f"{path} keeps changing while it is read: try again")

    def add(self, file: Path, contents: Catalogue | None = None) -> None:
        """Takes in a file, later than all before it. Its contents are read unless given."""
        identity = _identity(file)
        contents = contents or read_catalogue(file)
        if _identity(file) != identity:
            raise FileNotFoundError(file)
        self.catalogue.absorb(contents)
        self.files.append(file)
        for key, entry in contents.entries.items():
            self.places[key] = Place(file, identity, group_path(entry, contents))

    def read(self, key: str) -> Result:
        """A whole result. If a writer has moved it since, it is found again by its key."""
        entry = self.catalogue.entries[key]
        for _ in range(ATTEMPTS):
            if place := self.places.get(key):
                try:
                    with h5py.File(place.file, "r") as file:
                        if _identity(place.file) == place.identity:
                            return read_result(entry, file, place.group)
                except OSError:
                    pass  # A new snapshot finds the result, or says what is wrong with the file.
            self.places = Snapshot.take(self.path).places
        raise InputError(f"study {entry.name!r} can no longer be read from {self.path}")
