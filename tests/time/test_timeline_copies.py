"""Timelines of many copies or mirrors, against an assessment at each cut-off."""

import random

import pytest

import prov_belief
from prov_belief.analysis.timeline import cutoffs, stars
from prov_belief.api.inputs import to_quads
from prov_belief.assessment import assess_quads
from tests.model.support import EX
from tests.time.support import format_report, parse_graph, record_statement_counts
from tests.time.test_timeline_property import (
    KINDS,
    assert_equals_reassessment,
    format_time,
    generate_claims,
)

RATINGS = (
    *("pb:accuracy 0.6", "pb:accuracy 0.99", "pb:trust 0.5"),
    "pb:sensitivity 0.7 ; pb:specificity 0.95",
)


def generate_copies(rng, has_mirrors):
    """Return Turtle for copies of a source or mirrors of a report, with a few irregular ones."""
    header, claims = generate_claims(rng, (*KINDS, "undeclared", "undeclared", "many answers"))
    statements = ["pb:asserts :c", "pb:denies :c", f"pb:asserts {claims[-1]} ; pb:confidence 0.8"]
    usual_statement, count = rng.choice(statements), rng.randint(4, 10)
    change_rate, rating_rate = rng.choice([0, 0, 0.3]), rng.choice([0, 0.7])
    irregular_rate = rng.choice([0, 0.1, 0.3])
    lines = [header, "pb:Source pb:accuracy 0.8 ." * (rng.random() < 0.15)]

    def add_report(name, statement, day, *properties):
        other = f":e{rng.randrange(count)}"
        irregularities = [
            *("pb:accuracy 1", "pb:sensitivity 0", "pb:independent true", "pb:retracted true"),
            *("pb:firstHand true", "pb:firstHand 0.4", "pb:asserts :other"),
            *(f"prov:{p} {other}" for p in ("alternateOf", "wasDerivedFrom", "wasRevisionOf")),
            *("prov:wasGeneratedBy :run", "prov:wasDerivedFrom :doc", "prov:alternateOf :r0"),
            *("prov:wasRevisionOf :original", f"prov:invalidatedAtTime {format_time(day + 2)}"),
        ]
        is_irregular = rng.random() < irregular_rate
        properties = [statement, *properties]
        properties += rng.sample(irregularities, is_irregular)
        properties += rng.sample(RATINGS, not is_irregular and rng.random() < rating_rate)
        properties += [f"prov:generatedAtTime {format_time(day)}"] * (rng.random() < 0.97)
        lines.append(f"{name} {' ; '.join(properties)} .")

    link = "prov:alternateOf :original" if has_mirrors else "prov:wasDerivedFrom :source"
    if has_mirrors:
        properties = "prov:wasDerivedFrom :source", "prov:wasAttributedTo :author"
        add_report(":original", usual_statement, rng.choice([1, 1, 4]), *properties)
    for index in range(count):
        statement = rng.choice(statements) if rng.random() < change_rate else usual_statement
        host = f"prov:wasAttributedTo :host{index if rng.random() < 0.9 else 0}"
        hosts = [host] * (rng.random() < (0.97 if has_mirrors else 0.5))
        add_report(f":e{index}", statement, rng.randint(1, 12), link, *hosts)
    for index in range(rng.choice([0, 1, 2])):
        author = f"prov:wasAttributedTo {rng.choice([':author', ':host1', ':A', ':B'])}"
        inputs = rng.sample([":source", ":original", ":e2"], rng.random() < 0.4)
        derivations = (f"prov:wasDerivedFrom {entity}" for entity in inputs)
        add_report(f":r{index}", rng.choice(statements), rng.randint(1, 12), author, *derivations)
    descriptions = [
        *(rng.choice([*RATINGS, "pb:accuracy 1"]),) * 2,
        *("pb:about :c", "prov:wasAttributedTo :A", "prov:wasDerivedFrom :doc"),
        *(rng.choice(statements), f"prov:generatedAtTime {format_time(rng.randint(1, 8))}"),
    ]
    lines += (f":source {text} ." for text in descriptions if rng.random() < 0.15)
    return "\n".join(lines)


@pytest.mark.parametrize("has_mirrors", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_points_equal_reassessment(seed, has_mirrors, monkeypatch):
    monkeypatch.setattr(cutoffs, "MIN_INCREMENTAL_SIZE", 0)
    monkeypatch.setattr(stars, "_MIN_COPY_COUNT", 1)
    rng = random.Random(seed)
    while True:
        graph = parse_graph(generate_copies(rng, has_mirrors))
        assessment = assess_quads(to_quads(graph))
        if not assessment.problems and any(c.claim == f"{EX}c" for c in assessment.claims):
            break
    assert assert_equals_reassessment(graph, f"{EX}c").points


@pytest.mark.parametrize("has_mirrors", [False, True])
def test_copies_are_not_all_compiled_at_each_point(has_mirrors, monkeypatch):
    statement_counts = record_statement_counts(monkeypatch)
    original = ":original pb:asserts :c ; prov:wasDerivedFrom :source ; "
    original += "prov:generatedAtTime '1399' ."
    link = "prov:alternateOf :original" if has_mirrors else "prov:wasDerivedFrom :source"
    copies = (
        f":e{n} {link} ; pb:asserts :c ; prov:wasAttributedTo :host{n} ; {RATINGS[n % 4]} ; "
        f"prov:generatedAtTime '{1400 + n}' ."
        for n in range(300)
    )
    assert (
        len(prov_belief.timeline(parse_graph(original + "".join(copies)), f"{EX}c").points) == 301
    )
    # All reports at each point would be 1 + 2 + ... + 301 = 45,451 statements.
    assert sum(statement_counts) < 3_000


@pytest.mark.parametrize("has_later_period", [False, True])
@pytest.mark.parametrize(
    "links",
    [
        ":b prov:wasRevisionOf :a .",
        ":b prov:wasDerivedFrom :a .",
        ":a prov:wasDerivedFrom :source . :b prov:wasDerivedFrom :source .",
    ],
    ids=["revision", "copy", "star"],
)
def test_a_copy_with_an_invalid_rating_suppresses_the_belief_until_it_is_corrected(
    links, has_later_period, monkeypatch
):
    monkeypatch.setattr(cutoffs, "MIN_INCREMENTAL_SIZE", 0)
    monkeypatch.setattr(stars, "_MIN_COPY_COUNT", 1)
    turtle = format_report(":a", ":A", 1) + format_report(":b", ":B", 2)
    turtle += format_report(":correction", ":B", 4, "pb:denies :c ; prov:wasRevisionOf :b")
    # An input that is later than its consumer starts a period.
    late_input = f":a prov:wasDerivedFrom :late . :late prov:generatedAtTime {format_time(3)} ."
    turtle += late_input * has_later_period
    graph = parse_graph(f"{turtle} {links} :b pb:accuracy 7 .")
    points = assert_equals_reassessment(graph, f"{EX}c").points
    assert [point.belief is None for point in points] == [
        False,
        True,
        *[True] * has_later_period,
        False,
    ]
