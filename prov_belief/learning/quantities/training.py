"""From a compiled network to the readings that are learned from, each with its source."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from prov_belief.graph.arrays import BoolArray, FloatArray, IntArray
from prov_belief.graph.keys import MISSING, build_mask, factorize
from prov_belief.graph.relation import Relation
from prov_belief.learning.quantities.bias import Biases, estimate_biases
from prov_belief.learning.quantities.fitting import TrainingData
from prov_belief.network import CompiledNetwork
from prov_belief.network.cpts import DEFAULT_ACCURACY
from prov_belief.network.quantities.model import (
    IntervalColumns,
    QuantityEvidence,
    ReadingColumns,
)
from prov_belief.network.quantities.pooling import PooledQuantities
from prov_belief.provenance import Rating
from prov_belief.provenance.ratings import CHANNEL_RATINGS
from prov_belief.terms import is_iri
from prov_belief.vocabulary import rdf

# Under a half-life, two readings are compared only if their log-persistences are about this close.
_PERIOD = 0.1
_RATING_GROUPS = (
    ("outlierRate", *CHANNEL_RATINGS),
    ("exactRate",),
    ("relativePrecision",),
    ("meanError",),
)


class _ReadingOwners(NamedTuple):
    """One element for each reading.

    Attributes:
        producers: The node that produced all its first-hand entities, or ``MISSING``.
        base_rates: 1 less the outlier rate that those have now.
        is_stated: For each of ``_RATING_GROUPS``, whether they or their producer state it.
    """

    producers: IntArray
    base_rates: FloatArray
    is_stated: BoolArray


def build_training_data(
    network: CompiledNetwork, quantities: PooledQuantities
) -> tuple[TrainingData, IntArray, Biases]:
    """Return the readings less their sources' biases, the node of each source, and those biases."""
    readings = quantities.readings
    owners, evidence = _find_owners(network, quantities), readings.evidence
    is_valid = ~(network.mark_suppressed()[readings.instances] | readings.is_unsolved)
    truths = _read_verified_values(network, quantities)
    nodes = np.unique(owners.producers[owners.producers != MISSING])
    sources = np.where(
        owners.producers == MISSING, len(nodes), nodes.searchsorted(owners.producers)
    )

    # A case is a quantity in one period. Its verified value is that of the latest period.
    periods = (-evidence.readings.log_persistences / _PERIOD).astype(np.int64)
    cases, firsts = factorize(evidence.readings.quantities, periods)
    originals = evidence.readings.quantities[firsts]
    truths = np.where(periods[firsts] == 0, truths[originals], np.nan)
    is_kept = is_valid[originals] & (np.bincount(cases) + ~np.isnan(truths) > 1)
    rows = is_kept[cases].nonzero()[0]
    cases, truths = (is_kept.cumsum() - 1)[cases[rows]], truths[is_kept]

    intervals = evidence.intervals.take_readings(rows)
    sources, is_stated = sources[rows], owners.is_stated[:, rows]
    points = intervals.take_rows(intervals.is_point)
    bias_owners = np.where(is_stated[3], len(nodes), sources)
    biases = estimate_biases(
        points.lowers, cases[points.readings], bias_owners[points.readings], truths, len(nodes)
    )
    intervals = intervals.shift_readings(np.append(biases.values, 0)[bias_owners])
    kept = evidence.readings.take_rows(rows)
    kept = replace(
        kept,
        quantities=cases,
        exact_rates=np.where(is_stated[1], kept.exact_rates, np.nan),
        log_persistences=np.zeros(len(rows)),
    )
    path_rates = np.minimum(kept.reliabilities / np.maximum(owners.base_rates[rows], 1e-12), 1)
    data = TrainingData(
        QuantityEvidence(evidence.quantities.take_rows(originals[is_kept]), kept, intervals),
        len(nodes),
        sources,
        np.where(is_stated[0], np.nan, path_rates),
        is_stated[2],
        np.zeros(len(rows), np.bool_),
    )
    return _add_verified_readings(data, truths), nodes, biases


