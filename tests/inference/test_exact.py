"""Seeded random networks against brute force."""

from functools import cache

import numpy as np
import pytest

from prov_belief.inference import (
    ENGINES,
    Settings,
    Status,
    Table,
    derivatives,
    most_probable,
    posteriors,
    responses,
)
from prov_belief.inference.exact.factors import GateForm, build_factors
from prov_belief.inference.exact.planning import plan_elimination
from prov_belief.inference.exact.solver import solve_within_budget
from prov_belief.inference.progress import ProgressRange
from tests.inference import oracle
from tests.inference.networks import (
    BUDGET,
    build_query,
    build_star,
    concatenate_networks,
    generate_network,
    make_channel,
    make_one_hot,
    split_by_target,
    to_posteriors,
)

pytestmark = pytest.mark.usefixtures("both_jit_modes")


@cache
def build_case(seed, state_count=2):
    network = generate_network(
        seed, size=17 - 3 * state_count, state_count=state_count, max_inputs=8
    )
    return network, oracle.compute_joint(network)


def assert_posteriors_equal(result, targets, weights):
    if weights.sum() == 0:
        assert set(result.status) == {Status.IMPOSSIBLE}
        return
    assert set(result.status) == {Status.EXACT}
    assert not result.errors.any()
    expected = [oracle.marginalize(weights, target) / weights.sum() for target in targets]
    np.testing.assert_allclose(split_by_target(result), expected, rtol=1e-11)


@pytest.mark.parametrize("states", [2, 3])
def test_posteriors_equal_brute_force(states):
    for seed in range(40):
        network, weights = build_case(seed, states)
        for targets in ([0], [seed % len(network)], [3, 0, 3], range(len(network))):
            assert_posteriors_equal(posteriors(network, targets, Settings()), targets, weights)


@pytest.mark.parametrize("is_sweep", [False, True])
@pytest.mark.parametrize("form", [None, *GateForm])
def test_every_gate_form_and_elimination_order_equals_brute_force(form, is_sweep):
    for seed in range(30):
        network, weights = build_case(seed, 2 + seed % 2)
        for targets in ([0], [3, 0], range(len(network))):
            query = build_query(network, targets)
            factors = build_factors(query.dag, query.targets, False, form)
            plan = plan_elimination(query, factors, BUDGET, is_sweep=is_sweep)
            marginals = solve_within_budget(plan, BUDGET, ProgressRange())
            assert_posteriors_equal(to_posteriors(marginals), targets, weights)


def test_impossible_evidence_affects_only_its_component():
    cases = [build_case(seed, 2 + seed % 2) for seed in range(40)]
    union, starts = concatenate_networks([network for network, _ in cases])
    result = posteriors(union, starts, Settings())
    possible = [weights.sum() > 0 for _, weights in cases]
    assert 0 < sum(possible) < len(cases)
    assert result.status.tolist() == [Status.EXACT if p else Status.IMPOSSIBLE for p in possible]
    for belief, (_, weights) in zip(split_by_target(result), cases, strict=True):
        if weights.sum() > 0:
            np.testing.assert_allclose(belief, oracle.marginalize(weights, 0) / weights.sum())


@pytest.mark.parametrize("engine", ENGINES)
def test_responses_equal_brute_force(engine):
    for seed in range(30 if engine == "native" else 6):
        network = generate_network(
            seed, size=11, max_inputs=1 + seed % 8, evidence_rate=0, cut_rate=0
        )
        result = responses(network, Settings(engine=engine))
        assert set(result.status) == {Status.EXACT}
        assert not result.errors.any()
        expected = oracle.compute_responses(network)
        np.testing.assert_allclose(np.exp(result.log_probabilities), expected, rtol=1e-11)


def test_pgmpy_posteriors_equal_brute_force():
    for seed in range(20):
        network, weights = build_case(seed, 2 + seed % 2)
        assert_posteriors_equal(
            posteriors(network, [4, 0], Settings(engine="pgmpy")), [4, 0], weights
        )


@cache
def build_gradient_case(seed):
    network = generate_network(
        seed, size=8 - 3 * (seed % 2), state_count=2 + seed % 2, max_inputs=7 - 5 * (seed % 2)
    )
    total = oracle.compute_joint(network).sum()
    small = [v for v, table in enumerate(network.tables) if table.probabilities.size <= 27]
    return network, total, {v: oracle.compute_derivatives(network, v) for v in small if total > 0}


def test_derivatives_equal_brute_force():
    cases = [build_gradient_case(seed) for seed in range(16)]
    union, starts = concatenate_networks([network for network, _, _ in cases])
    result = derivatives(union, Settings())
    for start, (_, total, expected) in zip(starts, cases, strict=True):
        assert result.status[start] == (Status.EXACT if total > 0 else Status.IMPOSSIBLE)
        assert np.exp(result.log_evidence[start]) == pytest.approx(total, rel=1e-12)
        for variable, (table_gradient, likelihood_gradient) in expected.items():
            np.testing.assert_allclose(
                np.exp(result.get_log_table_gradient(start + variable)), table_gradient
            )
            np.testing.assert_allclose(
                np.exp(result.get_log_likelihood_gradient(start + variable)), likelihood_gradient
            )


def test_most_probable_equals_brute_force():
    for seed in range(30):
        network, weights = build_case(seed, 2 + seed % 2)
        variables = np.random.default_rng(seed).permutation(len(network))[: 1 + seed % 6].tolist()
        result = most_probable(network, variables, 12, Settings())
        if weights.sum() == 0:
            assert (result.status, len(result.states)) == (Status.IMPOSSIBLE, 0)
            continue
        probabilities = oracle.marginalize(weights, *variables) / weights.sum()
        best = np.sort(probabilities[probabilities > 0])[::-1][:12]
        np.testing.assert_allclose(np.exp(result.log_probabilities), best)
        np.testing.assert_allclose(probabilities[tuple(result.states.T)], best)
        assert len(np.unique(result.states, axis=0)) == len(best)


@pytest.mark.usefixtures("compiled_mode")
def test_tiny_entries_of_a_large_table_do_not_underflow():
    """Two observations have the likelihood 1e-400 if the claim is false, and 9e-400 if true."""
    network, sources = build_star([make_channel(0.8)] * 17)
    rows = np.column_stack((np.ones(2**18), np.repeat([1e-200, 3e-200], 2**17)))
    for _ in range(2):
        network.evidence[network.add(Table(rows), (0, *sources))] = make_one_hot(1)
    result = posteriors(network, [0], Settings(exact=True))
    np.testing.assert_allclose(np.exp(result.log_probabilities), [0.1, 0.9])
