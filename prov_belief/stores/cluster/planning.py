"""Divide the reading into tasks: batches of small files, and line ranges of large N-Quads files."""

import gzip
import hashlib
import os
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path

from prov_belief.errors import ReadError, UsageError
from prov_belief.formats import ReadOptions, is_package_directory
from prov_belief.formats.catalogue import find_format_by_extension
from prov_belief.formats.local_iris import DIGEST_LENGTH

DECOMPRESSION_ERRORS = (OSError, EOFError, zlib.error)

_BYTES_PER_TRIPLE = 128
_COMPRESSION_RATIO = 16
_LINE_FORMATS = ("ntriples", "nquads")
_FIRST_LINE = re.compile(rb"(\xef\xbb\xbf)?\s*(<[\w+.-]+:\S*>|_:|#[^\0])")
# Under such a name, each worker would open a different stream.
_PROCESS_LOCAL_NAME = re.compile(r"-$|\w+://|/dev/(stdin|fd/)|/proc/")
_SNIFFED_BYTES = 4096


@dataclass(frozen=True)
class LineRange:
    """The lines of a file that start between the byte offsets ``start`` and ``end``.

    Attributes:
        end: None for the end of the file.
        digest: The digest of the whole file, which scopes its blank nodes.
    """

    path: str
    start: int
    end: int | None
    chunk_size: int
    digest: str

    def read_chunks(self, max_line_length: int) -> Iterator[tuple[int, bytes]]:
        """Yield about ``chunk_size`` bytes of whole lines at a time, each with its byte offset."""
        with _open_decompressed(self.path) as stream:
            if self.start:
                stream.seek(self.start - 1)
                stream.readline(max_line_length)
            while self.end is None or stream.tell() < self.end:
                offset = stream.tell()
                chunk = stream.read(self.chunk_size if self.end is None else self.end - offset)
                if not chunk:
                    return
                if not chunk.endswith(b"\n"):
                    chunk += stream.readline(max_line_length)
                yield offset, chunk

    def count_lines_before(self, offset: int) -> int:
        with _open_decompressed(self.path) as stream:
            starts = range(0, offset, self.chunk_size)
            sizes = (min(self.chunk_size, offset - start) for start in starts)
            return sum(stream.read(size).count(b"\n") for size in sizes)


ReadBatch = LineRange | list[str]


def plan_batches(
    sources: Sequence[str | os.PathLike[str]], options: ReadOptions, triple_count: int
) -> list[ReadBatch]:
    """Divide ``sources``, in order, into batches of about ``triple_count`` triples."""
    max_bytes = min(triple_count * _BYTES_PER_TRIPLE, options.limits.size // 2)
    batches: list[ReadBatch] = []
    batch: list[str] = []
    capacity = 0
    for path in _list_files(sources):
        size = Path(path).stat().st_size if Path(path).is_file() else 0
        is_compressed = path.lower().endswith(".gz")
        expanded_size = size * _COMPRESSION_RATIO if is_compressed else size
        if expanded_size > max_bytes and _is_line_based(path, options):
            starts = [0] if is_compressed else range(0, size, max_bytes)
            bounds, digest = zip(starts, [*starts[1:], None], strict=True), _hash_file(path)
            batches += (LineRange(path, start, end, max_bytes, digest) for start, end in bounds)
            capacity = 0
            continue
        if expanded_size >= capacity:
            batch, capacity = [], max_bytes
            batches.append(batch)
        batch.append(path)
        capacity -= expanded_size
    return batches


def _list_files(sources: Iterable[str | os.PathLike[str]]) -> Iterator[str]:
    """Yield absolute paths, since each worker has its own working directory."""
    for source in sources:
        name = os.fspath(source)
        path = Path(os.path.abspath(name))  # noqa: PTH100
        if _PROCESS_LOCAL_NAME.match(name) or path.is_fifo():
            raise UsageError(f"Workers read files that they can all see, and {name} is not one.")
        if not path.is_dir() or is_package_directory(path):
            yield str(path)
        elif files := list(_walk_directory(path)):
            yield from files
        else:
            raise ReadError(f"{name}: this directory contains no file")


def _walk_directory(directory: Path) -> Iterator[str]:
    try:
        paths = sorted(directory.iterdir())
    except OSError as error:
        raise ReadError(f"{directory}: {error.strerror}") from error
    for path in paths:
        # Tools that write partitions also write marker files, such as _SUCCESS and .part-0.crc.
        if path.name.startswith((".", "_")):
            continue
        if path.is_dir() and not is_package_directory(path):
            yield from _walk_directory(path)
        else:
            yield str(path)


def _is_line_based(path: str, options: ReadOptions) -> bool:
    format = find_format_by_extension(path)
    if (options.format or (format and format.name)) not in _LINE_FORMATS:
        return False
    try:
        with _open_decompressed(path) as stream:
            return _FIRST_LINE.match(stream.read(_SNIFFED_BYTES)) is not None
    except DECOMPRESSION_ERRORS:
        return False


def _hash_file(path: str) -> str:
    """Return the digest that ``compute_digest`` gives for a file with LF line endings."""
    try:
        with _open_decompressed(path) as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()[:DIGEST_LENGTH]
    except DECOMPRESSION_ERRORS as error:
        raise ReadError(f"{path}: cannot be read to its end: {error}") from error


def _open_decompressed(path: str) -> BufferedIOBase:
    return gzip.GzipFile(path) if path.lower().endswith(".gz") else Path(path).open("rb")
