"""The second half of the compiler: from groups and statements to tables and variables."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.graph.csr import Csr
from prov_belief.graph.keys import MISSING, NO_INDICES, build_mask, factorize, sort_unique
from prov_belief.inference import DomainVariable
from prov_belief.network.circuit import Circuit
from prov_belief.network.compiled import CompiledNetwork, GroupVariables, NetworkStructure
from prov_belief.network.correlations import (
    add_correlations,
    mark_correlations,
    number_state_spaces,
)
from prov_belief.network.dag_builder import DagBuilder
from prov_belief.network.passes.claim_variables import add_claim_variables
from prov_belief.network.passes.half_life import add_time_slices
from prov_belief.network.passes.observation_times import find_observation_times
from prov_belief.network.passes.observations import Observations, observe_groups
from prov_belief.network.passes.outcome_tables import (
    OUTCOME_LIKELIHOOD,
    OutcomePolicy,
    find_outcomes,
)
from prov_belief.network.passes.partial_independence import find_partial_independence
from prov_belief.network.passes.redundancy import add_latent_ancestors, find_redundant_groups
from prov_belief.network.passes.translation import Translations
from prov_belief.network.passes.weakest_member import GroupTables
from prov_belief.network.sources import RatedGroups, StateSpaces, add_observers, rate_groups
from prov_belief.network.wiring import GroupWiring, map_distinct


def assemble_network(
    structure: NetworkStructure,
    domain: Mapping[str, DomainVariable],
    *,
    keep_copies: bool,
    outcome_policy: OutcomePolicy = OutcomePolicy.NONE,
    fold_mixtures: bool = False,
    is_observed: bool = True,
    is_fragment: bool = False,
    relative_nodes: Collection[int] = (),
) -> CompiledNetwork:
    """Run the passes that follow grouping.

    Args:
        keep_copies: Whether to include the copies of observed reports, which change no belief.
            Otherwise they are included only where they may make the evidence impossible.
        outcome_policy: Which groups with a statement on many answers get just two states.
        fold_mixtures: Whether partly first-hand steps that state one answer do.
        is_observed: Whether statements are evidence. Otherwise they only select tables.
        is_fragment: Whether each scenario is a part of a larger one. It then has its latent
            variables even without two sources that share them, has no time slices, and its
            readings are not pooled.
        relative_nodes: The nodes whose ratings are correlated, and relative to what a source reads.
    """
    tables, scope, groups = structure.tables, structure.scope, structure.groups
    observations = stated = observe_groups(scope, groups)
    if not is_observed:
        observations = replace(observations, indices=np.full(len(groups), MISSING))
    partial = find_partial_independence(tables, groups)
    redundancy = find_redundant_groups(
        groups, observations, partial.groups if partial else NO_INDICES
    )
    circuit, spaces = Circuit(), number_state_spaces(scope)
    is_soft = np.append(scope.statements.is_soft, False)[observations.statement_rows]

    def rate_in_spaces(spaces: StateSpaces) -> list[RatedGroups]:
        return rate_groups(tables, circuit, groups, partial, spaces, is_soft, relative_nodes)

    rated = rate_in_spaces(spaces)
    candidates, group_tables = rated[0].candidates, rated[0].tables
    if structure.shared_lineage and len(rows := structure.shared_rows):
        shared_groups, sccs = groups.row_groups[rows], structure.rows.sccs[rows]
        group_tables = structure.shared_lineage.replace_tables(
            circuit, group_tables, shared_groups, sccs
        )
        rated[0].is_correlated[shared_groups] = False
        rated[0] = replace(rated[0], tables=group_tables)

    builder = DagBuilder(circuit)
    claims = add_claim_variables(tables, domain, builder, scope.components)
    outcomes = find_outcomes(scope, groups, stated, group_tables, outcome_policy)
    if has_outcomes := (outcomes != MISSING).any():
        # Correlated errors over labels have no outcome tables.
        outcomes[mark_correlations(scope, lambda c: c.labels)[groups.instances]] = MISSING
    latents, source_tables = add_correlations(
        structure,
        builder,
        rated,
        rate_in_spaces,
        claims.variables,
        outcomes,
        stated.distributions,
        is_fragment,
    )
    first_group_variable = builder.variable_count
    wirings = [
        GroupWiring(
            builder,
            structure.rows,
            item.groups,
            item.candidates,
            item.tables,
            scope.claims.state_counts[scope.variables],
            claims.perceived,
            claims.is_ambiguous,
            source_tables=replacements,
        )
        for item, replacements in zip(rated, source_tables, strict=True)
    ]
    is_correlated = np.zeros(len(groups), np.bool_)
    if replaced := source_tables[0]:
        is_correlated = replaced.tables != MISSING
    has_latent = latents[groups.instances] != MISSING
    if has_outcomes:
        wirings[0] = replace(wirings[0], outcomes=outcomes, statements=stated.distributions)
    blocks = None
    if scope.claims.is_quantity[scope.variables].any():
        from prov_belief.network.quantities.readings import add_reading_variables

        blocks, wirings = add_reading_variables(builder, scope, wirings, observations, partial)
    answers = np.full(len(groups), MISSING)
    if partial and fold_mixtures:
        answers = observations.find_answers()
    wiring = add_observers(tables, wirings, partial, answers)
    adder = _GroupAdder(structure, domain, observations, wiring)
    adder.add_groups((~redundancy.is_copy).nonzero()[0])
    may_conflict = redundancy.is_redundant & observations.is_observed
    if may_conflict.any():
        may_conflict &= _mark_deterministic(circuit, group_tables)
    is_copy, scenarios = redundancy.is_copy, scope.scenarios[groups.instances]
    if not keep_copies:
        is_copy = (
            is_copy & build_mask(scenarios[is_copy & may_conflict], scope.scenario_count)[scenarios]
        )
    if is_copy.any():
        adder.add_groups(add_latent_ancestors(groups, observations, is_copy.nonzero()[0]))

    times = find_observation_times(tables, scope, groups, observations, partial)
    ages = times.index_ages(adder.outputs[0], wiring.mixtures) if times and not is_fragment else {}
    if blocks and ages:
        # A quantity's readings are aged when they are pooled.
        on_quantities = scope.claims.is_quantity[scope.variables[groups.instances]]
        for variable in adder.outputs[0].variables[on_quantities[adder.outputs[0].groups]].tolist():
            ages.pop(variable, None)
    slices = add_time_slices(builder, scope, claims.variables, first_group_variable, ages)

    dag, entry_slots, indices = builder.build_dag()
    outputs, cuts = (_merge_pairs(pairs, indices) for pairs in (adder.outputs, adder.cuts))
    claims = replace(
        claims, variables=indices[claims.variables], perceived=indices[claims.perceived]
    )
    quantities = None
    if blocks:
        from prov_belief.network.quantities.pooling import PooledQuantities, pool_readings
        from prov_belief.network.quantities.readings import collect_readings

        blocks = replace(blocks, variables=np.append(indices, MISSING)[blocks.variables])
        readings = collect_readings(
            scope, blocks, rated, observations, circuit, dag, times, partial
        )
        quantities = PooledQuantities(blocks, readings, NO_INDICES, [])
        if not is_fragment:
            quantities, dag = pool_readings(
                blocks, readings, circuit, dag, entry_slots, claims.variables
            )
    is_probe = may_conflict[outputs.groups]
    return CompiledNetwork(
        structure,
        observations,
        redundancy,
        candidates,
        group_tables,
        circuit,
        dag,
        entry_slots,
        claims,
        group_variables=outputs,
        cut_variables=cuts,
        probes=GroupVariables(outputs.variables[is_probe], outputs.groups[is_probe]),
        has_translations=adder.has_translations,
        translations=adder.translations,
        latent_variables=np.append(indices, MISSING)[latents],
        is_correlated=is_correlated,
        is_too_accurate=rated[0].is_correlated & ~is_correlated & has_latent,
        partial=partial,
        observation_times=times,
        time_slices=[item.renumber_variables(indices) for item in slices],
        observers=rated[1].candidates if len(rated) > 1 else None,
        quantities=quantities,
    )


class _GroupAdder:
    """Adds sets of groups. Each set gets cut variables of its own."""

    def __init__(
        self,
        structure: NetworkStructure,
        domain: Mapping[str, DomainVariable],
        observations: Observations,
        wiring: GroupWiring,
    ) -> None:
        self._structure, self._groups = structure, structure.groups
        self._observations, self._wiring, self._builder = observations, wiring, wiring.builder
        self.outputs: list[GroupVariables] = []
        self.cuts: list[GroupVariables] = []
        self.translations, self.has_translations = Translations(structure.tables, domain), False

    def add_groups(self, selected: IntArray) -> None:
        """Add the ascending ``selected`` groups, which must include their unobserved inputs."""
        builder, observations = self._builder, self._observations
        inputs, variables = (
            self._groups.inputs.take_rows(selected),
            builder.reserve_variables(len(selected)),
        )
        self.outputs.append(GroupVariables(variables, selected))
        is_observed = observations.is_observed[selected]
        wiring = self._wiring
        mixtures = wiring.mixtures.outcomes if wiring.mixtures else None
        for outcomes in (wiring.outcomes, wiring.constant_tables, mixtures):
            if outcomes is not None:
                has_outcome = (outcomes[selected] != MISSING) & is_observed
                likelihoods = np.tile(OUTCOME_LIKELIHOOD, int(has_outcome.sum()))
                builder.add_evidence(variables[has_outcome], likelihoods)
                is_observed &= ~has_outcome
        builder.add_evidence(
            variables[is_observed], observations.gather_likelihoods(selected[is_observed])
        )
        variable_by_group = np.full(len(self._groups), MISSING)
        variable_by_group[selected] = variables
        if len(cut := sort_unique(inputs.values[observations.is_observed[inputs.values]])):
            variable_by_group[cut] = roots = builder.reserve_variables(len(cut))
            claim_indices = self._structure.scope.variables[self._groups.instances[cut]]
            claims = self._structure.scope.claims
            numbers, firsts = factorize(claims.label_ids[claim_indices])
            tables = map_distinct(
                self._intern_cut_table, observations.indices[cut], claim_indices[firsts][numbers]
            )
            builder.define_variables(
                roots, tables, Csr(np.zeros(len(cut) + 1, np.int64), NO_INDICES)
            )
            self.cuts.append(GroupVariables(roots, cut))
        parents = Csr(inputs.offsets, variable_by_group[inputs.values])
        if self._structure.scope.instance_count > self._structure.scope.scenario_count:
            steps = selected.repeat(inputs.lengths)
            self.has_translations |= self.translations.add_variables(
                wiring, self._structure.scope, parents.values, steps, inputs.values
            )
        self._wiring.define_variables(selected, variables, parents)

    def _intern_cut_table(self, statement_index: int, variable_index: int) -> int:
        """On an open question a statement is per value, and a state may stand for several."""
        distribution = self._observations.distributions[statement_index]
        if weights := self._structure.scope.claims.variables[variable_index].weights:
            masses = np.multiply(distribution, weights)
            distribution = tuple((masses / masses.sum()).tolist())
        return self._builder.intern_root_table(distribution)


def _mark_deterministic(circuit: Circuit, tables: GroupTables) -> BoolArray:
    """Return whether each group's channel has a zero, without which no evidence is impossible."""
    values = circuit.values
    has_zero = np.array(
        [not all(values[slot] > 0 for slot in set(c.slots)) for c in tables.channels], np.bool_
    )
    components = tables.components
    is_match = has_zero[tables.channel_indices[components.values]]
    return build_mask(components.row_indices[is_match], components.row_count)


def _merge_pairs(pairs: Sequence[GroupVariables], indices: IntArray) -> GroupVariables:
    variables, groups = map(np.concatenate, zip((NO_INDICES, NO_INDICES), *pairs, strict=True))
    return GroupVariables(indices[variables], groups)
