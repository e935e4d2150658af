"""Compares quantities with the reference, within the error of the product's coarser grid."""

import random
from math import inf

import pytest

from tests.model.support import assess_turtle
from tests.reference.quantities import (
    Reading,
    compute_posterior,
    estimate_exact_rates,
    estimate_noise,
    estimate_unrated_errors,
)

NOISE = 4


def generate_case(rng, has_half_life):
    """Return Turtle and its readings. Some reports are copies, or rest on an unread document."""
    turtle = (
        f":q pb:noise {NOISE} ; pb:noiseSpread 1e-9 . :high pb:quantity :q ; pb:minValue 1002.5 ."
    )
    turtle += ' :q pb:halfLife "P2D"^^xsd:duration .' * has_half_life
    readings = []
    for index in range(rng.randint(1, 5)):
        lower = upper = rng.choice([996, 1000, 1000, 1001, 1005, 1060])
        statement = f"rdf:value {lower}"
        if rng.random() < 0.3:
            upper = rng.choice([lower + 6, lower + 30, inf])
            statement = f"pb:minValue {lower}" + f" ; pb:maxValue {upper}" * (upper < inf)
        accuracy, trust = rng.choice([0.6, 0.9, 0.99]), rng.choice([1, 1, 0.7])
        exact_rate, precision = rng.choice([0, 0.5, 0.95]), rng.choice([0.5, 1, 1, 3])
        day = rng.choice([1, 4, 5]) if index else 5
        source = rng.choice([f":r{index}", f":document{index}"])
        turtle += f"""
            :r{index} pb:estimates [ pb:claim :q ; {statement} ] .
            {source} pb:accuracy {accuracy} ; pb:trust {trust} ; pb:exactRate {exact_rate} ;
                pb:relativePrecision {precision} ;
                prov:generatedAtTime "2026-01-0{day}T00:00:00Z"^^xsd:dateTime ."""
        if is_derived := source != f":r{index}":
            turtle += f""":r{index} prov:wasDerivedFrom {source} ; pb:accuracy 0.8 ;
                prov:generatedAtTime "2026-01-05T00:00:00Z"^^xsd:dateTime ."""
        if rng.random() < 0.3:
            turtle += f""":copy{index} prov:wasDerivedFrom :r{index} ;
                pb:estimates [ pb:claim :q ; {statement} ] ."""
        reliability = accuracy * trust * (0.8 if is_derived else 1)
        age = (5 - day) / 2 * has_half_life
        readings.append(Reading(lower, upper, reliability, exact_rate, precision, age))
    return turtle + " :value pb:quantity :q ; rdf:value 1000 .", readings


def assert_matches(turtle, points, masses, tolerance):
    result = assess_turtle(turtle)
    assert not result.problems
    assert result.belief(":high") == pytest.approx(masses[points >= 1002.5].sum(), abs=tolerance)
    assert result.belief(":value") == pytest.approx(masses[points == 1000].sum(), abs=tolerance)
    quantity = result.quantity(":q")
    for level, value in ((0.025, quantity.lower), (0.5, quantity.median), (0.975, quantity.upper)):
        assert (
            masses[points < value].sum() - tolerance
            <= level
            <= masses[points <= value].sum() + tolerance
        )


@pytest.mark.parametrize("has_half_life", [False, True])
def test_posterior_matches_reference(has_half_life):
    for seed in range(25):
        turtle, readings = generate_case(random.Random(seed), has_half_life)
        assert_matches(turtle, *compute_posterior(readings, NOISE), tolerance=0.015)


@pytest.mark.parametrize("values", [(1000, 1000, 1000), (996, 1000, 1000, 1005, 1060)])
def test_shared_error_matches_reference(values):
    turtle = f""":q pb:noise {NOISE} ; pb:noiseSpread 1e-9 . pb:Source pb:exactRate 0.3 .
        :high pb:quantity :q ; pb:minValue 1002.5 . :value pb:quantity :q ; rdf:value 1000 ."""
    turtle += "".join(f"[] pb:estimates [ pb:claim :q ; rdf:value {value} ] ." for value in values)
    readings = [Reading(value, value, 0.9, 0.3) for value in values]
    posterior = compute_posterior(readings, NOISE, lambda _: (0.7 / 3, 0.6 * NOISE))
    assert_matches(turtle, *posterior, tolerance=0.015)


@pytest.mark.parametrize(
    "values",
    [(990, 1000, 1000, 1000, 1020), (600, 800, 1000, 1300, 1500), (-1000, 0, 0, 1000, 1100)],
)
def test_unrated_sources_match_reference(values):
    turtle = ":high pb:quantity :q ; pb:minValue 1002.5 . :value pb:quantity :q ; rdf:value 1000 ."
    turtle += "".join(f"[] pb:estimates [ pb:claim :q ; rdf:value {value} ] ." for value in values)
    noise, exact_rate, shared_error = estimate_unrated_errors(values)
    readings = [Reading(value, value, 0.9, exact_rate) for value in values]
    assert_matches(turtle, *compute_posterior(readings, noise, shared_error), tolerance=0.02)


def test_rated_sources_match_reference():
    values, accuracies = (990, 1000, 1020), (0.6, 0.97, 0.9)
    turtle = f""":q pb:noise {NOISE} ; pb:noiseSpread 1e-9 .
        :high pb:quantity :q ; pb:minValue 1002.5 . :value pb:quantity :q ; rdf:value 1000 ."""
    for value, accuracy in zip(values, accuracies, strict=True):
        turtle += f"[] pb:accuracy {accuracy} ; pb:estimates [ pb:claim :q ; rdf:value {value} ] ."
    exact_rates = estimate_exact_rates(values, accuracies, NOISE)
    readings = list(map(Reading, values, values, accuracies, exact_rates, strict=True))
    assert_matches(turtle, *compute_posterior(readings, NOISE), tolerance=0.015)


@pytest.mark.parametrize(
    "values",
    [(990, 1000, 1020), (999, 1000, 1001, 1002, 5000), (600, 1000, 1500), (1000, 1969, 1972)],
)
def test_estimated_noise_matches_reference(values):
    turtle = """pb:Source pb:accuracy 0.9 ; pb:exactRate 0.5 .
        :high pb:quantity :q ; pb:minValue 1002.5 . :value pb:quantity :q ; rdf:value 1000 ."""
    turtle += "".join(f"[] pb:estimates [ pb:claim :q ; rdf:value {value} ] ." for value in values)
    readings = [Reading(value, value, 0.9, 0.5) for value in values]
    assert_matches(
        turtle,
        *compute_posterior(readings, estimate_noise(values, 0.9, sorted(values)[len(values) // 2])),
        tolerance=0.02,
    )
