"""The difference between the results of two assessments, for ``what-if`` and ``diff``."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from prov_belief.analysis.estimates import get_max_error
from prov_belief.analysis.results import DELTA_DECIMALS, Named, ResultDelta
from prov_belief.assessment import Assessment
from prov_belief.assessment.beliefs import nan_to_none
from prov_belief.assessment.rounding import round_probabilities
from prov_belief.graph.arrays import BoolArray, FloatArray, IntArray
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import MISSING, build_index_map
from prov_belief.provenance.values import parse_probability
from prov_belief.quads import Quads
from prov_belief.terms import get_text
from prov_belief.vocabulary import pb


class ResultColumn(NamedTuple):
    """One kind of result for n nodes.

    Attributes:
        keys: What matches each node with one of another assessment.
        values: Shape (n,), like ``errors``; NaN for a missing result.
        errors: NaN where the result is exact.
        get_named: Returns the node of a row.
    """

    keys: Sequence[Hashable]
    values: FloatArray
    errors: FloatArray
    get_named: Callable[[int], Named]


def compute_deltas(
    before: ResultColumn,
    after: ResultColumn,
    *,
    min_change: float = 10.0**-DELTA_DECIMALS,
    skip_noise: bool = False,
    shared_only: bool = False,
) -> list[ResultDelta]:
    """Return the results that appear or disappear, then those that change, largest change first.

    Args:
        min_change: A change must exceed this.
        skip_noise: Whether to omit a change that is within the sum of its sampling errors.
        shared_only: Whether to omit the nodes that only one side has.
    """
    before_rows, after_rows = (
        {key: row for row, key in enumerate(column.keys)} for column in (before, after)
    )
    keys = (
        [key for key in after_rows if key in before_rows]
        if shared_only
        else [*before_rows | after_rows]
    )
    old_rows, new_rows = (
        np.fromiter((rows.get(key, MISSING) for key in keys), np.int64, len(keys))
        for rows in (before_rows, after_rows)
    )
    # The row MISSING is the appended element.
    old_values, old_errors, new_values, new_errors = (
        np.append(values, np.nan)[rows]
        for column, rows in ((before, old_rows), (after, new_rows))
        for values in (column.values, column.errors)
    )
    old_errors, new_errors = np.nan_to_num(old_errors), np.nan_to_num(new_errors)
    distances = abs(new_values - old_values)
    distances[np.isnan(old_values) != np.isnan(new_values)] = np.inf
    thresholds = np.maximum(old_errors + new_errors, min_change) if skip_noise else min_change
    changed = (np.nan_to_num(distances) > thresholds).nonzero()[0]
    changed = changed[(-distances[changed].round(DELTA_DECIMALS)).argsort(kind="stable")]
    columns = old_rows, new_rows, old_values, new_values, np.maximum(old_errors, new_errors)
    return [
        ResultDelta(
            before.get_named(old_row) if new_row == MISSING else after.get_named(new_row),
            nan_to_none(old_value),
            nan_to_none(new_value),
            get_max_error(error),
        )
        for old_row, new_row, old_value, new_value, error in zip(
            *(column[changed].tolist() for column in columns), strict=True
        )
    ]


def select_beliefs(result: Assessment) -> ResultColumn:
    """Return the belief in every claim of ``result``, keyed by term."""
    beliefs, claims = result.claim_columns, result.tables.claims
    order = claims.variable_nodes[claims.claim_variables].argsort(kind="stable")
    nodes = result.tables.nodes.literals.drop_members(claims.claim_nodes[order])
    rows = build_index_map(beliefs.claims, len(result.tables.nodes))[nodes]
    values, errors = (np.append(c, np.nan)[rows] for c in (beliefs.beliefs, beliefs.errors))
    return _build_column(result, nodes, values, errors)


def select_credibilities(result: Assessment, rows: IntArray) -> ResultColumn:
    """Return the credibilities in ``rows`` of ``result.entity_columns``, keyed by term."""
    columns = result.entity_columns
    return _build_column(
        result, columns.entities[rows], columns.credibilities[rows], columns.errors[rows]
    )


def select_integrities(result: Assessment, is_selected: BoolArray) -> ResultColumn:
    """Return the integrities of the entities where ``is_selected`` is true, keyed by term."""
    integrities = result.integrities
    nodes, values = integrities.entities[is_selected], integrities.values[is_selected]
    return _build_column(result, nodes, values, integrities.posterior.integrity_errors[is_selected])


def select_fault_probabilities(result: Assessment) -> ResultColumn:
    """Return the fault probability of every component in a lineage with checks, keyed by term."""
    integrities = result.integrities
    nodes = integrities.checked_nodes
    nodes = IndexSet.from_iterable(result.tables.nodes.unnamed).drop_members(nodes)
    indices, posterior = integrities.faults.component_indices[nodes], integrities.posterior
    values = round_probabilities(posterior.fault_probabilities[indices])
    return _build_column(result, nodes, values, posterior.fault_errors[indices])


def read_stated_beliefs(result: Assessment, quads: Quads) -> ResultColumn:
    """Return the valid ``pb:belief`` values in ``quads``, whose assessment is ``result``."""
    beliefs = {}
    for subject, predicate, value, _ in quads:
        if predicate == pb("belief"):
            with suppress(ValueError):
                beliefs[result.tables.nodes.intern_term(subject)] = parse_probability(value)
    nodes, values = np.array(list(beliefs), np.int64), np.array(list(beliefs.values()))
    return _build_column(result, nodes, values, np.full(len(nodes), np.nan))


def match_by_label(before: ResultColumn, after: ResultColumn) -> list[ResultColumn]:
    """Key the nodes that only one side has by their labels, where those are unique on each side.

    Every run of a workflow gives its outputs new IRIs.
    """
    columns = before, after
    labels = [[c.get_named(row).label for row in range(len(c.keys))] for c in columns]
    repeated = {label for side in labels for label, count in Counter(side).items() if count > 1}
    shared_keys = set(before.keys).intersection(after.keys)
    return [
        column._replace(
            keys=[
                key if key in shared_keys or label in repeated else (label,)
                for key, label in zip(column.keys, side, strict=True)
            ]
        )
        for column, side in zip(columns, labels, strict=True)
    ]


def _build_column(
    result: Assessment, nodes: IntArray, values: FloatArray, errors: FloatArray
) -> ResultColumn:
    node_list = nodes.tolist()
    terms = list(map(result.tables.nodes.terms.__getitem__, node_list))

    def get_named(row: int) -> Named:
        return Named(get_text(terms[row]), result.lookup.get_label(node_list[row]))

    return ResultColumn(terms, values, errors, get_named)
