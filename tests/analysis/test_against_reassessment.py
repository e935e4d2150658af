"""Every belief in an explanation equals that from assessing the changed graph."""

import math
import random
from itertools import product

import pytest
from rdflib import URIRef

import prov_belief
from benchmarks.everything.workloads import write_news_log
from prov_belief.analysis import leave_one_out, subnetworks
from prov_belief.analysis.target import TargetAnalysis
from prov_belief.network.history_removal import HistoryRemoval
from tests.analysis.oracle import (
    EX,
    VALID_CASES,
    approximate,
    assess_copy,
    check_influences,
    check_reports,
    compute_belief,
    compute_log_odds,
    compute_varied_belief,
    load_case,
    load_hiker,
    parse_graph,
    remove_statements,
)
from tests.analysis.random_graphs import (
    add_evidence_rules,
    generate_alternates,
    generate_causal_network,
    generate_causal_tree,
    generate_copy_trees,
    generate_crowd,
    generate_dated_updates,
    generate_hub_consumers,
    generate_long_history,
    generate_revision_history,
    generate_unbranched_history,
)
from tests.time.support import format_report, record_statement_counts

GENERATORS = [
    generate_crowd,
    generate_revision_history,
    generate_hub_consumers,
    generate_alternates,
]

SIDE_EFFECTS = {
    "an input loses its statement": ":s pb:asserts :c . :r prov:wasDerivedFrom :s ; pb:denies :c .",
    "a step reads an observed and a latent source": """
        :s pb:asserts :c . :u pb:accuracy 0.7 . :r prov:wasDerivedFrom :s, :u ; pb:denies :c .""",
    "a digest reads soft statements": """
        :s pb:asserts :c ; pb:confidence 0.7 . :t pb:denies :c ; pb:confidence 0.9 .
        :r prov:wasDerivedFrom :s, :t ; pb:asserts :c .""",
    "an input is on a preventive cause": """
        :c pb:causedBy :v ; pb:sensitivity 0.2 ; pb:specificity 0.3 .
        :s pb:asserts :v ; pb:accuracy 0.8 . :u pb:accuracy 0.7 .
        :r prov:wasDerivedFrom :s, :u ; pb:denies :c .""",
    "the weakest member leaves": """
        :a prov:wasAttributedTo :ann ; pb:accuracy 0.6 ; pb:asserts :c .
        :b prov:wasAttributedTo :ann ; pb:accuracy 0.9 ; pb:asserts :c ; pb:confidence 0.7 .""",
    "the weakest member leaves with its copy": """
        :a prov:wasAttributedTo :ann ; pb:accuracy 0.6 . :x prov:wasDerivedFrom :a ; pb:asserts :c .
        :b prov:wasAttributedTo :ann . :y prov:wasDerivedFrom :b ; pb:asserts :c .""",
    "a co-author no longer joins two groups": """
        :a prov:wasAttributedTo :ann ; pb:asserts :c .
        :b prov:wasAttributedTo :bob ; pb:asserts :c .
        :ab prov:wasAttributedTo :ann, :bob ; pb:asserts :c .""",
    "a source no longer rates itself": """
        :s pb:asserts :c ; pb:confidence 0.8 ; pb:trust 0.9 .
        :r prov:wasDerivedFrom :s ; pb:asserts :c .""",
    "a correction's cycle shares a producer with another report": """
        :v1 pb:asserts :c . :v2 prov:wasRevisionOf :v1 ; pb:denies :c .
        :aside prov:wasDerivedFrom :v1 ; prov:wasAttributedTo :cy .
        :v3 prov:wasRevisionOf :v2 ; prov:wasDerivedFrom :aside ; pb:asserts :c .
        :other prov:wasAttributedTo :cy ; pb:denies :c .""",
    "an unobserved source loses its implied topic": """
        :sign pb:causedBy :c ; pb:accuracy 0.8 . :s pb:accuracy 0.7 .
        :a prov:wasDerivedFrom :s ; pb:asserts :c .
        :b prov:wasDerivedFrom :s ; pb:asserts :sign .""",
    "one report states two claims": """
        :sign pb:causedBy :c ; pb:accuracy 0.8 . :a pb:asserts :c, :sign . :b pb:denies :sign .""",
    "a certain source is left out": ":a pb:asserts :c ; pb:accuracy 1 . :b pb:denies :c .",
    "the rest is impossible": """
        :s pb:asserts :c ; pb:confidence 0.5 ; prov:wasAttributedTo :ann .
        :t pb:denies :c ; prov:wasAttributedTo :ann .
        :r prov:wasDerivedFrom :t ; pb:accuracy 1 ; pb:asserts :c .""",
    "the claim is verified": ":c pb:verified true . :a pb:denies :c .",
    "a statement is read across a question": """
        :q pb:answer :c, :d, :e . :sign pb:causedBy :c ; pb:accuracy 0.8 .
        :s pb:about :sign . :r prov:wasDerivedFrom :s ; pb:asserts :c .""",
    "sources share their errors": """
        :c pb:prior 0.2 ; pb:sharedError 0.1 . :a pb:asserts :c . :b pb:asserts :c .""",
    "a claim is ambiguous": """
        :c pb:prior 0.2 ; pb:ambiguity 0.3 . :a pb:asserts :c . :b pb:asserts :c .
        :copy prov:wasDerivedFrom :a, :u ; pb:denies :c .""",
    "each report adds its own evidence to the last": """
        :a prov:wasDerivedFrom :n1 ; pb:asserts :c . :n1 pb:accuracy 0.6 . :n2 pb:accuracy 0.7 .
        :b prov:wasDerivedFrom :a, :n2 ; pb:denies :c .
        :d prov:wasDerivedFrom :b, :n1 ; pb:asserts :c .""",
    "a default reaches a source that states a probability": """
        :a pb:asserts :c ; pb:confidence 0.8 ; pb:trust 0.9 . :b pb:asserts :c .""",
    "a correlated source may become too accurate to be so": """
        :c pb:prior 0.02 . :a pb:asserts :c ; pb:accuracy 0.9 ; pb:correlated true .
        :b pb:asserts :c ; pb:accuracy 0.94 ; pb:correlated true .
        :d pb:asserts :c ; pb:trust 0.9 . :e pb:asserts :c .""",
    "hard claims limit the built-in accuracy, unless the trust is lower": """
        pb:Claim pb:hardRate 0.5 . :c pb:prior 0.05 .
        :a pb:asserts :c ; pb:trust 0.85 . :b pb:asserts :c ; pb:trust 0.7 . :d pb:asserts :c .""",
    "a group with an unrated member has a stated rating that rules out the correlation": """
        :a prov:wasAttributedTo :ann ; pb:sensitivity 0.999 ; pb:specificity 0.6 ; pb:denies :c .
        :b prov:wasAttributedTo :ann ; pb:denies :c . :d pb:denies :c .""",
    "the weakest member decides between clipping and independence": """
        :c pb:hardRate 1 . :a prov:wasAttributedTo :ann ; pb:accuracy 0.92 ; pb:asserts :c .
        :b prov:wasAttributedTo :ann ; pb:asserts :c . :d pb:asserts :c .""",
    "a clipped source rules out a perception that its consumer reads": """
        :c pb:misleadingRate 0.2 . :a pb:denies :c . :d pb:accuracy 0.8 ; pb:asserts :c .
        :b prov:wasDerivedFrom :a ; pb:firstHand 0.5 ; pb:asserts :c ;
            pb:accuracy 0.92 ; pb:correlated true .""",
    "two clipped sources rule out one perception, and a third the other": """
        :c pb:hardRate 0.5 . :a pb:denies :c . :d pb:asserts :c . :e pb:asserts :c .
        :b prov:wasDerivedFrom :a ; pb:firstHand 0.5 ; pb:asserts :c .
        :f prov:wasDerivedFrom :d ; pb:firstHand 0.5 ; pb:asserts :c .""",
    "a certain consumer rules out a perception": """
        :a pb:denies :c . :d pb:accuracy 0.8 ; pb:asserts :c .
        :b prov:wasDerivedFrom :a ; pb:firstHand 0.5 ; pb:asserts :c ;
            pb:accuracy 1 ; pb:correlated true .""",
    "a partly first-hand step no longer rates its own observation": """
        :a pb:asserts :c ; pb:accuracy 0.7 . :d prov:wasDerivedFrom :b ; pb:asserts :c .
        :b prov:wasDerivedFrom :a ; pb:firstHand 0.5 ; pb:asserts :c ;
            pb:confidence 0.8 ; pb:trust 0.5 .""",
    "the weakest member of a correlated group leaves": """
        :a prov:wasAttributedTo :ann ; pb:accuracy 0.6 ; pb:correlated true ; pb:asserts :c .
        :b prov:wasAttributedTo :ann ; pb:accuracy 0.8 ; pb:correlated true ; pb:asserts :c .
        :d pb:asserts :c . :e pb:denies :c .""",
    "the weakest member decides the rule": """
        :run prov:used :s, :t . :s pb:accuracy 0.7 . :t pb:accuracy 0.8 .
        :a prov:wasGeneratedBy :run ; pb:combine pb:All ; pb:accuracy 0.8 ; pb:asserts :c .
        :b prov:wasGeneratedBy :run ; pb:combine pb:Any ; pb:accuracy 0.85 ; pb:asserts :c .""",
    "a prior comes from a base rate": ":c a :Kind . :Kind pb:baseRate 0.2 . :a pb:asserts :c .",
    "ratings are averaged": """
        :r prov:wasAttributedTo :ann, :bob ; pb:asserts :c .
        :ann pb:accuracy 0.6 . :bob pb:sensitivity 0.95 ; pb:accuracy 0.7 . :c pb:prior 0.3 .""",
}

