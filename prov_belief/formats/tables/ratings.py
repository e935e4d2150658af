"""Ratings tables, which have one node per row and one rating per column."""

import re
from collections.abc import Iterator
from dataclasses import replace

from prov_belief.formats.tables import cells
from prov_belief.formats.tables.diagnostics import TableDiagnostics
from prov_belief.formats.tables.grades import EXPECTED_GRADES, get_grade_class
from prov_belief.formats.tables.log_columns import read_grades
from prov_belief.formats.tables.resolution import format_ambiguous_fact
from prov_belief.formats.tables.table import SheetTable
from prov_belief.formats.tables.times import parse_duration
from prov_belief.formats.tables.titles import (
    KEY_COLUMNS,
    PROPERTY_BY_COLUMN,
    RATING_COLUMNS,
)
from prov_belief.formats.tables.triples import TripleBuffer
from prov_belief.names import NameIndex
from prov_belief.notes import format_names
from prov_belief.quads import Quads
from prov_belief.terms import Term, is_literal, make_boolean, make_literal
from prov_belief.vocabulary import (
    COMBINING_RULES,
    GRADE_CLASSES,
    INPUT_PROPERTIES,
    ValueType,
    pb,
    prov,
    rdf,
    xsd,
)

_RULE_BY_NAME = {rule.casefold(): pb(rule) for rule in COMBINING_RULES}
_AT_LEAST = re.compile(r"at ?least ?(\d+)")
_MAX_INPUT_COUNT = 10**9
_CLAIM_COLUMNS = ("prior", "verified", "half life", "noise")
# On a claim, these say how it follows from its causes.
_SHARED_COLUMNS = ("sensitivity", "specificity", "accuracy", "combine", "at least", "cost")
# A node may belong to these classes without a triple that says so.
_PROV_CLASSES = ("Entity", "Activity", "Agent", "Plan", "Person", "Organization", "SoftwareAgent")
_PB_CLASSES = ("Source", "Process", "Claim", "Question", "Quantity", *GRADE_CLASSES)
_CLASS_BY_NAME = {
    spelling.casefold(): term
    for prefix, make, names in (("pb", pb, _PB_CLASSES), ("prov", prov, _PROV_CLASSES))
    for name in names
    for term in [make(name)]
    for spelling in (f"{prefix}:{name}", term, term[1:-1])
} | {f"{name[:-1]} {name[-1]}".casefold(): pb(name) for name in GRADE_CLASSES}


def read_ratings(tables: list[SheetTable], quads: Quads, diagnostics: TableDiagnostics) -> None:
    """Add the ratings to ``quads``."""
    buffer = TripleBuffer(quads, diagnostics)
    reader = _RatingsReader(buffer)
    for table in tables:
        reader.read_table(table)
    buffer.commit()


