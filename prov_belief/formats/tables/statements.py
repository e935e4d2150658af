"""The statement of every row: which claim or answer it asserts, denies or verifies."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from prov_belief.formats.tables import cells
from prov_belief.formats.tables.claims import ClaimRegistry
from prov_belief.formats.tables.quantities import read_quantities
from prov_belief.formats.tables.table import Indices, TableGroup
from prov_belief.formats.tables.triples import ABSENT, TripleBuffer
from prov_belief.formats.tables.values import interpret_values
from prov_belief.notes import format_names
from prov_belief.terms import Term, make_boolean, make_literal
from prov_belief.vocabulary import pb


class Polarity(IntEnum):
    DENIES = 0
    ASSERTS = 1
    MISSING = 2
    INVALID = 3


PREDICATE_BY_POLARITY = (pb("denies"), pb("asserts"), pb("about"), pb("about"))


@dataclass(frozen=True)
class StatementColumns:
    """The statements of all rows.

    Attributes:
        object_indices: Shape (row count,). The index in ``claims`` of every row's object.
        polarities: Shape (row count,). The ``Polarity`` of every row.
    """

    claims: ClaimRegistry
    object_indices: Indices
    polarities: Indices

    def get_statement(self, row: int) -> tuple[Term, Term]:
        """Return the predicate and object of ``row``."""
        node = self.claims.get_object(self.object_indices.item(row))
        return PREDICATE_BY_POLARITY[self.polarities[row]], node


def parse_statements(
    rows: TableGroup, report_count: int, claims: ClaimRegistry, buffer: TripleBuffer
) -> StatementColumns:
    """Parse the value column of ``rows``: ``report_count`` reports, then verified claims."""
    column, diagnostics = rows.get_column("value"), buffer.diagnostics
    polarities = column.broadcast_values(map(_parse_polarity, column.texts))
    value_rows, texts, value_indices = interpret_values(rows, claims, diagnostics)
    answers = []
    questions = map(claims.questions.__getitem__, claims.indices[value_rows].tolist())
    for row, question, text in zip(value_rows.tolist(), questions, texts, strict=True):
        answer_count = len(question.answers)
        answers.append(answer := claims.resolve_answer(question, text) if text else ABSENT)
        if row >= report_count and len(question.answers) > answer_count:
            question.has_unreported_truth = True
        elif answer == ABSENT and text:
            message = claims.format_unknown_answer(question, text)
            diagnostics.add_error(f"{rows.format_location(row, 'value')}: {message}")
    answer_indices = np.array(answers, np.int32)
    question_rows = np.flatnonzero(value_indices >= 0)
    counts = np.bincount(
        value_indices[question_rows[question_rows < report_count]], None, len(texts)
    )
    read_quantities(rows, claims, (value_rows, texts, answer_indices, counts), buffer)
    row_answers = answer_indices[value_indices[question_rows]]
    polarities[question_rows] = np.where(row_answers >= 0, Polarity.ASSERTS, Polarity.MISSING)
    object_indices = claims.indices.copy()
    object_indices[question_rows[row_answers >= 0]] = row_answers[row_answers >= 0]
    for row in np.flatnonzero(polarities[:report_count] == Polarity.INVALID).tolist():
        diagnostics.add_error(
            f'{rows.format_location(row, "value")}: "{claims.names[claims.indices[row]].label}" '
            f'is a yes/no claim, and "{column[row]}" is neither.'
        )
    return StatementColumns(claims, object_indices, polarities)


def _parse_polarity(text: str) -> Polarity:
    if cells.is_missing_value(text):
        return Polarity.MISSING
    boolean = cells.parse_boolean(text)
    return Polarity.INVALID if boolean is None else Polarity(boolean)


def add_verified_values(
    rows: TableGroup,
    report_count: int,
    claims: ClaimRegistry,
    statements: StatementColumns,
    buffer: TripleBuffer,
) -> None:
    """Add ``pb:verified`` for the rows after the first ``report_count``."""
    is_reported = np.zeros(len(claims.names), np.bool_)
    is_reported[claims.indices[:report_count]] = True
    for table, start in zip(rows.tables, rows.starts, strict=False):
        if start < report_count:
            continue
        unreported_labels: dict[str, None] = {}
        for row in range(start, start + len(table)):
            node, polarity = statements.get_statement(row)[1], statements.polarities[row]
            if polarity == Polarity.INVALID:
                # The model reports the invalid literal, and names its origin.
                literal = make_literal(rows.get_column("value")[row])
                buffer.add_triple(rows.format_location(row, "value"), node, pb("verified"), literal)
            elif polarity != Polarity.MISSING:
                literal = make_boolean(bool(polarity == Polarity.ASSERTS))
                buffer.add_triple(table.name, node, pb("verified"), literal)
            name = claims.names[claims.indices[row]]
            if not (is_reported[claims.indices[row]] or name.node in buffer.nodes.claims):
                unreported_labels[name.label] = None
        if unreported_labels and report_count:
            labels = format_names(unreported_labels, len(unreported_labels))
            message = f"{table.name}: no report speaks of {labels}."
            buffer.diagnostics.add_note("unreported-claim", message)
