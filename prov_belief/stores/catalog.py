"""The records of the files in a store, and the ownership of the quads that they contributed."""

import os
import zlib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from itertools import compress
from pathlib import PurePath
from typing import Any, Literal

import numpy as np

from prov_belief.quads import Quads, select_rows
from prov_belief.stores.backend import Writes, make_graph_entry
from prov_belief.stores.blobs import compute_digest
from prov_belief.stores.contributions import (
    CONTRIBUTION_PREFIX,
    PIN_PREFIX,
    hash_quads,
    make_pin_key,
    read_contribution,
    write_contribution,
)
from prov_belief.stores.live import LiveStore
from prov_belief.stores.state import Metadata
from prov_belief.terms import Quad, Term

StoredKind = Literal["independent", "linked", "event-log", "table"]
"""An independent file is read once. The others are retained, and read again with their kind."""

_FILE_PREFIX = "file:"


@dataclass
class StoredFile:
    """One version of a loaded file. The fields are saved as JSON.

    Attributes:
        name: Its base name.
        location: Its absolute path, which is never output; None for a request body.
        relative_location: Its path from the store, which survives moving both.
        digest: The hash of its content.
        scope: The digest in its local names and blank nodes: that of its first version.
        graph: The graph that takes all its triples, or None to keep the file's own graphs.
        blob: The digest of its compressed bytes, unless it is independent.
        options: The ``ReadOptions`` that it was read with.
        prefixes: The prefixes that it declares.
        bound_prefixes: The prefixes that its load added to the store.
        legacy_location: The path under which a format-1 store holds its local names.
        overridden: The rating quads that it displaced, and whether a file had contributed each.
    """

    name: str
    location: str | None
    relative_location: str | None
    digest: str
    scope: str
    graph: Term | None = None
    kind: StoredKind = "independent"
    blob: str | None = None
    is_stream: bool = False
    options: dict[str, Any] = field(default_factory=dict)
    prefixes: dict[str, str] = field(default_factory=dict)
    bound_prefixes: dict[str, str] = field(default_factory=dict)
    profile: str | None = None
    legacy_location: str | None = None
    overridden: list[tuple[Quad, bool]] = field(default_factory=list)

    @property
    def key(self) -> str:
        """The metadata key of this record, and the name of an independent file's contribution."""
        return _FILE_PREFIX + compute_digest(
            ascii((self.location, self.digest, self.graph)).encode()
        )

    def has_same_path(self, other: StoredFile) -> bool:
        """Return whether ``other`` is a version of the same named file."""
        if self.is_stream or other.is_stream or None in (self.location, other.location):
            return False
        return self.location == other.location or (
            self.relative_location is not None and self.relative_location == other.relative_location
        )


