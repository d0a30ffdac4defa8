import math

import attrs
import numpy as np
import pytest

import fractal_engine as fe
from fractal_control import Absolute, Linear, Pendulum, Saturating, Uniform
from fractal_estimators import (
    GraphDimension,
    HolderRegression,
    Lyapunov,
    Objective,
    PerformanceDifference,
    Spread,
    Theorem,
    Uncertainty,
    accumulated_uncertainty,
)
from known_systems import Follower, acrobot, linear, logistic, pendulum, regulator, weierstrass

WEIERSTRASS_ALPHA = -math.log(0.6) / math.log(7)


@pytest.mark.parametrize(("gain", "gamma", "alpha"), [(2, 0.8, 0.3219), (1.5, 0.9, 0.2599)])
def test_examples_4_1_and_4_3(gain, gamma, alpha):
    problem = linear(gain, 0.0, Saturating(), gamma=gamma)
    result = fe.estimate(problem, Theorem(regression=HolderRegression(over="start")))
    assert result["predicted_alpha"] == pytest.approx(alpha, abs=1e-4)
    assert result["measured_alpha"] == pytest.approx(alpha, abs=0.003)

    pushed = problem.replace(policy=Linear(bias=True), theta=(gain, 0))
    noisy = pushed.replace(policy=Uniform(), cost=Absolute(offset=1))
    for each in pushed, noisy:
        found = fe.estimate(each, HolderRegression(direction=(0, 1)))["alpha"]
        assert found == pytest.approx(alpha, abs=0.003)


def test_weierstrass_exponent():
    found = fe.estimate(weierstrass(), HolderRegression(over="start", samples=4096))["alpha"]
    assert found == pytest.approx(WEIERSTRASS_ALPHA, abs=0.006)


@pytest.mark.parametrize(("gamma", "alpha"), [(0.5, 1.0), (0.8, 0.52), (0.9, 0.25), (0.99, 0.03)])
def test_logistic_exponents(gamma, alpha):
    found = fe.estimate(logistic(gamma=gamma), HolderRegression())["alpha"]
    assert found == pytest.approx(alpha, abs=0.015)


@pytest.mark.parametrize(("gamma", "base"), [(0.6, 7), (0.5, 3), (0.9, 5)])
@pytest.mark.parametrize("span", [(-2, 2), (0.5, 0.5001)])
def test_weierstrass_dimension(gamma, base, span):
    result = fe.estimate(weierstrass(gamma, base, start=0), GraphDimension(over="start", span=span))
    assert result["dimension"] == pytest.approx(2 + math.log(gamma, base), abs=0.05)


def test_dimension_of_a_curve_of_a_staircase_and_of_noise():
    assert fe.estimate(linear(0.5), GraphDimension())["dimension"] == pytest.approx(1, abs=0.001)
    stairs = linear(1.1, 1.0, Follower(limit=3), horizon=50)
    assert fe.estimate(stairs, GraphDimension())["dimension"] == pytest.approx(1, abs=0.01)
    noise = GraphDimension(paths=1, shared_noise=False)
    assert fe.estimate(regulator(), noise)["dimension"] == pytest.approx(2, abs=0.01)


@attrs.frozen
class SinglePendulum(Pendulum):
    def observe(self, state):
        return state.astype(np.float32)


@pytest.mark.parametrize(
    ("problem", "span"),
    [
        pytest.param(pendulum(), (0, 1e-14), id="float64"),
        pytest.param(pendulum().replace(system=SinglePendulum()), (0, 1e-9), id="float32"),
        pytest.param(linear(0.5, 0.0), (0, 0.1), id="constant"),
        pytest.param(logistic(4.0), (-0.1, 0.1), id="diverged"),
    ],
)
def test_no_dimension_is_made_up(problem, span):
    assert np.isnan(fe.estimate(problem, GraphDimension(span=span, points=1025))["dimension"])


