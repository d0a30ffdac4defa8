import numpy as np
import pytest
from fractal_examples import CartDoublePendulum, PlanarQuadrotor

import fractal_engine as fe
from fractal_engine.testing import parametrize_with_checks


@parametrize_with_checks("fractal-examples")
def test_conforms_and_compiles(check):
    assert check().status != "note"


def after(system, state, action, steps):
    for _ in range(steps):
        state = system.step(np.array(state, float), np.array(action, float))
    return state


def test_the_quadrotor_hovers_falls_and_spins_as_newton_says():
    body, rest = PlanarQuadrotor(dt=0.01), np.zeros(6)
    assert after(body, rest, [0, 0], 100) == pytest.approx(rest)
    assert after(body, rest, [-9, -9], 100) == pytest.approx([0, -9.81 / 2, 0, 0, -9.81, 0])
    spin = 0.2 * 0.02 / 0.004
    assert after(body, rest, [-0.01, 0.01], 100)[[2, 5]] == pytest.approx([spin / 2, spin])
    # With its right side up, it slides to the left.
    assert after(body, [0, 0, 0.1, 0, 0, 0], [0, 0], 100)[3] == pytest.approx(-9.81 * np.sin(0.1))


def energy_and_momentum(system, state):
    """From each mass's own height and velocity, without the mass matrix."""
    masses, lengths = np.array(system.masses), np.array(system.lengths)
    angles, rates = state[1:3], state[4:]
    heights = np.cumsum([0, *(lengths * np.cos(angles))])
    along = np.cumsum([state[3], *(lengths * np.cos(angles) * rates)])
    up = np.cumsum([0, *(-lengths * np.sin(angles) * rates)])
    return masses @ ((along**2 + up**2) / 2 + system.gravity * heights), masses @ along


def test_the_cart_gains_the_work_and_the_impulse_of_its_force():
    system = CartDoublePendulum(dt=0.001, masses=(1.0, 0.3, 0.2), lengths=(0.6, 0.4))
    start = np.array([0, 1.0, -0.5, 0.2, 0.3, -1.0])
    end = after(system, start, [1.5], 2000)
    gained = np.subtract(energy_and_momentum(system, end), energy_and_momentum(system, start))
    assert gained == pytest.approx([1.5 * end[0], 1.5 * 2], abs=1e-5)


def test_the_quadrotors_exponent_is_that_of_its_linearised_loop(tmp_path):
    scenario = fe.ScenarioFile.load("quadrotor").build()
    problem, store = scenario.studies["chaos"].problem, fe.run(scenario, tmp_path / "out.h5")
    gains = problem.theta.reshape(2, 6)
    jacobian = np.array([problem.system.step(s, gains @ s) / 1e-6 for s in 1e-6 * np.eye(6)])
    slowest = np.log(np.abs(np.linalg.eigvals(jacobian)).max())
    assert store["chaos"]["exponent"] == pytest.approx(slowest, abs=1e-3)
    assert store["roughness"]["verdict"] == "smooth"


def test_the_double_pendulum_is_fractal_only_above_its_critical_discount(tmp_path):
    store = fe.run("double_pendulum", tmp_path / "out.h5")
    assert 0.9 < store["chaos"]["critical_gamma"] < 0.99
    assert [store[f"γ = {gamma}"]["verdict"] for gamma in (0.9, 0.99)] == ["smooth", "fractal"]
