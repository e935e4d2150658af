"""The columns of a reports table that end a report: "supersedes", "superseded by" and "status"."""

from collections.abc import Iterator

import numpy as np

from prov_belief.formats.tables import cells
from prov_belief.formats.tables.derivations import DerivationResolver, ResolvedReports
from prov_belief.formats.tables.log_columns import RETRACTED, SUPERSEDED
from prov_belief.formats.tables.statements import Polarity, StatementColumns
from prov_belief.formats.tables.table import TableGroup
from prov_belief.formats.tables.times import is_later, make_time_literal
from prov_belief.formats.tables.triples import TripleBuffer
from prov_belief.terms import Term, make_boolean
from prov_belief.vocabulary import pb, prov

_REVISION_OF = prov("wasRevisionOf")


def add_supersessions(
    reports: ResolvedReports,
    statements: StatementColumns,
    resolver: DerivationResolver,
    buffer: TripleBuffer,
) -> set[tuple[Term, Term]]:
    """Add the revisions and withdrawals in ``reports`` to ``buffer``.

    A row is a revision of one that has its source and claim. It withdraws any other that it
    supersedes, because a revision replaces only what its own author said on the same claim.

    Returns:
        The pairs of a report and one that it withdraws, from which it must not derive.
    """
    rows, nodes = reports.rows, reports.nodes
    times, statuses = rows.get_column("time"), rows.get_column("status")
    withdrawals: list[tuple[int, str]] = []
    withdrawing_pairs, superseded_rows = set(), set()
    for row, earlier in _iter_superseding_rows(reports, resolver, buffer):
        superseded_rows.add(earlier)
        keys = reports.source_indices, reports.claim_indices
        if statements.polarities[row] <= Polarity.ASSERTS and all(
            k[row] == k[earlier] for k in keys
        ):
            buffer.add_triple(rows.get_table(row).name, nodes[row], _REVISION_OF, nodes[earlier])
            is_changed = statements.get_statement(row) != statements.get_statement(earlier)
            if is_changed and _is_derived(rows, earlier) and not _is_derived(rows, row):
                _mark_first_hand(reports, row, buffer)
        else:
            withdrawals.append((earlier, times[row]))
            withdrawing_pairs.add((nodes[row], nodes[earlier]))
    for row in statuses.find_rows(bool):
        if (status := statuses[row]) != SUPERSEDED or row not in superseded_rows:
            withdrawals.append((row, "" if status in (RETRACTED, SUPERSEDED) else status))
    _add_withdrawals(reports, withdrawals, buffer)
    return withdrawing_pairs


def _is_derived(rows: TableGroup, row: int) -> bool:
    return not cells.is_missing_value(rows.get_column("derived from")[row])


def _mark_first_hand(reports: ResolvedReports, row: int, buffer: TripleBuffer) -> None:
    """Keep a revision from inheriting the inputs of the statement that it abandons."""
    if not reports.rows.get_column("first hand")[row]:
        origin, node = reports.rows.get_table(row).name, reports.nodes[row]
        buffer.add_triple(origin, node, pb("firstHand"), make_boolean(True))


def _iter_superseding_rows(
    reports: ResolvedReports, resolver: DerivationResolver, buffer: TripleBuffer
) -> Iterator[tuple[int, int]]:
    """Yield every row with one that it supersedes. Add a revision of an entity of other input."""
    rows, times = reports.rows, reports.rows.get_column("time")
    for name in ("supersedes", "superseded by"):
        column, order = rows.get_column(name), 1 if name == "supersedes" else -1
        for row in column.find_rows(lambda text: text and not cells.is_missing_marker(text)):
            text, node = column[row], reports.nodes[row]
            is_one_id = resolver.find_rows_by_id(row, name, text)
            for report_id in [text] if is_one_id else cells.split_names(text):
                matches = is_one_id or resolver.find_rows_by_id(row, name, report_id)
                for later, earlier in ((row, match)[::order] for match in matches):
                    if matches == [row] or is_later(times[earlier], times[later]):
                        buffer.diagnostics.add_error(
                            f"{rows.format_location(row, name)}: a report cannot supersede "
                            f"{'itself' if later == earlier else 'a later one'}. Check the id "
                            f'"{report_id}" and the dates.'
                        )
                    elif later != earlier:
                        yield later, earlier
                if matches:
                    continue
                candidates = buffer.nodes.possible_reports
                entities = buffer.nodes.primary_names.find_matches(report_id, candidates)
                if len(entities) == 1:
                    subject, revised = (node, entities[0])[::order]
                    buffer.add_triple(rows.get_table(row).name, subject, _REVISION_OF, revised)
                else:
                    resolver.reject_unknown_name(row, name, report_id)


def _add_withdrawals(
    reports: ResolvedReports, withdrawals: list[tuple[int, str]], buffer: TripleBuffer
) -> None:
    """Add the earliest withdrawal of every report, from rows and timestamps; "" is undated."""
    rows, nodes = reports.rows, reports.nodes
    earliest: dict[Term, tuple[str, int]] = {}
    for row, time in withdrawals:
        earliest[nodes[row]] = min((time, row), earliest.get(nodes[row], (time, row)))
    for node, (time, row) in earliest.items():
        origin = rows.get_table(row).name
        if time:
            buffer.add_triple(origin, node, prov("invalidatedAtTime"), make_time_literal(time))
        else:
            buffer.add_triple(origin, node, pb("retracted"), make_boolean(True))
    if earliest and not buffer.is_graph_empty:
        is_standing = np.ones(len(nodes), np.bool_)
        is_standing[[row for row, _ in withdrawals]] = False
        for row in (r for r in np.flatnonzero(is_standing).tolist() if nodes[r] in earliest):
            buffer.diagnostics.add_error(
                f"{rows.format_location(row, 'source')}: another row withdraws the entity "
                f"{buffer.nodes.names.get_display_name(nodes[row])}, with all that it states. "
                "Retract this row too, or delete the other."
            )
