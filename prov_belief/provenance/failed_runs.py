"""Finds the failed runs that lower no integrity, because they generated nothing."""

from collections import defaultdict
from collections.abc import Iterator

from prov_belief.graph.index_set import IndexSet
from prov_belief.instants import UNDATED
from prov_belief.provenance.tables import ProvenanceTables
from prov_belief.vocabulary import OPENLINEAGE_NAMESPACE, dcterms

FAILED_RUN_WITHOUT_OUTPUT = "failed-run-without-output"


def report_failed_runs(tables: ProvenanceTables, failed_runs: IndexSet) -> None:
    """Add a note for each of ``failed_runs`` that has no output and no successful retry."""
    relations = tables.relations
    parents = tables.graph.get_relation(dcterms("hasPart")).select_objects(failed_runs)
    explained = IndexSet(relations.direct_generation.objects, parents.subjects)
    candidates = explained.drop_members(relations.activities.select_members(failed_runs.array))
    runs = [run for run in candidates.tolist() if not _is_from_openlineage(tables, run)]
    for run in _iter_unretried_runs(tables, runs, failed_runs) if runs else ():
        label = tables.nodes.get_label(run)
        message = f"The run {label} failed without an output, and no retry succeeded."
        tables.graph.add_note(FAILED_RUN_WITHOUT_OUTPUT, message, (run,))


def _is_from_openlineage(tables: ProvenanceTables, run: int) -> bool:
    """Return whether the reader of ``run`` has added a placeholder output if one was due."""
    nodes = (run, *tables.relations.plans.edges.get(run, ()))
    terms = (term for node in nodes for term in tables.nodes.get_terms(node))
    return any(term.startswith(OPENLINEAGE_NAMESPACE, 1) for term in terms)


def _iter_unretried_runs(
    tables: ProvenanceTables, runs: list[int], failed_runs: IndexSet
) -> Iterator[int]:
    """Yield the ``runs`` with no later success that has their label, or their plan and inputs."""
    relations, times = tables.relations, tables.times.activities
    plans, inputs = relations.plans.edges, relations.usage.edges
    successes = failed_runs.drop_members(relations.activities.array)
    latest_by_label: dict[str, int] = {}
    successes_by_plan: defaultdict[int, list[int]] = defaultdict(list)
    for success, label in zip(successes.tolist(), tables.nodes.list_labels(successes), strict=True):
        latest_by_label[label] = max(times[success], latest_by_label.get(label, UNDATED))
        for plan in plans.get(success, ()):
            successes_by_plan[plan].append(success)
    for run in runs:
        time, used = times[run], set(inputs.get(run, ()))
        is_retried = latest_by_label.get(tables.nodes.get_label(run), UNDATED) > time or any(
            times[retry] > time and used.issubset(inputs.get(retry, ()))
            for plan in plans.get(run, ())
            for retry in successes_by_plan[plan]
        )
        if time == UNDATED or not is_retried:
            yield run
