"""For each check, a plugin with the fault that it is there to catch."""

import itertools
import os
import re
import threading
import time

import attrs
import numpy as np
import pytest

import fractal_engine as fe
from fractal_engine.testing import CHECKS, check, checks_for


@attrs.frozen
class Sound(fe.System):
    start = (0.3, 0.1)

    def step(self, state, action):
        return np.sin(3 * state + action[0])


class Column(Sound):
    def step(self, state, action):
        return state[:, None] + action


class ShrinksLate(Sound):
    def step(self, state, action):
        return state + 1 if state[0] < 500 else state[:1]


class NoStart(Sound):
    start = None


class Narrow(Sound):
    def step(self, state, action):
        return super().step(state, action).astype(np.float32)


class Widened(Sound):
    def step(self, state, action):
        return 0.9 * super().step(state, action).astype(np.float32).astype(float)


class InPlace(Sound):
    def step(self, state, action):
        state += action
        return state


class Gusty(Sound):
    def step(self, state, action):
        return super().step(state, action) + np.random.default_rng().normal(0, 1e-15, 2)


@attrs.frozen
class RareGust(Sound):
    calls: list = attrs.Factory(lambda: [0])

    def step(self, state, action):
        self.calls[0] += 1
        return super().step(state, action) + (self.calls[0] == 900)


@attrs.frozen
class Diary(Sound):
    seen: list = attrs.Factory(list)

    def step(self, state, action):
        self.seen.append(0)
        return super().step(state, action)


class Backwards(Sound):
    def difference(self, a, b):
        return b - a


class OtherTwin(Sound):
    def step_batch(self, states, actions):
        return np.sin(3 * states - actions)


class MixingTwin(Sound):
    def step_batch(self, states, actions):
        return np.sin(3 * states + actions) + 1e-14 * len(states)


@attrs.frozen
class SharedBuffer(Sound):
    buffer: np.ndarray = attrs.Factory(lambda: np.zeros((64, 2)))
    thread_safe = True

    def step_batch(self, states, actions):
        self.buffer[: len(states)] = np.sin(3 * states + actions)
        time.sleep(0.002)
        return self.buffer[: len(states)].copy()


@attrs.frozen
class Locked(Sound):
    lock: object = attrs.Factory(threading.Lock)


class Homesick(Sound):
    def step(self, state, action):
        return super().step(state, action) + 1e-9 * os.getpid()


class TwoFaced(Sound):
    def step(self, state, action):
        if state[0] > 100 and state.__class__ is np.ndarray:
            return np.zeros(2)
        return state + 1


class Quantised(Sound):
    def step(self, state, action):
        return np.round(super().step(state, action), 12)


class Iterating(Sound):
    def step(self, state, action):
        while np.abs(state).max() > 1e-3:
            state = state / 2
        return state + action


@attrs.frozen
class NeedsGain(fe.Policy):
    gain: float

    def act(self, theta, observation):
        return self.gain * theta


class OwnNoise(fe.Policy):
    def act(self, theta, observation):
        return theta

    def sample(self, theta, observation, noise):
        return theta + np.random.default_rng().normal()


class Unsummed(fe.Cost):
    def __call__(self, state, action, next_state):
        return np.concatenate([state, action]) ** 2


@attrs.frozen(eq=False)
class Squares(fe.Job):
    note: object = None
    rows = 20

    def run(self, loop, first, stop):
        return {"square": np.arange(first, stop) ** 2.0}


class Sums(fe.Estimator):
    job = Squares

    def note(self):
        return None

    def estimate(self, problem, rng):
        rows = yield self.job(problem, self.note())
        return fe.Result(total=rows["square"].sum(), square=rows["square"])


class WrongHeadline(Sums):
    def estimate(self, problem, rng):
        return (yield from super().estimate(problem, rng)).labelled(headline=("sum",))


class AllRows(Sums):
    class job(Squares):
        def run(self, loop, first, stop):
            return {"square": np.zeros(3)}


class NarrowRows(Sums):
    class job(Squares):
        def run(self, loop, first, stop):
            return {"square": np.zeros(stop - first, np.float32)}


class Scribbles(Sums):
    def note(self):
        return np.zeros(20)

    class job(Squares):
        def run(self, loop, first, stop):
            self.note[first:stop] = 1
            return super().run(loop, first, stop)


class Unseeded(Sums):
    def estimate(self, problem, rng):
        yield Squares(problem)
        return fe.Result(draw=np.random.default_rng().normal())


@attrs.frozen
class Remembers(Sums):
    results: list = attrs.Factory(list)

    def estimate(self, problem, rng):
        self.results.append((yield from super().estimate(problem, rng)))
        return self.results[-1]


class SeedsEachChunk(Sums):
    class job(Squares):
        def run(self, loop, first, stop):
            return {"square": np.random.default_rng(first).normal(size=stop - first)}


class ReadsProcess(Sums):
    class job(Squares):
        def run(self, loop, first, stop):
            return {"square": np.full(stop - first, os.getpid())}


class Stamped(Sums):
    def note(self):
        return time.perf_counter_ns()


class ReadsItsJob(Sums):
    def estimate(self, problem, rng):
        yield (job := Scribbles.job(problem, np.zeros(20)))
        return fe.Result(total=job.note.sum())


class YieldsText(fe.Analysis):
    def analyse(self, store):
        yield "all is well"


class CannotDraw(fe.Analysis):
    def analyse(self, store):
        yield fe.Figure("Lines", lambda figure: figure.plot([1, 2]))


