"""The live store beside its peers and a baseline version.

    python -m benchmarks.store [CLAIMS] [--baseline PATH_OR_REVISION] [--help]

Every time is CPU time, of all threads together. Adding and reading go through rdflib.
"""

import argparse
import gc
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory
from typing import Any

from rdflib import PROV, Graph, Namespace
from rdflib.plugins.stores.memory import Memory

import prov_belief
from benchmarks import workload
from benchmarks.measuring import measure_cpu_seconds
from benchmarks.tables import MAX_DIFFERENCE, ROOT, check_out_baseline
from prov_belief import PB, ProvBeliefStore
from prov_belief.assessment import assess_quads
from prov_belief.formats import read, to_rdflib

EX = Namespace(workload.PREFIXES["ex"])
KINDS, MEASURES = ("memory", "disk", "wrapped"), ("report", "adding", "sparql")
REPORT_COUNT = 300
QUERIES = {
    "mean credibility by source": """
        SELECT ?source (AVG(?credibility) AS ?mean) (COUNT(*) AS ?n) {
            ?entity prov:wasAttributedTo ?source ; pb:credibility ?credibility
        } GROUP BY ?source""",
    "most denied likely claims": """
        SELECT ?claim (COUNT(*) AS ?n) {
            ?claim pb:belief ?belief FILTER(?belief > 0.5) ?report pb:denies ?claim
        } GROUP BY ?claim ORDER BY DESC(?n) LIMIT 20""",
    "steps that lose credibility": """
        SELECT (COUNT(*) AS ?n) {
            ?output prov:wasGeneratedBy ?step ; pb:credibility ?after .
            ?step prov:used ?input . ?input pb:credibility ?before FILTER(?after < ?before - 0.1)
        }""",
}


def read_triples(path: Path) -> list[tuple[Any, ...]]:
    quads = read([path])
    nodes = [to_rdflib(term) for term in quads.terms]
    return [(nodes[s], nodes[p], nodes[o]) for s, p, o, _ in quads.rows.tolist()]


def create_graphs(kind: str, directory: Path) -> tuple[Graph, Graph]:
    """Return an empty live graph, and one on the bare engine."""
    if kind == "wrapped":
        return Graph(ProvBeliefStore(store=Memory())), Graph()
    live, bare = Graph("ProvBelief"), Graph("Oxigraph")
    if kind == "disk":
        directory.mkdir()
        live.open(str(directory / "live"), create=True)
        bare.open(str(directory / "bare"), create=True)
    return live, bare


def add_triples(graph: Graph, triples: list[tuple[Any, ...]]) -> None:
    for triple in triples:
        graph.add(triple)
    # A read makes the engine take the buffered writes.
    assert triples[-1] in graph


def count_rows(graph: Graph, query: str) -> int:
    return len(graph.query(query, initNs={"pb": PB, "prov": PROV}))


def reopen_and_read(path: Path) -> None:
    graph = Graph("ProvBelief")
    graph.open(str(path))
    assert graph.value(EX.c0, PB.belief) is not None
    graph.close()


def measure_full_assessment(path: Path, plain: Graph) -> None:
    times = {
        "assess(graph)": measure_cpu_seconds(prov_belief.assess, plain),
        "Turtle without rdflib": measure_cpu_seconds(
            lambda: assess_quads(read([path])).build_triples()
        ),
    }
    print("from scratch:", ", ".join(f"{time:.1f} s by {name}" for name, time in times.items()))


def measure_adding(kind: str, path: Path) -> Graph:
    triples = read_triples(path)
    live, bare = create_graphs(kind, path.with_suffix(""))
    gc.collect()
    bare_seconds = measure_cpu_seconds(add_triples, bare, triples)
    bare.close()
    del bare
    gc.collect()
    live_seconds = measure_cpu_seconds(add_triples, live, triples)
    ratio = live_seconds / bare_seconds
    print(f"  adding {len(triples):,} triples: {live_seconds:.1f} s, {ratio:.2f}x the bare store")
    return live


