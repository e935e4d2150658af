"""The integrity of every entity, and the fault probability of the components."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prov_belief.assessment.beliefs import build_over_budget_note
from prov_belief.assessment.precision import list_tolerance_notes
from prov_belief.assessment.rounding import round_probabilities
from prov_belief.graph.arrays import FloatArray, IntArray
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import NO_INDICES, build_mask, mark_run_starts
from prov_belief.graph.traversal import label_connected_components
from prov_belief.inference import Settings
from prov_belief.integrity import FaultGraph, FaultModel, FaultPosterior, Suites, infer_faults
from prov_belief.provenance import ProvenanceTables
from prov_belief.provenance.failed_runs import report_failed_runs
from prov_belief.provenance.faults import FaultTables
from prov_belief.provenance.unfinished_runs import report_unfinished_runs

MIN_RELATIVE_INTEGRITY = 0.5
"""An output below this has a fault, for ``--fail-on-fault`` and ``diagnose``."""


@dataclass(frozen=True, eq=False)
class Integrities:
    """The integrity model of a graph, and its results. A value is NaN where it is absent.

    The model's entities are ``entities``, and its components are ``faults.components``.
    """

    faults: FaultTables
    model: FaultModel
    posterior: FaultPosterior

    @property
    def entities(self) -> IntArray:
        return self.faults.lineage.entities.array

    @cached_property
    def values(self) -> FloatArray:
        """The integrity of each entity."""
        return round_probabilities(np.exp(self.posterior.log_integrities))

    @cached_property
    def relative_values(self) -> FloatArray:
        """Each integrity over what it would be with built-in ratings and no checks; at most 1."""
        baselines = self.model.graph.sum_lineages(np.log1p(-self.faults.builtin_priors))
        return round_probabilities(
            np.exp(np.minimum(self.posterior.log_integrities - baselines, 0))
        )

    @cached_property
    def failed_check_counts(self) -> IntArray:
        """The number of failed checks of each entity."""
        checks = self.faults.checks
        rows = self.entities.searchsorted(checks.entities[checks.outcomes == 0])
        return np.bincount(rows, minlength=len(self.entities))

    @cached_property
    def checked_nodes(self) -> IntArray:
        """The ascending entities and components of every connected lineage that has a check."""
        if not len(self.model.suites.entities):
            return NO_INDICES
        graph = self.model.graph
        labels = label_connected_lineages(self.model)
        checked_labels = labels[graph.entity_vertices[self.model.suites.entities]]
        is_checked = build_mask(checked_labels, graph.vertex_count)[labels]
        return IndexSet(
            self.entities[is_checked[graph.entity_vertices]],
            self.faults.components[is_checked[graph.component_vertices]],
        ).array

    @cached_property
    def reported_components(self) -> IntArray:
        """The indices of the components that have a ``pb:faultProbability``, unless suppressed."""
        indices = self.faults.component_indices[self.checked_nodes]
        return indices[np.flatnonzero(self.model.priors[indices])]

    @cached_property
    def fault_probabilities(self) -> FloatArray:
        """The ``pb:faultProbability`` of each component."""
        values, indices = np.full(len(self.model.priors), np.nan), self.reported_components
        if len(indices):
            values[indices] = round_probabilities(self.posterior.fault_probabilities[indices])
        return values


def label_connected_lineages(model: FaultModel) -> IntArray:
    """Return the connected lineage of each vertex of ``model.graph``, shape (vertex_count,)."""
    graph = model.graph
    # An agent or a plan that cannot be faulty couples nothing.
    is_link = graph.sum_by_vertex(model.priors) != 0
    is_link[graph.root_count :] = True
    edges = graph.downstream.filter_values(is_link[graph.downstream.row_indices])
    return label_connected_components(edges.row_indices, edges.values, graph.vertex_count)


def build_fault_model(faults: FaultTables) -> FaultModel:
    entities, direct = faults.lineage.entities.array, faults.direct_components
    graph = FaultGraph.from_lineage(
        faults.lineage.graph,
        entities,
        entities.searchsorted(direct.subjects),
        faults.component_indices[direct.objects],
        len(faults.components),
    )
    return FaultModel(graph, faults.priors, faults.detectabilities, _build_suites(faults))


def infer_integrities(tables: ProvenanceTables, settings: Settings) -> Integrities:
    """Infer every result. Impossible or unsolved checks add a problem to the graph's notes."""
    faults = FaultTables(tables)
    if faults.is_failed.any():
        report_failed_runs(tables, IndexSet(faults.components[faults.is_failed]))
    report_unfinished_runs(tables, faults.lineage)
    model = build_fault_model(faults)
    result = Integrities(faults, model, infer_faults(model, settings))
    tables.graph.notes += list_tolerance_notes(
        tables.nodes, "integrity of", result.entities, result.posterior.integrity_errors, settings
    )
    if len(impossible := result.posterior.impossible_suites):
        _report_impossible_suites(result, tables, impossible)
    if len(unsolved := result.posterior.unsolved_suites):
        entities = result.entities[model.suites.entities[unsolved]].tolist()
        if settings.exact:
            note = build_over_budget_note(tables.nodes, "integrity", entities, Settings(exact=True))
            tables.graph.notes.append(note)
        else:
            message = (
                f"No integrity for {tables.nodes.format_nodes(entities)}: the lineages of these "
                "failed checks are too large together; assess fewer runs at a time."
            )
            tables.graph.add_note("too-large", message, entities, is_problem=True)
    return result


def _build_suites(faults: FaultTables) -> Suites:
    checks = faults.checks
    if not len(checks.checks):
        return Suites(NO_INDICES, np.empty(0, np.bool_), *np.empty((2, 0)))
    starts, is_failed = mark_run_starts(checks.entities).nonzero()[0], checks.outcomes == 0
    sensitivities = np.where(np.isnan(checks.outcomes), np.nan, checks.sensitivities)
    with np.errstate(invalid="ignore"):
        return Suites(
            faults.lineage.entities.array.searchsorted(checks.entities[starts]),
            np.logical_or.reduceat(is_failed, starts),
            np.maximum.reduceat(sensitivities, starts),
            np.maximum.reduceat(np.where(is_failed, checks.specificities, 0), starts),
        )


def _report_impossible_suites(
    result: Integrities, tables: ProvenanceTables, impossible: IntArray
) -> None:
    suites = result.model.suites
    for suite in np.sort(impossible).tolist():
        entity = int(result.entities[suites.entities[suite]])
        reason = (
            "failed, but it can catch no fault in that lineage. Give a component there a "
            "pb:faultRate and a pb:detectability above 0, and the check a pb:sensitivity above 0 "
            "or a pb:specificity below 1"
            if suites.is_failed[suite]
            else "passed with pb:sensitivity 1, but a component in that lineage is certainly "
            "faulty with pb:detectability 1. Lower one of the two"
        )
        message = f"A check of {tables.nodes.format_node(entity)} {reason}."
        tables.graph.add_note("impossible-evidence", message, (entity,), is_problem=True)
