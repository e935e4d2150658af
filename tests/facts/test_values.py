"""Which values of a functional property agree or conflict, and which triples are accepted."""

import pytest

import prov_belief
from prov_belief.analysis.facts import FactSelection
from prov_belief.vocabulary import dcterms, pb
from tests.facts.support import (
    FORMS,
    HEADER,
    assess_trig,
    compute_beliefs,
    format_fact,
    list_facts,
)

SCHEMA = """
    PREFIX pq: <http://www.wikidata.org/prop/qualifier/>
    PREFIX psn: <http://www.wikidata.org/prop/statement/value-normalized/>
    :p a owl:FunctionalProperty . wdt:P1 a owl:FunctionalProperty . pb:Source pb:accuracy 0.8 .
"""
# Each source multiplies the odds of its value by 4 * 0.8 / 0.2 = 16, among five values.
ALONE, AGREEING, CONFLICTING = 16 / 20, 256 / 260, 16 / 35


def cite_values(*values):
    return SCHEMA + "\n".join(
        f":a :p {value} {{| prov:wasDerivedFrom :s{index} |}} ."
        for index, value in enumerate(values)
    )


def cite_statements(*bodies):
    return SCHEMA + "\n".join(
        f":a p:P1 :st{index} . :st{index} prov:wasDerivedFrom :s{index} ; {body} ."
        for index, body in enumerate(bodies)
    )


def list_accepted(text, min_belief=None):
    quads = FactSelection(assess_trig(text), min_belief).build_accepted_quads(False)
    return sorted(" ".join(quad[1:3]).replace("http://example.org/", "") for quad in quads)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (('"London"@en', '"Londres"@fr'), {'"London"': ALONE, '"Londres"': ALONE}),
        (('"Leeds"@en', '"York"@en'), {'"Leeds"': CONFLICTING, '"York"': CONFLICTING}),
        (('"Leeds"@en', '"York"'), {'"Leeds"': CONFLICTING, '"York"': CONFLICTING}),
        (('"London"@en', '"London"'), {'"London"': AGREEING}),
        (('"paris"', '"Paris"'), {'"Paris"': AGREEING}),
        (('"aB3"', '"Ab3"'), {'"aB3"': CONFLICTING, '"Ab3"': CONFLICTING}),
        (('"1815-12-10"^^xsd:date', '"1815-12-10"'), {"1815-12-10": AGREEING}),
        (('"1815-12-10"^^xsd:date', '"10 December 1815"'), {"1815-12-10": AGREEING}),
        (
            ('"1815-12-10"^^xsd:date', '"10/12/1815"'),
            {"1815-12-10": CONFLICTING, '"10/12/1815"': CONFLICTING},
        ),
        (('"1815-12-10"^^xsd:date', '"Sunday, 10 Dec 1815"'), {"1815-12-10": AGREEING}),
        (
            ('"Monitor May 2024"', '"Sunset May 2024"'),
            {'"Monitor May 2024"': CONFLICTING, '"Sunset May 2024"': CONFLICTING},
        ),
        (('"1815"^^xsd:gYear', '"1815-12-10"^^xsd:date'), {"1815": ALONE, "1815-12-10": ALONE}),
        (
            ('"1815-12-10"^^xsd:date', '"1815-12-10T00:00:00Z"^^xsd:dateTime'),
            {"1815-12-10": AGREEING},
        ),
        (
            ('"1816"^^xsd:gYear', '"1815-12-10"^^xsd:date'),
            {"1816": CONFLICTING, "1815-12-10": CONFLICTING},
        ),
        (
            ('"1815"^^xsd:gYear', '"1815-12-10"^^xsd:date', '"1815-12-11"^^xsd:date'),
            {"1815": 0.8, "1815-12-10": CONFLICTING, "1815-12-11": CONFLICTING},
        ),
        (('"5"^^:kg', '"5.0"^^:lb'), {"5": CONFLICTING, "5.0": CONFLICTING}),
        (
            ("12345678901234567891", "12345678901234567892"),
            {"12345678901234567891": CONFLICTING, "12345678901234567892": CONFLICTING},
        ),
    ],
)
def test_literals_conflict_only_if_they_differ_in_value(values, expected):
    actual = {fact.object.label: fact.belief for fact in list_facts(cite_values(*values))}
    assert actual == pytest.approx(expected)


