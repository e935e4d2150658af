"""The runs of a log, with their writes and checks."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from prov_belief.formats.openlineage.naming import ResourceName
from prov_belief.formats.source import Source


@dataclass(slots=True)
class DatasetWrite:
    """What the events of a run state about one of its outputs.

    Attributes:
        version: The version of the dataset after the write.
        change: The lifecycle state change, such as ``OVERWRITE``.
        partition: Identifies the subset of the dataset that was written; empty for all of it.
        origins: Its inputs, if a ``lineage`` facet lists them; None for all inputs of the run.
        materialization: That of a dbt model, such as ``incremental``.
        enclosing_run: An ancestor run that also lists this output and states that it replaces it.
    """

    version: str = ""
    change: str = ""
    partition: str = ""
    origins: frozenset[ResourceName] | None = None
    materialization: str = ""
    enclosing_run: JobRun | None = None


class JobTraits(NamedTuple):
    """What the facets of a run state about its producer. Unknown values are empty.

    Attributes:
        integration, job_type, processing_type: As in the ``jobType`` facet, in upper case.
        dbt_node: The ``unique_id`` of the dbt node.
        dbt_invocation: The id of the dbt command.
    """

    integration: str = ""
    job_type: str = ""
    processing_type: str = ""
    sql: str = ""
    dbt_node: str = ""
    dbt_invocation: str = ""
    is_full_refresh: bool = False


NO_TRAITS = JobTraits()


@dataclass(eq=False, slots=True)
class JobRun:
    """One execution of a job or, if ``is_static``, the lineage declared for all its executions.

    Attributes:
        key: The segments of its IRI.
        ancestors: Its parent run, the parent of that, and so on.
        inputs: The version of each dataset that it read; empty if unknown.
        status: Its terminal event type; else ``RUNNING``, ``START`` or empty.
        is_pending: Whether it is unfinished and must end before its outputs can be judged.
        started_at, ended_at: The times of its first START and last terminal event, if stated.
        start_seconds, end_seconds: Its interval in Unix time, estimated from all its events.
    """

    key: tuple[str, ...]
    source: Source
    job: ResourceName | None = None
    is_static: bool = False
    traits: JobTraits = NO_TRAITS
    parent: JobRun | None = None
    ancestors: tuple[JobRun, ...] = ()
    inputs: dict[ResourceName, str] = field(default_factory=dict)
    outputs: dict[ResourceName, DatasetWrite] = field(default_factory=dict)
    status: str = ""
    has_failed: bool = False
    is_pending: bool = False
    is_test: bool = False
    started_at: datetime | None = None
    ended_at: datetime | None = None
    start_seconds: float = math.inf
    end_seconds: float = -math.inf

    @property
    def label(self) -> str:
        subject = self.job.name if self.job else self.key[-1]
        return f"lineage of {subject}" if self.is_static else f"{subject} run {self.key[-1]}"

    @property
    def last_time(self) -> datetime | None:
        return self.ended_at or self.started_at

    @property
    def is_dbt(self) -> bool:
        return self.traits.integration == "DBT"

    @property
    def is_streaming(self) -> bool:
        traits = self.traits
        return traits.processing_type == "STREAMING" or (
            traits.integration == "FLINK" and not traits.processing_type
        )

    @property
    def is_unfinished(self) -> bool:
        return self.status in ("START", "RUNNING")

    @property
    def is_skipped(self) -> bool:
        return self.status == "ABORT" and not self.has_failed

    @property
    def job_key(self) -> object:
        """Equal for the runs of one job. Each dbt command names the job of a node differently."""
        return self.traits.dbt_node or self.job or self.key

    @property
    def invocation_key(self) -> object:
        """Equal for the runs that one command or one scheduler run launched."""
        return self.traits.dbt_invocation or (self.ancestors[-1] if self.ancestors else self)

    def add_inputs(self, versions: Mapping[ResourceName, str]) -> None:
        """Add the datasets in ``versions`` to ``inputs``, keeping the versions already there."""
        for dataset, version in versions.items():
            self.inputs.setdefault(dataset, version)


@dataclass(frozen=True, eq=False, slots=True)
class DatasetCheck:
    """The result of one test of a dataset.

    Attributes:
        name: The stated name of the test, or else its type and column.
        is_on_output: Whether it tested the dataset after ``run``, not before.
        is_warning: Whether its severity tolerates a failure.
        has_measurement: Whether the event gives the value that the test observed.
        version: The version of the dataset that the run read; empty if unknown.
        is_named: Whether the producer stated ``name``.
    """

    run: JobRun
    dataset: ResourceName
    name: str
    passed: bool
    is_on_output: bool = False
    is_warning: bool = False
    has_measurement: bool = True
    version: str = ""
    is_named: bool = False

    @property
    def is_error(self) -> bool:
        return not (self.passed or self.is_warning)

    @property
    def test_key(self) -> tuple[str, ResourceName | None]:
        """Equal for the results of one test of ``dataset``.

        An unnamed test belongs to its job, since another job's may have other bounds. In dbt it
        does not, because each command runs the same tests under another job name.
        """
        return self.name, None if self.is_named or self.run.is_dbt else self.run.job
