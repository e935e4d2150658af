"""The letter N is a class in some label sets, and means no in others."""

import pandas as pd
import pytest

import prov_belief


@pytest.mark.parametrize(
    ("others", "name", "expected"), [("SE", "first = N", 0.9), ("YU", "first", 0.1)]
)
def test_n_is_a_label_among_other_letters_without_y(others, name, expected):
    frame = pd.DataFrame({"task": ["first", "b", "c"], "worker": "ann", "label": ["N", *others]})
    assert prov_belief.assess(prov_belief.load(frame)).belief(name) == pytest.approx(expected)


@pytest.mark.parametrize(("claim", "is_answer"), [("grade", False), ("open", True)])
def test_letters_on_other_claims_leave_n_as_no(claim, is_answer):
    frame = pd.DataFrame(
        {"claim": ["closed", "open", claim], "source": ["a", "b", "c"], "value": ["N", "N", "E"]}
    )
    result = prov_belief.assess(prov_belief.load(frame))
    expected = 0.9 if is_answer else 0.1
    assert result.belief("closed = N" if is_answer else "closed") == pytest.approx(expected)