def test_number_written_as_a_string_is_the_same_value():
    assert compute_beliefs(cite_values("100", '"100"')) == compute_beliefs(
        cite_values("100", "1e2")
    )


@pytest.mark.parametrize("form", FORMS)
def test_values_conflict_only_within_one_period(form):
    rows = [(":x", 1990), (":y", 2000), (":x", 2010), (":z", 2010), (":x", 1990)]
    text = SCHEMA + ":year rdfs:subPropertyOf dcterms:temporal .\n"
    text += "\n".join(
        format_fact(form, n, (":a", ":p", value), f"prov:wasDerivedFrom :s{n} ; :year {year}")
        for n, (value, year) in enumerate(rows)
    )
    assert compute_beliefs(text) == pytest.approx(
        {
            ":a :p :x (1990)": AGREEING,
            ":a :p :y (2000)": ALONE,
            ":a :p :x (2010)": CONFLICTING,
            ":a :p :z (2010)": CONFLICTING,
        }
    )
    assert assess_trig(text).belief(":a :p :x (1990)") == pytest.approx(AGREEING)
    assert list_accepted(text) == ["<p> <y>"]


def test_periods_are_compared_as_dates():
    text = """:p a owl:FunctionalProperty . :s pb:accuracy 0.8 .
        :a :p :x {| prov:wasDerivedFrom :s ; dcterms:valid "2010-05-01" |} ,
            :y {| prov:wasDerivedFrom :s ; dcterms:valid "8 January 2020" |} ."""
    assert set(compute_beliefs(text)) == {":a :p :x (2010-05-01)", ":a :p :y (2020-01-08)"}
    assert list_accepted(text) == ["<p> <y>"]


def test_wikidata_populations_of_two_years_do_not_conflict():
    text = cite_statements(
        'ps:P1 1000 ; pq:P585 "1990-01-01T00:00:00Z"^^xsd:dateTime',
        'ps:P1 2000 ; pq:P585 "2020-01-01T00:00:00Z"^^xsd:dateTime',
    )
    result = FactSelection(assess_trig(text)).build_result()
    assert result.conflict_count == 0
    assert {row.label: row.median for row in result.quantities} == pytest.approx(
        {":a wdt:P1 (1990-01-01)": 1000, ":a wdt:P1 (2020-01-01)": 2000}
    )


@pytest.mark.parametrize(
    ("bodies", "expected"),
    [
        (("ps:P1 :x", "ps:P1 []"), [ALONE, 0.8]),
        (("ps:P1 :x", "ps:P1 <http://www.wikidata.org/.well-known/genid/1>"), [ALONE, 0.8]),
        (("ps:P1 :x", "a wdno:P1"), [CONFLICTING] * 2),
        (
            (
                'ps:P1 "1815-01-01T00:00:00Z"^^xsd:dateTime ; psv:P1 [ wikibase:timePrecision 9 ]',
                'ps:P1 "1815-12-10T00:00:00Z"^^xsd:dateTime ; psv:P1 [ wikibase:timePrecision 11 ]',
            ),
            [ALONE, ALONE],
        ),
    ],
)
def test_wikidata_unknown_missing_and_imprecise_values(bodies, expected):
    beliefs = [fact.belief for fact in list_facts(cite_statements(*bodies))]
    assert beliefs == pytest.approx(expected)


def test_wikidata_no_value_is_written_as_a_class():
    (triple,) = list_accepted(cite_statements("a wdno:P1"))
    assert triple.endswith("#type> <http://www.wikidata.org/prop/novalue/P1>")


def test_wikidata_amounts_are_compared_in_one_unit():
    normalized = "psn:P1 [ wikibase:quantityAmount 1.96 ; wikibase:quantityUnit :m ]"
    text = cite_statements(
        f"ps:P1 196 ; psv:P1 [ wikibase:quantityUnit :cm ] ; {normalized}",
        f"ps:P1 1.96 ; psv:P1 [ wikibase:quantityUnit :m ] ; {normalized}",
        "ps:P1 7 ; psv:P1 [ wikibase:quantityUnit :storey ]",
    )
    result = FactSelection(assess_trig(text)).build_result()
    assert sorted(len(fact.sources_for) for fact in result.facts) == [1, 2]
    assert {row.label: row.median for row in result.quantities} == pytest.approx(
        {":a wdt:P1 (:m)": 1.96, ":a wdt:P1 (:storey)": 7}
    )


