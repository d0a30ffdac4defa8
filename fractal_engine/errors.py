"""What can go wrong, and where in the user's code it did."""

import site
import sysconfig
import traceback
from collections.abc import Container
from pathlib import Path

ENGINE = str(Path(__file__).parent)
LIBRARIES = (
    ENGINE,
    "<frozen",
    "<attrs",
    sysconfig.get_path("stdlib"),
    site.getusersitepackages(),
    *site.getsitepackages(),
)


class InputError(ValueError):
    """Something that the user gave is wrong. The message names the cause, in one line."""


class PluginError(RuntimeError):
    """A plugin's own code raised. The message names its file and line."""


class RunError(RuntimeError):
    """The disk or the cluster failed. What was stored is whole, and the run can be resumed."""


class Notice(UserWarning):
    """The result is right, but the user should know how it was reached."""


def locate(error: BaseException, first: Container[str] = ()) -> str:
    """`file:line` of the innermost frame that is the user's, or else of the first in a library.

    A frame in one of the files `first` goes before all others.
    """
    if isinstance(error, SyntaxError) and error.filename:
        return f"{error.filename}:{error.lineno}"
    frames = [
        (frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    # A Cython frame has a relative path, which does not tell that it is a library's.
    frames = [place for place in frames if not place[0].endswith(".pyx")]
    own = [place for place in frames if not place[0].startswith(LIBRARIES)]
    installed = [place for place in frames if not place[0].startswith((ENGINE, "<attrs"))]
    chosen = [place for place in frames if place[0] in first]
    places = chosen[-1:] or own[-1:] or installed[:1] or frames[-1:]
    return "{}:{}".format(*places[0]) if places else "an unknown place"


def explain(error: BaseException) -> str:
    """One line that says what was raised and where."""
    if isinstance(error, InputError | PluginError):
        return str(error)
    return f"{locate(error)}: {type(error).__name__}: {error}"
