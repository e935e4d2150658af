"""The posterior of a quantity on a dense grid, summed over the times when it may have changed."""

from dataclasses import dataclass
from itertools import pairwise, product
from math import inf, pi, prod

import numpy as np
from scipy.stats import norm
from scipy.stats import t as student


@dataclass
class Reading:
    lower: float
    upper: float
    reliability: float
    exact_rate: float
    precision: float = 1.0
    age: float = 0.0  # In half-lives.


def compute_posterior(readings, noise, shared_error=None):
    """Return ascending points and their masses. Each stated value is a point of its own.

    ``shared_error`` maps a value to the fraction of its mass that moves, and the deviation near it.
    """
    width = 5 * noise
    anchors = np.unique([end for r in readings for end in (r.lower, r.upper) if abs(end) < inf])
    tail = np.geomspace(1, 5000, 2000)[1:] * 20 * noise
    core = np.linspace(anchors[0] - 20 * noise, anchors[-1] + 20 * noise, 4001)
    edges = np.concatenate(((anchors[0] - tail)[::-1], core, anchors[-1] + tail))
    grid = (edges[1:] + edges[:-1]) / 2 + 1e-7
    distances = abs(grid[:, None] - anchors).min(axis=1)
    density = 1 / (width * (1 + (pi * distances / width) ** 2))
    for r in readings:
        if 0 < r.upper - r.lower < inf:
            is_inside = (grid > r.lower) & (grid < r.upper)
            density = np.maximum(density, is_inside / max(r.upper - r.lower, width))
    # A value has three terms: with its exact readings, less the same without them.
    points = np.concatenate((grid, anchors, anchors))
    prior = np.concatenate((density * np.diff(edges), np.repeat((1 / 5, -1 / 5), len(anchors))))
    allows_exact = np.repeat((False, True, False), (len(grid), len(anchors), len(anchors)))
    prior /= prior.sum()

    def compute_likelihood(r):
        deviation = noise / r.precision
        if r.lower == r.upper:
            exact = 5 * allows_exact * (points == r.lower)
            near = width * norm.pdf(r.lower, points, deviation)
        else:
            chance = min((r.upper - r.lower) / width, 0.5)
            exact = ((points >= r.lower) & (points <= r.upper)) / chance
            near = (
                norm.cdf(r.upper, points, deviation) - norm.cdf(r.lower, points, deviation)
            ) / chance
        return (
            1 - r.reliability + r.reliability * (r.exact_rate * exact + (1 - r.exact_rate) * near)
        )

    likelihoods = [(r.age, compute_likelihood(r)) for r in readings]
    ages = sorted({0.0, *(r.age for r in readings)})
    masses = np.zeros(len(points))
    for pattern in product((False, True), repeat=len(ages) - 1):
        kept = [2 ** (later - earlier) for later, earlier in pairwise(ages)]
        weight = prod(
            1 - p if is_redrawn else p for p, is_redrawn in zip(kept, pattern, strict=True)
        )
        starts = [
            0.0,
            *(age for age, is_redrawn in zip(ages[1:], pattern, strict=True) if is_redrawn),
        ]
        current, *earlier = (
            prior * prod(row for age, row in likelihoods if start <= age < stop)
            for start, stop in pairwise([*starts, inf])
        )
        masses += weight * current * prod(epoch.sum() for epoch in earlier)
    continuous, with_exact, without_exact = np.split(
        masses / masses.sum(), [len(grid), -len(anchors)]
    )
    on_values = with_exact + without_exact
    if shared_error:
        fractions, deviations = np.transpose(list(map(shared_error, anchors)))
        moved = on_values * fractions
        is_core, on_values = distances < 4 * noise, on_values - moved
        sources = np.append(grid[is_core], anchors), np.append(continuous[is_core], moved)
        deviations = deviations[abs(sources[0][:, None] - anchors).argmin(axis=1)]
        kernels = np.exp(-0.5 * ((grid[:, None] - sources[0]) / deviations) ** 2)
        kernels *= np.diff(edges)[:, None]
        continuous = continuous * ~is_core + kernels @ (sources[1] / kernels.sum(axis=0))
    points = np.append(grid, anchors)
    return np.sort(points), np.append(continuous, on_values)[points.argsort()]


def estimate_unrated_errors(values):
    """Return the noise, exact rate and shared error of unrated ``values``; their count is odd."""
    distinct, magnitude = set(values), np.median([abs(value) for value in values if value])
    noise = estimate_noise(distinct, 0.9, magnitude)
    repeats = 0.9 * (len(values) - len(distinct))
    near = sum(
        0.81 * np.exp(-0.5 * (min(abs(x - y) for y in distinct - {x}) / (2 * noise)) ** 2)
        for x in distinct
    )
    exact_rate = 0.95 * (2 + repeats) / (2 + repeats + near)
    fraction = min(1.5 * (0.95 - exact_rate) + 0.1 / (1 + repeats), 0.5)
    deviation = max(0.6 * noise, 1.2 * np.median(abs(values - np.median(values))))
    at_zero = 0.5, max(deviation, 1.25 * magnitude)
    return noise, exact_rate, lambda value: (fraction, deviation) if value else at_zero


def estimate_exact_rates(values, reliabilities, noise):
    """Return the exact rate of each reading; the ``values`` are distinct."""
    pairs = list(zip(values, reliabilities, strict=True))
    near = sum(
        r * max(s * np.exp(-0.5 * ((x - y) / (2 * noise)) ** 2) for y, s in pairs if y != x)
        for x, r in pairs
    )
    inexact_odds = (2 + near) / (0.95 * 2) - 1
    mean = 1 - np.average(reliabilities, weights=reliabilities)
    return [1 / (1 + inexact_odds * (1 - r) / mean) for r in reliabilities]


def estimate_noise(values, reliability, magnitude):
    """Return the noise of readings with the distinct ``values``, under a name with no scale."""
    is_year = 1500 <= magnitude <= 2100 and len(values) > 1 and any(v % 50 for v in values)
    prior = 2 if is_year and not any(value % 1 for value in values) else 0.1 * magnitude
    logs = np.linspace(-20, 9, 3000)
    deviations = 2**0.5 * prior * np.exp(logs)
    near_odds = reliability / 2 / (1 - reliability)
    likelihood = sum(
        prod(
            1 + near_odds * 2 * magnitude * norm.pdf(other, center, deviations)
            for other in values
            if other != center
        )
        for center in values
    )
    weights = likelihood * student.pdf(logs / 1.5, 4)
    return prior * np.exp(weights @ logs / weights.sum())
