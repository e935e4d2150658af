"""Against real Oxigraph and Virtuoso servers, the results are the local ones."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from prov_belief import DataError, ReadError, UsageError, WriteError, assess_endpoint
from tests.cli.running import run_cli
from tests.stores.gates import PIPELINES, assert_gates_equal_local_ones
from tests.stores.remote import servers
from tests.stores.remote.data import (
    SMALL_GRAPH,
    assess_locally,
    build_qualified_graph,
    extract_results,
    query_stored_results,
)
from tests.stores.remote.proxy import ProxyResponse, run_proxy, transform_rows, truncate_response
from tests.stores.remote.servers import PREFIXES, RESULTS_GRAPH, ROW_LIMIT

CASES = sorted((Path(__file__).parents[2] / "cases").glob("*.ttl"))


def query_assessments(server):
    return server.select("SELECT ?run { GRAPH ?g { ?run a pb:Assessment } }")


def is_swap(request):
    return "DELETE" in request.text


# Reading


def list_case_graphs():
    """Return the cases that set defaults, then all others as one graph with a namespace each."""
    texts = [
        case.read_text().replace("example.org/", f"example.org/{case.stem}.") for case in CASES
    ]
    separate = [text for text in texts if "pb:Source" in text or "pb:Process" in text]
    return [*separate, "\n".join(text for text in texts if text not in separate)]


def test_results_equal_local_results_for_every_case(server):
    for number, text in enumerate(list_case_graphs()):
        graph, expected = f"urn:test:{number}", assess_locally(text)
        server.load(text, graph)
        actual = assess_endpoint(server.build_endpoint(from_graphs=[graph]), strict=False)
        assert extract_results(actual) == extract_results(expected)
        assert query_stored_results(server) == extract_results(expected)
        assert [item.kind for item in actual.problems] == [item.kind for item in expected.problems]
    assert sum(claim.belief is not None for claim in actual.claims) > 50


def test_graph_larger_than_row_limit_is_read_completely(server):
    data = build_qualified_graph(900)
    server.load(data)
    # Past 10,000 rows Virtuoso also refuses to sort and skip.
    assert int(server.count_graph_sizes()["urn:test:data"]) > max(10_000, ROW_LIMIT)
    expected = extract_results(assess_locally(data))
    assert extract_results(assess_endpoint(server.build_endpoint())) == expected
    assert query_stored_results(server) == expected


def test_numbers_and_booleans_are_read_as_they_were_loaded(server):
    data = f"""{PREFIXES}
        :c pb:prior 0.12345678901234568e0 . :d pb:prior 1.5e-7 . :f pb:prior "0.1"^^xsd:float .
        :r pb:asserts :c, :d ; pb:sensitivity 0.9e0 ; pb:specificity 0.99999996e0 .
        :known pb:verified true . :wrong pb:verified false .
        :q pb:answer :yes, :no . :yes <http://www.w3.org/1999/02/22-rdf-syntax-ns#value> true ."""
    server.load(data)
    actual = assess_endpoint(server.build_endpoint())
    # An endpoint has no prefixes, so its labels differ.
    no_labels = dict.fromkeys(("label", "question_label", "answer"))
    assert [replace(item, **no_labels) for item in actual.claims] == [
        replace(item, **no_labels) for item in assess_locally(data).claims
    ]
    assert actual.belief("d") == pytest.approx(1.35e-7 / (1.35e-7 + 4e-8 * (1 - 1.5e-7)))


def test_only_what_the_model_needs_is_read(server):
    server.load(f"""{SMALL_GRAPH} :c rdfs:label "Outbreak" ; :payload "not needed" .
        :copied rdfs:subPropertyOf :tookFrom . :tookFrom owl:inverseOf :gave .
        :gave rdfs:subPropertyOf prov:hadDerivation . :echo :copied :r ; pb:asserts :c .""")
    bodies = []

    def record_body(request):
        bodies.append((response := request.forward()).body)
        return response

    with run_proxy(server, record_body) as base:
        result = assess_endpoint(base + server.query_path)
    assert (result.belief("Outbreak"), result.claim("Outbreak").sources) == (0.5, 1)
    assert not [body for body in bodies if b"not needed" in body or b"QuadMapFormat" in body]
    assert [item.entity for item in result.entities] == [
        "http://example.org/echo",
        "http://example.org/r",
    ]
    assert RESULTS_GRAPH not in server.count_graph_sizes()


