"""A Bayesian network with its evidence, as flat arrays: the input of every inference function."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import Self

import numpy as np

from prov_belief.errors import UsageError
from prov_belief.graph import jit
from prov_belief.graph.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    build_offsets,
    concatenate_ranges,
    log,
)
from prov_belief.inference.kernels import traversal
from prov_belief.inference.model import Network, Rule, TableColumns

NO_EVIDENCE = -1

Indices = IntArray | Sequence[int]

_AT_LEAST = int(Rule.AT_LEAST)
_INTERPRETED_SECONDS_PER_EDGE = 4e-7


@dataclass(frozen=True, slots=True, eq=False)
class Dag:
    """n variables in topological order, in any number of connected components.

    Create one with ``from_columns``. Copies share their arrays, so never modify one in place.

    Attributes:
        parent_offsets: Variable ``v`` has ``parents[parent_offsets[v]:parent_offsets[v + 1]]``.
        state_counts: The number of states of each variable, shape (n,) like the next six.
        rules: Its ``Rule``; ``TABLE`` for a gate that only passes on its single parent.
        thresholds: Its threshold under ``Rule.AT_LEAST``, else 0.
        table_starts: The index of its table in ``entries``.
        table_sizes: The number of entries of its table.
        is_log_table: Whether those entries are logarithms, which only gate folding produces.
        likelihood_starts: The index of its likelihood in ``entries``, or ``NO_EVIDENCE``.
        entries: ``TableColumns.entries``, followed by the likelihoods.
        table_entry_count: The length of ``TableColumns.entries``.
    """

    parent_offsets: IntArray
    parents: IntArray
    state_counts: IntArray
    rules: IntArray
    thresholds: IntArray
    table_starts: IntArray
    table_sizes: IntArray
    is_log_table: BoolArray
    likelihood_starts: IntArray
    entries: FloatArray
    table_entry_count: int

    @classmethod
    def from_columns(
        cls,
        parent_offsets: IntArray,
        parents: IntArray,
        table_indices: IntArray,
        tables: TableColumns,
        observed_variables: Indices = (),
        likelihoods: FloatArray | Sequence[float] = (),
    ) -> Self:
        """Build and validate a network of n variables, with no Python object per variable.

        Args:
            parent_offsets: The CSR offsets into ``parents``, shape (n + 1,).
            parents: The parents of each variable: distinct, and less than its index.
            table_indices: The index in ``tables`` of each variable's table, shape (n,).
            tables: The tables, which variables may share.
            observed_variables: The distinct variables that have evidence, in any order.
            likelihoods: One likelihood per state of each of ``observed_variables``, concatenated.

        Raises:
            UsageError: The order of the variables or the shape of an array is invalid.
        """

        def gather(column: IntArray) -> IntArray:
            return np.asarray(column, np.int64)[table_indices]

        parent_offsets = np.ascontiguousarray(parent_offsets, np.int64)
        edge_count, entry_count = len(parents), len(tables.entries)
        if len(parent_offsets) != len(table_indices) + 1 or parent_offsets[-1] != edge_count:
            raise UsageError(
                f"parent_offsets must have {len(table_indices) + 1} elements "
                f"and end at {edge_count}, got {parent_offsets}."
            )
        if tables.offsets[-1] != entry_count:
            raise UsageError(f"tables.offsets must end at {entry_count}, got {tables.offsets[-1]}.")
        parent_counts = parent_offsets[1:] - parent_offsets[:-1]
        rules, thresholds = gather(tables.rules), gather(tables.thresholds)
        rules[(parent_counts == 1) & ((rules != _AT_LEAST) | (thresholds == 1))] = 0
        np.minimum(thresholds, parent_counts + 1, out=thresholds)
        thresholds *= (rules == _AT_LEAST) & (thresholds > 0)
        dag = cls(
            parent_offsets=parent_offsets,
            parents=np.ascontiguousarray(parents, np.int64),
            state_counts=gather(tables.state_counts),
            rules=rules,
            thresholds=thresholds,
            table_starts=gather(tables.offsets[:-1]),
            table_sizes=gather(tables.offsets[1:] - tables.offsets[:-1]),
            is_log_table=np.zeros(len(rules), bool),
            likelihood_starts=np.full(len(rules), NO_EVIDENCE),
            entries=np.ascontiguousarray(tables.entries, np.float64),
            table_entry_count=entry_count,
        )
        dag._validate()
        return dag.with_evidence(observed_variables, likelihoods)

    def _validate(self) -> None:
        """Reject invalid shapes, because compiled kernels do not check their indices."""
        children = np.arange(len(self)).repeat(self.parent_counts)

        def reject(variables: IntArray, requirement: str) -> None:
            if len(variables):
                raise UsageError(f"Variable {variables[0]} must {requirement}.")

        reject(children[(self.parents < 0) | (self.parents >= children)], "come after its parents")
        parent_states = self.state_counts[self.parents]
        bits = np.bincount(children, np.log2(parent_states), len(self))
        row_counts = np.where(self.rules, self.state_counts, np.exp2(np.minimum(bits, 99)).round())
        reject(
            (self.table_sizes != row_counts * self.state_counts).nonzero()[0],
            "have one table row for each combination of parent states, or a square table as a gate",
        )
        reject(
            children[(self.rules[children] > 0) & (parent_states != self.state_counts[children])],
            "have the same states as its parents, because it is a gate",
        )

    def with_entries(self, table_entries: FloatArray) -> Self:
        """Return a copy with ``table_entries`` in place of ``TableColumns.entries``."""
        if len(table_entries) != self.table_entry_count:
            raise UsageError(
                f"table_entries must have {self.table_entry_count} elements, "
                f"got {len(table_entries)}."
            )
        likelihoods = self.entries[self.table_entry_count :]
        return replace(self, entries=np.concatenate([table_entries, likelihoods]))

    def with_evidence(self, variables: Indices, likelihoods: FloatArray | Sequence[float]) -> Self:
        """Return a copy in which ``variables`` have ``likelihoods`` and other evidence is kept.

        ``likelihoods`` has one element per state of each of the distinct ``variables``.
        """
        variables = np.asarray(variables, np.int64)
        offsets = build_offsets(self.state_counts[variables])
        if offsets[-1] != len(likelihoods):
            raise UsageError(
                f"Evidence must have one likelihood for each state: expected {offsets[-1]}, "
                f"got {len(likelihoods)}."
            )
        if len(variables) == 0:
            return self
        starts = self.likelihood_starts.copy()
        starts[variables] = offsets[:-1] + len(self.entries)
        entries = np.concatenate([self.entries, likelihoods])
        return replace(self, likelihood_starts=starts, entries=entries)

    def without_evidence(self, variables: Indices | None = None) -> Self:
        """Return a copy without the evidence on ``variables``, or by default without any."""
        if variables is None:
            starts, entries = np.full(len(self), NO_EVIDENCE), self.table_entries
        else:
            starts, entries = self.likelihood_starts.copy(), self.entries
            starts[np.asarray(variables, np.int64)] = NO_EVIDENCE
        return replace(self, likelihood_starts=starts, entries=entries)

    def extract_subnetwork(self, variables: IntArray) -> Dag:
        """Return the network whose variable ``i`` is ``variables[i]``, sharing ``entries``.

        Raises:
            UsageError: ``variables`` does not list the parents of a variable before it.
        """
        starts = self.parent_offsets[variables]
        parent_counts = self.parent_offsets[variables + 1] - starts
        edges = concatenate_ranges(starts, parent_counts)
        parents = self.build_index_map(variables)[self.parents[edges]]
        children = np.arange(len(variables)).repeat(parent_counts)
        if (is_invalid := (parents < 0) | (parents >= children)).any():
            child = variables[children[is_invalid.argmax()]]
            raise UsageError(f"variables must list the parents of variable {child} before it.")
        return Dag(
            parent_offsets=build_offsets(parent_counts),
            parents=parents,
            state_counts=self.state_counts[variables],
            rules=self.rules[variables],
            thresholds=self.thresholds[variables],
            table_starts=self.table_starts[variables],
            table_sizes=self.table_sizes[variables],
            is_log_table=self.is_log_table[variables],
            likelihood_starts=self.likelihood_starts[variables],
            entries=self.entries,
            table_entry_count=self.table_entry_count,
        )

    def __len__(self) -> int:
        return len(self.state_counts)

    @property
    def table_entries(self) -> FloatArray:
        return self.entries[: self.table_entry_count]

    @property
    def parent_counts(self) -> IntArray:
        counts: IntArray = self.parent_offsets[1:] - self.parent_offsets[:-1]
        return counts

    @property
    def child_counts(self) -> IntArray:
        return np.bincount(self.parents, minlength=len(self))

    @property
    def observed_variables(self) -> IntArray:
        return np.not_equal(self.likelihood_starts, NO_EVIDENCE).nonzero()[0]

    def list_parents(self) -> list[list[int]]:
        """Return the parents of each variable as Python lists."""
        parents = self.parents.tolist()
        return [parents[start:stop] for start, stop in pairwise(self.parent_offsets.tolist())]

    def list_children(self) -> list[list[int]]:
        """Return the children of each variable as ascending Python lists."""
        children: list[list[int]] = [[] for _ in range(len(self))]
        for child, parents in enumerate(self.list_parents()):
            for parent in parents:
                children[parent].append(child)
        return children

    def compute_depths(self) -> IntArray:
        """Return the length of the longest path to each variable from a root."""
        depths: list[int] = []
        for parents in self.list_parents():
            depths.append(1 + max(map(depths.__getitem__, parents), default=-1))
        return np.array(depths, np.int64)

    def get_table(self, variable: int) -> FloatArray:
        """Return a view of the table of ``variable`` as stored, shape (rows, states)."""
        start = self.table_starts[variable]
        table = self.entries[start : start + self.table_sizes[variable]]
        return table.reshape(-1, self.state_counts[variable])

    def get_log_table(self, variable: int) -> FloatArray:
        """Return the table of ``variable`` in log space, shape (rows, states)."""
        table = self.get_table(variable)
        return table if self.is_log_table[variable] else log(table)

    def get_likelihood(self, variable: int) -> FloatArray | None:
        """Return the likelihood of ``variable``, shape (states,), or None if it is unobserved."""
        start = self.likelihood_starts[variable]
        if start == NO_EVIDENCE:
            return None
        return self.entries[start : start + self.state_counts[variable]]

    def find_constants(self) -> BoolArray:
        """Return a mask of the variables with no parents, no evidence and one possible state."""
        is_source: BoolArray = (self.parent_counts == 0) & (self.likelihood_starts == NO_EVIDENCE)
        return is_source & (self.find_fixed_states() >= 0)

    def find_fixed_states(self) -> IntArray:
        """Return per variable the only state that its evidence or prior allows, else -1."""
        has_prior = (self.parent_counts == 0) & ~self.is_log_table
        fixed_states = np.full(len(self), -1)
        self._announce_traversal()
        for starts in (np.where(has_prior, self.table_starts, -1), self.likelihood_starts):
            traversal.find_fixed_states(starts, self.state_counts, self.entries, fixed_states)
        return fixed_states

    def find_ancestors(self, variables: IntArray) -> IntArray:
        """Return ``variables`` and their ancestors, sorted."""
        mask = np.zeros(len(self), bool)
        mask[variables] = True
        self._announce_traversal()
        traversal.mark_ancestors(self.parent_offsets, self.parents, mask)
        return mask.nonzero()[0]

    def mark_descendants(self, variables: IntArray) -> BoolArray:
        """Return a mask of ``variables`` and their descendants."""
        mask = np.zeros(len(self), bool)
        mask[variables] = True
        self._announce_traversal()
        traversal.mark_descendants(self.parent_offsets, self.parents, mask)
        return mask

    def label_components(self, ignored: int = -1) -> IntArray:
        """Label each variable with the smallest index in its connected component.

        Edges from the variable ``ignored`` do not connect.
        """
        labels = np.empty(len(self), np.int64)
        self._announce_traversal()
        traversal.label_components(self.parent_offsets, self.parents, ignored, labels)
        return labels

    def build_index_map(self, variables: IntArray) -> IntArray:
        """Return the index of each variable in ``variables``, or -1, shape (n,)."""
        indices = np.full(len(self), -1)
        indices[variables] = np.arange(len(variables))
        return indices

    def _announce_traversal(self) -> None:
        jit.announce_work(len(self.parents) * _INTERPRETED_SECONDS_PER_EDGE)


def as_dag(network: Dag | Network) -> Dag:
    """Return ``network`` as a ``Dag``, converting a ``Network``."""
    if isinstance(network, Dag):
        return network
    for variable, likelihood in network.evidence.items():
        if len(likelihood) != network.tables[variable].state_count:
            raise UsageError(
                f"Variable {variable} must have one likelihood for each state, got {likelihood}."
            )
    index_by_table = {table: index for index, table in enumerate(dict.fromkeys(network.tables))}
    return Dag.from_columns(
        parent_offsets=build_offsets(_to_array(map(len, network.parents))),
        parents=_to_array(chain.from_iterable(network.parents)),
        table_indices=_to_array(map(index_by_table.__getitem__, network.tables)),
        tables=TableColumns.from_tables(list(index_by_table)),
        observed_variables=_to_array(network.evidence),
        likelihoods=np.fromiter(chain.from_iterable(network.evidence.values()), np.float64),
    )


def _to_array(values: Iterable[int]) -> IntArray:
    return np.fromiter(values, np.int64)
