"""Runs the passes that turn a scope of provenance tables into a network."""

from collections.abc import Collection, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property

import numpy as np

from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.graph.keys import MISSING, NO_INDICES, build_mask
from prov_belief.graph.relation import Relation
from prov_belief.inference import DomainVariable
from prov_belief.network.assembly import assemble_network
from prov_belief.network.compiled import CompiledNetwork, NetworkStructure
from prov_belief.network.passes.anonymity import Anonymity, find_anonymous_entities
from prov_belief.network.passes.corrections import Corrections
from prov_belief.network.passes.cycles import SccTable, add_overlay
from prov_belief.network.passes.groups import add_rated_alternates, group_rows
from prov_belief.network.passes.input_kernel import InstanceColumns, SearchGraph
from prov_belief.network.passes.inputs import Rows, build_search_graph, select_inputs
from prov_belief.network.passes.mirrors import MirrorIndex, Mirrors
from prov_belief.network.passes.outcome_tables import OutcomePolicy
from prov_belief.network.passes.rebuttals import drop_contradicted_inputs, find_rebuttals
from prov_belief.network.passes.shared_lineage import SharedLineage
from prov_belief.network.passes.succession import find_succession, mark_superseded_rows
from prov_belief.network.passes.topics import TopicIndex
from prov_belief.network.passes.unsupported import mark_unsupported_rows
from prov_belief.network.passes.withdrawal import mark_withdrawn_rows
from prov_belief.network.scope import KEY_STRIDE, Scope
from prov_belief.provenance import Claims, ProvenanceTables, Statements


