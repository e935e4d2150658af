"""Format a diagnosis as sentences and a table."""

from collections.abc import Iterable, Iterator, Sequence

from prov_belief.analysis.diagnosis import Diagnosis, Suspect
from prov_belief.analysis.results import Named
from prov_belief.display import format_count, format_probability, format_table

SUSPECT_HEADER = ("Component", "Kind", "Fault probability", "Explains failures of", "Reaches")
MAX_SUSPECT_ROWS = 10
_MAX_LISTED_LABELS = 3
_MAX_LABEL_LENGTH = 60


def format_diagnosis(result: Diagnosis, in_full: bool) -> Iterator[Iterable[str]]:
    """Yield blocks of lines. The table stops at ten rows unless ``in_full``."""
    yield summarize_diagnosis(result)
    suspects = result.components if in_full else result.components[:MAX_SUSPECT_ROWS]
    if suspects:
        rows = [format_suspect(suspect, in_full) for suspect in suspects]
        columns = [index for index in range(len(SUSPECT_HEADER)) if any(row[index] for row in rows)]
        header, *cells = ([row[index] for index in columns] for row in (SUSPECT_HEADER, *rows))
        yield format_table(header, cells, numeric=(2,))
    if omitted_count := len(result.components) - len(suspects):
        yield [f"Left out: {format_count(omitted_count, 'component')}. --all shows every row."]
    yield describe_next_check(result)


def summarize_diagnosis(result: Diagnosis) -> list[str]:
    """Return a sentence on what failed, and one on the outputs that are affected."""
    checks = result.failed_checks
    run_count = sum(suspect.is_failed_run for suspect in result.components)
    counts = [
        format_count(count, noun)
        for count, noun in ((len(checks), "check"), (run_count, "run"))
        if count
    ]
    failures = f"{' and '.join(counts)} failed." if counts else "No check or run failed."
    if overwritten_count := sum(not check.is_current for check in checks):
        failures += f" Of the checks, {overwritten_count:,} tested data that has been overwritten."
    outputs = [output.entity for output in result.affected_outputs]
    if not outputs:
        return [failures, "No current output has lost half of its integrity."]
    return [failures, f"Outputs in doubt: {_join_labels(outputs, len(outputs), False)}."]


def format_suspect(suspect: Suspect, in_full: bool = False) -> tuple[str, ...]:
    """Return the cells under ``SUSPECT_HEADER``."""
    return (
        _format_label(suspect),
        "failed run" if suspect.is_failed_run else suspect.kind,
        format_probability(suspect.fault_probability, suspect.error),
        _join_labels(suspect.failures, suspect.failure_count, in_full),
        _join_labels(suspect.outputs, suspect.output_count, in_full),
    )


def describe_next_check(result: Diagnosis) -> list[str]:
    if (check := result.next_check) is None:
        return []
    return [
        f"A check of {check.entity.label} would tell the most. Its lineage has a detectable fault "
        f"with probability {format_probability(check.detectable_probability, certain=False)}."
    ]


def _format_label(suspect: Suspect) -> str:
    """Name an activity with its plan, and without a run identifier that follows the plan's name."""
    if suspect.plan is None:
        return suspect.label
    if suspect.label.startswith(f"{suspect.plan} run "):
        return f"{suspect.plan} run"
    label = f"{suspect.label} ({suspect.plan})"
    return label if len(label) <= _MAX_LABEL_LENGTH else suspect.label


def _join_labels(nodes: Sequence[Named] | None, count: int, in_full: bool) -> str:
    if not nodes:
        return format_count(count, "entity", "entities") if count else ""
    listed = nodes if in_full else nodes[:_MAX_LISTED_LABELS]
    suffix = f" and {count - len(listed):,} more" if count > len(listed) else ""
    return ", ".join(node.label for node in listed) + suffix
