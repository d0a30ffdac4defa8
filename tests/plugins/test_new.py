"""From `fractal new` to results, as a plugin's author goes, and the example package."""

import functools
import json
import re

import pytest
from typer.testing import CliRunner

import fractal_engine as fe
from fractal_engine.cli import app
from fractal_engine.cli.new import Kind
from fractal_engine.registry import KINDS
from installing import ROOT, install, python
from toys import bits

# All five scenarios as one, since Ray takes seconds to start.
ALL = f"""
import fractal_engine as fe

def scenario():
    parts = {{kind: fe.ScenarioFile.load(f"my_{{kind}}_demo").build() for kind in {list(KINDS)}}}
    return fe.Scenario({{
        f"{{kind}}: {{name}}": study
        for kind, part in parts.items()
        for name, study in part.studies.items()
    }})
"""


def new(*arguments):
    return CliRunner().invoke(app, ["new", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mes études")
    for kind in KINDS:
        assert new(folder / f"my-{kind}", "--kind", kind).stdout == f"{folder}/my-{kind}\n"
    install(folder / "site", *folder.glob("my-*"), ROOT / "examples")
    return folder


@pytest.fixture(scope="module")
def run(folder):
    return functools.partial(python, "-m", folder=folder, site=folder / "site")


def test_every_kind_has_a_template():
    assert list(Kind) == list(KINDS)


def test_each_kind_is_listed_under_its_kind(run):
    tables = {
        table.split()[0]: table for table in run("fractal_engine", "plugins").split("\n\n")[:-1]
    }
    for kind in KINDS:
        assert re.search(rf"\nMy{kind.title()} +my-{kind} 0.1.0 +\S", tables[kind])
        assert f"my_{kind}_demo" in tables["scenarios"]
    assert "PlanarQuadrotor" in tables["system"]


def test_each_kind_passes_the_check_and_compiles(run):
    printed = run("fractal_engine", "check", *(f"My{kind.title()}" for kind in KINDS))
    assert len(re.findall(r"compiles +ok +yes; the loop runs [\d,]+ steps a second", printed)) == 3
    assert not re.search("failed|note", printed)


def test_their_own_tests_and_those_of_the_examples_pass(run, folder):
    sources = [*folder.glob("my-*/tests"), ROOT / "examples/tests"]
    # Without a configuration of its own, pytest would look for one above all these folders.
    (folder / "pytest.ini").touch()
    options = "-c", "pytest.ini", "--confcutdir", folder, "-p", "no:cacheprovider"
    assert re.search(r"\d+ passed in", run("pytest", *options, *sources))


def test_they_are_tidy(run, folder):
    run("ruff", "check", "--no-cache", "--select", "E,F,I", *folder.glob("my-*"))
    run("ruff", "format", "--no-cache", "--check", *folder.glob("my-*"))


def test_they_run_here_and_on_ray_to_the_same_bits_and_are_reported(run, folder):
    (folder / "five.py").write_text(ALL)
    run("fractal_engine", "run", "five.py", "-o", "here.h5")
    run("fractal_engine", "run", "five.py", "-o", "ray.h5", "--ray", "local")
    here = fe.open(folder / "here.h5")
    assert {name.partition(":")[0] for name in here} == set(KINDS)
    assert bits(fe.open(folder / "ray.h5")) == bits(here)
    run("fractal_engine", "report", "ray.h5", "--analysis", "MyAnalysis")
    assert "costs least, with J =" in (folder / "ray.html").read_text()


def test_an_installed_estimator_is_named_on_the_command_line(run, folder):
    options = "--estimator", "MyEstimator", "--set", "estimator.samples=7", "--set", "gamma=0.5"
    printed = json.loads(run("fractal_engine", "run", "my_system_demo", *options, "--json"))
    assert list(printed) == ["roughness (MyEstimator)"]
    result = fe.open(folder / "my_system_demo.h5")["roughness (MyEstimator)"]
    assert (result["peak"].shape, result.settings["gamma"]) == ((7,), 0.5)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("my spring", "cannot name a package"),
        ("2d", "cannot name a package"),
        ("größe", "cannot name a package"),
        ("x" * 61, "up to 60"),
        ("lambda", "a word of Python's"),
        ("none", "a word of Python's"),
        ("numpy", "an installed module: choose another name, such as my-numpy"),
        ("pendulum", "an installed plugin"),
        ("taken", "there already, and not empty"),
        ("taken/notes/below", "cannot write to"),
    ],
)
def test_a_bad_name_is_refused_and_nothing_is_written(name, message, tmp_path):
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken/notes").write_text("mine")
    refused = new(tmp_path / name)
    assert refused.exit_code == 2
    assert message in refused.stderr
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["notes", "taken"]
