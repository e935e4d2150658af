"""What the analyses say about correlated errors, rebuttals, void statements and time."""

import pytest

import prov_belief
from tests.analysis.oracle import (
    EX,
    approximate,
    check_influences,
    check_reports,
    compute_belief,
    compute_probability,
    enumerate_joint_states,
    list_labels,
    parse_graph,
)

BY_ANN, BY_BOB = "prov:wasAttributedTo :ann", "prov:wasAttributedTo :bob"
DEBUNKED = ":rumour pb:asserts :c ; pb:accuracy 0.7 . " + "".join(
    f":check{n} prov:wasDerivedFrom :rumour ; pb:denies :c ; pb:accuracy 0.99 ; "
    f"prov:wasAttributedTo :checker{n} . "
    for n in range(3)
)
COPY = f":copy prov:wasDerivedFrom :r ; pb:asserts :c ; {BY_BOB} . "
VOID_STATEMENTS = {
    "(withdrawn)": ":r pb:asserts :c ; prov:wasInvalidatedBy :erratum . ",
    "(unsupported)": ":r pb:asserts :c ; prov:wasDerivedFrom :memo . :memo pb:about :rain . ",
    "(corrected)": f"""
        :r pb:asserts :c ; {BY_ANN} ; prov:generatedAtTime "2026-03-01" .
        :later pb:asserts :c ; pb:confidence 0.5 ; {BY_ANN} ; prov:generatedAtTime "2026-03-02" .
    """,
}
DECISION = """
    :act pb:outcome [ pb:claim :c ; pb:ifTrue 1 ; pb:ifFalse -1 ] .
    :wait pb:outcome [ pb:claim :c ; pb:ifTrue 0 ; pb:ifFalse 0 ] .
"""


def explain_turtle(turtle, **options):
    return prov_belief.explain(parse_graph(turtle), EX.c, **options)


def format_explanation(turtle):
    return prov_belief.to_text(explain_turtle(turtle))


def get_stances(turtle):
    return {s.source.node.label: s.stance for s in explain_turtle(turtle).sources}


def test_rebuttals_are_sources_against():
    text = format_explanation(DEBUNKED)
    assert "from 4 independent sources (1 for, 3 against)" in text
    assert ":check0, :check1 and :check2 rebut :rumour." in text
    assert "repeat" not in text


def test_a_source_speaks_through_the_nearest_statements():
    assert get_stances("""
        :a pb:asserts :c . :typo prov:wasDerivedFrom :a ; pb:denies :c .
        :x prov:wasDerivedFrom :b, :d ; pb:denies :c . :y prov:wasDerivedFrom :d ; pb:asserts :c .
        :even pb:asserts :c ; pb:confidence 0.5 .
    """) == {":a": "for", ":b": "against", ":d": "both", ":even": "neither"}


def test_another_answer_is_a_source_against():
    turtle = ":q pb:answer :c, :d, :e . :a pb:asserts :c . :b pb:asserts :d ."
    assert get_stances(turtle) == {":a": "for", ":b": "against"}


def test_sources_on_a_linked_claim_are_counted_on_that_claim():
    text = format_explanation(
        ":sign pb:causedBy :c ; pb:accuracy 0.8 . :a pb:asserts :c . :b pb:denies :sign ."
    )
    assert "Sources on :c: 1 for, 0 against.\nSources on :sign: 0 for, 1 against." in text


def test_a_partly_first_hand_report_is_a_source_and_no_copy():
    result = explain_turtle(f":r pb:asserts :c . {COPY} :copy pb:firstHand 0.5 .")
    assert [source.stance for source in result.sources] == ["for", "for"]
    assert not any(effect.repeats for effect in result.reports)
    assert result.bottlenecks == ()


