"""The parts of a control problem, which plugins define.

Each method is written in plain NumPy for one state: 1-D float64 arrays in, a 1-D array or a number
out. It must depend on its arguments and the plugin's fields alone.

A method that wraps a simulator may come with a batched twin, such as `step_batch(states, actions)`
for `step`, which takes and returns one row per rollout. The engine then calls the twin and does not
try to compile the method. A plugin that sets `thread_safe = True` promises that its twins release
the GIL and may be called from several threads at once; otherwise they run in processes.
"""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

from .arrays import Array


class System(ABC):
    """The dynamics s' = f(s, a).

    Attributes:
        dt: The time that one step takes, or None for a map.
        start: The state that a `Problem` starts from when it names none.
        restorable: False if the state array does not hold the whole state, as for a simulator that
            can only be reset. Rollouts then run one at a time, each from a start, in order.
    """

    # A subclass may give these as fields, properties or plain attributes.
    if TYPE_CHECKING:

        @property
        def dt(self) -> float | None: ...
        @property
        def start(self) -> Any: ...
        @property
        def restorable(self) -> bool: ...
    else:
        dt = None
        start = None
        restorable = True

    @abstractmethod
    def step(self, state: Array, action: Array) -> Array:
        """The next state."""

    def observe(self, state: Array) -> Array:
        """What the policy sees."""
        return state

    def done(self, state: Array) -> Any:
        """Whether the episode ends on reaching `state`. The step that reaches it is still paid."""
        return False

    def difference(self, a: Array, b: Array) -> Array:
        """The small displacement that leads from `b` to `a`. Override it if an angle wraps."""
        displacement: Array = a - b
        return displacement

    def displace(self, state: Array, displacement: Array) -> Array:
        """The inverse of `difference`. Override it if that leaves out part of the state."""
        moved: Array = state + displacement
        return moved


class Noise(ABC):
    """The only source of randomness that a policy may use. Ask for the same amount at each step."""

    @abstractmethod
    def normal(self, size: int) -> Array:
        """`size` standard normal numbers."""

    @abstractmethod
    def uniform(self, size: int) -> Array:
        """`size` numbers uniform between 0 and 1."""


class Policy(ABC):
    """The action a = π_θ(observation).

    A policy is stochastic if it defines `sample`. `act` is then its form without noise.

    Attributes:
        size: The length of θ, or None if the policy does not say.
    """

    if TYPE_CHECKING:

        @property
        def size(self) -> int | None: ...
    else:
        size = None

    @abstractmethod
    def act(self, theta: Array, observation: Array) -> Array:
        """The action."""

    def sample(self, theta: Array, observation: Array, noise: Noise) -> Array:
        """A random action, drawn with `noise`."""
        return self.act(theta, observation)

    def log_density(self, theta: Array, observation: Array, action: Array) -> Any:
        """ln π_θ(action | observation), up to a constant. The policy gradient needs it."""
        raise NotImplementedError(f"{type(self).__name__} defines no log_density")


class Cost(ABC):
    """The cost of one step. J is its discounted sum, to be minimised."""

    @abstractmethod
    def __call__(self, state: Array, action: Array, next_state: Array) -> Any:
        """One number."""
