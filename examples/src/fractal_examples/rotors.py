"""A quadrotor in a vertical plane."""

from typing import Any

import attrs
import numpy as np

import fractal_engine as fe


@attrs.frozen
class PlanarQuadrotor(fe.ContinuousSystem):
    """A rigid body with two rotors: (x, height, tilt, and their rates).

        m x'' = −(left + right) sin(tilt)
        m z'' = (left + right) cos(tilt) − m g
        I tilt'' = arm · (right − left)

    The action is each rotor's thrust beyond its share of the weight, so 0 hovers.

    Attributes:
        max_thrust: Of one rotor, which cannot pull.
        arena: The episode ends at this distance from the origin.
    """

    dt: float = 0.02
    mass: float = 0.5
    inertia: float = 0.004
    arm: float = 0.2
    gravity: float = 9.81
    max_thrust: float = 6.0
    arena: float = 10.0
    start: tuple[float, ...] = (0.5, -0.5, 0.2, 0.0, 0.0, 0.0)

    def derivative(self, state: fe.Array, action: fe.Array) -> fe.Array:
        tilt = state[2]
        left, right = np.clip(self.mass * self.gravity / 2 + action, 0, self.max_thrust)
        lift = (left + right) / self.mass
        return np.array(
            [
                *state[3:],
                -lift * np.sin(tilt),
                lift * np.cos(tilt) - self.gravity,
                self.arm * (right - left) / self.inertia,
            ]
        )

    def done(self, state: fe.Array) -> Any:
        return np.hypot(state[0], state[1]) > self.arena