# Each function gives the triples of report n. Statements alternate, so the belief stays moderate.
LARGE_SHAPES = {
    "copies of a hub, with copies": lambda n: (
        f"{format_statement(n)} :r{n} prov:wasDerivedFrom :s . "
        f":copy{n} prov:wasDerivedFrom :r{n} ; pb:denies :c . "
    ),
    "corrections of copies of a hub": lambda n: (
        f"{format_statement(n)} :r{n} prov:wasDerivedFrom :s ; prov:wasAttributedTo :a{n // 2} . "
        + f":r{n} prov:wasRevisionOf :r{n - 1} . " * (n % 2)
    ),
    "one author": lambda n: f"{format_statement(n)} :r{n} prov:wasAttributedTo :ann . ",
    "co-authors": lambda n: (
        f"{format_statement(n)} :r{n} prov:wasAttributedTo :a{n % 37}, :a{n * n % 41} . "
    ),
    "rated alternates": lambda n: (
        f"{format_statement(n)} :r{n} prov:alternateOf :r0 ; pb:sensitivity {0.9 - n / 900} . "
        + f":r{n} prov:wasAttributedTo :site{n} . " * (n % 3 == 0)
    ),
    "mirrors of a derived report": lambda n: (
        f"{format_statement(n)} :r{n} prov:alternateOf :r0 ; prov:wasAttributedTo :site{n} . "
        ":r0 prov:wasDerivedFrom :s . "
    ),
    "a chain of soft statements": lambda n: (
        f"{format_statement(n)} :r{n} prov:wasDerivedFrom :r{n - 1} ; pb:confidence 0.8 . "
    ),
    "a digest": lambda n: (
        f"{format_statement(n)} :digest prov:wasDerivedFrom :r{n} ; pb:denies :c . "
    ),
    "two steps for each rated author": lambda n: (
        f":r{n} pb:{('asserts', 'denies')[n % 2]} :c ; prov:wasDerivedFrom :s{n} ; "
        f"prov:wasAttributedTo :a{n // 2} . :a{n // 2} pb:sensitivity {0.7 + n // 2 / 400} . "
    ),
    "a long revision history": lambda n: (
        f":v{n + 1} prov:wasRevisionOf :v{n} ; prov:wasAttributedTo :editor{n % 2} ; "
        f"pb:{('asserts', 'asserts', 'denies')[n % 3]} :c . "
    ),
}