@pytest.mark.parametrize("link", ["wasDerivedFrom", "wasQuotedFrom"])
def test_a_copy_error_does_not_repeat_its_input(link):
    turtle = f":r pb:asserts :c . :typo prov:{link} :r ; pb:denies :c ."
    typo = explain_turtle(turtle).reports[1]
    assert (typo.repeats, list_labels(typo.miscopies)) == ((), [":r"])
    assert "repeat" not in format_explanation(turtle)
    assert "it derives from and contradicts :r" in format_explanation(turtle)


def test_copies_of_opposite_reports_get_separate_sentences():
    text = format_explanation(
        f":r pb:asserts :c . {COPY} :s pb:denies :c . :t prov:wasDerivedFrom :s ; pb:denies :c ."
    )
    assert ":copy adds nothing: it repeats :r." in text
    assert ":t adds nothing: it repeats :s." in text


def test_a_stale_copy_repeats_the_version_that_it_copied():
    turtle = f":r pb:asserts :c ; {BY_ANN} . :v2 prov:wasRevisionOf :r ; pb:denies :c ; {BY_ANN} ."
    effects = {effect.report.label: effect for effect in explain_turtle(turtle + COPY).reports}
    assert (list_labels(effects[":copy"].repeats), effects[":copy"].miscopies) == ([":r"], ())
    assert effects[":r"].belief_without == approximate(0.1)
    assert prov_belief.what_if(parse_graph(turtle + COPY), drop=EX.r).claims == ()


@pytest.mark.parametrize("status", VOID_STATEMENTS)
def test_a_void_statement_and_its_copy_are_no_sources(status):
    turtle = VOID_STATEMENTS[status] + COPY + ":s pb:denies :c ; pb:accuracy 0.8 ."
    result, text = explain_turtle(turtle), format_explanation(turtle)
    assert [s.source.node.label for s in result.sources if s.stance != "neither"] == [":s"]
    assert (result.belief, result.conflicts) == (approximate(0.2), ())
    assert f"asserts :c {status}" in text
    assert ":copy rests only on what is" in text or ":copy and :r have only sources on" in text
    assert not result.weakest_link or result.weakest_link.node.label == ":s"


@pytest.mark.parametrize("status", VOID_STATEMENTS)
def test_dropping_a_void_statement_does_not_revive_its_copy(status):
    graph = parse_graph(VOID_STATEMENTS[status] + COPY)
    assert prov_belief.what_if(graph, drop=EX.r).claims == ()
    effects = {effect.report.label: effect for effect in prov_belief.explain(graph, EX.c).reports}
    assert effects[":r"].belief_without == approximate(0.5)


def test_dropping_an_author_drops_the_superseded_statements_too():
    graph = parse_graph(f"""
        :r pb:asserts :c ; {BY_ANN} ; prov:generatedAtTime "2026-03-01" .
        :later pb:denies :c ; {BY_ANN} ; prov:generatedAtTime "2026-03-02" .""")
    beliefs = [prov_belief.what_if(graph, drop=n).claims[0].after for n in (EX.later, EX.ann)]
    assert beliefs == [approximate(0.9), approximate(0.5)]


@pytest.mark.parametrize(
    ("turtle", "expected"),
    [
        (":a pb:asserts :c .", None),
        (":a pb:asserts :c . :b pb:denies :c .", None),
        (":z prov:wasDerivedFrom :a, :b ; pb:asserts :c .", None),
        (":a pb:asserts :c . :b pb:denies :c ; pb:accuracy 0.89 .", ":b"),
        (":a pb:asserts :c . :b pb:denies :c ; pb:retracted true .", None),
    ],
)
def test_a_weakest_link_is_weaker_than_every_other(turtle, expected):
    link = explain_turtle(turtle).weakest_link
    assert (link and link.node.label) == expected


def test_a_belief_that_stays_on_the_threshold_does_not_cross_it():
    """Two equal sources cancel at every accuracy, though a stated one ends their correlation."""
    result = explain_turtle(":a pb:asserts :c . :b pb:denies :c .")
    assert {i.term: i.flips_at for i in result.influences} == {"prior": 0.5}


