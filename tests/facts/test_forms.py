"""Every form of a fact gives one claim, with the belief that the reference gives."""

import random
from pathlib import Path

import pyoxigraph
import pytest

import prov_belief
from prov_belief.analysis.facts import FactSelection
from prov_belief.assessment import assess_quads
from prov_belief.formats import read
from prov_belief.instants import parse_cutoff
from prov_belief.vocabulary import rdf
from tests.facts.support import (
    FORMS,
    assess_trig,
    compute_beliefs,
    format_fact,
    list_facts,
    read_trig,
)
from tests.reference.facts import Citation, expand_citations, name_claim
from tests.reference.graph import to_turtle
from tests.reference.results import compute_reference_results

REGRESSIONS = Path(__file__).parent / "regressions"
LEEDS, YORK = ":ada :bornIn :leeds", ":ada :bornIn :york"
# Unrated sources are right 33, 25 or 9 times in 34, with weights 0.8, 0.15 and 0.05.
TWO_UNRATED = (0.8 * 33**2 + 0.15 * 25**2 + 0.05 * 9**2) / (
    0.8 * (33**2 + 1) + 0.2 * (25**2 + 9**2)
)


def read_facts(path):
    return {fact.label: fact for fact in prov_belief.facts(prov_belief.load(path)).facts}


def generate_citations(rng):
    """Return citations, and the lineage and ratings of their sources and activities."""
    sources = [f":s{number}" for number in range(4)]
    triples = [(":agency", "pb:accuracy", 0.85), (":extraction", "pb:accuracy", 0.8)]
    for index, source in enumerate(sources):
        if rng.random() < 0.7:
            triples.append((source, "pb:accuracy", rng.choice((0.6, 0.75, 0.95))))
        if index and rng.random() < 0.3:
            triples.append((source, "prov:wasDerivedFrom", rng.choice(sources[:index])))
        elif rng.random() < 0.3:
            triples.append((source, "prov:wasAttributedTo", ":agency"))
    citations = [
        Citation(
            (":ada", predicate, rng.choice(values)),
            source,
            ":extraction" if rng.random() < 0.2 else None,
        )
        for source in sources
        for predicate, values in ((":bornIn", (":leeds", ":york")), (":knows", (":tom", ":eve")))
        if rng.random() < 0.7
    ]
    return citations, triples


@pytest.mark.parametrize("seed", range(12))
def test_every_form_matches_the_reference(seed):
    citations, background = generate_citations(random.Random(seed))
    reference = compute_reference_results([*background, *expand_citations(citations, {":bornIn"})])
    expected = {" ".join(c.triple): reference["belief"][name_claim(c.triple)] for c in citations}
    iris = set()
    for form in FORMS:
        lines = [to_turtle(background), ":bornIn a owl:FunctionalProperty ."]
        for number, (triple, source, activity) in enumerate(citations):
            step = f" ; prov:wasGeneratedBy {activity}" if activity else ""
            lines.append(format_fact(form, number, triple, f"prov:wasDerivedFrom {source}{step}"))
        facts = list_facts("\n".join(lines))
        assert {fact.label: fact.belief for fact in facts} == pytest.approx(expected), form
        iris.add(frozenset(fact.fact for fact in facts))
    assert len(iris) == 1


@pytest.mark.parametrize("name", ["star-annot.ttl", "star-term.ttl", "reified.ttl"])
def test_values_of_a_functional_property_answer_one_question(name):
    facts = read_facts(REGRESSIONS / name)
    assert facts.keys() == {LEEDS, YORK}
    assert facts[LEEDS].question == facts[YORK].question is not None
    assert facts[LEEDS].belief + facts[YORK].belief < 1


def test_annotated_values_have_the_weights_of_an_open_question():
    facts = read_facts(REGRESSIONS / "star-annot.ttl")
    # An accuracy a has the weight 4a / (1 - a); the three other values have 1 each.
    leeds, york = 396 * 36, 6
    assert facts[LEEDS].belief == pytest.approx(leeds / (leeds + york + 3))
    assert facts[YORK].belief == pytest.approx(york / (leeds + york + 3))