@pytest.fixture
def forced_clusters(monkeypatch):
    """Solve changes on subnetworks, however small the network is."""
    monkeypatch.setattr(leave_one_out, "MAX_UNCLUSTERED_COST", 0)
    monkeypatch.setattr(subnetworks, "_MAX_CLUSTER_FRACTION", 1)


def format_statement(number):
    predicate = ("asserts", "denies")[number % 2]
    return f":r{number} pb:{predicate} :c ; pb:accuracy {0.6 + number / 1000} ."


def check_claims(graph, with_influences=True):
    """Check the first and the last claim. Those between add only other states of one network."""
    claims = assess_copy(graph).claims
    for claim in claims[:1] + claims[1:][-1:]:
        explanation = prov_belief.explain(graph, URIRef(claim.claim))
        assert explanation.prior == approximate(claim.prior)
        check_reports(graph, explanation)
        if with_influences:
            check_influences(graph, explanation)


def list_generated_reports(explanation):
    return [effect for effect in explanation.reports if not effect.report.label.startswith(":x")]


def check_generated_reports(graph):
    """Check the reports other than :x0 and so on; return the explanation, or None if invalid."""
    if assess_copy(graph).problems:
        with pytest.raises(prov_belief.DataError):
            prov_belief.explain(graph, EX.c)
        return None
    explanation = prov_belief.explain(graph, EX.c)
    check_reports(graph, explanation, list_generated_reports(explanation))
    return explanation


