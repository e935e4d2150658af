"""Real triple stores on loopback."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx2
import pytest

from prov_belief import Endpoint

USER, PASSWORD = "writer", "open-sesame"
ROW_LIMIT = 500
RESULTS_GRAPH = "urn:prov-belief:results"
PREFIXES = """
PREFIX : <http://example.org/>
PREFIX pb: <https://w3id.org/prov-belief#>
PREFIX prov: <http://www.w3.org/ns/prov#>
PREFIX owl: <http://www.w3.org/2002/07/owl#>
PREFIX rdfs: <http://www.w3.org/2000/01/rdf-schema#>
PREFIX xsd: <http://www.w3.org/2001/XMLSchema#>
"""

_VIRTUOSO_INI = """
[Database]
DatabaseFile = store.db
ErrorLogFile = store.log
LockFile = store.lck
TransactionFile = store.trx
xa_persistent_file = store.pxa
[TempDatabase]
DatabaseFile = temp.db
TransactionFile = temp.trx
[Parameters]
ServerPort = 127.0.0.1:{sql}
DisableUnixSocket = 1
NumberOfBuffers = 10000
[HTTPServer]
ServerPort = 127.0.0.1:{http}
ServerThreads = 5
[SPARQL]
ResultSetMaxRows = {cap}
"""


@dataclass
class TripleStoreServer:
    """Sets up and inspects a store without the code under test."""

    name: str
    base: str
    query_path: str
    update_path: str
    load_path: str
    client: httpx2.Client

    def build_endpoint(self, base=None, **options):
        base = base or self.base
        return Endpoint(base + self.query_path, base + self.update_path, **options)

    def load(self, turtle, graph="urn:test:data"):
        target = f"graph={graph}" if graph else "default"
        self.client.post(
            f"{self.base}{self.load_path}?{target}",
            content=turtle.encode(),
            headers={"Content-Type": "text/turtle"},
        ).raise_for_status()

    def update(self, text):
        url = self.base + self.update_path
        self.client.post(url, data={"update": PREFIXES + text}).raise_for_status()

    def select(self, text, columns=None):
        """Return every row as a tuple of strings. Several pages need ``columns`` to sort by."""
        rows = []
        if columns:  # Virtuoso's own order changes between pages.
            text = f"SELECT {columns} {{ {{ {text} ORDER BY ?s ?p ?o }} }}"
        size = ROW_LIMIT if self.name == "virtuoso" else 10**6
        while True:
            response = self.client.post(
                self.base + self.query_path,
                data={"query": f"{PREFIXES}{text} LIMIT {size} OFFSET {len(rows)}"},
                headers={"Accept": "application/sparql-results+json"},
            )
            actual = response.raise_for_status().json()
            page = actual["results"]["bindings"]
            rows += (tuple(row[item]["value"] for item in actual["head"]["vars"]) for row in page)
            if len(page) < size:
                return rows

    def query_triples(self, graph):
        return set(self.select(f"SELECT ?s ?p ?o {{ GRAPH <{graph}> {{ ?s ?p ?o }} }}", "?s ?p ?o"))

    def count_graph_sizes(self):
        """Return the size of each named graph."""
        return dict(self.select("SELECT ?g (COUNT(*) AS ?n) { GRAPH ?g { ?s ?p ?o } } GROUP BY ?g"))

    def clear(self):
        if self.name == "oxigraph":
            self.update("DROP ALL")
        for graph in self.count_graph_sizes():
            if graph.startswith("urn:"):
                self.update(f"DROP SILENT GRAPH <{graph}>")


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def run_oxigraph(*options):
    port = find_free_port()
    command = [_find_program("oxigraph"), "serve", "--bind", f"127.0.0.1:{port}", *options]
    with _run_process(command, port), httpx2.Client(timeout=60) as client:
        yield TripleStoreServer(
            "oxigraph", f"http://127.0.0.1:{port}", "/query", "/update", "/store", client
        )


@contextmanager
def run_virtuoso(directory):
    sql, http = find_free_port(), find_free_port()
    (directory / "virtuoso.ini").write_text(_VIRTUOSO_INI.format(sql=sql, http=http, cap=ROW_LIMIT))
    grants = (
        f"DB.DBA.USER_CREATE('{USER}', '{PASSWORD}'); GRANT SPARQL_UPDATE TO \"{USER}\"; "
        f"DB.DBA.RDF_DEFAULT_USER_PERMS_SET('{USER}', 7);"
    )
    client = httpx2.Client(auth=httpx2.DigestAuth(USER, PASSWORD), timeout=60)
    with _run_process([_find_program("virtuoso-t"), "+foreground"], sql, directory), client:
        # A new database has the administrator that Virtuoso ships with.
        admin = [_find_program("isql-vt"), f"127.0.0.1:{sql}", "dba", "dba", f"exec={grants}"]
        subprocess.run(admin, check=True, capture_output=True, timeout=60)
        paths = "/sparql", "/sparql-auth", "/sparql-graph-crud-auth"
        yield TripleStoreServer("virtuoso", f"http://127.0.0.1:{http}", *paths, client)


def _find_program(name):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    return shutil.which(name, path=path) or pytest.skip(f"{name} is not installed")


@contextmanager
def _run_process(command, port, directory=None):
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, cwd=directory, stdout=quiet, stderr=quiet) as process:
        try:
            deadline = time.monotonic() + 90
            while not is_listening(port):
                assert process.poll() is None, f"{command[0]} ended"
                assert time.monotonic() < deadline, f"{command[0]} did not start"
                time.sleep(0.05)
            yield
        finally:
            process.kill()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
