"""Shapes too large for brute force, against closed forms and plain recurrences."""

from dataclasses import replace
from math import comb, log

import numpy as np
import pytest

from prov_belief.inference import (
    ENGINES,
    Network,
    Rule,
    Settings,
    Status,
    Table,
    derivatives,
    most_probable,
    posteriors,
    responses,
)
from prov_belief.inference.exact.folding.cones import fold_selected_gates
from prov_belief.inference.exact.planning import build_plan
from prov_belief.inference.exact.solver import solve_within_budget
from prov_belief.inference.progress import ProgressRange
from prov_belief.inference.query import Goal
from tests.inference import oracle
from tests.inference.networks import (
    BUDGET,
    build_query,
    build_star,
    compute_log_odds,
    draw_rows,
    generate_network,
    make_channel,
    make_one_hot,
    make_prior,
    split_by_target,
    to_posteriors,
)

pytestmark = pytest.mark.usefixtures("compiled_mode")

EXACT = Settings(exact=True)


def compute_log_counts(blocks):
    """Return log P(count) for a sum of independent counts, each given by its probabilities."""
    logs = np.zeros(1)
    for block in blocks:
        extended = np.full(len(logs) + len(block) - 1, -np.inf)
        for count, probability in enumerate(block):
            window = extended[count : count + len(logs)]
            np.logaddexp(window, logs + log(probability), out=window)
        logs = extended
    return logs


def compute_log_majority(logs):
    weights = (1 + np.sign(2 * np.arange(len(logs)) - len(logs) + 1)) / 2
    return np.logaddexp.reduce(logs[weights > 0] + np.log(weights[weights > 0]))


def compute_yes_responses(network):
    result = responses(replace(network, evidence={}), EXACT)
    assert set(result.status) == {Status.EXACT}
    return np.exp(result.log_probabilities[:, :, 1])


@pytest.mark.usefixtures("both_jit_modes")
def test_thousands_of_conflicting_reports_do_not_underflow():
    network, reports = build_star([make_channel(0.999)] * 3001)
    network.evidence = {report: make_one_hot(report > 1499) for report in reports}
    assert compute_log_odds(network) == pytest.approx(3 * log(999), abs=1e-9)
    network.evidence = dict.fromkeys(reports, make_one_hot(1))
    assert compute_log_odds(network) == pytest.approx(3001 * log(999), abs=1e-9)
    assert derivatives(network, EXACT).get_log_likelihood_gradient(0)[0] == pytest.approx(
        -3001 * log(999)
    )
    best = most_probable(network, [0], 5, EXACT)
    np.testing.assert_allclose(best.log_probabilities, [0, -3001 * log(999)], atol=1e-9)


@pytest.mark.usefixtures("both_jit_modes")
@pytest.mark.parametrize("scale", [1e-300, 1, 1e300])
def test_extreme_parameters_are_not_reported_as_impossible(scale):
    network, reports = build_star(
        [Table(np.array([[1, 1e-300], [0, 1]]))] * 3, make_prior(1, 1e-320)
    )
    network.evidence = {**dict.fromkeys(reports, (0, scale)), 0: (scale, scale / 2)}
    assert compute_log_odds(network) == pytest.approx(
        log(1e-320) - 3 * log(1e-300) - log(2), abs=1e-9
    )


@pytest.mark.parametrize("engine", ENGINES)
def test_impossible_evidence_is_detected_through_a_constant(engine):
    network, (source,) = build_star([make_channel(0.9)])
    cut_variable = network.add(make_prior(0, 1))
    network.add(make_channel(0.9, Rule.MAJORITY), (source, cut_variable))
    network.evidence[network.add(make_channel(1), (cut_variable,))] = make_one_hot(0)
    other = network.add(make_prior(0.3, 0.7))
    result = posteriors(network, [0, other], Settings(engine=engine))
    assert result.status.tolist() == [Status.IMPOSSIBLE, Status.EXACT]


