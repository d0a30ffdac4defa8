import importlib
import math
import os
import subprocess
import sys
import threading
import tracemalloc
import warnings

import attrs
import numpy as np
import pytest

import fractal_engine as fe
import toys
from fractal_engine.scheduling import driver, local
from fractal_engine.scheduling.progress import Progress
from toys import Count, Squares, Zoom, bits, chunks_run, problem


@pytest.fixture
def warm(monkeypatch):
    """Plain Python goes to worker processes at once."""
    monkeypatch.setattr(local.Local, "_warm_until", math.inf)
    monkeypatch.setattr(local, "PROCESS_SECONDS", 1e-9)


@attrs.frozen
class Script(fe.Estimator):
    rounds: object

    def estimate(self, problem, rng):
        return self.rounds(problem)


def test_objective_equals_a_plain_loop():
    rates = np.linspace(3.5, 4, 101)
    expected = [toys.plain_return(rate) for rate in rates]
    assert fe.objective(problem(), rates[:, None]).tolist() == expected
    assert fe.objective(problem(), np.zeros((0, 1))).shape == (0,)
    assert fe.objective(problem(), rates[:1, None]).tolist() == expected[:1]


def test_objective_gives_nan_for_diverged_rows_and_counts_them_once():
    with pytest.warns(fe.Notice, match="2 of 3") as notices:
        values = fe.objective(problem(), [[9.0], [3.0], [8.0]])
    assert np.isnan(values).tolist() == [True, False, True]
    assert len(notices) == 1


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.usefixtures("warm")
def test_workers_and_chunk_size_change_no_bit(compiled):
    def run(**options):
        return bits({"": fe.estimate(problem(compiled=compiled), Zoom(), seed=3, **options)})

    reference = run(workers=1, chunk_rows=1000)
    for workers, chunk_rows in (1, 1), (2, None), (2, 7), (2, 33):
        assert run(workers=workers, chunk_rows=chunk_rows) == reference


def test_random_numbers_depend_on_seed_and_name_alone(tmp_path):
    one = fe.run(toys.scenario_of(a=Count(), b=Count()), tmp_path / "1.h5")
    other = fe.run(toys.scenario_of(c=Count(), b=Count(99)), tmp_path / "2.h5")
    reseeded = fe.run(toys.scenario_of(seed=1, b=Count()), tmp_path / "3.h5")
    assert one["b"]["draw"] == other["b"]["draw"]
    assert len({one["a"]["draw"], one["b"]["draw"], reseeded["b"]["draw"]}) == 3


def test_a_compiled_job_is_shared_among_threads(tmp_path):
    fe.estimate(problem(), Count(640, tmp_path, seconds_per_row=1e-4), workers=2)
    chunks = chunks_run(tmp_path)
    assert {chunk[2] for chunk in chunks} == {os.getpid()}
    assert len({chunk[3] for chunk in chunks} - {threading.get_ident()}) == 2


def test_plain_python_moves_to_processes_only_when_it_pays(tmp_path, monkeypatch):
    monkeypatch.setattr(local.Local, "_forgone_seconds", 0.0)
    monkeypatch.setattr(local.Local, "_warm_until", 0.0)
    light, heavy = (problem(system=toys.Growth(scale), compiled=False) for scale in (0.5, 0.6))
    fe.estimate(light, Count(20, tmp_path), workers=2)
    assert {chunk[2] for chunk in chunks_run(tmp_path)} == {os.getpid()}

    fe.estimate(heavy, Count(150, tmp_path, seconds_per_row=0.01), workers=2)
    away = [chunk for chunk in chunks_run(tmp_path) if chunk[2] != os.getpid()]
    assert sum(stop - first for first, stop, *_ in away) > 100


