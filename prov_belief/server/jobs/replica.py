"""A worker's private replica of the store."""

import os
import shutil
from itertools import chain
from pathlib import Path
from typing import cast

import numpy as np
import pyoxigraph as ox

from prov_belief.assessment import mark_result_rows
from prov_belief.errors import StoreError
from prov_belief.formats.rdf import from_oxigraph_quads
from prov_belief.graph.arrays import BoolArray
from prov_belief.graph.keys import factorize
from prov_belief.instants import Instant
from prov_belief.quads import Quads, select_rows
from prov_belief.server.snapshot_log import PendingChanges
from prov_belief.stores.oxigraph import OxigraphBackend
from prov_belief.stores.subgraphs import StoreSummary
from prov_belief.terms import DEFAULT_GRAPH
from prov_belief.vocabulary import RESULT_PROPERTIES, pb


class StoreReplica:
    """Data and results, with the union of all graphs in the default graph."""

    backend: OxigraphBackend
    metadata: StoreSummary

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def apply_changes(self, changes: PendingChanges) -> None:
        try:
            for writes, metadata, snapshot in changes:
                if snapshot:
                    self._restore_snapshot(snapshot)
                if metadata is not None:
                    self.metadata = metadata
                self.backend.apply(writes)
        except (OSError, StoreError) as error:
            # A replica that has missed a write must never answer.
            raise SystemExit(f"error: cannot copy the store: {error}") from error

    def read_input_quads(self, as_of: Instant | None) -> Quads:
        """Return the stored quads without their results, with the cut-off ``as_of``."""
        # Results are most of a store, and decoding a quad costs far more than scanning it.
        engine, results = self.backend.engine, set(map(pb, RESULT_PROPERTIES))
        solutions = cast(ox.QuerySolutions, engine.query("SELECT DISTINCT ?p { ?s ?p ?o }"))
        predicates = [solution[0] for solution in solutions if str(solution[0]) not in results]
        stored = from_oxigraph_quads(
            chain.from_iterable(engine.quads_for_pattern(None, p, None) for p in predicates)
        )
        quads = select_rows(stored, ~(mark_result_rows(stored) | _mark_union_rows(stored)))
        quads.prefixes, quads.notes = dict(self.metadata.prefixes), list(self.metadata.reader_notes)
        quads.as_of = as_of
        return quads

    def _restore_snapshot(self, snapshot: Path) -> None:
        if self._directory.exists():
            self.backend.close()
            shutil.rmtree(self._directory)
        self._directory.mkdir()
        for file in snapshot.iterdir():
            # RocksDB never changes a table file, so all replicas can share it.
            (os.link if file.suffix == ".sst" else shutil.copyfile)(
                file, self._directory / file.name
            )
        self.backend = OxigraphBackend(self._directory)


def _mark_union_rows(quads: Quads) -> BoolArray:
    """Return whether each row is the default graph's copy of a triple in a named graph.

    A retraction has the time of its named graph, which such a copy lacks.
    """
    is_default: BoolArray = quads.rows[:, 3] == quads.get_id(DEFAULT_GRAPH)
    if is_default.all():
        return ~is_default
    triples = factorize(*quads.rows[:, :3].T.astype(np.int64))[0]
    return is_default & np.isin(triples, triples[~is_default])
