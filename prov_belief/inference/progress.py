"""Divide one progress callback among the stages of a job."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class ProgressRange:
    """The interval from ``start`` to ``stop`` of a job's progress that one stage covers."""

    callback: Callable[[float], None] | None = None
    start: float = 0.0
    stop: float = 1.0

    def report(self, fraction: float) -> None:
        """Report that ``fraction`` of this stage is done."""
        if self.callback is not None:
            self.callback(self._to_job_fraction(fraction))

    def select(self, start: float, stop: float) -> ProgressRange:
        """Return the stage between the fractions ``start`` and ``stop`` of this one."""
        return ProgressRange(self.callback, *map(self._to_job_fraction, (start, stop)))

    def split(self, count: int) -> list[ProgressRange]:
        """Return ``count`` consecutive stages of equal length."""
        return [self.select(index / count, (index + 1) / count) for index in range(count)]

    def _to_job_fraction(self, fraction: float) -> float:
        return float(
            self.stop if fraction >= 1 else self.start + fraction * (self.stop - self.start)
        )
