"""Installs packages into a folder, with no network and no change to the environment."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def environment(*sites):
    """With these folders on Python's path, and this Python's commands first on the shell's."""
    commands = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sites)), "PATH": commands}


def python(*arguments, folder=None, site=""):
    """The standard output of a Python that must succeed."""
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=folder,
        env=environment(site),
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(site, *sources):
    offline = "--no-deps", "--no-index", "--no-build-isolation", "--no-compile", "--no-cache-dir"
    python("-m", "pip", "install", *offline, "--target", site, *sources)
