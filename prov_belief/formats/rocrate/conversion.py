"""Convert the actions and the data of an RO-Crate to PROV-O."""

from collections import defaultdict
from urllib.parse import quote

from prov_belief.formats.mapping import TYPE, TripleSet, format_scalar, is_node_property
from prov_belief.formats.rocrate.index import (
    NON_EVIDENCE_TYPES,
    ROOT_ID,
    CrateIndex,
    strip_namespace,
)
from prov_belief.formats.rocrate.nesting import RunNesting
from prov_belief.formats.source import Source
from prov_belief.instants import parse_time, to_unix_seconds
from prov_belief.notes import format_names
from prov_belief.terms import Term, make_boolean, make_literal
from prov_belief.vocabulary import PREFIXES, dcterms, pb, prov

# These actions record the engine's scheduling; their objects and results are other actions.
_ORCHESTRATION_TYPES = frozenset({"ControlAction", "OrganizeAction"})
_DATA_TYPES = frozenset({"File", "MediaObject", "Dataset", "Collection"})
_FAILURE_STATUSES = ("fail", "error", "abort", "cancel")
_UNFINISHED_STATUSES = ("active", "running")
_DERIVATION_KEYS = ("isBasedOn", "wasDerivedFrom", "importedFrom", "retrievedFrom")
_TIME_PROPERTIES = {"startTime": "startedAtTime", "endTime": "endedAtTime"}
_COPIED_NAMESPACES = (f"<{PREFIXES['pb']}", f"<{PREFIXES['prov']}")


