"""The sources, bottlenecks and assumptions of an explanation, against hand arithmetic."""

import json

import pytest
from rdflib import Graph

import prov_belief
from prov_belief.analysis.results import get_likelihood_term
from prov_belief.analysis.target import TargetAnalysis
from tests.analysis.oracle import (
    EX,
    approximate,
    assess_copy,
    compute_belief,
    copy_graph,
    list_labels,
    load_hiker,
    parse_graph,
    remove_statements,
)
from tests.model.support import odds_to_probability


def explain_turtle(turtle, subject=EX.c, **options):
    return prov_belief.explain(parse_graph(turtle), subject, **options)


def build_copies(count):
    return "".join(f":r{n} prov:wasDerivedFrom :s ; pb:asserts :c . " for n in range(count))


@pytest.mark.parametrize(
    ("bound", "term", "next_term"),
    [
        (0.05, "almost no chance", "very unlikely"),
        (0.2, "very unlikely", "unlikely"),
        (0.45, "unlikely", "roughly even chance"),
        (0.55, "roughly even chance", "likely"),
        (0.8, "likely", "very likely"),
        (0.95, "very likely", "almost certain"),
    ],
)
def test_likelihood_bands_include_their_upper_bound(bound, term, next_term):
    assert (get_likelihood_term(bound), get_likelihood_term(bound + 1e-9)) == (term, next_term)


def test_copies_of_a_latent_source_form_one_group():
    result = explain_turtle(
        build_copies(4) + ":s prov:wasAttributedTo :informant . :c pb:prior 0.2 ."
    )
    (source,), (group,) = result.sources, result.echoes
    assert (source.source.node.label, source.reports) == (":informant", 4)
    assert (list_labels(group.sources), len(group.reports)) == ([":informant"], 4)
    assert [link.node.label for link in result.bottlenecks] == [":informant"]
    assert result.belief_if_independent == approximate(
        odds_to_probability(0.25, (0.82 / 0.18) ** 4)
    )


def test_copies_name_the_observed_report_that_they_repeat():
    result = explain_turtle(
        build_copies(1)
        + ":s pb:asserts :c . :q prov:wasDerivedFrom [ prov:wasDerivedFrom :r0 ] ; pb:asserts :c ."
    )
    repeats = {effect.report.label: list_labels(effect.repeats) for effect in result.reports}
    assert repeats == {":s": [], ":r0": [":s"], ":q": [":r0"]}
    assert result.belief_if_independent == approximate(
        odds_to_probability(9, 0.82 / 0.18, 0.7048 / 0.2952)
    )


def test_reports_by_one_author_would_each_count_at_their_own_rating():
    result = explain_turtle("""
        :a prov:wasAttributedTo :ann ; pb:accuracy 0.6 ; pb:asserts :c .
        :b prov:wasAttributedTo :ann ; pb:asserts :c ; pb:confidence 0.7 ; pb:trust 1 .""")
    assert result.belief_if_independent == approximate(odds_to_probability(1.5, 0.7 / 0.3))


def test_outputs_of_one_run_would_each_count_at_their_own_rating():
    result = explain_turtle("""
        :run prov:used :s . :s pb:accuracy 0.75 . :a prov:wasGeneratedBy :run ; pb:asserts :c .
        :b prov:wasGeneratedBy :run ; pb:asserts :c .
        :d prov:wasGeneratedBy :run ; pb:asserts :c ; pb:accuracy 0.7 .""")
    assert result.belief_if_independent == approximate(odds_to_probability((0.7 / 0.3) ** 2, 1.5))


@pytest.mark.parametrize(
    ("turtle", "is_expected"), [("", True), (":a prov:wasDerivedFrom :b .", False)]
)
def test_text_names_correlated_errors_if_no_source_is_shared(turtle, is_expected):
    graph = parse_graph(f":a pb:asserts :c . :b pb:asserts :c . {turtle}")
    text = prov_belief.to_text(prov_belief.explain(graph, EX.c))
    assert "Counting the reports as independent" in text
    assert ("No two reports share a source" in text) == is_expected


