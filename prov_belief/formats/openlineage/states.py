"""Determine the states of a dataset, and which of them each run read and each check tested.

OpenLineage names a mutable table; PROV needs an entity for each of its states.
"""

import math
from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from prov_belief.formats.openlineage.naming import ResourceName
from prov_belief.formats.openlineage.producers import WriteMode, infer_write_mode
from prov_belief.formats.openlineage.runs import DatasetCheck, JobRun


@dataclass(eq=False, slots=True)
class DatasetState:
    """The data of one write, a union of such data, or data that no recorded run wrote.

    Attributes:
        run: The run that wrote it, or whose write completed the union.
        members: The parts of a union.
        successor: The state that replaced or extended it.
        first_access: For an earlier state of a source, the run after which it is named.
        reload_time: For such a state, the time of the first access to its successor.
    """

    run: JobRun | None = None
    members: Sequence[DatasetState] = ()
    successor: DatasetState | None = None
    first_access: JobRun | None = None
    reload_time: datetime | None = None


class DatasetHistory:
    """The states of one dataset.

    Attributes:
        initial: The data before the first write, if a run read or tested it or nothing is written.
        states: All states, each after its members and predecessors. The last is the current one.
        input_states: The state at the start of each reader, and the writes concurrent with it.
        checked_states: The state that each check tested.
    """

    def __init__(
        self,
        dataset: ResourceName,
        readers: Sequence[JobRun],
        writers: Sequence[JobRun],
        checks: Sequence[DatasetCheck],
    ) -> None:
        self.dataset = dataset
        self.initial: DatasetState | None = None
        self.input_states: dict[JobRun, list[DatasetState]] = {}
        self.checked_states: dict[DatasetCheck, DatasetState] = {}
        if not checks and _has_single_state(readers, writers):
            state = DatasetState(writers[0] if writers else None)
            self.initial, self.states = None if writers else state, [state]
            self.input_states = {run: [state] for run in readers}
            return
        timeline = _WriteTimeline(dataset, writers, [*readers, *(check.run for check in checks)])
        read_indices = {run: timeline.find_read_index(run) for run in readers}
        check_indices = {check: timeline.find_check_index(check) for check in checks}
        concurrent = {run: timeline.list_concurrent_indices(run) for run in readers}
        indices = {len(writers) - 1, *check_indices.values()}
        indices.update(i for run, i in read_indices.items() if i >= 0 or not concurrent[run])
        if -1 in indices:
            self.initial = DatasetState()
        builder = _StateBuilder(dataset, self.initial)
        state_by_index = {-1: self.initial} if self.initial else {}
        writes = [DatasetState(run) for run in timeline.writers]
        for index, run in enumerate(timeline.writers):
            if state_after := builder.apply_write(run, writes[index], is_observed=index in indices):
                state_by_index[index] = state_after
        self.states = builder.states
        self.checked_states = {check: state_by_index[i] for check, i in check_indices.items()}
        for run, index in read_indices.items():
            at_start = [state_by_index[index]] if index in state_by_index else []
            self.input_states[run] = at_start + [writes[i] for i in concurrent[run]]


def _has_single_state(readers: Sequence[JobRun], writers: Sequence[JobRun]) -> bool:
    """Return whether there is at most one write and all ``readers`` follow it."""
    if len(writers) != 1:
        return not writers
    writer = writers[0]
    return all(run is not writer and run.start_seconds >= writer.end_seconds for run in readers)


class _WriteTimeline:
    """The writes to a dataset. Index i denotes the state after ``writers[i]``; -1 the initial.

    Attributes:
        writers: By end time. Static lineage precedes every run.
    """

    def __init__(
        self, dataset: ResourceName, writers: Sequence[JobRun], readers: Sequence[JobRun]
    ) -> None:
        self._dataset = dataset
        self.writers = sorted(writers, key=lambda run: (_get_end(run), run.start_seconds, run.key))
        self._end_seconds = list(map(_get_end, self.writers))
        self._index_by_run = {run: index for index, run in enumerate(self.writers)}
        self._index_by_version = {
            version: index
            for index, run in enumerate(self.writers)
            if (version := run.outputs[dataset].version)
        }
        # For a failed write, the index before the consecutive failures of its job.
        self._rollback_indices: dict[int, int] = {}
        for index, run in enumerate(self.writers):
            if run.has_failed:
                self._rollback_indices[index] = self._skip_own_failures(index - 1, run)
        self._concurrent_indices: dict[JobRun, list[int]] = defaultdict(list)
        pure_readers = [run for run in dict.fromkeys(readers) if run not in self._index_by_run]
        for reader, writer in _find_overlaps(pure_readers, self.writers):
            self._concurrent_indices[reader].append(self._index_by_run[writer])

    def find_read_index(self, run: JobRun) -> int:
        """Return the index of the state that ``run`` names by version, else that at its start."""
        if (index := self._find_version_index(run)) is not None:
            return index
        # A run that rewrites a dataset reads neither its own write nor a later one.
        visible_count = self._index_by_run.get(run, len(self.writers))
        index = bisect_right(self._end_seconds, run.start_seconds, hi=visible_count) - 1
        return self._skip_own_failures(index, run)

    def list_concurrent_indices(self, run: JobRun) -> list[int]:
        """Return the indices of the writes that ``run`` may have seen while it ran."""
        if self._find_version_index(run) is not None:
            return []
        return self._concurrent_indices.get(run, [])

    def find_check_index(self, check: DatasetCheck) -> int:
        run = check.run
        if check.is_on_output:
            index = bisect_right(self._end_seconds, run.end_seconds) - 1
            return self._index_by_run.get(run, index)
        index = self._index_by_version.get(check.version, -1)
        if 0 <= index < self._index_by_run.get(run, len(self.writers)):
            return index
        index = self.find_read_index(run)
        # A batch write is visible once it has ended; a stream while it runs.
        visible = (
            i
            for i in self.list_concurrent_indices(run)
            if index < 0 or self.writers[i].is_streaming or self.writers[i].is_unfinished
        )
        return max(visible, default=index)

    def _find_version_index(self, run: JobRun) -> int | None:
        index = self._index_by_version.get(run.inputs.get(self._dataset, ""))
        if index is None or run.is_streaming:
            return None
        return index if index < self._index_by_run.get(run, len(self.writers)) else None

    def _skip_own_failures(self, index: int, run: JobRun) -> int:
        """Return ``index``, or the index before the failed attempts that ``run`` retries."""
        is_retry = index in self._rollback_indices and self.writers[index].job_key == run.job_key
        return self._rollback_indices[index] if is_retry else index


