"""``pb:copies`` derives an agent's reports from what another agent observed."""

import pytest

from tests.model.support import compute_belief, odds_to_probability

REPORTS = """:r1 pb:asserts :c ; prov:wasAttributedTo :a . :a pb:accuracy 0.8 .
    :r2 pb:asserts :c ; prov:wasAttributedTo :b . :b pb:accuracy 0.9 ."""


@pytest.mark.parametrize(
    ("links", "odds"),
    [
        (":b pb:copies :a", 4),
        (":b pb:copies :relay . :relay pb:copies :a", 4),
        (":b pb:copies :a ; pb:firstHand 0.5", 4 * 0.9 / (0.5 * 0.1 + 0.5 * 0.9)),
        (":b pb:copies :a . :r2 pb:firstHand true", 4 * 9),
        (":b pb:copies :b", 4 * 9),
        (":b pb:copies :a . :r2 prov:wasDerivedFrom :file . :file pb:accuracy 1", 4 * 9),
        (
            ":a pb:copies :feed . :b pb:copies :feed . :feed pb:accuracy 0.7",
            (0.7 * 0.72 + 0.3 * 0.02) / (0.3 * 0.72 + 0.7 * 0.02),
        ),
    ],
    ids=["direct", "chain", "partial", "first-hand", "self", "recorded input", "hidden source"],
)
def test_belief_counts_the_copied_agent_once(links, odds):
    assert compute_belief(f"{REPORTS} {links} .") == pytest.approx(odds_to_probability(odds))