def test_a_belief_that_touches_the_threshold_does_not_cross_it():
    result = explain_turtle(":a pb:asserts :c ; pb:trust 0 ; pb:accuracy 0.8 .")
    assert {i.term: i.flips_at for i in result.influences} == {"prior": 0.5, "trust": None}


def test_varying_the_default_accuracy_keeps_errors_correlated():
    graph = parse_graph("".join(f":r{n} pb:asserts :c . " for n in range(4)))
    result = prov_belief.what_matters(graph, EX.c, threshold=0.995)
    (influence,) = (i for i in result.influences if i.term == "accuracy")
    assert influence.belief_at_low < result.belief < influence.belief_at_high
    stated = parse_graph(f"pb:Source pb:accuracy {influence.low} ; pb:correlated true .")
    assert influence.belief_at_low == approximate(compute_belief(graph + stated, EX.c))
    # From 0.925, a source is right on every easy claim, and has only the errors of hard ones.
    rates = [p for error_rate in (0.15, 0.25, 0.45) for p in (error_rate, 1 - error_rate)]
    if_true = 0.8 + sum(0.2 / 3 * p * p**4 for p in rates)
    if_false = sum(0.2 / 3 * p * (1 - p) ** 4 for p in rates)
    assert influence.belief_at_high == approximate(if_true / (if_true + if_false))
    assert influence.flips_at is None
    assert "They may err together" in prov_belief.to_text(prov_belief.explain(graph, EX.c))


def test_trust_in_the_only_source_of_an_answer_makes_that_answer_count():
    answers = ", ".join(f":a{n}" for n in range(5))
    graph = parse_graph(
        f':q pb:answer :c, :rest, {answers} . :rest rdf:value "none of these" . :r pb:asserts :c . '
        + "".join(f":s{n} pb:asserts :a{n} . " for n in range(5))
        + ":s0 pb:trust 0 . :s1 pb:trust 0 ."
    )
    result = prov_belief.explain(graph, EX.c)
    assert ":s0" in [influence.node.label for influence in result.influences]
    check_reports(graph, result)
    check_influences(graph, result)


def test_a_statement_that_hides_a_rebuttal_is_left_out_exactly():
    graph = parse_graph(f"""
        :q pb:answer :c, :d, :e . :y pb:asserts :c . :x prov:wasDerivedFrom :y ; pb:denies :e .
        :r prov:wasDerivedFrom :x ; pb:asserts :d ; {BY_BOB} .""")
    check_reports(graph, prov_belief.explain(graph, EX.c))


def test_the_belief_has_a_time_under_a_half_life():
    text = format_explanation("""
        :c pb:halfLife "P1D" . :r pb:asserts :c ; prov:generatedAtTime "2026-03-01" .
        :copy prov:wasDerivedFrom :r ; pb:asserts :c ; prov:generatedAtTime "2026-03-02" .""")
    assert text.startswith(":c: likely (0.7000), as of 2026-03-02T00:00:00Z.")


def test_a_report_keeps_its_url_and_quote():
    turtle = ':r pb:asserts :c ; prov:value "It fell" ; <http://schema.org/url> "{}" .'
    result = explain_turtle(turtle.format("https://example.org/a"))
    assert (result.reports[0].url, result.reports[0].quote) == ("https://example.org/a", "It fell")
    assert 'href="https://example.org/a"' in result._repr_html_()
    html = explain_turtle(turtle.format("javascript:x"))._repr_html_()
    assert html.count("javascript") == html.count(">javascript:x</span>") == 1


