"""The formulas for the tables of sources and steps. Each is written once, as slots of a circuit."""

from collections.abc import Mapping, Sequence
from math import fsum
from typing import NamedTuple

import numpy as np

from prov_belief.graph.arrays import IntArray
from prov_belief.network.circuit import ONE, ZERO, Circuit, Slot
from prov_belief.network.label_tables import build_label_table
from prov_belief.provenance import ClaimVariable, Rating, Role
from prov_belief.provenance.labels import Labels, map_labels_to_states
from prov_belief.provenance.ratings import CHANNEL_RATINGS, Ratings
from prov_belief.provenance.values import ExpertRows
from prov_belief.vocabulary import OPEN_VALUE_COUNT

DEFAULT_ACCURACY = 0.9

type Slots = Sequence[Slot] | IntArray


class StateSpace(NamedTuple):
    """All that a channel takes from its claim variable."""

    state_count: int = 2
    is_question: bool = False
    labels: Labels = ()
    weights: tuple[float, ...] = ()
    is_quantity: bool = False

    @classmethod
    def from_variable(cls, variable: ClaimVariable) -> StateSpace:
        return cls(
            variable.state_count,
            variable.is_question,
            variable.labels,
            variable.weights,
            variable.number_line is not None,
        )


YES_NO = StateSpace()


class Channel(NamedTuple):
    """P(output | combined input) for k states, with trust applied.

    Attributes:
        sensitivity: On a question, this and ``specificity`` are the mean of the diagonal.
        slots: The k * k entries, row by row; or just a diagonal and an off-diagonal entry.
    """

    sensitivity: Slot
    specificity: Slot
    slots: Sequence[Slot]
    state_count: int

    @classmethod
    def from_yes_no(cls, slots: Sequence[Slot]) -> Channel:
        return cls(slots[3], slots[0], slots, 2)

    def expand_slots(self) -> Slots:
        """Return the slots of all k * k entries."""
        if len(self.slots) > 2:
            return self.slots
        slots = np.full(self.state_count**2, self.slots[1])
        slots[:: self.state_count + 1] = self.slots[0]
        return slots


def build_identity_channel(state_count: int) -> Channel:
    return Channel(ONE, ONE, (ONE, ZERO), state_count)


def build_uniform_channel(
    circuit: Circuit, state_count: int, weights: Sequence[float] = ()
) -> Channel:
    """Return a channel that carries no information; ``weights`` are those of an open question."""
    if weights:
        (slot,) = circuit.add_constants([1 / OPEN_VALUE_COUNT])
        return _build_open_channel(circuit, slot, slot, weights)
    (slot,) = circuit.add_constants([1 / state_count])
    return Channel(slot, slot, (slot, slot), state_count)


def build_channel(
    circuit: Circuit, ratings: Ratings, rating: Rating, space: StateSpace, *, has_default: bool
) -> Channel:
    """Return the channel of an entity with ``rating``.

    Args:
        has_default: Whether a missing sensitivity or specificity is ``DEFAULT_ACCURACY``, not 1.
    """
    state_count, tables = space.state_count, rating.confusion_tables
    trust = read_probability(circuit, ratings, rating, "trust")

    def apply_trust(slots: Sequence[Slot], value_count: int = state_count) -> Sequence[Slot]:
        """Apply trust T to each probability p: T * p + (1 - T) / k."""
        if trust is None:
            return slots
        noise = 1 / value_count, trust[0], ONE
        return [circuit.add_sum(((1.0, trust[1], slot), noise)) for slot in slots]

    if has_confusion_table(rating, space):
        by_node = dict(zip(rating.origins["confusion"], tables, strict=True))
        slots = apply_trust(build_label_table(circuit, "confusion", by_node, space.labels))
        accuracy = circuit.add_total(slots[:: state_count + 1], 1 / state_count)
        return Channel(accuracy, accuracy, slots, state_count)
    if rating.has_expert_table and not space.is_question:
        return Channel.from_yes_no(apply_trust((ONE, ZERO, ZERO, ONE)))
    (miss, sensitivity), (false_alarm, specificity) = (
        read_probability(circuit, ratings, rating, name)
        or (_read_default(circuit, ratings, rating) if has_default else (ZERO, ONE))
        for name in CHANNEL_RATINGS
    )
    if space.is_quantity:
        # A value is kept, or else drawn at random, so its weight is the same for any cell count.
        rates = rating.role is Role.SOURCE and read_probability(
            circuit, ratings, rating, "outlierRate"
        )
        kept, drawn = rates or circuit.add_means([(sensitivity, miss), (specificity, false_alarm)])
        wrong = circuit.add_total([drawn], 1 / state_count)
        accuracy = circuit.add_sum([(1.0, kept, trust[1] if trust else ONE)])
        slots = apply_trust((circuit.add_total((kept, wrong)), wrong))
        return Channel(accuracy, accuracy, slots, state_count)
    if not space.is_question:
        return Channel.from_yes_no(apply_trust((specificity, false_alarm, miss, sensitivity)))
    right = circuit.add_total((sensitivity, specificity), 1 / 2)
    value_count = OPEN_VALUE_COUNT if space.weights else state_count
    wrong = circuit.add_total((miss, false_alarm), 1 / 2 / (value_count - 1))
    right, wrong = apply_trust((right, wrong), value_count)
    if space.weights:
        return _build_open_channel(circuit, right, wrong, space.weights)
    return Channel(right, right, (right, wrong), state_count)


