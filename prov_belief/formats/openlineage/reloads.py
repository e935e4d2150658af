"""Split a source dataset, which changes outside the log, into a state for each tested build.

With a single state, a source that once failed a check, or was suspected after a failure
downstream, could never be repaired.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from operator import attrgetter

from prov_belief.formats.openlineage.runs import DatasetCheck, JobRun
from prov_belief.formats.openlineage.states import DatasetHistory, DatasetState


@dataclass
class _AccessGroup:
    """Consecutive reads and checks of a source.

    Attributes:
        keys: The job of each read and the ``test_key`` of each check.
    """

    keys: set[object] = field(default_factory=set)
    readers: list[JobRun] = field(default_factory=list)
    checks: list[DatasetCheck] = field(default_factory=list)

    def list_runs(self) -> list[JobRun]:
        return self.readers + [check.run for check in self.checks]

    def extend(self, other: _AccessGroup) -> None:
        self.keys |= other.keys
        self.readers += other.readers
        self.checks += other.checks


def split_sources(histories: Collection[DatasetHistory]) -> None:
    """Give the initial data of each history a predecessor for each earlier tested build."""
    tested_runs = _find_tested_runs(histories)
    for history in histories:
        if not history.initial:
            continue
        states = []
        for group, next_group in pairwise(_merge_untested_builds(history, tested_runs)):
            next_run = min(next_group.list_runs(), key=attrgetter("start_seconds"))
            reload_time = next_run.started_at or next_run.ended_at
            state = DatasetState(first_access=group.list_runs()[0], reload_time=reload_time)
            states.append(state)
            for run in group.readers:
                history.input_states[run][0] = state
            history.checked_states.update(dict.fromkeys(group.checks, state))
        for state, successor in pairwise([*states, history.initial]):
            state.successor = successor
        history.states[:0] = states


def _find_tested_runs(histories: Collection[DatasetHistory]) -> set[JobRun]:
    """Return the runs in the lineage of a checked state."""
    inputs: dict[JobRun | None, list[DatasetState]] = {}
    for history in histories:
        for run, states in history.input_states.items():
            inputs.setdefault(run, []).extend(states)
    queue = [state for history in histories for state in history.checked_states.values()]
    visited, runs = set[DatasetState](), set[JobRun]()
    for state in queue:
        if state not in visited:
            visited.add(state)
            queue += state.members
            if state.run and not state.members:
                runs.add(state.run)
                queue += inputs.pop(state.run, ())
    return runs


def _merge_untested_builds(history: DatasetHistory, tested_runs: set[JobRun]) -> list[_AccessGroup]:
    """Return the accesses to each state of the source.

    A build begins a state if it is tested, follows a tested one, and repeats each failed check.
    """
    groups: list[_AccessGroup] = []
    failed_checks: set[object] = set()
    follows_test = False
    for build in _list_builds(history):
        is_tested = bool(build.checks) or not tested_runs.isdisjoint(build.readers)
        if not groups or (is_tested and follows_test and failed_checks <= build.keys):
            groups.append(_AccessGroup())
            if failed_checks and all(check.passed for check in build.checks):
                action = "assumed that a source was reloaded, as its failed checks passed later:"
                build.checks[0].run.source.record_repair(
                    "reloaded-source", action, history.dataset.name
                )
        groups[-1].extend(build)
        follows_test |= is_tested
        failed_checks.difference_update(check.test_key for check in build.checks)
        failed_checks.update(check.test_key for check in build.checks if check.is_error)
    return groups


def _list_builds(history: DatasetHistory) -> list[_AccessGroup]:
    """Group the accesses into builds. A build ends where a job or a check runs again."""
    builds: list[_AccessGroup] = []
    for invocation in _group_by_invocation(history):
        if builds and builds[-1].keys.isdisjoint(invocation.keys):
            builds[-1].extend(invocation)
        else:
            builds.append(invocation)
    return builds


def _group_by_invocation(history: DatasetHistory) -> Iterator[_AccessGroup]:
    """Group the consecutive accesses of one invocation. A retry within it begins a new group."""
    accesses: list[tuple[JobRun, DatasetCheck | None]] = [
        (check.run, check)
        for check, state in history.checked_states.items()
        if state is history.initial
    ]
    accesses += (
        (run, None) for run, states in history.input_states.items() if states[0] is history.initial
    )
    accesses.sort(key=lambda access: (access[0].start_seconds, access[0].key))
    group, previous_run = _AccessGroup(), None
    for run, check in accesses:
        # Static lineage describes the latest state, so it is no repetition of a job.
        key = check.test_key if check else (run.key if run.is_static else run.job_key,)
        is_retry = key in group.keys and not run.is_dbt
        if previous_run and (is_retry or run.invocation_key != previous_run.invocation_key):
            yield group
            group = _AccessGroup()
        group.keys.add(key)
        if check:
            group.checks.append(check)
        else:
            group.readers.append(run)
        previous_run = run
    yield group
