"""What the shell offers after a Tab. Plugins are loaded only then."""

import glob


def plugins(incomplete: str) -> list[str]:
    from ..registry import discover

    return [plugin.name for plugin in discover().plugins]


def estimators(incomplete: str) -> list[str]:
    from ..registry import discover

    return [plugin.name for plugin in discover().of_kind("estimator")]


def scenarios(incomplete: str) -> list[str]:
    from ..registry import discover

    return [] if _may_be_a_file(incomplete) else list(discover().scenarios)


def targets(incomplete: str) -> list[str]:
    return [] if _may_be_a_file(incomplete) else [*plugins(incomplete), *scenarios(incomplete)]


def _may_be_a_file(incomplete: str) -> bool:
    """A shell that is offered nothing completes the names of files itself."""
    start = glob.escape(incomplete)
    return any(glob.glob(f"{start}*{end}") for end in (".py", "/"))  # noqa: PTH207 (may be absolute)
