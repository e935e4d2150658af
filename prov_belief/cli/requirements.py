"""The options that make a command a gate, and their evaluation."""

import operator
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import wraps
from typing import Any

import click

from prov_belief.assessment import (
    FAILED_RUN_WITHOUT_OUTPUT,
    UNFINISHED_RUN,
    EntityResult,
    QuantityResult,
)
from prov_belief.assessment.integrities import MIN_RELATIVE_INTEGRITY
from prov_belief.cli.inputs import Callback
from prov_belief.cli.selection import AnyAssessment, EntityView, build_entity_view
from prov_belief.display import format_probability
from prov_belief.errors import UsageError
from prov_belief.formats import PARTIAL_RUN
from prov_belief.terms import NUMBER_PATTERN

MAX_LISTED_ENTITIES = 20
MAX_PATH_LABELS = 9
_COMPARISONS = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt}
_REQUIREMENT_PATTERN = re.compile(r"\s*(.+?)\s*(>=|<=|>|<)\s*([^\s<>=]+\s*%?)\s*", re.DOTALL)
_MEASURE_PATTERN = re.compile(
    r"(credibility|integrity|median)\s+of\s+(.+)", re.IGNORECASE | re.DOTALL
)
_UNUSED_RATING_KINDS = ("unused-annotation", "unused-rating")


@dataclass(frozen=True)
class Requirement:
    """A comparison of the ``measure`` of the node ``name`` with ``bound``.

    Attributes:
        measure: "belief", "credibility", "integrity" or "median".
        is_percentage: Whether ``bound``, a fraction, was written with a percent sign.
    """

    name: str
    comparison: str
    bound: float
    measure: str = "belief"
    is_percentage: bool = False

    def is_met_by(self, value: float | None, error: float | None) -> bool:
        """Return whether the whole interval ``value`` ± ``error`` satisfies the comparison."""
        compare, margin = _COMPARISONS[self.comparison], error or 0.0
        return value is not None and all(
            compare(endpoint, self.bound) for endpoint in (value - margin, value + margin)
        )


@dataclass(frozen=True)
class Gate:
    """All that a result must satisfy. It is false if that is nothing."""

    requirements: Sequence[Requirement]
    min_credibility: float | None
    min_integrity: float | None
    fail_on_fault: bool
    allow_unused_ratings: bool
    allow_unfinished_runs: bool

    def __bool__(self) -> bool:
        has_minimum = self.min_credibility is not None or self.min_integrity is not None
        return bool(self.requirements) or has_minimum or self.fail_on_fault


def add_requirement_options(callback: Callback) -> Callback:
    """Add the gate options to a command, as its argument ``gate``."""

    @click.option(
        "--require",
        "required",
        metavar="'CLAIM >= P'",
        multiple=True,
        callback=lambda _, __, texts: [_parse_requirement(text) for text in texts],
        help="Exit with status 3 unless the belief meets the bound. Also >, <= and <, "
        "'credibility of ENTITY >= P', 'integrity of ENTITY >= P', 'QUANTITY >= X' for its whole "
        "95% interval, and 'median of QUANTITY >= X'. May be repeated.",
    )
    @click.option(
        "--min-credibility",
        metavar="X",
        callback=lambda _, __, text: None if text is None else parse_probability(text),
        help="Exit with status 3 if a final entity is less credible.",
    )
    @click.option(
        "--min-integrity",
        metavar="X",
        callback=lambda _, __, text: None if text is None else parse_probability(text),
        help="Exit with status 3 if an output has less integrity.",
    )
    @click.option(
        "--fail-on-fault",
        is_flag=True,
        help="Exit with status 3 if failures or ratings halve the integrity of an output.",
    )
    @click.option(
        "--allow-unused-ratings",
        is_flag=True,
        help="Let requirements pass although some ratings match no node, as in a shared file.",
    )
    @click.option(
        "--allow-unfinished-runs",
        is_flag=True,
        help="Let requirements on integrity pass although a run has started and not ended.",
    )
    @wraps(callback)
    def call_with_gate(
        required: list[Requirement],
        min_credibility: float | None,
        min_integrity: float | None,
        fail_on_fault: bool,
        allow_unused_ratings: bool,
        allow_unfinished_runs: bool,
        **arguments: Any,
    ) -> None:
        gate = Gate(
            required,
            min_credibility,
            min_integrity,
            fail_on_fault,
            allow_unused_ratings,
            allow_unfinished_runs,
        )
        callback(gate=gate, **arguments)

    return call_with_gate


