from fractions import Fraction

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import fractal_engine as fe
from fractal_control import Henon, Lorenz, Rossler, Weierstrass
from fractal_estimators import Sweep, Trajectory
from known_systems import free, weierstrass


def lorenz(_, s):
    return [10 * (s[1] - s[0]), 28 * s[0] - s[1] - s[0] * s[2], s[0] * s[1] - 8 * s[2] / 3]


def rossler(_, s):
    return [-s[1] - s[2], s[0] + 0.2 * s[1], 0.2 + s[0] * s[2] - 5.7 * s[2]]


@pytest.mark.parametrize(("system", "field"), [(Lorenz(), lorenz), (Rossler(), rossler)])
def test_flows_follow_an_adaptive_solver(system, field):
    path = fe.estimate(free(system), Trajectory(steps=150, skip=50))
    times = path["time"]
    exact = solve_ivp(field, (0, times[-1]), system.start, t_eval=times, rtol=1e-11, atol=1e-11)
    assert times[0] == pytest.approx(50 * system.dt)
    np.testing.assert_allclose(path["state"][0], exact.y.T, atol=1e-3)


def test_henon_first_steps():
    path = fe.estimate(free(Henon()), Trajectory(steps=4))
    np.testing.assert_allclose(path["state"][0], [[0, 0], [1, 0], [-0.4, 0.3], [1.076, -0.12]])


def test_value_is_the_weierstrass_series():
    starts = [-1.7, -0.25, 0.0, 0.3, 0.50003, 1.0]
    exact = [
        sum(0.6**n * np.cos(np.pi * float(7**n * Fraction(x) % 2)) for n in range(80))
        for x in starts
    ]
    found = fe.estimate(weierstrass(), Sweep(starts, over="start"))["J"]
    # A rounding of 1e-16 in an exponent of 0.26 costs about 1e-4.
    np.testing.assert_allclose(found, exact, atol=5e-4)


def test_weierstrass_needs_a_whole_base():
    with pytest.raises(fe.InputError, match="base"):
        Weierstrass(2.5)


@pytest.mark.parametrize("system", [Henon(), Lorenz(), Rossler(), Weierstrass()])
def test_they_compile(system):
    assert fe.ClosedLoop.of(free(system)).notices == []
