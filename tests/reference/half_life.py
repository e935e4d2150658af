"""Beliefs under half-lives, as a mixture over the intervals in which each claim is redrawn.

Given those intervals, a claim is a sequence of independent *epochs*, each with its own errors.
"""

from collections import defaultdict
from itertools import pairwise, product
from math import prod

import numpy as np

from tests.reference.claims import ClaimModel
from tests.reference.contradictions import build_evidence_graph
from tests.reference.graph import find_reachable
from tests.reference.groups import ReferenceGroups, get_group_variable
from tests.reference.joint import JointBuilder
from tests.reference.lineage import ReferenceLineage
from tests.reference.succession import get_time
from tests.reference.withdrawals import find_withdrawn_entities


def compute_changing_beliefs(triples, as_of=None):
    """Return the belief in each claim. Half-lives are whole days, and statements are hard."""
    lineage = ReferenceLineage(triples)
    model, graph = ClaimModel(lineage.graph, {}), lineage.graph
    withdrawn, beliefs = find_withdrawn_entities(lineage, model.statements), {}
    for component in set(map(model.get_component, model.variables)):
        evidence = build_evidence_graph(lineage, model, component, withdrawn)
        groups = ReferenceGroups(evidence)
        reports = [e for e, variable in (*model.statements, *model.topics) if variable in component]
        now = as_of or max(filter(None, (get_time(graph, e) for e in reports)), default=None)
        members = set().union(*groups.groups)
        times = sorted({now, *(_get_group_time(evidence, {member}, now) for member in members)})
        redraws = {
            (variable, end): 1 - 2 ** -((end - start).days / int(half_life.strip('"PD')))
            for variable in component
            if (half_life := graph.get_value(variable, "pb:halfLife"))
            for start, end in pairwise(times)
        }
        totals = defaultdict(float)
        for pattern in product((False, True), repeat=len(redraws)):
            weight = prod(p if b else 1 - p for p, b in zip(redraws.values(), pattern, strict=True))
            redrawn = [key for key, is_redrawn in zip(redraws, pattern, strict=True) if is_redrawn]
            joint = _EpochJointBuilder(evidence, component, groups, now, redrawn).joint
            for group in groups.groups:
                if (observation := groups.get_observation(group)) is not None:
                    joint = joint.with_likelihood(group, observation)
            for variable in component:
                totals[variable] += weight * joint.compute_marginal(variable)
        for claim in model.claims:
            if (variable := model.get_variable(claim)) in component:
                beliefs[claim] = totals[variable][model.get_state(claim)] / np.sum(totals[variable])
    return beliefs


def _get_group_time(evidence, group, now):
    """Return the time of the latest observation in ``group``, which has no alternates."""
    lineage = evidence.lineage

    def get_member_time(member):
        entity, graph = member[0], lineage.graph
        users = [e for e in lineage.entities if entity in lineage.get_ancestors(e)]
        if get_time(graph, entity) or member in evidence.statements:
            users = [entity]
        return min(filter(None, (now, *(get_time(graph, user) for user in users))), default=None)

    current = [member for member in group if not evidence.is_superseded(member)] or list(group)
    members = [member for member in current if member in evidence.statements] or current
    return now and max(
        min(get_member_time(other) for other in evidence.get_scc(m) if other in current)
        for m in members
    )


class _EpochJointBuilder(JointBuilder):
    """Builds the joint given ``redrawn``: pairs of a variable and the end of an interval."""

    def __init__(self, evidence, component, groups, now, redrawn):
        self._evidence, self._now, self._redrawn = evidence, now, redrawn
        super().__init__(evidence.claim_model, component, groups, cut_observed=True)

    def _add_observed_state(self, group):
        time = _get_group_time(self._evidence, group, self._now)
        return self._add_state(get_group_variable(group), time)

    def _add_state(self, variable, time):
        model = self._claim_model
        parents = sorted(model.get_parents(variable))
        causes = find_reachable(parents, model.get_parents)
        if any(model.graph.get_value(cause, "pb:halfLife") for cause in causes):
            epoch = time != self._now and time
        else:
            epoch = sum(other == variable and end > time for other, end in self._redrawn)
        name = (variable, epoch) if epoch else variable
        if name not in self.joint:
            self.joint.add_variable(
                name,
                [self._add_state(parent, time) for parent in parents],
                lambda *states: model.compute_distribution(
                    variable, dict(zip(parents, states, strict=True))
                ),
            )
        return name
