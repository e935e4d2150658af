"""Authorization, isolation from URLs and files, and resource limits."""

import json
import socket
from pathlib import Path

import pytest
from click.testing import CliRunner

from prov_belief.cli.app import app
from prov_belief.server.access import AccessPolicy, read_token
from prov_belief.server.redaction import redact_directories
from prov_belief.server.responses import HttpError
from tests.server.serving import (
    BEARER,
    DIGITS,
    EXAMPLES,
    PREFIXES,
    TOKEN,
    build_report,
    start_server,
)

ASK = "sparql?query=ASK{}"
INSERT = {"update": f"{PREFIXES} INSERT DATA {{ {build_report('ann')} }}"}


def test_by_default_it_is_on_loopback_and_only_reads(hiker):
    assert hiker.url.startswith("http://127.0.0.1:")
    assert (
        hiker.update("DROP ALL").status_code
        == hiker.post_document(build_report("ann")).status_code
        == 403
    )
    assert hiker.ask(":dengue pb:belief ?belief")


@pytest.mark.parametrize(
    "authorization", ["", "Bearer", f"Bearer {TOKEN}x", f"Basic {TOKEN}", TOKEN, b"Bearer \xff"]
)
def test_writes_need_the_token(flood, authorization):
    headers = {"Authorization": authorization}
    for response in (
        flood.http.post("sparql", data=INSERT, headers=headers),
        flood.http.post("documents", content=PREFIXES + build_report("ann"), headers=headers),
    ):
        assert response.status_code == 401
        assert "Bearer" in response.headers["www-authenticate"]
    assert not flood.ask("?report pb:asserts :flood")


@pytest.mark.parametrize(
    ("arguments", "token", "message"),
    [
        (["--writable"], "", "--writable needs a token"),
        (["--writable"], "short", "at least 16"),
        (["--writable"], TOKEN, "--writable needs --store"),
        (["--scratch"], "", "--scratch needs --writable"),
        (["--host", "0.0.0.0"], "", "--host 0.0.0.0 needs a token"),
        (["--host", ""], "", "needs a token"),
        (["--allow-host", "beliefs.example"], "", "--allow-host needs a token"),
        (["--allow-host", "*"], TOKEN, "a name alone"),
        (["--allow-origin", "*"], "", "a scheme and a host"),
        (["--token-file", "no-such-file"], "", "cannot read the token"),
        (["--token-file", __file__], "", "guard nothing"),
        (["--store", "beliefs"], "", "use load"),
        (["--domain", "net.bif"], "", "no domain model"),
    ],
)
def test_invalid_options_are_usage_errors(arguments, token, message):
    # The file is missing, so that nothing is served even if the call is let through.
    command = ["serve", "no-such-file.ttl", "--port", "0", *arguments]
    result = CliRunner().invoke(app, command, env={"PROV_BELIEF_SERVER_TOKEN": token})
    assert result.exit_code == 2
    assert message in result.output


def test_port_in_use_is_a_usage_error(hiker):
    result = CliRunner().invoke(app, ["serve", str(EXAMPLES / "hiker.ttl"), "--port", hiker.port])
    assert result.exit_code == 2
    assert "in use" in result.output


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_token_file_is_read_in_common_encodings(tmp_path, encoding):
    (tmp_path / "token").write_bytes(f"{TOKEN}\r\n".encode(encoding))
    assert read_token(str(tmp_path / "token")) == TOKEN


def test_off_loopback_reading_needs_the_token_and_a_known_name():
    access = AccessPolicy("0.0.0.0", TOKEN, hosts=["Beliefs.example"])
    access.authorize_read({"authorization": f"Bearer {TOKEN}"})
    with pytest.raises(HttpError, match="token"):
        access.authorize_read({})
    for host in ("192.0.2.1:8000", "beliefs.example"):
        access.check_origin({"host": host}, "192.0.2.1", is_page=False)
    with pytest.raises(HttpError, match="Host"):
        access.check_origin({"host": "192.0.2.2"}, "192.0.2.1", is_page=False)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "localhost.other.example"},
        {"Host": "localhost@other.example"},
        {"Host": "other.example", "X-Forwarded-Host": "localhost"},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
    ],
)
def test_foreign_requests_are_refused(flood, headers):
    for path in (ASK, "", "health", "explain?claim=Flood", "what-if?format=html"):
        assert flood.http.get(path, headers=headers).status_code == 403
    assert flood.http.post("sparql", data=INSERT, headers=headers | BEARER).status_code == 403
    assert not flood.ask("?report pb:asserts :flood")


