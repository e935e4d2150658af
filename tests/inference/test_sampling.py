"""Sampled results against exact ones. A budget of 0 forces sampling."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from prov_belief.graph import jit
from prov_belief.inference import Network, Rule, Settings, Status, Table, posteriors, responses
from prov_belief.inference.progress import ProgressRange
from prov_belief.inference.sampling.chains import sample_by_chains
from prov_belief.inference.sampling.filtering import FilterSampler
from prov_belief.inference.sampling.posteriors import sample_by_annealing
from prov_belief.inference.sampling.sampler import ParticleSampler
from prov_belief.inference.sampling.tempering import TemperingPath
from tests.inference import oracle
from tests.inference.networks import (
    build_query,
    build_star,
    compute_log_odds,
    concatenate_networks,
    generate_network,
    make_channel,
    make_one_hot,
    make_prior,
    shuffle_variables,
    split_by_target,
    to_posteriors,
)

pytestmark = pytest.mark.usefixtures("compiled_mode")

SAMPLING = Settings(budget=0, tolerance=0.05)


def build_layers(width, depth, accuracy=0.9):
    """Return layers of majorities of three from the previous layer, the last one observed."""
    rng = np.random.default_rng(0)
    network, layer = build_star([make_channel(0.7)] * width)
    step = make_channel(accuracy, Rule.MAJORITY)
    for _ in range(depth):
        inputs = [rng.choice(layer, 3, replace=False).tolist() for _ in layer]
        layer = [network.add(step, tuple(parents)) for parents in inputs]
    network.evidence = {variable: make_one_hot(variable % 3 > 0) for variable in layer}
    return network


def sample_with_limit(network, targets, tolerance, max_visits):
    query = build_query(network, targets)
    return to_posteriors(sample_by_annealing(query, tolerance, ProgressRange(), max_visits))


def compute_ratings(result):
    """Return the sensitivity, specificity and credibility of each variable."""
    probabilities = np.exp(result.log_probabilities)
    credibility = probabilities[:, 1, 1] / probabilities[..., 1].sum(axis=1).clip(1e-300)
    return np.array([probabilities[:, 1, 1], probabilities[:, 0, 0], credibility])


def test_intervals_cover_the_posteriors():
    deviations = []
    for seed in range(40):
        network = generate_network(seed, size=10 - 3 * (seed % 2), state_count=2 + seed % 2)
        targets = [0, 1 + seed % 6]
        result = posteriors(network, targets, SAMPLING)
        if (expected := oracle.compute_posteriors(network, targets)) is None:
            assert set(result.status) == {Status.OVER_BUDGET}
            continue
        assert set(result.status) == {Status.SAMPLED}
        assert result.errors.max() <= SAMPLING.tolerance
        deviations += list(
            abs(np.exp(result.log_probabilities) - np.ravel(expected)) / result.errors
        )
    assert np.mean(np.less_equal(deviations, 1)) >= 0.93
    assert max(deviations) < 2.5


def test_intervals_cover_the_responses():
    deviations = []
    for seed in range(40):
        network = generate_network(
            seed, size=12, max_inputs=7, zero_rate=0.05, evidence_rate=0, cut_rate=0
        )
        result = responses(network, replace(SAMPLING, tolerance=0.02))
        sampled = result.errors > 0
        assert (result.status[sampled] == Status.SAMPLED).all()
        deviation = abs(compute_ratings(result) - compute_ratings(responses(network, Settings())))
        deviations += list((deviation[:, sampled] / result.errors[sampled]).ravel())
    assert np.mean(np.less_equal(deviations, 1)) >= 0.93
    assert max(deviations) < 2.5


@pytest.mark.parametrize("error", [1e-6, 0])
def test_competing_rare_explanations_are_both_found(error):
    """Either a very rare claim is true, or two sources both erred; many copies relay each."""
    network, originals = build_star([make_channel(1 - 1e-6)] * 2, make_prior(1 - 2e-12, 2e-12))
    copies = [
        [network.add(make_channel(1 - error), (original,)) for _ in range(5)]
        for original in originals
    ]
    for pair in zip(*copies, strict=True):
        network.evidence[network.add(make_channel(1 - error, Rule.AT_LEAST, threshold=2), pair)] = (
            make_one_hot(1)
        )
    result = posteriors(network, [0], SAMPLING)
    assert result.errors[1] <= SAMPLING.tolerance
    assert split_by_target(result)[0][1] == pytest.approx(2 / 3, abs=1.5 * result.errors[1])


def test_log_odds_are_accurate_when_the_belief_rounds_to_one():
    network = build_layers(6, 2)
    for _ in range(500):
        network.evidence[network.add(make_channel(0.999), (0,))] = make_one_hot(1)
    result = posteriors(network, [0], replace(SAMPLING, tolerance=0.005))
    assert np.diff(result.log_probabilities)[0] == pytest.approx(compute_log_odds(network), abs=0.3)
    assert result.errors.max() <= 0.005


def test_error_is_wider_when_the_visit_limit_is_reached():
    network = build_layers(8, 3, 0.999)
    result = sample_with_limit(network, [0], tolerance=0.001, max_visits=1e6)
    assert result.errors[1] > 0.01
    exact = split_by_target(posteriors(network, [0], Settings()))[0][1]
    assert split_by_target(result)[0][1] == pytest.approx(exact, abs=result.errors[1])


def test_only_components_over_budget_are_sampled():
    network, starts = concatenate_networks([build_layers(3, 1), build_layers(14, 3)])
    low_budget = replace(SAMPLING, budget=2**14)
    result = posteriors(network, starts, low_budget)
    assert result.status.tolist() == [Status.EXACT, Status.SAMPLED]
    assert (result.errors > 0).tolist() == [False, False, True, True]
    exact_only = replace(low_budget, exact=True)
    assert posteriors(network, starts, exact_only).status.tolist() == [
        Status.EXACT,
        Status.OVER_BUDGET,
    ]


def test_responses_are_exact_up_to_the_depth_that_fits_the_budget():
    network = replace(build_layers(12, 5), evidence={})
    relay = network.add(Table(np.array([[0.8, 0.2], [0.4, 0.6]])), (len(network) - 1,))
    low_budget = replace(SAMPLING, budget=2**20)
    result = responses(network, replace(low_budget, budget=2**23))
    assert set(result.status[:25]) == {Status.EXACT}
    assert result.status[relay] == Status.SAMPLED
    assert ((result.errors > 0) == (result.status == Status.SAMPLED)).all()
    deviation = abs(compute_ratings(result) - compute_ratings(responses(network, Settings())))
    assert (deviation <= 2 * result.errors + 1e-12).all()
    # Without sampling, the search for exact solutions goes deeper.
    exact_only = responses(network, replace(low_budget, exact=True)).status
    assert set(exact_only[:37]) == {Status.EXACT}
    assert exact_only[relay] == Status.OVER_BUDGET


def build_ring(size):
    """Return a symmetric network of gates that each average two adjacent sources."""
    network, sources = build_star([make_channel(0.6)] * size)
    for pair in zip(sources, np.roll(sources, 1).tolist(), strict=True):
        network.evidence[network.add(make_channel(0.7, Rule.AVERAGE), pair)] = make_one_hot(1)
    return network


@pytest.mark.parametrize(
    "network", [build_layers(7, 3), build_ring(6), generate_network(1, size=20, cut_rate=0)]
)
def test_results_do_not_depend_on_variable_order(network):
    unobserved = replace(network, evidence={})
    beliefs = posteriors(network, range(7), SAMPLING)
    credibilities = responses(unobserved, SAMPLING)
    assert beliefs.status.max() == credibilities.status.max() == Status.SAMPLED
    for seed in range(3):
        other, new_indices = shuffle_variables(network, seed)
        reordered = posteriors(other, new_indices[:7], SAMPLING)
        np.testing.assert_allclose(
            reordered.log_probabilities, beliefs.log_probabilities, atol=1e-12
        )
        np.testing.assert_allclose(reordered.errors, beliefs.errors)
        reordered = responses(replace(other, evidence={}), SAMPLING)
        np.testing.assert_allclose(
            compute_ratings(reordered)[:, new_indices], compute_ratings(credibilities)
        )
        np.testing.assert_allclose(reordered.errors[new_indices], credibilities.errors)


def test_interpreted_sampler_equals_the_compiled_one():
    network = generate_network(5, size=5, state_count=3)
    expected = sample_with_limit(network, [0], tolerance=0.05, max_visits=1)
    assert expected.status[0] == Status.SAMPLED
    with jit.force_mode(compiled=False):
        result = sample_with_limit(network, [0], tolerance=0.05, max_visits=1)
    np.testing.assert_allclose(result.log_probabilities, expected.log_probabilities)


def test_filter_suffices_for_likely_evidence():
    network = build_layers(10, 4)
    network.tables[0] = make_prior(1 - 1e-9, 1e-9)
    network.evidence = {len(network) - 1: make_one_hot(1)}
    sampler = FilterSampler(build_query(network, [0, 1]).restrict(np.arange(2)))
    result = to_posteriors(sampler.sample(0.005, ProgressRange()))
    assert result.errors.max() <= 0.005
    assert np.diff(result.log_probabilities)[0] == pytest.approx(
        compute_log_odds(network), abs=0.05
    )
    exact = split_by_target(posteriors(network, [1], Settings()))[0][1]
    assert split_by_target(result)[1][1] == pytest.approx(exact, abs=1.5 * result.errors[3])


def test_log_odds_are_accurate_when_only_a_rare_error_explains_the_evidence():
    """Forward samples never hit the source's error, and find only the far rarer copy error."""
    network, (source,) = build_star([make_channel(1 - 1e-6)])
    copies = tuple(network.add(make_channel(1), (source,)) for _ in range(3))
    network.evidence[network.add(make_channel(1 - 1e-12, Rule.MAJORITY), copies)] = make_one_hot(1)
    result = posteriors(network, [0], SAMPLING)
    assert np.diff(result.log_probabilities)[0] == pytest.approx(np.log(1e6), abs=0.5)


