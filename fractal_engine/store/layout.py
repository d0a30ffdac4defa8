"""How a result lies in an HDF5 file. A store and its result shards have the same layout."""

import hashlib
import re
import urllib.parse
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ..arrays import Array
from ..errors import InputError
from ..result import Result
from .catalogue import Catalogue, Entry
from .sealed import Draft, has_seal, is_whole

FORMAT = 1
FORMAT_ATTRIBUTE = "fractal_engine_format"
SIGNATURE = b"\x89HDF\r\n\x1a\n"
INLINE_SETTING_SIZE = 64
CHUNK_ELEMENTS = 1 << 17
SCALE_ATTRIBUTES = ("DIMENSION_LIST", "REFERENCE_LIST")

# HDF5 nests at "/", cuts at NUL, takes "." for the group itself and cannot hold a lone surrogate.
_UNSAFE = re.compile(r"[/\0\ud800-\udfff]|%(?=[0-9A-Fa-f]{2}|$)|\A\.\Z")
_MAX_NAME = 1000


def link_name(name: str) -> str:
    """`name` as HDF5 can hold it: as typed, but for a few characters that are percent-encoded."""
    if len(name) > _MAX_NAME:
        digest = hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()
        name = name[:_MAX_NAME] + digest
    return _UNSAFE.sub(lambda match: _percent(match[0]), name) or "%"


def _percent(character: str) -> str:
    return "%2E" if character == "." else urllib.parse.quote(character, "", errors="surrogatepass")


def group_path(entry: Entry, catalogue: Catalogue) -> str:
    """Where a result lies in the file that `catalogue` describes."""
    if catalogue.is_current(entry):
        return f"studies/{link_name(entry.name)}"
    return f"superseded/{entry.key}"


def new_file(draft: Draft) -> h5py.File:
    """An empty store."""
    file = h5py.File(draft, "w", libver=("v108", "v108"))
    file.attrs[FORMAT_ATTRIBUTE] = FORMAT
    file.create_group("studies", track_order=True)
    file.create_group("settings")
    return file


def write_catalogue(file: h5py.File, catalogue: Catalogue) -> None:
    text = np.frombuffer(catalogue.to_json(), np.uint8)
    file.create_dataset("index", data=text, compression="gzip", compression_opts=1, fletcher32=True)


def read_catalogue(path: Path) -> Catalogue:
    """Raises `InputError` for a file that is not a whole store of a format that we know."""
    whole = is_whole(path)
    try:
        with h5py.File(path, "r") as file:
            version = file.attrs[FORMAT_ATTRIBUTE] if FORMAT_ATTRIBUTE in file.attrs else None  # noqa: SIM401
            if whole and version == FORMAT:
                return Catalogue.from_json(file["index"][()].tobytes())
    except FileNotFoundError:
        raise
    except (OSError, KeyError, RuntimeError) as error:
        if whole:
            raise OSError(str(error)) from error
        with path.open("rb") as raw:
            if raw.read(len(SIGNATURE)) != SIGNATURE and not has_seal(path):
                raise InputError(f"{path} is not a store: it is not an HDF5 file") from None
        version = FORMAT
    if not isinstance(version, int | np.integer):
        raise InputError(f"{path} is an HDF5 file, but not a fractal-engine store")
    if version > FORMAT:
        raise InputError(
            f"{path} is a store of a newer format ({version}; this version reads {FORMAT}): "
            "upgrade fractal-engine"
        )
    raise InputError(
        f"{path} is damaged, or another program has changed it: its checksum is wrong. "
        "Restore a copy, or run into a new store"
    )


def write_result(file: h5py.File, key: str, run: str, result: Result) -> Entry:
    """Writes the group `/studies/NAME`, and returns the result's entry for the catalogue."""
    group = file["studies"].create_group(link_name(result.name))
    for name, value in result.items():
        if isinstance(value, np.ndarray):
            _write_array(group, link_name(name), value)
        elif isinstance(value, str):
            group.attrs[link_name(name)] = re.sub(r"[\0\ud800-\udfff]", "\ufffd", value)
        else:
            group.attrs[link_name(name)] = value
    return Entry(
        key=key,
        name=result.name,
        run=run,
        names=list(result),
        scalars=result.scalars,
        headline=list(result.headline),
        axes={name: list(axes) for name, axes in result.axes.items()},
        settings={name: _write_setting(file, value) for name, value in result.settings.items()},
    )


