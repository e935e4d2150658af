"""The model that the learned ratings will produce, as a function of the free parameters."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations, product
from typing import TYPE_CHECKING

import numpy as np

from prov_belief.graph.arrays import BoolArray, IntArray, build_offsets
from prov_belief.graph.csr import Csr
from prov_belief.graph.keys import argsort_keys, build_index_map, build_mask, factorize, sort_unique
from prov_belief.inference import DomainVariable
from prov_belief.learning.base_rates import build_rate_priors
from prov_belief.learning.claim_parameters import ClaimParameters
from prov_belief.learning.claim_plan import ClaimKind, ClaimPlan
from prov_belief.learning.correlation import LabelCorrelation
from prov_belief.learning.direct_claims import DirectClaims
from prov_belief.learning.owners import OwnerSelection
from prov_belief.learning.parameters import FreeParameters
from prov_belief.learning.priors import Prior
from prov_belief.learning.rating_parameters import RatingParameters, select_correlated_nodes
from prov_belief.learning.report_columns import ReportColumns
from prov_belief.learning.restatements import apply_restatements, find_restatements
from prov_belief.network import CompiledNetwork, NetworkCompiler, Scope
from prov_belief.network.assembly import assemble_network
from prov_belief.network.circuit import Circuit
from prov_belief.network.compiled import NetworkStructure
from prov_belief.network.passes.outcome_tables import OutcomePolicy
from prov_belief.provenance import CombiningRule, ProvenanceTables, Role
from prov_belief.provenance.lineage import Lineage
from prov_belief.provenance.ratings import CHANNEL_RATINGS

if TYPE_CHECKING:
    from prov_belief.learning.network_claims import NetworkClaims


class LearningModel:
    """Compiled once, with placeholders for the free parameters. Fitting changes only values.

    Args:
        tables: The provenance. Its claim variables are given the placeholders.
        expert_steps: The steps whose expert's tables are learned.
        shared_error: The probability of a shared error, in place of learning a correlation.

    Attributes:
        tables: The provenance with placeholder ratings; ``stated_tables`` has the stated ones.
        restatements: From an author to its reports that are marked first-hand.
        scope: One scenario for each claim component that has no validation error.
        reports: The dependence groups of those scenarios.
        direct_claims: The scenarios that need no network, by kind of claim.
        network_claims: The other scenarios, if any.
        correlated_nodes: The nodes whose learned ratings are written with ``pb:correlated``.
        initial_parameters: The start of the fit, shape (p,).
    """

    def __init__(
        self,
        tables: ProvenanceTables,
        domain: Sequence[DomainVariable] = (),
        expert_steps: Sequence[int] = (),
        shared_error: float | None = None,
    ) -> None:
        self.stated_tables, self.restatements = tables, find_restatements(tables)
        tables = apply_restatements(tables, self.restatements)
        components = find_valid_components(tables)
        self.scope = scope = Scope.from_components(tables, components)
        self.plan = plan = ClaimPlan(tables, scope.variables, shared_error)
        get_inputs = tables.lineage.graph.get_inputs
        rules = {step: _build_placeholder_rule(get_inputs(step)) for step in expert_steps}
        owners = OwnerSelection(tables, plan.labels, rules)
        self.tables = replace(tables, ratings=owners.ratings)
        if owners.first_hand:
            self.tables = replace(self.tables, lineage=Lineage(tables.relations, owners.ratings))
        self.compiler = NetworkCompiler(self.tables, domain)
        structure = self.compiler.compile_structure(scope)
        self.correlated_nodes = select_correlated_nodes(owners) if shared_error is None else set()
        self.reports = reports = ReportColumns(structure, plan, self.correlated_nodes)
        shared_variables = scope.variables[reports.count_correlated_sources() > 1]
        plan.select_placeholders(shared_variables, reports.selective_kinds)

        # Without a learned correlation, a source's table is fitted as its marginal rate.
        self._relative_nodes = {
            node
            for node in self.correlated_nodes
            if plan.correlations or owners.by_subject[node].pool.role is Role.PROCESS
        }

        is_direct = self._mark_direct_instances(structure)
        network = None
        if not is_direct.all():
            plan.set_placeholders(scope.variables[~is_direct])
            is_kept = ~build_mask(scope.scenarios[is_direct], len(components))
            network = self._compile_network(structure, is_kept)
        direct = {
            kind: instances
            for kind in (ClaimKind.YES_NO, ClaimKind.LABELLED)
            if len(instances := (is_direct & (reports.instance_kinds == kind)).nonzero()[0])
        }
        parameters = FreeParameters(network.circuit if network else Circuit())
        for kind, instances in direct.items():
            parameters.direct_uses.update(self._iter_direct_uses(kind, instances))
        self.ratings = RatingParameters(
            network, reports, owners, plan, rules, parameters, self.correlated_nodes
        )
        self.claims = ClaimParameters(plan, self.ratings, parameters)
        self.priors: list[Prior] = [
            *self.ratings.iter_priors(self.claims.correlations),
            *build_rate_priors(self.claims.rates, plan, reports),
            *self.claims.priors,
        ]
        self.direct_claims = [self._build_direct_claims(*item) for item in direct.items()]
        bindings = parameters.build_bindings()
        self.initial_parameters = bindings.initial_parameters
        self.network_claims: NetworkClaims | None = None
        if network and network.scope.scenario_count:
            from prov_belief.learning import network_claims

            self.network_claims = network_claims.NetworkClaims(network, scope, bindings)

    @cached_property
    def state_offsets(self) -> IntArray:
        """Where the states of each instance of ``scope`` start, among those of all instances."""
        return build_offsets(self.scope.claims.state_counts[self.scope.variables])

    def _mark_direct_instances(self, structure: NetworkStructure) -> BoolArray:
        scope, reports = self.scope, self.reports
        is_alone = (scope.variable_counts == 1) & ~structure.is_cyclic
        is_direct: BoolArray = self.plan.is_plain[scope.variables] & is_alone[scope.scenarios]
        is_direct[reports.groups.instances[~reports.mark_direct_groups()]] = False
        # A claim with no report is no case of any rate.
        return is_direct & build_mask(reports.groups.instances, scope.instance_count)

    def _compile_network(self, structure: NetworkStructure, is_kept: BoolArray) -> CompiledNetwork:
        """Compile the scenarios of ``structure`` with ``is_kept``, less those with an error."""
        while True:
            if not is_kept.all():
                scope = Scope.from_components(self.tables, structure.scope.components[is_kept])
                structure = self.compiler.compile_structure(scope)
            network = assemble_network(
                structure,
                self.compiler.domain,
                keep_copies=True,
                outcome_policy=OutcomePolicy.ALL,
                fold_mixtures=True,
                relative_nodes=self._relative_nodes,
            )
            instances = network.groups.instances[network.group_tables.is_invalid]
            is_kept = ~structure.is_cyclic
            is_kept[structure.scope.scenarios[instances]] = False
            if is_kept.all():
                return network

    def _select_groups(self, instances: IntArray) -> tuple[IntArray, IntArray]:
        """Return the groups on ``instances``, and the sorted position of each one's instance."""
        positions = build_index_map(instances, self.scope.instance_count)[
            self.reports.groups.instances
        ]
        groups = (positions >= 0).nonzero()[0]
        groups = groups[argsort_keys(positions[groups])]
        return groups, positions[groups]

    def _list_subjects(self, groups: IntArray) -> tuple[IntArray, list[int]]:
        """Return the number of each group's rating, and the node that states each of those."""
        indices = self.reports.rating_indices[groups]
        numbers, firsts = factorize(indices)
        ratings = map(self.reports.ratings.__getitem__, indices[firsts].tolist())
        return numbers, [rating.origins["sensitivity"][0] for rating in ratings]

    def _iter_direct_uses(self, kind: ClaimKind, instances: IntArray) -> Iterator[tuple[int, str]]:
        is_question = kind is ClaimKind.LABELLED
        names: Collection[str] = ["confusion"] if is_question else CHANNEL_RATINGS
        is_selected = build_mask(instances, self.scope.instance_count)[
            self.reports.groups.instances
        ]
        yield from product(self._list_subjects(is_selected.nonzero()[0])[1], names)
        classes = sort_unique(self.plan.rate_classes[self.scope.variables[instances]]).tolist()
        yield from product(classes, ["answerRate" if is_question else "baseRate"])

    def _build_direct_claims(self, kind: ClaimKind, instances: IntArray) -> DirectClaims:
        groups, positions = self._select_groups(instances)
        numbers, subjects = self._list_subjects(groups)
        sources = np.array([self.ratings.get_table(node, kind).indices for node in subjects])
        columns = numbers * sources.shape[1] + self.reports.labels[groups]
        nodes = self.plan.rate_classes[self.scope.variables[instances]]
        classes, firsts = factorize(nodes)
        rates = [self.claims.rates[n, kind is ClaimKind.LABELLED] for n in nodes[firsts].tolist()]
        correlation = self.claims.correlations[kind]
        assert isinstance(correlation, LabelCorrelation)
        return DirectClaims(
            instances,
            Csr.from_sorted_pairs(positions, columns, len(instances)),
            groups,
            sources,
            np.concatenate([block.indices for block in rates]),
            classes,
            correlation,
            counts_rates=kind not in self.reports.selective_kinds,
        )


def list_expert_conditions(inputs: Sequence[int]) -> list[tuple[int, ...]]:
    """Return the inputs that say yes in each row of an expert's table, in its parameter's order."""
    return [when for size in range(len(inputs) + 1) for when in combinations(sorted(inputs), size)]


def _build_placeholder_rule(inputs: Sequence[int]) -> CombiningRule:
    conditions = list_expert_conditions(inputs)
    rows = ((frozenset(when), (i + 1) / (len(conditions) + 1)) for i, when in enumerate(conditions))
    return CombiningRule("row", rows=frozenset(rows))


def find_valid_components(tables: ProvenanceTables) -> IntArray:
    claims, statements = tables.claims, tables.statements
    is_invalid = claims.is_malformed | claims.has_invalid_table | claims.has_invalid_evidence
    is_invalid[statements.variables[statements.is_invalid]] = True
    # Quantities have a fit of their own.
    excluded = claims.component_indices[is_invalid | claims.is_quantity]
    return (~build_mask(excluded, len(claims.components))).nonzero()[0]
