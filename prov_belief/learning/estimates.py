"""The learned values, each with the nodes on which it is written."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from prov_belief.display import format_probability
from prov_belief.graph.arrays import FloatArray, IntArray
from prov_belief.learning.claim_plan import ClaimKind
from prov_belief.learning.correlation import RateCorrelation
from prov_belief.learning.fitting import Fit
from prov_belief.learning.model import list_expert_conditions
from prov_belief.learning.owners import ParameterOwner
from prov_belief.learning.parameters import Block
from prov_belief.learning.priors import normalize_rows
from prov_belief.learning.rating_parameters import OwnerBlocks
from prov_belief.notes import Note
from prov_belief.provenance import Role
from prov_belief.provenance.labels import YES_NO_LABELS
from prov_belief.terms import Term, get_local_name, make_iri, make_literal
from prov_belief.vocabulary import ValueType, select_properties

if TYPE_CHECKING:
    from prov_belief.learning.uncertainty import Uncertainty

DECIMAL_PLACES = 6
_AMOUNT_PROPERTIES = select_properties(None, ValueType.NUMBER, ValueType.POSITIVE_NUMBER)

type EstimateKind = Literal["source", "process", "class", "claims"]


@dataclass(frozen=True, slots=True)
class Estimate:
    """One learned value.

    Attributes:
        node: The IRI of the node that it describes.
        label: That node's label, or else its shortest name.
        kind: ``"source"``, ``"process"``, a ``"class"`` of either, or a class of ``"claims"``.
        property: The ``pb:`` property that holds it, such as ``"sensitivity"`` or ``"confusion"``.
        lower: The lower end of its 95% interval; likewise ``upper``.
        count: The expected number of cases that it was learned from.
        actual: In a table over labels, the label that is true or perceived.
        reported: In a confusion table, the label that is reported.
        when: In an expert's table, the IRIs of the inputs that say yes.
    """

    node: str
    label: str
    kind: EstimateKind
    property: str
    value: float
    lower: float
    upper: float
    count: float
    actual: str | None = None
    reported: str | None = None
    when: tuple[str, ...] | None = None

    def is_probability(self) -> bool:
        """Return whether ``value`` is one; the noise, precision and bias on quantities are not."""
        return self.property not in _AMOUNT_PROPERTIES

    def format_value(self) -> str:
        return format_probability(self.value) if self.is_probability() else f"{self.value:.4g}"

    def format_parameter_name(self) -> str:
        """Return the parameter's name in words: "base rate", "confusion fit as unfit"."""
        if self.when is not None:
            names = ", ".join(get_local_name(make_iri(iri)) for iri in self.when)
            return f"yes when {names or 'none'}"
        labels = " as ".join(filter(None, (self.actual, self.reported)))
        return f"{re.sub('(?=[A-Z])', ' ', self.property).lower()} {labels}".rstrip()


class LearnedCell(NamedTuple):
    """A value with its interval and count; ``keys`` are its labels or inputs in a table."""

    value: float
    lower: float
    upper: float
    case_count: float
    keys: tuple[Term, ...] = ()


@dataclass(frozen=True, slots=True)
class LearnedProperty:
    """The value of ``pb:name`` for ``node``, written on ``subjects``: one cell, or a table's.

    Attributes:
        is_per_run: Whether it is a fault rate that needs ``pb:perRun``.
        is_correlated: Whether it is a source's marginal rate, and needs ``pb:correlated``.
    """

    node: int
    subjects: Sequence[int]
    kind: EstimateKind
    name: str
    cells: Sequence[LearnedCell]
    is_per_run: bool = False
    is_correlated: bool = False


class LearnedRatings(NamedTuple):
    """The properties that were learned about quantities or from checks, and the notes on them."""

    properties: list[LearnedProperty]
    notes: list[Note]


