"""Rule: after a time d, a claim with a half-life h keeps its state with probability 2^(-d / h).

Otherwise the state is drawn afresh from the prior, and so are the errors that its sources share.
That process is reversible, so the claim's own variable stands for the time of the belief, and a
chain of earlier *time slices* descends from it. A caused claim is copied at each time that is read.
"""

import math
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from prov_belief.graph.arrays import FloatArray, IntArray
from prov_belief.network.circuit import ONE, ZERO
from prov_belief.network.dag_builder import DagBuilder
from prov_belief.network.scope import Scope


def compute_log_persistence(
    durations: IntArray | FloatArray | int, half_life: FloatArray | float
) -> FloatArray:
    """Return log P(no redraw) for each of ``durations``, which have the unit of ``half_life``."""
    return np.asarray(-math.log(2) * durations / half_life)


class TimeSlice(NamedTuple):
    """A variable that stands for ``original`` at ``age`` microseconds before the belief.

    Attributes:
        is_redraw: Whether it says instead if ``original`` was redrawn before the next slice.
    """

    variable: int
    original: int
    age: int
    is_redraw: bool = False

    def renumber_variables(self, indices: IntArray) -> TimeSlice:
        """Return this slice in terms of the new ``indices`` of all variables."""
        variable, original = int(indices[self.variable]), int(indices[self.original])
        return self._replace(variable=variable, original=original)


class _SliceBuilder:
    """Makes first-hand variables read their claims as they were at an earlier time.

    Args:
        half_lives: The half-life in microseconds, by the variable of each claim that has one.
    """

    def __init__(
        self,
        builder: DagBuilder,
        half_lives: Mapping[int, float],
        claim_variables: Iterable[int],
        first_group_variable: int,
    ) -> None:
        self._builder, self._half_lives, self._first_group_variable = (
            builder,
            half_lives,
            first_group_variable,
        )
        builder.unpack_definitions()
        self.slices: list[TimeSlice] = []
        self._copies: dict[tuple[int, int], int] = {}
        # A *stage* is a changing claim, or a shared error that lasts as long as its state does.
        self._root_by_stage = {variable: variable for variable in half_lives}
        self._changing = set(half_lives)
        claims = set(claim_variables)
        for variable in range(first_group_variable):
            parents = self._builder.get_parents(variable)
            if not self._changing.isdisjoint(parents):
                self._changing.add(variable)
                if variable not in claims and parents[0] in self._root_by_stage:
                    self._root_by_stage[variable] = self._root_by_stage[parents[0]]

    def apply_ages(self, age_by_variable: Mapping[int, int]) -> None:
        """Give each variable of a first-hand group the parents that it had at its age."""
        readers = [
            (reader, age)
            for variable, age in age_by_variable.items()
            for reader in self._list_readers(variable)
        ]
        get_parents = self._builder.get_parents
        required = {(p, age) for reader, age in readers for p in get_parents(reader)}
        pending = [pair for pair in required if pair[0] in self._changing]
        required = set(pending)
        for variable, age in pending:
            for parent in get_parents(variable):
                if parent in self._changing and (parent, age) not in required:
                    required.add((parent, age))
                    pending.append((parent, age))
        ages_by_stage: dict[int, list[int]] = {}
        for variable, age in sorted(required):
            if variable in self._root_by_stage:
                ages_by_stage.setdefault(variable, []).append(age)
        self._add_chains(ages_by_stage)
        for variable, age in sorted(required - self._copies.keys()):
            table = self._builder.get_table(variable)
            self._add_slice(variable, age, table, self._get_earlier_parents(variable, age))
        for reader, age in readers:
            self._builder.set_parents(reader, self._get_earlier_parents(reader, age))

    def _list_readers(self, variable: int) -> list[int]:
        """Return ``variable`` and its private ancestors, such as its perception of the claim."""
        readers = [variable]
        for reader in readers:
            parents = self._builder.get_parents(reader)
            readers += (p for p in parents if p >= self._first_group_variable and p not in readers)
        return readers

    def _get_earlier_parents(self, variable: int, age: int) -> list[int]:
        parents = self._builder.get_parents(variable)
        return [self._copies.get((parent, age), parent) for parent in parents]

    def _add_chains(self, ages_by_stage: Mapping[int, list[int]]) -> None:
        """Add the slices of each stage, given its ascending ages; parents precede children."""
        redraws: dict[tuple[int, int], int] = {}
        for stage, ages in ages_by_stage.items():
            root, later = self._root_by_stage[stage], stage
            table = self._intern_persistence_table(stage)
            for later_age, age in pairwise((0, *ages_by_stage[root])):
                if age > ages[-1]:
                    break
                if stage == root:
                    redraws[root, age] = self._add_redraw(root, age, age - later_age)
                parents = [redraws[root, age], later, *self._get_earlier_parents(stage, age)]
                later = self._add_slice(stage, age, table, parents)

    def _add_redraw(self, root: int, age: int, duration: int) -> int:
        exponent = float(compute_log_persistence(duration, self._half_lives[root]))
        table = self._builder.intern_root_table((math.exp(exponent), -math.expm1(exponent)))
        variable = self._builder.add_variable(table)
        self.slices.append(TimeSlice(variable, root, age, is_redraw=True))
        return variable

    def _add_slice(self, original: int, age: int, table: int, parents: list[int]) -> int:
        variable = self._copies[original, age] = self._builder.add_variable(table, parents)
        self.slices.append(TimeSlice(variable, original, age))
        return variable

    def _intern_persistence_table(self, stage: int) -> int:
        """Return P(slice | redrawn, next slice, parent): the next slice, or the stage's table."""
        table = self._builder.get_table(stage)
        slots, state_count = self._builder.get_table_slots(table)

        def build_slots() -> IntArray:
            drawn = np.reshape(slots, (1, -1, state_count))
            kept = np.where(np.eye(state_count), ONE, ZERO)[:, np.newaxis]
            return np.stack(np.broadcast_arrays(kept, drawn)).ravel()

        return self._builder.intern_table(("persistence", table), state_count, build_slots)


def add_time_slices(
    builder: DagBuilder,
    scope: Scope,
    claim_variables: IntArray,
    first_group_variable: int,
    age_by_variable: Mapping[int, int],
) -> list[TimeSlice]:
    """Make each first-hand variable in ``age_by_variable`` read its claim as it was at that age.

    Args:
        claim_variables: The variable of each instance of ``scope``.
        first_group_variable: The first variable of a group; those of claims precede it.
    """
    if not age_by_variable:
        return []
    variables = claim_variables.tolist()
    half_lives = {
        variable: half_life
        for variable, index in zip(variables, scope.variables.tolist(), strict=True)
        if (half_life := scope.claims.variables[index].half_life)
    }
    slicer = _SliceBuilder(builder, half_lives, variables, first_group_variable)
    slicer.apply_ages(age_by_variable)
    return slicer.slices
