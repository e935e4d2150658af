"""The engine's run-time behavior: imports, compilation, progress, limits and validation."""

import os
import runpy
import subprocess
import sys
import time
from dataclasses import replace

import numba
import numpy as np
import pytest

from prov_belief.errors import UsageError
from prov_belief.graph import jit
from prov_belief.graph.arrays import log
from prov_belief.inference import (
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
from prov_belief.inference.exact import execution
from tests.inference import oracle
from tests.inference.networks import (
    build_star,
    draw_rows,
    generate_network,
    make_channel,
    make_prior,
    split_by_target,
)


def test_only_a_large_job_imports_numba():
    script = """
import sys
from prov_belief.inference import *
from tests.inference.networks import generate_network, make_channel, build_star
for seed in range(50):
    posteriors(generate_network(seed, size=25, max_inputs=3), [0], Settings())
    responses(generate_network(seed, size=25, max_inputs=3, evidence_rate=0), Settings())
dense = generate_network(0, size=20, max_inputs=16, cut_rate=0, zero_rate=0)
posteriors(dense, range(20), Settings())
print(sorted({"numba", "pgmpy"} & set(sys.modules)))
posteriors(build_star([make_channel(0.9)] * 400_000)[0], range(400_000), Settings())
print(sorted({"numba", "pgmpy"} & set(sys.modules)))
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert run.stdout.splitlines() == ["[]", "['numba']"]


def test_uncached_kernel_compiles_only_for_a_longer_job(tmp_path):
    script = """
from prov_belief.graph import jit
from prov_belief.graph.arrays import log
from prov_belief.inference.exact import execution
from prov_belief.inference.kernels.executor import run_steps
for seconds in (2, 3):
    jit.announce_work(seconds)
    print(jit.is_compiled(run_steps))
"""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    output = subprocess.check_output([sys.executable, "-c", script], text=True, env=environment)
    assert output.split() == ["False", "True"]


def test_cached_kernel_is_used_after_its_source_is_reinstalled(tmp_path):
    source = tmp_path / "doubling.py"
    source.write_text("def double(number):\n    return 2 * number\n")
    namespace = runpy.run_path(str(source))
    with jit.force_mode(compiled=True):
        assert jit.kernel(namespace["double"])(21) == 42
    os.utime(source, (time.time() + 60,) * 2)
    script = """
from doubling import double
from prov_belief.graph import jit
from prov_belief.graph.arrays import log
from prov_belief.inference.exact import execution
jit.announce_work(1)
print(jit.is_compiled(jit.kernel(double)))
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=tmp_path)
    assert output.split() == ["True"]


def build_table_band(size, width):
    """Return a network in which each variable has a full table on the previous ``width``."""
    network, rng = Network([make_prior(0.3, 0.7)], [()]), np.random.default_rng(0)
    for variable in range(1, size):
        window = tuple(range(max(0, variable - width), variable))
        network.add(Table(rng.dirichlet((0.2, 0.2), 2 ** len(window))), window)
    return network


@pytest.mark.parametrize("scale", [0.3, 1e-60, 1e-200])
def test_numpy_steps_do_not_underflow(scale):
    """Interpreted, products this long run in NumPy. Scaling a likelihood changes no posterior."""
    network = build_table_band(12, 10)
    network.evidence = dict.fromkeys(range(3, 12), (1, 1 / 3)) | {1: (scale, 1)}
    expected = oracle.compute_posteriors(network, range(12))
    network.evidence |= dict.fromkeys(range(3, 12), (scale, scale / 3))
    with jit.force_mode(compiled=False):
        result = posteriors(network, range(12), Settings())
    np.testing.assert_allclose(split_by_target(result), expected)


def test_kernel_compiles_where_no_cache_can_be_written():
    """numba has no cache directory for a function that has no file, as in a read-only install."""
    scope = {}
    exec("def double(number): return 2 * number", scope)
    with pytest.raises(RuntimeError, match="cannot cache"):
        numba.njit(scope["double"], cache=True)
    with jit.force_mode(compiled=True):
        assert jit.kernel(scope["double"])(21) == 42


@pytest.mark.usefixtures("compiled_mode")
def test_very_long_step_runs_in_slices():
    """Summing out a variable between two others, all with 300 states, takes 300**3 products."""
    rng, network = np.random.default_rng(0), Network()
    prior, first, second = (draw_rows(rng, rows, 300, 0) for rows in (1, 300, 300))
    likelihoods = rng.random((300, 300))
    network.add(Table(prior))
    network.add(Table(second), (network.add(Table(first), (0,)),))
    observation = Table(np.stack([1 - likelihoods.ravel(), likelihoods.ravel()], axis=1))
    network.evidence[network.add(observation, (0, 2))] = (0, 1)
    fractions = []
    result = posteriors(network, [0], Settings(progress=fractions.append))
    joint = prior[0] * (first @ second * likelihoods).sum(axis=1)
    np.testing.assert_allclose(np.exp(result.log_probabilities), joint / joint.sum())
    assert any(0.4 < fraction < 0.6 for fraction in fractions)


