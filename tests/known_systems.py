"""Small problems whose exponents, values and gradients have closed forms."""

import attrs
import numpy as np

import fractal_engine as fe
from fractal_control import (
    MLP,
    Absolute,
    Acrobot,
    Cosine,
    Gaussian,
    Idle,
    Linear,
    Logistic,
    Pendulum,
    Quadratic,
    Weierstrass,
)


@attrs.frozen
class Follower(fe.System):
    """s' = a. Under a linear policy it is any linear map. It ends once s passes `limit`."""

    dt: float | None = None
    limit: float = np.inf

    def step(self, state, action):
        return action

    def done(self, state):
        return state[0] > self.limit


@attrs.frozen
class Multiplier(fe.Policy):
    """a = ξs, with ξ uniform between θ[0] and θ[1]."""

    def act(self, theta, observation):
        return theta.mean() * observation

    def sample(self, theta, observation, noise):
        return (theta[0] + (theta[1] - theta[0]) * noise.uniform(1)) * observation


def linear(matrix, start=1.0, system=None, **settings):
    """s' = matrix · s, at a cost of Σ |s_i|."""
    theta = np.ravel(matrix)
    return fe.Problem(system or Follower(), Linear(), Absolute(), theta, start, **settings)


def regulator(theta=0.6, std=0.3, start=1.0, system=None, **settings):
    """s' = a with a ~ N(θs, std²), at a cost of s² + 0.1a²."""
    policy, settings = Gaussian(Linear(), std), {"gamma": 0.9, "horizon": 40} | settings
    return fe.Problem(system or Follower(), policy, Quadratic(), [theta], start, **settings)


def regulator_value(theta, std=0.3, start=1.0, gamma=0.9, horizon=40):
    """Its J, from the recursion for E s². A complex θ gives the derivative."""
    total, square = 0.0, start**2
    for step in range(horizon):
        following = theta**2 * square + std**2
        total, square = total + gamma**step * (square + 0.1 * following), following
    return total


def regulator_gradient(theta=0.6, **settings):
    return regulator_value(theta + 1e-30j, **settings).imag / 1e-30


def logistic(theta=3.9, **settings):
    settings = {"gamma": 0.9, "horizon": 1000} | settings
    return fe.Problem(Logistic(), Linear(), Quadratic(), [theta], **settings)


def free(system, **settings):
    return fe.Problem(system, Idle(), Quadratic(), (), **settings)


def weierstrass(gamma=0.6, base=7, **settings):
    return fe.Problem(Weierstrass(base), Idle(), Cosine(), (), gamma=gamma, **settings)


def _network(system, cost, sizes, seed, settings):
    policy = MLP(sizes)
    theta = np.random.default_rng(seed).normal(0, 0.05, policy.size)
    return fe.Problem(system, policy, cost, theta, **{"gamma": 0.9} | settings)


def pendulum(seed=0, **settings):
    return _network(Pendulum(), Quadratic((1, 0.1), 0.001), (2, 8, 1), seed, settings)


def acrobot(seed=0, **settings):
    return _network(Acrobot(), Quadratic((1, 1, 0.1, 0.1), 0.005), (4, 8, 1), seed, settings)
