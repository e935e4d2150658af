"""The server under load, beside rdflib's engine. Run: python -m benchmarks.serve [CLAIMS [SECONDS]]

16 clients read beliefs over loopback while one more changes priors, each as fast as it can. Both
engines sit behind the same server, and read the same replicas of the same store.

Every answer is checked. A write multiplies a claim's prior odds, and so its posterior odds, by a
known factor. An answer is stale unless it shows all writes acknowledged before it was asked for.
"""

import asyncio
import json
import math
import os
import random
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from http.client import HTTPConnection
from pathlib import Path
from statistics import quantiles
from tempfile import TemporaryDirectory
from time import monotonic

import psutil

from benchmarks import workload
from prov_belief.formats import ReadOptions
from prov_belief.server.access import AccessPolicy
from prov_belief.server.jobs.querying import QueryRequest, QueryWorker
from prov_belief.server.limits import ServerLimits
from prov_belief.server.responses import ResponseBody
from prov_belief.stores.loading import load_files

CLIENTS, WRITTEN_CLAIMS = 16, 20
TOKEN = os.environ.setdefault("BENCHMARK_TOKEN", os.urandom(16).hex())
STEP = 1e-3  # What a write adds to the log odds.
QUERIES = {
    "one belief": "SELECT ?belief {{ ex:c{0} pb:belief ?belief }}",
    "belief and reports": """SELECT ?belief ?report ?credibility {{
        ex:c{0} pb:belief ?belief .
        ?report pb:asserts|pb:denies ex:c{0} ; pb:credibility ?credibility }}""",
}


class RdflibQueryWorker(QueryWorker):
    def evaluate_query(self, query_request: QueryRequest) -> ResponseBody:
        from oxrdflib import OxigraphStore
        from rdflib.graph import DATASET_DEFAULT_GRAPH_ID, Graph

        if getattr(self, "engine", None) is not self.replica.backend.engine:
            self.engine = self.replica.backend.engine
            self.graph = Graph(OxigraphStore(store=self.engine), DATASET_DEFAULT_GRAPH_ID)
        result = self.graph.query(
            query_request.text, initNs=workload.PREFIXES, use_store_provided=False
        )
        return ResponseBody(result.serialize(format="json"), "application/sparql-results+json")


def serve_store(store: str, engine: str) -> None:
    # The server's children must find the class by the name of its module.
    from benchmarks import serve as this_module
    from prov_belief.server.listener import open_listener, run_server
    from prov_belief.server.service import SparqlService

    worker_class = this_module.RdflibQueryWorker if engine == "rdflib" else QueryWorker
    service = SparqlService(Path(store), ServerLimits(), ReadOptions(), query_worker=worker_class)
    listener = open_listener("127.0.0.1", 0)
    port = listener.getsockname()[1]
    run_server(
        service,
        AccessPolicy(token=TOKEN, writable=True),
        listener,
        lambda _: print(port, flush=True),
    )


class Client:
    """One persistent connection. A full HTTP library would take more CPU than the server does."""

    async def connect(self, port: int) -> Client:
        self.responses, self.requests = await asyncio.open_connection("127.0.0.1", port)
        return self

    async def post(self, kind: str, text: str) -> tuple[int, bytes]:
        self.requests.write(
            f"POST /sparql HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n"
            f"Content-Type: application/sparql-{kind}\r\nContent-Length: {len(text)}\r\n\r\n"
            f"{text}".encode()
        )
        headers = await self.responses.readuntil(b"\r\n\r\n")
        size = headers.partition(b"content-length:")[2].partition(b"\r")[0]
        return int(headers.split()[1]), await self.responses.readexactly(int(size or 0))

    async def fetch_value(self, claim: int, name: str) -> str:
        _, body = await self.post("query", f"SELECT ?v {{ ex:c{claim} pb:{name} ?v }}")
        return json.loads(body)["results"]["bindings"][0]["v"]["value"]


def compute_logit(probability: str) -> float:
    return math.log(float(probability) / (1 - float(probability)))


@dataclass
class PriorState:
    """A claim whose prior is changed: its initial values, and its write counts."""

    prior: str
    belief: str
    sent: int = 0
    acknowledged: int = 0


