"""The write-ahead log. It makes writes atomic and durable, as Oxigraph has no open transactions.

Each line is one record of tab-separated fields, and counts only with its line feed. Replaying all
records in order gives the same quads however many of them the engine already had.
"""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from threading import RLock, Timer

from prov_belief.errors import StoreError
from prov_belief.stores.backend import Writes
from prov_belief.stores.state import Metadata
from prov_belief.terms import Quad

SYNC_DELAY_SECONDS = 0.25

_ADD, _REMOVE, _METADATA = "+", "-", "="
_PREFIXES, _PREFIXES_AND_STALE, _STALE = "@", "*", "~"


@dataclass
class Replay:
    """The combined effect of a journal's records.

    Attributes:
        prefixes: The latest prefix table, or None if it did not change.
        is_stale: Whether all results must be recomputed.
    """

    writes: Writes = field(default_factory=dict)
    metadata: Metadata = field(default_factory=dict)
    prefixes: dict[str, str] | None = None
    is_stale: bool = False


class Journal:
    """The writes since the last checkpoint. A record is synced within ``SYNC_DELAY_SECONDS``.

    Attributes:
        size: The length of the file in bytes.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = path.open("ab", buffering=0)
        self.size = self._file.tell()
        self._has_stale_marker = False
        # The lock guards the fields below, which the timer's thread shares.
        self._lock = RLock()
        self._timer: Timer | None = None
        self._sync_error: OSError | None = None

    def replay(self) -> Replay:
        """Read the records, and truncate an incomplete last one."""
        data = self._path.read_bytes()
        self._truncate(data.rfind(b"\n") + 1)
        replay = Replay()
        for line_number, line in enumerate(data[: self.size].split(b"\n")[:-1], 1):
            try:
                _parse_record(line.decode().split("\t"), replay)
            except ValueError as error:
                raise StoreError(f"{self._path} is damaged in line {line_number:,}.") from error
        return replay

    def append_writes(self, writes: Mapping[Quad, bool], metadata: Metadata, *, sync: bool) -> None:
        """Append one atomic record. With ``sync``, it is on the device when this returns.

        Raises:
            StoreError: The record was not appended.
        """
        fields = [
            f"{_ADD if is_added else _REMOVE}\t{s}\t{p}\t{o}\t{g}"
            for (s, p, o, g), is_added in writes.items()
        ]
        if metadata:
            fields.append(f"{_METADATA}\t{json.dumps(metadata)}\t\t\t")
        if not fields:
            return
        if not (sync or self._has_stale_marker):
            # After a power cut, the engine may hold a write whose unsynced record was lost.
            self._append(_STALE, sync=True)
            self._has_stale_marker = True
        self._append("\t".join(fields), sync=sync)

    def append_prefixes(self, prefixes: Mapping[str, str], is_stale: bool) -> None:
        """Append a new prefix table; ``is_stale`` says that it invalidates all results."""
        record_type = _PREFIXES_AND_STALE if is_stale else _PREFIXES
        self._append(f"{record_type}\t{json.dumps(prefixes)}", sync=is_stale)

    def sync(self) -> None:
        """Put all records on the device."""
        with self._lock:
            try:
                if self._timer or self._sync_error:
                    self._sync_file()
            except OSError as error:
                raise self._make_write_error(error) from error

    def clear(self) -> None:
        """Delete all records, after a checkpoint."""
        self._truncate(0)
        self._has_stale_marker = False

    def close(self) -> None:
        """Sync and close the file."""
        with self._lock, self._file:
            self.sync()

    def _append(self, record: str, *, sync: bool) -> None:
        data = memoryview(f"{record}\n".encode())
        try:
            written = self._file.write(data)
            while written < len(data):
                written += self._file.write(data[written:])
            with self._lock:
                if sync or self._sync_error:
                    self._sync_file()
                elif not self._timer:
                    self._schedule_sync()
        except BaseException as error:
            self._truncate(self.size)
            if isinstance(error, OSError):
                raise self._make_write_error(error) from error
            raise
        self.size += written

    def _schedule_sync(self) -> None:
        self._timer = Timer(SYNC_DELAY_SECONDS, self._sync_in_background)
        try:
            self._timer.start()
        except RuntimeError:
            # No thread can start while the interpreter shuts down.
            self._sync_file()

    def _sync_in_background(self) -> None:
        with self._lock:
            try:
                if self._timer:
                    self._sync_file()
            except OSError as error:
                self._sync_error = error

    def _sync_file(self) -> None:
        """Call fsync, or raise the error of a failed background sync."""
        if self._timer:
            self._timer.cancel()
        error, self._sync_error, self._timer = self._sync_error, None, None
        if error:
            raise error
        os.fsync(self._file.fileno())

    def _truncate(self, size: int) -> None:
        os.ftruncate(self._file.fileno(), size)
        self.size = size

    def _make_write_error(self, error: OSError) -> StoreError:
        return StoreError(f"cannot write {self._path}: {error.strerror}")


def _parse_record(fields: list[str], replay: Replay) -> None:
    replay.is_stale |= fields[0] in (_STALE, _PREFIXES_AND_STALE)
    if fields[0] in (_PREFIXES, _PREFIXES_AND_STALE):
        _, table = fields
        replay.prefixes = json.loads(table)
    elif fields != [_STALE]:
        for operation, s, p, o, g in zip(*[iter(fields)] * 5, strict=True):
            if operation == _METADATA:
                replay.metadata.update(json.loads(s))
            elif operation in (_ADD, _REMOVE):
                replay.writes[s, p, o, g] = operation == _ADD
            else:
                raise ValueError(operation)
