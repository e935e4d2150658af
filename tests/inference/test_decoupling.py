"""Backward inference through wide gates, against brute force and the quadratic count axis."""

from functools import partial

import numpy as np
import pytest

from prov_belief.inference import Network, Rule, Settings, Status, Table, as_dag, derivatives
from prov_belief.inference.exact import solver
from prov_belief.inference.exact.decoupling import decouple_gates
from prov_belief.inference.exact.differentiation import differentiate_network
from prov_belief.inference.exact.folding import cones
from prov_belief.inference.exact.folding.tails import compute_log_tails
from prov_belief.inference.progress import ProgressRange
from tests.inference import oracle
from tests.inference.networks import (
    BUDGET,
    build_query,
    build_star,
    concatenate_networks,
    draw_rows,
    generate_network,
    make_channel,
    make_one_hot,
    make_prior,
)

pytestmark = pytest.mark.usefixtures("compiled_mode")

EXACT = Settings(exact=True)
SEED_COUNT = 60
GATE_RULES = Rule.MAJORITY, Rule.AT_LEAST, Rule.AVERAGE


def generate_nested_gates(seed):
    """Return gates on sources, shared constants and earlier gates, and other readers of those."""
    rng, network = np.random.default_rng(seed), Network()
    zero_rate = rng.choice([0, 0.2])

    def add_step(parents, rule=Rule.TABLE):
        rows = draw_rows(rng, 2 if rule else 2 ** len(parents), 2, zero_rate)
        return network.add(Table(rows, rule, rng.integers(len(parents) + 2)), tuple(parents))

    shared = [add_step([]), add_step([0])]
    shared += [network.add(make_prior(*make_one_hot(rng.integers(2)))) for _ in range(2)]
    unused = []
    for _ in range(rng.integers(1, 5)):
        inputs = [add_step(rng.choice(shared, rng.integers(3), False)) for _ in range(3)]
        inputs += [add_step([inputs[0]]) for _ in range(rng.integers(3))]
        inputs += [variable for variable in shared if rng.random() < 0.2]
        inputs += [unused.pop() for _ in range(rng.integers(len(unused) + 1))]
        unused.append(add_step(inputs, GATE_RULES[rng.integers(3)]))
    for variable in (*unused, rng.integers(len(network))):
        network.evidence[variable] = tuple(draw_rows(rng, 1, 2, 0.5)[0])
    for _ in range(rng.integers(4)):
        reader = add_step(rng.choice(len(network), 2, False))
        if rng.random() < 0.5:
            network.evidence[reader] = tuple(draw_rows(rng, 1, 2, 0.3)[0])
    return network


def assert_equal_derivatives(result, expected):
    assert result.status.tolist() == expected.status.tolist()
    for name in ("log_evidence", "log_table_gradients", "log_likelihood_gradients"):
        np.testing.assert_allclose(getattr(result, name), getattr(expected, name), 0, 1e-9)


def compute_decoupled_derivatives(network, min_inputs):
    dag, variables = decouple_gates(as_dag(network), BUDGET, min_inputs=min_inputs)
    return derivatives(dag, EXACT).take_variables(variables), len(dag) > len(network)


def test_decoupled_derivatives_equal_brute_force():
    decoupled_count = 0
    for seed in range(15):
        network = generate_network(seed, 7)
        result, is_decoupled = compute_decoupled_derivatives(network, 3)
        decoupled_count += is_decoupled
        for variable in range(7) if oracle.compute_joint(network).any() else ():
            table, likelihood = oracle.compute_derivatives(network, variable)
            np.testing.assert_allclose(np.exp(result.get_log_table_gradient(variable)), table)
            logs = result.get_log_likelihood_gradient(variable)
            np.testing.assert_allclose(np.exp(logs), likelihood)
    assert decoupled_count > 5


def test_decoupling_keeps_the_derivatives_of_nested_gates():
    decoupled_count = 0
    for seed in range(SEED_COUNT):
        network = generate_nested_gates(seed)
        result, is_decoupled = compute_decoupled_derivatives(network, 3 + seed % 3)
        decoupled_count += is_decoupled
        assert_equal_derivatives(result, derivatives(network, EXACT))
    assert decoupled_count > SEED_COUNT / 2