def compute_marginals(fit: Fit) -> FloatArray:
    """Return the parameters of ``fit`` as they are written: rounded, and as marginal rates."""
    claims, values = fit.model.claims, fit.state.parameters.copy()
    by_shape: dict[tuple[int, ...], list[IntArray]] = {}
    blocks = [block for _, block in fit.model.ratings.iter_blocks()]
    for block in (*blocks, *claims.rates.values(), *claims.correlation_blocks):
        by_shape.setdefault(block.indices.shape, []).append(block.indices)
    for indices in map(np.array, by_shape.values()):
        values[indices] = _round_rows(values[indices])
    for correlation in claims.correlations.values():
        values[correlation.sources] = _round_rows(correlation.compute_marginals(values))
    if isinstance(questions := claims.correlations.get(ClaimKind.UNLABELLED), RateCorrelation):
        indices = questions.yes_no_sources
        values[indices] = _round_rows(questions.limit_accuracies(values, values[indices]))
    return values


def collect_properties(
    fit: Fit, marginals: FloatArray, uncertainty: Uncertainty | None
) -> list[LearnedProperty]:
    """Return what ``fit`` learned of claims, then of sources, then of processes.

    Args:
        uncertainty: Without it, each interval is from 0 to 1 and each count is 0.
    """
    return list(_PropertyCollector(fit, marginals, uncertainty).iter_properties())


