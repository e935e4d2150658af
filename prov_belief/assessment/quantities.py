"""The median and the 95% interval of each quantity."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from prov_belief.graph.arrays import BoolArray, FloatArray, IntArray, concatenate_ranges
from prov_belief.graph.keys import NO_INDICES
from prov_belief.inference import Posteriors
from prov_belief.network import CompiledNetwork
from prov_belief.provenance import ProvenanceTables

_SIGNIFICANT_DIGITS = 10
_MAX_SHOWN_DIGITS = 15


class QuantityEstimates(NamedTuple):
    """One row for each quantity that has results. A value is NaN if no report locates it."""

    nodes: IntArray
    medians: FloatArray
    lowers: FloatArray
    uppers: FloatArray
    source_counts: IntArray


@dataclass(frozen=True, slots=True)
class QuantityResult:
    """The results of one quantity. They are None without evidence, or after a validation error.

    Attributes:
        quantity: Its IRI.
        label: Its label, or else its shortest name.
        median: The median of its posterior.
        lower: The 2.5% quantile; ``upper`` is the 97.5% one.
        sources: How many independent first-hand sources bear on it.
        text: The three numbers, rounded for display, such as "17 (15 to 19)".
    """

    quantity: str
    label: str
    median: float | None = None
    lower: float | None = None
    upper: float | None = None
    sources: int | None = None
    text: str | None = None


def summarize_quantities(
    network: CompiledNetwork, result: Posteriors, is_answered: BoolArray, source_counts: IntArray
) -> QuantityEstimates:
    """Return the estimates of the answered instances, whose posteriors begin ``result``."""
    if not (quantities := network.quantities):
        return QuantityEstimates(NO_INDICES, np.empty(0), np.empty(0), np.empty(0), NO_INDICES)
    instances, scope = quantities.readings.instances, network.scope
    entries = concatenate_ranges(result.offsets[instances], np.diff(quantities.offsets))
    probabilities = np.nan_to_num(np.exp(result.log_probabilities[entries]))
    quantiles = quantities.compute_quantiles(probabilities)
    # The quantiles that are no reported value lose their floating-point noise.
    for row in quantiles:
        row[:] = [
            value if value in line.values else float(f"{value:.{_count_digits(value, width)}g}")
            for value, width, line in zip(
                row.tolist(),
                np.ptp(quantiles, axis=0).tolist(),
                quantities.readings.lines,
                strict=True,
            )
        ]
    is_kept = is_answered[instances]
    instances = instances[is_kept]
    nodes = scope.claims.variable_nodes[scope.variables[instances]]
    return QuantityEstimates(nodes, *quantiles[:, is_kept], source_counts[instances])  # type: ignore[call-arg]


def _count_digits(value: float, width: float) -> int:
    """Return the significant digits of ``value`` that resolve an interval of ``width`` finely."""
    extra = math.ceil(math.log10(abs(value) / width)) if abs(value) > width > 0 else 0
    return min(_SIGNIFICANT_DIGITS + extra, 17)


def build_quantity_results(
    tables: ProvenanceTables, estimates: QuantityEstimates, nodes: IntArray
) -> list[QuantityResult]:
    """Return the results of the quantities ``nodes``."""
    rows = dict(
        zip(
            estimates.nodes.tolist(),
            zip(*(c.tolist() for c in estimates[1:]), strict=True),
            strict=True,
        )
    )
    identifiers, labels = (
        tables.nodes.get_identifiers(nodes.tolist()),
        tables.nodes.list_labels(nodes),
    )
    results = []
    for node, identifier, label in zip(nodes.tolist(), identifiers, labels, strict=True):
        median, lower, upper, source_count = rows.get(node, (math.nan, 0, 0, None))
        if math.isnan(median):
            results.append(QuantityResult(identifier, label, sources=source_count))
            continue
        line = tables.claims.by_node[node].number_line
        text = format_estimate(median, lower, upper, line.values if line else ())
        results.append(QuantityResult(identifier, label, median, lower, upper, source_count, text))
    return results


def format_estimate(median: float, lower: float, upper: float, values: tuple[float, ...]) -> str:
    """Return a text such as "17 (15 to 19)".

    It has no more decimals than the reported ``values``, unless the interval would then vanish.
    A median that is one of them is not rounded.
    """
    places = median_places = max(map(_count_decimals, values), default=0)
    if upper > lower:
        # In a skewed interval, the nearer bound must stay distinct from the median.
        distance = min(gap for gap in (median - lower, upper - median) if gap > 0)
        needed = 1 - math.floor(math.log10(min(2 * distance, upper - lower)))
        if round(lower, places) == round(upper, places):
            places = max(places, 1 - math.floor(math.log10(upper - lower)))
        places = median_places = min(places, needed)
        if median in values:
            places, median_places = max(places, 0), _count_decimals(median)
    # Rounding must not move a bound past the median.
    center = round(median, median_places)
    numbers = center, min(round(lower, places), center), max(round(upper, places), center)
    return "{} ({} to {})".format(*(f"{n + 0.0:.{_MAX_SHOWN_DIGITS}g}" for n in numbers))


@lru_cache(maxsize=4096)
def _count_decimals(value: float) -> int:
    mantissa, _, exponent = repr(value).removesuffix(".0").partition("e")
    return max(len(mantissa.partition(".")[2]) - int(exponent or 0), 0)
