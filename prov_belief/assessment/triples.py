"""Results as triples, and the results that an earlier assessment left in the input."""

from datetime import UTC, datetime
from typing import Any
from uuid import uuid4

import numpy as np
from numpy.typing import NDArray

from prov_belief.assessment.beliefs import Beliefs
from prov_belief.assessment.entities import EntityColumns
from prov_belief.assessment.rounding import round_probabilities
from prov_belief.fact_terms import REIFIES
from prov_belief.graph.arrays import BoolArray, FloatArray, IntArray
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import MISSING, build_mask, mark_run_starts
from prov_belief.instants import Instant, format_instant
from prov_belief.provenance.facts import mark_description_rows
from prov_belief.provenance.nodes import NodeTable
from prov_belief.quads import DoubleBlock, Quads, TripleColumns, make_reifier
from prov_belief.term_index import PLACEHOLDER
from prov_belief.terms import Term, Triple, is_literal, make_boolean, make_iri, make_literal
from prov_belief.version import __version__
from prov_belief.vocabulary import RESULT_PREDICATES, pb, prov, rdf, xsd


def mark_result_rows(quads: Quads) -> BoolArray:
    """Return, for each quad, whether it is a result or describes an assessment."""
    is_result = mark_description_rows(quads)
    predicates = [
        term_id for term_id in map(quads.get_id, RESULT_PREDICATES) if term_id is not None
    ]
    for column, term_ids in ((1, predicates), (0, find_assessment_ids(quads))):
        if term_ids:
            is_result |= build_mask(np.array(term_ids), len(quads.built_terms))[
                quads.rows[:, column]
            ]
    return is_result


def mark_stored_result_rows(quads: Quads) -> BoolArray:
    """Return a mask of shape (rows,): the results, and the reifiers that only carry results."""
    is_result, rows, terms = mark_result_rows(quads), quads.rows, quads.terms
    if (reifies_id := quads.get_id(REIFIES)) is not None:
        for row in np.flatnonzero(rows[:, 1] == reifies_id).tolist():
            is_result[row] |= terms[rows[row, 0]] == make_reifier(terms[rows[row, 2]])
    return is_result


def find_assessment_ids(quads: Quads) -> list[int]:
    """Return the term ids of the ``pb:Assessment`` activities."""
    class_id = quads.get_id(pb("Assessment"))
    if class_id is None:
        return []
    subjects, predicates, objects, _ = quads.rows.T
    return list(subjects[(predicates == quads.get_id(rdf("type"))) & (objects == class_id)])


def build_assessment_record(as_of: Instant | None = None) -> list[Triple]:
    """Return the triples that describe an assessment which ends now, with the cut-off ``as_of``."""
    activity = make_iri(uuid4().urn)
    now = datetime.now(UTC).isoformat(timespec="seconds")
    record = [
        (activity, rdf("type"), prov("Activity")),
        (activity, rdf("type"), pb("Assessment")),
        (activity, prov("endedAtTime"), make_literal(now, xsd("dateTime"))),
        (activity, pb("version"), make_literal(__version__)),
    ]
    if as_of is not None:
        record.append((activity, pb("asOf"), make_literal(format_instant(as_of), xsd("dateTime"))))
    return record