def _write_array(group: h5py.Group, name: str, array: Array) -> None:
    if array.dtype.kind == "U":
        array = np.strings.encode(array, "utf-8", "surrogatepass")
        array = array.astype(h5py.string_dtype("utf-8", max(1, array.itemsize)))
    if not array.size:
        group.create_dataset(name, data=array)
        return
    chunks = array.shape if array.size <= CHUNK_ELEMENTS else True
    group.create_dataset(name, data=array, chunks=chunks, fletcher32=True)


def _read_array(dataset: h5py.Dataset) -> Array:
    array: Array = dataset[()]
    return np.strings.decode(array, "utf-8", "surrogatepass") if array.dtype.kind == "S" else array


def _write_setting(file: h5py.File, value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        return value
    if 0 < value.size <= INLINE_SETTING_SIZE:
        return {"array": value.tolist()}
    # Studies often share a large θ, which is then stored once.
    name = hashlib.sha256(f"{value.dtype}{value.shape}".encode() + value.tobytes()).hexdigest()[:32]
    if name not in file["settings"]:
        _write_array(file["settings"], name, value)
    return {"dataset": name}


def _setting(value: Any, file: h5py.File | None) -> Any:
    if isinstance(value, list):
        return tuple(_setting(item, file) for item in value)
    if not isinstance(value, dict):
        return value
    if file is not None and "dataset" in value:
        return _read_array(file["settings"][value["dataset"]])
    return np.array(value["array"])


def _is_dataset(setting: Any) -> bool:
    return isinstance(setting, dict) and "dataset" in setting


def read_result(entry: Entry, file: h5py.File | None = None, path: str = "") -> Result:
    """The result in the group `path`. Without a file, it has no arrays and no large settings."""
    values = entry.scalars
    if file is not None:
        group = file[path]
        values = {
            name: values[name] if name in values else _read_array(group[link_name(name)])
            for name in entry.names
        }
    return Result(values).labelled(
        name=entry.name,
        headline=tuple(entry.headline),
        axes={name: tuple(axes) for name, axes in entry.axes.items()},
        settings={
            name: _setting(value, file)
            for name, value in entry.settings.items()
            if file is not None or not _is_dataset(value)
        },
    )


def copy_result(entry: Entry, source: h5py.File, old: str, target: h5py.File, new: str) -> None:
    """Copies a result's group and its large settings, and gives its arrays dimension scales."""
    source.copy(old, target, new)
    for setting in filter(_is_dataset, entry.settings.values()):
        if (path := f"settings/{setting['dataset']}") not in target:
            source.copy(path, target, path)
    if entry.axes:
        _attach_scales(target[new], entry.axes)


def _attach_scales(group: h5py.Group, axes: Mapping[str, list[str]]) -> None:
    datasets = dict(group.items())
    # References do not survive a copy between files.
    for dataset in datasets.values():
        for attribute in SCALE_ATTRIBUTES:
            if attribute in dataset.attrs:
                del dataset.attrs[attribute]
    scales = {link_name(label) for labels in axes.values() for label in labels}
    for name, labels in axes.items():
        dataset = datasets.get(link_name(name))
        if dataset is None:
            continue
        for axis, label in enumerate(map(link_name, labels[: dataset.ndim])):
            if label not in datasets:
                datasets[label] = _bare_dimension(group, label, dataset.shape[axis])
            scale = datasets[label]
            if scale.shape == (dataset.shape[axis],):
                if not scale.is_scale:
                    scale.make_scale(label)
                # HDF5 does not let a scale have scales.
                if link_name(name) not in scales:
                    dataset.dims[axis].attach_scale(scale)


def _bare_dimension(group: h5py.Group, name: str, length: int) -> h5py.Dataset:
    """A named dimension that no array labels, in netCDF's convention. It takes no space."""
    scale = group.create_dataset(name, (length,), "f4")
    scale.make_scale(f"This is a netCDF dimension but not a netCDF variable.{length:10}")
    return scale
