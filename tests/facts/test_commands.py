"""Facts through the commands, the Python API and the rdflib store."""

import json
import random
from pathlib import Path

import pyoxigraph
import pytest
import rdflib
from rdflib import RDF

import prov_belief
from prov_belief import PB
from prov_belief.formats import read
from tests.cli.running import run_cli
from tests.facts.support import HEADER, assess_trig, list_facts
from tests.stores.cluster.support import assess_in_process

EXAMPLE = Path(__file__).parents[2] / "examples/biographies.ttl"
EX = rdflib.Namespace("http://example.org/")
# The register has the weight 76, the wiki with its mirror 6, and the three other values 1 each.
LEEDS, YORK = 76 / 85, 6 / 85
BELIEF_QUERY = """SELECT ?o ?belief { ?fact rdf:subject :ada ; rdf:predicate :bornIn ;
    rdf:object ?o ; pb:belief ?belief } ORDER BY ?o"""


@pytest.fixture
def write_trig(tmp_path):
    def write(text, name="data.trig"):
        (tmp_path / name).write_text(HEADER + text, encoding="utf-8")
        return tmp_path / name

    return write


def read_json(*arguments):
    return json.loads(run_cli(*arguments, "--format", "json").stdout)


def test_conflicts_come_first_with_their_sources():
    keys = "label", "sources_for_labels", "sources_against_labels", "is_accepted"
    rows = [tuple(map(fact.get, keys)) for fact in read_json("facts", EXAMPLE)["facts"]]
    assert rows == [
        ("Tom Thorne born in Hull", ["Obituary"], ["Fan wiki"], True),
        ("Tom Thorne born in York", ["Fan wiki"], ["Obituary"], False),
        ("Ada Thorne born in Leeds", ["Parish register"], ["Fan wiki", "Wiki mirror"], True),
        ("Ada Thorne born in York", ["Fan wiki", "Wiki mirror"], ["Parish register"], False),
        ("Ada Thorne designed Aire viaduct", ["Obituary"], [], True),
        ("Tom Thorne designed Aire viaduct", ["Fan wiki"], [], True),
    ]


def test_denials_and_low_probabilities_are_against_a_fact():
    (fact,) = list_facts(""":a :b :c ~ :r {| prov:wasDerivedFrom :cited |} . :denier pb:denies :r .
        :doubter pb:asserts :r ; pb:confidence 0.2 .
        :high pb:estimates [ pb:claim :r ; pb:probability 0.8 ] .
        :low pb:estimates [ pb:claim :r ; pb:probability 0.1 ] .""")
    assert list(map(str, fact.sources_for)) == [":cited", ":high"]
    assert list(map(str, fact.sources_against)) == [":denier", ":doubter", ":low"]


def test_output_is_the_plain_graph_of_accepted_triples(tmp_path):
    output = tmp_path / "accepted.ttl"
    run_cli("facts", EXAMPLE, "--min-belief", "0.8", "-o", output)
    expected = {(EX.ada, EX.bornIn, EX.leeds), (EX.ada, EX.designed, EX.viaduct)}
    assert set(rdflib.Graph().parse(output)) == expected
    result = prov_belief.facts(prov_belief.load(EXAMPLE), min_belief=0.8)
    assert (set(result.to_graph()), len(result.facts), result.fact_count) == (expected, 2, 6)


def test_annotated_output_has_each_belief(tmp_path):
    output = tmp_path / "accepted.ttl"
    prov_belief.facts(prov_belief.load(EXAMPLE), min_belief=0.85, output=output, annotate=True)
    store = pyoxigraph.Store()
    store.load(path=output)
    ((value, belief),) = store.query(f"SELECT ?o ?b {{ ?s ?p ?o {{| <{PB.belief}> ?b |}} }}")
    assert (value.value, float(belief.value)) == (str(EX.leeds), pytest.approx(LEEDS))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--min-belief", "high"], "not a probability"),
        (["--annotate"], "give -o too"),
        (["-o", EXAMPLE], "it is an input"),
    ],
)
def test_invalid_options_are_usage_errors(arguments, message):
    assert message in run_cli("facts", EXAMPLE, *arguments, status=2).stderr