def test_independent_lineages_have_the_same_belief_if_independent():
    result = explain_turtle("""
        :q pb:answer :c, :d, :e . :sign pb:causedBy :c ; pb:accuracy 0.8 .
        :a prov:wasDerivedFrom [ pb:trust 0.5 ] ; pb:asserts :d .
        :b prov:wasDerivedFrom [ pb:accuracy 0.7 ] ; pb:denies :sign .""")
    assert result.belief_if_independent == approximate(result.belief)
    assert (result.echoes, result.bottlenecks) == ((), ())


def test_a_report_drawn_from_a_linked_claim_taken_as_independent():
    result = explain_turtle("""
        :c pb:prior 0.3 . :sign pb:causedBy :c ; pb:accuracy 0.8 .
        :seen pb:asserts :sign ; pb:accuracy 0.9 .
        :inferred prov:wasDerivedFrom :seen ; pb:asserts :c ; pb:accuracy 0.7 .""")
    seen = 0.8 * 0.9 + 0.2 * 0.1
    inferred = seen * 0.7 + (1 - seen) * 0.3
    assert result.belief == approximate(odds_to_probability(3 / 7, seen / (1 - seen)))
    expected = odds_to_probability(3 / 7, seen / (1 - seen), inferred / (1 - inferred))
    assert result.belief_if_independent == approximate(expected)


def test_the_hiker_taken_as_independent_multiplies_each_report_alone():
    graph = load_hiker()
    prior = assess_copy(graph).claim(EX.symptoms).prior
    alone = [
        compute_belief(remove_statements(graph, other), EX.symptoms)
        for other in (EX.advisory, EX.blogPost)
    ]
    expected = odds_to_probability(*(p / (1 - p) for p in alone), (1 - prior) / prior)
    assert prov_belief.explain(graph, EX.symptoms).belief_if_independent == approximate(expected)


@pytest.mark.parametrize(
    ("turtle", "expected"),
    [
        (build_copies(2) + ":s prov:wasGeneratedBy :fuse . :fuse prov:used :a, :b .", [":fuse"]),
        (build_copies(2) + ":s prov:wasDerivedFrom :a . :r0 prov:wasDerivedFrom :a .", [":a"]),
        (build_copies(2) + ":s pb:accuracy 0.9 . :other pb:asserts :c .", []),
        (
            ":x prov:wasDerivedFrom :a . :y prov:wasDerivedFrom :b ."
            ":x prov:wasAttributedTo :translator ; pb:asserts :c ."
            ":y prov:wasAttributedTo :translator ; pb:asserts :c .",
            [":translator"],
        ),
    ],
)
def test_bottlenecks(turtle, expected):
    assert [link.node.label for link in explain_turtle(turtle).bottlenecks] == expected


def test_conflicts_leave_out_what_was_corrected():
    result = explain_turtle("""
        :a pb:asserts :c . :b pb:asserts :c ; pb:confidence 0.3 .
        :v1 pb:denies :c . :v2 prov:wasRevisionOf :v1 ; pb:asserts :c .""")
    (conflict,) = result.conflicts
    assert (list_labels(conflict.supporting), list_labels(conflict.opposing)) == (
        [":a", ":v2"],
        [":b"],
    )
    assert [effect.report.label for effect in result.reports if effect.is_replaced] == [":v1"]
    assert [note.kind for note in result.notes] == ["correction"]


def test_answers_that_agree_are_no_conflict():
    assert not explain_turtle(
        ":q pb:answer :c, :d, :e . :a pb:asserts :c . :b pb:denies :d ."
    ).conflicts


def test_the_weakest_link_is_one_that_the_belief_depends_on():
    result = explain_turtle("""
        :s pb:asserts :c ; pb:accuracy 0.8 ; pb:trust 0.5 . :t pb:denies :c .
        :copy prov:wasDerivedFrom :s ; pb:asserts :c ; pb:accuracy 0.51 .""")
    assert (result.weakest_link.node.label, result.weakest_link.sensitivity) == (":s", 0.65)


