"""Content-addressed storage for the retained files and for the quads that each file gave."""

import os
from collections.abc import Container
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path

from prov_belief.errors import StoreError, WriteError
from prov_belief.formats import open_atomic


def compute_digest(data: bytes) -> str:
    """Return a 128-bit hash of ``data`` in hexadecimal."""
    return blake2b(data, digest_size=16).hexdigest()


def sync_directory(path: Path) -> None:
    """Put the entries of the directory ``path`` on the device."""
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_durably(path: Path, data: bytes) -> None:
    """Replace the file ``path`` atomically, and sync it and its directory."""
    try:
        with open_atomic(path) as stream:
            stream.write(data)
        sync_directory(path.parent)
    except (WriteError, OSError) as error:
        raise StoreError(str(error)) from error


class BlobStore:
    """Immutable byte strings by digest, in ``directory`` or, if that is None, in memory."""

    def __init__(self, directory: Path | None = None) -> None:
        self._directory = directory
        self._data_by_digest: dict[str, bytes] = {}

    def write(self, data: bytes) -> str:
        """Store ``data`` durably, and return its digest."""
        digest = compute_digest(data)
        if self._directory is None:
            self._data_by_digest[digest] = data
        elif not (self._directory / digest).exists():
            write_durably(self._directory / digest, data)
        return digest

    def read(self, digest: str) -> bytes:
        """Return the data that has ``digest``."""
        if self._directory is None:
            return self._data_by_digest[digest]
        path = self._directory / digest
        with suppress(OSError):
            if compute_digest(data := path.read_bytes()) == digest:
                return data
        raise StoreError(f"The store is damaged: {path} is missing or altered.")

    def delete_unreferenced(self, referenced: Container[str]) -> None:
        """Delete every blob whose digest is not in ``referenced``."""
        self._data_by_digest = {
            digest: data for digest, data in self._data_by_digest.items() if digest in referenced
        }
        # A blob that cannot be deleted only takes space.
        with suppress(OSError):
            for path in list(self._directory.iterdir()) if self._directory else ():
                if path.name not in referenced:
                    path.unlink()
