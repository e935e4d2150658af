"""Analyses of one claim in a store, and in one a tenth its size.

Run: python -m benchmarks.store_analysis [CLAIMS]

The target is a ratio of at most 2. Every time is that of the first call on a new process or graph,
as the median of a few. Exits with status 1 if a ratio misses the target.
"""

import subprocess
import sys
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from urllib.request import urlopen

from rdflib import Dataset

import prov_belief
from benchmarks import workload
from benchmarks.measuring import time_call
from benchmarks.serve import start_server
from prov_belief.formats import ReadOptions
from prov_belief.stores.loading import load_files

MAX_RATIO = 2
REPETITIONS = 3


def time_server(store: Path) -> float:
    with start_server(store, "prov-belief") as (port, _):
        return time_call(lambda: urlopen(f"http://127.0.0.1:{port}/explain?claim=ex:c0").read())[0]


def time_command(arguments: str, store: Path) -> float:
    command = [sys.executable, "-m", "prov_belief", *arguments.split(), "--store", str(store)]
    return time_call(lambda: subprocess.run(command, check=True, capture_output=True))[0]


def time_function(analyze: Callable[[Dataset], object], store: Path) -> float:
    with closing(Dataset("ProvBelief")) as dataset:
        dataset.open(str(store))
        return time_call(lambda: analyze(dataset))[0]


CASES = {
    "GET /explain": time_server,
    "explain --store": partial(time_command, "explain --claim ex:c0"),
    "explain --store, by local name": partial(time_command, "explain --claim c0"),
    "what-if --store": partial(time_command, "what-if --set ex:c0 prior 0.9"),
    "explain()": partial(time_function, partial(prov_belief.explain, subject="ex:c0")),
    "what_if()": partial(time_function, partial(prov_belief.what_if, verify={"ex:c0": True})),
}


def main(claim_count: int = workload.FULL_SIZE) -> None:
    with TemporaryDirectory() as directory:
        stores, quad_counts = [], []
        for size in (claim_count // 10, claim_count):
            file, store = Path(directory, f"{size}.ttl"), Path(directory, f"store-{size}")
            workload.write_turtle(file, size)
            quad_counts.append(load_files(store, [file], ReadOptions(), None).quad_count)
            stores.append(store)
        print(f"{'Triples':32}{quad_counts[0]:10,}{quad_counts[1]:12,}  Ratio")
        ratios = []
        for name, measure in CASES.items():
            small, large = (median(measure(s) for _ in range(REPETITIONS)) for s in stores)
            ratios.append(large / small)
            print(f"{name:32}{small:8.3f} s{large:10.3f} s{ratios[-1]:7.2f}", flush=True)
    sys.exit(max(ratios) > MAX_RATIO)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