@pytest.mark.parametrize("annotation", ["", ":b pb:firstHand 0.5 ; prov:wasDerivedFrom :d ."])
def test_correlated_sources_err_if_they_differ_from_the_truth(annotation):
    result = prov_belief.hypotheses(
        parse_graph(
            ":a pb:asserts :c . :b pb:asserts :c . :d pb:denies :c . :c pb:prior 0.6 ."
            ":gone pb:denies :c ; pb:retracted true ." + annotation
        ),
        EX.c,
    )
    assert list_labels(result.hypotheses[0].true) == [":c"]
    errors = {suspect.link.node.label: suspect.probability for suspect in result.suspects}
    assert errors == {":a": 0, ":b": 0, ":d": 1}


def test_the_value_of_reading_allows_for_correlated_errors():
    turtle = ":a pb:asserts :c . :b pb:denies :c . :d pb:about :c ."
    (inquiry,) = prov_belief.decide(parse_graph(turtle + DECISION)).inquiries
    joint = enumerate_joint_states(parse_graph(turtle + ":d pb:asserts :c ."), EX.c)
    belief = compute_probability(joint, lambda state: state["c"] == "yes")
    assert belief < 0.9
    # By symmetry, the report says yes half of the time, and only then is acting better.
    assert inquiry.gain == approximate((2 * belief - 1) / 2)


def test_the_author_of_a_withdrawn_report_is_worth_asking_again():
    turtle = f":r pb:asserts :c ; {BY_ANN} ; pb:retracted true . :ann pb:accuracy 0.8 ."
    (inquiry,) = prov_belief.decide(parse_graph(turtle + DECISION)).inquiries
    assert (inquiry.method, inquiry.gain) == ("ask", approximate((0.8 - 0.2) / 2))


def test_a_report_that_may_supersede_another_does_not_distort_other_inquiries():
    turtle = f"""
        :r prov:wasDerivedFrom :s ; pb:asserts :c ; {BY_ANN} ; prov:generatedAtTime "2026-03-01" .
        :s pb:accuracy 0.6 . :ann pb:accuracy 1 . :d pb:about :c ; pb:accuracy 0.8 .
        :later prov:wasDerivedFrom :t ; pb:about :c ; {BY_ANN} ; prov:generatedAtTime "2026-03-02" .
    """
    inquiries = prov_belief.decide(parse_graph(turtle + DECISION)).inquiries
    gains = {inquiry.node.label: inquiry.gain for inquiry in inquiries}
    # Acting is worth 0.6 - 0.4 now, and 0.6 * 0.8 - 0.4 * 0.2 if only a yes from :d leads to it.
    assert gains[":d"] == approximate(0.4 - 0.2)
    assert ":later" not in gains


@pytest.mark.parametrize(
    "turtle",
    [
        DEBUNKED,
        *(statement + COPY + ":s pb:denies :c ." for statement in VOID_STATEMENTS.values()),
        f":r pb:asserts :c . {COPY} :copy pb:firstHand 0.5 .",
        """:c pb:halfLife "P1D" . :r pb:asserts :c ; prov:generatedAtTime "2026-03-01" .
           :s pb:denies :c ; prov:generatedAtTime "2026-03-02" .""",
    ],
)
def test_the_exported_network_gives_the_belief(turtle):
    graph = parse_graph(turtle)
    joint = enumerate_joint_states(graph, EX.c)
    belief = compute_probability(joint, lambda state: state["c"] == "yes")
    assert belief == approximate(compute_belief(graph, EX.c))


def test_copies_of_a_preventive_cause_are_compared_with_its_opposite():
    explanation = explain_turtle("""
        :c pb:causedBy :vaccinated ; pb:accuracy 0.1 . :card pb:asserts :vaccinated .
        :advice pb:denies :c ; prov:wasDerivedFrom :card .
        :typo pb:asserts :c ; prov:wasDerivedFrom :card .
    """)
    originals = {
        effect.report.label: (list_labels(effect.repeats), list_labels(effect.miscopies))
        for effect in explanation.reports
    }
    assert originals == {":card": ([], []), ":advice": ([":card"], []), ":typo": ([], [":card"])}
