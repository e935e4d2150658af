"""Reads the part of the graph that bears on one claim component, as of any cut-off."""

import gc
from functools import cached_property

import numpy as np

from prov_belief.analysis.target import TargetAnalysis
from prov_belief.analysis.timeline.events import TimelineEvents
from prov_belief.assessment.triples import mark_result_rows
from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.traversal import label_connected_components
from prov_belief.instants import Instant
from prov_belief.network import NetworkCompiler
from prov_belief.provenance import ProvenanceTables
from prov_belief.provenance.cutoff import GraphCut
from prov_belief.provenance.tables import read_rows


class EarlierTablesReader:
    """Reads the graph of ``target``, less what is unrelated to the events in ``log``."""

    def __init__(self, target: TargetAnalysis, log: TimelineEvents) -> None:
        self._target, self._context, self._log = target, target.context, log
        self._quads = target.context.tables.graph.quads

    def create_compiler(self, cutoff: Instant) -> NetworkCompiler:
        # Earlier tables have reference cycles, and the command line disables automatic collection.
        gc.collect(0)
        quads, uncut, domain = self._quads, self._uncut_tables, self._context.domain
        cut = GraphCut(quads, uncut.graph, uncut.relations, uncut.times, cutoff)
        tables = read_rows(quads, cut.later_rows | self._ignored_rows, domain, cutoff)
        return NetworkCompiler(tables, domain)

    @cached_property
    def _uncut_tables(self) -> ProvenanceTables:
        return read_rows(self._quads, self._ignored_rows, self._context.domain, None)

    @cached_property
    def _ignored_rows(self) -> BoolArray:
        """For each quad, whether it is a result, or describes an unrelated report or quantity."""
        tables, quads = self._context.tables, self._quads
        relations, about = tables.relations, tables.statements.about
        links = relations.derivation | relations.generation | relations.usage
        links |= relations.alternates | relations.membership
        labels = label_connected_components(links.subjects, links.objects, len(tables.nodes))
        mentioning = about.join(self._target.network.scope.variables)[1]
        related = IndexSet(labels[self._log.entities.array], labels[mentioning])
        # Only reports are left out: other entities may be plans, classes or retractions.
        is_ignored = tables.statements.reports.mark_members(np.arange(len(labels)))
        is_ignored &= ~related.mark_members(labels)
        for nodes in (
            self._log.retractions.subjects,
            relations.agents.array,
            relations.plans.objects,
            tables.claims.claim_nodes,
        ):
            is_ignored[nodes] = False
        is_ignored[self._list_unrelated_quantities(is_ignored)] = True
        subjects = tables.nodes.node_by_id[quads.rows[:, 0]]
        return np.logical_or(mark_result_rows(quads), is_ignored[subjects])

    def _list_unrelated_quantities(self, is_ignored: BoolArray) -> IntArray:
        """Return the quantities, with their values, that only nodes with ``is_ignored`` mention."""
        claims, statements = self._context.tables.claims, self._context.tables.statements
        variables = np.append(statements.variables, statements.about.subjects)
        entities = np.append(statements.entities, statements.about.objects)
        related = np.append(
            claims.component_indices[variables[~is_ignored[entities]]], self._target.component
        )
        components = np.setdiff1d(claims.component_indices[claims.is_quantity], related)
        is_unrelated = np.isin(claims.component_indices, components)
        return np.append(
            claims.variable_nodes[is_unrelated],
            claims.claim_nodes[is_unrelated[claims.claim_variables]],
        )
