"""Reads zips, pickles and torch's weight files as data. Nothing they name is ever run."""

import io
import pickle
import zipfile
from collections.abc import Iterable
from typing import IO, Any, ClassVar, Self

import numpy as np

import fractal_engine as fe

MAX_UNPACKED = 512 * 2**20
_STORAGES = {"FloatStorage": "<f4", "DoubleStorage": "<f8", "HalfStorage": "<f2"}


class Inert(dict[Any, Any]):
    """Stands for any class or function in a pickle, and keeps what would have been given to it."""

    module: ClassVar[str] = ""
    arguments: tuple[Any, ...]
    state: Any = None

    def __new__(cls, *arguments: Any, **options: Any) -> Self:
        made = super().__new__(cls)
        made.arguments = arguments
        return made

    def __init__(self, *arguments: Any, **options: Any) -> None:
        pass

    def __call__(self, *arguments: Any) -> "Inert":
        return Inert(*arguments)

    def __hash__(self) -> int:  # type: ignore[override]
        return id(self)

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def append(self, item: Any) -> None:
        pass


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        return type(name, (Inert,), {"module": module})

    def persistent_load(self, identifier: Any) -> Any:
        return identifier


def unpickled(data: bytes) -> Any:
    """Numbers, texts and containers as they are, and an `Inert` for everything else."""
    return _Unpickler(io.BytesIO(data)).load()


def name_of(item: Any) -> str:
    """The name of a pickled class, or of a pickled object's class."""
    name = (item if isinstance(item, type) else type(item)).__name__
    if name == "_make_skeleton_class":  # A class that cloudpickle has saved with its code.
        return str(item.arguments[1])
    return name


def array(item: Any) -> fe.Array:
    """A pickled NumPy array or scalar, or a plain number."""
    if isinstance(item, int | float):
        return np.array(item)
    match name_of(item):
        case "_reconstruct":
            _, shape, dtype, by_columns, data = item.state
            order = "F" if by_columns else "C"
        case "_frombuffer":
            data, dtype, shape, order = item.arguments[:4]
        case "scalar":
            (dtype, data), shape, order = item.arguments, (), "C"
        case other:
            raise ValueError(f"a {other} stands where an array should")
    kind = np.dtype(dtype.arguments[0]).newbyteorder(dtype.state[1])
    values: fe.Array = np.frombuffer(data, kind).reshape(shape, order=order)  # type: ignore[call-overload]
    return values


def unzipped(file: IO[bytes], names: Iterable[str] | None = None) -> dict[str, bytes]:
    """Those of the named members that a zip has, or all of them."""
    with zipfile.ZipFile(file) as archive:
        if (size := sum(member.file_size for member in archive.infolist())) > MAX_UNPACKED:
            raise fe.InputError(
                f"it unpacks to {size / 2**20:,.0f} MiB, over the limit of "
                f"{MAX_UNPACKED >> 20} MiB: save it again without its buffers"
            )
        wanted = [each for each in archive.infolist() if names is None or each.filename in names]
        # Asking for the stated size keeps a member that understates it from unpacking further.
        return {each.filename: archive.open(each).read(each.file_size + 1) for each in wanted}


def tensors(data: bytes, prefixes: tuple[str, ...]) -> dict[str, fe.Array]:
    """From a file that `torch.save` wrote, the tensors whose names start so, in float64.

    `torch.load(weights_only=True)` would do, but importing torch takes longer than a diagnosis.
    """
    members = {name.partition("/")[2]: part for name, part in unzipped(io.BytesIO(data)).items()}
    if members.get("byteorder", b"little") != b"little":
        raise fe.InputError("it was saved on a big-endian machine: load and save it on this one")
    found = {}
    for name, tensor in unpickled(members["data.pkl"]).items():
        if name.startswith(prefixes):
            (_, storage, key, *_), offset, shape, strides = tensor.arguments[:4]
            if name_of(storage) not in _STORAGES:
                raise fe.InputError(f"{name} is a {name_of(storage)}: save the weights as float32")
            flat = np.frombuffer(members[f"data/{key}"], _STORAGES[name_of(storage)])[offset:]
            view = np.ndarray(shape, flat.dtype, flat, 0, [flat.itemsize * n for n in strides])
            if view.size > flat.size:
                raise ValueError(f"{name} is larger than its storage")
            found[name] = view.astype(float)
    return found