def test_graph_facts_option_applies_to_files_stores_and_datasets(write_trig, tmp_path):
    path = write_trig(":g { :a :b :c } :g prov:wasDerivedFrom :x . :x pb:accuracy 0.7 .")
    assert "--graph-facts" in run_cli("facts", path).stderr
    run_cli("load", path, "--store", tmp_path / "plain")
    run_cli("load", path, "--store", tmp_path / "marked", "--graph-facts")
    for arguments in (
        [path, "--graph-facts"],
        ["--store", tmp_path / "plain", "--graph-facts"],
        ["--store", tmp_path / "marked"],
    ):
        assert [fact["belief"] for fact in read_json("facts", *arguments)["facts"]] == [0.7]
    assert prov_belief.assess(prov_belief.load(path, graph_facts=True)).belief("a b c") == 0.7
    dataset = rdflib.Dataset().parse(path, format="trig")
    assert prov_belief.assess(dataset, graph_facts=True).belief((EX.a, EX.b, EX.c)) == 0.7


@pytest.mark.parametrize(
    "name",
    [
        ":ada :bornIn :leeds",
        "<< :ada :bornIn :leeds >>",
        f"<<( <{EX.ada}> <{EX.bornIn}> <{EX.leeds}> )>>",
        "ada bornIn leeds",
        "ada thorne born in LEEDS",
        '"Ada Thorne" :bornIn Leeds',
    ],
)
def test_fact_is_named_by_its_three_terms(name):
    assert read_json("explain", EXAMPLE, "--claim", name)["belief"] == pytest.approx(LEEDS)
    run_cli("assess", EXAMPLE, "--require", f"{name} > 0.89")
    run_cli("assess", EXAMPLE, "--require", f"{name} > 0.9", status=3)


def test_literal_is_named_by_its_value_and_a_fact_by_its_reifier():
    result = assess_trig(""":a :size 17.50 ~ :r {| prov:wasDerivedFrom :x |} . :x pb:accuracy 0.7 .
        :a :motto "go west"@en {| prov:wasDerivedFrom :y |} .""")
    assert [result.belief(name) for name in (":a :size 17.5", ":r")] == [0.7, 0.7]
    assert result.belief(':a :motto "go west"') == result.belief("a motto go west") == 0.9
    with pytest.raises(prov_belief.UsageError, match="No node is named"):
        result.belief(":a :size 18")


def test_analyses_work_on_facts(tmp_path):
    data = prov_belief.load(EXAMPLE)
    assert prov_belief.explain(data, ":ada :bornIn").belief == pytest.approx(LEEDS)
    scenario = read_json("what-if", EXAMPLE, "--discredit", "Parish register")
    beliefs = {row["label"]: row["after"] for row in scenario["claims"]}
    assert beliefs["Ada Thorne born in York"] == pytest.approx(0.6)
    scenario = read_json("what-if", EXAMPLE, "--verify", ":ada :bornIn :york", "true")
    assert {row["after"] for row in scenario["claims"]} == {0, 1}
    run_cli("report", EXAMPLE, "--claim", ":ada :bornIn :leeds", "-o", tmp_path / "page.html")
    assert "Ada Thorne born in" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_timeline_follows_dated_citations(write_trig):
    path = write_trig(""":x pb:accuracy 0.8 . :y pb:accuracy 0.8 .
        :a :b :c {| prov:wasDerivedFrom :x ; dcterms:date "2020-01-01" |}
            {| prov:wasDerivedFrom :y ; dcterms:date "2021-01-01" |} .""")
    points = prov_belief.timeline(prov_belief.load(path), "a b c").points
    assert [point.belief for point in points] == pytest.approx([0.8, 16 / 17])


@pytest.mark.parametrize("extension", ["ttl", "nq"])
def test_written_results_are_found_by_sparql_and_replaced_by_the_next_run(tmp_path, extension):
    first, second = tmp_path / f"first.{extension}", tmp_path / f"second.{extension}"
    run_cli("assess", EXAMPLE, "-o", first)
    assert not run_cli("assess", first, "-o", second).stderr
    assert len(read([first])) == len(read([second]))
    store = pyoxigraph.Store()
    store.load(path=second)
    rows = store.query(BELIEF_QUERY, prefixes={"": EX, "rdf": str(RDF), "pb": str(PB)})
    assert [float(belief.value) for _, belief in rows] == pytest.approx([LEEDS, YORK])