def test_low_threshold_accepts_one_value_at_most():
    assert list_accepted(cite_values(":x", ":y"), 0.4) == []
    assert list_accepted(cite_values(":x", ":y", ":y"), 0) == ["<p> <y>"]


def test_year_is_accepted_only_without_a_date_within_it():
    text = cite_values('"1815"^^xsd:gYear', '"1815"^^xsd:gYear', '"1815-12-10"^^xsd:date')
    assert [triple.split('"')[1] for triple in list_accepted(text)] == ["1815-12-10"]
    assert [triple.split('"')[1] for triple in list_accepted(f"{text} :s2 pb:trust 0 .")] == [
        "1815"
    ]


def test_results_carry_the_period_of_a_fact_and_of_its_quantity():
    text = SCHEMA + ":a :p 5 {| prov:wasDerivedFrom :s ; dcterms:valid 1990 |} ."
    results = assess_trig(text).build_triples()
    dated = {s for s, p, o in results if (p, o) == (dcterms("temporal"), '"1990"')}
    assert len(dated) == 2
    assert dated == {s for s, p, _ in results if p in (pb("belief"), pb("median"))}


def test_latest_period_is_accepted():
    text = (
        SCHEMA
        + """:a :p :x {| prov:wasDerivedFrom :s ; dcterms:temporal 990 |},
        :y {| prov:wasDerivedFrom :s ; dcterms:temporal 1990 |} ."""
    )
    assert list_accepted(text) == ["<p> <y>"]


def test_corrected_citation_is_no_conflict():
    text = (
        SCHEMA
        + """:a :p :x {| prov:wasDerivedFrom :s ; dcterms:created "2020-01-01" |},
        :y {| prov:wasDerivedFrom :s ; dcterms:created "2021-01-01" |} ."""
    )
    stances = {f.label: (len(f.sources_for), len(f.sources_against)) for f in list_facts(text)}
    assert stances == {":a :p :x": (0, 1), ":a :p :y": (1, 0)}


def test_retracted_fact_is_not_accepted_on_its_prior():
    text = ":q pb:baseRate 0.9 . :a :q :x {| prov:wasDerivedFrom :s ; pb:retracted true |} ."
    assert (compute_beliefs(text), list_accepted(text)) == ({":a :q :x": 0.9}, [])
    assert list_accepted(text + ":a :q :x {| prov:wasDerivedFrom :t |} .") == ["<q> <x>"]


@pytest.mark.parametrize("provenance", ["prov:wasAttributedTo :al", "prov:wasDerivedFrom :paper"])
@pytest.mark.parametrize(
    ("author", "cutoff", "expected"),
    [(":al", None, 0.5), (":eve", None, 0.8), (":al", "2020", 0.8)],
)
def test_nanopublication_is_withdrawn_by_its_authors_new_version(
    provenance, author, cutoff, expected, tmp_path
):
    path = tmp_path / "versions.trig"
    path.write_text(
        f"""{HEADER}{SCHEMA}
        :n1 np:hasAssertion :g1 ; dcterms:creator :al ; dcterms:created "2020-01-01" .
        :n2 np:hasAssertion :g2 ; dcterms:creator {author} ; dcterms:created "2021-01-01" .
        :g1 {{ :a :q :old, :kept }} :g2 {{ :a :q :kept }} :g1 {provenance} . :g2 {provenance} .
        :n2 npx:supersedes :n1 .
    """.replace(f":g2 {provenance}", f":g2 {provenance.replace(':al', author)}")
    )
    result = prov_belief.facts(prov_belief.load(path), as_of=cutoff and f"{cutoff}-06-01")
    beliefs = {fact.object.iri.rpartition("/")[2]: fact.belief for fact in result.facts}
    assert beliefs["old"] == expected
    assert beliefs["kept"] >= 0.8


def test_source_of_a_claim_keeps_its_own_statement():
    text = ":c a pb:Claim ; prov:wasDerivedFrom :d . :d pb:denies :c ; pb:accuracy 0.8 ."
    assert assess_trig(text).belief(":c") == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("annotation", "kinds"),
    [(":foundIn :s", ["no-sources"]), ("pb:confidence 0.3", ["unused-annotation", "no-sources"])],
)
def test_fact_without_a_source_is_explained_in_a_note(annotation, kinds):
    notes = FactSelection(assess_trig(f":a :q :x {{| {annotation} |}} .")).notes
    assert [note.kind for note in notes] == kinds
