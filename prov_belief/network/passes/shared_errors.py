"""Rule: first-hand sources read a shared perception of the claim, which may be wrong or ambiguous.

A shared error replaces the truth with a new draw. Ambiguity adds a second draw, the distractor: the
claim then has a dominant and a secondary answer, and each source perceives one of the two.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from prov_belief.graph.arrays import IntArray
from prov_belief.network.circuit import ONE, ZERO, Circuit, Slot
from prov_belief.network.cpts import Slots
from prov_belief.network.label_tables import LabelRates, build_label_table
from prov_belief.provenance.claims import Redraw
from prov_belief.provenance.labels import Labels

DOMINANT_PROBABILITY = 2 / 3
"""How often a source perceives the dominant answer, and how often that is not the distractor."""


class RedrawTable(NamedTuple):
    """P(new draw | answer), row by row; and unshared slots for (1 - p, p), if p gives it."""

    slots: Slots
    probability: Sequence[Slot] = ()


def build_redraw_table(
    circuit: Circuit,
    names: tuple[str, str],
    redraw: Redraw,
    prior: Sequence[Slot],
    labels: Labels,
    rates: LabelRates,
) -> RedrawTable:
    """Return (1 - p) * I + p * ``prior``, or the mean of the tables that replace that.

    Args:
        names: The properties that state the probability and the tables.
    """
    if redraw.tables:
        return RedrawTable(build_label_table(circuit, names[1], redraw.tables, labels, rates))
    rows = [
        circuit.intern_parameter(node, names[0], [(1 - p, p)])
        for node, p in redraw.probabilities.items()
    ]
    keep, draw = probability = circuit.add_copies(circuit.add_means(rows))
    drawn = [circuit.add_sum([(1.0, draw, slot)]) for slot in prior]
    slots = np.array(drawn * len(prior))
    slots[:: len(prior) + 1] = [circuit.add_total((keep, slot)) for slot in drawn]
    return RedrawTable(slots, probability)


def build_ambiguity_table(circuit: Circuit, distractors: Slots, state_count: int) -> IntArray:
    """Return P(dominant, secondary | answer), shape (k * k * k,), from P(distractor | answer)."""
    table = np.full((state_count,) * 3, ZERO)
    for index, slot in enumerate(map(int, distractors)):
        answer, distractor = divmod(index, state_count)
        if answer == distractor:
            table[answer, answer, answer] = slot
        else:
            table[answer, answer, distractor] = circuit.add_total([slot], DOMINANT_PROBABILITY)
            table[answer, distractor, answer] = circuit.add_total([slot], 1 - DOMINANT_PROBABILITY)
    return table.ravel()


def build_perception_table(circuit: Circuit, state_count: int) -> IntArray:
    """Return P(what one source perceives | dominant, secondary), shape (k * k * k,)."""
    secondary, dominant = circuit.add_constants((1 - DOMINANT_PROBABILITY, DOMINANT_PROBABILITY))
    first, second, perceived = np.indices((state_count,) * 3).reshape(3, -1)
    slots = np.array((ZERO, secondary, dominant, ONE), np.int64)
    table: IntArray = slots.take(2 * (perceived == first) + (perceived == second))
    return table
