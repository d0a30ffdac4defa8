"""J itself."""

import attrs
import numpy as np

import fractal_engine as fe


@attrs.frozen
class Objective(fe.Estimator):
    """J at the problem's θ. Gives `J`, which is NaN if a rollout diverged, and their count."""

    def estimate(self, problem: fe.Problem, rng: np.random.Generator) -> fe.Estimate:
        rows = yield fe.Returns(problem, seed=fe.draw_seed(rng))
        return fe.Result(J=rows["J"][0], diverged=rows["diverged"][0])
