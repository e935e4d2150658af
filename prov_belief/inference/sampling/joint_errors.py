"""A limit on what a *joint error* could add to the estimate of a particle filter.

A joint error, such as that of four of seven sources, may be in no particle though it reverses every
report below it. Its *cost* is its negative log-probability. Its *gain* is how much better those
reports would fit: as well as in their best stratum, or as if their inputs all said yes, or all no.
"""

import numpy as np

from prov_belief.graph.arrays import BoolArray, FloatArray, log
from prov_belief.graph.traversal import label_connected_components
from prov_belief.inference.dag import Dag
from prov_belief.inference.model import Rule

# Half of a layer outvotes the rest. The number of such halves lowers the cost by as much again.
_COST_FRACTION = 1 / 4
# The particles contain an error of a step that costs less than this, with those that it needs.
_MIN_RARE_COST = 5
# They also contain the few errors that decide a vote, if each costs less than this.
_MIN_DECISIVE_COST = 3


class JointErrorBound:
    """Analyzes each connected component of the variables that are ``is_random``.

    Args:
        parents: The random parents of each variable.
    """

    def __init__(
        self, dag: Dag, is_random: BoolArray, parents: list[list[int]], observed: list[int]
    ) -> None:
        self._parents, self._observed = parents, observed
        children = np.arange(len(dag)).repeat(dag.parent_counts)
        is_open = is_random[dag.parents]
        labels = label_connected_components(dag.parents[is_open], children[is_open], len(dag))
        distinct, self._components = np.unique(labels[observed], return_inverse=True)
        members = (is_random & np.isin(labels, distinct)).nonzero()[0]
        components, costs = distinct.searchsorted(labels[members]), self._compute_costs(dag)
        flows, quorums = self._compute_flows(dag)
        # If no variable carries over 1/m of the flow, every separating layer has m variables.
        self._min_costs = np.full(len(distinct), np.inf)
        np.minimum.at(self._min_costs, components, (costs / flows)[members])
        is_source = np.array([not inputs for inputs in parents], bool)
        self._sources: list[int] = members[is_source[members]].tolist()
        self._source_components = components[is_source[members]]
        is_candidate = is_source | ((costs * quorums > _MIN_RARE_COST) & (dag.child_counts > 0))
        self._costs: list[float] = np.where(is_candidate, costs, np.inf).tolist()
        fan_ins = np.ones(len(dag))
        np.maximum.at(fan_ins, dag.parents, dag.parent_counts[children])
        self._fan_ins: list[float] = np.where(costs > _MIN_DECISIVE_COST, fan_ins, 1).tolist()

    def compute_log_gains(
        self, deficits: FloatArray, reversal_gains: list[FloatArray], log_sizes: FloatArray,
        posteriors: FloatArray,
    ) -> FloatArray:  # fmt: skip
        """Return per stratum the log-weight, over the mean, of a particle with a joint error.

        The error reverses either a whole component, or the part below some of its variables.

        Args:
            deficits: As ``UnseenEventBound.compute_deficits`` returns them.
            reversal_gains: As ``UnseenEventBound.compute_reversal_gains`` returns them.
            log_sizes: By stratum, the largest cost of an event that its particles would contain.
            posteriors: The probability of each stratum.
        """
        totals = np.zeros((2, len(self._min_costs), 2, deficits.shape[1]))
        gains, costs = totals[:, :, 0], totals[:, :, 1]
        with np.errstate(invalid="ignore"):
            np.add.at(gains[0], self._components, deficits)
            costs[0] = self._min_costs[:, None]
            zeros = np.zeros_like(deficits)
            rows = np.stack([zeros, zeros, deficits, *reversal_gains], axis=1)
            np.add.at(totals[1], self._source_components, self._find_best_layers(rows, posteriors))
            gains[1] = np.minimum(gains[1], gains[0])
            gains[0] -= gains[0].min(axis=1, keepdims=True)
            gains -= (_COST_FRACTION * costs - log_sizes).clip(0)
        return np.asarray(gains.max(axis=(0, 1), initial=0, where=np.isfinite(gains)))

    def _find_best_layers(self, rows: FloatArray, posteriors: FloatArray) -> FloatArray:
        """Divide ``rows`` evenly among parents, and keep the gain of the best layer on the way.

        Args:
            rows: Shape (observed, r, strata): the gain and the cost of the best layer so far,
                the deficits, and the reversal gains.

        Returns:
            Each source's part in that gain and that cost, shape (sources, 2, strata).
        """
        shares = dict(zip(self._observed, rows, strict=True))
        results = dict.fromkeys(self._sources, np.zeros((2, rows.shape[2])))
        for variable, parents in reversed(list(enumerate(self._parents))):
            if (share := shares.pop(variable, None)) is None:
                continue
            cost = self._costs[variable]
            # Smaller gains are noise, which would add up over a large lineage.
            min_gain = cost * min(_COST_FRACTION, 1 / self._fan_ins[variable])
            if cost < np.inf and share[2].max() > min_gain:
                share = share.copy()
                gains = np.fmax(share[2] - share[2].min(), share[3:].max(axis=0, initial=0))
                gains[gains <= min_gain] = 0
                # Where opposed reports share some inputs, the other inputs decide a whole report.
                gains *= 1 + (self._fan_ins[variable] - 1) * posteriors * (2 * gains > cost)
                is_best = gains > share[0]
                share[0, is_best], share[1, is_best] = gains[is_best], cost
            if variable in results:
                results[variable] = share[:2]
            share = share / len(parents) if len(parents) > 1 else share
            for parent in parents:
                shares[parent] = shares[parent] + share if parent in shares else share
        return np.reshape(list(results.values()), (-1, 2, rows.shape[2]))

    def _compute_costs(self, dag: Dag) -> FloatArray:
        """Return the cost of an error at each variable, or anywhere in the chain that it ends."""
        _, users, inverse = np.unique(dag.table_starts, return_index=True, return_inverse=True)
        rates = np.array([dag.get_table(v).min(axis=1).max() for v in users])[inverse].tolist()
        for variable, parents in enumerate(self._parents):
            if len(parents) == 1:
                rates[variable] += rates[parents[0]]
        return -log(np.minimum(rates, 0.5))

    def _compute_flows(self, dag: Dag) -> tuple[FloatArray, FloatArray]:
        """Return two values for each variable.

        They are the fraction of its component's observations that it can reverse, and the most
        variables that must err with it to reverse one.
        """
        initial = np.zeros(len(dag))
        initial[self._observed] = 1 / np.bincount(self._components)[self._components]
        flows, quorums, rules = initial.tolist(), [1.0] * len(dag), dag.rules.tolist()
        for variable, parents in reversed(list(enumerate(self._parents))):
            is_vote = rules[variable] in (Rule.MAJORITY, Rule.AVERAGE)
            count = len(parents) if is_vote else 1
            quorum = min(
                len(dag), quorums[variable] * (count // 2 + 1 if is_vote else len(parents))
            )
            for parent in parents:
                flows[parent] += min(1, flows[variable]) / count
                quorums[parent] = max(quorums[parent], quorum)
        return np.clip(flows, 1e-9, 1), np.array(quorums)
