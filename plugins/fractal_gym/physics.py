"""Steps many MuJoCo simulations, each of which is one row of numbers."""

import contextlib
import functools
import threading
from collections.abc import Iterable, Iterator
from typing import Any

import mujoco
import numpy as np
from mujoco.batch import Batch

import fractal_engine as fe

_WHOLE = mujoco.mjtState.mjSTATE_INTEGRATION
_PARTS = {
    "qpos": mujoco.mjtState.mjSTATE_QPOS,
    "qvel": mujoco.mjtState.mjSTATE_QVEL,
    "act": mujoco.mjtState.mjSTATE_ACT,
    "ctrl": mujoco.mjtState.mjSTATE_CTRL,
}
_AFTER_CONSTRAINTS = {"cacc", "cfrc_ext", "cfrc_int"}
"""Fields that only `mj_rnePostConstraint` fills, which a `Batch` cannot call."""
_USUAL_ROWS = 32


class _Silence:
    """Keeps MuJoCo from printing, and from leaving MUJOCO_LOG.TXT, while any thread is inside."""

    def __init__(self) -> None:
        self.lock, self.users, self.before = threading.Lock(), 0, None
        self.silent = mujoco.MjLogConfig.get()
        self.silent.logto_console = self.silent.logto_file = False

    @contextlib.contextmanager
    def __call__(self) -> Iterator[None]:
        with self.lock:
            if not self.users:
                self.before = mujoco.MjLogConfig.get()
                self.silent.set()
            self.users += 1
        try:
            yield
        finally:
            with self.lock:
                self.users -= 1
                if not self.users and self.before:
                    self.before.set()


# Behind a cache, its ever-changing count is no part of a system's fingerprint.
_one_silence = functools.cache(_Silence)


def silence() -> contextlib.AbstractContextManager[None]:
    return _one_silence()()


class Physics:
    """A row is MuJoCo's integration state, and then the `derived` fields of its data.

    MuJoCo computes those, such as body positions, during a step and not from its result, so they
    have to be carried along. Any thread may call `step`.

    Attributes:
        places: For each field, its indices in a row, in the field's shape.
    """

    def __init__(self, model: Any, substeps: int, fields: Iterable[str]) -> None:
        self.model, self.substeps = model, substeps
        self.derived = sorted(set(fields) - set(_PARTS))
        self.places: dict[str, fe.Array] = {}
        for name, part in _PARTS.items():
            before = mujoco.mj_stateSize(model, int(_WHOLE) & (int(part) - 1))
            self.places[name] = before + np.arange(mujoco.mj_stateSize(model, part))
        self.core = self.size = mujoco.mj_stateSize(model, _WHOLE)
        data = mujoco.MjData(model)
        for name in self.derived:
            field = getattr(data, name)
            self.places[name] = self.size + np.arange(field.size).reshape(field.shape)
            self.size += field.size
        self._batched = not _AFTER_CONSTRAINTS.intersection(self.derived)
        self._own = threading.local()

    def row(self, data: Any) -> fe.Array:
        """The row for an `MjData`."""
        core = np.empty(self.core)
        mujoco.mj_getState(self.model, data, core, _WHOLE)
        return np.concatenate([core, *(getattr(data, name).ravel() for name in self.derived)])

    def step(self, rows: fe.Array, controls: fe.Array) -> fe.Array:
        """The next rows. One that MuJoCo warns about is NaN: it would reset that one and go on."""
        cores = rows[:, : self.core].copy()
        cores[:, self.places["ctrl"]] = controls
        following = np.full(rows.shape, np.nan)
        sound = np.flatnonzero(np.isfinite(cores).all(axis=1))
        if sound.size:
            with silence():
                following[sound] = (self._together if self._batched else self._in_turn)(
                    cores[sound]
                )
        return following

    def _together(self, cores: fe.Array) -> fe.Array:
        count, batch = len(cores), getattr(self._own, "batch", None)
        if batch is None or batch.nsim < count:
            batch = self._own.batch = Batch(self.model, max(count, _USUAL_ROWS), nthread=1)
        fields = [batch.bind(name)[:count].reshape(count, -1) for name in self.derived]
        batch.state[:count], batch.warning[:count] = cores, 0
        batch.step(None if count == batch.nsim else np.arange(count, dtype=np.int32), self.substeps)
        rows = np.concatenate([batch.state[:count], *fields], axis=1)
        rows[batch.warning[:count, :, 1].any(axis=1)] = np.nan
        return rows

    def _in_turn(self, cores: fe.Array) -> fe.Array:
        if not hasattr(self._own, "data"):
            self._own.data = mujoco.MjData(self.model)
        model, data = self.model, self._own.data
        warnings = data.warning.number
        rows = np.full((len(cores), self.size), np.nan)
        for core, row in zip(cores, rows, strict=True):
            warnings[:] = 0
            mujoco.mj_setState(model, data, core, _WHOLE)
            mujoco.mj_step(model, data, self.substeps)
            mujoco.mj_rnePostConstraint(model, data)
            if not warnings.any():
                row[:] = self.row(data)
        return rows
