"""The value of observing what an entity states, whether or not it is in the network yet."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from prov_belief.analysis.decisions.payoffs import ExpectedGain, GainEvaluator
from prov_belief.analysis.quantities import attach_readings
from prov_belief.analysis.queries import to_network
from prov_belief.analysis.target import TargetAnalysis
from prov_belief.graph.keys import MISSING, NO_INDICES
from prov_belief.network import CompiledNetwork, Scope
from prov_belief.network.assembly import assemble_network
from prov_belief.network.compiled import NetworkStructure
from prov_belief.network.passes.groups import DependenceGroups, list_merge_keys
from prov_belief.network.passes.outcome_tables import OutcomePolicy
from prov_belief.network.passes.partial_independence import find_partial_independence
from prov_belief.network.scope import KEY_STRIDE
from prov_belief.provenance import Statement, Statements

type EntityInstance = tuple[int, int]
"""An entity, and the claim instance that it would make a statement on."""


def compute_statement_gains(
    target: TargetAnalysis, evaluator: GainEvaluator, candidates: Sequence[EntityInstance]
) -> dict[EntityInstance, ExpectedGain]:
    """Return the gain from the statement of each of ``candidates`` that can be valued."""
    tables, groups = target.context.tables, target.network.groups
    members = groups.members
    is_source = ((groups.input_counts == 0) & ~groups.is_void)[members.groups] & ~members.is_alias
    source_keys = list_merge_keys(tables, members.groups[is_source], members.entities[is_source])
    instances = groups.instances.tolist()
    group_by_merge_key = {(key, instances[group]): group for group, key in source_keys}
    entities = np.array([entity for entity, _ in candidates], np.int64)
    indices = tables.lineage.sources.mark_members(entities).nonzero()[0]
    merge_keys = list_merge_keys(tables, indices, entities[indices]).edges

    group_by_member = _index_members(groups)
    existing, new = {}, []
    for index, (entity, instance) in enumerate(candidates):
        matches = (
            group_by_member.get((entity, instance)),
            *(group_by_merge_key.get((key, instance)) for key in merge_keys.get(index, ())),
        )
        if (group := next((group for group in matches if group is not None), None)) is not None:
            existing[entity, instance] = group
        elif entity not in tables.relations.revision.subject_set:
            new.append((entity, instance))
    existing_gains = _compute_group_gains(target.network, evaluator, existing)
    return existing_gains | _compute_new_gains(target, evaluator, new)


def _compute_new_gains(
    target: TargetAnalysis, evaluator: GainEvaluator, candidates: Sequence[EntityInstance]
) -> dict[EntityInstance, ExpectedGain]:
    """Add ``candidates`` to the network: all at once, unless that would merge any of them."""
    if not candidates:
        return {}
    structure = _compile_with_candidates(target, candidates)
    is_reinterpreted = _reinterprets_reports(target.network, structure)
    if len(candidates) > 1 and (
        is_reinterpreted or not _preserves_groups(target.network.groups, structure)
    ):
        half = len(candidates) // 2
        first_gains = _compute_new_gains(target, evaluator, candidates[:half])
        return first_gains | _compute_new_gains(target, evaluator, candidates[half:])
    if is_reinterpreted or structure.is_cyclic.any():
        return {}
    network = assemble_network(
        structure, target.compiler.domain, keep_copies=False, outcome_policy=OutcomePolicy.ALL
    )
    if network.group_tables.is_invalid.any():
        return {}
    group_by_member = _index_members(network.groups)
    groups = {candidate: group_by_member[candidate] for candidate in candidates}
    return _compute_group_gains(network, evaluator, groups)


def _compile_with_candidates(
    target: TargetAnalysis, candidates: Sequence[EntityInstance]
) -> NetworkStructure:
    """Return the groups that result if ``candidates`` make statements, with those unobserved."""
    actual, first_index = target.compiler.tables.statements, target.claim_variables[0].index
    entities, instances = np.array(candidates, np.int64).T
    placeholders = [
        Statement((1 / variable.state_count,) * variable.state_count)
        for variable in target.claim_variables
    ]
    variables = np.concatenate((actual.variables, instances + first_index))
    entities = np.concatenate((actual.entities, entities))
    value_indices = np.concatenate((actual.value_indices, instances + len(actual.values)))
    order = (variables * KEY_STRIDE + entities).argsort(kind="stable")
    columns = variables[order], entities[order], value_indices[order]
    statements = Statements(*columns, [*actual.values, *placeholders], actual.about)
    compiler = target.compiler.with_statements(statements)
    scope = Scope.from_components(compiler.tables, np.array([target.component]))
    is_actual = order[scope.statement_rows.values] < len(actual)
    return replace(compiler.compile_structure(scope), scope=scope.filter_statements(is_actual))


def _preserves_groups(original: DependenceGroups, extended: NetworkStructure) -> bool:
    """Return whether every group of ``extended`` is one of ``original``, or a single entity."""
    if extended.is_cyclic.any():
        return False
    return _list_merged_groups(extended.groups) <= _list_merged_groups(original)


def _reinterprets_reports(original: CompiledNetwork, extended: NetworkStructure) -> bool:
    """Return whether the mere presence of the candidates changes what other reports count for.

    Their statements are then no observation in the present network, and have no value in it.
    """

    def describe_roles(structure: NetworkStructure) -> list[set[int]]:
        groups = structure.groups
        keys, partial = groups.member_keys, find_partial_independence(structure.tables, groups)
        columns = (
            keys[groups.is_void[groups.members.groups]],
            keys[partial.member_indices] if partial else NO_INDICES,
            structure.rebuttals.reports,
        )
        return [set(np.intersect1d(c, original.groups.member_keys).tolist()) for c in columns]

    return describe_roles(original.structure) != describe_roles(extended)


def _list_merged_groups(groups: DependenceGroups) -> set[frozenset[int]]:
    """Return the member keys of each group that has several members."""
    offsets, keys = groups.member_offsets, groups.member_keys.tolist()
    merged = (np.diff(offsets) > 1).nonzero()[0].tolist()
    return {frozenset(keys[offsets[group] : offsets[group + 1]]) for group in merged}


def _index_members(groups: DependenceGroups) -> dict[EntityInstance, int]:
    """Return the group of each entity that has a row in the network."""
    members = groups.members.take_members((groups.members.rows != MISSING).nonzero()[0])
    pairs = zip(members.entities.tolist(), groups.instances[members.groups].tolist(), strict=True)
    return dict(zip(pairs, members.groups.tolist(), strict=True))


def _compute_group_gains(
    network: CompiledNetwork, evaluator: GainEvaluator, groups: Mapping[EntityInstance, int]
) -> dict[EntityInstance, ExpectedGain]:
    """Return the gain from observing each of ``groups``, which is 0 if it has a statement."""
    variable_by_group = {g: v for v, g in np.transpose(network.group_variables).tolist()[::-1]}
    is_observed = network.observations.is_observed
    latent = {key: variable_by_group[g] for key, g in groups.items() if not is_observed[g]}
    gains = dict.fromkeys(groups, ExpectedGain())
    if latent:
        extended = to_network(network.dag)
        is_pooled = attach_readings(network, extended)
        for key in [key for key, variable in latent.items() if is_pooled[variable]]:
            del latent[key], gains[key]
    if latent:
        gain_by_variable = evaluator.compute_gains(
            extended, network.claims.variables, list(latent.values())
        )
        gains |= {key: gain_by_variable[variable] for key, variable in latent.items()}
    return gains
