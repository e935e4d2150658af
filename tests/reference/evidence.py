"""Selects the entities in a network, the claim variables of each, and its evidence inputs.

An *instance* is a pair (entity, claim variable). An *SCC* is a frozenset of instances: those on one
cycle, or a correction with the versions that it corrects, or else a single one.
"""

from functools import cache, cached_property

import numpy as np

from tests.reference.graph import find_reachable
from tests.reference.lineage import RATINGS


class EvidenceGraph:
    """The instances behind the ``statements`` on one ``component`` of claim variables.

    Args:
        revisions: Pairs of instances (later, earlier) that count as ``prov:wasRevisionOf``.
        replaced_inputs: For the SCC of each rebuttal, the inputs that it keeps.
        outdated: The instances that a later statement of their agent corrects.
        latest: The instances that make those later statements.

    Attributes:
        inputs: For each SCC, the instances that it counts as evidence.
    """

    def __init__(
        self,
        lineage,
        claim_model,
        component,
        statements,
        topics,
        withdrawn,
        infer_copies,
        revisions=(),
        replaced_inputs=None,
        outdated=frozenset(),
        latest=frozenset(),
    ):
        self._topics, self._withdrawn, self._revisions = topics, withdrawn, revisions
        self.lineage, self.claim_model, self._component = lineage, claim_model, component
        self.statements, self._outdated, self._latest = statements, outdated, latest
        self._stated_topics = set(statements) | topics
        self._stated_topics |= self._infer_topics()
        reports = [instance for instance in statements if instance[1] in component]
        self._entities = find_reachable([entity for entity, _ in reports], lineage.get_parents)
        self._infer_copies = infer_copies
        if infer_copies:
            self._entities |= find_reachable(self._find_relevant_alternates(), lineage.get_parents)
        self._get_upstream = cache(self._find_upstream)
        self._get_corrections = cache(self._find_corrections)
        self.inputs = {}
        pending = reports
        while pending:
            scc = self.get_scc(pending.pop())
            if scc not in self.inputs:
                self.inputs[scc] = (replaced_inputs or {}).get(scc, self._select_inputs(scc))
                pending += self.inputs[scc]

    def has_expert_table(self, entity, variable):
        return self.lineage.has_expert_rows(entity) and not self.claim_model.is_question(variable)

    def is_void(self, instance):
        """Return whether ``instance`` is withdrawn, outdated or unsupported."""
        current = {member for member in self.get_scc(instance) if not self.is_superseded(member)}
        correcting = {(later, instance[1]) for _, later in self._get_corrections(instance[1])}
        if current & self._outdated and not (current - self._outdated) & (
            correcting | self._latest
        ):
            return True
        return self.is_unsupported(instance) or any(
            member[0] in self._withdrawn and not self.is_superseded(member)
            for member in self.get_scc(instance)
        )

    def is_unsupported(self, instance):
        """Return whether everything behind ``instance`` is a source on other topics."""
        return not find_reachable([self.get_scc(instance)], self._get_input_sccs) & self._origins

    @cached_property
    def _origins(self):
        """The SCCs at which evidence on a claim enters the network."""
        lineage = self.lineage

        def is_vouching(instance):
            entity, agents = instance[0], lineage.get_producing_agents(instance[0])
            earlier = lineage.graph.get_objects(entity, "prov:wasRevisionOf")
            return (
                instance in self._topics
                or any(agents & lineage.get_producing_agents(version) for version in earlier)
                or (self.has_expert_table(*instance) and not self.is_superseded(instance))
            )

        vouched = find_reachable(
            [scc for scc, inputs in self.inputs.items() if inputs and any(map(is_vouching, scc))],
            lambda scc: [o for o in self._get_input_sccs(scc) if not o & self._stated_topics],
        )
        return vouched | {
            scc
            for scc, inputs in self.inputs.items()
            for entity, _ in scc
            if (
                not inputs or lineage.is_partly_first_hand(entity)
                if scc & self._stated_topics
                else not (inputs or self._get_topics(entity))
            )
        }

    def _get_input_sccs(self, scc):
        return map(self.get_scc, self.inputs[scc])

    def is_superseded(self, instance):
        """Return whether a correction replaces ``instance``, or a version before it."""
        entity, variable = instance
        corrections = self._get_corrections(variable)
        if any(entity == later for _, later in corrections):
            return any(entity == earlier for earlier, _ in corrections)
        return any(entity in versions for versions in corrections.values())

    def get_scc(self, instance):
        entity, variable = instance
        return frozenset(
            (ancestor, variable)
            for ancestor in self._get_upstream(entity, variable)
            if entity in self._get_upstream(ancestor, variable)
        )

    def find_external_alternates(self, sources):
        """Return the rated alternates of the instances ``sources`` that are outside the network."""
        lineage, included = self.lineage, set().union(*self.inputs)
        return {
            (alternate, variable)
            for entity, variable in sources
            if self._infer_copies
            and not lineage.is_declared_first_hand(entity)
            and not lineage.is_declared_independent(entity, is_source=True)
            for alternate in lineage.get_alternates(entity)
            if (alternate, variable) not in included
            and self._is_rated_directly(alternate)
            and not lineage.is_declared_independent(alternate, is_source=True)
            and (
                self._is_source(alternate)
                or (
                    lineage.is_alias(alternate)
                    and lineage.get_parents(alternate) <= lineage.get_alternates(alternate)
                )
            )
        }

    def _is_rated_directly(self, entity):
        lineage = self.lineage
        is_described = lineage.get_producers(entity) or lineage.graph.get_objects(entity, *RATINGS)
        return bool(is_described) and lineage.is_rated(entity, is_source=True)

    def _find_relevant_alternates(self):
        """Return the derived alternates of sources whose lineage is rated or meets another's."""
        lineage, get_ancestors = self.lineage, self.lineage.get_ancestors
        sources = set(filter(self._is_source, self._entities))
        sources -= set(filter(lineage.is_declared_first_hand, sources))
        candidates = {
            alternate
            for source in sources
            for alternate in lineage.get_alternates(source) - self._entities
            if not self._is_source(alternate)
            and not get_ancestors(alternate) & lineage.get_alternates(alternate) & sources
        }
        return {
            alternate
            for alternate in candidates
            if get_ancestors(alternate) & self._entities
            or any(map(self._is_rated_directly, get_ancestors(alternate)))
            or any(
                get_ancestors(alternate) & get_ancestors(other)
                for other in candidates - lineage.get_alternates(alternate) - {alternate}
            )
        }

    def _find_upstream(self, entity, variable):
        def get_neighbors(node):
            histories = self._get_corrections(variable).values()
            versions = (history for history in histories if node in history)
            return self._get_parents(node, variable).union(*versions)

        return find_reachable([entity], get_neighbors)

    def _get_parents(self, entity, variable):
        return self.lineage.get_parents(entity) | self._infer_originals(entity, variable)

    def _infer_originals(self, entity, variable):
        """Return the derived alternates of which the source ``entity`` counts as a copy."""
        lineage = self.lineage
        may_be_copy = self._infer_copies and not lineage.is_declared_first_hand(entity)
        if not may_be_copy or not self._is_source(entity):
            return set()
        steps = {
            alternate
            for alternate in lineage.get_alternates(entity) & self._entities
            if not self._is_source(alternate) and entity not in lineage.get_ancestors(alternate)
        }
        reports = {
            s for s in steps if (s, variable) in self.statements and lineage.has_provenance(s)
        }
        if reports and (entity, variable) in self.statements:
            return reports
        return set() if lineage.is_declared_independent(entity, is_source=True) else steps

    def _find_corrections(self, variable):
        """Return {(report, its correction): the versions from the one to the other}."""
        graph, get_agents = self.lineage.graph, self.lineage.get_producing_agents
        versions = {e for e, other in (*self.statements, *self._topics) if other == variable}
        statements = {
            e: self.statements[e, variable]
            for e in versions - self._withdrawn
            if (e, variable) in self.statements
        }
        revisions = graph.get_pairs("prov:wasRevisionOf")
        revisions |= {(a, b) for (a, other), (b, _) in self._revisions if other == variable}

        def find_versions(entity, pairs):
            return find_reachable([entity], lambda version: [b for a, b in pairs if a == version])

        return {
            (earlier, later): successors & find_versions(later, revisions)
            for earlier in versions
            for successors in [find_versions(earlier, [(b, a) for a, b in revisions])]
            for later in successors & statements.keys()
            if not np.allclose(statements.get(earlier, -1), statements[later])
            and (
                get_agents(earlier) & get_agents(later)
                or not (get_agents(earlier) or get_agents(later))
            )
        }

    def _infer_topics(self):
        """Assign the effect to a topicless source behind reports of a cause and its effect."""
        lineage, get_causes = self.lineage, self.claim_model.get_parents
        inferred = set()
        for entity in lineage.entities:
            if self._is_source(entity) and not self._get_topics(entity):
                stated = {
                    v for report, v in self.statements if entity in lineage.get_ancestors(report)
                }
                parents = {cause for variable in stated for cause in get_causes(variable)}
                if stated_causes := stated & find_reachable(parents, get_causes):
                    inferred |= {(entity, variable) for variable in stated - stated_causes}
        return inferred

    def _get_topics(self, entity):
        ancestors = self.lineage.get_ancestors(entity)
        return {variable for other, variable in self._stated_topics if other in ancestors}

    def _select_inputs(self, scc):
        members, (variable,) = {entity for entity, _ in scc}, {variable for _, variable in scc}
        inputs = set().union(*(self._get_parents(member, variable) for member in members)) - members
        current = [member for member in members if not self.is_superseded((member, variable))]
        if current and all(map(self.lineage.is_declared_first_hand, current)):
            return set()
        if not any(self.has_expert_table(member, variable) for member in current):
            inputs = {node for node in inputs if not self._is_off_topic(node, variable)} or inputs
            has_rule = any(map(self.lineage.find_rule_owner, current))
            if not has_rule and any(map(self._is_identified, inputs)):
                inputs = {node for node in inputs if not self._is_anonymous(node)}
        return {
            (node, other)
            for node in inputs
            for other in self._get_linked_topics(node, variable) or [variable]
        }

    def _get_linked_topics(self, entity, variable):
        """Return the variables on which ``entity`` is read in place of ``variable``."""
        topics = self._get_topics(entity)
        return set() if variable in topics else topics & self._component

    def _is_off_topic(self, entity, variable):
        topics = self._get_topics(entity)
        return topics and variable not in topics and not self._get_linked_topics(entity, variable)

    def _is_identified(self, entity):
        sources = self._get_sources(entity)
        return self._get_topics(entity) or any(map(self.lineage.get_authors, sources))

    def _is_anonymous(self, entity):
        is_rated = any(self.lineage.is_rated(source, True) for source in self._get_sources(entity))
        return not is_rated and not self._is_identified(entity)

    def _get_sources(self, entity):
        return set(filter(self._is_source, self.lineage.get_ancestors(entity)))

    def _is_source(self, entity):
        """Return whether ``entity`` descends from nothing outside its own cycle."""
        get_ancestors = self.lineage.get_ancestors
        return all(entity in get_ancestors(ancestor) for ancestor in get_ancestors(entity))
