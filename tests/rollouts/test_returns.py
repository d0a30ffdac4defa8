"""J against closed forms: horizons, divergence, starts, termination and several discounts."""

import attrs
import numpy as np
import pytest
import scipy.linalg

import fractal_engine as fe
from fractal_control import Linear, Quadratic
from plugin_parts import problem_of

pytestmark = pytest.mark.parametrize("compiled", [True, False])


def geometric(compiled, **changes):
    """s' = θs and c = s², so that J = s² / (1 − γθ²)."""
    problem = problem_of(lambda s, a: a, (1.0,), cost=Quadratic(1, 0), horizon=None)
    return problem.replace(compiled=compiled, **changes)


def rows_of(problem, **options):
    job = fe.Returns(problem, **options)
    return job.run(fe.ClosedLoop.of(problem), 0, job.rows)


def test_linear_quadratic_equals_the_lyapunov_equation(compiled):
    a, b, gain = np.array([[1, 0.1], [0.2, 1]]), np.array([[0], [0.1]]), np.array([[-4.0, -3.0]])
    q, start, gamma = np.array([[2, 0.5], [0.5, 1]]), np.array([1, -2]), 0.95
    problem = problem_of(lambda s, u: a @ s + b @ u, start, cost=Quadratic(q, 0.3), horizon=None)
    loop = np.sqrt(gamma) * (a + b @ gain)
    value = scipy.linalg.solve_discrete_lyapunov(loop.T, q + 0.3 * gain.T @ gain)
    found = fe.objective(problem.replace(gamma=gamma, compiled=compiled), gain)
    np.testing.assert_allclose(found, start @ value @ start, rtol=1e-12)


@pytest.mark.parametrize("start", [1.0, 1e-40, 1e20])
def test_no_horizon_gives_the_infinite_sum_or_counts_a_divergence(compiled, start):
    thetas = np.array([0, 0.5, -1, 1.2, 1.35, 1.42, 3])
    problem = geometric(compiled, gamma=0.5, start=start)
    rows = rows_of(problem, thetas=fe.Listed(thetas[:, None]))
    expected = np.where(0.5 * thetas**2 < 1, start**2 / (1 - 0.5 * thetas**2), np.nan)
    np.testing.assert_allclose(rows["J"], expected, rtol=1e-11)
    assert rows["diverged"].tolist() == [0, 0, 0, 0, 0, 1, 1]


def test_a_stated_horizon_is_run_in_full(compiled):
    found = fe.objective(geometric(compiled, gamma=1, horizon=10), [[1], [2]])
    assert found.tolist() == [10, (4**10 - 1) / 3]


def test_a_sum_of_zero_has_settled(compiled):
    class Alternating(fe.Cost):
        def __call__(self, state, action, next_state):
            return (state[0] == 1) - 2.0 * (state[0] == 0.5)

    assert fe.objective(geometric(compiled, gamma=0.5, cost=Alternating()), [[0.5]])[0] == 0


def test_starts_are_averaged_and_a_diverged_one_is_not_left_out(compiled):
    problem = geometric(compiled, gamma=0.5, start=[[0], [1], [3]])
    rows = rows_of(problem, thetas=fe.Listed([[1], [5]]))
    np.testing.assert_allclose(rows["J"], [2 * 10 / 3, np.nan])
    assert rows["diverged"].tolist() == [0, 2]
    with pytest.warns(fe.Notice, match="diverged for 1 of 2"):
        fe.objective(problem, [[1], [5]])


def test_values_at_starts_paired_with_thetas(compiled):
    points = {"thetas": fe.Listed([[0], [1]]), "starts": fe.Listed([[2], [3]])}
    np.testing.assert_allclose(rows_of(geometric(compiled, gamma=0.5), **points)["J"], [4, 18])


def test_each_of_several_discounts_gives_what_it_would_alone(compiled):
    thetas, gammas = np.array([[0.5], [1.3], [2.0]]), np.array([0.2, 0.5, 0.98])
    rows = rows_of(geometric(compiled), thetas=fe.Listed(thetas), gammas=gammas)
    ratio = gammas * thetas**2
    np.testing.assert_allclose(rows["J"], np.where(ratio < 1, 1 / (1 - ratio), np.nan), rtol=1e-11)
    np.testing.assert_array_equal(rows["diverged"], ratio >= 1)


@pytest.mark.parametrize("horizon", [None, 2000])
def test_the_step_that_ends_an_episode_is_the_last_one_paid(compiled, horizon):
    @attrs.frozen
    class Falling(fe.System):
        def step(self, state, action):
            return action

        def done(self, state):
            return state[0] > 10

    problem = geometric(compiled, system=Falling(), policy=Linear(), gamma=0.5, horizon=horizon)
    found = fe.objective(problem, [[2], [11], [1], [4]])
    np.testing.assert_allclose(found, [1 + 2 + 4 + 8, 1, 2, 1 + 8], rtol=1e-15)
