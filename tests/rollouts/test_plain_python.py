"""What cannot be traced still runs, hidden state is caught, and nothing of the user's changes."""

import functools
import inspect
import math
import random
import signal
import time
import types

import attrs
import numpy as np
import pytest
import scipy.integrate
from numpy.random import default_rng

import fractal_engine as fe
import plugin_parts
from plugin_parts import objective, problem_of

GENERATOR, LOG, TALLY, BOX = default_rng(0), [], np.zeros(1), types.SimpleNamespace(last=0)
COUNT, TABLE = 0, np.array([0.5, 0.7])


def integrating(state, action):
    return scipy.integrate.odeint(lambda y, t: action - y, state, [0, 0.1])[-1]  # here


def unwinding(state, action):
    while state[0] > 0.5:  # here
        state[0] -= 0.3
    return state + action


def indexing(state, action):
    return state * TABLE[int(state[0] > 0)] + action  # here


def sorting(state, action):
    return np.sort(state) + action  # here


def shortening(state, action):
    return state * len(state[state > 0]) / 2 + action  # here


def catching(state, action):
    try:
        lift = math.sqrt(state[0] + 1e9)  # here
    except ValueError:
        lift = 0
    return state + action / (1 + lift)


def borrowing(state, action):
    gains = TABLE.copy()
    gains[0] = action[0]  # here
    return gains * state


def inspecting(state, action):
    if state[0] > 1e9 and type(state) is np.ndarray:  # here
        return -state
    return state + action


def refusing(state, action):
    if state[0] > 1e9:
        raise RuntimeError("too far")  # here
    return state + action


@pytest.mark.parametrize(
    "step",
    [
        integrating,
        unwinding,
        indexing,
        sorting,
        shortening,
        catching,
        borrowing,
        inspecting,
        refusing,
    ],
)
def test_untraceable_code_runs_with_one_notice(step):
    lines, first = inspect.getsourcelines(step)
    line = first + next(i for i, text in enumerate(lines) if "# here" in text)
    problem = problem_of(step)
    with pytest.warns(fe.Notice) as notices:
        found = [objective(problem), objective(problem)]
    (notice,) = notices
    place, _, mend = str(notice.message).partition("; ")
    assert f"{__file__}:{line}:" in place
    assert mend
    np.testing.assert_allclose(found, [objective(problem.replace(compiled=False))] * 2, rtol=1e-13)


def count():
    global COUNT
    COUNT += 1


def remember(state):
    global LAST
    LAST = state


def counter():
    calls = 0

    def effect(state):
        nonlocal calls
        calls += 1

    return effect


SECRETS = {
    "global": lambda state: count(),
    "new_global": remember,
    "closure": counter(),
    "list": LOG.append,
    "logging": lambda state: LOG.append(state),
    "array": lambda state: TALLY.fill(TALLY[0] + 1),
    "attribute": lambda state: setattr(BOX, "last", state),
    "generator": lambda state: GENERATOR.normal(),
    "own_generator": functools.partial(lambda rng, state: rng.random() < 1e-12, default_rng(1)),
    "numpy": lambda state: np.random.rand() < 1e-12,  # noqa: NPY002
    "random": lambda state: random.random() < 1e-12,
    "fresh": lambda state: default_rng().random() < 1e-12,
    "helper": lambda state: plugin_parts.rare_kick(),
    "clock": lambda state: time.perf_counter() % 1,
}


@pytest.mark.parametrize("rare", [False, True])
@pytest.mark.parametrize("name", SECRETS)
def test_hidden_state_and_randomness_are_caught(name, rare):
    effect = SECRETS[name]

    def step(state, action):
        if not rare or state[0] > 1e6:
            return state + (effect(state) or 0)
        return state / 2

    before = dict(globals()), list(LOG), TALLY.tolist(), id(BOX.last)
    loop = fe.ClosedLoop.of(problem_of(step))
    (notice,) = loop.notices
    assert "hidden state or hidden randomness" in notice
    assert loop.ordered
    if rare:
        after = globals(), LOG, TALLY.tolist(), id(BOX.last)
        assert after == before
    LOG.clear()