def test_same_origin_and_allowed_origin_requests_pass(hiker):
    for host in ("LOCALHOST:1234", "[::1]:1234"):
        headers = {"Host": host, "Origin": f"http://{host}"}
        assert hiker.http.get(ASK, headers=headers).status_code == 200
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert hiker.http.get("", headers=link).status_code == 200
    allowed_origin = {"Origin": "https://friend.example"}
    for response in (
        hiker.http.get(ASK, headers=allowed_origin),
        hiker.http.options(
            "sparql", headers=allowed_origin | {"Access-Control-Request-Method": "POST"}
        ),
    ):
        assert response.status_code == 200
        assert response.headers["access-control-allow-origin"] == allowed_origin["Origin"]


@pytest.fixture(params=["url", "file"])
def forbidden_url(request, unused_listener, tmp_path):
    """Something of our own that the server must not open."""
    file = tmp_path / "secret.ttl"
    file.write_text(f"{PREFIXES} :secret :is :out .")
    return unused_listener if request.param == "url" else file.as_uri()


def test_no_query_opens_anything(flood, forbidden_url):
    for keyword in ("SERVICE", "service silent"):
        response = flood.query(f"SELECT * {{ {keyword} <{forbidden_url}> {{ ?s ?p ?o }} }}")
        assert (response.status_code, response.text[:18]) == (400, "SERVICE is refused")
    assert flood.query(f"LOAD <{forbidden_url}>").status_code == 400
    assert flood.select_rows(f"SELECT * FROM <{forbidden_url}> {{ ?s ?p ?o }}") == []
    assert (
        flood.select_rows(f"SELECT * FROM NAMED <{forbidden_url}> {{ GRAPH ?g {{ ?s ?p ?o }} }}")
        == []
    )
    assert flood.select_rows("SELECT * { ?s ?p ?o }", default_graph_uri=forbidden_url) == []


def test_no_write_opens_anything(flood, forbidden_url):
    copy = "INSERT { ?s ?p ?o }"
    for update in (
        f"LOAD <{forbidden_url}>",
        f"CLEAR GRAPH :g ; load silent <{forbidden_url}> INTO GRAPH :g",
        f"{copy} WHERE {{ SERVICE <{forbidden_url}> {{ ?s ?p ?o }} }}",
        f"{copy} WHERE {{ FILTER EXISTS {{ SERVICE SILENT <{forbidden_url}> {{ ?a ?b ?c }} }} }}",
        f"{copy} WHERE {{ {{ SELECT * {{ SERVICE <{forbidden_url}> {{ ?s ?p ?o }} }} }} }}",
    ):
        response = flood.update(update)
        assert (response.status_code, "is refused" in response.text) == (400, True), update
    # Oxigraph parses a malformed request whole, to locate the error.
    for update in (
        f"INSERT DATA {{ :a :b TRUE }} ; LOAD <{forbidden_url}>",
        rf"\u004cOAD <{forbidden_url}>",
    ):
        assert flood.update(update).status_code == 400
    for update in (
        f"{copy} USING <{forbidden_url}> WHERE {{ ?s ?p ?o }}",
        f"{copy} USING NAMED <{forbidden_url}> WHERE {{ GRAPH ?g {{ ?s ?p ?o }} }}",
        f"WITH <{forbidden_url}> {copy} WHERE {{ ?s ?p ?o }}",
        f"ADD <{forbidden_url}> TO DEFAULT",
    ):
        assert flood.update(update).status_code in (204, 400)
    flood.update(
        f"{copy} WHERE {{ ?s ?p ?o }}", **{"using-graph-uri": forbidden_url}
    ).raise_for_status()
    for context in (forbidden_url, {"@import": forbidden_url}):
        response = flood.post_document(
            json.dumps({"@context": context, "@id": "urn:a", "name": "a"})
        )
        assert (response.status_code, "nothing is fetched" in response.text) == (400, True)
    entity = f"""<!DOCTYPE r [<!ENTITY e SYSTEM "{forbidden_url}">]>
        <r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
        <r:Description r:about="urn:a"><r:value>&e;</r:value></r:Description></r:RDF>"""
    assert flood.post_document(entity).status_code == 400
    assert "secret" not in str(flood.get_triples())


