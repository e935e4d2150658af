"""Bucket elimination against brute force, and its fallback to the planning engine."""

from math import log

import numpy as np
import pytest

from prov_belief.inference import Rule, Settings, Status, posteriors, responses
from prov_belief.inference.exact.narrow import solve_narrow_components
from prov_belief.inference.query import Goal
from tests.inference import oracle
from tests.inference.networks import (
    BUDGET,
    build_query,
    build_star,
    concatenate_networks,
    generate_network,
    make_channel,
    make_one_hot,
)


@pytest.mark.usefixtures("both_jit_modes")
@pytest.mark.parametrize(("state_count", "max_inputs"), [(2, 3), (3, 1), (3, 2)])
def test_posteriors_equal_brute_force(state_count, max_inputs):
    statuses = []
    for seed in range(60):
        network = generate_network(seed, 14 - 3 * state_count, state_count, max_inputs)
        targets = sorted({seed % 5, seed % 3, len(network) - 1})[: 1 + seed % 3]
        marginals = solve_narrow_components(build_query(network, targets), BUDGET)
        expected = oracle.compute_posteriors(network, targets)
        (status,) = set(marginals.status)
        statuses.append(status)
        if status == Status.OVER_BUDGET:
            assert state_count > 2
        elif expected is None:
            assert status == Status.IMPOSSIBLE
        else:
            assert status == Status.EXACT
            np.testing.assert_allclose(np.exp(marginals.logs), np.ravel(expected), rtol=1e-12)
    assert Status.EXACT in statuses


@pytest.mark.usefixtures("both_jit_modes")
def test_responses_equal_brute_force():
    for seed in range(30):
        network = generate_network(seed, size=9, max_inputs=3, evidence_rate=0)
        query = build_query(network, range(1, len(network)), Goal.RESPONSES)
        marginals = solve_narrow_components(query, BUDGET)
        assert set(marginals.status) == {Status.EXACT}
        expected = oracle.compute_responses(network)[1:].ravel()
        np.testing.assert_allclose(np.exp(marginals.logs), expected, rtol=1e-12)


def build_unanimous_star(report_count):
    network, reports = build_star([make_channel(0.999)] * report_count)
    network.evidence = dict.fromkeys(reports, make_one_hot(1))
    return network


@pytest.mark.usefixtures("compiled_mode")
def test_components_that_would_underflow_are_planned_in_batches():
    report_counts = [90, 150] * 300
    union, claims = concatenate_networks(map(build_unanimous_star, report_counts))
    narrow = solve_narrow_components(build_query(union, claims), BUDGET)
    assert narrow.status.tolist() == [Status.EXACT, Status.OVER_BUDGET] * 300
    result = posteriors(union, claims, Settings())
    np.testing.assert_allclose(result.log_probabilities[::2], -log(999) * np.array(report_counts))


@pytest.mark.usefixtures("compiled_mode")
def test_responses_combine_narrow_and_wide_components():
    network, sources = build_star([make_channel(0.9)] * 21)
    gate = network.add(make_channel(1, Rule.AT_LEAST, threshold=20), sources[1:])
    copies = [network.add(make_channel(0.8), (parent,)) for parent in (sources[0], gate)]
    query = build_query(network, copies, Goal.RESPONSES)
    assert solve_narrow_components(query, BUDGET).is_unsolved.tolist() == [False, True]
    yes = np.exp(responses(network, Settings()).log_probabilities[copies, 1, 1])
    np.testing.assert_allclose(yes, 0.2 + 0.6 * np.array([0.9, 0.9**20]))