def check_requirements(result: AnyAssessment, gate: Gate) -> list[str]:
    """Return a message for each part of ``gate`` that ``result`` fails. A missing value fails."""
    if not gate:
        return []
    failures: list[str] = []
    for requirement in gate.requirements:
        if quantity := _find_quantity(result, requirement):
            failures += _check_quantity(quantity, requirement)
            continue
        check = _check_belief if requirement.measure == "belief" else _check_named_entity
        failures += check(result, requirement)
    view = build_entity_view(result)
    if gate.min_credibility is not None:
        requirement = Requirement("", ">=", gate.min_credibility, "credibility")
        failures += _check_minimum(result, view.select_rows(view.is_final), requirement)
    if gate.min_integrity is not None:
        requirement = Requirement("", ">=", gate.min_integrity, "integrity")
        failures += _check_minimum(result, view.select_rows(view.is_output), requirement)
    if gate.fail_on_fault:
        failures += _check_for_faults(result, view)
    if gate.fail_on_fault or gate.min_integrity is not None:
        failures += (n.message for n in result.notes if n.kind == FAILED_RUN_WITHOUT_OUTPUT)
    if not gate.allow_unfinished_runs:
        failures += _check_unfinished_runs(result, gate)
    return [*failures, *_check_input_completeness(result, gate)]


def _check_unfinished_runs(result: AnyAssessment, gate: Gate) -> Iterator[str]:
    """Yield a failure if an integrity that ``gate`` tests depends on an unfinished run."""
    tests_all_outputs = gate.fail_on_fault or gate.min_integrity is not None
    named_entities = {
        row.entity
        for requirement in gate.requirements
        if requirement.measure == "integrity"
        for row in result.find_current_state(requirement.name)
    }
    for note in result.notes:
        if note.kind == UNFINISHED_RUN and (
            tests_all_outputs or not named_entities.isdisjoint(note.nodes)
        ):
            yield f"{note.message} Rerun them, wait for them, or pass --allow-unfinished-runs."


def _find_quantity(result: AnyAssessment, requirement: Requirement) -> QuantityResult | None:
    """Return the quantity that ``requirement`` names. Any other bound must be a probability."""
    if requirement.measure == "median":
        return result.quantity(requirement.name)
    if requirement.measure == "belief" and result.quantities:
        with suppress(UsageError):
            return result.quantity(requirement.name)
    if not 0 <= requirement.bound <= 1:
        raise UsageError(
            f"--require: {requirement.bound:g} is not a probability from 0 to 1, such as 0.9, "
            f"and {requirement.name} is not a quantity."
        )
    return None


def _check_quantity(row: QuantityResult, requirement: Requirement) -> Iterator[str]:
    if requirement.is_percentage and abs(row.median or 0) > 1:
        raise UsageError(
            f"{row.label} is {row.text}, which may not be a fraction. Write its bound without %, "
            f"as {requirement.bound * 100:g} or {requirement.bound:g}."
        )
    is_median = requirement.measure == "median"
    values = (row.median,) if is_median else (row.lower, row.upper)
    if not all(requirement.is_met_by(value, None) for value in values):
        subject = "a median" if is_median else "a whole 95% interval"
        expected = f"{subject} {requirement.comparison} {requirement.bound:.15g} is required"
        if row.median is None:
            yield f"{row.label} has no estimate, and {expected}."
        else:
            stated = f"{row.median:.8g} ({row.lower:.8g} to {row.upper:.8g})"
            yield f"{row.label} is {stated}, but {expected}."


def _check_belief(result: AnyAssessment, requirement: Requirement) -> Iterator[str]:
    name = requirement.name
    # This raises UsageError for an unknown name, and returns None for a suppressed belief.
    belief = result.belief(name)
    hint = ""
    try:
        claim = result.claim(name)
        label, error = claim.label, claim.error
    except UsageError:
        report = result.entity(name)
        label, error = report.label, report.error
        if belief is None and report.credibility is not None:
            comparison = f"{requirement.comparison} {requirement.bound}"
            measure = "credibility" if result.claims else "integrity"
            hint = f" Did you mean '{measure} of {name} {comparison}'?"
    if not requirement.is_met_by(belief, error):
        yield _format_failure(label, belief, error, requirement) + hint


def _check_named_entity(result: AnyAssessment, requirement: Requirement) -> Iterator[str]:
    if not (states := result.find_current_state(requirement.name)):
        yield f"{requirement.name} is overwritten, and has no current state to judge."
    for row in states:
        if not requirement.is_met_by(*_get_value(row, requirement)):
            yield _format_entity_failure(result, row, requirement)


def _check_minimum(
    result: AnyAssessment, rows: Sequence[EntityResult], requirement: Requirement
) -> Iterator[str]:
    if not rows:
        yield f"--min-{requirement.measure} has no entity to judge."
    failing = [row for row in rows if not requirement.is_met_by(*_get_value(row, requirement))]
    failing.sort(key=lambda row: _get_value(row, requirement)[0] or 0)
    for row in failing[:MAX_LISTED_ENTITIES]:
        yield _format_entity_failure(result, row, requirement)
    if (unlisted_count := len(failing) - MAX_LISTED_ENTITIES) > 0:
        noun = "outputs" if requirement.measure == "integrity" else "final entities"
        yield f"{unlisted_count:,} more {noun} are below {requirement.bound}."


