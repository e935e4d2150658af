"""A loopback proxy before a real store, which tests use to make the network or the store fail."""

import json
import socket
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qs, urlsplit

import httpx2

_FORWARDED_HEADERS = ("content-type", "accept", "authorization", "www-authenticate", "x-sql-state")


@dataclass
class ProxyResponse:
    status: int = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    length: int | None = None


@dataclass
class ProxyRequest:
    upstream: str
    client: httpx2.Client
    method: str
    path: str
    headers: dict
    body: bytes

    @property
    def text(self):
        """The query or the update."""
        return "".join(value for (value,) in parse_qs(self.body.decode()).values())

    def forward(self):
        url = self.upstream + self.path
        response = self.client.request(self.method, url, headers=self.headers, content=self.body)
        return ProxyResponse(
            response.status_code, response.content, _filter_headers(response.headers)
        )

    def forward_truncated(self, fraction):
        """Send ``fraction`` of the body to the store, and close the connection."""
        headers = {**self.headers, "host": "127.0.0.1", "content-length": len(self.body)}
        lines = [f"POST {self.path} HTTP/1.1", *(f"{k}: {v}" for k, v in headers.items()), "", ""]
        with socket.create_connection(("127.0.0.1", urlsplit(self.upstream).port)) as connection:
            connection.sendall(
                "\r\n".join(lines).encode() + self.body[: int(len(self.body) * fraction)]
            )


@contextmanager
def run_proxy(server, handle):
    """Yields its base URL. ``handle`` returns the response to a request, or None to disconnect."""

    class ProxyHandler(BaseHTTPRequestHandler):
        def respond(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = _filter_headers(self.headers)
            response = handle(
                ProxyRequest(server.base, client, self.command, self.path, headers, body)
            )
            if response is not None:
                with suppress(ConnectionError):
                    self.send_response(response.status)
                    length = response.length or len(response.body)
                    for name, value in {**response.headers, "Content-Length": length}.items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(response.body)

        do_GET = do_POST = respond  # noqa: N815

        def log_message(self, *_):
            pass

    with (
        ThreadingHTTPServer(("127.0.0.1", 0), ProxyHandler) as proxy_server,
        httpx2.Client() as client,
    ):
        Thread(target=proxy_server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{proxy_server.server_port}"
        finally:
            proxy_server.shutdown()


def transform_rows(response, transform):
    """Return ``response`` with ``transform`` applied to its list of rows."""
    if response.status == 200 and "json" in response.headers.get("content-type", ""):
        document = json.loads(response.body)
        document["results"]["bindings"] = transform(document["results"]["bindings"])
        response.body = json.dumps(document).encode()
    return response


def truncate_response(response, max_rows):
    """Silently truncate ``response`` to ``max_rows``, and relabel its blank nodes."""

    def transform(rows):
        labels = {}
        for term in (term for row in rows[:max_rows] for term in row.values()):
            if term["type"] == "bnode":
                term["value"] = labels.setdefault(term["value"], f"b{len(labels)}")
        return rows[:max_rows]

    return transform_rows(response, transform)


def _filter_headers(headers):
    return {
        name.lower(): value for name, value in headers.items() if name.lower() in _FORWARDED_HEADERS
    }
