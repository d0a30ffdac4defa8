"""A digest of what a value is and what code it runs, which is the same in every process.

Stored chunks and traced graphs are found by it, so anything that could change a result must change
it. The user's code counts by its bytecode and the globals that it reads, which leaves comments and
file names out. An installed package counts by `package_stamp`.
"""

import dis
import functools
import gc
import hashlib
import importlib.util
import itertools
import sys
import types
import uuid
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from .errors import LIBRARIES

_PLAIN = {type(None), bool, int, float, complex, str, bytes, range, slice, type(...)}
_THIS_PROCESS = uuid.uuid4().hex
_SMALL_PACKAGE = 200  # source files
_IMMUTABLE_TYPE = 1 << 8  # the flag of a class that is written in C


def fingerprint(value: Any) -> str:
    """32 hexadecimal digits."""
    walk = Walk()
    walk.visit(value)
    return walk.digest()


@functools.cache
def package_stamp(name: str) -> str:
    """The digest of an imported package's source, or its version if the package is a large one."""
    module = sys.modules.get(name)
    file = getattr(module, "__file__", None)
    if name in sys.stdlib_module_names or file is None:
        return "{}.{}".format(*sys.version_info)
    found = Path(file).parent.rglob("*.py") if hasattr(module, "__path__") else iter([Path(file)])
    sources = list(itertools.islice(found, _SMALL_PACKAGE + 1))
    if len(sources) > _SMALL_PACKAGE and hasattr(module, "__version__"):
        return str(getattr(module, "__version__", None))
    text = b"".join(source.read_bytes() for source in sorted([*sources, *found]))
    return hashlib.sha256(text).hexdigest()[:16]


def is_installed(module_name: str | None) -> bool:
    """Whether a module is a library's, and so not edited between two runs as the user's code is."""
    package = (module_name or "").partition(".")[0]
    if package == "__main__":
        return False
    file = getattr(sys.modules.get(package), "__file__", None)
    return file.startswith(LIBRARIES) if file else package in sys.stdlib_module_names


def counts_by_name(value: type | types.ModuleType) -> bool:
    """Whether a class or a module is a library's, and its name there stands for it alone.

    A class that a call makes, as `type` and `make_dataclass` do, bears the name of some library's
    module, and may share its own with any number of others.
    """
    if isinstance(value, types.ModuleType):
        return is_installed(value.__name__)
    home: Any = sys.modules.get(value.__module__)
    for part in value.__qualname__.split("."):
        home = getattr(home, part, None)
    named = home is value or bool(value.__flags__ & _IMMUTABLE_TYPE)
    return named and is_installed(value.__module__)


@attrs.frozen
class Code:
    """`handed` are the variables that it uses whole, and not just for an attribute."""

    digest: str
    globals: tuple[str, ...]
    names: tuple[str, ...]
    handed: tuple[str, ...]
    imports: tuple[tuple[int, Any, str, Any], ...]


@functools.lru_cache(maxsize=4096)
def _read(code: types.CodeType) -> Code:
    inner = [_read(const) for const in code.co_consts if isinstance(const, types.CodeType)]
    constants = [const for const in code.co_consts if not isinstance(const, types.CodeType)]
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    own: dict[str, list[Any]] = {
        "globals": [x.argval for x in steps if x.opname.endswith(("_GLOBAL", "LOAD_NAME"))],
        "names": list(code.co_names),
        "handed": [
            step.argval
            for step, following in itertools.pairwise(steps)
            if step.opname in ("LOAD_GLOBAL", "LOAD_DEREF", "LOAD_FAST")
            and following.opname not in ("LOAD_ATTR", "LOAD_METHOD", "STORE_ATTR")
        ],
        # The level, the names after `import`, the module, and the variable that gets it.
        "imports": [
            tuple(operand.argval for operand in steps[at - 2 : at + 2])
            for at, step in enumerate(steps)
            if step.opname == "IMPORT_NAME"
        ],
    }
    signature = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    text = code.co_code, code.co_exceptiontable, code.co_names, signature, constants
    return Code(
        fingerprint((text, [part.digest for part in inner])),
        **{
            field: tuple(dict.fromkeys(itertools.chain(found, *(getattr(x, field) for x in inner))))
            for field, found in own.items()
        },
    )


