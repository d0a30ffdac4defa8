"""Costs."""

from typing import Any

import attrs
import numpy as np

import fractal_engine as fe


def _weights(values: Any) -> fe.Array:
    return fe.frozen_array(values, "a cost's weights")


def _form(weights: fe.Array, vector: fe.Array, name: str) -> Any:
    if weights.shape not in ((1,), vector.shape, vector.shape * 2):
        raise fe.InputError(
            f"its {name} weights have shape {weights.shape}, for a length of {len(vector)}"
        )
    return vector @ weights @ vector if weights.ndim == 2 else np.sum(weights * vector**2)


@attrs.frozen(eq=False)
class Quadratic(fe.Cost):
    """c = sᵀQs + aᵀRa. By default it is the paper's for the logistic map, s² + 0.1a².

    Attributes:
        state, action: Q and R, each as one number for all, as a diagonal or as a matrix.
    """

    state: fe.Array = attrs.field(default=1.0, converter=_weights)
    action: fe.Array = attrs.field(default=0.1, converter=_weights)

    def __call__(self, state: fe.Array, action: fe.Array, next_state: fe.Array) -> Any:
        return _form(self.state, state, "state") + _form(self.action, action, "action")


@attrs.frozen
class Absolute(fe.Cost):
    """c = Σ |s_i| + offset (the paper's Example 4.1, and with offset 1, Example 4.3)."""

    offset: float = 0.0

    def __call__(self, state: fe.Array, action: fe.Array, next_state: fe.Array) -> Any:
        return np.sum(np.abs(state)) + self.offset
