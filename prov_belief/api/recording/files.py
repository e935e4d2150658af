"""Describe files in RDF, and detect whether a step reads a file before it overwrites it."""

import hashlib
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from enum import Enum, auto
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

from rdflib import PROV, RDF, RDFS, Literal, URIRef
from rdflib.term import Node

from prov_belief.errors import ReadError
from prov_belief.formats.identifiers import has_scheme

type RdflibTriple = tuple[Node, Node, Node]
type FileSignature = tuple[int, int, int] | None

HASH_NAMESPACE = "urn:hash::sha256:"
# One line that ends in an extension or starts at a directory, or one word with a separator.
_FILE_NAME = re.compile(
    r".{0,255}\.\d?[A-Za-z]\w{0,11} *|(?:\.{0,2}|~)/[\w.].{0,255}|[\w.~-]*[/\\]\S{3,255}"
)
# From Thai on, many scripts have no spaces between words.
_WORD = re.compile(r"[^\s:\u0e00-\U0010ffff]{0,255}")


class FileAccess(Enum):
    """How a file was first opened. I/O in native code or a subprocess is not observed."""

    UNOBSERVED = auto()
    READ = auto()
    """For reading, appending or updating: the previous content matters."""
    TRUNCATED = auto()


_active_logs: dict[int, dict[str, FileAccess]] = {}


def is_path(value: object) -> bool:
    """Return whether ``value`` names a file, as opposed to an RDF node or text.

    A single word does, so that a mistyped name is an error and not text.
    """
    if type(value) is str:
        if has_scheme(value):
            return os.path.isfile(value)  # noqa: PTH113
        return is_file_name(value) or _WORD.fullmatch(value) is not None
    return isinstance(value, os.PathLike)


def is_file_name(text: str) -> bool:
    """Return whether ``text`` exists, is in a directory that it names, or has a path's form."""
    directory = text.rpartition("/")[0]
    return os.path.lexists(text) or os.path.lexists(directory) or bool(_FILE_NAME.fullmatch(text))


def get_file_signature(path: str | os.PathLike[str]) -> FileSignature:
    """Return a value that changes when ``path`` is written, or None if it does not exist."""
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def hash_file(path: Path) -> URIRef:
    """Return the IRI of the content of ``path``."""
    try:
        with path.open("rb") as file:
            return URIRef(HASH_NAMESPACE + hashlib.file_digest(file, "sha256").hexdigest())
    except OSError as error:
        raise ReadError(f"{path}: {error.strerror}, so it cannot be recorded.") from error


def describe_file(path: Path, entity: Node) -> list[RdflibTriple]:
    """Return the type, label and location of ``entity``, the content of ``path``."""
    # The inode distinguishes directories without revealing a name, which a hash of the path
    # would to anyone who can guess it.
    directory = path.parent.stat()
    name = os.fsencode(path.name)
    location = f"urn:prov-belief:location:{directory.st_dev:x}-{directory.st_ino:x}/{quote(name)}"
    return [
        (entity, RDF.type, PROV.Entity),
        (entity, RDFS.label, Literal(name.decode(errors="backslashreplace"))),
        (entity, PROV.atLocation, URIRef(location)),
    ]


@contextmanager
def log_file_access(real_paths: Iterable[str]) -> Iterator[dict[str, FileAccess]]:
    """Yield a dict that receives the first access to each of ``real_paths`` during the block."""
    log = dict.fromkeys(real_paths, FileAccess.UNOBSERVED)
    if log:
        _install_audit_hook()
        _active_logs[id(log)] = log
    try:
        yield log
    finally:
        _active_logs.pop(id(log), None)


@cache
def _install_audit_hook() -> None:
    sys.addaudithook(_on_audit_event)


def _on_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or not _active_logs or isinstance(arguments[0], int):
        return
    path, _, flags = arguments
    real_path = os.path.realpath(os.fsdecode(path))
    for log in list(_active_logs.values()):
        if log.get(real_path) is FileAccess.UNOBSERVED:
            log[real_path] = FileAccess.TRUNCATED if flags & os.O_TRUNC else FileAccess.READ