def test_only_relevant_assumptions_are_listed():
    result = explain_turtle("""
        pb:Process pb:trust 0.95 . :x pb:accuracy 0.7 . :y prov:wasAttributedTo :ann .
        :r prov:wasDerivedFrom :x2, :y ; pb:asserts :c . :x2 prov:wasAttributedTo :bob .
        :bob pb:accuracy 0.7 . :copy prov:wasDerivedFrom :r ; pb:asserts :c .
        :own pb:asserts :c ; pb:confidence 0.7 ; pb:trust 0.9 . :far pb:asserts :unlinked .""")
    assert {
        (a.kind, a.term, a.value, *list_labels(a.nodes), a.is_built_in) for a in result.assumptions
    } == {
        ("claim", "prior", 0.5, ":c", True),
        ("source", "accuracy", 0.9, ":y", True),
        ("process", "accuracy", 0.9, ":r", True),
        ("process", "trust", 0.95, ":r", False),
        ("process", "combine", "Majority", ":r", True),
    }


def test_a_verified_claim_makes_its_ancestors_irrelevant():
    result = explain_turtle("""
        :sign pb:causedBy :root ; pb:accuracy 0.8 ; pb:verified true .
        :c pb:causedBy :sign ; pb:accuracy 0.7 . :r pb:asserts :root .""")
    assert [(i.node.label, i.term) for i in result.influences] == [(":c", "accuracy")]
    assert (result.assumptions, result.weakest_link) == ((), None)


def test_flips_by_hand():
    result = explain_turtle(":c pb:prior 0.2 . :r pb:asserts :c ; pb:accuracy 0.7 .", threshold=0.6)
    flips = {influence.term: influence.flips_at for influence in result.influences}
    assert flips == {
        "prior": approximate(odds_to_probability(1.5, 3 / 7)),
        "accuracy": approximate(6 / 7),
    }


def test_the_ranking_survives_a_belief_that_rounds_to_one():
    many = "pb:Source pb:accuracy 0.9 . " + "".join(f":r{n} pb:asserts :c . " for n in range(60))
    result = explain_turtle(many + ":best pb:asserts :c ; pb:accuracy 0.99 .")
    assert result.reports[0].report.label == ":best"
    assert (result.influences[0].node.label, result.influences[0].swing) == ("pb:Source", 0)


def test_a_question_stands_for_its_most_believed_answer():
    result = explain_turtle(":q pb:answer :c, :d, :e . :a pb:asserts :d . :b pb:denies :e .", ":q")
    assert result.subject.label == ":d"
    stated = {(effect.claim.label, effect.says) for effect in result.reports}
    assert stated == {(":d", 1), (":e", 0)}


def test_hypothetical_networks_add_no_problem():
    """Without :t, the perfect copy :r would contradict the statement of its input's group."""
    result = explain_turtle("""
        :s pb:asserts :c ; prov:wasAttributedTo :ann .
        :t pb:denies :c ; prov:wasAttributedTo :ann .
        :r prov:wasDerivedFrom :s ; pb:accuracy 1 ; pb:denies :c .""")
    impossible = [e.report.label for e in result.reports if e.belief_without is None]
    assert impossible == [":t"]
    assert not any(note.is_problem for note in result.notes)


def test_analyses_do_not_modify_the_graph():
    graph = load_hiker()
    before = set(graph)
    prov_belief.explain(graph, EX.dengue)
    prov_belief.what_matters(graph, EX.advisory)
    prov_belief.hypotheses(graph, EX.dengue)
    prov_belief.what_if(graph, drop=EX.advisory, discredit=EX.hiker, verify={EX.symptoms: True})
    assert set(graph) == before


def test_earlier_results_are_not_read():
    graph = copy_graph(load_hiker())
    first = prov_belief.explain(graph, EX.dengue)
    prov_belief.assess(graph)
    assert prov_belief.explain(graph, EX.dengue).reports == first.reports


def test_a_validation_error_raises_only_for_dependent_targets():
    turtle = ":a pb:asserts :c . :b pb:asserts :d ; pb:trust 7 ."
    assert [note.is_problem for note in explain_turtle(turtle).notes] == [True]
    for subject in (EX.d, EX.b):
        with pytest.raises(prov_belief.DataError, match="pb:trust 7"):
            explain_turtle(turtle, subject)


