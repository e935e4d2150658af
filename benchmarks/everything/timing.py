"""Measure the CPU time and peak memory of calls, each in a forked process with a timeout."""

import gc
import io
import multiprocessing
import os
import re
import resource
import signal
import time
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

from prov_belief.cli.app import app

TIMEOUT_SECONDS = int(os.environ.get("BENCHMARK_TIMEOUT", "60"))
MAX_GROWTH = 15
# Growth is relative to at least these, since smaller measurements are mostly noise.
MIN_SECONDS = 0.05
MIN_MEGABYTES = 20
COST_COLUMNS = "CPU seconds", "Peak MB", "Growth in time, memory"


class Cost(NamedTuple):
    """CPU seconds, and peak megabytes above those before the call. Infinite after a timeout."""

    seconds: float
    megabytes: float


def run_command(*arguments):
    """Run a command in this process and discard its output. Raise if its exit status is not 0."""
    gc.disable()  # As the command line does.
    with (
        Path(os.devnull).open("w") as output,
        redirect_stdout(output),
        redirect_stderr(io.StringIO()) as messages,
    ):
        status = app(list(map(str, arguments)), standalone_mode=False)
    if status:
        raise RuntimeError(messages.getvalue())


def measure_call(call, *arguments):
    """Return the ``Cost`` of ``call`` in a forked process, or None if it raises."""
    context = multiprocessing.get_context("fork")
    result = context.Array("d", 2, lock=False)
    child = context.Process(target=_measure_in_child, args=(call, arguments, result))
    child.start()
    child.join()
    if child.exitcode == -signal.SIGKILL:
        return Cost(float("inf"), float("inf"))
    return None if child.exitcode else Cost(*result)


def _measure_in_child(call, arguments, result):
    resource.setrlimit(resource.RLIMIT_CPU, (TIMEOUT_SECONDS, TIMEOUT_SECONDS))
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak resident set size.
    initial_megabytes, started = _read_peak_megabytes(), time.process_time()
    call(*arguments)
    result[:] = time.process_time() - started, _read_peak_megabytes() - initial_megabytes


def _read_peak_megabytes():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def format_costs(small, large):
    """Return the cells for seconds, megabytes and growth, from the costs at sizes n and 10n."""

    def format_values(field, decimal_places):
        values = (cost and getattr(cost, field) for cost in (small, large))
        texts = ("failed" if value is None else f"{value:.{decimal_places}f}" for value in values)
        return " / ".join(texts).replace("inf", "timeout")

    growth = "miss"
    if ratios := _compute_growth(small, large):
        growth = "{:.1f}x, {:.1f}x".format(*ratios) + " miss" * (max(ratios) > MAX_GROWTH)
    return format_values("seconds", 2), format_values("megabytes", 0), growth


def format_growth(small, large):
    """Return one cell: the seconds at size 10n, and the greater growth of time and memory."""
    if not (ratios := _compute_growth(small, large)):
        return "**timeout**" if small and large else "**failed**"
    cell = f"{large.seconds:.1f} ({max(ratios):.0f}x)"
    return f"**{cell}**" if max(ratios) > MAX_GROWTH else cell


def _compute_growth(small, large):
    """Return the ratios of time and of memory, or None unless both calls finished."""
    if not (small and large and large.seconds < float("inf")):
        return None
    return (
        large.seconds / max(small.seconds, MIN_SECONDS),
        large.megabytes / max(small.megabytes, MIN_MEGABYTES),
    )


def select_names(names, only):
    """Return the ``names`` that are in ``only``, or all if none is."""
    return [name for name in names if name in only] or list(names)
