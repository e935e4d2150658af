"""Following the advice in a note on RDF gives the result that it promises."""

import pytest

from tests.analysis.oracle import EX, approximate, assess_copy, parse_graph

# :ann has the odds 4, and :bob the odds 9.
RATINGS = ":ann pb:accuracy 0.8 . :bob pb:accuracy 0.9 . "
FIRST = ":a pb:asserts :c ; prov:wasAttributedTo :ann . "
SECOND = ":b prov:wasAttributedTo :{} ; pb:{} :c . "
DERIVED = ":b prov:wasDerivedFrom :a . "
DENIAL = FIRST + SECOND.format("bob", "denies") + DERIVED
REVERSAL = FIRST + SECOND.format("ann", "denies")
OFF_TOPIC = ":a pb:about :rain ; prov:wasAttributedTo :ann . " + SECOND.format("bob", "asserts")
CYCLE = FIRST + SECOND.format("bob", "asserts") + DERIVED + ":a prov:wasDerivedFrom :b ."
DATES = ':a prov:generatedAtTime "2026-03-01" . :b prov:generatedAtTime "2026-03-02" .'
DROPPED = ":b prov:wasRevisionOf :a ; prov:wasAttributedTo :ann ; pb:about :c ."


@pytest.mark.parametrize(
    ("kind", "turtle", "triple", "before", "after"),
    [
        ("rebuttal", DENIAL, ":b pb:firstHand false", 4 / 13, 0.8),
        ("miscopy", DENIAL + ":b prov:wasQuotedFrom :a .", ":b pb:firstHand true", 0.8, 4 / 13),
        ("dropped-claim", FIRST + DROPPED, ":a pb:retracted true", 0.8, 0.5),
        ("withdrawn", FIRST + ":a prov:wasInvalidatedBy :x .", ":a pb:retracted false", 0.5, 0.8),
        ("unsupported", OFF_TOPIC + DERIVED, ":b pb:firstHand true", 0.5, 0.9),
        ("unsupported", OFF_TOPIC + DERIVED, ":a pb:about :c", 0.5, 0.8 * 0.9 + 0.2 * 0.1),
        ("correction", REVERSAL + DATES, ":ann pb:independent true", 0.2, 0.5),
        ("self-contradiction", REVERSAL, ":b prov:wasRevisionOf :a", 0.5, 0.2),
        ("cycle", CYCLE, ":b pb:firstHand true", 0.8, 0.9),
    ],
)
def test_advice_gives_the_promised_belief(kind, turtle, triple, before, after):
    result = assess_copy(parse_graph(RATINGS + turtle))
    note = next(note for note in result.notes if note.kind == kind)
    assert triple.split()[1] in note.message
    assert result.belief(EX.c) == approximate(before)
    changed = assess_copy(parse_graph(f"{RATINGS}{turtle} {triple} ."))
    assert changed.belief(EX.c) == approximate(after)
    assert kind not in [note.kind for note in changed.notes]