def _find_owners(network: CompiledNetwork, quantities: PooledQuantities) -> _ReadingOwners:
    tables, candidates = network.structure.tables, network.candidates
    blocks = quantities.blocks.indices[0][candidates.groups]
    rows = (blocks != MISSING).nonzero()[0]
    blocks, entities = blocks[rows], network.groups.members.entities[candidates.members[rows]]
    by_entity = tables.relations.attribution.fill_missing(tables.lineage.producing_agents)
    # A source with no producer, such as one that facts cite, has a record if it gives several.
    recurring = tables.lineage.sources.select_members(
        (np.bincount(tables.statements.entities) > 1).nonzero()[0]
    )
    by_entity = by_entity.fill_missing(Relation.from_columns(recurring, recurring))
    indices, agents = by_entity.join(entities)
    producers = np.full(len(rows), MISSING)
    producers[indices] = np.where(np.bincount(indices)[indices] == 1, agents, MISSING)
    blank = [node for node in np.unique(agents).tolist() if not is_iri(tables.nodes.terms[node])]
    producers[np.isin(producers, blank)] = MISSING

    def list_origins(rating: Rating, names: tuple[str, ...]) -> set[int]:
        return {node for name in names for node in rating.origins.get(name, ())}

    numbers, firsts = factorize(candidates.ratings.indices[rows], producers - MISSING)
    ratings = [
        candidates.ratings.distinct[i] for i in candidates.ratings.indices[rows[firsts]].tolist()
    ]
    # A value that comes from a class is a starting point, which the producer's own will override.
    classes = {
        *tables.ratings.default_classes.values(),
        *tables.graph.get_relation(rdf("type")).objects.tolist(),
    }
    classes.update(tables.graph.subclasses)
    by_kind = np.array(
        [
            [bool(list_origins(rating, names) - classes) for names in _RATING_GROUPS[:-1]]
            + ["meanError" in rating.origins]
            for rating in ratings
        ],
        np.bool_,
    ).reshape(-1, len(_RATING_GROUPS))

    count, selected = len(quantities.blocks.instances), quantities.readings.blocks
    block_producers, base_rates = np.full(count, MISSING), np.full(count, np.inf)
    block_producers[blocks] = producers
    block_producers[blocks[block_producers[blocks] != producers]] = MISSING
    np.minimum.at(base_rates, blocks, np.array(list(map(_get_base_rate, ratings)))[numbers])
    is_stated = np.array([build_mask(blocks[column], count) for column in by_kind[numbers].T])
    # The observer of a partly first-hand step keeps its ratings.
    is_stated[:, np.isinf(base_rates)] = True
    return _ReadingOwners(block_producers[selected], base_rates[selected], is_stated[:, selected])


def _get_base_rate(rating: Rating) -> float:
    if "outlierRate" in rating.means:
        return 1 - rating.means["outlierRate"]
    return sum(rating.means.get(name, DEFAULT_ACCURACY) for name in CHANNEL_RATINGS) / 2


def _read_verified_values(network: CompiledNetwork, quantities: PooledQuantities) -> FloatArray:
    """Return the verified value of each quantity, or NaN."""
    scope, readings = network.scope, quantities.readings
    values = np.full(len(readings.lines), np.nan)
    variables = scope.variables[readings.instances]
    for index in scope.claims.is_settled[variables].nonzero()[0].tolist():
        state = scope.claims.variables[variables[index]].verified_state
        values[index] = readings.lines[index].get_value(state or 0)
    return values


def _add_verified_readings(data: TrainingData, truths: FloatArray) -> TrainingData:
    """Give each quantity with one of ``truths`` an exact reading of it, and sort the readings."""
    cases = (~np.isnan(truths)).nonzero()[0]
    evidence, ones, unset = data.evidence, np.ones(len(cases)), np.zeros(len(cases), np.bool_)
    added = ReadingColumns(cases, ones, ones, ones, unset, 0 * ones, unset, np.ones_like(cases))
    values, numbers = truths[cases], len(data.sources) + np.arange(len(cases))
    readings = ReadingColumns.concatenate_rows((evidence.readings, added))
    points = IntervalColumns(numbers, values, values, unset, unset, ones)
    intervals = IntervalColumns.concatenate_rows((evidence.intervals, points))
    order = readings.quantities.argsort(kind="stable")
    return TrainingData(
        QuantityEvidence(
            evidence.quantities, readings.take_rows(order), intervals.take_readings(order)
        ),
        data.source_count,
        np.append(data.sources, np.full(len(cases), data.source_count))[order],
        np.append(data.path_rates, np.nan * ones)[order],
        np.append(data.has_precision, ~unset)[order],
        np.append(data.is_verified, ~unset)[order],
    )
