"""The E-step: expected counts of the slots, for a network whose structure does not change.

Most of a network is trees. Those are summed out one level at a time, for all scenarios at once,
and the inference engine differentiates the rest.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from prov_belief.graph.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    build_offsets,
    concatenate_ranges,
    log,
)
from prov_belief.graph.keys import MISSING, NO_INDICES, build_mask
from prov_belief.inference import Dag, Differentiator, Settings, Status
from prov_belief.learning.leaves import ObservedLeaves
from prov_belief.network import CompiledNetwork
from prov_belief.network.circuit import ZERO
from prov_belief.network.counts import SparseArray, invert

_MAX_LEVELS = 64
# Every EM iteration pays this budget again, so it is less than an assessment's.
_SETTINGS = Settings(budget=2.0**27)
_MIN_LINEAR_MESSAGE = 1e-200
_MIN_COUNT = 1e-7


class Expectation(NamedTuple):
    """The result of one E-step.

    Attributes:
        term_counts: The posterior of each table entry of each variable that is no observed leaf.
        messages: Those of the observed leaves.
        posteriors: For each state of those variables; all 0 where there is no result.
        over_budget: The variables of the network whose treewidth exceeds the budget.
    """

    term_counts: FloatArray
    messages: FloatArray
    posteriors: FloatArray
    over_budget: IntArray


class ExpectationStep:
    """Plans the E-step of ``network``, without the evidence on the ``hidden`` variables."""

    def __init__(self, network: CompiledNetwork, hidden: IntArray = NO_INDICES) -> None:
        dag, claims = network.dag.without_evidence(hidden), network.claims
        # A variable with no evidence at or below it would only count its own table.
        is_informed = build_mask(dag.find_ancestors(dag.observed_variables), len(dag))
        is_remaining = is_informed | build_mask(dag.find_ancestors(claims.variables), len(dag))
        is_link = (dag.parent_counts == 1) & (dag.rules == 0)
        child_counts = dag.child_counts
        is_leaf = is_informed & is_link & (child_counts == 0)
        is_leaf[claims.variables] = False
        leaves = is_leaf.nonzero()[0]
        first_parents = np.append(dag.parents, MISSING)[dag.parent_offsets[:-1]]
        parents = first_parents[leaves]
        # Folding a perception into its reader takes its cost from k ** 3 to k ** 2.
        is_folded = is_link[parents] & (child_counts[parents] == 1)
        is_folded &= np.isin(first_parents[parents], claims.perceived[claims.is_ambiguous])
        is_remaining[leaves] = is_remaining[parents[is_folded]] = False

        self._variables = is_remaining.nonzero()[0]
        layout = _StateLayout.from_dag(dag.extract_subnetwork(self._variables))
        indices, self._state_offsets = dag.build_index_map(self._variables), layout.offsets
        receivers = np.where(is_folded, first_parents[parents], parents)
        self._leaves = ObservedLeaves(
            network, leaves, is_folded, receivers, layout.offsets[indices]
        )
        self._claim_states = layout.list_states(indices[claims.variables])
        # Roots send their messages to one extra state, which is certain.
        self._log_likelihoods = np.append(log(layout.likelihoods), 0)
        self._levels, core = _build_levels(layout, network)
        self._core = _Core(layout, core, network)
        stages: list[_Core | _Level] = [self._core, *reversed(self._levels)]
        self._term_slots: IntArray = np.concatenate([stage.slots for stage in stages])
        self._term_variables = self._variables[np.concatenate([s.term_variables for s in stages])]
        self._uninformed_terms = (~is_informed[self._term_variables]).nonzero()[0]

    def compute_expectation(self, values: FloatArray) -> Expectation:
        """Run the E-step under the circuit's slot ``values``."""
        logs = self._log_likelihoods.copy()
        messages = self._leaves.send_messages(values, logs)
        upward = [level.send_messages(values, logs) for level in self._levels]
        posteriors = np.zeros(len(logs))
        posteriors[-1] = 1
        core_counts, over_budget = self._core.solve_network(values, logs, posteriors)
        level_counts = [
            level.distribute_posteriors(sums, posteriors)
            for level, sums in zip(reversed(self._levels), reversed(upward), strict=True)
        ]
        counts = np.concatenate((core_counts, *level_counts))
        counts[self._uninformed_terms] = 0
        over_budget = self._variables[over_budget]
        return Expectation(counts, messages, posteriors[:-1], over_budget)

    def count_slots(self, expectation: Expectation, values: FloatArray) -> FloatArray:
        """Return the expected count of each slot as a table entry."""
        counts = self._leaves.count_slots(values, expectation.messages, expectation.posteriors)
        return counts + np.bincount(self._term_slots, expectation.term_counts, len(values))

    def count_slots_by_scenario(
        self, expectation: Expectation, values: FloatArray, scenarios: IntArray
    ) -> SparseArray:
        """Return the same with a row for each scenario, from the ``scenarios`` of all variables."""
        row_count = int(scenarios.max(initial=0)) + 1

        def build_matrix(
            counts: FloatArray, variables: IntArray, columns: IntArray, column_count: int
        ) -> SparseArray:
            kept = (counts > _MIN_COUNT).nonzero()[0]
            cells = scenarios[variables[kept]], columns[kept]
            return csr_array((counts[kept], cells), (row_count, column_count))

        variables = self._variables.repeat(np.diff(self._state_offsets))
        states = np.arange(len(variables))
        posteriors = build_matrix(expectation.posteriors, variables, states, len(states))
        return self._leaves.count_slots_by_row(
            values, expectation.messages, posteriors
        ) + build_matrix(
            expectation.term_counts, self._term_variables, self._term_slots, len(values)
        )

    def gather_beliefs(self, expectation: Expectation) -> FloatArray:
        """Return the concatenated posteriors of the claim instances."""
        return expectation.posteriors[self._claim_states]

    def find_unsolved_variables(self, expectation: Expectation) -> IntArray:
        """Return variables whose evidence is impossible, or whose treewidth exceeds the budget."""
        totals = np.add.reduceat(expectation.posteriors, self._state_offsets[:-1])
        return self._variables[np.flatnonzero(totals == 0)]