def measure_reports(kind: str, path: Path, claim_count: int, baseline: Path) -> None:
    """Time single updates in this version and in ``baseline``. They alternate, to share noise."""
    with ExitStack() as stack:
        processes = []
        for name, checkout in (("baseline", baseline), ("current", ROOT)):
            command = [sys.executable, ROOT / "benchmarks/store_updates.py", path, str(claim_count)]
            process = subprocess.Popen(
                command + [path.with_suffix(f".{name}")] * (kind == "disk"),
                env=os.environ | {"PYTHONPATH": str(checkout)},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
            processes.append(stack.enter_context(process))
        # The first read of a belief also computes what the reads of credibilities deferred.
        for result_name in ("credibility", "belief"):
            rounds = [
                [request_update(process, result_name) for process in processes]
                for _ in range(REPORT_COUNT)
            ]
            if any(abs(old[1] - new[1]) > MAX_DIFFERENCE for old, new in rounds):
                sys.exit(f"a {result_name} differs by more than {MAX_DIFFERENCE}")
            old_times, new_times = ([row[index][0] for row in rounds] for index in (0, 1))
            print(
                f"  {claim_count:,} claims, one report and a {result_name}: median "
                f"{median(new_times) * 1e3:.1f} ms, {median(old_times) / median(new_times):.2f}x "
                f"as fast as the baseline (by the mean, {mean(old_times) / mean(new_times):.2f}x)"
            )


def request_update(process: subprocess.Popen[str], result_name: str) -> list[float]:
    """Return the CPU seconds and the result of one update in ``process``."""
    print(result_name, file=process.stdin, flush=True)
    return list(map(float, process.stdout.readline().split()))


def measure_bulk_operations(path: Path, kinds: list[str], measures: list[str]) -> None:
    rdflib_seconds = {}
    if "sparql" in measures:
        plain = Graph()
        add_triples(plain, read_triples(path))
        measure_full_assessment(path, plain)
        rdflib_seconds = {
            name: measure_cpu_seconds(count_rows, plain, query) for name, query in QUERIES.items()
        }
        del plain
    for kind in kinds:
        print(kind)
        live = measure_adding(kind, path)
        print(f"  first read: {measure_cpu_seconds(live.value, EX.c0, PB.belief):.1f} s")
        gc.collect()
        for name, reference in rdflib_seconds.items() if kind != "wrapped" else ():
            seconds = measure_cpu_seconds(count_rows, live, QUERIES[name])
            print(
                f"  {name}: {seconds:.2f} s, {reference / seconds:.1f}x rdflib's engine on Memory"
            )
        live.close()
        del live
        if kind == "disk":
            seconds = measure_cpu_seconds(reopen_and_read, path.with_suffix("") / "live")
            print(f"  reopen, read, close: {seconds:.3f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("claims", nargs="?", type=int, default=workload.FULL_SIZE)
    parser.add_argument("--baseline", default="0b5a0e4", help="a checkout or a git revision")
    for option, choices in (("--engines", KINDS), ("--measures", MEASURES)):
        parser.add_argument(option, nargs="+", choices=choices, default=list(choices))
    options = parser.parse_args()
    with TemporaryDirectory() as name:
        directory = Path(name)
        paths = {
            count: directory / f"{count}.ttl" for count in (options.claims // 10, options.claims)
        }
        for claim_count, path in paths.items():
            workload.write_turtle(path, claim_count)
        if "report" in options.measures:
            baseline = check_out_baseline(options.baseline, directory)
            for kind in (kind for kind in options.engines if kind != "wrapped"):
                print(kind)
                for claim_count, path in paths.items():
                    measure_reports(kind, path, claim_count, baseline)
        if options.measures != ["report"]:
            assess_quads(read([paths[options.claims // 10]]))
            measure_bulk_operations(paths[options.claims], options.engines, options.measures)


if __name__ == "__main__":
    main()
