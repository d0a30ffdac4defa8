"""The scenario files that ship with the engine, so that `fractal run paper` works anywhere.

In the repository, `files` is a link to the folder `scenarios`. A wheel holds the files themselves.
"""

from pathlib import Path

import fractal_engine as fe


@fe.hookimpl
def fractal_scenarios() -> list[Path]:
    return [Path(__file__).with_name("files").resolve()]
