"""Select the few rows that a table or a gate needs, without building an object for every row."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from prov_belief.assessment import Assessment, ClaimResult, EntityResult
from prov_belief.graph.arrays import BoolArray, FloatArray, IntArray
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import MISSING
from prov_belief.vocabulary import rdf

if TYPE_CHECKING:
    from prov_belief.stores.cluster import ClusterAssessment

type AnyAssessment = Assessment | ClusterAssessment

# Rows that tie are ordered by label. Of more than this many, the first by IRI are candidates.
MAX_TIED_ROWS = 1_000


class EntityView(NamedTuple):
    """The entities that are no claims, as columns of shape (n,). An absent value is NaN.

    Attributes:
        build_rows: Returns the results at the given indices.
    """

    credibilities: FloatArray
    integrities: FloatArray
    failed_check_counts: IntArray
    is_final: BoolArray
    is_current: BoolArray
    is_output: BoolArray
    build_rows: Callable[[IntArray], list[EntityResult]]

    def select_rows(self, is_selected: BoolArray) -> list[EntityResult]:
        return self.build_rows(is_selected.nonzero()[0])

    def select_lowest(
        self, values: FloatArray, is_candidate: BoolArray, limit: int | None
    ) -> list[EntityResult]:
        """Return up to ``limit`` candidates by ascending ``values`` and label; NaN is lowest."""
        keys, indices = np.nan_to_num(values, nan=-1), is_candidate.nonzero()[0]
        indices = indices[keys[indices].argsort(kind="stable")]
        if limit is not None and len(indices) > limit:
            indices = indices[: limit + MAX_TIED_ROWS]
            indices = indices[keys[indices] <= keys[indices[limit - 1]]]
        pairs = zip(keys[indices].tolist(), self.build_rows(indices), strict=True)
        return [row for _, row in sorted(pairs, key=lambda pair: (pair[0], pair[1].label))][:limit]


def build_entity_view(result: AnyAssessment) -> EntityView:
    # A PROV document must declare its claims as entities, but they are not reports.
    if not isinstance(result, Assessment):
        claims = {node for claim in result.claims for node in (claim.claim, claim.question)}
        return _convert_rows([row for row in result.entities if row.entity not in claims])
    columns, tables = result.entity_columns, result.tables
    claim_nodes = IndexSet(tables.claims.claim_nodes, tables.claims.variable_nodes)
    rows = result.listed_entity_rows
    rows = rows[~claim_nodes.mark_members(columns.entities[rows])]
    # A slice copies no column.
    selected = slice(None) if len(rows) == len(columns.entities) else rows
    return EntityView(
        columns.credibilities[selected],
        result.integrities.values[selected],
        result.integrities.failed_check_counts[selected],
        columns.is_final[selected],
        columns.is_current[selected],
        columns.is_output[selected],
        lambda indices: result.build_entity_results(rows[indices]),
    )


def select_leading_claims(result: AnyAssessment, limit: int) -> tuple[list[ClaimResult], int]:
    """Return claims that include those of the ``limit`` most believed variables, and the total.

    The reported values of a quantity are left out, since its estimate summarizes them.
    """
    if not isinstance(result, Assessment):
        quantities = {row.quantity for row in result.quantities}
        listed = [c for c in result.claims if c.question not in quantities or c.answer == c.label]
        return listed, len(result.claims)
    nodes, beliefs = result.listed_claim_nodes, result.claim_columns
    if (claims := result.tables.claims).is_quantity.any():
        owners = claims.locate_nodes(claims.owner_nodes[claims.locate_nodes(nodes)[0]])[0]
        has_value = result.tables.graph.get_relation(rdf("value")).subject_set.mark_members(nodes)
        nodes = nodes[~(claims.is_quantity[owners] & has_value)]
    if len(nodes) > limit and len(beliefs):
        rows = beliefs.find_rows(nodes)
        log_odds = np.where(np.isfinite(beliefs.log_odds), beliefs.log_odds, np.inf)
        keys = np.where(rows == MISSING, -np.inf, (-log_odds[rows], -beliefs.beliefs[rows]))
        variables = result.tables.claims.locate_nodes(nodes)[0]
        ranked = variables[np.lexsort(keys)]
        first_rows = np.sort(np.unique(ranked, return_index=True)[1])
        nodes = nodes[np.isin(variables, ranked[first_rows[:limit]])]
    return result.build_claim_results(nodes), len(result.listed_claim_nodes)


def _convert_rows(rows: list[EntityResult]) -> EntityView:
    return EntityView(
        np.array([row.credibility for row in rows], np.float64),
        np.array([row.integrity for row in rows], np.float64),
        np.array([row.failed_checks for row in rows], np.int64),
        np.array([row.is_final for row in rows], np.bool_),
        np.array([row.is_current for row in rows], np.bool_),
        np.array([row.is_output for row in rows], np.bool_),
        lambda indices: [rows[index] for index in indices.tolist()],
    )
