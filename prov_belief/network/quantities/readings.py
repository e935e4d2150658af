"""Rule: the lineage of a quantity's reports reduces to separate readings of it.

First-hand groups read a value, and steps pass it on or replace it at random. The groups that
unobserved lineage connects form a *block* with one reading. The block's statements give that
reading a posterior over the cells of the number line: its uniform part is the probability of an
outlier, and the rest is what the block states.
"""

from dataclasses import dataclass, replace

import numpy as np

from prov_belief.graph.arrays import BoolArray, FloatArray, IntArray, build_offsets
from prov_belief.graph.csr import Csr
from prov_belief.graph.keys import MISSING, build_mask, factorize, mark_run_starts
from prov_belief.graph.traversal import label_connected_components
from prov_belief.inference import Dag, Settings, Status, posteriors
from prov_belief.network.circuit import Circuit
from prov_belief.network.dag_builder import DagBuilder
from prov_belief.network.passes.half_life import compute_log_persistence
from prov_belief.network.passes.observation_times import ObservationTimes
from prov_belief.network.passes.observations import Observations
from prov_belief.network.passes.partial_independence import PartialIndependence
from prov_belief.network.quantities.model import (
    IntervalColumns,
    QuantityColumns,
    QuantityEvidence,
    ReadingColumns,
)
from prov_belief.network.scope import Scope
from prov_belief.network.sources import RatedGroups
from prov_belief.network.wiring import GroupWiring, map_distinct
from prov_belief.provenance import Rating
from prov_belief.provenance.number_lines import NumberLine
from prov_belief.provenance.ratings import CHANNEL_RATINGS

_MIN_PROBABILITY = 1e-12


@dataclass(frozen=True, eq=False)
class ReadingBlocks:
    """The b blocks on the quantities of a scope.

    Attributes:
        instances: The instance of each block, shape (b,) like the next two.
        groups: Its only group if that is first-hand and observed, else ``MISSING``.
        variables: For the other blocks, the variable of the reading.
        indices: For each result of ``rate_groups``, the block of each first-hand group on a
            quantity, or ``MISSING``.
    """

    instances: IntArray
    groups: IntArray
    variables: IntArray
    indices: list[IntArray]


def add_reading_variables(
    builder: DagBuilder,
    scope: Scope,
    wirings: list[GroupWiring],
    observations: Observations,
    partial: PartialIndependence | None,
) -> tuple[ReadingBlocks, list[GroupWiring]]:
    """Detach the first-hand groups from their quantities, whose evidence is pooled later.

    The arcs remain, with uniform tables, so that analyses find what a result depends on.
    """
    groups, is_quantity = wirings[0].groups, scope.claims.is_quantity[scope.variables]
    is_latent = ~observations.is_observed[groups.inputs.values]
    sources, targets = groups.inputs.values[is_latent], groups.inputs.row_indices[is_latent]
    if partial:
        sources = np.append(sources, len(groups) + partial.observer_indices)
        targets = np.append(targets, partial.groups)
    instances = np.concatenate([wiring.groups.instances for wiring in wirings])
    is_first_hand = np.concatenate([wiring.groups.input_counts == 0 for wiring in wirings])
    origins = (is_first_hand & is_quantity[instances]).nonzero()[0]
    labels = label_connected_components(sources, targets, len(instances))
    numbers, firsts = factorize(instances[origins], labels[origins])
    leaders, indices = origins[firsts], np.full(len(instances), MISSING)
    indices[origins] = numbers
    is_observed = np.pad(observations.is_observed, (0, len(instances) - len(groups)))[leaders]

    def intern_uniform_table(row_count: int, state_count: int) -> int:
        def build_slots() -> IntArray:
            (slot,) = builder.circuit.add_constants([1 / state_count])
            return np.full(row_count * state_count, slot)

        return builder.intern_table(("uniform", row_count, state_count), state_count, build_slots)

    counts, claims = (
        c[instances[leaders]] for c in (wirings[0].state_counts, wirings[0].perceived)
    )
    latent, variables = (~is_observed).nonzero()[0], np.full(len(leaders), MISSING)
    variables[latent] = builder.reserve_variables(len(latent))
    builder.define_variables(
        variables[latent],
        map_distinct(intern_uniform_table, counts[latent], counts[latent]),
        Csr(np.arange(len(latent) + 1), claims[latent]),
    )
    constant_tables = np.full(len(groups), MISSING)
    constant_tables[leaders[is_observed]] = map_distinct(
        lambda count: intern_uniform_table(count, 2), counts[is_observed]
    )
    blocks = ReadingBlocks(
        instances[leaders],
        np.where(is_observed, leaders, MISSING),
        variables,
        np.split(indices, [len(groups)])[: len(wirings)],
    )
    wirings = [
        replace(wiring, readings=np.append(variables, MISSING)[block_indices])
        for wiring, block_indices in zip(wirings, blocks.indices, strict=True)
    ]
    wirings[0] = replace(wirings[0], constant_tables=constant_tables)
    return blocks, wirings


