"""What a Stable-Baselines3 zip holds, and whether it fits an environment."""

import base64
import contextlib
import json
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

import fractal_engine as fe

from . import inert

_UNBOUNDED = 1e38
"""Older environments give the largest float32 where newer ones give infinity."""


@contextlib.contextmanager
def reading(name: object, kind: str) -> Iterator[None]:
    """Turns whatever a damaged or foreign file causes into one line that names it."""
    try:
        yield
    except fe.InputError as error:
        raise fe.InputError(f"{name}: {error}") from error
    except OSError as error:
        raise fe.InputError(f"{name} cannot be read: {error.strerror or error}") from error
    except Exception as error:
        raise fe.InputError(
            f"{name} is cut off, damaged or not {kind} ({type(error).__name__}: {error!s:.80}): "
            "copy or save it again"
        ) from error


class Saved:
    """The settings and the weights of a model, without any of its code."""

    def __init__(self, file: IO[bytes]) -> None:
        members = inert.unzipped(file, ("data", "policy.pth"))
        if len(members) < 2:
            raise fe.InputError(
                "it is cut off, or no Stable-Baselines3 checkpoint, since it lacks `data` or "
                "`policy.pth`: give the whole zip that model.save() wrote"
            )
        self._data = json.loads(members["data"])
        self._weights = members["policy.pth"]

    def __getitem__(self, name: str) -> Any:
        """A setting, or None if there is none."""
        value = self._data.get(name)
        if isinstance(value, dict) and ":serialized:" in value:
            return inert.unpickled(base64.b64decode(value[":serialized:"]))
        return value

    def weights(self, *prefixes: str) -> dict[str, fe.Array]:
        return inert.tensors(self._weights, prefixes)

    def check_spaces(self, env: Any) -> None:
        """Refuses an environment whose observations or actions are not those of the training."""
        for name, what in ("observation_space", "observations"), ("action_space", "actions"):
            saved, actual = self[name], getattr(env, name)
            kind = inert.name_of(saved)
            if kind not in ("Box", "Discrete"):
                raise fe.InputError(f"{what} in a {kind} space are not supported: {OTHERWISE}")
            ours = _extent(kind, lambda field, saved=saved: inert.array(saved.state[field]))
            if kind == "Box" and ours[0].ndim == 3 and ours[0].dtype == np.uint8:
                raise fe.InputError(f"images as {what} are not supported: {OTHERWISE}")
            if kind != type(actual).__name__ or not _alike(ours, _extent(kind, vars(actual).get)):
                raise fe.InputError(
                    f"it is for another environment, with {what} in {_describe(kind, ours)}, not "
                    f"{' '.join(str(actual).split()):.100}: name the one that it was trained on, "
                    "with its wrappers"
                )


OTHERWISE = "load the model yourself, and give its policy to fractal_torch.from_torch"


def _extent(kind: str, field: Any) -> list[fe.Array]:
    return [np.asarray(field(name)) for name in (("low", "high") if kind == "Box" else ("n",))]


def _alike(ours: list[fe.Array], theirs: list[fe.Array]) -> bool:
    a, b = (np.clip(np.array(each, float), -_UNBOUNDED, _UNBOUNDED) for each in (ours, theirs))
    return a.shape == b.shape and np.allclose(a, b)


def _describe(kind: str, extent: list[fe.Array]) -> str:
    if kind == "Discrete":
        return f"Discrete({extent[0]})"
    low, high = extent
    return f"Box({low.min():g}, {high.max():g}, {low.shape})"
