"""A closed loop, the point at which to study it, and the sum that defines J."""

import math
import numbers
from typing import Any, Self

import attrs

from .arrays import Array, frozen_array
from .errors import InputError
from .interfaces import Cost, Policy, System

MAX_HORIZON = 100_000_000


def discount(gamma: Any) -> float:
    """`gamma` as a float in (0, 1]."""
    if isinstance(gamma, bool) or not isinstance(gamma, numbers.Real) or not 0 < float(gamma) <= 1:
        raise InputError(f"gamma must be a number in (0, 1], not {gamma!r}")
    return float(gamma)


def whole_number(value: Any, name: str, least: int = 1, most: int = 10**9) -> int:
    """`value` as an int. A float that is whole, such as 1e4, will do."""
    number: Any = value if isinstance(value, numbers.Real) else math.nan
    if isinstance(value, bool) or not (least <= number <= most and number % 1 == 0):
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}")
    return int(value)


def _theta(values: Any) -> Array:
    theta = frozen_array(values, "theta")
    if theta.ndim != 1:
        raise InputError(f"theta must be one flat array, but has shape {theta.shape}")
    return theta


def _start(values: Any) -> Any:
    return None if values is None else frozen_array(values, "start")


def _horizon(steps: Any) -> int | None:
    return None if steps is None else whole_number(steps, "horizon", most=MAX_HORIZON)


def _paths(paths: Any) -> int:
    return whole_number(paths, "paths", least=0, most=1_000_000)


@attrs.frozen(eq=False)
class Problem:
    """J(θ) = Σ γ^t c(s_t, a_t, s_t+1), with a_t = π_θ(s_t) and s_t+1 = f(s_t, a_t).

    Attributes:
        theta: The parameters around which J is studied.
        start: One state, or several as rows, of which J is the mean. By default the system's own.
        gamma: The discount, in (0, 1].
        horizon: The number of terms. Without one, the sum runs until its tail is below rounding.
        paths: For a stochastic policy, J is the mean over this many paths of noise from each
            start. With 0, the policy acts without noise.
        compiled: False calls the plugins' methods as plain Python, which is the reference.
    """

    system: System
    policy: Policy
    cost: Cost
    theta: Array = attrs.field(converter=_theta)
    start: Array = attrs.field(default=None, converter=_start)
    gamma: float = attrs.field(default=0.99, converter=discount)
    horizon: int | None = attrs.field(default=None, converter=_horizon)
    paths: int = attrs.field(default=16, converter=_paths, kw_only=True)
    compiled: bool = attrs.field(default=True, kw_only=True)

    def __attrs_post_init__(self) -> None:
        for name, kind in ("system", System), ("policy", Policy), ("cost", Cost):
            require_instance(getattr(self, name), kind, name)
        if self.start is None:
            if self.system.start is None:
                raise InputError(f"{type(self.system).__name__} has no default start: give start=")
            object.__setattr__(self, "start", _start(self.system.start))
        if self.start.ndim > 2 or self.start.size == 0:
            raise InputError(
                f"start must be one state or a list of states, but has shape {self.start.shape}"
            )
        if self.policy.size not in (None, len(self.theta)):
            raise InputError(
                f"theta has length {len(self.theta)}, "
                f"but {type(self.policy).__name__} takes {self.policy.size} parameters"
            )
        self.steps_for(self.gamma)

    @property
    def starts(self) -> Array:
        """The start states, one per row."""
        return self.start if self.start.ndim == 2 else self.start[None]

    @property
    def stochastic(self) -> bool:
        """Whether rollouts draw noise."""
        return self.paths > 0 and type(self.policy).sample is not Policy.sample

    @property
    def steps(self) -> int:
        """The horizon, stated or chosen."""
        return self.steps_for(self.gamma)

    def steps_for(self, gamma: float, rounding: float = 2.0**-53) -> int:
        """The stated horizon, or else the first T at which γ^T / (1 − γ) is below `rounding`."""
        if self.horizon is not None:
            return self.horizon
        if gamma == 1:
            raise InputError("gamma = 1 needs a horizon, or the sum has no end")
        steps = math.ceil(math.log(rounding * (1 - gamma)) / math.log(gamma))
        if steps > MAX_HORIZON:
            raise InputError(
                f"gamma = {gamma} needs {steps:,} steps, over the limit of {MAX_HORIZON:,}: "
                "give a horizon"
            )
        return steps

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed."""
        return attrs.evolve(self, **changes)


def require_instance(value: object, kind: type, name: str) -> None:
    """Refuses a value of the wrong kind, and names the usual slip: a class for its instance."""
    if isinstance(value, type) and issubclass(value, kind):
        raise InputError(f"{name} must be an instance: write {value.__name__}(), with the brackets")
    if not isinstance(value, kind):
        raise InputError(f"{name} must be an fe.{kind.__name__}, not {value!r:.80}")
