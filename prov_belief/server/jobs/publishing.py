"""Turn the writes to the store's backend into change sets for the replicas."""

import secrets
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyoxigraph as ox

from prov_belief.errors import StoreError
from prov_belief.server.snapshot_log import ChangeSet
from prov_belief.stores.backend import Writes
from prov_belief.stores.oxigraph import OxigraphBackend
from prov_belief.stores.subgraphs import StoreSummary
from prov_belief.terms import DEFAULT_GRAPH, Quad

# A new replica replays at most this many writes; beyond it, a new snapshot is taken.
MAX_REPLAYED_WRITES = 20_000


class ChangeRecorder:
    """A proxy for a backend that records its writes.

    Attributes:
        writes: The writes since this was last reset, results included.
    """

    def __init__(self, backend: OxigraphBackend) -> None:
        self._backend = backend
        self.writes: Writes = {}

    def apply(self, writes: Mapping[Quad, bool]) -> None:
        self.writes.update(writes)
        self._backend.apply(writes)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._backend, name)


class ChangePublisher:
    """Maintains the primary replica, from which snapshots are taken.

    Oxigraph's union gives one solution for each graph that contains a triple, and overrides a
    query's FROM. So replicas materialize the union in their default graph.
    """

    def __init__(self, source: OxigraphBackend, scratch_directory: Path) -> None:
        self._source, self._scratch_directory = source, scratch_directory
        self._replayed_count = MAX_REPLAYED_WRITES
        self._metadata: StoreSummary | None = None
        for stale_directory in scratch_directory.glob("primary-*"):
            shutil.rmtree(stale_directory)
        self._primary = OxigraphBackend(self._create_snapshot(source, "primary"))
        self._primary.engine.bulk_extend(
            ox.Quad(s, p, o)
            for graph in source.engine.named_graphs()
            for s, p, o, _ in source.engine.quads_for_pattern(None, None, None, graph)
        )

    def publish_writes(self, writes: Writes, metadata: StoreSummary) -> ChangeSet:
        """Return the change set for ``writes`` to the source. The first one has a snapshot."""
        writes = writes | self._project_to_union(writes)
        self._primary.apply(writes)
        has_new_metadata, self._metadata = metadata != self._metadata, metadata
        self._replayed_count += len(writes) + 1
        if self._replayed_count <= MAX_REPLAYED_WRITES:
            return ChangeSet(writes, metadata if has_new_metadata else None)
        self._replayed_count = 0
        return ChangeSet({}, metadata, self._create_snapshot(self._primary, "snapshot"))

    def _project_to_union(self, writes: Writes) -> Writes:
        find = self._source.triples
        return {
            (s, p, o, DEFAULT_GRAPH): is_present or any(find(s, p, o))
            for (s, p, o, _), is_present in writes.items()
            if s
        }

    def _create_snapshot(self, backend: OxigraphBackend, kind: str) -> Path:
        directory = self._scratch_directory / f"{kind}-{secrets.token_hex(8)}"
        try:
            backend.engine.backup(directory)
        except OSError as error:
            raise StoreError(f"cannot copy the store: {error}") from error
        return directory
