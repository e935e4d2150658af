"""The variable of a partly first-hand step: a mixture of its gate and its observer.

Over k states its table has k ** 3 entries. A step that states one answer may have two states in
their place, that answer or another, and 2 * k ** 2 entries. If its inputs state one answer each,
the gate is a constant and is summed out, which leaves 2 * k entries and a single parent.
"""

from dataclasses import dataclass

import numpy as np

from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.graph.csr import Csr
from prov_belief.graph.keys import MISSING, build_mask, factorize
from prov_belief.graph.relation import Relation
from prov_belief.network.circuit import ONE, ZERO
from prov_belief.network.cpts import read_probability
from prov_belief.network.dag_builder import DagBuilder
from prov_belief.network.passes.channels import MAJORITY
from prov_belief.network.passes.groups import DependenceGroups
from prov_belief.network.passes.partial_independence import PartialIndependence
from prov_belief.network.passes.weakest_member import GroupTables
from prov_belief.provenance import ProvenanceTables


@dataclass(frozen=True, eq=False)
class ObservationMixtures:
    """The columns have one row for each group, with ``MISSING`` or False where it is no mixture.

    Attributes:
        observers: The variable of its observer.
        outcomes: Its answer, if its variable has two states.
        is_folded: Whether its gate is summed out.
    """

    tables: IntArray
    observers: IntArray
    outcomes: IntArray
    is_folded: BoolArray

    def define_variables(
        self, builder: DagBuilder, selected: IntArray, variables: IntArray, inputs: Csr
    ) -> tuple[IntArray, IntArray, Csr]:
        """Define the mixtures among ``variables``; return the three columns for the gates."""
        if (is_folded := self.is_folded[selected]).any():
            groups, rest = selected[is_folded], (~is_folded).nonzero()[0]
            parents = Csr(np.arange(len(groups) + 1), self.observers[groups])
            builder.define_variables(variables[is_folded], self.tables[groups], parents)
            selected, variables, inputs = selected[rest], variables[rest], inputs.take_rows(rest)
        indices = (self.tables[selected] != MISSING).nonzero()[0]
        gates, groups = variables.copy(), selected[indices]
        gates[indices] = builder.reserve_variables(len(indices))
        pairs = np.column_stack((gates[indices], self.observers[groups])).ravel()
        parents = Csr(2 * np.arange(len(indices) + 1), pairs)
        builder.define_variables(variables[indices], self.tables[groups], parents)
        return selected, gates, inputs


def build_mixtures(
    tables: ProvenanceTables,
    builder: DagBuilder,
    partial: PartialIndependence,
    steps: tuple[DependenceGroups, GroupTables],
    observer_variables: IntArray,
    state_counts: IntArray,
    answers: IntArray,
) -> ObservationMixtures:
    """Add the table of each step of ``partial``.

    Args:
        steps: All g groups, with their tables.
        state_counts: The number of states of each group's claim variable, shape (g,).
        answers: The one answer that each group states; ``MISSING`` to keep all its states.
    """
    groups, circuit, column = partial.groups, builder.circuit, partial.ratings
    channel_indices, modes = _find_constant_gates(*steps, groups, answers)
    keys = column.indices, state_counts[groups], answers[groups], channel_indices
    numbers, firsts = factorize(*(key - MISSING for key in keys), modes.factorize_rows()[0])
    added = []
    distinct = np.column_stack((firsts, *(key[firsts] for key in keys)))
    for row, rating, count, answer, channel in distinct.tolist():
        weights = read_probability(circuit, tables.ratings, column.distinct[rating], "firstHand")
        assert weights
        # Indexed by whether the gate agrees, plus twice whether the observer does.
        agreement = np.array((ZERO, *weights, ONE), np.int32)
        if answer == MISSING:
            is_equal = np.eye(count, dtype=np.int8)
            slots = agreement[is_equal[:, np.newaxis] + 2 * is_equal]
            added.append(builder.add_table(slots.ravel(), count))
            continue
        is_answer = (np.arange(count) == answer).astype(np.int8)
        if channel == MISSING:
            cases = is_answer[:, np.newaxis] + 2 * is_answer
            slots = agreement[np.stack((3 - cases, cases), axis=-1)]
        else:
            rows = np.reshape(steps[1].channels[channel].expand_slots(), (count, count))
            rows = rows[list(modes.get(row))]
            outputs = np.delete(rows, answer, axis=1).ravel().tolist(), rows[:, answer].tolist()
            copied = [[(1 / len(rows), weights[0], slot) for slot in item] for item in outputs]
            observed = (1.0, weights[1], ONE)
            by_observation = [
                (circuit.add_sum([*copied[0], observed]), circuit.add_sum(copied[1])),
                (circuit.add_sum(copied[0]), circuit.add_sum([*copied[1], observed])),
            ]
            slots = np.array(by_observation)[is_answer]
        added.append(builder.add_table(slots.ravel(), 2))
    columns = np.full((3, len(state_counts)), MISSING)
    columns[:, groups] = (
        np.array(added, np.int64)[numbers],
        observer_variables[partial.observer_indices],
        answers[groups],
    )
    is_folded = build_mask(groups[channel_indices != MISSING], len(state_counts))
    return ObservationMixtures(columns[0], columns[1], columns[2], is_folded)


def _find_constant_gates(
    groups: DependenceGroups,
    tables: GroupTables,
    selected: IntArray,
    answers: IntArray,
) -> tuple[IntArray, Csr]:
    """Find the ``selected`` groups that state one answer, and take a majority of stated answers.

    Returns:
        The channel index of each, or ``MISSING``; and the most frequent answers of its inputs.
    """
    inputs = groups.inputs.take_rows(selected)
    owners, stated = inputs.row_indices, answers[inputs.values]
    is_unknown = stated == MISSING
    is_unknown |= groups.instances[inputs.values] != groups.instances[selected[owners]]
    is_constant = ~build_mask(owners[is_unknown], len(selected)) & (answers[selected] != MISSING)
    rows = (is_constant & (tables.components.lengths[selected] == 1)).nonzero()[0]
    components = tables.components.take_rows(selected[rows]).values
    is_kept = tables.rule_indices[components] == MAJORITY
    channel_indices = np.full(len(selected), MISSING)
    channel_indices[rows[is_kept]] = tables.channel_indices[components[is_kept]]

    is_counted = channel_indices[owners] != MISSING
    owners, stated = owners[is_counted], stated[is_counted]
    numbers, _ = factorize(owners, stated)
    counts, maxima = np.bincount(numbers)[numbers], np.zeros(len(selected), np.int64)
    np.maximum.at(maxima, owners, counts)
    is_mode = counts == maxima[owners]
    modes = Relation.from_columns(owners[is_mode], stated[is_mode])
    return channel_indices, modes.to_csr(len(selected))
