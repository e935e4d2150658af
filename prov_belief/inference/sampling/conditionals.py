"""Draw and evaluate one variable in many samples at once.

A variable's states are a vector of small unsigned integers, one per sample. Most draws take one
random byte, so NumPy's SIMD loops process dozens of samples per instruction.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import batched
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prov_belief.graph.arrays import FloatArray, IntArray
from prov_belief.inference.dag import Dag
from prov_belief.inference.gates import GateSignature, build_count_selector
from prov_belief.inference.model import Rule

type States = NDArray[Any]
"""Unsigned integers, shape (samples,). The number of samples is a multiple of 8."""

# With more steps than this, a gather is faster than a comparison for each step.
_MAX_STEPS = 6
_MIN_SAMPLES_PER_STEP = 1024
_LOWEST_BITS = np.uint64(0x0101010101010101)


def create_rng() -> np.random.Generator:
    return np.random.Generator(np.random.SFC64(0))


def draw_bytes(rng: np.random.Generator, size: int) -> States:
    return rng.bit_generator.random_raw(size // 8).view(np.uint8)


class _StepFunction:
    """Maps each row to one of the unsigned integers ``values``."""

    def __init__(self, values: NDArray[Any]) -> None:
        self.values, self._increments = values, np.diff(values)
        self._steps: list[int] = self._increments.nonzero()[0].tolist()

    def evaluate(self, rows: States) -> States:
        if not 0 < len(self._steps) <= min(_MAX_STEPS, len(rows) // _MIN_SAMPLES_PER_STEP):
            return self.values.take(rows)
        result: States = self.values[:1]
        for step in self._steps:  # Unsigned sums wrap around, so an increment may be negative.
            result = result + (rows > step).view(np.uint8) * self._increments[step]
        return result


class Votes(NamedTuple):
    """The rows that a gate with more than two states may select in n samples.

    Attributes:
        rows: One such row for each sample.
        tied: The indices of the t samples that have several.
        inputs: The states of the inputs in those, shape (inputs, t).
        shares: The probability that each of ``inputs`` is selected.
    """

    rows: States
    tied: IntArray
    inputs: States
    shares: FloatArray

    def average_entries(self, table: FloatArray, states: States | None = None) -> FloatArray:
        """Return each sample's mean of ``table[row]``, or of ``table[row, state]``."""
        if states is None:
            means, tied_entries = table.take(self.rows), table.take(self.inputs)
        else:
            means, tied_entries = table[self.rows, states], table[self.inputs, states[self.tied]]
        means[self.tied] = np.einsum("it,it->t", tied_entries, self.shares)
        return np.asarray(means)


