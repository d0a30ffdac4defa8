import math

import attrs
import numpy as np
import pytest

import fractal_engine as fe
from fractal_control import Absolute, Henon, Idle, Linear, Lorenz, Quadratic, Rossler, Saturating
from fractal_estimators import (
    GrowthCurve,
    Lyapunov,
    LyapunovSpectrum,
    LyapunovSweep,
    StochasticLyapunov,
    predicted_alpha,
)
from known_systems import Follower, Multiplier, acrobot, free, linear, logistic, weierstrass

LOGISTIC = {3.3: -0.619, 3.5: -0.872, 3.6: 0.183, 3.83: -0.369, 3.9: 0.496, 4: math.log(2)}


@pytest.fixture(params=["tangents", "twins"])
def method(request):
    return request.param


def exponent(problem, method, steps=None):
    result = fe.estimate(problem, Lyapunov(steps, method))
    assert (result["method"], result["diverged"]) == (method, 0)
    return result["exponent"]


@pytest.mark.parametrize(("theta", "expected"), LOGISTIC.items())
def test_logistic_reference_values(theta, expected, method):
    assert exponent(logistic(theta), method) == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize(
    ("gain", "start", "horizon"),
    [
        pytest.param(0.9, 1.0, 200, id="contraction"),
        pytest.param(1.001, 1.0, 20, id="twenty steps"),
        pytest.param(1.001, 1.0, 1, id="one step"),
        pytest.param(0.1, 1.0, 1000, id="decays to exactly 0"),
        pytest.param(-1.5, 0.0, 3000, id="unstable fixed point"),
        pytest.param(0.9, 3, 50, id="integer start"),
        pytest.param(0.9, [[1], [-2], [0]], 50, id="several starts"),
        pytest.param(0.9, 1e-9, 50, id="tiny"),
        pytest.param(2.0, 1e9, 900, id="huge"),
        pytest.param(0.9, 1.0, None, id="no horizon"),
    ],
)
def test_linear_maps(gain, start, horizon, method):
    found = exponent(linear(gain, start, horizon=horizon), method)
    assert found == pytest.approx(math.log(abs(gain)), abs=1e-7)


@pytest.mark.parametrize("problem", [logistic(2), linear(0.0), linear(2, 0.3, Saturating())])
def test_displacements_that_vanish(problem, method):
    result = fe.estimate(problem, Lyapunov(method=method))
    assert (result["exponent"], result["predicted_alpha"]) == (-math.inf, 1)
    assert (result["critical_gamma"], result["diverged"]) == (math.inf, 0)


@attrs.frozen
class Circle(fe.System):
    """An angle that wraps, in a system that does not say so."""

    def step(self, state, action):
        return (action + np.pi) % (2 * np.pi) - np.pi


@pytest.mark.parametrize(
    ("problem", "stretch"),
    [
        (weierstrass(horizon=500), 7),
        (weierstrass(horizon=500, start=0), 7),
        (linear(3, 1.0, Circle(), horizon=500), 3),
        pytest.param(linear(3, -np.pi, Circle(), horizon=500), 3, id="resting on the wrap"),
    ],
)
def test_angles_that_wrap(problem, stretch, method):
    assert exponent(problem, method) == pytest.approx(math.log(stretch), abs=1e-6)


@attrs.frozen
class Joint(fe.System):
    """A contraction, with a limit at 1 that kicks back whatever passes it."""

    def step(self, state, action):
        return np.where(state > 1, action - 0.3, action)


@pytest.mark.parametrize("steps", [5, 100])
@pytest.mark.parametrize("seed", range(4))
def test_start_on_a_joint_limit(steps, seed, method):
    result = fe.estimate(linear(0.9, 1.0, Joint()), Lyapunov(steps, method), seed)
    assert result["exponent"] == pytest.approx(math.log(0.9), abs=1e-6)


def test_hoppers_start_on_its_joint_limits_gives_no_false_chaos():
    pytest.importorskip("mujoco")
    from fractal_control import Idle
    from fractal_gym import MuJoCo, Reward

    system = MuJoCo(terminate=False)
    problem = fe.Problem(system, Idle(3), Reward(system), ())
    # A jump at the limits, taken for growth, would give about 0.5.
    for seed in range(3):
        assert fe.estimate(problem, GrowthCurve(steps=20), seed)["exponent"][-1] < 0.3


@attrs.frozen
class Single(fe.System):
    def step(self, state, action):
        return ((1 - state) * action).astype(np.float32)


def test_float32_twins_do_not_take_a_fold_for_a_collapse():
    problem = logistic().replace(system=Single())
    assert exponent(problem, "twins", 20_000) == pytest.approx(LOGISTIC[3.9], abs=0.02)