@pytest.mark.parametrize("name", VALID_CASES[::2])
def test_reference_cases(name):
    check_claims(load_case(name))


@pytest.mark.parametrize("name", SIDE_EFFECTS)
def test_changes_with_side_effects(name):
    check_claims(parse_graph(SIDE_EFFECTS[name]))


@pytest.mark.usefixtures("forced_clusters")
@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("generate", GENERATORS)
def test_random_graphs(generate, seed):
    graph = parse_graph(generate(seed))
    if assess_copy(graph).problems:
        with pytest.raises(prov_belief.DataError):
            prov_belief.explain(graph, EX.c)
    else:
        check_claims(graph, with_influences=seed < 2)


@pytest.mark.usefixtures("forced_clusters")
@pytest.mark.parametrize("seed", [*range(100, 105), 171])
@pytest.mark.parametrize("generate", GENERATORS)
def test_random_graphs_under_every_evidence_rule(generate, seed):
    """Other reports, of which some are unrated, let changes be solved on subnetworks."""
    others = "".join(
        f":x{n} pb:{('asserts', 'denies')[n % 2]} :c . "
        + f":x{n} pb:accuracy 0.7 . " * (n >= (0, 1, 5)[seed % 3])
        for n in range(6 * bool(seed % 4))
    )
    graph = parse_graph(add_evidence_rules(generate(seed), seed) + others)
    if (explanation := check_generated_reports(graph)) is None:
        return
    influences = [i for i in explanation.influences if not i.node.label.startswith(":x")]
    check_influences(graph, explanation, influences[seed % 5 :: 5][:2])
    for effect in list_generated_reports(explanation)[seed % 5 :: 5]:
        deltas = prov_belief.what_if(graph, drop=URIRef(effect.report.iri)).claims
        after = next((d.after for d in deltas if d.node == explanation.subject), explanation.belief)
        assert after == pytest.approx(effect.belief_without, abs=1e-9), effect.report


