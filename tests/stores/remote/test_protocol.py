"""Credentials, redirects, time-outs and retries."""

import sys
import time
from base64 import b64encode

import httpx2
import pytest

from prov_belief import Endpoint, ReadError, UsageError, WriteError, assess_endpoint
from prov_belief.stores.remote.credentials import Credentials, load_credentials
from tests.cli.running import run_cli
from tests.stores.remote.data import (
    SMALL_GRAPH,
    assess_locally,
    extract_results,
    query_stored_results,
)
from tests.stores.remote.proxy import ProxyResponse, run_proxy

SECRET = "s3cret-välue"
HTML_PAGE = ProxyResponse(200, b"<html>A page</html>", {"Content-Type": "text/html"})
BASIC = "Basic " + b64encode(f"ann:{SECRET}".encode()).decode()


@pytest.fixture
def store(oxigraph):
    oxigraph.load(SMALL_GRAPH)
    return oxigraph


def require_authorization(authorization):
    def handle(request):
        if request.headers.get("authorization") == authorization:
            return request.forward()
        return ProxyResponse(401, headers={"WWW-Authenticate": authorization.split()[0]})

    return handle


@pytest.mark.parametrize("origin", ["environment", "file"])
@pytest.mark.parametrize(
    ("credentials", "header"),
    [({"user": "ann", "password": SECRET}, BASIC), ({"token": "t0ken"}, "Bearer t0ken")],
)
def test_credentials_are_loaded_and_sent(store, monkeypatch, tmp_path, origin, credentials, header):
    file = tmp_path / "store.toml"
    file.write_text(
        "".join(f'{k} = "{v}"\r\n' for k, v in credentials.items()), encoding="utf-8-sig"
    )
    with run_proxy(store, require_authorization(header)) as base:
        with pytest.raises(ReadError, match=r"401 Unauthorized\. Set PROV_BELIEF_ENDPOINT_USER"):
            assess_endpoint(store.build_endpoint(base))
        for key, value in credentials.items() if origin == "environment" else ():
            monkeypatch.setenv(f"PROV_BELIEF_ENDPOINT_{key.upper()}", value)
        endpoint = store.build_endpoint(base, credentials=file if origin == "file" else None)
        assert assess_endpoint(endpoint).belief("c") == 0.5


def test_wrong_password_does_not_fall_back_to_anonymous_access(store, monkeypatch):
    monkeypatch.setenv("PROV_BELIEF_ENDPOINT_USER", "ann")

    def allow_anonymous_only(request):
        return ProxyResponse(401) if "authorization" in request.headers else request.forward()

    with (
        run_proxy(store, allow_anonymous_only) as base,
        pytest.raises(ReadError, match="these credentials"),
    ):
        assess_endpoint(store.build_endpoint(base))


def test_a_password_crosses_an_open_network_only_if_basic_is_asked_for():
    for challenge, schemes in (("Basic", ["Basic"]), ('Digest realm="r", nonce="n"', ["Digest"])):
        sent = []

        def respond(request, challenge=challenge, sent=sent):
            sent += request.headers.get("Authorization", "").split()[:1]
            return httpx2.Response(200 if sent else 401, headers={"WWW-Authenticate": challenge})

        with httpx2.Client(transport=httpx2.MockTransport(respond)) as client:
            client.post("http://store.invalid/sparql", auth=Credentials("ann", SECRET))
        assert sent == schemes


def test_a_token_from_the_environment_needs_https_or_loopback(monkeypatch, tmp_path):
    monkeypatch.setenv("PROV_BELIEF_ENDPOINT_TOKEN", "t0ken")
    plain_url, secure_url = "http://store.invalid/sparql", "https://store.invalid/sparql"
    for endpoint in (Endpoint(plain_url), Endpoint(secure_url, plain_url)):
        with pytest.raises(UsageError, match=f"would be sent unencrypted to {plain_url}"):
            load_credentials(endpoint)
    assert load_credentials(Endpoint(secure_url, "http://[::1]:7878/update")).token == "t0ken"
    (file := tmp_path / "store.toml").write_text('token = "explicit"')
    assert load_credentials(Endpoint(plain_url, credentials=file)).token == "explicit"


def test_environment_password_is_not_sent_unencrypted_to_another_machine(monkeypatch, tmp_path):
    def answer_challenge(url, challenge, file=None):
        """Return the Authorization header that follows ``challenge``. No connection is opened."""
        request = httpx2.Request("POST", url)
        flow = load_credentials(Endpoint(url, credentials=file)).auth_flow(request)
        response = httpx2.Response(401, headers={"WWW-Authenticate": challenge}, request=request)
        next(flow)
        while "Authorization" not in request.headers:
            request = flow.send(response)
        return request.headers["Authorization"]

    monkeypatch.setenv("PROV_BELIEF_ENDPOINT_USER", "ann")
    monkeypatch.setenv("PROV_BELIEF_ENDPOINT_PASSWORD", SECRET)
    plain_url = "http://store.invalid/sparql"
    for challenge in ("Basic", "Negotiate"):
        with pytest.raises(UsageError, match=f"PASSWORD would be sent unencrypted to {plain_url}"):
            answer_challenge(plain_url, challenge)
    assert answer_challenge(plain_url, 'Digest realm="r", nonce="n"').startswith("Digest ")
    assert answer_challenge("https://store.invalid/sparql", "Basic") == BASIC
    assert answer_challenge("http://127.0.0.1/sparql", "Basic") == BASIC
    (file := tmp_path / "store.toml").write_text(f'user = "ann"\npassword = "{SECRET}"', "utf-8")
    assert answer_challenge(plain_url, "Basic", file) == BASIC