def test_a_misspelt_term_withholds_what_depends_on_it(server):
    server.load(f"{SMALL_GRAPH} :s pb:asserts :d ; pb:acuracy 0.6 .")
    with pytest.raises(DataError, match=r"pb:acuracy.*Did you mean pb:accuracy"):
        assess_endpoint(server.build_endpoint())
    believed = server.select(f"SELECT ?s {{ GRAPH <{RESULTS_GRAPH}> {{ ?s pb:belief ?o }} }}")
    assert sorted(believed) == [("http://example.org/c",), ("http://example.org/r",)]


@pytest.mark.parametrize("options", [(), ("--union-default-graph",)])
def test_the_default_graph_and_all_named_graphs_are_one(options):
    with servers.run_oxigraph(*options) as server:
        server.load(PREFIXES + ":c pb:prior 0.2 .", None)
        server.load(PREFIXES + ":r prov:wasAttributedTo :a ; pb:asserts :c .", "urn:test:one")
        server.load(PREFIXES + ":a pb:accuracy 0.8 .", "urn:test:two")
        assert [assess_endpoint(server.build_endpoint()).belief("c") for _ in range(2)] == [
            0.5,
            0.5,
        ]
        # With no prior and no rating: 0.5 * 0.9 / (0.5 * 0.9 + 0.5 * 0.1)
        assert (
            assess_endpoint(server.build_endpoint(from_graphs=["urn:test:one"])).belief("c") == 0.9
        )


def test_a_misspelt_graph_is_an_error_and_not_a_belief_without_it(server):
    server.load(PREFIXES + ":r pb:asserts :c .", "urn:test:reports")
    server.load(PREFIXES + ":r pb:accuracy 0.6 .", "urn:test:ratings")
    graphs = ["urn:test:reports", "urn:test:ratings"]
    assert assess_endpoint(server.build_endpoint(from_graphs=graphs)).belief("c") == 0.6
    with pytest.raises(ReadError, match="shows nothing in <urn:test:rating>"):
        assess_endpoint(server.build_endpoint(from_graphs=[graphs[0], "urn:test:rating"]))


def test_a_partial_answer_of_virtuoso_is_an_error(virtuoso):
    virtuoso.load(build_qualified_graph(300))
    slow_query = (
        "SELECT (COUNT(*) AS ?n) { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i FILTER(?c < ?f || ?f < ?i) }"
    )

    def exceed_time_limit(request):
        if "OFFSET 0" in request.text:
            request.body = f"timeout=1001&query={slow_query}".replace(" ", "+").encode()
        return request.forward()

    with (
        run_proxy(virtuoso, exceed_time_limit) as base,
        pytest.raises(ReadError, match="partial answer"),
    ):
        assess_endpoint(virtuoso.build_endpoint(base))
    assert RESULTS_GRAPH not in virtuoso.count_graph_sizes()


def test_blank_nodes_survive_relabelling_between_pages(oxigraph):
    edges = "".join(
        f"[] a opmo:WasDerivedFrom ; opmo:effect :copy{n} ; opmo:cause :source{n} ."
        for n in range(30)
    )
    data = (
        f"PREFIX opmo: <http://openprovenance.org/model/opmo#> {build_qualified_graph(30)} {edges}"
    )
    oxigraph.load(data)
    with run_proxy(oxigraph, lambda request: truncate_response(request.forward(), 60)) as base:
        assert extract_results(assess_endpoint(oxigraph.build_endpoint(base))) == extract_results(
            assess_locally(data)
        )


def test_blank_nodes_that_fit_no_page_are_an_error(oxigraph):
    oxigraph.load(
        SMALL_GRAPH + "".join(f"_:e{n} prov:wasDerivedFrom _:e{n + 1} ." for n in range(12))
    )
    with (
        run_proxy(oxigraph, lambda request: truncate_response(request.forward(), 10)) as base,
        pytest.raises(ReadError, match="blank nodes do not fit"),
    ):
        assess_endpoint(oxigraph.build_endpoint(base))


