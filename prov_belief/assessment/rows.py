"""The results of one claim, entity or component."""

from collections.abc import Callable
from dataclasses import dataclass

from prov_belief.tabular import Fields, list_values


@dataclass(frozen=True, slots=True)
class ClaimResult:
    """The results of one claim. Those that a validation error suppresses are None.

    Attributes:
        claim: Its IRI.
        label: Its label, or else its shortest name.
        question: The IRI of the question that it answers, if any.
        prior: P(claim) before any report.
        belief: P(claim | every statement and verified claim).
        log_odds: The same as a natural logarithm of odds; None where infinite.
        sources: How many independent first-hand sources bear on it.
        assumed_prior: Whether it rests on a prior that was not given.
        error: The half-width of the belief's 95% interval; None where it is exact.
        question_label: The label of ``question``.
        answer: If it answers a question, its ``rdf:value`` or else its label.
    """

    claim: str
    label: str
    question: str | None
    prior: float | None = None
    belief: float | None = None
    log_odds: float | None = None
    sources: int | None = None
    assumed_prior: bool = False
    error: float | None = None
    question_label: str | None = None
    answer: str | None = None


@dataclass(frozen=True, slots=True)
class EntityResult:
    """The results of one entity. Those that a validation error suppresses are None.

    Attributes:
        entity: Its IRI, the label of a blank node, or the text that stands in place of a node.
        label: Its label, or else its shortest name.
        is_final: Whether it is current evidence that nothing was made from, or a workflow's output.
        credibility: The belief in a new claim at even odds, if this entity alone asserted it.
        effective_sensitivity: P(it says yes | true), through its whole lineage.
        effective_specificity: P(it says no | false), likewise.
        belief: P(what it says is true), if it asserts or denies just one claim.
        error: The widest 95% half-width among these values; None where all are exact.
        integrity: P(no component in its lineage is faulty | all checks).
        integrity_error: The 95% half-width of the integrity alone; None where it is exact.
        relative_integrity: The integrity over what it would be with built-in ratings and no
            checks, and at most 1.
        fault_probability: P(it is faulty itself | all checks), where there are checks.
        failed_checks: The number of its own checks that failed.
        is_current: Whether no later state of its dataset has overwritten it.
        is_output: Whether it is current data that no other is made from, or a workflow's output.
        unsupported: Whether it states a claim on which none of the sources behind it bears.
    """

    entity: str
    label: str
    is_final: bool
    credibility: float | None
    effective_sensitivity: float | None
    effective_specificity: float | None
    belief: float | None
    error: float | None
    integrity: float | None
    integrity_error: float | None
    relative_integrity: float | None
    fault_probability: float | None
    failed_checks: int
    is_current: bool
    is_output: bool
    unsupported: bool


@dataclass(frozen=True, slots=True)
class ComponentResult:
    """The result of one entity, activity, plan or agent in a connected lineage that has checks.

    Attributes:
        node: Its IRI, the label of a blank node, or the text that stands in place of a node.
        label: Its label, or else its shortest name.
        fault_probability: P(it is faulty | all checks); None if a validation error suppresses it.
        error: The half-width of its 95% interval; None where it is exact.
    """

    node: str
    label: str
    fault_probability: float | None
    error: float | None


@dataclass(frozen=True, slots=True)
class FaultPath:
    """The component in an entity's lineage that is likeliest faulty, and how it reaches the entity.

    Attributes:
        labels: The label of the component, then those of the entities on the path.
        fault_probability: P(the component is faulty | all checks).
    """

    labels: tuple[str, ...]
    fault_probability: float


def build_rows[Row](row_type: Callable[..., Row], fields: Fields) -> list[Row]:
    """Return ``fields``, which are in the order of those of ``row_type``, as objects."""
    return list(map(row_type, *map(list_values, fields.values()), strict=True))
