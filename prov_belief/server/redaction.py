"""Remove the server's directories from error messages that are sent to clients."""

import os
import re
from collections.abc import Iterable
from pathlib import Path


def redact_directories(message: str, paths: Iterable[str | os.PathLike[str]]) -> str:
    """Return ``message`` with each of ``paths`` reduced to its last segment.

    A path is recognized as it was typed, as an absolute path, and with its links resolved.
    """
    directories = {
        os.path.dirname(os.fspath(variant).rstrip("/")).rstrip("/")  # noqa: PTH120
        for path in paths
        for variant in (path, Path(path), Path(path).absolute(), Path(path).resolve())
    }
    for directory in sorted(filter(None, directories), key=len, reverse=True):
        message = re.sub(rf"(?:file://|(?<![\w./-])){re.escape(directory)}/+", "", message)
    return message