@pytest.mark.usefixtures("forced_clusters")
@pytest.mark.parametrize("seed", range(30, 34))
@pytest.mark.parametrize("generate", GENERATORS)
def test_random_graphs_as_small_parts_of_a_network(generate, seed):
    """With many other reports, each change is solved on its own subnetwork."""
    others = "".join(f":x{n} pb:{('asserts', 'denies')[n % 2]} :c . " for n in range(20))
    graph = parse_graph(generate(seed) + others)
    if (explanation := check_generated_reports(graph)) is None:
        return
    check_influences(graph, explanation, explanation.influences[seed % 4 :: 4])


@pytest.mark.usefixtures("forced_clusters")
@pytest.mark.parametrize("seed", [*range(7), 431])
def test_logs_of_copies_on_subnetworks(seed):
    graph = parse_graph(generate_copy_trees(seed))
    explanation = prov_belief.explain(graph, EX.c)
    check_reports(graph, explanation, [r for r in explanation.reports if r.sources])


@pytest.mark.parametrize("denial_period", [3, 7, 1000])
def test_versions_do_not_each_compile_the_whole_history(monkeypatch, denial_period):
    graph = parse_graph(
        "".join(
            f":v{n} prov:wasRevisionOf :v{n - 1} ; prov:wasAttributedTo :editor{n % 10} ; "
            f"pb:{'asserts' if n % denial_period else 'denies'} :c . "
            for n in range(1, 301)
        )
    )
    statement_counts = record_statement_counts(monkeypatch)
    explanation = prov_belief.explain(graph, EX.c)
    assert len(explanation.reports) == 300
    assert sum(count > 200 for count in statement_counts) < 20
    check_reports(graph, explanation, explanation.reports[::60])


@pytest.mark.usefixtures("forced_clusters")
@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(
    "generate", [generate_long_history, generate_unbranched_history, generate_dated_updates]
)
def test_long_histories(generate, seed):
    check_generated_reports(parse_graph(generate(seed)))


@pytest.mark.parametrize("run_length", [1, 7, 100])
def test_dated_updates_do_not_each_compile_the_whole_history(monkeypatch, run_length):
    graph = parse_graph(
        "".join(
            f":v{n} prov:wasDerivedFrom :v{n - 1} ; prov:wasAttributedTo :desk ; "
            f"pb:{('asserts', 'denies')[n // run_length % 2]} :c ; "
            f'pb:accuracy {0.6 if n == 20 else 0.8} ; prov:generatedAtTime "{1800 + n}" . '
            for n in range(200)
        )
    )
    statement_counts = record_statement_counts(monkeypatch)
    explanation = prov_belief.explain(graph, EX.c)
    assert sum(count > 100 for count in statement_counts) < 20
    check_reports(graph, explanation, explanation.reports[:3] + explanation.reports[3::60])


def test_dated_updates_of_a_quantity_share_one_scenario(monkeypatch, tmp_path):
    path = tmp_path / "tolls.csv"
    rows = (f"r{n},2024-03-{n:02},desk,toll,{100 + n * n},r{n - 1}\n" for n in range(1, 21))
    path.write_text(
        "id,date,source,claim,value,derived from\nr0,2024-02-01,desk,toll,90,\n"
        "other,2024-03-20,agency,toll,450,\n" + "".join(rows)
    )
    statement_counts = record_statement_counts(monkeypatch)
    actual = prov_belief.explain(prov_belief.load(path), "toll")
    assert sum(count == 21 for count in statement_counts) < 8
    monkeypatch.setattr(HistoryRemoval, "classify_updates", lambda _: {})
    expected = prov_belief.explain(prov_belief.load(path), "toll")
    expected_values = {r.report: (r.belief_without, r.median_without) for r in expected.reports}
    for effect in actual.reports:
        values = effect.belief_without, effect.median_without
        assert values == approximate(expected_values[effect.report])


