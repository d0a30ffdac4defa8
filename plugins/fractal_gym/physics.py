"""Steps many MuJoCo simulations, each of which is one row of numbers."""

import functools
import threading
from collections.abc import Iterable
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


class _Silence:
    """Keeps MuJoCo from printing, and from leaving MUJOCO_LOG.TXT, while any thread is inside."""

    def __init__(self) -> None:
        self.lock, self.users, self.before = threading.Lock(), 0, mujoco.MjLogConfig.get()
        self.silent = mujoco.MjLogConfig.get()
        self.silent.logto_console = self.silent.logto_file = False

    def __enter__(self) -> None:
        with self.lock:
            if not self.users:
                self.before = mujoco.MjLogConfig.get()
                self.silent.set()
            self.users += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.users -= 1
            if not self.users:
                self.before.set()


# Behind a cache, its ever-changing count is no part of a system's fingerprint.
silence = functools.cache(_Silence)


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
        first = int(self.places["ctrl"][0])
        self._controls = slice(first, first + model.nu)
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
        cores[:, self._controls] = controls
        advance = self._together if self._batched else self._in_turn
        finite = np.isfinite(cores)
        with silence():
            if np.count_nonzero(finite) == finite.size:
                return advance(cores)
            following = np.full(rows.shape, np.nan)
            if (sound := np.flatnonzero(finite.all(axis=1))).size:
                following[sound] = advance(cores[sound])
            return following

    def _together(self, cores: fe.Array) -> fe.Array:
        # The count changes only as episodes end, and a batch of the right size needs no indexing.
        if getattr(self._own, "count", None) != len(cores):
            batch = Batch(self.model, len(cores), nthread=1)
            fields = [batch.bind(name).reshape(len(cores), -1) for name in self.derived]
            self._own.count, self._own.batch = len(cores), (batch, [batch.state, *fields])
        batch, parts = self._own.batch
        batch.state[:] = cores
        batch.step(nstep=self.substeps)
        rows = np.concatenate(parts, axis=1)
        if np.count_nonzero(batch.warning):
            rows[batch.warning[:, :, 1].any(axis=1)] = np.nan
            batch.warning[:] = 0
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