class _StateLayout(NamedTuple):
    """The states of all variables of ``dag``, concatenated.

    Attributes:
        offsets: Variable ``v`` has the states ``offsets[v]:offsets[v + 1]``.
        likelihoods: The likelihood of each state; 1 for an unobserved variable.
    """

    dag: Dag
    offsets: IntArray
    likelihoods: FloatArray

    @classmethod
    def from_dag(cls, dag: Dag) -> _StateLayout:
        offsets, observed = build_offsets(dag.state_counts), dag.observed_variables
        layout = cls(dag, offsets, np.ones(offsets[-1]))
        entries = concatenate_ranges(dag.likelihood_starts[observed], dag.state_counts[observed])
        layout.likelihoods[layout.list_states(observed)] = dag.entries[entries]
        return layout

    def list_states(self, variables: IntArray) -> IntArray:
        return concatenate_ranges(self.offsets[variables], self.dag.state_counts[variables])


def _build_levels(layout: _StateLayout, network: CompiledNetwork) -> tuple[list[_Level], IntArray]:
    """Return the levels of the trees, leaves first, and the variables that are in none."""
    dag, levels = layout.dag, list[_Level]()
    first_parents = np.append(dag.parents, MISSING)[dag.parent_offsets[:-1]]
    parents = np.where(dag.parent_counts, first_parents, MISSING)
    is_simple: BoolArray = (dag.parent_counts <= 1) & (dag.rules == 0)
    child_counts, is_remaining = dag.child_counts, np.ones(len(dag), np.bool_)
    while len(levels) < _MAX_LEVELS:
        leaves = (is_remaining & is_simple & (child_counts == 0)).nonzero()[0]
        if not len(leaves):
            break
        levels.append(_Level(layout, leaves, parents[leaves], network))
        is_remaining[leaves] = False
        child_counts -= np.bincount(parents[leaves] + 1, minlength=len(dag) + 1)[1:]
    return levels, is_remaining.nonzero()[0]


def _exponentiate_segments(logs: FloatArray, starts: IntArray, segments: IntArray) -> FloatArray:
    """Return exp(``logs``) with each segment scaled to a maximum of 1."""
    maxima = np.maximum.reduceat(logs, starts)
    maxima[maxima == -np.inf] = 0
    return np.asarray(np.exp(logs - maxima[segments]))


class _LevelSums(NamedTuple):
    """A level's terms, and their sum for each state of a parent."""

    terms: FloatArray
    messages: FloatArray