class ExpectsAlpha(fe.Analysis):
    def analyse(self, store):
        for name, result in store.items():
            yield fe.Finding(f"α = {result['alpha']}", name)


@attrs.frozen
class Numbered(fe.Analysis):
    count: object = attrs.Factory(itertools.count)

    def analyse(self, store):
        yield fe.Finding(f"Finding {next(self.count)}")


FAULTS = [
    (Column, "shapes", r"test_faults.py:\d+: Column.step must return shape \(2,\)"),
    (ShrinksLate, "shapes", r"must return shape \(2,\), but returned shape \(1,\)"),
    (NoStart, "shapes", "has no `start`: give it one"),
    (NeedsGain, "shapes", "needs `gain`: give it a class method `example`"),
    (Unsummed, "shapes", "must return one number"),
    (Narrow, "float64", "Narrow.step rounds to float32.*compute in float64"),
    (Widened, "float64", "Widened.step rounds to float32"),
    (InPlace, "inputs unmodified", r"changes its argument `state`.*state.copy\(\)"),
    (Gusty, "repeats", "another result when step 0 was run again: let it depend on its arguments"),
    (RareGust, "repeats", r"another result when step 89\d"),
    (OwnNoise, "repeats", "OwnNoise.sample gave another.*from the `noise`"),
    (Diary, "no hidden state", "Diary.step has hidden state.*keep all that changes in the state"),
    (Backwards, "displacements", "return a − b"),
    (OtherTwin, "batched twins", "step and step_batch differ in row 0: write one of them by"),
    (MixingTwin, "batched twins", "depend on the other rows.*treat each row alone"),
    (SharedBuffer, "batched twins", "several threads: give each thread its own buffers"),
    (Locked, "ships", "cannot be sent.*lock.*cached_property"),
    (Homesick, "ships", "in another process: keep all that it reads in its fields"),
    (TwoFaced, "compiled = plain", "at step 100: do not test the types"),
    (Quantised, "derivatives", "derivative by `state`.*take out any rounding"),
    (Iterating, "compiles", r"no, so the loop runs [\d,]+ steps.*test_faults.py:\d+.*use np.where"),
    (WrongHeadline, "shapes", "headline has 'sum': name only scalars"),
    (AllRows, "shapes", "one entry for each of 20 rows"),
    (NarrowRows, "float64", "'square' as float32: keep it in float64"),
    (Scribbles, "inputs unmodified", "changed after it was yielded: copy"),
    (Unseeded, "repeats", "'draw' is different in a second run: draw random numbers only from"),
    (Remembers, "no hidden state", "keep what changes in its local variables"),
    (SeedsEachChunk, "any chunks", "when its rows are cut up: compute each row from its own index"),
    (ReadsProcess, "ships", "in another process: keep all that it reads in the job's fields"),
    (Stamped, "replays", "asks for another Squares.*fill a job's fields only from"),
    (ReadsItsJob, "replays", "after an interruption: take what a job found only from the rows"),
    (YieldsText, "exhibits", "yield fe.Finding, fe.Figure or fe.Table"),
    (CannotDraw, "exhibits", r"test_faults.py:\d+: AttributeError"),
    (ExpectsAlpha, "other studies", r"no 'alpha'.*store.select\(estimator"),
    (Numbered, "repeats", "keep nothing between calls"),
]


def named(cls, name):
    (found,) = [each for each in checks_for(cls) if each.name == name]
    return found


@pytest.mark.parametrize(("cls", "name", "message"), FAULTS, ids=[f[0].__name__ for f in FAULTS])
def test_the_check_catches_the_fault_and_says_what_to_change(cls, name, message):
    if name == "compiles":
        outcome = named(cls, name)()
        assert outcome.status == "note"
        assert re.search(message, outcome.message)
    else:
        with pytest.raises(AssertionError, match=message):
            named(cls, name)()


def test_every_check_has_a_fault_above():
    caught = {(name, type(named(cls, name).subject)) for cls, name, _ in FAULTS}
    assert caught == {(name, kind) for name, kind, _ in CHECKS}


class Kinked(Sound):
    """It rests where it has a jump and a kink, which are no faults."""

    start = (0.0, 0.0)

    def step(self, state, action):
        return np.sign(state) * np.sqrt(abs(state)) + np.floor(state) * action[0]


class Unstable(Sound):
    def step(self, state, action):
        return 1.1 * state + np.sin(state) + action

    def difference(self, a, b):
        return np.array([np.sin(a[0] - b[0]), a[1] - b[1]])


class Guarded(Sound):
    def step(self, state, action):
        assert state[0] < 20
        return state + 1


@pytest.mark.parametrize("cls", [Sound, Kinked, Unstable, Guarded, Sums])
def test_a_sound_plugin_passes_however_awkward(cls):
    assert {outcome.status for outcome in check(cls)} <= {"ok", "skipped"}


def test_a_wrong_shape_is_reported_once():
    assert [(each.check, each.status) for each in check(Column)] == [("shapes", "failed")]


def test_a_study_too_long_to_run_is_checked_on_its_first_rows():
    class Endless(Sums):
        class job(SeedsEachChunk.job):
            rows = 10**8

    outcomes = {each.check: each for each in check(Endless)}
    assert "the checks stop in its round 1" in outcomes["shapes"].message
    assert [name for name, each in outcomes.items() if each.status == "failed"] == ["any chunks"]
