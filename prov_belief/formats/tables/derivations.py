"""The "derived from" column of reports tables, and the lookup of reports by id."""

from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prov_belief.formats.tables import cells
from prov_belief.formats.tables.nodes import make_name_key, mint_iri
from prov_belief.formats.tables.resolution import ResolvedName, make_node_key
from prov_belief.formats.tables.table import Indices, SheetTable, TableGroup
from prov_belief.formats.tables.times import is_later, make_time_literal
from prov_belief.formats.tables.triples import TripleBuffer
from prov_belief.names import TypoIndex, suggest_names
from prov_belief.terms import Term, get_text
from prov_belief.vocabulary import pb, prov

_COLUMN = "derived from"
_DERIVED_FROM = prov("wasDerivedFrom")
_MIN_SUGGESTION_SIMILARITY = 0.5


@dataclass(frozen=True)
class ResolvedReports:
    """The resolved rows of all reports tables.

    Attributes:
        nodes: The report of every row: a minted IRI, or an entity of the other input.
        source_indices: Shape (row count,). Indices into ``sources``.
        claim_indices: Shape (row count,). Indices into ``claims``.
    """

    rows: TableGroup
    nodes: Sequence[Term]
    sources: list[ResolvedName]
    source_indices: Indices
    claims: list[ResolvedName]
    claim_indices: Indices


