"""Every command and public call, through each way in, on inputs of size n and 10n.

    python -m benchmarks.everything [ways] [commands] [python] [--size N] [--only NAME...]

Each cell runs in a fork of a process that has imported the package and loaded its kernels, so
start-up does not hide growth. Growth above 15x in CPU time or peak memory is marked as a miss.
A cell shows the greater growth of the two; with --only, a row shows all its measurements.
BENCHMARK_TIMEOUT sets the CPU seconds for a cell (60). `serve` and Dask have their own benchmarks.
"""

import argparse
import tempfile
from contextlib import chdir
from pathlib import Path

from benchmarks.everything import calls, input_paths
from prov_belief.graph.jit import force_mode

TABLES = {
    "ways": input_paths.benchmark_input_paths,
    "commands": calls.benchmark_commands,
    "python": calls.benchmark_calls,
}

parser = argparse.ArgumentParser(
    description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
)
parser.add_argument("tables", nargs="*", help=", ".join(TABLES))
parser.add_argument("--size", type=int, default=100, help="n, the size of the smaller input")
parser.add_argument("--only", nargs="+", default=(), help="these shapes, calls or ways in")
options = parser.parse_args()
with tempfile.TemporaryDirectory() as directory, chdir(directory), force_mode(compiled=True):
    calls.warm_up(Path(directory))
    for name in options.tables or TABLES:
        TABLES[name](Path(directory), (options.size, 10 * options.size), set(options.only))
