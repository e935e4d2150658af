"""Ranks priors and ratings by how far a plausible change moves a belief."""

import math

import numpy as np

from prov_belief.analysis.estimates import compute_probabilities, get_max_error, round_significant
from prov_belief.analysis.flips import find_flips
from prov_belief.analysis.results import Influence
from prov_belief.analysis.value_scenarios import ValueScenarios
from prov_belief.graph.arrays import FloatArray

DEFAULT_THRESHOLD = 0.5
DEFAULT_FACTOR = 2.0

# No factor on the odds moves a probability of 0 or 1.
_STEP_FROM_CERTAINTY = 0.05
_MIN_LOG_SWING = 1e-10
_SWING_DECIMAL_PLACES = 12


def compute_plausible_range(value: float, factor: float) -> tuple[float, float]:
    """Return the probabilities whose odds are those of ``value`` divided and times ``factor``."""
    if value in (0, 1):
        return (1 - _STEP_FROM_CERTAINTY, 1.0) if value else (0.0, _STEP_FROM_CERTAINTY)
    low, high = (value * scale / (value * scale + 1 - value) for scale in (1 / factor, factor))
    return low, high


def find_influences(
    scenarios: ValueScenarios, threshold: float, factor: float
) -> tuple[Influence, ...]:
    """Return each parameter that can move the belief, by descending swing."""
    target, parameters = scenarios.target, list(scenarios.parameters.users)
    ranges = [compute_plausible_range(parameter.value, factor) for parameter in parameters]
    estimates = scenarios.compute_beliefs(
        [(p, value) for p, values in zip(parameters, ranges, strict=True) for value in values]
    )
    at_bounds = estimates.log_odds.reshape(-1, 2)
    log_odds = np.column_stack((at_bounds, np.full(len(parameters), target.reference_log_odds)))
    points = [
        list(zip(*pair, strict=True)) for pair in zip(ranges, at_bounds.tolist(), strict=True)
    ]
    flips = find_flips(scenarios, parameters, points, threshold)
    swings, log_swings = (
        _compute_spreads(compute_probabilities(log_odds)),
        _compute_spreads(log_odds),
    )
    beliefs, errors = estimates.list_beliefs(), estimates.errors.tolist()
    ranked = sorted(range(len(parameters)), key=lambda i: (-swings[i], -log_swings[i], i))
    return tuple(
        Influence(
            target.context.get_named(parameters[i].node),
            parameters[i].term,
            round_significant(parameters[i].value),
            parameters[i].is_assumed,
            low=round_significant(ranges[i][0]),
            high=round_significant(ranges[i][1]),
            belief_at_low=beliefs[2 * i],
            belief_at_high=beliefs[2 * i + 1],
            swing=swings[i],
            flips_at=flips[i],
            error=get_max_error(*errors[2 * i : 2 * i + 2]),
        )
        for i in ranked
        if log_swings[i] > _MIN_LOG_SWING or flips[i] is not None
    )


def _compute_spreads(rows: FloatArray) -> list[float]:
    """Return the maximum minus the minimum of each row, ignoring NaN."""
    with np.errstate(invalid="ignore"):
        spreads = np.fmax.reduce(rows, axis=1) - np.fmin.reduce(rows, axis=1)
    return [0.0 if math.isnan(s) else round(s, _SWING_DECIMAL_PLACES) for s in spreads.tolist()]
