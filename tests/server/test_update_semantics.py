"""SPARQL Update on the server's executor and on the rdflib store, against expected datasets."""

import pyoxigraph as ox
import pytest
import rdflib

from prov_belief import ProvBeliefStore, UsageError
from prov_belief.formats import from_rdflib
from prov_belief.formats.rdf import from_oxigraph_quads
from prov_belief.server.jobs.updating import UpdateRequest, execute_update
from prov_belief.stores import LiveStore

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

EX = "http://example.org/"
PREFIXES = f"PREFIX : <{EX}> PREFIX xsd: <http://www.w3.org/2001/XMLSchema#> "
DEFAULT, G, H = ":a :p 1 . :c :p 3 .", ":g { :a :p 1, 4 }", ":h { :a :p 4 . :b :p 2 }"
DATA = f"{DEFAULT} {G} {H}"
TERMS = """:a :p <<( :s :p "x"@en )>>, <<( :s :p <<( :s :p 1 )>> )>>, "text"@ar--rtl,
    "DA39A3EE"^^xsd:hexBinary, "/+8="^^xsd:base64Binary"""


def parse_trig(text):
    return set(from_oxigraph_quads(ox.parse(PREFIXES + text, ox.RdfFormat.TRIG)))


def update_on_server(trig, update, using=(), using_named=()):
    store = LiveStore()
    store.add(parse_trig(trig))
    with store.transaction():
        execute_update(store, UpdateRequest(PREFIXES + update, using, using_named))
    return set(store.dump_quads(with_results=False))


def update_on_rdflib_store(trig, update):
    store = ProvBeliefStore()
    store.live.add(parse_trig(trig))
    rdflib.Dataset(store, default_union=True).update(PREFIXES + update)
    return set(store.live.dump_quads(with_results=False))


@pytest.fixture(params=[update_on_server, update_on_rdflib_store])
def apply_update(request):
    return request.param


@pytest.mark.parametrize(
    ("update", "expected"),
    [
        # USING selects what the pattern reads, never what the template writes.
        ("DELETE { GRAPH ?g { ?s ?p ?o } } USING :g WHERE { GRAPH ?g { ?s ?p ?o } }", DATA),
        ("DELETE { GRAPH :h { ?s ?p ?o } } USING :g WHERE { GRAPH :h { ?s ?p ?o } }", DATA),
        ("DELETE { ?s ?p ?o } USING :g WHERE { ?s ?p ?o }", f":c :p 3 . {G} {H}"),
        ("DELETE { ?s ?p ?o } USING NAMED :g WHERE { ?s ?p ?o }", DATA),
        ("DELETE { ?s ?p ?o } USING :missing WHERE { ?s ?p ?o }", DATA),
        (
            "DELETE { GRAPH ?g { ?s ?p ?o } } USING NAMED :g WHERE { GRAPH ?g { ?s ?p ?o } }",
            f"{DEFAULT} {H}",
        ),
        (
            "DELETE { GRAPH ?g { ?s ?p ?o } } USING :g USING NAMED :h"
            " WHERE { ?s ?p ?o GRAPH ?g { ?s ?p ?o } }",
            f"{DEFAULT} {G} :h {{ :b :p 2 }}",
        ),
        (
            "WITH :h DELETE { ?s ?p ?o } USING :g WHERE { ?s ?p ?o }",
            f"{DEFAULT} {G} :h {{ :b :p 2 }}",
        ),
        ("WITH :h DELETE { ?s ?p ?o } USING NAMED :g WHERE { ?s ?p ?o }", DATA),
        (
            "WITH :h DELETE { ?s ?p ?o } WHERE { GRAPH :g { ?s ?p ?o } }",
            f"{DEFAULT} {G} :h {{ :b :p 2 }}",
        ),
        ("WITH :g DELETE { ?s ?p ?o } WHERE { ?s ?p ?o }", f"{DEFAULT} {H}"),
        # A merge of graphs has each triple once.
        (
            "INSERT { :n :n ?n } USING :g USING :h WHERE { SELECT (COUNT(*) AS ?n) { ?s :p ?o } }",
            f"{DATA} :n :n 3 .",
        ),
        (
            "INSERT { :n :n ?n } WHERE { SELECT (COUNT(*) AS ?n) { ?s :p ?o } }",
            f"{DATA} :n :n 4 .",
        ),
        (
            "INSERT { :n :n ?o } USING :g USING :h WHERE { :a :p 1 . :b :p ?o }",
            f"{DATA} :n :n 2 .",
        ),
        # A quad with an unbound or misplaced term is omitted.
        ("DELETE { GRAPH ?unbound { ?s ?p ?o } } WHERE { ?s ?p ?o }", DATA),
        ("INSERT { GRAPH ?unbound { :n :n 1 } ?o :n 1 . :n :n ?none } WHERE { ?s :p ?o }", DATA),
        ("INSERT { GRAPH ?o { :n :n 1 } } WHERE { ?s :p ?o }", DATA),
        ("CLEAR DEFAULT", f"{G} {H}"),
        ("DROP DEFAULT", f"{G} {H}"),
        ("DROP NAMED", DEFAULT),
        ("CLEAR SILENT GRAPH :g", f"{DEFAULT} {H}"),
        ("COPY GRAPH :g TO DEFAULT", f":a :p 1, 4 . {G} {H}"),
        ("MOVE DEFAULT TO GRAPH :g", f":g {{ {DEFAULT} }} {H}"),
        ("ADD :g TO :h", f"{DATA} :h {{ :a :p 1 }}"),
        ("MOVE :g TO :g", DATA),
        ("COPY SILENT :missing TO :g", DATA),
        (
            f"delete{{?s?p?o}}using<{EX}g>where{{?s?p?o FILTER(?o<2)}}#}};\n;",
            f":c :p 3 . {G} {H}",
        ),
    ],
)
def test_update_changes_only_the_graphs_it_names(apply_update, update, expected):
    assert apply_update(DATA, update) == parse_trig(expected)


