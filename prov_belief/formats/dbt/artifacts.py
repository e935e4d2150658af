"""Parse manifest.json, run_results.json, sources.json and freshness.json, in any schema version."""

import re
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Literal

from prov_belief.formats.mapping import format_scalar, get_object, list_values
from prov_belief.formats.source import Source, quote_excerpt
from prov_belief.instants import EPOCH, parse_time

TEST_TYPES = frozenset({"test", "unit_test"})
BUILT_TYPES = frozenset({"model", "seed", "snapshot", "function"})

Outcome = Literal["pass", "warn", "fail", "error"]

_SCHEMA_URL = re.compile(r"/([\w-]+)/v\d+(\.json|/index\.html)?$")
_NODE_SECTIONS = (
    *("nodes", "sources", "exposures", "unit_tests", "functions"),
    *("metrics", "semantic_models", "saved_queries"),
)
# None is for a node that was not executed.
_OUTCOME_BY_STATUS: dict[str, Outcome | None] = {
    "success": "pass",
    "pass": "pass",
    "warn": "warn",
    "fail": "fail",
    "partial success": "fail",
    "error": "error",
    "runtime error": "error",
    "skipped": None,
    "no op": None,
    "reused": None,
}
# These commands report "success" for models and tests that they did not execute.
_NON_EXECUTING_COMMANDS = frozenset(
    {"compile", "generate", "show", "parse", "list", "ls", "clone", "run-operation"}
)


@dataclass(frozen=True, slots=True)
class ManifestNode:
    """A model, seed, snapshot, source, test, exposure or other resource.

    Attributes:
        table: ``database.schema.table``, as openlineage-dbt names its dataset.
        parents: The unique ids of the nodes that it depends on.
        fields: Its JSON object.
    """

    unique_id: str
    type: str
    name: str
    table: str
    parents: tuple[str, ...]
    fields: dict[str, Any]

    def get_config(self, key: str) -> object:
        return get_object(self.fields, "config").get(key)


@dataclass(frozen=True, eq=False)
class Manifest:
    """The enabled ``nodes`` of a project, by unique id."""

    source: Source
    project_name: str
    invocation_id: str
    generated_at: datetime
    nodes: dict[str, ManifestNode]


@dataclass(frozen=True, slots=True)
class NodeResult:
    """One execution of a node or, if ``is_freshness``, one check of its freshness."""

    unique_id: str
    invocation_id: str
    outcome: Outcome
    started_at: datetime
    ended_at: datetime
    is_freshness: bool
    is_full_refresh: bool


@dataclass(frozen=True, eq=False)
class Invocation:
    """One dbt command.

    Attributes:
        is_executing: Whether the command builds or tests anything.
        node_ids: The nodes that it lists, whether executed or not.
        results: The results of the executed nodes.
        skipped_ids: The nodes that it was to execute, and skipped.
    """

    source: Source
    id: str
    generated_at: datetime
    is_executing: bool
    node_ids: set[str]
    results: list[NodeResult]
    skipped_ids: set[str] = field(default_factory=set)


def get_artifact_type(document: object) -> str | None:
    """Return the schema name of a dbt artifact, such as ``run-results``; None for other JSON."""
    url = format_scalar(get_object(document, "metadata").get("dbt_schema_version"))
    match = _SCHEMA_URL.search(url)
    return match[1] if match else url or None


def parse_manifest(document: dict[str, Any], source: Source) -> Manifest:
    """Parse the manifest ``document``, or raise ReadError."""
    if not isinstance(document.get("nodes"), dict):
        raise source.error('"nodes" of a dbt manifest must be an object')
    nodes = {
        unique_id: _parse_node(unique_id, get_object(fields), document)
        for section in _NODE_SECTIONS
        for unique_id, fields in get_object(document, section).items()
        if get_object(fields, "config").get("enabled") is not False
    }
    metadata = get_object(document, "metadata")
    # Before schema v10 a manifest has only a hash of the project's name.
    project_name = format_scalar(metadata.get("project_name") or metadata.get("project_id"))
    invocation_id = format_scalar(metadata.get("invocation_id"))
    generated_at = _parse_utc_time(metadata.get("generated_at")) or EPOCH
    return Manifest(source, project_name or "dbt", invocation_id, generated_at, nodes)


