"""Derivatives of one network under changing tables, as EM needs them: exact, or else sampled."""

from typing import TYPE_CHECKING

import numpy as np

from prov_belief.graph.arrays import FloatArray, IntArray, concatenate_ranges, group_by_label, log
from prov_belief.inference.dag import Dag
from prov_belief.inference.exact.differentiation import create_unsolved_derivatives
from prov_belief.inference.exact.solver import derivatives
from prov_belief.inference.model import Derivatives, Settings, Status

if TYPE_CHECKING:
    from prov_belief.inference.sampling.counts import CountSampler


class Differentiator:
    """Differentiates networks that all have one structure, so a wide component is planned once."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._samplers: list[tuple[IntArray, CountSampler]] = []

    def compute_derivatives(self, dag: Dag) -> Derivatives:
        """Return ``derivatives(dag)``, with the components over the budget ``SAMPLED``.

        A sampled derivative is that of the entries that the sample holds, and 0 for the others.
        """
        if self._samplers:
            result = self._differentiate_unsampled(dag)
        else:
            result = derivatives(dag, self._settings)
            if (is_unsolved := result.status == Status.OVER_BUDGET).any():
                from prov_belief.inference.sampling.counts import CountSampler

                labels = dag.label_components()
                groups = group_by_label(labels, np.isin(labels, labels[is_unsolved]).nonzero()[0])
                self._samplers = [(g, CountSampler(dag.extract_subnetwork(g))) for g in groups]
        for variables, sampler in self._samplers:
            if not (counts := sampler.estimate_counts(dag.extract_subnetwork(variables))):
                continue
            result.status[variables], result.log_evidence[variables] = (
                Status.SAMPLED,
                counts.log_evidence,
            )
            for index, variable in enumerate(variables.tolist()):
                likelihood = dag.get_likelihood(variable)
                result.get_log_table_gradient(variable).flat = _divide_logs(
                    counts.tables[index], dag.get_table(variable).ravel()
                )
                result.get_log_likelihood_gradient(variable)[:] = _divide_logs(
                    counts.states[index], 1.0 if likelihood is None else likelihood
                )
        return result

    def _differentiate_unsampled(self, dag: Dag) -> Derivatives:
        sampled = np.concatenate([variables for variables, _ in self._samplers])
        kept = np.delete(np.arange(len(dag)), sampled)
        result, part = (
            create_unsolved_derivatives(dag),
            derivatives(dag.extract_subnetwork(kept), self._settings),
        )
        result.status[kept], result.log_evidence[kept] = part.status, part.log_evidence
        tables = concatenate_ranges(result.table_offsets[kept], dag.table_sizes[kept])
        states = concatenate_ranges(result.state_offsets[kept], dag.state_counts[kept])
        result.log_table_gradients[tables] = part.log_table_gradients
        result.log_likelihood_gradients[states] = part.log_likelihood_gradients
        return result


def _divide_logs(counts: FloatArray, entries: FloatArray | float) -> FloatArray:
    return log(counts / np.maximum(entries, 1e-300))
