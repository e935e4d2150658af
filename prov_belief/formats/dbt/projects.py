"""Pair the results of dbt invocations with the latest manifest of their project."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from prov_belief.formats.dbt.artifacts import (
    BUILT_TYPES,
    TEST_TYPES,
    Invocation,
    Manifest,
    NodeResult,
    get_artifact_type,
    parse_invocation,
    parse_manifest,
)
from prov_belief.formats.mapping import PARTIAL_RUN, SKIPPED_DBT_RUN_MESSAGE
from prov_belief.formats.source import Source
from prov_belief.notes import Note, format_names

_RESULT_TYPES = ("run-results", "sources", "freshness")


@dataclass(eq=False)
class DbtProject:
    """A project in one target, such as dev or prod.

    Attributes:
        manifest: The latest manifest, which defines the nodes.
        job_namespace: Distinguishes its jobs from those of other projects and targets.
        invocation_ids: The invocations that wrote its manifests.
        invocations: Those whose results were read.
        results: The results of the nodes in ``manifest``.
    """

    manifest: Manifest
    job_namespace: str
    invocation_ids: set[str] = field(default_factory=set)
    invocations: list[Invocation] = field(default_factory=list)
    results: set[NodeResult] = field(default_factory=set)


def build_projects(
    artifacts: Sequence[tuple[dict[str, Any], Source]], allow_unresolved: bool
) -> list[DbtProject]:
    """Return the projects in ``artifacts``, whose order does not matter.

    Raises:
        ReadError: An artifact is invalid or, unless ``allow_unresolved``, lacks its manifest.
    """
    manifests, invocations = [], []
    for document, source in artifacts:
        artifact_type = get_artifact_type(document)
        if artifact_type == "manifest":
            manifests.append(parse_manifest(document, source))
        elif artifact_type in _RESULT_TYPES:
            invocations.append(parse_invocation(document, source))
        else:
            source.note("dbt-artifact", f"a dbt {artifact_type} has no lineage or results.")
    projects = _group_manifests(manifests)
    for invocation in invocations:
        if project := _find_project(invocation, projects):
            _add_results(invocation, project)
            project.invocations.append(invocation)
        elif invocation.node_ids or not projects:
            message = (
                "these dbt results match no node of a manifest. "
                "Add the project's manifest.json, or name its target directory."
            )
            if not allow_unresolved:
                raise invocation.source.error(message)
            _add_problem(invocation.source, message)
    for project in projects:
        _note_missing_results(project)
    return projects


def _group_manifests(manifests: list[Manifest]) -> list[DbtProject]:
    """Return one project, newest first, for all manifests of one name that share a built table."""
    projects: list[DbtProject] = []
    manifests.sort(key=lambda item: (item.generated_at, item.source.digest), reverse=True)
    for manifest in manifests:
        name, tables = manifest.project_name, _collect_built_tables(manifest)
        targets = [project for project in projects if project.manifest.project_name == name]
        for project in targets:
            if not tables or tables & _collect_built_tables(project.manifest):
                break
        else:
            project = DbtProject(manifest, f"{name}-{len(targets) + 1}" if targets else name)
            projects.append(project)
        project.invocation_ids.add(manifest.invocation_id)
    return projects


def _collect_built_tables(manifest: Manifest) -> set[str]:
    # A snapshot may have one schema in all targets.
    types = BUILT_TYPES - {"snapshot"}
    return {node.table for node in manifest.nodes.values() if node.type in types}


def _find_project(invocation: Invocation, projects: list[DbtProject]) -> DbtProject | None:
    """Return the project with the manifest of ``invocation``, else with most of its nodes."""

    def score_project(project: DbtProject) -> tuple[bool, int]:
        shared_ids = invocation.node_ids & project.manifest.nodes.keys()
        return invocation.id in project.invocation_ids, len(shared_ids)

    project = max(projects, key=score_project, default=None)
    return project if project and any(score_project(project)) else None


def _add_results(invocation: Invocation, project: DbtProject) -> None:
    manifest = project.manifest
    project.results.update(r for r in invocation.results if r.unique_id in manifest.nodes)
    missing = [result for result in invocation.results if result.unique_id not in manifest.nodes]
    if not missing:
        return
    names = format_names(sorted(result.unique_id for result in missing), len(missing))
    message = f"no node of the latest manifest matches the results of {names}."
    # A later manifest shows that the nodes were deleted or disabled; an earlier one is outdated.
    is_outdated = manifest.generated_at <= invocation.generated_at
    if is_outdated and any(result.outcome != "pass" for result in missing):
        _add_problem(invocation.source, f"{message} Add the manifest.json of this invocation.")
    else:
        invocation.source.note("dbt-removed-node", message)


def _note_missing_results(project: DbtProject) -> None:
    nodes, types = project.manifest.nodes, BUILT_TYPES | TEST_TYPES
    results = [
        r for r in project.results if not r.is_freshness and nodes[r.unique_id].type in types
    ]
    failed_ids = {r.invocation_id for r in results if r.outcome in ("fail", "error")}
    end_by_node = {r.unique_id: r.ended_at for r in sorted(results, key=attrgetter("ended_at"))}
    # A skip that no failure explains counts until that node is executed.
    skipping_sources = [
        item.source
        for item in project.invocations
        if item.id not in failed_ids
        for unique_id in item.skipped_ids & nodes.keys()
        if nodes[unique_id].type in types
        and nodes[unique_id].get_config("materialized") != "ephemeral"
        and end_by_node.get(unique_id, item.generated_at) <= item.generated_at
    ]
    sources = [item.source for item in project.invocations if not item.is_executing]
    if sources and not results:
        # `dbt docs generate` after a failed build must not make a gate pass.
        sources[0].note(
            PARTIAL_RUN,
            "these results are from a dbt command that executes no model or test, such as "
            "`compile` or `docs generate`. Give the run_results.json of the build.",
        )
    elif skipping_sources:
        skipping_sources[0].note(PARTIAL_RUN, SKIPPED_DBT_RUN_MESSAGE)
    elif not project.invocations and ".json" not in project.manifest.source.name.lower():
        # A manifest that is named by itself was given for its lineage.
        project.manifest.source.note(
            PARTIAL_RUN,
            "there is a dbt manifest but no run_results.json, as after a command that crashed. "
            "For the lineage alone, give the file manifest.json.",
        )
    elif not project.results:
        message = "no model or test of this dbt project has a result, so only lineage was read."
        project.manifest.source.note("dbt-no-results", message)


def _add_problem(source: Source, message: str) -> None:
    source.notes.append(Note("unknown-node", f"{source.name}: {message}", is_problem=True))