JOBS = {
    "posteriors": lambda network, settings: posteriors(network, [0], settings),
    "responses": lambda network, settings: responses(replace(network, evidence={}), settings),
    "derivatives": derivatives,
}


@pytest.mark.usefixtures("compiled_mode")
@pytest.mark.parametrize("budget", [0, 2**12, 2**32])
@pytest.mark.parametrize("job", JOBS)
def test_progress_rises_to_one(job, budget):
    fractions = []
    settings = Settings(tolerance=0.03, progress=fractions.append, budget=budget)
    JOBS[job](generate_network(1, size=20, cut_rate=0), settings)
    assert np.diff([0, *fractions]).min() >= -1e-12
    assert fractions[-1] == 1


def test_derivatives_and_joint_states_are_never_sampled():
    network, no_budget = generate_network(1), Settings(budget=0)
    assert set(derivatives(network, no_budget).status) == {Status.OVER_BUDGET}
    assert np.isnan(derivatives(network, no_budget).log_table_gradients).all()
    assert most_probable(network, [0, 1], 3, no_budget).status == Status.OVER_BUDGET


def test_responses_reject_a_multistate_variable():
    network, _ = build_star([make_channel(0.9, state_count=3)])
    with pytest.raises(UsageError, match="Variable 0 must have 2 states, got 3"):
        responses(network, Settings())


def test_empty_and_edgeless_networks_are_solved():
    assert posteriors(Network(), [], Settings()).offsets.tolist() == [0]
    assert len(responses(Network(), Settings()).status) == 0
    assert len(derivatives(Network(), Settings()).status) == 0
    isolated = Network([make_prior(0.25, 0.75), make_prior(1)], [(), ()])
    beliefs = np.exp(posteriors(isolated, [0, 1], Settings()).log_probabilities)
    np.testing.assert_allclose(beliefs, [0.25, 0.75, 1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"engine": "hugin"}, "'hugin'.*native, pgmpy"),
        ({"tolerance": 0}, "above 0 and below 1"),
        ({"tolerance": float("nan")}, "above 0 and below 1"),
    ],
)
def test_invalid_settings_are_rejected(options, message):
    with pytest.raises(UsageError, match=message):
        Settings(**options)


@pytest.mark.parametrize(
    ("table", "parents", "evidence", "message"),
    [
        (make_channel(0.9), (3,), {}, "after its parents"),
        (make_channel(0.9), (1, 2), {}, "one table row for each"),
        (make_channel(0.9, Rule.MAJORITY, 3), (1, 2), {}, "same states"),
        (make_channel(0.9), (1,), {1: (1, 0, 0)}, "one likelihood for each state"),
    ],
)
def test_invalid_network_is_rejected(table, parents, evidence, message):
    network, _ = build_star([make_channel(0.9)] * 2)
    network.add(table, parents)
    with pytest.raises(UsageError, match=message):
        posteriors(replace(network, evidence=evidence), [0], Settings())


@pytest.mark.usefixtures("both_jit_modes")
@pytest.mark.parametrize("scale", [1, 1e-40])
def test_vectorized_steps_do_not_underflow(scale):
    """Its long products use the vectorized loops. Scaling a likelihood changes no posterior."""
    network = build_table_band(16, 11)
    network.evidence = dict.fromkeys(range(1, 16), (0.4, 0.6))
    expected = oracle.compute_posteriors(network, [0])
    network.evidence = dict.fromkeys(network.evidence, (0.4 * scale, 0.6 * scale))
    np.testing.assert_allclose(split_by_target(posteriors(network, [0], Settings())), expected)


@pytest.mark.usefixtures("compiled_mode")
@pytest.mark.parametrize("tiny_fraction", [0.001, 0.5, 1])
@pytest.mark.parametrize("likelihood", [0, 1e-250, 1e-90, 0.3])
def test_lazily_checked_factors_do_not_underflow(monkeypatch, tiny_fraction, likelihood):
    monkeypatch.setattr(execution, "_MIN_LAZILY_CHECKED_ENTRIES", 0)
    network, rng = build_table_band(14, 13), np.random.default_rng(0)
    network.evidence = dict.fromkeys((11, 12, 13), (likelihood, 1))
    log_joint = np.zeros(1)
    for variable, table in enumerate(network.tables):
        rows = table.probabilities.copy()
        if variable > 10:
            rows[rng.random(len(rows)) < tiny_fraction, 1] *= 1e-280
        network.tables[variable] = Table(rows)
        log_likelihood = log(np.array(network.evidence.get(variable, (1.0, 1.0))))
        log_joint = (log_joint[:, np.newaxis] + log(rows) + log_likelihood).ravel()
    weights = np.exp(log_joint - log_joint.max()).reshape([2] * 14)
    expected = [oracle.marginalize(weights, target) / weights.sum() for target in (0, 9)]
    result = posteriors(network, [0, 9], Settings(exact=True))
    np.testing.assert_allclose(split_by_target(result), expected, rtol=1e-9)