@pytest.mark.parametrize(
    ("subject", "options"),
    [("nobody", {}), (EX.hiker, {}), (EX.dengue, {"threshold": 1}), (EX.dengue, {"factor": 1})],
)
def test_invalid_arguments_raise_usage_error(subject, options):
    with pytest.raises(prov_belief.UsageError):
        prov_belief.explain(load_hiker(), subject, **options)


def test_json_names_nodes_by_iri():
    data = json.loads(
        json.dumps(prov_belief.to_json(prov_belief.explain(load_hiker(), "Dengue outbreak")))
    )
    assert (data["prior"], data["belief"]) == (
        0.02,
        approximate(compute_belief(load_hiker(), EX.dengue)),
    )
    assert {effect["report"] for effect in data["reports"]} == {str(EX.advisory), str(EX.blogPost)}
    assert data["labels"][str(EX.advisory)] == "Embassy advisory"


def test_control_characters_are_escaped_in_text():
    graph = parse_graph(r':a pb:asserts :c . :c rdfs:label "x\u001b[2J\ny" .')
    text = prov_belief.to_text(prov_belief.explain(graph, EX.c))
    assert text.startswith(r"x\u001b[2J\u000ay: very likely (0.9000).")
    assert "\x1b" not in text


@pytest.mark.parametrize(
    ("turtle", "sentence"),
    [
        (build_copies(2), "All count alike: without any one of them, the belief would be 0.8200."),
        (build_copies(2) + ":t pb:asserts :c ; pb:accuracy 0.51 .", ":r0 and :r1 count most"),
        (build_copies(1) + ":s pb:asserts :c .", ":r0 goes back to :s alone."),
        (
            build_copies(1) + ":s pb:asserts :c .",
            ":r0 adds nothing: it repeats :s.",
        ),
        (
            build_copies(2) + ":r0 prov:wasDerivedFrom :t . :u pb:denies :c .",
            ":r0 and :r1 draw on :s.",
        ),
        (":a pb:asserts :c . :b pb:denies :c .", ":a speaks for :c; :b against."),
        (":a pb:asserts :c . :b pb:denies :c .", "the belief has stayed at a prior of 0.5000"),
    ],
)
def test_text_contains_sentence(turtle, sentence):
    assert sentence in prov_belief.to_text(explain_turtle(turtle))


def test_a_perfect_source_is_no_weakest_link():
    assert (
        explain_turtle(":a pb:asserts :c ; pb:confidence 0.6 ; pb:trust 1 .").weakest_link is None
    )


def test_a_claim_with_no_report():
    text = prov_belief.to_text(
        prov_belief.explain(Graph() + parse_graph(":c pb:prior 0.3 ."), EX.c)
    )
    assert "There is no report on it. Its prior is 0.3000 (unlikely)" in text


def test_reports_on_an_ambiguous_claim_taken_as_independent_multiply_their_odds():
    claim, report = ":c pb:ambiguity 0.3 . ", ":r{} pb:asserts :c ; pb:accuracy 0.8 . "
    alone = explain_turtle(claim + report.format(0)).belief
    result = explain_turtle(claim + "".join(map(report.format, range(3))))
    assert result.belief_if_independent == approximate(
        odds_to_probability((alone / (1 - alone)) ** 3)
    )


def test_search_for_the_flip_of_a_default_accuracy_assembles_only_independent_sources(monkeypatch):
    with_tables, calls = TargetAnalysis.with_tables, []

    def count_calls(*arguments):
        calls.append(arguments)
        return with_tables(*arguments)

    monkeypatch.setattr(TargetAnalysis, "with_tables", count_calls)
    graph = parse_graph(":c pb:prior 0.2 . :a pb:asserts :c . :b pb:asserts :c .")
    influences = prov_belief.explain(graph, EX.c).influences
    (flip,) = (i.flips_at for i in influences if i.term == "accuracy")
    stated = parse_graph(f"pb:Source pb:accuracy {flip} ; pb:correlated true .")
    assert prov_belief.assess(graph + stated).belief(EX.c) == pytest.approx(0.5)
    # The upper bound and the upper extreme are too accurate to be correlated.
    assert len(calls) == 2


def test_to_text_rejects_an_assessment():
    with pytest.raises(prov_belief.UsageError, match="got Assessment"):
        prov_belief.to_text(prov_belief.assess(parse_graph(":a pb:asserts :c .")))
