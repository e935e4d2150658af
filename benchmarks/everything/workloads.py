"""Seeded inputs in realistic shapes. Each ``write_*`` function writes about ``size`` records."""

import json
import random
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pyoxigraph

from benchmarks import lineages
from benchmarks.workload import PREFIXES

_CLAIM_COMMANDS = ("network", "explain", "what-matters", "hypotheses", "decide", "evaluate")
_WIDE_MAJORITIES = (
    lineages.generate_wide_step,
    lineages.generate_fused_echoes,
    lineages.generate_shared_originals,
    lineages.generate_co_authors,
    lineages.generate_many_answers,
    lineages.generate_many_outputs,
)


class Workload(NamedTuple):
    """The input files of one shape, and the nodes that the commands name.

    Attributes:
        verified: Yes/no claims or answers, to verify for ``evaluate``; none is contradictory.
        skipped: The commands that do not apply to the shape.
        date_paths: Files that date the reports of an undated shape, for ``timeline``.
    """

    paths: tuple[Path, ...]
    claim: str
    report: str
    source: str
    verified: dict[str, bool]
    skipped: tuple[str, ...]
    date_paths: tuple[Path, ...] = ()


def write_news_log(directory, size):
    """Dated reports with copies, corrections and retractions. A fifth are on the main story."""
    rng, outlet_count, story_count = random.Random(0), size // 20 + 2, size // 20 + 2
    rows, reports_by_story = [], {}
    for index in range(size):
        story = 0 if index % 5 == 0 else rng.randrange(story_count)
        earlier = reports_by_story.setdefault(story, [])
        outlet, value = _draw_skewed(rng, outlet_count), (story % 3 > 0) == (rng.random() < 0.75)
        original, corrected, draw = "", "", rng.random()
        if earlier and draw < 0.4:
            original, _, original_value = earlier[_draw_skewed(rng, len(earlier))]
            value = original_value if draw < 0.37 else value
        elif earlier and draw < 0.45:
            corrected, outlet, _ = rng.choice(earlier)
        earlier.append((f"r{index}", outlet, value))
        status = f"retracted {_format_time(index + 30)}" if rng.random() < 0.01 else ""
        cells = f"Outlet {outlet}", f"story {story}", value, original, corrected, status
        rows.append((f"r{index}", _format_time(index), *cells))
    titles = "id,date,source,claim,value,derived from,supersedes,status"
    path = _write_table(directory / "news.csv", titles, rows)
    verified = {f"story {story}": story % 3 > 0 for story in list(reports_by_story)[::2]}
    return Workload((path,), "story 0", "r0", "Outlet 0", verified, ("facts", "diagnose"))


