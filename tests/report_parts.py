"""Runs a page's examples from top to bottom, in the current folder: `python pages.py PAGE`.

`python` blocks share one namespace. One that begins with `# NAME.py` is also saved under that name.
Of an `sh` block, the `fractal` commands are run, and so is `pip install` of a folder that the page
has made. A command that cannot run in a test has its name and its options checked.
"""

import importlib
import re
import shlex
import sys
import types
from pathlib import Path

import typer

import fractal_engine as fe
from fractal_engine.cli import app
from installing import install

_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
NOT_RUN = {
    r"^\w+ (.* )?(FILE|STORE|TARGET|NAME|ENV_ID|\[NAME\])": "a synopsis",
    r"--ray (?!local)": "needs a cluster",
    r"^--(install|show)-completion": "needs the user's shell",
}


def blocks(page):
    """The language and the code of each, padded so that its line numbers are the page's."""
    text = page.read_text(encoding="utf-8")
    for match in _BLOCK.finditer(text):
        yield match[1], "\n" * text.count("\n", 0, match.start(2)) + match[2]


def commands(code):
    for line in code.replace("\\\n", " ").splitlines():
        for part in re.split(r"&&|;| \| ", line.partition(" #")[0]):
            if part.strip().startswith(("fractal ", "pip install ")):
                yield shlex.split(part.partition(" > ")[0])


def check_options(arguments):
    command = typer.main.get_command(app)
    if not arguments[0].startswith("-"):
        command = command.commands[arguments[0]]
    known = {"--help", *(name for parameter in command.params for name in parameter.opts)}
    unknown = set(re.findall(r"(?<![\w=-])--?[a-z][-a-z]*", " ".join(arguments))) - known
    assert not unknown, f"fractal {arguments[0]} has no option {unknown}"


def run_command(program, *arguments):
    print("$", program, *arguments, flush=True)
    if program == "pip":
        if Path(arguments[-1], "pyproject.toml").exists():
            install("site-packages", arguments[-1])
            sys.path.insert(0, str(Path("site-packages").resolve()))
            importlib.invalidate_caches()
            fe.discover.cache_clear()
    elif any(re.search(pattern, " ".join(arguments)) for pattern in NOT_RUN):
        check_options(arguments)
    else:
        status = app(list(arguments), prog_name="fractal", standalone_mode=False)
        assert not status, f"exit status {status}"


def run_page(page):
    script = sys.modules["__main__"] = types.ModuleType("__main__")
    for language, code in blocks(page):
        if language == "python":
            if name := re.match(r"\s*# (\S+\.py)\n", code):
                Path(name[1]).write_text(code.lstrip(), encoding="utf-8")
            exec(compile(code, page, "exec"), vars(script))
        elif language == "sh":
            for command in commands(code):
                run_command(*command)


if __name__ == "__main__":
    this = sys.modules["__main__"]  # Kept alive while the page's script stands in its place.
    run_page(Path(sys.argv[1]))