class Catalog:
    """Edits the file records and contributions of ``store``. Use it within one transaction.

    A quad is removed with its last contribution, unless a direct write also gave it (a "pin").

    Attributes:
        files: The record of each file, in the order of loading.
        added_quads: The quads that this catalog has added, which the store did not have.
        removed_quad_count: The number of quads that it has removed.
    """

    def __init__(self, store: LiveStore) -> None:
        self.store = store
        self.files = {
            key: StoredFile(**record)
            for key, record in store.get_metadata().items()
            if key.startswith(_FILE_PREFIX)
        }
        self.added_quads: list[Quad] = []
        self.removed_quad_count = 0
        self.is_migrated = bool(store.directory and store.directory.is_migrated)

    def make_record(self, location: str | None, name: str, digest: str) -> StoredFile:
        """Return a new record for the file at ``location`` whose content has ``digest``."""
        directory, relative_location = self.store.directory, None
        if location and directory and PurePath(location).anchor == directory.path.anchor:
            relative_location = os.path.relpath(location, directory.path)
        return StoredFile(name, location, relative_location, digest, scope=digest)

    def list_files(self, kind: StoredKind) -> list[StoredFile]:
        """Return the records of ``kind``."""
        return [file for file in self.files.values() if file.kind == kind]

    def save_files(self, files: Iterable[StoredFile]) -> None:
        """Add or update the records ``files``."""
        files_by_key = {file.key: file for file in files}
        self.files.update(files_by_key)
        self.store.write_loaded({}, {key: asdict(file) for key, file in files_by_key.items()})

    def delete_files(self, files: Iterable[StoredFile]) -> None:
        """Delete the records ``files``, and the contributions of the independent ones."""
        deleted = [self.files.pop(key) for key in {file.key for file in files}]
        self.store.write_loaded({}, dict.fromkeys(file.key for file in deleted))
        self.set_contributions({file.key: [] for file in deleted if file.kind == "independent"})

    def retain_data(self, data: bytes) -> str:
        """Store the bytes of a file, and return the value for ``StoredFile.blob``."""
        return self.store.blobs.write(zlib.compress(data, 1))

    def read_data(self, file: StoredFile) -> bytes:
        """Return the retained bytes of ``file``."""
        assert file.blob
        return zlib.decompress(self.store.blobs.read(file.blob))

    def read_contribution(self, name: str, metadata: Metadata | None = None) -> list[Quad]:
        """Return the quads of the contribution ``name``; none if it does not exist."""
        record = (metadata or self.store.get_metadata()).get(CONTRIBUTION_PREFIX + name)
        return read_contribution(self.store.blobs, record) if record else []

    def set_contributions(
        self, quads_by_name: Mapping[str, list[Quad]], restored: Collection[Quad] = ()
    ) -> None:
        """Replace contributions, and add to or remove from the store what changed in them.

        A quad in both the old and the new version is not written, so that a direct removal lasts,
        unless it is in ``restored``.

        Args:
            quads_by_name: Distinct, normalised quads. An empty list deletes the contribution.
        """
        store, metadata = self.store, self.store.get_metadata()
        update: Metadata = {}
        additions, removals = dict.fromkeys(restored, True), dict[Quad, bool]()
        adopted: set[Quad] = set()
        for name, quads in quads_by_name.items():
            old_quads = set(self.read_contribution(name, metadata))
            new_quads = [quad for quad in quads if quad not in old_quads] if old_quads else quads
            if old_quads:
                removals.update(dict.fromkeys(old_quads.difference(quads), False))
            if new_quads or len(old_quads) != len(quads):
                record = write_contribution(store.blobs, quads) if quads else None
                update[CONTRIBUTION_PREFIX + name] = record
            additions.update(dict.fromkeys(new_quads, True))
            # Format 1 kept no records: a file that such a store holds in full was loaded before.
            if self.is_migrated and all(store.contains_quads(new_quads)):
                adopted.update(new_quads)
        if update or additions:
            writes = self._plan_additions(
                [quad for quad in additions if quad not in adopted], metadata, update
            )
            store.write_loaded(writes, update)
        if removals:
            self.remove_unowned(list(removals))

    def count_contributions(self, quads: Iterable[Quad]) -> list[int]:
        """Return, for each of ``quads``, the number of contributions that contain it."""
        counts: list[int] = self.store.contributions.count_contributions(hash_quads(quads)).tolist()
        return counts

    def read_store_without(self, names: Iterable[str]) -> Quads:
        """Return the store's data without the quads that only the contributions ``names`` gave."""
        excluded = self.list_exclusive(names)
        stored = self.store.dump_quads(with_results=False)
        prefixes, stored.notes = stored.prefixes, []
        if excluded:
            terms = (term for quad in excluded for term in quad)
            row_type = np.dtype((np.void, stored.rows.itemsize * 4))
            excluded_rows = stored.intern(terms).view(row_type)
            rows = np.ascontiguousarray(stored.rows).view(row_type).ravel()
            stored = select_rows(stored, ~np.isin(rows, excluded_rows))
        stored.prefixes = prefixes
        return stored

    def list_exclusive(self, names: Iterable[str]) -> list[Quad]:
        """Return the quads that only the contributions ``names`` gave."""
        metadata = self.store.get_metadata()
        quads = [quad for name in names for quad in self.read_contribution(name, metadata)]
        hashes = hash_quads(quads)
        _, inverse, counts = np.unique(hashes, return_inverse=True, return_counts=True)
        is_exclusive = self.store.contributions.count_contributions(hashes) == counts[inverse]
        is_exclusive &= np.array(
            [make_pin_key(value) not in metadata for value in hashes.tolist()], np.bool_
        )
        return list(compress(quads, is_exclusive))

    def remove_unowned(self, quads: list[Quad]) -> None:
        """Remove those of ``quads`` that have no contribution and no pin, and emptied graphs."""
        store, metadata = self.store, self.store.get_metadata()
        hashes = hash_quads(quads)
        is_unowned = store.contributions.count_contributions(hashes) == 0
        pins = list(map(make_pin_key, hashes[is_unowned].tolist()))
        pairs = zip(compress(quads, is_unowned), pins, strict=True)
        removals = {quad: False for quad, pin in pairs if pin not in metadata}
        self.removed_quad_count += len(removals)
        store.write_loaded(removals, dict.fromkeys(pin for pin in pins if pin in metadata))
        for name in {quad[3] for quad in removals} - {""}:
            if not store.count_triples(name):
                store.remove_graph(name)

    def _plan_additions(self, quads: list[Quad], metadata: Metadata, update: Metadata) -> Writes:
        """Return the writes that add ``quads``, and put the changes of pins into ``update``."""
        is_stored = np.array(self.store.contains_quads(quads), np.bool_)
        hashes = hash_quads(compress(quads, is_stored))
        direct_hashes = hashes[self.store.contributions.count_contributions(hashes) == 0]
        update.update(dict.fromkeys(map(make_pin_key, direct_hashes.tolist()), True))
        missing = list(compress(quads, ~is_stored))
        self.added_quads += missing
        if any(key.startswith(PIN_PREFIX) for key in metadata):
            # The direct write behind such a pin has been removed.
            pins = map(make_pin_key, hash_quads(missing).tolist())
            update.update(dict.fromkeys(key for key in pins if key in metadata))
        graph_entries = map(make_graph_entry, {quad[3] for quad in missing} - {""})
        return dict.fromkeys((*graph_entries, *missing), True)
