"""VecNormalize's statistics: finding them beside a checkpoint, and whether it needs them."""

import re
import warnings
from pathlib import Path
from typing import Any, Self

import attrs
import numpy as np

import fractal_engine as fe

from . import inert
from .saved import Saved, reading

_MAX_BYTES = 64 * 2**20
_MARK = re.compile(r"vec_?norm(ali[sz]e)?(_?stats)?", re.IGNORECASE)
_DATED = re.compile(r"\d_steps$")


@attrs.frozen(eq=False)
class Statistics:
    """The policy sees clip((observation − mean) / scale, ±limit).

    Attributes:
        count: How many observations they were gathered from.
    """

    mean: fe.Array
    scale: fe.Array
    limit: float
    count: float

    @classmethod
    def of(cls, fields: dict[str, Any], running: dict[str, Any], number: Any) -> Self:
        """From the fields of a VecNormalize and of its `obs_rms`, as `number` reads them."""
        mean, variance = (fe.frozen_array(number(running[name]), name) for name in ("mean", "var"))
        scale = np.sqrt(variance + number(fields["epsilon"]))
        limit, count = float(number(fields["clip_obs"])), float(number(running["count"]))
        return cls(mean.ravel(), scale.ravel(), limit, count)

    @classmethod
    def read(cls, path: Path) -> Self | None:
        """The statistics that `VecNormalize.save` wrote, or None if they only scale the reward."""
        with reading(path, "a saved VecNormalize"):
            if path.stat().st_size > _MAX_BYTES:
                raise fe.InputError(f"it is over {_MAX_BYTES >> 20} MiB, so it is no VecNormalize")
            fields = inert.unpickled(path.read_bytes()).state
            return (
                cls.of(fields, fields["obs_rms"].state, inert.array) if fields["norm_obs"] else None
            )

    def applied(self, observations: fe.Array) -> fe.Array:
        seen: fe.Array = np.clip((observations - self.mean) / self.scale, -self.limit, self.limit)
        return seen


def _letters(stem: str) -> str:
    return re.sub(r"[\W_]+", "_", _MARK.sub("", stem)).strip("_")


def _is_statistics(path: Path) -> bool:
    if not path.is_file() or path.name.startswith("._"):
        return False
    with path.open("rb") as file:
        return b"VecNormalize" in file.read(200) or bool(_MARK.search(path.stem))


def _beside(checkpoint: Path) -> tuple[list[Path], list[Path]]:
    """The files that are named for this checkpoint, and those that are named for none."""
    folder, own = checkpoint.parent, _letters(checkpoint.stem)
    names = {
        file: _letters(file.stem) for file in filter(_is_statistics, sorted(folder.glob("*.pkl")))
    }
    taken = {_letters(other.stem) for other in folder.glob("*.zip")}
    shared = [file for file, name in names.items() if not (name in taken or _DATED.search(name))]
    # RL Zoo keeps one file for a whole run, in a folder with the name of its final checkpoint.
    in_folders = sorted(folder.glob("*/vecnormalize.pkl"))
    names |= {file: _letters(file.parent.name) for file in in_folders}
    if own == "best_model" or _DATED.search(own):
        shared += in_folders
    return [file for file, name in names.items() if name == own], shared


class _Evidence:
    """What the last observation of the training, as given and as the policy saw it, shows."""

    def __init__(self, saved: Saved, on_policy: bool) -> None:
        self.seen, self.raw = (
            None if item is None else inert.array(item)
            for item in (saved["_last_obs"], saved["_last_original_obs"])
        )
        self.needed: bool | None = None
        if self.seen is None:
            return
        if self.raw is None or np.array_equal(self.seen, self.raw):
            self.needed = False
        elif on_policy or self.seen.dtype != self.raw.dtype:
            self.needed = True
        elif inert.name_of(space := saved["observation_space"]) == "Box":
            # Without VecNormalize, an off-policy model holds two raw observations in a row.
            low, high = (inert.array(space.state[name]) for name in ("low", "high"))
            outside = [((each < low) | (each > high)).any() for each in (self.seen, self.raw)]
            self.needed = True if outside == [True, False] else None

    def supports(self, statistics: Statistics) -> bool:
        """Whether statistics that bear no checkpoint's name can be taken for this one's."""
        if self.needed or self.seen is None or self.raw is None:
            return True
        seen, raw = (each.reshape(len(each), -1) for each in (self.seen, self.raw))
        return raw.shape[1:] == statistics.mean.shape and bool(
            4 * np.linalg.norm(statistics.applied(raw) - seen) < np.linalg.norm(raw - seen)
        )


def find_statistics(
    checkpoint: Path, saved: Saved, on_policy: bool
) -> tuple[Statistics | None, str]:
    """The statistics that belong to a checkpoint, if any do, and a few words on which they are."""
    evidence = _Evidence(saved, on_policy)
    if evidence.needed is False:
        return None, "none needed"
    named, shared = _beside(checkpoint)
    files = named or shared
    if len(files) > 1:
        raise fe.InputError(
            f"{' and '.join(file.name for file in files[:3])} could each be its VecNormalize "
            "statistics: choose with --statistics FILE, or --statistics none"
        )
    if files:
        statistics = Statistics.read(files[0])
        if statistics is None and (named or on_policy):
            return None, "none needed"
        if statistics and (named or evidence.supports(statistics)):
            steps = saved["num_timesteps"] or 0
            if not named and abs(statistics.count - steps) > 0.05 * steps + 100:
                _notice(
                    f"{checkpoint.name} is from step {steps:,}, and {files[0].name} from about "
                    f"{statistics.count:,.0f}, so this is not quite the agent as it was trained"
                )
            return statistics, str(files[0])
    if evidence.needed:
        raise fe.InputError(
            "it was trained with VecNormalize, whose statistics are not beside it: save them with "
            f"env.save('{checkpoint.stem}_vecnormalize.pkl'), or give --statistics FILE "
            "(none, if it scaled only the rewards)"
        )
    misfit = f" ({files[0].name} does not fit {checkpoint.name})" if files else ""
    _notice(
        f"no VecNormalize statistics were applied{misfit}, and an off-policy or untrained "
        "checkpoint does not say whether it needs any: if it does, give --statistics FILE"
    )
    return None, "none applied"


def _notice(text: str) -> None:
    warnings.warn(text, fe.Notice, stacklevel=4)