@pytest.mark.parametrize("inputs", [7, 40, 63, 64, 3000])
def test_majority_of_distinct_sources_equals_the_convolution(inputs):
    accuracies = np.random.default_rng(inputs).uniform(0.6, 0.999, inputs)
    network, sources = build_star([make_channel(accuracy) for accuracy in accuracies])
    network.evidence[network.add(make_channel(1, Rule.MAJORITY), sources)] = make_one_hot(1)
    logs = compute_log_counts((1 - accuracy, accuracy) for accuracy in accuracies)
    right, wrong = compute_log_majority(logs), compute_log_majority(logs[::-1])
    assert compute_log_odds(network) == pytest.approx(right - wrong, abs=1e-9)
    result = responses(replace(network, evidence={}), EXACT)
    np.testing.assert_allclose(result.log_probabilities[-1, :, 1], [wrong, right], atol=1e-9)
    assert derivatives(network, EXACT).get_log_likelihood_gradient(0)[0] == pytest.approx(
        wrong - np.logaddexp(right, wrong), abs=1e-9
    )


@pytest.mark.parametrize("threshold", [1, 2, 900, 9_999, 10_000])
@pytest.mark.parametrize("observed_state", [0, 1])
def test_threshold_gate_on_ten_thousand_inputs_equals_the_binomial_tail(threshold, observed_state):
    network, sources = build_star([make_channel(0.9)] * 10_000)
    step = network.add(make_channel(1, Rule.AT_LEAST, threshold=threshold), sources)
    network.evidence[step] = make_one_hot(observed_state)
    counts = np.arange(10_001)
    ways = np.append(0, np.log((10_001 - counts[1:]) / counts[1:]).cumsum())
    logs = ways + counts * log(0.9) + counts[::-1] * log(0.1)
    is_consistent = (counts >= threshold) == observed_state
    expected = np.logaddexp.reduce(logs[is_consistent]) - np.logaddexp.reduce(
        logs[::-1][is_consistent]
    )
    assert compute_log_odds(network) == pytest.approx(expected, abs=1e-8)


def test_majority_of_correlated_copies_equals_the_convolution():
    network, originals = build_star([make_channel(0.6)] * 50)
    copies = [
        network.add(make_channel(0.9), (original,)) for _ in range(12) for original in originals
    ]
    network.evidence[network.add(make_channel(1, Rule.MAJORITY), tuple(copies))] = make_one_hot(1)
    copied = np.array([comb(12, yes) * 0.9**yes * 0.1 ** (12 - yes) for yes in range(13)])
    logs = compute_log_counts([0.6 * copied + 0.4 * copied[::-1]] * 50)
    assert compute_log_odds(network) == pytest.approx(
        compute_log_majority(logs) - compute_log_majority(logs[::-1])
    )
    assert compute_yes_responses(network)[-1, 1] == pytest.approx(
        np.exp(compute_log_majority(logs))
    )


def test_threshold_gates_on_the_same_inputs_bound_one_count():
    network, sources = build_star([make_channel(0.6)] * 100)
    for threshold, observed_state in ((1, 1), (50, 1), (53, 0), (100, 0)):
        step = network.add(make_channel(1, Rule.AT_LEAST, threshold=threshold), sources)
        network.evidence[step] = make_one_hot(observed_state)
    logs = compute_log_counts([(0.4, 0.6)] * 100)
    expected = np.logaddexp.reduce(logs[50:53]) - np.logaddexp.reduce(logs[::-1][50:53])
    assert compute_log_odds(network) == pytest.approx(expected)