def _get_end(run: JobRun) -> float:
    return -math.inf if run.is_static else run.end_seconds


def _find_overlaps(
    readers: Sequence[JobRun], writers: Sequence[JobRun]
) -> Iterator[tuple[JobRun, JobRun]]:
    """Yield each reader and writer whose intervals overlap, in one sweep over their starts."""
    runs = [(run, False) for run in readers] + [(run, True) for run in writers]
    active: list[list[JobRun]] = [[], []]
    for run, is_writer in sorted(runs, key=lambda pair: pair[0].start_seconds):
        others = [other for other in active[not is_writer] if other.end_seconds > run.start_seconds]
        active[not is_writer] = others
        active[is_writer].append(run)
        for other in others:
            reader, writer = (other, run) if is_writer else (run, other)
            if writer.end_seconds > reader.start_seconds and not writer.is_static:
                yield reader, writer


class _StateBuilder:
    """Apply the writes to a dataset in order of their end times.

    The live writes are a stack of layers, so that a state after an append has the previous state
    as a member, and the output stays linear in the number of writes.
    """

    def __init__(self, dataset: ResourceName, initial: DatasetState | None) -> None:
        self._dataset = dataset
        self.states = [initial] if initial else []
        self._initial = initial
        self._layers: list[tuple[DatasetState, list[DatasetState]]] = []
        self._unlayered = dict.fromkeys(self.states)
        self._live = set(self.states)
        self._without_successor = list(self.states)
        self._queues: dict[object, deque[tuple[JobRun, DatasetState]]] = defaultdict(deque)

    def apply_write(
        self, run: JobRun, write: DatasetState, *, is_observed: bool
    ) -> DatasetState | None:
        """Return the state after ``write``; None for a union that is not ``is_observed``."""
        self._remove_superseded_writes(run, write)
        self.states.append(write)
        self._live.add(write)
        self._unlayered[write] = None
        self._without_successor.append(write)
        if len(self._live) == 1:
            state = write
        elif is_observed:
            base = [self._layers[-1][0]] if self._layers else []
            state = DatasetState(run, [*base, *self._unlayered])
            self.states.append(state)
        else:
            return None
        self._layers.append((state, list(self._unlayered)))
        self._unlayered = {}
        for predecessor in self._without_successor:
            if predecessor is not state:
                predecessor.successor = state
        self._without_successor = [state]
        return state

    def _remove_superseded_writes(self, run: JobRun, write: DatasetState) -> None:
        mode = infer_write_mode(run, self._dataset)
        queue_keys = {
            WriteMode.REPLACE: "all",
            WriteMode.REPLACE_PARTITION: ("partition", run.outputs[self._dataset].partition),
            WriteMode.UNKNOWN: ("job", run.job_key),
        }
        retry_key = ("attempt", run.job_key)
        if self._initial in self._live and mode in (WriteMode.REPLACE, WriteMode.UNKNOWN):
            self._remove_write(self._initial)
        # A retry that has only started has not repaired anything yet.
        is_incomplete = run.is_unfinished and not run.is_streaming
        for key in () if is_incomplete else (retry_key, queue_keys.get(mode)):
            queue = self._queues[key]
            while queue and self._is_complete_before(queue[0][0], run):
                earlier_run, earlier_write = queue.popleft()
                if earlier_write in self._live:
                    self._remove_write(earlier_write)
                    if key == ("job", run.job_key) and earlier_run.inputs.keys() - run.inputs:
                        self._note_assumption(run, "replaces the earlier write of its job")
        if mode is WriteMode.UNKNOWN and self._live:
            self._note_assumption(run, "adds to the writes of other jobs")
        is_attempt = (run.has_failed or run.is_unfinished) and not run.is_streaming
        for key in (*queue_keys.values(), *[retry_key] * is_attempt):
            self._queues[key].append((run, write))

    def _is_complete_before(self, earlier: JobRun, run: JobRun) -> bool:
        """Return whether the write of ``earlier`` was certainly complete when ``run`` started."""
        write = run.outputs[self._dataset]
        start_seconds = (write.enclosing_run or run).start_seconds
        # Spark reports CREATE TABLE AS as an insert inside a CREATE that has no inputs.
        may_enclose = write.change == "CREATE" and not (run.inputs or run.started_at)
        if may_enclose and earlier.inputs and earlier.invocation_key == run.invocation_key:
            return False
        return earlier.start_seconds < start_seconds and earlier.end_seconds <= start_seconds

    def _remove_write(self, write: DatasetState) -> None:
        self._live.remove(write)
        while write not in self._unlayered:
            self._unlayered.update(dict.fromkeys(self._layers.pop()[1]))
        del self._unlayered[write]

    def _note_assumption(self, run: JobRun, assumption: str) -> None:
        action = f"with no lifecycleStateChange, assumed that a write {assumption}, for"
        run.source.record_repair("write-mode", action, self._dataset.name)
