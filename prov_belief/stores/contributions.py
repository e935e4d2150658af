"""The sets of quads that loaded files contributed to a store, and an index of their members."""

import zlib
from collections.abc import Collection, Iterable
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from prov_belief.quads import Quads
from prov_belief.stores.blobs import BlobStore
from prov_belief.stores.state import Metadata
from prov_belief.terms import Quad

CONTRIBUTION_PREFIX = "contribution:"
"""Begins the metadata key of a contribution."""

PIN_PREFIX = "pin:"
"""Begins the metadata key of a pin; see ``make_pin_key``."""

_HASH = np.dtype("<u8")
_TERM_ID = np.dtype("<i4")
_ROW_BYTES = 4 * _TERM_ID.itemsize


def hash_quads(quads: Iterable[Quad]) -> NDArray[np.uint64]:
    """Return a stable 64-bit hash of each quad. A collision keeps a quad; it never deletes one."""
    digests = [blake2b("\t".join(quad).encode(), digest_size=8).digest() for quad in quads]
    return np.frombuffer(b"".join(digests), _HASH)


def make_pin_key(quad_hash: int) -> str:
    """Return the metadata key which records that a direct write also gave a contributed quad."""
    return f"{PIN_PREFIX}{quad_hash:x}"


def write_contribution(blobs: BlobStore, quads: Collection[Quad]) -> Metadata:
    """Store distinct ``quads`` as one blob of hashes, rows and terms, and return its record."""
    table = Quads(quads)
    body = table.rows.astype(_TERM_ID).tobytes() + "\n".join(table.terms).encode()
    digest = blobs.write(hash_quads(quads).tobytes() + zlib.compress(body, 1))
    return {"blob": digest, "count": len(quads)}


def read_contribution(blobs: BlobStore, record: Metadata) -> list[Quad]:
    """Return the quads of a ``record`` from ``write_contribution``."""
    count = record["count"]
    body = zlib.decompress(blobs.read(record["blob"])[count * _HASH.itemsize :])
    rows = np.frombuffer(body, _TERM_ID, 4 * count).reshape(-1, 4)
    terms = body[count * _ROW_BYTES :].decode().split("\n")
    return [(terms[s], terms[p], terms[o], terms[g]) for s, p, o, g in rows.tolist()]


class ContributionIndex:
    """Counts the contributions that contain a quad. Blobs are read on first use."""

    def __init__(self, blobs: BlobStore) -> None:
        self._blobs = blobs
        self._records: list[Metadata] = []
        self._hashes_by_blob: dict[str, NDArray[np.uint64]] = {}
        self._sorted_hashes: NDArray[np.uint64] | None = None

    def __bool__(self) -> bool:
        return bool(self._records)

    def reset(self, metadata: Metadata) -> None:
        """Index the contributions that ``metadata`` records."""
        self._records = [
            record for key, record in metadata.items() if key.startswith(CONTRIBUTION_PREFIX)
        ]
        self._sorted_hashes = None

    def count_contributions(self, hashes: NDArray[np.uint64]) -> NDArray[np.intp]:
        """Return, for each of ``hashes``, the number of contributions that contain its quad."""
        if not len(hashes):
            return np.zeros(0, np.intp)
        if self._sorted_hashes is None:
            self._hashes_by_blob = {
                record["blob"]: self._read_hashes(record) for record in self._records
            }
            arrays = [self._hashes_by_blob[record["blob"]] for record in self._records]
            self._sorted_hashes = np.sort(np.concatenate([np.zeros(0, _HASH), *arrays]))
        search = self._sorted_hashes.searchsorted
        return search(hashes, "right") - search(hashes, "left")

    def make_pins(self, quads: Iterable[Quad]) -> Metadata:
        """Return the update that protects directly written ``quads`` from being unloaded."""
        hashes = hash_quads(quads)
        contributed = hashes[self.count_contributions(hashes) > 0]
        return dict.fromkeys(map(make_pin_key, contributed.tolist()), True)

    def _read_hashes(self, record: Metadata) -> NDArray[np.uint64]:
        if record["blob"] in self._hashes_by_blob:
            return self._hashes_by_blob[record["blob"]]
        return np.frombuffer(self._blobs.read(record["blob"]), _HASH, record["count"]).copy()
