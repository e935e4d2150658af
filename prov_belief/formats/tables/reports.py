"""Reports tables, which have one entity per row, and tables of verified claims."""

from collections.abc import Callable, Iterator
from decimal import Decimal

import numpy as np
from numpy.typing import NDArray

from prov_belief.formats.tables import cells
from prov_belief.formats.tables.abstentions import clear_abstentions
from prov_belief.formats.tables.claims import ClaimRegistry
from prov_belief.formats.tables.derivations import DerivationResolver, ResolvedReports
from prov_belief.formats.tables.diagnostics import TableDiagnostics
from prov_belief.formats.tables.grades import get_grade_class
from prov_belief.formats.tables.kinds import StatedKinds
from prov_belief.formats.tables.nodes import MINTED_PREFIXES, encode_key, mint_iri
from prov_belief.formats.tables.ratings import parse_rating
from prov_belief.formats.tables.report_iris import ReportNodes, mint_report_iris, reuse_stored_iris
from prov_belief.formats.tables.resolution import resolve_names
from prov_belief.formats.tables.statements import (
    PREDICATE_BY_POLARITY,
    Polarity,
    StatementColumns,
    add_verified_values,
    parse_statements,
)
from prov_belief.formats.tables.supersession import add_supersessions
from prov_belief.formats.tables.table import SheetTable, TableGroup
from prov_belief.formats.tables.times import make_time_literal
from prov_belief.formats.tables.triples import ABSENT, TermColumn, TripleBuffer
from prov_belief.graph.keys import build_index_map, mark_run_starts
from prov_belief.joined_terms import JoinedTerms
from prov_belief.notes import format_names
from prov_belief.quads import Quads
from prov_belief.terms import Term, get_text, make_literal
from prov_belief.vocabulary import URL, dcterms, pb, prov, rdf, rdfs


def _parse_first_hand(text: str) -> Term:
    return parse_rating("first hand", text)[1] or ""


_ANNOTATIONS: dict[str, tuple[Term, Callable[[str], Term]]] = {
    "time": (prov("generatedAtTime"), make_time_literal),
    "reliability": (rdf("type"), get_grade_class),
    "credibility": (rdf("type"), get_grade_class),
    "first hand": (pb("firstHand"), _parse_first_hand),
    "url": (URL, make_literal),
    "quote": (prov("value"), make_literal),
}
"""By column, its predicate and the function that makes an object, or "", from a cell."""


def read_reports(
    report_tables: list[SheetTable],
    verified_tables: list[SheetTable],
    quads: Quads,
    diagnostics: TableDiagnostics,
    close_lists: bool,
    stated_kinds: StatedKinds,
) -> None:
    """Add the reports and the verified claims to ``quads``."""
    for prefix, namespace in MINTED_PREFIXES.items():
        quads.prefixes.setdefault(prefix, namespace)
    buffer = TripleBuffer(quads, diagnostics)
    tables = clear_abstentions(report_tables + verified_tables, diagnostics)
    report_rows = TableGroup(tables[: len(report_tables)])
    rows = TableGroup(tables) if verified_tables else report_rows
    claims = ClaimRegistry(rows, len(report_rows), buffer, stated_kinds)
    statements = parse_statements(rows, len(report_rows), claims, buffer)
    claims.declare_claims(close_lists)
    if len(report_rows):
        _ReportReader(report_rows, claims, statements, buffer).add_reports()
    add_verified_values(rows, len(report_rows), claims, statements, buffer)
    buffer.commit()


