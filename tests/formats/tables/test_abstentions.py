"""The labels that mark an abstention give the same beliefs as an empty cell."""

import pandas as pd
import pytest

import prov_belief


def assess_labels(labels, title="label"):
    """Return the beliefs and note kinds for three workers who label two tasks."""
    frame = pd.DataFrame({"task": list("aaabbb"), "worker": list("xyzxyz"), title: labels})
    result = prov_belief.assess(prov_belief.load(frame))
    return {row.label: row.belief for row in result.claims}, {note.kind for note in result.notes}


@pytest.mark.parametrize(
    ("marker", "classes"),
    [("skip", ("cat", "dog", "fox")), ("ABSTAIN", ("yes", "no", "no")), (-1, (2, 0, 1))],
)
def test_abstention_is_no_class(marker, classes):
    first, second, third = classes
    beliefs, kinds = assess_labels([first, marker, marker, second, second, third])
    assert beliefs == assess_labels([first, None, None, second, second, third])[0]
    assert "abstention" in kinds


@pytest.mark.parametrize(
    ("labels", "title", "is_noted"),
    [
        ([1, -1, -1, 1, 1, 1], "label", False),
        ([1, -1, -1, 0, 0, 1], "label", True),
        ([2, -1, -1, 0, -2, 1], "label", False),
        (["for", "abstain", "abstain", "for", "for", "against"], "value", False),
    ],
)
def test_marker_on_a_scale_or_under_another_title_is_an_answer(labels, title, is_noted):
    beliefs, kinds = assess_labels(labels, title)
    assert beliefs[f"a = {labels[1]}"] > 0.5
    assert ("ambiguous-label" in kinds) == is_noted
