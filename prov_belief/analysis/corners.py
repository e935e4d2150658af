"""The values that priors and ratings can take together, each within its plausible range."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import permutations, product
from math import fsum, inf, isnan, prod
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from prov_belief.analysis.influences import compute_plausible_range
from prov_belief.analysis.parameters import ScalarParameter
from prov_belief.analysis.value_scenarios import ValueScenarios
from prov_belief.assessment.beliefs import Belief
from prov_belief.inference.exact.solver import build_folded_plan
from prov_belief.inference.query import Goal, InferenceQuery

type Values = dict[ScalarParameter, float]

_MAX_PERMUTED_STATES, _MAX_ENUMERATED_COORDINATES = 5, 12
# This many corners are evaluated at any cost, if there are no others.
_MIN_CORNERS = 16
# A unit of work is about that of inference on one variable. The limit is under a second.
_MAX_WORK, _ASSEMBLY_WORK, _WORK_PER_PARAMETER = 2**16, 2**10, 2**6
_ENTRIES_PER_WORK, _MULTIPLICATIONS_PER_WORK = 16, 2**10
# A smaller prior of the states that are no answers is rounding error.
_MIN_REMAINDER = 1e-12


class Coordinate:
    """One distribution: a rating, the prior of a claim, or the priors of a question's answers.

    Attributes:
        parameters: The probabilities of all its states but one, which takes the remainder.
        ranges: The plausible range of each of them, and last that of the remainder.
    """

    def __init__(self, parameters: Sequence[ScalarParameter], factor: float) -> None:
        self.parameters = list(parameters)
        values = [parameter.value for parameter in parameters]
        if len(values) > 1 and 1 - fsum(values) < _MIN_REMAINDER:
            del self.parameters[values.index(max(values))]
            values.remove(max(values))
        self.ranges = [compute_plausible_range(v, factor) for v in (*values, 1 - fsum(values))]

    def build_corner(self, order: Iterable[int]) -> Values:
        """Return the values that give each state in ``order`` as much probability as is left."""
        values = [low for low, _ in self.ranges]
        slack = 1 - fsum(values)
        for state in order:
            low, high = self.ranges[state]
            values[state] = min(low + slack, high)
            slack = max(slack - (high - low), 0)
        return dict(zip(self.parameters, values, strict=False))

    def list_corners(self) -> list[Values]:
        """Return every extreme point of the range; none for a question with many answers."""
        if len(self.parameters) == 1:
            return [{self.parameters[0]: value} for value in self.ranges[0]]
        if len(self.ranges) > _MAX_PERMUTED_STATES:
            return []
        corners = map(self.build_corner, permutations(range(len(self.ranges))))
        return list({tuple(f"{v:.12g}" for v in c.values()): c for c in corners}.values())


class Point(NamedTuple):
    """The ``values`` that differ from the data, and the ``scenarios`` that start from them."""

    values: Values
    scenarios: ValueScenarios

    @property
    def belief(self) -> Belief:
        return self.scenarios.target.belief

    def map_parameters(
        self, parameters: Iterable[ScalarParameter]
    ) -> dict[ScalarParameter, ScalarParameter]:
        """Return the counterpart in this point's network of each of ``parameters`` that has one."""
        current = {(p.node, p.term): p for p in self.scenarios.parameters.users}
        return {p: other for p in parameters if (other := current.get((p.node, p.term)))}


