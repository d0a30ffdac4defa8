"""Jobs with one row for each rollout, and the estimator that keeps a whole trajectory."""

import functools
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

import fractal_engine as fe

from . import fields

Body = Callable[[fe.ClosedLoop, Any], fe.Update]


@attrs.frozen(eq=False)
class PathJob(fe.Job):
    """One row for each start and each of its `paths` paths of noise, with the path fastest.

    With the problem's own count of paths, these are the rollouts behind `fe.Returns` of that seed.
    """

    seed: int
    paths: int

    @property
    def rows(self) -> int:
        return len(self.problem.starts) * self.paths


def beginning(
    problem: fe.Problem, seed: int, rollouts: fe.Array, paths: int
) -> dict[str, fe.Array]:
    """The variables `theta`, `state` and `noise` of these rollouts, `paths` from each start."""
    return {
        "theta": problem.theta[None],
        "state": problem.starts[rollouts // paths],
        "noise": fe.noise_streams(seed, rollouts),
    }


def paths_of(problem: fe.Problem) -> int:
    """The rollouts from each start that J is the mean of."""
    return problem.paths if problem.stochastic else 1


class Rollouts:
    """Rollouts that run in stretches. One that has ended is not stepped again.

    The body must carry `ended`, as well as stop. A variable has one row for each rollout, or one
    that all share.
    """

    def __init__(self, loop: fe.ClosedLoop, body: Body, few_rows: bool, **variables: Any) -> None:
        self._scan: Any = functools.partial(loop.scan, body, few_rows=few_rows)
        self.values = {name: np.array(v, float, ndmin=1) for name, v in variables.items()}
        self.values["ended"] = np.zeros(max(map(len, self.values.values())))

    def advance(self, steps: int, **changes: Any) -> None:
        """Sets some variables, and runs on."""
        values = self.values
        values |= {name: np.array(v, float, ndmin=1) for name, v in changes.items()}
        rows, (live,) = len(values["ended"]), np.nonzero(values["ended"] == 0)
        if len(live) == rows:
            values |= self._scan(steps, **values)
        elif len(live):
            some = {name: v if len(v) < rows else v[live] for name, v in values.items()}
            last = self._scan(steps, **some)
            for name, value in last.items():
                values[name] = np.broadcast_to(values[name], (rows, *value.shape[1:])).copy()
                values[name][live] = value

    def __getitem__(self, name: str) -> fe.Array:
        value = self.values[name]
        shape = len(self.values["ended"]), *value.shape[1:]
        return value if value.shape == shape else np.broadcast_to(value, shape)


def _record(with_states: bool, loop: fe.ClosedLoop, v: Any) -> fe.Update:
    move = loop.advance(v.theta, v.state, v.noise)
    carry = {"state": move.next_state, "noise": move.noise, "length": v.length + 1}
    seen = {"states": v.state, "actions": move.action} if with_states else {}
    return fe.Update(carry, seen | {"costs": move.cost}, stop=move.done)


@attrs.frozen(eq=False)
class Recording(PathJob):
    """Each rollout's `costs` at every step, and unless told not to, its `states` and `actions`.

    They are NaN after its end. Its `length` is the steps that it took, and `state` its last.
    """

    steps: int
    with_states: bool = True

    @property
    def steps_per_row(self) -> int:
        return self.steps

    @property
    def bytes_per_row(self) -> int:
        return 8 * self.steps * (1 + self.with_states * (len(self.problem.starts[0]) + 1))

    def run(self, loop: fe.ClosedLoop, first: int, stop: int) -> fe.Rows:
        body = functools.partial(_record, self.with_states)
        variables: dict[str, Any] = beginning(
            self.problem, self.seed, np.arange(first, stop), self.paths
        )
        rows = loop.scan(body, self.steps, few_rows=self.rows <= 4, length=0.0, **variables)
        del rows["noise"]
        return rows


@attrs.frozen
class Trajectory(fe.Estimator):
    """One rollout from each start, step by step: an attractor, or what the policy does.

    Gives `state` (start, step, coordinate), `action` and `cost`, which are NaN after an episode's
    end, `time` if the system has a `dt`, the count of `steps` and that of `diverged` rollouts.

    Attributes:
        steps: How many to keep. By default, the horizon.
        skip: How many to run and leave out first, for the orbit to reach its attractor.
    """

    steps: int | None = fields.whole(None)
    skip: int = fields.whole(0, least=0)

    def estimate(self, problem: fe.Problem, rng: np.random.Generator) -> fe.Estimate:
        step = np.arange(self.skip, self.skip + (self.steps or problem.steps))
        rows = yield Recording(problem, fe.draw_seed(rng), 1, int(step[-1]) + 1)
        dt = problem.system.dt
        return fe.Result(
            {"time": step * dt} if dt else {},
            step=step,
            state=rows["states"][:, self.skip :],
            action=rows["actions"][:, self.skip :],
            cost=rows["costs"][:, self.skip :],
            steps=max(int(rows["length"].max()) - self.skip, 0),
            diverged=np.count_nonzero(~np.isfinite(rows["state"]).all(axis=1)),
        ).labelled(
            headline=("steps", "diverged"),
            axes={
                "state": ("start", "step", "coordinate"),
                "action": ("start", "step", "component"),
                "cost": ("start", "step"),
            }
            | ({"time": ("step",)} if dt else {}),
        )