def test_a_password_for_this_machine_goes_through_no_proxy(store, monkeypatch):
    monkeypatch.setenv("PROV_BELIEF_ENDPOINT_USER", "ann")
    received_requests = []
    with run_proxy(store, received_requests.append) as other_url, monkeypatch.context() as patch:
        for name, value in {"http_proxy": other_url, "no_proxy": ""}.items():
            patch.setenv(name, value)
        assert assess_endpoint(store.build_endpoint()).belief("c") == 0.5
    assert not received_requests


def test_no_secret_is_shown(store, monkeypatch):
    monkeypatch.setenv("PROV_BELIEF_ENDPOINT_USER", "ann")
    monkeypatch.setenv("PROV_BELIEF_ENDPOINT_PASSWORD", SECRET)
    with run_proxy(
        store, lambda request: ProxyResponse(400, f"{request.headers} {SECRET}".encode())
    ) as base:
        output = run_cli("assess", "--endpoint", f"{base}/query?key=in-the-url", status=1).output
    assert "400" in output
    assert not [item for item in (SECRET, BASIC[6:], "in-the-url") if item in output]


@pytest.mark.parametrize("content", [f"ann:{SECRET}", f'pasword = "{SECRET}"', "token = 1", ""])
def test_invalid_credentials_file_is_not_quoted(store, tmp_path, content):
    (file := tmp_path / "store.toml").write_text(content)
    output = run_cli(
        "assess", "--endpoint", store.build_endpoint().url, "--credentials", file, status=2
    ).output
    assert "must hold the lines" in output
    assert SECRET not in output


def test_a_redirect_is_not_followed(store, monkeypatch):
    monkeypatch.setenv("PROV_BELIEF_ENDPOINT_TOKEN", "t0ken")
    received_requests = []
    with (
        run_proxy(store, received_requests.append) as other_url,
        run_proxy(
            store, lambda _: ProxyResponse(307, headers={"Location": f"{other_url}/query"})
        ) as base,
        pytest.raises(ReadError, match=f"if you trust {other_url}/query"),
    ):
        assess_endpoint(store.build_endpoint(base))
    assert not received_requests


def truncate_body(request):
    response = request.forward()
    return ProxyResponse(response.status, response.body[:-9], response.headers, len(response.body))


def truncate_json(request):
    response = request.forward()
    return ProxyResponse(response.status, response.body[:-3], response.headers)


FAILURES = {
    "503 Service Unavailable": lambda _: ProxyResponse(503, headers={"Retry-After": "0"}),
    "Server disconnected": lambda _: None,
    "interrupted its response": truncate_body,
    "truncated": truncate_json,
}


@pytest.mark.parametrize(("message", "fail"), FAILURES.items())
def test_request_is_retried_up_to_the_limit(store, message, fail):
    requests = []

    def fail_intermittently(request):
        requests.append(request.text)
        return fail(request) if requests.count(request.text) % 3 else request.forward()

    with run_proxy(store, fail_intermittently) as base:
        assert assess_endpoint(Endpoint(f"{base}/query", retries=2)).belief("c") == 0.5
        with pytest.raises(ReadError, match=f"{message}.*tried 2 times.*Nothing was assessed"):
            assess_endpoint(Endpoint(f"{base}/query", retries=1))


def test_a_slow_server_times_out(store):
    with run_proxy(store, lambda _: time.sleep(0.5)) as base:
        options = "--timeout", "0.05", "--retries", "0"
        assert "within 0.05 s" in run_cli("assess", "--endpoint", base, *options, status=1).stderr


def test_html_response_to_a_query_is_an_error(store):
    with (
        run_proxy(store, lambda _: HTML_PAGE) as base,
        pytest.raises(ReadError, match="a web page"),
    ):
        assess_endpoint(base)


def test_update_acknowledged_in_html_is_written(store):
    def acknowledge_in_html(request):
        response = request.forward()
        return HTML_PAGE if request.path == store.update_path else response

    with run_proxy(store, acknowledge_in_html) as base:
        assess_endpoint(store.build_endpoint(base))
    assert query_stored_results(store) == extract_results(assess_locally(SMALL_GRAPH))


@pytest.mark.parametrize("response", [ProxyResponse(204), HTML_PAGE])
def test_acknowledged_update_without_effect_is_an_error(store, response):
    with run_proxy(store, lambda _: response) as base, pytest.raises(WriteError, match="one store"):
        assess_endpoint(Endpoint(store.build_endpoint().url, base))


def test_invalid_options_are_usage_errors(store):
    url = store.build_endpoint().url
    for options, message in (
        (("--endpoint", "data.ttl"), "An endpoint is a URL"),
        (("--endpoint", url.replace("//", "//ann:hush@")), "out of the URL"),
        (("--endpoint", url, "--graph", "a> } b"), "full IRI"),
        (("--endpoint", url, "--timeout", "0"), "above 0"),
        (("data.ttl", "--update-endpoint", url), "needs --endpoint"),
        ((), "Missing argument 'FILE...'"),
    ):
        output = run_cli("assess", *options, status=2).stderr
        assert message in output
        assert "hush" not in output


def test_a_missing_extra_is_named(store, monkeypatch):
    monkeypatch.setitem(sys.modules, "httpx2", None)
    with pytest.raises(UsageError, match=r"prov-belief\[endpoint\]"):
        assess_endpoint(store.build_endpoint())
