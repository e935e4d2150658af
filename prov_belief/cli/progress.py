"""Show the progress of a long run on one terminal line."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread

_INITIAL_DELAY_SECONDS = 1.0
_REDRAW_INTERVAL_SECONDS = 0.2


@contextmanager
def show_progress(stage: str) -> Iterator[Callable[[str, float], None] | None]:
    """Show ``stage`` while the block runs, and clear the line afterwards.

    Yields:
        A callback that takes a stage and its completed fraction; None if stderr is not a terminal.
    """
    if not sys.stderr.isatty():
        yield None
        return
    line = _ProgressLine(stage)
    line.start()
    try:
        yield line.set_stage
    finally:
        line.stop_event.set()
        line.join()


class _ProgressLine(Thread):
    """Redraws on a timer, since stages such as parsing report no progress."""

    def __init__(self, stage: str) -> None:
        super().__init__(daemon=True)
        self.stop_event = Event()
        self._text = stage

    def set_stage(self, stage: str, fraction: float) -> None:
        self._text = f"{stage} {fraction:.0%}" if fraction else stage

    def run(self) -> None:
        start_time, width = time.monotonic(), 0
        self.stop_event.wait(_INITIAL_DELAY_SECONDS)
        while not self.stop_event.wait(_REDRAW_INTERVAL_SECONDS):
            text = f"{self._text} ({time.monotonic() - start_time:.0f} s)".ljust(width)
            width = len(text)
            print(f"\r{text}", end="", file=sys.stderr, flush=True)
        if width:
            print(f"\r{'':{width}}\r", end="", file=sys.stderr, flush=True)