@pytest.mark.parametrize(
    "turtle",
    [
        # Without the statement of :b, :update revises :first.
        format_report(":first", ":A", 1, "pb:asserts :c ; pb:confidence 0.8")
        + format_report(":b", ":B", 2, "pb:asserts :c ; pb:confidence 0.8", ":first")
        + format_report(":update", ":A", 3, "pb:asserts :c ; pb:confidence 0.6", ":b"),
        # Without the statement of :undated, :repost supersedes :first.
        format_report(":first", ":A", 1, "pb:denies :c")
        + format_report(":undated", ":A", None)
        + format_report(":repost", ":A", 3, source=":undated"),
    ],
    ids=["revision", "repost"],
)
def test_leaving_out_an_input_changes_what_its_consumer_supersedes(turtle):
    graph = parse_graph(turtle)
    check_reports(graph, prov_belief.explain(graph, EX.c))


def test_copies_do_not_make_each_report_compile_the_whole_log(monkeypatch, tmp_path):
    graph = prov_belief.load(*write_news_log(tmp_path, 2000).paths)
    statement_counts = record_statement_counts(monkeypatch)
    assert len(prov_belief.explain(graph, "story 0").reports) > 400
    assert sum(count > 400 for count in statement_counts) < 5


@pytest.mark.usefixtures("forced_clusters")
@pytest.mark.parametrize("shape", LARGE_SHAPES)
def test_large_shapes(shape):
    graph = parse_graph("".join(LARGE_SHAPES[shape](n) for n in range(60)))
    explanation = prov_belief.explain(graph, EX.c)
    check_reports(graph, explanation, explanation.reports[:3] + explanation.reports[3::20])
    check_influences(graph, explanation, explanation.influences[::30])


def generate_citations(seed, report_count, author_count, document_count):
    """Return dated reports by recurring authors, who cite documents that have no statement."""
    rng = random.Random(seed)
    return "".join(
        format_report(
            f":r{index}",
            f":A{rng.randrange(author_count)}",
            rng.randint(1, 28),
            rng.choice(["pb:asserts :c", "pb:denies :c"]),
            f":d{index % document_count}" if rng.random() < 0.9 else None,
        )
        for index in range(report_count)
    )


@pytest.mark.usefixtures("forced_clusters")
@pytest.mark.parametrize(
    ("seed", "extra"),
    [
        (0, ""),
        (1, ":d0 pb:accuracy 0.7 . :d1 prov:wasDerivedFrom :d0 . :d2 pb:asserts :c ."),
        (2, ":d0 prov:wasAttributedTo :press . :d1 prov:wasAttributedTo :press ; pb:trust 0.5 ."),
    ],
)
def test_recurring_authors_who_cite_shared_documents(seed, extra):
    graph = parse_graph(generate_citations(seed, 70, 14, 6) + extra)
    explanation = prov_belief.explain(graph, EX.c)
    check_reports(graph, explanation, [r for r in explanation.reports if not r.is_replaced])


@pytest.mark.usefixtures("forced_clusters")
@pytest.mark.parametrize("seed", range(3))
def test_recurring_authors_on_linked_claims(seed):
    rng = random.Random(seed)
    reports = (
        format_report(
            f":r{index}",
            f":A{rng.randrange(6)}",
            rng.randint(1, 28),
            rng.choice(["pb:asserts ", "pb:denies "])
            + (":d, :e" if index == 9 else rng.choice([":c", ":d", ":e"])),
            ":r0" if index == 20 else None,
        )
        for index in range(30)
    )
    links = ":d pb:causedBy :c ; pb:accuracy 0.8 . :e pb:causedBy :c ; pb:accuracy 0.7 ."
    graph = parse_graph("".join(reports) + links)
    explanation = prov_belief.explain(graph, EX.c)
    check_reports(graph, explanation, [r for r in explanation.reports if not r.is_replaced])


def test_shared_documents_do_not_make_each_report_compile_the_whole_log(monkeypatch):
    statement_counts = record_statement_counts(monkeypatch)
    prov_belief.explain(parse_graph(generate_citations(0, 600, 60, 40)), EX.c)
    # At least one report stands for each of the 60 authors.
    assert sum(count > 300 for count in statement_counts) < 60


