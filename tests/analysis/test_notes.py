"""The notes that come with an analysis."""

import prov_belief
from tests.report.graphs import parse_turtle


def test_note_on_a_credibility_names_the_entity():
    graph = parse_turtle(":a prov:wasDerivedFrom :b . :b prov:wasDerivedFrom :a, :c .")
    (note,) = (note for note in prov_belief.explain(graph, "a").notes if note.kind == "cycle")
    assert note.message.startswith("For the credibility of :a, entities on a cycle")
    assert note.nodes == ("http://example.org/a", "http://example.org/b")