class ParameterSpace:
    """The parameters of ``scenarios``, whose odds may each be off by ``factor``.

    Attributes:
        options: The values to try for each scalar: its low and high end, and then interior ones.
        questions: The other coordinates, which are the priors of three or more answers.
    """

    def __init__(self, scenarios: ValueScenarios, factor: float) -> None:
        self.origin, self._settings = Point({}, scenarios), scenarios.relax_settings()
        self._is_exact, index = self.origin.belief.error is None, scenarios.parameters
        groups: dict[object, list[ScalarParameter]] = {}
        for parameter in index.users:
            key = parameter.slots if parameter.term == "prior" else parameter
            groups.setdefault(key, []).append(parameter)
        self._coordinates = [Coordinate(parameters, factor) for parameters in groups.values()]
        self.questions = [c for c in self._coordinates if len(c.parameters) > 1]
        self.options = {
            p: [*c.ranges[0], p.value]
            for c in self._coordinates
            if len(c.parameters) == 1
            for p in c.parameters
        }
        if self._is_exact and len(self._coordinates) <= _MAX_ENUMERATED_COORDINATES:
            for parameter, values in self.options.items():
                values += index.find_discontinuity(parameter, values[0], values[1])

    def assemble_point(self, values: Values) -> Point | None:
        """Return the point with ``values``; None if they make the evidence impossible."""
        original = self.origin.scenarios.original
        scenarios = ValueScenarios(original, [list(values.items())], self._settings)
        return Point(values, scenarios) if scenarios.target.get_belief(original.claim) else None

    def count_searches(self) -> int:
        """Return how many more coordinate searches are within the work limit."""
        nonlinear = self.options.keys() - self.origin.scenarios.linear_parameters
        work = sum(self._work) * (1 + len(nonlinear)) + _WORK_PER_PARAMETER * len(self.options)
        return int(_MAX_WORK / work)

    @cached_property
    def extreme_corners(self) -> tuple[Values, Values] | None:
        """The corners with the lowest and highest belief; None if there are too many to try."""
        if len(self._coordinates) > _MAX_ENUMERATED_COORDINATES:
            return None
        index = self.origin.scenarios.parameters
        structural = index.structural | index.discontinuous
        # Each corner of an outer coordinate needs a network, or a sample, of its own.
        outer: list[list[Values]] = []
        inner: list[list[Values]] = []
        for coordinate in self._coordinates:
            if corners := coordinate.list_corners():
                is_inner = self._is_exact and structural.isdisjoint(coordinate.parameters)
                (inner if is_inner else outer).append(corners)
        outer_count, count = prod(map(len, outer)), prod(map(len, outer + inner))
        if count > _MIN_CORNERS and np.dot((outer_count, count), self._work) > _MAX_WORK:
            return None
        inner_corners = _join_corners(inner)
        results: list[tuple[float, Values]] = []
        for point in filter(None, map(self.assemble_point, _join_corners(outer))):
            log_odds = [point.belief.log_odds]
            if inner:
                current = point.map_parameters(inner_corners[0]).items()
                scenarios = [[(other, c[p]) for p, other in current] for c in inner_corners]
                log_odds = point.scenarios.compute_joint_beliefs(scenarios).log_odds.tolist()
            results += zip(log_odds, (point.values | c for c in inner_corners), strict=True)
        results = sorted((r for r in results if not isnan(r[0])), key=itemgetter(0))
        return (results[0][1], results[-1][1]) if results else None

    @cached_property
    def _work(self) -> tuple[float, float]:
        """The work of assembling the network, and that of inference on one copy of it."""
        target = self.origin.scenarios.target
        dag, targets = target.network.dag, np.array([target.variable])
        assembly_work = _ASSEMBLY_WORK + len(target.network.groups.members.entities)
        if not self._is_exact or len(dag) * _MIN_CORNERS > _MAX_WORK:
            return assembly_work, inf
        query = InferenceQuery(dag, targets, dag.label_components(), Goal.POSTERIORS)
        work = build_folded_plan(query, target.settings.budget).cost / _MULTIPLICATIONS_PER_WORK
        return assembly_work, work + len(dag) + int(dag.table_sizes.sum()) / _ENTRIES_PER_WORK


def _join_corners(corners: Iterable[Sequence[Values]]) -> list[Values]:
    """Return the Cartesian product of the ``corners`` of several coordinates."""
    return [{p: v for part in parts for p, v in part.items()} for parts in product(*corners)]
