"""Updates and posted documents are atomic, and visible to every later read."""

import gzip
import io
import json
from concurrent.futures import ThreadPoolExecutor

import openpyxl
import pyoxigraph as ox
import pytest
import rdflib
import SPARQLWrapper
from rdflib.plugins.stores.sparqlstore import SPARQLUpdateStore

from prov_belief import PB
from prov_belief.formats import FORMATS, read, write
from prov_belief.server.jobs.publishing import MAX_REPLAYED_WRITES
from tests.server.serving import EX, FLOOD, PREFIXES, TOKEN, build_report, start_server
from tests.stores.support import make_event

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

ANN, BOB = build_report("ann"), build_report("bob")
FLOOD_NODE = rdflib.URIRef(f"{EX}flood")


def approximate_odds(server):
    belief = server.get_belief()
    return pytest.approx(belief / (1 - belief))


def test_beliefs_follow_updates(flood):
    for update, expected in (
        (f"INSERT DATA {{ {ANN} }}", 4),
        (f"INSERT DATA {{ GRAPH :news {{ {BOB} }} }}", 16),
        (
            "DELETE { ?r pb:asserts ?c } INSERT { ?r pb:denies ?c } WHERE { ?r pb:asserts ?c }",
            1 / 16,
        ),
        ("DELETE WHERE { :annSays ?p ?o }", 1 / 4),
        ("DELETE DATA { :flood pb:prior 0.50 } ; INSERT DATA { :flood pb:prior 0.8 } ;", 1),
    ):
        assert flood.update(update).status_code == 204
        assert approximate_odds(flood) == expected
        explained = flood.http.get("explain?claim=Flood").json()["belief"]
        assert explained == pytest.approx(expected / (1 + expected))


def test_an_operation_sees_the_beliefs_that_earlier_ones_made(flood):
    flood.update(
        f"INSERT DATA {{ {ANN} }} ; INSERT {{ :log :saw ?b }} WHERE {{ :flood pb:belief ?b }}"
    )
    assert flood.ask(":log :saw 0.8e0")


def test_a_triple_stays_while_any_graph_has_it(flood):
    flood.update(f"INSERT DATA {{ GRAPH :a {{ {ANN} }} GRAPH :b {{ {ANN} }} }}")
    for update, reports in (
        ("", 1),
        ("DROP GRAPH :a", 1),
        ("MOVE :b TO :c", 1),
        ("CLEAR NAMED", 0),
    ):
        flood.update(update).raise_for_status()
        assert len(flood.select_rows("SELECT ?r { ?r pb:asserts :flood }")) == reports
        assert approximate_odds(flood) == 4**reports


@pytest.mark.parametrize(
    ("update", "remaining_graphs"),
    [
        ("DELETE DATA { :x :p 1 }", []),
        ("DELETE WHERE { :x :p ?n }", []),
        ("DELETE DATA { GRAPH :a { :x :p 1 } }", ["b"]),
        ("WITH :a DELETE { :x :p ?n } WHERE { :x :p ?n }", ["b"]),
        ("CLEAR DEFAULT", ["a", "b"]),
        ("DROP DEFAULT", ["a", "b"]),
        ("MOVE :a TO DEFAULT", ["b"]),
        ("MOVE DEFAULT TO :a", ["b"]),
    ],
)
def test_delete_removes_triple_from_the_named_scope(flood, update, remaining_graphs):
    flood.update("INSERT DATA { GRAPH :a { :x :p 1 } GRAPH :b { :x :p 1 } }")
    flood.update(update).raise_for_status()
    assert sorted(flood.select_rows("SELECT ?g { GRAPH ?g { :x :p 1 } }")) == [
        (EX + g,) for g in remaining_graphs
    ]
    assert flood.ask(":x :p 1") == bool(remaining_graphs)


def test_using_graph_uri_selects_the_default_graph(flood):
    flood.update("INSERT DATA { GRAPH :a { :x :p 1 } GRAPH :b { :x :p 2 } }")
    using = {"using-graph-uri": f"{EX}b"}
    flood.update("INSERT { :x :q ?n } WHERE { :x :p ?n }", **using).raise_for_status()
    assert flood.select_rows("SELECT ?n { :x :q ?n }") == [("2",)]
    assert (
        flood.update("WITH :a INSERT { :x :q ?n } WHERE { :x :p ?n }", **using).status_code == 400
    )


def test_using_named_graph_uri_confines_a_delete(flood):
    flood.update("INSERT DATA { GRAPH :a { :x :p 1 } GRAPH :b { :x :p 2 } }")
    using = {"using-named-graph-uri": f"{EX}b", "using-graph-uri": ""}
    flood.update("DELETE WHERE { GRAPH ?g { ?s ?p ?o } }", **using).raise_for_status()
    assert flood.select_rows("SELECT ?g { GRAPH ?g { ?s ?p ?o } }") == [(f"{EX}a",)]


