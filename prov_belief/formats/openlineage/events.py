"""Aggregate events, each of which describes part of a run, into runs."""

import json
import re
from collections import defaultdict
from datetime import datetime
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from prov_belief.formats.mapping import format_scalar, get_object, list_values
from prov_belief.formats.openlineage.facets import FacetReader
from prov_belief.formats.openlineage.naming import DatasetIndex, ResourceName, parse_name
from prov_belief.formats.openlineage.producers import merge_traits
from prov_belief.formats.openlineage.runs import JobRun
from prov_belief.formats.source import Source
from prov_belief.instants import parse_time, to_unix_seconds

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_FAILURE_TYPES = frozenset({"FAIL", "ABORT"})
_TERMINAL_TYPES = _FAILURE_TYPES | {"COMPLETE"}
# The order of simultaneous events.
_RANK_BY_TYPE = {"START": 0, "RUNNING": 1, "OTHER": 1, "": 1, "COMPLETE": 2, "ABORT": 3, "FAIL": 4}
_TYPE_BY_SYNONYM = {
    "STARTED": "START",
    **dict.fromkeys(("COMPLETED", "SUCCESS"), "COMPLETE"),
    **dict.fromkeys(("FAILED", "FAILURE", "ERROR"), "FAIL"),
    **dict.fromkeys(("ABORTED", "CANCELED", "CANCELLED", "KILLED", "TIMEOUT"), "ABORT"),
}
_KNOWN_KEYS = frozenset(
    {"inputs", "outputs", "dataset", "job", "run", "eventType", "eventTime", "producer"}
)
_MAX_NESTING_DEPTH = 64


class _RunEvent(NamedTuple):
    seconds: float
    time: datetime | None
    type: str
    job: ResourceName | None
    body: dict[str, Any]
    source: Source


class EventLog:
    """The runs that events describe. Call ``add_event`` for each event, then ``resolve_runs``.

    Attributes:
        described_datasets: The datasets of dataset events that state no lineage.
    """

    def __init__(self) -> None:
        self.described_datasets: list[ResourceName] = []
        self.runs: dict[tuple[str, ...], JobRun] = {}
        self.datasets = DatasetIndex()
        self.facets = FacetReader(self.datasets)
        self._events: dict[tuple[str, ...], list[_RunEvent]] = defaultdict(list)
        self._previous_seconds = -1e-3

    def add_event(self, event: object, source: Source, number: int) -> None:
        """Add ``event``, which is at the one-based position ``number`` in ``source``."""
        body = get_object(event)
        job = parse_name(body.get("job"))
        if dataset := None if job else parse_name(body.get("dataset")):
            body = {**body, "outputs": body["dataset"]}
        if not (key := _make_run_key(body, job)):
            if not (name := job or dataset):
                raise source.error(f"event {number} names no run, job or dataset")
            key = ("job-lineage" if job else "dataset-lineage", *name)
        if "job" in body and not job:
            source.record_repair(
                "skipped-lineage", "left out a job with no name, of the run", key[-1]
            )
        for side in ("inputs", "outputs"):
            for description in list_values(body.get(side)):
                if not (name := parse_name(description)):
                    raise source.error(f'event {number}: a dataset in "{side}" has no name')
                self.datasets.add_dataset(name, description)
        for field, value in body.items():
            if field not in _KNOWN_KEYS and any(map(_has_namespace, list_values(value))):
                source.record_repair(
                    "unknown-key", "left out the datasets under the unknown key", field
                )

        event_type = format_scalar(body.get("eventType")).strip().upper()
        event_type = _TYPE_BY_SYNONYM.get(event_type, event_type)
        if event_type not in _RANK_BY_TYPE:
            source.record_repair("event-type", "read as OTHER the unknown eventType", event_type)
            event_type = "OTHER"
        if time := parse_time(time_text := format_scalar(body.get("eventTime"))):
            self._previous_seconds = to_unix_seconds(time)
        else:
            action = "kept in file order each event with the missing, invalid or ambiguous time"
            source.record_repair("event-time", action, time_text)
            self._previous_seconds += 1e-3
        self._events[key].append(
            _RunEvent(self._previous_seconds, time, event_type, job, body, source)
        )

    def resolve_runs(self) -> None:
        """Build the runs from their events, with all dataset aliases known."""
        self.datasets.merge_dbt_names()
        self._split_shared_ids()
        for key, events in self._events.items():
            self.runs[key] = JobRun(key, events[0].source, is_static=key[0] != "run")
        for key, events in self._events.items():
            run = self.runs[key]
            for event in _sort_events(events):
                self._apply_event(run, event)
        self._events.clear()
        for run in self.runs.values():
            if run.parent:
                run.ancestors = _list_ancestors(run)

    def _split_shared_ids(self) -> None:
        """Give each job its own run where several jobs start or end under one UUID."""
        for key, events in list(self._events.items()):
            if len(events) == 1 or len({event.job for event in events}) == 1:
                continue
            started_jobs = {e.job for e in events if e.job and e.type == "START"}
            ended_jobs = {e.job for e in events if e.job and e.type in _TERMINAL_TYPES}
            # Otherwise one job was renamed during its run.
            if len(started_jobs) > 1 or len(ended_jobs) > 1:
                for event in self._events.pop(key):
                    self._events["run", *(event.job or ()), key[-1]].append(event)

    def _apply_event(self, run: JobRun, event: _RunEvent) -> None:
        run.job = event.job or run.job
        run.traits = merge_traits(run.traits, event.body)
        facets = get_object(event.body, "run", "facets")
        _update_status(run, event, has_error="errorMessage" in facets)
        if facets and (parent := get_object(facets, "parent") or get_object(facets, "parentRun")):
            self._link_parent(run, parent, event.source)
        self.facets.read_event(run, event.body)

    def _link_parent(self, run: JobRun, facet: dict[str, Any], source: Source) -> None:
        job = parse_name(facet.get("job"))
        if not (key := _make_run_key(facet, job)):
            source.record_repair(
                "skipped-lineage", "left out a parent with no runId, of", run.label
            )
            return
        parent = self.runs.get(("run", *(job or ()), key[-1])) or self.runs.get(key)
        if parent is None:
            parent = self.runs[key] = JobRun(key, source, job)
        elif job and parent.key not in self._events:
            parent.job = min(parent.job or job, job)
        if parent is not run:
            run.parent = parent


