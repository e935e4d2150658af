"""The beliefs in recompiled variants of a sampled network, from the particles of that network."""

import numpy as np

from prov_belief.analysis.estimates import BeliefEstimates
from prov_belief.analysis.target import TargetAnalysis
from prov_belief.graph.arrays import IntArray
from prov_belief.graph.keys import MISSING
from prov_belief.inference.sampling.reweighting import PosteriorSample
from prov_belief.network import CompiledNetwork


def reweight_scenarios(
    target: TargetAnalysis, sample: PosteriorSample, network: CompiledNetwork
) -> BeliefEstimates:
    """Return the belief in each scenario of ``network``; NaN if it needs a sample of its own."""
    scope, dag = network.scope, network.dag
    estimates = BeliefEstimates.create_unsolved(scope.scenario_count)
    if len(network.probes.variables):
        return estimates
    count = target.network.scope.instance_count
    variable_by_key = {key: v for v, key in _list_variable_keys(target.network, count).items()}
    originals = np.full(len(dag), MISSING)
    for variable, key in _list_variable_keys(network, count).items():
        originals[variable] = variable_by_key.get(key, MISSING)
    claims = network.claims.variables[scope.instance_offsets[:-1] + target.instance]
    labels, ancestors = (
        dag.label_components(),
        dag.find_ancestors(np.append(dag.observed_variables, claims)),
    )
    for index, claim in enumerate(claims.tolist()):
        variables = ancestors[labels[ancestors] == labels[claim]]
        belief = sample.compute_with_network(
            dag.extract_subnetwork(variables), originals[variables]
        )
        estimates.assign_sampled(index, belief, target.max_reweighted_error)
    return estimates


def _list_variable_keys(
    network: CompiledNetwork, instance_count: int
) -> dict[int, tuple[int, ...]]:
    """Return by variable its role, its instance within its scenario, and its group's first entity.

    Any matching of variables gives valid weights. A close one keeps their variance low.
    """
    groups, claims = network.groups, network.claims
    heads = np.minimum.reduceat(groups.members.entities, groups.member_offsets[:-1])
    instances = np.arange(network.scope.instance_count)
    columns: list[tuple[IntArray, IntArray, IntArray]] = [
        (variables, instances, np.zeros_like(instances))
        for variables in (network.latent_variables, claims.perceived, claims.variables)
    ]
    columns += (
        (variables, groups.instances[owners], heads[owners])
        for variables, owners in (network.group_variables, network.cut_variables)
    )
    return {
        variable: (role, instance % instance_count, head)
        for role, column in enumerate(columns)
        for variable, instance, head in np.column_stack(column).tolist()
        if variable != MISSING
    }
