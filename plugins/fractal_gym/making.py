"""Makes Gymnasium environments, and says what is wrong when that fails."""

import contextlib
import importlib
import sys
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import fractal_engine as fe

Source: TypeAlias = str | Callable[..., Any]
"""An id as `gymnasium.make` takes it, or a function that makes the environment."""


def source_named(text: str) -> Source:
    """From `ID`, or `MODULE:NAME` or `FILE.py:NAME`, where NAME is an id, a function or a class."""
    where, _, name = text.rpartition(":")
    if not where:
        return name
    file = Path(where).expanduser().absolute() if where.endswith(".py") else None
    if file and not file.is_file():
        raise fe.InputError(f"{where} does not exist")
    folder = str(file.parent if file else Path.cwd())
    if folder not in sys.path:
        sys.path.insert(0, folder)
    try:
        module = importlib.import_module(file.stem if file else where)
    except Exception as error:
        raise fe.InputError(
            f"{where} cannot be imported: {type(error).__name__}: {error}"
        ) from error
    if file and not file.samefile(getattr(module, "__file__", None) or folder):
        raise fe.InputError(f"{where} has the name of another module: rename it")
    maker: Source = getattr(module, name, name)
    return maker if callable(maker) else name


def make(source: Source, options: Mapping[str, Any]) -> Any:
    """A new environment. `options` go to `gymnasium.make` or to the function."""
    import gymnasium

    if not (isinstance(source, str) or callable(source)):
        raise fe.InputError(
            "an environment is given by its id or by a function that makes it, such as "
            f"`lambda: MyEnv()`, not as {source!r:.80}"
        )
    try:
        with warnings.catch_warnings(), _without_log(source):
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


def _without_log(source: Source) -> Any:
    """Some of Gymnasium's models make MuJoCo write a log file as they are loaded."""
    import gymnasium

    spec = gymnasium.registry.get(source) if isinstance(source, str) else None
    if spec and str(spec.entry_point).startswith("gymnasium.envs.mujoco."):
        # A fingerprint follows an import statement, which would load MuJoCo for every environment.
        return importlib.import_module(".physics", __package__).silence()
    return contextlib.nullcontext()


def layers_of(env: Any) -> list[Any]:
    """The wrappers, from the outside in, and then the environment itself."""
    return [env] if env is env.unwrapped else [env, *layers_of(env.env)]


def is_wrapped(env: Any) -> bool:
    """Whether it has other wrappers than those that `gymnasium.make` adds to every environment."""
    from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

    usual = OrderEnforcing, PassiveEnvChecker, TimeLimit
    return any(type(layer) not in usual for layer in layers_of(env)[:-1])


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
