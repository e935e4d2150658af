"""Timelines of long revision histories, against an assessment at each cut-off."""

import random

import pytest

import prov_belief
from prov_belief.analysis.timeline import cutoffs, fragments
from prov_belief.api.inputs import to_quads
from prov_belief.assessment import assess_quads
from tests.model.support import EX
from tests.time.support import parse_graph, record_statement_counts
from tests.time.test_timeline_property import (
    KINDS,
    assert_equals_reassessment,
    format_time,
    generate_claims,
)


def generate_history(rng, is_implied):
    """Return Turtle for a chain of versions, with a few irregular ones and other reports.

    With ``is_implied``, one agent derives each version from the previous one.
    """
    header, claims = generate_claims(rng, (*KINDS, "closed", "linked", "quantity"))
    statements = ["pb:asserts :c", "pb:denies :c", "pb:asserts :c ; pb:confidence 0.8"]
    if "pb:answer" in header:
        statements[1:2] = (f"pb:asserts {claim}" for claim in claims[1:])
    elif "pb:Quantity" in header:
        statements = [f"pb:estimates [ pb:claim :q ; rdf:value {n} ]" for n in (9, 11, 12, 40)]
    authors = [f"prov:wasAttributedTo :A{n}" for n in range(3)] + ["a prov:Entity"]
    regular_authors, count = rng.sample(authors, rng.choice([1, 1, 2, 3])), rng.randint(12, 22)
    change_rate, irregular_rate = rng.choice([0.3, 0.9]), rng.choice([0, 0.05, 0.2])
    lines = [header, ":A0 pb:accuracy 0.7 . :A1 pb:accuracy 0.95 . :A2 pb:trust 0.6 ."]
    day, statement, first = 1, statements[0], rng.choice([0, 0, 1, 3])
    relation, new_day_rate = "prov:wasRevisionOf", 0.9
    if is_implied:
        relation, new_day_rate = "prov:wasDerivedFrom", rng.choice([0.5, 0.8, 1])
        regular_authors, first, count = [authors.pop(rng.randrange(3))], 0, count + 4
    for index in range(count):
        day += rng.random() < new_day_rate
        statement = rng.choice(statements) if rng.random() < change_rate else statement
        author = rng.choice(regular_authors) if index >= first else "prov:wasAttributedTo :B"
        properties = [statement, author]
        properties += [f"{relation} :v{index - 1}"] * (index > 0 or rng.random() < 0.4)
        properties += [f"prov:generatedAtTime {format_time(day)}"] * (rng.random() < 0.99)
        irregularities = [
            *("pb:accuracy 0.6", "pb:accuracy 1", "pb:independent true", "pb:firstHand false"),
            *("prov:wasDerivedFrom :doc", "prov:wasGeneratedBy :run", "pb:asserts :other"),
            *(f"prov:wasGeneratedBy :edit{index}", f"prov:wasQuotedFrom :v{index - 1}"),
            rng.choice(["pb:firstHand true", "pb:firstHand 0.4", "prov:wasDerivedFrom :r0"]),
            rng.choice([f"prov:invalidatedAtTime {format_time(day + 3)}", *authors[:3]]),
            rng.choice([f"pb:about {claims[-1]}", f"prov:wasRevisionOf :v{index // 2 - 1}"]),
        ]
        properties += rng.sample(irregularities, rng.random() < irregular_rate)
        lines.append(f":v{index} {' ; '.join(properties)} .")
    for index in range(rng.choice([0, 0, 1, 3])):
        properties = [rng.choice([*statements, f"pb:asserts {claims[-1]}"])]
        properties += rng.sample([*authors, regular_authors[0], "prov:wasGeneratedBy :run"], 1)
        properties += (f"prov:wasDerivedFrom :v{n}" for n in rng.sample(range(-1, count), index))
        time = format_time(rng.randint(day // 2, day + 3))
        lines.append(f":r{index} {' ; '.join(properties)} ; prov:generatedAtTime {time} .")
    for entity in (":v-1", ":doc"):
        descriptions = ["pb:about :c", "pb:about :other", "pb:accuracy 0.6", *authors]
        lines += (f"{entity} {text} ." for text in descriptions if rng.random() < 0.15)
    return "\n".join(lines)


@pytest.mark.parametrize("is_implied", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_points_of_a_history_equal_reassessment(seed, is_implied, monkeypatch):
    monkeypatch.setattr(cutoffs, "MIN_INCREMENTAL_SIZE", 0)
    # Batches of one or of three fragments, since versions expire between batches.
    monkeypatch.setattr(fragments, "_MIN_CHAIN_FRAGMENT_COST", (100_000, 30_000)[seed % 2])
    rng = random.Random(seed)
    while True:
        graph = parse_graph(generate_history(rng, is_implied))
        assessment = assess_quads(to_quads(graph))
        if not assessment.problems and any(c.claim == f"{EX}c" for c in assessment.claims):
            break
    assert assert_equals_reassessment(graph, f"{EX}c").points


@pytest.mark.parametrize(
    ("relation", "author_count", "run_length"),
    [
        ("wasRevisionOf", 2, 2),
        ("wasRevisionOf", 1, 200),
        ("wasRevisionOf", 5, 600),
        ("wasDerivedFrom", 1, 3),
        ("wasDerivedFrom", 1, 200),
    ],
)
def test_a_long_history_is_not_compiled_whole_at_each_point(
    relation, author_count, run_length, monkeypatch
):
    statement_counts = record_statement_counts(monkeypatch)
    versions = (
        f":v{n + 1} prov:{relation} :v{n} ; prov:wasAttributedTo :A{n % author_count} ; "
        f"pb:{('asserts', 'denies')[n // run_length % 2]} :c ; prov:generatedAtTime '{1400 + n}' ."
        for n in range(600)
    )
    assert len(prov_belief.timeline(parse_graph("".join(versions)), f"{EX}c").points) == 600
    # The whole history at each point would be 1 + 2 + ... + 600 = 180,300 statements.
    assert sum(statement_counts) < 30_000
