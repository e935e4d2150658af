"""A store's directory: its format version, Oxigraph's files, the journal and the saved state."""

import gc
import json
import os
import shutil
from pathlib import Path
from typing import Any

from prov_belief.errors import StoreError
from prov_belief.stores.blobs import BlobStore, sync_directory, write_durably
from prov_belief.stores.journal import Journal
from prov_belief.stores.oxigraph import OxigraphBackend
from prov_belief.stores.state import StoreState
from prov_belief.version import __version__

FORMAT = 2

_FORMAT_FILE, _STATE_FILE, _JOURNAL_FILE = "store.json", "state.json", "journal"
_QUADS_DIRECTORY, _BLOBS_DIRECTORY = "quads", "files"


def is_store(path: str | os.PathLike[str]) -> bool:
    """Return whether the directory ``path`` holds a store."""
    return (Path(path) / _FORMAT_FILE).is_file()


def destroy_store(path: str | os.PathLike[str]) -> None:
    """Delete the store in ``path``, which must not be open. Any other directory is rejected."""
    Directory(path, create=False).close()
    shutil.rmtree(path)


def _open_backend(path: Path) -> OxigraphBackend:
    try:
        return OxigraphBackend(path)
    except OSError:
        # A Graph that was dropped without close(), as in a notebook, holds the lock until freed.
        gc.collect()
        return OxigraphBackend(path)


class Directory:
    """An open store on disk. Oxigraph's lock excludes every other opener.

    Attributes:
        is_migrated: Whether the store began in format 1, which kept no record of loaded files.
    """

    def __init__(self, path: str | os.PathLike[str], *, create: bool) -> None:
        self.path = Path(path).absolute()
        try:
            if not is_store(path):
                if not create:
                    raise StoreError(f"There is no store in {self.path}.")
                self._create_store()
            header = self._read_header()
            self.backend = _open_backend(self.path / _QUADS_DIRECTORY)
            self.journal = Journal(self.path / _JOURNAL_FILE)
            (self.path / _BLOBS_DIRECTORY).mkdir(exist_ok=True)
            sync_directory(self.path)
        except (OSError, RuntimeError) as error:
            reason = getattr(error, "strerror", None) or str(error)
            if "LOCK" in reason:
                reason = "it is in use. A store has one opener at a time; close the other first"
            raise StoreError(f"cannot open the store {path}: {reason}.") from error
        self.blobs = BlobStore(self.path / _BLOBS_DIRECTORY)
        self.is_migrated = header["format"] == 1 or "migrated_from" in header
        if header["format"] == 1:
            # Format 2 only adds to format 1, so one atomic write migrates it. The old state has
            # no results version, so it is stale until new results have been checkpointed.
            self._write_json(_FORMAT_FILE, {"format": FORMAT, "migrated_from": 1})

    def read_state(self) -> StoreState:
        """Return the state at the last checkpoint."""
        exists = (self.path / _STATE_FILE).exists()
        return StoreState.from_json(self._read_json(_STATE_FILE) if exists else {})

    def write_checkpoint(self, state: StoreState) -> None:
        """Save ``state`` and empty the journal, all of whose writes the engine must hold."""
        try:
            self.backend.engine.flush()
        except OSError as error:
            raise StoreError(f"cannot write the store {self.path}: {error}") from error
        self._write_json(_STATE_FILE, state.to_json())
        self.journal.clear()

    def close(self) -> None:
        """Sync the journal and release the lock."""
        try:
            self.journal.close()
        finally:
            self.backend.close()

    def _create_store(self) -> None:
        missing = [path for path in (self.path, *self.path.parents) if not path.exists()]
        self.path.mkdir(parents=True, exist_ok=True)
        if any(not entry.name.startswith(".") for entry in self.path.iterdir()):
            raise StoreError(
                f"{self.path} holds other files; give the store a directory of its own."
            )
        self._write_json(_FORMAT_FILE, {"format": FORMAT})
        for path in missing:
            sync_directory(path.parent)

    def _read_header(self) -> dict[str, Any]:
        header = self._read_json(_FORMAT_FILE)
        if header.get("format") not in range(1, FORMAT + 1):
            raise StoreError(
                f"The store in {self.path} has format {header.get('format')}, and prov-belief "
                f"{__version__} reads formats up to {FORMAT}. Use a newer version; the store was "
                "not modified."
            )
        has_quads = (self.path / _QUADS_DIRECTORY / "CURRENT").exists()
        if (self.path / _JOURNAL_FILE).exists() and not has_quads:
            raise StoreError(
                f"The store in {self.path} is damaged: its {_QUADS_DIRECTORY}/ is incomplete."
            )
        return header

    def _read_json(self, name: str) -> dict[str, Any]:
        try:
            return dict(json.loads((self.path / name).read_bytes()))
        except (ValueError, TypeError) as error:
            raise StoreError(f"The store is damaged: {self.path / name} cannot be read.") from error

    def _write_json(self, name: str, content: dict[str, Any]) -> None:
        write_durably(self.path / name, json.dumps(content).encode())
