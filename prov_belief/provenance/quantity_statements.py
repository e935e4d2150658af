"""The distribution that each report states over the cells of a quantity."""

from collections.abc import Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np

from prov_belief.graph.arrays import IntArray
from prov_belief.graph.csr import Csr
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import argsort_keys, factorize, mark_run_starts
from prov_belief.graph.relation import Relation
from prov_belief.provenance.graph_index import GraphIndex
from prov_belief.provenance.quantities import QuantityIndex
from prov_belief.provenance.statements import Statement, Statements
from prov_belief.vocabulary import pb

MAX_STATEMENT_CELLS = 40_000_000
"""The limit on the number of reports on one quantity, times the number of its cells."""


class _Mention(NamedTuple):
    """One triple of a report: the value is within ``cells``, or outside them if ``is_denied``."""

    cells: range
    is_denied: bool
    probability: float


def add_quantity_statements(
    graph: GraphIndex, index: QuantityIndex, statements: Statements
) -> Statements:
    """Return ``statements`` with the estimates of quantities, and those on claims about them."""
    if not index.owners:
        return statements
    variables = index.variables
    triples, mentions, about = _collect_mentions(graph, index)
    keys = triples[0] * len(graph.nodes) + triples[1]
    order = argsort_keys(keys)
    starts = mark_run_starts(keys[order]).nonzero()[0]
    mention_rows = Csr(np.append(starts, len(order)), triples[2, order])
    owners, reports = triples[:2, order[starts]]
    for owner, count in enumerate(np.bincount(owners).tolist()):
        if count * (variable := variables[owner]).state_count > MAX_STATEMENT_CELLS:
            text = f"has {count:,} reports, too many for its values; round them to fewer digits"
            graph.report_error("invalid-quantity", variable.node, "Quantity", text)
            variable.is_malformed = True

    # Reports that agree in all that their statement depends on share it.
    positions, cell_counts, is_malformed, is_subsampled = np.array(
        [
            (v.index, v.state_count, v.is_malformed, line.is_subsampled)
            for v in variables
            if (line := v.number_line)
        ]
    )[owners].T
    contents = np.where(is_malformed, 0, 1 + mention_rows.factorize_rows()[0])
    kinds, first_rows = factorize(contents, cell_counts, is_subsampled)
    values, errors = list(statements.values), {}
    for kind, row in enumerate(first_rows.tolist()):
        stated = [None] if is_malformed[row] else [mentions[i] for i in mention_rows.get(row)]
        try:
            values.append(_build_statement(int(cell_counts[row]), stated, bool(is_subsampled[row])))
        except ValueError as error:
            values.append(_build_statement(int(cell_counts[row]), [None]))
            errors[kind] = error
    for row in np.isin(kinds, list(errors)).nonzero()[0].tolist():
        report, node = int(reports[row]), variables[owners[row]].node
        text = f"on {graph.nodes.format_node(node)}: {errors[kinds[row]]}"
        name = (
            "estimates" if report in graph.get_relation(pb("estimates")).subject_set else "asserts"
        )
        graph.report_error("invalid-statement", report, name, text, [node])

    columns = np.hstack(
        (
            (statements.variables, statements.entities, statements.value_indices),
            (positions, reports, len(statements.values) + kinds),
        )
    )
    # A report that has a row already has an invalid one, which stands.
    _, rows = np.unique(columns[0] * len(graph.nodes) + columns[1], return_index=True)
    return Statements(*columns[:, rows], values, statements.about | about)  # type: ignore[call-arg]


