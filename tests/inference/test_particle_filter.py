"""The particle filter and the counts that come from it, against exact results."""

from dataclasses import replace

import numpy as np
import pytest

from prov_belief.inference import (
    Differentiator,
    Network,
    Rule,
    Settings,
    Status,
    Table,
    as_dag,
    derivatives,
    posteriors,
)
from prov_belief.inference.progress import ProgressRange
from prov_belief.inference.sampling.conditionals import build_conditionals, create_rng
from prov_belief.inference.sampling.error_patterns import ErrorPatterns
from prov_belief.inference.sampling.filtering import FilterSampler
from prov_belief.inference.sampling.particle_filter import ParticleFilter
from prov_belief.inference.sampling.reweighting import PosteriorSample
from tests.inference.networks import (
    build_query,
    build_star,
    concatenate_networks,
    generate_network,
    make_channel,
    make_one_hot,
    make_prior,
)


def build_digests(state_count, answers):
    """Return majorities of three of five sources, which state ``answers``."""
    rows = np.full((state_count, state_count), 0.3 / (state_count - 1))
    np.fill_diagonal(rows, 0.7)
    network, sources = build_star([Table(rows)] * 5, make_prior(*[1 / state_count] * state_count))
    step = Table(rows**2 / (rows**2).sum(axis=1), Rule.MAJORITY)
    for index, answer in enumerate(answers):
        digest = network.add(step, tuple(np.roll(sources, index)[:3].tolist()))
        network.evidence[digest] = tuple(np.eye(state_count)[answer])
    return network


@pytest.mark.parametrize(
    "row", [(0.999, 0.001), (0.0, 1.0), (0.3, 0.7), (0.1, 0.8, 0.1), (0.05, 0.0, 0.7, 0.25)]
)
def test_draws_have_the_frequencies_of_their_row(row):
    size = 2**19
    (conditional,) = build_conditionals(as_dag(Network([make_prior(*row)], [()])))
    states = conditional.draw_states(np.zeros(size, np.uint8), create_rng())
    margins = 4 * np.sqrt(np.multiply(row, np.subtract(1, row)) / size)
    assert (abs(np.bincount(states, minlength=len(row)) / size - row) <= margins).all()


def test_wrong_answers_that_sources_explain_are_found():
    network = build_digests(12, [0, 5, 5, 0, 7])
    result = FilterSampler(build_query(network, [0])).sample(0.01, ProgressRange())
    exact = posteriors(network, [0], Settings(exact=True))
    assert result.errors.max() <= 0.01
    assert (abs(np.exp(result.logs) - np.exp(exact.log_probabilities)) <= result.errors).all()


@pytest.mark.parametrize(
    "statements",
    [
        [np.eye(9)[answer] for answer in (0, 1, 2, 3, 4)],
        [np.eye(9)[answer] for answer in (0, 5, 0, 7, 2)],
        [np.eye(9)[0], 1 - np.eye(9)[3], 0.05 + np.eye(9)[4], np.eye(9)[5] + np.eye(9)[6]],
    ],
)
def test_symmetric_answers_are_summed_out_without_bias(statements):
    network = build_digests(9, [0] * len(statements))
    network.evidence = dict(zip(network.evidence, map(tuple, statements), strict=True))
    network.tables[0] = make_prior(*np.arange(1, 10) / 45)
    sampler = FilterSampler(build_query(network, [0]))
    assert sampler.filter.relabelings
    assert sampler.cutset.stratum_count < 9
    result = sampler.sample(0.005, ProgressRange())
    exact = posteriors(network, [0], Settings(exact=True))
    np.testing.assert_allclose(result.logs, exact.log_probabilities, atol=0.1)


def build_funnel(prior):
    """Return 60 reports on 30 majorities of 7 sources, of which 4 err with probability 3.4e-7."""
    network, sources = build_star([make_channel(0.99)] * 7, make_prior(1 - prior, prior))
    for _ in range(30):
        step = network.add(make_channel(0.99, Rule.MAJORITY), tuple(sources))
        for _ in range(2):
            network.evidence[network.add(make_channel(0.7), (step,))] = make_one_hot(1)
    return network


def test_filter_rejects_a_prior_as_small_as_the_joint_error_of_the_sources():
    """The belief is near 1/2, but no particle has the joint error, so the filter would give 1."""
    query = build_query(build_funnel(3.4e-7), [0])
    assert FilterSampler(query).sample(0.01, ProgressRange()) is None


