"""The reports that each report repeats, miscopies or rebuts."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from prov_belief.analysis.results import Named
from prov_belief.analysis.target import TargetAnalysis
from prov_belief.graph.adjacency import merge_sets
from prov_belief.graph.keys import MISSING
from prov_belief.graph.relation import Relation
from prov_belief.network.passes.observations import find_modes
from prov_belief.network.scope import KEY_STRIDE


class Originals(NamedTuple):
    """The observed reports that a report derives from entirely, by whether it agrees with them."""

    repeated: tuple[Named, ...] = ()
    contradicted: tuple[Named, ...] = ()


class _MemberStatement(NamedTuple):
    """The statement of ``report`` in ``group``, on the claim ``instance``.

    Attributes:
        modes: Its most probable states.
        is_counted: Whether it is part of the group's statement; that of an alias may not be.
    """

    report: int
    group: int
    instance: int
    modes: frozenset[int]
    is_counted: bool
    is_replaced: bool


class CopyIndex:
    """Compares the reports in the network of ``target`` with the statements that they read."""

    def __init__(self, target: TargetAnalysis) -> None:
        self._target, self._network = target, target.network
        self._is_redundant: list[bool] = target.network.redundancy.is_redundant.tolist()
        self._cache: dict[
            tuple[frozenset[int], int, frozenset[int]], tuple[frozenset[int], frozenset[int]]
        ] = {}
        self._named_sets: dict[frozenset[int], tuple[Named, ...]] = {}
        self._by_report: dict[int, list[_MemberStatement]] = {}
        self._by_group: dict[int, dict[frozenset[int], int]] = {}
        statements = self._list_statements()
        # A copy of a version that a correction replaced repeats that version.
        for statement in sorted(statements, key=lambda s: (not s.is_counted, s.report)):
            self._by_report.setdefault(statement.report, []).append(statement)
            if statement.is_counted or statement.is_replaced:
                first_reports = self._by_group.setdefault(statement.group, {})
                first_reports.setdefault(statement.modes, statement.report)

    def find_originals(self, report: int) -> Originals:
        """Return none unless ``report`` adds nothing on every claim that it states."""
        statements = self._by_report[report]
        if all(self._is_redundant[statement.group] for statement in statements):
            originals = [self._nearest_observed[statement.group] for statement in statements]
        elif any(statement.is_counted or statement.is_replaced for statement in statements):
            return Originals()
        else:
            # An alias repeats the group that it belongs to.
            originals = [frozenset([statement.group]) for statement in statements]
        agreeing, contradicted = map(
            merge_sets,
            zip(*map(self._compare_groups, originals, statements, strict=True), strict=True),
        )
        return Originals(
            self._list_named(agreeing - contradicted if contradicted else agreeing),
            self._list_named(contradicted),
        )

    def list_rebutted_reports(self, report: int) -> tuple[Named, ...]:
        return self._list_named(frozenset(self._rebutted.get(report, ())))

    def _compare_groups(
        self, groups: frozenset[int], copy: _MemberStatement
    ) -> tuple[frozenset[int], frozenset[int]]:
        """Return one report of each of ``groups``: those that agree with ``copy``, and others."""
        key = groups, copy.instance, copy.modes
        if key not in self._cache:
            agreeing, contradicted = [], []
            for group in groups:
                reports = self._by_group[group]
                matches = [r for modes, r in reports.items() if self._is_match(group, modes, copy)]
                agreeing += matches[:1]
                contradicted += [] if matches else list(reports.values())[:1]
            self._cache[key] = frozenset(agreeing), frozenset(contradicted)
        return self._cache[key]

    def _is_match(self, group: int, modes: frozenset[int], copy: _MemberStatement) -> bool:
        """Return whether ``copy`` agrees with the ``modes`` of ``group``, or is not comparable."""
        variables, instance = self._network.scope.variables, self._network.groups.instances[group]
        states = self._network.translations.translate_states(
            int(variables[instance]), int(variables[copy.instance]), modes
        )
        return states is None or not states.isdisjoint(copy.modes)

    def _list_named(self, reports: frozenset[int]) -> tuple[Named, ...]:
        if reports not in self._named_sets:
            self._named_sets[reports] = self._target.context.list_named(reports)
        return self._named_sets[reports]

    def _list_statements(self) -> list[_MemberStatement]:
        network, observations = self._network, self._network.observations
        stating = (observations.statement_rows != MISSING).nonzero()[0]
        members, statements = network.groups.members.take_members(stating), network.scope.statements
        indices = statements.distribution_indices[observations.statement_rows[stating]].tolist()
        return list(
            map(
                _MemberStatement,
                members.entities.tolist(),
                members.groups.tolist(),
                network.groups.instances[members.groups].tolist(),
                (find_modes(statements.distributions[index]) for index in indices),
                observations.is_counted[stating].tolist(),
                members.is_replaced.tolist(),
                strict=True,
            )
        )

    @cached_property
    def _rebutted(self) -> dict[int, tuple[int, ...]]:
        rebuttals = self._network.structure.rebuttals
        return Relation.from_columns(
            rebuttals.reports % KEY_STRIDE, rebuttals.contradicted % KEY_STRIDE
        ).edges

    @cached_property
    def _nearest_observed(self) -> list[frozenset[int]]:
        """For each redundant group, the nearest observed groups upstream."""
        inputs, nearest = self._network.groups.inputs, [frozenset[int]()] * len(self._is_redundant)
        observed = self._network.observations.is_observed.nonzero()[0].tolist()
        singletons = {group: frozenset([group]) for group in observed}
        for group in np.flatnonzero(self._is_redundant).tolist():
            nearest[group] = merge_sets(
                [singletons.get(g) or nearest[g] for g in inputs.get(group)]
            )
        return nearest
