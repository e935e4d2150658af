"""The value of a parameter at which a belief crosses a threshold.

Under a parameter that enters one table, the belief is a ratio of two linear functions, which three
points determine. Otherwise that interpolation is an estimate, with bisection as a safeguard.
"""

import math
from collections.abc import Generator, Sequence
from itertools import pairwise

from prov_belief.analysis.estimates import round_significant
from prov_belief.analysis.parameters import ScalarParameter
from prov_belief.analysis.value_scenarios import SAMPLED_EXTREMES, ValueScenarios

type Point = tuple[float, float]
"""A value, and the log-odds of the belief at it."""

type _Search[Result] = Generator[Sequence[float], list[tuple[float, float]], Result]
"""Yields values to evaluate, and receives the log-odds and the error at each."""

type _RootSearch = _Search[float | None]

_MIN_VALUE = 1e-9
# A sampled search skips an interior value this near to one that is already evaluated.
_MIN_SAMPLED_GAP = 0.1
_VALUE_TOLERANCE = 1e-10
_LOG_ODDS_TOLERANCE = 1e-9
_MAX_ITERATIONS = 60
_MAX_LOG_ODDS = 700.0
# Under a parameter that enters several tables, the belief need not be monotonic.
_INTERIOR_VALUES = (0.25, 0.5, 0.75)


def find_flips(
    scenarios: ValueScenarios,
    parameters: Sequence[ScalarParameter],
    points: Sequence[Sequence[Point]],
    threshold: float,
) -> list[float | None]:
    """Return the nearest crossing for each of ``parameters``. All searches share their batches.

    Args:
        points: For each parameter, those that are already evaluated.
    """
    level, log_odds = math.log(threshold / (1 - threshold)), scenarios.target.belief.log_odds
    states = [_CrossingSearch(scenarios, parameter, level) for parameter in parameters]
    searches = [
        state.find_nearest(log_odds, evaluated)
        for state, evaluated in zip(states, points, strict=True)
    ]
    requests = dict(enumerate(map(next, searches)))
    flips: list[float | None] = [None] * len(parameters)
    while requests:
        pairs = [(index, value) for index, values in requests.items() for value in values]
        estimates = scenarios.compute_beliefs(
            [(parameters[index], value) for index, value in pairs],
            threshold,
            [states[index].is_refining for index, _ in pairs],
        )
        results = zip(estimates.log_odds.tolist(), estimates.errors.tolist(), strict=True)
        for index, values in list(requests.items()):
            try:
                requests[index] = searches[index].send([next(results) for _ in values])
            except StopIteration as stop:
                del requests[index]
                flips[index] = None if stop.value is None else round_significant(stop.value)
    return flips