class Walk:
    """Spells a value out as a list of words."""

    def __init__(self) -> None:
        self.words: list[str] = []
        self.definitions: dict[Any, int] = {}
        self.entered: dict[int, int] = {}

    def digest(self) -> str:
        return hashlib.sha256("\0".join(self.words).encode(errors="replace")).hexdigest()[:32]

    def visit(self, value: Any) -> None:
        kind = type(value)
        if kind in _PLAIN:
            self.words.append(repr(value))
        elif kind is tuple:
            self.sequence("tuple", value)
        elif kind is types.FunctionType or isinstance(value, type | types.ModuleType):
            self.definition(value)
        elif id(value) in self.entered:
            self.words.append(f"cycle {self.entered[id(value)]}")
        else:
            self.entered[id(value)] = len(self.entered)
            self.instance(value)
            del self.entered[id(value)]

    def sequence(self, label: str, items: Any) -> None:
        self.words.append(f"{label} {len(items)}")
        for item in items:
            self.visit(item)

    def instance(self, value: Any) -> None:
        kind = type(value)
        if kind is list:
            self.sequence("list", value)
        elif kind in (dict, types.MappingProxyType):
            self.sequence("dict", list(value.items()))
        elif kind in (set, frozenset):
            self.sequence("set", sorted(map(fingerprint, value)))
        elif (kind is np.ndarray or isinstance(value, np.generic)) and not value.dtype.hasobject:
            data = hashlib.sha256(value.tobytes()).hexdigest()
            self.words.append(f"array {value.dtype.str} {value.dtype.fields} {value.shape} {data}")
        elif kind is np.ufunc:
            # One from `np.frompyfunc` keeps its function in no attribute.
            wrapped = filter(callable, gc.get_referents(value))
            self.sequence("ufunc", (kind, value.__name__, *wrapped))
        elif kind is types.MethodType:
            self.sequence("method", (value.__func__, value.__self__))
        elif kind is property:
            self.visit(value.fget)
        elif kind is functools.cached_property:
            self.visit(value.func)
        elif attrs.has(kind):
            fields = [getattr(value, field.name, None) for field in attrs.fields(kind)]
            self.sequence("attrs", (kind, *fields, *_extra_attributes(value).items()))
        elif kind is classmethod or (
            callable(value) and is_installed(kind.__module__) and hasattr(value, "__wrapped__")
        ):
            self.sequence("wrapper", (kind, value.__wrapped__))
        elif hasattr(kind, "__array__") and hasattr(kind, "detach"):
            # A tensor pickles with the address of its storage.
            self.sequence("tensor", (kind, np.asarray(value.detach().cpu())))
        else:
            self.reduced(value)

    def reduced(self, value: Any) -> None:
        """Whatever pickle would need to rebuild the value."""
        self.visit(type(value))
        try:
            recipe = value.__reduce_ex__(4)
        except Exception:
            # What cannot be read is never taken for the same thing in another process.
            self.visit(getattr(value, "__dict__", None) or (_THIS_PROCESS, id(value)))
            return
        if isinstance(recipe, str):
            self.visit((getattr(value, "__module__", None), recipe))
        else:
            self.sequence("object", (*recipe[:3], *(list(items or ()) for items in recipe[3:5])))

    def definition(self, value: Any) -> None:
        if value in self.definitions:
            self.words.append(f"again {self.definitions[value]}")
            return
        self.definitions[value] = len(self.definitions)
        is_module = isinstance(value, types.ModuleType)
        module = value.__name__ if is_module else value.__module__
        if isinstance(value, types.FunctionType):
            self.function(value)
        elif counts_by_name(value):
            self.installed(module, "" if is_module else value.__qualname__)
        elif is_module:
            self.visit({name: item for name, item in vars(value).items() if name[:2] != "__"})
        else:
            self.user_class(value)

    def installed(self, module: str, name: str) -> None:
        self.words.append(f"{module}:{name} {package_stamp(module.partition('.')[0])}")

    def function(self, function: types.FunctionType) -> None:
        code = _read(function.__code__)
        self.words.append(code.digest)
        # `functools.wraps` overwrites `__module__`, so ask the globals where the code lives.
        module = function.__globals__.get("__name__", "")
        if function.__code__.co_filename.startswith(LIBRARIES) and is_installed(module):
            self.installed(module, function.__qualname__)
            if "<" in function.__code__.co_qualname:  # One of many, as in `lambda x, k=k: k * x`.
                self.visit((function.__defaults__, function.__kwdefaults__))
        else:
            self.read(function.__globals__, code.globals, code)
            for statement in code.imports:
                self.late_import(*statement, function.__globals__, code)
            if function.__defaults__ or function.__kwdefaults__ or function.__dict__:
                self.visit((function.__defaults__, function.__kwdefaults__, function.__dict__))
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        for name, cell in cells:
            if cell != types.CellType():
                self.reference(name, cell.cell_contents, code)

    def read(self, namespace: dict[str, Any], names: tuple[str, ...], code: Code) -> None:
        for name in names:
            if name in namespace:
                self.reference(name, namespace[name], code)

    def reference(self, name: str, value: Any, code: Code) -> None:
        """A value that code refers to. Of a user's module, only what that code could name."""
        is_module = isinstance(value, types.ModuleType)
        if not is_module or name in code.handed or is_installed(value.__name__):
            self.visit(value)
        else:
            others = tuple(other for other in code.names if other != name)
            self.read(vars(value), code.names, attrs.evolve(code, names=others))

    def late_import(
        self, level: int, names: Any, name: str, variable: Any, home: dict[str, Any], code: Code
    ) -> None:
        """A user's module that a function imports is imported now, to be read like any other."""
        try:
            spec = None if level else importlib.util.find_spec(name.partition(".")[0])
            folders = spec and spec.submodule_search_locations
            place = spec and (spec.origin if spec.has_location else next(iter(folders or ()), None))
            if not level and (not place or place.startswith(LIBRARIES)):
                return
            module = __import__(name, home, None, names, level)
        except (Exception, SystemExit):
            return  # The function fails in its turn, if it ever gets that far.
        self.reference("" if names else variable, module, code)

    def user_class(self, kind: type) -> None:
        self.sequence(kind.__name__, kind.__bases__)
        if attrs.has(kind):
            self.visit(tuple(field.default for field in attrs.fields(kind)))
        for name, member in vars(kind).items():
            if _is_written_by_user(name, member):
                self.words.append(name)
                self.visit(member)
        # A slotted attrs class keeps its cached properties in the globals of a made-up method.
        finder = getattr(vars(kind).get("__getattr__"), "__globals__", {})
        if "cached_properties" in finder:
            self.visit(finder["cached_properties"])


class Reach(Walk):
    """A walk that also keeps each value that it meets, by id, and which globals it reads."""

    def __init__(self) -> None:
        super().__init__()
        self.values: dict[int, Any] = {}
        self.globals: list[tuple[dict[str, Any], tuple[str, ...]]] = []

    def visit(self, value: Any) -> None:
        if type(value) not in _PLAIN:
            self.values[id(value)] = value
        super().visit(value)

    def read(self, namespace: dict[str, Any], names: tuple[str, ...], code: Code) -> None:
        self.globals.append((namespace, names))
        super().read(namespace, names, code)


def _is_written_by_user(name: str, member: Any) -> bool:
    if name[:2] == "__" and type(member) is not staticmethod:
        is_function = type(member) is types.FunctionType
        return is_function and not member.__code__.co_filename.startswith(LIBRARIES)
    return name != "_abc_impl" and type(member) is not types.MemberDescriptorType


def _extra_attributes(value: Any) -> dict[str, Any]:
    """What was set on an attrs instance beside its fields and cached properties."""
    kind = type(value)
    return {
        name: item
        for name, item in getattr(value, "__dict__", {}).items()
        if not isinstance(getattr(kind, name, None), functools.cached_property)
    }
