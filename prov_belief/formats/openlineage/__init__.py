"""OpenLineage events as PROV-O: a run is an activity, its job a plan, a dataset state an entity.

``events`` aggregates events into runs, ``reconciliation`` completes their lineage, ``states`` and
``reloads`` determine which state of a dataset each run read, and ``triples`` converts the result.
"""

from collections.abc import Iterable

from prov_belief.formats.mapping import get_object, list_values
from prov_belief.formats.openlineage.events import EventLog
from prov_belief.formats.openlineage.reconciliation import reconcile_runs
from prov_belief.formats.openlineage.triples import build_statements
from prov_belief.formats.source import Source
from prov_belief.terms import Quad

__all__ = ["convert_logs", "is_event_log"]


def is_event_log(value: object) -> bool:
    """Return whether the JSON ``value`` is an event, an array of events, or ``{"events": ...}``."""
    return any(
        "name" in get_object(event, "job")
        or "name" in get_object(event, "dataset")
        or "runId" in get_object(event, "run")
        for event in _list_events(value)
    )


def convert_logs(logs: Iterable[tuple[object, Source]]) -> Iterable[Quad]:
    """Return the lineage in ``logs``, pairs of a JSON value and its file, as if they were one log.

    Raises:
        ReadError: An event, or a job or dataset in it, has no identity.
    """
    event_log = EventLog()
    for value, source in logs:
        for number, event in enumerate(_list_events(value), 1):
            event_log.add_event(event, source, number)
    event_log.resolve_runs()
    return build_statements(event_log, reconcile_runs(event_log))


def _list_events(value: object) -> list[object]:
    """Return the events in the JSON ``value``: an event, an array, or ``{"events": ...}``."""
    return [
        event
        for item in list_values(value)
        for event in list_values(get_object(item).get("events", [item]))
    ]