class _ReportReader:
    """Builds the triples of ``rows`` by column. All arrays have shape (row count,)."""

    def __init__(
        self,
        rows: TableGroup,
        claims: ClaimRegistry,
        statements: StatementColumns,
        buffer: TripleBuffer,
    ) -> None:
        self._rows, self._claims, self._statements, self._buffer = rows, claims, statements, buffer
        self._claim_indices = claims.indices[: len(rows)]
        has_confidences = any(rows.get_column("confidence").texts)
        self._chances = claims.compute_chances() if has_confidences else np.empty(0)
        claims.questions.clear()  # Frees their memory before the peak.
        self._polarities = statements.polarities[: len(rows)]
        self._sources, self._source_indices = resolve_names(
            rows, "source", buffer, buffer.nodes.possible_sources
        )
        keys = self._sources, self._source_indices, claims.names, self._claim_indices
        iris, self._order = mint_report_iris(rows, *keys)
        self._ranks = build_index_map(self._order, len(rows))
        self._nodes = ReportNodes(iris, self._ranks)
        self._reports = ResolvedReports(rows, self._nodes, *keys)
        self._is_minted = np.ones(len(rows), np.bool_)
        self._is_attributed = np.ones(len(rows), np.bool_)

    def add_reports(self) -> None:
        rows, buffer, statements = self._rows, self._buffer, self._statements
        if not buffer.is_graph_empty:
            reuse_stored_iris(self._nodes, rows, statements, buffer.nodes)
            self._match_entities()
        for source in self._sources:
            if not source.is_matched:
                buffer.add_triple(source.origin, source.node, rdf("type"), prov("Agent"))
                buffer.add_label(source.origin, source.node, source.label)
        ids, confidences = rows.get_column("id"), rows.get_column("confidence")
        has_id = ids.broadcast_values(map(bool, ids.texts)) != 0
        has_confidence = confidences.broadcast_values(map(bool, confidences.texts)) != 0
        has_confidence &= self._polarities <= Polarity.ASSERTS
        is_estimate = has_confidence & ~self._is_minted
        for row in np.flatnonzero(is_estimate).tolist():
            self._add_estimate(row)
        objects = {
            rdfs("label"): self._build_labels(has_id & self._is_minted),
            dcterms("title"): TermColumn(
                list(map(make_literal, ids.texts)),
                np.where(has_id & self._is_minted, ids.codes, ABSENT),
            ),
            prov("wasAttributedTo"): TermColumn(
                [source.node for source in self._sources],
                np.where(self._is_attributed, self._source_indices, ABSENT),
            ),
            pb("confidence"): self._build_confidences(has_confidence & self._is_minted),
        }
        pairs = [*objects.items(), *self._build_annotations()]
        properties = [(TermColumn([predicate]), column) for predicate, column in pairs]
        object_indices = np.where(is_estimate, ABSENT, statements.object_indices[: len(rows)])
        predicates = TermColumn(PREDICATE_BY_POLARITY, self._polarities)
        properties += ((predicates, c) for c in self._claims.select_objects(object_indices))
        origins = list(zip([table.name for table in rows.tables], rows.starts[1:], strict=True))
        subjects = TermColumn(self._nodes.terms, self._ranks)
        buffer.add_columns(origins, subjects, properties)
        resolver = DerivationResolver(self._reports, buffer)
        withdrawn_inputs = add_supersessions(self._reports, statements, resolver, buffer)
        resolver.add_derivations(withdrawn_inputs)
        self._note_missing_values()
        if has_confidence.any():
            self._note_low_confidences(has_confidence)

    def _match_entities(self) -> None:
        """Use an entity of the other input as the report of a row whose id or source names it."""
        nodes, ids = self._buffer.nodes, self._rows.get_column("id")
        is_entity = np.array([source.node in nodes.entities for source in self._sources])
        agents = {source.node for source in self._sources} - nodes.entities
        candidates = nodes.possible_reports - agents
        entity_by_id = {}
        for row, report_id in ids.iter_distinct():
            if report_id and (entity := self._match_id(row, report_id, candidates)):
                entity_by_id[report_id] = entity
        self._is_attributed = ~is_entity[self._source_indices]
        self._is_minted = self._is_attributed.copy()
        self._is_minted[ids.find_rows(entity_by_id.__contains__)] = False
        for row in np.flatnonzero(~self._is_minted).tolist():
            source = self._sources[self._source_indices[row]]
            self._nodes[row] = entity_by_id.get(ids[row], source.node)

    def _match_id(self, row: int, report_id: str, candidates: set[Term]) -> Term | None:
        short_iri = mint_iri("report", encode_key(report_id))
        if short_iri in self._buffer.nodes:
            return short_iri
        return self._buffer.match_cell(self._rows, row, "id", candidates)

    def _build_annotations(self) -> Iterator[tuple[Term, TermColumn]]:
        """Yield the predicate and the objects of each column of a log that any table has."""
        rows = self._rows
        for name, (predicate, make_term) in _ANNOTATIONS.items():
            if any(name in table.columns for table in rows.tables):
                column = rows.get_column(name)
                terms = [text and make_term(text) for text in column.texts]
                indices = column.broadcast_values(i if t else ABSENT for i, t in enumerate(terms))
                yield predicate, TermColumn(terms, indices)
        column = rows.get_column("first hand")
        for row in column.find_rows(lambda text: text and not _parse_first_hand(text)):
            # The model reports the invalid literal, and withholds the results that depend on it.
            location, literal = rows.format_location(row, "first hand"), make_literal(column[row])
            self._buffer.add_triple(location, self._nodes[row], pb("firstHand"), literal)

    def _build_labels(self, has_id: NDArray[np.bool_]) -> TermColumn:
        """Return "SOURCE on CLAIM", or "ID (SOURCE)" for the rows in ``has_id``."""
        # Every name is escaped once, and the halves of the literals are joined per row.
        heads = [make_literal(f"{source.label} on ")[:-1] for source in self._sources]
        tails = [make_literal(claim.label)[1:] for claim in self._claims.names]
        head_indices, tail_indices = self._source_indices, self._claim_indices
        if has_id.any():
            ids = self._rows.get_column("id")
            head_indices = np.where(has_id, len(heads) + ids.codes, head_indices)
            tail_indices = np.where(has_id, len(tails) + self._source_indices, tail_indices)
            heads += [make_literal(text)[:-1] for text in ids.texts]
            tails += [make_literal(f" ({source.label})")[1:] for source in self._sources]
        head_indices, tail_indices = head_indices[self._order], tail_indices[self._order]
        # The reports of one source on one claim are adjacent, and share a label.
        is_new = mark_run_starts(head_indices.astype(np.int64) * len(tails) + tail_indices)
        labels = JoinedTerms((heads, head_indices[is_new]), (tails, tail_indices[is_new]), " on ")
        indices = np.where(self._is_minted, is_new.cumsum()[self._ranks] - 1, ABSENT)
        if self._buffer.nodes.minted_reports:
            get_label = self._buffer.nodes.names.get_label
            indices[[get_label(node) is not None for node in self._nodes]] = ABSENT
        return TermColumn(labels, indices)

    def _build_confidences(self, is_selected: NDArray[np.bool_]) -> TermColumn:
        column = self._rows.get_column("confidence")
        probabilities = list(map(cells.parse_probability, column.texts))
        is_valid = column.broadcast_values(p is not None for p in probabilities) != 0
        for row in np.flatnonzero(is_selected & ~is_valid).tolist():
            self._add_invalid_confidence(row, self._nodes[row], pb("confidence"))
        literals = [cells.make_decimal(probability or Decimal(0)) for probability in probabilities]
        return TermColumn(literals, np.where(is_selected & is_valid, column.codes, ABSENT))

    def _add_invalid_confidence(self, row: int, node: Term, predicate: Term) -> None:
        """Add the cell as text, so that the model reports it and withholds dependent results."""
        literal = make_literal(self._rows.get_column("confidence")[row])
        location = self._rows.format_location(row, "confidence")
        self._buffer.add_triple(location, node, predicate, literal)

    def _add_estimate(self, row: int) -> None:
        """Add ``pb:estimates``, since ``pb:confidence`` would cover all claims of the entity."""
        buffer, origin = self._buffer, self._rows.get_table(row).name
        entity, claim = self._nodes[row], self._statements.get_statement(row)[1]
        keys = encode_key(get_text(entity)), encode_key(get_text(claim))
        estimate = mint_iri("report", *keys, "estimate")
        buffer.add_triple(origin, entity, pb("estimates"), estimate)
        buffer.add_triple(origin, estimate, pb("claim"), claim)
        probability = cells.parse_probability(self._rows.get_column("confidence")[row])
        if probability is None:
            self._add_invalid_confidence(row, estimate, pb("probability"))
            return
        if self._polarities[row] == Polarity.DENIES:
            probability = 1 - probability
        buffer.add_triple(origin, estimate, pb("probability"), cells.make_decimal(probability))

    def _note_missing_values(self) -> None:
        is_missing = self._polarities == Polarity.MISSING
        for table, start in zip(self._rows.tables, self._rows.starts, strict=False):
            if len(numbers := table.row_numbers[is_missing[start : start + len(table)]]):
                listed = format_names(map(str, numbers), len(numbers))
                message = f"{table.name}: rows with no value: {listed}."
                self._buffer.diagnostics.add_note("no-value", message)

    def _note_low_confidences(self, has_confidence: NDArray[np.bool_]) -> None:
        """Note confidences below chance, which are evidence against the reported value."""
        column = self._rows.get_column("confidence")
        parsed = map(cells.parse_probability, column.texts)
        probabilities = np.array([1.0 if p is None else float(p) for p in parsed])[column.codes]
        is_low = has_confidence & (probabilities < self._chances[self._claim_indices])
        if low_count := int(is_low.sum()):
            row = int(is_low.argmax())
            value, claim = self._rows.get_column("value")[row], self._rows.get_column("claim")[row]
            if self._claims.is_question[self._claim_indices[row]]:
                effect = f'against that answer to "{claim}"'
            else:
                direction = "against" if self._polarities[row] == Polarity.ASSERTS else "for"
                effect = f'{direction} the claim "{claim}"'
            others = f" Rows like it: {low_count - 1:,} more." if low_count > 1 else ""
            self._buffer.diagnostics.add_note(
                "low-confidence",
                f'{self._rows.format_location(row, "confidence")}: "{value}, {column[row]}" counts '
                f"{effect}, because a confidence is the probability that the value is right, and "
                f"this one is below chance. For weak support, write 60%.{others}",
            )
