"""What diagnosing an agent costs, and how exact it is. docs/agents.md holds the figures.

    python benchmarks/diagnose.py [command] [rollouts] [verdicts] [callback] [mujoco]

Without names, all parts run, in about five minutes. They train their own agents.
"""

import functools
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import gymnasium
import numpy as np

import fractal_engine as fe
from fractal_control import MLP
from fractal_engine.scheduling.local import core_count
from fractal_estimators import Holder
from fractal_gym import Environment, MuJoCo, Reward
from fractal_torch import load

FOLDER = tempfile.TemporaryDirectory()
SECONDS = 3


def ppo(**settings):
    import torch
    from stable_baselines3 import PPO

    torch.set_num_threads(1)
    return PPO("MlpPolicy", "Pendulum-v1", seed=0, **settings)


@functools.cache
def checkpoints():
    """Eight moments in the training of a 64 × 64 PPO agent, from random to balancing."""
    model = ppo(gamma=0.9, learning_rate=1e-3, batch_size=256, use_sde=True, sde_sample_freq=4)
    paths = [Path(FOLDER.name, f"{index}.zip") for index in range(8)]
    for path in paths:
        model.learn(6144, reset_num_timesteps=False).save(path)
    return paths


def on_every_core(rate, *arguments):
    """The sum of `rate` over one process for each core, all running at once."""
    cores, context = core_count(), multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(cores, context) as pool:
        start = manager.Barrier(cores)
        return sum(
            task.result() for task in [pool.submit(rate, start, *arguments) for _ in range(cores)]
        )


def steps_per_second(episode):
    """`episode` runs some steps, and returns how many."""
    episode()
    steps, began = 0, time.perf_counter()
    while time.perf_counter() - began < SECONDS:
        steps += episode()
    return steps / (time.perf_counter() - began)


def engine_rate(problem, thetas):
    return steps_per_second(lambda: len(fe.objective(problem, thetas)) * problem.horizon)


def command():
    path, times = checkpoints()[-1], []
    for attempt in range(5):
        store = Path(FOLDER.name, f"{attempt}.h5")
        line = sys.executable, "-m", "fractal_engine", "diagnose", "Pendulum-v1", path, "-o", store
        began = time.perf_counter()
        subprocess.run(line, check=True, capture_output=True)
        times.append(time.perf_counter() - began)
    print(f"fractal diagnose, imports included: {np.median(times):.2f} s (target: under 5)")


def predict_rate(start, path):
    import torch
    from stable_baselines3 import PPO

    torch.set_num_threads(1)
    model, env = PPO.load(path), gymnasium.make("Pendulum-v1")

    def episode():
        observation, _ = env.reset(seed=0)
        for _ in range(200):
            observation, *_ = env.step(model.predict(observation, deterministic=True)[0])
        return 200

    start.wait()
    return steps_per_second(episode)


def rollouts():
    path = checkpoints()[-1]
    problem = load(path, "Pendulum-v1").problem("Pendulum-v1")
    noise = np.random.default_rng(0).normal(0, 1e-3, (512 * core_count(), len(problem.theta)))
    ours, theirs = engine_rate(problem, problem.theta + noise), on_every_core(predict_rate, path)
    print(
        f"Pendulum, 64 × 64: {ours:,.0f} steps/s against {theirs:,.0f} for predict and step, "
        f"{ours / theirs:.0f} times (target: 100)"
    )


def verdicts():
    for title, env in ("compiled", "Pendulum-v1"), ("stock float32", Environment("Pendulum-v1")):
        problems = [load(path, env).problem(env, gamma=0.99) for path in checkpoints()]
        found = Counter(fe.estimate(problem, Holder())["verdict"] for problem in problems)
        print(f"Verdicts along a training run, {title}: {dict(found)}")


def callback():
    """Two runs differ by more than the callback costs, so its own calls are timed."""
    import torch

    from fractal_torch import LandscapeCallback

    class Timed(LandscapeCallback):
        seconds = 0.0

        def timed(self, call, *arguments):
            began = time.perf_counter()
            result = call(*arguments)
            self.seconds += time.perf_counter() - began
            return result

        def on_training_start(self, *arguments):
            self.timed(super().on_training_start, *arguments)

        def on_step(self):
            return self.timed(super().on_step)

    monitor, watched, began = Timed("Pendulum-v1"), ppo(), time.perf_counter()
    watched.learn(40_960, callback=monitor)
    share = monitor.seconds / (time.perf_counter() - began - monitor.seconds)
    pairs = zip(watched.policy.parameters(), ppo().learn(40_960).policy.parameters(), strict=True)
    print(
        f"The callback, {len(monitor.history)} measurements: adds {share:.1%} (target: under 5%); "
        f"same weights: {all(torch.equal(a, b) for a, b in pairs)}"
    )


def bare_rate(start, controls):
    import mujoco

    env = gymnasium.make("Hopper-v5").unwrapped
    model, data = env.model, env.data

    def episode():
        mujoco.mj_resetData(model, data)
        for control in controls:
            data.ctrl[:] = control
            mujoco.mj_step(model, data, 4)
        return len(controls)

    start.wait()
    return steps_per_second(episode)


def mujoco():
    """Both sides take the same path, since the cost of a step depends on its contacts."""
    system, policy = MuJoCo("Hopper-v5", terminate=False), MLP((11, 64, 3))
    theta = np.random.default_rng(0).normal(0, 10, policy.size)
    problem = fe.Problem(system, policy, Reward(system), theta, horizon=350)
    state, controls = system.start, []
    for _ in range(problem.horizon):
        controls.append(system.applied(policy.act(theta, system.observe(state))))
        state = system.step(state, controls[-1])
    ours = engine_rate(problem, np.tile(theta, (128 * core_count(), 1)))
    bare = on_every_core(bare_rate, controls)
    print(
        f"Hopper, closed loop: {ours:,.0f} steps/s against {bare:,.0f} for bare mj_step, "
        f"{ours / bare:.2f} times (target: 0.9)"
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (command, rollouts, verdicts, callback, mujoco)}
    print(f"{core_count()} cores, load {os.getloadavg()[0]:.1f}")
    for name in sys.argv[1:] or parts:
        parts[name]()