def parse_invocation(document: dict[str, Any], source: Source) -> Invocation:
    """Parse a ``document`` of run results or freshness results, or raise ReadError."""
    if not isinstance(entries := document.get("results"), list):
        raise source.error('"results" of a dbt artifact must be an array')
    metadata, args = get_object(document, "metadata"), get_object(document, "args")
    generated_at = _parse_utc_time(metadata.get("generated_at")) or EPOCH
    invocation_id = format_scalar(metadata.get("invocation_id")) or generated_at.isoformat()
    is_executing = format_scalar(args.get("which")) not in _NON_EXECUTING_COMMANDS
    invocation = Invocation(source, invocation_id, generated_at, is_executing, set(), [])
    is_freshness = get_artifact_type(document) != "run-results"
    for number, entry in enumerate(map(get_object, entries), 1):
        if not (unique_id := format_scalar(entry.get("unique_id"))):
            raise source.error(f'result {number} has no "unique_id"')
        invocation.node_ids.add(unique_id)
        if not (outcome := is_executing and _parse_status(entry.get("status"), unique_id, source)):
            if format_scalar(entry.get("status")).strip().casefold() == "skipped":
                invocation.skipped_ids.add(unique_id)
            continue
        # With --empty the tables have no rows, so a data test cannot fail.
        if args.get("empty") is True and outcome == "pass" and unique_id.startswith("test."):
            continue
        times = [
            time
            for step in list_values(entry.get("timing"))
            for key in ("started_at", "completed_at")
            if (time := _parse_utc_time(get_object(step).get(key)))
        ] or [generated_at]
        is_full_refresh = args.get("full_refresh") is True
        result = NodeResult(
            unique_id, invocation_id, outcome, min(times), max(times), is_freshness, is_full_refresh
        )
        # For freshness, "error" is the status of a query that succeeded and found stale data.
        if is_freshness and format_scalar(entry.get("status")).casefold() == "error":
            result = replace(result, outcome="fail")
        invocation.results.append(result)
    return invocation


def _parse_node(unique_id: str, fields: dict[str, Any], manifest: dict[str, Any]) -> ManifestNode:
    name = format_scalar(fields.get("name")) or unique_id
    identifier = format_scalar(fields.get("identifier") or fields.get("alias")) or name
    segments = (*(format_scalar(fields.get(key)) for key in ("database", "schema")), identifier)
    parents = [
        *list_values(get_object(fields, "depends_on").get("nodes")),
        *list_values(get_object(manifest, "parent_map").get(unique_id)),
    ]
    return ManifestNode(
        unique_id,
        type=format_scalar(fields.get("resource_type")) or unique_id.partition(".")[0],
        name=name,
        table=".".join(filter(None, segments)),
        parents=tuple(sorted(set(map(format_scalar, parents)) - {unique_id})),
        fields=fields,
    )


def _parse_status(value: object, unique_id: str, source: Source) -> Outcome | None:
    text = format_scalar(value)
    status = re.sub("[-_]", " ", text.strip().casefold())
    if status not in _OUTCOME_BY_STATUS:
        raise source.error(
            f"the status of {unique_id} must be one of {', '.join(_OUTCOME_BY_STATUS)}, "
            f"got {quote_excerpt(text)}"
        )
    return _OUTCOME_BY_STATUS[status]


def _parse_utc_time(value: object) -> datetime | None:
    time = parse_time(format_scalar(value))
    return time and time.replace(tzinfo=time.tzinfo or UTC)