def test_reifiers_of_one_triple_are_one_claim():
    (claim,) = prov_belief.assess(prov_belief.load(REGRESSIONS / "star-reifier.ttl")).claims
    assert (claim.label, claim.sources) == (LEEDS, 3)


def test_sources_of_a_claim_assert_it():
    claim = prov_belief.assess(prov_belief.load(REGRESSIONS / "claim-provenance.ttl")).claim(":s1")
    assert (claim.belief, claim.sources) == (pytest.approx(99 * 19 / (99 * 19 + 1)), 2)
    result = assess_trig(":c a pb:Claim ; prov:wasDerivedFrom :a . :a pb:accuracy 0.7 .")
    assert result.belief(":c") == 0.7


def test_retracted_nanopublication_does_not_count():
    (fact,) = read_facts(REGRESSIONS / "nanopubs.trig").values()
    assert (fact.belief, fact.sources) == (0.9, 1)
    assert [source.label for source in fact.sources_for] == [":paper1"]
    result = prov_belief.assess(prov_belief.load(REGRESSIONS / "retract.trig"))
    assert [(claim.belief, claim.sources) for claim in result.claims] == [(0.5, 0)] * 2


def test_retraction_by_a_stranger_has_no_effect():
    text = format_fact("nanopublication", 1, LEEDS.split(), "prov:wasDerivedFrom :paper")
    assert compute_beliefs(f"{text} :stranger npx:retracts :n1 .") == {LEEDS: 0.9}


@pytest.mark.parametrize("form", FORMS)
def test_fact_with_only_an_author_is_the_report_of_that_author(form):
    lines = [format_fact(form, n, LEEDS.split(), "prov:wasAttributedTo :ann") for n in range(3)]
    (fact,) = list_facts(" ".join(lines) + ":ann pb:accuracy 0.7 .")
    assert (fact.belief, fact.sources) == (0.7, 1)
    assert [source.label for source in fact.sources_for] == [":ann"]


def test_creator_of_a_nanopublication_answers_for_an_assertion_without_provenance():
    text = f":n np:hasAssertion :g ; dcterms:creator :ann . :g {{ {LEEDS} }} :ann pb:accuracy 0.7 ."
    assert compute_beliefs(text) == {LEEDS: 0.7}


def test_fact_without_provenance_has_its_prior():
    text = f"{LEEDS} {{| :note 1 |}} . {YORK} {{| pb:prior 0.1 |}} . :ada :knows :tom ."
    assert compute_beliefs(text) == {LEEDS: 0.5, YORK: 0.1}


def test_provenance_and_annotation_triples_are_no_facts():
    text = """:n np:hasAssertion :g . :g prov:wasDerivedFrom :paper .
        :g { :a prov:wasDerivedFrom :b ; pb:trust 0.5 ; a prov:Entity, :Map }"""
    assert compute_beliefs(text) == {":a rdf:type :Map": 0.9}


def test_named_graph_holds_facts_only_on_request():
    text = f":g {{ {LEEDS} }} :h {{ {YORK} }} :i {{ :a :b :c }} :g prov:wasDerivedFrom :x ."
    text += ":h prov:wasDerivedFrom :x ."
    assert compute_beliefs(text) == {}
    assert compute_beliefs(f"{text} :h pb:graphFacts true .") == {YORK: 0.9}
    text += "pb:Claim pb:graphFacts true ."
    assert compute_beliefs(text) == {LEEDS: 0.9, YORK: 0.9}
    assert compute_beliefs(f"{text} :h pb:graphFacts false .") == {LEEDS: 0.9}


def test_incomplete_statement_is_named_in_a_note():
    result = assess_trig(":s rdf:subject :ada ; rdf:object :a, :b ; prov:wasDerivedFrom :x .")
    assert [(note.kind, note.nodes) for note in result.notes] == [
        ("incomplete-statement", ("http://example.org/s",))
    ]


