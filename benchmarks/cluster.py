"""The standard job on a Dask cluster of two worker processes, each capped at 2 GB.

    python -m benchmarks.cluster [--triples N] [--partition-size N] [--local]

The triples are distributed over 16 N-Quads files at random, so every lineage crosses files.
Results are checked against one process that assesses a sample of the claims, or with `--local` all.
"""

import argparse
import os
import random
import resource
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from threading import Event, Thread

from distributed import Client, LocalCluster

from benchmarks import workload
from benchmarks.end_to_end import ASSESS, compute_max_difference, measure_command, read_results
from prov_belief import assess_cluster
from prov_belief.stores.cluster.pipeline import PARTITION_SIZE
from prov_belief.vocabulary import rdf, xsd

FILES, WORKERS, MEMORY = 16, 2, "2GB"
TRIPLES_PER_CLAIM, SAMPLED_CLAIMS = 118.5, 1_000


def to_ntriples(name):
    if not isinstance(name, str):
        return f'"{name}"^^{xsd("decimal")}'
    prefix, _, local = name.partition(":")
    return rdf("type") if name == "a" else f"<{workload.PREFIXES[prefix]}{local}>"


def write_files(directory, claims):
    directory.mkdir()
    rng, paths = random.Random(0), [directory / f"{number}.nq" for number in range(FILES)]
    with ExitStack() as stack:
        files = [stack.enter_context(path.open("w", encoding="utf-8")) for path in paths]
        for s, p, o in workload.generate_triples(claims):
            rng.choice(files).write(f"{to_ntriples(s)} {to_ntriples(p)} {to_ntriples(o)} .\n")
    return paths


class DiskUsageMonitor(Thread):
    """Records the peak size of the scratch directory."""

    def __init__(self, directory):
        super().__init__(daemon=True)
        self.directory, self.done, self.peak_bytes = directory, Event(), 0

    def run(self):
        while not self.done.wait(0.5):
            with suppress(FileNotFoundError):
                files = self.directory.glob(".prov-belief-*/**/*")
                self.peak_bytes = max(self.peak_bytes, sum(file.stat().st_size for file in files))


def get_usage():
    """Return the id, CPU seconds and peak memory in MB of this process."""
    used = resource.getrusage(resource.RUSAGE_SELF)
    return os.getpid(), used.ru_utime + used.ru_stime, used.ru_maxrss / 1024


def run_on_cluster(directory, partition_size):
    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": MEMORY}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=WORKERS, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        before, monitor = list(client.run(get_usage).values()), DiskUsageMonitor(directory)
        monitor.start()
        started = time.perf_counter()
        result = assess_cluster(
            client, directory / "in", output=directory / "out", partition_size=partition_size
        )
        seconds = time.perf_counter() - started
        monitor.done.set()
        after = list(client.run(get_usage).values())
    assert {pid for pid, _, _ in before} == {pid for pid, _, _ in after}, "a worker was restarted"
    cpu = sum(sample[1] for sample in after) - sum(sample[1] for sample in before)
    sizes = result.partition_sizes
    print(f"{result.triples:,} triples in {len(sizes)} partitions of at most {max(sizes):,}")
    print(f"cluster        {seconds:7.1f} s, {cpu:.0f} s of the workers' CPU")
    print(f"largest worker {max(sample[2] for sample in after):7,.0f} MB")
    print(f"client         {get_usage()[2]:7,.0f} MB, with the scheduler")
    print(f"scratch files  {monitor.peak_bytes / 2**20:7,.0f} MB")
    return result.files, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--triples", type=int, default=10_000_000)
    parser.add_argument("--partition-size", type=int, default=PARTITION_SIZE)
    parser.add_argument("--local", action="store_true", help="time one machine on all of it too")
    arguments = parser.parse_args()
    claims = round(arguments.triples / TRIPLES_PER_CLAIM)
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        inputs = write_files(directory / "in", claims)
        files, seconds = run_on_cluster(directory, arguments.partition_size)
        if not arguments.local:
            inputs = write_files(directory / "sample", min(claims, SAMPLED_CLAIMS))
        local_seconds, megabytes = measure_command([*ASSESS, *inputs, "-o", directory / "local.nq"])
        if arguments.local:
            ratio = local_seconds / seconds
            print(f"one machine    {local_seconds:7.1f} s ({ratio:.2f}x), {megabytes:,.0f} MB")
        expected, actual, beliefs = read_results(directory / "local.nq"), {}, 0
        for results in map(read_results, files):
            actual.update(item for item in results.items() if item[0] in expected)
            beliefs += sum(name.endswith("#sources") for _, name in results)
    assert beliefs == claims, "a claim has no result, or two"
    difference = compute_max_difference(actual, expected)
    print(f"{beliefs:,} beliefs; {len(expected):,} values differ by at most {difference:.1g}")


if __name__ == "__main__":
    main()