class Conditional:
    """The distribution of a variable given its parents, times its ``likelihood``.

    Attributes:
        table: Shape (rows, states). A binary gate has a row per number of inputs in state 1.
        factors: P(the variable's evidence | row), shape (rows,).
    """

    def __init__(
        self, gate: GateSignature, parent_sizes: Sequence[int], table: FloatArray,
        likelihood: FloatArray | None = None,
    ) -> None:  # fmt: skip
        self.gate, self._parent_sizes, self.likelihood = gate, parent_sizes, likelihood
        self.is_counting = gate.rule is not Rule.TABLE and gate.state_count == 2
        self.is_voting = gate.rule is not Rule.TABLE and not self.is_counting
        self.table = build_count_selector(gate) @ table if self.is_counting else table
        self.factors = np.ones(len(self.table)) if likelihood is None else self.table @ likelihood
        self.state_type = np.min_scalar_type(gate.state_count - 1)
        self._row_type = np.min_scalar_type(len(self.table))
        support = (self.table.any(axis=0) if likelihood is None else likelihood).nonzero()[0]
        self._lookups: tuple[States, States, States] | None = None
        self.fixed_state = int(support[0]) if len(support) == 1 else None

    def with_table(self, table: FloatArray, likelihood: FloatArray | None = None) -> Conditional:
        return Conditional(self.gate, self._parent_sizes, table, likelihood)

    def select_rows(self, inputs: Sequence[States], size: int, rng: np.random.Generator) -> States:
        """Return a row of ``table`` for each of ``size`` samples; ties are broken at random."""
        if not self.is_voting:
            return self.compute_rows(inputs, size)
        rows, tied, votes, shares = self.count_votes(inputs)
        choices = (shares.cumsum(axis=0)[:-1] <= rng.random(len(tied))).sum(axis=0)
        rows[tied] = votes[choices, np.arange(len(tied))]
        return rows

    def compute_rows(self, inputs: Sequence[States], size: int) -> States:
        """Return the row that ``inputs`` determine, for a variable that is not ``is_voting``."""
        if len(inputs) < 2:
            return inputs[0] if inputs else np.zeros(size, np.uint8)
        rows = inputs[0].astype(self._row_type)
        for states, state_count in zip(inputs[1:], self._parent_sizes[1:], strict=True):
            if not self.is_counting:
                rows *= state_count
            rows += states
        return rows

    def compute_entries(self, inputs: Sequence[States], states: States) -> States:
        """Return the flat index in ``table`` of ``states``, in the rows of ``compute_rows``."""
        rows = self.compute_rows(inputs, len(states)).astype(np.min_scalar_type(self.table.size))
        return np.asarray(rows * self.gate.state_count + states)

    def count_rows(self, rows: States) -> IntArray:
        """Return how often each row of ``table`` occurs in each group of ``rows``."""
        if len(self.table) > min(2 * _MAX_STEPS, rows.shape[1] // _MIN_SAMPLES_PER_STEP * 2):
            return np.array([np.bincount(group, minlength=len(self.table)) for group in rows])
        return np.array([[np.count_nonzero(g == r) for r in range(len(self.table))] for g in rows])

    def count_votes(self, inputs: Sequence[States]) -> Votes:
        """Find the inputs whose state a variable that ``is_voting`` may pass on."""
        votes = np.array(inputs)
        counts = np.zeros(votes.shape, np.min_scalar_type(len(votes)))
        if self.gate.rule is Rule.AVERAGE:
            pass
        elif len(votes) <= 3 * self.gate.state_count:
            for states in votes:
                counts += (votes == states).view(np.uint8)
        else:
            for state in range(self.gate.state_count):
                is_state = (votes == state).view(np.uint8)
                counts += is_state * is_state.sum(axis=0, dtype=counts.dtype)
        is_winner = counts == counts.max(axis=0)
        rows = (votes * is_winner.view(np.uint8)).max(axis=0)
        tied = np.logical_or.reduce(is_winner & (votes != rows)).nonzero()[0]
        winners = is_winner.take(tied, axis=1).view(np.uint8)
        shares = winners * (1 / winners.sum(axis=0, dtype=counts.dtype))
        return Votes(rows, tied, votes.take(tied, axis=1), shares)

    def compute_probabilities(self, inputs: Sequence[States], states: States) -> FloatArray:
        """Return P(``states`` | ``inputs``) for each sample, without the likelihood."""
        if not self.is_voting:
            return self.table.take(self.compute_entries(inputs, states))
        return self.count_votes(inputs).average_entries(self.table, states)

    def compute_factors(self, inputs: Sequence[States], size: int) -> FloatArray:
        """Return P(the variable's evidence | ``inputs``) for each of ``size`` samples."""
        if not self.is_voting:
            return self.factors.take(self.compute_rows(inputs, size))
        return self.count_votes(inputs).average_entries(self.factors)

    def draw_states(self, rows: States, rng: np.random.Generator) -> States:
        """Draw a state from each of ``rows``, in proportion to its entry times its likelihood."""
        if self.fixed_state is not None:
            return np.full(len(rows), self.fixed_state, self.state_type)
        step_function, remainders = self._thresholds
        # Sources share their table and their parent.
        if self._lookups is None or self._lookups[0] is not rows:
            modes = self._modes.take(rows) if self.gate.state_count > 2 else rows
            self._lookups = rows, step_function.evaluate(rows), modes
        _, thresholds, modes = self._lookups
        draws = draw_bytes(rng, len(rows))
        is_hit = draws < thresholds
        # One draw in 256 equals the first byte of its probability, and needs more random bits.
        ties = (draws == thresholds).nonzero()[0]
        is_hit[ties] = rng.random(len(ties)) < remainders.take(rows.take(ties))
        if self.gate.state_count == 2:
            self._lookups = self._lookups if self.gate.input_count == 1 else None
            return is_hit.view(np.uint8)
        states, misses = modes.copy(), (~is_hit).nonzero()[0]
        if (cumulative := self._cumulative_misses) is None:
            others = rng.integers(self.gate.state_count - 1, size=len(misses), dtype=states.dtype)
            states[misses] = others + (others >= states.take(misses))
        else:
            missed_rows = rows.take(misses).astype(np.int64)
            entries = cumulative.searchsorted(missed_rows + rng.random(len(misses)), "right")
            count = self.gate.state_count
            states[misses] = (entries - missed_rows * count).clip(max=count - 1)
        return states

    @cached_property
    def _distributions(self) -> FloatArray:
        if self.likelihood is None:
            return self.table
        return self.table * self.likelihood / np.where(self.factors, self.factors, 1)[:, None]

    @cached_property
    def _modes(self) -> States:
        return np.asarray(self._distributions.argmax(axis=1), self.state_type)

    @cached_property
    def _thresholds(self) -> tuple[_StepFunction, FloatArray]:
        """The first byte and the remainder of P(hit): state 1 if binary, else the row's mode."""
        rows = self._distributions
        scaled = 256 * (rows[:, 1] if self.gate.state_count == 2 else rows.max(axis=1))
        first_bytes = np.minimum(scaled, 255).astype(np.uint8)
        return _StepFunction(first_bytes), scaled - first_bytes

    @cached_property
    def _cumulative_misses(self) -> FloatArray | None:
        """Row index plus the CDF of the states other than the mode; None if all are uniform."""
        rows = self._distributions.copy()
        indices = np.arange(len(rows))
        rows[indices, self._modes] = 0
        totals = rows.sum(axis=1)
        if np.allclose(rows.max(axis=1) * (rows.shape[1] - 1), totals, 1e-12, 0):
            return None
        sums = rows.cumsum(axis=1)
        return np.ravel(sums / np.where(totals, sums[:, -1], 1)[:, None] + indices[:, None])


def build_conditionals(dag: Dag) -> list[Conditional]:
    """Return the conditional of each variable of ``dag``. Equal ones are shared."""
    shared: dict[tuple[object, ...], Conditional] = {}
    conditionals, sizes = [], dag.state_counts.tolist()
    columns = dag.table_starts, dag.rules, dag.thresholds, dag.state_counts
    keys = zip(*(column.tolist() for column in columns), strict=True)
    for variable, (table_key, parents) in enumerate(zip(keys, dag.list_parents(), strict=True)):
        likelihood, parent_sizes = dag.get_likelihood(variable), [sizes[p] for p in parents]
        key = table_key, None if likelihood is None else likelihood.tobytes(), *parent_sizes
        if key not in shared:
            gate = GateSignature.from_variable(dag, variable)
            shared[key] = Conditional(gate, parent_sizes, dag.get_table(variable), likelihood)
        conditionals.append(shared[key])
    return conditionals


class StateBuffer:
    """The states of the variables in one batch of samples, each held only while it is needed.

    Attributes:
        max_live_count: The most variables that it holds at once, including all of ``kept``.
    """

    def __init__(self, dag: Dag, kept: Sequence[int] = ()) -> None:
        self.parents, self._kept = dag.list_parents(), set(kept)
        self.states: dict[int, States] = {}
        last_uses = np.arange(len(dag))
        np.maximum.at(last_uses, dag.parents, last_uses.repeat(dag.parent_counts))
        self._last_uses: list[int] = last_uses.tolist()
        last_uses[list(kept)] = len(dag)
        expiry_counts = np.bincount(last_uses, minlength=len(dag))
        self.max_live_count = int((1 - expiry_counts[: len(dag)]).cumsum().max()) + 1
        self._latest, self._is_binary = 0, (dag.state_counts == 2).tolist()

    def get_inputs(self, variable: int) -> list[States]:
        return [self.states[parent] for parent in self.parents[variable]]

    def store_states(self, variable: int, states: States) -> None:
        """Store the ``states`` of ``variable``, and drop those that no later variable reads."""
        self.states[variable], self._latest = states, variable
        for other in (variable, *self.parents[variable]):
            if self._last_uses[other] == variable and other not in self._kept:
                del self.states[other]

    def reorder_states(self, indices: IntArray, can_retire: bool) -> dict[int, States]:
        """Take ``indices`` of the states. If ``can_retire``, remove and return those not read."""
        states, latest = self.states, self._latest if can_retire else -1
        retired = {v: states.pop(v) for v in list(states) if self._last_uses[v] <= latest}
        binary = [variable for variable in states if self._is_binary[variable]]
        self.states = {
            v: column.take(indices) for v, column in states.items() if not self._is_binary[v]
        }
        for group in batched(binary, 8, strict=False):
            self.states.update(
                zip(group, _take_bits([states[v] for v in group], indices), strict=True)
            )
        return retired


def _take_bits(columns: Sequence[States], indices: IntArray) -> list[States]:
    """Take ``indices`` of up to 8 binary ``columns``, packed so that one gather serves them all."""
    packed = columns[0].view(np.uint64).copy()
    for bit, column in enumerate(columns[1:], 1):
        packed |= column.view(np.uint64) << bit
    packed = packed.view(np.uint8).take(indices).view(np.uint64)
    return [((packed >> bit) & _LOWEST_BITS).view(np.uint8) for bit in range(len(columns))]