@pytest.mark.parametrize(
    ("first", "second", "is_equal"),
    [
        ("17", '"+17.0"^^xsd:decimal', True),
        ("1700", "1.7e3", True),
        ('"017"^^xsd:int', '"17"^^xsd:float', True),
        ("0", "-0.0e0", True),
        ("true", '"1"^^xsd:boolean', True),
        (
            '"2020-01-01T13:00:00+01:00"^^xsd:dateTime',
            '"2020-01-01T12:00:00.0Z"^^xsd:dateTime',
            True,
        ),
        ('"2020-01-01+00:00"^^xsd:date', '"2020-01-01Z"^^xsd:date', True),
        ('"Z\\u00fcrich"@DE', '"Zu\\u0308rich"@de', True),
        ('"x"', '"x"^^xsd:string', True),
        ("<<( :a :b 1.0 )>>", "<<( :a :b 1 )>>", True),
        ("17", '"17"', False),
        ('"x"@en', '"x"@de', False),
        ("1" * 40, "1" * 39 + "2", False),
        ('"many"^^xsd:integer', '"1e999999999999999999999"^^xsd:decimal', False),
        ("_:a", "_:a", True),
        ("_:a", "_:b", False),
    ],
)
def test_equal_values_are_one_fact(first, second, is_equal):
    text = format_fact("annotation", 1, (":a", ":p", first), "prov:wasDerivedFrom :x")
    text += format_fact("statement", 2, (":a", ":p", second), "prov:wasDerivedFrom :y")
    beliefs = [fact.belief for fact in list_facts(text)]
    assert beliefs == pytest.approx([TWO_UNRATED] if is_equal else [0.9, 0.9])


def test_synonyms_are_one_fact_that_keeps_the_iri_of_each_triple():
    text = """:bornIn a owl:FunctionalProperty . :x pb:accuracy 0.6 . :y pb:accuracy 0.6 .
        :ada :bornIn :leeds {| prov:wasDerivedFrom :x |} .
        :thorne :birthplace :loidis {| prov:wasDerivedFrom :y |} ."""
    iris = [fact.fact for fact in list_facts(text)]
    text += ":ada owl:sameAs :thorne . :loidis owl:sameAs :leeds . :birthplace owl:sameAs :bornIn ."
    result = assess_trig(text)
    assert len(result.claims) == 1
    assert list(map(result.belief, iris)) == pytest.approx([36 / 40] * 2)


@pytest.mark.parametrize("form", FORMS)
def test_source_cited_twice_and_its_copies_count_once(form):
    sources = ":register", ":register", ":blog", ":blog"
    lines = (
        format_fact(form, number, LEEDS.split(), f"prov:wasDerivedFrom {source}")
        for number, source in enumerate(sources)
    )
    (fact,) = list_facts(
        " ".join(lines) + ":register pb:accuracy 0.7 . :blog prov:wasDerivedFrom :register ."
    )
    assert (fact.belief, fact.sources) == (0.7, 1)


def test_source_is_evidence_although_its_input_is_cited_only_for_other_facts():
    text = f"""{LEEDS} {{| prov:wasDerivedFrom :blog |}} . :blog prov:wasDerivedFrom :register .
        :ada :knows :tom {{| prov:wasDerivedFrom :register |}} ."""
    assert compute_beliefs(text)[LEEDS] == pytest.approx(0.9 * 0.9 + 0.1 * 0.1)


@pytest.mark.parametrize("lineage", ["", ":wiki prov:wasAttributedTo :editor ."])
def test_source_cited_for_conflicting_values_says_their_mean(lineage):
    text = f""":bornIn a owl:FunctionalProperty . :wiki pb:accuracy 0.6 . {lineage}
        {LEEDS} {{| prov:wasDerivedFrom :wiki |}} . {YORK} {{| prov:wasDerivedFrom :wiki |}} .
        :ada :knows :tom {{| prov:wasDerivedFrom :wiki |}} ."""
    mean = (0.6 + 0.1) / 2
    assert compute_beliefs(text) == pytest.approx(
        {LEEDS: mean, YORK: mean, ":ada :knows :tom": 0.6}
    )


