"""The Python entry points.

They share these options, none of which changes a result:
    workers: How many cores to use. By default, all.
    ray: "local" starts a private Ray; "auto" or an address joins a cluster. A Ray that the caller
        has already started is used without being named, unless this is False.
    chunk_rows: The rows in each chunk. By default, chunks are sized by their measured cost.
    progress: Whether to show progress on standard error.
"""

import os
import warnings
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from .arrays import Array, real_array
from .errors import InputError, Notice
from .estimator import Estimator, Job, Rounds, Rows
from .problem import Problem, require_instance
from .result import Result
from .rollouts.closed_loop import ClosedLoop
from .rollouts.points import Listed
from .rollouts.returns import Returns
from .scenario import Scenario, Study, seed_number
from .scheduling.driver import Driver, Errand
from .scheduling.local import run_if_small
from .scheduling.progress import Progress
from .scheduling.resources import RayChoice, Resources
from .studies import rounds_of, run_scenario

if TYPE_CHECKING:
    from .store.reader import Store

T = TypeVar("T")


def objective(
    problem: Problem,
    thetas: Any,
    *,
    seed: int = 0,
    workers: int | None = None,
    ray: RayChoice = None,
    chunk_rows: int | None = None,
    progress: bool = False,
) -> Array:
    """J for each row of the (n, p) array `thetas`, as an (n,) array.

    If p is 1, an (n,) array will do. J is NaN where a rollout diverged, and a `Notice` counts those
    rows. `seed` fixes the noise of a stochastic policy.
    """
    require_instance(problem, Problem, "problem")
    resources = Resources(workers, ray, chunk_rows)
    job = Returns(problem, thetas=_listed(thetas, len(problem.theta)), seed=seed_number(seed))
    if not job.rows:
        return np.zeros(0)
    rows = None if resources.on_ray or chunk_rows else run_if_small(job, ClosedLoop.of(problem))
    if rows is None:
        rows = _complete(_one_round(job), resources, progress)
    if diverged := np.count_nonzero(rows["diverged"]):
        message = f"rollouts diverged for {diverged:,} of {job.rows:,} thetas, whose J is NaN"
        warnings.warn(message, Notice, stacklevel=2)
    return rows["J"]


def estimate(
    problem: Problem,
    estimator: Estimator,
    seed: int = 0,
    *,
    workers: int | None = None,
    ray: RayChoice = None,
    chunk_rows: int | None = None,
    progress: bool = False,
) -> Result:
    """Applies one estimator, and keeps nothing on disk.

    Raises `InputError` for bad input, and `PluginError` if a plugin's own code raises.
    """
    study, resources = Study(problem, estimator), Resources(workers, ray, chunk_rows)
    ClosedLoop.of(problem)
    return _complete(rounds_of(study, "", seed_number(seed)), resources, progress)


def run(
    scenario: Scenario | str | os.PathLike[str],
    path: str | os.PathLike[str],
    *,
    workers: int | None = None,
    ray: RayChoice = None,
    chunk_rows: int | None = None,
    progress: bool = True,
) -> "Store":
    """Runs or resumes a scenario, given as such or by its file or name, into the store at `path`.

    Bad input raises `InputError` before any work starts. A study that fails raises nothing: the
    others are stored, a `Notice` names it, and the returned store has its error in `failed`.
    """
    from .scenario_file import ScenarioFile

    resources, file = Resources(workers, ray, chunk_rows), None
    if isinstance(scenario, str | os.PathLike):
        file = ScenarioFile.load(scenario)
        scenario = file.build()
    require_instance(scenario, Scenario, "scenario")
    store = run_scenario(scenario, path, resources, progress=progress, file=file)
    for name, error in store.failed.items():
        warnings.warn(f"study {name!r} failed: {error}", Notice, stacklevel=2)
    return store


def open(path: str | os.PathLike[str]) -> "Store":
    """A store's results by study name. It may be opened while a run is writing to it."""
    from .store.reader import open_store

    return open_store(path)


def _listed(thetas: Any, size: int) -> Listed:
    table = real_array(thetas, "thetas")
    if size == 1 and table.ndim < 2:
        table = table.reshape(-1, 1)
    if table.ndim != 2:
        raise InputError(
            f"thetas must be a 2-D array of shape (n, {size}), not {table.shape}: "
            "for one theta, write [theta]"
        )
    try:
        return Listed(table)
    except InputError as error:
        raise InputError(f"thetas: {error}") from None


def _one_round(job: Job) -> Rounds[Rows]:
    rows: Rows = yield job
    return rows


def _complete(rounds: Rounds[T], resources: Resources, progress: bool) -> T:
    errand = Errand(rounds)
    with resources.executor() as executor, Progress(1, progress) as bar:
        Driver(executor, chunk_rows=resources.chunk_rows, progress=bar).run(
            [errand], lambda _: None
        )
    if errand.error:
        raise errand.error
    value: T = errand.value
    return value
