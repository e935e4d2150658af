"""The belief after a change to one variable, from two backward passes that serve all changes.

P(evidence) is linear in each table and each likelihood, so a derivative gives its new value
exactly. One pass takes the target as true and the other as false. These are the two *sides*: the
first axis of every array here.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from prov_belief.analysis.target import TargetAnalysis
from prov_belief.graph.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    build_offsets,
    concatenate_ranges,
    log,
    logsumexp,
)
from prov_belief.inference import Dag, Derivatives, derivatives
from prov_belief.inference.editing import collapse_leaves, mark_collapsible_leaves


class TargetGradients:
    """Computes *log ratios*: log(new P(evidence, side) / old), or NaN where that is not known."""

    def __init__(self, target: TargetAnalysis, dag: Dag | None = None) -> None:
        self._target, self._dag = target, target.network.dag if dag is None else dag

    def iter_conditioned(self, variable: int) -> Iterator[tuple[FloatArray, TargetGradients]]:
        """Yield per state of the unobserved ``variable`` its log posteriors and the gradients."""
        logs = np.array([side.get_log_likelihood_gradient(variable) for side in self._sides])
        for state_logs, likelihood in zip(logs.T, np.eye(logs.shape[1]), strict=True):
            dag = self._dag.with_evidence([variable], likelihood)
            yield state_logs, TargetGradients(self._target, dag)

    def compute_table_ratios(self, variables: IntArray, entries: FloatArray) -> FloatArray:
        """Return the log ratios for a new table on each of ``variables``, given as ``entries``."""
        offsets, sizes = self._sides[0].table_offsets, self._dag.table_sizes[variables]
        if self._is_collapsed[variables].any():
            gradients = np.hstack([self.get_table_gradients(v).reshape(2, -1) for v in variables])
        else:
            gradients = self._table_gradients[:, concatenate_ranges(offsets[variables], sizes)]
        return _sum_segments(gradients + log(entries), sizes)

    def compute_evidence_ratios(self, variables: IntArray, logs: FloatArray) -> FloatArray:
        """Return the log ratios for new log-likelihoods ``logs`` on each of ``variables``."""
        offsets, sizes = self._sides[0].state_offsets, self._dag.state_counts[variables]
        if self._is_collapsed[variables].any():
            gradients = np.hstack([self._compute_likelihood_gradients(v) for v in variables])
        else:
            entries = concatenate_ranges(offsets[variables], sizes)
            gradients = np.array([side.log_likelihood_gradients[entries] for side in self._sides])
        return _sum_segments(gradients + logs, sizes)

    def compute_leaf_ratios(self, leaf: int, table: FloatArray, logs: FloatArray) -> FloatArray:
        """Return the log ratios, shape (2,), for a new ``table`` and new ``logs`` on one variable.

        The variable ``leaf`` must have evidence and no children.
        """
        likelihood = _get_evidence(self._dag, leaf)
        state = likelihood.argmax()
        rows = self.get_table_gradients(leaf)[:, :, state] - np.log(likelihood[state])
        terms = rows[:, :, np.newaxis] + log(table) + logs[:, np.newaxis, :]
        return _sum_segments(terms.reshape(2, -1), np.array([table.size]))[:, 0]

    def get_table_gradients(self, variable: int) -> FloatArray:
        """Return the log-derivatives for the table of ``variable``, shape (2, rows, states)."""
        start, stop = self._sides[0].table_offsets[variable : variable + 2]
        logs = self._table_gradients[:, start:stop]
        if self._is_collapsed[variable]:
            return logs[:, ::2, np.newaxis] + log(_get_evidence(self._dag, variable))
        return logs.reshape(2, -1, self._dag.state_counts[variable])

    def compute_log_odds(self, ratios: FloatArray, keeps_zeros: BoolArray) -> FloatArray:
        """Return the target's log-odds after each change with these log ``ratios``, or NaN.

        Args:
            keeps_zeros: Whether the change cannot make an impossible side possible.
        """
        log_odds = self._target.belief.log_odds
        if np.isfinite(log_odds):
            with np.errstate(invalid="ignore"):
                return log_odds + ratios[0] - ratios[1]  # type: ignore[no-any-return]
        is_possible = np.isfinite(ratios[int(log_odds < 0)])
        return np.where(is_possible & (keeps_zeros | self._target.is_verified), log_odds, np.nan)

    def mark_positive(self, variables: IntArray) -> BoolArray:
        """Return whether the table of each of ``variables`` has no zero."""
        zero_counts = build_offsets((self._dag.table_entries == 0).astype(np.int64))
        starts = self._dag.table_starts[variables]
        return zero_counts[starts] == zero_counts[starts + self._dag.table_sizes[variables]]  # type: ignore[no-any-return]

    def _compute_likelihood_gradients(self, variable: int) -> FloatArray:
        """Return the log-derivatives for the likelihood of ``variable``, shape (2, states)."""
        if not self._is_collapsed[variable]:
            return np.array([side.get_log_likelihood_gradient(variable) for side in self._sides])
        start, stop = self._sides[0].table_offsets[variable : variable + 2]
        rows = self._table_gradients[:, start:stop:2]
        return logsumexp(rows[:, :, np.newaxis] + self._dag.get_log_table(variable), axis=1)

    @cached_property
    def _is_collapsed(self) -> BoolArray:
        """For each variable, whether ``collapse_leaves`` makes it binary for differentiation."""
        is_collapsed = mark_collapsible_leaves(self._dag)
        is_collapsed[self._target.variable] = False
        return is_collapsed

    @cached_property
    def _table_gradients(self) -> FloatArray:
        return np.array([side.log_table_gradients for side in self._sides])

    @cached_property
    def _sides(self) -> list[Derivatives]:
        target = self._target
        is_true = np.arange(target.claim_variable.state_count) == target.state
        verified = np.array(target.claim_variable.verified or 1.0)
        dag = collapse_leaves(self._dag, self._is_collapsed.nonzero()[0])
        return [
            derivatives(dag.with_evidence([target.variable], side), target.settings)
            for side in (is_true * verified, ~is_true * verified)
        ]


def _get_evidence(dag: Dag, variable: int) -> FloatArray:
    likelihood = dag.get_likelihood(variable)
    assert likelihood is not None
    return likelihood


def _sum_segments(logs: FloatArray, sizes: IntArray) -> FloatArray:
    with np.errstate(invalid="ignore"):
        return np.logaddexp.reduceat(logs, build_offsets(sizes)[:-1], axis=1)
