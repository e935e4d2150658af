"""Each solver of failed suites against enumeration or a closed form."""

from itertools import product

import numpy as np
import pytest

from prov_belief.graph.csr import Csr
from prov_belief.inference import Settings
from prov_belief.integrity.elimination import solve_by_elimination
from prov_belief.integrity.model import FailureCluster
from prov_belief.integrity.quickscore import solve_by_quickscore
from prov_belief.integrity.sampling import _ClusterSampler, sample_cluster

pytestmark = pytest.mark.usefixtures("compiled_mode")


def build_cluster(priors, lineages, sensitivities=0.5, specificities=1.0):
    """Give each component a vertex, and add one vertex below the first two."""
    count, priors = len(priors), np.array(priors)
    return FailureCluster(
        np.log(priors) - np.log1p(-priors),
        Csr.from_lists(lineages),
        np.full(len(lineages), sensitivities),
        np.full(len(lineages), specificities),
        Csr.from_lists([[count], [count], *[[]] * (count - 1)]),
        np.arange(count),
    )


def generate_cluster(seed, suite_count):
    rng = np.random.default_rng(seed)
    is_observed = rng.random((suite_count, 12)) < rng.uniform(0.1, 0.5)
    is_observed[np.arange(suite_count), rng.integers(12, size=suite_count)] = True
    is_observed[rng.integers(suite_count, size=12), np.arange(12)] = True
    return build_cluster(
        10 ** rng.uniform(-(2, 4, 8)[seed % 3], -0.2, 12),
        [row.nonzero()[0] for row in is_observed],
        rng.choice((0.2, 0.5, 0.5, 1), suite_count),
        rng.choice((0.9, 0.9999, 1, 1, 1), suite_count),
    )


def enumerate_cluster(cluster):
    states = np.array(list(product((0, 1), repeat=len(cluster.priors))))
    weights = np.where(states, cluster.priors, 1 - cluster.priors).prod(axis=1)
    for suite, sensitivity in enumerate(cluster.sensitivities):
        counts = states[:, cluster.lineages.get(suite)].sum(axis=1)
        weights *= 1 - cluster.specificities[suite] * (1 - sensitivity) ** counts
    weights /= weights.sum()
    detectable = weights @ states
    return detectable, np.append(1 - detectable, weights @ (states[:, :2].sum(axis=1) == 0))


def assert_within_errors(result, detectable, undetected):
    """Four errors are eight standard deviations."""
    assert (abs(result.detectable - detectable) <= 4 * result.detectable_errors).all()
    assert (abs(result.undetected - undetected) <= 4 * result.undetected_errors).all()


@pytest.mark.parametrize("solve", [solve_by_quickscore, solve_by_elimination])
def test_an_exact_solver_matches_enumeration_or_declines(solve):
    solved_count = 0
    for seed in range(24):
        cluster = generate_cluster(seed, 1 + seed % 8)
        if result := solve(cluster, Settings()):
            solved_count += 1
            detectable, undetected = enumerate_cluster(cluster)
            assert result.detectable == pytest.approx(detectable, abs=1e-9)
            assert result.undetected == pytest.approx(undetected, abs=1e-9)
    assert solved_count >= 12


def test_quickscore_declines_where_cancellation_would_spoil_it():
    cluster = build_cluster([1e-6] * 4 + [1e-30], [[index, 4] for index in range(4)])
    assert solve_by_quickscore(cluster, Settings()) is None


def test_sampling_errors_cover_the_exact_values():
    covered = []
    for seed in range(30):
        cluster = generate_cluster(seed, 3 + seed % 14)
        result = sample_cluster(cluster, Settings(tolerance=0.015))
        detectable, undetected = enumerate_cluster(cluster)
        assert_within_errors(result, detectable, undetected)
        assert result.detectable_errors.max() <= 0.015
        is_uncertain = (detectable > 0.01) & (detectable < 0.99)
        covered += list(
            (abs(result.detectable - detectable) <= result.detectable_errors)[is_uncertain]
        )
    assert len(covered) > 100
    assert np.mean(covered) > 0.88


@pytest.mark.parametrize("suite_count", [3, 20])
def test_sampling_weighs_one_shared_cause_against_many_separate_ones(suite_count):
    # Two shared components, then two for each suite. Both explanations are about equally likely.
    separate = 1 - (1 - 1e-3 / 2) ** 2
    shared = (2 * separate) ** suite_count / 2
    lineages = [[0, 1, 2 + 2 * suite, 3 + 2 * suite] for suite in range(suite_count)]
    cluster = build_cluster([shared] * 2 + [1e-3] * 2 * suite_count, lineages)
    with_shared = shared * (1 - (1 - separate) / 2) ** suite_count
    expected = with_shared / (2 * with_shared + separate**suite_count)
    result = sample_cluster(cluster, Settings(tolerance=0.01))
    assert 0.2 < expected < 0.3
    assert result.detectable[0] == result.detectable[1]
    assert abs(result.detectable[0] - expected) <= 2 * result.detectable_errors[0] <= 0.02


@pytest.mark.parametrize("size", [3, 4])
def test_sampling_mixes_between_explanations_that_share_no_fault(size):
    """Each suite observes a row and a column, so all rows are faulty, or all columns."""
    lineages = [[row, size + column] for row in range(size) for column in range(size)]
    cluster = build_cluster([1e-6] * size + [1.3e-6] * size, lineages)
    result = sample_cluster(cluster, Settings(tolerance=0.02))
    assert result.detectable_errors.max() <= 0.02
    assert result.detectable[0] == pytest.approx(1 / (1 + 1.3**size), abs=0.03)


def test_sampling_stops_when_a_trapped_chain_keeps_the_error_constant(monkeypatch):
    draw_samples, chains = _ClusterSampler.draw_samples, []

    def trap_first_chain(sampler, chain, thinning, word_count):
        chains.append(chain)
        samples = draw_samples(sampler, chain, thinning, word_count)
        samples[0] = (2**62 - 1) * (chain == 0)
        return samples

    monkeypatch.setattr(_ClusterSampler, "draw_samples", trap_first_chain)
    result = sample_cluster(build_cluster([1e-3, 0.1, 0.2], [[0, 1], [1, 2]]), Settings())
    # One chain of 32 has the fault, and the interval around their mean must reach it.
    assert result.detectable_errors[0] == pytest.approx(31 / 32)
    assert chains.count(0) == 3 + 4  # The warm-up, then the rounds.