def _check_for_faults(result: AnyAssessment, view: EntityView) -> Iterator[str]:
    if not view.is_output.any():
        yield "--fail-on-fault has no entity to judge."
    failing = list(filter(_has_fault, view.select_rows(view.is_output)))
    # A test of several tables checks an entity that is no data, and no output is made from it.
    is_failed = view.is_current & (view.failed_check_counts > 0)
    failing = failing or list(filter(_has_fault, view.select_rows(is_failed)))
    failing.sort(key=lambda row: row.relative_integrity or 0)
    for row in failing[:MAX_LISTED_ENTITIES]:
        if row.integrity is None:
            yield f"{row.label} has no integrity, and --fail-on-fault needs one."
        else:
            value = _format_value(row.integrity, row.integrity_error)
            yield (
                f"{row.label} has integrity {value}, less than half of what it would have with "
                f"built-in ratings and no checks.{_format_cause(result, row)}"
            )
    if (unlisted_count := len(failing) - MAX_LISTED_ENTITIES) > 0:
        yield f"{unlisted_count:,} more outputs have lost half of their integrity."


def _has_fault(row: EntityResult) -> bool:
    """Return whether the relative integrity is missing, or its interval reaches below a half."""
    relative_error = (row.integrity_error or 0) / row.integrity if row.integrity else 0
    return (row.relative_integrity or 0) * (1 - relative_error) < MIN_RELATIVE_INTEGRITY


def _get_value(row: EntityResult, requirement: Requirement) -> tuple[float | None, float | None]:
    """Return the value of ``row`` that ``requirement`` is about, and its error."""
    if requirement.measure == "integrity":
        return row.integrity, row.integrity_error
    return row.credibility, row.error


def _format_entity_failure(
    result: AnyAssessment, row: EntityResult, requirement: Requirement
) -> str:
    message = _format_failure(row.label, *_get_value(row, requirement), requirement)
    is_too_low = requirement.measure == "integrity" and requirement.comparison.startswith(">")
    return message + _format_cause(result, row) if is_too_low else message


def _format_cause(result: AnyAssessment, row: EntityResult) -> str:
    """Return a sentence with the likeliest cause and its path to ``row``, or an empty string."""
    if row.integrity is None or (path := result.trace_fault(row)) is None:
        return ""
    labels = list(path.labels)
    if len(labels) > MAX_PATH_LABELS:
        kept = MAX_PATH_LABELS // 2
        labels[kept:-kept] = [f"({len(labels) - 2 * kept:,} more)"]
    route = f": {' -> '.join(labels)}" if len(labels) > 1 else ""
    probability = format_probability(path.fault_probability)
    return f" The likeliest cause is {labels[0]} (fault probability {probability}){route}."


def _format_value(value: float, error: float | None, is_precise: bool = False) -> str:
    return (repr(value) if is_precise else f"{value:.4g}") + (f" ±{error:.2g}" if error else "")


def _check_input_completeness(result: AnyAssessment, gate: Gate) -> Iterator[str]:
    """Yield a failure for each part of the input that had no effect on ``result``."""
    for note in result.notes:
        if note.kind == PARTIAL_RUN:
            yield f"{note.message} No requirement counts as met."
    if not gate.allow_unused_ratings:
        for note in result.notes:
            if note.kind in _UNUSED_RATING_KINDS:
                yield (
                    f"{note.message} No requirement counts as met until that is corrected, or "
                    "accepted with --allow-unused-ratings."
                )


def _format_failure(
    label: str, value: float | None, error: float | None, requirement: Requirement
) -> str:
    measure = requirement.measure
    expected = f"{requirement.comparison} {requirement.bound} is required"
    if value is None:
        return f"{label} has no {measure}, and {expected}."
    # Near the bound, a rounded value could appear to satisfy it.
    text = _format_value(value, error, abs(value - requirement.bound) <= 1e-3)
    return f"{label} has {measure} {text}, but {expected}."


def _parse_requirement(text: str) -> Requirement:
    match = _REQUIREMENT_PATTERN.fullmatch(text)
    if not match:
        raise click.BadParameter(f"write {text!r} as 'CLAIM >= 0.9', in quotes.")
    measure, name = "belief", match[1]
    if measure_match := _MEASURE_PATTERN.fullmatch(name):
        measure, name = measure_match[1].lower(), measure_match[2]
    if len(name) > 2 and name[0] == name[-1] in "\"'":
        name = name[1:-1]
    bound_text = match[3].strip()
    # Only the data shows whether the name is a quantity, whose bound may be any number.
    if measure not in ("belief", "median"):
        bound = parse_probability(bound_text)
    elif (number := _parse_number(bound_text)) is not None:
        bound = number
    else:
        raise click.BadParameter(
            f"{bound_text!r} is not a probability such as 0.9, nor a plain number such as 1200."
        )
    return Requirement(name, match[2], bound, measure, bound_text.endswith("%"))


def _parse_number(text: str) -> float | None:
    """Return the value of the number or percentage ``text``, or None if it is neither."""
    digits = text.strip().removesuffix("%").strip()
    if not NUMBER_PATTERN.fullmatch(digits):
        return None
    with suppress(ValueError):
        return float(f"{digits}e-2" if "%" in text else digits)
    return None


def parse_probability(text: str) -> float:
    """Parse ``text`` as a number from 0 to 1, or as a percentage."""
    value = _parse_number(text)
    if value is None or not 0 <= value <= 1:
        raise click.BadParameter(f"{text!r} is not a probability from 0 to 1, such as 0.9.")
    return value
