import json
import shutil
import stat
from pathlib import Path

import attrs
import h5py
import numpy as np
import pytest
import xarray

import fractal_engine as fe
import toys
from fractal_engine.store import writer
from toys import Count, Fixed, Zoom, bits, problem, rows_run, scenario_of

EVERYTHING = fe.Result(
    number=0.1,
    count=2**62,
    flag=True,
    missing=np.nan,
    text="größer 你好",
    x=[0.5, 1.5],
    table=[[1, 2, 3], [4, 5, 6]],
    flags=[True, False],
    words=["é", "two words"],
    none=np.zeros((0, 3)),
).labelled(headline=("number",), axes={"table": ("x", "column"), "flags": ("x",), "words": ("x",)})


@pytest.fixture
def path(tmp_path):
    return tmp_path / "out.h5"


def assert_holds_everything(result):
    assert bits({"": result}) == bits({"": EVERYTHING})
    assert list(result) == list(EVERYTHING)
    assert (result.headline, result.axes) == (EVERYTHING.headline, EVERYTHING.axes)


def test_every_kind_of_value_comes_back_as_it_was(path):
    assert_holds_everything(fe.run(scenario_of(all=Fixed(EVERYTHING)), path)["all"])
    assert [file.name for file in path.parent.iterdir()] == ["out.h5"]


def test_a_store_of_format_1_still_opens_and_can_be_added_to(path):
    shutil.copy(Path(__file__).with_name("format-1.h5"), path)
    for store in fe.open(path), fe.run(scenario_of(new=Count()), path):
        assert_holds_everything(store["every/thing"])
        assert store["count"]["square"].tolist() == [0, 1, 4, 9]
        assert store["count"].settings["theta"].tolist() == list(range(100))
        assert store.superseded["count@1"]["total"] == 5
        assert store.run_of("count").seed == 7


def test_h5py_and_xarray_read_a_store_that_was_rewritten(path):
    fe.run(scenario_of(all=Fixed(EVERYTHING)), path)
    fe.run(scenario_of(later=Count()), path)
    with h5py.File(path) as file:
        group = file["studies/all"]
        assert (group.attrs["number"], group.attrs["text"]) == (0.1, "größer 你好")
        assert group["words"].asstr()[()].tolist() == ["é", "two words"]
        assert group["table"].fletcher32
        assert json.loads(file["index"][()].tobytes())["plan"].keys() == {"all", "later"}
    with xarray.open_dataset(
        path, group="studies/all", engine="h5netcdf", phony_dims="sort"
    ) as data:
        assert data["table"].dims == ("x", "column")
        assert data["table"].sel(x=1.5).values.tolist() == [4, 5, 6]


def test_names_are_kept_as_typed_and_never_collide(path):
    names = ["a/b", "a", "a%2Fb", "/", ".", "..", "%2E", "50% é 你", "nul\0x", "nul", "\udc80", "%"]
    names += ["n" * 70_000, "n" * 70_001]
    studies = {
        name: Fixed(fe.Result({name: index, name + "/": [index], "": "a\0b"}))
        for index, name in enumerate(names)
    }
    store = fe.run(scenario_of(**studies), path)
    assert list(store) == names
    assert bits(store) == bits({name: fixed.result for name, fixed in studies.items()})
    with h5py.File(path) as file:
        assert len(file["studies"]) == len(names)
        assert "50% é 你" in file["studies"]


def test_settings_are_flattened_stored_and_selected(path):
    @attrs.frozen(kw_only=True)
    class Wrapped(toys.Growth):
        inner: fe.System
        weights: tuple = (1, (2.5, "x"))
        squash: object = np.tanh

    class First(toys.Constant):
        def act(self, theta, observation):
            return theta[:1]

    wide = problem(
        system=Wrapped(inner=toys.Growth(2.0)), policy=First(), theta=np.arange(1000), gamma=0.5
    )
    studies = {"a": fe.Study(wide, Count()), "b": fe.Study(problem(), Count(3))}
    store = fe.run(fe.Scenario(studies | {"c": fe.Study(wide, Count(4))}, seed=4), path)
    settings = store["a"].settings
    assert settings["theta"].tolist() == list(range(1000))
    expected = {
        "system": "Wrapped",
        "system.inner": "Growth",
        "system.inner.scale": 2.0,
        "system.weights": (1, (2.5, "x")),
        "system.squash": "tanh",
        "estimator.count": 10,
        "gamma": 0.5,
        "seed": 4,
    }
    assert {name: settings[name] for name in expected} == expected
    assert list(store.select(system="Wrapped")) == list(store.select(system=Wrapped)) == ["a", "c"]
    assert list(store.select(gamma=0.5).select(**{"estimator.count": 4})) == ["c"]
    assert list(store.select(gamma=lambda gamma: gamma > 0.9, start=[0.3])) == ["b"]
    assert list(store.select(theta=np.arange(1000))) == ["a", "c"]
    assert list(store.select(**{"system.inner.scale": 3})) == []
    with h5py.File(path) as file:
        assert len(file["settings"]) == 1


def test_the_run_is_recorded(tmp_path, path):
    file = toys.write_scenario(tmp_path, "def scenario(): return scenario_of(9, a=Count())")
    (run,) = fe.run(file, path).runs
    assert (run.file, run.seed) == ("study.py", 9)
    assert run.sources == {name: (tmp_path / name).read_text() for name in ("study.py", "kit.py")}
    assert (run.versions["numpy"], run.versions["h5py"]) == (np.__version__, h5py.__version__)