def _collect_mentions(
    graph: GraphIndex, index: QuantityIndex
) -> tuple[IntArray, list[_Mention | None], Relation]:
    """Return the triples of the reports on quantities.

    Returns:
        The index in ``index.variables``, the report and the mention of each, shape (3, n); the
        distinct mentions, with None for an invalid one; and the reports that give only a topic.
    """
    confidences, typo_nodes = (
        graph.read_values("confidence"),
        IndexSet.from_iterable(graph.typo_nodes),
    )
    nodes, estimates = IndexSet.from_iterable(index.owners), graph.get_relation(pb("estimates"))
    asserted, denied, topics, on_claims = (
        graph.get_relation(pb(name)).select_objects(nodes)
        for name in ("asserts", "denies", "about", "claim")
    )
    direct = estimates.select_objects(nodes)
    rows, estimated = on_claims.join(estimates.objects)
    reports = np.concatenate((asserted.subjects, denied.subjects, direct.subjects))
    probabilities = list(map(confidences.get, reports.tolist(), repeat(1.0), strict=False))
    start = len(asserted) + len(denied)
    probabilities[start:] = map(
        graph.probabilities.get, direct.objects.tolist(), probabilities[start:], strict=True
    )
    probabilities += map(graph.probabilities.get, estimates.objects[rows].tolist())
    weights, weight_indices = np.unique(np.array(probabilities, np.float64), return_inverse=True)
    reports = np.append(reports, estimates.subjects[rows])
    objects = np.concatenate((asserted.objects, denied.objects, direct.objects, estimated))
    sizes = len(asserted), len(denied), len(direct), len(estimated)
    is_denied, is_direct = (np.repeat(np.arange(4) == kind, sizes) for kind in (1, 2))

    owners, starts, stops = np.zeros((3, len(graph.nodes)), np.int64)
    owners[list(index.owners)] = list(index.owners.values())
    starts[list(index.cells)] = [cells.start for cells in index.cells.values()]
    stops[list(index.cells)] = [cells.stop for cells in index.cells.values()]
    is_valid = (stops[objects] > 0) & ~np.isnan(weights[weight_indices])
    is_valid &= ~(typo_nodes.mark_members(reports) | (is_direct & typo_nodes.mark_members(objects)))
    numbers, firsts = factorize(
        is_valid, starts[objects], stops[objects], is_denied, weight_indices
    )
    mentions = [
        _Mention(index.cells[objects[row]], is_denied.item(row), weights.item(weight_indices[row]))
        if is_valid[row]
        else None
        for row in firsts.tolist()
    ]
    is_topic = IndexSet.from_iterable(index.non_numeric).mark_members(objects)
    topic_owners = owners[np.append(objects[is_topic], topics.objects)].tolist()
    positions = np.array([index.variables[owner].index for owner in topic_owners], np.int64)
    about = Relation.from_columns(positions, np.append(reports[is_topic], topics.subjects))
    return np.array((owners[objects], reports, numbers))[:, ~is_topic], mentions, about


def _build_statement(
    cell_count: int, mentions: Sequence[_Mention | None], is_subsampled: bool = False
) -> Statement:
    """Return the statement. Its uniform part is the probability that the report says nothing."""
    if None in mentions:
        return Statement((1 / cell_count,) * cell_count, is_invalid=True)
    is_allowed, parts = np.ones(cell_count, np.bool_), []
    for cells, is_denied, probability in filter(None, mentions):
        is_stated = np.zeros(cell_count, np.bool_)
        is_stated[cells.start : cells.stop] = True
        is_stated ^= is_denied
        # On a subsampled line, an inner gap stands for the values that are omitted from it.
        is_value = len(cells) == 1 and not is_denied
        is_value &= cells.start % 2 == 1 or (is_subsampled and 0 < cells.start < cell_count - 1)
        if probability == 1:
            is_allowed &= is_stated
        elif probability and is_value:
            parts.append((is_stated, probability))
        else:
            # The probability of a range counts from even odds.
            parts.append((is_stated ^ (probability < 0.5), abs(2 * probability - 1)))
    if not is_allowed.any():
        raise ValueError("it gives several values or ranges that exclude each other")
    if (total := sum(weight for _, weight in parts)) > 1 + 1e-9:
        raise ValueError("its probabilities add up to more than 1")
    distribution = is_allowed * (max(1 - total, 0) / is_allowed.sum())
    for is_stated, weight in parts:
        is_kept = is_stated & is_allowed if (is_stated & is_allowed).any() else is_allowed
        distribution = distribution + is_kept * (weight / is_kept.sum())
    return Statement(tuple(distribution.tolist()), is_soft=bool(parts))