def test_plain_python_uses_twins():
    problem = logistic(3.3, compiled=False, horizon=200)
    result = fe.estimate(problem, Lyapunov())
    assert result["method"] == "twins"
    assert result["exponent"] == pytest.approx(LOGISTIC[3.3], abs=0.005)
    with pytest.raises(fe.InputError, match="use twins"):
        fe.estimate(problem, Lyapunov(method="tangents"))


@attrs.frozen
class Trap(fe.System):
    """Stretches by 3 until its clock says 40, when the episode ends. Afterwards it would shrink."""

    def step(self, state, action):
        return np.array([np.where(state[1] < 40, 3.0, 0.1) * state[0], np.floor(state[1] + 1.25)])

    def done(self, state):
        return state[1] == 40


def test_steps_after_the_end_are_not_counted(method):
    problem = free(Trap(), start=(0, 0.5), horizon=100)
    assert exponent(problem, method) == pytest.approx(math.log(3), abs=1e-6)
    ends_while_settling = linear(2, 1.0, Follower(limit=100), horizon=1000)
    assert exponent(ends_while_settling, method) == pytest.approx(math.log(2), abs=1e-6)


def test_chaos_that_dies_after_the_horizon_still_counts():
    for seed in range(4):
        problem = acrobot(seed, horizon=1000)
        within = fe.estimate(problem, Lyapunov(1000))["exponent"]
        assert fe.estimate(problem, Lyapunov())["exponent"] == pytest.approx(within, rel=0.25)


def test_per_step_and_per_time_are_kept_apart(method):
    problem = linear(1.05, 0.0, Follower(dt=0.1), gamma=0.99, horizon=50)
    result = fe.estimate(problem, Lyapunov(method=method))
    assert result["exponent"] == pytest.approx(math.log(1.05))
    assert result["exponent_per_time"] == pytest.approx(10 * math.log(1.05))
    assert result["critical_gamma"] == pytest.approx(1 / 1.05)
    assert result["predicted_alpha"] == pytest.approx(-math.log(0.99) / math.log(1.05))
    assert "exponent_per_time" not in fe.estimate(linear(0.9), Lyapunov())


def test_theorem_on_the_logistic_map():
    found = predicted_alpha(LOGISTIC[3.9], np.array([0.5, 0.8, 0.9, 0.99]))
    np.testing.assert_allclose(found, [1, 0.45, 0.21, 0.02], atol=0.005)
    assert np.isnan(predicted_alpha(np.nan, 0.9))


def test_sweep_through_a_diverging_theta(method):
    values = [2, 3.3, 4.5, 3.9]
    result = fe.estimate(logistic(), LyapunovSweep(values, steps=100_000, method=method))
    expected = [-np.inf, LOGISTIC[3.3], np.nan, LOGISTIC[3.9]]
    np.testing.assert_allclose(result["exponent"], expected, atol=0.005)
    assert (result["diverged"], result["rough_share"]) == (1, 1 / 3)
    assert np.isnan(result["predicted_alpha"][2])


@pytest.mark.parametrize(
    ("system", "name", "expected"),
    [
        (Henon(), "exponents", [0.41922, -1.62319]),
        (Lorenz(), "exponents_per_time", [0.9056, 0, -14.5723]),
        (Rossler(), "exponents_per_time", [0.0714, 0, -5.3943]),
    ],
)
def test_spectra_from_the_literature(system, name, expected, method):
    result = fe.estimate(free(system), LyapunovSpectrum(steps=1_000_000, method=method))
    np.testing.assert_allclose(result[name], expected, atol=0.01)


@pytest.mark.parametrize("gamma", [0.9, 0.99])
def test_default_run_outlasts_a_quiet_start(gamma):
    result = fe.estimate(free(Lorenz(), gamma=gamma), Lyapunov())
    assert result["exponent_per_time"] == pytest.approx(0.9056, abs=0.015)


def test_lorenz_volume_and_dimension():
    result = fe.estimate(free(Lorenz()), LyapunovSpectrum())
    assert result["sum"] == pytest.approx(-0.01 * (10 + 1 + 8 / 3), rel=1e-4)
    assert result["dimension"] == pytest.approx(2 + 0.9056 / 14.5723, abs=0.002)


TRIANGLE = [[0.5, 1.0, 0.3], [0, 1.2, -2.0], [0, 0, 0.9]]


@pytest.mark.parametrize("count", [1, 2, 3])
def test_fewer_exponents_than_dimensions(count, method):
    problem = linear(TRIANGLE, (0, 0, 0), horizon=1000)
    result = fe.estimate(problem, LyapunovSpectrum(count, method=method))
    np.testing.assert_allclose(result["exponents"], np.log([1.2, 0.9, 0.5])[:count], atol=1e-6)
    assert np.isnan(result["dimension"]) == (count < 3)