def test_unstable_page_order_falls_back_to_sorting(virtuoso):
    data = build_qualified_graph(ROW_LIMIT + 20)
    virtuoso.load(data)

    def shift_unsorted_pages(request):
        if "ORDER BY" not in request.text:
            request.body = request.body.replace(b"OFFSET+%d" % ROW_LIMIT, b"OFFSET+1")
        return request.forward()

    with run_proxy(virtuoso, shift_unsorted_pages) as base:
        assert extract_results(assess_endpoint(base + "/sparql")) == extract_results(
            assess_locally(data)
        )


def test_omitted_rows_are_an_error(oxigraph):
    oxigraph.load(SMALL_GRAPH)

    def omit_rows(request):
        return transform_rows(
            request.forward(), lambda rows: [r for r in rows if "0.8" not in str(r)]
        )

    with (
        run_proxy(oxigraph, omit_rows) as base,
        pytest.raises(ReadError, match="sent 0 different rows of the 1 that it counts"),
    ):
        assess_endpoint(oxigraph.build_endpoint(base))
    assert RESULTS_GRAPH not in oxigraph.count_graph_sizes()


@pytest.mark.parametrize("changes", [1, 3])
def test_change_between_pages_restarts_the_read(server, changes):
    server.load(SMALL_GRAPH)
    priors = [0.5, 0.4, 0.3][:changes]

    def change_prior(request):
        response = truncate_response(request.forward(), 4)
        if priors and "#prior> }" in request.text and "OFFSET" in request.text:
            server.update("DELETE WHERE { GRAPH <urn:test:data> { :c pb:prior ?old } }")
            server.load(f"{PREFIXES} :c pb:prior {priors.pop()} .")
        return response

    with run_proxy(server, change_prior) as base:
        if changes == 1:
            assert assess_endpoint(base + server.query_path).belief("c") == 0.8
        else:
            with pytest.raises(ReadError, match="changed while it was read"):
                assess_endpoint(base + server.query_path)


def test_a_store_that_keeps_growing_is_read_in_one_answer(oxigraph):
    oxigraph.load(SMALL_GRAPH)

    def add_triple(request):
        oxigraph.load(PREFIXES + "[] prov:wasAttributedTo :a .")
        return request.forward()

    with run_proxy(oxigraph, add_triple) as base:
        assert assess_endpoint(base + "/query").belief("c") == 0.5


# Writing


def test_results_replace_the_last_and_touch_no_other_graph(server):
    server.load(SMALL_GRAPH + " :gone pb:asserts :other .")
    server.load(PREFIXES + ":theirs pb:belief 0.1 .", "urn:test:theirs")
    assess_endpoint(server.build_endpoint())
    server.update("DELETE DATA { GRAPH <urn:test:data> { :gone pb:asserts :other } }")
    before = server.count_graph_sizes()
    assess_endpoint(server.build_endpoint())
    assert query_stored_results(server) == extract_results(assess_locally(SMALL_GRAPH))
    assert server.count_graph_sizes() | {RESULTS_GRAPH: 0} == before | {RESULTS_GRAPH: 0}
    assert len(query_assessments(server)) == 1


def test_clients_see_full_precision_and_can_multiply_results(server):
    server.load(f"{PREFIXES} :c pb:prior 0.1234567890123 . :d pb:prior 0.99999996 .")
    assess_endpoint(server.build_endpoint())
    (row,) = server.select(f"""SELECT ?p ?q (?p * (1 - ?p) * ?q AS ?product) {{
        GRAPH <{RESULTS_GRAPH}> {{ :c pb:belief ?p . :d pb:belief ?q }} }}""")
    p, q = 0.1234567890123, 0.99999996
    assert list(map(float, row)) == pytest.approx([p, q, p * (1 - p) * q], abs=1e-14)


def test_a_graph_with_other_data_is_not_replaced(server):
    server.load(SMALL_GRAPH)
    before = server.query_triples("urn:test:data")
    with pytest.raises(UsageError, match="holds triples that are not results"):
        assess_endpoint(server.build_endpoint(graph="urn:test:data"))
    assert server.query_triples("urn:test:data") == before


def test_a_store_that_shows_nothing_keeps_its_results(server):
    server.load(SMALL_GRAPH)
    assess_endpoint(server.build_endpoint())
    server.update("DROP SILENT GRAPH <urn:test:data>")
    with pytest.raises(DataError, match="No provenance"):
        assess_endpoint(server.build_endpoint())
    assert query_stored_results(server) == extract_results(assess_locally(SMALL_GRAPH))


