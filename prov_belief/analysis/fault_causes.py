"""Explains the integrity of an entity, and selects the components that are suspect."""

from dataclasses import replace
from itertools import groupby

import numpy as np

from prov_belief.analysis.context import AnalysisContext
from prov_belief.analysis.estimates import get_max_error, round_significant
from prov_belief.analysis.results import Explanation, FaultCause
from prov_belief.analysis.target import TargetAnalysis
from prov_belief.assessment.beliefs import nan_to_none
from prov_belief.assessment.fault_paths import find_fault_path, rank_components
from prov_belief.assessment.integrities import Integrities
from prov_belief.graph.arrays import IntArray
from prov_belief.graph.keys import build_mask

MAX_CAUSES = 10

_SUSPECT_THRESHOLD = 0.5
_IMPLICATED_THRESHOLD = 0.1
"""The threshold for a component whose fault probability the checks have raised."""
_TOLERANCE = 1e-9


def add_integrity(explanation: Explanation, target: TargetAnalysis) -> Explanation:
    """Return ``explanation`` with the integrity of ``target`` and its causes, for an entity."""
    if target.kind != "entity":
        return explanation
    context, entity = target.context, target.subject
    integrities = context.integrities
    rows = integrities.entities.searchsorted([entity])
    if (integrity := nan_to_none(float(integrities.values[rows[0]]))) is None:
        return explanation
    in_lineage, faults = integrities.model.graph.mark_lineage(rows), integrities.faults
    checks = faults.checks
    is_failed = (checks.outcomes == 0) & in_lineage[faults.component_indices[checks.entities]]
    causes = rank_components(integrities, in_lineage)[:MAX_CAUSES].tolist()
    return replace(
        explanation,
        integrity=integrity,
        integrity_error=_round_error(integrities.posterior.integrity_errors[rows[0]]),
        failed_checks=context.list_named(set(checks.checks[is_failed].tolist())),
        causes=tuple(build_fault_cause(context, index, entity) for index in causes),
    )


def build_fault_cause(context: AnalysisContext, index: int, entity: int | None) -> FaultCause:
    """Describe the component ``index``, with its path to ``entity`` if that is not None."""
    integrities = context.integrities
    node = int(integrities.faults.components[index])
    path = [] if entity is None else find_fault_path(integrities, node, entity)
    # A job and the table that it builds often have one label.
    runs = groupby(map(context.get_named, path), lambda named: named.label)
    return FaultCause(
        context.get_named(node),
        round_significant(integrities.model.priors[index]),
        round_significant(integrities.posterior.fault_probabilities[index]),
        _round_error(integrities.posterior.fault_errors[index]),
        tuple(list(run)[-1] for _, run in runs),
    )


def find_suspects(integrities: Integrities, rows: IntArray) -> IntArray:
    """Return the suspect components in the lineages of the entity ``rows``, likeliest first.

    A suspect is probably faulty, is implicated by the checks, or is the likeliest cause of a failed
    check that no other suspect explains.
    """
    model, probabilities = integrities.model, integrities.posterior.fault_probabilities
    is_raised = probabilities > model.priors + _TOLERANCE
    is_suspect = probabilities >= np.where(is_raised, _IMPLICATED_THRESHOLD, _SUSPECT_THRESHOLD)
    in_lineage = model.graph.mark_lineage(rows)
    is_unexplained = build_mask(
        model.suites.entities[model.suites.is_failed], len(integrities.values)
    )
    while is_unexplained.any():
        is_unexplained &= ~model.graph.mark_reached((is_suspect & is_raised).nonzero()[0])
        is_candidate = model.graph.mark_lineage(is_unexplained.nonzero()[0]) & is_raised
        if not len(best := rank_components(integrities, is_candidate & in_lineage)[:1]):
            break
        is_suspect[best] = True
    return rank_components(integrities, is_suspect & in_lineage)


def _round_error(error: float) -> float | None:
    return get_max_error(nan_to_none(error))
