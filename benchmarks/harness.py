"""What the benchmarks share: a row of the table, and fair timing."""

import os
import resource
import time
from concurrent.futures import ThreadPoolExecutor

import attrs
import numpy as np

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


@attrs.frozen
class Row:
    """One comparison. `rates` has each peer's rate, and `ours` the engine's, in `unit`.

    `memory` is the process's peak in MB after the engine's first run, before any peer is loaded.
    """

    work: str
    ours: float
    rates: dict[str, float]
    target: float
    memory: float
    unit: str = "M steps/s"

    @property
    def peer(self):
        return max(self.rates, key=self.rates.get)

    @property
    def ratio(self):
        return self.ours / self.rates[self.peer]


def peak_memory():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def seconds(call):
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def best_seconds(call, patience=1.5):
    """The least of at least three timings, or of two if they are long, after one to warm up."""
    call()
    times = [seconds(call), seconds(call)]
    while sum(times) < patience or (len(times) < 3 and sum(times) < 10):
        times.append(seconds(call))
    return min(times)


def on_cores(function, rows, batch):
    """`function(core, rows)` on batches of rows, shared among one thread per core."""

    def share(core):
        mine = np.array_split(rows, CORES)[core]
        return [function(core, mine[at : at + batch]) for at in range(0, len(mine), batch)]

    with ThreadPoolExecutor(CORES) as pool:
        return np.concatenate([part for parts in pool.map(share, range(CORES)) for part in parts])


def load_jax():
    """In float64, with one device per core, which is how JAX uses them all on small operations."""
    import jax

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_num_cpu_devices", CORES)
    return jax