@pytest.mark.parametrize("name", VALID_CASES)
def test_an_entity_is_explained_at_its_credibility(name):
    graph = load_case(name)
    for entity in assess_copy(graph).entities[-2:]:
        if entity.credibility is not None and entity.entity.startswith("http"):
            explanation = prov_belief.explain(graph, URIRef(entity.entity))
            assert (explanation.kind, explanation.belief) == (
                "entity",
                approximate(entity.credibility),
            )


@pytest.mark.parametrize("subject", [EX.dengue, EX.advisory])
def test_unrelated_claims_change_nothing(subject):
    others = "".join(f":x{n} prov:wasAttributedTo :hiker ; pb:asserts :c{n} . " for n in range(120))
    alone = prov_belief.what_matters(load_hiker(), subject)
    among = prov_belief.what_matters(load_hiker() + parse_graph(others), subject)
    assert (among.lowest, among.highest) == (approximate(alone.lowest), approximate(alone.highest))


@pytest.mark.parametrize(
    ("generate", "seed"),
    [*product([generate_causal_network], [0, 1, 2, 4]), *product([generate_causal_tree], range(6))],
)
def test_influences_with_inputs_on_linked_claims(generate, seed):
    graph = parse_graph(generate(seed))
    result = prov_belief.explain(graph, EX.c1)
    check_influences(graph, result, [i for i in result.influences if i.node.label.startswith(":c")])


@pytest.mark.parametrize("predicate", ["asserts", "about"])
def test_inputs_on_linked_claims_need_no_assembly_for_each_parameter(monkeypatch, predicate):
    graph = parse_graph(
        "".join(
            f":c{n} pb:causedBy :c{n // 2} ; pb:accuracy {0.8 if n % 3 else 0.4} . "
            f":e{n} pb:{predicate} :c{n} . "
            f":r{n} prov:wasDerivedFrom :e{n} ; pb:asserts :c{n // 2} . "
            for n in range(1, 12)
        )
    )
    monkeypatch.delattr(TargetAnalysis, "with_tables")
    result = prov_belief.explain(graph, EX.c5)
    check_influences(graph, result, result.influences[::2])


def test_influence_of_a_preventive_cause_that_another_cause_masks():
    graph = parse_graph(
        """:c pb:causedBy :cause, :rare ; pb:combine pb:All ; pb:accuracy 0.4 .
        :rare pb:prior 1e-12 . :card pb:about :cause .
        :advice prov:wasDerivedFrom :card ; pb:denies :c ."""
    )
    result = prov_belief.explain(graph, EX.cause)
    check_influences(graph, result, [i for i in result.influences if i.node.label != ":rare"])


def test_a_question_with_many_answers():
    """The gradients of its reports come from binary leaves."""
    graph = parse_graph(
        "".join(f":q pb:answer :x{n} . " for n in range(20))
        + """:a pb:asserts :x0 ; pb:accuracy 0.7 . :b pb:denies :x1 . :d pb:asserts :x1 .
        :e pb:asserts :x0 ; pb:confidence 0.8 ; pb:accuracy 0.6 ; prov:wasAttributedTo :ann .
        :f pb:asserts :x0 ; pb:accuracy 0.9 ; prov:wasAttributedTo :ann .
        :g prov:wasDerivedFrom :a, :s ; pb:asserts :x2 ."""
    )
    explanation = prov_belief.explain(graph, EX.x0)
    check_reports(graph, explanation)
    check_influences(graph, explanation, [i for i in explanation.influences if i.term != "prior"])


def test_what_matters_to_a_credibility():
    result = prov_belief.what_matters(load_hiker(), EX.advisory, threshold=0.75)
    assert len(result.influences) == 7
    check_influences(load_hiker(), result)


