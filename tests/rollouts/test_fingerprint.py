"""A fingerprint is the same in every process, and changes with all that could change a result."""

import os
import subprocess
import sys

import numpy as np
import pytest

import fractal_engine as fe
from fractal_control import Absolute, Idle
from fractal_engine.fingerprint import fingerprint
from fractal_engine.watch import watched_fingerprint

SOURCE = """
import dataclasses, enum, functools, math
import attrs, numpy as np
import fractal_engine as fe

GAIN, NAMES, TABLE = 2.0, {"a", "b", "c"}, {"k": np.arange(3000.0)}

class Mode(enum.Enum):
    ON = 11

@functools.cache
def helper(x, scale=12, *, shift=13):
    return math.sin(x) * scale + shift + ("a" in {"a", "z"})

def closure(level):
    return lambda x: x + level

class Scaled:
    def __init__(self, function):
        functools.update_wrapper(self, function)
        self.factor = 22

    def __call__(self, x):
        return self.factor * self.__wrapped__(x)

@dataclasses.dataclass(frozen=True)
class Settings:
    mass: float = 14

class Base(fe.System):
    LIMIT = 15

    @property
    def bound(self):
        return 16

    @classmethod
    def tool(cls):
        return 17

@attrs.frozen
class Plant(Base):
    settings: Settings = Settings()
    extras: tuple = (closure(18), functools.partial(max, 19), np.tanh, Mode.ON, Scaled(abs))
    weights: np.ndarray = np.array([0.0, 1.0])

    @functools.cached_property
    def inverse(self):
        return 21

    def step(self, state, action):
        return [helper(x) * GAIN - len(NAMES) + TABLE["k"][0] for x in state]

plant = Plant()
"""


def digest(source):
    namespace = {"__name__": __name__}
    exec(source, namespace)
    return fingerprint(namespace["plant"])


def test_equal_in_other_processes_and_folders(tmp_path):
    printed = set()
    for seed in "12":
        script = tmp_path / f"plant{seed}.py"
        script.write_text(
            f"# {seed}\n" * int(seed)
            + f"{SOURCE}\nfrom fractal_engine.fingerprint import fingerprint\n"
            + "from fractal_control import *\nprint(fingerprint((plant, Acrobot(), MLP())))"
        )
        environment = os.environ | {"PYTHONHASHSEED": seed}
        printed.add(subprocess.check_output([sys.executable, script], env=environment))
    assert len(printed) == 1


def test_comments_and_unused_code_do_not_count():
    assert digest(SOURCE) == digest(f"# A comment.\n\nUNUSED = 1\n{SOURCE}")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *((str(number), "99") for number in [*range(11, 20), 21, 22]),
        ("2.0", "2.0000000000000004"),
        ('"c"', '"d"'),
        ("3000.0)", "3000.0) + (np.arange(3000) == 1500)"),
        ("math.sin", "math.cos"),
        ("np.tanh", "np.sinh"),
        ("GAIN - len", "GAIN + len"),
        ("[0.0, 1.0]", "[-0.0, 1.0]"),
        ("[0.0, 1.0]", "[[0.0, 1.0]]"),
    ],
)
def test_changes_with_what_matters(old, new):
    assert SOURCE.count(old) == 1
    assert digest(SOURCE.replace(old, new)) != digest(SOURCE)


def test_follows_a_relative_import_inside_a_function(tmp_path, monkeypatch):
    package = tmp_path / "late_rig"
    package.mkdir()
    (package / "__init__.py").write_text("def step():\n    from .parts import K\n    return K\n")
    (package / "parts.py").write_text("K = 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    rig = __import__("late_rig")
    before = fingerprint(rig.step)
    assert rig.step() == 1
    assert fingerprint(rig.step) == before
    rig.parts.K = 2
    assert fingerprint(rig.step) != before


WATCHED = """
import attrs, numpy as np
GAIN, TABLE = 2.0, np.ones(3)

def scale(x, by=1.0):
    return x * by * GAIN * TABLE[0]

@attrs.define
class Part:
    weights: list
    def step(self, x):
        return scale(x) * self.weights[0]

part = Part([1.0])
"""


@pytest.mark.parametrize(
    "change",
    [
        "GAIN = 3.0",
        "TABLE[0] = 2",
        "part.weights[0] = 2.0",
        "part.weights = [2.0]",
        "scale.__defaults__ = (2.0,)",
        "scale = lambda x: x",
        "Part.step = lambda self, x: x",
        "Part.done = lambda self, x: True",
    ],
)
def test_a_watched_fingerprint_notices_a_later_change(change):
    module = {"__name__": "__main__"}
    exec(WATCHED, module)
    before = watched_fingerprint(module["part"])
    assert watched_fingerprint(module["part"]) == before
    exec(change, module)
    assert watched_fingerprint(module["part"]) != before


def test_a_late_import_that_fails_is_left_to_the_function(tmp_path, monkeypatch):
    (tmp_path / "broken_rig.py").write_text("raise RuntimeError('no display')")
    monkeypatch.syspath_prepend(tmp_path)

    def draw():
        import broken_rig

        return broken_rig

    before = fingerprint(draw)
    (tmp_path / "broken_rig.py").write_text("K = 1")
    assert fingerprint(draw) != before


def test_classes_that_a_call_makes_are_told_apart():
    def value(gain):
        kind = type("Made", (fe.System,), {"step": lambda self, state, action: gain * state})
        problem = fe.Problem(kind(), Idle(), Absolute(), (), start=1, gamma=1, horizon=2)
        return fe.objective(problem, [problem.theta])[0]

    assert (value(2), value(3)) == (3, 4)


def test_functions_that_a_library_makes_differ_by_their_defaults():
    library = {"__name__": "os"}
    exec(compile("def make(k): return lambda x, k=k: k * x", os.__file__, "exec"), library)
    assert fingerprint(library["make"](2)) == fingerprint(library["make"](2))
    assert fingerprint(library["make"](2)) != fingerprint(library["make"](3))


@pytest.mark.parametrize(
    "make", [lambda k: np.frompyfunc(lambda x: k * x, 1, 1), lambda k: np.zeros(1, [(k, float)])]
)
def test_what_numpy_keeps_out_of_sight_counts(make):
    assert fingerprint(make("a")) == fingerprint(make("a")) != fingerprint(make("b"))
