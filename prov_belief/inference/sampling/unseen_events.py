"""Limits on what the configurations that a particle filter never drew could add to its estimate.

Forward sampling misses an explanation that is improbable before the evidence. The *deficit* of an
observation is the log of its largest possible factor over its mean factor: what such an explanation
could gain there.
"""

from collections import defaultdict

import numpy as np

from prov_belief.graph.arrays import FloatArray, log
from prov_belief.inference.sampling.joint_errors import JointErrorBound
from prov_belief.inference.sampling.particle_filter import ParticleFilter

# An event is rare if it is less likely than this, divided among the other states.
_RARE_PROBABILITY = 5e-4


class UnseenEventBound:
    """Analyzes the structure of the network of ``particle_filter``.

    Attributes:
        has_rare_events: Whether a single draw may be too rare to appear in the sample.
    """

    def __init__(self, particle_filter: ParticleFilter) -> None:
        dag, conditionals = particle_filter.dag, particle_filter.conditionals
        observed, all_parents = particle_filter.observed, particle_filter.buffer.parents
        is_random = dag.find_fixed_states() < 0
        is_random[list(particle_filter.cutset.states)] = False
        parents = [[p for p in inputs if is_random[p]] for inputs in all_parents]
        self.joint_errors = JointErrorBound(dag, is_random, parents, observed)
        self._is_variable = np.array([bool(parents[variable]) for variable in observed], bool)
        maxima = {v: conditionals[v].factors.max() for v in observed}
        maxima |= {v: item.max_factor for v, item in particle_filter.relabelings.items()}
        self._log_maxima = log(np.array(list(maxima.values())))
        # log P(evidence | all inputs say no), and given that all say yes; shape (2, observed, 1).
        extremes = np.reshape([conditionals[v].factors[[0, -1]] for v in observed], (-1, 2))
        self._log_extremes = log(extremes.T[..., None])
        self._is_reversible = self._is_variable & (dag.state_counts[observed] == 2)
        minima = {c: c.table.min(where=c.table > 0, initial=1) for c in set(conditionals)}
        self.has_rare_events = any(
            minima[c] * (c.gate.state_count - 1) < _RARE_PROBABILITY
            for c in {conditionals[variable] for variable in is_random.nonzero()[0].tolist()}
        )

        # An observation's deficit is divided among its inputs, and theirs, up to a shared variable.
        child_counts = dag.child_counts.tolist()
        shares: dict[int, list[tuple[int, float]]] = defaultdict(list)
        index_by_variable = {variable: index for index, variable in enumerate(observed)}
        self._shared_inputs: list[tuple[float, list[int], FloatArray]] = []
        for variable in reversed(range(len(dag))):
            received = shares.pop(variable, [])
            if received and (child_counts[variable] > 1 or not parents[variable]):
                by_state = defaultdict(list)
                for index, share in received:
                    state = np.argmax(conditionals[observed[index]].likelihood)
                    # Half of the inputs suffice to change a majority.
                    by_state[state].append((index, min(1, 2 * share)))
                cost = -np.log(minima[conditionals[variable]])
                for pairs in by_state.values():
                    indices, weights = zip(*pairs, strict=True)
                    self._shared_inputs.append((cost, list(indices), np.array(weights)))
                received = []
            if variable in index_by_variable:
                received.append((index_by_variable[variable], 1.0))
            for parent in parents[variable] if received else ():
                shares[parent] += [(i, share / len(all_parents[variable])) for i, share in received]

    def compute_deficits(self, log_predictions: FloatArray) -> FloatArray:
        """Return the deficit of each observation in each stratum, shape (observed, strata)."""
        deficits = np.zeros_like(log_predictions)
        rows = self._is_variable
        with np.errstate(invalid="ignore"):
            deficits[rows] = np.fmax(self._log_maxima[rows, None] - log_predictions[rows], 0)
        # An observation with no random input proves a stratum impossible, so no event is missing
        # there. It takes the largest deficits of the others, which changes no minimum or maximum.
        is_zero = log_predictions == -np.inf
        is_impossible = (is_zero & (is_zero.cumsum(axis=0) == 1))[~rows].any(axis=0)
        deficits[:, is_impossible] = deficits.max(1, keepdims=True, initial=0, where=~is_impossible)
        return deficits

    def compute_reversal_gains(self, log_predictions: FloatArray) -> list[FloatArray]:
        """Return the change of ``log_predictions`` if all inputs said no, and if all said yes.

        It is 0 where the inputs mostly say so already. Elsewhere the new value is that of the
        strata in which they do, if there are any. The list is empty if no observation is binary.
        """
        if not self._is_reversible.any():
            return []
        distances = abs(np.exp(log_predictions) - np.exp(self._log_extremes))
        is_measured = (log_predictions > -np.inf) & self._is_reversible[:, None]
        gains = []
        for is_nearer, ideal in zip(distances <= distances[::-1], self._log_extremes, strict=True):
            is_example = is_nearer & is_measured
            counts = is_example.sum(axis=1, keepdims=True)
            sums = log_predictions.sum(axis=1, keepdims=True, where=is_example)
            logs = np.where(counts, sums / counts.clip(1), ideal)
            zeros = np.zeros_like(log_predictions)
            gains.append(np.subtract(logs, log_predictions, zeros, where=is_measured & ~is_nearer))
        return gains

    def compute_log_gains(self, deficits: FloatArray) -> FloatArray:
        """Return per stratum the log-weight, over the mean, of a particle that is yet to be drawn.

        One rare event may explain every observation. Otherwise the sample holds each single event,
        and what it lacks is a coincidence that explains one observation.
        """
        gains = deficits.sum(axis=0) if self.has_rare_events else deficits.max(axis=0, initial=0)
        return np.asarray(gains)

    def compute_log_excess(self, deficits: FloatArray) -> FloatArray:
        """Return per stratum how much a joint change of many variables may gain over its cost.

        It is large where many unexplained observations agree, and share their inputs.
        """
        if not self._shared_inputs:
            return np.zeros(deficits.shape[1])
        costs = np.array([cost for cost, _, _ in self._shared_inputs])
        gains = np.array([weights @ deficits[rows] for _, rows, weights in self._shared_inputs])
        # The most profitable variables change first, until no deficit remains.
        order = (costs[:, None] - gains).argsort(axis=0)
        totals = np.take_along_axis(gains, order, axis=0).cumsum(axis=0).clip(max=deficits.sum(0))
        excess = (totals - costs[order].cumsum(axis=0)).max(axis=0, initial=0)
        # What the best stratum cannot explain either is noise, which no change removes.
        sums = deficits.sum(axis=0)
        with np.errstate(invalid="ignore"):
            return np.asarray(np.fmin(excess, sums - sums.min() + excess[sums.argmin()]))
