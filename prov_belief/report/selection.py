"""Rank claims and entities, and select those that a page explains."""

from collections.abc import Iterable, Sequence
from itertools import chain

from prov_belief.analysis.target import TargetAnalysis
from prov_belief.assessment import Assessment, ClaimResult, EntityResult
from prov_belief.assessment.integrities import MIN_RELATIVE_INTEGRITY
from prov_belief.report.claim_rows import ClaimRow
from prov_belief.report.data import ReportData
from prov_belief.report.formatting import get_sort_value

DEFAULT_MAX_CLAIMS = 100

_MAX_EXPLAINED_ENTITIES = 5


def rank_claims(claims: Iterable[ClaimResult]) -> list[ClaimResult]:
    """Sort by descending belief, missing beliefs last, keeping a question's answers adjacent."""
    ranked = sorted(claims, key=lambda claim: (claim.belief is None, -(get_sort_value(claim) or 0)))
    ranks = {_get_variable(claim): -index for index, claim in enumerate(reversed(ranked))}
    return sorted(ranked, key=lambda claim: ranks[_get_variable(claim)])


def rank_entities(assessment: Assessment) -> list[EntityResult]:
    """Sort by ascending credibility: final entities first, and among them the probably faulty.

    Claims that are typed as entities are omitted.
    """
    claims = {node for claim in assessment.claims for node in (claim.claim, claim.question)}
    return sorted(
        (entity for entity in assessment.entities if entity.entity not in claims),
        key=lambda entity: (
            not entity.is_final,
            bool(claims) or not is_probably_faulty(entity),
            entity.credibility or 0,
            entity.label,
        ),
    )


def is_probably_faulty(entity: EntityResult) -> bool:
    """Return whether ratings and checks have taken over half of the integrity of ``entity``."""
    relative = entity.relative_integrity
    return relative is not None and relative < MIN_RELATIVE_INTEGRITY


def select_default_targets(
    data: ReportData, rows: Sequence[ClaimRow], entities: Sequence[EntityResult], max_count: int
) -> list[TargetAnalysis]:
    """Select up to ``max_count`` of the ranked ``rows``, or else a few final ``entities``."""
    if rows:
        # Verified claims are the least useful to explain.
        selected = sorted(_select_rows(rows, max_count), key=lambda row: row.is_verified)
        return [create_target(data, row) for row in selected]
    finals = [entity for entity in entities if entity.is_final]
    if len(finals) > _MAX_EXPLAINED_ENTITIES:
        # Entities with equal results usually have the same explanation.
        first_by_results: dict[object, EntityResult] = {}
        for entity in finals:
            first_by_results.setdefault((entity.credibility, is_probably_faulty(entity)), entity)
        finals = list(first_by_results.values())[:_MAX_EXPLAINED_ENTITIES]
    return [
        TargetAnalysis(data, data.get_node(entity.entity), "entity")
        for entity in finals[:max_count]
    ]


def create_target(data: ReportData, row: ClaimRow) -> TargetAnalysis:
    """Return the analysis of the claim, or of the most probable answer or value, of ``row``."""
    states = row.variable.states
    nodes = (data.get_node(claim.claim) for claim in row.claims)
    return TargetAnalysis(data, next(node for node in chain(nodes, states) if node in states))


def _get_variable(claim: ClaimResult) -> str:
    return claim.question or claim.claim


def _select_rows(rows: Sequence[ClaimRow], max_count: int) -> Sequence[ClaimRow]:
    """Above ``max_count``, alternate between the most believed and the most uncertain ``rows``."""
    if len(rows) <= max_count:
        return rows
    # A claim without a source keeps its prior, which needs no explanation.
    distances = [
        1 if row.belief is None or row.claims[0].sources == 0 else abs(row.belief - 0.5)
        for row in rows
    ]
    by_uncertainty = sorted(range(len(rows)), key=distances.__getitem__)
    interleaved = chain.from_iterable(enumerate(by_uncertainty))
    return [rows[index] for index in list(dict.fromkeys(interleaved))[:max_count]]
