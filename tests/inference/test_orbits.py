"""Gates that are folded once per orbit of their boundary, against brute force."""

import numpy as np
import pytest

from prov_belief.inference import Network, Rule, Settings, Status, Table, derivatives, posteriors
from prov_belief.inference.exact.folding import cones, fold_gates
from tests.inference.networks import (
    build_query,
    draw_rows,
    make_channel,
    make_one_hot,
    split_by_target,
)
from tests.inference.oracle import compute_posteriors


def generate_mixed_gate(seed):
    """Return a gate over readers of the truth and of a perception, and the variables to query."""
    rng, network = np.random.default_rng(seed), Network()
    state_count = 4

    def draw_channel(rule=Rule.TABLE):
        return make_channel(rng.choice([0, 0.1, 0.6, 0.6, 0.9, 1]), rule, state_count)

    truth = network.add(Table(draw_rows(rng, 1, state_count, 0.1)))
    latent = network.add(Table(draw_rows(rng, state_count, 2 * state_count, 0.2)), (truth,))
    inputs = [truth] if seed % 7 == 0 else []
    for parent in (truth, latent, latent, rng.choice([truth, latent]).item()):
        blocks = [draw_channel().probabilities for _ in range(1 + (parent == latent))]
        # Other permutations make the distinguished state differ from the parent's.
        table = np.vstack(blocks)[:, np.roll(np.arange(state_count), rng.random() < 0.1)]
        inputs.append(network.add(Table(table), (parent,)))
    if seed % 6 == 0:
        inputs[-1] = network.add(Table(np.eye(1, state_count, rng.integers(state_count))))
    rule = Rule.AVERAGE if seed % 5 == 0 else Rule.MAJORITY
    table = draw_channel(rule) if seed % 3 else Table(draw_rows(rng, *[state_count] * 2, 0.2), rule)
    gate = network.add(table, tuple(inputs))
    for _ in range(rng.integers(3)):
        parent = rng.integers(gate, len(network)).item()
        if rng.random() < 0.2:
            network.add(draw_channel(Rule.AVERAGE), (truth, parent))
        else:
            network.add(draw_channel(Rule(rng.integers(2))), (parent,))
    for report in (len(network) - 1, rng.integers(gate, len(network)).item()):
        likelihoods = make_one_hot(rng.integers(state_count), state_count), rng.random(state_count)
        network.evidence[report] = tuple(likelihoods[rng.integers(2)])
    return network, [truth, latent, *[len(network) - 1] * (rng.random() < 0.3)]


def test_folding_by_orbits_equals_brute_force(monkeypatch):
    monkeypatch.setattr(cones, "MAX_SMALL_GATE_ENTRIES", 1)
    monkeypatch.setattr(cones, "_MIN_ORBIT_ENTRIES", 0)
    collapsed_count = 0
    for seed in range(30):
        network, targets = generate_mixed_gate(seed)
        folded = fold_gates(build_query(network, targets), Settings().budget)
        collapsed_count += (folded.dag.state_counts == 1).any()
        result = posteriors(network, targets, Settings(exact=True))
        if (expected := compute_posteriors(network, targets)) is None:
            assert (result.status == Status.IMPOSSIBLE).all(), seed
            continue
        for actual_row, expected_row in zip(split_by_target(result), expected, strict=True):
            np.testing.assert_allclose(actual_row, expected_row, atol=1e-12, err_msg=f"seed {seed}")
    assert collapsed_count > 8


def test_a_majority_over_truth_and_perception_is_exact_with_many_states():
    """Three perfect readers of the perception outvote two of the truth, so the gate reports it."""
    state_count, network = 400, Network()
    truth = network.add(Table(np.full((1, state_count), 1 / state_count)))
    perception = network.add(make_channel(0.7, state_count=state_count), (truth,))
    copy = make_channel(1, state_count=state_count)
    inputs = tuple(network.add(copy, (parent,)) for parent in [truth] * 2 + [perception] * 3)
    gate = network.add(make_channel(1, Rule.MAJORITY, state_count), inputs)
    network.evidence[gate] = make_one_hot(7, state_count)
    (belief,) = split_by_target(posteriors(network, [truth], Settings(exact=True)))
    assert belief[7] == pytest.approx(0.7)
    result = derivatives(network, Settings())
    assert np.exp(result.get_log_likelihood_gradient(truth)[7]) == pytest.approx(0.7)
    assert np.isnan(result.get_log_likelihood_gradient(gate)).all()


@pytest.mark.parametrize("private_count", [0, 2])
def test_a_gate_is_not_folded_into_a_table_as_large_as_its_own(private_count):
    """With three inputs of 40 states, such a fold would take seconds and save nothing."""
    state_count, network = 40, Network()
    channel = make_channel(0.7, state_count=state_count)
    truth = network.add(Table(np.full((1, state_count), 1 / state_count)))
    shared = [network.add(channel, (truth,)) for _ in range(3)]
    inputs = [network.add(channel, (v,)) for v in shared[:private_count]] + shared[private_count:]
    gate = network.add(make_channel(0.9, Rule.MAJORITY, state_count), tuple(inputs))
    query = build_query(network, [*shared, gate])
    assert fold_gates(query, Settings().budget).dag.rules[gate] == Rule.MAJORITY
