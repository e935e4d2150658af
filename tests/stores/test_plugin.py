import pickle
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime

import pytest
from rdflib import PROV, RDF, XSD, BNode, Dataset, Graph, Literal, URIRef, Variable
from rdflib.plugins.sparql import prepareQuery, prepareUpdate
from rdflib.plugins.sparql.operators import register_custom_function, unregister_custom_function
from rdflib.store import TripleAddedEvent

import prov_belief
from prov_belief import PB, ProvBeliefStore, UsageError
from tests.stores.support import EX, ONE_REPORT, TURTLE, TWO_REPORTS, get_belief

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
NAMES = {"": EX, "pb": PB, "prov": PROV}


def test_plugin_imports_no_heavy_library_and_changes_no_rdflib_setting():
    script = """
import sys, rdflib, rdflib.plugins.sparql as sparql
state = lambda: (rdflib.NORMALIZE_LITERALS, sparql.SPARQL_LOAD_GRAPHS, dict(sparql.CUSTOM_EVALS))
before = state()
graph = rdflib.Graph(store="ProvBelief")
graph.update("INSERT DATA { <urn:r> <https://w3id.org/prov-belief#asserts> <urn:c> }")
(row,) = graph.query("SELECT ?p { <urn:c> <https://w3id.org/prov-belief#belief> ?p }")
print(row.p)
print(before == state(), {"pgmpy", "numba"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "0.9\nTrue set()\n"


@pytest.mark.parametrize("kind", [Graph, Dataset])
def test_every_way_of_reading_is_current(store, kind):
    graph = kind(store)
    assert len(graph) == 0
    graph.parse(data=TURTLE + ":r pb:asserts :c .")
    assert get_belief(graph) == ONE_REPORT
    graph.add((EX.s, PB.asserts, EX.c))
    assert (
        get_belief(
            Dataset(default_union=True).parse(data=graph.serialize(format="trig"), format="trig")
        )
        == TWO_REPORTS
    )
    graph.set((EX.s, PROV.wasDerivedFrom, EX.r))
    assert [float(p) for (p,) in graph.query("SELECT ?p { :c pb:belief ?p }", initNs=NAMES)] == [
        0.9
    ]
    graph.remove((None, None, None))
    assert len(graph) == 0


def test_graph_with_no_name_is_the_default_graph_and_other_blank_graphs_are_not(store):
    Graph(store).add((EX.r, PB.asserts, EX.c))
    dataset = Dataset(store)
    dataset.graph(BNode()).add((EX.s, PB.asserts, EX.c))
    dataset.parse(data=f"<{EX.t}> <{EX.p}> <{EX.c}> _:g .", format="nquads")
    dataset.parse(data=TURTLE + "_:g { :u :p :c }", format="trig")
    assert set(Graph(store).subjects(None, EX.c)) == {EX.r}
    assert len(list(dataset.graphs())) == 4
    assert get_belief(Graph(store)) == get_belief(dataset) == TWO_REPORTS


@pytest.mark.parametrize(
    "format", ["turtle", "trig", "n3", "nt", "nquads", "json-ld", "xml", "hext"]
)
@pytest.mark.parametrize("kind", [Graph, Dataset])
def test_parsing_adds_to_what_is_there(kind, format):
    graph, other = kind("ProvBelief"), Dataset()
    graph.add((EX.r, PB.asserts, EX.c))
    other.add((EX.s, PB.asserts, EX.c))
    graph.parse(data=other.serialize(format=format), format=format)
    assert get_belief(graph) == TWO_REPORTS
    assert set(graph.subjects(PB.asserts)) == {EX.r, EX.s}


def test_results_are_never_taken_as_data(store):
    earlier = Graph().parse(data=TURTLE + ":r pb:asserts :c .")
    prov_belief.assess(earlier)
    dataset = Dataset(store)
    dataset.graph(EX.g).parse(data=earlier.serialize())
    dataset.add((EX.s, PB.asserts, EX.c))
    assert prov_belief.assess(dataset).belief(EX.c) == TWO_REPORTS
    dataset.remove((None, PB.belief, None))
    assert [float(p) for _, _, p, _ in dataset.quads((EX.c, PB.belief, None))] == [TWO_REPORTS]
    assert len(list(dataset.quads((None, RDF.type, PROV.Activity)))) == 1
    assert len(list(dataset.quads((None, PROV.endedAtTime, None)))) == 1
    assert set(dataset.graph(EX.g)) == {(EX.r, PB.asserts, EX.c)}


def test_write_recomputes_only_the_affected_components_and_only_on_read():
    inner = Graph()
    graph = Graph(ProvBeliefStore(store=inner))
    for n in range(300):
        graph.add((EX[f"r{n}"], PB.asserts, EX[f"c{n}"]))
        graph.add((EX[f"r{n}"], PROV.wasAttributedTo, EX.clinic if n else EX.laboratory))
    graph.add((EX.clinic, PB.accuracy, Literal(0.8)))
    assert (EX.r1, PB.asserts, EX.c1) in graph
    assert get_belief(inner, EX.c1) is None
    assert get_belief(graph, EX.c1) == 0.8
    maintainer = graph.store.live._get_coordinator().results
    maintainer.assessed_node_count = 0
    graph.set((EX.clinic, PB.accuracy, Literal(0.8)))
    graph.add((EX.clinic, EX.address, Literal("Quay Street")))
    assert (get_belief(graph, EX.c1), maintainer.assessed_node_count) == (0.8, 0)
    graph.add((EX.laboratory, PB.accuracy, Literal(0.7)))
    graph += [(EX.new, PB.denies, EX.c2), (EX.new, PROV.wasAttributedTo, EX.clinic)]
    assert (get_belief(graph, EX.c0), get_belief(graph, EX.c2)) == (0.7, 0.5)
    # The laboratory, two claims and their three reports.
    assert maintainer.assessed_node_count == 6


def test_invalid_annotation_withholds_only_what_it_touches(store):
    graph = Graph(store).parse(
        data=TURTLE + ":r pb:asserts :c ; prov:wasAttributedTo :g . :s pb:asserts :d ."
    )
    assert get_belief(graph) == ONE_REPORT
    graph.add((EX.g, PB.trust, Literal(7)))
    assert (get_belief(graph), get_belief(graph, EX.d)) == (None, ONE_REPORT)
    (problem,) = store.problems()
    assert (problem.kind, problem.nodes) == ("invalid-value", (str(EX.g),))
    assert list(graph.objects(None, PB.problem)) == [Literal(problem.message)]
    graph.set((EX.g, PB.trust, Literal(1)))
    assert (
        get_belief(graph),
        store.problems(),
        graph.value(predicate=PB.problem, object=Literal(problem.message)),
    ) == (ONE_REPORT, [], None)


def test_problem_between_two_plans_lasts_as_long_as_any_step_has_both(store):
    steps = "".join(
        f":e{n} prov:wasGeneratedBy :a{n} . :a{n} prov:used :i{n} ; prov:hadPlan :any, :all ."
        for n in (1, 2)
    )
    rules = ":any pb:combine pb:Any . :all pb:combine pb:All ."
    graph = Graph(store).parse(data=TURTLE + steps + rules)
    counts = [len(store.problems())]
    for activity in (EX.a1, EX.a2):
        graph.remove((activity, PROV.hadPlan, EX.all))
        counts.append(len(store.problems()))
    assert counts == [1, 1, 0]


@pytest.mark.parametrize(
    "value",
    [
        Literal(1.0),
        Literal(0.1 + 0.2),
        Literal(0.012345678901234),
        Literal(1e-300),
        Literal(10**30),
        Literal(datetime(2020, 1, 2, 3, 4, 5, 600000, tzinfo=UTC)),
        Literal("2020-01-01T00:00:00.123456789Z", datatype=XSD.dateTime, normalize=False),
        Literal("0.0012345678901234567891", datatype=XSD.decimal),
        Literal('tab\t "quote" \\u0041 \x7f\x00\n\U0001f600', lang="en"),
        Literal("many", datatype=XSD.integer),
        BNode("not a label"),
    ],
    ids=ascii,
)
def test_term_round_trips(store, value):
    graph = Graph(store).add((EX.a, EX.p, value))
    assert list(graph) == [(EX.a, EX.p, value)]
    assert list(graph.query("SELECT ?o { ?s ?p ?o }")) == [(value,)]
    assert len(graph.remove((None, None, value))) == 0


@pytest.mark.parametrize(
    ("original", "stored"),
    [
        (("0.90", XSD.decimal), ("0.9", XSD.decimal)),
        (("007", XSD.int), ("7", XSD.integer)),
        (("0.5", XSD.float), ("0.5", XSD.float)),
        (("0.123456789012", XSD.float), ("0.123456789012", XSD.double)),
        (("text", XSD.string), ("text", None)),
    ],
)
def test_literal_is_normalized_but_keeps_its_value(original, stored):
    value = Literal(original[0], datatype=original[1], normalize=False)
    graph = Graph("ProvBelief").add((EX.a, EX.p, value))
    (actual,) = graph.objects()
    assert (str(actual), actual.datatype) == stored
    assert actual.toPython() == value.toPython()
    assert (EX.a, EX.p, value) in graph


@pytest.mark.parametrize(
    "triple",
    [
        (Literal(1), EX.p, EX.o),
        (EX.s, BNode(), EX.o),
        (EX.s, EX.p, Variable("x")),
        (EX.s, EX.p, Literal("\ud800")),
    ],
)
def test_invalid_triple_rejects_its_whole_batch(store, triple):
    graph = Graph(store)
    with pytest.raises(UsageError, match="not a valid RDF triple"):
        graph += [(EX.r, PB.asserts, EX.c), triple]
    assert (len(graph), triple in graph) == (0, False)


def test_subscribers_receive_addition_events(store):
    received = []
    store.dispatcher.subscribe(TripleAddedEvent, lambda event: received.append(event.triple))
    graph = Graph(store).add((EX.r, PB.asserts, EX.c))
    graph += [(EX.s, PB.asserts, EX.c)]
    graph.remove((EX.s, None, None))
    assert [triple[0] for triple in received] == [EX.r, EX.s]


@pytest.mark.parametrize("engine", ["Memory", "SimpleMemory", "Oxigraph"])
def test_wrapped_graph_receives_beliefs(engine):
    user_graph = Graph(engine).add((EX.r, PB.asserts, EX.c)).add((EX.c, PB.belief, Literal(0.1)))
    live = Graph(ProvBeliefStore(store=user_graph.store if engine == "Memory" else user_graph))
    assert get_belief(live) == ONE_REPORT
    live.add((EX.s, PB.asserts, EX.c))
    assert get_belief(live) == get_belief(user_graph) == TWO_REPORTS


@pytest.mark.parametrize("engine", ["Memory", "Oxigraph"])
def test_write_that_bypasses_the_wrapper_is_detected(engine):
    user_graph = Graph(engine).add((EX.r, PB.asserts, EX.c))
    live = Graph(ProvBeliefStore(store=user_graph))
    assert get_belief(live) == ONE_REPORT
    user_graph.add((EX.s, PB.asserts, EX.c))
    live.add((EX.t, PB.asserts, EX.d))
    assert get_belief(live) == TWO_REPORTS
    user_graph.remove((EX.r, None, None))
    assert get_belief(live) == ONE_REPORT
    # The wrapper's own writes of results are not taken for a bypass.
    with live.store.live.lock_backend() as backend:
        assert not backend.was_bypassed()


def test_wrapped_graph_can_still_be_pickled():
    user_graph = Graph().add((EX.r, PB.asserts, EX.c))
    ProvBeliefStore(store=user_graph)
    copy = pickle.loads(pickle.dumps(user_graph)).add((EX.s, PB.asserts, EX.c))
    assert (len(user_graph), len(copy)) == (1, 2)


@pytest.mark.parametrize("is_on_disk", [False, True])
def test_named_graph_that_makes_the_store_shows_beliefs(is_on_disk, tmp_path):
    graph, plain = Graph("ProvBelief", identifier=EX.g), Graph()
    if is_on_disk:
        graph.open(str(tmp_path), create=True)
    for item in (graph, plain):
        item.add((EX.r, PB.asserts, EX.c))
    prov_belief.assess(plain)
    Graph(graph.store).add((EX.other, EX.p, EX.o))
    assert len(graph) == len(set(graph)) == len(plain)
    assert get_belief(graph if is_on_disk else pickle.loads(pickle.dumps(graph))) == ONE_REPORT
    graph.add((EX.s, PB.asserts, EX.c))
    actual = graph.query("SELECT ?p { :s pb:asserts/pb:belief ?p }", initNs=NAMES)
    assert [float(p) for (p,) in actual] == [TWO_REPORTS]
    assert [quad[3] for quad in Dataset(graph.store).quads((EX.s, PB.asserts, None))] == [EX.g]
    graph.close()


def test_invalid_iri_in_a_wrapped_graph_can_be_removed():
    user_graph = Graph().add((URIRef("http://example.org/a b"), PB.asserts, EX.c))
    live = Graph(ProvBeliefStore(store=user_graph))
    assert get_belief(live) == ONE_REPORT
    live.remove((URIRef("http://example.org/a b"), None, None))
    assert len(live) == len(user_graph) == 0


DATA = (
    TURTLE
    + """
