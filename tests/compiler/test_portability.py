"""No bit of a result depends on the vector width, the split of the rows or the processor."""

import functools
import platform

import llvmlite.binding as llvm
import numpy as np
import pytest

import fractal_engine as fe
from fractal_control import MLP, Acrobot, Linear, Logistic, Pendulum, Quadratic
from fractal_engine.compiler import machine, scan
from fractal_engine.compiler.emit import emit
from fractal_engine.rollouts.noise import Stream
from kernels import EXACT, assert_same_bits, compiled, scan_of, ufunc


def chaotic(width=8, **changes):
    policy = MLP((4, width, 1), bias=True)
    thetas = np.random.default_rng(0).normal(0, 0.05, (37, policy.size))
    problem = fe.Problem(Acrobot(), policy, Quadratic(), thetas[0], horizon=300)
    return problem.replace(**changes), thetas


def everything(x, block):
    values = [ufunc(name)(*x[: ufunc(name).nin]) for name in EXACT]
    values += [x[0] % x[1], np.rint(x[0]), x[0].astype(np.float32), x[0] * x[1] + x[0]]
    noise = Stream(np.floor(abs(block[:2]) * 1000)).normal(1)
    return np.concatenate([np.stack(values), np.sin(block.reshape(4, 35) @ block[:35]), noise])


def test_logistic_rollouts_equal_a_python_loop():
    def plain(theta):
        state, weight, total = 0.9, 1.0, 0.0
        for _ in range(1000):
            action = theta * state
            total += weight * (state * state + 0.1 * (action * action))
            state, weight = (1 - state) * action, weight * 0.99
        return total

    thetas = np.linspace(3.3, 4, 101)
    problem = fe.Problem(Logistic(), Linear(), Quadratic(), [3.9], horizon=1000)
    assert_same_bits(fe.objective(problem, thetas[:, None]), [*map(plain, thetas.tolist())])


@pytest.mark.parametrize("width", [8, 40])
def test_any_vector_width_and_any_split(width):
    problem, thetas = chaotic(width)
    whole = fe.objective(problem, thetas, workers=1)
    for lanes in 1, 3, 8:
        with fe.vector_width(lanes):
            assert_same_bits(fe.objective(problem, thetas, workers=1), whole)
    parts = [fe.objective(problem, part, workers=1) for part in np.split(thetas, [1, 6, 30])]
    assert_same_bits(np.concatenate(parts), whole)


def test_a_huge_argument_in_one_row_leaves_the_others_alone():
    x = np.random.default_rng(0).normal(0, 1e6, 50)
    mixed = compiled(lambda x: np.sin(x) + x % 0.3, np.append(x, 1e200))
    assert_same_bits(mixed[:-1], compiled(lambda x: np.sin(x) + x % 0.3, x))


@functools.cache
def on_target(target):
    rng = np.random.default_rng(0)
    args = rng.normal(size=(60, 2)) * np.logspace(-3, 13, 60)[:, None], rng.normal(size=(60, 140))
    with pytest.MonkeyPatch.context() as patch, fe.vector_width(2):
        patch.setattr(machine, "host", lambda: target)
        patch.setattr(scan, "_shared", lambda variants: variants)
        pairs = compiled(lambda x: np.tanh(x) / np.exp(-x), args[1][:, 0], lows=[np.zeros(60)])
        return np.column_stack([compiled(everything, *args), *pairs])


@pytest.mark.skipif(platform.machine() != "x86_64", reason="these are x86 processors")
@pytest.mark.parametrize("features", ["+sse2", "+avx2,+avx,+fma"])
def test_older_processors_give_the_same_bits(features):
    if not set(features.split(",")) <= set(machine.host()[1].split(",")):
        pytest.skip("this processor cannot run that code")
    assert_same_bits(on_target(("x86-64", features)), on_target(machine.host()))


@pytest.mark.parametrize(
    ("triple", "cpu", "lanes", "fused"),
    [
        ("x86_64-unknown-linux-gnu", "skylake-avx512", 8, "vfmadd"),
        ("aarch64-unknown-linux-gnu", "generic", 2, "fmla"),
    ],
)
def test_other_processors_compile(triple, cpu, lanes, fused):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    program = scan_of(everything, [(2,), (140,)])._variants.program
    module = llvm.parse_assembly(emit(program.lowered(False, False), lanes, 4 * lanes)[0])
    target = llvm.Target.from_triple(triple).create_target_machine(cpu=cpu, opt=2)
    assert fused in target.emit_assembly(module)


def test_new_numbers_compile_nothing_new(monkeypatch):
    def run(system, cost, **changes):
        problem = fe.Problem(system, MLP(), cost, np.full(24, 0.1), horizon=50).replace(**changes)
        return fe.objective(problem, [problem.theta])[0]

    system, cost = Pendulum(), Quadratic((1, 0.1), 0.001)
    found, kernels = {run(system, cost)}, []
    monkeypatch.setattr(machine, "load", kernels.append)
    for changes in {"gamma": 0.5}, {"theta": np.ones(24)}, {"start": (1, 1)}, {"horizon": 7}:
        found.add(run(system, cost, **changes))
    for constants in {"gravity": 9.81}, {"mass": 1.3}, {"dt": 0.01}, {"max_torque": 0.02}:
        found.add(run(Pendulum(**constants), cost))
    found.add(run(system, Quadratic((1, 0.3), 0.007)))
    assert len(found) == 10
    assert not kernels
