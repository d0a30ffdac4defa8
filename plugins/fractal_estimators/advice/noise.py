"""What noise in the policy does for the smoothness of J, and to its value."""

import math

import attrs
import numpy as np

import fractal_engine as fe
from fractal_control import Gaussian

from .. import fields
from ..neighbourhood import Neighbourhood, centre_of
from ..verdicts.ladder import NEARLY_LINEAR, RATIO, Ladder


@attrs.frozen
class _Effect:
    value: float
    error: float
    path_roughness: float
    roughness: float
    roughness_high: float
    diverged: int


@attrs.frozen
class NoiseEffect(fe.Estimator):
    """For Gaussian noise of each `std` on the policy's action: the bias of J, and its roughness.

    Roughness is the root mean square of the part of J's change over `step` that no gradient
    explains. For a mean over a few paths it is mostly Monte Carlo error. So that of the expectation
    is taken from the product of two independent sets of paths, in which the error averages out.

    Gives `plain_J` and `plain_roughness`, without noise. By `std`, it gives `bias` and its
    `bias_error`, `roughness` and its 95% upper bound `roughness_high`, and `sampled_roughness`,
    that of a mean over `paths`. `advised_std` is the least whose upper bound is a fifth of the
    plain roughness, or NaN, and `advised_bias` is its price.

    Attributes:
        step: The standard deviation of each parameter's change in one update.
        samples: The directions.
    """

    stds: tuple[float, ...] = fields.numbers((0.01, 0.03, 0.1, 0.3, 1.0))
    step: float = fields.positive(1e-4)
    paths: int = fields.whole(64, most=10**6)
    samples: int = fields.whole(32, least=4)

    def check(self, problem: fe.Problem) -> None:
        centre_of(problem, "theta", None)
        for std in self.stds:
            Gaussian(problem.policy, std)

    def _effect(self, problem: fe.Problem, seed: int) -> fe.Rounds[_Effect]:
        around = Neighbourhood(problem, seed)
        scales = self.step * RATIO ** np.arange(-2, 1)
        job = around.returns(around.cloud(scales, range(self.samples)))
        centres = fe.Returns(
            problem, fe.Listed([problem.theta] * 16), seed=seed, shared_noise=False
        )
        centre, *sets = yield [centres, job, attrs.evolve(job, seed=seed + 1)]
        a, b = (Ladder(scales, rows["J"].reshape(-1, 3), 0.0, 0.0).residuals[:, 0] for rows in sets)
        square, doubt = (a * b).mean(), 1.645 * (a * b).std(ddof=1) / math.sqrt(len(a))
        return _Effect(
            centre["J"].mean(),
            centre["J"].std(ddof=1) / 4,
            np.sqrt((a * a + b * b).mean() / 2),
            np.sqrt(np.maximum(square, 0)),
            np.sqrt(np.maximum(square, 0) + doubt),
            sum(rows["diverged"].sum() for rows in (centre, *sets)),
        )

    def estimate(self, problem: fe.Problem, rng: np.random.Generator) -> fe.Estimate:
        seed, stds = fe.draw_seed(rng), sorted(self.stds)
        problems = [
            problem.replace(policy=Gaussian(problem.policy, s), paths=self.paths) for s in stds
        ]
        plain, *noisy = yield from fe.together(
            self._effect(each, seed) for each in [problem.replace(paths=0), *problems]
        )
        value, error, sampled, roughness, high, diverged = np.array([*map(attrs.astuple, noisy)]).T
        (enough,) = np.nonzero(high <= NEARLY_LINEAR * plain.roughness)
        return fe.Result(
            advised_std=stds[enough[0]] if enough.size else math.nan,
            advised_bias=value[enough[0]] - plain.value if enough.size else math.nan,
            plain_J=plain.value,
            plain_roughness=plain.roughness,
            diverged=int(diverged.sum() + plain.diverged),
            std=stds,
            bias=value - plain.value,
            bias_error=error,
            roughness=roughness,
            roughness_high=high,
            sampled_roughness=sampled,
        ).labelled(
            headline=("advised_std", "advised_bias", "plain_J", "plain_roughness", "diverged"),
            axes=dict.fromkeys(
                ("bias", "bias_error", "roughness", "roughness_high", "sampled_roughness"), ("std",)
            ),
        )
