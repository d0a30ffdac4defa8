"""The pendulum and the acrobot, with Gymnasium's equations, and angles that are 0 upright."""

import math

import attrs
import numpy as np

import fractal_engine as fe


def wrap(angle: fe.Array) -> fe.Array:
    """The same angle between −π and π. One that is there already keeps every bit."""
    wrapped: fe.Array = angle - 2 * math.pi * np.rint(angle / (2 * math.pi))
    return wrapped


def _limit(value: fe.Array, bound: float | None) -> fe.Array:
    return value if bound is None else np.clip(value, -bound, bound)


@attrs.frozen
class Pendulum(fe.System):
    """An inverted pendulum (angle, speed) under a torque, stepped by semi-implicit Euler.

    Attributes:
        max_torque, max_speed: The limits, or None for none.
        wrap_angle: Keeps the angle within ±π, which makes a policy that reads it discontinuous.
    """

    dt: float = 0.05
    gravity: float = 10.0
    mass: float = 1.0
    length: float = 1.0
    max_torque: float | None = 2.0
    max_speed: float | None = 8.0
    wrap_angle: bool = False
    start: tuple[float, ...] = (-1.0, 0.0)

    def step(self, state: fe.Array, action: fe.Array) -> fe.Array:
        angle, speed = state
        (torque,) = _limit(action, self.max_torque)
        acceleration = (
            3 * self.gravity / (2 * self.length) * np.sin(angle)
            + 3 / (self.mass * self.length**2) * torque
        )
        speed = _limit(speed + acceleration * self.dt, self.max_speed)
        angle = angle + speed * self.dt
        return np.array([wrap(angle) if self.wrap_angle else angle, speed])

    def difference(self, a: fe.Array, b: fe.Array) -> fe.Array:
        return np.array([wrap(a[0] - b[0]), a[1] - b[1]])


@attrs.frozen
class Acrobot(fe.ContinuousSystem):
    """Two links with a torque at the elbow: (shoulder, elbow, and their speeds).

    The equations are those of Sutton and Barto's book, with the first angle measured from upright.

    Attributes:
        masses, centres, inertias: Of each link; a centre of mass is measured from the link's joint.
        length: Of the first link.
        upright: False measures the first angle from hanging down, as Gymnasium does. The paper's
            start is then not chaotic.
        wrap_angles: Keeps the angles within ±π, which makes a policy that reads them discontinuous.
    """

    dt: float = 0.2
    gravity: float = 9.8
    masses: tuple[float, float] = (1.0, 1.0)
    length: float = 1.0
    centres: tuple[float, float] = (0.5, 0.5)
    inertias: tuple[float, float] = (1.0, 1.0)
    max_torque: float | None = None
    max_speeds: tuple[float | None, float | None] = (4 * math.pi, 9 * math.pi)
    upright: bool = True
    wrap_angles: bool = False
    integrator: fe.Integrator = fe.rk4
    start: tuple[float, ...] = (1.0, 0.0, 0.0, 0.0)

    def derivative(self, state: fe.Array, action: fe.Array) -> fe.Array:
        shoulder, elbow, shoulder_speed, elbow_speed = state
        (torque,) = _limit(action, self.max_torque)
        (m1, m2), (c1, c2), (i1, i2) = self.masses, self.centres, self.inertias
        gravity = -self.gravity if self.upright else self.gravity
        coupling = m2 * self.length * c2

        # The mass matrix is [[whole, shared], [shared, outer]].
        outer = m2 * c2**2 + i2
        lever = coupling * np.cos(elbow)
        shared = outer + lever
        whole = (m1 * c1**2 + m2 * self.length**2 + i1 + outer) + 2 * lever

        swing = coupling * np.sin(elbow)
        outer_weight = m2 * c2 * gravity * np.sin(shoulder + elbow)
        inner_weight = (m1 * c1 + m2 * self.length) * gravity * np.sin(shoulder)
        on_shoulder = (
            swing * elbow_speed * (elbow_speed + 2 * shoulder_speed) - inner_weight - outer_weight
        )
        on_elbow = torque - swing * shoulder_speed**2 - outer_weight

        determinant = whole * outer - shared**2
        return np.array(
            [
                shoulder_speed,
                elbow_speed,
                (outer * on_shoulder - shared * on_elbow) / determinant,
                (whole * on_elbow - shared * on_shoulder) / determinant,
            ]
        )

    def step(self, state: fe.Array, action: fe.Array) -> fe.Array:
        state = super().step(state, action)
        angles = wrap(state[:2]) if self.wrap_angles else state[:2]
        return np.array([*angles, *map(_limit, state[2:], self.max_speeds)])

    def difference(self, a: fe.Array, b: fe.Array) -> fe.Array:
        return np.concatenate([wrap(a[:2] - b[:2]), a[2:] - b[2:]])