class DerivationResolver:
    def __init__(self, reports: ResolvedReports, buffer: TripleBuffer) -> None:
        self._reports = reports
        self._rows = reports.rows
        self._buffer = buffer
        # The timestamp and table of the earliest row that derives from each.
        self._unseen_reports: dict[Term, tuple[str, str]] = {}
        self._column = reports.rows.get_column(_COLUMN)
        self._derived_rows = self._column.find_rows(
            lambda text: text and not cells.is_missing_marker(text)
        )

    def add_derivations(self, excluded_pairs: Container[tuple[Term, Term]]) -> None:
        """Add ``prov:wasDerivedFrom``, except between the reports and inputs ``excluded_pairs``."""
        for row in self._derived_rows:
            text, node = self._column[row], self._reports.nodes[row]
            inputs = self._find_inputs(row, text)
            for name in [] if inputs else cells.split_names(text):
                if not (named_inputs := self._find_inputs(row, name)):
                    self.reject_unknown_name(row, _COLUMN, name)
                inputs += named_inputs
            for entity in inputs:
                if entity != node and (node, entity) not in excluded_pairs:
                    origin = self._rows.get_table(row).name
                    self._buffer.add_triple(origin, node, _DERIVED_FROM, entity)
        for node, (time, origin) in self._unseen_reports.items():
            if time:
                literal = make_time_literal(time)
                self._buffer.add_triple(origin, node, prov("generatedAtTime"), literal)

    def find_rows_by_id(self, row: int, column: str, name: str) -> list[int]:
        """Return the rows with the id ``name``, preferring the table and the claim of ``row``."""
        key, reports = cells.normalize_cell(name), self._reports
        for table in (self._rows.get_table(row), None):
            for claim_index in (reports.claim_indices.item(row), None):
                if matches := self._rows_by_id.get((key, table, claim_index)):
                    if len(set(map(reports.source_indices.item, matches))) > 1:
                        self._buffer.diagnostics.add_error(
                            f"{self._rows.format_location(row, column)}: "
                            f'several sources have a report with the id "{name}".'
                        )
                    return matches
        return []

    @cached_property
    def _rows_by_id(self) -> dict[tuple[str, SheetTable | None, int | None], list[int]]:
        """The rows by id, table and claim index, where None stands for any table or claim."""
        referenced_ids = {
            cells.normalize_cell(name)
            for column in (_COLUMN, "supersedes", "superseded by")
            for text in self._rows.get_column(column).texts
            for name in (text, *cells.split_names(text))
        } - {""}
        ids, index = self._rows.get_column("id").map_texts(cells.normalize_cell), defaultdict(list)
        for row in ids.find_rows(referenced_ids.__contains__):
            for table in (self._rows.get_table(row), None):
                for claim_index in (self._reports.claim_indices.item(row), None):
                    index[ids[row], table, claim_index].append(row)
        return index

    @cached_property
    def _rows_by_source_and_claim(self) -> defaultdict[tuple[Term, int], list[int]]:
        reports, index = self._reports, defaultdict(list)
        is_needed = np.isin(reports.claim_indices, reports.claim_indices[self._derived_rows])
        for row in np.flatnonzero(is_needed).tolist():
            source = reports.sources[reports.source_indices.item(row)]
            index[source.node, reports.claim_indices.item(row)].append(row)
        return index

    @cached_property
    def _source_by_key(self) -> dict[str, ResolvedName]:
        reports = self._reports
        return {
            make_name_key(cells.normalize_cell(name)): reports.sources[reports.source_indices[row]]
            for row, name in self._rows.get_column("source").iter_distinct()
        }

    def _find_inputs(self, row: int, name: str) -> list[Term]:
        """Return the entities that ``name`` refers to in ``row``: by id, or else by source."""
        key, reports, nodes = cells.normalize_cell(name), self._reports, self._buffer.nodes
        if matches := self.find_rows_by_id(row, _COLUMN, name):
            return [reports.nodes[match] for match in matches]
        if source := self._source_by_key.get(make_name_key(key)):
            self._buffer.diagnostics.record_merge(source.label, name)
            return self._find_source_reports(row, source.node, source.label)
        if len(sources := nodes.primary_names.find_matches(name, nodes.possible_sources)) == 1:
            self._buffer.note_inexact_match(name, sources[0])
            return self._find_source_reports(row, sources[0], name)
        return []

    def _find_source_reports(self, row: int, source: Term, label: str) -> list[Term]:
        """Return the reports of ``source`` on the claim of ``row`` until its time, or mint one."""
        buffer = self._buffer
        if source in buffer.nodes.possible_sources and source in buffer.nodes.entities:
            return [source]
        claim_index = self._reports.claim_indices.item(row)
        times = self._rows.get_column("time")
        rows, time = self._rows_by_source_and_claim[source, claim_index], times[row]
        if reports := [self._reports.nodes[r] for r in rows if not is_later(times[r], time)]:
            return reports
        claim, origin = self._reports.claims[claim_index], self._rows.get_table(row).name
        node = mint_iri("report", make_node_key(source, "source"), claim.key)
        if node not in self._unseen_reports:
            buffer.add_triple(origin, node, prov("wasAttributedTo"), source)
            buffer.add_triple(origin, node, pb("about"), claim.node)
            buffer.add_label(origin, node, f"{label} on {claim.label}")
        first_use = time, origin
        self._unseen_reports[node] = min(first_use, self._unseen_reports.get(node, first_use))
        return [node]

    def reject_unknown_name(self, row: int, column: str, name: str) -> None:
        """Reject ``name``, since reading a typo as a new source would add false evidence."""
        hint = ""
        if self._buffer.diagnostics.should_suggest:
            keys = ("source", "id") if column == _COLUMN else ("id",)
            names = [text for key in keys for text in self._rows.get_column(key).texts]
            for text in suggest_names(
                name, names, limit=1, min_similarity=_MIN_SUGGESTION_SIMILARITY
            ):
                hint = f' Did you mean "{text}"?'
        if "id" not in self._rows.get_table(row).columns:
            hint += ' If a column holds the names of reports, give it the title "id".'
        message = (
            f'no report or source is named "{name}".{hint} '
            "If what it reported is not known, give it a row with an empty value."
            if column == _COLUMN
            else f'no report has the id "{name}".{hint} '
            'If the column is only for you, name it "note".'
        )
        self._buffer.diagnostics.add_unresolved_name(
            f"{self._rows.format_location(row, column)}: {message}",
            get_text(self._reports.nodes[row]),
            is_pending=not self._typo_index.find_intended_names(name),
        )

    @cached_property
    def _typo_index(self) -> TypoIndex:
        return TypoIndex(
            text for key in ("source", "id") for text in self._rows.get_column(key).texts
        )
