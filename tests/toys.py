"""Small plugins whose answers are known, for the tests of the driver, the store and the commands.

Jobs tell what they did through files, which works from any thread, process or node.
"""

import os
import signal
import subprocess
import sys
import textwrap
import threading
import time
from pathlib import Path

import attrs
import numpy as np

import fractal_engine as fe

TESTS = Path(__file__).parent


@attrs.frozen
class Growth(fe.System):
    scale: float = 1.0

    def step(self, state, action):
        return self.scale * action * state * (1 - state)


@attrs.frozen
class Constant(fe.Policy):
    def act(self, theta, observation):
        return theta


@attrs.frozen
class Height(fe.Cost):
    def __call__(self, state, action, next_state):
        return state[0]


def problem(**changes):
    """The logistic map. Compiled, its jobs go to threads; otherwise to processes."""
    base = fe.Problem(Growth(), Constant(), Height(), [3.9], [0.3], gamma=1.0, horizon=40)
    return base.replace(**changes)


def plain_return(rate, horizon=40):
    state, total = 0.3, 0.0
    for _ in range(horizon):
        total, state = total + state, rate * state * (1 - state)
    return total


@attrs.frozen
class Zoom(fe.Estimator):
    """Each round samples J around the best θ of the last, so a wrong bit anywhere spreads."""

    samples: int = 70
    rounds: int = 3

    def estimate(self, problem, rng):
        centre = problem.theta[0]
        for level in range(self.rounds):
            theta = np.sort(centre + 0.1 ** (level + 2) * rng.uniform(-1, 1, self.samples))
            rows = yield fe.Returns(problem, thetas=fe.Listed(theta[:, None]))
            centre = theta[rows["J"].argmin()]
        result = fe.Result(best=centre, theta=theta, J=rows["J"])
        return result.labelled(axes={"J": ("theta",)})


@attrs.frozen(eq=False)
class Squares(fe.Job):
    """Row i holds i². Each chunk adds a line to `folder/log`, and obeys the files in `folder`.

    From row `trap` on: `hold` blocks, `fail` raises, `crash` kills the process, and `crash-once`
    does so a single time.
    """

    count: int
    folder: str = ""
    trap: int = 0
    seconds_per_row: float = 0.0

    @property
    def rows(self):
        return self.count

    def run(self, loop, first, stop):
        time.sleep(self.seconds_per_row * (stop - first))
        if self.folder:
            if stop > self.trap:
                self.obey(Path(self.folder))
            with Path(self.folder, "log").open("a") as log:
                print(first, stop, os.getpid(), threading.get_ident(), id(loop), file=log)
        return {"square": np.arange(first, stop) ** 2}

    def obey(self, folder):
        while (folder / "hold").exists():
            (folder / f"held-{os.getpid()}-{os.getppid()}").write_text(str(Path.home()))
            time.sleep(0.02)
        if (folder / "fail").exists():
            raise ArithmeticError("told to fail")
        try:
            (folder / "crash-once").unlink()
        except FileNotFoundError:
            if not (folder / "crash").exists():
                return
        os.kill(os.getpid(), signal.SIGKILL)


@attrs.frozen
class Count(fe.Estimator):
    count: int = 10
    folder: str = attrs.field(default="", converter=str)
    trap: int = 0
    seconds_per_row: float = 0.0

    def estimate(self, problem, rng):
        rows = yield Squares(problem, self.count, self.folder, self.trap, self.seconds_per_row)
        return fe.Result(total=rows["square"].sum(), square=rows["square"], draw=rng.random())


@attrs.frozen
class Fixed(fe.Estimator):
    result: fe.Result

    def estimate(self, problem, rng):
        return self.result


def scenario_of(seed=0, **estimators):
    studies = {name: fe.Study(problem(), estimator) for name, estimator in estimators.items()}
    return fe.Scenario(studies, seed=seed)


def chunks_run(folder):
    """(first, stop, process, thread, loop) for each chunk since the last call."""
    log = Path(folder, "log")
    lines = log.read_text().splitlines() if log.exists() else []
    log.unlink(missing_ok=True)
    return [tuple(map(int, line.split())) for line in lines]


def rows_run(folder):
    return sorted(row for first, stop, *_ in chunks_run(folder) for row in range(first, stop))


def bits(results):
    """A store's contents, in a form that is equal only if every bit is."""
    return {
        name: {
            key: (np.asarray(value).dtype.str, np.shape(value), np.asarray(value).tobytes())
            for key, value in result.items()
        }
        for name, result in results.items()
    }


def write_scenario(folder, body, name="study.py"):
    """A scenario file with a copy of this module as its sibling."""
    folder.mkdir(exist_ok=True)
    (folder / "kit.py").write_bytes(Path(__file__).read_bytes())
    header = "import attrs\nimport numpy as np\nimport fractal_engine as fe\nfrom kit import *\n"
    (folder / name).write_text(header + textwrap.dedent(body), encoding="utf-8")
    return folder / name


def start_fractal(*arguments, before=(), **options):
    """The real command, in a process group of its own, as a shell would start it."""
    command = [*before, sys.executable, "-m", "fractal_engine", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, start_new_session=True, **pipes | options)


def wait_until(condition, process=None, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert process is None or process.poll() is None, process.communicate()
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


def install(folder, package, source, version="1.0"):
    """Makes `folder`, once it is on the path, hold an installed plugin package."""
    metadata = folder / f"{package}-{version}.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text(f"Name: {package}\nVersion: {version}\n")
    (metadata / "entry_points.txt").write_text(f"[fractal_engine]\nplugin = {package}\n")
    (folder / f"{package}.py").write_text("import fractal_engine as fe\n" + textwrap.dedent(source))
