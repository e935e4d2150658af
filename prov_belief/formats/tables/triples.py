"""A buffer for the triples that tables produce."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prov_belief.errors import UsageError
from prov_belief.formats.tables.diagnostics import TableDiagnostics
from prov_belief.formats.tables.nodes import MINTED_NAMESPACE, NodeIndex, encode_key, mint_iri
from prov_belief.formats.tables.table import Indices, SheetTable, TableGroup
from prov_belief.joined_terms import LazyTerms
from prov_belief.names import NameIndex, fold_name
from prov_belief.quads import Quads
from prov_belief.terms import DEFAULT_GRAPH, Term, get_local_name, get_text, make_literal
from prov_belief.vocabulary import owl, rdfs

ABSENT = -1
"""The index, in a ``TermColumn``, of a row that has no term."""

_LABEL = rdfs("label")


class TermColumn(NamedTuple):
    """One term per row: ``terms[indices]``. With a scalar index, all rows have the same term."""

    terms: Sequence[Term]
    indices: Indices | int = 0


Properties = list[tuple[TermColumn, TermColumn]]
"""The predicates and the objects of each property."""
Origins = list[tuple[str, int]]
"""The origin of each run of rows, and the row before which that run stops."""


class TripleBuffer:
    """Holds triples until ``commit``, so that names match only the nodes of other input."""

    def __init__(self, quads: Quads, diagnostics: TableDiagnostics) -> None:
        self.nodes = NodeIndex(quads)
        self.diagnostics = diagnostics
        self._quads = quads
        self.is_graph_empty = not len(quads)
        self._terms_by_origin: defaultdict[str, list[Term]] = defaultdict(list)
        self._batches: list[tuple[Origins, TermColumn, Properties]] = []
        self._ids_by_list: dict[int, Indices] = {}

    def add_triple(self, origin: str, subject: Term, predicate: Term, value: Term) -> None:
        self._terms_by_origin[origin] += (subject, predicate, value, DEFAULT_GRAPH)

    def add_label(self, origin: str, node: Term, label: str) -> None:
        """Label ``node``, unless the other input does."""
        if self.is_graph_empty or self.nodes.names.get_label(node) is None:
            self.add_triple(origin, node, _LABEL, make_literal(label))

    def select_labels(self, nodes: Iterable[Term], labels: Sequence[Term]) -> TermColumn:
        """Return the column of ``labels``, less those of ``nodes`` that the other input labels."""
        indices = np.arange(len(labels))
        if not self.is_graph_empty:
            indices[[self.nodes.names.get_label(node) is not None for node in nodes]] = ABSENT
        return TermColumn(labels, indices)

    def add_text_alias(self, origin: str, literal: Term) -> Term:
        """Return an IRI for an input or author given as ``literal``, which cannot be a subject."""
        node = mint_iri("text", encode_key(get_text(literal)))
        self.add_triple(origin, node, owl("sameAs"), literal)
        self.add_label(origin, node, get_text(literal))
        return node

    def add_columns(self, origins: Origins, subjects: TermColumn, properties: Properties) -> None:
        """Add a triple per row and per (predicate, object) pair whose object is not ``ABSENT``."""
        self._batches.append((origins, subjects, properties))

    def match_cell(
        self, rows: SheetTable | TableGroup, row: int, column: str, *namespaces: set[Term]
    ) -> Term | None:
        """Return the node that a cell names, from the first of ``namespaces`` with a match."""
        name, names = rows.get_column(column)[row], self.nodes.primary_names
        for among in filter(None, namespaces):
            if matches := names.find_matches(name, among):
                try:
                    self.note_inexact_match(name, names.find_node(name, among))
                except UsageError as error:
                    self.diagnostics.add_error(f"{rows.format_location(row, column)}: {error}")
                return matches[0]
        return None

    def format_mismatch(
        self, name: str, names: NameIndex, among: set[Term], is_ambiguous: bool
    ) -> str:
        """Return the message for a ``name`` that matches no node of ``among``, or several."""
        if self.diagnostics.should_suggest:
            try:
                names.find_node(name, among)
            except UsageError as error:
                return str(error)
        return f'"{name}" is the name of {"several nodes" if is_ambiguous else "no node"}.'

    def note_inexact_match(self, name: str, node: Term) -> None:
        """Record a merge if ``name`` equals a name of ``node`` only after folding."""
        local_name = "" if node.startswith(MINTED_NAMESPACE, 1) else get_local_name(node)
        node_names = (self.nodes.names.get_label(node) or "", local_name)
        if name not in node_names:
            key = fold_name(name).rstrip(".? ")
            for node_name in node_names:
                if fold_name(node_name).rstrip(".? ") == key:
                    self.diagnostics.record_merge(node_name, name)
                    return

    def commit(self) -> None:
        for origin, terms in self._terms_by_origin.items():
            self._quads.add_rows(self._quads.intern(terms).reshape(-1, 4), origin)
        for batch in self._batches:
            self._commit_batch(*batch)

    def _commit_batch(self, origins: Origins, subjects: TermColumn, properties: Properties) -> None:
        row_count = origins[-1][1]
        masks = [np.broadcast_to(objects.indices != ABSENT, row_count) for _, objects in properties]
        counts = np.zeros(row_count, np.int8)
        for mask in masks:
            counts += mask
        # The triples of one subject are adjacent, which keeps Turtle output compact.
        offsets = np.append(0, counts.cumsum(dtype=np.int64))
        block = np.empty((offsets[-1], 4), np.int32)
        block[:, 0] = self._intern_column(subjects, counts > 0).repeat(counts[counts > 0])
        block[:, 3] = self._quads.intern([DEFAULT_GRAPH])
        cursors = offsets[:-1].copy()
        for mask, columns in zip(masks, properties, strict=True):
            if mask.any():
                rows = cursors[mask]
                block[rows, 1], block[rows, 2] = (self._intern_column(c, mask) for c in columns)
                cursors += mask
        start = 0
        for origin, stop in origins:
            self._quads.add_rows(block[offsets[start] : offsets[stop]], origin)
            start = stop

    def _intern_column(self, column: TermColumn, is_selected: NDArray[np.bool_]) -> Indices:
        """Return the term ids of the selected rows of ``column``, interning no other term."""
        terms, indices = column
        if isinstance(indices, int):
            return self._quads.intern([terms[indices]])
        # The batches keep every list alive, so its identity is unique.
        term_ids = self._ids_by_list.setdefault(id(terms), np.full(len(terms), ABSENT, np.int32))
        is_new = np.zeros(len(terms), np.bool_)
        is_new[indices := indices[is_selected]] = True
        is_new &= term_ids == ABSENT
        if not isinstance(terms, LazyTerms):
            new_terms = terms if is_new.all() else list(compress(terms, is_new.tobytes()))
            term_ids[is_new] = self._quads.intern_distinct(new_terms)
        elif is_new.all():
            term_ids[:] = self._quads.intern_joined(terms)
        else:
            term_ids[is_new] = self._quads.intern_distinct(terms.build_terms(is_new.nonzero()[0]))
        return term_ids[indices]
