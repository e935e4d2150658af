"""The parameter vector, and every table entry as a function of it.

A *slot* is an index into one vector of values. The first slots of a formula hold parameters or
constants; each other slot is computed from earlier ones. A parameter occupies whole probability
rows, such as (1 - p, p), so that formulas are sums of products and never subtract.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from prov_belief.graph.arrays import FloatArray, IntArray, group_by_label
from prov_belief.graph.keys import sort_unique

type Slot = int
type Product = tuple[float, Slot, Slot]
"""A weight and two factors."""

ZERO, ONE = 0, 1
"""The slots that hold these constants."""


class Parameter(NamedTuple):
    """The value of the property ``pb:name`` on ``node``.

    Attributes:
        slots: Its probability rows, concatenated. For a single probability p that is (1 - p, p).
        is_default: Whether it is a built-in default, which the data does not state.
    """

    node: int
    name: str
    slots: range
    is_default: bool


class Stage(Protocol):
    """Computes some slots from earlier ones."""

    def evaluate(self, values: FloatArray) -> None:
        """Update the stage's slots in ``values``, shape (slot count,)."""


@dataclass(frozen=True, eq=False)
class SumStage:
    """Slots that are sums of products. All columns have one element per product, sorted by slot."""

    targets: IntArray
    weights: FloatArray
    first_factors: IntArray
    second_factors: IntArray

    @cached_property
    def starts(self) -> IntArray:
        """The first product of each distinct target."""
        return np.flatnonzero(np.diff(self.targets, prepend=-1))

    def evaluate(self, values: FloatArray) -> None:
        products = self.weights * values[self.first_factors] * values[self.second_factors]
        values[self.targets[self.starts]] = np.add.reduceat(products, self.starts)


@dataclass(frozen=True, eq=False)
class ReciprocalStage:
    """Slots that normalize part of a probability row: 1 / total, where total + remainder = 1."""

    targets: IntArray
    totals: IntArray
    remainders: IntArray

    def evaluate(self, values: FloatArray) -> None:
        values[self.targets] = 1 / values[self.totals]


