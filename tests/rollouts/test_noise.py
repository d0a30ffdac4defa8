"""The noise of stochastic policies, and the points that jobs describe."""

import attrs
import numpy as np
import pytest
import scipy.stats

import fractal_engine as fe
from fractal_control import Quadratic
from fractal_engine.rollouts.noise import Stream
from kernels import compiled
from plugin_parts import problem_of

SIGNIFICANCE = 1e-4


@attrs.frozen
class Jittery(fe.Policy):
    def act(self, theta, observation):
        return theta * observation

    def sample(self, theta, observation, noise):
        return self.act(theta, observation) + noise.normal(1) + (noise.uniform(1) - 0.5)


def noisy(**changes):
    problem = problem_of(lambda s, a: a, (0.0,), policy=Jittery(), cost=Quadratic(1, 0))
    return problem.replace(**changes)


def returns(problem, thetas, first=0, **options):
    job = fe.Returns(problem, thetas=fe.Listed(thetas), **options)
    return job.run(fe.ClosedLoop.of(problem), first, job.rows)["J"]


@pytest.mark.parametrize(("kind", "law"), [("normal", "norm"), ("uniform", "uniform")])
def test_draws_follow_their_law_and_are_independent(kind, law):
    def draw(stream):
        return getattr(Stream(stream), kind)(100)

    streams = fe.noise_streams(0, range(4000))
    draws = compiled(draw, streams)
    np.testing.assert_allclose(draws[:20], [*map(draw, streams[:20])], rtol=1e-14)
    assert scipy.stats.kstest(draws.ravel(), law).pvalue > SIGNIFICANCE
    cells = np.floor(10 * getattr(scipy.stats, law).cdf(draws)).astype(int)
    for a, b in (cells[::2], cells[1::2]), (cells[:, ::2], cells[:, 1::2]):
        assert scipy.stats.chisquare(np.bincount((10 * a + b).ravel())).pvalue > SIGNIFICANCE


def test_normals_have_tails_and_depend_on_seed_and_index_alone():
    z = fe.normals(3, range(2000), 500)
    beyond = scipy.stats.binomtest(int((abs(z) > 4).sum()), z.size, 2 * scipy.stats.norm.sf(4))
    assert beyond.pvalue > SIGNIFICANCE
    np.testing.assert_array_equal(fe.normals(3, [1999, 7], 5), z[[1999, 7], :5])
    assert not np.isin(fe.normals(4, range(9), 9), z).any()


def test_mean_return_of_a_noisy_linear_loop():
    """E s_t² = v (1 − θ^2t) / (1 − θ²), where v = 1 + 1/12 is the variance of a step's noise."""
    t = np.arange(12)
    expected = np.sum(0.9**t * 13 / 12 * (1 - 0.25**t) / 0.75)
    found = returns(noisy(paths=4), np.full((5000, 1), 0.5), shared_noise=False)
    assert scipy.stats.ttest_1samp(found, expected).pvalue > SIGNIFICANCE
    assert returns(noisy(paths=0), [[0.5]])[0] == 0


@pytest.mark.parametrize("shared", [True, False])
def test_paths_depend_on_the_seed_and_not_on_the_split_or_the_compiler(shared):
    problem, thetas = noisy(paths=3, start=[[0], [1]]), np.full((7, 1), 0.5)
    found = returns(problem, thetas, shared_noise=shared)
    assert len(set(found)) == (1 if shared else 7)
    np.testing.assert_array_equal(returns(problem, thetas, 4, shared_noise=shared), found[4:])
    plain = returns(problem.replace(compiled=False), thetas, shared_noise=shared)
    np.testing.assert_allclose(plain, found, rtol=1e-13)
    assert not np.isin(returns(problem, thetas, shared_noise=shared, seed=1), found).any()


def test_a_cloud_shares_directions_across_scales_and_ranges():
    cloud = fe.Cloud([1.0, 2.0], [1e-30, 0.5], range(3, 8), seed=1)
    z = fe.normals(1, range(3, 8), 2)
    np.testing.assert_array_equal(cloud.build(0, 10)[1::2], [1, 2] + 0.5 * z)
    np.testing.assert_array_equal(cloud.remainders(0, 10)[::2], 1e-30 * z)
    np.testing.assert_array_equal(cloud.build(3, 7), cloud.build(0, 10)[3:7])


def test_a_grid_runs_its_last_axis_fastest():
    grid = fe.Grid([1, 1], [[1, 0], [0, 10]], [[0, 1], [0, 1, 2]])
    assert grid.build(1, 5).tolist() == [[1, 11], [1, 21], [2, 1], [2, 11]]