def test_uncertainty_exponent_is_the_codimension():
    rough = fe.estimate(weierstrass(), Uncertainty(over="start"))
    assert rough["beta"] == pytest.approx(WEIERSTRASS_ALPHA, abs=0.02)
    smooth = fe.estimate(pendulum(), Uncertainty(samples=64))
    assert smooth["dimension"] == pytest.approx(24, abs=0.001)
    np.testing.assert_allclose(smooth["accumulated"], smooth["travelled"], rtol=0.01)


def test_accumulated_uncertainty_converges_only_on_a_smooth_surface():
    first = 1 / math.log(3) ** 2, 1 / (2 * math.log(4) ** 2)
    np.testing.assert_allclose(accumulated_uncertainty(0.5, [1, 2]), np.cumsum(np.sqrt(first)))
    # Between these, Σ 1/(k ln² k) is close to its integral, and δ^½ is above 1e-3 / ln(1e6 + 2).
    ends = [10**5, 10**6]
    tail = 1 / math.log(1e5) - 1 / math.log(1e6)
    assert np.diff(accumulated_uncertainty(1, ends)) == pytest.approx(tail, rel=1e-4)
    assert np.diff(accumulated_uncertainty(0.5, ends)) > 900 / math.log(1e6 + 2)


@pytest.mark.parametrize(
    ("problem", "other"),
    [
        (logistic(horizon=200), [3.7]),
        (logistic(horizon=7, gamma=1), [3.7]),
        (acrobot(), acrobot(seed=1).theta),
        (linear(1.1, [[1], [2]], Follower(limit=5), horizon=50), [1.3]),
    ],
)
def test_lemma_4_1_is_an_identity(problem, other):
    own, others = fe.objective(problem, [problem.theta, other])
    result = fe.estimate(problem, PerformanceDifference(other))
    assert abs(others - own) > 1e-3
    assert result["total"] == pytest.approx(others - own, abs=1e-12 * own)


def test_advantages_match_their_closed_form():
    result = fe.estimate(linear(0.5, gamma=0.9), PerformanceDifference([0.8]))
    expected = (0.9 * 0.8) ** np.arange(20) * 0.9 * (0.8 - 0.5) / (1 - 0.9 * 0.5)
    np.testing.assert_allclose(result["advantage"][:20], expected)


def test_lemma_refuses_noise():
    with pytest.raises(fe.InputError, match="paths=0"):
        fe.Study(regulator(), PerformanceDifference([0.5]))


def test_spread_is_over_normal_draws():
    result = fe.estimate(linear(9.0, horizon=5), Spread(Lyapunov(), "exponent", 201, std=0.5))
    thetas = result["theta"][:, 0]
    assert thetas.std() == pytest.approx(0.5, rel=0.15)
    np.testing.assert_allclose(result["value"], np.log(abs(thetas)))
    expected = np.percentile(result["value"], [10, 50, 90])
    np.testing.assert_allclose([result[name] for name in ("low", "median", "high")], expected)


@pytest.mark.parametrize("draws", [1, 2, 7])
def test_spread_of_few_draws_interpolates(draws):
    result = fe.estimate(logistic(), Spread(Objective(), "J", draws))
    expected = np.percentile(result["value"], [10, 50, 90])
    np.testing.assert_allclose([result[name] for name in ("low", "median", "high")], expected)


def test_spread_keeps_infinite_values():
    result = fe.estimate(linear(1.0, 1e6, Saturating()), Spread(Lyapunov(), "exponent", 4, std=1e3))
    assert [result[name] for name in ("low", "median", "high")] == [-np.inf] * 3


def test_spread_counts_draws_without_a_value():
    result = fe.estimate(logistic(), Spread(Objective(), "J", std=5))
    assert result["undefined"] == np.isnan(result["value"]).sum() > 0
    assert result["median"] == pytest.approx(np.nanmedian(result["value"]))
    with pytest.raises(fe.InputError, match="one of J, diverged"):
        fe.estimate(logistic(), Spread(Objective()))