def test_triple_terms_survive_documents_updates_and_queries(flood):
    flood.post_document(PREFIXES + ":g { :a :p :o {| :q 1 |} }", "application/trig")
    flood.update("MOVE :g TO :h").raise_for_status()
    assert flood.ask("GRAPH :h { << :a :p :o >> :q 1 }")
    for media_type in ("text/turtle", "application/n-triples", "application/rdf+xml"):
        response = flood.query("CONSTRUCT WHERE { ?s rdf:reifies ?o }", media_type)
        quads = ox.parse(response.content, ox.RdfFormat.from_media_type(media_type))
        expected = ox.Triple(*(ox.NamedNode(EX + name) for name in "apo"))
        # The second reifier is the fact's IRI, which has its results.
        assert [quad.object for quad in quads] == [expected, expected]
    response = flood.query("CONSTRUCT WHERE { ?s rdf:reifies ?o }", "application/ld+json")
    assert (response.status_code, "text/turtle" in response.text) == (406, True)
    flood.update("DELETE WHERE { ?s rdf:reifies ?o }").raise_for_status()
    assert not flood.ask("?s rdf:reifies ?o")


@pytest.mark.parametrize("form", ["INSERT DATA {{ {} }}", "INSERT {{ {} }} WHERE {{ }}"])
@pytest.mark.parametrize(
    ("data", "value"),
    [
        (':x :p "a\tb ; } # c"', "a\tb ; } # c"),
        (":x :p '''it's\n;{'''  # a comment ; with }\n", "it's\n;{"),
        (":x :p <http://example.org/a;b#c> .", f"{EX}a;b#c"),
        (r"same:x :p :a\;b", f"{EX}a;b"),
        (":x :p <near#by>", "http://example.org/base/near#by"),
        (":a :b :c GRAPH :g { :x :p 1 } .", "1"),
    ],
)
def test_data_arrives_as_written(flood, form, data, value):
    prologue = f"base <{EX}base/> prefix same: <../> "
    flood.update(prologue + form.format(data)).raise_for_status()
    assert flood.select_rows("SELECT ?o { :x :p ?o }") == [(value,)]


def test_blank_nodes_are_new_in_each_request(flood):
    for _ in range(2):
        flood.update("INSERT DATA { _:b :p 1 } ; INSERT DATA { _:b :q 1 }")
    assert len(flood.select_rows("SELECT ?b { ?b :p 1 ; :q 1 }")) == 2


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        ("INSERT DATA {\n:a :b }", "line 4"),
        ("INSERT DATA { nowhere:a :b :c }", "nowhere:"),
        ("INSERT DATA { <a> :b :c }", "relative"),
        ("INSERT DATA { ?a :b :c }", "?a"),
        ("DELETE DATA { _:a :b :c }", "blank node"),
        ("SELECT * { }", "not valid"),
    ],
)
def test_a_failed_update_leaves_nothing(flood, failure, message):
    before = flood.get_triples()
    # The second operation reads, so the store has already been shown the first.
    response = flood.update(f"INSERT DATA {{ {ANN} }} ; DELETE WHERE {{ :cy ?p ?o }} ; {failure}")
    assert response.status_code == 400
    assert message in response.text
    assert flood.get_triples() == before
    flood.update("").raise_for_status()
    assert flood.get_triples() == before


def test_writes_beyond_the_replay_limit_reach_all_replicas(flood):
    filler = " ".join(f":x :p {number} ." for number in range(MAX_REPLAYED_WRITES))
    flood.update(f"INSERT DATA {{ {ANN} {filler} }}").raise_for_status()
    flood.update(f"INSERT DATA {{ {BOB} }}").raise_for_status()
    with ThreadPoolExecutor(4) as clients:
        assert list(clients.map(lambda _: approximate_odds(flood), range(16))) == [16] * 16
    assert flood.select_rows("SELECT (COUNT(*) AS ?n) { :x :p ?o }") == [
        (str(MAX_REPLAYED_WRITES),)
    ]


