"""Reconcile runs that describe the same work: parents and children, declared and observed lineage.

Where the records leave doubt, an input stays in the lineage.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import zip_longest
from operator import attrgetter

from prov_belief.formats.mapping import PARTIAL_RUN, SKIPPED_DBT_RUN_MESSAGE, format_unlisted_output
from prov_belief.formats.openlineage.checks import select_executed_checks
from prov_belief.formats.openlineage.events import EventLog
from prov_belief.formats.openlineage.naming import JOB_PREFIX, ResourceName
from prov_belief.formats.openlineage.producers import (
    REPLACING_CHANGES,
    WriteMode,
    infer_write_mode,
)
from prov_belief.formats.openlineage.runs import DatasetCheck, DatasetWrite, JobRun

_DBT_NODE_TYPES = ("MODEL", "SEED", "SNAPSHOT", "TEST")


def reconcile_runs(log: EventLog) -> list[DatasetCheck]:
    """Give each run in ``log`` its final inputs, outputs and interval. Return the checks."""
    checks = _separate_tests(log)
    _note_skipped_invocations(log, checks)
    _declare_skipped_models(log)
    checks = select_executed_checks(checks, log.runs.values())
    _link_jobs(log)
    _apply_static_lineage(log)
    runs = list(log.runs.values())
    _complete_failed_runs(runs)
    _assign_to_children([run for run in runs if run.ancestors])
    _mark_pending_runs(runs, checks)
    _extend_live_runs(runs)
    _link_directories(log)
    _add_unlisted_outputs(log, checks)
    return checks


def _separate_tests(log: EventLog) -> list[DatasetCheck]:
    """Return the checks, and clear the datasets of test runs, whose outputs are audit tables."""
    checks = list(log.facets.checks.values())
    checking_runs = {check.run for check in checks}
    failing_runs = {check.run for check in checks if check.is_error}
    for run in log.runs.values():
        has_checks = run in checking_runs
        if not has_checks and run in log.facets.unattached_failures and run.status != "ABORT":
            run.has_failed = True
        # A run can pass its assertions and then fail for another reason.
        has_crashed = run.has_failed and run not in failing_runs
        if run.traits.job_type != "TEST" and (run.outputs or not has_checks or has_crashed):
            continue
        if run.job and run.inputs and not has_checks and run.status in ("COMPLETE", "FAIL"):
            name, has_crashed = run.job.name, False
            checks += (
                DatasetCheck(run, dataset, name, not run.has_failed, has_measurement=not run.is_dbt)
                for dataset in run.inputs
            )
        # An aborted test is no evidence, and dbt also reports FAIL for a test that only warns.
        is_inconclusive = run.status == "ABORT" or (run.is_dbt and has_checks)
        run.has_failed = has_crashed and not is_inconclusive
        run.is_test, run.inputs, run.outputs = True, {}, {}
    return checks


def _note_skipped_invocations(log: EventLog, checks: list[DatasetCheck]) -> None:
    """Fail the gates for each dbt node that was skipped with no failure, until it is executed."""
    node_runs = [r for r in log.runs.values() if r.is_dbt and r.traits.job_type in _DBT_NODE_TYPES]
    if skipped_runs := [run for run in node_runs if run.is_skipped]:
        executed = sorted(set(node_runs).difference(skipped_runs), key=attrgetter("end_seconds"))
        end_by_job = {run.job_key: run.end_seconds for run in executed}
        failed = {run.invocation_key for run in executed if run.has_failed}
        failed.update(check.run.invocation_key for check in checks if check.is_error)
        for run in skipped_runs:
            is_executed = end_by_job.get(run.job_key, -math.inf) > run.end_seconds
            if not (is_executed or run.invocation_key in failed):
                run.source.note(PARTIAL_RUN, SKIPPED_DBT_RUN_MESSAGE)


def _declare_skipped_models(log: EventLog) -> None:
    """Replace the runs of models that dbt skipped with static lineage."""
    for run in list(log.runs.values()):
        if run.is_skipped and run.job and run.outputs:
            static_run = _register_static_run(log, run.job, run)
            static_run.traits = run.traits
            static_run.add_inputs(run.inputs)
            static_run.outputs.update((dataset, DatasetWrite()) for dataset in run.outputs)
            run.inputs, run.outputs = {}, {}


def _register_static_run(log: EventLog, job: ResourceName, origin: JobRun) -> JobRun:
    key = ("job-lineage", *job)
    return log.runs.setdefault(key, JobRun(key, origin.source, job, is_static=True))


def _link_jobs(log: EventLog) -> None:
    """Add the inputs and outputs that ``lineage`` facets give to other jobs than their own."""
    job_inputs, job_outputs = log.facets.job_inputs, log.facets.job_outputs
    if not (job_inputs or job_outputs):
        return
    runs_by_job = defaultdict(list)
    for run in log.runs.values():
        runs_by_job[run.job].append(run)
    for job in sorted({reference.job for reference in job_inputs}.union(job_outputs)):
        if job not in runs_by_job:
            runs_by_job[job] = [_register_static_run(log, job, next(iter(log.runs.values())))]
    for (job, run_id), inputs in sorted(job_inputs.items()):
        named_run = log.runs.get(("run", run_id))
        for run in [named_run] if named_run else runs_by_job[job]:
            run.add_inputs(inputs)
    for job, dataset in job_outputs.items():
        for run in runs_by_job[job]:
            run.outputs[dataset] = DatasetWrite(version=run.key[-1], change="OVERWRITE")


def _apply_static_lineage(log: EventLog) -> None:
    """Prefer observed lineage to static lineage, which fills in only what a run omits."""
    static_runs = [run for run in log.runs.values() if run.is_static]
    if not static_runs:
        return
    static_run_by_job = {run.job: run for run in static_runs if run.job}
    writers: dict[ResourceName, list[JobRun]] = defaultdict(list)
    for run in log.runs.values():
        if run.is_static or run.is_test or run.is_skipped:
            continue
        static_run = static_run_by_job.get(run.job) if run.job else None
        if static_run and run.status and not run.outputs:
            run.outputs = {name: replace(write) for name, write in static_run.outputs.items()}
            run.add_inputs(static_run.inputs)
        for dataset, write in run.outputs.items():
            writers[dataset] += [run] if not run.inputs and write.origins is None else []
    for static_run in static_runs:
        static_run.start_seconds = static_run.end_seconds = math.inf
        for dataset in writers.keys() & static_run.outputs.keys():
            origins = static_run.outputs.pop(dataset).origins
            for run in writers[dataset]:
                run.add_inputs(dict.fromkeys(static_run.inputs if origins is None else origins, ""))
        if not static_run.job and not static_run.inputs:
            log.described_datasets += log.runs.pop(static_run.key).outputs
        elif not static_run.outputs:
            static_run.inputs = {}


def _complete_failed_runs(runs: list[JobRun]) -> None:
    """Fail the unfinished children of failed runs, and add the outputs that failures omit."""
    unfinished = [run for run in runs if run.is_unfinished and not run.is_test]
    for run in [run for run in unfinished if any(parent.has_failed for parent in run.ancestors)]:
        run.status, run.has_failed = "ABORT", True
    jobs = {run.job_key for run in runs if run.has_failed and not run.outputs}
    for job_runs in _group_by_job(runs, jobs):
        # A later run of the job may write elsewhere, and would then never clear the failure.
        last_run, earlier_run = job_runs[-1], next((r for r in job_runs[::-1] if r.outputs), None)
        if earlier_run and last_run.has_failed and not last_run.outputs:
            last_run.outputs = {dataset: DatasetWrite() for dataset in earlier_run.outputs}


def _group_by_job(runs: list[JobRun], job_keys: set[object]) -> Iterable[list[JobRun]]:
    """Return the runs of each job in ``job_keys``, by start time."""
    selected = [run for run in runs if run.job_key in job_keys] if job_keys else []
    runs_by_job = defaultdict(list)
    for run in sorted(selected, key=lambda run: (run.start_seconds, run.key)):
        if math.isfinite(run.start_seconds):
            runs_by_job[run.job_key].append(run)
    return runs_by_job.values()


def _assign_to_children(children: list[JobRun]) -> None:
    """Move each output of a parent run to the descendants that wrote it, with its inputs."""
    child_reads: dict[JobRun, set[ResourceName]] = defaultdict(set)
    child_writes: dict[JobRun, set[ResourceName]] = defaultdict(set)
    writers: dict[JobRun, list[JobRun]] = defaultdict(list)
    for run in children:
        for ancestor in run.ancestors:
            if ancestor.inputs or ancestor.outputs:
                child_reads[ancestor].update(run.inputs)
                child_writes[ancestor].update(run.outputs)
                writers[ancestor] += [run] if run.outputs else []
    without_inputs = {run for run in children if not run.inputs}
    for parent in sorted(writers, key=lambda run: -len(run.ancestors)):
        external = {n: v for n, v in parent.inputs.items() if n not in child_writes[parent]}
        unassigned = {n: v for n, v in parent.inputs.items() if n not in child_reads[parent]}
        for run in writers[parent]:
            shared_outputs = [dataset for dataset in run.outputs if dataset in parent.outputs]
            if run in without_inputs:
                run.add_inputs(external)
            for dataset in shared_outputs:
                parent_write = parent.outputs[dataset]
                origins = parent_write.origins
                run.add_inputs(
                    {n: v for n, v in unassigned.items() if origins is None or n in origins}
                )
                if parent_write.change in REPLACING_CHANGES and not parent_write.partition:
                    run.outputs[dataset].enclosing_run = parent
        for dataset in child_writes[parent]:
            parent.outputs.pop(dataset, None)
        if not parent.outputs:
            parent.inputs = unassigned


def _mark_pending_runs(runs: list[JobRun], checks: list[DatasetCheck]) -> None:
    """Mark the unfinished batch runs that write or test data, unless their parent has completed.

    A scheduler's run, and the task in it that executes a gate, are unfinished at every gate. They
    list no datasets, or have children that do.
    """
    unfinished = {
        run
        for run in runs
        if run.is_unfinished
        and not (run.is_static or run.is_streaming or run.traits.processing_type == "SERVICE")
        and not any(
            p.status == "COMPLETE" and p.end_seconds >= run.end_seconds for p in run.ancestors
        )
    }
    if not unfinished:
        return
    parents, checking_runs = {run.parent for run in runs}, {check.run for check in checks}
    for run in unfinished:
        run.is_pending = bool(run.outputs)
    for job_runs in _group_by_job(runs, {run.job_key for run in unfinished}):
        if (run := job_runs[-1]) in unfinished and run not in checking_runs:
            has_data = run.inputs or run.is_test or any(other.outputs for other in job_runs)
            # openlineage-dbt emits the events of the models only after dbt has ended.
            run.is_pending |= run.is_dbt or bool(has_data and run not in parents)


def _extend_live_runs(runs: list[JobRun]) -> None:
    """Let a live run last until the next run of its job, which also recovers a failed stream."""
    live_jobs = {run.job_key for run in runs if run.is_streaming or run.status == "RUNNING"}
    for job_runs in _group_by_job(runs, live_jobs):
        for run, next_run in zip_longest(job_runs, job_runs[1:]):
            is_running = run.status == "RUNNING" and run.traits.processing_type != "BATCH"
            if is_running or (run.is_streaming and run.is_unfinished):
                restart_seconds = next_run.start_seconds if next_run else math.inf
                run.end_seconds = max(run.end_seconds, restart_seconds)
            elif run.is_streaming and next_run:
                run.has_failed = False


def _link_directories(log: EventLog) -> None:
    """Connect the readers and writers of a directory with those of the paths in it."""
    if not (directories := log.datasets.find_directories()):
        return
    runs = log.runs.values()
    read_datasets = {dataset for run in runs for dataset in run.inputs}
    written_datasets = {dataset for run in runs for dataset in run.outputs}
    for run in runs:
        for dataset, write in sorted(run.outputs.items()):
            for directory in directories.get(dataset, ()):
                if directory in read_datasets and directory not in run.inputs:
                    _add_directory_write(run, directory, dataset, write)
        for dataset in [name for name in run.inputs if name not in written_datasets]:
            written = (name for name in directories.get(dataset, ()) if name in written_datasets)
            if (nearest := next(written, None)) and nearest not in run.outputs:
                run.add_inputs({nearest: ""})


def _add_directory_write(
    run: JobRun, directory: ResourceName, dataset: ResourceName, write: DatasetWrite
) -> None:
    """Make the ``write`` of ``run`` to ``dataset`` a write to one partition of ``directory``."""
    if (existing := run.outputs.get(directory)) is None:
        is_append = infer_write_mode(run, dataset) is WriteMode.APPEND
        run.outputs[directory] = DatasetWrite(
            change="APPEND" if is_append else "OVERWRITE",
            partition=dataset.name + write.partition,
            origins=write.origins,
        )
    elif existing.partition:
        existing.partition += dataset.name
        existing.origins = None


def _add_unlisted_outputs(log: EventLog, checks: list[DatasetCheck]) -> None:
    """Give an output to each failed run that has none, so that gates and results reflect it.

    The exceptions are a failure that the run's descendants or ancestors already record, and one
    that a later successful run of its job, or of an ancestor's job, supersedes.
    """
    runs = log.runs.values()
    if not (failed_runs := [run for run in runs if run.has_failed]):
        return
    causes = failed_runs + [check.run for check in checks if check.is_error]
    explained_runs = {ancestor for run in causes for ancestor in run.ancestors}
    success_seconds: dict[object, float] = defaultdict(lambda: -math.inf)
    for run in runs:
        if run.status == "COMPLETE" and not run.has_failed:
            success_seconds[run.job_key] = max(success_seconds[run.job_key], run.start_seconds)
    for run in failed_runs:
        if run.outputs:
            action = "a failed run's write counts as faulty until it is replaced or retried:"
            run.source.record_repair("failed-run", action, run.label)
        elif not (
            run in explained_runs
            or any(ancestor.has_failed and ancestor.outputs for ancestor in run.ancestors)
            or any(success_seconds[r.job_key] > r.start_seconds for r in (run, *run.ancestors))
        ):
            job = run.job or ResourceName("", run.key[-1])
            name = ResourceName(JOB_PREFIX + job.namespace, format_unlisted_output(job.name))
            run.outputs[log.datasets.find_key(name)] = DatasetWrite()
            action = "these failed runs list no output, so each has a faulty placeholder:"
            run.source.record_repair("failed-run", action, run.label)
