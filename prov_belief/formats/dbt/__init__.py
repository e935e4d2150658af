"""dbt artifacts as OpenLineage events, so that both describe a project with the same nodes.

``artifacts`` parses the files, ``projects`` pairs results with manifests, and ``events`` converts
each project.
"""

from collections.abc import Sequence

from prov_belief.formats.dbt.artifacts import get_artifact_type
from prov_belief.formats.dbt.events import EventBuilder, collect_recorded_runs
from prov_belief.formats.dbt.projects import build_projects
from prov_belief.formats.mapping import list_values
from prov_belief.formats.source import Source

__all__ = ["get_artifact_type", "replace_artifacts"]


def replace_artifacts(
    logs: Sequence[tuple[object, Source]], allow_unresolved: bool
) -> list[tuple[object, Source]]:
    """Return ``logs``, pairs of JSON documents and their file, with events for dbt artifacts.

    Args:
        allow_unresolved: Whether results without a manifest are a problem instead of an error.

    Raises:
        ReadError: An artifact is invalid, or no manifest matches a file of results.
    """
    artifacts, event_logs = [], list[tuple[object, Source]]()
    for value, source in logs:
        documents = list_values(value)
        artifacts += [(item, source) for item in documents if get_artifact_type(item)]
        event_logs.append(([item for item in documents if not get_artifact_type(item)], source))
    if artifacts:
        runs = collect_recorded_runs(item for value, _ in event_logs for item in list_values(value))
        for project in build_projects(artifacts, allow_unresolved):
            events = EventBuilder(project, runs).build_events()
            event_logs.append((events, project.manifest.source))
    return event_logs
