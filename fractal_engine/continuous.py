"""Systems given as differential equations, and the integrators that turn them into steps."""

from abc import abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from .arrays import Array
from .compiler.tracing import merge_branches
from .errors import InputError
from .interfaces import System

Field: TypeAlias = Callable[[Array], Array]
Integrator: TypeAlias = Callable[[Field, Array, float], Array]


def euler(field: Field, state: Array, dt: float) -> Array:
    """Euler's method, of first order."""
    return state + dt * field(state)


def rk4(field: Field, state: Array, dt: float) -> Array:
    """The classical Runge–Kutta method, of fourth order."""
    k1 = field(state)
    k2 = field(state + dt / 2 * k1)
    k3 = field(state + dt / 2 * k2)
    k4 = field(state + dt * k3)
    following: Array = state + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
    return following


class ContinuousSystem(System):
    """ds/dt = derivative(s, a), with the action held for one step.

    Attributes:
        dt: The step, which a subclass must give.
        integrator: `rk4`, `euler` or the like. Give another as a field.
    """

    if TYPE_CHECKING:

        @property
        def dt(self) -> float: ...
        @property
        def integrator(self) -> Integrator: ...
    else:
        integrator = staticmethod(rk4)

    @abstractmethod
    def derivative(self, state: Array, action: Array) -> Array:
        """ds/dt."""

    def step(self, state: Array, action: Array) -> Array:
        if self.dt is None:
            raise InputError(f"{type(self).__name__} is a ContinuousSystem, and needs a dt")

        def field(at: Array) -> Array:
            rate: Array = merge_branches(self.derivative, at, action)
            return np.array(rate) if isinstance(rate, list | tuple) else rate

        return self.integrator(field, state, self.dt)
