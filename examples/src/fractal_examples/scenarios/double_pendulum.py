"""A double pendulum that falls and tumbles under an untrained network, at two discounts."""

import attrs
import numpy as np
from fractal_examples import CartDoublePendulum

import fractal_engine as fe
from fractal_control import MLP
from fractal_estimators import Holder, Lyapunov


@attrs.frozen
class Droop(fe.Cost):
    """How far the rods are from upright."""

    def __call__(self, state: fe.Array, action: fe.Array, next_state: fe.Array) -> object:
        return np.sum(1 - np.cos(state[1:3]))


def scenario(seed: int = 0, gammas: tuple[float, ...] = (0.9, 0.99)) -> fe.Scenario:
    policy = MLP((8, 8, 1))
    theta = np.random.default_rng(seed).normal(0, 0.05, policy.size)
    problem = fe.Problem(CartDoublePendulum(), policy, Droop(), theta, horizon=2000)
    studies = {f"γ = {gamma}": fe.Study(problem.replace(gamma=gamma), Holder()) for gamma in gammas}
    return fe.Scenario(studies | {"chaos": fe.Study(problem, Lyapunov(2000))}, seed=seed)
