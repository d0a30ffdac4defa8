import attrs
import numpy as np
import pytest
from scipy import stats

import fractal_engine as fe
from fractal_control import Absolute, Gaussian, Idle, Linear, Quadratic, Uniform
from fractal_estimators import Trajectory
from known_systems import Follower, regulator, regulator_value


def test_gaussian_actions_have_their_distribution():
    problem = fe.Problem(Follower(), Gaussian(Idle(2), (0.1, 3.0)), Absolute(), (), (0, 0))
    actions = fe.estimate(problem, Trajectory(steps=5000))["action"][0]
    for column, std in zip(actions.T, (0.1, 3.0), strict=True):
        assert stats.kstest(column, "norm", (0, std)).pvalue > 0.001
    assert abs(np.corrcoef(actions.T)[0, 1]) < 0.05


def test_log_density_is_the_normal_one_up_to_a_constant():
    policy, seen = Gaussian(Linear(1, 2), (0.5, 2.0)), np.array([1.5])
    cases = np.random.default_rng(0).normal(size=(5, 2, 2))
    gaps = [
        policy.log_density(theta, seen, action)
        - stats.norm.logpdf(action, theta * seen, (0.5, 2.0)).sum()
        for theta, action in cases
    ]
    assert np.ptp(gaps) < 1e-12


def test_mean_cost_matches_the_closed_form():
    assert fe.objective(regulator(paths=20_000), [[0.6]])[0] == pytest.approx(
        regulator_value(0.6), rel=0.01
    )
    assert fe.objective(regulator(paths=0), [[0.6]])[0] == pytest.approx(
        regulator_value(0.6, std=0)
    )


@attrs.frozen
class Switching(fe.Policy):
    def act(self, theta, observation):
        push = np.zeros(1)
        if observation[0] > 0:
            push[0] = theta[0] * observation[0]
        return np.array([push[0] - 0.1])


def test_gaussian_compiles_around_a_users_policy():
    problem = fe.Problem(Follower(), Gaussian(Switching()), Quadratic(), [0.5], 1.0, horizon=30)
    assert fe.ClosedLoop.of(problem).compiles("act", "log_density")
    plain = fe.objective(problem.replace(compiled=False), [[0.5]])
    np.testing.assert_allclose(fe.objective(problem, [[0.5]]), plain, rtol=1e-12)


def test_uniform_actions_fill_their_band():
    problem = fe.Problem(Follower(), Uniform(), Absolute(), [-0.5, -0.2], 0.0)
    path = fe.estimate(problem, Trajectory(steps=5000))
    extra = (path["action"] - 0.5 * path["state"]).ravel()
    assert stats.kstest(extra, "uniform", (0.2, 0.2)).pvalue > 0.001


@pytest.mark.parametrize("std", [0, -1, [[1.0]], np.nan, "wide"])
def test_bad_std_is_refused(std):
    with pytest.raises(fe.InputError, match="std"):
        Gaussian(Linear(), std)


def test_other_bad_input():
    with pytest.raises(fe.InputError, match=r"fe\.Policy"):
        Gaussian(Linear)
    with pytest.raises(fe.InputError, match="2 std for 1 action"):
        fe.objective(regulator(std=(1, 2)), [[0.6]])
