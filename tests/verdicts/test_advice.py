import math

import numpy as np
import pytest

import fractal_engine as fe
from fractal_control import Absolute, Gaussian, Linear, Saturating
from fractal_estimators import (
    AdvisedGamma,
    AlphaMap,
    Descent,
    Forecast,
    HolderRegression,
    NoiseEffect,
    StepSuccess,
)
from verdict_cases import Law, Price, Rule, acrobot, formula, logistic, regulator

LOGISTIC_EXPONENT = 0.496  # at θ = 3.9


def rng(seed=0):
    return np.random.default_rng(seed)


def doubling(gamma, **changes):
    """Example 4.1 with gain 2, pushed off 0 by θ."""
    policy = Law(lambda theta, s: 2 * s + theta)
    return fe.Problem(Saturating(), policy, Absolute(), 0.0, gamma=gamma).replace(**changes)


@pytest.mark.parametrize("gamma", [0.7, 0.9])
def test_the_forecast_has_the_closed_form(gamma):
    result = fe.estimate(doubling(gamma, horizon=5000), Forecast())
    assert result["alpha"] == pytest.approx(-math.log2(gamma), abs=0.01)
    # A push of 1e-12 has doubled to 1 after 40 steps.
    assert result["first_step"] <= 40 <= result["last_step"] < 60


def test_the_forecast_of_a_smooth_problem_is_its_gradient():
    result = fe.estimate(formula(lambda t: 3 * t[0] + 4 * t[1], (1, 1)), Forecast())
    np.testing.assert_allclose(result["change"], 5 * result["sigma"])
    assert result["alpha"] == pytest.approx(1)


def test_the_forecast_follows_the_sampled_slope_on_the_acrobot():
    problems = [acrobot(0.9, rng(seed)) for seed in range(10)]
    slopes = [
        [fe.estimate(p, e)["slope"] for e in (Forecast(), HolderRegression())] for p in problems
    ]
    assert np.abs(np.diff(slopes)).mean() < 0.12


def test_the_forecast_counts_a_diverged_rollout_and_needs_tangents():
    result = fe.estimate(logistic(4.5, 0.9, rng()), Forecast())
    assert result["diverged"] == 1
    assert math.isnan(result["alpha"])
    with pytest.raises(fe.InputError, match="needs tangents"):
        fe.Study(doubling(0.9, compiled=False), Forecast())


def test_the_advised_gamma_is_near_the_critical_one_for_a_small_step():
    result = fe.estimate(doubling(0.99, horizon=200), AdvisedGamma(step=1e-12))
    # A 5th of nonlinearity lets α fall to log4(4 / 1.2) = 0.87, so γ may reach 2^−0.87.
    assert 0.4 < result["advised_gamma"] <= 2**-0.87


def test_a_smooth_problem_keeps_the_highest_gamma():
    assert fe.estimate(regulator(rng()), AdvisedGamma())["advised_gamma"] == 0.999


def test_noise_has_the_closed_form_bias():
    # c = a², so noise adds std² at each step.
    cost = Price(lambda s, a, n: a[0] ** 2)
    problem = fe.Problem(Rule(lambda s, a: s), Linear(), cost, 0.5, 1.0, 0.9, 50)
    result = fe.estimate(problem, NoiseEffect(stds=(0.3, 1.0)))
    expected = result["std"] ** 2 * (1 - 0.9**50) / 0.1
    assert (abs(result["bias"] - expected) < 4 * result["bias_error"]).all()


def test_noise_smooths_a_ripple():
    # The mean of sin(ka) under noise shrinks by exp(−(k · std)² / 2).
    cost = Price(lambda s, a, n: np.sin(100 * a[0]))
    problem = fe.Problem(Rule(lambda s, a: s), Linear(), cost, 0.5, 1.0, 1, 1)
    result = fe.estimate(problem, NoiseEffect(stds=(0.01, 0.1), step=0.03, paths=4096))
    shares = result["roughness"] / result["plain_roughness"]
    np.testing.assert_allclose(shares, [math.exp(-0.5), 0], atol=0.05)
    assert result["advised_std"] == 0.1


def test_steps_succeed_below_the_critical_gamma_and_by_chance_above():
    problem = logistic(3.8, 0.9, rng(), horizon=300)
    estimator = StepSuccess((1e-8, 1e-6), (0.4, 0.99), gradients="exact", trials=100)
    smooth, rough = fe.estimate(problem, estimator)["success"][0]
    assert (smooth == 1).all()
    assert (abs(rough - 0.5) < 0.25).all()


def test_the_sampled_gradient_descends_a_smooth_problem():
    problem = regulator(rng()).replace(policy=Gaussian(Linear(), 0.1), theta=-0.1, horizon=30)
    result = fe.estimate(problem, StepSuccess((1e-4,), (0.9,), trials=8, samples=256))
    assert result["sampled_success"] == result["exact_success"] == 1


def test_descent_finds_the_optimum_of_a_regulator():
    # s' = s + a and c = s² + a²: Riccati's equation is γP² + (1 − 2γ)P − 1 = 0.
    best = max(np.roots([0.9, -0.8, -1]))
    result = fe.estimate(regulator(rng()), Descent(0.01, iterations=50, runs=2, gradient="exact"))
    assert result["usual_J"] == pytest.approx(best, rel=1e-3)
    assert result["advised_gamma"] == 0.9


def test_the_map_follows_the_theorem():
    result = fe.estimate(logistic(3.9, 0.9, rng()), AlphaMap((3.3, 3.9), (0.4, 0.9)))
    assert result["verdict"].tolist() == [["smooth", "smooth"], ["smooth", "fractal"]]
    assert result["alpha"][1, 1] == pytest.approx(-math.log(0.9) / LOGISTIC_EXPONENT, abs=0.08)


def test_each_piece_of_advice_has_a_figure(tmp_path):
    problem = logistic(3.7, 0.9, rng(), horizon=40, policy=Gaussian(Linear(), 0.01), paths=0)
    estimators = [
        AdvisedGamma(),
        NoiseEffect(paths=4, samples=4),
        StepSuccess(trials=2, samples=4),
        Descent(1e-6, iterations=2, runs=2, samples=4),
        AlphaMap((3.3, 3.9), (0.4, 0.9)),
    ]
    for estimator in estimators:
        figure = fe.estimate(problem, estimator).plot()
        assert figure.axes[0].has_data()
        assert figure.axes[0].get_xlabel()