:a :p 1, 2 ; :q :b . :b :p 3 .
:g { :a :p 1 . :c :p 4 ; :q [ :p 5 ] }
:h { :d :p 6 }
"""
)
QUERIES = [
    "SELECT ?s (SUM(?n) AS ?total) { ?s :p ?n FILTER isIRI(?s) } GROUP BY ?s",
    "SELECT ?s ?n { ?s :p 1 OPTIONAL { ?s :missing ?n } }",
    "SELECT ?g (COUNT(*) AS ?n) { GRAPH ?g { ?s :p ?o } } GROUP BY ?g",
    "SELECT ?s FROM :h { ?s :p ?o }",
    "SELECT ?n { ?s :q/:p ?n }",
    "ASK { :c :p 4 }",
    "CONSTRUCT { ?s :r ?n } { ?s :p ?n FILTER isIRI(?s) }",
]


@pytest.mark.parametrize("union", [False, True])
def test_queries_answer_as_on_rdflibs_own_store(store, union):
    ours, theirs = (
        Dataset(item, default_union=union).parse(data=DATA, format="trig")
        for item in (store, "Memory")
    )
    for _ in ("with a triple in two graphs", "without"):
        for text in QUERIES:
            for query in (text, prepareQuery(text, NAMES)):
                for bindings in ({}, {"s": EX.a}):
                    actual, expected = (
                        sorted(map(str, item.query(query, initNs=NAMES, initBindings=bindings)))
                        for item in (ours, theirs)
                    )
                    assert actual == expected, text
        assert list(ours.graph(EX.h).query("SELECT ?s { ?s ?p ?o }")) == [(EX.d,)]
        for item in (ours, theirs):
            item.remove((EX.a, EX.p, None, EX.g))


def test_function_registered_with_rdflib_works():
    graph = Graph("ProvBelief").add((EX.r, PB.asserts, EX.c))
    register_custom_function(EX.twice, lambda p: Literal(2 * p.toPython()))
    try:
        ((twice,),) = graph.query("SELECT (:twice(?p) AS ?q) { :c pb:belief ?p }", initNs=NAMES)
    finally:
        unregister_custom_function(EX.twice)
    assert float(twice) == 1.8


@pytest.mark.parametrize(
    ("update", "expected"),
    [
        (
            "INSERT DATA { :a :p 2 . GRAPH :h { :a :p 3 } }",
            ":a :p 1, 2 . :g { :a :p 1 } :h { :a :p 3 }",
        ),
        ("DELETE DATA { :a :p 1 }", ":g { :a :p 1 }"),
        ("DELETE WHERE { GRAPH ?g { ?s ?p ?o } }", ":a :p 1 ."),
        (
            "INSERT DATA { :a :p 2 } ; "
            "DELETE { :a :p ?n } INSERT { :a :p ?m } WHERE { :a :p ?n BIND(3 - ?n AS ?m) }",
            ":a :p 1, 2 . :g { :a :p 1 }",
        ),
        (
            "WITH :g DELETE { ?s :p ?n } INSERT { ?s :q ?n } WHERE { ?s :p ?n }",
            ":a :p 1 . :g { :a :q 1 }",
        ),
        (
            "CLEAR DEFAULT ; INSERT { ?s :q ?n } USING :g WHERE { ?s :p ?n }",
            ":a :q 1 . :g { :a :p 1 }",
        ),
        ("CREATE GRAPH :h ; MOVE :g TO :h", ":a :p 1 . :h { :a :p 1 }"),
        ("DELETE WHERE { ?s :p ?o GRAPH :g { ?s :p ?o } }", ""),
        ("DROP ALL", ""),
    ],
)
def test_update_gives_the_expected_dataset(store, update, expected):
    dataset = Dataset(store).parse(data=TURTLE + ":a :p 1 . :g { :a :p 1 }", format="trig")
    dataset.update(update, initNs=NAMES)
    assert set(dataset) == set(Dataset().parse(data=TURTLE + expected, format="trig"))


def test_update_reads_current_beliefs_and_makes_its_own_blank_nodes(store):
    graph = Graph(store)
    report = prepareUpdate("INSERT DATA { _:r pb:asserts :c }", NAMES)
    graph.update(report)
    graph.update(report)
    graph.update(
        "INSERT { ?c a :Alert } WHERE { ?c pb:belief ?p FILTER(?p > 0.95) }",
        initNs=NAMES,
        initBindings={"c": EX.c},
    )
    assert list(graph.subjects(RDF.type, EX.Alert)) == [EX.c]


def test_nothing_is_fetched_and_a_failed_update_writes_nothing(store, tmp_path):
    file = tmp_path / "data.ttl"
    file.write_text(TURTLE + ":a :p 1 .")
    dataset, url = Dataset(store), file.as_uri()
    for refused in (
        f"LOAD <{url}>",
        f"INSERT {{ ?s ?p 1 }} WHERE {{ SERVICE <{url}> {{ ?s ?p 1 }} }}",
    ):
        with pytest.raises(UsageError, match="refused"):
            dataset.update(f"INSERT DATA {{ <{EX.a}> <{EX.p}> 1 }} ; {refused}")
    dataset.update(f"INSERT {{ ?s ?p ?o }} USING <{url}> WHERE {{ ?s ?p ?o }}")
    with pytest.raises(UsageError, match="SERVICE"):
        dataset.query(f"SELECT * {{ SERVICE <{url}> {{ ?s ?p ?o }} }}")
    with pytest.raises(UsageError, match="FROM"):
        dataset.query(f"SELECT * FROM <{url}> {{ ?s ?p ?o }}", initBindings={"s": EX.a})
    assert len(dataset) == 0


def test_memory_backend_compacts_after_many_removals():
    dataset = Dataset("ProvBelief")
    dataset.graph(EX.empty)
    dataset.add((EX.r, PB.asserts, EX.c))
    scratch = dataset.graph(EX.scratch)
    scratch += ((EX.a, EX.p, EX[f"n{n}"]) for n in range(20_001))
    with dataset.store.live.lock_backend() as backend:
        first = backend.engine
    dataset.remove_graph(scratch)
    assert get_belief(dataset) == ONE_REPORT
    assert backend.engine is not first
    assert {graph.identifier for graph in dataset.graphs()} == {
        EX.empty,
        dataset.default_graph.identifier,
    }


@pytest.mark.parametrize("kind", [Graph, Dataset])
def test_store_in_memory_can_be_pickled_and_one_on_disk_says_why_not(kind, tmp_path):
    graph = kind("ProvBelief").add((EX.r, PB.asserts, EX.c))
    copy = pickle.loads(pickle.dumps(graph)).add((EX.s, PB.asserts, EX.c))
    assert (get_belief(graph), get_belief(copy)) == (ONE_REPORT, TWO_REPORTS)
    with (
        closing(kind(ProvBeliefStore(tmp_path))) as on_disk,
        pytest.raises(UsageError, match="Only"),
    ):
        pickle.dumps(on_disk)


def test_our_prefixes_need_no_declaration_whichever_engine_answers(store):
    graph = Graph(store)
    graph.update(f"INSERT DATA {{ <{EX.r}> pb:asserts <{EX.c}> }}")
    assert graph.query("ASK { ?c pb:belief 0.9e0 }")
    assert graph.query("ASK { ?c pb:belief 0.9e0 }", initBindings={"c": EX.c})


def test_wrapped_store_that_normalizes_numbers_keeps_an_unchanged_result():
    graph = Graph(ProvBeliefStore(store=Graph("Oxigraph")))
    graph.parse(data=TURTLE + ":r pb:asserts :c ; pb:accuracy 1 .")
    assert get_belief(graph) == 1
    assert get_belief(graph.add((EX.s, PB.asserts, EX.c))) == 1
    assert graph.value(graph.value(None, RDF.type, PB.Assessment), PROV.endedAtTime)