def test_live_store_follows_additions_removals_and_a_later_functional_property():
    def query_beliefs():
        rows = graph.query(BELIEF_QUERY, initNs={"": EX, "pb": PB})
        return [float(belief) for _, belief in rows]

    graph = rdflib.Graph(prov_belief.ProvBeliefStore())
    graph.parse(
        data=f"""{HEADER} :x pb:accuracy 0.95 . :y pb:accuracy 0.6 .
        :s1 rdf:subject :ada ; rdf:predicate :bornIn ; rdf:object :leeds ; prov:wasDerivedFrom :x .
        :s2 rdf:subject :ada ; rdf:predicate :bornIn ; rdf:object :york ; prov:wasDerivedFrom :y .
        """
    )
    assert query_beliefs() == [0.95, 0.6]
    graph.add((EX.bornIn, RDF.type, rdflib.OWL.FunctionalProperty))
    assert query_beliefs() == pytest.approx([LEEDS, YORK])
    graph.remove((EX.s1, None, None))
    assert query_beliefs() == pytest.approx([0.6])
    graph.remove((EX.s2, None, None))
    assert not list(graph.subjects(RDF.subject, None))


@pytest.mark.parametrize("extra", ["", '; dcterms:date "2020-01-01"'])
def test_learned_ratings_of_sources_carry_over(write_trig, tmp_path, extra):
    rng, accuracies = random.Random(0), {"a": 0.95, "b": 0.9, "c": 0.85, "d": 0.4}
    lines = [":bornIn a owl:FunctionalProperty ."]
    for person in range(120):
        towns = rng.sample(range(50), 4)
        for source, accuracy in accuracies.items():
            town = towns[0] if rng.random() < accuracy else rng.choice(towns[1:])
            provenance = f"prov:wasDerivedFrom :{source} {extra}"
            lines.append(f":person{person} :bornIn :town{town} {{| {provenance} |}} .")
            # A graph lists only what is asserted, so these must not count as agreement.
            lines.append(f":person{person} :knows :{source}{person} {{| {provenance} |}} .")
    ratings = tmp_path / "ratings.ttl"
    run_cli("learn", write_trig("\n".join(lines)), "-o", ratings)
    other = write_trig(
        """:bornIn a owl:FunctionalProperty . :eve :bornIn :hull {| prov:wasDerivedFrom :a |} .
        :tom :knows :eve {| prov:wasDerivedFrom :d |} .""",
        "other.trig",
    )
    beliefs = [fact["belief"] for fact in read_json("facts", other, ratings)["facts"]]
    assert beliefs == pytest.approx([accuracies["a"], accuracies["d"]], abs=0.12)


def test_verified_facts_give_the_fraction_that_each_source_gets_right(write_trig):
    lines = [
        f":{source}{n} :knows :x {{| prov:wasDerivedFrom :{source} ; pb:verified {is_true} |}} ."
        for source, right_count in (("good", 90), ("poor", 40))
        for n, is_true in enumerate(["true"] * right_count + ["false"] * (100 - right_count))
    ]
    lines.append(""":a :knows :b {| prov:wasDerivedFrom :good |},
        :c {| prov:wasDerivedFrom :poor |}, :d {| :note "no source" |} .""")
    result = prov_belief.assess(prov_belief.load(write_trig("\n".join(lines))), learn=True)
    beliefs = [result.belief(f"a knows {name}") for name in "bcd"]
    assert beliefs == pytest.approx([0.9, 0.4, 0.5], abs=0.04)


def test_nothing_is_learned_from_facts_that_nobody_denies(write_trig, tmp_path):
    lines = (f":a{n} :knows :b {{| prov:wasDerivedFrom :x, :y |}} ." for n in range(50))
    path, ratings = write_trig("\n".join(lines)), tmp_path / "ratings.ttl"
    assert "from 50 of the facts" in run_cli("learn", path, "-o", ratings).stderr
    assert read_json("facts", path, ratings)["facts"] == read_json("facts", path)["facts"]


def test_notebook_shows_the_facts_with_their_labels_as_text(write_trig):
    path = write_trig(':a :b :c {| prov:wasDerivedFrom :x |} . :c rdfs:label "<b>bold</b>" .')
    html = prov_belief.facts(prov_belief.load(path))._repr_html_()
    assert "<td>&lt;b&gt;bold&lt;/b&gt;</td><td>0.9000</td>" in html


