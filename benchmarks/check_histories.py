"""Simulated histories of pipeline runs, and how well their fault rates are recovered.

Run: python -m benchmarks.check_histories
"""

import argparse
import io
from collections.abc import Sequence
from time import process_time

import numpy as np

from prov_belief.formats import ReadOptions, read
from prov_belief.learning import learn_quads
from prov_belief.vocabulary import PREFIXES

DETECTABILITY = SENSITIVITY = 0.5


def format_run(job: str, run: int, inputs: Sequence[str], has_passed: bool | None = None) -> str:
    """Return one run of ``job`` as Turtle, with a check of its output unless that is None."""
    activity, output = f":{job}_{run}", f":{job}_out_{run}"
    lines = [
        f"{output} prov:wasGeneratedBy {activity} .",
        f"{activity} prov:qualifiedAssociation [ prov:hadPlan :{job} ] .",
        *(f"{activity} prov:used :{source}_out_{run} ." for source in inputs),
    ]
    if has_passed is not None:
        lines.append(f"[] a :Test ; pb:checks {output} ; pb:passed {str(has_passed).lower()} .")
    return "\n".join(lines) + "\n"


def simulate_history(seed: int, job_count: int, run_count: int) -> tuple[str, dict[str, float]]:
    """Return runs of a random pipeline, with every output checked, and each job's fault rate."""
    rng = np.random.default_rng(seed)
    rates = rng.beta(0.7, 6, job_count)
    inputs = [rng.choice(job, min(job, rng.integers(3)), replace=False) for job in range(job_count)]
    lineages = np.eye(job_count, dtype=bool)
    for job, sources in enumerate(inputs):
        lineages[job] |= lineages[sources].any(axis=0)
    runs = []
    for run in range(run_count):
        is_detectable = rng.random(job_count) < rates * DETECTABILITY
        is_caught = lineages & is_detectable & (rng.random(lineages.shape) < SENSITIVITY)
        for job, sources in enumerate(inputs):
            names = [f"job{source}" for source in sources]
            runs.append(format_run(f"job{job}", run, names, not is_caught[job].any()))
    return "".join(runs), {f"job{job}": rate for job, rate in enumerate(rates.tolist())}


def main(seed_count: int) -> None:
    prefixes = {"": "http://example.org/", **PREFIXES}
    header = "".join(f"@prefix {name}: <{iri}> .\n" for name, iri in prefixes.items())
    print("| Jobs | Runs | Coverage | Mean width | Mean error | With built-in rates | CPU |")
    print("|--:" * 7 + "|")
    for job_count, run_count in ((10, 20), (10, 200), (50, 50)):
        rows, start = [], process_time()
        for seed in range(seed_count):
            turtle, rates = simulate_history(seed, job_count, run_count)
            quads = read([io.BytesIO((header + turtle).encode())], ReadOptions(format="turtle"))
            for e in learn_quads(quads).estimates:
                if (rate := rates.get(e.label[1:])) is not None:
                    errors = abs(e.value - rate), abs(0.001 - rate)
                    rows.append((e.lower <= rate <= e.upper, e.upper - e.lower, *errors))
        means = " | ".join(f"{mean:.3f}" for mean in np.mean(rows, axis=0))
        seconds = (process_time() - start) / seed_count
        print(f"| {job_count} | {run_count} | {means} | {seconds:.1f} s |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10, help="pipelines of each size")
    main(parser.parse_args().seeds)
