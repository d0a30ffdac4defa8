"""Makes Gymnasium environments, and says what is wrong when that fails."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import fractal_engine as fe

Source: TypeAlias = str | Callable[..., Any]
"""An id as `gymnasium.make` takes it, or a function that makes the environment."""


def make(source: Source, options: Mapping[str, Any]) -> Any:
    """A new environment. `options` go to `gymnasium.make` or to the function."""
    import gymnasium

    if not (isinstance(source, str) or callable(source)):
        raise fe.InputError(
            "an environment is given by its id or by a function that makes it, such as "
            f"`lambda: MyEnv()`, not as {source!r:.80}"
        )
    try:
        with warnings.catch_warnings():
            # A checkpoint belongs to its version of the environment, however old.
            warnings.filterwarnings("ignore", ".*is out of date")
            if isinstance(source, str):
                env = gymnasium.make(source, disable_env_checker=True, **options)
            else:
                env = source(**options)
    except (gymnasium.error.Error, ImportError, OSError, TypeError, ValueError) as error:
        raise fe.InputError(f"{name_of(source)} cannot be made: {_mend(error)}") from error
    if not isinstance(env, gymnasium.Env):
        raise fe.InputError(f"{name_of(source)} must return one gymnasium.Env, not {env!r:.80}")
    return env


def name_of(source: Source) -> str:
    """What to call the environment in a message."""
    return source if isinstance(source, str) else getattr(source, "__name__", repr(source))


def _mend(error: Exception) -> str:
    import gymnasium

    text = " ".join(str(error).split())
    missing = getattr(error, "name", None) or getattr(error.__cause__, "name", None)
    if missing in ("mujoco", "imageio", "glfw"):
        return "MuJoCo is not installed: pip install 'fractal-engine[mujoco]'"
    if isinstance(error, gymnasium.error.NameNotFound | gymnasium.error.NamespaceNotFound):
        return f"{text} For one of your own, write MODULE:ID, to import what registers it."
    return text