@dataclass
class LoadTest:
    claims: int
    query: str
    end: float
    written: dict[int, PriorState]
    counts: Counter[str] = field(default_factory=Counter)
    latencies: list[float] = field(default_factory=list)

    async def read(self, client: Client, rng: random.Random) -> None:
        while (start := monotonic()) < self.end:
            claim = rng.randrange(WRITTEN_CLAIMS if rng.random() < 0.5 else self.claims)
            state = self.written.get(claim)
            min_writes = state.acknowledged if state else 0
            status, body = await client.post("query", self.query.format(claim))
            self.latencies.append(monotonic() - start)
            if status != 200 or not (rows := json.loads(body)["results"]["bindings"]):
                self.counts["errors"] += 1
            elif state:
                writes = (
                    compute_logit(rows[0]["belief"]["value"]) - compute_logit(state.belief)
                ) / STEP
                is_integer = abs(writes - round(writes)) < 0.01
                self.counts["stale"] += not (
                    is_integer and min_writes <= round(writes) <= state.sent
                )

    async def write(self, client: Client, rng: random.Random) -> None:
        last = {claim: state.prior for claim, state in self.written.items()}
        while monotonic() < self.end:
            state = self.written[claim := rng.randrange(WRITTEN_CLAIMS)]
            state.sent += 1
            prior = f"{1 / (1 + math.exp(-compute_logit(state.prior) - STEP * state.sent)):.15f}"
            status, _ = await client.post(
                "update",
                f"DELETE DATA {{ ex:c{claim} pb:prior {last[claim]} }} ; "
                f"INSERT DATA {{ ex:c{claim} pb:prior {prior} }}",
            )
            last[claim], state.acknowledged = prior, state.sent
            self.counts["writes" if status == 204 else "errors"] += 1


async def run_load_test(port: int, claims: int, query: str, seconds: float) -> LoadTest:
    writer, *readers = [await Client().connect(port) for _ in range(CLIENTS + 1)]
    written = {
        claim: PriorState(
            await writer.fetch_value(claim, "prior"), await writer.fetch_value(claim, "belief")
        )
        for claim in range(WRITTEN_CLAIMS)
    }
    load = LoadTest(claims, query, monotonic() + seconds, written)
    reading = (load.read(client, random.Random(seed)) for seed, client in enumerate(readers))
    await asyncio.gather(load.write(writer, random.Random(0)), *reading)
    for client in (writer, *readers):
        client.requests.close()
    return load


@contextmanager
def start_server(store: Path, engine: str) -> Iterator[tuple[int, psutil.Process]]:
    """Yield the port and the process of a server."""
    command = [sys.executable, "-m", "benchmarks.serve", "--serve", str(store), engine]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with psutil.Popen(command, stdout=subprocess.PIPE, env=environment) as server:
        try:
            yield int(server.stdout.readline()), server
        finally:
            server.terminate()


def measure_engine(store: Path, engine: str, claims: int, seconds: float) -> dict[str, float]:
    """Print a row for each query, and return its reads per second."""
    rates = {}
    with start_server(store, engine) as (port, server):
        for name, query in QUERIES.items():
            warm_up = asyncio.run(run_load_test(port, claims, query, seconds / 4))
            load = asyncio.run(run_load_test(port, claims, query, seconds))
            rates[name], percentiles = (
                len(load.latencies) / seconds,
                quantiles(load.latencies, n=100),
            )
            totals = load.counts + warm_up.counts
            memory = sum(item.memory_info().rss for item in (server, *server.children()))
            print(
                f"{name:20}{engine:13}{rates[name]:8,.0f}{load.counts['writes'] / seconds:10.0f}"
                f"{percentiles[49] * 1e3:11.1f}{percentiles[98] * 1e3:8.1f}{totals['errors']:8}"
                f"{totals['stale']:7}{memory / 2**20:7,.0f}"
            )
    return rates


def time_pages(store: Path) -> None:
    start = monotonic()
    with start_server(store, "prov-belief") as (port, _):
        print(f"\nready in {monotonic() - start:.1f} s")
        for path in ("/explain?claim=ex:c0", "/explain?claim=ex:c1", "/", "/"):
            with closing(HTTPConnection("127.0.0.1", port)) as connection:
                start = monotonic()
                connection.request("GET", path)
                print(f"{path}: {connection.getresponse().status} in {monotonic() - start:.2f} s")


def main(claims: int = workload.FULL_SIZE, seconds: int = 12) -> None:
    with TemporaryDirectory() as name:
        file, store = Path(name) / "data.ttl", Path(name) / "store"
        workload.write_turtle(file, claims)
        start = monotonic()
        count = load_files(store, [file], ReadOptions(), None).quad_count
        print(f"{count:,} triples, loaded and assessed in {monotonic() - start:.0f} s\n")
        print(
            f"{'Query':20}{'Engine':13} Reads/s  Writes/s  Median ms  99% ms  Errors  Stale     MB"
        )
        native_rates, rdflib_rates = (
            measure_engine(store, item, claims, seconds) for item in ("prov-belief", "rdflib")
        )
        print()
        for name in QUERIES:
            print(f"{name}: {native_rates[name] / rdflib_rates[name]:.1f}x rdflib's engine")
        time_pages(store)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--serve"]:
        serve_store(*sys.argv[2:])
    else:
        main(*map(int, sys.argv[1:]))
