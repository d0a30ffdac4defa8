"""A fingerprint is the same in every process, and changes with all that could change a result."""

import os
import subprocess
import sys

import pytest

from fractal_engine.fingerprint import fingerprint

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