class NetworkCompiler:
    """Compiles networks for one graph, and caches the indexes that they have in common.

    Attributes:
        mirrors: The index of alternates; None where mirrors play no part, as in credibility.
    """

    def __init__(self, tables: ProvenanceTables, domain: Sequence[DomainVariable] = ()) -> None:
        self.tables = tables
        self.domain: Mapping[str, DomainVariable] = {variable.name: variable for variable in domain}
        self.sccs = SccTable.from_lineage(tables.lineage)
        self.anonymity: Anonymity = find_anonymous_entities(tables)
        self.mirrors = MirrorIndex(tables) if tables.lineage.alternate_groups else None

    def with_statements(
        self, statements: Statements, claims: Claims | None = None
    ) -> NetworkCompiler:
        """Return a compiler for the same lineage with other ``statements``, and so other topics."""
        other = copy(self)
        other.tables = replace(
            self.tables, statements=statements, claims=claims or self.tables.claims
        )
        vars(other).pop("topics", None)
        vars(other).pop("_search_graph", None)
        return other

    def with_shortcuts(
        self, revision: Relation, steps: IntArray, ancestors: IntArray
    ) -> NetworkCompiler:
        """Return a compiler in which each of ``steps`` has the inputs of one of its ``ancestors``.

        It has the relation ``revision``, and the same topics. No step may be on a cycle.
        """
        other, lineage = copy(self), copy(self.tables.lineage)
        graph, base = lineage.graph, lineage.condensation
        set_ids, scc_set_ids = graph.input_set_ids.copy(), base.input_set_ids.copy()
        set_ids[steps] = scc_set_ids[base.scc_indices[steps]] = set_ids[ancestors]
        lineage.graph = replace(graph, input_set_ids=set_ids)
        lineage.condensation = replace(base, input_set_ids=scc_set_ids)
        relations = replace(self.tables.relations, revision=revision)
        other.tables = replace(self.tables, lineage=lineage, relations=relations)
        other.sccs, other.topics = SccTable.from_lineage(lineage), self.topics
        vars(other).pop("_search_graph", None)
        return other

    @cached_property
    def topics(self) -> TopicIndex:
        return TopicIndex(self.tables)

    def compile_network(
        self,
        scope: Scope,
        *,
        keep_copies: bool = False,
        outcome_policy: OutcomePolicy = OutcomePolicy.NONE,
        shared_lineage: SharedLineage | None = None,
    ) -> CompiledNetwork:
        """Compile every scenario of ``scope``. None of its components may be malformed.

        A report whose statement a scenario leaves out keeps the claim as its topic.

        Args:
            keep_copies: Whether to include the copies of observed reports, which change no belief.
            outcome_policy: Which groups with a statement on many answers get just two states.
            shared_lineage: Lineages to replace with one channel each. They then have no groups.
        """
        structure = self.compile_structure(scope, shared_lineage)
        return assemble_network(
            structure, self.domain, keep_copies=keep_copies, outcome_policy=outcome_policy
        )

    def compile_structure(
        self, scope: Scope, shared_lineage: SharedLineage | None = None
    ) -> NetworkStructure:
        """Run the passes up to grouping."""
        tables = self.tables
        succession = find_succession(tables, scope)
        corrections = succession.find_corrections(tables, scope, {})
        mirrors = self.mirrors.find_mirrors(scope) if self.mirrors else {}
        sccs = self._add_links(mirrors, corrections)
        graph, may_share, rows = self._search_lineage(scope, sccs, shared_lineage)
        rebuttals = find_rebuttals(tables, scope, sccs, rows, graph.rule_kinds)
        if rebuttals.revisions:
            corrections = succession.find_corrections(tables, scope, rebuttals.revisions)
            sccs = self._add_links(mirrors, corrections)
            graph, may_share, rows = self._search_lineage(scope, sccs, shared_lineage)
            first = rebuttals
            rebuttals = find_rebuttals(tables, scope, sccs, rows, graph.rule_kinds)
            rebuttals = replace(rebuttals, decisive=np.append(rebuttals.decisive, first.decisive))
        if len(rebuttals.reports):
            sccs = drop_contradicted_inputs(tables, sccs, rebuttals)
            graph, may_share, rows = self._search_lineage(scope, sccs, shared_lineage)
        is_cyclic = build_mask(
            scope.scenarios[rows.instances[rows.is_cyclic]], scope.scenario_count
        )
        if is_cyclic.any():
            self._report_cyclic_reports(scope, sccs, rows)
            scope = scope.filter_statements(~is_cyclic[scope.statement_rows.row_indices])
            rows = self._select_inputs(graph, scope, may_share)

        is_unsupported = mark_unsupported_rows(
            tables, self.topics, scope, sccs, rows, graph.rule_kinds
        )
        is_withdrawn = mark_withdrawn_rows(tables.withdrawn, sccs, rows)
        is_withdrawn |= mark_superseded_rows(corrections, sccs, rows)
        groups = group_rows(tables, sccs, rows, rows.instances, is_unsupported | is_withdrawn)
        if self.mirrors:
            groups = add_rated_alternates(groups, self.mirrors)
        shared_rows = NO_INDICES
        if shared_lineage:
            shared_rows = (
                (rows.selections == MISSING) & (sccs.input_set_ids[rows.sccs] != MISSING)
            ).nonzero()[0]
        return NetworkStructure(
            tables,
            scope,
            corrections,
            rebuttals,
            mirrors,
            sccs,
            rows,
            groups,
            is_cyclic,
            is_unsupported,
            shared_lineage,
            shared_rows,
        )

    def _add_links(self, mirrors: Mirrors, corrections: Corrections) -> SccTable:
        added_edges: dict[int, Collection[int]] = {
            key: {*mirrors.get(key, ()), *corrections.links.get(key, ())}
            for key in mirrors.keys() | corrections.links.keys()
        }
        return add_overlay(self.sccs, self.tables.lineage, added_edges, corrections.replaced)

    def _search_lineage(
        self, scope: Scope, sccs: SccTable, shared_lineage: SharedLineage | None
    ) -> tuple[SearchGraph, BoolArray, Rows]:
        """Return the index of ``sccs``, the instances that may share a lineage, and the rows."""
        graph = self._search_graph if sccs is self.sccs else self._build_search_graph(sccs)
        if len(graph.set_entities):
            graph = graph._replace(multiple_topics=self.topics.list_multiple_topics(scope, sccs))
        may_share = np.zeros(scope.instance_count, np.bool_)
        if shared_lineage:
            graph = graph._replace(is_shared=shared_lineage.is_shared)
            may_share = _mark_shareable_instances(scope, sccs)
        rows = self._select_inputs(graph, scope, may_share)
        if shared_lineage and len(
            overlapping := shared_lineage.find_overlapping_instances(rows, may_share)
        ):
            may_share[overlapping] = False
            rows = self._select_inputs(graph, scope, may_share)
        return graph, may_share, rows

    @cached_property
    def _search_graph(self) -> SearchGraph:
        return self._build_search_graph(self.sccs)

    def _build_search_graph(self, sccs: SccTable) -> SearchGraph:
        has_inputs = len(sccs.input_sets.values) > 0
        return build_search_graph(
            self.tables, sccs, self.topics.sole_topics if has_inputs else None
        )

    def _select_inputs(self, graph: SearchGraph, scope: Scope, may_share: BoolArray) -> Rows:
        first_variables = scope.first_variables[scope.scenarios]
        instances = InstanceColumns(
            scope.variables,
            first_variables,
            first_variables + scope.variable_counts[scope.scenarios],
            scope.claims.is_question[scope.variables],
            may_share,
        )
        return select_inputs(
            graph, self.anonymity, instances, scope.statement_instances, scope.statement_entities
        )

    def _report_cyclic_reports(self, scope: Scope, sccs: SccTable, rows: Rows) -> None:
        scenarios = scope.scenarios[rows.instances[rows.is_cyclic]]
        heads = sccs.members.values[sccs.members.offsets[rows.sccs[rows.is_cyclic]]]
        for entities in Relation.from_columns(scenarios, heads).edges.values():
            names = self.tables.nodes.format_nodes(entities)
            message = (
                f"Corrections or mirrors on linked claims make {names} "
                "copies of each other. Mark the one that came first pb:firstHand true."
            )
            self.tables.graph.add_note("tangled-reports", message, entities, is_problem=True)


def _mark_shareable_instances(scope: Scope, sccs: SccTable) -> BoolArray:
    """Mark the lone yes/no claims that have no overlay, ambiguity, correlation or half-life."""
    claims = scope.claims
    indices, ratings = claims.class_ratings
    has_stage = np.array([r.ambiguity.is_active or r.has_correlation for r in ratings], np.bool_)
    is_plain: BoolArray = ~(
        claims.is_question[scope.variables] | has_stage[indices[scope.variables]]
    )
    is_plain &= (scope.variable_counts == 1)[scope.scenarios]
    is_plain &= ~scope.claims.has_half_life[scope.variables]
    is_plain[sccs.overlay_keys // KEY_STRIDE] = False
    return is_plain
