"""Rule: an observed statement blocks propagation, so a copy of it adds no evidence.

A consumer of an observed group reads the statement, as a new root called a *cut variable*. A group
is *redundant* if it depends on cut variables alone.
"""

from typing import NamedTuple

import numpy as np

from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.graph.keys import MISSING, build_mask, find_keys
from prov_belief.graph.relation import Relation
from prov_belief.graph.traversal import mark_reachable
from prov_belief.network.diagnostics import Diagnostics, NoteKind
from prov_belief.network.passes.groups import DependenceGroups
from prov_belief.network.passes.observations import Observations, find_modes
from prov_belief.network.passes.translation import Translations
from prov_belief.network.scope import Scope


class Redundancy(NamedTuple):
    """Two masks over the groups.

    Attributes:
        is_copy: The observed redundant groups that get cut variables of their own. If copies of a
            soft statement shared its cut variable, they would harden it for its other consumers.
    """

    is_redundant: BoolArray
    is_copy: BoolArray


def find_redundant_groups(
    groups: DependenceGroups, observations: Observations, observing_steps: IntArray
) -> Redundancy:
    """Find them, given the ``observing_steps``, which read the claim as well as their inputs."""
    inputs, is_observed = groups.inputs, observations.is_observed
    is_cut = is_observed[inputs.values]
    if not is_cut.any():
        unset = np.zeros(len(groups), np.bool_)
        return Redundancy(unset, unset)
    latent_inputs = inputs.filter_values(~is_cut)
    latent_consumers = latent_inputs.transpose()
    origins = np.append((groups.input_counts == 0).nonzero()[0], observing_steps)
    is_redundant = ~mark_reachable(latent_consumers, origins)
    soft_consumers = inputs.row_indices[observations.mark_soft()[inputs.values]]
    reads_soft = mark_reachable(latent_consumers, soft_consumers)
    is_copy = is_redundant & is_observed & (reads_soft | (latent_inputs.lengths == 0))
    return Redundancy(is_redundant, is_copy)


def add_latent_ancestors(
    groups: DependenceGroups, observations: Observations, copies: IntArray
) -> IntArray:
    """Return ``copies`` and the unobserved groups between them and the statements they read."""
    latent_inputs = groups.inputs.filter_values(~observations.is_observed[groups.inputs.values])
    return mark_reachable(latent_inputs, copies).nonzero()[0]


def report_copy_errors(
    scope: Scope,
    groups: DependenceGroups,
    observations: Observations,
    redundancy: Redundancy,
    translations: Translations,
    diagnostics: Diagnostics,
) -> None:
    """Note the redundant reports that contradict a statement which they read."""
    if not redundancy.is_redundant.any():
        return
    # Equal statements on a single claim have no contradiction.
    scenarios, is_observed = scope.scenarios[groups.instances], observations.is_observed
    stated = Relation.from_columns(scenarios[is_observed], observations.indices[is_observed])
    has_variety = np.bincount(stated.subjects, minlength=scope.scenario_count) > 1
    has_variety |= scope.variable_counts > 1
    candidates = (redundancy.is_redundant & ~groups.is_void & has_variety[scenarios]).nonzero()[0]
    if not len(candidates):
        return
    distributions, indices = observations.distributions, observations.indices.tolist()
    variables = scope.variables[groups.instances].tolist()
    offsets, inputs = groups.inputs.offsets.tolist(), groups.inputs.values.tolist()
    # The observed group whose statement each group passes on.
    relayed = np.where(is_observed, np.arange(len(groups)), MISSING).tolist()
    replaced_modes = _collect_replaced_modes(scope, groups)
    copies, originals = [], []
    for group in candidates.tolist():
        received: dict[int, frozenset[int]] = {}
        for source in inputs[offsets[group] : offsets[group + 1]]:
            if (original := relayed[source]) != MISSING:
                states = find_modes(distributions[indices[original]])
                if indices[group] != MISSING:
                    states |= replaced_modes.get(original, frozenset())
                if read := translations.translate_states(
                    variables[original], variables[group], states
                ):
                    received[original] = read
        if indices[group] != MISSING:
            modes = find_modes(distributions[indices[group]])
            for original, original_modes in received.items():
                if modes.isdisjoint(original_modes):
                    copies.append(group)
                    originals.append(original)
        elif len(set(received.values())) == 1:
            relayed[group] = next(iter(received))
    if copies:
        members, is_counted = groups.members, observations.is_counted
        is_reported = is_counted & build_mask(np.array(copies), len(groups))[members.groups]
        instance_column = groups.instances[members.groups[is_reported]]
        diagnostics.add_subjects(
            NoteKind.COPY_ERROR, instance_column, members.entities[is_reported]
        )
        first_reports = members.entities[is_counted][
            members.groups[is_counted].searchsorted(originals)
        ]
        diagnostics.add_objects(NoteKind.COPY_ERROR, groups.instances[copies], first_reports)


def _collect_replaced_modes(scope: Scope, groups: DependenceGroups) -> dict[int, frozenset[int]]:
    """Return, by group, the states that its replaced versions stated. A copy of one is faithful."""
    is_replaced, statements = groups.members.is_replaced, scope.statements
    positions = find_keys(scope.statement_keys, groups.member_keys[is_replaced])
    is_stated = positions != MISSING
    indices = statements.distribution_indices[scope.statement_rows.values[positions[is_stated]]]
    stated = Relation.from_columns(groups.members.groups[is_replaced][is_stated], indices)
    return {
        group: frozenset().union(*(find_modes(statements.distributions[i]) for i in indices))
        for group, indices in stated.edges.items()
    }