def test_results_are_written_to_blank_nodes(server):
    data = f"""{PREFIXES}
        :step prov:qualifiedUsage [ prov:entity [ a prov:Entity ; pb:accuracy 0.6 ] ] .
        :other prov:qualifiedUsage [ prov:entity [ a prov:Entity ] ] .
        [] a prov:Entity . [] a prov:Entity . [] a prov:Entity ; pb:accuracy 0.7 .
        [] a prov:Entity ; pb:accuracy 0.7 ; pb:trust 0.5 ."""
    server.load(data)
    assert not assess_endpoint(server.build_endpoint()).notes
    stored = server.select(f"""SELECT (COALESCE(?accuracy, 0) AS ?a) ?credibility {{
        GRAPH <{RESULTS_GRAPH}> {{ ?node pb:credibility ?credibility }}
        GRAPH <urn:test:data> {{ ?node a prov:Entity OPTIONAL {{ ?node pb:accuracy ?accuracy }} }}
    }}""")
    expected = [(0, 0.9)] * 3 + [(0.6, 0.6), (0.7, 0.6), (0.7, 0.7)]
    assert sorted(tuple(map(float, row)) for row in stored) == expected


def test_unaddressable_blank_nodes_are_omitted_with_a_note(oxigraph):
    oxigraph.load(SMALL_GRAPH + "[] prov:wasDerivedFrom [] .")
    (note,) = assess_endpoint(oxigraph.build_endpoint()).notes
    assert (note.kind, len(note.nodes)) == ("results-left-out", 2)
    assert query_stored_results(oxigraph) == extract_results(assess_locally(SMALL_GRAPH))


def test_a_name_that_is_no_valid_iri_never_enters_an_update(virtuoso):
    virtuoso.load(SMALL_GRAPH)
    virtuoso.update("""INSERT { GRAPH <urn:test:data> { ?odd a prov:Entity } }
        WHERE { BIND(IRI("http://example.org/a b") AS ?odd) }""")
    result = assess_endpoint(virtuoso.build_endpoint())
    assert result.credibility("http://example.org/a%20b") == 0.9
    assert {note.kind for note in result.notes} == {"invalid-iri", "results-left-out"}
    assert query_stored_results(virtuoso) == extract_results(assess_locally(SMALL_GRAPH))


@pytest.fixture
def outdated(server):
    """Old results in the store, and new data that takes several requests to answer."""
    server.load(SMALL_GRAPH)
    assess_endpoint(server.build_endpoint())
    server.load(build_qualified_graph(150))
    return server.query_triples(RESULTS_GRAPH), extract_results(
        assess_locally(SMALL_GRAPH + build_qualified_graph(150))
    )


@pytest.mark.parametrize("step", ["staging", "swap"])
def test_interrupted_write_keeps_old_results(server, outdated, step):
    old, new = outdated
    graphs, sent = server.count_graph_sizes(), []

    def interrupt_write(request):
        if sent and sent[-1] is None:
            return None  # The connection stays down.
        if "INSERT DATA" in request.text and "Basic" not in request.headers.get(
            "authorization", ""
        ):
            sent.append(request)
        if is_swap(request) if step == "swap" else len(sent) > 2 - (server.name == "oxigraph"):
            request.forward_truncated(0.5)
            return sent.append(None)
        return request.forward()

    with run_proxy(server, interrupt_write) as base, pytest.raises(WriteError, match="interrupted"):
        assess_endpoint(server.build_endpoint(base))
    assert server.query_triples(RESULTS_GRAPH) == old
    assert len(server.count_graph_sizes()) == len(graphs) + 1, "a staging graph was partly written"
    assert len(server.select("SELECT ?s { GRAPH ?g { ?s pb:belief ?o } }")) == 2

    assess_endpoint(server.build_endpoint())
    assert query_stored_results(server) == new
    assert server.count_graph_sizes() | {RESULTS_GRAPH: 0} == graphs | {RESULTS_GRAPH: 0}


