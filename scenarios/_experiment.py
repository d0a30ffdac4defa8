"""What Figures 3 to 5 share: a Gaussian policy around a network, and the same kinds of panel."""

from collections.abc import Iterable, Mapping

import attrs
import numpy as np

import fractal_engine as fe
from fractal_control import MLP, Gaussian
from fractal_estimators import HolderRegression, Lyapunov, PolicyGradient, Slice, Spread

TERMS = 1000
POINTS = 201


@attrs.frozen
class Experiment:
    """One of the paper's three control tasks.

    Attributes:
        sizes: The network's widths.
        theta_std: θ0 is drawn from N(0, theta_std² I).
        step: The distance between two points of a slice along the gradient η.
        gradient_samples: The paths behind η.
        samples: The draws at each σ, for the slope k.
    """

    name: str
    system: fe.System
    cost: fe.Cost
    sizes: tuple[int, ...]
    theta_std: float = 0.05
    step: float = 1e-7
    gradient_samples: int = 1024
    samples: int = 256

    def problem(self, seed: int, gamma: float) -> fe.Problem:
        """J of the policy without its noise, at the θ0 that `seed` draws."""
        network = MLP(self.sizes)
        theta = np.random.default_rng(seed).normal(0, self.theta_std, network.size)
        policy = Gaussian(network, std=0.1)
        problem = fe.Problem(self.system, policy, self.cost, theta, gamma=gamma, paths=0)
        # At a small γ, the last of the 1,000 terms are below rounding.
        return problem.replace(horizon=min(TERMS, problem.steps))

    def panels(
        self, figure: int, seed: int, slices: Mapping[str, tuple[float, int]]
    ) -> dict[str, fe.Study]:
        """A slice for each `letter: (gamma, paths)`, and then the regression, as panel (e)."""
        studies = {}
        for letter, (gamma, paths) in slices.items():
            name = f"Figure {figure}{letter}: {self.name}, γ = {gamma}"
            along_gradient = Slice(
                along=PolicyGradient(self.gradient_samples),
                span=(0, self.step * (POINTS - 1)),
                points=POINTS,
                paths=paths,
                shared_noise=False,
            )
            study = fe.Study(self.problem(seed, gamma), along_gradient)
            studies[name + ", one noisy path" * paths] = study
        regression = fe.Study(self.problem(seed, 0.9), HolderRegression(samples=self.samples))
        return studies | {f"Figure {figure}e: {self.name}, γ = 0.9": regression}

    def spreads(
        self, gammas: Iterable[float], draws: int, samples: int = 64
    ) -> dict[str, fe.Study]:
        """The slope k at each γ, and λ, over draws of θ0, with fewer samples than panel (e)."""
        slopes = Spread(HolderRegression(samples=samples), "slope", draws, self.theta_std)
        exponents = Spread(Lyapunov(TERMS), "exponent", draws, self.theta_std)
        return {
            f"Spread of k: {self.name}, γ = {gamma}": fe.Study(self.problem(0, gamma), slopes)
            for gamma in gammas
        } | {f"Spread of λ: {self.name}": fe.Study(self.problem(0, 0.99), exponents)}
