"""Convert runs, dataset states, checks and exposures to PROV-O."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache
from itertools import groupby, pairwise
from operator import attrgetter
from urllib.parse import quote

from prov_belief.formats.mapping import TYPE, WARNING_SPECIFICITY, TripleSet
from prov_belief.formats.openlineage.events import EventLog
from prov_belief.formats.openlineage.naming import DBT_NAMESPACE, JOB_PREFIX, ResourceName, is_path
from prov_belief.formats.openlineage.reloads import split_sources
from prov_belief.formats.openlineage.runs import DatasetCheck, JobRun
from prov_belief.formats.openlineage.states import DatasetHistory, DatasetState
from prov_belief.terms import Term, make_boolean, make_iri, make_literal
from prov_belief.vocabulary import OPENLINEAGE_NAMESPACE, dcterms, owl, pb, prov, xsd

_WARNING_SPECIFICITY = make_literal(WARNING_SPECIFICITY, xsd("decimal"))
_USED, _GENERATED_BY, _DERIVED_FROM = prov("used"), prov("wasGeneratedBy"), prov("wasDerivedFrom")


def build_statements(log: EventLog, checks: list[DatasetCheck]) -> TripleSet:
    """Return the triples for ``log``, whose runs are reconciled, and its executed ``checks``."""
    histories = _build_histories(log, checks)
    if checks:
        split_sources(histories.values())
    writer = _TripleWriter(log, histories)
    for run in log.runs.values():
        writer.add_run(run)
    for history in histories.values():
        writer.add_dataset(history)
    writer.add_checks()
    writer.add_short_names()
    writer.add_dbt_source_aliases()
    writer.add_exposures()
    return writer.statements


def _build_histories(
    log: EventLog, checks: list[DatasetCheck]
) -> dict[ResourceName, DatasetHistory]:
    readers, writers, checks_by_dataset = defaultdict(list), defaultdict(list), defaultdict(list)
    for run in log.runs.values():
        for dataset in run.inputs:
            readers[dataset].append(run)
        for dataset in run.outputs:
            writers[dataset].append(run)
    for check in checks:
        checks_by_dataset[check.dataset].append(check)
    exposed = [dataset for datasets in log.facets.exposures.values() for dataset in datasets]
    return {
        key: DatasetHistory(
            key, readers.get(key, ()), writers.get(key, ()), checks_by_dataset.get(key, ())
        )
        for key in dict.fromkeys(
            [*readers, *writers, *checks_by_dataset, *sorted(exposed), *log.described_datasets]
        )
    }


class _TripleWriter:
    """Name the states of each dataset, and write the triples.

    A dataset's IRI denotes the state that other files most likely mean: the initial state if a
    run read it before any write, else the latest. Its name always labels the latest.
    """

    def __init__(self, log: EventLog, histories: dict[ResourceName, DatasetHistory]) -> None:
        self.statements = TripleSet()
        self._log, self._histories = log, histories
        self._names = log.datasets.group_names()
        self._activities = {run: _make_node(*run.key) for run in log.runs.values()}
        self._nodes = {
            state: _make_state_node(min(self._names[dataset]), history, state)
            for dataset, history in histories.items()
            for state in history.states
        }

    def add_run(self, run: JobRun) -> None:
        self._add_activity(run, self._activities[run], run.key)
        if run.parent:
            self.statements.add(
                self._activities[run.parent], dcterms("hasPart"), self._activities[run]
            )

    def add_dataset(self, history: DatasetHistory) -> None:
        statements, nodes = self.statements, self._nodes
        name, *aliases = sorted(self._names[history.dataset])
        *earlier_states, latest = history.states
        statements.declare_node(nodes[latest], "Entity", name.name)
        for alias in aliases:
            statements.add(
                _make_node("dataset", *name), owl("sameAs"), _make_node("dataset", *alias)
            )
            statements.add_label(nodes[latest], alias.name)
        for state in history.states:
            if state.members:
                statements.declare_node(nodes[state], "Collection")
                for member in state.members:
                    statements.add(nodes[state], prov("hadMember"), nodes[member])
            elif state.run:
                self._add_generation(state, state.run, history.dataset)
        for run, states in history.input_states.items():
            for state in states:
                statements.add(self._activities[run], _USED, nodes[state])
        if earlier_states:
            self._add_earlier_states(history, name.name)

    def add_checks(self) -> None:
        """Add the latest result of each test of each state, and the different results before it.

        Each is dated from the first of its consecutive repetitions, and invalidated by the next
        result, so that a cut-off finds the one that was current.
        """
        results: dict[object, dict[DatasetCheck, DatasetState]] = defaultdict(dict)
        start_times: dict[DatasetCheck, datetime | None] = {}
        for history in filter(attrgetter("checked_states"), self._histories.values()):
            checks = sorted(history.checked_states, key=_compute_check_order)
            checks_by_test = defaultdict(list)
            for check in checks:
                checks_by_test[history.checked_states[check], check.test_key].append(check)
            for (state, _), executions in checks_by_test.items():
                streaks = [list(group) for _, group in groupby(executions, attrgetter("passed"))]
                start_times |= {streak[-1]: streak[0].run.last_time for streak in streaks}
                for (*_, check), (successor, *_) in pairwise(streaks):
                    if end_time := successor.run.last_time:
                        node = self._add_check({check: state}, start_times)
                        self.statements.add_time(node, "invalidatedAtTime", end_time)
                check = executions[-1]
                may_span_tables = check.run.is_dbt and check.is_named and not check.passed
                key = (check.run.invocation_key, check.name) if may_span_tables else check
                results[key][check] = state
        for states_by_check in results.values():
            self._add_check(states_by_check, start_times)

    def add_short_names(self) -> None:
        """Let ``table`` and ``schema.table`` name ``database.schema.table``, unless taken."""
        short_names = [
            (history, short_name)
            for dataset, history in self._histories.items()
            if not dataset.namespace.startswith(JOB_PREFIX)
            for short_name in _list_short_names(self._names[dataset], history.states[-1].run)
        ]
        if not short_names:
            return
        full_names = {name.name for dataset in self._histories for name in self._names[dataset]}
        full_names.update(run.job.name for run in self._activities if run.job)
        full_names.update(exposure.name for exposure in self._log.facets.exposures)
        for history, short_name in short_names:
            if short_name not in full_names:
                latest = self._nodes[history.states[-1]]
                self.statements.add(latest, dcterms("title"), make_literal(short_name))

    def add_dbt_source_aliases(self) -> None:
        """Give each source of dbt the IRI that it has in artifacts, so that ratings carry over."""
        sources = [
            (history, min(self._names[dataset]).name)
            for dataset, history in self._histories.items()
            if history.states[-1] is history.initial
            and any(
                r.is_dbt for r in (*history.input_states, *(c.run for c in history.checked_states))
            )
        ]
        # A name that several warehouses share, or that a manifest has added, gets no alias.
        groups = self._names.values() if sources else ()
        name_counts = Counter(name.name.casefold() for names in groups for name in names)
        for history, name in sources:
            node, alias = (
                self._nodes[history.states[-1]],
                _make_node("dataset", DBT_NAMESPACE, name),
            )
            if name_counts[name.casefold()] == 1 and node != alias:
                self.statements.add(node, owl("sameAs"), alias)

    def add_exposures(self) -> None:
        for exposure, datasets in self._log.facets.exposures.items():
            node = _make_node("exposure", exposure.unique_id)
            self.statements.declare_node(node, "Entity", exposure.name)
            for dataset in sorted(datasets):
                latest = self._histories[dataset].states[-1]
                self.statements.add(node, _DERIVED_FROM, self._nodes[latest])

    def _add_activity(self, run: JobRun, activity: Term, key: tuple[str, ...]) -> None:
        statements = self.statements
        is_whole_run = key == run.key
        label = run.label if is_whole_run else f"{run.label}, writing {key[-1]}"
        statements.declare_node(activity, "Activity", label)
        statements.add_time(activity, "startedAtTime", run.started_at)
        statements.add_time(activity, "endedAtTime", run.ended_at)
        if run.has_failed and run.outputs:
            statements.add(activity, pb("failed"), make_boolean(True))
        if run.is_pending:
            statements.add(activity, pb("unfinished"), make_boolean(True))
        if run.job:
            statements.declare_node(plan := _make_node("job", *run.job), "Plan", run.job.name)
            statements.add_plan(activity, plan, _make_node("association", *key))
            if run.traits.dbt_node and not run.is_test:
                # Each dbt command names the job differently; a rating must reach all its names.
                statements.add(plan, owl("sameAs"), node := _make_node("dbt", run.traits.dbt_node))
                statements.add_label(node, run.traits.dbt_node)

    def _add_generation(self, state: DatasetState, run: JobRun, dataset: ResourceName) -> None:
        activity, origins = self._activities[run], run.outputs[dataset].origins
        if origins is not None and not origins and run.inputs:
            # An entity depends on all that its activity used, so this one needs its own activity.
            key = (*run.key, *min(self._names[dataset]))
            activity = _make_node("step", *key)
            self._add_activity(run, activity, key)
            self.statements.add(self._activities[run], dcterms("hasPart"), activity)
        self.statements.add(self._nodes[state], _GENERATED_BY, activity)
        for origin in sorted(origins or ()):
            for input_state in self._histories[origin].input_states[run]:
                self.statements.add(self._nodes[state], _DERIVED_FROM, self._nodes[input_state])

    def _add_earlier_states(self, history: DatasetHistory, name: str) -> None:
        statements, nodes = self.statements, self._nodes
        observed = set(history.checked_states.values()).union(*history.input_states.values())
        members = {member for state in history.states for member in state.members}
        for state in history.states[:-1]:
            statements.declare_node(nodes[state], "Entity", _format_state_label(name, state))
            assert state.successor is not None
            statements.add(nodes[state], pb("overwrittenBy"), nodes[state.successor])
            # As an instance of the latest state it inherits that state's rating. A member that
            # nothing observed does not, or the rating would apply once for each append.
            if state in observed or state not in members:
                statements.add(nodes[state], TYPE, nodes[history.states[-1]])
            if state.first_access:
                statements.add(nodes[state], prov("alternateOf"), nodes[state.successor])
                statements.add_time(nodes[state.successor], "generatedAtTime", state.reload_time)

    def _add_check(
        self,
        states_by_check: dict[DatasetCheck, DatasetState],
        start_times: dict[DatasetCheck, datetime | None],
    ) -> Term:
        """Add and return one result of one test, which is reported for each dataset it tested."""
        statements, check = self.statements, min(states_by_check, key=attrgetter("dataset"))
        side = "output" if check.is_on_output else "input"
        key = (*min(self._names[check.dataset]), check.name, side, *check.run.key)
        node, subject = _make_node("check", *key), self._nodes[states_by_check[check]]
        if len(states_by_check) > 1:
            # A fault in any one of the tables explains the failure.
            subject = _make_node("tested", *key)
            statements.declare_node(subject, "Entity", f"tables tested by {check.name}")
            statements.add_time(subject, "generatedAtTime", start_times[check])
            statements.add(subject, pb("faultRate"), make_literal("0.0", xsd("decimal")))
            for state in states_by_check.values():
                statements.add(subject, _DERIVED_FROM, self._nodes[state])
                if state.successor:
                    # Otherwise it would keep the other tables from counting as outputs.
                    statements.add(subject, TYPE, pb("NonEvidence"))
                    statements.add(subject, pb("overwrittenBy"), self._nodes[state.successor])
        statements.add_label(node, check.name)
        statements.add_time(node, "generatedAtTime", start_times[check])
        statements.add(node, pb("checks"), subject)
        statements.add(node, pb("passed"), make_boolean(check.passed))
        if check.is_warning and not check.passed:
            statements.add(node, pb("specificity"), _WARNING_SPECIFICITY)
        return node


def _compute_check_order(check: DatasetCheck) -> tuple[float, bool, tuple[str, ...], bool]:
    return check.run.end_seconds, not check.passed, check.run.key, check.is_on_output


def _list_short_names(names: list[ResourceName], writer: JobRun | None) -> Iterable[str]:
    """Return the dotted suffixes or file names of ``names``, and the dbt model of ``writer``."""
    short_names: list[str] = []
    for name in names:
        if is_path(name):
            short_names.append(name.name.rstrip("/").rpartition("/")[2])
        elif "." in name.name and "/" not in name.name:
            segments = name.name.rsplit(".", 2)
            short_names += (".".join(segments[start:]) for start in range(1, len(segments)))
    if writer and writer.traits.dbt_node:
        short_names.append(writer.traits.dbt_node.split(".", 2)[-1])
    return filter(None, short_names)


def _make_state_node(name: ResourceName, history: DatasetHistory, state: DatasetState) -> Term:
    if state.first_access:
        return _make_node("source", *name, *state.first_access.key)
    if state.run is None or (state is history.states[-1] and not history.initial):
        return _make_node("dataset", *name)
    return _make_node("state" if state.members else "write", *name, *state.run.key)


def _format_state_label(name: str, state: DatasetState) -> str:
    if state.first_access:
        return f"{name} at {state.first_access.label}"
    if state.run is None:
        return f"{name} as first read"
    return f"{name} {'after' if state.members else 'from'} {state.run.label}"


def _make_node(*segments: str) -> Term:
    return make_iri(OPENLINEAGE_NAMESPACE + ":".join(map(_escape_segment, segments)))


@lru_cache(maxsize=4096)
def _escape_segment(segment: str) -> str:
    return quote(segment, safe="")
