"""Kills, full disks and damaged files."""

import collections
import os
import shutil
import subprocess
import sys

import h5py
import numpy as np
import pytest

import fractal_engine as fe
import toys
from fractal_engine.store import writer
from toys import Count, bits, rows_run, scenario_of

SCENARIO = """
def scenario(later: bool = True):
    kept = dict(kept=Zoom(), changed=Count(20 + later))
    return scenario_of(**kept, added=Zoom(rounds=2)) if later else scenario_of(**kept)
"""

# Each run is a fork, since starting Python again for each of several hundred would take minutes.
SABOTEUR = """
import errno, itertools, shutil
from fractal_engine.store import sealed, writer
from study import scenario

folder, mode = Path(sys.argv[1]), sys.argv[2]
writer.MAX_UNSAVED_BYTES, writer.SAVE_SECONDS = 1000, 1000
fe.run(scenario(), folder / "undisturbed.h5", workers=1)

def sabotage(point):
    calls = itertools.count()
    def guard(owner, name):
        real = getattr(owner, name)
        def guarded(*arguments, **options):
            if next(calls) >= point:
                (folder / str(point) / f"stopped-{name}").touch()
                if mode == "kill":
                    os.kill(os.getpid(), signal.SIGKILL)
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return real(*arguments, **options)
        setattr(owner, name, guarded)
    guard(sealed, "write_at")
    if mode == "kill":
        for name in "fsync", "replace", "unlink":
            guard(os, name)

for point in itertools.count():
    place = folder / str(point)
    place.mkdir()
    shutil.copy(folder / "earlier.h5", place / "out.h5")
    if not os.fork():
        sabotage(point)
        try:
            fe.run(scenario(), place / "out.h5", workers=1, chunk_rows=40)
        except fe.RunError as error:
            (place / "error").write_text(str(error))
        os._exit(0)
    os.wait()
    if not list(place.glob("stopped-*")):
        shutil.rmtree(place)
        break
"""


def plain_contents(path):
    """The bits of every result, current or superseded, as h5py alone finds them."""
    with h5py.File(path) as file:
        groups = [*file["studies"].values(), *file.get("superseded", {}).values()]
        plain = [{**group.attrs, **{name: group[name][()] for name in group}} for group in groups]
    return list(bits(dict(enumerate(plain))).values())


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("mode", ["kill", "full"])
def test_a_stop_before_each_successive_write_loses_nothing(mode, tmp_path):
    source = fe.ScenarioFile.load(toys.write_scenario(tmp_path, SCENARIO))
    fe.run(source.build(later=False), tmp_path / "earlier.h5")
    earlier = plain_contents(tmp_path / "earlier.h5")
    saboteur = toys.write_scenario(tmp_path, SABOTEUR, "saboteur.py")
    subprocess.run([sys.executable, saboteur, tmp_path, mode], check=True, timeout=600)
    undisturbed = bits(fe.open(tmp_path / "undisturbed.h5"))

    stops = collections.Counter()
    for marker in tmp_path.glob("*/stopped-*"):
        path = marker.with_name("out.h5")
        stops[marker.name] += 1
        if mode == "full":
            assert "No space left on device" in marker.with_name("error").read_text()
            assert path.read_bytes() == (tmp_path / "earlier.h5").read_bytes()
        survivors = plain_contents(path)
        assert all(result in survivors for result in earlier)
        assert bits(fe.open(path))["kept"] == undisturbed["kept"]
        resumed = fe.run(source.build(), path, workers=1)
        assert bits(resumed) == undisturbed
        assert resumed.superseded["changed@1"]["total"] == 19 * 20 * 39 // 6
        assert not list(marker.parent.glob("*.parts"))
    assert stops["stopped-write_at"] > 30
    if mode == "kill":
        assert min(stops[f"stopped-{call}"] for call in ("fsync", "replace", "unlink")) > 3


def flip(path, position):
    data = bytearray(path.read_bytes())
    data[position] ^= 1
    path.write_bytes(data)


def cut(path, length):
    path.write_bytes(path.read_bytes()[:length])


@pytest.mark.parametrize("damage", [flip, cut])
def test_damaged_shards_are_computed_again(damage, tmp_path, monkeypatch):
    path = tmp_path / "out.h5"
    (tmp_path / "fail").touch()
    scenario = scenario_of(done=Count(20), half=Count(100, tmp_path, trap=50))
    monkeypatch.setattr(writer.Writer, "publish", writer.Writer.save)
    with pytest.warns(fe.Notice, match="told to fail"):
        fe.run(scenario, path, workers=1, chunk_rows=10)
    monkeypatch.undo()
    (tmp_path / "fail").unlink()
    rows_run(tmp_path)
    for shard in sorted(tmp_path.glob("out.h5.parts/0*"))[1:]:
        damage(shard, shard.stat().st_size // 2)
    assert fe.open(path).unfinished == ["done", "half"]
    with pytest.warns(fe.Notice, match="is damaged: its work is done again"):
        store = fe.run(scenario, path)
    assert rows_run(tmp_path) == list(range(100))
    assert (store["done"]["total"], store["half"]["total"]) == (2470, 328350)


def newer(path):
    with h5py.File(path, "r+") as file:
        file.attrs["fractal_engine_format"] = 2


def annotated(path):
    with h5py.File(path, "r+") as file:
        file["mine"] = [1, 2, 3]


def foreign(path):
    with h5py.File(path, "w") as file:
        file["studies/a"] = [1, 2, 3]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda path: cut(path, 3000), "is damaged"),
        (newer, r"newer format \(2;"),
        (annotated, "another program has changed it"),
        (foreign, "is an HDF5 file, but not a fractal-engine store"),
        (lambda path: path.write_text("def scenario(): ..."), "not an HDF5 file"),
    ],
)
def test_a_file_that_is_not_a_whole_store_is_named_and_left_alone(change, message, tmp_path):
    path = tmp_path / "out.h5"
    fe.run(scenario_of(a=Count()), path)
    change(path)
    before = path.read_bytes()
    for use in fe.open, lambda path: fe.run(scenario_of(b=Count()), path):
        with pytest.raises(fe.InputError, match=message):
            use(path)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_a_flipped_bit_anywhere_is_called_damage(tmp_path):
    whole, path = tmp_path / "whole.h5", tmp_path / "out.h5"
    fe.run(scenario_of(a=Count()), whole)
    for position in np.linspace(0, whole.stat().st_size - 1, 300, dtype=int):
        shutil.copy(whole, path)
        flip(path, position)
        with pytest.raises(fe.InputError, match="is damaged"):
            fe.open(path)


def test_paths_that_cannot_be_stores(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(fe.InputError, match="there is no store at"):
        fe.open(tmp_path / "absent.h5")
    with pytest.raises(fe.InputError, match="is not a file"):
        fe.run(scenario_of(a=Count()), tmp_path)
    with pytest.raises(fe.InputError, match="cannot write to"):
        fe.run(scenario_of(a=Count()), tmp_path / "file" / "out.h5")
    assert fe.run(scenario_of(a=Count()), tmp_path / "file")["a"]["total"] == 285
    assert fe.run(scenario_of(a=Count()), tmp_path / "new [1]" / "é.h5")["a"]["total"] == 285
