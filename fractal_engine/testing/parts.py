"""The checks of a system, a policy or a cost, as plain Python."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import attrs
import numpy as np

from ..arrays import Array
from ..estimator import Job, Rows
from ..rollouts.closed_loop import ClosedLoop
from ..rollouts.surroundings import Surroundings
from .calls import (
    SAMPLE,
    SMALL_STEP,
    argument_name,
    columns,
    fault_in,
    first_change,
    first_miss,
    moderate,
)
from .subject import Fault, Inapplicable, first_difference, run_on_worker, same_bits
from .walk import STEPS, PartSubject, methods_of


def shapes(subject: PartSubject) -> str:
    """Every call of a long rollout returns a flat array, of one length."""
    (theta, observation), action = subject.walk.methods["act"].cases[0]
    states = subject.walk.methods["step"].cases
    if not any(np.isfinite(state).all() for _, state in states):
        raise Fault("every step gives NaN or infinity: check the equations, and the start")
    return (
        f"state {len(states[0][1])}, observation {len(observation)}, action {len(action)}, "
        f"theta {len(theta)}"
    )


def float64(subject: PartSubject) -> None:
    """Nothing is rounded to float32, even if it is widened again."""
    for method in {m.name: m for m in [*subject.methods, *subject.traced]}.values():
        if method.attribute in subject.walk.narrow or method.single:
            raise fault_in(
                method,
                "rounds to float32, which hides J below σ of about 1e-7: compute in float64 "
                "throughout, with no `astype` or `dtype=np.float32`",
            )


def inputs_unmodified(subject: PartSubject) -> None:
    """No method writes to its arguments."""
    for method in subject.methods:
        if (position := subject.walk.modifying.get(method.attribute)) is not None:
            name = argument_name(method, position)
            raise fault_in(
                method,
                f"changes its argument `{name}`: begin with `{name} = {name}.copy()`, "
                "or write `x = x + y` for `x += y`",
            )


def repeats(subject: PartSubject) -> str:
    """The whole rollout, made again, gives the same bits."""
    for method in subject.methods:
        if (index := first_change(method, range(len(method.cases)))) is not None:
            raise fault_in(
                method,
                f"gave another result when step {index} was run again: let it depend on its "
                "arguments alone, and draw noise only from the `noise` of a policy's `sample`",
            )
    return f"bit for bit, over {STEPS:,} steps"


def no_hidden_state(subject: PartSubject) -> None:
    """Calls may come in any order, and change nothing that the plugin can reach."""
    for method in subject.traced:
        surroundings = Surroundings(method.plugin)
        changed = first_change(method, range(len(method.cases))[::-1]) is not None
        # A simulator behind a batched twin keeps buffers, and answers for them itself.
        if (not method.batched and surroundings.restore()) or changed or method.impure:
            raise fault_in(
                method,
                "has hidden state or hidden randomness: keep all that changes in the state array, "
                "and draw noise only from the `noise` of a policy's `sample`",
            )


def displacements(subject: PartSubject) -> None:
    """`difference` undoes `displace`, as Lyapunov exponents assume."""
    own = [method for method in subject.methods if method.attribute in ("difference", "displace")]
    if not own:
        raise Inapplicable
    system = subject.problem.system
    for (_, state), whole in moderate(subject.walk.methods["difference"]).cases:
        undone = np.zeros(len(whole), bool)
        # An angle needs a displacement that is small outright, and a large number a larger one.
        for size in SMALL_STEP, SMALL_STEP * np.abs(state).max(initial=1):
            small = size * np.linspace(1, 2, len(whole))
            moved = np.asarray(system.displace(state.copy(), small.copy()))
            undone |= np.isclose(system.difference(moved, state.copy()), small, 1e-3, 0)
        if not undone.all():
            raise fault_in(
                own[0],
                "must make difference(displace(s, d), s) equal d, for a small d: return a − b with "
                "angles wrapped, and if that leaves part of the state out, define both methods",
            )


def batched_twins(subject: PartSubject) -> None:
    """A twin gives each row what the method does, whatever rows or threads are beside it."""
    twins = [method for method in subject.methods if method.batched]
    if not twins:
        raise Inapplicable
    for method in twins:
        args, results = columns(attrs.evolve(method, cases=method.cases[:SAMPLE]))
        twin, name = method.for_rows(), f"{method.attribute.strip('_')}_batch"

        def rows(first: int, stop: int, twin: Any = twin, args: list[Array] = args) -> Array:
            return np.array(twin(*(arg[first:stop] for arg in args)))

        whole = rows(0, SAMPLE)
        if (row := first_miss(whole, args, results)) is not None:
            raise fault_in(
                method, f"and {name} differ in row {row}: write one of them by calling the other"
            )
        edges = [0, 1, 4, 21, SAMPLE]
        if not same_bits(np.concatenate(list(map(rows, edges, edges[1:]))), whole):
            raise fault_in(
                method,
                f"has a twin {name} whose last bits depend on the other rows, and so on the count "
                "of workers: treat each row alone, with `(a * b).sum(-1)` for a matrix product",
            )
        if getattr(method.plugin, "thread_safe", False):
            with ThreadPoolExecutor(4) as threads:
                found = np.concatenate(list(threads.map(rows, edges[:-1] * 8, edges[1:] * 8)))
            if not same_bits(found, np.tile(whole, (8, 1))):
                raise fault_in(
                    method,
                    f"has a twin {name} that goes wrong on several threads: give each thread its "
                    "own buffers, or take out `thread_safe = True`",
                )


@attrs.frozen(eq=False)
class _Calls(Job):
    """Row i holds, for each named method, its result for the arguments `args[name][i]`."""

    args: dict[str, list[list[Array]]]

    @property
    def rows(self) -> int:
        return SAMPLE

    def run(self, loop: ClosedLoop, first: int, stop: int) -> Rows:
        methods = methods_of(self.problem)
        return {
            name: np.array([methods[name].probe(*args) for args in calls[first:stop]])
            for name, calls in self.args.items()
        }


def ships(subject: PartSubject) -> None:
    """In another process, a pickled copy gives the same bits."""
    cases = {method.attribute: method.cases[:SAMPLE] for method in subject.methods}
    job = _Calls(subject.problem, {name: [a for a, _ in each] for name, each in cases.items()})
    expected = {name: [result for _, result in each] for name, each in cases.items()}
    if name := first_difference(run_on_worker(job, job.rows), expected):
        raise fault_in(
            subject.walk.methods[name],
            "gives other results in another process: keep all that it reads in its fields, and "
            "none in the environment, the process or a module's variables that are set later",
        )
