"""Rank the components by fault probability, and choose the entity to check next."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from prov_belief.analysis.results import Named
from prov_belief.assessment import Assessment
from prov_belief.assessment.beliefs import nan_to_none
from prov_belief.assessment.fault_paths import rank_components
from prov_belief.assessment.integrities import MIN_RELATIVE_INTEGRITY
from prov_belief.assessment.rounding import round_probabilities
from prov_belief.graph.ancestor_sums import sum_descendants
from prov_belief.graph.arrays import FloatArray, IntArray, log
from prov_belief.graph.csr import Csr
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.traversal import list_reachable
from prov_belief.notes import Note
from prov_belief.provenance.faults import BUILTIN_CHECK_SENSITIVITY
from prov_belief.rendering import HtmlRenderable
from prov_belief.tabular import Tabular
from prov_belief.terms import get_text

MAX_DETAILED_COMPONENTS = 100
"""The components after these have counts, but no lists, whose total size could be quadratic."""

_MIN_INFORMATION = 1e-9

type ComponentKind = Literal["entity", "activity", "plan", "agent"]


@dataclass(frozen=True, slots=True)
class Suspect:
    """A component that may be faulty.

    Attributes:
        node: Its IRI.
        plan: The label of its plan, if it is an activity that has one.
        fault_probability: P(it is faulty | all checks).
        error: The half-width of the 95% interval of that; None if it is exact.
        prior: P(it is faulty) before any check.
        is_failed_run: Whether it has ``pb:failed true``.
        failure_count: The number of entities with a failed check that have it in their lineage.
        output_count: The number of current outputs that have it in their lineage.
        failures: Those entities; None after the first 100 components.
        outputs: Those outputs; None likewise.
    """

    node: str
    label: str
    kind: ComponentKind
    plan: str | None
    fault_probability: float
    error: float | None
    prior: float
    is_failed_run: bool
    failure_count: int
    output_count: int
    failures: tuple[Named, ...] | None
    outputs: tuple[Named, ...] | None


@dataclass(frozen=True, slots=True)
class FailedCheck:
    """A check that failed, the entity that it tested, and whether that state is the current one."""

    check: Named
    entity: Named
    is_current: bool


@dataclass(frozen=True, slots=True)
class AffectedOutput:
    """An output with less than half the integrity of built-in ratings and no checks."""

    entity: Named
    integrity: float
    error: float | None


@dataclass(frozen=True, slots=True)
class NextCheck:
    """The unchecked entity whose check would tell the most.

    Attributes:
        detectable_probability: P(its lineage has a detectable fault), certain faults aside.
    """

    entity: Named
    detectable_probability: float


@dataclass(frozen=True, slots=True)
class Diagnosis(HtmlRenderable, Tabular):
    """What most probably broke a pipeline.

    Attributes:
        components: Those that may be faulty and are connected to a check, reach an output or
            are failed runs; likeliest first.
        affected_outputs: By ascending integrity.
        next_check: None if no further check would tell anything.
    """

    components: tuple[Suspect, ...]
    failed_checks: tuple[FailedCheck, ...]
    affected_outputs: tuple[AffectedOutput, ...]
    next_check: NextCheck | None
    notes: tuple[Note, ...]


def build_diagnosis(assessment: Assessment) -> Diagnosis:
    integrities, columns = assessment.integrities, assessment.entity_columns
    checks = integrities.faults.checks
    is_failed = checks.outcomes == 0
    failed_rows = columns.entities.searchsorted(checks.entities[is_failed])
    is_affected = columns.is_output & (integrities.relative_values < MIN_RELATIVE_INTEGRITY)
    rows = is_affected.nonzero()[0]
    rows = rows[integrities.values[rows].argsort(kind="stable")]
    return Diagnosis(
        components=_list_suspects(assessment),
        failed_checks=tuple(
            map(
                FailedCheck,
                _list_named(assessment, checks.checks[is_failed]),
                _list_named(assessment, checks.entities[is_failed]),
                columns.is_current[failed_rows].tolist(),
                strict=True,
            )
        ),
        affected_outputs=tuple(
            AffectedOutput(Named(row.entity, row.label), row.integrity or 0.0, row.integrity_error)
            for row in assessment.build_entity_results(rows)
        ),
        next_check=_choose_next_check(assessment),
        notes=tuple(assessment.notes),
    )


def _list_named(assessment: Assessment, nodes: IntArray) -> list[Named]:
    terms, get_label = assessment.tables.nodes.terms, assessment.lookup.get_label
    return [Named(get_text(terms[node]), get_label(node)) for node in nodes.tolist()]


def _list_suspects(assessment: Assessment) -> tuple[Suspect, ...]:
    integrities = assessment.integrities
    faults, posterior = integrities.faults, integrities.posterior
    is_output = assessment.entity_columns.is_output
    is_candidate = integrities.model.graph.mark_lineage(is_output.nonzero()[0]) | faults.is_failed
    is_candidate[integrities.reported_components] = True
    indices = rank_components(integrities, is_candidate)
    nodes = faults.components[indices]
    failure_counts, failures = _list_reached(
        assessment, indices, integrities.failed_check_counts.nonzero()[0]
    )
    output_counts, outputs = _list_reached(assessment, indices, is_output.nonzero()[0])
    relations = assessment.tables.relations
    node_sets = {
        "activity": relations.activities,
        "plan": IndexSet(relations.plans.objects),
        "entity": relations.entities,
    }
    kinds = np.select([s.mark_members(nodes) for s in node_sets.values()], list(node_sets), "agent")
    names = _list_named(assessment, nodes)
    lookup, terms = assessment.lookup, assessment.tables.nodes.terms
    hash_labels = {
        content: f"content of {label}"
        for entity, content in relations.content_hashes
        if not lookup.names.get_label(terms[content])
        and (label := lookup.names.get_label(terms[entity]))
    }
    plan_labels = {node: lookup.get_label(plan) for node, plan in relations.plans}
    return tuple(
        map(
            Suspect,
            (name.iri for name in names),
            map(hash_labels.get, nodes.tolist(), (name.label for name in names), strict=True),
            kinds.tolist(),
            (plan_labels.get(node) for node in nodes.tolist()),
            round_probabilities(posterior.fault_probabilities[indices]).tolist(),
            map(nan_to_none, round_probabilities(posterior.fault_errors[indices]).tolist()),
            round_probabilities(faults.priors[indices]).tolist(),
            faults.is_failed[indices].tolist(),
            failure_counts,
            output_counts,
            failures,
            outputs,
            strict=True,
        )
    )


def _list_reached(
    assessment: Assessment, components: IntArray, entity_rows: IntArray
) -> tuple[list[int], list[tuple[Named, ...] | None]]:
    """Return how many of the entities each of ``components`` reaches, and for the first, which."""
    graph = assessment.integrities.model.graph
    by_vertex = Csr.from_pairs(
        graph.entity_vertices[entity_rows], np.arange(len(entity_rows)), graph.vertex_count
    )
    vertices = graph.component_vertices[components]
    counts = sum_descendants(graph.downstream, by_vertex.lengths.astype(np.float64))[vertices]
    starts = vertices[:MAX_DETAILED_COMPONENTS]
    reached = list_reachable(graph.downstream, Csr(np.arange(len(starts) + 1), starts))
    members = by_vertex.take_rows(reached.values)
    lists = Csr(members.offsets[reached.offsets], members.values)
    listed = np.unique(lists.values)
    names = _list_named(assessment, assessment.integrities.entities[entity_rows[listed]])
    name_by_index = dict(zip(listed.tolist(), names, strict=True))
    details = [
        tuple(name_by_index[index] for index in sorted(lists.get(row)))
        for row in range(len(starts))
    ]
    return counts.astype(np.int64).tolist(), [*details, *[None] * (len(components) - len(starts))]


def _choose_next_check(assessment: Assessment) -> NextCheck | None:
    """Maximize the mutual information of a check and a detectable fault in its lineage."""
    integrities, columns = assessment.integrities, assessment.entity_columns
    model, posterior = integrities.model, integrities.posterior
    # A check cannot tell whether a component that is certainly faulty is so.
    uncertain = np.where(model.priors == 1, 0, posterior.independent_detectable)
    log_undetected = model.graph.sum_lineages(log(1 - uncertain)) + posterior.log_undetected
    probabilities = -np.expm1(log_undetected)
    sensitivity = np.array(BUILTIN_CHECK_SENSITIVITY)
    information = _compute_entropy(sensitivity * probabilities)
    information -= probabilities * _compute_entropy(sensitivity)
    is_candidate = columns.is_data & columns.is_current & (information > _MIN_INFORMATION)
    is_candidate[model.suites.entities] = False
    if (is_implicated := is_candidate & (posterior.log_undetected < 0)).any():
        is_candidate = is_implicated
    if not is_candidate.any():
        return None
    row = np.where(is_candidate, information.round(12), -1).argmax(keepdims=True)
    [entity] = _list_named(assessment, columns.entities[row])
    return NextCheck(entity, round_probabilities(probabilities[row]).item())


def _compute_entropy(probabilities: FloatArray) -> FloatArray:
    """Return the binary entropy, in nats, of ``probabilities`` below 1."""
    clipped = np.maximum(probabilities, 1e-300)
    entropy: FloatArray = -clipped * np.log(clipped) - (1 - clipped) * np.log1p(-clipped)
    return entropy
