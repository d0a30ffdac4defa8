"""Deterministic policies."""

import itertools
from collections.abc import Callable, Sequence

import attrs
import numpy as np

import fractal_engine as fe


def _sizes(sizes: Sequence[int]) -> tuple[int, ...]:
    layers = tuple(fe.whole_number(size, "a layer's size") for size in np.ravel(sizes).tolist())
    if len(layers) < 2:
        raise fe.InputError(f"sizes must give the inputs and the outputs at least, not {sizes!r}")
    return layers


@attrs.frozen
class MLP(fe.Policy):
    """A feed-forward network. By default it is the paper's, u = W2 tanh(W1 s), for the pendulum.

    θ is each layer's W (outputs × inputs), row by row, and then its bias, if it has one.

    Attributes:
        sizes: The widths, from the observation to the action.
        activation: Follows each layer but the last.
    """

    sizes: tuple[int, ...] = attrs.field(default=(2, 8, 1), converter=_sizes)
    bias: bool = False
    activation: Callable[[fe.Array], fe.Array] = np.tanh

    @property
    def size(self) -> int:
        return sum((n + self.bias) * m for n, m in itertools.pairwise(self.sizes))

    def act(self, theta: fe.Array, observation: fe.Array) -> fe.Array:
        if len(observation) != self.sizes[0]:
            raise fe.InputError(
                f"it takes {self.sizes[0]} observations, but the system gives {len(observation)}"
            )
        signal = observation
        for depth, (inputs, outputs) in enumerate(itertools.pairwise(self.sizes)):
            weights, theta = theta[: inputs * outputs], theta[inputs * outputs :]
            signal = weights.reshape(outputs, inputs) @ (
                self.activation(signal) if depth else signal
            )
            if self.bias:
                signal, theta = signal + theta[:outputs], theta[outputs:]
        return signal


@attrs.frozen
class Linear(fe.Policy):
    """a = W s, or W s + b. θ is W (actions × observations), row by row, and then b.

    Attributes:
        observations, actions: The sizes. Without them, θ's length decides how many actions there
            are, and the system how many observations.
    """

    observations: int | None = None
    actions: int | None = None
    bias: bool = False

    @property
    def size(self) -> int | None:
        if self.observations is None:
            return None
        return (self.observations + self.bias) * (self.actions or 1)

    def act(self, theta: fe.Array, observation: fe.Array) -> fe.Array:
        inputs = self.observations or len(observation)
        actions = self.actions or len(theta) // (inputs + self.bias)
        if not actions or len(theta) != actions * (inputs + self.bias):
            raise fe.InputError(
                f"a theta of length {len(theta)} does not fit {inputs} observations"
            )
        return MLP((inputs, actions), self.bias).act(theta, observation)
