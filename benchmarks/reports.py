"""How reading and drawing a store grow with its size. docs/reports.md holds the figures.

    python benchmarks/reports.py [studies] [points] [paper]

Without names, all parts run, in about two minutes. Linear growth gives a ratio of 10 at most.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import fractal_engine as fe
from fractal_control import Linear, Logistic, Quadratic
from fractal_estimators import HolderRegression, Lyapunov, Slice

USUAL_STUDIES = 30
USUAL_POINTS = 100_000


def logistic(gamma=0.9):
    return fe.Problem(Logistic(), Linear(), Quadratic(), [3.8], gamma=gamma, horizon=200)


def seconds(function, *arguments):
    started = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - started


def fractal(*arguments):
    command = [sys.executable, "-m", "fractal_engine", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)


WORK = {
    "fe.open": fe.open,
    "fe.open, and read all": lambda path: list(fe.open(path).values()),
    "fractal show": lambda path: fractal("show", path),
    "the first figure, as PNG": lambda path: (
        next(iter(fe.open(path).values())).plot().savefig(path.with_suffix(".png"))
    ),
    "fractal report": lambda path: fractal("report", path),
}


def compare(folder, unit, usual, studies_of):
    sizes = usual, 10 * usual
    paths = [folder / f"{unit}-{size}.h5" for size in sizes]
    for size, path in zip(sizes, paths, strict=True):
        fe.run(fe.Scenario(studies_of(size)), path, progress=False)
    print(f"\n| | {sizes[0]:,} {unit} | {sizes[1]:,} {unit} | Ratio |\n|---|---|---|---|")
    for name, work in WORK.items():
        work(paths[0])  # Imports and font caches are not part of the growth.
        small, large = (seconds(work, path) for path in paths)
        print(f"| {name} | {small:.3f} s | {large:.3f} s | {large / small:.1f} |", flush=True)
    small, large = (path.with_suffix(".html").stat().st_size / 1e6 for path in paths)
    print(f"| the page's size | {small:.2f} MB | {large:.2f} MB | {large / small:.1f} |")


def studies(folder):
    kinds = Slice(), HolderRegression(samples=32), Lyapunov(steps=1000)

    def mixed(count):
        gammas = enumerate(np.linspace(0.5, 0.99, count))
        return {f"study {i}": fe.Study(logistic(g), kinds[i % len(kinds)]) for i, g in gammas}

    compare(folder, "studies", USUAL_STUDIES, mixed)


def points(folder):
    compare(folder, "points", USUAL_POINTS, lambda n: {"J": fe.Study(logistic(), Slice(points=n))})


def paper(folder):
    store = folder / "paper.h5"
    running = seconds(fractal, "run", "paper", "--set", "hopper=false", "-o", store)
    reporting = seconds(fractal, "report", store)
    print(f"\nThe paper without Hopper: {running:.1f} s to run, {reporting:.1f} s to report")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (studies, points, paper)}
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or parts:
            parts[name](Path(scratch))
