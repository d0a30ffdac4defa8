"""The folder `STORE.parts`, which holds a run's work until it is published in the store."""

import io
import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import attrs
import numpy as np

from ..estimator import Rows
from .sealed import SEAL_BYTES, Draft, is_whole

RESULTS = ".h5"
CHUNKS = ".chunks"


def parts_folder(store: Path) -> Path:
    """Beside the store."""
    return store.with_name(store.name + ".parts")


def shards(store: Path, suffix: str = ".*") -> list[Path]:
    """Oldest first."""
    try:
        return sorted(parts_folder(store).glob("[0-9]" * 9 + suffix))
    except FileNotFoundError:
        return []


@attrs.frozen
class Chunk:
    """Rows `first` to `stop − 1` of a job, under the keys of the study and the job."""

    study: str
    job: str
    first: int
    stop: int
    rows: Rows


def write_chunks(draft: Draft, chunks: list[Chunk]) -> None:
    """For each chunk, a line of JSON and then its arrays in NumPy's format.

    A run has very many small chunks, for which HDF5 would take ten times as long.
    """
    for chunk in chunks:
        arrays = io.BytesIO()
        for array in chunk.rows.values():
            np.save(arrays, array, allow_pickle=False)
        header = [chunk.study, chunk.job, chunk.first, chunk.stop, list(chunk.rows), arrays.tell()]
        draft.write(json.dumps(header).encode() + b"\n" + arrays.getbuffer())


class StoredChunks:
    """The chunks that earlier runs left.

    Attributes:
        studies: For each shard, the keys of the studies that it holds chunks of.
        damaged: The shards that could not be used.
    """

    def __init__(self, store: Path) -> None:
        self.studies: dict[Path, set[str]] = {}
        self.damaged: list[Path] = []
        self._places: dict[tuple[str, str], list[tuple[int, int, Path, int, list[str]]]]
        self._places = defaultdict(list)
        for shard in shards(store, CHUNKS):
            if is_whole(shard):
                self._scan(shard)
            else:
                self.damaged.append(shard)

    def _scan(self, shard: Path) -> None:
        end = shard.stat().st_size - SEAL_BYTES
        self.studies[shard] = set()
        with shard.open("rb") as file:
            while file.tell() < end:
                study, job, first, stop, names, size = json.loads(file.readline())
                self.studies[shard].add(study)
                self._places[study, job].append((first, stop, shard, file.tell(), names))
                file.seek(size, io.SEEK_CUR)

    def read(self, study: str, job: str) -> Iterator[tuple[int, int, Rows]]:
        """A job's chunks, in the order of their first rows."""
        for first, stop, shard, offset, names in sorted(self._places.get((study, job), ())):
            with shard.open("rb") as file:
                file.seek(offset)
                yield first, stop, {name: np.load(file) for name in names}