def test_a_script_without_a_main_guard_uses_processes(tmp_path):
    script = toys.write_scenario(
        tmp_path,
        f"""
        print("top level")
        class Mine(Growth):
            def step(self, state, action):
                return super().step(state, action) / 2
        slow = Count(150, {str(tmp_path)!r}, seconds_per_row=0.01)
        print(fe.estimate(problem(system=Mine(), compiled=False), slow, workers=2)["total"])
        """,
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == ["top level", str(149 * 150 * 299 // 6)]
    assert len({chunk[2] for chunk in chunks_run(tmp_path)}) > 1


@pytest.mark.usefixtures("warm")
def test_a_large_job_reaches_processes_and_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    rates = np.linspace(3.5, 4, 13_000)
    values = fe.objective(problem(compiled=False, horizon=2), rates[:, None], workers=2)
    assert values.tolist() == [toys.plain_return(rate, 2) for rate in rates]
    toys.wait_until(lambda: not list(tmp_path.glob("fractal-job-*")), seconds=10)


@pytest.mark.usefixtures("warm")
def test_a_plugin_that_cannot_be_pickled_runs_on_one_core_with_a_notice():
    class Locked(toys.Growth):
        lock = threading.Lock()

    with pytest.warns(fe.Notice, match="Locked cannot be sent to another process.*one core"):
        result = fe.estimate(problem(system=Locked(), compiled=False), Count(), workers=2)
    assert result["total"] == 285


@pytest.mark.usefixtures("warm")
def test_a_crash_is_retried_and_fails_only_the_study_that_causes_it(tmp_path):
    for name in "once", "always":
        (tmp_path / name).mkdir()
    (tmp_path / "once" / "crash-once").touch()
    (tmp_path / "always" / "crash").touch()
    estimators = {
        "once": Count(4, tmp_path / "once", trap=3),
        "always": Count(4, tmp_path / "always", trap=3),
        "bystander": Count(10, seconds_per_row=0.01),
    }
    studies = {name: fe.Study(problem(compiled=False), each) for name, each in estimators.items()}
    # A suspect that crashes when it runs alone is guilty, so the single crash must come first.
    for names in ["once", "bystander"], ["always", "bystander"]:
        path = tmp_path / f"{names[0]}.h5"
        with warnings.catch_warnings(action="ignore", category=fe.Notice):
            fe.run(fe.Scenario({name: studies[name] for name in names}), path, workers=2)
        assert fe.open(path)["bystander"]["total"] == 285
    assert fe.open(tmp_path / "once.h5")["once"]["total"] == 14
    assert "the worker died each time" in fe.open(tmp_path / "always.h5").failed["always"]


def test_lists_empty_lists_and_empty_jobs_are_answered_in_kind():
    def rounds(problem):
        nothing = yield []
        empty, three = yield [Squares(problem, 0), Squares(problem.replace(gamma=0.5), 3)]
        both = yield from fe.together(
            Count(n).estimate(problem, np.random.default_rng(0)) for n in (2, 4)
        )
        totals = [each["total"] for each in both]
        return fe.Result(lists=len(nothing), empty=empty["square"], three=three["square"], t=totals)

    result = fe.estimate(problem(), Script(rounds))
    assert {name: np.asarray(value).tolist() for name, value in result.items()} == {
        "lists": 0,
        "empty": [],
        "three": [0, 1, 4],
        "t": [1, 14],
    }


def test_text_rows_keep_their_length_across_chunks():
    class Words(Squares):
        def run(self, loop, first, stop):
            return {"word": ["x" * row for row in range(first, stop)]}

    def rounds(problem):
        return fe.Result((yield Words(problem, 5)))

    words = fe.estimate(problem(), Script(rounds), workers=1, chunk_rows=2)["word"]
    assert words.tolist() == ["", "x", "xx", "xxx", "xxxx"]


class Short(Squares):
    def run(self, loop, first, stop):
        return {"square": np.zeros(1)}


class Ragged(Squares):
    def run(self, loop, first, stop):
        return {"square": np.zeros((stop - first, 1 + first))}


@pytest.mark.parametrize(
    ("rounds", "message"),
    [
        (lambda problem: (yield 3), "must yield an fe.Job"),
        (lambda problem: (yield Squares(problem, 1)), "must return an fe.Result"),
        (lambda problem: (yield Short(problem, 4)), "one entry for each of 2 rows"),
        (lambda problem: (yield Ragged(problem, 4)), "same names and shapes"),
        (lambda problem: (yield 1 / 0), r"test_driver.py:\d+: ZeroDivisionError"),
        (lambda problem: fe.Result(J=[1]).labelled(axes={"J": "x"}), "tuples of names"),
        (lambda problem: sys.exit(), r"test_driver.py:\d+: SystemExit"),
    ],
)
def test_a_faulty_estimator_is_told_what_is_wrong(rounds, message):
    with pytest.raises(fe.PluginError, match=message):
        fe.estimate(problem(), Script(rounds), chunk_rows=2)


@pytest.mark.parametrize(
    "options", [{"workers": 0}, {"workers": 1.5}, {"chunk_rows": -1}, {"ray": True}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(fe.InputError, match=next(iter(options))):
        fe.objective(problem(), [[3.0]], **options)


def test_a_huge_request_is_refused_with_its_size_before_anything_runs(tmp_path):
    scenario = toys.scenario_of(small=Count(10, tmp_path), huge=Count(10**11))
    with pytest.raises(fe.InputError, match=r"study 'huge'.* about 800\.0 GB, over the limit"):
        fe.run(scenario, tmp_path / "out.h5")
    assert not list(tmp_path.iterdir())


def test_many_large_studies_are_not_all_held_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr(driver, "MAX_OPEN_BYTES", 4 * 10**6)
    monkeypatch.setattr("fractal_engine.store.writer.MAX_UNSAVED_BYTES", 4 * 10**6)

    def rounds(problem):
        return fe.Result(last=(yield Squares(problem, 250_000))["square"][-1])

    scenario = toys.scenario_of(**{f"s{index}": Script(rounds) for index in range(50)})
    fe.run(toys.scenario_of(imports=Count()), tmp_path / "first.h5")
    tracemalloc.start()
    try:
        store = fe.run(scenario, tmp_path / "out.h5", workers=2)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert [result["last"] for result in store.values()] == [249_999**2] * 50
    assert peak < 50 * 2e6 / 3


def test_tasks_are_bounded_in_number_and_sized_by_cost():
    class Watched(local.Local):
        out = most = 0
        sizes = ()

        def submit(self, chunks, backlog):
            self.out += 1
            self.most = max(self.most, self.out)
            self.sizes += (len(chunks),)
            return super().submit(chunks, backlog)

        def collect(self, task):
            self.out -= 1
            return super().collect(task)

    executor, ended = Watched(2), []
    rounds = (Count(1).estimate(problem(), np.random.default_rng(0)) for _ in range(600))
    driver.Driver(executor).run(map(driver.Errand, rounds), ended.append)
    assert [errand.value["total"] for errand in ended] == [0] * 600
    assert executor.most <= 4
    assert max(executor.sizes) > 1


def test_progress_gives_the_rate_and_the_time_left(capsys, monkeypatch):
    progress = Progress(4, began=0.0, last=0.0)
    monkeypatch.setattr("time.monotonic", lambda: 20.0)
    progress.worked(steps=6_000_000, seconds=30.0)
    progress.ended(failed=True)
    # Two of four studies cost 30 + 15 s of work, so a third of the whole is done.
    progress.show(open_studies=1, seconds_left=lambda: 15.0)
    assert capsys.readouterr() == ("", "1/4 studies, 1 failed, 3e+05 steps/s, about 0:00:40 left\n")


@pytest.mark.usefixtures("warm")
def test_a_library_outside_site_packages_travels_by_name(tmp_path, monkeypatch):
    (tmp_path / "elsewhere-1.0.dist-info").mkdir()
    (tmp_path / "elsewhere.py").write_text(
        "import threading, toys\nclass Guarded(toys.Growth):\n    lock = threading.Lock()\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    system = importlib.import_module("elsewhere").Guarded()
    fe.estimate(problem(system=system, compiled=False), Count(80, tmp_path), workers=2)
    assert {chunk[2] for chunk in chunks_run(tmp_path)} - {os.getpid()}