@pytest.mark.parametrize("decorate", [lambda kind: kind, attrs.define(eq=False)])
def test_a_trace_leaves_objects_and_modules_as_they_were(decorate):
    @decorate
    class Bouncing(fe.System):
        last: object = None

        @functools.cached_property
        def wall(self):
            return np.array([0.1, 0.2])

        def step(self, state, action):
            if state[0] > 1e6:
                self.last = state
                return self.wall * plugin_parts.damping()
            return plugin_parts.rotation(action[0]) @ state

    plugin_parts.damping.cache_clear()
    system, modules = Bouncing(), [dict(globals()), dict(vars(plugin_parts))]
    assert fe.ClosedLoop.of(problem_of(system)).ordered
    assert system.last is None
    assert type(system.wall) is type(plugin_parts.damping()) is np.ndarray
    assert [globals(), vars(plugin_parts)] == modules


def with_module(module):
    return module.STIFFNESS


def late(state, action):
    from plugin_parts import STIFFNESS

    return state * STIFFNESS / 2


@pytest.mark.parametrize(
    "step",
    [
        lambda s, a: s * plugin_parts.STIFFNESS / 2,
        lambda s, a: s * with_module(plugin_parts) / 2,
        lambda s, a: s * getattr(plugin_parts, "stiffness".upper()) / 2,
        late,
    ],
)
def test_a_changed_global_is_never_stale(step, monkeypatch):
    problem = problem_of(step)
    for stiffness in 1.0, 0.3, 1.0:
        monkeypatch.setattr(plugin_parts, "STIFFNESS", stiffness)
        expected = objective(problem_of(lambda s, a, k=stiffness: s * k / 2))
        np.testing.assert_array_equal(objective(problem), expected)


@pytest.mark.parametrize("compiled", [True, False])
def test_a_changed_field_or_method_is_never_stale(compiled):
    class Decay(fe.System):
        scale = 1.0

        def __init__(self):
            self.rates = np.array([0.5, 0.5])

        def step(self, state, action):
            return state * (self.rates * self.scale)

    def check(system, rates):
        expected = objective(problem_of(lambda s, a: s * rates))
        np.testing.assert_allclose(objective(problem_of(system, compiled=compiled)), expected)

    system = Decay()
    check(system, [0.5, 0.5])
    system.rates[0] = 0.7
    check(system, [0.7, 0.5])
    check(Decay(), [0.5, 0.5])
    Decay.scale = 0.5
    check(system, [0.35, 0.25])
    Decay.step = lambda self, state, action: state * self.rates**2
    check(system, [0.49, 0.25])


def decaying_until(event):
    def step(state, action):
        if state[0] < 1e-2:
            event()
        return state / 2

    return problem_of(step, compiled=False)


@pytest.mark.parametrize(
    ("error", "raised"), [(KeyError, fe.PluginError), (KeyboardInterrupt, KeyboardInterrupt)]
)
def test_an_exception_comes_out_of_the_kernel(error, raised):
    def fail():
        raise error

    with pytest.raises(raised) as caught:
        objective(decaying_until(fail))
    assert error is KeyboardInterrupt or f"{__file__}:" in str(caught.value)
    assert np.isfinite(objective(decaying_until(lambda: None))).all()


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer that sends signals")
def test_ctrl_c_while_the_kernel_runs_is_not_lost():
    def heavy(state):
        for _ in range(20):
            state = np.tanh(np.tile(state, 3000)).reshape(-1, 2).T @ np.full(3000, 1e-3)
        return state

    def body(loop, v):
        return fe.Update({"state": heavy(loop.advance(v.theta, v.state).next_state)})

    loop = fe.ClosedLoop.of(decaying_until(lambda: None))
    run = functools.partial(loop.scan, body, few_rows=True, theta=[[0, 0]], state=[[1, 1]])
    run(1)
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        for _ in range(5):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.03)
            with pytest.raises(KeyboardInterrupt):
                run(2000)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("where", ["step", "done", "domain"])
def test_a_failed_assert_or_domain_error_is_a_diverged_rollout(where, compiled):
    class Guarded(fe.System):
        def step(self, state, action):
            assert where != "step" or abs(state[0]) < 5
            return action + 0 * math.sqrt(5 - abs(state[0]) if where == "domain" else 1)

        def done(self, state):
            assert where != "done" or abs(state[0]) < 5
            return False

    problem = problem_of(Guarded(), start=(1.0,), compiled=compiled)
    with pytest.warns(fe.Notice, match="diverged for 1 of 2"):
        assert np.isnan(fe.objective(problem, [[0.5], [2.0]])).tolist() == [False, True]
