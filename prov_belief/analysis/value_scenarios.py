"""The belief under other values of its parameters, each by the cheapest method."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from prov_belief.analysis.estimates import BeliefEstimates, compute_probabilities
from prov_belief.analysis.gradients import TargetGradients
from prov_belief.analysis.parameters import (
    Assignment,
    JointAssignment,
    ParameterIndex,
    ScalarParameter,
    assign_values,
)
from prov_belief.analysis.reweighting import (
    MIN_HUB_CONSUMERS,
    infer_joints,
    iter_batches,
    mark_small_boundaries,
    reweight_posterior,
)
from prov_belief.analysis.table_changes import TableChanges
from prov_belief.analysis.target import TargetAnalysis
from prov_belief.graph.arrays import (
    BoolArray,
    IntArray,
    build_offsets,
    concatenate_ranges,
)
from prov_belief.graph.csr import Csr
from prov_belief.graph.keys import build_mask
from prov_belief.graph.relation import Relation
from prov_belief.graph.traversal import label_connected_components
from prov_belief.inference import Dag, Settings, posteriors
from prov_belief.inference.editing import copy_subnetworks
from prov_belief.inference.sampling.reweighting import PosteriorSample
from prov_belief.network.member_removal import CHANGE_TOLERANCE
from prov_belief.network.overrides import Overrides, index_readers, join_slots

SAMPLED_EXTREMES = 0.01, 0.99
"""The ends of a search on a sampled rating. Errors are so rare there that the work is limited."""

_ENTRIES_PER_COST_UNIT = 16
# Multiples of the tolerance: for a first estimate of a belief, and for one near a threshold.
_COARSE_FACTORS, _MAX_COARSE_TOLERANCE = (10, 2.5), 0.1
# The side of a belief is known if it is this many errors from the threshold.
_MIN_MARGIN = 1.5
# A search accepts a reweighted belief with this error, in place of a sample of its own.
_MAX_SEARCH_ERROR = 0.15


class ValueScenarios:
    """Scenarios that change parameters of ``original``, after the ``fixed`` assignments.

    Attributes:
        target: ``original`` with ``fixed`` applied.
    """

    def __init__(
        self,
        original: TargetAnalysis,
        fixed: Sequence[JointAssignment] = (),
        settings: Settings | None = None,
    ) -> None:
        self.original, self._fixed = original, fixed
        self._sampled: dict[Assignment, tuple[float, float]] = {}
        with original.discard_notes():
            tables = assign_values(original, fixed) if fixed else None
        self.target = (
            original.with_tables(tables, settings or original.scenario_settings)
            if tables
            else original
        )

    @cached_property
    def parameters(self) -> ParameterIndex:
        return ParameterIndex(self.target)

    @cached_property
    def gradients(self) -> TargetGradients:
        return TargetGradients(self.target)

    @cached_property
    def linear_parameters(self) -> set[ScalarParameter]:
        """Those of which P(evidence) is a linear function: they enter one table, for one member."""
        parameters, network = list(self.parameters.users), self.target.network
        scenarios, tables = self._dependent_tables
        variables = self._variables_by_table.take_rows(tables)
        weights = np.ones(len(network.dag))
        outputs, groups = network.group_variables
        weights[outputs] = np.bincount(network.candidates.groups)[groups]
        weights[self.parameters.translations.signed_variables] = np.inf
        counts = np.bincount(
            scenarios.repeat(variables.lengths), weights[variables.values], len(parameters)
        )
        linear = {parameters[index] for index in (counts == 1).nonzero()[0]}
        return linear - self.parameters.structural - self.parameters.discontinuous

    def compute_beliefs(
        self,
        assignments: Sequence[Assignment],
        threshold: float | None = None,
        is_near: Sequence[bool] = (),
    ) -> BeliefEstimates:
        """Return the belief under each of ``assignments`` by itself.

        Args:
            threshold: If given, a sampled belief need only be precise enough to tell its side.
            is_near: With ``threshold``, whether each belief is expected to be near it.
        """
        if self.target.belief.error is None:
            return self.compute_joint_beliefs([(item,) for item in assignments])
        if threshold is None:
            missing = [item for item in assignments if item not in self._sampled]
            results = zip(*self.compute_joint_beliefs([(item,) for item in missing]), strict=True)
            self._sampled.update(zip(missing, results, strict=True))
            columns = np.reshape([self._sampled[item] for item in assignments], (-1, 2)).T
            return BeliefEstimates(*columns)
        estimates = BeliefEstimates.create_unsolved(len(assignments))
        settings = self.target.scenario_settings
        is_root = np.array(is_near, np.bool_)
        is_pending = ~is_root
        for factor in _COARSE_FACTORS:
            pending = is_pending.nonzero()[0]
            selected = [(assignments[index],) for index in pending.tolist()]
            estimates.assign(
                pending,
                self._evaluate_scenarios(selected, self.relax_settings(factor), is_search=True),
            )
            margins = abs(compute_probabilities(estimates.log_odds) - threshold)
            is_imprecise = estimates.errors > _COARSE_FACTORS[-1] * settings.tolerance
            is_imprecise &= [value not in SAMPLED_EXTREMES for _, value in assignments]
            is_pending = is_root | (is_imprecise & (margins < _MIN_MARGIN * estimates.errors))
        return estimates

    def compute_joint_beliefs(self, scenarios: Sequence[JointAssignment]) -> BeliefEstimates:
        """Return the belief in each of ``scenarios``; if sampled, to the tolerance of a range."""
        settings = self.target.scenario_settings
        if self.target.belief.error is not None:
            tolerance = max(settings.tolerance, self.target.range_tolerance)
            settings = replace(settings, tolerance=tolerance)
        return self._evaluate_scenarios(scenarios, settings)

    def relax_settings(self, factor: float = _COARSE_FACTORS[-1]) -> Settings:
        """Return the settings for a search: ``factor`` times coarser, if sampled."""
        settings = self.original.scenario_settings
        if self.original.belief.error is None:
            return settings
        tolerance = min(factor * settings.tolerance, _MAX_COARSE_TOLERANCE)
        return replace(settings, tolerance=max(settings.tolerance, tolerance))

    def _evaluate_scenarios(
        self, scenarios: Sequence[JointAssignment], settings: Settings, is_search: bool = False
    ) -> BeliefEstimates:
        estimates = BeliefEstimates.create_unsolved(len(scenarios))
        structural, translations = self.parameters.structural, self.parameters.translations
        is_structural = np.array([any(p in structural for p, _ in s) for s in scenarios], np.bool_)
        indices = (~is_structural).nonzero()[0]
        costs = np.array([sum(self._costs[p] for p, _ in scenarios[i]) for i in indices.tolist()])
        for batch in iter_batches(indices, costs):
            selected = [scenarios[index] for index in batch.tolist()]
            overrides = self.parameters.propagate_scenarios(selected)
            is_structural[batch] = self.parameters.mark_structure_changes(overrides, len(batch))
            changes = self._list_changes(overrides, is_structural[batch])
            is_reversed, log_odds = translations.solve_reversals(changes, len(batch))
            is_structural[batch] |= is_reversed & np.isnan(log_odds)
            changes = changes.filter_scenarios(~is_reversed)
            is_extreme = np.array([any(v in SAMPLED_EXTREMES for _, v in s) for s in selected])
            estimates.assign(
                batch, self._evaluate_changes(changes, is_extreme, settings, is_search)
            )
            estimates.log_odds[batch[is_reversed]] = log_odds[is_reversed]
        estimates.log_odds[is_structural] = np.nan
        for index in is_structural.nonzero()[0].tolist():
            fixed = [*self._fixed, scenarios[index]]
            changed = ValueScenarios(self.original, fixed, settings).target
            if belief := changed.get_belief(changed.claim):
                estimates.assign(index, belief)
        return estimates

    def _list_changes(self, overrides: Overrides, is_skipped: BoolArray) -> TableChanges:
        network, circuit = self.target.network, self.parameters.circuit
        scenarios, tables = join_slots(overrides, self._tables_by_slot)
        scenarios, tables = scenarios[~is_skipped[scenarios]], tables[~is_skipped[scenarios]]
        sizes = network.dag.table_sizes[tables]
        offsets = build_offsets(sizes)
        slots = self._list_slots(tables)
        entries = circuit.read_slots(overrides, scenarios.repeat(sizes), slots)
        is_different = ~np.isclose(entries, circuit.values[slots], CHANGE_TOLERANCE, 0)
        changed = np.logical_or.reduceat(is_different, offsets[:-1]).nonzero()[0]
        variables = self._variables_by_table.take_rows(tables[changed])
        rows = changed.repeat(variables.lengths)
        return TableChanges(scenarios[rows], variables.values, offsets[rows], entries)

    def _list_slots(self, variables: IntArray) -> IntArray:
        """Return the concatenated slots of the tables of ``variables``."""
        network, dag = self.target.network, self.target.network.dag
        entries = concatenate_ranges(dag.table_starts[variables], dag.table_sizes[variables])
        return network.entry_slots[entries].astype(np.int64)

    def _evaluate_changes(
        self, changes: TableChanges, is_extreme: BoolArray, settings: Settings, is_search: bool
    ) -> BeliefEstimates:
        target, dag, count = self.target, self.target.network.dag, len(is_extreme)
        estimates = BeliefEstimates.create_unsolved(count)
        change_counts = np.bincount(changes.scenarios, minlength=count)
        estimates.assign((change_counts == 0).nonzero()[0], target.belief)
        if target.belief.error is None:
            if len(rows := (change_counts[changes.scenarios] == 1).nonzero()[0]):
                variables = changes.variables[rows]
                entries = concatenate_ranges(changes.starts[rows], dag.table_sizes[variables])
                ratios = self.gradients.compute_table_ratios(variables, changes.entries[entries])
                estimates.log_odds[changes.scenarios[rows]] = self.gradients.compute_log_odds(
                    ratios, self.gradients.mark_positive(variables)
                )
            if len(estimates.list_unsolved()):
                self._reweight_parts(changes, estimates)
        elif target.sample:
            self._reweight_sample(target.sample, changes, estimates, is_search)
            for index in estimates.list_unsolved().tolist() if is_search else ():
                variant = changes.copy_network(dag, np.array([index]))
                if is_extreme[index]:
                    belief = target.sample.sample_variant(
                        variant, target.variable, settings.tolerance
                    )
                    estimates.assign_sampled(index, belief, 1)
                else:
                    estimates.assign(np.array([index]), self._infer_if_uninformed(variant))
        unsolved = estimates.list_unsolved()
        for batch in iter_batches(unsolved, np.full(len(unsolved), len(dag))):
            result = posteriors(
                changes.copy_network(dag, batch),
                np.arange(len(batch)) * len(dag) + target.variable,
                settings,
            )
            estimates.assign(
                batch, BeliefEstimates.from_posteriors(result, len(batch), target.state)
            )
        return estimates

    def _infer_if_uninformed(self, dag: Dag) -> BeliefEstimates:
        """Return the exact belief in ``dag`` if no report bears on it, as at an accuracy of 0.5."""
        target, children = self.target, np.arange(len(dag)).repeat(dag.parent_counts)
        _, firsts, numbers = np.unique(dag.table_starts, return_index=True, return_inverse=True)
        is_constant = np.array(
            [np.ptp(dag.get_table(v), axis=0).max() < CHANGE_TOLERANCE for v in firsts.tolist()]
        )
        is_open = ~is_constant[numbers[children]]
        labels = label_connected_components(dag.parents[is_open], children[is_open], len(dag))
        if (labels[dag.observed_variables] == labels[target.variable]).any():
            return BeliefEstimates.create_unsolved(1)
        result = posteriors(dag.without_evidence(), [target.variable], target.settings)
        return BeliefEstimates.from_posteriors(result, 1, target.state)

    def _reweight_sample(
        self,
        sample: PosteriorSample,
        changes: TableChanges,
        estimates: BeliefEstimates,
        is_search: bool,
    ) -> None:
        """Solve the scenarios for which reweighting ``sample`` is precise enough."""
        target, dag = self.target, self.target.network.dag
        bounds = changes.scenarios.searchsorted(np.arange(len(estimates.errors) + 1))
        counts = np.diff(bounds)
        max_errors = np.full(
            len(counts), max(target.max_reweighted_error, is_search * _MAX_SEARCH_ERROR)
        )
        # A prior too extreme for this sample would need annealing, for a remote crossing.
        is_sampled = ~sample.mark_enumerated(changes.variables)
        max_errors[is_search & ~build_mask(changes.scenarios[is_sampled], len(counts))] = 1
        is_prior = (changes.variables == target.variable) & (counts[changes.scenarios] == 1)
        is_prior &= dag.parent_counts[target.variable] == 0
        entries = changes.starts[is_prior, None] + np.arange(dag.table_sizes[target.variable])
        beliefs = sample.compute_with_priors(changes.entries[entries]) if is_prior.any() else []
        by_scenario = dict(zip(changes.scenarios[is_prior].tolist(), beliefs, strict=True))
        stops = changes.starts + dag.table_sizes[changes.variables]
        rows = np.column_stack((changes.variables, changes.starts, stops)).tolist()
        for index in counts.nonzero()[0].tolist():
            if index not in by_scenario:
                selected = rows[bounds[index] : bounds[index + 1]]
                tables = {v: changes.entries[start:stop] for v, start, stop in selected}
                by_scenario[index] = sample.compute_with_tables(tables)
            estimates.assign_sampled(index, by_scenario[index], max_errors[index])

    def _reweight_parts(self, changes: TableChanges, estimates: BeliefEstimates) -> None:
        """Solve the scenarios that change small parts, by inference on copies of those."""
        dag, (is_shared, labels, parts, boundaries) = self.target.network.dag, self._parts
        count = len(estimates.log_odds)
        is_eligible = np.isnan(estimates.log_odds)
        is_eligible[changes.scenarios[is_shared[changes.variables]]] = False
        touched = Relation.from_columns(changes.scenarios, labels[changes.variables])
        sizes = np.bincount(touched.subjects, np.bincount(labels)[touched.objects], count)
        is_eligible &= 4 * sizes < len(dag)
        touched = touched.filter_pairs(is_eligible[touched.subjects])
        boundary = touched.compose(boundaries)
        is_eligible &= mark_small_boundaries(dag, all_boundaries := boundary.to_csr(count))
        all_variables = (touched.compose(parts) | boundary).to_csr(count)
        eligible = is_eligible.nonzero()[0]
        for batch in iter_batches(eligible, all_variables.lengths[eligible]):
            variables = all_variables.take_rows(batch)
            is_root = is_shared[variables.values]
            copies = copy_subnetworks(dag, variables, is_root)
            roots = Csr(variables.offsets, np.arange(len(copies))).filter_values(is_root)
            before, after = (
                infer_joints(network, roots, self.target.settings)[1]
                for network in (copies, changes.apply_to_copies(copies, variables, batch))
            )
            estimates.log_odds[batch] = reweight_posterior(
                self.target, all_boundaries.take_rows(batch), before, after
            )

    @cached_property
    def _parts(self) -> tuple[BoolArray, IntArray, Relation, Relation]:
        """The connected *parts* that remain without the claims, the hubs and their ancestors.

        These are: whether each variable is one of those, its part, and from each part to its
        variables and to its boundary.
        """
        dag, claims = self.target.network.dag, self.target.network.claims
        hubs = (dag.child_counts >= MIN_HUB_CONSUMERS).nonzero()[0]
        is_shared = build_mask(dag.find_ancestors(np.append(claims.perceived, hubs)), len(dag))
        children = np.arange(len(dag)).repeat(dag.parent_counts)
        is_inner = ~is_shared[dag.parents]
        labels = label_connected_components(dag.parents[is_inner], children[is_inner], len(dag))
        boundaries = Relation.from_columns(labels[children[~is_inner]], dag.parents[~is_inner])
        return is_shared, labels, Relation.from_columns(labels, np.arange(len(dag))), boundaries

    @cached_property
    def _variables_by_table(self) -> Csr:
        """The relevant variables with each table. The first of them identifies the table."""
        dag, variables = self.target.network.dag, self.target.is_relevant.nonzero()[0]
        _, firsts, indices = np.unique(
            dag.table_starts[variables], return_index=True, return_inverse=True
        )
        return Csr.from_pairs(variables[firsts[indices]], variables, len(dag))

    @cached_property
    def _tables_by_slot(self) -> Csr:
        network, tables = self.target.network, self._variables_by_table.lengths.nonzero()[0]
        sizes = network.dag.table_sizes[tables]
        slots = self._list_slots(tables)
        return index_readers(slots, tables.repeat(sizes), len(network.circuit.values))

    @cached_property
    def _dependent_tables(self) -> tuple[IntArray, IntArray]:
        """The pairs (index of a parameter, table that depends on it)."""
        overrides = self.parameters.propagate_values([(p, p.value) for p in self.parameters.users])
        return join_slots(overrides, self._tables_by_slot)

    @cached_property
    def _costs(self) -> dict[ScalarParameter, int]:
        scenarios, tables = self._dependent_tables
        costs = self.target.network.dag.table_sizes[tables] // _ENTRIES_PER_COST_UNIT
        costs += self._variables_by_table.lengths[tables]
        totals = np.bincount(scenarios, costs, len(self.parameters.users)).astype(np.int64)
        return dict(zip(self.parameters.users, totals.tolist(), strict=True))
