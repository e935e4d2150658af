"""Tables of learned ratings, which have one estimate per row: writing and reading back."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from prov_belief.errors import UsageError
from prov_belief.formats.identifiers import has_scheme, is_valid_iri
from prov_belief.formats.tables import cells
from prov_belief.formats.tables.canonical_forms import make_answer_key
from prov_belief.formats.tables.diagnostics import TableDiagnostics
from prov_belief.formats.tables.nodes import encode_key, mint_iri
from prov_belief.formats.tables.table import SheetTable
from prov_belief.formats.tables.titles import normalize_title
from prov_belief.formats.tables.triples import TripleBuffer
from prov_belief.formats.tables.writing import write_table
from prov_belief.names import fold_name
from prov_belief.quads import Quads
from prov_belief.terms import (
    Term,
    Triple,
    get_text,
    is_literal,
    make_boolean,
    make_iri,
    make_literal,
)
from prov_belief.vocabulary import (
    CLASS_PROPERTIES,
    CONFUSION_PROPERTIES,
    INPUT_PROPERTIES,
    RATING_PROPERTIES,
    ValueType,
    pb,
    rdf,
)

_ESTIMATE_FIELDS = (
    *("node", "label", "kind", "property", "value", "lower", "upper", "count"),
    *("actual", "reported"),
)
LEARNED_HEADER = (*_ESTIMATE_FIELDS, "when", "applies_to")

_AMOUNT_TYPES = ValueType.NUMBER, ValueType.POSITIVE_NUMBER
_SCALAR_PROPERTIES = tuple(
    name
    for name in (*RATING_PROPERTIES, *CLASS_PROPERTIES)
    if INPUT_PROPERTIES[name].value_type
    in (ValueType.PROBABILITY, ValueType.BOOLEAN_OR_PROBABILITY, *_AMOUNT_TYPES)
)
_LABEL_PAIR = {"actual": pb("actual"), "reported": pb("reported")}
# For a property whose value is a table, the columns that identify a cell, with their predicates.
_KEYS_BY_PROPERTY: dict[str, dict[str, Term]] = {
    "answerRate": {"actual": rdf("value")},
    **dict.fromkeys(CONFUSION_PROPERTIES, _LABEL_PAIR),
    "row": {},
}
_PROPERTY_BY_KEY = {name.lower(): name for name in (*_SCALAR_PROPERTIES, *_KEYS_BY_PROPERTY)}
_NO_SUBJECTS = "-"
_FLAGS = {"perRun": "per run", "correlated": "correlated"}
"""The text under "when" that stands for each of these properties, as true, beside a value."""
_FLAG_BY_PROPERTY = {
    "faultRate": "perRun",
    **dict.fromkeys(("accuracy", "sensitivity", "specificity"), "correlated"),
}


def iter_learned_rows(
    estimates: Iterable[Any], triples: Sequence[Triple]
) -> Iterator[list[object]]:
    """Yield a row under ``LEARNED_HEADER`` for every estimate.

    Args:
        estimates: ``Learning.estimates``.
        triples: ``Learning.triples()``, which has one ``pb:learnedBy`` record per estimate, in the
            same order. It tells which ratings are written on other subjects than their node.
    """
    subjects_by_record: dict[Term, list[str]] = {
        s: [] for s, p, _ in triples if p == pb("learnedBy")
    }
    for subject, _, value in triples:
        if value in subjects_by_record:
            subjects_by_record[value].append(get_text(subject))
    flagged = {name: {get_text(s) for s, p, _ in triples if p == pb(name)} for name in _FLAGS}
    for estimate, subjects in zip(estimates, subjects_by_record.values(), strict=True):
        applies_to = "" if subjects == [estimate.node] else " ".join(subjects) or _NO_SUBJECTS
        values = [getattr(estimate, field) for field in _ESTIMATE_FIELDS]
        when, flag = " ".join(estimate.when or ()), _FLAG_BY_PROPERTY.get(estimate.property)
        if flag and not flagged[flag].isdisjoint(subjects):
            when = _FLAGS[flag]
        yield [*values, when, applies_to]


def write_learned_ratings(
    path: str | os.PathLike[str], estimates: Iterable[Any], triples: Sequence[Triple]
) -> None:
    """Write the rows of ``iter_learned_rows`` to ``path``, as ``write_table`` does."""
    write_table(path, LEARNED_HEADER, list(iter_learned_rows(estimates, triples)))


def read_learned_ratings(
    tables: list[SheetTable], quads: Quads, diagnostics: TableDiagnostics
) -> None:
    """Add the triples that the same ratings have in an RDF file, but for ``pb:learnedBy``."""
    buffer = TripleBuffer(quads, diagnostics)
    reader = _LearnedRatingsReader(buffer)
    for table in tables:
        for row in range(len(table)):
            try:
                reader.read_row(table, row)
            except _CellError as error:
                column, message = error.args
                column = column if column in table.columns else "property"
                diagnostics.add_error(f"{table.format_location(row, column)}: {message}")
    buffer.commit()


class _CellError(Exception):
    """An invalid cell. The arguments are its column and the message."""


class _LearnedRatingsReader:
    def __init__(self, buffer: TripleBuffer) -> None:
        self._buffer = buffer

    def read_row(self, table: SheetTable, row: int) -> None:
        text = table.get_cell(row, "property")
        if not (name := _PROPERTY_BY_KEY.get(normalize_title(text))):
            choices = ", ".join(_PROPERTY_BY_KEY.values())
            raise _CellError("property", f'the property must be one of {choices}, got "{text}".')
        text = table.get_cell(row, "value")
        is_amount = INPUT_PROPERTIES[name].value_type in _AMOUNT_TYPES
        if (amount := (cells.parse_number if is_amount else cells.parse_probability)(text)) is None:
            expected = "a number" if is_amount else "between 0 and 1"
            raise _CellError("value", f'pb:{name} must be {expected}, got "{text}".')
        value = cells.make_decimal(amount)
        node = self._resolve_node(table.get_cell(row, "node"), "node")
        details = self._read_keys(table, row, name)
        subjects = [node]
        if applies_to := table.get_cell(row, "applies to"):
            names = [] if applies_to == _NO_SUBJECTS else applies_to.split()
            subjects = [self._resolve_node(text, "applies to") for text in names]
        # One node can have several estimates of a property, which apply to different subjects.
        keys = [min(subjects, default=node), name, *(key for _, key in details), value]
        record = mint_iri("learned", *(encode_key(get_text(key)) for key in keys))
        if name in _KEYS_BY_PROPERTY:
            links = [(pb(name), record)]
            details.append((pb("probability"), value))
        else:
            links = [(pb(name), value), (pb("learned"), record)]
            details.append((pb("property"), pb(name)))
        if (flag := _FLAG_BY_PROPERTY.get(name)) and (text := table.get_cell(row, "when")):
            if normalize_title(text) != normalize_title(_FLAGS[flag]):
                message = f'pb:{name} takes "{_FLAGS[flag]}" or nothing, got "{text}".'
                raise _CellError("when", message)
            links.append((pb(flag), make_boolean(True)))
        for column in ("lower", "upper", "count"):
            if (number := cells.parse_number(table.get_cell(row, column))) is not None:
                details.append((pb(column), cells.make_decimal(number)))
        for subject in subjects:
            for link in links:
                self._buffer.add_triple(table.name, subject, *link)
        for detail in details:
            self._buffer.add_triple(table.name, record, *detail)

    def _read_keys(self, table: SheetTable, row: int, name: str) -> list[tuple[Term, Term]]:
        """Return the predicates and objects that identify a cell of the table ``pb:name``."""
        if name == "row":
            inputs = sorted(table.get_cell(row, "when").split())
            return [(pb("when"), self._resolve_node(text, "when")) for text in inputs]
        keys = []
        for column, predicate in _KEYS_BY_PROPERTY.get(name, {}).items():
            if not (text := table.get_cell(row, column)):
                raise _CellError(column, f'pb:{name} needs a label in the column "{column}".')
            keys.append((predicate, self._resolve_label(text)))
        return keys

    def _resolve_node(self, name: str, column: str) -> Term:
        """Return the node that ``name`` matches, or the IRI of a source absent from this data."""
        nodes = self._buffer.nodes
        if make_iri(name) in nodes:
            return make_iri(name)
        try:
            return nodes.parse_iri(name) or nodes.primary_names.find_node(name)
        except UsageError as error:
            if has_scheme(name) and is_valid_iri(name):
                return make_iri(name)
            raise _CellError(column, str(error)) from error

    @cached_property
    def _labels_by_key(self) -> dict[str, list[Term]]:
        labels_by_key = defaultdict(list)
        for label in sorted({value for _, value in self._buffer.nodes.list_pairs(rdf("value"))}):
            labels_by_key[make_answer_key(get_text(label))].append(label)
        return labels_by_key

    def _resolve_label(self, text: str) -> Term:
        """Return the data's spelling of a label, which a spreadsheet may have reformatted."""
        labels = self._labels_by_key.get(make_answer_key(text), [])
        literals = (label for label in labels if is_literal(label))
        if any(fold_name(get_text(label)) == fold_name(text) for label in literals):
            return make_literal(text)
        return labels[0] if labels else make_literal(text)
