"""What `fractal diagnose` does with a Gymnasium environment and Stable-Baselines3 checkpoints."""

import hashlib
import math
import os
from pathlib import Path
from typing import Any

import attrs
import numpy as np

import fractal_engine as fe
from fractal_estimators import Holder, Lyapunov
from fractal_gym import Environment, source_named, system_for

from .checkpoints import checkpoint_files, load
from .surfaces import ReturnDistribution, RewardSurface

_OTHER_FORMATS = {".pt", ".pth", ".ckpt", ".onnx", ".safetensors", ".cleanrl_model"}
_PARTS = "return", "chaos", "roughness"
_FROM_HOLDER = "verdict", "alpha", "alpha_low", "alpha_high", "smooth_below", "reason", "advice"


@attrs.frozen
class Snapshot(fe.Estimator):
    """The discounted `return` of an agent, at its place in a training run.

    A timeline is drawn from the studies "NAME: return" of this kind, and from "NAME: roughness"
    (`Holder`) and "NAME: chaos" (`Lyapunov`) beside each.

    Attributes:
        timesteps: How long it had been trained.
        statistics: Which statistics normalise its observations.
        run: What the agents of one timeline have in common, where a store holds several.
    """

    timesteps: int = 0
    statistics: str = ""
    run: str = ""

    def estimate(self, problem: fe.Problem, rng: np.random.Generator) -> fe.Estimate:
        rows = yield fe.Returns(problem, seed=fe.draw_seed(rng))
        return fe.Result(
            {"return": -rows["J"][0]}, timesteps=self.timesteps, diverged=rows["diverged"][0]
        )


def findings_for(store: fe.Store, name: str) -> dict[str, Any]:
    """What a store says about the agent `name`. What it lacks is NaN, or empty text."""
    store = store.only(f"{name}: {part}" for part in _PARTS)
    if f"{name}: return" in store:
        # A study from an earlier command may be left under the same name.
        settings = store.summary(f"{name}: return").settings
        store = store.select(**{key: settings[key] for key in ("system", "gamma", "steps")})
    own, chaos, roughness = (
        store.summary(study).scalars if (study := f"{name}: {part}") in store else {}
        for part in _PARTS
    )
    texts = "verdict", "reason", "advice"
    return {
        "return": own.get("return", math.nan),
        "exponent": chaos.get("exponent", math.nan),
        **{key: roughness.get(key, "" if key in texts else math.nan) for key in _FROM_HOLDER},
    }


class StableBaselines(fe.Diagnoser):
    formats = "Stable-Baselines3 zips (a torch module goes through fractal_torch.from_torch)"

    def accepts(self, checkpoint: str) -> bool:
        return not (Path(checkpoint).suffix in _OTHER_FORMATS and Path(checkpoint).is_file())

    def plan(self, request: fe.Request) -> fe.Diagnosis:
        files = checkpoint_files(request.checkpoints)
        source, options = source_named(request.env), request.options
        system = (
            Environment(source, options=options) if request.as_is else system_for(source, options)
        )
        agents = {file: load(file, system, statistics=request.statistics) for file in files}
        names = _names(files)
        files.sort(key=lambda file: agents[file].timesteps)

        estimators: dict[str, fe.Estimator] = {"roughness": Holder(budget=request.budget)}
        if system.restorable:
            estimators["chaos"] = Lyapunov()
        if request.surface:
            estimators["surface"] = RewardSurface()
        if request.spread is not None:
            estimators["spread"] = ReturnDistribution(request.spread)
        run = hashlib.sha256(repr([names[file] for file in files]).encode()).hexdigest()[:8]
        studies = {}
        for file in files:
            agent = agents[file]
            problem = agent.problem(
                system, gamma=request.gamma, horizon=request.horizon, seeds=request.seeds
            )
            own = {"return": Snapshot(agent.timesteps, Path(agent.statistics).name, run)}
            for part, estimator in (own | estimators).items():
                studies[f"{names[file]}: {part}"] = fe.Study(problem, estimator)

        def rows(store: fe.Store) -> list[dict[str, Any]]:
            return [
                {"checkpoint": str(file), "name": names[file], "timesteps": agents[file].timesteps}
                | findings_for(store, names[file])
                | {"statistics": agents[file].statistics}
                for file in files
            ]

        notes = [] if system.restorable else [f"{request.env} can only be reset, so it has no λ"]
        return fe.Diagnosis(fe.Scenario(studies, seed=request.seeds[0]), rows, notes)


def _names(files: list[Path]) -> dict[Path, str]:
    """Each file's path from the folder that they all lie in, without .zip where that is safe."""
    whole = {file: Path(os.path.abspath(file)) for file in files}  # noqa: PTH100
    common = os.path.commonpath([path.parent for path in whole.values()])
    names = {file: path.relative_to(common).as_posix() for file, path in whole.items()}
    short = {file: name.removesuffix(".zip") for file, name in names.items()}
    return short if len(set(short.values())) == len(short) else names
