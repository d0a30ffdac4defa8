"""The one writer of a store. It never opens a published file for writing."""

import contextlib
import itertools
import os
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import attrs
import h5py

from ..errors import InputError, Notice, RunError
from ..estimator import Rows
from ..result import Result
from . import layout
from .catalogue import Catalogue, Run
from .lock import locked
from .sealed import publishing
from .shards import CHUNKS, RESULTS, Chunk, StoredChunks, parts_folder, shards, write_chunks
from .snapshot import Snapshot, refuse_non_file

SAVE_SECONDS = 1.5
MAX_UNSAVED_BYTES = 64 * 10**6
MAX_UNSAVED_RESULTS = 100


@contextlib.contextmanager
def writing(path: Path) -> Iterator["Writer"]:
    """Locks the store. Whatever ends the block, the work handed over so far is saved in shards."""
    refuse_non_file(path)
    try:
        with locked(path), contextlib.closing(Writer(path)) as writer:
            yield writer
    except (KeyboardInterrupt, RunError) as stop:
        stop.add_note("What was saved is whole: run the same command again to go on from there.")
        raise


@attrs.define
class _Unsaved:
    chunks: list[Chunk] = attrs.Factory(list)
    results: dict[str, Result] = attrs.Factory(dict)
    errors: dict[str, str] = attrs.Factory(dict)
    size: int = 0


