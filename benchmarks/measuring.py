"""The clocks and the Markdown tables that the benchmarks share."""

import resource
import time
from collections.abc import Callable


def read_cpu_seconds() -> float:
    """Return the CPU time of this process, and of its children that have ended."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def time_call[Result](
    function: Callable[..., Result],
    *arguments: object,
    clock: Callable[[], float] = time.perf_counter,
) -> tuple[float, Result]:
    """Return the seconds of one call on ``clock``, and its result."""
    start = clock()
    result = function(*arguments)
    return clock() - start, result


def measure_cpu_seconds(function: Callable[..., object], *arguments: object) -> float:
    return time_call(function, *arguments, clock=read_cpu_seconds)[0]


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|---" + "|--:" * (len(cells) - 1) + "|")