def test_filter_rejects_opposed_funnels_that_share_a_source():
    """Either state of the claim needs a joint error, so the cheaper one decides."""
    network = build_funnel(0.5)
    sources = (1, *(network.add(make_channel(0.99), (0,)) for _ in range(4)))
    for _ in range(25):
        step = network.add(make_channel(0.99, Rule.MAJORITY), sources)
        for _ in range(2):
            network.evidence[network.add(make_channel(0.7), (step,))] = make_one_hot(0)
    assert FilterSampler(build_query(network, [0])).sample(0.01, ProgressRange()) is None


def add_reports(network, inputs, state, step_count, rule=Rule.MAJORITY, threshold=0):
    """Add ``step_count`` steps that combine ``inputs``, each with two reports of ``state``."""
    for _ in range(step_count):
        step = network.add(make_channel(0.99, rule, threshold=threshold), tuple(inputs))
        for _ in range(2):
            network.evidence[network.add(make_channel(0.7), (step,))] = make_one_hot(state)


@pytest.mark.parametrize("shape", ["opposed", "overlapping", "any and all", "known inputs"])
def test_filter_does_not_overlook_a_joint_error_of_steps(shape):
    """In each stratum, only several errors of steps explain all the reports."""
    network, sources = build_star([make_channel(0.99)] * 3)
    steps = [network.add(make_channel(0.99, Rule.MAJORITY), sources) for _ in range(12)]
    if shape == "opposed":
        add_reports(network, steps[:5], 0, 16)
        add_reports(network, steps[5:], 1, 12)
    elif shape == "overlapping":
        add_reports(network, steps[:5], 0, 25)
        add_reports(network, steps[2:7], 1, 15)
    elif shape == "any and all":
        add_reports(network, steps[:3], 0, 25, Rule.AT_LEAST, 1)
        add_reports(network, steps[3:7], 1, 20, Rule.AT_LEAST, 4)
    else:
        statement = network.add(make_prior(0, 1))
        copies = [network.add(make_channel(0.99), (statement,)) for _ in range(9)]
        add_reports(network, copies + steps[:2], 0, 25)
    result = FilterSampler(build_query(network, [0])).sample(0.01, ProgressRange(), 1e8)
    exact = posteriors(network, [0], Settings(exact=True)).log_probabilities
    assert result is None or (abs(np.exp(result.logs) - np.exp(exact)) <= result.errors).all()


def build_opposed_reports(seed):
    """Return two groups of reports that disagree, each on 5 of the same 9 accurate steps."""
    rng = np.random.default_rng(seed)
    network, sources = build_star([make_channel(0.99)] * 3)
    step = make_channel(rng.choice((0.98, 0.99, 0.995)), Rule.MAJORITY)
    steps = [network.add(step, sources) for _ in range(9)]
    for state in range(2):
        add_reports(network, rng.choice(steps, 5, False).tolist(), state, rng.integers(5, 20))
    return network


@pytest.mark.parametrize("seed", [5, 10, 19, 25, 29, 33])
def test_filter_does_not_overlook_a_joint_error_of_shared_inputs(seed):
    """The structural bound misses these, so they depend on the sampled error patterns."""
    network = build_opposed_reports(seed)
    result = FilterSampler(build_query(network, [0])).sample(0.01, ProgressRange(), 3e7)
    exact = posteriors(network, [0], Settings(exact=True)).log_probabilities
    assert result is None or (abs(np.exp(result.logs) - np.exp(exact)) <= result.errors).all()


def test_error_patterns_sum_to_the_likelihood_of_each_stratum():
    """With a true claim, the report of no needs two of the three steps to err."""
    network, steps = build_star([make_channel(0.999)] * 3)
    network.evidence[network.add(make_channel(1, Rule.MAJORITY), steps)] = make_one_hot(0)
    particle_filter = ParticleFilter(as_dag(network), 0, [0], can_merge=False)
    patterns = ErrorPatterns.from_filter(particle_filter, list(steps), np.array([0.5, 0.5]))
    joint_error = 3 * 0.999 * 0.001**2 + 0.001**3
    np.testing.assert_allclose(patterns.log_likelihoods, np.log([1, joint_error]), atol=0.1)
    is_found = (patterns.strata == 1) & (patterns.log_masses > -np.inf)
    np.testing.assert_allclose(np.sort(patterns.log_priors[is_found]), np.log([1e-9, *[1e-6] * 3]))