@pytest.mark.parametrize("is_committed", [True, False])
def test_updates_are_retried_after_a_lost_response(server, outdated, is_committed):
    requests = set()

    def drop_response(request):
        signed = request.headers.get("authorization", "Digest").startswith("Digest")
        is_first = request.body.startswith(b"update") and signed and request.text not in requests
        if not is_first or (server.name == "virtuoso" and "authorization" not in request.headers):
            return request.forward()
        requests.add(request.text)
        if is_committed:
            request.forward()
        else:
            request.forward_truncated(1)
        return None

    with run_proxy(server, drop_response) as base:
        assess_endpoint(server.build_endpoint(base))
    assert len(requests) >= 4
    assert query_stored_results(server) == outdated[1]
    assert len(query_assessments(server)) == 1


def test_a_staged_set_that_is_incomplete_replaces_nothing(server, outdated):
    def delete_staged_triples(request):
        if is_swap(request):
            (staging,) = (item for item in server.count_graph_sizes() if "staging" in item)
            server.update(f"DELETE WHERE {{ GRAPH <{staging}> {{ :c1 ?p ?o }} }}")
        return request.forward()

    with (
        run_proxy(server, delete_staged_triples) as base,
        pytest.raises(WriteError, match="does not show"),
    ):
        assess_endpoint(server.build_endpoint(base))
    assert server.query_triples(RESULTS_GRAPH) == outdated[0]


def test_a_refused_swap_leaves_everything_as_it_was(server, outdated):
    graphs = server.count_graph_sizes()

    def reject_swap(request):
        return ProxyResponse(500, b"disk full") if is_swap(request) else request.forward()

    with (
        run_proxy(server, reject_swap) as base,
        pytest.raises(WriteError, match=r"disk full.*as it was"),
    ):
        assess_endpoint(server.build_endpoint(base))
    assert (server.query_triples(RESULTS_GRAPH), server.count_graph_sizes()) == (
        outdated[0],
        graphs,
    )


# The command line


def test_the_command_reads_files_with_the_store(server, tmp_path):
    server.load(PREFIXES + ':r :by :a ; pb:asserts :c . :a rdfs:label "Clinic" . :c pb:prior 0.2 .')
    (tmp_path / "terms.ttl").write_text(PREFIXES + ":by rdfs:subPropertyOf prov:wasAttributedTo .")
    (tmp_path / "ratings.csv").write_text("node,accuracy\nClinic,0.8\n")
    endpoint = server.build_endpoint()
    printed = run_cli(
        *("assess", tmp_path / "ratings.csv", tmp_path / "terms.ttl", "--format", "json"),
        *("--endpoint", endpoint.url, "--update-endpoint", endpoint.update_url),
        *("--graph", "urn:test:out", "-o", tmp_path / "copy.trig"),
    )
    assert json.loads(printed.stdout)["claims"][0]["belief"] == 0.5
    assert query_stored_results(server, "urn:test:out") == extract_results(
        assess_locally(SMALL_GRAPH)
    )
    assert extract_results(assess_locally((tmp_path / "copy.trig").read_text())) == extract_results(
        assess_locally(SMALL_GRAPH)
    )


def test_the_command_learns_from_the_store_as_from_a_file(oxigraph, tmp_path):
    turtle = PREFIXES + "".join(
        f":r{n}{source} prov:wasAttributedTo :s{source} ; pb:{verb} :c{n} ."
        for n in range(20)
        for source in range(3)
        for verb in [("asserts", "denies")[n % (source + 2) == 0]]
    )
    (path := tmp_path / "reports.ttl").write_text(turtle)
    oxigraph.load(turtle)
    endpoint = oxigraph.build_endpoint()
    remote = "--endpoint", endpoint.url, "--update-endpoint", endpoint.update_url

    def assess_beliefs(*arguments):
        rows = json.loads(run_cli("assess", *arguments, "--format", "json").stdout)["claims"]
        return {row["claim"]: row["belief"] for row in rows}

    expected = assess_beliefs(path, "--learn")
    assert expected != assess_beliefs(path)
    # The second run must not take the results of the first for stated ratings.
    for _ in range(2):
        assert assess_beliefs(*remote, "--learn") == pytest.approx(expected)


def test_integrity_and_its_gates_equal_the_local_ones(server, tmp_path):
    (path := tmp_path / "pipelines.ttl").write_text(PIPELINES)
    server.load(PIPELINES)
    endpoint = server.build_endpoint()
    assert assess_endpoint(endpoint).fault_probability("loader") == 1
    assert query_stored_results(server) == extract_results(assess_locally(PIPELINES))
    assert_gates_equal_local_ones(path, "--endpoint", endpoint.url)
