"""A double pendulum on a cart."""

import attrs
import numpy as np

import fractal_engine as fe


@attrs.frozen
class CartDoublePendulum(fe.ContinuousSystem):
    """Two point masses on rods, on a cart that a force pushes: (x, two angles, and their rates).

    Both angles are measured from upright. Lagrange's equations, M(q) q'' = forces(q, q', action),
    are solved for q'' at every stage of the integrator. There is no friction.

    Attributes:
        masses: Of the cart, and at the end of each rod.
    """

    dt: float = 0.02
    masses: tuple[float, float, float] = (1.0, 0.2, 0.2)
    lengths: tuple[float, float] = (0.5, 0.5)
    gravity: float = 9.81
    max_force: float = 20.0
    start: tuple[float, ...] = (0.0, 0.3, -0.2, 0.0, 0.0, 0.0)

    def derivative(self, state: fe.Array, action: fe.Array) -> fe.Array:
        _, inner, outer, _, inner_rate, outer_rate = state
        (push,) = np.clip(action, -self.max_force, self.max_force)
        (cart, m1, m2), (l1, l2) = self.masses, self.lengths
        # Each rod's length times the mass that it carries, and what couples the two.
        first, second, both = (m1 + m2) * l1, m2 * l2, m2 * l1 * l2
        bend = inner - outer

        mass_matrix = np.array(
            [
                [cart + m1 + m2, first * np.cos(inner), second * np.cos(outer)],
                [first * np.cos(inner), first * l1, both * np.cos(bend)],
                [second * np.cos(outer), both * np.cos(bend), second * l2],
            ]
        )
        inner_lean, outer_lean = first * np.sin(inner), second * np.sin(outer)
        forces = np.array(
            [
                push + inner_lean * inner_rate**2 + outer_lean * outer_rate**2,
                self.gravity * inner_lean - both * np.sin(bend) * outer_rate**2,
                self.gravity * outer_lean + both * np.sin(bend) * inner_rate**2,
            ]
        )
        return np.concatenate([state[3:], np.linalg.solve(mass_matrix, forces)])

    def observe(self, state: fe.Array) -> fe.Array:
        """Sines and cosines, so that a policy sees no jump where an angle has gone round."""
        return np.concatenate([state[:1], np.sin(state[1:3]), np.cos(state[1:3]), state[3:]])

    def difference(self, a: fe.Array, b: fe.Array) -> fe.Array:
        apart = a - b
        angles = apart[1:3] - 2 * np.pi * np.rint(apart[1:3] / (2 * np.pi))
        return np.concatenate([apart[:1], angles, apart[3:]])
