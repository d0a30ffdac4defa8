"""`fractal new`."""

import enum
import importlib.util
import keyword
import re
import shlex
from pathlib import Path
from typing import Annotated

import typer

from ..errors import InputError
from .shared import printable, say

TEMPLATES = Path(__file__).with_name("templates")
MAX_NAME = 60


class Kind(enum.StrEnum):
    system = enum.auto()
    policy = enum.auto()
    cost = enum.auto()
    estimator = enum.auto()
    analysis = enum.auto()


def new(
    folder: Annotated[
        Path,
        typer.Argument(
            metavar="NAME", help="The package's name, such as my-spring, or a path that ends in it."
        ),
    ],
    kind: Annotated[Kind, typer.Option(help="The kind of plugin to start from.")] = Kind.system,
) -> None:
    """Write a plugin package, with a scenario and tests."""
    import importlib.metadata

    import jinja2

    folder = folder.expanduser()
    name = folder.resolve().name
    package, cls = _names(name)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
    )
    version = importlib.metadata.version("fractal-engine")
    words = {"name": name, "package": package, "cls": cls, "kind": kind.value, "version": version}
    files = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        f"src/{package}/__init__.py": "init.py",
        f"src/{package}/{kind.value}.py": f"{kind.value}.py",
        f"src/{package}/scenarios/{package}_demo.py": "scenario.py",
        f"tests/test_{package}.py": "test.py",
    }
    try:
        if folder.exists() and any(each.name != ".git" for each in folder.iterdir()):
            raise InputError(f"{folder} is there already, and not empty: choose another name")
        for path, template in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            text = environment.get_template(f"{template}.jinja").render(words)
            (folder / path).write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from error
    print(printable(folder), flush=True)
    say(f"The {kind.value} {cls} is in {folder / 'src' / package / kind.value}.py. Next:")
    # Without the dot, pip would look the name up in its index.
    say(f"  pip install -e {shlex.quote(str(folder) if folder.is_absolute() else f'./{folder}')}")
    say(f"  fractal check {cls}")
    say(f"  fractal run {package}_demo")


def _names(name: str) -> tuple[str, str]:
    """The names of the Python package and of its class."""
    from ..registry import discover

    if len(name) > MAX_NAME or not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*", name):
        raise InputError(
            f"{name!r:.80} cannot name a package: use up to {MAX_NAME} ASCII letters and digits, "
            "a letter first, with - between words"
        )
    words = re.split("[-_]", name)
    package, cls = "_".join(words).lower(), "".join(word[0].upper() + word[1:] for word in words)
    if keyword.iskeyword(package) or keyword.iskeyword(cls):
        owner = "a word of Python's"
    elif (spec := importlib.util.find_spec(package)) and spec.origin:
        owner = "an installed module"
    elif any(plugin.name.lower() == cls.lower() for plugin in discover().plugins):
        owner = "an installed plugin"
    else:
        return package, cls
    raise InputError(f"{name} is {owner}: choose another name, such as my-{name}")
