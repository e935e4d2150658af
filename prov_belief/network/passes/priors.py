"""Rule: a claim's prior is stated, or follows from its class's rates, or is uniform."""

from collections.abc import Sequence

from prov_belief.network.circuit import ONE, Circuit, Slot
from prov_belief.network.label_tables import LabelRates, build_label_rates
from prov_belief.provenance import ClaimVariable
from prov_belief.provenance.labels import map_labels_to_states


def build_prior(circuit: Circuit, variable: ClaimVariable, rates: LabelRates) -> Sequence[Slot]:
    """Return unshared slots for the prior of the root ``variable``, given its label ``rates``."""
    stated = variable.prior
    assert stated
    if not variable.has_class_prior:
        is_default = bool(variable.unstated)
        return circuit.intern_parameter(variable.node, "prior", [stated], is_default=is_default)
    if not variable.is_question:
        base_rates = variable.class_ratings.base_rates.items()
        rows = [circuit.intern_parameter(node, "baseRate", [(1 - p, p)]) for node, p in base_rates]
        return circuit.add_copies(circuit.add_means(rows))

    # The answers without a stated prior divide the remainder by their labels' rates.
    rates_by_state: dict[int, list[Slot]] = {variable.states[c]: [] for c in variable.unstated}
    excluded: list[Slot] = []
    states = map_labels_to_states(tuple(rates), variable.labels) or ()
    for state, slot in zip(states, rates.values(), strict=True):
        rates_by_state.get(state, excluded).append(slot)
    included = (slot for slots in rates_by_state.values() for slot in slots)
    scale = circuit.add_normalizer(included, excluded)
    remainder = sum(stated[state] for state in rates_by_state)
    return [
        circuit.add_sum(
            [(remainder, slot, scale) for slot in rates_by_state[state]]
            if state in rates_by_state
            else [(probability, ONE, ONE)],
            is_unique=True,
        )
        for state, probability in enumerate(stated)
    ]


def compute_prior(variable: ClaimVariable) -> tuple[float, ...]:
    """Return the prior of the root ``variable``, with its class's rates applied."""
    circuit = Circuit()
    rates = build_label_rates(circuit, variable.class_ratings.answer_rates)
    return tuple(circuit.values[slot] for slot in build_prior(circuit, variable, rates))