def test_evidence_beyond_the_range_of_floats_cancels():
    """An error in the summed likelihoods of 700 groups would show in the belief without :v2."""
    graph = parse_graph(
        "".join(f":r{n} pb:asserts :c . " for n in range(700))
        + "pb:Source pb:accuracy 0.9 . :c pb:prior 0.3 . :sign pb:causedBy :c ; pb:accuracy 1 . "
        + "".join(f":s{n} pb:denies :sign . " for n in range(700))
        + ":v1 pb:asserts :c . :v2 prov:wasRevisionOf :v1 ; pb:denies :c ."
    )
    beliefs = {
        effect.report.label: effect.belief_without
        for effect in prov_belief.explain(graph, EX.c).reports
    }
    assert beliefs[":v2"] == approximate(compute_belief(remove_statements(graph, EX.v2), EX.c))
    assert compute_log_odds(beliefs[":r0"]) == approximate(
        compute_log_odds(0.3) - 2 * compute_log_odds(0.9)
    )


@pytest.mark.parametrize("name", ["explaining-away", "trust-two-discounted", "one-author"])
def test_the_range_spans_every_corner(name):
    graph = load_case(name)
    claim = assess_copy(graph).claims[0].claim
    result = prov_belief.what_matters(graph, URIRef(claim))
    corners = product(*([(i, i.low), (i, i.high)] for i in result.influences))
    beliefs = [compute_varied_belief(graph, result, corner) for corner in corners]
    assert min(beliefs) < result.belief < max(beliefs)
    assert (result.lowest, result.highest) == (approximate(min(beliefs)), approximate(max(beliefs)))


def test_the_range_moves_ratings_that_matter_only_together():
    """One input cannot change a majority of 101, and a group has its weakest member's rating."""
    majority = parse_graph(
        "".join(f":r prov:wasDerivedFrom :s{n} . :s{n} pb:accuracy 0.8 . " for n in range(101))
        + ":r pb:asserts :c ; pb:accuracy 0.99 ."
    )
    result = prov_belief.what_matters(majority, EX.c, factor=16)
    # At an accuracy of 0.2 the majority is wrong: odds of 1 / 16 times 1 / (99 * 16).
    assert compute_log_odds(result.lowest) == pytest.approx(-math.log(16 * 99 * 16), abs=1e-5)
    group = parse_graph(
        "".join(
            f":s{n} prov:wasAttributedTo :ann ; pb:accuracy 0.75 ; pb:asserts :c . "
            for n in range(6)
        )
    )
    result = prov_belief.what_matters(group, EX.c, factor=2)
    assert compute_log_odds(result.highest) == approximate(math.log(2 * 3 * 2))


def test_partly_first_hand_steps_of_one_author_need_no_assembly_for_each_rating(monkeypatch):
    graph = parse_graph(
        "".join(
            f":r{n} prov:wasDerivedFrom :s{n} ; pb:firstHand 0.{n + 2} ; "
            f"prov:wasAttributedTo :a{n // 2} ; pb:{'asserts' if n % 3 else 'denies'} :c . "
            f":a{n // 2} pb:accuracy 0.{n // 2 + 6} . :s{n} pb:accuracy 0.7 . "
            for n in range(6)
        )
    )
    monkeypatch.delattr(TargetAnalysis, "with_tables")
    result = prov_belief.explain(graph, EX.c)
    check_influences(graph, result, result.influences[::2])


@pytest.mark.parametrize("sign", [1, -1])
def test_the_range_moves_ratings_that_each_make_the_belief_certain(sign):
    supports, opposes = ("pb:asserts", "pb:denies")[::sign]
    graph = parse_graph(f"""
        :a {supports} :c ; pb:accuracy 1 . :b {supports} :c ; pb:accuracy 1 .
        :liar {opposes} :c ; pb:accuracy 0 .
        :d {opposes} :c ; pb:accuracy 0.8 . :e {opposes} :c ; pb:accuracy 0.8 .""")
    result = prov_belief.what_matters(graph, EX.c, factor=2)
    bound = result.lowest if sign > 0 else result.highest
    # A certain rating moves to odds of 19, one of 0.8 to odds of 8, and the prior to odds of 2.
    assert compute_log_odds(bound) == approximate(sign * math.log(19**3 / 8**2 / 2))
