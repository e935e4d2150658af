"""The variables that a sampler enumerates: a claim, its causes, and the latent variables below it.

Sources read only a few of them, the *boundary*. A joint state of the boundary is a *stratum*. Only
P(evidence | stratum) is sampled, and the rest is summed exactly, so a rare claim loses no accuracy.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from prov_belief.graph.arrays import BoolArray, FloatArray, IntArray, log, logsumexp
from prov_belief.graph.keys import build_mask, factorize
from prov_belief.inference.dag import Dag
from prov_belief.inference.sampling.conditionals import Conditional, States

_MAX_JOINT_STATES = 2**21
_MAX_STRATA = 2**16
# Without a latent variable to justify them, more strata would only divide the samples.
_MAX_ANCESTOR_STRATA = 2**10


@dataclass(frozen=True, eq=False)
class Cutset:
    """The j possible joint states of some variables, which include their own parents.

    Attributes:
        states: The states of each of those variables, shape (j,).
        log_priors: log P(joint state, the evidence on these variables), shape (j,).
        strata: The stratum of each joint state, shape (j,).
        representatives: One joint state of each stratum.
    """

    states: dict[int, States]
    log_priors: FloatArray
    strata: IntArray
    representatives: IntArray

    @classmethod
    def from_anchor(cls, dag: Dag, conditionals: list[Conditional], anchor: int) -> Self:
        """Enumerate ``anchor`` with its ancestors and latent variables, as far as they fit."""
        ancestors = dag.find_ancestors(np.array([anchor]))
        if np.log2(dag.state_counts[ancestors]).sum() > np.log2(_MAX_ANCESTOR_STRATA):
            ancestors = ancestors[dag.parent_counts[ancestors] == 0]
            ancestors = ancestors[ancestors == anchor] if anchor in ancestors else ancestors[:1]
        for variables in (_add_latent_variables(dag, ancestors), ancestors):
            cutset = cls._enumerate_states(dag, conditionals, variables)
            if cutset and cutset.stratum_count <= _MAX_STRATA:
                return cutset
        return cls({}, np.zeros(1), np.zeros(1, np.int64), np.zeros(1, np.int64))

    @classmethod
    def _enumerate_states(
        cls, dag: Dag, conditionals: list[Conditional], variables: IntArray
    ) -> Self | None:
        states: dict[int, States] = {}
        logs, parents = np.zeros(1), dag.list_parents()
        for variable in variables.tolist():
            conditional, count = conditionals[variable], int(dag.state_counts[variable])
            if len(logs) * count > _MAX_JOINT_STATES:
                return None
            own = np.tile(np.arange(count, dtype=conditional.state_type), len(logs))
            inputs = [states[parent].repeat(count) for parent in parents[variable]]
            probabilities = conditional.compute_probabilities(inputs, own)
            kept = probabilities.nonzero()[0]
            states = {other: column[kept // count] for other, column in states.items()}
            states[variable], logs = own[kept], logs[kept // count] + log(probabilities[kept])
            if conditional.likelihood is not None:
                logs += log(conditional.likelihood)[states[variable]]
        kept = (logs > -np.inf).nonzero()[0]
        if not len(kept):
            return None
        states = {variable: column[kept] for variable, column in states.items()}
        is_read = _mark_boundary(dag, variables)
        columns = [column.astype(np.int64) for v, column in states.items() if is_read[v]]
        return cls(states, logs[kept], *factorize(np.zeros(len(kept), np.int64), *columns))

    @property
    def stratum_count(self) -> int:
        return len(self.representatives)

    @cached_property
    def stratum_log_priors(self) -> FloatArray:
        return sum_logs_by_label(self.log_priors, self.strata, self.stratum_count)

    def sum_joint_states(
        self, variable: int, state_count: int, logs: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Marginalize the log-weights ``logs`` of the joint states.

        Returns:
            The log-weight of each state of ``variable``; and P(stratum | that state), shape
            (``state_count``, strata).
        """
        states = self.states[variable].astype(np.int64)
        totals = sum_logs_by_label(logs, states, state_count)
        fractions = np.exp(logs - np.nan_to_num(totals)[states])
        keys = states * self.stratum_count + self.strata
        sums = np.bincount(keys, fractions, state_count * self.stratum_count)
        return totals, np.asarray(sums.reshape(state_count, -1), float)

    def condition_on_strata(self, variable: int, state_count: int) -> FloatArray:
        """Return P(``variable`` | stratum), shape (``state_count``, strata)."""
        logs = self.log_priors - self.stratum_log_priors[self.strata]
        totals, fractions = self.sum_joint_states(variable, state_count, logs)
        return np.asarray(fractions * np.exp(totals)[:, None])

    def compute_log_masses(self, variable: int, state_count: int, logs: FloatArray) -> FloatArray:
        """Return log P(``variable``, evidence) in each island, shape (islands, ``state_count``).

        Args:
            logs: log P(the other evidence | stratum), shape (islands, strata).
        """
        pooled = logsumexp(logs, axis=0)
        totals, fractions = self.sum_joint_states(
            variable, state_count, self.log_priors + pooled[self.strata]
        )
        # Both factors are fractions of their sums, so they underflow only where negligible.
        return log(np.exp(logs - np.nan_to_num(pooled)) @ fractions.T) + totals


def sum_logs_by_label(logs: FloatArray, labels: IntArray | States, count: int) -> FloatArray:
    """Return the logsumexp of ``logs`` for each of ``count`` labels."""
    maxima = np.full(count, np.finfo(float).min)
    np.maximum.at(maxima, labels, logs)
    sums = np.bincount(labels, np.exp(logs - maxima[labels]), count)
    return log(np.asarray(sums, float)) + maxima


def _mark_boundary(dag: Dag, variables: IntArray) -> BoolArray:
    is_outside = ~build_mask(variables, len(dag))
    return build_mask(dag.parents[is_outside.repeat(dag.parent_counts)], len(dag))


def _add_latent_variables(dag: Dag, variables: IntArray) -> IntArray:
    """Add each shared child that has more states than its one parent, or has no sibling."""
    is_member, child_counts = build_mask(variables, len(dag)), dag.child_counts
    candidates = ((dag.parent_counts == 1) & (child_counts > 1)).nonzero()[0]
    parents = dag.parents[dag.parent_offsets[candidates]]
    is_latent = dag.state_counts[candidates] > dag.state_counts[parents]
    is_latent |= child_counts[parents] == 1
    for variable, parent in zip(candidates[is_latent], parents[is_latent], strict=True):
        is_member[variable] |= is_member[parent]
    return is_member.nonzero()[0]