@pytest.mark.parametrize("lineage", ["", ":wiki prov:wasAttributedTo :editor ."])
@pytest.mark.parametrize(
    ("annotation", "belief"),
    [
        ("pb:confidence 0.75", 0.75 * 0.8 + 0.25 * 0.2),
        ("pb:trust 0.5", 0.5 * 0.8 + 0.25),
        ("a :Guess", 0.6 * 0.8 + 0.4 * 0.2),
        ("pb:retracted true", 0.5),
        ('prov:invalidatedAtTime "2020-01-01"', 0.5),
    ],
)
def test_annotation_applies_to_its_citation_alone(annotation, belief, lineage):
    text = f""":wiki pb:accuracy 0.8 . :Guess pb:accuracy 0.6 . {lineage}
        {LEEDS} {{| prov:wasDerivedFrom :wiki ; {annotation} |}} .
        {YORK} {{| prov:wasDerivedFrom :wiki |}} ."""
    assert compute_beliefs(text) == pytest.approx({LEEDS: belief, YORK: 0.8})


@pytest.mark.parametrize("form", FORMS)
def test_retracted_source_is_no_evidence(form):
    text = format_fact(form, 1, LEEDS.split(), "prov:wasDerivedFrom :paper")
    assert compute_beliefs(f"{text} :paper pb:retracted true .") == {LEEDS: 0.5}


def test_later_citation_of_a_source_corrects_the_earlier_one():
    text = f""":bornIn a owl:FunctionalProperty . :wiki pb:accuracy 0.6 .
        {LEEDS} {{| prov:wasDerivedFrom :wiki ; dcterms:date "2020-01-01" |}} .
        {YORK} {{| prov:wasDerivedFrom :wiki ; dcterms:date "2022-01-01" |}} ."""
    assert compute_beliefs(text) == pytest.approx({LEEDS: 0.1, YORK: 0.6})
    assert compute_beliefs(text, as_of=parse_cutoff("2021-01-01")) == {LEEDS: 0.6}


def test_fact_that_is_cited_only_after_the_cutoff_has_no_result_triples():
    text = f"""{LEEDS} {{| prov:wasDerivedFrom :wiki |}} .
        {YORK} {{| prov:wasDerivedFrom :wiki ; dcterms:date "2022-01-01" |}} ."""
    triples = assess_trig(text, as_of=parse_cutoff("2021-01-01")).build_triples()
    assert [o for _, p, o in triples if p == rdf("object")] == ["<http://example.org/leeds>"]


def test_later_extraction_from_another_source_is_no_correction():
    text = f""":bornIn a owl:FunctionalProperty .
        {LEEDS} {{| prov:wasDerivedFrom :a ; prov:wasGeneratedBy :run1 |}} .
        {YORK} {{| prov:wasDerivedFrom :b ; prov:wasGeneratedBy :run2 |}} .
        :run1 prov:wasAssociatedWith :model ; prov:endedAtTime "2020-01-01" .
        :run2 prov:wasAssociatedWith :model ; prov:endedAtTime "2021-01-01" ."""
    beliefs = compute_beliefs(text)
    assert beliefs[LEEDS] == pytest.approx(beliefs[YORK])


def test_half_life_of_a_property_applies_to_its_facts():
    text = f""":bornIn pb:halfLife "P1D"^^xsd:duration . :wiki pb:accuracy 0.9 .
        {LEEDS} {{| prov:wasDerivedFrom :wiki ; dcterms:date "2020-01-01T00:00:00Z" |}} ."""
    cutoff = parse_cutoff("2020-01-02T00:00:00Z")
    assert compute_beliefs(text, as_of=cutoff) == pytest.approx({LEEDS: 0.7})


def test_typo_on_a_reifier_suppresses_only_its_fact():
    text = f"""{LEEDS} {{| prov:wasDerivedFrom :a ; pb:confidance 0.6 |}} .
        {YORK} {{| prov:wasDerivedFrom :a |}} ."""
    result = assess_quads(read_trig(text))
    assert (result.belief(LEEDS), result.belief(YORK)) == (None, 0.9)


def test_rated_author_of_a_citation_is_named_in_a_note():
    text = f"{LEEDS} {{| prov:wasDerivedFrom :a ; prov:wasAttributedTo :bot |}} . :bot pb:trust 0 ."
    assert [note.kind for note in assess_trig(text).notes] == ["citing-author"]


