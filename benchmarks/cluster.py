"""What the driver, the store and Ray cost. docs/cluster.md holds the figures.

    python benchmarks/cluster.py [calls] [rate] [tasks] [rollouts] [studies]

Without names, all parts run, in about five minutes. Ray is a private one, on loopback.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import attrs
import numpy as np

import fractal_engine as fe
from fractal_control import MLP, Pendulum, Quadratic
from fractal_engine.scheduling.cluster import Cluster, connected
from fractal_engine.scheduling.local import core_count

JOB_SECONDS = 60


def pendulum(horizon, seed=0):
    policy = MLP(sizes=(2, 8, 1), bias=False)
    theta = np.random.default_rng(seed).normal(0, 0.5, policy.size)
    cost = Quadratic(state=(1, 0.1), action=0.001)
    return fe.Problem(Pendulum(), policy, cost, theta, horizon=horizon)


@attrs.frozen
class Samples(fe.Estimator):
    """J at `count` points around θ, all of which are stored."""

    count: int

    def estimate(self, problem, rng):
        cloud = fe.Cloud(problem.theta, [0.01], range(self.count), seed=fe.draw_seed(rng))
        rows = yield fe.Returns(problem, thetas=cloud)
        return fe.Result(mean=rows["J"].mean(), J=rows["J"])


def timed_run(studies, **options):
    """The seconds that a run into a new store takes, and the first study's samples."""
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        store = fe.run(fe.Scenario(studies), Path(folder, "out.h5"), progress=False, **options)
        seconds = time.perf_counter() - began
        assert len(store) == len(studies)
        return seconds, store[next(iter(store))]["J"]


def best_of(call, number):
    call()
    return min(timeit.repeat(call, number=number, repeat=7)) / number


def calls():
    problem = pendulum(1)
    loop, job = fe.ClosedLoop.of(problem), fe.Returns(problem)
    whole = best_of(lambda: fe.objective(problem, problem.theta[None]), 200)
    inside = best_of(lambda: job.run(loop, 0, 1), 200)
    print(
        f"fe.objective, one θ, one step: {whole * 1e6:.0f} µs, {inside * 1e6:.0f} of it in the job"
    )
    problem = pendulum(1000)
    for rows in 1_000, 10_000, 100_000:
        thetas = np.tile(problem.theta, (rows, 1))
        one, every = (
            best_of(lambda t=thetas, w=workers: fe.objective(problem, t, workers=w), 1)
            for workers in (1, None)
        )
        print(f"fe.objective, {one * 1e3:.0f} ms on one core: {one / every:.2f}x on {core_count()}")


def rate():
    problem, trial = pendulum(10_000), 250_000
    timed_run({"warm": fe.Study(problem, Samples(64))})
    seconds, _ = timed_run({"trial": fe.Study(problem, Samples(trial))})
    studies = {"long": fe.Study(problem, Samples(int(trial * JOB_SECONDS / seconds)))}
    local, expected = timed_run(studies)
    began = time.perf_counter()
    with connected("local", None):
        running, samples = timed_run(studies)
    whole = time.perf_counter() - began
    assert samples.tobytes() == expected.tobytes()
    print(
        f"One job: {local:.1f} s locally, {running:.1f} s on Ray: {local / running:.0%} of the rate"
    )
    print(f"  with a private Ray's start and stop ({whole - running:.1f} s): {local / whole:.0%}")


def tasks():
    count, rows = 3_000, 32
    studies = {"tasks": fe.Study(pendulum(1), Samples(count * rows))}
    with connected("local", None):
        timed_run({"warm": fe.Study(pendulum(1), Samples(640))}, chunk_rows=rows)
        began = time.process_time()
        timed_run(studies, chunk_rows=rows)
        each = (time.process_time() - began) / count
    print(
        f"One Ray task: {each * 1e3:.2f} ms of the driver's CPU, so with tasks of "
        f"{Cluster.longest_task:g} s one driver feeds {Cluster.longest_task / each:,.0f} cores"
    )


def _measure(studies, rows, ray):
    scenario = {f"s{n}": fe.Study(pendulum(200, seed=n), Samples(rows)) for n in range(studies)}
    if ray:
        with connected("local", None):
            seconds, _ = timed_run(scenario)
    else:
        seconds, _ = timed_run(scenario)
    unit = 1 if sys.platform == "darwin" else 1024
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def growth(sizes):
    """Each size runs in a new process, whose peak memory is then that size's."""
    for ray in False, True:
        for studies, rows in sizes:
            with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as process:
                seconds, peak = process.submit(_measure, studies, rows, ray).result()
            print(
                f"{studies:,} x {rows:,} rollouts, {'on Ray' if ray else 'locally'}: "
                f"{seconds:.1f} s, driver {peak / 1e6:.0f} MB"
            )


PARTS = {
    "calls": calls,
    "rate": rate,
    "tasks": tasks,
    "rollouts": lambda: growth([(1, 1_000_000), (1, 10_000_000)]),
    "studies": lambda: growth([(1_000, 64), (10_000, 64)]),
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