@dataclass(frozen=True, eq=False)
class NetworkReadings:
    """The readings of the q quantities of a scope.

    Attributes:
        instances: The instance of each quantity.
        lines: Its number line.
        blocks: The block of each reading.
        is_unsolved: For each quantity, whether the network of one of its blocks has no solution.
    """

    instances: IntArray
    lines: list[NumberLine]
    evidence: QuantityEvidence
    blocks: IntArray
    is_unsolved: BoolArray


def collect_readings(
    scope: Scope,
    blocks: ReadingBlocks,
    rated: list[RatedGroups],
    observations: Observations,
    circuit: Circuit,
    dag: Dag,
    times: ObservationTimes | None,
    partial: PartialIndependence | None,
) -> NetworkReadings:
    """Return the readings of ``blocks``, whose variables are those of ``dag``."""
    instances = scope.claims.is_quantity[scope.variables].nonzero()[0]
    variables = [scope.claims.variables[index] for index in scope.variables[instances].tolist()]
    lines = [variable.number_line for variable in variables if variable.number_line]
    owners = instances.searchsorted(blocks.instances)
    sizes = scope.claims.state_counts[scope.variables[blocks.instances]]
    probabilities, is_solved = _infer_cells(blocks, sizes, rated[0], observations, circuit, dag)
    starts = build_offsets(sizes)[:-1]
    excess = probabilities - np.minimum.reduceat(probabilities, starts).repeat(sizes)
    excess[excess < _MIN_PROBABILITY] = 0
    reliabilities = np.minimum(np.add.reduceat(excess, starts), 1)

    ages = np.zeros(len(owners))
    if times:
        by_observer = np.zeros(len(blocks.indices[-1]))
        if partial and len(blocks.indices) > 1:
            by_observer[partial.observer_indices] = times.observer_ages[partial.groups]
        ages = _average_by_block(blocks.indices, [times.ages, by_observer], len(owners))
    half_lives = np.array([variable.half_life or np.inf for variable in variables])
    log_persistences = compute_log_persistence(ages, half_lives[owners])
    kept = np.lexsort((log_persistences, owners))
    kept = kept[reliabilities[kept] > 0]

    exact_rates, precisions, mean_errors, correlated = _read_ratings(blocks, rated)[:, kept]
    readings = ReadingColumns(
        owners[kept],
        reliabilities[kept],
        exact_rates,
        np.nan_to_num(precisions, nan=1),
        correlated > 0,
        log_persistences[kept],
        np.zeros(len(kept), np.bool_),
        np.ones(len(kept), np.int64),
    )
    cells = Csr(build_offsets(sizes), np.arange(len(excess))).take_rows(kept)
    intervals = _find_intervals(cells, excess[cells.values], lines, readings.quantities)
    readings, intervals = _center_omitted_values(readings, intervals, lines)
    intervals = intervals.shift_readings(np.nan_to_num(mean_errors))
    settings = np.array([line.settings for line in lines], np.float64).T
    evidence = QuantityEvidence(QuantityColumns(*settings), readings, intervals)
    is_unsolved = np.bincount(owners, ~is_solved, len(instances)) > 0
    return NetworkReadings(instances, lines, evidence, kept, is_unsolved)


def _center_omitted_values(
    readings: ReadingColumns, intervals: IntervalColumns, lines: list[NumberLine]
) -> tuple[ReadingColumns, IntervalColumns]:
    """Replace each value that its subsampled line omits by the midpoint of its gap."""
    rows = []
    for index, line in enumerate(lines):
        if line.is_subsampled:
            own = (readings.quantities[intervals.readings] == index).nonzero()[0]
            own = own[intervals.is_lower_open[own] & intervals.is_upper_open[own]]
            own = own[np.isfinite(intervals.uppers[own] - intervals.lowers[own])]
            ends = np.searchsorted(line.values, (intervals.lowers[own], intervals.uppers[own]))
            rows.append(own[ends[1] - ends[0] == 1])
    if not rows:
        return readings, intervals
    is_omitted = build_mask(np.concatenate(rows), len(intervals.readings))
    midpoints = (intervals.lowers + np.where(is_omitted, intervals.uppers, 0)) / 2
    has_omitted = build_mask(intervals.readings[is_omitted], len(readings.quantities))
    return replace(readings, is_omitted=has_omitted), replace(
        intervals,
        lowers=np.where(is_omitted, midpoints, intervals.lowers),
        uppers=np.where(is_omitted, midpoints, intervals.uppers),
        is_lower_open=intervals.is_lower_open & ~is_omitted,
        is_upper_open=intervals.is_upper_open & ~is_omitted,
    )