WIKIDATA = """
    :ada p:P19 :st1, :st2 . :st1 ps:P19 :leeds . :st2 ps:P19 :york .
    :st1 prov:wasDerivedFrom :ref1, :ref2 . :st2 prov:wasDerivedFrom :ref1 .
    :ref1 pr:P248 :register . :ref2 pr:P143 :register . :register pb:accuracy 0.7 .
"""


@pytest.mark.parametrize(
    ("addition", "beliefs"),
    [
        ("", (0.7, 0.7)),
        (":st2 wikibase:rank wikibase:DeprecatedRank .", (0.7, 0.5)),
        (":st1 prov:wasDerivedFrom [ pr:P854 :page ], [ pr:P854 :page ] .", (21 / 22, 0.7)),
        (":ref1 pb:trust 0 . :st1 wikibase:rank wikibase:DeprecatedRank .", (0.5, 0.5)),
    ],
)
def test_wikidata_reference_belongs_to_its_work(addition, beliefs):
    actual = compute_beliefs(WIKIDATA + addition)
    assert (actual[":ada wdt:P19 :leeds"], actual[":ada wdt:P19 :york"]) == pytest.approx(beliefs)


def test_trust_of_a_work_lowers_exactly_the_wikidata_facts_that_cite_it(shared, tmp_path):
    dump, ratings = shared / "wikidata/Q42.ttl", tmp_path / "ratings.csv"
    ratings.write_text("node,trust\nwd:Q36578,0.2\n")
    before, after = (
        {fact.triple: fact.belief for fact in prov_belief.facts(prov_belief.load(*files)).facts}
        for files in ([dump], [dump, ratings])
    )
    store = pyoxigraph.Store()
    store.extend(pyoxigraph.parse(path=dump))
    rows = store.query(
        """SELECT ?p ?o { ?st ?p ?o ; prov:wasDerivedFrom/pr:P248 wd:Q36578
        FILTER REGEX(STR(?p), "/prop/statement/P") }""",
        prefixes=read([dump]).prefixes,
    )
    citing = {
        f"<http://www.wikidata.org/entity/Q42> {str(p).replace('statement', 'direct')} {o}"
        for p, o in rows
    }
    assert len(before) > 300
    assert len(citing) > 5
    assert {triple for triple in before if after[triple] != before[triple]} == citing
    assert all(after[triple] < before[triple] for triple in citing)


@pytest.mark.parametrize(
    ("name", "fact_count"), [("disgenet-v3.0.0.0-1", 5), ("nextprot-1", 2), ("openbel-1", 11)]
)
def test_public_nanopublications_give_facts(shared, name, fact_count):
    result = prov_belief.facts(prov_belief.load(shared / f"corpus/nanopub/{name}.trig"))
    assert result.accepted_count == fact_count


HEIGHTS = {":a": 8844, ":b": 8847.5, ":c": 8848, ":d": 8849, ":e": 8850, ":f": 884, ":g": 884}


@pytest.mark.parametrize("form", FORMS)
def test_numbers_of_a_functional_property_are_reports_on_a_quantity(form):
    estimates = (f"{s} pb:estimates [ pb:claim :q ; rdf:value {v} ] ." for s, v in HEIGHTS.items())
    expected = assess_trig(" ".join(estimates)).quantity(":q")
    lines = [":height a owl:FunctionalProperty . :copy prov:wasDerivedFrom :c ."]
    for number, (source, value) in enumerate([*HEIGHTS.items(), (":c", 8848.0), (":copy", 8848)]):
        triple = ":peak", ":height", value
        lines.append(format_fact(form, number, triple, f"prov:wasDerivedFrom {source}"))
    (actual,) = FactSelection(assess_trig("\n".join(lines))).build_result().quantities
    assert (actual.label, actual.sources) == (":peak :height", 7)
    assert 8844 < actual.median < 8850
    assert (actual.lower, actual.upper) == pytest.approx((expected.lower, expected.upper))


def test_numbers_are_labels_on_request():
    text = """:code a owl:FunctionalProperty ; rdfs:subClassOf pb:Question . :x pb:accuracy 0.6 .
        :town :code 1010 {| prov:wasDerivedFrom :x |} ."""
    assert compute_beliefs(text) == pytest.approx({":town :code 1010": 0.6})
