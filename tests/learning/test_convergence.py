"""EM reaches its fixed point also where each step is short."""

from itertools import product

import numpy as np
import pytest

from benchmarks import crowds
from prov_belief.learning import learn_quads
from prov_belief.learning.acceleration import AndersonAccelerator
from tests.learning.support import read_crowd


def find_fixed_point(function, start):
    accelerator, point = AndersonAccelerator(), np.array(start)
    for _ in range(60):
        point, distance = accelerator.compute_next_point(point, function(point), np.ones(2))
        assert (point > 0).all()
        if distance < 1e-7:
            return point
    raise AssertionError(f"No convergence; the last iterate is {point}.")


@pytest.mark.parametrize("slopes", [(0.999, 0.3), (0.99, 0.995), (-1, 0.9), (-1.1, 0.5)])
def test_slow_and_oscillating_maps_converge(slopes):
    expected = np.array([0.4, 0.001])
    point = find_fixed_point(lambda x: expected + slopes * (x - expected), [0.5, 0.9])
    assert point == pytest.approx(expected, abs=1e-6)


def test_repelling_fixed_point_is_avoided():
    # The fixed points are 0.2 and 0.8, which attract, and 0.5.
    point = find_fixed_point(lambda x: x - 5 * (x - 0.2) * (x - 0.5) * (x - 0.8), [0.49, 0.52])
    assert point == pytest.approx([0.2, 0.8], abs=1e-6)


def learn_hard_rate(claim_count, output_directory):
    """Learn from four independent sources, with each pattern of answers at its expected count."""
    accuracies, crowd = np.array([0.75, 0.8, 0.85, 0.9]), crowds.Crowd()
    for pattern, answers in enumerate(product((0, 1), repeat=4)):
        likelihoods = np.where([answers, np.logical_not(answers)], accuracies, 1 - accuracies)
        crowd.reports += (
            (f"s{source}", f"c{pattern}-{claim}", str(answer), "")
            for claim in range(round(claim_count * likelihoods.prod(axis=1).mean()))
            for source, answer in enumerate(answers)
        )
    estimates = learn_quads(read_crowd(crowd, output_directory)).estimates
    return next(e for e in estimates if e.property == "hardConfusion" and e.actual != e.reported)


def test_many_claims_show_that_none_is_hard(tmp_path):
    estimate = learn_hard_rate(50_000, tmp_path)
    assert estimate.lower < 0.01 < estimate.value < 0.06


def test_interval_of_hard_rate_allows_for_unknown_ratings(tmp_path):
    estimate = learn_hard_rate(1000, tmp_path)
    # So few claims say little, so the interval is nearly that of the prior, Beta(2, 8).
    assert (estimate.lower, estimate.upper) == pytest.approx((0.028, 0.482), abs=0.06)
