"""Files that appear whole or not at all, and end with a checksum of all their bytes.

HDF5's own checksums leave out text, and the library can crash on a damaged file. With a seal,
damage is found before HDF5 reads anything. HDF5 ignores what follows its own end.
"""

import contextlib
import io
import os
import shutil
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

SEAL = b"\nfractal-engine crc32 %08x\n"
SEAL_BYTES = len(SEAL % 0)
BLOCK_BYTES = 1 << 22


def _seal(file: BinaryIO | io.FileIO, length: int) -> bytes:
    file.seek(0)
    checksum = 0
    for start in range(0, length, BLOCK_BYTES):
        checksum = zlib.crc32(file.read(min(BLOCK_BYTES, length - start)), checksum)
    return SEAL % checksum


def is_whole(path: Path) -> bool:
    """Whether a file is, byte for byte, as it was published."""
    with path.open("rb") as file:
        return _seal(file, os.fstat(file.fileno()).st_size - SEAL_BYTES) == file.read()


def has_seal(path: Path) -> bool:
    """Whether a file ends with a seal, right or wrong."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - SEAL_BYTES))
        return file.read().startswith(SEAL.partition(b"%")[0])


class Draft(io.RawIOBase):
    """A file whose writes never raise, because HDF5 can crash when one does.

    From the first failure on, writes are kept in memory, until `check` raises the error.
    """

    def __init__(self, file: io.FileIO) -> None:
        self._file = file
        self._position = self.length = 0
        self._error: OSError | None = None
        self._unwritten: list[tuple[int, bytes]] = []

    def check(self) -> None:
        """Raises the error that a write met, if any did."""
        if self._error:
            raise self._error

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self.length)[whence]
        return self._position

    def truncate(self, size: int | None = None) -> int:
        self.length = self._position if size is None else size
        return self.length

    def write(self, data: Any) -> int:
        view = memoryview(data).cast("B")
        try:
            self.check()
            write_at(self._file, self._position, view)
        except OSError as error:
            self._error = error
            self._unwritten.append((self._position, bytes(view)))
        self._position += len(view)
        self.length = max(self.length, self._position)
        return len(view)

    def readinto(self, buffer: Any) -> int:
        view, start = memoryview(buffer).cast("B"), self._position
        self._file.seek(start)
        view[:] = self._file.read(len(view)).ljust(len(view), b"\0")
        for offset, data in self._unwritten:
            low, high = max(start, offset), min(start + len(view), offset + len(data))
            if low < high:
                view[low - start : high - start] = data[low - offset : high - offset]
        self._position += len(view)
        return len(view)


def write_at(file: io.FileIO, offset: int, data: memoryview) -> None:
    """Every byte of a store or a shard reaches the disk through here."""
    file.seek(offset)
    while data:
        data = data[file.write(data) :]


@contextlib.contextmanager
def publishing(
    path: Path, scratch: Path, like: Path, verify: Callable[[Path], None] | None = None
) -> Iterator[Draft]:
    """Gives a draft in the folder `scratch`, which then is sealed, synced and renamed to `path`.

    It has the permissions of the file `like`, if that exists.
    """
    temporary = scratch / "draft.tmp"
    try:
        with temporary.open("w+b", buffering=0) as file:
            # Some file systems have no permissions to set.
            with contextlib.suppress(OSError):
                shutil.copymode(like, temporary)
            draft = Draft(file)
            yield draft
            draft.check()
            file.truncate(draft.length)
            write_at(file, draft.length, memoryview(_seal(file, draft.length)))
            os.fsync(file.fileno())
        if verify:
            verify(temporary)
        temporary.replace(path)
        _sync_folder(path.parent)
    finally:
        temporary.unlink(missing_ok=True)


def _sync_folder(folder: Path) -> None:
    """Makes a rename last. Windows and some network file systems have no way to ask."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