def _make_run_key(description: dict[str, Any], job: ResourceName | None) -> tuple[str, ...]:
    """Return the key of the run that an event or a parent facet names; empty without a run id."""
    if not (run_id := format_scalar(get_object(description, "run").get("runId"))):
        return ()
    # An id that is not a UUID may be a scheduler's, which all tasks of one launch share.
    return ("run", run_id.lower()) if _UUID.fullmatch(run_id) else ("run", *(job or ()), run_id)


def _sort_events(events: list[_RunEvent]) -> list[_RunEvent]:
    """Return the ``events`` of a run by time, in an order independent of that of the input."""
    if len(events) == 1:
        return events
    ordered: list[_RunEvent] = []
    for _, group in groupby(sorted(events, key=attrgetter("seconds")), attrgetter("seconds")):
        if len(tied := list(group)) > 1:
            tied.sort(key=lambda e: (_RANK_BY_TYPE[e.type], json.dumps(e.body, sort_keys=True)))
        ordered += tied
    return ordered


def _update_status(run: JobRun, event: _RunEvent, *, has_error: bool) -> None:
    """Update the status and the interval of ``run`` with its next ``event``."""
    # An OTHER event may precede the start, while the run is queued, or follow its end.
    if event.type == "START" and not run.started_at:
        run.started_at, run.start_seconds = event.time, event.seconds
    run.start_seconds = min(run.start_seconds, event.seconds)
    if event.type in _TERMINAL_TYPES:
        # Spark follows the FAIL of a job with the COMPLETE of its SQL execution.
        if not (run.has_failed and run.traits.integration == "SPARK"):
            run.status = event.type
            is_skipped = event.type == "ABORT" and run.is_dbt and not has_error
            run.has_failed = event.type in _FAILURE_TYPES and not is_skipped
        run.ended_at, run.end_seconds = event.time or run.ended_at, event.seconds
    elif run.status not in _TERMINAL_TYPES:
        run.end_seconds = event.seconds
        if event.type in ("START", "RUNNING"):
            run.status = event.type


def _list_ancestors(run: JobRun) -> tuple[JobRun, ...]:
    """Return the ancestors of ``run``, nearest first; none if they form a cycle."""
    ancestors: list[JobRun] = []
    ancestor = run.parent
    while ancestor and len(ancestors) < _MAX_NESTING_DEPTH:
        ancestors.append(ancestor)
        ancestor = ancestor.parent
    return () if ancestor else tuple(ancestors)


def _has_namespace(description: object) -> bool:
    return isinstance(description, dict) and "namespace" in description and "name" in description
