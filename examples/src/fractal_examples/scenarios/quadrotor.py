"""A quadrotor that linear feedback brings to rest at the origin."""

from fractal_examples import PlanarQuadrotor

import fractal_engine as fe
from fractal_control import Linear, Quadratic
from fractal_estimators import Holder, Lyapunov

# Both rotors hold the height. Their difference tilts the body towards x = 0.
LEFT = (-0.1, -1.0, 0.6, -0.14, -1.0, 0.12)
RIGHT = (0.1, -1.0, -0.6, 0.14, -1.0, -0.12)


def scenario(seed: int = 0, gamma: float = 0.99) -> fe.Scenario:
    problem = fe.Problem(
        PlanarQuadrotor(), Linear(6, 2), Quadratic(1, 0.01), LEFT + RIGHT, gamma=gamma, horizon=1000
    )
    studies = {"roughness": fe.Study(problem, Holder()), "chaos": fe.Study(problem, Lyapunov())}
    return fe.Scenario(studies, seed=seed)