def test_a_map_of_lower_rank(method):
    problem = linear([[0.3, 0.6], [0.2, 0.4]], (1, 1), horizon=100)
    result = fe.estimate(problem, LyapunovSpectrum(method=method))
    np.testing.assert_allclose(result["exponents"], [math.log(0.7), -np.inf], atol=1e-6)


def test_growth_curve_follows_the_product_of_slopes(method):
    state, logs = 0.9, []
    for _ in range(60):
        logs.append(math.log(abs(3.83 * (1 - 2 * state))))
        state = (1 - state) * (3.83 * state)
    result = fe.estimate(logistic(3.83), GrowthCurve(steps=60, method=method))
    discounted = np.cumsum(logs) + np.arange(1, 61) * math.log(0.9)
    np.testing.assert_allclose(result["growth"], np.cumsum(logs), atol=1e-3)
    assert result["peak_step"] == discounted.argmax() + 1


def test_a_spectrum_that_is_too_long_to_compile_is_refused():
    wide = fe.Problem(Follower(), Linear(), Absolute(), np.eye(40).ravel(), np.ones(40))
    with pytest.raises(fe.InputError, match="40 dimensions, and a spectrum at most 32"):
        fe.estimate(wide, LyapunovSpectrum())
    with pytest.raises(fe.InputError, match=r"count must be .* to 32"):
        LyapunovSpectrum(33)


def test_growth_curve_stops_with_the_episode():
    result = fe.estimate(linear(2, 1.0, Follower(limit=7)), GrowthCurve(steps=5))
    np.testing.assert_allclose(result["exponent"], [math.log(2)] * 3 + [np.nan] * 2)


def test_a_growth_curve_that_diverges_has_no_peak():
    result = fe.estimate(logistic(3.9).replace(start=[[0.9], [2.0]]), GrowthCurve(steps=60))
    assert result["diverged"] == 1
    assert np.isnan([result["peak"], result["peak_step"], result["growth"][-1]]).all()


def multiplied(system=None):
    return fe.Problem(system or Follower(), Multiplier(), Absolute(), (0.5, 2.5), 0.0, horizon=1000)


def test_equation_14_is_the_log_of_the_mean(method):
    result = fe.estimate(multiplied().replace(paths=256), StochasticLyapunov(method=method))
    assert result["exponent"] == pytest.approx(math.log(1.5), abs=0.002)
    assert result["typical"] == pytest.approx(0.3187, abs=0.004)
    assert result["error"] < 0.001


@attrs.frozen
class Weather(fe.System):
    """x stretches by 2 or by 1/2, as a coin says that is tossed again with probability 0.4."""

    def step(self, state, action):
        x, stormy = state
        stormy = np.where(action[0] < 0.2, stormy < 0.5, stormy > 0.5)
        return np.array([np.where(stormy, 2.0, 0.5) * x, 1.0 * stormy])


@attrs.frozen
class Coin(Linear):
    def sample(self, theta, observation, noise):
        return noise.uniform(1)


def test_equation_14_when_the_state_remembers():
    transfer = np.array([[0.8, 0.2], [0.2, 0.8]]) * [2.0, 0.5]
    problem = fe.Problem(Weather(), Coin(), Quadratic(), (0, 0), (0, 0), horizon=600)
    result = fe.estimate(problem, StochasticLyapunov())
    assert result["exponent"] == pytest.approx(np.log(np.linalg.eigvals(transfer).max()), abs=0.003)
    assert abs(result["typical"]) < 0.06


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (Lyapunov(method="qr"), "method must be"),
        (LyapunovSpectrum(count=2), "no 2 exponents"),
        (LyapunovSweep([1.0], index=1), "index is 1"),
        (StochasticLyapunov(), "needs a stochastic policy"),
    ],
)
def test_what_does_not_fit_is_refused(estimator, message):
    with pytest.raises(fe.InputError, match=message):
        fe.Study(logistic(), estimator)


@attrs.frozen
class Lopsided(fe.System):
    """A huge coordinate that drifts, beside a logistic map."""

    drift: float
    rate: float

    def step(self, state, action):
        return np.array([state[0] + self.drift, self.rate * state[1] * (1 - state[1])])


@pytest.mark.parametrize(
    ("drift", "rate", "expected"), [(0, 3.9, 0.496), (1e6, 3.9, 0.496), (0, 3.3, 0)]
)
def test_coordinates_of_very_different_size(drift, rate, expected, method):
    problem = fe.Problem(Lopsided(drift, rate), Idle(), Absolute(), (), (1e8, 0.3))
    assert exponent(problem, method, 50_000) == pytest.approx(expected, abs=0.01)


def test_a_policy_without_parameters_runs_as_plain_python():
    problem = fe.Problem(Henon(), Idle(), Absolute(), (), horizon=4000, compiled=False)
    assert exponent(problem, "twins") == pytest.approx(0.419, abs=0.02)
