"""The lowest and highest belief when every prior and rating varies in its plausible range."""

import math
from collections.abc import Iterable, Mapping
from functools import partial

import numpy as np

from prov_belief.analysis.corners import ParameterSpace, Point, Values
from prov_belief.analysis.parameters import Assignment, ScalarParameter
from prov_belief.analysis.value_scenarios import ValueScenarios
from prov_belief.assessment.beliefs import Belief

_MAX_ROUNDS, _MAX_RESTARTS = 12, 4
_MIN_GAIN, _MIN_RELATIVE_STEP = 1e-9, 1e-12
# The fraction of a question's prior that moves to one answer, to measure its derivative.
_EXACT_PRIOR_STEP, _SAMPLED_PRIOR_STEP = 1e-4, 0.1


def find_extreme_beliefs(scenarios: ValueScenarios, factor: float) -> tuple[Belief, Belief]:
    """Return the lowest and highest belief that is found, if odds may be off by ``factor``."""
    search = partial(_CoordinateSearch, ParameterSpace(scenarios, factor))
    return search(-1).find_extreme(), search(1).find_extreme()


class _CoordinateSearch:
    """Searches ``space`` for the highest (``sign`` 1) or lowest (-1) belief."""

    def __init__(self, space: ParameterSpace, sign: int) -> None:
        self._space, self._sign = space, sign

    def find_extreme(self) -> Belief:
        """Search from the values in the data, and again with single ratings reversed.

        A rating below 0.5 reverses the effect of others, so each side has a local extreme.
        """
        space = self._space
        gains = self._compute_gains(space.origin)
        best = self._search_from(space.origin, gains)
        if space.extreme_corners:
            return best.belief
        ranges = {p: r[:2] for p, r in space.options.items() if r[0] < 0.5 < r[1]}
        ranked = (p for p, _ in sorted(gains, key=lambda a: -gains[a]) if p in ranges)
        reversible = [p for p in dict.fromkeys(ranked) if p.term not in ("prior", "trust")]
        restart_count = min(_MAX_RESTARTS, space.count_searches()) if reversible else 0
        for parameter in reversible[:restart_count]:
            low, high = ranges[parameter]
            opposite = high if best.values.get(parameter, parameter.value) < 0.5 else low
            if start := space.assemble_point({parameter: opposite}):
                point = self._search_from(start, self._compute_gains(start), parameter)
                best = max(best, point, key=self._get_score)
        return best.belief

    def _search_from(
        self, point: Point, gains: dict[Assignment, float], pinned: ScalarParameter | None = None
    ) -> Point:
        """Apply the best step of every coordinate at once, or else of one, until there is none.

        Args:
            gains: The result of ``_compute_gains`` at ``point``.
            pinned: A parameter that keeps its value in the first round.
        """
        needs_joint_trials = True
        for _ in range(_MAX_ROUNDS):
            gains = {a: gain for a, gain in gains.items() if a[0] is not pinned}
            improving = sorted((a for a in gains if gains[a] > _MIN_GAIN), key=lambda a: -gains[a])
            steps = dict(reversed(improving)) | self._find_prior_steps(point)
            is_certain = math.isinf(score := self._get_score(point))
            trials = [steps] if steps else []
            if needs_joint_trials:
                trials += self._list_joint_trials(gains, steps, is_certain=is_certain)
            # A belief of 0 or 1 hides the effect of most parameters until the next round.
            needs_joint_trials = is_certain and not self._space.extreme_corners
            best = self._select_best(point, (point.values | trial for trial in trials))
            # The gain of the best single step is known, which usually saves assembling it.
            if improving and len(steps) > 1:
                is_dominated = score + gains[improving[0]] < self._get_score(best) + _MIN_GAIN
                best = self._select_best(
                    best, [] if is_dominated else [point.values | dict(improving[:1])]
                )
            if best is point:
                break
            gain, point, pinned = abs(best.belief.belief - point.belief.belief), best, None
            if gain < 2 * (point.belief.error or 0):  # Another round would follow the noise.
                break
            gains = self._compute_gains(point)
        return point

    def _get_score(self, point: Point) -> float:
        return self._sign * point.belief.log_odds

    def _select_best(self, best: Point, trials: Iterable[Values]) -> Point:
        """Return the most extreme of ``trials``, or ``best`` if none improves on it."""
        for point in filter(None, map(self._space.assemble_point, trials)):
            if self._get_score(point) > self._get_score(best) + _MIN_GAIN:
                best = point
        return best

    def _compute_gains(self, point: Point) -> dict[Assignment, float]:
        """Return the change in the score from each other option of each scalar parameter."""
        trials = [
            (parameter, counterpart, value)
            for parameter, counterpart in point.map_parameters(self._space.options).items()
            for value in self._space.options[parameter]
            if not math.isclose(value, counterpart.value, rel_tol=_MIN_RELATIVE_STEP)
        ]
        estimates = point.scenarios.compute_beliefs([trial[1:] for trial in trials])
        log_odds, others = point.scenarios.target.reference_log_odds, estimates.log_odds.tolist()
        return {
            (parameter, value): self._sign * (other - log_odds)
            for (parameter, _, value), other in zip(trials, others, strict=True)
        }

    def _find_prior_steps(self, point: Point) -> Values:
        """Return the priors of each question's answers that are best by their derivatives.

        The belief is a ratio of linear functions of them, so repeating this reaches its extreme.
        """
        step = _EXACT_PRIOR_STEP if point.belief.error is None else _SAMPLED_PRIOR_STEP
        steps: Values = {}
        for coordinate in self._space.questions:
            answers = point.map_parameters(coordinate.parameters).values()
            if len(answers) < len(coordinate.parameters):
                continue
            scenarios = [[(a, a.value + step * (1 - a.value))] for a in answers]
            scenarios.append([(a, a.value - step * a.value) for a in answers])
            scores = self._sign * point.scenarios.compute_joint_beliefs(scenarios).log_odds
            corner = coordinate.build_corner((-scores).argsort(kind="stable").tolist())
            if not np.allclose(list(corner.values()), [a.value for a in answers], _MIN_GAIN, 0):
                steps |= corner
        return steps

    def _list_joint_trials(
        self, gains: Mapping[Assignment, float], steps: Values, *, is_certain: bool
    ) -> list[Values]:
        """Return values for the parameters that change the belief only jointly.

        Examples are the inputs of a wide majority, and the members of a group that has the rating
        of its weakest one. So those with no ``gains`` are tried all low and all high.

        Args:
            steps: The values that improve the belief by themselves.
            is_certain: Whether the belief is 0 or 1, for which one rating of 0 or 1 can suffice.
        """
        options = self._space.options
        if corners := self._space.extreme_corners:
            return [steps | corners[self._sign > 0]]
        if is_certain:
            return [{p: options[p][p.value == 0] for p in options if p.value in (0, 1)}]
        trials = []
        for end in range(2):
            ends = ((parameter, values[end]) for parameter, values in options.items())
            neutral = [a for a in ends if abs(gains.get(a, math.inf)) <= _MIN_GAIN]
            if len(neutral) > 1:
                trials.append(dict(neutral) | steps)
        return trials
