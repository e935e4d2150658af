"""An optimization: a group with a statement on many answers has two states: it is made, or not.

Its table then has 2 * k entries, not k * k. No posterior changes, because the consumers of an
observed group read its cut variable.
"""

from enum import Enum, auto
from functools import lru_cache

import numpy as np

from prov_belief.graph.arrays import FloatArray, IntArray
from prov_belief.graph.keys import MISSING, build_mask, factorize
from prov_belief.network.circuit import ONE, Circuit, Slot
from prov_belief.network.cpts import Channel
from prov_belief.network.passes.groups import DependenceGroups
from prov_belief.network.passes.observations import Observations
from prov_belief.network.passes.weakest_member import GroupTables
from prov_belief.network.scope import Scope
from prov_belief.provenance.statements import Distribution

MAX_SQUARE_TABLE_STATES = 12

OUTCOME_LIKELIHOOD = (0.0, 1.0)

# The sampler's symmetry between answers needs square tables, so these many entries are accepted.
_MAX_SQUARE_ENTRIES = 2**22
# ``compute_output_weights`` divides by the range of a statement.
_MIN_STATEMENT_RANGE = 1e-6


class OutcomePolicy(Enum):
    """Which of the groups that can have an outcome table get one."""

    NONE = auto()
    ISOLATED = auto()
    """Those with one member and no consumer, which need no other answer when they are left out."""
    ALL = auto()


def find_outcomes(
    scope: Scope,
    groups: DependenceGroups,
    observations: Observations,
    tables: GroupTables,
    policy: OutcomePolicy,
) -> IntArray:
    """Return ``observations.indices`` for groups that get an outcome table, else ``MISSING``."""
    outcomes = np.full(len(groups), MISSING)
    state_counts = scope.claims.state_counts[scope.variables]
    is_large = (state_counts > MAX_SQUARE_TABLE_STATES) & ~scope.claims.is_quantity[scope.variables]
    if policy is OutcomePolicy.NONE or not is_large.any():
        return outcomes
    is_informative = [max(d) - min(d) > _MIN_STATEMENT_RANGE for d in observations.distributions]
    inputs, statements = groups.inputs, observations.indices
    is_selected = is_large[groups.instances] & np.array([*is_informative, False])[statements]
    is_selected &= (inputs.lengths <= 1) & (tables.components.lengths == 1)
    consumer_counts = np.bincount(inputs.values, minlength=len(groups))
    if policy is OutcomePolicy.ISOLATED:
        is_selected &= (np.diff(groups.member_offsets) == 1) & (consumer_counts == 0)
    selected = is_selected.nonzero()[0]
    channels = tables.channel_indices[tables.components.take_rows(selected).values]
    is_kept = np.array([len(channel.slots) == 2 for channel in tables.channels], np.bool_)[channels]

    # Sampling needs a loop: an unobserved group with several consumers, and a step that joins some.
    instances, count = groups.instances[selected], scope.instance_count
    is_shared = (consumer_counts > 1) & ~observations.is_observed
    may_be_sampled = build_mask(groups.instances[is_shared], count)
    may_be_sampled &= build_mask(groups.instances[inputs.lengths > 1], count)
    channel_counts = np.bincount(instances[factorize(instances, channels)[1]], minlength=count)
    is_affordable = channel_counts * state_counts**2 <= _MAX_SQUARE_ENTRIES
    is_kept &= ~(may_be_sampled & is_affordable)[instances]
    outcomes[selected[is_kept]] = statements[selected[is_kept]]
    return outcomes


def build_outcome_table(circuit: Circuit, channel: Channel, statement: Distribution) -> IntArray:
    """Return the rows (1 - L, L) for the likelihood L of ``statement``, shape (k * 2,)."""
    (right, wrong), other_count = channel.slots, channel.state_count - 2

    def add_mixture(*weights: float) -> Slot:
        return circuit.add_sum(
            (w, s, ONE) for w, s in zip(weights, (right, wrong), strict=True) if w
        )

    probabilities, indices = _factorize_statement(statement)
    rows = [(add_mixture(1 - p, other_count + p), add_mixture(p, 1 - p)) for p in probabilities]
    return np.array(rows, np.int64)[indices].ravel()


def compute_output_weights(table: FloatArray, statement: Distribution) -> FloatArray:
    """Return P(output | row) / P(``statement`` | row) for a group with the outcome ``table``.

    Args:
        table: One or more tables of ``build_outcome_table`` in a column, shape (b * k, 2).

    Returns:
        Shape (2, b * k): for an output that differs from the state of the row, and for that state.
    """
    likelihoods, probabilities = table[:, 1].reshape(-1, len(statement)), np.array(statement)
    low, high = probabilities.argmin(), probabilities.argmax()
    slopes = (likelihoods[:, high] - likelihoods[:, low]) / np.ptp(probabilities)
    wrong = likelihoods[:, low] - slopes * probabilities[low]
    entries = np.stack((wrong, wrong + slopes)).clip(0)[..., np.newaxis]
    return np.asarray(entries / np.where(likelihoods > 0, likelihoods, 1)).reshape(2, -1)


@lru_cache(maxsize=4096)
def _factorize_statement(statement: Distribution) -> tuple[list[float], IntArray]:
    probabilities, indices = np.unique(statement, return_inverse=True)
    return probabilities.tolist(), indices
