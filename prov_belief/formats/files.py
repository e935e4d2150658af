"""Atomic file output."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from prov_belief.errors import WriteError


@contextmanager
def open_atomic(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a binary stream whose content replaces ``path`` if the block raises no exception.

    An existing file keeps its permissions, and a symbolic link is followed.

    Raises:
        WriteError: The file cannot be written. After any exception, ``path`` is unchanged.
    """
    target = Path(path)
    try:
        if target.exists() and not target.is_file():
            # A pipe or a device is written to, never replaced.
            with target.open("wb") as stream:
                yield stream
        else:
            with _open_replacement(Path(os.path.realpath(target))) as stream:
                yield stream
    except OSError as error:
        raise WriteError(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def _open_replacement(target: Path) -> Iterator[BinaryIO]:
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError("it is read-only")
    temporary_path = target.with_name(f".prov-belief-{os.urandom(6).hex()}.tmp")
    try:
        with temporary_path.open("xb") as stream:
            if target.exists():
                temporary_path.chmod(stat.S_IMODE(target.stat().st_mode))
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        temporary_path.replace(target)
    finally:
        temporary_path.unlink(missing_ok=True)
