import codecs
import json
import os
import re
import signal
import subprocess
import sys

import pytest
from typer.testing import CliRunner

import fractal_engine as fe
import toys
from fractal_engine.cli import app
from fractal_engine.cli.tables import print_table
from toys import rows_run, start_fractal, wait_until, write_scenario

SCENARIO = """
def scenario(count: int = 4, gamma: float = 1.0, theta: tuple[float, ...] = (3.9,)):
    mine = problem(gamma=gamma, theta=theta)
    odd = fe.Result(shown=np.inf, verdict="größer", hidden=1, array=[1])
    return fe.Scenario({
        "[bold]a/b[/bold] 你好": fe.Study(mine, Count(count)),
        "odd\\x1b[2J": fe.Study(mine, Fixed(odd.labelled(headline=("shown", "verdict")))),
    })
"""


def fractal(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return tmp_path


def test_run_and_show_print_the_headlines_with_names_as_typed(folder):
    ran = fractal("run", write_scenario(folder, SCENARIO), "--set", "count=3")
    assert (ran.exit_code, ran.stderr) == (0, "Stored in study.h5\n")
    assert fractal("show", "study.h5").stdout == ran.stdout
    rows = [re.split("  +", line) for line in ran.stdout.splitlines() if line]
    assert rows[0] == ["Count", "total", "draw"]
    assert rows[1][:2] == ["[bold]a/b[/bold] 你好", "5"]
    assert rows[2:] == [["Fixed", "shown", "verdict"], [r"odd\x1b[2J", "inf", "größer"]]
    assert fe.open("study.h5").runs[0].arguments == {"count": 3}

    as_json = json.loads(fractal("show", "study.h5", "--json").stdout)
    assert as_json["odd\x1b[2J"] == {"shown": None, "verdict": "größer", "hidden": 1}
    one = fractal("show", "study.h5", "[bold]a/b[/bold] 你好").stdout
    assert re.search(r"square +\[0, 1, 4\]\n.*estimator.count +3\n", one, re.DOTALL)
    assert fractal("show", "study.h5", "nothing").exit_code == 2

    fractal("run", "study")
    assert "--superseded" in fractal("show", "study.h5").stderr
    assert re.search("你好@1 +5 ", fractal("show", "study.h5", "--superseded").stdout)


def test_only_a_discount_gets_more_digits_near_one(capsys):
    print_table(["study", "alpha", "critical_gamma"], [["name", 0.999993, 0.999993]])
    assert capsys.readouterr().out.split()[-2:] == ["1", "0.999993"]


def test_a_wide_table_fits_100_columns_and_loses_nothing(capsys):
    headers = ["study", *(f"a_long_heading_{index}" for index in range(12)), "advice"]
    words = [f"word{index}" for index in range(60)]
    print_table(headers, [["name", *range(1000, 1012), " ".join(words)]])
    output = capsys.readouterr().out
    assert max(map(len, output.splitlines())) <= 100
    assert {*headers, *words, *map(str, range(1000, 1012))} <= set(output.split())


@pytest.mark.parametrize(
    ("body", "options", "message"),
    [
        (SCENARIO, ["--set", "gama=1"], "no setting 'gama': it has count, gamma, theta"),
        (SCENARIO, ["--set", "gamma=0,99"], "write 0.99, with a point"),
        (SCENARIO, ["--set", "gamma=2"], r"gamma must be a number in \(0, 1\]"),
        (SCENARIO, ["--set", "theta=nan"], "theta must be finite"),
        (SCENARIO, ["--set", "theta=1,2"], r"study '\[bold.*(shape|length|numbers)"),
        (SCENARIO, ["--set", "count"], "NAME=VALUE"),
        (SCENARIO, ["--workers", "0"], "workers must be"),
        ("import absent_module", [], r"study.py:5: ModuleNotFoundError: .*absent_module"),
        ("def scenario(:", [], "study.py:5: SyntaxError"),
        ("def scenario():\n  return {}['key']", [], "study.py:6: KeyError"),
        ("def scenario():\n  np.random.default_rng(-1)", [], "study.py:6: ValueError"),
        ("from fractal_control import MLP\nMLP(sizes=[2])", [], "study.py:6: sizes must"),
        ("def scenario(): pass", [], "must return an fe.Scenario"),
        ("def scenario(size): pass", [], "'size': give it with --set"),
        ("", [], "must define a function `scenario`"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(body, options, message, folder):
    ran = fractal("run", write_scenario(folder, body), *options)
    assert (ran.exit_code, ran.stdout, ran.stderr.count("\n")) == (2, "", 1)
    assert re.search(message, ran.stderr)
    assert not list(folder.glob("*.h5*"))


def test_a_failed_study_gives_status_1_and_a_notice_is_said_once(folder):
    body = """
        import warnings
        class Broken(Growth):
            def step(self, state, action):
                raise LookupError("no such [b]gear")
        class Chatty(Count):
            def estimate(self, problem, rng):
                for _ in range(3):
                    warnings.warn("mind [b]this", fe.Notice)
                return super().estimate(problem, rng)
        def scenario():
            bad = fe.Study(problem(system=Broken()), Zoom())
            return fe.Scenario({"bad": bad, "good": fe.Study(problem(), Chatty())})
        """
    ran = fractal("run", write_scenario(folder, body))
    assert ran.exit_code == 1
    assert re.search("good +285", ran.stdout)
    assert re.search(r"failed: bad: .*study.py:9: LookupError: no such \[b\]gear", ran.stderr)
    assert ran.stderr.splitlines().count("note: mind [b]this") == 1
    assert "LookupError" in fractal("show", "study.h5").stderr


def test_a_file_as_people_save_it_gives_the_same_result(folder):
    clean = fractal("run", write_scenario(folder / "clean", SCENARIO), "-o", "clean.h5", "--json")
    file = write_scenario(folder / "mes études [1]", SCENARIO, "numpy-run 2.py")
    for each in file, file.with_name("kit.py"):
        each.write_bytes(codecs.BOM_UTF8 + each.read_bytes().replace(b"\n", b"\r\n"))
    saved = fractal("run", file, "--json")
    assert (saved.exit_code, saved.stdout) == (0, clean.stdout)
    assert fe.open("numpy-run 2.h5").runs[0].sources[file.name].endswith(SCENARIO)

    for encoding, message in ("utf-16", "saved as UTF-16"), ("latin-1", "not in UTF-8"):
        file.write_text("\n\n# größer", encoding=encoding)
        assert message in fractal("run", file).stderr
    assert "not text" in fractal("run", "clean.h5").stderr
    assert "there is no scenario file absent.py" in fractal("run", "absent.py").stderr


def test_what_a_scenario_prints_stays_out_of_the_results(folder):
    ran = fractal("run", write_scenario(folder, "print('hello')\n" + SCENARIO), "--json")
    assert len(json.loads(ran.stdout)) == 2
    assert "hello" in ran.stderr


@pytest.mark.parametrize(
    ("number", "compiled"), [(signal.SIGINT, False), (signal.SIGTERM, True), (signal.SIGKILL, True)]
)
def test_a_run_can_be_read_but_not_joined_and_goes_on_after_a_signal(number, compiled, folder):
    body = f"""
        def scenario():
            slow = Count(640, ".", trap=320, seconds_per_row=0.002)
            slow = fe.Study(problem(compiled={compiled}), slow)
            return fe.Scenario({{"quick": fe.Study(problem(), Count()), "slow": slow}})
        """
    file = write_scenario(folder, body)
    (folder / "hold").touch()
    process = start_fractal("run", file, "--workers", "2")
    try:
        wait_until(lambda: list(folder.glob("held-*")), process)
        wait_until(lambda: list(folder.glob("study.h5.parts/*.chunks")), process)
        wait_until(lambda: "285" in fractal("show", "study.h5").stdout, process)
        assert fractal("show", "study.h5").stderr == "not finished: slow\n"
        second = fractal("run", file)
        assert second.exit_code == 2
        assert "another run is writing" in second.stderr
        os.killpg(process.pid, number)
        # The chunks under way never end, so an exit shows that none is waited for.
        errors = process.communicate(timeout=60)[1]
    finally:
        (folder / "hold").unlink()
        process.kill()
    if number != signal.SIGKILL:
        assert process.returncode == 128 + number
        assert re.fullmatch("Stopped.*run the same command again.*\n", errors)
    rows_run(folder)
    assert fractal("run", file).exit_code == 0
    assert 0 not in rows_run(folder)
    assert fe.open("study.h5")["slow"]["square"].tolist() == [row**2 for row in range(640)]


GOOD = '''
    import pathlib, attrs
    @attrs.frozen
    class Spring(fe.System):
        """A [b]mass on a spring.

        More.
        """
        stiffness: float = 2.5
        def step(self, state, action):
            return state
    @fe.hookimpl
    def fractal_plugins():
        return [Spring]
    @fe.hookimpl
    def fractal_scenarios():
        return [pathlib.Path(__file__).parent / "shipped"]
    '''


@pytest.fixture
def site(folder, monkeypatch):
    site = folder / "site"
    toys.install(site, "a_broken", "raise OSError('no libfoo')")
    toys.install(site, "misspelt", "@fe.hookimpl\ndef fractal_plugin(): return []")
    toys.install(site, "stranger", "@fe.hookimpl\ndef fractal_plugins(): return [int]")
    toys.install(site, "springs", GOOD, version="3.1")
    toys.install(site, "twin", GOOD)
    write_scenario(site / "shipped", SCENARIO, "bounce.py")
    monkeypatch.syspath_prepend(site)
    fe.discover.cache_clear()
    yield site
    fe.discover.cache_clear()
    for name in "misspelt", "stranger", "springs", "twin":
        sys.modules.pop(name, None)


@pytest.mark.usefixtures("site")
def test_plugins_are_listed_and_broken_ones_break_nothing_else():
    listed = fractal("plugins")
    assert listed.exit_code == 0
    assert re.search(r"Spring +springs 3.1 +A \[b\]mass on a spring.\n", listed.stdout)
    for problem in (
        r"a_broken is broken: .*a_broken.py:2: OSError: no libfoo",
        "misspelt is broken: unknown hook 'fractal_plugin'",
        "stranger is broken: fractal_plugins must return subclasses",
        "both springs and twin have a system named Spring",
    ):
        assert re.search(problem, listed.stderr)
    assert "write springs:Spring or twin:Spring" in fractal("plugins", "spring").stderr
    assert re.search("stiffness +2.5", fractal("plugins", "twin:Spring").stdout)
    assert fractal("run", "bounce").exit_code == 0
    assert len(fe.open("bounce.h5")) == 2


def test_help_loads_no_plugin_and_nothing_heavy(site):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "fractal_engine", "--help"],
        env=os.environ | {"PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert "...\n" not in done.stdout.partition("Commands:")[2]
    assert not imported & {"numpy", "h5py", "ray", "llvmlite", "pluggy", "springs"}
