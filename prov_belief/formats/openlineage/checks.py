"""Read test results from facets, and drop the tests that dbt reports but did not execute."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from prov_belief.formats.mapping import format_scalar, get_object, list_values
from prov_belief.formats.openlineage.naming import ResourceName
from prov_belief.formats.openlineage.runs import DatasetCheck, JobRun

_FACET_KEYS = ("facets", "inputFacets", "outputFacets")
_ASSERTION_FACETS = ("dataQualityAssertions", "greatExpectations_assertions")
_RESULTS = {
    **dict.fromkeys(("true", "pass", "passed", "success"), True),
    **dict.fromkeys(("false", "fail", "failed", "failure", "error", "warn", "warning"), False),
}
# Only for "success": as a "status", 0 may be an exit status.
_BOOLEAN_BY_DIGIT = {"0": "false", "1": "true"}
_WARNING_SEVERITIES = frozenset({"warn", "warning", "info"})


def list_assertions(description: dict[str, Any]) -> list[Any]:
    """Return the assertions in the facets of the dataset ``description``."""
    return [
        assertion
        for key in _FACET_KEYS
        if key in description
        for facet in _ASSERTION_FACETS
        for assertion in list_values(get_object(description, key, facet).get("assertions"))
    ]


def parse_checks(
    results: Iterable[object], run: JobRun, dataset: ResourceName, *, is_on_output: bool
) -> Iterator[DatasetCheck]:
    """Yield a check per name for ``results``: assertions, or the entries of a ``test`` facet."""
    checks = defaultdict(list)
    for result in map(get_object, results):
        test_type = result.get("assertion") or result.get("expectationType") or result.get("type")
        name, column = format_scalar(test_type) or "test", format_scalar(result.get("column"))
        name = format_scalar(result.get("name")) or (f"{name}({column})" if column else name)
        status = format_scalar(result.get("success", result.get("status"))).strip().lower()
        if "success" in result:
            status = _BOOLEAN_BY_DIGIT.get(status, status)
        severity = format_scalar(result.get("severity")).lower()
        if status in _RESULTS:
            check = DatasetCheck(
                run,
                dataset,
                name,
                passed=_RESULTS[status],
                is_on_output=is_on_output,
                is_warning=not _WARNING_SEVERITIES.isdisjoint((severity, status)),
                has_measurement=result.get("actual") is not None,
                version=run.inputs.get(dataset, ""),
                is_named=bool(result.get("name")),
            )
            checks[name].append(check)
        elif not status.startswith("skip"):
            run.source.record_repair("skipped-check", "left out tests with no result:", name)
    for duplicates in checks.values():
        yield min(duplicates, key=lambda c: (c.passed, c.is_warning, not c.has_measurement))


def select_executed_checks(
    checks: Iterable[DatasetCheck], runs: Iterable[JobRun]
) -> list[DatasetCheck]:
    """Return ``checks`` without the tests that dbt skipped, which it reports as failed."""
    executed, checks_by_invocation = [], defaultdict(list)
    for check in checks:
        if not check.run.is_dbt:
            executed.append(check)
        elif check.run.status != "ABORT":
            checks_by_invocation[check.run.invocation_key].append(check)
    writers_by_invocation = defaultdict(list)
    for run in runs if checks_by_invocation else ():
        if run.outputs:
            writers_by_invocation[run.invocation_key].append(run)
    for invocation, dbt_checks in checks_by_invocation.items():
        skipped = _find_skipped_tests(dbt_checks, writers_by_invocation[invocation])
        for check in dbt_checks:
            if check in skipped:
                action = "left out the tests that dbt skipped or could not execute:"
                check.run.source.record_repair("skipped-check", action, check.name)
            else:
                executed.append(check)
    return executed


def _find_skipped_tests(checks: list[DatasetCheck], writers: list[JobRun]) -> set[DatasetCheck]:
    """Return those ``checks`` of one dbt command that were not executed."""
    failures = {check for check in checks if not check.passed}
    unmeasured = {check for check in failures if not check.has_measurement}
    if any(check.has_measurement for check in checks):
        return unmeasured
    # Without row counts: after a failure, `dbt build` skips the tests of models that it skips.
    built = {dataset for run in writers if not run.has_failed for dataset in run.outputs}
    candidates = {c for c in unmeasured if c.dataset not in built and _is_model_build(c.run)}
    has_cause = failures - candidates or any(run.has_failed for run in writers)
    return candidates if has_cause else set()


def _is_model_build(run: JobRun) -> bool:
    """Return whether ``run`` holds the tests of a model in ``dbt build``."""
    name = run.job.name if run.job else ""
    is_seed = run.traits.dbt_node.startswith("seed.")
    return name.endswith(".build.test") and ".source." not in name and not is_seed
