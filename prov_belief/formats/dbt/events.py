"""Convert a dbt project and its results to events in the form that openlineage-dbt emits."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from graphlib import CycleError, TopologicalSorter
from typing import Any

from prov_belief.formats.dbt.artifacts import (
    BUILT_TYPES,
    TEST_TYPES,
    ManifestNode,
    NodeResult,
)
from prov_belief.formats.dbt.projects import DbtProject
from prov_belief.formats.mapping import format_scalar, get_object
from prov_belief.formats.openlineage.naming import DBT_NAMESPACE
from prov_belief.instants import EPOCH
from prov_belief.notes import format_names

JsonObject = dict[str, Any]

_TABLE_TYPES = BUILT_TYPES | {"source"}
_UNRECORDED_BUILD = "unrecorded"


def collect_recorded_runs(events: Iterable[object]) -> set[tuple[str, str]]:
    """Return the invocation id and unique id of each model run that ends in ``events``."""
    return {
        (
            format_scalar(get_object(event, "run", "facets", "dbt_run").get("invocation_id")),
            format_scalar(get_object(event, "job", "facets", "dbt_node").get("unique_id")),
        )
        for event in map(get_object, events)
        if event.get("outputs") and event.get("eventType") in ("COMPLETE", "FAIL")
    }


class EventBuilder:
    """Builds the events of ``project``, except ``recorded_runs``, which other events describe.

    Every build and test counts, since a table keeps the data that it was built from. Stale data and
    a test that raised an error count only as the latest result of their node.
    """

    def __init__(self, project: DbtProject, recorded_runs: set[tuple[str, str]]) -> None:
        self._project, self._recorded_runs = project, recorded_runs
        self._nodes, self._source = project.manifest.nodes, project.manifest.source
        self._tables = [node for node in self._nodes.values() if node.type in _TABLE_TYPES]
        self._builds: dict[str, list[NodeResult]] = defaultdict(list)
        latest_checks: dict[str, NodeResult] = {}
        self._checks: list[NodeResult] = []
        self._latest_hooks: dict[str, NodeResult] = {}
        for result in sorted(project.results, key=_compute_sort_key):
            node = self._nodes[result.unique_id]
            if result.is_freshness or node.type in TEST_TYPES:
                latest_checks[node.unique_id] = result
                self._checks.append(result)
            elif node.type in BUILT_TYPES:
                self._builds[node.unique_id].append(result)
            else:
                self._latest_hooks[node.unique_id] = result
        self._checks = [
            result
            for result in self._checks
            if result.outcome == "pass"
            or result is latest_checks[result.unique_id]
            or not (result.is_freshness or result.outcome == "error")
        ]
        self._name_counts = Counter(n.name for n in self._nodes.values() if n.type in TEST_TYPES)
        self._unit_tested_ids = {
            model.unique_id
            for unique_id in latest_checks
            if self._nodes[unique_id].type == "unit_test"
            for model in self._list_tested_nodes(self._nodes[unique_id])
        }

    def build_events(self) -> list[JsonObject]:
        events = list(self._iter_unrecorded_builds())
        for node in self._tables:
            events += self._iter_builds(node)
        for result in self._checks:
            events += self._iter_check_events(result)
        for result in filter(_has_failed, self._latest_hooks.values()):
            event = {"job": self._describe_job(self._nodes[result.unique_id], "JOB")}
            events.append(_make_run_event(event, result.invocation_id, "FAIL", result.ended_at))
        for node in self._nodes.values():
            if node.type == "exposure":
                events += self._iter_exposure_events(node)
        if names := [self._nodes[r.unique_id].name for r in self._checks if r.outcome == "error"]:
            message = "these tests raised an error, which counts as a failure: "
            self._source.note("dbt-test-error", message + format_names(names, len(names)) + ".")
        return events

    def _iter_builds(self, node: ManifestNode) -> Iterator[JsonObject]:
        builds = self._builds.get(node.unique_id, [])
        event = self._describe_build(node)
        if not builds:
            # An event without a run declares lineage, and is no execution that could have failed.
            event = event if event["inputs"] else {"dataset": _get_dataset(node)}
            yield event | {"eventTime": self._project.manifest.generated_at.isoformat()}
        for result in builds:
            if (result.invocation_id, node.unique_id) in self._recorded_runs:
                continue
            override = node.get_config("full_refresh")
            full_refresh = result.is_full_refresh if override is None else bool(override)
            end_type = "FAIL" if _has_failed(result) else "COMPLETE"
            for event_type, time in (("START", result.started_at), (end_type, result.ended_at)):
                yield _make_run_event(
                    event, result.invocation_id, event_type, time, full_refresh=full_refresh
                )

    def _iter_unrecorded_builds(self) -> Iterator[JsonObject]:
        """Give lineage to each table that was read before its first recorded build."""
        reads = [
            (parent, result.started_at)
            for results in (self._checks, *self._builds.values())
            for result in results
            if self._nodes[result.unique_id].type != "unit_test"
            for parent in self._list_parents(self._nodes[result.unique_id])
        ]
        pending = [
            node
            for node, time in reads
            if (builds := self._builds.get(node.unique_id)) and time < builds[0].ended_at
        ]
        parent_ids: dict[str, list[str]] = {}
        while pending:
            if (node := pending.pop()).unique_id not in parent_ids:
                parents = [p for p in self._list_parents(node) if p.unique_id in self._builds]
                parent_ids[node.unique_id] = [parent.unique_id for parent in parents]
                pending += parents
        try:
            unique_ids = list(TopologicalSorter(dict(sorted(parent_ids.items()))).static_order())
        except CycleError as error:
            raise self._source.error(f"the dbt nodes {error.args[1]} form a cycle") from error
        for index, unique_id in enumerate(unique_ids):
            # OTHER orders the runs without stating when they started or ended.
            event, time = self._describe_build(self._nodes[unique_id]), timedelta(seconds=index)
            yield _make_run_event(event, _UNRECORDED_BUILD, "OTHER", EPOCH + time)

    def _iter_check_events(self, result: NodeResult) -> Iterator[JsonObject]:
        node = self._nodes[result.unique_id]
        job = self._describe_job(node, "TEST")
        # A check is identified by its name, which tests that differ only in config share.
        is_ambiguous = self._name_counts[node.name] > 1
        name = node.unique_id.partition(".")[2] if is_ambiguous else node.name
        if result.is_freshness:
            job["name"], name = f"freshness.{node.unique_id}", f"freshness of {node.name}"
            datasets = [_get_dataset(node)] if node.type in _TABLE_TYPES else []
        else:
            get_dataset = self._get_script if node.type == "unit_test" else _get_dataset
            datasets = list(map(get_dataset, self._list_tested_nodes(node)))
        if not datasets and result.outcome != "pass":
            self._source.note("dbt-test-target", f"the failed test {name} depends on no table.")
        assertion = {
            "assertion": get_object(node.fields, "test_metadata").get("name") or name,
            "name": name,
            "success": result.outcome == "pass",
            # Without a value, a failure would be read as a skipped test.
            "actual": result.outcome,
            "severity": "warn" if result.outcome == "warn" else "error",
        }
        facets = {"inputFacets": {"dataQualityAssertions": {"assertions": [assertion]}}}
        event = {"job": job, "inputs": [dataset | facets for dataset in datasets]}
        # With no table to check, the failure is that of the test's run.
        event_type = "FAIL" if _has_failed(result) and not datasets else "COMPLETE"
        yield _make_run_event(event, result.invocation_id, event_type, result.started_at)

    def _iter_exposure_events(self, node: ManifestNode) -> Iterator[JsonObject]:
        exposure = {"name": node.name, "type": node.fields.get("type"), "unique_id": node.unique_id}
        facets = {"facets": {"dbt_exposures": {"exposures": [exposure]}}}
        time = self._project.manifest.generated_at.isoformat()
        for parent in self._list_parents(node):
            yield {"eventTime": time, "dataset": _get_dataset(parent) | facets}

    def _describe_build(self, node: ManifestNode) -> JsonObject:
        inputs = list(map(_get_dataset, self._list_parents(node)))
        if node.unique_id in self._unit_tested_ids:
            inputs.append(self._get_script(node))
        config = {"materialized": node.get_config("materialized")}
        facets = {"facets": {"dbt_model": {"config": config}}}
        job = self._describe_job(node, node.type.upper())
        return {"job": job, "inputs": inputs, "outputs": [_get_dataset(node) | facets]}

    def _describe_job(self, node: ManifestNode, job_type: str) -> JsonObject:
        facets = {
            "jobType": {"integration": "DBT", "jobType": job_type, "processingType": "BATCH"},
            "dbt_node": {"unique_id": node.unique_id, "alias": node.fields.get("alias")},
        }
        return {"namespace": self._project.job_namespace, "name": node.unique_id, "facets": facets}

    def _get_script(self, model: ManifestNode) -> JsonObject:
        """Return the file of ``model``. A unit test checks that, and none of the model's data."""
        path = format_scalar(model.fields.get("original_file_path")) or f"{model.name}.sql"
        return {"namespace": self._project.job_namespace, "name": path.replace("\\", "/")}

    def _list_tested_nodes(self, test: ManifestNode) -> list[ManifestNode]:
        """Return the tables that a data test reads, or the model of a unit test."""
        parents = self._list_parents(test)
        return [parent for parent in parents if parent.name == test.fields.get("model")] or parents

    def _list_parents(self, node: ManifestNode) -> list[ManifestNode]:
        """Return the tables that ``node`` depends on, directly or through metrics."""
        tables, visited_ids, pending = [], set(node.parents), list(node.parents)
        for unique_id in pending:
            if (parent := self._nodes.get(unique_id)) and parent.type in _TABLE_TYPES:
                tables.append(parent)
            elif parent:
                pending += [other for other in parent.parents if other not in visited_ids]
                visited_ids.update(parent.parents)
        return tables


def _compute_sort_key(result: NodeResult) -> tuple[datetime, bool, str, str, str]:
    is_failure = result.outcome != "pass"
    return result.ended_at, is_failure, result.invocation_id, result.unique_id, result.outcome


def _has_failed(result: NodeResult) -> bool:
    return result.outcome in ("fail", "error")


def _get_dataset(node: ManifestNode) -> JsonObject:
    return {"namespace": DBT_NAMESPACE, "name": node.table}


def _make_run_event(
    event: JsonObject, invocation_id: str, event_type: str, time: datetime, **dbt_run: bool
) -> JsonObject:
    # The prefix keeps the id from being a UUID, which would have to be unique among all jobs.
    facets = {"dbt_run": {"invocation_id": invocation_id, **dbt_run}}
    run = {"runId": f"dbt-{invocation_id}", "facets": facets}
    return event | {"run": run, "eventType": event_type, "eventTime": time.isoformat()}
