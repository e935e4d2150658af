"""Load files, streams, directories and ZIP archives into memory."""

import os
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, BinaryIO

from prov_belief.formats import content, packages
from prov_belief.formats.options import Limits
from prov_belief.formats.source import Source

if TYPE_CHECKING:
    from prov_belief.formats.tables.sheets import Sheet

STANDARD_INPUT = "-"


@dataclass(frozen=True, slots=True)
class InputFile:
    """A file in memory, which can be read again after the original has changed or gone.

    Attributes:
        path: The file as the user named it. Errors show it; notes show only its last segment.
        location: Its absolute path, which decides what its relative references denote and is
            never output. None if it has no neighbouring files, like the body of a request.
        data: The content, decompressed. A research object is a ZIP archive of its documents.
        format: A name in ``FORMATS`` that overrides ``ReadOptions.format`` and detection.
        is_stream: Whether it has no file name, so that a named copy provides its base IRI.
        digest: For a block of a larger file, the digest of the whole file.
        sheet: The cells of a data frame, which has a ``digest`` and no ``data``.
    """

    path: str
    location: str | None
    data: bytes
    format: str | None = None
    is_stream: bool = False
    digest: str | None = None
    sheet: "Sheet | None" = None


Input = str | os.PathLike[str] | BinaryIO | InputFile


def get_input_path(source: Input) -> str:
    """Return the name of ``source`` as the user gave it, or a description of a stream."""
    if isinstance(source, InputFile):
        return source.path
    if source == STANDARD_INPUT:
        return "standard input"
    return _get_file_path(source) or "the stream"


def load_input(source: Input, limits: Limits) -> InputFile:
    """Load a file, a stream, ``"-"``, or a directory or ZIP archive that ``packages`` reads.

    Raises:
        ReadError: ``source`` cannot be read, or exceeds ``limits.size``.
    """
    if isinstance(source, InputFile):
        return source
    path, file_path = get_input_path(source), _get_file_path(source)
    context = Source(path, "")
    is_stream = source == STANDARD_INPUT or file_path is None
    location = os.path.abspath("stdin" if is_stream else path)  # noqa: PTH100 (keeps symlinks)
    try:
        if source == STANDARD_INPUT:
            source = sys.stdin.buffer
        if not isinstance(source, str | os.PathLike):
            data = content.read_bytes(source, context, limits)
        elif package := packages.load_package(Path(source), context, limits):
            member_path, data = package
            location = str(Path(location, member_path))
        else:
            with Path(source).open("rb") as stream:
                data = content.read_bytes(stream, context, limits)
    except IsADirectoryError as error:
        raise context.error(
            "this directory is neither a cwltool research object nor an RO-Crate, and holds "
            "neither dbt artifacts nor only OpenLineage events. "
            "Name the files in it; or, if it is a store, use --store."
        ) from error
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or str(error)
        is_url = "://" in path
        raise context.error(
            "nothing is fetched; download it first" if is_url else reason
        ) from error
    return InputFile(path, location, data, is_stream=is_stream)


def list_display_names(paths: Sequence[str], used_names: Iterable[str] = ()) -> list[str]:
    """Return a distinct name without a directory for each path: ``a.ttl``, ``a (2).ttl``."""
    taken_names = set(used_names)
    names: dict[str, str] = {}
    counters: dict[str, count[int]] = {}
    for path in paths:
        if path in names:
            continue
        name = base_name = PurePath(path).name or "the directory"
        stem, dot, extensions = base_name.partition(".")
        while name in taken_names:
            name = f"{stem} ({next(counters.setdefault(base_name, count(2)))}){dot}{extensions}"
        taken_names.add(name)
        names[path] = name
    return [names[path] for path in paths]


def _get_file_path(source: Input) -> str | None:
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    return os.fspath(name) if isinstance(name, str | os.PathLike) else None
