"""The values that divide a quantity's number line: all, or a subsample if they are too many."""

import math
from collections import Counter
from collections.abc import Mapping

import numpy as np

from prov_belief.graph.arrays import FloatArray, IntArray
from prov_belief.graph.index_set import IndexSet
from prov_belief.provenance.graph_index import GraphIndex
from prov_belief.provenance.number_lines import Bounds, NumberLine
from prov_belief.provenance.ratings import Ratings, Role
from prov_belief.vocabulary import pb

MAX_QUANTITY_VALUES = 1000
"""More distinct values are subsampled, since the cost is their number times that of the reports."""
_MIN_SAMPLED_VALUES, _MAX_SAMPLED_VALUES, _SAMPLED_PAIRS = 32, 500, 1_000_000
_MAX_MIXTURE_VALUES = 80
"""The limit if a report is partly first-hand, since its table is cubic in the number of values."""
_SUPPORTED_FRACTION = 0.25
_UNRATED_OUTLIER_RATE, _MIN_OUTLIER_RATE = 0.1, 1e-9


def build_number_line(
    graph: GraphIndex, ratings: Ratings, quantity: int, bounds: Mapping[int, Bounds | None]
) -> NumberLine:
    """Return the line of the ends of ``bounds``, which are those of the claims and estimates.

    A subsample has evenly ranked values, the best supported ones, and those that results need.
    """
    ends = {end for item in bounds.values() if item for end in item[:2] if math.isfinite(end)}
    line = NumberLine(tuple(sorted(ends)) or (0.0,))
    if len(ends) <= _MAX_MIXTURE_VALUES:
        return line
    nodes = np.fromiter(bounds, np.int64)
    relations = (graph.get_relation(pb(name)).inverse for name in ("asserts", "estimates"))
    pairs = [relation.join(nodes) for relation in relations]
    stated, reports = (
        nodes[np.concatenate([p[0] for p in pairs])],
        np.concatenate([p[1] for p in pairs]),
    )
    has_mixtures = _has_partly_first_hand(ratings, reports)
    if len(ends) <= MAX_QUANTITY_VALUES and not has_mixtures:
        return line
    required = IndexSet(
        IndexSet(stated).drop_members(nodes),
        graph.get_relation(pb("verified")).subjects,
        graph.get_relation(pb("causedBy")).objects,
    )
    kept, reported, supports = set[float](), [], Counter[float]()
    for node in required.select_members(nodes).tolist():
        kept.update(_list_ends(bounds[node]))
    weights = _compute_report_weights(ratings, reports)
    for node, weight in zip(stated.tolist(), weights.tolist(), strict=True):
        for end in _list_ends(bounds[node]):
            reported.append(end)
            supports[end] += weight
    if reported:
        limit = _MAX_MIXTURE_VALUES if has_mixtures else _MAX_SAMPLED_VALUES
        count = np.clip(_SAMPLED_PAIRS // len(bounds), _MIN_SAMPLED_VALUES, limit)
        # The sample is the same from either end, so that negating the values negates the result.
        ranks = np.linspace(0, (len(reported) - 1) // 2, count // 2).astype(np.int64)
        kept.update(np.sort(reported)[np.append(ranks, -1 - ranks)].tolist())
        best = supports.most_common(int(_SUPPORTED_FRACTION * count))
        kept.update(value for value, support in best if support > best[-1][1] + 1e-9)
    if is_subsampled := len(kept) < len(ends):
        message = (
            f"{graph.nodes.format_node(quantity)} has {len(ends):,} distinct values. All count for "
            f"its estimate, but only {len(kept):,} get a belief of their own."
        )
        graph.add_note("subsampled-quantity", message, [quantity])
    return NumberLine(tuple(sorted(kept)), is_subsampled=is_subsampled)


def _list_ends(bounds: Bounds | None) -> list[float]:
    return [end for end in bounds[:2] if math.isfinite(end)] if bounds else []


def _has_partly_first_hand(ratings: Ratings, reports: IntArray) -> bool:
    if not ratings.has_property("firstHand"):
        return False
    column = ratings.get_column(reports, Role.PROCESS)
    return any(0 < (rating.first_hand or 0) < 1 for rating in column.distinct)


def _compute_report_weights(ratings: Ratings, reports: IntArray) -> FloatArray:
    """Return -log(outlier rate) for each of ``reports``, as if it were first-hand."""
    column = ratings.get_column(reports, Role.SOURCE)
    rates = [
        means.get("outlierRate", 1 - means.get("sensitivity", 1 - _UNRATED_OUTLIER_RATE))
        for means in (rating.means for rating in column.distinct)
    ]
    weights: FloatArray = -np.log(np.maximum(rates, _MIN_OUTLIER_RATE))[column.indices]
    return weights