class CrateConverter:
    """Convert one crate. Methods take item ids; a "run" is an action that was executed."""

    def __init__(self, crate: CrateIndex, source: Source) -> None:
        self._crate = crate
        self._source = source
        self._statements = TripleSet()
        self._runs = [item_id for item_id in crate.items if self._is_run(item_id)]
        self._failed_runs = self._find_failed_runs()
        self._runs_by_result = self._group_runs("result")
        self._runs_by_input = self._group_runs("object")
        self._runs_by_tool = self._group_runs("instrument")
        self._nesting = RunNesting(crate, self._runs, self._runs_by_tool, self._runs_by_result)
        self._members: dict[str, list[str]] = {}
        self._workflow_runs = {outer for outer, _ in self._nesting.pairs}

    def convert(self) -> TripleSet:
        for run in self._runs:
            self._add_run(run)
        for outer, inner in self._nesting.pairs:
            self._add_link(outer, dcterms("hasPart"), inner)
        self._add_data()
        self._add_unlisted_outputs()
        for run, input_id in self._nesting.list_inherited_inputs(self._members):
            self._add_link(run, prov("used"), input_id)
        for item_id in self._crate.items:
            self._copy_annotations(item_id)
        self._note_runs()
        return self._statements

    def _note_runs(self) -> None:
        """Note the failed runs, and the items with results that are not read as runs."""
        crate, runs = self._crate, set(self._runs)
        if failed_runs := sorted(self._failed_runs):
            names = format_names((crate.get_label(r) or r for r in failed_runs), len(failed_runs))
            self._source.note(
                "failed-run", f"the results of these failed runs count as faulty: {names}"
            )
        for item_id in crate.items:
            is_skipped = item_id not in runs and not crate.get_types(item_id) & _ORCHESTRATION_TYPES
            if is_skipped and crate.get_links(item_id, "result"):
                action = "left out the results of what is no action, or only a potential one:"
                self._source.record_repair("skipped-action", action, item_id)

    def _get_status(self, action: str) -> str:
        """Return the local name of the status of ``action``, in lower case."""
        statuses = self._crate.get_links(action, "actionStatus")
        return strip_namespace(statuses[0]).strip().lower() if statuses else ""

    def _has_failed(self, action: str) -> bool:
        status = self._get_status(action)
        return (
            status.startswith(_FAILURE_STATUSES)
            if status
            else any(self._crate.get_values(action, "error"))
        )

    def _find_failed_runs(self) -> set[str]:
        """Return the runs that failed, and those without a status whose step failed."""
        crate = self._crate
        failed_actions = {
            item_id
            for item_id, item in crate.items.items()
            if ("actionStatus" in item or "error" in item) and self._has_failed(item_id)
        }
        in_failed_steps = {
            run
            for item_id in failed_actions
            if "ControlAction" in crate.get_types(item_id)
            for run in crate.get_links(item_id, "object")
            if not self._get_status(run)
        }
        return (failed_actions | in_failed_steps).intersection(self._runs)

    def _add_unlisted_outputs(self) -> None:
        """Give an output to each failed run whose failure would otherwise affect no entity."""
        crate = self._crate
        failed_runs = {run for run in self._failed_runs if not self._has_successful_retry(run)}
        explained_runs = {outer for outer, inner in self._nesting.pairs if inner in failed_runs}
        for run in sorted(failed_runs - explained_runs):
            # The results of a workflow count as those of its steps.
            if run in self._workflow_runs or not crate.get_links(run, "result"):
                node = self._source.make_local_iri(f"unlisted-output-{quote(run, safe='')}")
                name = crate.get_label(run) or run
                self._statements.add_unlisted_output(crate.resolve_id(run), node, name)

    def _has_successful_retry(self, run: str) -> bool:
        """Return whether a later run of the tool of ``run`` succeeded on the same inputs."""
        crate = self._crate
        inputs = set(crate.get_links(run, "object"))
        return any(
            set(crate.get_links(retry, "object")) >= inputs and self._has_ended_later(retry, run)
            for tool in crate.get_links(run, "instrument")
            for retry in self._runs_by_tool[tool] - self._failed_runs
        )

    def _is_result_replaced(self, run: str, result_id: str) -> bool:
        """Return whether ``run`` failed, and a later run of its tool wrote ``result_id`` again."""
        if run not in self._failed_runs:
            return False
        tools = self._crate.get_links(run, "instrument")
        return any(
            self._crate.get_links(retry, "instrument") == tools
            and self._has_ended_later(retry, run)
            for retry in self._runs_by_result[result_id] - self._failed_runs - self._workflow_runs
        )

    def _has_ended_later(self, retry: str, run: str) -> bool:
        """Return whether ``retry`` is finished and later than ``run``; False without both times."""
        seconds = self._get_seconds(run)
        is_later = seconds is not None and (self._get_seconds(retry) or seconds) > seconds
        return is_later and not self._is_unfinished(retry)

    def _is_unfinished(self, run: str) -> bool:
        return self._get_status(run).startswith(_UNFINISHED_STATUSES)

    def _get_seconds(self, run: str) -> float | None:
        """Return the end, or else the start, of ``run`` in Unix time."""
        crate = self._crate
        time = parse_time(crate.get_text(run, "endTime") or crate.get_text(run, "startTime"))
        return to_unix_seconds(time) if time else None

    def _is_run(self, item_id: str) -> bool:
        types = self._crate.get_types(item_id)
        return (
            any(name.endswith("Action") for name in types)
            and _ORCHESTRATION_TYPES.isdisjoint(types)
            and not self._get_status(item_id).startswith("potential")
        )

    def _group_runs(self, key: str) -> dict[str, set[str]]:
        """Return the runs that link to each item through ``key``."""
        runs_by_item = defaultdict(set)
        for run in self._runs:
            for item_id in self._crate.get_links(run, key):
                runs_by_item[item_id].add(run)
        return dict(runs_by_item)

    def _declare_item(self, item_id: str, class_name: str) -> None:
        crate = self._crate
        self._statements.declare_node(
            crate.resolve_id(item_id), class_name, crate.get_label(item_id)
        )

    def _add_link(self, subject_id: str, predicate: Term, object_id: str) -> None:
        crate = self._crate
        self._statements.add(crate.resolve_id(subject_id), predicate, crate.resolve_id(object_id))

    def _add_run(self, run: str) -> None:
        crate, statements = self._crate, self._statements
        activity, label = crate.resolve_id(run), crate.get_label(run)
        tools = crate.get_links(run, "instrument")
        # Users rate a tool by its name, so its runs must not share that name.
        is_tool_name = label and label in map(crate.get_label, tools)
        statements.declare_node(activity, "Activity", f"Run of {label}" if is_tool_name else label)
        if run in self._failed_runs:
            statements.add(activity, pb("failed"), make_boolean(True))
        elif self._is_unfinished(run):
            statements.add(activity, pb("unfinished"), make_boolean(True))
        for key, property_name in _TIME_PROPERTIES.items():
            time = parse_time(text := crate.get_text(run, key))
            statements.add_time(activity, property_name, time)
            if text and time is None:
                self._source.record_repair(
                    "invalid-value", "left out the invalid or ambiguous time", text
                )
        for tool in tools:
            self._declare_item(tool, "Plan")
            association = self._source.make_blank_node(f"association{len(statements)}")
            statements.add_plan(activity, crate.resolve_id(tool), association)
        for agent in crate.get_links(run, "agent"):
            self._declare_item(agent, "Agent")
            self._add_link(run, prov("wasAssociatedWith"), agent)
        for input_id in crate.get_links(run, "object"):
            self._add_link(run, prov("used"), input_id)
        for result_id in crate.get_links(run, "result"):
            if self._is_result_replaced(run, result_id):
                continue
            for entity in self._list_gathered_results(result_id, run) or [result_id]:
                self._add_link(entity, prov("wasGeneratedBy"), run)

    def _list_gathered_results(self, result_id: str, run: str) -> list[str]:
        """Return the items of ``result_id`` if it is a workflow's list of its steps' results."""
        workflow_runs = self._workflow_runs
        if run not in workflow_runs or not self._runs_by_result[result_id] <= workflow_runs:
            return []
        items = self._crate.get_value_links(result_id)
        are_generated = all(self._runs_by_result.get(item, set()) - workflow_runs for item in items)
        return items if are_generated else []

    def _add_data(self) -> None:
        """Add the inputs and results of the runs, their members, and their origins."""
        crate = self._crate
        entities = [*self._runs_by_input, *self._runs_by_result]
        entities += [
            item_id
            for item_id in crate.items
            if item_id != ROOT_ID
            and not crate.get_types(item_id) & NON_EVIDENCE_TYPES
            and crate.get_types(item_id) & _DATA_TYPES
            and crate.get_links(item_id, "author", "creator", *_DERIVATION_KEYS)
        ]
        paths_by_directory = _group_by_directory(entities)
        queue = list(dict.fromkeys(entities))
        visited, generated = set(queue), set(self._runs_by_result)
        for entity in queue:
            members = self._members[entity] = self._list_members(entity, paths_by_directory)
            origins = crate.get_links(entity, *_DERIVATION_KEYS)
            self._add_entity(entity, members, origins)
            if entity in generated:
                generated.update(members)
            for neighbor in members + origins:
                if neighbor not in visited:
                    visited.add(neighbor)
                    queue.append(neighbor)
        for item_id in sorted(crate.items.keys() - visited - {ROOT_ID}):
            is_evidence = not crate.get_types(item_id) & NON_EVIDENCE_TYPES
            if is_evidence and crate.get_links(item_id, *_DERIVATION_KEYS):
                action = "left out the derivation of what is no File or Dataset, and in no run:"
                self._source.record_repair("skipped-derivation", action, item_id)
        # With an author, a member of a generated directory would be a source of its own.
        for entity in queue:
            if entity in self._runs_by_result or entity not in generated:
                for agent in crate.get_links(entity, "author", "creator"):
                    self._declare_item(agent, "Agent")
                    self._add_link(entity, prov("wasAttributedTo"), agent)

    def _add_entity(self, entity: str, members: list[str], origins: list[str]) -> None:
        crate = self._crate
        self._declare_item(entity, "Entity")
        if value := crate.get_text(entity, "value"):
            self._statements.add(crate.resolve_id(entity), prov("value"), make_literal(value))
        contains_data = any(crate.get_types(member) & _DATA_TYPES for member in members)
        is_evidence = entity in self._runs_by_result or contains_data
        if crate.get_types(entity) & NON_EVIDENCE_TYPES and not is_evidence:
            self._statements.add(crate.resolve_id(entity), TYPE, pb("NonEvidence"))
        for member in members:
            self._declare_item(entity, "Collection")
            self._add_link(entity, prov("hadMember"), member)
        for origin in origins:
            self._add_link(entity, prov("wasDerivedFrom"), origin)

    def _list_members(self, entity: str, paths_by_directory: dict[str, list[str]]) -> list[str]:
        """Return the members of ``entity``, except any that would make a run its own input."""
        if entity == ROOT_ID:
            return []
        members = self._crate.get_links(entity, "hasPart", "mainEntity")
        members += paths_by_directory.get(entity, []) + self._crate.get_value_links(entity)
        producers = self._runs_by_result.get(entity, set())
        consumers = self._runs_by_input.get(entity, set())
        return [
            member
            for member in members
            if member != entity
            and producers.isdisjoint(self._runs_by_input.get(member, ()))
            and consumers.isdisjoint(self._runs_by_result.get(member, ()))
        ]

    def _copy_annotations(self, item_id: str) -> None:
        """Copy the types and properties of ``item_id`` that are in the pb or PROV namespace."""
        crate, statements = self._crate, self._statements
        for type_name in map(format_scalar, crate.get_values(item_id, "@type")):
            if (term := crate.expand_term(type_name)).startswith(_COPIED_NAMESPACES):
                statements.add(crate.resolve_id(item_id), TYPE, term)
        for key, values in crate.items[item_id].items():
            if not (predicate := crate.expand_term(format_scalar(key))).startswith(
                _COPIED_NAMESPACES
            ):
                continue
            for value in values:
                if isinstance(value, dict):
                    self._add_link(item_id, predicate, value["@id"])
                    statements.add_label(
                        crate.resolve_id(value["@id"]), crate.get_label(value["@id"])
                    )
                elif is_node_property(predicate):
                    self._add_link(item_id, predicate, crate.normalize_id(format_scalar(value)))
                else:
                    literal = make_literal(format_scalar(value))
                    statements.add(crate.resolve_id(item_id), predicate, literal)


def _group_by_directory(item_ids: list[str]) -> dict[str, list[str]]:
    """Group ``item_ids`` under their nearest ancestor directory that is also in ``item_ids``."""
    ids_by_path = {item_id.rstrip("/"): item_id for item_id in item_ids}
    children = defaultdict(list)
    for path, item_id in ids_by_path.items():
        ancestor = "" if "#" in path else path
        while ancestor := ancestor.rpartition("/")[0]:
            if ancestor in ids_by_path:
                children[ids_by_path[ancestor]].append(item_id)
                break
    return children
