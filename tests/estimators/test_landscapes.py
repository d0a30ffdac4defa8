import numpy as np
import pytest

import fractal_engine as fe
from fractal_control import MLP, Gaussian, Pendulum, Quadratic
from fractal_estimators import Objective, Plane, Slice, Sweep, Trajectory, Zoom
from known_systems import Follower, linear, logistic, pendulum, regulator, weierstrass


def geometric(gain, gamma=0.9, start=1.0):
    return abs(start) / (1 - gamma * np.abs(gain))


def test_objective():
    assert fe.estimate(linear(0.5, gamma=0.9), Objective())["J"] == pytest.approx(geometric(0.5))
    result = fe.estimate(logistic(4.5, start=[[0.5], [0.0]]), Objective())
    assert np.isnan(result["J"])
    assert result["diverged"] == 1


def test_slice_along_a_vector_for_several_gammas():
    result = fe.estimate(linear(0.5), Slice(along=[-4], points=5, gammas=(0.5, 0.9)))
    expected = geometric(0.5 - result["delta"][:, None], np.array([0.5, 0.9]))
    np.testing.assert_allclose(result["J"], expected)
    assert result.axes["J"] == ("delta", "gamma")
    assert fe.estimate(linear(0.5), Slice(along=[-4], unit=False))["direction"] == -4


def test_slice_between_two_policies():
    problem, other = pendulum(), pendulum(seed=1).theta
    found = fe.estimate(problem, Slice(to=other, points=3))["J"]
    thetas = [problem.theta, (problem.theta + other) / 2, other]
    np.testing.assert_allclose(found, fe.objective(problem, thetas), rtol=1e-12)


@pytest.mark.parametrize("along", ["gradient", "pathwise"])
def test_slice_along_a_gradient_climbs_fastest(along):
    problem = pendulum(paths=0).replace(policy=Gaussian(MLP()))
    steps = 1e-6 * np.eye(len(problem.theta))
    up, down = (fe.objective(problem, problem.theta + sign * steps) for sign in (1, -1))
    result = fe.estimate(problem, Slice(along=along, span=(0, 1e-6), points=2))
    assert np.diff(result["J"]) == pytest.approx(np.linalg.norm(up - down) / 2, rel=0.02)


def test_one_path_is_smooth_with_shared_noise_and_ragged_without():
    def roughness(**options):
        values = fe.estimate(regulator(), Slice(span=(0, 1e-6), paths=1, **options))["J"]
        return np.abs(np.diff(values)).mean()

    assert roughness() < 1e-6 < 0.01 < roughness(shared_noise=False)


def test_plane_holds_j_at_its_points():
    problem = pendulum()
    result = fe.estimate(problem, Plane(points=4))
    across = np.array([result["direction_x"], result["direction_y"]])
    np.testing.assert_allclose(across @ across.T, np.eye(2), atol=1e-15)
    corner = problem.theta + np.array([result["x"][0], result["y"][2]]) @ across
    assert result["J"][0, 2] == pytest.approx(fe.objective(problem, [corner])[0], rel=1e-12)


def test_zoom_straightens_a_smooth_landscape_only():
    smooth = fe.estimate(linear(0.5, gamma=0.9), Zoom(factor=10))
    np.testing.assert_allclose(smooth["J"], geometric(0.5 + smooth["delta"]))
    # A parabola leaves its chord by J''w²/8, and rises by J'w.
    np.testing.assert_allclose(smooth["bend"], smooth["width"] * 0.9 / 0.55 / 4, rtol=0.01)
    assert fe.estimate(weierstrass(), Zoom(over="start"))["bend"].min() > 0.2


def test_sweeps():
    problem = linear(np.diag([0.5, 0.2]), (1, 2), gamma=0.9)
    values = np.array([0.1, 0.7])
    for sweep, expected in [
        (Sweep(values, index=3), geometric(0.5) + geometric(values, start=2)),
        (Sweep(values, "start"), geometric(0.5, start=values) + geometric(0.2, start=2)),
        (Sweep(values, "gamma"), geometric(0.5, values) + geometric(0.2, values, 2)),
        (Sweep(values, "cost.offset"), geometric(0.5) + geometric(0.2, start=2) + 10 * values),
    ]:
        np.testing.assert_allclose(fe.estimate(problem, sweep)["J"], expected)
    weighted = problem.replace(cost=Quadratic((1, 1), 0))
    expected = geometric(0.5**2) + values * geometric(0.2**2, start=4)
    np.testing.assert_allclose(fe.estimate(weighted, Sweep(values, "cost.state", 1))["J"], expected)


def test_sweep_over_a_physical_constant():
    found = fe.estimate(pendulum(), Sweep([1.6, 9.8], "system.gravity", gammas=[0.5, 0.9]))["J"]
    moon = pendulum().replace(system=Pendulum(gravity=1.6))
    assert found[0, 1] == fe.objective(moon, [moon.theta])[0]


def test_sweep_over_gamma_is_one_rollout():
    (job,) = next(
        Sweep(np.linspace(0.5, 0.99, 50), "gamma").estimate(logistic(), np.random.default_rng())
    )
    assert (job.rows, job.steps_per_row) == (1, 1000)


def test_sweep_keeps_diverged_values_apart():
    result = fe.estimate(logistic(), Sweep([3.9, 4.5]))
    assert np.isnan(result["J"]).tolist() == [False, True]
    assert result["diverged"] == 1
    assert result["J_max"] == pytest.approx(12.167930292179409, abs=1e-3)


def test_trajectory_ends_with_its_episode():
    result = fe.estimate(linear(2, [[1], [4]], Follower(limit=5)), Trajectory(steps=4))
    np.testing.assert_array_equal(result["cost"], [[1, 2, 4, np.nan], [4] + [np.nan] * 3])
    assert (result["steps"], result["diverged"]) == (3, 0)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Slice(along="uphill"), "a direction is"),
        (lambda: Slice(along=[0]), "all zeros"),
        (lambda: Slice(along=[1, 2]), "length 2"),
        (lambda: Slice(along="pathwise", over="start"), 'over="theta"'),
        (lambda: Slice(to=[1], along=[1]), "not both"),
        (lambda: Slice(to=[1, 2]), "to has length 2"),
        (lambda: Slice(span=(1, 0)), "span must be"),
        (lambda: Slice(points=None), "points must be"),
        (lambda: Slice(gammas=[1.5]), "gamma must be"),
        (lambda: Plane(), "two dimensions"),
        (lambda: Zoom(levels=9), "fewer levels"),
        (lambda: Zoom(factor=0.5), "factor"),
        (lambda: Sweep([]), "values must be"),
        (lambda: Sweep([1, np.nan]), "NaN"),
        (lambda: Sweep([1], "system.mass"), "no attrs field 'mass'"),
        (lambda: Sweep([1], "cost.action", 1), "no entry 1"),
        (lambda: Sweep([1], "system.start"), 'over="start"'),
        (lambda: Sweep([2], "gamma"), "gamma must be"),
    ],
)
def test_bad_input_is_refused_before_any_work(build, message):
    with pytest.raises(fe.InputError, match=message):
        fe.Study(logistic(), build())


def test_a_zero_gradient_gives_no_direction():
    with pytest.raises(fe.InputError, match="length 0"):
        fe.estimate(linear(0.5, 0.0), Slice(along="pathwise"))
