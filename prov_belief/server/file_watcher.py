"""Detect changes to the files that a server was started with."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from prov_belief.formats.packages import list_package_files

Signature = list[tuple[int, ...] | None]


class FileWatcher:
    """Create this before ``paths`` are first read, so that no change is missed.

    Args:
        profile: The profile that is loaded with ``paths``.

    Attributes:
        last_signature: The signature at the start of the last read.
        error_message: The reason that the last read failed, if it did.
    """

    def __init__(self, paths: Sequence[str], profile: str | None) -> None:
        self.paths, self.profile = paths, profile
        self.last_signature = self.compute_signature()
        self.error_message: str | None = None

    def compute_signature(self) -> Signature:
        """Return a value that changes when any input is written, replaced or deleted."""
        return list(map(_stat_file, self._list_files()))

    def _list_files(self) -> Iterator[Path]:
        for path in map(Path, self.paths):
            yield from list_package_files(path) if path.is_dir() else [path]


def _stat_file(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
