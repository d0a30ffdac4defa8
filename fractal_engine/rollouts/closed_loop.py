"""A system, a policy and a cost, joined and ready to run."""

import contextlib
import functools
import threading
import warnings
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from ..arrays import Array
from ..compiler.program import low_name
from ..compiler.scan import Scan, Update
from ..compiler.tracing import TRACING
from ..errors import InputError, Notice, PluginError
from ..problem import Problem
from ..watch import watched_fingerprint
from .methods import Method
from .noise import Stream, noise_streams

_PROBE_STEPS = 4
_CACHED_LOOPS = 512
_WIDE_NETWORK = 4096  # operations
_loops: dict[Any, "ClosedLoop"] = {}


def _digests(plugins: tuple[object, ...]) -> tuple[str, ...]:
    return tuple(map(watched_fingerprint, plugins))


@attrs.frozen
class Move:
    """One step of the closed loop, in a loop's body. `noise` is the stream after its draws."""

    observation: Any
    action: Any
    next_state: Any
    cost: Any
    done: Any
    noise: Any


class ClosedLoop:
    """Runs loops over a problem's plugins. It does not depend on θ, the start, γ or the horizon.

    Attributes:
        methods: Each plugin method by its role, compiled or not.
        displacement_size: The length of what `System.difference` gives.
    """

    @classmethod
    def of(cls, problem: Problem) -> "ClosedLoop":
        """The problem's loop. The first time, this checks the plugins' shapes and traces them."""
        with TRACING:
            key = (
                _digests((problem.system, problem.policy, problem.cost)),
                (len(problem.theta), problem.start.shape[-1], problem.stochastic, problem.compiled),
            )
            loop = _loops.pop(key, None)
            # A loop holds the first plugins that had this key, which may have been changed since.
            if loop is None or not loop._stands_for(problem, key[0]):
                loop = cls(problem)
            _loops[key] = loop
            if len(_loops) > _CACHED_LOOPS:
                del _loops[next(iter(_loops))]
            return loop

    def __init__(self, problem: Problem) -> None:
        system, policy, cost = self._plugins = problem.system, problem.policy, problem.cost
        self._problem = problem
        self._draws = 0
        self.methods = {
            "observe": Method(system, "observe", system.observe),
            "act": Method(policy, "act", policy.act, takes_theta=True),
            "step": Method(system, "step", system.step),
            "cost": Method(cost, "__call__", cost),
            "done": Method(system, "done", system.done),
            "difference": Method(system, "difference", system.difference),
            "displace": Method(system, "displace", system.displace),
        }
        if problem.stochastic:
            self.methods["act"] = Method(policy, "sample", self._sample, takes_theta=True)
        self._probe(problem.theta, problem.starts[0])
        if system.restorable:
            # A fixed point, or θ = 0, would hide most faults of a trace.
            wobble = np.random.default_rng(0).normal(0, 0.01, len(problem.theta) + 1)
            with contextlib.suppress(InputError, PluginError):
                self._probe(problem.theta + wobble[1:], problem.starts[0] + wobble[0])
        for role, method in self.methods.items():
            # What cannot be restored cannot be called again to be checked.
            if system.restorable or role != "step":
                method.compile(problem.compiled)
        self.displacement_size = len(self.methods["difference"].cases[0][1])
        self._calls = {m.name: m.for_rows() for m in self.methods.values() if not m.graph}
        self._scans: dict[Any, Scan] = {}
        self._lock = threading.RLock()
        self._announced = False

    def _stands_for(self, problem: Problem, digests: tuple[str, ...]) -> bool:
        given = problem.system, problem.policy, problem.cost
        same = all(a is b for a, b in zip(given, self._plugins, strict=True))
        return same or _digests(self._plugins) == digests

    def _sample(self, theta: Array, observation: Array, stream: Array) -> Array:
        noise = Stream(stream)
        action = self._problem.policy.sample(theta, observation, noise)
        self._draws = max(self._draws, noise.drawn)
        return action

    def _probe(self, theta: Array, state: Array) -> None:
        methods, stochastic = self.methods, self._problem.stochastic
        for stream in noise_streams(0, range(_PROBE_STEPS)):
            observation = methods["observe"].probe(state)
            action = methods["act"].probe(theta, observation, *([stream] if stochastic else []))
            following = methods["step"].probe(state, action, size=len(state))
            methods["cost"].probe(state, action, following, size=1)
            done = methods["done"].probe(following, size=1)
            displacement = methods["difference"].probe(following, state)
            methods["displace"].probe(state, displacement, size=len(state))
            if done[0] or not np.abs(following).max() < 1e20:
                return
            state = following

    @functools.cached_property
    def _log_density(self) -> Method:
        policy = self._problem.policy
        method = Method(policy, "log_density", policy.log_density, takes_theta=True)
        for (theta, observation, *_), action in self.methods["act"].cases:
            method.probe(theta, observation, action, size=1)
        method.compile(self._problem.compiled)
        self._calls[method.name] = method.for_rows()
        return method

    def compiles(self, *roles: str) -> bool:
        """Whether these methods, such as "step" or "log_density", have graphs to differentiate."""
        return all(
            (self._log_density if role == "log_density" else self.methods[role]).graph
            for role in roles
        )

    @property
    def differentiable(self) -> bool:
        """Whether all the methods that a step's cost depends on compile."""
        return self.compiles("observe", "act", "step", "cost")

    @functools.cached_property
    def ordered(self) -> bool:
        """Whether rollouts must run one after the other, as the plugins have hidden state."""
        hidden = any(method.impure for method in self.methods.values())
        return hidden or not self._problem.system.restorable

    @functools.cached_property
    def threaded(self) -> bool:
        """Whether threads can share the work, as no plain Python holds the GIL for long."""
        return not self.ordered and all(
            method.graph or (method.batched and getattr(method.plugin, "thread_safe", False))
            for method in self.methods.values()
        )

    @functools.cached_property
    def rounding(self) -> float:
        """The relative rounding error of the coarsest method: that of float32, or of float64."""
        return 2.0**-24 if any(method.single for method in self.methods.values()) else 2.0**-53

    @functools.cached_property
    def operations(self) -> float:
        """Roughly the arithmetic in one step. A method that is not compiled counts as 20,000."""
        methods = [self.methods[role] for role in ("observe", "act", "step", "cost", "done")]
        return sum(method.graph.operations if method.graph else 20_000 for method in methods)

    @functools.cached_property
    def grain(self) -> int:
        """Rollouts come cheapest in multiples of this."""
        if not self.compiles(*self.methods):
            return 1 if self.ordered else 16
        return 32 if self.operations < _WIDE_NETWORK else 1

    @property
    def notices(self) -> list[str]:
        return [
            f"{method.name} runs as plain Python, which is far slower. {method.obstacle}."
            for method in self.methods.values()
            if method.obstacle
        ]

    def announce(self) -> None:
        """Warns, the first time only, of each method that could not be compiled."""
        if not self._announced:
            self._announced = True
            for notice in self.notices:
                warnings.warn(notice, Notice, stacklevel=1)

    def act(self, theta: Any, observation: Any, noise: Any = None) -> tuple[Any, Any]:
        """In a loop's body: the action, and the stream of noise after it."""
        if not self._problem.stochastic:
            return self.methods["act"](theta, observation), noise
        action = self.methods["act"](theta, observation, noise)
        return action, np.stack([noise[0], noise[1] + self._draws])

    def advance(self, theta: Any, state: Any, noise: Any = None, action: Any = None) -> Move:
        """In a loop's body: one step, with the policy's action unless another is given.

        A stochastic problem needs `noise`, a variable that starts as a row of `noise_streams`.
        """
        methods = self.methods
        observation = methods["observe"](state)
        if action is None:
            action, noise = self.act(theta, observation, noise)
        following = methods["step"](state, action)
        cost, done = methods["cost"](state, action, following), methods["done"](following)
        for role, result in ("observe", observation), ("act", action), ("done", done):
            # A failure's NaN must reach J, even if all that reads it is a comparison.
            if methods[role].may_fail:
                cost = np.where(np.isnan(np.ravel(result)[0]), np.nan, cost)
        return Move(observation, action, following, cost[0], done[0] != 0, noise)

    def difference(self, a: Any, b: Any) -> Any:
        """In a loop's body: `System.difference`."""
        return self.methods["difference"](a, b)

    def displace(self, state: Any, displacement: Any) -> Any:
        """In a loop's body: `System.displace`."""
        return self.methods["displace"](state, displacement)

    def log_density(self, theta: Any, observation: Any, action: Any) -> Any:
        """In a loop's body: `Policy.log_density`."""
        return self._log_density(theta, observation, action)[0]

    def scan(
        self,
        body: Callable[["ClosedLoop", Any], Update],
        steps: int,
        /,
        *,
        extended: bool = False,
        few_rows: bool = False,
        **variables: Any,
    ) -> dict[str, Array]:
        """Repeats `body(loop, v)`, which is NumPy for one row, for `steps` steps and many rows.

        Each variable is a number, or an array whose first axis is the rows (or has length 1, to be
        shared). The body finds it as `v.name`, without that axis. The answer holds the last value
        of each carried variable, `(rows, ...)`, and each record, `(rows, steps, ...)`.

        With `extended`, arithmetic is double-double: each answer `name` has a low half `name_low`,
        and a variable may be given one. `few_rows` asks for a kernel that is quicker on up to four
        rows, and slower on many.
        """
        arrays = {name: np.array(v, float, copy=None, ndmin=1) for name, v in variables.items()}
        lows = set(map(low_name, arrays)) if extended else ()
        shapes = {name: array.shape[1:] for name, array in arrays.items() if name not in lows}
        with TRACING:
            key = watched_fingerprint(body), *shapes.items()
            if key not in self._scans:
                self._scans[key] = Scan(functools.partial(body, self), shapes)
        # A diverging rollout is counted, not warned about at every step.
        with np.errstate(all="ignore"), self._lock if self.ordered else contextlib.nullcontext():
            options = {"extended": extended, "ordered": self.ordered, "few_rows": few_rows}
            return self._scans[key](steps, arrays, self._calls, **options)