class _CrossingSearch:
    """Searches the values of ``parameter`` for one at which the log-odds cross ``level``.

    The log-odds of its points are relative to ``level``.

    Attributes:
        is_refining: Whether the value that it last yielded is an estimate of a root.
    """

    def __init__(self, scenarios: ValueScenarios, parameter: ScalarParameter, level: float) -> None:
        self._scenarios, self._parameter, self._level = scenarios, parameter, level
        self._points: list[Point] = []
        self._undecided: list[Point] = []
        self.is_refining = False

    def find_nearest(self, log_odds: float, evaluated: Sequence[Point]) -> _RootSearch:
        """Search from the current value, whose belief has ``log_odds``."""
        scenarios, parameter, value = self._scenarios, self._parameter, self._parameter.value
        is_sampled = scenarios.target.belief.error is not None and parameter.term != "prior"
        low, high = SAMPLED_EXTREMES if is_sampled else (_MIN_VALUE, 1 - _MIN_VALUE)
        near, far = (high, low) if value > 0.5 else (low, high)
        self._points = [(x, y - self._level) for x, y in evaluated]
        stages = [[near, far]]
        if parameter not in scenarios.linear_parameters:
            # A sampled or extreme value is costly, so the far ones wait until they are needed.
            interior = sorted(_INTERIOR_VALUES, key=lambda x: abs(x - near))
            if is_sampled:
                interior = [
                    x for x in interior if all(abs(x - y) > _MIN_SAMPLED_GAP for y, _ in evaluated)
                ]
            count = 1 + sum((x - value) * (near - value) >= 0 for x in interior)
            count = count if is_sampled else len(interior)
            stages = [[*interior[:count], near], *([x] for x in (*interior[count:], far))]
        for values in stages:
            yield from self._probe_values(values)
            root = yield from self._search_points((value, log_odds - self._level))
            outermost = min(values, key=lambda x: abs(x - far))
            if root is not None and abs(root - value) <= abs(outermost - value):
                break
        return root

    def _probe_values(self, values: Sequence[float]) -> _Search[None]:
        self.is_refining = False
        results = yield values
        for value, (log_odds, error) in zip(values, results, strict=True):
            if not (error and _is_within_error(log_odds, error, self._level)):
                self._points.append((value, log_odds - self._level))
            elif value in _INTERIOR_VALUES:
                self._undecided.append((value, 0.0))

    def _search_points(self, start: Point) -> _RootSearch:
        """Refine the sign changes among the points, and return the root nearest to ``start``."""
        # Sampled beliefs within their error of the threshold have no side, and count as one point.
        points = self._points + sorted(self._undecided)[len(self._undecided) // 2 :][:1]
        points = sorted((x, y) for x, y in points if x != start[0] and not math.isnan(y))
        below, above = [p for p in points[::-1] if p < start], [p for p in points if p > start]
        sides = [[start, *below], [start, *above]]
        if abs(start[1]) <= _LOG_ODDS_TOLERANCE:
            # A belief that only touches the threshold, or stays on it, does not cross it there.
            sides = [[p for p in side if abs(p[1]) > _LOG_ODDS_TOLERANCE] for side in sides]
            if all(sides) and (sides[0][0][1] > 0) != (sides[1][0][1] > 0):
                return start[0]
        brackets = [bracket for side in sides if side and (bracket := _find_bracket(side))]
        best, distance = None, math.inf
        for near, far in sorted(brackets, key=lambda bracket: abs(bracket[0][0] - start[0])):
            if abs(near[0] - start[0]) < distance:
                third = next(p for p in (start, *points) if p[0] not in (near[0], far[0]))
                root = yield from self._refine_bracket(near, far, third)
                if root is not None and abs(root - start[0]) < distance:
                    best, distance = root, abs(root - start[0])
        return best

    def _refine_bracket(self, near: Point, far: Point, third: Point) -> _RootSearch:
        """Search for the root between ``near`` and ``far``; ``third`` aids the interpolation."""
        if abs(near[1]) <= _LOG_ODDS_TOLERANCE:
            return near[0]
        level, recent, self.is_refining = self._level, [third, near, far], True
        # Interpolation converges slowly to a jump, so both sides of each are evaluated first.
        jump: list[float] = []
        is_continuous = False
        for iteration in range(_MAX_ITERATIONS):
            low, high = sorted((near[0], far[0]))
            if not (jump or is_continuous):
                jump += self._scenarios.parameters.find_discontinuity(
                    self._parameter, near[0], far[0]
                )
                is_continuous = not jump
            estimate = jump.pop(0) if jump else _interpolate_root(*recent[-3:])
            is_slow = iteration % 3 == 2 and abs(recent[-1][1]) > abs(recent[-3][1]) / 4
            if (is_slow and is_continuous) or not low < estimate < high:
                estimate = (low + high) / 2
            ((log_odds, error),) = yield (estimate,)
            if math.isnan(log_odds):
                return None
            point = estimate, log_odds - level
            if abs(point[1]) <= _LOG_ODDS_TOLERANCE or _is_within_error(log_odds, error, level):
                break
            near, far = (point, far) if (point[1] > 0) == (near[1] > 0) else (near, point)
            if abs(far[0] - near[0]) < _VALUE_TOLERANCE:
                break
            jump = jump if point is near else []
            recent.append(point)
        return estimate


def _find_bracket(points: Sequence[Point]) -> tuple[Point, Point] | None:
    """Return the first two consecutive ``points`` between which the sign changes."""
    sign = math.copysign(1, points[0][1])
    return next(((a, b) for a, b in pairwise(points) if b[1] * sign < -_LOG_ODDS_TOLERANCE), None)


def _is_within_error(log_odds: float, error: float, level: float) -> bool:
    """Return whether a belief is less than ``error`` from the one with the log-odds ``level``."""
    return abs(math.tanh(log_odds / 2) - math.tanh(level / 2)) < 2 * error


def _interpolate_root(*points: Point) -> float:
    """Return the root of odds that are a ratio of linear functions through three ``points``."""
    if any(abs(y) > _MAX_LOG_ODDS for _, y in points):
        return math.nan
    (x0, f0), (x1, f1), (x2, f2) = ((x, math.tanh(y / 2)) for x, y in points)
    numerator = f2 * (f0 - f1) * (x2 - x0) * (x2 - x1)
    denominator = f0 * (f2 - f1) * (x2 - x0) - f1 * (f2 - f0) * (x2 - x1)
    return x2 - numerator / denominator if denominator else math.nan