def test_no_reader_is_behind_a_write_or_sees_half_of_one(flood):
    flood.update(f"INSERT DATA {{ {ANN} }}")
    acknowledged, last = [50], 75

    def read_until_last(_):
        while (min_percent := acknowledged[0]) < last:
            query = "SELECT ?prior ?belief { :flood pb:prior ?prior ; pb:belief ?belief }"
            ((prior, belief),) = [map(float, row) for row in flood.select_rows(query)]
            assert prior >= min_percent / 100
            assert belief == pytest.approx(4 * prior / (3 * prior + 1))

    with ThreadPoolExecutor(4) as clients:
        readers = clients.map(read_until_last, range(4))
        try:
            for percent in range(51, last):
                new = f"INSERT DATA {{ :flood pb:prior 0.{percent} }}"
                flood.update(f"DELETE WHERE {{ :flood pb:prior ?p }} ; {new}").raise_for_status()
                acknowledged[0] = percent
        finally:
            acknowledged[0] = last
        list(readers)


def test_rdflib_sparql_store_writes_a_batch(flood):
    store = SPARQLUpdateStore(flood.endpoint, flood.endpoint, autocommit=False, auth=("me", TOKEN))
    graph = rdflib.Graph(store, rdflib.URIRef(f"{EX}news"))
    for triple in rdflib.Graph().parse(data=PREFIXES + ANN + BOB):
        graph.add(triple)
    for number in range(200):
        graph.add((FLOOD_NODE, rdflib.RDF.value, rdflib.Literal(number)))
    graph.commit()
    assert (len(graph), approximate_odds(flood)) == (204, 16)
    graph.remove((rdflib.URIRef(f"{EX}annSays"), PB.asserts, None))
    graph.commit()
    assert approximate_odds(flood) == 4


def test_sparqlwrapper_writes(flood):
    client = SPARQLWrapper.SPARQLWrapper(flood.endpoint)
    client.setMethod(SPARQLWrapper.POST)
    client.setRequestMethod(SPARQLWrapper.POSTDIRECTLY)
    client.setCredentials("me", TOKEN)
    client.setQuery(f"{PREFIXES} INSERT DATA {{ {ANN} }}")
    client.query()
    assert approximate_odds(flood) == 4


@pytest.mark.parametrize("name", [name for name, format in FORMATS.items() if format.writable])
def test_document_is_accepted_in_each_format(flood, tmp_path, name):
    flood.update("DROP ALL")
    path = tmp_path / f"flood{FORMATS[name].extensions[0]}"
    write(read([io.BytesIO((PREFIXES + FLOOD + ANN).encode())]), path)
    assert flood.post_document(path.read_bytes()).raise_for_status().json()["problems"] == []
    assert approximate_odds(flood) == 4


def test_posted_table_resolves_names_in_the_store(flood):
    flood.update(f"INSERT DATA {{ {ANN} }}")
    flood.post_document(
        "node;trust\r\nann;0\r\n".encode("utf-8-sig"), "text/csv"
    ).raise_for_status()
    assert approximate_odds(flood) == 1
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for row in (("source", "claim", "value"), ("bob", "Flood", "yes")):
        book.active.append(row)
    book.save(stream)
    flood.post_document(stream.getvalue()).raise_for_status()
    assert approximate_odds(flood) == 4


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0)])
def test_event_logs_posted_in_pieces_equal_one_assessment(tmp_path, order):
    documents = [
        make_event(run, [source], "orders") + make_event(run + 1, ["orders"], summary, "sum")
        for run, source, summary in ((1, "bad", "monday"), (3, "good", "tuesday"))
    ]
    documents.append("node,accuracy\nbad,0.5\ngood,0.99\n")
    with start_server("--store", tmp_path / "store", "--writable") as server:
        for index in order:
            server.post_document(documents[index]).raise_for_status()
        # Two steps of accuracy 0.9 keep 0.8 ** 2 of the source's margin over 0.5.
        for summary, expected in (("monday", 0.5), ("tuesday", 0.5 + 0.49 * 0.8**2)):
            query = f'SELECT ?c {{ ?e pb:credibility ?c FILTER CONTAINS(STR(?e), "{summary}") }}'
            assert [float(value) for (value,) in server.select_rows(query)] == [
                pytest.approx(expected)
            ]
        assert not server.ask("?assessment pb:problem ?problem")


def test_tables_posted_in_pieces_accumulate_and_conflicts_are_rejected(tmp_path):
    with start_server("--store", tmp_path / "store", "--writable") as server:
        for table in (
            "source,claim,value,confidence\nClinic,outbreak,yes,0.6\n",
            "source,claim,value\nClinic,outbreak,yes\n",
            "node,accuracy\nClinic,0.8\n",
        ):
            server.post_document(table, "text/csv").raise_for_status()
        assert len(server.select_rows("SELECT ?r { ?r prov:wasAttributedTo ?source }")) == 2
        before = server.get_triples()
        assert server.post_document("node,accuracy\nClinic,0.7\n", "text/csv").status_code == 422
        server.update("").raise_for_status()
        assert server.get_triples() == before

        rating = "{ ?s pb:accuracy 0.8 }"
        server.update(f"DELETE {rating} INSERT {{ ?s pb:accuracy 0.7 }} WHERE {rating}")
        server.post_document("source,claim,value\nLab,outbreak,no\n", "text/csv").raise_for_status()
        assert server.select_rows("SELECT ?value { ?s pb:accuracy ?value }") == [("0.7",)]


