"""Systems in discrete time."""

import attrs
import numpy as np

import fractal_engine as fe


@attrs.frozen
class Logistic(fe.System):
    """s' = (1 − s) a. Under a = θs it is the logistic map (the paper's Example 4.2)."""

    start: tuple[float, ...] = (0.9,)

    def step(self, state: fe.Array, action: fe.Array) -> fe.Array:
        following: fe.Array = (1 - state) * action
        return following


@attrs.frozen
class Saturating(fe.System):
    """s' = clip(a, −1, 1), whose exponents have closed forms (the paper's Examples 4.1 and 4.3)."""

    start: tuple[float, ...] = (0.0,)

    def step(self, state: fe.Array, action: fe.Array) -> fe.Array:
        return np.clip(action, -1.0, 1.0)