def test_learning_favours_the_precise_source_of_numeric_facts(write_trig):
    rng, lines = random.Random(0), [":height a owl:FunctionalProperty ."]
    for peak in range(40):
        height = rng.uniform(500, 900)
        for source, deviation in (("a", 1), ("b", 2), ("c", 3), ("d", 40)):
            value = round(rng.gauss(height, deviation), 1)
            lines.append(f":peak{peak} :height {value} {{| prov:wasDerivedFrom :{source} |}} .")
    for peak, value in (("low", 680), ("high", 720)):
        lines.append(f":{peak} :height {value} {{| prov:wasDerivedFrom :a |}} .")
        lines.append(f":{peak} :height 700 {{| prov:wasDerivedFrom :d |}} .")
    result = prov_belief.assess(prov_belief.load(write_trig("\n".join(lines))), learn=True)
    medians = [result.quantity(f"{peak} height").median for peak in ("low", "high")]
    assert medians == pytest.approx([680, 720], abs=2)


@pytest.mark.parametrize("through_store", [False, True])
def test_ratings_table_names_a_fact(through_store, tmp_path):
    table = tmp_path / "verified.csv"
    table.write_text(
        "claim,verified,prior\nAda Thorne born in York,yes,\n:tom :designed :viaduct,,0.1\n"
    )
    inputs = [EXAMPLE, table]
    if through_store:
        inputs = ["--store", tmp_path / "store"]
        for path in (EXAMPLE, table):
            run_cli("load", *inputs, path)
    beliefs = {fact["label"]: fact["belief"] for fact in read_json("facts", *inputs)["facts"]}
    assert (beliefs["Ada Thorne born in York"], beliefs["Ada Thorne born in Leeds"]) == (1, 0)
    assert beliefs["Tom Thorne designed Aire viaduct"] == pytest.approx(0.06 / (0.06 + 0.36))


@pytest.mark.parametrize("order", [None, 1, -1])
def test_reports_table_names_a_fact(order, tmp_path):
    table, ratings = tmp_path / "reports.csv", tmp_path / "ratings.ttl"
    table.write_text("source,claim,value\nArchive,Tom Thorne designed Aire viaduct,yes\n")
    ratings.write_text(f"{HEADER}<urn:prov-belief:source:archive> pb:accuracy 0.8 .")
    inputs = [EXAMPLE, table, ratings]
    if order:
        for path in (*inputs[:2][::order], ratings):
            run_cli("load", "--store", tmp_path / "store", path)
        inputs = ["--store", tmp_path / "store"]
    claims = read_json("assess", *inputs)["claims"]
    beliefs = [c["belief"] for c in claims if c["label"] == "Tom Thorne designed Aire viaduct"]
    assert beliefs == [pytest.approx(0.6 * 0.8 / (0.6 * 0.8 + 0.4 * 0.2))]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("Ada Thorne born in,Leeds", "Append the object"),
        ("Ada Thorne born in Leeds,Leeds", "is a yes/no claim"),
    ],
)
def test_report_on_a_fact_must_be_yes_or_no(row, message, tmp_path):
    (table := tmp_path / "reports.csv").write_text(f"source,claim,value\nArchive,{row}\n")
    assert message in run_cli("assess", EXAMPLE, table, status=1).stderr


def test_cluster_rejects_a_report_that_names_a_fact_by_its_terms(tmp_path):
    (table := tmp_path / "reports.csv").write_text("source,claim,value\nA,:ada :bornIn :york,no\n")
    with pytest.raises(prov_belief.ReadError, match="by its IRI, <urn:prov-belief:fact:"):
        assess_in_process([EXAMPLE, table])


def test_assess_suggests_learning_the_ratings_of_cited_sources(write_trig):
    lines = (f":e{n} :p :v {{| prov:wasDerivedFrom :a, :b, :c |}} ." for n in range(20))
    path = write_trig(":p a owl:FunctionalProperty . :c pb:accuracy 0.8 ." + "\n".join(lines))
    assert "ratings of 2 unrated sources" in run_cli("assess", path).stderr
