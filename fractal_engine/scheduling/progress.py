"""Progress on standard error: a bar in a terminal, and now and then a line in a log."""

import datetime
import sys
import time
from collections.abc import Callable
from typing import Any, Self

import attrs

FIRST_SECONDS = 0.5
BAR_SECONDS = 0.2
LOG_SECONDS = 15.0


@attrs.define
class Progress:
    """Counts studies and steps. A run that ends quickly shows nothing."""

    studies: int
    shown: bool = True
    _ended: int = 0
    _failed: int = 0
    _steps: int = 0
    _work_seconds: float = 0.0
    _began: float = attrs.Factory(time.monotonic)
    _last: float = attrs.Factory(time.monotonic)
    _bar: Any = None

    def worked(self, steps: int, seconds: float) -> None:
        """Counts a chunk."""
        self._steps += steps
        self._work_seconds += seconds

    def ended(self, *, failed: bool) -> None:
        """Counts a study."""
        self._ended += 1
        self._failed += failed

    def show(self, open_studies: int, seconds_left: Callable[[], float]) -> None:
        """Draws, if it is time to. `seconds_left` gives the work that open studies still want."""
        if not self.shown:
            return
        now, live = time.monotonic(), sys.stderr.isatty()
        pause = LOG_SECONDS if not live else BAR_SECONDS if self._bar else FIRST_SECONDS
        if now - self._last < pause:
            return
        self._last = now
        # Studies that have not begun are taken to cost what the others do.
        begun = max(1, self._ended + open_studies)
        whole = (self._work_seconds + seconds_left()) * max(1, self.studies / begun)
        fraction = self._work_seconds / whole if whole else 0.0
        line = self._line(now - self._began, fraction)
        if live:
            self._draw(line, fraction)
        else:
            print(line, file=sys.stderr, flush=True)

    def _line(self, elapsed: float, fraction: float) -> str:
        parts = [f"{self._ended:,}/{self.studies:,} studies"]
        if self._failed:
            parts.append(f"{self._failed:,} failed")
        parts.append(f"{self._steps / elapsed:.2g} steps/s")
        if fraction:
            left = min(elapsed * (1 - fraction) / fraction, 1e10)
            parts.append(f"about {datetime.timedelta(seconds=round(left))} left")
        return ", ".join(parts)

    def _draw(self, line: str, fraction: float) -> None:
        if self._bar is None:
            import rich.console
            import rich.progress

            self._bar = rich.progress.Progress(
                rich.progress.BarColumn(bar_width=24),
                "{task.description}",
                console=rich.console.Console(stderr=True),
                transient=True,
                redirect_stdout=sys.stdout.isatty(),
            )
            self._bar.add_task(line, total=1)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], description=line, completed=fraction)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar is not None:
            self._bar.stop()