def _infer_cells(
    blocks: ReadingBlocks,
    sizes: IntArray,
    rated: RatedGroups,
    observations: Observations,
    circuit: Circuit,
    dag: Dag,
) -> tuple[FloatArray, BoolArray]:
    """Return the concatenated posteriors of the readings, and whether each block has one."""
    probabilities, is_solved = (1 / sizes).repeat(sizes), np.ones(len(sizes), np.bool_)
    is_direct = blocks.groups != MISSING
    groups, tables = blocks.groups[is_direct], rated.tables
    is_valid = ~tables.is_invalid[groups]
    channels = tables.channel_indices[tables.components.take_rows(groups).values]
    values = circuit.values
    kept_rates = np.array([values[c.slots[0]] - values[c.slots[1]] for c in tables.channels])
    rates = np.zeros(len(groups))
    rates[is_valid] = kept_rates[channels]
    rates, entries = rates.repeat(sizes[is_direct]), is_direct.repeat(sizes)
    statements = observations.gather_likelihoods(groups)
    probabilities[entries] = rates * statements + (1 - rates) * probabilities[entries]
    if not is_direct.all():
        result = posteriors(dag, blocks.variables[~is_direct], Settings())
        is_solved[~is_direct] = result.status <= Status.SAMPLED
        is_inferred = is_solved[~is_direct].repeat(sizes[~is_direct])
        probabilities[~entries] = np.exp(np.where(is_inferred, result.log_probabilities, 0))
    return probabilities, is_solved


def _read_ratings(blocks: ReadingBlocks, rated: list[RatedGroups]) -> FloatArray:
    """Return the exact rate, precision, mean error and correlation of each block; shape (4, b)."""

    def list_values(rating: Rating) -> list[float]:
        names = "exactRate", "relativePrecision", "meanError"
        is_rated = any(name in rating.origins for name in CHANNEL_RATINGS)
        is_correlated = (
            "outlierRate" in rating.origins or "correlated" in rating.flags or not is_rated
        )
        return [*(rating.means.get(name, np.nan) for name in names), is_correlated]

    indices, values = [], []
    for item, block_indices in zip(rated, blocks.indices, strict=True):
        column = item.candidates.ratings
        distinct = np.array(list(map(list_values, column.distinct))).reshape(-1, 4)
        indices.append(block_indices[item.candidates.groups])
        values.append(distinct[column.indices])
    return np.array(
        [
            _average_by_block(indices, [rows[:, field] for rows in values], len(blocks.instances))
            for field in range(4)
        ]
    )


def _average_by_block(
    block_indices: list[IntArray], values: list[FloatArray | IntArray], block_count: int
) -> FloatArray:
    """Return the mean of each block's ``values`` that are not NaN, or else NaN."""
    indices, merged = np.concatenate(block_indices), np.concatenate(values[: len(block_indices)])
    is_used = (indices != MISSING) & ~np.isnan(merged)
    counts = np.bincount(indices[is_used], minlength=block_count)
    totals = np.bincount(indices[is_used], merged[is_used], block_count)
    return np.where(counts, totals / np.maximum(counts, 1), np.nan)


def _find_intervals(
    cells: Csr, weights: FloatArray, lines: list[NumberLine], quantities: IntArray
) -> IntervalColumns:
    """Return the runs of equal positive ``weights``; ``cells`` has one row for each reading."""
    readings = cells.row_indices
    is_start = mark_run_starts(readings)
    is_start[1:] |= ~np.isclose(weights[1:], weights[:-1], rtol=1e-6, atol=0)
    starts = is_start.nonzero()[0]
    ends = np.append(starts[1:], len(weights))[: len(starts)] - 1
    is_positive = weights[starts] > 0
    starts, ends = starts[is_positive], ends[is_positive]
    owners = readings[starts]
    first_cells, last_cells = starts - cells.offsets[owners], ends - cells.offsets[owners]
    edges = np.array([edge for line in lines for edge in (-np.inf, *line.values, np.inf)])
    offsets = build_offsets(np.array([len(line.values) + 2 for line in lines]))[quantities[owners]]
    return IntervalColumns(
        owners,
        edges[offsets + (first_cells + 1) // 2],
        edges[offsets + last_cells // 2 + 1],
        first_cells % 2 == 0,
        last_cells % 2 == 0,
        weights[starts],
    )
