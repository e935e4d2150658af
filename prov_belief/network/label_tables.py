"""The formulas that turn tables over shared labels into tables over one question's answers."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from prov_belief.graph.keys import MISSING
from prov_belief.network.circuit import ONE, Circuit, Product, Slot
from prov_belief.provenance.labels import AnswerRates, ConfusionTable, Labels, map_labels_to_states

type LabelRates = Mapping[str, Slot]
"""The slot of each label's probability of being true, in label order."""


def build_label_rates(circuit: Circuit, tables: Mapping[int, AnswerRates]) -> LabelRates:
    """Return the mean of the ``pb:answerRate`` tables, over the union of their labels."""
    slots_by_label: dict[str, list[Slot]] = {}
    for node, table in tables.items():
        slots = circuit.intern_parameter(node, "answerRate", [table.rates])
        for label, slot in zip(table.labels, slots, strict=True):
            slots_by_label.setdefault(label, []).append(slot)
    return {
        label: circuit.add_total(slots_by_label[label], 1 / len(tables))
        for label in sorted(slots_by_label)
    }


def build_label_table(
    circuit: Circuit,
    name: str,
    tables: Mapping[int, ConfusionTable],
    answer_labels: Labels,
    rates: LabelRates | None = None,
) -> Sequence[Slot]:
    """Return the mean of the ``pb:name`` tables as P(answer | answer), row by row.

    Args:
        tables: The tables by the node that states each. All must apply to ``answer_labels``.
        rates: They weight the labels behind one answer, for a table with just those labels.
    """
    state_count, mapped = len(answer_labels), list[Sequence[Slot]]()
    for node, table in tables.items():
        slots, size = circuit.intern_parameter(node, name, table.rows), len(table.labels)
        if table.labels == answer_labels:
            mapped.append(slots)
            continue
        labels_by_state, unmapped = _group_labels(table.labels, answer_labels)
        weights = list(rates.values()) if rates and tuple(rates) == table.labels else None
        entries = []
        for actual in labels_by_state:
            # An answer that has no label in the table may be any of them.
            row_weights = _weight_labels(
                circuit, actual or range(size), weights if actual else None
            )
            rows = [(w, factor, slots[label * size :]) for w, factor, label in row_weights]
            # A label that is no answer is spread evenly.
            shared = [(w / state_count, f, row[i]) for w, f, row in rows for i in unmapped]
            for reported in labels_by_state:
                direct = [(w, f, row[i]) for w, f, row in rows for i in reported]
                entries.append(circuit.add_sum(direct + shared))
        mapped.append(entries)
    return circuit.add_means(mapped)


@lru_cache(maxsize=4096)
def _group_labels(table_labels: Labels, answer_labels: Labels) -> tuple[list[list[int]], list[int]]:
    """Return the indices of the table's labels for each answer, and those that have no answer."""
    states = map_labels_to_states(table_labels, answer_labels) or ()
    *by_state, unmapped = (
        [index for index, other in enumerate(states) if other == state]
        for state in (*range(len(answer_labels)), MISSING)
    )
    return by_state, unmapped


def _weight_labels(
    circuit: Circuit, labels: Sequence[int], rates: Sequence[Slot] | None
) -> list[Product]:
    """Return P(label | one of ``labels``) as (weight, factor, label): by ``rates``, else evenly."""
    if len(labels) == 1 or not (rates and any(circuit.values[rates[i]] for i in labels)):
        return [(1 / len(labels), ONE, label) for label in labels]
    excluded = (slot for label, slot in enumerate(rates) if label not in labels)
    scale = circuit.add_normalizer((rates[label] for label in labels), excluded)
    return [(1.0, circuit.add_sum([(1.0, rates[label], scale)]), label) for label in labels]
