"""Loads a scenario file: a Python file with a function `scenario` that returns an `fe.Scenario`."""

import codecs
import importlib.util
import inspect
import os
import sys
import types
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Self

import attrs

from .arguments import check_names, parse_arguments
from .errors import LIBRARIES, InputError, explain, locate
from .packages import is_users_own
from .registry import discover
from .scenario import Scenario

MODULE = "__scenario__"
MAX_FILE_BYTES = 50 * 10**6

_siblings: set[str] = set()


@attrs.frozen(eq=False)
class ScenarioFile:
    """An imported scenario file.

    Example:
        scenario = fe.ScenarioFile.load("paper").build(seed=1)
    """

    path: Path
    module: types.ModuleType
    _text: str

    @classmethod
    def load(cls, target: str | os.PathLike[str]) -> Self:
        """Imports a file, or the scenario of that name that an installed package ships."""
        path = _find(target)
        source = _read(path)
        # An earlier file's siblings may have the names of this one's, or have been edited since.
        for name in _siblings:
            sys.modules.pop(name, None)
        _siblings.clear()
        sys.path[:] = [
            str(path.parent),
            *(entry for entry in sys.path if entry != str(path.parent)),
        ]
        importlib.invalidate_caches()
        module = sys.modules[MODULE] = types.ModuleType(MODULE)
        module.__file__ = str(path)
        _as_input(
            path, lambda: exec(compile(source, path, "exec", dont_inherit=True), vars(module))
        )
        if not callable(getattr(module, "scenario", None)):
            raise InputError(
                f"{path} must define a function `scenario` that returns an fe.Scenario"
            )
        return cls(path, module, importlib.util.decode_source(source))

    def parse(self, assignments: Iterable[str]) -> dict[str, Any]:
        """The arguments that `--set NAME=VALUE` texts stand for."""
        return parse_arguments(self.module.scenario, assignments)

    def build(self, /, **arguments: Any) -> Scenario:
        """Calls the file's `scenario`."""
        function = self.module.scenario
        check_names(function, arguments)
        try:
            inspect.signature(function).bind(**arguments)
        except TypeError as error:
            raise InputError(f"scenario in {self.path} is {error}: give it with --set") from None
        scenario = _as_input(self.path, lambda: function(**arguments))
        if not isinstance(scenario, Scenario):
            raise InputError(
                f"scenario in {self.path} must return an fe.Scenario, not {scenario!r:.80}"
            )
        return scenario

    @property
    def sources(self) -> dict[str, str]:
        """The text of the file, and of the modules imported from its folder."""
        return sources_beside(self.path) | {self.path.name: self._text}


def sources_beside(path: Path) -> dict[str, str]:
    """The text of a script and of the user's modules imported from its folder, by relative path."""
    files = [path, *_modules_beside(path).values()]
    return {
        file.relative_to(path.parent).as_posix(): importlib.util.decode_source(file.read_bytes())
        for file in files
        if file.is_file()
    }


def running_script() -> Path | None:
    """The user's script that this process runs, if it runs one."""
    file = getattr(sys.modules["__main__"], "__file__", None) or ""
    return Path(file).resolve() if file.endswith(".py") and not file.startswith(LIBRARIES) else None


def _modules_beside(path: Path) -> Mapping[str, Path]:
    found = {}
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        package = name.partition(".")[0]
        if isinstance(file, str) and file.endswith(".py") and package != "fractal_engine":
            own = os.path.join(path.parent, package)  # noqa: PTH118 (it runs for every module)
            shipped = own.startswith(LIBRARIES) and f"{path.parent}{os.sep}" not in LIBRARIES
            if file.startswith((own + ".py", own + os.sep)) and (shipped or is_users_own(package)):
                found[name] = Path(file)
    return found


def _find(target: str | os.PathLike[str]) -> Path:
    path = Path(target).expanduser()
    for candidate in path, Path(f"{path}.py"):
        if candidate.is_file():
            return candidate.resolve()
    shipped = discover().scenarios
    if str(target) in shipped:
        return shipped[str(target)]
    names = f", and the installed scenarios are {', '.join(shipped)}" if shipped else ""
    raise InputError(f"there is no scenario file {target}{names}")


def _read(path: Path) -> bytes:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is over {MAX_FILE_BYTES // 10**6} MB: is it a scenario file?")
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if source.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"{path} is saved as UTF-16: save it as UTF-8")
    if b"\0" in source:
        raise InputError(f"{path} is not text: a scenario is a Python file")
    try:
        importlib.util.decode_source(source)
    except (SyntaxError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not in UTF-8 ({error}): save it as UTF-8") from error
    return source


def _as_input(path: Path, action: Callable[[], Any]) -> Any:
    """Runs the user's code, whose errors are bad input, and notes the siblings that it imports."""
    before = set(sys.modules)
    try:
        return action()
    except InputError as error:
        # The fault is in the line that asked, not in the plugin that refused.
        files = set(map(str, [path, *_modules_beside(path).values()]))
        raise InputError(f"{locate(error, files)}: {error}") from error
    except (Exception, SystemExit) as error:
        raise InputError(explain(error)) from error
    finally:
        _siblings.update(_modules_beside(path).keys() - before)
