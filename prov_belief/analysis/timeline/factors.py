"""The likelihood that each fragment gives to each claim variable that is not a quantity.

Sources read the claim, or one *hub* variable that depends on it: the error that they share. Given
both, clusters are independent. So a new report changes only the factors of its cluster.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from prov_belief.analysis.timeline.fragments import Fragments, NotSeparableError
from prov_belief.analysis.timeline.periods import MAX_JOINT_STATE_COUNT
from prov_belief.graph.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    concatenate_ranges,
    group_by_label,
)
from prov_belief.graph.csr import Csr
from prov_belief.graph.keys import MISSING, build_mask
from prov_belief.inference import Dag, Settings, Status, derivatives, posteriors
from prov_belief.inference.editing import copy_subnetworks
from prov_belief.network import CompiledNetwork


class Factors(NamedTuple):
    """f factors on one claim variable.

    Attributes:
        logs: The log-likelihoods, shape (f, claim states or 1, hub states or 1). A factor is NaN
            if it has no exact value.
        spans: As in ``Fragments``, shape (3, f).
    """

    logs: FloatArray
    spans: IntArray


def iter_factors(fragments: Fragments, settings: Settings) -> Iterator[tuple[int, Factors]]:
    """Yield the position of each claim variable in its component, with the factors on it.

    Raises:
        NotSeparableError: A fragment depends on two claims jointly.
    """
    network, is_owned, spans = fragments
    scope, perceived, hubs = network.scope, network.claims.perceived, get_hubs(network)
    variables, groups = network.group_variables
    dag = network.dag.without_evidence(variables[~is_owned[groups]])
    # With uniform roots in place of the claims and hubs, their posteriors are their likelihoods.
    cut = _make_uniform_roots(dag, np.append(perceived, hubs))
    labels = cut.label_components()
    is_joint = (labels[hubs] == labels[perceived]) & (hubs != perceived)
    roots = np.union1d(perceived, hubs[~is_joint])
    if len(np.unique(labels[roots])) < len(roots):
        raise NotSeparableError
    is_used = build_mask(network.groups.instances[is_owned], scope.instance_count)
    is_used &= ~scope.claims.is_quantity[scope.variables]

    def split_factors(
        instances: IntArray,
        logs: FloatArray,
        offsets: IntArray,
        is_exact: BoolArray,
        on_claim: bool,
    ) -> Iterator[tuple[int, Factors]]:
        positions = instances % scope.variable_counts[0]
        for rows in group_by_label(positions, np.arange(len(instances))):
            instance = instances[rows[0]]
            claim_size, hub_size = dag.state_counts[[perceived[instance], hubs[instance]]]
            shape = (
                claim_size if on_claim or is_joint[instance] else 1,
                1 if on_claim else hub_size,
            )
            entries = concatenate_ranges(offsets[rows], np.full(len(rows), shape[0] * shape[1]))
            values = logs[entries].reshape(-1, *shape)
            values[~is_exact[rows]] = np.nan
            yield int(positions[rows[0]]), Factors(values, spans[:, instances[rows]])

    is_separate, is_read = is_used & ~is_joint, cut.child_counts > 0
    on_claims = (is_separate & is_read[perceived] & (hubs != perceived)).nonzero()[0]
    on_hubs = (is_separate & is_read[hubs]).nonzero()[0]
    targets, count = np.append(perceived[on_claims], hubs[on_hubs]), len(on_claims)
    result = posteriors(cut, targets, replace(settings, exact=True))
    logs, offsets, is_exact = (
        result.log_probabilities,
        result.offsets,
        result.status == Status.EXACT,
    )
    yield from split_factors(on_claims, logs, offsets[:count], is_exact[:count], True)
    yield from split_factors(on_hubs, logs, offsets[count:], is_exact[count:], False)
    if not len(joint := (is_used & is_joint).nonzero()[0]):
        return
    if dag.state_counts[perceived[joint]].max() > MAX_JOINT_STATE_COUNT:
        raise NotSeparableError
    # The log-derivatives of a hub's table are the log-likelihood of it and the claim together.
    kept = np.isin(labels, labels[hubs[joint]]).nonzero()[0]
    gradients = derivatives(_make_uniform_roots(dag, perceived).extract_subnetwork(kept), settings)
    targets = kept.searchsorted(hubs[joint])
    offsets, is_exact = gradients.table_offsets[targets], gradients.status[targets] == Status.EXACT
    yield from split_factors(joint, gradients.log_table_gradients, offsets, is_exact, False)


def compute_hub_prior(network: CompiledNetwork, instance: int) -> FloatArray:
    """Return P(claim, hub) on ``instance``. A claim that has causes is taken as uniform."""
    dag = network.dag
    claim, variable = int(network.claims.variables[instance]), int(get_hubs(network)[instance])
    tables, state_count = [], int(dag.state_counts[claim])
    while variable != claim:
        tables.append(dag.get_table(variable))
        variable = int(dag.parents[dag.parent_offsets[variable]])
    is_root = dag.parent_offsets[claim] == dag.parent_offsets[claim + 1]
    joint = np.diag(dag.get_table(claim)[0]) if is_root else np.eye(state_count) / state_count
    for table in reversed(tables):
        joint = joint @ table
    return joint


def _make_uniform_roots(dag: Dag, variables: IntArray) -> Dag:
    whole = Csr(np.array([0, len(dag)]), np.arange(len(dag)))
    return copy_subnetworks(dag, whole, build_mask(variables, len(dag)))


def get_hubs(network: CompiledNetwork) -> IntArray:
    """Return the hub variable of each instance in ``network``."""
    latents = network.latent_variables
    return np.where(latents == MISSING, network.claims.perceived, latents)
