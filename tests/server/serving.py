"""A real ``prov-belief serve`` on loopback, and a client for it."""

import os
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2
import psutil

EXAMPLES = Path(__file__).parents[2] / "examples"
TOKEN = "a-token-for-the-tests"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
EX = "http://example.org/"
PREFIXES = f"""PREFIX : <{EX}> PREFIX pb: <https://w3id.org/prov-belief#>
PREFIX prov: <http://www.w3.org/ns/prov#> PREFIX rdfs: <http://www.w3.org/2000/01/rdf-schema#>
"""
# Even odds, and three sources that are right 4 times in 5: each report multiplies the odds by 4.
FLOOD = ':flood a pb:Claim ; rdfs:label "Flood" ; pb:prior 0.5 .' + "".join(
    f" :{name} a prov:Agent ; pb:accuracy 0.8 ." for name in ("ann", "bob", "cy")
)
DIGITS = " ".join(f"VALUES ?v{index} {{ 0 1 2 3 4 5 6 7 8 9 }}" for index in range(14))
RUNAWAY = f"SELECT (COUNT(*) AS ?n) {{ {DIGITS} }}"


def build_report(source):
    return f":{source}Says prov:wasAttributedTo :{source} ; pb:asserts :flood ."


class ServerClient:
    def __init__(self, process, url):
        self.process, self.url, self.endpoint = process, url, f"{url}sparql"
        self.port = httpx2.URL(url).port
        self.http = httpx2.Client(base_url=url, timeout=120, trust_env=False)

    def query(self, text, accept="*/*", **parameters):
        parameters = {name.replace("_", "-"): value for name, value in parameters.items()}
        form = {"query": PREFIXES + text, **parameters}
        return self.http.post("sparql", data=form, headers={"Accept": accept})

    def select_rows(self, text, **parameters):
        document = self.query(text, **parameters).raise_for_status().json()
        names = document["head"]["vars"]
        return [
            tuple(row[name]["value"] for name in names) for row in document["results"]["bindings"]
        ]

    def ask(self, pattern):
        return self.query(f"ASK {{ {pattern} }}").raise_for_status().json()["boolean"]

    def get_belief(self, claim="flood"):
        ((value,),) = self.select_rows(f"SELECT ?belief {{ :{claim} pb:belief ?belief }}")
        return float(value)

    def get_triples(self):
        """Return all triples except those of the pb:Assessment."""
        return sorted(self.select_rows("SELECT * { ?s ?p ?o MINUS { ?s a pb:Assessment } }"))

    def update(self, text, **parameters):
        form = {"update": PREFIXES + text}
        return self.http.post("sparql", data=form, params=parameters, headers=BEARER)

    def post_document(self, content, media_type=None, **parameters):
        headers = BEARER | ({"Content-Type": media_type} if media_type else {})
        return self.http.post("documents", content=content, params=parameters, headers=headers)

    def send_without_waiting(self, kind, text):
        """Send a query or an update, and return the connection without waiting."""
        connection, body = socket.create_connection(("127.0.0.1", self.port)), PREFIXES + text
        connection.sendall(
            f"POST /sparql HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n"
            f"Content-Type: application/sparql-{kind}\r\nContent-Length: {len(body)}\r\n\r\n"
            f"{body}".encode()
        )
        return connection

    def list_workers(self):
        return psutil.Process(self.process.pid).children()

    @contextmanager
    def watch_workers(self):
        """Yield a function that waits for ``count`` existing workers to be busy."""
        before = {child: get_cpu_seconds(child) for child in self.list_workers()}

        def wait_for_busy_workers(count=1):
            def list_busy():
                return [
                    child for child, cpu in before.items() if get_cpu_seconds(child) > cpu + 0.4
                ]

            wait_until(lambda: len(list_busy()) >= count)
            return list_busy()

        yield wait_for_busy_workers


def get_cpu_seconds(process):
    with suppress(psutil.NoSuchProcess):
        return sum(process.cpu_times()[:2])
    return 0


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def start_server(*arguments, **environment):
    command = [sys.executable, "-m", "prov_belief", "serve", "--port", "0", *map(str, arguments)]
    environment = os.environ | {"PROV_BELIEF_SERVER_TOKEN": TOKEN} | environment
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            server = ServerClient(process, re.search(r"http://\S+", process.stdout.readline())[0])
            with server.http:
                yield server
        finally:
            process.terminate()