class Writer:
    """Gathers chunks and results, saves them as shards every `SAVE_SECONDS`, and publishes.

    A thread of its own does all the writing. So saving goes on while the driver is busy, and
    Ctrl-C, which only the main thread gets, never lands inside HDF5.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._folder = path, parts_folder(path)
        self._snapshot = Snapshot.take(path)
        self._chunks = StoredChunks(path)
        self._numbers = itertools.count(1 + max((int(s.stem) for s in shards(path)), default=0))
        self._run = ""
        self._unsaved = _Unsaved()
        self._handover = threading.Lock()
        self._closing = threading.Event()
        self._failure: RunError | None = None
        self._disk = ThreadPoolExecutor(1, "fractal-store")
        self._clock = threading.Thread(target=self._keep_saving, daemon=True)
        for shard in self._snapshot.damaged + self._chunks.damaged:
            warnings.warn(f"{shard} is damaged: its work is done again", Notice, stacklevel=2)
            shard.unlink()
        self._clock.start()

    def has(self, key: str) -> bool:
        """Whether a study's result is stored."""
        return key in self._snapshot.catalogue.entries

    def is_up_to_date(self, plan: Mapping[str, str]) -> bool:
        """Whether a run of these studies would change nothing."""
        catalogue = self._snapshot.catalogue
        return (
            not shards(self._path)
            and plan.items() <= catalogue.plan.items()
            and all(map(self.has, catalogue.plan.values()))
        )

    def begin(self, run: Run, plan: Mapping[str, str]) -> None:
        """Records the run, and the key of each of its studies."""
        # A rename would replace a protected file without complaint.
        if self._path.exists() and not os.access(self._path, os.W_OK):
            raise InputError(f"{self._path} is read-only: allow writing, or choose another store")
        self._run = run.started
        self._on_disk(lambda: self._write_results(Catalogue({run.started: run}, dict(plan)), {}))

    def stored(self, study: str, job: str) -> Iterator[tuple[int, int, Rows]]:
        """The chunks of a job that earlier runs left."""
        return self._chunks.read(study, job)

    def add_chunk(self, study: str, job: str, first: int, stop: int, rows: Rows) -> None:
        with self._adding(rows) as unsaved:
            unsaved.chunks.append(Chunk(study, job, first, stop, rows))

    def add_result(self, key: str, result: Result) -> None:
        with self._adding(result) as unsaved:
            unsaved.results[key] = result

    def add_error(self, key: str, error: str) -> None:
        with self._adding({}) as unsaved:
            unsaved.errors[key] = error

    @contextlib.contextmanager
    def _adding(self, values: Mapping[str, object]) -> Iterator[_Unsaved]:
        if self._failure:
            raise self._failure
        with self._handover:
            unsaved = self._unsaved
            yield unsaved
            unsaved.size += sum(getattr(value, "nbytes", 0) for value in values.values())
        if unsaved.size > MAX_UNSAVED_BYTES or len(unsaved.results) >= MAX_UNSAVED_RESULTS:
            self.save()

    def save(self) -> None:
        """Returns once all that was added is on disk."""
        self._on_disk(self._save)

    def publish(self) -> None:
        """Replaces the store by one that holds the shards' results too, then deletes them."""
        self.save()
        self._on_disk(self._publish)

    def close(self) -> None:
        self._closing.set()
        try:
            self._clock.join()
            if not self._failure:
                self.save()
        finally:
            self._disk.shutdown()

    def _keep_saving(self) -> None:
        with contextlib.suppress(RunError):
            while not self._closing.wait(SAVE_SECONDS):
                self.save()

    def _on_disk(self, action: Callable[[], None]) -> None:
        if self._failure:
            raise self._failure
        try:
            self._disk.submit(action).result()
        except Exception as error:
            cause = getattr(error, "strerror", None) or error
            self._failure = RunError(f"cannot write to {self._path}: {cause}.")
            raise self._failure from error

    def _next_shard(self, suffix: str) -> Path:
        return self._folder / f"{next(self._numbers):09}{suffix}"

    def _save(self) -> None:
        with self._handover:
            unsaved, self._unsaved = self._unsaved, _Unsaved()
        if unsaved.results or unsaved.errors:
            self._write_results(Catalogue(errors=unsaved.errors), unsaved.results)
        if chunks := [chunk for chunk in unsaved.chunks if not self.has(chunk.study)]:
            shard = self._next_shard(CHUNKS)
            with publishing(shard, self._folder, self._path) as draft:
                write_chunks(draft, chunks)
            self._chunks.studies[shard] = {chunk.study for chunk in chunks}
        if unsaved.results:
            self._drop_chunks(lambda study: not self.has(study))

    def _write_results(self, contents: Catalogue, results: Mapping[str, Result]) -> None:
        shard = self._next_shard(RESULTS)
        with publishing(shard, self._folder, self._path) as draft, layout.new_file(draft) as file:
            for key, result in results.items():
                contents.plan[result.name] = key
                contents.entries[key] = layout.write_result(file, key, self._run, result)
            layout.write_catalogue(file, contents)
        self._snapshot.add(shard, contents)

    def _drop_chunks(self, is_needed: Callable[[str], bool]) -> None:
        for shard, studies in list(self._chunks.studies.items()):
            if not any(map(is_needed, studies)):
                shard.unlink()
                del self._chunks.studies[shard]

    def _publish(self) -> None:
        catalogue, places = self._snapshot.catalogue, self._snapshot.places
        current = [key for key in catalogue.plan.values() if key in catalogue.entries]
        with (
            publishing(self._path, self._folder, self._path, self._verify) as draft,
            layout.new_file(draft) as target,
        ):
            keys = dict.fromkeys([*current, *catalogue.entries])
            for path, group in itertools.groupby(keys, lambda key: places[key].file):
                with h5py.File(path, "r") as source:
                    for key in group:
                        entry = catalogue.entries[key]
                        new = layout.group_path(entry, catalogue)
                        layout.copy_result(entry, source, places[key].group, target, new)
                        draft.check()
                        self._stop_if_closing()
            layout.write_catalogue(target, catalogue)
        for shard in shards(self._path, RESULTS):
            shard.unlink()
        # A failed study keeps its chunks, since the cause may have been the machine's.
        self._drop_chunks(catalogue.errors.__contains__)

    def _verify(self, path: Path) -> None:
        """Reads every array back, which tests its checksum."""
        catalogue = self._snapshot.catalogue
        with h5py.File(path, "r") as file:
            for entry in catalogue.entries.values():
                self._stop_if_closing()
                group = file[layout.group_path(entry, catalogue)]
                for name in entry.names:
                    if name not in entry.scalars:
                        group[layout.link_name(name)][()]

    def _stop_if_closing(self) -> None:
        if self._closing.is_set():
            raise InterruptedError