@pytest.mark.parametrize("verb", ["ADD", "COPY", "MOVE"])
def test_transfer_from_missing_graph_is_rejected(apply_update, verb):
    with pytest.raises(UsageError, match=f"<{EX}missing> of {verb} does not exist"):
        apply_update(DATA, f"{verb} :missing TO :g")


def test_template_creates_one_blank_node_per_distinct_solution(apply_update):
    quads = apply_update(DATA, "INSERT { [] :value ?o } WHERE { :a :p ?o }")
    assert len({s for s, *_ in quads if s.startswith("_:")}) == 2


@pytest.mark.parametrize(
    ("update", "expected"),
    [
        ("MOVE :g TO :h", f":h {{ {TERMS} }}"),
        ("INSERT { ?s ?p ?o } WHERE { GRAPH :g { ?s ?p ?o } }", f"{TERMS} . :g {{ {TERMS} }}"),
        ("DELETE WHERE { GRAPH :g { :a :p ?o } }", ""),
    ],
)
def test_triple_terms_and_binary_literals_survive_updates(apply_update, update, expected):
    assert apply_update(f":g {{ {TERMS} }}", update) == parse_trig(expected)


@pytest.mark.parametrize(
    ("update", "expected"),
    [
        (f"INSERT DATA {{ {TERMS} }}", f":r :q <<( :s :p 1 )>> . {TERMS} ."),
        ("DELETE DATA { :r :q <<( :s :p 1 )>> }", ""),
        (
            "DELETE { :r :q <<( ?s :p ?o )>> } INSERT { :r :q <<( ?s :z ?o )>> }"
            " WHERE { :r :q <<( ?s :p ?o )>> }",
            ":r :q <<( :s :z 1 )>> .",
        ),
        (
            "INSERT DATA { GRAPH :g { :s :p 1 ~ :t {| :q 2 |} } }",
            ":r :q <<( :s :p 1 )>> . :g { :s :p 1 ~ :t {| :q 2 |} }",
        ),
    ],
)
def test_server_accepts_triple_term_syntax(update, expected):
    assert update_on_server(":r :q <<( :s :p 1 )>> .", update) == parse_trig(expected)


@pytest.mark.parametrize(
    ("update", "using", "using_named", "expected"),
    [
        ("DELETE WHERE { ?s :p ?o }", "g", "", f":c :p 3 . {G} {H}"),
        ("DELETE { ?s :p ?o } WHERE { ?s :p ?o }", "h", "", DATA),
        ("DELETE DATA { :a :p 1 }", "h", "", f":c :p 3 . {G} {H}"),
        ("DELETE WHERE { GRAPH ?g { ?s :p ?o } }", "g", "", DATA),
        ("DELETE WHERE { GRAPH ?g { ?s :p ?o } }", "", "g", f"{DEFAULT} {H}"),
        ("INSERT { :n :n ?o } WHERE { :a :p 1 . :b :p ?o }", "gh", "", f"{DATA} :n :n 2 ."),
    ],
)
def test_protocol_parameters_act_as_using_clauses(update, using, using_named, expected):
    iris = ([EX + name for name in names] for names in (using, using_named))
    assert update_on_server(DATA, update, *iris) == parse_trig(expected)


@pytest.mark.parametrize(
    ("update", "message"),
    [
        ("DELETE { ?s ?p ?o } WHERE { ?s ?p ?o } LIMIT 1", "not valid"),
        ("\nDELETE { ?s ?p ?o } WHERE { ?s ?p ?o", 'column 27: this "{" is not closed'),
        ("INSERT DATA {\n :a :b :c\n :d :e :f }", 'line 2, column 10: expected "." after :c'),
        ("\nDELETE WHERE { ?s ?p ?o } CLEAR ALL", 'column 26: expected ";" after "}"'),
        ("\nINSERT DATA { x:a :b :c }", 'column 15: the prefix "x:" is not declared'),
        ("\nINSRT DATA { :a :b :c }", "column 1: expected INSERT, DELETE"),
        ("DELETE { ?s ?p ?o } WHERE { ?s ?p }", "line 1"),
        ("DROP ALL }", "not valid"),
        ("CREATE ALL", "not valid"),
        ("WITH :g WHERE { }", "not valid"),
        ("CLEAR GRAPH 'g'", "not valid"),
        ("DELETE { [] ?p ?o } WHERE { ?s ?p ?o }", "blank node"),
    ],
)
def test_server_rejects_malformed_update(update, message):
    with pytest.raises(UsageError, match=message):
        update_on_server(DATA, update)


@pytest.mark.parametrize("bindings", [None, {"unused": rdflib.URIRef(EX)}])
def test_triple_terms_and_binary_literals_survive_reads_and_queries(bindings):
    expected = parse_trig(f"{TERMS} .")
    store = ProvBeliefStore()
    store.live.add(expected)
    graph = rdflib.Dataset(store).default_graph
    # Bindings select rdflib's engine instead of Oxigraph's.
    constructed = graph.query("CONSTRUCT WHERE { ?s ?p ?o }", initBindings=bindings).graph
    for triples in (graph, constructed):
        assert {(*map(from_rdflib, triple), "") for triple in triples} == expected
