"""Naming plugins and scenarios to `fractal check`, to `--estimator`, and to the shell."""

import re
import sys

import pytest
from typer.testing import CliRunner

from fractal_engine.cli import app
from fractal_engine.testing.targets import resolve
from fractal_estimators import Theorem

SCENARIO = """
import attrs
import fractal_engine as fe
from fractal_control import Idle, Quadratic
from fractal_estimators import Objective

@attrs.frozen
class Leak(fe.System):
    in_place: bool
    def step(self, state, action):
        print("chatter")
        state = state if self.in_place else state.copy()
        state *= 0.9
        return state

def scenario(in_place: bool = False):
    problem = fe.Problem(Leak(in_place), Idle(), Quadratic(), (), [0.3], horizon=10)
    return fe.Scenario({name: fe.Study(problem, Objective()) for name in "ab"})
"""


def fractal(*arguments, **options):
    return CliRunner().invoke(app, arguments, catch_exceptions=False, **options)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "my leak.py").write_text(SCENARIO)


def test_each_class_of_a_scenario_is_checked_once_and_only_the_faulty_one_fails():
    sound = fractal("check", "my leak.py")
    assert sound.exit_code == 0
    assert re.findall(r"^\w+$", sound.stdout, re.M) == ["Leak", "Idle", "Quadratic", "Objective"]
    faulty = fractal("check", "my leak", "--set", "in_place=true")
    assert faulty.exit_code == 1
    assert re.search(r"inputs unmodified +failed +\S*my\s+leak.py:10", faulty.stdout)
    assert faulty.stderr.endswith(" passed, 1 failed\n")


def test_the_case_tells_a_plugin_from_a_scenario_of_its_name():
    assert resolve("Theorem") == [Theorem]
    assert resolve("theorem").path.name == "theorem.py"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["check", "Nothing"], "no plugin is named 'Nothing'"),
        (["check", "absent.py"], "no scenario file absent.py"),
        (["check", "Pendulum", "--set", "dt=1"], "Pendulum is not one"),
        (["run", "my leak", "--estimator", "Pendulum"], "no estimator is named 'Pendulum'"),
        (["run", "my leak", "--estimator", "Sweep"], "needs --set estimator.values=VALUE"),
        (["run", "my leak", "--estimator", "Lyapunov", "--set", "estimator.x=1"], "it has steps"),
        (["run", "my leak", "--estimator", "PolicyGradient"], "PolicyGradient on study 'a'"),
    ],
)
def test_bad_input_gets_status_2_and_its_cause(arguments, message):
    refused = fractal(*arguments)
    assert refused.exit_code == 2
    assert message in refused.stderr


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("che", ["check"]),
        ("run pap", ["paper"]),
        ("run my", []),
        ("run x --estimator LyapunovSp", ["LyapunovSpectrum"]),
        ("check Acro", ["Acrobot"]),
        ("new x --kind po", ["policy"]),
    ],
)
def test_the_shell_is_offered_commands_and_installed_names(typed, offered):
    words = {"COMP_WORDS": f"fractal {typed}", "COMP_CWORD": str(len(typed.split()))}
    asked = fractal(prog_name="fractal", env=words | {"_FRACTAL_COMPLETE": "complete_bash"})
    assert asked.stdout.split() == offered
