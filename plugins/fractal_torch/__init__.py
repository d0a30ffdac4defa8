"""Torch modules and Stable-Baselines3 checkpoints as policies. Importing this loads neither."""

from typing import TYPE_CHECKING, Any

import fractal_engine as fe

from .agent import Agent
from .checkpoints import Checkpoint, load
from .diagnosis import Snapshot, StableBaselines
from .figures import Surfaces, Timeline
from .modules import TorchModule, from_torch
from .monitor import measure
from .network import Network
from .surfaces import ReturnDistribution, RewardSurface

if TYPE_CHECKING:
    from .callback import LandscapeCallback as LandscapeCallback

__all__ = [
    "Agent",
    "Checkpoint",
    "Network",
    "ReturnDistribution",
    "RewardSurface",
    "Snapshot",
    "Surfaces",
    "Timeline",
    "TorchModule",
    "from_torch",
    "load",
    "measure",
]


def __getattr__(name: str) -> Any:
    if name != "LandscapeCallback":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .callback import LandscapeCallback

    return LandscapeCallback


@fe.hookimpl
def fractal_plugins() -> list[type]:
    return [Network, TorchModule, Snapshot, RewardSurface, ReturnDistribution, Timeline, Surfaces]


@fe.hookimpl
def fractal_diagnosers() -> list[fe.Diagnoser]:
    return [StableBaselines()]