class _RatingsReader:
    def __init__(self, buffer: TripleBuffer) -> None:
        self._buffer = buffer
        self._nodes = buffer.nodes
        self._value_by_rating: dict[tuple[Term, Term], Term] = {}

    def read_table(self, table: SheetTable) -> None:
        key = next(column for column in KEY_COLUMNS if column in table.columns)
        table = self._normalize_grades(table)
        columns = [c for c in RATING_COLUMNS if c in table.columns and c != "same as"]
        unused_names = []
        for row, name in enumerate(table.columns[key]):
            if value := table.get_cell(row, "value"):
                name = f"{name} = {value}"
            for column in columns:
                if not table.get_cell(row, column):
                    continue
                matches = self._match_name(name, key, column)
                if len(matches) == 1:
                    self._add_rating(table, row, column, matches[0])
                    continue
                is_register = key == "source" and not matches
                if is_register and self._nodes.is_new_name(name, include_claims=False):
                    unused_names.append(f'"{name}"')
                else:
                    message = self._format_mismatch(name, key, column, is_ambiguous=bool(matches))
                    location = table.format_location(row, key)
                    is_pending = not matches and self._nodes.is_new_name(name)
                    self._buffer.diagnostics.add_mismatch(
                        f"{location}: {message}", is_pending=is_pending
                    )
                break
        if unused_names:
            names = format_names(unused_names, len(unused_names))
            message = (
                f"{table.name}: ratings have no effect on sources that have not reported: {names}."
            )
            self._buffer.diagnostics.add_note("unused-rating", message)

    def _normalize_grades(self, table: SheetTable) -> SheetTable:
        if table.columns.keys().isdisjoint(EXPECTED_GRADES):
            return table
        diagnostics = self._buffer.diagnostics
        columns = {n: c for n, c in table.columns.items() if n not in EXPECTED_GRADES}
        # With no other rating, the grades cannot be a column of the user's.
        is_required = columns.keys().isdisjoint(RATING_COLUMNS)
        columns |= read_grades(table, diagnostics, is_required=is_required)
        title = table.titles.get("reliability") or table.titles["credibility"]
        titles = dict.fromkeys(EXPECTED_GRADES, title) | table.titles
        return replace(table, columns=columns, titles=titles)

    def _add_grade(self, table: SheetTable, row: int, column: str, node: Term) -> None:
        code, diagnostics = table.get_cell(row, column), self._buffer.diagnostics
        location = table.format_location(row, column)
        if node in _CLASS_BY_NAME.values():
            diagnostics.add_error(f'{location}: a class takes no grade. Give it an "accuracy".')
        elif (other := self._value_by_rating.setdefault((node, column), code)) != code:
            name = self._nodes.names.get_display_name(node)
            grades = f"{other.upper()} and {code.upper()}"
            diagnostics.add_error(f'{location}: "{name}" has two grades, {grades}. Keep one.')
        self._buffer.add_triple(table.name, node, rdf("type"), get_grade_class(code))

    def _add_rating(self, table: SheetTable, row: int, column: str, node: Term) -> None:
        """Add a cell's rating. An invalid or conflicting one has the cell as its origin."""
        if is_literal(node):
            node = self._buffer.add_text_alias(table.name, node)
        if column in EXPECTED_GRADES:
            self._add_grade(table, row, column, node)
            return
        text = table.get_cell(row, column)
        predicate, value = parse_rating(column, text)
        is_valid = value and self._value_by_rating.setdefault((node, predicate), value) == value
        origin = table.name if is_valid else table.format_location(row, column)
        self._buffer.add_triple(origin, node, predicate, value or make_literal(text))

    def _match_name(self, name: str, key: str, column: str) -> list[Term]:
        if rated_class := _CLASS_BY_NAME.get(name.casefold()):
            return [rated_class]
        for names, among in self._iter_namespaces(key, column):
            if matches := self._nodes.find_nodes(name, among, names):
                self._buffer.note_inexact_match(name, matches[0])
                return matches
        if key != "claim" and column not in _CLAIM_COLUMNS and self._nodes.is_text_node(name):
            return [make_literal(name)]
        return self._nodes.find_facts(name) if key == "claim" or column in _CLAIM_COLUMNS else []

    def _iter_namespaces(self, key: str, column: str) -> Iterator[tuple[NameIndex, set[Term]]]:
        """Yield the sets of nodes that a rating in ``column`` may belong to, by precedence."""
        nodes = self._nodes
        if key == "claim" or column in _CLAIM_COLUMNS:
            yield nodes.primary_names, nodes.claims
            yield nodes.primary_names, nodes.possible_claims
            return
        yield nodes.primary_names, nodes.ratable_nodes
        yield nodes.names, nodes.minted_reports
        if column in _SHARED_COLUMNS:
            yield nodes.primary_names, nodes.claims

    def _format_mismatch(self, name: str, key: str, column: str, is_ambiguous: bool) -> str:
        if not name:
            return f'this cell is empty, so the "{column}" of its row belongs to nothing.'
        if is_ambiguous and len(facts := self._nodes.find_facts(name)) > 1:
            return format_ambiguous_fact(name, len(facts))
        namespaces = list(self._iter_namespaces(key, column))
        if not is_ambiguous and self._nodes.names.find_matches(name):
            role = "no claim" if namespaces[0][1] is self._nodes.claims else "a claim"
            return f'"{name}" is {role}, so it takes no "{column}".'
        names, among = next((n for n in namespaces if n[0].find_matches(name, n[1])), namespaces[0])
        return self._buffer.format_mismatch(name, names, among, is_ambiguous)


def parse_rating(column: str, text: str) -> tuple[Term, Term | None]:
    """Return the property that a cell sets, and its value or None if ``text`` is invalid."""
    if column == "half life":
        return pb("halfLife"), parse_duration(text)
    name = PROPERTY_BY_COLUMN.get(column, column)
    predicate, value_type = pb(name), INPUT_PROPERTIES[name].value_type
    if value_type is ValueType.BOOLEAN_OR_PROBABILITY:
        is_boolean = cells.parse_boolean(text) is not None
        value_type = ValueType.BOOLEAN if is_boolean else ValueType.PROBABILITY
    if value_type is ValueType.PROBABILITY:
        probability = cells.parse_probability(text)
        return predicate, None if probability is None else cells.make_decimal(probability)
    if value_type is ValueType.BOOLEAN:
        boolean = cells.parse_boolean(text)
        return predicate, None if boolean is None else make_boolean(boolean)
    if value_type in (ValueType.NUMBER, ValueType.POSITIVE_NUMBER):
        amount = cells.parse_amount(text)
        if amount is None or (amount < 0 and name == "cost"):
            return predicate, None
        return predicate, cells.make_decimal(amount)
    if value_type is ValueType.COUNT:
        count = cells.parse_number(text)
        is_count = count is not None and 0 < count < _MAX_INPUT_COUNT and count % 1 == 0
        return predicate, make_literal(f"{count:.0f}", xsd("integer")) if is_count else None
    rule = text.casefold().removeprefix("pb:")
    if at_least := _AT_LEAST.fullmatch(rule):
        return parse_rating("at least", at_least[1])
    return predicate, _RULE_BY_NAME.get(rule)
