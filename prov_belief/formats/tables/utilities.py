"""Utilities tables: the utility of an action if a claim is true, and if it is false."""

from prov_belief.errors import UsageError
from prov_belief.formats.tables import cells
from prov_belief.formats.tables.diagnostics import TableDiagnostics
from prov_belief.formats.tables.nodes import encode_key, make_name_key, mint_iri
from prov_belief.formats.tables.table import SheetTable
from prov_belief.formats.tables.triples import TripleBuffer
from prov_belief.quads import Quads
from prov_belief.terms import Term
from prov_belief.vocabulary import pb

_PROPERTY_BY_COLUMN = {"if true": pb("ifTrue"), "if false": pb("ifFalse")}


def read_utilities(tables: list[SheetTable], quads: Quads, diagnostics: TableDiagnostics) -> None:
    """Add the actions to ``quads``, which holds every claim that they may name.

    Skipping a row could change the best action, so every error is fatal.
    """
    buffer = TripleBuffer(quads, diagnostics)
    reader = _UtilitiesReader(buffer)
    for table in tables:
        required_columns = ["action", "claim", "if true"]
        if any(table.get_column("decision").texts):
            required_columns.append("decision")
        for row in range(len(table)):
            if empty_columns := [
                name for name in required_columns if not table.get_cell(row, name)
            ]:
                location = table.format_location(row, empty_columns[0])
                diagnostics.add_error(f"{location}: this cell is empty.")
            else:
                reader.read_row(table, row)
    buffer.commit()


class _UtilitiesReader:
    def __init__(self, buffer: TripleBuffer) -> None:
        self._buffer = buffer
        self._label_by_node: dict[Term, str] = {}
        decision_actions = buffer.nodes.list_pairs(pb("action"))
        action_outcomes = buffer.nodes.list_pairs(pb("outcome"))
        self._declared_nodes = {
            "decision": {decision for decision, _ in decision_actions},
            "action": {action for _, action in decision_actions} | dict(action_outcomes).keys(),
        }

    def read_row(self, table: SheetTable, row: int) -> None:
        add_triple, decision_name = self._buffer.add_triple, table.get_cell(row, "decision")
        action = self._resolve_node(table, row, "action", scope=decision_name)
        if decision_name:
            add_triple(table.name, self._resolve_node(table, row, "decision"), pb("action"), action)
        if claim := self._resolve_claim(table, row):
            outcome = mint_iri("outcome", encode_key(action), encode_key(claim))
            add_triple(table.name, action, pb("outcome"), outcome)
            add_triple(table.name, outcome, pb("claim"), claim)
            self._add_utilities(table, row, outcome)

    def _resolve_node(self, table: SheetTable, row: int, kind: str, scope: str = "") -> Term:
        """Return a declared node, or mint one in ``scope``: two decisions may both have "wait"."""
        if node := self._buffer.match_cell(table, row, kind, self._declared_nodes[kind]):
            return node
        name = table.get_cell(row, kind)
        keys = map(make_name_key, (scope, name) if scope else (name,))
        node = self._buffer.nodes.parse_iri(name) or mint_iri(kind, *keys)
        if node not in self._label_by_node:
            self._buffer.add_label(table.name, node, name)
        self._buffer.diagnostics.record_merge(self._label_by_node.setdefault(node, name), name)
        return node

    def _resolve_claim(self, table: SheetTable, row: int) -> Term | None:
        nodes, name = self._buffer.nodes, table.get_cell(row, "claim")
        try:
            matches = nodes.find_nodes(name, nodes.claims)
            # Any other number of matches gets the index's own error.
            is_unique = len(matches) == 1
            claim = matches[0] if is_unique else nodes.primary_names.find_node(name, nodes.claims)
        except UsageError as error:
            is_other = nodes.names.find_matches(name) and not nodes.names.find_matches(
                name, nodes.claims
            )
            message = f'"{name}" is no claim.' if is_other else error
            self._buffer.diagnostics.add_error(f"{table.format_location(row, 'claim')}: {message}")
            return None
        self._buffer.note_inexact_match(name, claim)
        return claim

    def _add_utilities(self, table: SheetTable, row: int, outcome: Term) -> None:
        for column, predicate in _PROPERTY_BY_COLUMN.items():
            if not (text := table.get_cell(row, column)):
                continue
            if (amount := cells.parse_amount(text)) is None:
                self._buffer.diagnostics.add_error(
                    f'{table.format_location(row, column)}: "{text}" is not clear as a number. '
                    "Write it like -1500 or 2.5, with no unit and no mark for thousands."
                )
            else:
                self._buffer.add_triple(table.name, outcome, predicate, cells.make_decimal(amount))
