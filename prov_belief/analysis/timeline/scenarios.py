"""The beliefs in a period, from one scenario of the whole component for each cut-off."""

import numpy as np

from prov_belief.analysis.reweighting import iter_batches
from prov_belief.analysis.timeline.periods import Period
from prov_belief.analysis.timeline.series import BeliefSeries
from prov_belief.graph.arrays import group_by_label
from prov_belief.inference import Status, posteriors


def infer_scenarios(period: Period) -> BeliefSeries:
    """Return the beliefs in the claims of ``period.variable``."""
    tables, cutoffs, entities = period.tables, period.cutoffs, period.entities.array
    series = BeliefSeries.create_unsolved(len(cutoffs), len(period.variable.states))
    sizes = np.sort(tables.times.generated[entities]).searchsorted(cutoffs, "right") + 1
    # Each group on a quantity has arrays over all its cells.
    sizes *= 1 + max(v.state_count // 16 if v.number_line else 0 for v in period.variables)
    withdrawn = tables.withdrawn.select_members(entities)
    withdrawal_times = tables.times.withdrawn[withdrawn]
    withdrawal_counts = np.sort(withdrawal_times).searchsorted(cutoffs, "right")
    for indices in group_by_label(withdrawal_counts, np.arange(len(cutoffs))):
        compiler = period.create_compiler(withdrawn[withdrawal_times <= cutoffs[indices[0]]])
        for batch in iter_batches(indices, sizes[indices] + len(period.variables)):
            network = compiler.compile_network(period.build_scope(batch))
            variables, scope = network.claims.variables, network.scope
            targets = np.append(variables, network.probes.variables)
            result = posteriors(network.dag, targets, period.settings)
            has_failed = result.status[len(variables) :] > Status.SAMPLED
            has_failed = network.mark_failed_scenarios(has_failed)
            if network.quantities:
                readings = network.quantities.readings
                has_failed[scope.scenarios[readings.instances[readings.is_unsolved]]] = True
            series.assign_posteriors(batch, period.variable, network, result, ~has_failed)
    return series