def test_reweighting_does_not_trust_a_prior_as_small_as_that_joint_error():
    sample = PosteriorSample.draw(as_dag(build_funnel(0.5)), 0, 1, 0.01)
    assert sample.belief.error < 0.01
    assert sample.compute_with_tables({0: np.array([1 - 3.4e-7, 3.4e-7])}).error > 0.5


def test_filter_rejects_an_explanation_that_needs_many_errors_at_once():
    """Either 8 of 15 sources erred, at 1e-12, or all 30 of their readers, at 1e-30."""
    network, sources = build_star([make_channel(0.99)] * 15, make_prior(1e-20, 1 - 1e-20))
    for _ in range(30):
        reader = network.add(make_channel(0.9, Rule.MAJORITY), tuple(sources))
        network.evidence[reader] = make_one_hot(0)
    assert FilterSampler(build_query(network, [0])).sample(0.01, ProgressRange()) is None


def test_reweighting_rejects_a_table_that_allows_new_states():
    network, sources = build_star([make_channel(1), make_channel(0.8)])
    network.evidence[network.add(make_channel(0.9, Rule.MAJORITY), tuple(sources))] = (0.0, 1.0)
    sample = PosteriorSample.draw(as_dag(network), 0, 1, 0.02)
    table = make_channel(0.6).probabilities.ravel()
    assert sample.compute_with_tables({sources[0]: table}) is None
    # The gate passes on yes with probability (1 + 0.6) / 2, and then says yes with 0.74.
    log_odds, error = sample.compute_with_tables({sources[1]: table})
    assert 1 / (1 + np.exp(-log_odds)) == pytest.approx(0.74, abs=error)


@pytest.mark.parametrize(
    "wide", [generate_network(3, size=14, zero_rate=0), build_digests(4, [0, 0, 2])]
)
def test_sampled_derivatives_follow_changing_tables(wide):
    narrow = replace(build_star([make_channel(0.8)])[0], evidence={1: make_one_hot(1)})
    dag = as_dag(concatenate_networks([narrow, wide])[0])
    differentiator = Differentiator(Settings(budget=2**9))
    for exponent in (1, 0.95, 0.3):
        entries = dag.table_entries.copy()
        for variable in range(len(dag)):
            rows = dag.get_table(variable) ** exponent
            start = dag.table_starts[variable]
            entries[start : start + rows.size] = (rows / rows.sum(axis=1)[:, None]).ravel()
        changed = dag.with_entries(entries)
        sampled, exact = (
            differentiator.compute_derivatives(changed),
            derivatives(changed, Settings()),
        )
        assert (sampled.status[0], sampled.status.max()) == (Status.EXACT, Status.SAMPLED)
        np.testing.assert_allclose(sampled.log_evidence, exact.log_evidence, atol=0.1)
        for variable in range(len(dag)):
            counts = [
                np.exp(result.get_log_table_gradient(variable)) * changed.get_table(variable)
                for result in (sampled, exact)
            ]
            np.testing.assert_allclose(*counts, atol=0.03)


@pytest.mark.parametrize("seed", range(4))
def test_stratum_that_an_observation_rules_out_does_not_reject_the_filter(seed):
    rng, network = np.random.default_rng(seed), Network([make_prior(0.5, 0.5)], [()])
    latent = network.add(Table(np.array([[0.8, 0, 0.15, 0.05], [0, 0.8, 0.05, 0.15]])), (0,))
    # In the first two states of the latent variable, no source errs.
    reading = Table(np.array([[1, 0], [0, 1], [0.7, 0.3], [0.3, 0.7]]))
    observed, *sources = (network.add(reading, (latent,)) for _ in range(8))
    network.evidence[observed] = make_one_hot(1)
    step = Table(np.array([[0.9, 0.1], [0.1, 0.9]]), Rule.MAJORITY)
    for state in rng.integers(2, size=5).tolist():
        digest = network.add(step, tuple(rng.choice(sources, 3, replace=False).tolist()))
        network.evidence[digest] = make_one_hot(state)
    result = FilterSampler(build_query(network, [0])).sample(0.01, ProgressRange())
    exact = posteriors(network, [0], Settings(exact=True))
    assert result.errors.max() <= 0.01
    assert (abs(np.exp(result.logs) - np.exp(exact.log_probabilities)) <= 2 * result.errors).all()
