"""Writes docs/validation.md: `Holder` and the paper's regression on cases of known truth.

python benchmarks/validation.py FILE [SEEDS]
"""

import math
import sys
from collections import Counter
from pathlib import Path

import attrs
import mpmath
import numpy as np

import fractal_engine as fe
from fractal_control import Linear, Logistic, Quadratic
from fractal_estimators import Forecast, Holder, HolderRegression
from verdict_cases import CASES, Case, acrobot

VERDICTS = ("smooth", "fractal", "jumps", "flat", "inconclusive")
# The paper reads its pendulum's k = 1.98 as smooth and names no threshold.
SMOOTH_SLOPE = 1.9


@attrs.frozen
class Answer:
    case: Case
    verdict: str
    alpha: float
    low: float
    high: float

    @property
    def wrong(self):
        return self.verdict not in (self.case.verdict, "inconclusive")

    @property
    def covers(self):
        return self.low <= self.case.alpha <= self.high


def by_holder(case, seed):
    result = fe.estimate(case.build(np.random.default_rng(seed)), Holder(), seed)
    return Answer(case, *(result[name] for name in ("verdict", "alpha", "alpha_low", "alpha_high")))


def by_regression(case, seed):
    """With the least-squares interval that a reader of the paper would give it."""
    result = fe.estimate(case.build(np.random.default_rng(seed)), HolderRegression(), seed)
    if math.isnan(result["slope"]):
        return Answer(case, "inconclusive", math.nan, math.nan, math.nan)
    _, covariance = np.polyfit(np.log10(result["sigma"]), np.log10(result["variance"]), 1, cov=True)
    alpha, margin = result["alpha"], 2.306 * math.sqrt(covariance[0, 0]) / 2
    verdict = "smooth" if result["slope"] >= SMOOTH_SLOPE else "fractal"
    return Answer(case, verdict, alpha, alpha - margin, alpha + margin)


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def confusion(answers):
    counts = Counter((answer.case.verdict, answer.verdict) for answer in answers)
    rows = ([f"**{truth}**", *(counts[truth, said] for said in VERDICTS)] for truth in VERDICTS[:4])
    return table(["Truth \\ verdict", *VERDICTS], rows)


def scores(answers):
    closed = [answer for answer in answers if answer.case.alpha]
    errors = np.nan_to_num([abs(answer.alpha - answer.case.alpha) for answer in closed], nan=np.inf)
    return [
        f"{np.mean([answer.wrong for answer in answers]):.1%}",
        f"{np.mean([answer.verdict == 'inconclusive' for answer in answers]):.1%}",
        f"{np.mean(errors <= 0.02):.1%}",
        f"{np.median(errors):.4f}",
        f"{errors[np.isfinite(errors)].max():.3f}",
        f"{np.mean([answer.covers for answer in closed]):.1%}",
    ]


def tally(answers, case):
    counts = Counter(answer.verdict for answer in answers if answer.case is case)
    return ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common())


def forecast_error(draws=30):
    problems = [acrobot(0.9, np.random.default_rng(seed)) for seed in range(draws)]
    slopes = [
        [fe.estimate(p, e)["slope"] for e in (Forecast(), HolderRegression())] for p in problems
    ]
    return np.abs(np.diff(slopes)).mean()


def logistic_errors():
    """How far J is from the exact sum, in float64 and in extended precision."""
    with mpmath.workdps(400):
        state, weight, exact = mpmath.mpf(0.9), mpmath.mpf(1), 0
        for _ in range(1000):
            action = 3.9 * state
            exact += weight * (state**2 + 0.1 * action**2)
            state, weight = (1 - state) * action, weight * 0.9
    problem = fe.Problem(Logistic(), Linear(), Quadratic(), 3.9, gamma=0.9, horizon=1000)
    jobs = (fe.Returns(problem, extended=extended) for extended in (False, True))
    return [abs(job.run(fe.ClosedLoop.of(problem), 0, 1)["J"][0] - float(exact)) for job in jobs]


def page(seeds):
    runs = [(case, seed) for case in CASES for seed in range(seeds)]
    ours, theirs = ([method(*run) for run in runs] for method in (by_holder, by_regression))
    names = ["Wrong verdicts", "Inconclusive", "α within 0.02 of a closed form"]
    names += ["Median error of α", "Largest error of α", "95% interval covers the closed form"]
    summary = table(
        ["", "`Holder()`", "Plain regression"],
        zip(names, scores(ours), scores(theirs), strict=True),
    )
    cases = table(
        ["Case", "Truth", "Known by", "`Holder()`", "Plain regression"],
        ([c.name, c.verdict, c.why, tally(ours, c), tally(theirs, c)] for c in CASES),
    )
    double, extended = logistic_errors()
    return f"""# Validation

`make validate` writes this page. It runs `Holder()` with its default settings on {len(CASES)}
problems whose truth is known independently (`benchmarks/verdict_cases.py`), with {seeds} seeds
each. A seed draws the problem, where the truth allows that, and the samples. The
[rules](verdicts.md) were developed on these kinds of case, so expect less on kinds not here.

Beside it stands the paper's regression, `HolderRegression()`: σ from 1e-12 to 1e-3 and 256
samples. It is read as smooth where k ≥ {SMOOTH_SLOPE}, as fractal below, and as inconclusive where
it gives no slope. Its interval is that of least squares.

{summary}

## `Holder()`

{confusion(ours)}

## The plain regression

{confusion(theirs)}

## Each case

{cases}

## The forecast

Over 30 draws of θ on the acrobot at γ = 0.9, the slope of `Forecast()` is within
{forecast_error():.3f} of the sampled k on average. It takes 16 tangents along one trajectory, where
the sampling takes 2,560 rollouts.

## Extended precision

For the logistic map at θ = 3.9 and γ = 0.9, over 1,000 terms, J misses a 400-digit sum by
{double:.1e} in float64, and by {extended:.1e} in extended precision.
"""


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(page(int(sys.argv[2]) if sys.argv[2:] else 20), encoding="utf-8")
