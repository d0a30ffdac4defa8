"""Runs a MuJoCo environment's own code for its observation, reward and end, on given rows.

The environment is handed a stand-in for its `MjData` that reads from a row. The row may be
symbolic, so Gymnasium's code compiles as it stands, and none of it is written again here.
"""

import hashlib
from collections.abc import Callable
from typing import Any, TypeAlias

import gymnasium
import mujoco
import numpy as np

import fractal_engine as fe

from .physics import Physics

Fields: TypeAlias = Callable[[str], Any]


class _Data:
    def __init__(self, model: Any, fields: Fields) -> None:
        self._model, self._fields = model, fields

    def __getattr__(self, name: str) -> Any:
        return self._fields(name)

    def body(self, key: int | str) -> "_Data":
        index = self._model.body(key).id
        return _Data(self._model, lambda name: self._fields(name)[index])


class Task:
    """One of Gymnasium's own MuJoCo environments, without its wrappers.

    Attributes:
        observed: The derived fields that the observation reads.
        start: The row of the model at rest, without reset noise.
        digest: Of the model, and of the versions that simulate it.
    """

    def __init__(self, env: Any) -> None:
        self.env = env
        mujoco.mj_resetData(env.model, env.data)
        env.set_state(env.init_qpos, env.init_qvel)
        read: set[str] = set()

        def noting(name: str) -> Any:
            read.add(name)
            return getattr(env.data, name)

        self._stand_in(noting, noting)._get_obs()
        observed = set(read)
        self._stand_in(noting, noting).step(np.zeros(env.model.nu))
        self.physics = Physics(env.model, env.frame_skip, read)
        self.observed = [name for name in self.physics.derived if name in observed]
        self.start = fe.frozen_array(self.physics.row(env.data))

        saved = np.empty(mujoco.mj_sizeModel(env.model), np.uint8)
        mujoco.mj_saveModel(env.model, None, saved)
        versions = f"{mujoco.__version__} {gymnasium.__version__}".encode()
        self.digest = hashlib.sha256(versions + saved.tobytes()).hexdigest()[:16]

    def _stand_in(self, before: Fields, after: Fields) -> Any:
        # `copy.copy` would build a new environment.
        env = object.__new__(type(self.env))
        vars(env).update(vars(self.env), data=_Data(self.env.model, before), render_mode=None)
        env.do_simulation = lambda *_: vars(env).update(data=_Data(env.model, after))
        return env

    def _fields(self, row: fe.Array) -> Fields:
        return lambda name: row[self.physics.places[name]]

    def observation(self, row: fe.Array) -> Any:
        return self._stand_in(self._fields(row), self._fields(row))._get_obs()

    def outcome(self, row: fe.Array, action: fe.Array, following: fe.Array) -> tuple[Any, Any]:
        """The reward of a step, and whether it ends the episode."""
        env = self._stand_in(self._fields(row), self._fields(following))
        _, reward, terminated, _, _ = env.step(action)
        return reward, terminated

    def reset(self, seed: int) -> fe.Array:
        self.env.reset(seed=seed)
        return self.physics.row(self.env.data)