class _PropertyCollector:
    def __init__(self, fit: Fit, values: FloatArray, uncertainty: Uncertainty | None) -> None:
        self._model, self._uncertainty = fit.model, uncertainty
        labels = self._model.plan.collect_label_terms()
        self._label_keys = [(label,) for label in labels]
        self._pair_keys = list(product(labels, labels))
        details = None
        if uncertainty:
            details = uncertainty.lower, uncertainty.upper, uncertainty.case_counts
        self._columns = _build_columns(values, details)
        self._accuracies = self._compute_accuracies(fit, values)

    def iter_properties(self) -> Iterator[LearnedProperty]:
        for node, name, cells in self._iter_claim_cells():
            yield LearnedProperty(node, [node], "claims", name, cells)
        tables, ratings = self._model.tables, self._model.ratings
        for owner in sorted(ratings.by_owner, key=lambda o: (o.pool.role, not o.is_class, o.nodes)):
            role: EstimateKind = "source" if owner.pool.role is Role.SOURCE else "process"
            kind: EstimateKind = "class" if owner.is_class else role
            is_correlated = not self._model.correlated_nodes.isdisjoint(owner.subjects)
            for name, cells in self._iter_owner_cells(owner, ratings.by_owner[owner]):
                yield LearnedProperty(
                    owner.nodes[0], owner.subjects, kind, name, cells, is_correlated=is_correlated
                )
        for node, block in ratings.first_hand.blocks.items():
            kind = "class" if node in ratings.first_hand.classes else "source"
            yield LearnedProperty(node, [node], kind, "firstHand", self._build_cells(block)[1:])
        for author, reports in self._model.restatements.edges.items():
            yield LearnedProperty(
                author, reports, "process", "firstHand", [LearnedCell(1.0, 0.0, 1.0, 0.0)]
            )
        for step, block in ratings.expert_tables.items():
            conditions = list_expert_conditions(tables.lineage.graph.get_inputs(step))
            cells = [
                cell._replace(keys=tuple(tables.nodes.terms[node] for node in condition))
                for cell, condition in zip(self._build_cells(block)[1::2], conditions, strict=True)
            ]
            yield LearnedProperty(step, [step], "process", "row", cells)

    def _iter_claim_cells(self) -> Iterator[tuple[int, str, list[LearnedCell]]]:
        claims, plan = self._model.claims, self._model.plan
        for (node, is_question), block in claims.rates.items():
            if is_question:
                yield node, "answerRate", self._build_cells(block, self._label_keys)
            else:
                yield node, "baseRate", self._build_cells(block)[1:]
        if (fixed := plan.shared_error) is not None:
            for node in sorted(plan.shared_error_classes):
                yield node, "sharedError", [LearnedCell(fixed, fixed, fixed, 0)]
        yes_no_keys = list(product(map(make_literal, YES_NO_LABELS), repeat=2))
        for kind in plan.learned_kinds:
            node, correlation = plan.default_classes[bool(kind)], claims.correlations[kind]
            if kind is ClaimKind.UNLABELLED:
                yield node, "misleadingRate", self._build_cells(correlation.misleading)[1:]
                yield node, "hardRate", [LearnedCell(0.0, 0.0, 1.0, 0)]
            else:
                keys = self._pair_keys if kind is ClaimKind.LABELLED else yes_no_keys
                yield node, "misleadingConfusion", self._build_cells(correlation.misleading, keys)
                yield node, "hardConfusion", self._build_cells(correlation.hard, keys)

    def _iter_owner_cells(
        self, owner: ParameterOwner, blocks: OwnerBlocks
    ) -> Iterator[tuple[str, list[LearnedCell]]]:
        if blocks.channel:
            cells = self._build_cells(blocks.channel)
            if len(blocks.channel.indices) == 1:
                yield "accuracy", cells[:1]
            else:
                for name, cell in (("sensitivity", cells[3]), ("specificity", cells[0])):
                    if name in owner.free_names:
                        yield name, [cell]
        if blocks.confusion:
            if not blocks.channel:
                yield "accuracy", [self._accuracies[blocks.confusion]]
            yield "confusion", self._build_cells(blocks.confusion, self._pair_keys)

    def _build_cells(
        self, block: Block, keys: Sequence[tuple[Term, ...]] = ()
    ) -> list[LearnedCell]:
        start, size = int(block.indices.flat[0]), block.indices.size
        columns = (column[start : start + size] for column in self._columns)
        return list(map(LearnedCell, *columns, keys or [()] * size, strict=True))

    def _compute_accuracies(self, fit: Fit, values: FloatArray) -> dict[Block, LearnedCell]:
        """Return how often each confusion table is right, for credibility and other labels."""
        tables = [b.confusion for b in self._model.ratings.by_owner.values() if b.confusion]
        if not tables:
            return {}
        indices = np.array([table.indices for table in tables])
        diagonals, row_counts = indices.diagonal(axis1=1, axis2=2), fit.counts[indices].sum(axis=2)
        # The labels of all sources' cases stand in for those of a class, or of a few cases.
        weights = normalize_rows(
            row_counts + len(indices[0]) * normalize_rows(row_counts.sum(axis=0) + 1)
        )
        accuracies = (values[diagonals] * weights).sum(axis=1).round(DECIMAL_PLACES)
        details = None
        if uncertainty := self._uncertainty:
            details = uncertainty.combine_intervals(diagonals, weights)
        cells = map(LearnedCell, *_build_columns(accuracies, details), strict=True)
        return dict(zip(tables, cells, strict=True))


def _build_columns(
    values: FloatArray, details: tuple[FloatArray, FloatArray, FloatArray] | None
) -> list[list[float]]:
    """Return the first four fields of ``LearnedCell``; ``details`` has the last three of them."""
    if details is None:
        return [values.tolist(), *([bound] * len(values) for bound in (0.0, 1.0, 0.0))]
    bounds = np.round(details[:2], DECIMAL_PLACES)
    return [column.tolist() for column in (values, *bounds, details[2].round(1))]


def _round_rows(rows: FloatArray) -> FloatArray:
    """Round ``rows`` so that no value is 0 or 1, and the last axis still sums to 1."""
    scale = 10.0**DECIMAL_PLACES
    units: FloatArray = np.maximum(np.rint(rows * scale), 1)
    is_largest = np.arange(rows.shape[-1]) == rows.argmax(axis=-1, keepdims=True)
    units += is_largest * (scale - units.sum(axis=-1, keepdims=True))
    return units / scale