@pytest.mark.parametrize("states", [3, 200])
def test_multistate_majority_splits_ties_evenly(states):
    network, sources = build_star([make_channel(0.5, state_count=states)] * 3)
    network.evidence[network.add(make_channel(1, Rule.MAJORITY, states), sources)] = make_one_hot(
        2, states
    )
    # Two or three are right; or original is, and wins a tie with two different wrong answers.
    right = 0.5 + 0.125 * (states - 2) / (states - 1)
    assert split_by_target(posteriors(network, [0], EXACT))[0][2] == pytest.approx(right, abs=1e-12)
    result = derivatives(network, EXACT)
    assert np.exp(result.get_log_likelihood_gradient(0)[2]) == pytest.approx(right, abs=1e-12)
    assert result.status[1] == (Status.EXACT if states == 3 else Status.OVER_BUDGET)


@pytest.mark.parametrize(("states", "inputs", "accuracy"), [(200, 60, 0.03), (4, 300, 0.27)])
def test_wide_multistate_majority_matches_simulation(states, inputs, accuracy):
    network, sources = build_star([make_channel(accuracy, state_count=states)] * inputs)
    network.evidence[network.add(make_channel(1, Rule.MAJORITY, states), sources)] = make_one_hot(
        0, states
    )
    probabilities = make_channel(accuracy, state_count=states).probabilities[0]
    votes = np.random.default_rng(0).multinomial(inputs, probabilities, 40_000)
    is_leader = votes == votes.max(axis=1, keepdims=True)
    simulated = (is_leader[:, 0] / is_leader.sum(axis=1)).mean()
    assert split_by_target(posteriors(network, [0], EXACT))[0][0] == pytest.approx(
        simulated, abs=0.008
    )


def solve_with_all_gates_folded(network, targets, goal=Goal.POSTERIORS):
    """Fold gates of any width, so that brute force can check the closed forms."""
    query = build_query(network, targets, goal)
    is_gate = query.dag.rules > 0
    is_folded = is_gate & (query.dag.state_counts**query.dag.parent_counts > 4)
    folded = fold_selected_gates(query, is_folded.nonzero()[0], is_folded, BUDGET)
    marginals = solve_within_budget(build_plan(folded, BUDGET), BUDGET, ProgressRange())
    assert set(marginals.status) == {Status.EXACT}
    return split_by_target(to_posteriors(marginals))


@pytest.mark.parametrize(("states", "inputs"), [(2, 9), (2, 8), (3, 6), (4, 5), (7, 3), (6, 4)])
def test_folded_gates_equal_brute_force(states, inputs):
    rng = np.random.default_rng(inputs)
    for case in range(12):
        network, _ = build_star(
            [make_channel(0.8, state_count=states)], Table(draw_rows(rng, 1, states, 0))
        )
        for kind in rng.integers(4 if case % 2 else 3, size=inputs - 1):
            table = [
                make_channel(rng.choice([0.4, 0.9, 1]), state_count=states),
                make_channel(0.7, state_count=states),
                make_prior(*make_one_hot(rng.integers(states), states)),
                Table(draw_rows(rng, states, states, 0.3)),
            ][kind]
            network.add(table, () if kind == 2 else (int(rng.integers(2)),))
        rule = [Rule.MAJORITY, Rule.AT_LEAST if states == 2 else Rule.MAJORITY, Rule.AVERAGE]
        step = Table(draw_rows(rng, states, states, 0), rule[case % 3], case - 1)
        gate = network.add(step, tuple(range(1, inputs + 1)))
        network.evidence[gate] = tuple(rng.random(states))
        expected = oracle.compute_posteriors(network, [0, gate])
        np.testing.assert_allclose(solve_with_all_gates_folded(network, [0, gate]), expected)


def test_folded_gates_in_random_networks_equal_brute_force():
    for seed in range(40):
        size, targets = 11 - 3 * (seed % 2), sorted({0, seed % 7})
        network = generate_network(seed, size, state_count=2 + seed % 2, evidence_rate=0.2)
        if expected := oracle.compute_posteriors(network, targets):
            np.testing.assert_allclose(solve_with_all_gates_folded(network, targets), expected)
        network = generate_network(seed, max_inputs=3, evidence_rate=0, cut_rate=0)
        result = solve_with_all_gates_folded(network, range(1, len(network)), Goal.RESPONSES)
        np.testing.assert_allclose(result, oracle.compute_responses(network)[1:].reshape(-1, 4))