def test_gzipped_document_sent_twice_counts_once(flood):
    text = f"{PREFIXES} [] prov:wasAttributedTo :ann ; pb:asserts :flood ; :from <here> ."
    packed = gzip.compress(text.encode())
    for _ in range(2):
        assert flood.post_document(packed).json() == {"triples": 3, "problems": [], "notes": []}
    ((place,),) = flood.select_rows("SELECT ?place { ?report :from ?place }")
    assert place.startswith("urn:x-prov-belief:path:")
    assert approximate_odds(flood) == 4


@pytest.mark.parametrize(
    ("content", "options", "status", "message"),
    [
        (f"{PREFIXES}{ANN} :a :b", {"name": "../feed.ttl"}, 400, "feed.ttl, line 3"),
        (
            "source,claim,value\nann,Flood,yes\n,Flood,no",
            {"media_type": "text/csv"},
            400,
            "csv, row 3",
        ),
        (ANN, {"format": "pdf"}, 415, "turtle"),
        (ANN, {"media_type": "multipart/form-data; boundary=x"}, 415, "itself"),
    ],
)
def test_a_bad_document_leaves_nothing(flood, content, options, status, message):
    before = flood.get_triples()
    response = flood.post_document(content, **options)
    assert response.status_code == status
    assert "/documents/" not in response.text
    assert message in response.text
    flood.update("").raise_for_status()
    assert flood.get_triples() == before


def test_validation_error_is_reported_and_suppresses_the_belief(flood):
    (problem,) = flood.post_document(f"{PREFIXES}{ANN} :ann pb:trust 7 .").json()["problems"]
    assert "trust" in problem
    assert not flood.ask(":flood pb:belief ?belief")
    assert flood.http.get("explain?claim=Flood").status_code == 422
    assert "1 problem in the data" in flood.http.get("").text
    flood.update("DELETE DATA { :ann pb:trust 7 }")
    assert "problem in the data" not in flood.http.get("").text


def test_opm_openlineage_and_ro_crate_are_accepted(flood):
    opm = """<opmGraph xmlns="http://openprovenance.org/model/v1.1.a">
        <artifacts><artifact id="a"/><artifact id="b"/></artifacts><causalDependencies>
        <wasDerivedFrom><effect ref="b"/><cause ref="a"/></wasDerivedFrom>
        </causalDependencies></opmGraph>"""
    event = {
        "eventType": "COMPLETE",
        "eventTime": "2024-01-01T00:00:00Z",
        "run": {"runId": "3f5e83fa-3480-44ff-99c5-ff943904e5e8"},
        "job": {"namespace": "etl", "name": "copy"},
        "inputs": [{"namespace": "db", "name": "a"}],
        "outputs": [{"namespace": "db", "name": "b"}],
    }
    crate = {
        "@context": "https://w3id.org/ro/crate/1.1/context",
        "@graph": [
            {"@id": "ro-crate-metadata.json", "about": {"@id": "./"}},
            {
                "@id": "#run",
                "@type": "CreateAction",
                "object": {"@id": "a"},
                "result": {"@id": "b"},
            },
        ],
    }
    for document in (opm, json.dumps(event), json.dumps(crate)):
        flood.update("DROP ALL")
        flood.post_document(document).raise_for_status()
        assert flood.ask('?entity pb:credibility ?c FILTER STRENDS(STR(?entity), "b")')


def test_an_empty_store_has_a_page(flood):
    flood.update("DROP ALL")
    assert "SPARQL query" in flood.http.get("").raise_for_status().text


def test_check_changes_the_integrity_of_a_lineage_that_shares_an_agent(flood):
    query = "SELECT ?value { :payments pb:integrity ?value }"
    flood.update("""INSERT DATA {
        :loader pb:faultRate 0.1 .
        :orders prov:wasAttributedTo :loader ; pb:faultRate 0 .
        :payments prov:wasAttributedTo :loader ; pb:faultRate 0 }""").raise_for_status()
    assert flood.select_rows(query) == [("0.9",)]
    flood.update("INSERT DATA { :test pb:checks :orders ; pb:passed false }").raise_for_status()
    assert flood.select_rows(query) == [("0",)]
    assert flood.ask(":loader pb:faultProbability ?p FILTER(?p = 1)")
