"""Whose a Python package is, and which version of it is installed."""

import functools
import importlib.metadata
import sys
from pathlib import Path

from .fingerprint import is_installed
from .registry import GROUP

UNKNOWN = "(no version)"


@functools.cache
def _plugin_versions() -> dict[str, str]:
    """By import name. An editable install says which packages it holds only in its entry points."""
    return {
        entry.module.partition(".")[0]: entry.dist.version if entry.dist else UNKNOWN
        for entry in importlib.metadata.entry_points(group=GROUP)
    }


def is_users_own(package: str) -> bool:
    """Whether an imported package is neither a library nor a plugin, such as a script's sibling."""
    if is_installed(package) or package in _plugin_versions():
        return False
    # Libraries also come through PYTHONPATH, as a cluster's modules and `pip --target` put them.
    module = sys.modules.get(package)
    places = getattr(module, "__path__", None) or [getattr(module, "__file__", None)]
    return not any(place and any(Path(place).parent.glob("*.dist-info")) for place in places)


@functools.cache
def package_version(package: str) -> str:
    """The version of a package, by the name under which it is imported."""
    try:
        return _plugin_versions().get(package) or importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return str(getattr(sys.modules.get(package), "__version__", UNKNOWN))


def versions_in_use() -> dict[str, str]:
    """The versions of Python, the engine, and the plugins and numerical libraries now imported."""
    libraries = ("scipy", "h5py", "gymnasium", "mujoco", "torch", "ray", *_plugin_versions())
    used = ["fractal_engine", "numpy", "llvmlite", *filter(sys.modules.__contains__, libraries)]
    return {"python": sys.version.split()[0]} | {name: package_version(name) for name in used}
