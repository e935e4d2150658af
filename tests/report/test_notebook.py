"""The HTML that results render in Jupyter."""

import pytest

import prov_belief
from tests.report.graphs import (
    HOSTILE,
    build_graded_claims,
    build_hostile_graph,
    load_hiker,
    parse_turtle,
)
from tests.report.pages import get_text, parse_page

CALLS = {
    "assess": (prov_belief.assess, "0.0346"),
    "check": (prov_belief.check, "Worth rating"),
    "explain": (lambda graph: prov_belief.explain(graph, "dengue"), "almost no chance"),
    "what_matters": (lambda graph: prov_belief.what_matters(graph, "dengue"), "Prior of Dengue"),
    "impact": (lambda graph: prov_belief.impact(graph, "Village clinic"), "0.0860"),
    "hypotheses": (lambda graph: prov_belief.hypotheses(graph, "dengue"), "Dengue outbreak"),
    "decide": (prov_belief.decide, "Ask District hospital"),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_result_is_a_fragment_without_script(name):
    call, expected = CALLS[name]
    root = parse_page(call(load_hiker())._repr_html_())
    assert expected in get_text(root)
    assert root.xpath("//table")
    assert not root.xpath("//script")


@pytest.mark.parametrize("call", [prov_belief.assess, lambda g: prov_belief.explain(g, HOSTILE[0])])
def test_labels_are_escaped(call):
    root = parse_page(call(build_hostile_graph())._repr_html_())
    assert HOSTILE[0] in get_text(root)
    assert HOSTILE[1] in get_text(root)
    assert not root.xpath("//script|//img|//a")


def test_learning_and_evaluation_render_their_values():
    graph = parse_turtle(
        ':ann rdfs:label "<b>Ann</b>" . :a pb:verified true . :b pb:verified false .'
        ":r prov:wasAttributedTo :ann ; pb:asserts :a, :b ."
    )
    learning = parse_page(prov_belief.learn(graph)._repr_html_())
    assert "base rate" in get_text(learning)
    assert "<b>Ann</b>" in get_text(learning)
    evaluation = parse_page(prov_belief.evaluate(graph)._repr_html_())
    assert "2 verified claims, in 2 folds." in get_text(evaluation)
    assert evaluation.xpath("(//tbody)[1]/tr[2]/td[1]/text()") == ["0.5000"]


def test_long_assessment_is_truncated_with_a_notice():
    root = parse_page(prov_belief.assess(build_graded_claims(50))._repr_html_())
    assert len(root.xpath("(//tbody)[1]/tr")) == 20
    assert "Not shown: 30 claims." in get_text(root)
