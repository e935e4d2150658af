"""The path from provenance to the learned ratings of quantities' sources, with their intervals."""

import math
from collections.abc import Iterator

import numpy as np

from prov_belief.graph.arrays import FloatArray, IntArray
from prov_belief.learning.estimates import (
    DECIMAL_PLACES,
    LearnedCell,
    LearnedProperty,
    LearnedRatings,
)
from prov_belief.learning.quantities.bias import Biases
from prov_belief.learning.quantities.fitting import RATE_PRIOR_CASES, QuantityFit
from prov_belief.learning.quantities.training import build_training_data
from prov_belief.network import NetworkCompiler, Scope
from prov_belief.network.assembly import assemble_network
from prov_belief.notes import Note
from prov_belief.provenance import ProvenanceTables, Role
from prov_belief.vocabulary import pb

_Z = 1.96
_MIN_OUTLIERS = 0.1
_MIN_CASES = 0.5
_SIGNIFICANT_DIGITS = 7


def learn_quantity_ratings(compiler: NetworkCompiler) -> LearnedRatings:
    """Learn what the data does not state about its quantities and their sources."""
    tables, claims = compiler.tables, compiler.tables.claims
    components = claims.component_indices[claims.is_quantity]
    components = np.intersect1d(components, claims.well_formed_components)
    structure = compiler.compile_structure(Scope.from_components(tables, components))
    # The fit needs only the readings, which a fragment has without being pooled.
    network = assemble_network(
        structure, compiler.domain, keep_copies=False, fold_mixtures=True, is_fragment=True
    )
    if network.quantities and len(network.quantities.readings.blocks):
        data, sources, biases = build_training_data(network, network.quantities)
        if len(data.sources):
            fit = QuantityFit(data)
            properties = [
                *_iter_class_properties(tables, fit),
                *_iter_source_properties(tables, fit, sources),
                *_iter_biases(sources, biases),
            ]
            return LearnedRatings(properties, [])
    message = (
        "Nothing was learned about the quantities, since none has two independent sources, or one "
        "and a verified value."
    )
    return LearnedRatings([], [Note("no-comparison", message)])


def _iter_class_properties(tables: ProvenanceTables, fit: QuantityFit) -> Iterator[LearnedProperty]:
    node, values, counts = tables.nodes.intern_term(pb("Quantity")), fit.parameters, fit.counts
    cells = {}
    if count := counts.noise_cases:
        name = "relativeNoise" if values.is_relative else "noise"
        cells[name] = _build_scale_cell(values.noise, values.noise_spread / math.sqrt(count), count)
        cells["noiseSpread"] = _build_scale_cell(values.noise_spread, (2 * count) ** -0.5, count)
    if counts.overestimate_cases >= RATE_PRIOR_CASES:
        columns = np.array([[values.overestimate_rate], [counts.overestimate_cases]])
        (cells["overestimateRate"],) = _build_rate_cells(columns[0], columns[1])
    for name, cell in cells.items():
        if node not in tables.graph.get_relation(pb(name)).subject_set:
            yield LearnedProperty(node, [node], "claims", name, [cell])


def _iter_source_properties(
    tables: ProvenanceTables, fit: QuantityFit, sources: IntArray
) -> Iterator[LearnedProperty]:
    """Yield the ratings of ``sources``, and those of ``pb:Source`` for any other."""
    values, counts, default = (
        fit.parameters,
        fit.counts,
        tables.ratings.default_classes[Role.SOURCE],
    )
    precisions = zip(values.precisions[:-1].tolist(), counts.precision_cases.tolist(), strict=False)
    # No record of n cases without an outlier proves a rate far below 1 / n.
    outlier_rates = np.maximum(
        values.outlier_rates, _MIN_OUTLIERS / (counts.outlier_cases + RATE_PRIOR_CASES)
    )
    cells = {
        "outlierRate": _build_rate_cells(outlier_rates, counts.outlier_cases),
        "exactRate": _build_rate_cells(values.exact_rates, counts.exact_cases),
        "relativePrecision": [
            _build_scale_cell(value, (2 * count + 2) ** -0.5, count) for value, count in precisions
        ],
    }
    for name, column in cells.items():
        for node, cell in zip((*sources.tolist(), default), column, strict=False):
            if node != default and cell.case_count >= _MIN_CASES:
                yield LearnedProperty(node, [node], "source", name, [cell])
            elif node == default and cell.case_count and not _is_stated(tables, default, name):
                yield LearnedProperty(node, [node], "class", name, [cell])


def _is_stated(tables: ProvenanceTables, node: int, name: str) -> bool:
    """Return whether ``node`` states ``pb:name``; an accuracy counts as an outlier rate."""
    names = (name, "sensitivity") if name == "outlierRate" else (name,)
    return any(tables.ratings.get_value(item, node) is not None for item in names)


def _iter_biases(sources: IntArray, biases: Biases) -> Iterator[LearnedProperty]:
    for index in biases.values.nonzero()[0].tolist():
        node, value, margin = int(sources[index]), biases.values[index], biases.margins[index]
        ends = map(_round_significant, (value, value - margin, value + margin))
        cell = LearnedCell._make((*ends, float(biases.counts[index]), ()))
        yield LearnedProperty(node, [node], "source", "meanError", [cell])


def _build_rate_cells(rates: FloatArray, counts: FloatArray) -> list[LearnedCell]:
    """Return ``rates`` with the central intervals of Beta distributions that have those means."""
    from scipy.special import betaincinv

    totals = counts + RATE_PRIOR_CASES
    ends = (betaincinv(rates * totals + 0.5, (1 - rates) * totals + 0.5, p) for p in (0.025, 0.975))
    limit = 10.0**-DECIMAL_PLACES
    rates = np.clip(rates, limit, 1 - limit)
    columns = rates, np.minimum(next(ends), rates), np.maximum(next(ends), rates), counts
    return list(map(LearnedCell, *np.round(columns, DECIMAL_PLACES).tolist(), strict=True))


def _build_scale_cell(value: float, log_error: float, count: float) -> LearnedCell:
    """Return ``value`` with a log-normal interval, given the standard error of its logarithm."""
    factor = math.exp(_Z * log_error)
    ends = map(_round_significant, (value, value / factor, value * factor))
    return LearnedCell._make((*ends, round(float(count), DECIMAL_PLACES), ()))


def _round_significant(value: float) -> float:
    return float(f"{value:.{_SIGNIFICANT_DIGITS}g}")
