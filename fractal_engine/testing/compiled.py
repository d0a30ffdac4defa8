"""The checks of a system, a policy or a cost, as machine code."""

import functools
import time
from typing import Any

import numpy as np

from ..arrays import Array
from ..compiler.scan import Scan, Update, tangent
from ..rollouts.closed_loop import ClosedLoop
from ..rollouts.methods import Method
from ..rollouts.noise import noise_streams
from .calls import (
    SMALL_STEP,
    argument_name,
    columns,
    fault_in,
    first_miss,
    largest,
    moderate,
)
from .subject import Inapplicable, Remark
from .walk import PartSubject

_TIMED_SECONDS = 0.05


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
        if (step := first_miss(found, args, results)) is not None:
            raise fault_in(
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
        for step in (-SMALL_STEP, 0, SMALL_STEP)
    ]
    with np.errstate(all="ignore"):
        before, at, after = (_plain_rows(method, point) for point in points)
        slope = (after - before) / (2 * SMALL_STEP)
        # Across a kink or a jump, the two one-sided slopes differ by as much as the error.
        margin = abs(after - 2 * at + before) / SMALL_STEP + 1e-4 * abs(slope)
        margin += 1e-7 * largest(centre, at)
        wrong = abs(_run_compiled(method, points[1], (position, change)) - slope) > margin
    return bool(wrong.any(axis=1).mean() < 0.1)


def derivatives(subject: PartSubject) -> None:
    """The compiler's derivative by each argument agrees with central differences."""
    for method in _compiled(subject):
        args, _ = columns(moderate(method))
        for position, arg in enumerate(args[: 2 if method.attribute == "sample" else None]):
            if arg.size and not _slopes_agree(method, args, position):
                raise fault_in(
                    method,
                    f"has a derivative by `{argument_name(method, position)}` that finite "
                    "differences contradict, so exponents and gradients would be wrong: take out "
                    "any rounding to a fine grid, or table lookup without interpolation",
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
