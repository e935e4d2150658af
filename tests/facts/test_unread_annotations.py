"""An annotation in the user's own vocabulary is not ignored silently."""

import re

import pytest

from tests.model.support import assess_turtle

FACT = ":ada :bornIn :leeds {| :source :register ; :confidenceScore 0.3 ; :page 7 |} ."


def test_notes_give_the_triples_that_make_the_annotations_count():
    notes = [note for note in assess_turtle(FACT).notes if note.kind == "unread-annotation"]
    axioms = [re.search(r'"(.*)"', note.message)[1] for note in notes]
    assert len(axioms) == 2
    result = assess_turtle(FACT + " ".join(axioms))
    assert result.belief(":ada :bornIn :leeds") == pytest.approx(0.3 * 0.9 + 0.7 * 0.1)
    assert not result.notes


def test_the_same_property_on_other_nodes_gets_no_note():
    turtle = ":ada :bornIn :leeds {| prov:wasDerivedFrom :register |} . :river :source :spring ."
    assert not assess_turtle(turtle).notes
