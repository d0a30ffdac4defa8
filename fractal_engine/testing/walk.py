"""A long rollout in plain Python, with a record of every call to a system, policy or cost."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from ..arrays import Array
from ..errors import InputError, PluginError
from ..interfaces import Policy, System
from ..problem import Problem
from ..rollouts.methods import Method, means_divergence
from ..rollouts.noise import Stream, noise_streams
from .companions import problems_around
from .subject import GIVE_EXAMPLE, Fault, Subject, is_narrow

STEPS = 1000
_PROBES = 4
_HUGE = 1e20


def methods_of(problem: Problem) -> dict[str, Method]:
    """Each method by its name, which for a cost is `__call__`."""
    system, policy = problem.system, problem.policy

    def sample(theta: Array, observation: Array, stream: Array) -> Array:
        return policy.sample(theta, observation, Stream(stream))

    found = [
        *(
            Method(system, name, getattr(system, name))
            for name in ("step", "observe", "done", "difference", "displace")
        ),
        Method(policy, "act", policy.act, takes_theta=True),
        Method(policy, "sample", sample, takes_theta=True),
        Method(policy, "log_density", policy.log_density, takes_theta=True),
        Method(problem.cost, "__call__", problem.cost),
    ]
    return {method.attribute: method for method in found}


def is_own(method: Method) -> bool:
    """Whether the plugin defines it, and does not just inherit the default."""
    defined = getattr(type(method.plugin), method.attribute)
    return all(defined is not vars(base).get(method.attribute) for base in (System, Policy))


class Walk:
    """Starts again whenever an episode ends or blows up. Raises if a shape is wrong.

    Attributes:
        methods: With their calls in `cases`, in order.
        narrow: The names of the methods that returned float32 or less.
        modifying: For those that changed an argument, its position.
    """

    def __init__(self, problem: Problem, steps: int) -> None:
        self.methods = methods_of(problem)
        self.narrow: set[str] = set()
        self.modifying: dict[str, int] = {}
        for name, method in self.methods.items():
            method.function = functools.partial(self._watched, name, method.function)
        starts, state = itertools.cycle(problem.starts), None
        for stream in noise_streams(0, range(steps)):
            try:
                before = next(starts) if state is None else state
                state = self._step(problem.theta, before, stream, problem.stochastic)
            except PluginError as error:
                # Past the start, the engine takes these for a rollout that has diverged.
                if state is None or not means_divergence(error.__cause__):
                    raise
                state = None
        for name, method in methods_of(problem).items():
            self.methods[name].function = method.function

    def _watched(self, name: str, function: Callable[..., Any], *args: Array) -> Any:
        before = [arg.tobytes() for arg in args]
        result = function(*args)
        for position, arg in enumerate(args):
            if arg.tobytes() != before[position]:
                self.modifying.setdefault(name, position)
        if any(map(is_narrow, result if isinstance(result, list | tuple) else [result])):
            self.narrow.add(name)
        return result

    def _step(self, theta: Array, state: Array, stream: Array, stochastic: bool) -> Array | None:
        """The next state, or None at the end of an episode."""
        methods = self.methods
        observation = methods["observe"].probe(state)
        action = methods["act"].probe(theta, observation)
        if is_own(methods["sample"]):
            drawn = methods["sample"].probe(theta, observation, stream, size=len(action))
            if is_own(methods["log_density"]):
                methods["log_density"].probe(theta, observation, drawn, size=1)
            action = drawn if stochastic else action
        following = methods["step"].probe(state, action, size=len(state))
        methods["__call__"].probe(state, action, following, size=1)
        displacement = methods["difference"].probe(following, state)
        methods["displace"].probe(state, displacement, size=len(state))
        done = methods["done"].probe(following, size=1)[0]
        return following if not done and np.abs(following).max() < _HUGE else None


@attrs.define(eq=False)
class PartSubject(Subject):
    """A system, a policy or a cost."""

    @functools.cached_property
    def problem(self) -> Problem:
        """The one offered, or else the smallest that the plugin takes."""
        if problem := self.offered(Problem):
            if not any(
                isinstance(p, self.cls) for p in (problem.system, problem.policy, problem.cost)
            ):
                raise Fault(f"{self.name}.example must build its problem with `cls(...)`")
            return problem  # type: ignore[no-any-return]
        plugin, errors = self.instance(), []
        if isinstance(plugin, System) and plugin.start is None:
            raise Fault(f"{self.name} has no `start`: give it one, or {GIVE_EXAMPLE} a problem")
        for problem in problems_around(plugin):
            try:
                Walk(problem, 1)
            except (InputError, PluginError) as error:
                errors.append(error)
            else:
                return problem
        # An error with no cause is about what was returned, so the arguments did fit.
        if returned := [error for error in errors if error.__cause__ is None]:
            raise returned[0]
        raise Fault(f"{errors[0]}; mend that, or {GIVE_EXAMPLE} a problem that suits it")

    @functools.cached_property
    def walk(self) -> Walk:
        return Walk(self.problem, STEPS)

    @functools.cached_property
    def methods(self) -> list[Method]:
        """Those that the plugin defines, with every call of the walk."""
        return [
            method
            for method in self.walk.methods.values()
            if isinstance(method.plugin, self.cls) and method.cases and is_own(method)
        ]

    def can_revisit(self, method: Method) -> bool:
        """Whether a method may be called out of order."""
        return self.problem.system.restorable or method.attribute != "step"

    @functools.cached_property
    def traced(self) -> list[Method]:
        """The same methods, compiled as the engine does it: on the evidence of a few calls."""
        copies = []
        for method in filter(self.can_revisit, self.methods):
            copy = attrs.evolve(method, cases=method.cases[:_PROBES])
            copy.compile(True)
            copies.append(attrs.evolve(copy, cases=method.cases))
        return copies