def test_a_finished_study_is_not_run_again_and_a_new_one_is_added(tmp_path, path):
    first = scenario_of(a=Count(5, tmp_path))
    fe.run(first, path)
    path.chmod(0o600)
    assert rows_run(tmp_path) == [0, 1, 2, 3, 4]
    before = path.read_bytes()
    fe.run(first, path)
    assert path.read_bytes() == before
    store = fe.run(scenario_of(a=Count(5, tmp_path), b=Count(2, tmp_path)), path)
    assert rows_run(tmp_path) == [0, 1]
    assert (store["a"]["total"], store["b"]["total"]) == (30, 1)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_changed_study_is_run_again_and_its_old_result_is_kept(tmp_path, path):
    fe.run(scenario_of(a=Count(3, tmp_path), other=Count()), path)
    store = fe.run(scenario_of(a=Count(4, tmp_path)), path)
    assert (store["a"]["total"], store["other"]["total"]) == (14, 285)
    assert store.superseded["a@1"]["square"].tolist() == [0, 1, 4]
    rows_run(tmp_path)
    store = fe.run(scenario_of(a=Count(3, tmp_path)), path)
    assert rows_run(tmp_path) == []
    assert (store["a"]["total"], store.superseded["a@2"]["total"]) == (5, 14)


def test_an_edit_to_a_siblings_code_counts_and_a_comment_does_not(tmp_path, path):
    file = toys.write_scenario(tmp_path, "def scenario(): return scenario_of(a=Count(3))")
    kit = tmp_path / "kit.py"
    fe.run(file, path)
    kit.write_text("# A remark.\n" + kit.read_text())
    assert len(fe.run(file, path).superseded) == 0
    kit.write_text(kit.read_text().replace("stop) ** 2", "stop) ** 3 + 0"))
    assert fe.run(file, path)["a"]["square"].tolist() == [0, 1, 8]


def fail_midway(scenario, folder, path):
    (folder / "fail").touch()
    with pytest.warns(fe.Notice, match=r"study 'a' failed: .*toys.py:\d+: ArithmeticError"):
        store = fe.run(scenario, path, workers=1, chunk_rows=10)
    (folder / "fail").unlink()
    assert rows_run(folder) == list(range(50))
    return store


def test_a_failed_study_leaves_the_others_stored_and_resumes_from_its_chunks(tmp_path, path):
    scenario = scenario_of(a=Count(100, tmp_path, trap=50), b=Zoom())
    store = fail_midway(scenario, tmp_path, path)
    assert (list(store), list(store.failed), store.unfinished) == (["b"], ["a"], [])
    with pytest.raises(KeyError, match="told to fail"):
        store["a"]
    store = fe.run(scenario, path, chunk_rows=7)
    assert rows_run(tmp_path) == list(range(50, 100))
    assert store["a"]["square"].tolist() == [row**2 for row in range(100)]
    assert not store.failed
    assert not list(tmp_path.glob("*.parts"))


def test_chunks_are_not_reused_once_the_study_has_changed(tmp_path, path):
    fail_midway(scenario_of(a=Count(100, tmp_path, trap=50)), tmp_path, path)
    fe.run(scenario_of(seed=1, a=Count(100, tmp_path, trap=50)), path)
    assert rows_run(tmp_path) == list(range(100))


def test_a_changed_study_that_fails_does_not_show_its_old_result(tmp_path, path):
    fe.run(scenario_of(a=Count(3)), path)
    store = fail_midway(scenario_of(a=Count(100, tmp_path, trap=50)), tmp_path, path)
    assert "a" not in store
    assert store.superseded["a@1"]["total"] == 5


def test_a_reader_outlives_the_files_that_it_opened(path, monkeypatch):
    fe.run(scenario_of(a=Count(3)), path)
    early = fe.open(path)
    with monkeypatch.context() as patch:
        patch.setattr(writer.Writer, "publish", lambda self: None)
        fe.run(scenario_of(a=Count(4), b=Count(2)), path)
    midway = fe.open(path)
    fe.run(scenario_of(a=Count(5)), path)
    assert early["a"]["square"].tolist() == [0, 1, 4]
    assert [result["square"].tolist() for result in midway.values()] == [[0, 1, 4, 9], [0, 1]]


def test_a_read_only_store_is_not_replaced(path, monkeypatch):
    fe.run(scenario_of(a=Count()), path)
    # Permissions do not bind a superuser.
    monkeypatch.setattr("os.access", lambda file, mode: file != path)
    with pytest.raises(fe.InputError, match="is read-only"):
        fe.run(scenario_of(b=Count()), path)
    assert list(fe.open(path)) == ["a"]


def test_axes_that_do_not_fit_lose_no_result(path):
    axes = {"empty": ("n",), "a": ("n", "extra"), "b": ("a",), "c": ("c",), "absent": ("a",)}
    odd = fe.Result(empty=[], a=[1, 2], b=[1, 2, 3], c=[[1]]).labelled(axes=axes)
    fe.run(scenario_of(odd=Fixed(odd)), path)
    assert bits(fe.run(scenario_of(b=Count()), path).only(["odd"])) == bits({"odd": odd})


def test_a_link_to_a_store_stays_a_link(tmp_path, path):
    (tmp_path / "link.h5").symlink_to(path)
    fe.run(scenario_of(a=Count()), tmp_path / "link.h5")
    assert (tmp_path / "link.h5").is_symlink()
    assert fe.open(path)["a"]["total"] == 285