def build_result_triples(
    nodes: NodeTable, entities: EntityColumns, beliefs: Beliefs
) -> TripleColumns:
    """Return every result on each term of its node, grouped by subject."""
    integrities = entities.integrities
    indices = integrities.reported_components
    components = integrities.faults.components[indices]
    quantities = beliefs.quantities
    subjects = IndexSet(entities.entities, beliefs.claims, components, quantities.nodes).array
    entity_rows, claim_rows = (
        subjects.searchsorted(entities.entities),
        subjects.searchsorted(beliefs.claims),
    )

    def merge_columns(of_entities: FloatArray | float, of_claims: FloatArray | float) -> FloatArray:
        """A node that is both has one value of pb:error, the wider."""
        column = np.full(len(subjects), np.nan)
        column[entity_rows] = of_entities
        column[claim_rows] = np.fmax(column[claim_rows], of_claims)
        return column

    doubles = {
        "credibility": merge_columns(entities.credibilities, np.nan),
        "effectiveSensitivity": merge_columns(entities.sensitivities, np.nan),
        "effectiveSpecificity": merge_columns(entities.specificities, np.nan),
        "integrity": merge_columns(integrities.values, np.nan),
        "belief": merge_columns(entities.beliefs, beliefs.beliefs),
        "logOdds": merge_columns(np.nan, beliefs.log_odds),
        "error": merge_columns(entities.errors, beliefs.errors),
    }
    if len(components):
        rows = subjects.searchsorted(components)
        doubles["faultProbability"] = np.full(len(subjects), np.nan)
        doubles["faultProbability"][rows] = integrities.fault_probabilities[indices]
        errors = round_probabilities(integrities.posterior.fault_errors[indices])
        doubles["error"][rows] = np.fmax(doubles["error"][rows], errors)
    if len(quantities.nodes):
        summaries = quantities.medians, quantities.lowers, quantities.uppers
        for name, summary in zip(
            ("median", "intervalLower", "intervalUpper"), summaries, strict=True
        ):
            doubles[name] = np.full(len(subjects), np.nan)
            doubles[name][subjects.searchsorted(quantities.nodes)] = summary
    terms = [*nodes.terms, *map(pb, (*doubles, "unsupported", "sources", "assumedPrior"))]
    first_predicate = len(nodes.terms)
    objects = np.full((len(subjects), len(doubles) + 3), MISSING, np.int32)
    values = np.column_stack(list(doubles.values()))
    is_finite = np.isfinite(values)
    distinct, indices = _find_distinct(values[is_finite])
    objects[:, : len(doubles)][is_finite] = indices + len(terms)
    block = DoubleBlock(len(terms), distinct)
    terms += [PLACEHOLDER] * len(distinct)
    counts, indices = _find_distinct(beliefs.source_counts)
    objects[claim_rows, -2] = indices + len(terms)
    terms += (make_literal(str(count), xsd("integer")) for count in counts.tolist())
    objects[claim_rows[beliefs.is_assumed], -1] = len(terms)
    objects[subjects.searchsorted(beliefs.unsupported_reports), -3] = len(terms)
    terms.append(make_boolean(True))

    subjects, rows = _expand_synonyms(nodes, subjects, terms)
    objects = objects[rows]
    has_value = objects != MISSING
    predicates = np.arange(objects.shape[1], dtype=np.int32) + first_predicate
    triples = np.empty((np.count_nonzero(has_value), 3), np.int32)
    triples[:, 0] = subjects.repeat(has_value.sum(axis=1))
    triples[:, 1] = np.broadcast_to(predicates, objects.shape)[has_value]
    triples[:, 2] = objects[has_value]
    return TripleColumns(terms, triples, block)


def _find_distinct(values: FloatArray | IntArray) -> tuple[NDArray[Any], IntArray]:
    """Return the distinct ``values``, and the index of each value among them."""
    order = values.argsort()
    is_first = mark_run_starts(values[order])  # type: ignore[arg-type]
    indices = np.empty(len(values), np.int64)
    indices[order] = is_first.cumsum() - 1
    return values[order[is_first]], indices


def _expand_synonyms(
    nodes: NodeTable, subjects: IntArray, terms: list[Term]
) -> tuple[IntArray, IntArray]:
    """Return each non-literal term of ``subjects`` as an index into ``terms``, which may grow.

    Returns:
        Those indices, and the position of each one's node in ``subjects``.
    """
    rows = (~nodes.literals.mark_members(subjects)).nonzero()[0]
    if not nodes.synonyms:
        return subjects[rows], rows
    synonyms = [
        (term, row)
        for row in IndexSet.from_iterable(nodes.synonyms)
        .mark_members(subjects)
        .nonzero()[0]
        .tolist()
        for term in nodes.synonyms[int(subjects[row])][1:]
        if not is_literal(term)
    ]
    indices = np.concatenate((subjects[rows], len(terms) + np.arange(len(synonyms))))
    terms += (term for term, _ in synonyms)
    return indices, np.concatenate((rows, np.array([row for _, row in synonyms], np.int64)))
