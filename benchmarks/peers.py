"""The same rollouts in each peer library, on every core.

Each function takes a workload's equations and its start, and gives several ways to compute J for an
(n, p) array of θ, which differ in their batch size or unrolling. The fastest counts.
"""

import ctypes
import functools
import math
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from harness import CORES, load_jax, on_cores
from workloads import GAMMA, HORIZON

# By default Inductor copies a value's expression into each use, which takes it many minutes here.
_INDUCTOR = {"realize_opcount_threshold": 1, "realize_reads_threshold": 1, "max_fusion_size": 2000}


def functions_of(library, jit=lambda function: function, **others):
    named = {name: getattr(library, name, None) for name in ("sin", "cos", "tanh", "clip")}
    return SimpleNamespace(jit=jit, **named | others)


def batched(function, batches):
    return [functools.partial(on_cores, function, batch=batch) for batch in batches]


def with_numpy(equations, start):
    step = equations(functions_of(np))

    def rollouts(_, thetas):
        theta, total, weight = thetas.T.copy(), np.zeros(len(thetas)), 1.0
        state = tuple(np.full(len(thetas), value) for value in start)
        for _ in range(HORIZON):
            state, cost = step(theta, state)
            total += weight * cost
            weight *= GAMMA
        return total

    return batched(rollouts, [16384])


def with_jax(equations, start):
    jax = load_jax()
    step = equations(functions_of(jax.numpy))

    def variant(unroll):
        @jax.jit
        def scan(theta):
            def body(carry, weight):
                state, cost = step(theta, carry[0])
                return (state, carry[1] + weight * cost), None

            zeros = jax.numpy.zeros(theta.shape[1])
            first = tuple(zeros + value for value in start), zeros
            return jax.lax.scan(body, first, GAMMA ** np.arange(HORIZON), unroll=unroll)[0][1]

        return lambda core, thetas: np.asarray(scan(jax.device_put(thetas.T, jax.devices()[core])))

    return [way for unroll in (1, 4) for way in batched(variant(unroll), [512, 4096])]


def with_numba(equations, start):
    import numba

    jit = numba.njit(fastmath=True, inline="always", error_model="numpy")
    step = jit(
        equations(functions_of(math, jit, clip=jit(lambda x, low, high: min(max(x, low), high))))
    )
    size = len(start)

    @numba.njit(fastmath=True, nogil=True, error_model="numpy")
    def one_by_one(thetas):
        totals = np.empty(len(thetas))
        for row in range(len(thetas)):
            theta, state, total, weight = thetas[row], start, 0.0, 1.0
            for _ in range(HORIZON):
                state, cost = step(theta, state)
                total += weight * cost
                weight *= GAMMA
            totals[row] = total
        return totals

    # With time outermost, LLVM can vectorise across rollouts, where no call to libm is in the way.
    @numba.njit(fastmath=True, nogil=True, error_model="numpy")
    def side_by_side(thetas):
        theta, totals, weight = thetas[:, 0].copy(), np.zeros(len(thetas)), 1.0
        states = np.full(len(thetas), start[0])
        for _ in range(HORIZON):
            for row in range(len(thetas)):
                (states[row],), cost = step((theta[row],), (states[row],))
                totals[row] += weight * cost
            weight *= GAMMA
        return totals

    loop = side_by_side if size == 1 else one_by_one
    return batched(lambda _, thetas: loop(thetas), [1024])


def with_torch(equations, start):
    import torch

    torch.set_num_threads(CORES)
    step = equations(functions_of(torch))

    def variant(unroll):
        @torch.compile(dynamic=False, options=_INDUCTOR)
        def steps(theta, state, total, weights):
            for index in range(unroll):
                state, cost = step(theta, state)
                total = total + weights[index] * cost
            return state, total

        weights = torch.from_numpy(GAMMA ** np.arange(HORIZON)).reshape(-1, unroll).unbind()

        @torch.no_grad()
        def rollouts(thetas):
            theta, total = torch.from_numpy(thetas.T.copy()), torch.zeros(len(thetas), dtype=float)
            state = tuple(total + value for value in start)
            for some in weights:
                state, total = steps(theta, state, total, some)
            return total.numpy()

        return rollouts

    return [variant(20 if len(start) == 1 else 2)]


def with_c(name):
    """rollouts.c, compiled for this processor, with glibc's vector sin, cos and tanh."""
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "rollouts.so")
        flags = ["-O3", "-march=native", "-ffast-math", "-fopenmp-simd", "-fPIC"]
        source, compiled = Path(__file__).with_name("rollouts.c"), library.with_suffix(".o")
        subprocess.run(["cc", *flags, "-c", source, "-o", compiled], check=True)
        # Linked without -ffast-math, which would change the whole process's handling of subnormals.
        subprocess.run(["cc", "-shared", compiled, "-o", library, "-lmvec", "-lm"], check=True)
        function = getattr(ctypes.CDLL(library), name)
    function.argtypes = [ctypes.c_void_p] * 2 + [ctypes.c_long] * 2 + [ctypes.c_double]

    def rollouts(_, thetas):
        totals = np.empty(len(thetas))
        function(thetas.ctypes.data, totals.ctypes.data, len(thetas), HORIZON, GAMMA)
        return totals

    return batched(rollouts, [1024])


PYTHON_PEERS = {
    "NumPy": with_numpy,
    "JAX": with_jax,
    "Numba": with_numba,
    "torch.compile": with_torch,
}
