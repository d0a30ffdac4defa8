"""Figure 5: the hopper, on MuJoCo. It needs the `mujoco` extra."""

from typing import Any

import attrs
from _experiment import Experiment

import fractal_engine as fe
from fractal_gym import MuJoCo


@attrs.frozen
class Upright(fe.Cost):
    """c = (1.25 − height) + 0.001‖a‖², of the action as the motors receive it."""

    system: MuJoCo

    def __call__(self, state: fe.Array, action: fe.Array, next_state: fe.Array) -> Any:
        applied = self.system.applied(action)
        return (1.25 - self.system.observe(state)[0]) + 0.001 * (applied @ applied)


def hopper(terminate: bool = False, clip_actions: bool = True) -> Experiment:
    system = MuJoCo("Hopper-v5", terminate=terminate, clip_actions=clip_actions)
    return Experiment(
        "hopper",
        system,
        Upright(system),
        sizes=(11, 64, 3),
        theta_std=10.0,
        step=1e-3,
        gradient_samples=32,
        samples=32,
    )


def scenario(
    seed: int = 0, draws: int = 5, terminate: bool = False, clip_actions: bool = True
) -> fe.Scenario:
    task = hopper(terminate, clip_actions)
    slices = {"a": (0.8, 0), "b": (0.9, 0), "c": (0.99, 0), "d": (0.99, 1)}
    studies = task.panels(5, seed, slices) | task.spreads((0.9,), draws, samples=16)
    return fe.Scenario(studies, seed=seed)