def build_linked_claims(size):
    """Return claims that each have two recent causes and a report."""
    rng = np.random.default_rng(0)
    network = Network([make_prior(0.5, 0.5)] * 2, [(), ()])
    for claim in range(2, size):
        causes = rng.choice(range(max(0, claim - 6), claim), 2, replace=False).tolist()
        network.add(make_channel(0.8, Rule.AT_LEAST, threshold=1), tuple(causes))
    network.evidence = {v: tuple(rng.permutation([0.1, 0.9])) for v in range(size)}
    return network


def test_intervals_cover_hundreds_of_linked_claims():
    network = build_linked_claims(400)
    result = sample_with_limit(network, range(400), tolerance=0.02, max_visits=4e7)
    exact = posteriors(network, range(400), Settings())
    deviations = abs(np.exp(result.log_probabilities) - np.exp(exact.log_probabilities))
    assert result.errors.max() < 0.04
    assert np.mean(deviations <= result.errors) >= 0.93


@pytest.mark.parametrize(("accuracy", "mixes"), [(0.7, True), (1 - 1e-12, False)])
def test_chains_are_used_only_if_they_mix(accuracy, mixes):
    """Two sources are observed to agree, so with a tiny error rate neither can change alone."""
    network = Network(
        [make_prior(0.5, 0.5), make_prior(0.1, 0.9), make_prior(0.1, 0.9)], [(), (), ()]
    )
    agreement = np.array([[1 - accuracy, accuracy], [accuracy, 1 - accuracy]])[[0, 1, 1, 0]]
    network.evidence[network.add(Table(agreement), (1, 2))] = make_one_hot(1)
    path = TemperingPath(build_query(network, range(3)))
    islands = np.zeros((32, 1, 4), np.int64)
    islands[0, :, 1:3] = 1
    with ThreadPoolExecutor(1) as executor:
        sampler = ParticleSampler(path.graph, executor, max_visits=1e6)
        marginals = sample_by_chains(path, sampler, islands, np.zeros(2), 0.02, ProgressRange())
    assert (marginals is not None) == mixes
