"""The checks of a system, a policy or a cost."""

import functools
import inspect
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import attrs
import numpy as np

from ..arrays import Array
from ..compiler.scan import Scan, Update, tangent
from ..estimator import Job, Rows
from ..rollouts.closed_loop import ClosedLoop
from ..rollouts.methods import Method
from ..rollouts.noise import noise_streams
from ..rollouts.surroundings import Surroundings
from .subject import Fault, Inapplicable, Remark, first_difference, run_on_worker, same_bits
from .walk import STEPS, PartSubject, columns, first_change, methods_of

_SAMPLE = 64
"""The calls that a costly check makes again."""
_TOLERANCE = 1e-9
_DIFFERENCE = 1e-6
_GROWTH = 1000
_TIMED_SECONDS = 0.05


def _fault(method: Method, text: str) -> Fault:
    return Fault(f"{method.place}: {method.name} {text}")


def _argument(method: Method, position: int) -> str:
    return list(inspect.signature(getattr(method.plugin, method.attribute)).parameters)[position]


def _largest(*tables: Array) -> Array:
    """The largest finite magnitude in each row, as a column."""
    largest: Array = np.nan_to_num(np.abs(np.hstack(tables)), posinf=0).max(1, keepdims=True)
    return largest


def _moderate(method: Method) -> Method:
    """With a sample of its calls, leaving out a blow-up, where small steps tell nothing."""
    sizes = _largest(*columns(method)[0])[:, 0]
    (kept,) = np.nonzero(sizes <= _GROWTH * (1 + sizes[0]))
    return attrs.evolve(method, cases=[method.cases[i] for i in kept[:: 1 + len(kept) // _SAMPLE]])


def _first_miss(found: Array, args: list[Array], results: Array) -> int | None:
    """The first row in which `found` is further from `results` than rounding explains."""
    margin = 0.01 * _TOLERANCE * _largest(*args, results)
    (misses,) = np.nonzero(~np.isclose(found, results, _TOLERANCE, margin, equal_nan=True).all(1))
    return int(misses[0]) if misses.size else None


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
            raise _fault(
                method,
                "rounds to float32, which hides J below σ of about 1e-7: compute in float64 "
                "throughout, with no `astype` or `dtype=np.float32`",
            )


def inputs_unmodified(subject: PartSubject) -> None:
    """No method writes to its arguments."""
    for method in subject.methods:
        if (position := subject.walk.modifying.get(method.attribute)) is not None:
            name = _argument(method, position)
            raise _fault(
                method,
                f"changes its argument `{name}`: begin with `{name} = {name}.copy()`, "
                "or write `x = x + y` for `x += y`",
            )


def repeats(subject: PartSubject) -> str:
    """The whole rollout, made again, gives the same bits."""
    for method in subject.methods:
        if (index := first_change(method, range(len(method.cases)))) is not None:
            raise _fault(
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
            raise _fault(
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
    for (_, state), whole in _moderate(subject.walk.methods["difference"]).cases:
        undone = np.zeros(len(whole), bool)
        # An angle needs a displacement that is small outright, and a large number a larger one.
        for size in _DIFFERENCE, _DIFFERENCE * np.abs(state).max(initial=1):
            small = size * np.linspace(1, 2, len(whole))
            moved = np.asarray(system.displace(state.copy(), small.copy()))
            undone |= np.isclose(system.difference(moved, state.copy()), small, 1e-3, 0)
        if not undone.all():
            raise _fault(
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
        args, results = columns(attrs.evolve(method, cases=method.cases[:_SAMPLE]))
        twin, name = method.for_rows(), f"{method.attribute.strip('_')}_batch"

        def rows(first: int, stop: int, twin: Any = twin, args: list[Array] = args) -> Array:
            return np.array(twin(*(arg[first:stop] for arg in args)))

        whole = rows(0, _SAMPLE)
        if (row := _first_miss(whole, args, results)) is not None:
            raise _fault(
                method, f"and {name} differ in row {row}: write one of them by calling the other"
            )
        edges = [0, 1, 4, 21, _SAMPLE]
        if not same_bits(np.concatenate(list(map(rows, edges, edges[1:]))), whole):
            raise _fault(
                method,
                f"has a twin {name} whose last bits depend on the other rows, and so on the count "
                "of workers: treat each row alone, with `(a * b).sum(-1)` for a matrix product",
            )
        if getattr(method.plugin, "thread_safe", False):
            with ThreadPoolExecutor(4) as threads:
                found = np.concatenate(list(threads.map(rows, edges[:-1] * 8, edges[1:] * 8)))
            if not same_bits(found, np.tile(whole, (8, 1))):
                raise _fault(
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
        return _SAMPLE

    def run(self, loop: ClosedLoop, first: int, stop: int) -> Rows:
        methods = methods_of(self.problem)
        return {
            name: np.array([methods[name].probe(*args) for args in calls[first:stop]])
            for name, calls in self.args.items()
        }


def ships(subject: PartSubject) -> None:
    """In another process, a pickled copy gives the same bits."""
    cases = {method.attribute: method.cases[:_SAMPLE] for method in subject.methods}
    job = _Calls(subject.problem, {name: [a for a, _ in each] for name, each in cases.items()})
    expected = {name: [result for _, result in each] for name, each in cases.items()}
    if name := first_difference(run_on_worker(job, job.rows), expected):
        raise _fault(
            subject.walk.methods[name],
            "gives other results in another process: keep all that it reads in its fields, and "
            "none in the environment, the process or a module's variables that are set later",
        )


def _compiled(subject: PartSubject) -> list[Method]:
    if methods := [method for method in subject.traced if method.graph and not method.single]:
        return methods
    raise Inapplicable("nothing of it is compiled in float64")


def _run_compiled(
    method: Method, args: list[Array], along: tuple[int, Array] | None = None
) -> Array:
    """The machine code's result for each row, or its slope along a change in one argument."""
    variables = {f"arg{position}": arg for position, arg in enumerate(args)}

    def body(v: Any) -> Update:
        given = [getattr(v, name) for name in variables]
        result = method(*given)
        return Update(
            {}, {"result": tangent(result, (given[along[0]], v.change)) if along else result}
        )

    both = variables | ({"change": along[1]} if along else {})
    scan = Scan(body, {name: value.shape[1:] for name, value in both.items()})
    return scan(1, both)["result"][:, 0]


def compiled_equals_plain(subject: PartSubject) -> None:
    """At every step of the rollout, the machine code agrees with the plain call."""
    for method in _compiled(subject):
        args, results = columns(method)
        found = _run_compiled(method, args)
        if (step := _first_miss(found, args, results)) is not None:
            raise _fault(
                method,
                f"gives {found[step]} compiled, but {results[step]} when called, at step {step}: "
                "do not test the types of its arguments, and rewrite any difference of nearly "
                "equal numbers, which magnifies the last digits",
            )


def _plain_rows(method: Method, args: list[Array]) -> Array:
    """NaN for a row that is refused, as a fraction of a discrete action is."""
    results = np.full((len(args[0]), len(method.cases[0][1])), np.nan)
    for row, given in enumerate(zip(*args, strict=True)):
        try:
            results[row] = np.ravel(method.function(*(arg.copy() for arg in given)))
        except (ValueError, ArithmeticError, AssertionError):
            continue
    return results


def _slopes_agree(method: Method, args: list[Array], position: int) -> bool:
    size = 1 + np.abs(args[position])
    aside, change = np.random.default_rng(0).normal(size=(2, *size.shape)) * size
    # Off the rollout, which may rest on a kink.
    centre = args[position] + 1e-3 * aside
    points = [
        [*args[:position], centre + step * change, *args[position + 1 :]]
        for step in (-_DIFFERENCE, 0, _DIFFERENCE)
    ]
    with np.errstate(all="ignore"):
        before, at, after = (_plain_rows(method, point) for point in points)
        slope = (after - before) / (2 * _DIFFERENCE)
        # Across a kink or a jump, the two one-sided slopes differ by as much as the error.
        margin = abs(after - 2 * at + before) / _DIFFERENCE + 1e-4 * abs(slope)
        margin += 1e-7 * _largest(centre, at)
        wrong = abs(_run_compiled(method, points[1], (position, change)) - slope) > margin
    return bool(wrong.any(axis=1).mean() < 0.1)


def derivatives(subject: PartSubject) -> None:
    """The compiler's derivative by each argument agrees with central differences."""
    for method in _compiled(subject):
        args, _ = columns(_moderate(method))
        for position, arg in enumerate(args[: 2 if method.attribute == "sample" else None]):
            if arg.size and not _slopes_agree(method, args, position):
                raise _fault(
                    method,
                    f"has a derivative by `{_argument(method, position)}` that finite differences "
                    "contradict, so exponents and gradients would be wrong: take out any rounding "
                    "to a fine grid, or table lookup without interpolation",
                )


def _counted(loop: ClosedLoop, v: Any) -> Update:
    move = loop.advance(v.theta, v.state, v.noise)
    carry = {"state": move.next_state, "noise": move.noise, "total": v.total + move.cost}
    return Update(carry | {"count": v.count + 1}, stop=move.done)


def _rate(subject: PartSubject) -> float:
    """Steps a second, on one core, with a θ of its own for each rollout."""
    problem = subject.problem.replace(compiled=True)
    loop = ClosedLoop.of(problem)
    run = functools.partial(
        loop.scan,
        _counted,
        theta=np.tile(problem.theta, (loop.grain, 1)),
        state=np.tile(problem.starts[0], (loop.grain, 1)),
        noise=noise_streams(0, range(loop.grain)),
        total=0.0,
        count=0.0,
    )
    run(1)
    for power in range(1, 10):
        began = time.perf_counter()
        count = run(4**power)["count"].sum()
        if (seconds := time.perf_counter() - began) > _TIMED_SECONDS:
            break
    return float(count / seconds)


def compiles(subject: PartSubject) -> str:
    """Says whether it compiles, or which line stops that, and how fast the closed loop runs."""
    rate = f"the loop runs {float(f'{_rate(subject):.2g}'):,.0f} steps a second on one core"
    if obstacles := [f"{m.name}: {m.obstacle}" for m in subject.traced if m.obstacle]:
        raise Remark(f"no, so {rate}. {'. '.join(obstacles)}")
    compiled = {method.name for method in subject.traced if method.graph}
    if others := [method.attribute for method in subject.methods if method.name not in compiled]:
        return f"all but its simulator's {', '.join(others)}; {rate}"
    return f"yes; {rate}"