class Circuit:
    """An arithmetic circuit. Each slot is evaluated as it is added, and recorded for ``evaluate``.

    Attributes:
        values: The value of each slot under the parameters in the data.
        parameters: Each parameter, by node and property name.
    """

    def __init__(self) -> None:
        self.values: list[float] = [0.0, 1.0]
        self.parameters: dict[tuple[int, str], Parameter] = {}
        self._depths = [0, 0]
        self._products: list[float] = []  # Target, weight and both factors, concatenated.
        self._bulk_products: list[FloatArray] = []
        self._reciprocals: list[tuple[Slot, Slot, Slot]] = []
        self._custom_stages: list[tuple[int, Stage]] = []

    def add_constants(self, values: Iterable[float], depth: int = 0) -> range:
        start = len(self.values)
        self.values += values
        self._depths += [depth] * (len(self.values) - start)
        return range(start, len(self.values))

    def intern_parameter(
        self, node: int, name: str, rows: Sequence[Sequence[float]], *, is_default: bool = False
    ) -> range:
        """Return the slots of ``pb:name`` on ``node``, which get ``rows`` when they are new."""
        parameter = self.parameters.get((node, name))
        if parameter is None:
            slots = self.add_constants(value for row in rows for value in row)
            parameter = Parameter(node, name, slots, is_default)
            self.parameters[node, name] = parameter
        return parameter.slots

    def add_sum(self, products: Iterable[Product], *, is_unique: bool = False) -> Slot:
        """Return a slot for the sum of ``products``; a new one only if needed or ``is_unique``."""
        terms = [product for product in products if product[1] != ZERO and product[2] != ZERO]
        if len(terms) < 2 and not is_unique:
            if not terms:
                return ZERO
            weight, first, second = terms[0]
            if weight == 1 and ONE in (first, second):
                return second if first == ONE else first
        values, depths, columns = self.values, self._depths, self._products
        slot, total, depth = len(values), 0.0, 0
        for weight, first, second in terms:
            total += weight * values[first] * values[second]
            if depths[first] > depth or depths[second] > depth:
                depth = max(depths[first], depths[second])
            columns += slot, weight, first, second
        values.append(total)
        depths.append(depth + 1)
        return slot

    def add_sums(self, weights: ArrayLike, first: ArrayLike, second: ArrayLike = ONE) -> IntArray:
        """Return slots for the sums of ``weights * first * second`` along the last axis.

        The arguments are broadcast to one shape (..., terms), and the result has the shape (...).
        A sum whose terms all have the weight 0 or the factor ``ZERO`` is ``ZERO``.
        """
        factors = np.asarray(first, np.int64), np.asarray(second, np.int64)
        weights = np.asarray(weights, np.float64)
        sums = (weights * self.get_values(factors[0]) * self.get_values(factors[1])).sum(axis=-1)
        used = sort_unique(np.concatenate(factors, axis=None)).tolist()
        depth = max(map(self._depths.__getitem__, used), default=0) + 1
        columns = np.broadcast_arrays(weights, *factors)
        is_term = (columns[0] != 0) & (columns[1] != ZERO) & (columns[2] != ZERO)
        is_new, slots = is_term.any(axis=-1), np.full(sums.shape, ZERO)
        added = self.add_constants(sums[is_new].tolist(), depth)
        slots[is_new] = np.arange(added.start, added.stop)
        targets = np.broadcast_to(slots[..., np.newaxis], is_term.shape)
        self._bulk_products.append(np.stack([c[is_term] for c in (targets, *columns)], axis=1))
        return slots

    def get_values(self, slots: IntArray) -> FloatArray:
        """Return the values of ``slots``, in the same shape."""
        values = map(self.values.__getitem__, slots.ravel().tolist())
        return np.fromiter(values, np.float64, slots.size).reshape(slots.shape)

    def add_total(self, slots: Iterable[Slot], weight: float = 1.0) -> Slot:
        """Return a slot for ``weight`` times the sum of ``slots``."""
        return self.add_sum((weight, slot, ONE) for slot in slots)

    def add_means(self, rows: Sequence[Sequence[Slot]]) -> Sequence[Slot]:
        """Return slots for the elementwise mean of ``rows``, which have one length."""
        if len(rows) == 1:
            return rows[0]
        return [self.add_total(column, 1 / len(rows)) for column in zip(*rows, strict=True)]

    def add_copies(self, slots: Iterable[Slot]) -> list[Slot]:
        """Return new slots that equal ``slots``, and that a scenario can override on their own."""
        return [self.add_sum([(1.0, slot, ONE)], is_unique=True) for slot in slots]

    def add_normalizer(self, included: Iterable[Slot], excluded: Iterable[Slot]) -> Slot:
        """Return a slot for 1 / sum(``included``), where both arguments make up one row."""
        remainder = self.add_total(excluded)
        if remainder == ZERO:
            return ONE
        total = self.add_total(included)
        depth = max(self._depths[total], self._depths[remainder]) + 1
        (slot,) = self.add_constants([1 / self.values[total]], depth)
        self._reciprocals.append((slot, total, remainder))
        return slot

    def add_stage(self, stage: Stage, slot_count: int) -> None:
        """Append ``slot_count`` slots that ``stage`` computes from any earlier ones."""
        depth = max(self._depths) + 1
        values = np.append(self.values, np.zeros(slot_count))
        stage.evaluate(values)
        self.add_constants(values[len(self.values) :].tolist(), depth)
        self._custom_stages.append((depth, stage))

    @cached_property
    def stages(self) -> list[Stage]:
        """The stages in evaluation order. No slot may be added once this is read."""
        depths = np.array(self._depths)
        stages = list(self._custom_stages)
        products = np.fromiter(self._products, np.float64).reshape(-1, 4)
        if self._bulk_products:
            products = np.concatenate((products, *self._bulk_products))
            products = products[products[:, 0].argsort(kind="stable")]
        targets, _, first, second = products.T.astype(np.int64)
        for rows in group_by_label(depths[targets], np.arange(len(targets))):
            stage = SumStage(targets[rows], products[rows, 1], first[rows], second[rows])
            stages.append((depths[targets[rows[0]]], stage))
        reciprocals = np.array(self._reciprocals, np.int64).reshape(-1, 3)
        for rows in group_by_label(depths[reciprocals[:, 0]], np.arange(len(reciprocals))):
            stages.append((depths[reciprocals[rows[0], 0]], ReciprocalStage(*reciprocals[rows].T)))
        return [stage for _, stage in sorted(stages, key=lambda pair: pair[0])]

    def evaluate(self, values: FloatArray) -> None:
        """Recompute, in place, each slot of ``values`` that is neither parameter nor constant."""
        for stage in self.stages:
            stage.evaluate(values)