@pytest.mark.parametrize("rule", GATE_RULES)
@pytest.mark.parametrize(("input_count", "source_count"), [(600, 600), (601, 100), (600, 3)])
def test_derivatives_in_far_tails_equal_those_of_the_count_axis(rule, input_count, source_count):
    rng = np.random.default_rng(0)
    network, sources = build_star(list(map(make_channel, rng.uniform(0.9, 0.999, source_count))))
    copies = [network.add(make_channel(0.99), (s,)) for s in rng.choice(sources, input_count)]
    gate = network.add(make_channel(1, rule, threshold=400), tuple(copies))
    network.evidence = {0: make_one_hot(0), gate: make_one_hot(1)}
    for copy in copies[::7]:
        network.evidence[network.add(make_channel(0.8), (copy,))] = make_one_hot(copy % 2)
    dag = as_dag(network)
    assert len(decouple_gates(dag, BUDGET)[0]) > len(dag)
    assert_equal_derivatives(derivatives(dag, EXACT), differentiate_network(dag, EXACT))


def test_decoupling_keeps_the_posteriors_of_all_variables(monkeypatch):
    monkeypatch.setattr(solver, "decouple_gates", partial(decouple_gates, min_inputs=4))
    monkeypatch.setattr(cones, "_MAX_UNFOLDED_ENTRIES", 0)
    monkeypatch.setattr(cones, "_MIN_BINARY_INPUTS", 5)
    monkeypatch.setattr(cones, "MAX_SMALL_GATE_ENTRIES", 32)
    for seed in range(SEED_COUNT // 2):
        network, _ = concatenate_networks(map(generate_nested_gates, (seed, seed + 1)))
        targets = range(seed % 3, len(network), 1 + seed % 4)
        plan = solver.build_folded_plan(build_query(network, targets), BUDGET)
        result = solver.solve_within_budget(plan, BUDGET, ProgressRange())
        expected = derivatives(network, EXACT).take_variables(np.array(targets))
        assert result.status.tolist() == expected.status.tolist()
        likelihoods = np.ravel([network.evidence.get(target, (1, 1)) for target in targets])
        is_possible = (result.status == Status.EXACT).repeat(2)
        np.testing.assert_allclose(
            np.exp(result.logs)[is_possible],
            (np.exp(expected.log_likelihood_gradients) * likelihoods)[is_possible],
        )


def test_majority_of_many_inputs_is_differentiated_within_a_linear_budget():
    network, sources = build_star([make_channel(0.5)] * 10_001)
    gate = network.add(make_channel(1, Rule.MAJORITY), sources)
    network.evidence[gate] = make_one_hot(1)
    result = derivatives(network, Settings(budget=2**25))
    assert set(result.status) == {Status.EXACT}
    # An input is decisive if the other 10,000 tie.
    tie = np.prod(1 - 1 / np.arange(2, 10_001, 2))
    posterior = np.exp(result.get_log_likelihood_gradient(1))
    np.testing.assert_allclose(posterior, [(1 - tie) / 2, (1 + tie) / 2], 1e-9)


@pytest.mark.parametrize("size", [2, 5])
def test_leave_one_out_tails_equal_the_convolution(size):
    solved_count = 0
    for seed in range(SEED_COUNT):
        rng = np.random.default_rng(seed)
        logs = rng.normal(0, rng.choice([1, 10, 100]), (rng.integers(1, 12), size))
        logs[(rng.random(logs.shape) < 0.2) & (logs < logs.max(axis=1, keepdims=True))] = -np.inf
        logs -= np.logaddexp.reduce(logs, axis=1, keepdims=True)
        multiplicities = rng.choice([1, 1, 1, 2, 9], len(logs))
        thresholds = rng.integers(multiplicities.sum() * (size - 1) + 2) - np.arange(size + 1)
        if (tails := compute_log_tails(logs, multiplicities, thresholds, logs)) is None:
            continue
        solved_count += 1
        for result, unit in zip(tails, np.eye(len(logs), dtype=int), strict=True):
            sums = np.zeros(1)
            for row in logs.repeat(multiplicities - unit, axis=0):
                terms = np.add.outer(sums, row)
                sums = np.full(len(sums) + size - 1, -np.inf)
                np.logaddexp.at(sums, np.indices(terms.shape).sum(axis=0), terms)
            parts = [np.split(sums, [threshold]) for threshold in thresholds.clip(0)]
            expected = [list(map(np.logaddexp.reduce, pair)) for pair in parts]
            np.testing.assert_allclose(result, expected, 0, 1e-9)
    assert solved_count >= (SEED_COUNT if size == 2 else SEED_COUNT / 3)
