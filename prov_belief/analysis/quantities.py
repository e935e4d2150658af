"""What the analyses need beyond the network where a claim is about a quantity."""

import numpy as np

from prov_belief.analysis.estimates import round_significant
from prov_belief.analysis.results import Named, QuantityDelta
from prov_belief.assessment import Assessment
from prov_belief.assessment.quantities import summarize_quantities
from prov_belief.graph.arrays import BoolArray, FloatArray, IntArray
from prov_belief.graph.keys import MISSING, build_index_map, build_mask
from prov_belief.inference import Network, Settings, Status, Table, posteriors
from prov_belief.network import CompiledNetwork
from prov_belief.provenance import ClaimVariable
from prov_belief.provenance.statements import Distribution


def find_stated_value(
    variable: ClaimVariable, distribution: Distribution
) -> tuple[int, float] | None:
    """Return the node of the value or range that ``distribution`` is about, and its probability."""
    line, probabilities = variable.number_line, np.array(distribution)
    assert line
    weight = 1 - len(probabilities) * probabilities.min()
    for extreme, sign in ((probabilities.max(), 1), (probabilities.min(), -1)):
        indices = (probabilities == extreme).nonzero()[0].tolist()
        cells = range(indices[0], indices[-1] + 1)
        is_value = len(cells) == 1 and cells.start % 2
        nodes = (node for node, state in variable.states.items() if state == cells.start)
        node = next(nodes) if is_value else line.range_nodes.get(cells)
        if node is not None and len(cells) == len(indices):
            # The probability of a range, and that of a denial, count from even odds.
            return node, round_significant(
                weight if is_value and sign > 0 else (1 + sign * weight) / 2
            )
    return None


def infer_medians(network: CompiledNetwork, quantity: int, settings: Settings) -> FloatArray:
    """Return the median of the node ``quantity`` in each scenario of ``network``, or NaN."""
    result = posteriors(network.dag, network.claims.variables, settings)
    count = network.scope.instance_count
    estimates = summarize_quantities(
        network, result, np.ones(count, np.bool_), np.zeros(count, np.int64)
    )
    is_solved = (
        result.status[network.scope.claims.variable_nodes[network.scope.variables] == quantity]
        <= Status.SAMPLED
    )
    return np.where(is_solved, estimates.medians[estimates.nodes == quantity], np.nan)


def rank_isolated_reports(network: CompiledNetwork, reports: IntArray) -> IntArray:
    """Return the rank by influence of each of ``reports`` that is a whole reading, or ``MISSING``.

    Such a report is its group's only member, and no input. Interchangeable ones share a rank.
    """
    from prov_belief.network.quantities.batches import iter_batches
    from prov_belief.network.quantities.noise import estimate_noise
    from prov_belief.network.quantities.posterior import QuantityPosterior

    assert network.quantities
    blocks, readings = network.quantities.blocks, network.quantities.readings
    evidence, members = readings.evidence, network.groups.members
    influences = np.zeros(len(readings.blocks))
    for batch in iter_batches(evidence, np.zeros(len(evidence), np.int64)):
        model = QuantityPosterior(batch, estimate_noise(batch))
        influences[batch.reading_indices] = model.compute_influences()
    starts = evidence.intervals.readings.searchsorted(np.arange(len(influences)))
    keys = -influences.round(10), evidence.intervals.lowers[starts], evidence.readings.quantities
    ranks = np.unique(np.column_stack(keys), axis=0, return_inverse=True)[1]

    rows = build_index_map(readings.blocks, len(blocks.groups))
    is_direct = (blocks.groups != MISSING) & (rows != MISSING)
    rank_by_group = np.full(len(network.groups), MISSING)
    rank_by_group[blocks.groups[is_direct]] = ranks[rows[is_direct]]
    is_isolated = np.bincount(members.groups)[members.groups] == 1
    is_isolated &= np.bincount(members.entities)[members.entities] == 1
    is_isolated &= ~network.structure.tables.lineage.graph.is_input[members.entities]
    rank_by_entity = np.full(len(network.structure.tables.nodes), MISSING)
    rank_by_entity[members.entities[is_isolated]] = rank_by_group[members.groups[is_isolated]]
    return rank_by_entity[reports]


def attach_readings(network: CompiledNetwork, extended: Network) -> BoolArray:
    """Make the readings that are not pooled yet depend on their quantities in ``extended``.

    Returns:
        For each variable, whether it depends on a pooled reading, so that it cannot be valued.
    """
    if not (quantities := network.quantities):
        return np.zeros(len(network.dag), np.bool_)
    blocks, readings = quantities.blocks, quantities.readings
    is_pooled, is_latent = (
        build_mask(readings.blocks, len(blocks.variables)),
        blocks.variables != MISSING,
    )
    for index, instance in enumerate(readings.instances.tolist()):
        if len(
            variables := blocks.variables[is_latent & ~is_pooled & (blocks.instances == instance)]
        ):
            table = Table(quantities.build_reading_table(index))
            for variable in variables.tolist():
                extended.tables[variable] = table
    return network.dag.mark_descendants(blocks.variables[is_latent & is_pooled])


def compare_quantities(before: Assessment, after: Assessment) -> tuple[QuantityDelta, ...]:
    """Return the quantities whose median or interval differs between ``before`` and ``after``."""
    old, new = ({row.quantity: row for row in result.quantities} for result in (before, after))
    deltas = []
    for identifier, row in (old | new).items():
        pair = old.get(identifier), new.get(identifier)
        first, second = ((r.median, r.lower, r.upper, r.text) if r else (None,) * 4 for r in pair)
        if first[:3] != second[:3]:
            deltas.append(
                QuantityDelta(
                    Named(identifier, row.label), first[0], second[0], first[3], second[3]
                )
            )
    return tuple(deltas)