class _Level:
    """Variables with at most one parent, whose children are all in earlier levels.

    It has a *term* for each table entry that is not always 0 and whose state the evidence allows.
    """

    def __init__(
        self, layout: _StateLayout, variables: IntArray, parents: IntArray, network: CompiledNetwork
    ) -> None:
        dag = layout.dag
        sizes, table_sizes = dag.state_counts[variables], dag.table_sizes[variables]
        row_counts, state_offsets = table_sizes // sizes, build_offsets(sizes)
        message_starts = build_offsets(row_counts)[:-1]
        self._states, self._starts = layout.list_states(variables), state_offsets[:-1]
        self._segments = np.arange(len(variables)).repeat(sizes)
        self._parent_states = concatenate_ranges(layout.offsets[parents], row_counts)

        entries = concatenate_ranges(dag.table_starts[variables], table_sizes)
        is_nonzero = network.entry_slots[entries] != ZERO
        entries = entries[is_nonzero]
        owners = np.arange(len(variables)).repeat(table_sizes)[is_nonzero]
        rows, columns = np.divmod(entries - dag.table_starts[variables][owners], sizes[owners])
        states = state_offsets[owners] + columns
        kept = layout.likelihoods[self._states[states]].nonzero()[0]
        self.slots = network.entry_slots[entries[kept]].astype(np.int64)
        self.term_variables = variables[owners[kept]]
        self._term_states, self._term_messages = states[kept], (message_starts[owners] + rows)[kept]

    def send_messages(self, values: FloatArray, logs: FloatArray) -> _LevelSums:
        """Add to ``logs``, the log-likelihood of each state, the messages to the parents."""
        likelihoods = _exponentiate_segments(logs[self._states], self._starts, self._segments)
        terms = values[self.slots] * likelihoods[self._term_states]
        messages, scales = self._sum_terms(terms), np.zeros(len(self._parent_states))
        # Thousands of reports can favor a state that a row excludes, so that its terms underflow.
        if messages.min(initial=1) < _MIN_LINEAR_MESSAGE:
            term_logs = log(values[self.slots]) + logs[self._states[self._term_states]]
            scales.fill(np.finfo(float).min)
            np.maximum.at(scales, self._term_messages, term_logs)
            terms = np.exp(term_logs - scales[self._term_messages])
            messages = self._sum_terms(terms)
        logs += np.bincount(self._parent_states, log(messages) + scales, len(logs))
        return _LevelSums(terms, messages)

    def _sum_terms(self, terms: FloatArray) -> FloatArray:
        return np.asarray(np.bincount(self._term_messages, terms, len(self._parent_states)), float)

    def distribute_posteriors(self, sums: _LevelSums, posteriors: FloatArray) -> FloatArray:
        """Set the level's ``posteriors`` from its parents', and return the count of each term."""
        ratios = posteriors[self._parent_states] * invert(sums.messages)
        counts: FloatArray = sums.terms * ratios[self._term_messages]
        posteriors[self._states] = np.bincount(self._term_states, counts, len(self._states))
        return counts


class _Core:
    """The variables that are in no tree, as a network for the inference engine."""

    def __init__(self, layout: _StateLayout, variables: IntArray, network: CompiledNetwork) -> None:
        self._variables, self._entry_slots = variables, network.entry_slots
        self._dag = dag = layout.dag.extract_subnetwork(variables).without_evidence()
        self._differentiator = Differentiator(_SETTINGS)
        self.slots = network.entry_slots[concatenate_ranges(dag.table_starts, dag.table_sizes)]
        self.term_variables = variables.repeat(dag.table_sizes)
        self._states, self._starts = layout.list_states(variables), build_offsets(dag.state_counts)
        self._segments = np.arange(len(variables)).repeat(dag.state_counts)
        row_counts = dag.table_sizes // dag.state_counts
        self._term_states = concatenate_ranges(
            self._starts[:-1].repeat(row_counts), dag.state_counts.repeat(row_counts)
        )

    def solve_network(
        self, values: FloatArray, logs: FloatArray, posteriors: FloatArray
    ) -> tuple[FloatArray, IntArray]:
        """Set its ``posteriors``; return the term counts and the over-budget variables."""
        if not len(self._variables):
            return np.empty(0), NO_INDICES
        # A state that its table excludes must not set the scale of the others.
        is_possible = np.bincount(self._term_states, values[self.slots]) > 0
        state_logs = np.where(is_possible, logs[self._states], -np.inf)
        likelihoods = _exponentiate_segments(state_logs, self._starts[:-1], self._segments)
        is_observed = build_mask(self._segments[likelihoods < 1], len(self._dag))
        dag = self._dag.with_entries(values[self._entry_slots]).with_evidence(
            is_observed.nonzero()[0], likelihoods[is_observed[self._segments]]
        )
        result = self._differentiator.compute_derivatives(dag)
        posteriors[self._states] = np.nan_to_num(
            np.exp(result.log_likelihood_gradients + log(likelihoods))
        )
        counts = np.nan_to_num(np.exp(result.log_table_gradients + log(values[self.slots])))
        over_budget = self._variables[result.status == Status.OVER_BUDGET]
        return counts, over_budget
