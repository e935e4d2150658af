"""Seeded properties of the evidence rules, on graphs that mix rated and unrated sources."""

import random

import pytest

from tests.model.graphs import generate_rating, join_statements
from tests.model.support import assess_turtle

OPEN_QUESTION = ':q pb:answer :rest . :rest rdf:value "none of these"'


def generate_reports(rng, claims):
    """Return Turtle statements, and the verb and claim of each report by its name."""
    lines, statements = [], {}
    for index in range(rng.randint(2, 7)):
        name = f":r{index}"
        statements[name] = rng.choice(("asserts", "asserts", "denies")), rng.choice(claims)
        lines.append("{} pb:{} {}".format(name, *statements[name]))
        for probability, statement in (
            (0.8, f"prov:wasAttributedTo :author{rng.randrange(5)}"),
            (0.4 * bool(index), f"prov:wasDerivedFrom :r{rng.randrange(index or 1)}"),
            (0.15, f"prov:wasDerivedFrom :document{rng.randrange(2)}"),
            (0.3, generate_rating(rng)),
            (0.1, "pb:confidence 0.8"),
            (0.1, "pb:retracted true"),
            (0.1, "pb:firstHand 0.4"),
        ):
            if rng.random() < probability:
                lines.append(f"{name} {statement}")
    return lines, statements


def compute_beliefs(lines, claims):
    answers = sorted({word for line in lines for word in line.split() if word.startswith(":value")})
    question = [OPEN_QUESTION, *(f":q pb:answer {name}" for name in answers)] if answers else []
    result = assess_turtle(join_statements(lines + question))
    assert not result.problems
    return [result.belief(claim) for claim in claims]


def draw_claims(rng):
    return rng.choice(([":c"], [":value0", ":value1"], [f":value{index}" for index in range(7)]))


@pytest.mark.parametrize("seed", range(60))
def test_faithful_copies_change_no_belief(seed):
    rng = random.Random(seed)
    lines, statements = generate_reports(rng, draw_claims(rng))
    claims = sorted({claim for _, claim in statements.values()})
    copies = []
    for index in range(4):
        original = rng.choice(list(statements))
        statements[f":copy{index}"] = verb, claim = statements[original]
        copies.append(
            f":copy{index} pb:{verb} {claim} ; prov:wasDerivedFrom {original} ;"
            f" prov:wasAttributedTo :outlet{index} ; {generate_rating(rng)}"
        )
    assert compute_beliefs(lines + copies, claims) == pytest.approx(compute_beliefs(lines, claims))


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("annotation", ["pb:trust 0", "pb:retracted true"])
def test_uninformative_sources_and_their_copies_change_no_belief(seed, annotation):
    rng = random.Random(seed)
    choices = draw_claims(rng)
    lines, statements = generate_reports(rng, choices)
    lines = [line for line in lines if "retracted" not in line or choices == [":c"]]
    claims = sorted({claim for _, claim in statements.values()})
    added = []
    for index in range(rng.randint(1, 12)):
        claim = rng.choice([*claims, f":value{index + 10}"]) if len(choices) > 1 else ":c"
        added += [
            f":troll{index} pb:asserts {claim} ; {annotation}",
            f":repost{index} pb:asserts {claim} ; prov:wasDerivedFrom :troll{index} ;"
            f" prov:wasAttributedTo :outlet{index}",
        ]
    assert compute_beliefs(lines + added, claims) == pytest.approx(compute_beliefs(lines, claims))
