"""Annotated facts with conflicts, beside the standard job of a million triples.

python -m benchmarks.facts [--facts N]
"""

import argparse
import os
import random
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import workload
from benchmarks.end_to_end import measure_command

FULL_SIZE = 200_000
SOURCE_COUNT = 500
COMMAND = [sys.executable, "-m", "prov_belief"]


def write_facts(path, fact_count, seed=0):
    """Write ``fact_count`` facts, each with one or two sources; half of them are in conflict."""
    rng = random.Random(seed)
    prefixes = workload.PREFIXES | {"owl": "http://www.w3.org/2002/07/owl#"}

    def format_fact(subject, predicate, value):
        sources = rng.sample(range(SOURCE_COUNT), rng.randint(1, 2))
        annotations = " ".join(f"{{| prov:wasDerivedFrom ex:source{n} |}}" for n in sources)
        return f"ex:person{subject} ex:{predicate} ex:{value} {annotations} .\n"

    with path.open("w", encoding="utf-8") as stream:
        stream.writelines(f"@prefix {name}: <{iri}> .\n" for name, iri in prefixes.items())
        stream.write("ex:bornIn a owl:FunctionalProperty . ex:diedIn a owl:FunctionalProperty .\n")
        for source in range(SOURCE_COUNT):
            stream.write(f"ex:source{source} pb:accuracy {rng.uniform(0.6, 0.99):.2f} .\n")
        for person in range(fact_count // 4):
            towns = [f"town{n}" for n in rng.sample(range(1000), 4)]
            predicates = "bornIn", "bornIn", "diedIn", "livedIn"
            stream.writelines(map(format_fact, [person] * 4, predicates, towns, strict=True))


def measure_job(arguments):
    """Return the wall-clock seconds, the CPU seconds and the peak MB of one command."""
    before = os.times()
    seconds, memory = measure_command([*COMMAND, *arguments])
    return seconds, sum(os.times()[2:4]) - sum(before[2:4]), memory


def run_benchmark(directory, fact_count):
    standard, small, full, output = (
        directory / f"{name}.ttl" for name in ("standard", "small", "full", "out")
    )
    workload.write_turtle(standard, workload.FULL_SIZE)
    write_facts(small, fact_count // 10)
    write_facts(full, fact_count)
    jobs = {
        "standard job, assess -o": ["assess", standard, "-o", output],
        f"{fact_count:,} facts, assess -o": ["assess", full, "-o", output],
        f"{fact_count:,} facts, facts -o": ["facts", full, "-o", output],
        f"{fact_count // 10:,} facts, assess -o": ["assess", small, "-o", output],
    }
    # Interleaved, so that a change in the machine's load bears on all jobs alike.
    costs = np.min([list(map(measure_job, jobs.values())) for _ in range(3)], axis=0)
    print("| Job | Seconds | Against the standard job | CPU seconds | Against it | MB |")
    for name, cost, ratios in zip(jobs, costs, costs / costs[0], strict=True):
        print(
            f"| {name} | {cost[0]:.1f} | {ratios[0]:.2f}x | {cost[1]:.1f} | {ratios[1]:.2f}x "
            f"| {cost[2]:.0f} |"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--facts", type=int, default=FULL_SIZE)
    with tempfile.TemporaryDirectory() as temporary:
        run_benchmark(Path(temporary), parser.parse_args().facts)
