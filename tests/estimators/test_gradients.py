import attrs
import numpy as np
import pytest
from scipy import stats

import fractal_engine as fe
from fractal_control import MLP, Gaussian, Linear, Quadratic, Uniform
from fractal_estimators import Descent, PathwiseGradient, PolicyGradient
from known_systems import (
    Follower,
    linear,
    logistic,
    pendulum,
    regulator,
    regulator_gradient,
    regulator_value,
)


@pytest.mark.parametrize(
    "estimator", [PolicyGradient(512), PolicyGradient(512, baseline=False), PathwiseGradient(512)]
)
def test_errors_are_standard_errors_about_the_closed_form(estimator):
    results = [fe.estimate(regulator(), estimator, seed) for seed in range(100)]
    scores = np.array([(r["gradient"] - regulator_gradient()) / r["error"] for r in results])
    # Over 100 runs, each bound is three standard deviations of its statistic.
    assert abs(scores.mean()) < 0.3
    assert abs(np.mean(abs(scores) < 1) - 0.683) < 0.14


def test_many_samples_pin_the_closed_form():
    result = fe.estimate(regulator(), PolicyGradient(100_000))
    assert result["error"][0] < 0.01 * regulator_gradient()
    assert abs(result["gradient"] - regulator_gradient()) < 3 * result["error"]
    assert result["J"] == pytest.approx(regulator_value(0.6), rel=0.005)


def test_the_baseline_cuts_the_error():
    problem = pendulum().replace(policy=Gaussian(MLP()))
    errors = [fe.estimate(problem, PolicyGradient(256, b))["error_norm"] for b in (True, False)]
    assert errors[0] < errors[1] / 10


@pytest.mark.parametrize("estimator", [PolicyGradient(20_000), PathwiseGradient(20_000)])
def test_several_starts(estimator):
    result = fe.estimate(regulator(start=[[0.5], [3.0]]), estimator)
    exact = np.mean([regulator_gradient(start=start) for start in (0.5, 3.0)])
    assert abs(result["gradient"] - exact) < 3 * result["error"] < 0.05 * exact


@attrs.frozen
class Rent(fe.Cost):
    def __call__(self, state, action, next_state):
        return 1.0


def test_policy_gradient_sees_the_end_of_an_episode():
    """Each step ends it with probability P(a > 1), so J is a geometric sum."""
    policy = Gaussian(Linear(bias=True), 0.5)
    problem = fe.Problem(Follower(limit=1), policy, Rent(), (0, 0.2), 0.0, 0.95, 70)
    ratio, steps = 0.95 * stats.norm.cdf(1.6), np.arange(1, 70)
    exact = np.sum(steps * ratio ** (steps - 1)) * 0.95 * -stats.norm.pdf(1.6) / 0.5
    result = fe.estimate(problem, PolicyGradient(40_000))
    assert abs(result["gradient"][1] - exact) < 3 * result["error"][1] < 0.1 * abs(exact)


def test_plain_python_gives_the_same_policy_gradient():
    plain, compiled = (
        fe.estimate(regulator(compiled=compiled), PolicyGradient(8)) for compiled in (False, True)
    )
    np.testing.assert_allclose(plain["gradient"], compiled["gradient"], rtol=1e-7)


class Machine(fe.System):
    """A `Follower` that keeps its state to itself. The visible state is (position, clock)."""

    restorable = False

    def step(self, state, action):
        assert state[1] == 0 or state[0] == self._last, "two rollouts were interleaved"
        self._last = action[0]
        return np.array([action[0], state[1] + 1])

    def observe(self, state):
        return state[:1]


@pytest.mark.filterwarnings("ignore::fractal_engine.Notice")
def test_a_simulator_that_cannot_be_restored():
    problem = regulator(system=Machine(), start=(1, 0)).replace(cost=Quadratic((1, 0)))
    found, expected = (fe.estimate(each, PolicyGradient(6)) for each in (problem, regulator()))
    np.testing.assert_allclose(found["gradient"], expected["gradient"], rtol=1e-10)


def test_pathwise_gradient_without_noise_is_exact():
    result = fe.estimate(regulator(paths=0), PathwiseGradient())
    assert result["gradient"] == pytest.approx(regulator_gradient(std=0), rel=1e-13)
    assert (result["error_norm"], result["rollouts"]) == (0, 1)


def test_pathwise_gradient_stops_with_each_episode():
    """From 1, J = 1 + 0.9θ + 0.81θ², and from 3, J = 3."""
    problem = linear(2.0, [[1], [3]], Follower(limit=5), gamma=0.9, horizon=50)
    assert fe.estimate(problem, PathwiseGradient())["gradient"] == pytest.approx((0.9 + 3.24) / 2)


@pytest.mark.parametrize("sizes", [(2, 8, 1), (2, 32, 32, 1)])
def test_pathwise_gradient_matches_differences(sizes):
    policy, rng = MLP(sizes, bias=True), np.random.default_rng(1)
    theta, directions = rng.normal(0, 0.1, policy.size), rng.normal(size=(4, policy.size))
    problem = pendulum(horizon=200).replace(policy=policy, theta=theta)
    up, down = (fe.objective(problem, theta + step * directions) for step in (1e-6, -1e-6))
    result = fe.estimate(problem, PathwiseGradient())
    np.testing.assert_allclose(directions @ result["gradient"], (up - down) / 2e-6, rtol=1e-5)
    assert result["tail"] < 1e-4


def test_tail_shows_a_gradient_that_grows_with_the_horizon():
    assert fe.estimate(logistic(gamma=0.9), PathwiseGradient())["tail"] == pytest.approx(1)
    # Here ∂s/∂θ passes the largest float, and the gradient does not.
    settled = fe.estimate(logistic(gamma=0.5, horizon=3000), PathwiseGradient())
    short = fe.estimate(logistic(gamma=0.5, horizon=300), PathwiseGradient())
    assert settled["gradient"] == pytest.approx(short["gradient"])


@pytest.mark.parametrize("estimator", [PolicyGradient(16), PathwiseGradient()])
def test_diverged_rollouts_are_counted(estimator):
    result = fe.estimate(regulator(theta=1e30), estimator)
    assert result["diverged"] == result["rollouts"] == 16
    assert np.isnan(result["norm"])


@pytest.mark.parametrize(
    ("problem", "estimator", "message"),
    [
        (logistic(), PolicyGradient(), "wrap a deterministic one in Gaussian"),
        (linear([1, 1]).replace(policy=Uniform()), PolicyGradient(), "Uniform has none"),
        (logistic(compiled=False), PathwiseGradient(), "that compile"),
    ],
)
def test_what_does_not_fit_is_refused(problem, estimator, message):
    with pytest.raises(fe.InputError, match=message):
        fe.Study(problem, estimator)


def test_descent_from_a_diverging_theta_names_the_cause():
    with pytest.raises(fe.InputError, match="rollouts diverge"):
        fe.estimate(logistic(9), Descent(gradient="exact"))
