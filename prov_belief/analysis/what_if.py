"""Compare the assessment of a graph with that of an edited copy."""

from collections.abc import Iterable, Sequence

import numpy as np

from prov_belief.analysis.deltas import (
    compute_deltas,
    select_beliefs,
    select_credibilities,
    select_fault_probabilities,
    select_integrities,
)
from prov_belief.analysis.quantities import compare_quantities
from prov_belief.analysis.results import Comparison, ResultDelta
from prov_belief.assessment import Assessment
from prov_belief.graph.keys import MISSING
from prov_belief.notes import Note
from prov_belief.provenance import Rating, Role
from prov_belief.provenance.ratings import CHANNEL_RATINGS
from prov_belief.terms import Term

_NOW_INDEPENDENT = Note(
    "now-independent",
    "A source with a stated rating errs independently, unlike an unrated one, so even a lower "
    "rating can raise a belief. To change only the rating, also set correlated to true on it.",
)


def compare_assessments(
    before: Assessment, after: Assessment, discredited: Iterable[Term], *, is_summary: bool = False
) -> Comparison:
    """Return the results that differ between ``before`` and ``after``, and the problems of both.

    Args:
        discredited: The components whose outputs are listed, whether or not they change.
        is_summary: Whether to omit the results of entities if a claim or a quantity changes.
    """
    results = before, after
    old_problems = {(note.kind, note.nodes) for note in before.problems}
    new_problems = (note for note in after.problems if (note.kind, note.nodes) not in old_problems)
    claims = tuple(compute_deltas(*map(select_beliefs, results)))
    notes = (*_list_independence_notes(before, after, claims), *before.problems, *new_problems)
    quantities = compare_quantities(before, after)
    if is_summary and (claims or quantities):
        return Comparison(claims, (), (), (), (), notes, quantities)
    credibilities = (select_credibilities(result, result.listed_entity_rows) for result in results)
    integrities = (
        select_integrities(result, result.entity_columns.is_data & result.entity_columns.is_current)
        for result in results
    )
    return Comparison(
        claims=claims,
        entities=tuple(compute_deltas(*credibilities)),
        integrities=tuple(compute_deltas(*integrities, shared_only=True)),
        faults=tuple(compute_deltas(*map(select_fault_probabilities, results), shared_only=True)),
        outputs=_list_reached_outputs(before, after, discredited),
        notes=notes,
        quantities=quantities,
    )


def _list_independence_notes(
    before: Assessment, after: Assessment, claims: Sequence[ResultDelta]
) -> list[Note]:
    """Return a note if a source becomes independent, and one of ``claims`` has several sources."""
    if not claims or _count_independent_sources(after) <= _count_independent_sources(before):
        return []
    columns = before.claim_columns
    nodes = columns.claims[columns.source_counts > 1].tolist()
    corroborated = set(before.tables.nodes.get_identifiers(nodes))
    return [_NOW_INDEPENDENT] * any(delta.node.iri in corroborated for delta in claims)


def _count_independent_sources(result: Assessment) -> int:
    """Return the number of first-hand entities with a stated rating and no ``pb:correlated``."""

    def is_independent(rating: Rating) -> bool:
        origins = rating.origins.keys()
        return "correlated" not in origins and not origins.isdisjoint(CHANNEL_RATINGS)

    ratings = result.tables.ratings.get_column(result.tables.lineage.sources.array, Role.SOURCE)
    return int(ratings.mark_rows(is_independent).sum())


def _list_reached_outputs(
    before: Assessment, after: Assessment, discredited: Iterable[Term]
) -> tuple[ResultDelta, ...]:
    nodes = [node for node in map(after.tables.nodes.find_node, discredited) if node is not None]
    if not nodes:
        return ()
    indices = after.integrities.faults.component_indices[np.array(nodes, np.int64)]
    is_reached = after.integrities.model.graph.mark_reached(indices[indices != MISSING])
    return tuple(
        compute_deltas(
            select_integrities(before, before.entity_columns.is_data),
            select_integrities(after, after.entity_columns.is_output & is_reached),
            min_change=-np.inf,
            shared_only=True,
        )
    )
