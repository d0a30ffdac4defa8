"""Runs studies, in memory or into a store."""

import datetime
import hashlib
import inspect
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .errors import InputError, PluginError
from .estimator import Estimate
from .fingerprint import fingerprint, package_stamp
from .result import Result
from .rollouts.closed_loop import ClosedLoop
from .scenario import Scenario, Study
from .scheduling.driver import Driver, Errand
from .scheduling.progress import Progress
from .scheduling.resources import Resources
from .scheduling.work import jobs_in
from .settings import settings_of

if TYPE_CHECKING:
    from .scenario_file import ScenarioFile
    from .store.catalogue import Run
    from .store.reader import Store


def study_rng(seed: int, name: str) -> np.random.Generator:
    """A generator that depends on the seed and the study's name alone."""
    digest = hashlib.sha256(f"{seed} {name}".encode(errors="surrogatepass")).digest()
    return np.random.default_rng(int.from_bytes(digest))


def rounds_of(study: Study, name: str, seed: int) -> Estimate:
    """The estimator's rounds, from the start, ending in a result with its name and settings."""
    estimator, settings = type(study.estimator).__name__, settings_of(study, seed)
    rounds = study.estimator.estimate(study.problem, study_rng(seed, name))
    # An estimator that needs no rollout has no `yield`, and so is a plain function.
    result = (yield from rounds) if inspect.isgenerator(rounds) else rounds
    if not isinstance(result, Result):
        raise PluginError(f"{estimator}.estimate must return an fe.Result, not {result!r:.80}")
    for names in result.headline, tuple(result.axes), *result.axes.values():
        if not isinstance(names, tuple | list) or not all(isinstance(n, str) for n in names):
            raise PluginError(
                f"{estimator}'s headline and axes take tuples of names, not {names!r}"
            )
    return result.labelled(name=name, settings=settings)


def run_scenario(
    scenario: Scenario,
    path: str | os.PathLike[str],
    resources: Resources,
    *,
    progress: bool = True,
    file: "ScenarioFile | None" = None,
    arguments: Mapping[str, Any] | None = None,
) -> "Store":
    """Runs what the store lacks, and returns the store. Failed studies are in its `failed`.

    `file` and `arguments` say where the scenario came from, and are only recorded.
    """
    from .store.reader import open_store
    from .store.writer import writing

    seed, studies = scenario.seed, scenario.studies
    engine = package_stamp("fractal_engine")
    plan = {name: fingerprint((engine, seed, name, study)) for name, study in studies.items()}
    with writing(Path(path).expanduser().resolve()) as writer:
        if writer.is_up_to_date(plan):
            return open_store(path)
        names = [name for name, key in plan.items() if not writer.has(key)]
        for name in names:
            _check(studies[name], name, seed)
        errands = (Errand(rounds_of(studies[name], name, seed), plan[name]) for name in names)

        def record(errand: Errand) -> None:
            if errand.error is None:
                writer.add_result(errand.key, errand.value)
            else:
                writer.add_error(errand.key, str(errand.error))

        with resources.executor() as executor, Progress(len(names), progress) as bar:
            writer.begin(_describe_run(seed, file, arguments or {}), plan)
            driver = Driver(executor, chunk_rows=resources.chunk_rows, journal=writer, progress=bar)
            driver.run(errands, record)
        writer.publish()
        return open_store(path)


def _check(study: Study, name: str, seed: int) -> None:
    """Finds bad input before any work starts, in the problem and in the first round of jobs."""
    try:
        ClosedLoop.of(study.problem)
        rounds = study.estimator.estimate(study.problem, study_rng(seed, name))
        jobs_in(next(rounds, []))
    except InputError as error:
        raise InputError(f"study {name!r}: {error}") from error
    except (Exception, SystemExit):
        return  # The study fails in its turn, and the others are stored.


def _describe_run(seed: int, file: "ScenarioFile | None", arguments: Mapping[str, Any]) -> "Run":
    from .packages import versions_in_use
    from .scenario_file import running_script, sources_beside
    from .store.catalogue import Run

    path = file.path if file else running_script()
    return Run(
        started=datetime.datetime.now(datetime.UTC).isoformat(),
        seed=seed,
        file=path.name if path else "",
        sources=file.sources if file else sources_beside(path) if path else {},
        arguments=json.loads(json.dumps(dict(arguments), default=repr, skipkeys=True)),
        versions=versions_in_use(),
    )