def write_crowd(directory, size):
    """Five-way labels by workers of skewed activity, who hedge and sometimes label a task twice."""
    rng, task_count, rows = random.Random(0), size // 8 + 1, []
    for index in range(size):
        task, worker = index % task_count, _draw_skewed(rng, size // 40 + 3)
        label = task % 5 if index < task_count or rng.random() < 0.7 else rng.randrange(5)
        for suffix in "ab"[: 1 + (rng.random() < 0.1)]:
            confidence = rng.choice(("", "", 0.6, 0.75, 0.9))
            rows.append((f"r{index}{suffix}", f"W{worker}", f"t{task}", "abcde"[label], confidence))
    path = _write_table(directory / "crowd.csv", "id,worker,task,label,confidence", rows)
    verified = {f"t{task} = {'abcde'[task % 5]}": True for task in range(0, task_count, 4)}
    return Workload((path,), "t0 = a", "r0a", "W0", verified, ("facts", "diagnose", "timeline"))


def write_counts(directory, size):
    """Dated reports of numbers, with copies, bounds and outliers; 20 on each quantity."""
    rng, count, rows = random.Random(0), size // 20 + 1, []
    for index in range(size):
        quantity = index % count
        number = round((100 + 37 * quantity) * rng.lognormvariate(0, rng.choice((0.05, 0.05, 0.7))))
        value, original = f"at least {number // 2}" if index % 11 == 10 else number, ""
        if index >= count and rng.random() < 0.3:
            original, *_, value, _ = rows[index - count]
        source = f"Agency {_draw_skewed(rng, size // 20 + 3)}"
        rows.append((f"r{index}", _format_time(index), source, f"toll {quantity}", value, original))
    path = _write_table(directory / "counts.csv", "id,date,source,claim,value,derived from", rows)
    verified = {f"{row[3]} = {row[4]}": True for row in rows[:count:2] if isinstance(row[4], int)}
    claim = f"toll 0 = {rows[0][4]}"
    return Workload((path,), claim, "r0", "Agency 0", verified, ("facts", "diagnose"))


def write_knowledge_graph(directory, size):
    """Annotated triples from three very large sources, a mirror of one, and many small ones."""
    rng, lines = random.Random(0), []
    for index in range(size):
        person, source = index // 4, rng.choice((0, 0, 1, 2, 3, 4 + rng.randrange(size // 20 + 1)))
        town = person % 50 if index == 0 or rng.random() < 0.8 else rng.randrange(50)
        fact = f":knows :p{rng.randrange(size)}" if index % 4 == 3 else f":bornIn :town{town}"
        lines.append(f":p{person} {fact} {{| prov:wasDerivedFrom :db{source if index else 0} |}}")
    lines += (
        ":bornIn a <http://www.w3.org/2002/07/owl#FunctionalProperty>",
        ":db0 pb:accuracy 0.9 . :db1 pb:accuracy 0.7 . :db3 prov:wasDerivedFrom :db1",
    )
    path = directory / "graph.ttl"
    lineages.write_shape(path, lambda _: lines, size)
    skipped = "diagnose", "timeline", "decide", "evaluate"
    return Workload((path,), "ex:p0 ex:bornIn ex:town0", "ex:db1", "ex:db0", {}, skipped)


def write_run_history(directory, size):
    """OpenLineage events of 20 nightly jobs, some incremental, whose checks fail 1% of the time."""
    rng, events = random.Random(0), []
    inputs_by_job = [
        {f"raw{job % 4}", *(f"table{rng.randrange(job)}" for _ in range(min(job, 2)))}
        | ({f"table{job}"} if job % 5 == 0 else set())
        for job in range(20)
    ]
    for index in range(size):
        job = index % 20
        assertion = {"assertion": "not_null", "success": rng.random() > 0.01}
        facets = {"dataQualityAssertions": {"assertions": [assertion]}}
        events.append(
            {
                "eventType": "COMPLETE",
                "eventTime": f"{_format_time(index).replace(' ', 'T')}:00Z",
                "run": {"runId": f"run{index}"},
                "job": {"namespace": "jobs", "name": f"job{job}"},
                "inputs": [{"namespace": "db", "name": n} for n in sorted(inputs_by_job[job])],
                "outputs": [{"namespace": "db", "name": f"table{job}", "facets": facets}],
            }
        )
    path = directory / "events.jsonl"
    path.write_text("\n".join(map(json.dumps, events)))
    skipped = *_CLAIM_COMMANDS, "facts", "timeline", "what-if"
    return Workload((path,), "", "", "raw0", {}, skipped)


def write_citations(directory, size):
    """Dated articles on one claim by recurring authors, who cite documents with no statement."""
    rng, lines = random.Random(0), []
    for index in range(size):
        stance = "asserts" if rng.random() < 0.6 else "denies"
        lines.append(
            f":e{index} pb:{stance} :c ; prov:wasAttributedTo :a{rng.randrange(size // 10 + 1)} ;"
            f' prov:generatedAtTime "{_format_time(index).replace(" ", "T")}"'
        )
        if rng.random() < 0.3:
            lines.append(f":e{index} prov:wasDerivedFrom :doc{rng.randrange(size // 50 + 1)}")
    path = directory / "citations.ttl"
    lineages.write_shape(path, lambda _: lines, size)
    return Workload((path,), "ex:c", "ex:e0", "ex:a0", {}, ("facts", "diagnose", "evaluate"))


def write_linked_log(directory, size):
    """Dated reports by recurring authors on a cause and its two effects."""
    rng = random.Random(0)
    lines = [f":c{index} pb:causedBy :c0 ; pb:accuracy 0.8" for index in (1, 2)]
    lines += (
        f":e{index} pb:{rng.choice(('asserts', 'denies'))} :c{index % 3} ;"
        f" prov:wasAttributedTo :a{index and rng.randrange(size // 5 + 1)} ;"
        f' prov:generatedAtTime "{_format_time(index).replace(" ", "T")}"'
        for index in range(size)
    )
    path = directory / "linked.ttl"
    lineages.write_shape(path, lambda _: lines, size)
    return Workload((path,), "ex:c0", "ex:e0", "ex:a0", {}, ("facts", "diagnose", "evaluate"))


def write_lineage(generate, directory, size):
    """One of the worst-case ``lineages``; the commands name its last report and author."""
    path = directory / "lineage.ttl"
    lineages.write_shape(path, generate, size)
    assertions, agents, dated_nodes, is_question = [], [], set(), False
    for subject, predicate, value, _ in pyoxigraph.parse(path=path):
        if predicate.value == f"{PREFIXES['pb']}asserts":
            assertions.append((subject.value, value.value))
        elif predicate.value.endswith("#wasAttributedTo"):
            agents.append(value.value)
        elif predicate.value.endswith("#generatedAtTime"):
            dated_nodes.add(subject.value)
        is_question |= predicate.value.endswith("#answer")
    report, claim = assertions[-1]
    claims = list(dict.fromkeys(claim for _, claim in assertions))[::2]
    verified = {claim: index % 3 == 0 for index, claim in enumerate(claims[: is_question or None])}
    source = agents[-1] if agents else report
    reports = enumerate(
        dict.fromkeys(report for report, _ in assertions if report not in dated_nodes)
    )
    (date_path := directory / "dates.nt").write_text(
        "".join(
            f'<{node}> <{PREFIXES["prov"]}generatedAtTime> "{_format_time(index)}" .\n'
            for index, node in reports
        )
    )
    # ``network`` refuses to expand these majorities into tables.
    skipped = ("facts", "network") if generate in _WIDE_MAJORITIES else ("facts",)
    return Workload((path,), claim, report, source, verified, skipped, (date_path,))


def _draw_skewed(rng, count):
    """Return an index below ``count``, with a probability that falls as a power of the index."""
    return int(count * rng.random() ** 3)


def _format_time(index):
    return f"{datetime(2025, 1, 1) + timedelta(minutes=10 * index):%Y-%m-%d %H:%M}"


def _write_table(path, titles, rows):
    path.write_text("\n".join((titles, *(",".join(map(str, row)) for row in rows))) + "\n")
    return path


SHAPES = {
    "news": write_news_log,
    "crowd": write_crowd,
    "counts": write_counts,
    "graph": write_knowledge_graph,
    "runs": write_run_history,
    "citations": write_citations,
    "linked": write_linked_log,
} | {
    lineages.get_shape_name(generate): partial(write_lineage, generate)
    for generate in lineages.SHAPES
    if generate is not lineages.generate_hashed_pipeline  # It has no claim.
}
