"""No result depends on how its rows are cut up, or on the width of the vectors."""

import numpy as np
import pytest

import fractal_engine as fe
import fractal_estimators as est
from known_systems import Follower, regulator

NOISY = regulator(0.9, start=[[1.0], [0.2], [-3.0]], system=Follower(limit=1.2), paths=3)


@pytest.mark.parametrize(
    ("problem", "estimator"),
    [
        (NOISY, est.PolicyGradient(40)),
        (NOISY, est.PathwiseGradient()),
        (NOISY, est.Slice(along=est.PolicyGradient(8), points=9, shared_noise=False)),
        (NOISY, est.Trajectory()),
        (NOISY, est.LyapunovSweep([0.5, 0.9, 1.1, 2.0])),
        (NOISY, est.GrowthCurve(method="twins")),
        (NOISY, est.StochasticLyapunov(population=5, method="twins")),
        (NOISY, est.Uncertainty(samples=5)),
        (NOISY.replace(paths=0), est.PerformanceDifference([1.05])),
    ],
    ids=lambda value: type(value).__name__,
)
def test_same_bits(problem, estimator):
    whole = fe.estimate(problem, estimator, workers=1)
    for rows in 1, 7:
        with fe.vector_width(2):
            cut = fe.estimate(problem, estimator, workers=2, chunk_rows=rows)
        np.testing.assert_equal(dict(cut), dict(whole))
