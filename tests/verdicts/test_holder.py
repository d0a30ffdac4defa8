import math

import numpy as np
import pytest

import fractal_engine as fe
from fractal_control import Absolute, Gaussian, Linear, Logistic, Pendulum, Quadratic, Saturating
from fractal_estimators import Holder, HolderRegression
from verdict_cases import (
    CASES,
    Law,
    Price,
    Rule,
    balanced,
    drift,
    formula,
    logistic,
    saturating,
    weierstrass,
)


def rng(seed=0):
    return np.random.default_rng(seed)


def test_the_suite_has_no_wrong_verdict_and_few_open_ones():
    results = [(case, fe.estimate(case.build(rng()), Holder())) for case in CASES]
    wrong = {
        c.name: r["reason"] for c, r in results if r["verdict"] not in (c.verdict, "inconclusive")
    }
    assert not wrong
    assert np.mean([result["verdict"] == "inconclusive" for _, result in results]) <= 0.1

    closed = [(case.alpha, result) for case, result in results if case.alpha]
    assert np.mean([abs(result["alpha"] - alpha) <= 0.02 for alpha, result in closed]) >= 0.9
    assert np.mean([r["alpha_low"] <= alpha <= r["alpha_high"] for alpha, r in closed]) >= 0.85


@pytest.mark.parametrize(("gain", "gamma"), [(2, 0.8), (1.5, 0.9)])
@pytest.mark.parametrize("estimator", [Holder(), HolderRegression()])
def test_example_4_1_pushed_off_zero_by_theta(gain, gamma, estimator):
    problem = fe.Problem(Saturating(), Linear(bias=True), Absolute(), (gain, 0), gamma=gamma)
    result = fe.estimate(problem, estimator)
    assert result["alpha"] == pytest.approx(-math.log(gamma) / math.log(gain), abs=0.01)
    assert result["slope"] == pytest.approx(2 * result["alpha"], abs=0.03)


def test_the_exponent_of_v_in_the_state():
    problem = fe.Problem(Saturating(), Linear(), Absolute(), 2.0, gamma=0.8)
    result = fe.estimate(problem, Holder(over="start"))
    assert result["alpha"] == pytest.approx(-math.log(0.8) / math.log(2), abs=0.01)


def test_a_direction_sees_only_its_own_roughness():
    problem = formula(lambda t: np.sqrt(abs(t[0])) + np.sin(t[1]), (0, 1))
    assert fe.estimate(problem, Holder(direction=(1, 0)))["alpha"] == pytest.approx(0.5, abs=0.01)
    assert fe.estimate(problem, Holder(direction=(0, 1)))["verdict"] == "smooth"


@pytest.mark.parametrize("width", [1e-2, 1e-5, 1e-8])
def test_smooth_below_is_the_width_of_the_feature(width):
    result = fe.estimate(formula(lambda t: np.tanh(t[0] / width), 0), Holder())
    assert result["verdict"] == "smooth"
    assert width / 20 < result["smooth_below"] < width


def test_a_stationary_point_has_slope_4_up_to_where_the_loop_turns_unstable():
    # The optimal gain of s' = s + a at cost s² + a² is −1/φ; the loop is stable within 0.6 of it.
    cost = Price(lambda s, a, n: s[0] ** 2 + a[0] ** 2)
    problem = fe.Problem(Rule(lambda s, a: s + a), Linear(), cost, (1 - 5**0.5) / 2, 1.0, 1, 200)
    result = fe.estimate(problem, Holder())
    assert result["verdict"] == "smooth"
    assert result["slope"] == pytest.approx(4, abs=0.2)
    assert result["smooth_below"] < 0.6


@pytest.mark.parametrize("seed", range(4))
def test_chaos_in_the_last_digits_of_a_rounded_observation_is_not_fractal(seed):
    policy = Law(lambda t, s: t[:2] @ np.round(s, 8) + t[2])
    problem = balanced(rng(100 + seed), Pendulum()).replace(policy=policy)
    assert fe.estimate(problem, Holder(), seed)["verdict"] in ("smooth", "inconclusive")


def test_a_slope_that_float32_cannot_hold_is_not_flat():
    problem = formula(lambda t: np.float32(1e6 + np.sin(t[0])), 0.7, compiled=False)
    assert fe.estimate(problem, Holder())["verdict"] == "inconclusive"