def has_confusion_table(rating: Rating, space: StateSpace) -> bool:
    """Return whether tables over labels give the channel of ``rating`` on ``space``."""
    tables = rating.confusion_tables
    return bool(tables) and all(map_labels_to_states(t.labels, space.labels) for t in tables)


def _build_open_channel(
    circuit: Circuit, right: Slot, wrong: Slot, weights: Sequence[float]
) -> Channel:
    """Return the channel of an open question, whose states stand for ``weights`` values.

    A value is reported ``right`` / ``wrong`` times as often when it is true as when another is,
    however many values there are.
    """
    value_count, other_count = round(fsum(weights)), OPEN_VALUE_COUNT - 1
    if value_count > OPEN_VALUE_COUNT:
        fraction = other_count / (value_count - 1)
        included = circuit.add_sum([(fraction, right, ONE), (other_count, wrong, ONE)])
        scale = circuit.add_normalizer([included], [circuit.add_total([right], 1 - fraction)])
        right, wrong = (circuit.add_sum([(fraction, slot, scale)]) for slot in (right, wrong))
    if (distinct := sorted(set(weights))) == [1]:
        return Channel(right, right, (right, wrong), len(weights))
    by_weight = {
        weight: (
            circuit.add_total([wrong], weight),
            circuit.add_sum([(1.0, right, ONE), (max(weight - 1, 0), wrong, ONE)]),
            circuit.add_constants([weight / value_count])[0],
        )
        for weight in distinct
    }
    off_diagonal, diagonal, noise = zip(*map(by_weight.__getitem__, weights), strict=True)
    size = len(weights)
    table = list(off_diagonal) * size
    table[:: size + 1] = diagonal
    for row, weight in enumerate(weights):
        # An answer of negligible weight reaches a step only from an uninformative report.
        if weight < 1:
            table[row * size : (row + 1) * size] = noise
    return Channel(right, right, table, size)


def read_probability(
    circuit: Circuit, ratings: Ratings, rating: Rating, name: str
) -> Sequence[Slot] | None:
    """Return slots for (1 - p, p), where p is the rating ``pb:name``; None if none applies."""
    if name not in rating.origins:
        return None
    rows = []
    for node in rating.origins[name]:
        value, stated_name = ratings.get_value(name, node), ratings.get_stated_name(name, node)
        rows.append(circuit.intern_parameter(node, stated_name, [(1 - value, value)]))
    return circuit.add_means(rows)


def build_expert_table(
    circuit: Circuit,
    owner: int,
    rows: ExpertRows,
    parent_indices: Mapping[int, int],
    channel: Channel,
) -> list[Slot]:
    """Return the table of a variable whose expert's ``rows`` are followed by ``channel``.

    Args:
        owner: The node that states the rows.
        parent_indices: For each input that the rows name, the position of its parent variable.
            Inputs that share a parent always agree, so the other rows are never reached.
    """
    ordered = sort_expert_rows(rows)
    slots = circuit.intern_parameter(owner, "row", [(1 - p, p) for _, p in ordered])
    slots_by_condition = {when: slots[2 * i : 2 * i + 2] for i, (when, _) in enumerate(ordered)}
    last, noise = max(parent_indices.values(), default=-1), channel.slots
    table = []
    for row in range(1 << (last + 1)):
        when = frozenset(node for node, i in parent_indices.items() if row >> (last - i) & 1)
        no, yes = slots_by_condition[when]
        table += [circuit.add_sum(((1.0, no, noise[s]), (1.0, yes, noise[2 + s]))) for s in (0, 1)]
    return table


def sort_expert_rows(rows: ExpertRows) -> list[tuple[frozenset[int], float]]:
    """Return ``rows`` in the order of their parameter: by the number of inputs that say yes."""
    return sorted(rows, key=lambda row: (len(row[0]), sorted(row[0])))


def _read_default(circuit: Circuit, ratings: Ratings, rating: Rating) -> Sequence[Slot]:
    """Return the built-in accuracy, as the default class's parameter that would override it."""
    node = ratings.default_classes[rating.role]
    unset = [name for name in CHANNEL_RATINGS if ratings.get_value(name, node) is None]
    name = unset[0] if len(unset) == 1 else "accuracy"
    value = ratings.built_in_overrides.get(node, DEFAULT_ACCURACY)
    return circuit.intern_parameter(node, name, [(1 - value, value)], is_default=True)
