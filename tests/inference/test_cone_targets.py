"""Posteriors inside the cones of folded gates with many states, against brute force."""

import numpy as np
import pytest

from prov_belief.inference import Network, Rule, Settings, Status, Table, editing, posteriors
from prov_belief.inference.exact.cone_targets import fold_around_targets
from prov_belief.inference.exact.folding import cones
from prov_belief.inference.exact.solver import plan_component, solve_within_budget
from prov_belief.inference.progress import ProgressRange
from tests.inference.networks import (
    build_query,
    build_star,
    draw_rows,
    make_channel,
    make_one_hot,
    split_by_target,
    to_posteriors,
)
from tests.inference.oracle import compute_posteriors

BUDGET = Settings().budget


def generate_digests(seed):
    """Return gates over sources, relays, statements and other gates, and unobserved readers."""
    rng, network = np.random.default_rng(seed), Network()
    state_count, size = ((3, 11), (5, 8))[seed % 2]

    def add_variable(parents=(), rule=Rule.TABLE):
        row_count = state_count if rule else state_count ** len(parents)
        table = Table(draw_rows(rng, row_count, state_count, 0.2), rule)
        if row_count == state_count and rng.random() < 0.8:
            table = make_channel(rng.choice([0.1, 0.6, 0.6, 1]), rule, state_count)
        return network.add(table, tuple(parents))

    def observe(variable):
        state = rng.integers(state_count)
        likelihoods = make_one_hot(state, state_count), tuple(rng.random(state_count))
        network.evidence[variable] = likelihoods[rng.integers(2)]

    hub = add_variable([add_variable()] if seed % 3 == 0 else [])
    unread, rules = [add_variable([hub])], [Rule.MAJORITY, Rule.MAJORITY, Rule.AVERAGE]
    while len(network) < size - 3:
        draw = rng.random()
        if draw < 0.1:
            unread.append(network.add(Table(draw_rows(rng, 1, state_count, 0.8))))
        elif draw < 0.25:
            unread.append(add_variable([unread.pop()]))
        elif draw < 0.5 and len(unread) > 2:
            unread[-3:] = [add_variable(unread[-3:], Rule(rng.choice(rules)))]
        else:
            unread.append(add_variable([hub]))
    gate = add_variable([*unread, *[hub] * (seed % 7 == 0)], Rule(rng.choice(rules)))
    if seed % 5:
        observe(add_variable([gate, *[hub] * (seed % 5 == 1)]) if seed % 5 < 3 else gate)
    while len(network) < size:
        reader = add_variable(rng.choice(len(network), rng.integers(1, 3), replace=False).tolist())
        if rng.random() < 0.2:
            observe(reader)
    return network


def test_posteriors_in_cones_equal_brute_force(monkeypatch):
    monkeypatch.setattr(cones, "MAX_SMALL_GATE_ENTRIES", 1)
    monkeypatch.setattr(cones, "_MAX_UNFOLDED_ENTRIES", 0)
    monkeypatch.setattr(editing, "_MIN_COLLAPSED_STATES", 3)
    folded_count = 0
    for seed in range(40):
        network = generate_digests(seed)
        targets = np.arange(len(network))
        if folded := fold_around_targets(build_query(network, targets), BUDGET):
            marginals = solve_within_budget(plan_component(folded, BUDGET), BUDGET, ProgressRange())
            if (expected := compute_posteriors(network, targets)) is None:
                assert (marginals.status == Status.IMPOSSIBLE).all(), seed
                continue
            actual = split_by_target(to_posteriors(marginals))
            np.testing.assert_allclose(actual, expected, atol=1e-12, err_msg=f"seed {seed}")
            folded_count += 1
    assert folded_count > 15


def test_sources_of_a_majority_over_many_answers_are_exact():
    """With the claim known, a majority of three gives it with a chance that is easy to count."""
    state_count, right = 200, 0.6
    network, sources = build_star([make_channel(right, state_count=state_count)] * 3)
    gate = network.add(make_channel(1, Rule.MAJORITY, state_count), sources)
    network.evidence = dict.fromkeys((0, gate), make_one_hot(7, state_count))
    # Two wrong sources that differ leave a three-way tie.
    tie = (1 - right) ** 2 * (state_count - 2) / (state_count - 1) / 3
    if_right = 1 - (1 - right) ** 2 + tie
    total = right**3 + 3 * right**2 * (1 - right) + 3 * right * tie
    result = posteriors(network, sources, Settings(exact=True))
    assert [row[7] for row in split_by_target(result)] == pytest.approx(
        [right * if_right / total] * 3
    )