def test_a_chaotic_transient_is_rough_above_a_scale_and_smooth_below():
    result = fe.estimate(logistic(3.83, 0.9, rng()), Holder())
    assert result["verdict"] == "fractal"
    assert 0 < result["smooth_below"] < result["sigma_low"] < 1e-9


def test_extended_precision_follows_the_power_law_to_1e_28():
    result = fe.estimate(weierstrass(0.4, rng()), Holder(precision="extended"))
    assert result["sigma_low"] <= 1e-28
    assert result["alpha"] == pytest.approx(0.4, abs=0.02)


def test_extended_precision_digs_out_what_an_offset_buries():
    problem = weierstrass(0.4, rng(), trend=lambda x: 1e15)
    assert fe.estimate(problem, Holder(precision="double"))["verdict"] in ("flat", "inconclusive")
    assert fe.estimate(problem, Holder())["verdict"] == "fractal"


def test_a_jump_is_located_with_the_step_at_which_paths_part():
    # s_t = t θ first passes 1 at t = 30 just above θ = 1/30, and at t = 31 just below.
    theta = 1 / 30 + 1e-5
    result = fe.estimate(drift(rng(), lambda s, a, n: 1.0).replace(theta=theta), Holder())
    assert result["verdict"] == "jumps"
    assert result["jump_size"] == pytest.approx(0.99**30)
    assert result["jump_step"] == 30
    assert 1e-5 / 4 < result["jump_sigma"] < 1e-5 * 4


def test_a_switch_inside_the_dynamics_names_its_step():
    system = Rule(
        lambda s, a: np.array([s[0] + 1, s[1] + np.where((s[0] == 7) & (a[0] > 1), 1, 0)])
    )
    cost = Price(lambda s, a, n: s[1])
    problem = fe.Problem(system, Law(lambda t, s: t), cost, 1.0, (0, 0), 0.9, 20)
    result = fe.estimate(problem, Holder())
    assert (result["verdict"], result["jump_sigma"], result["jump_step"]) == ("jumps", 0, 7)


@pytest.mark.parametrize("horizon", [10, 25, 50])
def test_a_short_horizon_is_never_fractal(horizon):
    problem = fe.Problem(Logistic(), Linear(), Quadratic(), 3.9, gamma=0.95, horizon=horizon)
    assert fe.estimate(problem, Holder())["verdict"] in ("smooth", "inconclusive")


def test_monte_carlo_roughness_is_not_taken_for_that_of_the_expectation():
    problem = logistic(3.7, 0.95, rng(), horizon=300, policy=Gaussian(Linear(), 0.01))
    result = fe.estimate(problem, Holder(budget=1000))
    assert result["verdict"] == "inconclusive"
    assert "Monte Carlo" in result["reason"]
    assert fe.estimate(problem.replace(paths=0), Holder())["verdict"] == "fractal"


def test_hidden_randomness_is_named():
    noise = rng()
    with pytest.warns(fe.Notice, match="hidden"):
        result = fe.estimate(formula(lambda t: t[0] + noise.normal(), 1.0), Holder(), workers=1)
    assert result["verdict"] == "inconclusive"
    assert "between runs" in result["reason"]


def test_divergence_is_counted_and_gives_no_verdict():
    result = fe.estimate(logistic(4.5, 0.9, rng()), Holder())
    assert result["verdict"] == "inconclusive"
    assert result["diverged"] > 0
    assert math.isnan(result["alpha"])


def test_the_result_does_not_depend_on_how_the_work_is_cut():
    problem = saturating(0.3, rng())
    one, other = (fe.estimate(problem, Holder(), workers=n, chunk_rows=7 * n) for n in (1, 2))
    np.testing.assert_equal(dict(one), dict(other))


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (Holder(precision="quad"), "precision must be one of"),
        (Holder(precision="extended"), "that compile"),
        (Holder(direction=(1, 2)), "direction has length 2"),
        (Holder(over="state"), "over must be"),
    ],
)
def test_bad_settings_are_refused(estimator, message):
    with pytest.raises(fe.InputError, match=message):
        fe.Study(formula(lambda t: t[0], 1.0, compiled=False), estimator)
