"""Time single updates of a live store, for `benchmarks.store`, in whichever version is on the path.

    python benchmarks/store_updates.py FILE CLAIM_COUNT [STORE_DIRECTORY]

Each line of input is "belief" or "credibility". It adds one report, reads that result, and prints
the CPU seconds and the value. Only the public API is used, so that any version can run it.
"""

import gc
import random
import sys
from time import process_time

import workload
from rdflib import PROV, RDF, Graph, Namespace

from prov_belief import PB

EX = Namespace(workload.PREFIXES["ex"])


def add_report_and_read(graph, claim_count, rng, result_name="belief"):
    """Add a report of a random claim; return the claim's belief or the report's credibility."""
    report, claim = EX[f"new{rng.random()}"], EX[f"c{rng.randrange(claim_count)}"]
    graph.add((report, RDF.type, PROV.Entity))
    graph.add((report, PROV.wasAttributedTo, EX[f"source{rng.randrange(workload.SOURCE_COUNT)}"]))
    graph.add((report, PB.asserts, claim))
    return float(graph.value(claim if result_name == "belief" else report, PB[result_name]))


def main(path, claim_count, directory=None):
    graph, rng = Graph("ProvBelief"), random.Random(0)
    if directory:
        graph.open(directory, create=True)
    graph.parse(path)
    graph.value(EX.c0, PB.belief)
    gc.collect()
    for line in sys.stdin:
        start = process_time()
        value = add_report_and_read(graph, int(claim_count), rng, line.strip())
        print(process_time() - start, value, flush=True)
    graph.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
