"""Read the datasets of an event, and their facets, into its run."""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from prov_belief.formats.mapping import format_scalar, get_object, list_values
from prov_belief.formats.openlineage.checks import list_assertions, parse_checks
from prov_belief.formats.openlineage.naming import (
    JOB_PREFIX,
    DatasetIndex,
    ResourceName,
    parse_name,
)
from prov_belief.formats.openlineage.producers import parse_materialization
from prov_belief.formats.openlineage.runs import DatasetCheck, DatasetWrite, JobRun

_NO_DATASET = ResourceName("", "")


class Exposure(NamedTuple):
    """A consumer that a dbt project declares, such as a dashboard."""

    unique_id: str
    name: str


class JobReference(NamedTuple):
    """A job that a ``lineage`` facet names, and the id of one run of it, or the empty string."""

    job: ResourceName
    run_id: str


class FacetReader:
    """Fill in the inputs and outputs of runs, and collect what belongs to no single run.

    Attributes:
        checks: The last reported result of each test in each run.
        exposures: The datasets that each exposure depends on.
        job_inputs: The datasets that feed a job, according to the events of another job.
        job_outputs: The dataset that stands for the data that a job passes directly to others.
        unattached_failures: The runs that report a failed test in an event with no dataset.
    """

    def __init__(self, datasets: DatasetIndex) -> None:
        self._datasets = datasets
        self.checks: dict[tuple[JobRun, ResourceName, str, bool], DatasetCheck] = {}
        self.exposures: dict[Exposure, set[ResourceName]] = defaultdict(set)
        self.job_inputs: dict[JobReference, dict[ResourceName, str]] = defaultdict(dict)
        self.job_outputs: dict[ResourceName, ResourceName] = {}
        self.unattached_failures: set[JobRun] = set()

    def read_event(self, run: JobRun, event: dict[str, Any]) -> None:
        """Add what ``event``, whose datasets all have names, states about ``run``."""
        has_assertions = False
        for side in ("inputs", "outputs"):
            for description in list_values(event.get(side)):
                name = parse_name(description)
                assert name is not None
                dataset, facets = self._datasets.find_key(name), get_object(description, "facets")
                if side == "inputs":
                    version = _get_version(facets) if facets else ""
                    run.inputs[dataset] = run.inputs.get(dataset) or version
                else:
                    write = run.outputs.setdefault(dataset, DatasetWrite())
                    if facets or "outputFacets" in description:
                        self._read_write(run, write, description)
                if facets:
                    self._read_exposures(dataset, facets)
                if assertions := list_assertions(description):
                    has_assertions = True
                    self._add_checks(assertions, run, [dataset], is_on_output=side == "outputs")
        if entries := get_object(event, "job", "facets", "lineage").get("entries"):
            self._read_entries(run, list(map(get_object, list_values(entries))))
        tests = get_object(event, "run", "facets", "test").get("tests")
        if tests and not has_assertions:
            is_on_output = bool(run.outputs) and run.traits.job_type != "TEST"
            datasets = run.outputs if is_on_output else run.inputs
            self._add_checks(list_values(tests), run, datasets, is_on_output=is_on_output)
            if not datasets:
                checks = parse_checks(list_values(tests), run, _NO_DATASET, is_on_output=False)
                if any(check.is_error for check in checks):
                    self.unattached_failures.add(run)

    def _add_checks(
        self,
        results: list[Any],
        run: JobRun,
        datasets: Iterable[ResourceName],
        *,
        is_on_output: bool,
    ) -> None:
        for dataset in datasets:
            for check in parse_checks(results, run, dataset, is_on_output=is_on_output):
                self.checks[run, dataset, check.name, is_on_output] = check

    def _read_exposures(self, dataset: ResourceName, facets: dict[str, Any]) -> None:
        exposures = get_object(facets, "dbt_exposures").get("exposures")
        for fields in map(get_object, list_values(exposures)):
            unique_id, name = (format_scalar(fields.get(key)) for key in ("unique_id", "name"))
            if unique_id or name:
                self.exposures[Exposure(unique_id or name, name or unique_id)].add(dataset)

    def _read_write(self, run: JobRun, write: DatasetWrite, description: dict[str, Any]) -> None:
        facets = get_object(description, "facets")
        lifecycle = get_object(facets, "lifecycleStateChange")
        write.version = _get_version(facets) or write.version
        write.change = format_scalar(lifecycle.get("lifecycleStateChange")).upper() or write.change
        write.materialization = parse_materialization(facets, run) or write.materialization
        if subset := get_object(description, "outputFacets", "subset", "outputCondition"):
            write.partition = json.dumps(subset, sort_keys=True)
        # Column lineage often omits the inputs of joins and filters, so it excludes no input.
        origins = _list_origins(get_object(facets, "columnLineage"))
        inputs = self._read_origins(run, origins + list_values(lifecycle.get("previousIdentifier")))
        run.add_inputs(inputs)
        if lineage := get_object(facets, "lineage"):
            self._read_lineage(run, write, lineage, None)
        if write.origins is not None:
            write.origins = write.origins.union(inputs)

    def _read_entries(self, run: JobRun, entries: list[dict[str, Any]]) -> None:
        """Read the entries of a job's ``lineage`` facet."""
        own_inputs: dict[ResourceName, str] | None = None
        for entry in entries:
            if _is_own_job(entry, run):
                own_inputs = (own_inputs or {}) | self._read_origins(run, _list_origins(entry))
        run.add_inputs(own_inputs or {})
        for entry in entries:
            if _is_own_job(entry, run):
                continue
            if not (name := parse_name(entry)):
                _record_unnamed_entry(run)
            elif entry.get("type") == "JOB":
                inputs = self.job_inputs[JobReference(name, _get_run_id(entry))]
                inputs |= self._read_origins(run, origins := _list_origins(entry))
                if run.job and any(_is_own_job(origin, run) for origin in origins):
                    inputs[self._register_job_output(run.job)] = run.key[-1]
            else:
                write = run.outputs.setdefault(self._datasets.find_key(name), DatasetWrite())
                self._read_lineage(run, write, entry, own_inputs)

    def _read_lineage(
        self,
        run: JobRun,
        write: DatasetWrite,
        lineage: dict[str, Any],
        own_inputs: dict[ResourceName, str] | None,
    ) -> None:
        """Read the explicit ``lineage`` of ``write``. ``own_inputs`` feed the job, if stated."""
        origins = _list_origins(lineage)
        inputs = self._read_origins(run, origins)
        run.add_inputs(inputs)
        is_complete = isinstance(lineage.get("inputs"), list) and all(
            parse_name(origin) or _is_own_job(origin, run) for origin in origins
        )
        if any(_is_own_job(origin, run) for origin in origins):
            is_complete = is_complete and own_inputs is not None
            inputs |= own_inputs or {}
        write.origins = frozenset(inputs).union(write.origins or ()) if is_complete else None

    def _read_origins(self, run: JobRun, origins: list[Any]) -> dict[ResourceName, str]:
        """Return the version of each dataset in ``origins``, ignoring the job of ``run`` itself."""
        versions = {}
        for origin in origins:
            if _is_own_job(origin, run):
                continue
            if not (name := parse_name(origin)):
                _record_unnamed_entry(run)
            elif origin.get("type") == "JOB":
                versions[self._register_job_output(name)] = _get_run_id(origin)
            else:
                versions[self._datasets.find_key(name)] = ""
        return versions

    def _register_job_output(self, job: ResourceName) -> ResourceName:
        name = ResourceName(JOB_PREFIX + job.namespace, f"output of {job.name}")
        return self.job_outputs.setdefault(job, self._datasets.find_key(name))


def _is_own_job(entry: object, run: JobRun) -> bool:
    return get_object(entry).get("type") == "JOB" and parse_name(entry) in (None, run.job)


def _record_unnamed_entry(run: JobRun) -> None:
    action = "left out lineage entries that have no name, in"
    run.source.record_repair("skipped-lineage", action, run.label)


def _get_run_id(entry: dict[str, Any]) -> str:
    return format_scalar(entry.get("runId")).lower()


def _get_version(facets: dict[str, Any]) -> str:
    facet = get_object(facets, "version") or get_object(facets, "datasetVersion")
    return format_scalar(facet.get("datasetVersion"))


def _list_origins(lineage: dict[str, Any]) -> list[Any]:
    """Return the inputs that a ``lineage`` facet names, for the whole dataset or a column."""
    return [
        origin
        for part in (lineage, *map(get_object, get_object(lineage, "fields").values()))
        for key in ("dataset", "inputs", "inputFields")
        for origin in list_values(part.get(key))
    ]
