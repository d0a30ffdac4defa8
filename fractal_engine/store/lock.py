"""The lock that keeps a second writer out. The system frees it when its holder dies."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import filelock

from ..errors import InputError
from .shards import parts_folder


@contextlib.contextmanager
def locked(store: Path) -> Iterator[None]:
    """Holds `STORE.parts/lock`. Afterwards the lock is removed, and the folder if it is empty."""
    path = parts_folder(store) / "lock"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("ab")
    except OSError as error:
        raise InputError(f"cannot write to {store}: {error.strerror}") from error
    with file:
        if not _acquire(file, path):
            raise InputError(
                f"another run is writing to {store}: wait for it to end, or choose another store"
            )
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                path.unlink()
                path.parent.rmdir()


def _acquire(file: BinaryIO, path: Path) -> bool:
    try:
        # The last holder may have removed the file since it was opened here.
        held = filelock.lock_descriptor(file.fileno(), blocking=False)
        return held and os.path.samestat(os.fstat(file.fileno()), path.stat())
    except FileNotFoundError:
        return False
    except OSError as error:
        raise InputError(
            f"cannot lock {path} ({error.strerror}): put the store on a file system with locks"
        ) from error
