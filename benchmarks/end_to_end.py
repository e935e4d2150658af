"""The whole path, beside a script on pyAgrum; how cost grows; and the corpus beside the hiker.

    python -m benchmarks.end_to_end [turtle] [prov-json] [growth] [corpus] [--claims N]

`corpus` reads the directory named by PROV_BELIEF_SHARED.
"""

import argparse
import gc
import json
import os
import subprocess
import sys
import tempfile
import time
from multiprocessing import Process
from pathlib import Path
from unittest.mock import patch

from benchmarks import lineages, workload
from benchmarks.measuring import time_call
from prov_belief.resources import EXAMPLES
from prov_belief.vocabulary import PREFIXES

ASSESS = [sys.executable, "-m", "prov_belief", "assess"]


def measure_command(command):
    """Return the wall-clock seconds of ``command``, and the peak MB of its largest process."""
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def measure_fastest_run(times, command):
    return min(measure_command(command) for _ in range(times))


def compute_max_difference(product_results, peer_results):
    assert product_results.keys() == peer_results.keys(), "the two sides give different results"
    return max(abs(product_results[key] - peer_results[key]) for key in product_results)


def read_results(path):
    import pyoxigraph

    result_prefixes = ("belief", "logOdds", "sources", "credibility", "effectiveS")
    return {
        (quad.subject.value, quad.predicate.value): float(quad.object.value)
        for quad in pyoxigraph.parse(path=path)
        if quad.predicate.value.removeprefix(PREFIXES["pb"]).startswith(result_prefixes)
    }


def benchmark_turtle(directory, claims):
    source, product_results, peer_results = (
        directory / name for name in ("in.ttl", "ours.ttl", "theirs.ttl")
    )
    workload.write_turtle(source, claims)
    runs = [measure_command([*ASSESS, source, "-o", product_results]) for _ in range(3)]
    peer, peer_memory = measure_command(
        [sys.executable, "-m", "benchmarks.peer_script", source, peer_results]
    )
    runs += (measure_command([*ASSESS, source, "-o", product_results]) for _ in range(2))
    seconds, memory = sorted(runs)[len(runs) // 2]
    difference = compute_max_difference(read_results(product_results), read_results(peer_results))
    print(
        f"Turtle: {seconds:.1f} s, {memory:.0f} MB; rdflib + pyAgrum {peer:.0f} s, "
        f"{peer_memory:.0f} MB; {peer / seconds:.1f}x; answers within {difference:.0e}"
    )


def benchmark_prov_json(directory, claims):
    """Time the path from the file to result triples, less the time that prov takes to read it.

    That is the time spent inside its decoder, and that of ``json.loads``, which it would call.
    """
    from prov.model import ProvDocument

    from benchmarks import peer_script
    from prov_belief.assessment import assess_quads
    from prov_belief.forking import allow_forking
    from prov_belief.formats import read
    from prov_belief.formats.documents import reading
    from prov_belief.terms import get_text

    decode, durations = reading.decode_json_container, []

    def time_decoder(*arguments):
        durations.append(time_call(decode, *arguments)[0])

    def assess_file():
        with allow_forking():
            return assess_quads(read([source])).build_triples()

    workload.write_prov_json(source := directory / "in.json", claims)
    gc.disable()
    with patch.object(reading, "decode_json_container", time_decoder):
        seconds, triples = time_call(assess_file)
    prov_seconds = sum(durations) + time_call(json.loads, source.read_text(encoding="utf-8"))[0]
    seconds -= prov_seconds
    gc.collect()
    document = ProvDocument.deserialize(str(source))
    peer, results = time_call(
        lambda: list(peer_script.compute_results(peer_script.read_document_job(document)))
    )
    gc.enable()
    product_results = {(get_text(s), get_text(p)): float(get_text(o)) for s, p, o in triples}
    peer_results = {(node.uri, PREFIXES["pb"] + name): value for node, name, value in results}
    # In PROV-JSON a claim is an entity too, so we give it a credibility that the script does not.
    difference = compute_max_difference(
        {key: product_results[key] for key in peer_results}, peer_results
    )
    print(
        f"PROV-JSON: {seconds:.1f} s; prov + pyAgrum {peer:.0f} s; {peer / seconds:.1f}x; "
        f"answers within {difference:.0e}; prov reads for {prov_seconds:.0f} s"
    )


def benchmark_growth(directory, _):
    """Compare each shape at its full size with a tenth of that size."""
    source, output = directory / "in.ttl", directory / "out.ttl"
    print("| Shape | Size | Seconds | MB | Time against a tenth | Memory against a tenth | Exact |")
    for shape, size in lineages.SHAPES.items():
        costs = []
        for job_size in (size // 10, size):
            lineages.write_shape(source, shape, job_size)
            costs.append(measure_fastest_run(2, [*ASSESS, source, "-o", output]))
        (small, small_memory), (seconds, memory) = costs
        with output.open(encoding="utf-8") as lines:
            is_sampled = any("pb:error" in line for line in lines)
        print(
            f"| {lineages.get_shape_name(shape)} | {size:,} | {seconds:.1f} | {memory:.0f} "
            f"| {seconds / small:.1f}x | {memory / small_memory:.1f}x "
            f"| {'no' if is_sampled else 'yes'} |"
        )


def benchmark_corpus(directory, _):
    hiker, _ = measure_fastest_run(5, [*ASSESS, EXAMPLES / "hiker.ttl"])
    ratios = {}
    for path in sorted((Path(os.environ["PROV_BELIEF_SHARED"]) / "corpus").glob("*/*")):
        seconds, _ = measure_fastest_run(2, [*ASSESS, path])
        ratios[path.name] = (seconds - _time_prov_reading(path)) / hiker
    worst = sorted(ratios.items(), key=lambda item: -item[1])[:5]
    print(f"Hiker: {hiker:.2f} s. Worst of {len(ratios)} files, less their library's reading:")
    print(", ".join(f"{name} {ratio:.1f}x" for name, ratio in worst))


_READ_WITH_PROV = """
import sys, time
started = time.perf_counter()
from prov.model import ProvDocument
try:
    ProvDocument.deserialize(sys.argv[1], format=sys.argv[2])
finally:
    print(time.perf_counter() - started)
"""
_PROV_FORMATS = {".json": "json", ".provn": "provn", ".provx": "xml", ".xml": "xml"}


def _time_prov_reading(path):
    """Return the seconds that prov takes to read or reject ``path``; 0 for other formats."""
    if path.suffix not in _PROV_FORMATS:
        return 0
    command = [sys.executable, "-c", _READ_WITH_PROV, path, _PROV_FORMATS[path.suffix]]
    return float(subprocess.run(command, capture_output=True, check=False).stdout)


JOBS = {
    "turtle": benchmark_turtle,
    "prov-json": benchmark_prov_json,
    "growth": benchmark_growth,
    "corpus": benchmark_corpus,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=", ".join(JOBS))
    parser.add_argument("--claims", type=int, default=workload.FULL_SIZE)
    options = parser.parse_args()
    for job in options.jobs or JOBS:
        with tempfile.TemporaryDirectory() as temporary:
            # A child's peak memory starts at its parent's, so no job may grow this process.
            process = Process(target=JOBS[job], args=(Path(temporary), options.claims))
            process.start()
            process.join()
            if process.exitcode:
                sys.exit(process.exitcode)
