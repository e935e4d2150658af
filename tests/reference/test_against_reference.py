"""Compares the product with a reference that enumerates the joint and shares no code with it."""

import random
from contextlib import suppress

import pytest

from tests.model.support import CASES, EXPECTED, HEADER
from tests.reference.comparison import (
    assess_triples,
    collect_results,
    find_differences,
    shrink_triples,
)
from tests.reference.generator import generate_domain, generate_graph
from tests.reference.graph import abbreviate_iri, parse_turtle, to_turtle
from tests.reference.joint import JointTooLargeError
from tests.reference.results import compute_reference_results

CASE_PROPERTIES = (
    "belief",
    "sources",
    "credibility",
    "effectiveSensitivity",
    "effectiveSpecificity",
)
BATCH_SIZE = 20
MIN_COMPARED_FRACTION = 0.6
# Each batch requires a combination that is rare in a random subset of the features.
REQUIRED_FEATURES = [
    *[()] * 2,
    ("disputes",),
    ("disputes", "revisions", "withdrawals"),
    ("disputes", "partly_first_hand"),
    ("topics", "agents"),
    ("open_question", "soft_evidence"),
    ("alternates", "asymmetric"),
    ("causes", "question"),
    ("confusions", "agents"),
    ("shared_tables", "base_rates"),
    ("shared_errors", "ambiguity"),
    ("domain",),
    ("domain", "confusions"),
    ("copying", "partly_first_hand"),
    ("correlation", "agents"),
    ("causes", "prevention", "topics"),
]


def compare_with_reference(triples, domain):
    expected = compute_reference_results(triples, domain)
    return find_differences(expected, collect_results(assess_triples(triples, domain)))


def describe_failure(triples, domain):
    """Return a minimal graph on which the results differ, and the differences."""

    def still_fails(remaining):
        # Removing a triple may leave an invalid graph, which the reference does not accept.
        is_valid = not assess_triples(remaining, domain).problems
        with suppress(JointTooLargeError):
            return is_valid and compare_with_reference(remaining, domain)

    minimal = shrink_triples(triples, still_fails)
    return f"{to_turtle(minimal)}reference, product: {compare_with_reference(minimal, domain)}"


def permute_graph(triples, rng):
    """Return ``triples`` with their order and node names permuted, and {new name: old name}."""
    names = sorted({n for s, _, o in triples for n in (s, o) if str(n).startswith(":")})
    new_names = dict(zip(names, rng.sample(names, len(names)), strict=True))
    renamed = [tuple(new_names.get(node, node) for node in triple) for triple in triples]
    return rng.sample(renamed, len(renamed)), {new: old for old, new in new_names.items()}


@pytest.mark.parametrize("case", EXPECTED)
def test_reference_matches_expected_values(case):
    results = compute_reference_results(parse_turtle((CASES / f"{case}.ttl").read_text("utf-8")))
    expected = {
        name: {abbreviate_iri(iri): value for iri, value in EXPECTED[case][name].items()}
        for name in CASE_PROPERTIES
    }
    assert not find_differences(expected, {name: results[name] for name in CASE_PROPERTIES})


@pytest.mark.parametrize(("batch", "required"), list(enumerate(REQUIRED_FEATURES)), ids=str)
def test_product_matches_reference_on_random_graphs(batch, required):
    compared_count = 0
    for seed in range(batch * BATCH_SIZE, (batch + 1) * BATCH_SIZE):
        triples = generate_graph(seed, required)
        domain = generate_domain(seed) if "domain" in required else None
        try:
            differences = compare_with_reference(triples, domain)
        except JointTooLargeError:
            continue
        assert not differences, f"seed {seed}\n{describe_failure(triples, domain)}"
        compared_count += 1
    assert compared_count >= MIN_COMPARED_FRACTION * BATCH_SIZE


@pytest.mark.parametrize(
    ("seed", "required"),
    [
        (105, ("topics", "agents")),
        (61331, ("agents", "independent", "domain", "topics")),
        *((seed, ("correlation", "partly_first_hand")) for seed in (1006, 1078, 1372)),
    ],
)
def test_product_matches_reference_on_rare_combinations(seed, required):
    domain = generate_domain(seed) if "domain" in required else None
    assert not compare_with_reference(generate_graph(seed, required), domain)


@pytest.mark.parametrize("prior", ["1e-6", "1e-12", "1e-20"])
def test_input_on_a_rare_preventive_cause_is_negated(prior):
    """The advice proves the cause, under which :c has the probability 0.1."""
    triples = parse_turtle(
        f"""{HEADER} :cause pb:prior {prior} . :c pb:causedBy :cause ; pb:accuracy 0.1 .
        :card pb:about :cause ; pb:accuracy 1 .
        :advice prov:wasDerivedFrom :card ; pb:denies :c ; pb:accuracy 1 ."""
    )
    assert compute_reference_results(triples)["belief"][":c"] == pytest.approx(0.1)
    assert not compare_with_reference(triples, None)


@pytest.mark.parametrize("batch", range(3))
def test_results_do_not_depend_on_node_names_or_triple_order(batch):
    for seed in range(batch * BATCH_SIZE, (batch + 1) * BATCH_SIZE):
        triples = generate_graph(seed, exclusions={})
        permuted, old_names = permute_graph(triples, random.Random(seed))
        actual = {
            name: {old_names[node]: value for node, value in values.items()}
            for name, values in collect_results(assess_triples(permuted)).items()
        }
        expected = collect_results(assess_triples(triples))
        assert not find_differences(expected, actual), to_turtle(triples)
