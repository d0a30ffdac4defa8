"""Classic chaotic systems, whose exponents are known, and what runs them without control.

The action is added to the first equation of each, so a policy can also try to tame one.
"""

from typing import Any

import attrs
import numpy as np

import fractal_engine as fe


@attrs.frozen
class Idle(fe.Policy):
    """a = 0, with no parameters: give the problem `theta=()`."""

    actions: int = 1

    @property
    def size(self) -> int:
        return 0

    def act(self, theta: fe.Array, observation: fe.Array) -> fe.Array:
        return np.zeros(self.actions)


def _base(value: Any) -> int:
    return fe.whole_number(value, "base", least=2)


@attrs.frozen
class Weierstrass(fe.System):
    """s' = (b s + a) mod 2. With `Idle` and `Cosine`, V(s) = Σ γ^n cos(b^n π s) (Figure 7).

    Attributes:
        base: The whole number b. If it is a power of 2, float64 orbits end at 0.
    """

    base: int = attrs.field(default=7, converter=_base)
    start: tuple[float, ...] = (0.3,)

    def step(self, state: fe.Array, action: fe.Array) -> fe.Array:
        following: fe.Array = (self.base * state + action) % 2
        return following

    def difference(self, a: fe.Array, b: fe.Array) -> fe.Array:
        displacement: fe.Array = (a - b) - 2 * np.rint((a - b) / 2)
        return displacement


@attrs.frozen
class Cosine(fe.Cost):
    """c = Σ cos(π s_i), the cost whose value under `Weierstrass` is the function of that name."""

    def __call__(self, state: fe.Array, action: fe.Array, next_state: fe.Array) -> Any:
        return np.sum(np.cos(np.pi * state))


@attrs.frozen
class Henon(fe.System):
    """Hénon's map, (x, y)' = (1 − a x² + y, b x)."""

    a: float = 1.4
    b: float = 0.3
    start: tuple[float, ...] = (0.0, 0.0)

    def step(self, state: fe.Array, action: fe.Array) -> fe.Array:
        (x, y), (push,) = state, action
        return np.array([1 - self.a * x**2 + y + push, self.b * x])


@attrs.frozen
class Lorenz(fe.ContinuousSystem):
    """Lorenz's flow, d(x, y, z)/dt = (σ(y − x), x(ρ − z) − y, xy − βz) (the paper's Fig. 6)."""

    sigma: float = 10.0
    rho: float = 28.0
    beta: float = 8 / 3
    dt: float = 0.01
    integrator: fe.Integrator = fe.rk4
    start: tuple[float, ...] = (1.0, 1.0, 1.0)

    def derivative(self, state: fe.Array, action: fe.Array) -> fe.Array:
        (x, y, z), (push,) = state, action
        return np.array(
            [self.sigma * (y - x) + push, x * (self.rho - z) - y, x * y - self.beta * z]
        )


@attrs.frozen
class Rossler(fe.ContinuousSystem):
    """Rössler's flow, d(x, y, z)/dt = (−y − z, x + ay, b + z(x − c)) (the paper's Fig. 6)."""

    a: float = 0.2
    b: float = 0.2
    c: float = 5.7
    dt: float = 0.05
    integrator: fe.Integrator = fe.rk4
    start: tuple[float, ...] = (1.0, 1.0, 0.0)

    def derivative(self, state: fe.Array, action: fe.Array) -> fe.Array:
        (x, y, z), (push,) = state, action
        return np.array([push - y - z, x + self.a * y, self.b + z * (x - self.c)])
