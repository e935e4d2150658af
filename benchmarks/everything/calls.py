"""Measure each command and Python call on each workload."""

import shutil
import sys
from pathlib import Path

import prov_belief
from benchmarks.everything.timing import (
    COST_COLUMNS,
    format_costs,
    format_growth,
    measure_call,
    run_command,
    select_names,
)
from benchmarks.everything.workloads import SHAPES
from benchmarks.measuring import print_header, print_row

QUERY = "SELECT ?claim ?belief { ?claim pb:belief ?belief } ORDER BY DESC(?belief) LIMIT 10"
DECISION, VERIFIED = Path("decision.csv"), Path("verified.csv")

# The arguments of each command, which may read what those before it wrote.
COMMANDS = {
    "assess": lambda job: (*job.paths, "-o", "out.ttl"),
    "assess --learn": lambda job: (*job.paths, "--format", "csv"),
    "query": lambda job: (*job.paths, "-q", QUERY),
    "check": lambda job: job.paths,
    "diagnose": lambda job: job.paths,
    "facts": lambda job: (*job.paths, "-o", "accepted.nt"),
    "network": lambda job: (*job.paths, "--claim", job.claim, "-o", "net.xmlbif"),
    "explain": lambda job: (*job.paths, "--claim", job.claim),
    "timeline": lambda job: (*job.paths, *job.date_paths, "--claim", job.claim),
    "what-matters": lambda job: (*job.paths, "--claim", job.claim),
    "what-if": lambda job: (*job.paths, "--drop", job.report),
    "impact": lambda job: (*job.paths, "--source", job.source),
    "hypotheses": lambda job: (*job.paths, "--claim", job.claim),
    "decide": lambda job: (*job.paths, DECISION),
    "report": lambda job: (*job.paths, "-o", "report.html"),
    "learn": lambda job: (*job.paths, "-o", "ratings.ttl"),
    "evaluate": lambda job: (*job.paths, VERIFIED),
    "load": lambda job: (*job.paths, "--store", "store"),
    "export": lambda _: ("--store", "store", "-o", "all.nq"),
    "diff": lambda _: ("out.ttl", "store"),
    "unload": lambda job: (*job.paths, "--store", "store"),
}
_STORE_COMMANDS = "load", "export", "diff", "unload"
# The call for each command, on the graph that ``load`` returns.
CALLS = {
    "assess": lambda graph, _: prov_belief.assess(graph).to_pandas(),
    "assess --learn": lambda graph, _: prov_belief.assess(graph, learn=True).to_pandas("sources"),
    "query": lambda graph, _: (prov_belief.assess(graph), len(graph)),
    "check": lambda graph, _: prov_belief.check(graph),
    "diagnose": lambda graph, _: prov_belief.diagnose(graph),
    "facts": lambda graph, _: prov_belief.facts(graph).to_graph(),
    "network": lambda graph, job: prov_belief.to_pgmpy(graph, job.claim),
    "explain": lambda graph, job: prov_belief.to_text(prov_belief.explain(graph, job.claim)),
    "timeline": lambda graph, job: prov_belief.timeline(graph, job.claim).to_pandas(),
    "what-matters": lambda graph, job: prov_belief.what_matters(graph, job.claim),
    "what-if": lambda graph, job: prov_belief.what_if(graph, drop=job.report),
    "impact": lambda graph, job: prov_belief.to_json(prov_belief.impact(graph, job.source)),
    "hypotheses": lambda graph, job: prov_belief.hypotheses(graph, job.claim),
    "decide": lambda graph, _: prov_belief.decide(graph),
    "report": lambda graph, _: prov_belief.report_page(graph).html(),
    "learn": lambda graph, _: prov_belief.learn(graph).graph(),
    "evaluate": lambda graph, _: prov_belief.evaluate(graph),
}


def warm_up(directory):
    """Import the modules and load the kernels, so that no cell is charged for them."""
    for shape in ("news", "runs"):
        job = write_job(directory, shape, 40)
        # A store starts threads, which a fork would lose.
        for name in COMMANDS:
            if name not in (*_STORE_COMMANDS, *job.skipped):
                run_job_command(name, job)


def benchmark_commands(directory, sizes, only):
    _print_table(COMMANDS, run_job_command, directory, sizes, only)


def benchmark_calls(directory, sizes, only):
    def run_call(name, job):
        extra_paths = {"decide": [DECISION], "evaluate": [VERIFIED], "timeline": job.date_paths}
        CALLS[name](prov_belief.load(*job.paths, *extra_paths.get(name, ())), job)

    _print_table(CALLS, run_call, directory, sizes, only)


def run_job_command(name, job):
    run_command(*name.split(), *COMMANDS[name](job))


def write_job(directory, shape, size):
    """Write the workload ``shape`` and its other inputs in the working ``directory``."""
    job = SHAPES[shape](directory, size)
    shutil.rmtree("store", ignore_errors=True)
    DECISION.write_text(
        f"action,claim,if true,if false\nact,{job.claim},5,-3\nwait,{job.claim},0,0\n"
    )
    rows = (f"{claim},{is_true}\n" for claim, is_true in job.verified.items())
    VERIFIED.write_text("node,verified\n" + "".join(rows))
    return job


def _print_table(names, run, directory, sizes, only):
    def measure_job(shape, size):
        job = write_job(directory, shape, size)
        selected = (name for name in select_names(names, only) if name not in job.skipped)
        return {name: measure_call(run, name, job) for name in selected}

    def measure_shape(shape):
        small, large = (measure_job(shape, size) for size in sizes)
        return {name: (small[name], large[name]) for name in small}

    if only:
        print_header("Shape", "Command", *COST_COLUMNS)
        for shape in select_names(SHAPES, only):
            for name, costs in measure_shape(shape).items():
                print_row(shape, name, *format_costs(*costs))
        return
    columns = []
    for shape in SHAPES:
        columns.append({n: format_growth(*costs) for n, costs in measure_shape(shape).items()})
        misses = [f"{name} {cell}" for name, cell in columns[-1].items() if "**" in cell]
        print(f"{shape}: {', '.join(misses) or 'no miss'}", file=sys.stderr)
    print(f"\nCPU seconds at size {sizes[1]:,}, and growth from {sizes[0]:,}. Misses are bold.")
    print_header("Command", *SHAPES)
    for name in names:
        print_row(name, *(column.get(name, "") for column in columns))
