"""Compares the rules of time with the reference."""

import random
from datetime import datetime

import pytest
import rdflib

import prov_belief
from prov_belief.instants import parse_cutoff
from tests.model.support import EX, assess_turtle
from tests.reference.cutoff import find_later_entities
from tests.reference.generator import generate_graph
from tests.reference.graph import HEADER, to_turtle
from tests.reference.half_life import compute_changing_beliefs
from tests.reference.joint import JointTooLargeError
from tests.reference.lineage import ReferenceLineage
from tests.reference.test_against_reference import compare_with_reference, describe_failure
from tests.time.logs import DAYS, add_dates, format_day, generate_log

BATCH_SIZE, SEED_COUNT = 15, 40


def generate_dated_graph(seed):
    return add_dates(generate_graph(seed, ("agents", "disputes")), seed)


@pytest.mark.parametrize("batch", range(2))
@pytest.mark.parametrize("generate", [generate_log, generate_dated_graph])
def test_latest_statement_matches_reference(generate, batch):
    compared_count = 0
    for seed in range(batch * BATCH_SIZE, (batch + 1) * BATCH_SIZE):
        triples = generate(seed)
        try:
            differences = compare_with_reference(triples, None)
        except JointTooLargeError:
            continue
        assert not differences, f"seed {seed}\n{describe_failure(triples, None)}"
        compared_count += 1
    assert compared_count > BATCH_SIZE / 2


def test_inferred_times_match_reference():
    inferred_count = 0
    for seed in range(SEED_COUNT):
        rng, triples = random.Random(seed), generate_graph(seed, ("alternates", "collections"))
        named = {e for e in ReferenceLineage(triples).entities if e.startswith(":")}
        dated = [e for e in sorted(named) if rng.random() < 0.4]
        triples += ((e, "prov:generatedAtTime", format_day(rng.choice(DAYS))) for e in dated)
        lineage, tables = ReferenceLineage(triples), assess_turtle(to_turtle(triples)).tables
        for day in DAYS:
            expected = find_later_entities(lineage, datetime(2024, 3, day))
            later = (tables.times.generated > parse_cutoff(f"2024-03-{day:02}")).nonzero()[0]
            actual = {iri.replace(EX, ":") for iri in tables.nodes.get_identifiers(later)}
            assert actual & named == expected & named, f"seed {seed}"
            inferred_count += len(expected.difference(dated))
    assert inferred_count > SEED_COUNT


@pytest.mark.parametrize(("batch", "as_of"), [(0, None), (1, datetime(2024, 3, 5))])
def test_half_life_matches_reference(batch, as_of):
    compared_count = 0
    for seed in range(batch * BATCH_SIZE, (batch + 1) * BATCH_SIZE):
        triples = generate_log(seed, has_half_life=True)
        try:
            expected = compute_changing_beliefs(triples, as_of)
        except JointTooLargeError:
            continue
        graph = rdflib.Graph().parse(data=HEADER + to_turtle(triples))
        result = prov_belief.assess(graph, as_of=as_of)
        actual = {claim: result.belief(claim) for claim in expected}
        assert actual == pytest.approx(expected), f"seed {seed}\n{to_turtle(triples)}"
        compared_count += 1
    assert compared_count > BATCH_SIZE / 2
