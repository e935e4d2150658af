"""What the store assumes of rdflib's internals, and the behaviour that rests on it."""

import ast
import inspect
import textwrap
from contextlib import suppress

import pytest
from rdflib import Dataset, Graph
from rdflib.plugins.stores.memory import Memory, SimpleMemory
from rdflib.store import Store

from prov_belief import PB, ProvBeliefStore
from prov_belief.stores.rdflib_adapter import (
    PATCHED_METHODS,
    get_default_context,
    get_write_counter,
)
from tests.stores.support import EX, ONE_REPORT, TURTLE, TWO_REPORTS, get_belief

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def list_statements(function):
    (definition,) = ast.parse(textwrap.dedent(inspect.getsource(function))).body
    return [ast.unparse(node) for node in definition.body[1:] if not isinstance(node, ast.Assert)]


def test_rdflib_compound_writes_are_the_calls_that_the_adapter_expects():
    assert list_statements(Graph.set) == [
        "subject, predicate, object_ = triple",
        "self.remove((subject, predicate, None))",
        "self.add((subject, predicate, object_))",
        "return self",
    ]
    assert list_statements(Graph.__isub__) == [
        "for triple in other:\n    self.remove(triple)",
        "return self",
    ]


def test_rdflib_constructs_a_store_without_arguments_in_graph_init():
    assert "plugin.get(store, Store)()" in inspect.getsource(Graph.__init__)
    assert Graph("ProvBelief", EX.g).store.identifier == EX.g


def test_rdflib_store_has_no_write_method_that_the_counter_misses():
    methods = {name for name, _ in inspect.getmembers(Store, inspect.isfunction) if name[0] != "_"}
    assert methods - set(PATCHED_METHODS) == {
        *("add_graph", "bind", "close", "commit", "contexts", "create", "destroy", "gc"),
        *("namespace", "namespaces", "open", "prefix", "query", "triples", "triples_choices"),
    }


def test_default_context_is_the_default_graph():
    dataset = Dataset()
    assert get_default_context(dataset) is dataset.default_graph


@pytest.mark.parametrize("store_class", [Memory, SimpleMemory])
def test_write_counter_increases_with_each_write(store_class):
    graph, triple = Graph(store_class()), (EX.a, EX.p, EX.b)
    counter = get_write_counter(graph.store)
    assert get_write_counter(graph.store) is counter
    for write, argument in (
        (graph.add, triple),
        (graph.set, (EX.a, EX.p, EX.c)),
        (graph.remove, (None, None, None)),
        (graph.__iadd__, [triple]),
    ):
        previous_count = counter.count
        write(argument)
        assert counter.count > previous_count


def test_wrapped_memory_store_is_not_patched():
    memory = Memory()
    attributes = set(vars(memory))
    ProvBeliefStore(store=memory)
    assert set(vars(memory)) == attributes


@pytest.mark.parametrize(
    ("format", "data"),
    [
        ("turtle", TURTLE + ":s pb:asserts :c . :s oops ."),
        ("trig", TURTLE + ":g { :s pb:asserts :c } :s oops ."),
        ("nt", f"<{EX.s}> <{PB.asserts}> <{EX.c}> .\noops\n"),
        ("nquads", f"<{EX.s}> <{PB.asserts}> <{EX.c}> <{EX.g}> .\noops\n"),
        (
            "xml",
            '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" '
            f'xmlns:z="{PB}"><rdf:Description rdf:about="{EX.s}">'
            f'<z:asserts rdf:resource="{EX.c}"/></rdf:Description><oops',
        ),
        ("csv", "source,claim,value\nAnn,c,yes\n,c,yes\n"),
    ],
)
def test_parse_that_raises_leaves_the_store_unchanged(store, format, data):
    dataset = Dataset(store).add((EX.r, PB.asserts, EX.c))
    before = set(dataset), set(dataset.graphs()), set(dataset.namespaces())
    with pytest.raises(Exception, match=r"(?i)oops|syntax|token|empty"):
        dataset.parse(data=data, format=format)
    assert (set(dataset), set(dataset.graphs()), set(dataset.namespaces())) == before


def test_parse_into_another_store_behaves_as_in_rdflib():
    ProvBeliefStore()
    graph = Graph()
    with suppress(SyntaxError):
        graph.parse(data=TURTLE + ":s pb:asserts :c . :s oops .", format="turtle")
    assert len(graph) == 1


def test_callback_error_after_a_parse_is_printed_and_loses_nothing(capsys):
    graph = Graph("ProvBelief")
    graph.store.watch(EX.c, 0.5, lambda _: 1 / 0)
    assert get_belief(graph.parse(data=TURTLE + ":r pb:asserts :c .")) == ONE_REPORT
    assert "ZeroDivisionError" in capsys.readouterr().err


@pytest.mark.parametrize("make_store", [lambda: "ProvBelief", ProvBeliefStore])
def test_second_unnamed_graph_is_separate_and_shows_results(make_store):
    main = Graph(make_store()).add((EX.r, PB.asserts, EX.c))
    scratch = Graph(main.store).add((EX.s, PB.asserts, EX.c))
    assert (set(main.subjects(PB.asserts)), get_belief(scratch)) == ({EX.r}, TWO_REPORTS)
    scratch.remove((None, None, None))
    Graph(main.store).update("DELETE WHERE { ?s ?p ?o }")
    assert (set(main.subjects(PB.asserts)), get_belief(main)) == ({EX.r}, ONE_REPORT)