def test_long_chain_equals_the_closed_form():
    network, _ = build_star([make_channel(0.99999)])
    for variable in range(1, 30_000):
        network.add(network.tables[1], (variable,))
    network.evidence[30_000] = make_one_hot(1)
    right = (1 + 0.99998 ** np.arange(30_001)) / 2
    assert compute_log_odds(network) == pytest.approx(log(right[-1] / (1 - right[-1])), abs=1e-9)
    np.testing.assert_allclose(compute_yes_responses(network)[:, 1], right, atol=1e-9)


@pytest.mark.parametrize(
    "inputs",
    [
        lambda v: (1, v - 1),
        lambda v: (v - 2, v - 1),
        lambda v: (v - 9, v - 1),
        lambda v: (v - 2, v - 1) if v % 3 == 0 else (v - v % 3,),
        lambda v: tuple(range(v - 9, v)),
    ],
    ids=["shared input", "ladder", "helix", "diamonds", "band"],
)
def test_responses_of_long_networks_equal_the_recurrence(inputs):
    """An average's P(yes) is linear in those of its inputs, however they are correlated."""
    network, _ = build_star([make_channel(0.9)] * 9)
    expected = [1.0] + [0.9] * 9
    for variable in range(10, 1500):
        network.add(make_channel(0.999, Rule.AVERAGE), inputs(variable))
        expected.append(0.001 + 0.998 * np.mean([expected[v] for v in inputs(variable)]))
    np.testing.assert_allclose(compute_yes_responses(network)[:, 1], expected, atol=1e-10)


def test_responses_are_exact_where_only_the_union_of_targets_is_wide():
    rng = np.random.default_rng(0)
    accuracies = rng.uniform(0.6, 1, 100)
    network, _ = build_star([make_channel(accuracy) for accuracy in accuracies])
    picks = np.array([rng.choice(100, 3, replace=False) for _ in range(1000)])
    for pick in picks:
        network.add(make_channel(1, Rule.MAJORITY), tuple((pick + 1).tolist()))
    a, b, c = accuracies[picks].T
    np.testing.assert_allclose(
        compute_yes_responses(network)[101:, 1], a * b + a * c + b * c - 2 * a * b * c
    )


def test_wide_plain_tables_equal_brute_force():
    rng = np.random.default_rng(0)
    network = Network()
    for variable in range(13):
        parents = tuple(range(max(0, variable - 9), variable))
        network.add(Table(draw_rows(rng, 2 ** len(parents), 2, 0.1)), parents)
    network.evidence = {6: (0.3, 0.9), 12: make_one_hot(1)}
    for targets in ([0], range(13)):
        expected = oracle.compute_posteriors(network, targets)
        np.testing.assert_allclose(split_by_target(posteriors(network, targets, EXACT)), expected)


def test_pgmpy_reports_underflow_and_oversized_tables_as_over_budget():
    pgmpy = Settings(engine="pgmpy")
    network, reports = build_star([make_channel(0.999)] * 240)
    for evidence in (
        {v: make_one_hot(v % 2) for v in reports},
        dict.fromkeys(reports, make_one_hot(1)),
    ):
        assert (
            posteriors(replace(network, evidence=evidence), [0], pgmpy).status == Status.OVER_BUDGET
        )
    network, sources = build_star([make_channel(0.5, state_count=200)] * 5)
    network.evidence[network.add(make_channel(1, Rule.MAJORITY, 200), sources)] = make_one_hot(
        0, 200
    )
    assert posteriors(network, [0], pgmpy).status == Status.OVER_BUDGET
    network, sources = build_star([make_channel(0.6)] * 30)
    network.evidence[network.add(make_channel(1, Rule.MAJORITY), sources)] = make_one_hot(1)
    assert compute_log_odds(network, pgmpy) == pytest.approx(compute_log_odds(network), abs=1e-9)
