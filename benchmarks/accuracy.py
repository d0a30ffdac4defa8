"""The worst error of each compiled function, in ulp, for the table in docs/compiler.md.

The reference is NumPy's long double, which must be wider than float64, as it is on x86-64.
"""

import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from kernels import EXACT, arguments, compiled, ufunc, ulps

ROUNDS, COUNT = 6, 100_000


def errors(name, args):
    found = compiled(ufunc(name), *args)
    if name == "erf":
        return ulps(name, args, found)
    exact = ufunc(name)(*(arg.astype(np.longdouble) for arg in args))
    return abs(found - exact) / np.spacing(abs(exact.astype(float)))


def worst(name):
    """Over the whole range, and then densely around the worst point of a function of one number."""
    if name == "erf":
        return errors(name, arguments(name, 8000)).max()
    args = np.hstack([arguments(name, COUNT, seed) for seed in range(ROUNDS)])
    found = errors(name, args)
    if len(args) > 1:
        return found.max()
    nearby = args[0, found.argmax()] * np.random.default_rng(0).uniform(0.95, 1.05, 5_000_000)
    return max(found.max(), np.nanmax(errors(name, [nearby])))


if __name__ == "__main__":
    if np.finfo(np.longdouble).nmant <= 52:
        sys.exit("this machine's long double is no wider than float64")
    with np.errstate(all="ignore"):
        for function in EXACT:
            print(f"{function:8} {worst(function):.2f}", flush=True)