def test_oversized_body_is_rejected(hiker):
    headers, max_body = {"Content-Type": "application/sparql-query"}, b"ASK {}".ljust(2**20)
    assert hiker.http.post("sparql", content=max_body, headers=headers).status_code == 200
    for content in (max_body + b" ", iter([max_body, b" "])):
        response = hiker.http.post("sparql", content=content, headers=headers)
        assert (response.status_code, "--max-body" in response.text) == (413, True)


def test_connections_with_unfinished_headers_are_closed():
    request = b"GET /health HTTP/1.1\r\nHost: localhost\r\n"
    rejected_body = b"POST /documents HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n"
    with start_server(EXAMPLES / "hiker.ttl", "--timeout", 0.5) as server:
        for first, second in (
            (b"", b""),
            (b"", request),
            (request + b"\r\n", request),
            (rejected_body, b"x"),
        ):
            with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
                if first:
                    connection.sendall(first)
                    assert connection.recv(5) == b"HTTP/"
                connection.sendall(second)
                # This reads to the end of the stream, and times out if that stays open.
                assert b"HTTP/" not in connection.makefile("rb").read()


def test_responses_reveal_no_directory(tmp_path):
    (directory := tmp_path / "private-directory").mkdir()
    data = directory / "data.ttl"
    data.write_text(
        f"{PREFIXES} <#report> pb:asserts <claim> ; pb:acuracy 1 . <#b> pb:asserts :c ."
    )
    paths = "", "explain?claim=:c", "health", "sparql?query=CONSTRUCT WHERE { ?s ?p ?o }"
    what_ifs = [f"what-if?set=:c prior 0.2&format={name}" for name in ("json", "summary", "html")]
    with start_server(data, "--private") as server:
        assert {server.http.get(path).status_code for path in what_ifs} == {401}
        responses = [server.http.get(path, headers=BEARER) for path in (*paths, *what_ifs)]
        assert all(response.is_success for response in responses)
        for break_file in (lambda: data.write_text("<a> <b> secret"), data.unlink):
            break_file()
            responses.append(server.http.get(ASK, headers=BEARER))
            assert (responses[-1].status_code, "data.ttl" in responses[-1].text) == (503, True)
            health = server.http.get("health")
            assert (health.status_code, "data.ttl" in health.text) == (503, False)
    assert not [response.text for response in responses if directory.name in response.text]


@pytest.mark.parametrize("path", ["in/a.ttl", "./in//a.ttl", "../in/a.ttl", "/srv/in/a.ttl"])
def test_directories_are_redacted_however_the_path_was_typed(path):
    message = f"{path}, {Path(path).resolve()}: bad IRI <http://example.org/in/b>"
    assert redact_directories(message, [path]) == "a.ttl, a.ttl: bad IRI <http://example.org/in/b>"


def test_oversized_headers_are_rejected(hiker):
    with socket.create_connection(("127.0.0.1", hiker.port), timeout=60) as connection:
        connection.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\nX: ".ljust(2**16 + 1, b"x"))
        assert connection.recv(12) == b"HTTP/1.1 400"


@pytest.mark.parametrize(
    ("form", "accept"),
    [("SELECT *", "*/*"), ("SELECT *", "text/csv"), ("CONSTRUCT { [] :p ?v0 }", "*/*")],
)
def test_oversized_result_is_rejected(hiker, form, accept):
    response = hiker.query(f"{form} {{ {DIGITS} }}", accept)
    assert (response.status_code, "--max-result" in response.text) == (422, True)


def test_query_is_stopped_at_memory_limit(flood):
    long_text = f'BIND(CONCAT(STR(?v0), "{"x" * 100_000}") AS ?text)'
    response = flood.query(f"SELECT (GROUP_CONCAT(?text) AS ?all) {{ {DIGITS} {long_text} }}")
    assert (response.status_code, "--max-memory" in response.text) == (422, True)
    assert flood.ask(":flood a pb:Claim")
