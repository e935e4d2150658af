"""List the inquiries on one claim component, with their gains and costs."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from prov_belief.analysis.decisions.observations import compute_statement_gains
from prov_belief.analysis.decisions.payoffs import ExpectedGain, GainEvaluator, Payoff
from prov_belief.analysis.estimates import get_max_error, round_significant
from prov_belief.analysis.overrides import GraphOverrides
from prov_belief.analysis.queries import add_function, add_outcome_variable, to_network
from prov_belief.analysis.results import Inquiry
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.relation import Relation
from prov_belief.terms import is_literal, make_iri
from prov_belief.vocabulary import pb, prov

_ANSWER_NAMESPACE = "urn:prov-belief:awaited:"


class _InquiryKey(NamedTuple):
    """A node to ask, read or verify, and the claim instance that the answer is about."""

    method: Literal["ask", "read", "verify"]
    node: int
    instance: int


class InquiryFinder:
    """Finds the inquiries on the claim component of the ``linked`` payoffs.

    Args:
        payoffs: All payoffs of the decision, including ``linked``.
        costs: The ``pb:cost`` of each node that has one.
    """

    def __init__(
        self, linked: Sequence[Payoff], payoffs: Sequence[Payoff], costs: Mapping[int, float]
    ) -> None:
        self._target, self._costs = linked[0].target, costs
        self._context, self._tables = self._target.context, self._target.context.tables
        self._evaluator = GainEvaluator(linked, payoffs)
        self._payoff_instances = {payoff.target.instance for payoff in linked}

    def iter_inquiries(self) -> Iterator[Inquiry]:
        gains = self._evaluate_verifying() | self._evaluate_reading() | self._evaluate_asking()
        get_named = self._context.get_named
        for (method, node, instance), gain in gains.items():
            cost = self._get_reading_cost(node) if method == "read" else self._costs.get(node)
            yield Inquiry(
                method,
                get_named(node),
                get_named(self._target.claim_variables[instance].node),
                round_significant(gain.value),
                cost,
                round_significant(gain.value - (cost or 0)),
                get_max_error(gain.error),
            )

    def _get_reading_cost(self, entity: int) -> float | None:
        """Return the cost of ``entity``; for a first-hand one, by default that of its producer."""
        costs, lineage = self._costs, self._tables.lineage
        if entity in costs or entity not in lineage.sources:
            return costs.get(entity)
        producers = lineage.producers.get_objects(entity)
        return min((costs[producer] for producer in producers if producer in costs), default=None)

    def _evaluate_verifying(self) -> dict[_InquiryKey, ExpectedGain]:
        """Value each linked claim. One that has a payoff is included only if it has a cost."""
        target, costs = self._target, self._costs
        network, claim_variables = to_network(target.network.dag), target.network.claims.variables
        variables = {}
        for instance, claim_variable in enumerate(target.claim_variables):
            node, variable = claim_variable.node, int(claim_variables[instance])
            if claim_variable.states and (instance not in self._payoff_instances or node in costs):
                variables[_InquiryKey("verify", node, instance)] = (
                    variable
                    if claim_variable.number_line
                    else add_outcome_variable(network, claim_variable, variable).variable
                )
            for answer, state in claim_variable.states.items():
                if answer != node and answer in costs:
                    states = [int(other == state) for other in range(claim_variable.state_count)]
                    indicator = add_function(network, [variable], states)
                    variables[_InquiryKey("verify", answer, instance)] = indicator
        if not variables:
            return {}
        gains = self._evaluator.compute_gains(network, claim_variables, list(variables.values()))
        return {key: gains[variable] for key, variable in variables.items()}

    def _evaluate_reading(self) -> dict[_InquiryKey, ExpectedGain]:
        candidates = list(self._iter_readable_entities())
        gains = compute_statement_gains(self._target, self._evaluator, candidates)
        return {_InquiryKey("read", *pair): gains[pair] for pair in candidates if pair in gains}

    def _iter_readable_entities(self) -> Iterator[tuple[int, int]]:
        """Yield, with their instance, the relevant entities that have no statement or have a cost.

        Those are in the network, are ``pb:about`` a claim, or descend from either and have a cost.
        """
        tables, groups = self._tables, self._target.network.groups
        members, statements = groups.members, tables.statements
        priced = {node for node in self._costs if node in tables.relations.entities}
        direct_members = set(members.entities[~members.is_alias].tolist())
        by_instance = Relation.from_columns(
            groups.instances[members.groups], members.entities
        ).edges
        for instance, variable in enumerate(self._target.claim_variables):
            included = set(by_instance.get(instance, ()))
            entities = included.union(statements.about.get_objects(variable.index))
            if priced:
                descendants = tables.lineage.graph.find_descendants(entities)
                entities |= (priced & descendants) - (direct_members - included)
            reports = statements.get_statements(variable.index)
            for entity in sorted(entities):
                is_unread = entity not in reports or entity in priced
                if is_unread and not is_literal(tables.nodes.terms[entity]):
                    yield entity, instance

    def _evaluate_asking(self) -> dict[_InquiryKey, ExpectedGain]:
        """Value the answer of each agent as a new first-hand entity that is attributed to it."""
        context, target = self._context, self._target
        if not (candidates := self._list_askable_agents()):
            return {}
        overrides, answers = GraphOverrides(context), []
        for index, (agent, instance) in enumerate(candidates):
            answer = context.nodes.intern_term(make_iri(f"{_ANSWER_NAMESPACE}{index}"))
            variable = target.claim_variables[instance]
            claim = variable.node if variable.number_line else next(iter(variable.states))
            overrides.add_triple(answer, prov("wasAttributedTo"), agent)
            overrides.add_triple(answer, pb("about"), claim)
            answers.append((answer, instance))
        extended = overrides.build_context()
        answers = [
            (extended.import_node(answer, context), instance) for answer, instance in answers
        ]
        gains = compute_statement_gains(target.with_context(extended), self._evaluator, answers)
        return {
            _InquiryKey("ask", *candidate): gains[answer]
            for candidate, answer in zip(candidates, answers, strict=True)
            if answer in gains
        }

    def _list_askable_agents(self) -> list[tuple[int, int]]:
        """Return each source with its instances, and priced or unused agents with the payoffs'."""
        tables, groups = self._tables, self._target.network.groups
        relations, members = tables.relations, groups.members
        is_source = (groups.input_counts[members.groups] == 0) & ~members.is_alias
        rows, agents = tables.lineage.producing_agents.join(members.entities[is_source])
        instances = groups.instances[members.groups[is_source][rows]]
        pairs = set(zip(agents.tolist(), instances.tolist(), strict=True))

        used = (r.objects for r in (relations.attribution, relations.association))
        rated = relations.agents.select_members(tables.ratings.rated_nodes.array)
        unused = IndexSet(*used, relations.delegation.objects).drop_members(rated)
        non_agents = relations.entities, relations.activities, tables.claims.by_node
        priced = [node for node in self._costs if not any(node in nodes for nodes in non_agents)]
        others = np.setdiff1d(np.array([*unused, *priced], np.int64), agents).tolist()
        # An agent is asked for the quantity itself, in place of a claim about it.
        claims, variables = tables.claims, self._target.network.scope.variables
        owners = claims.locate_nodes(claims.owner_nodes[variables])[0] - variables[0]
        return sorted(
            pairs.union((a, int(owners[i])) for a in others for i in self._payoff_instances)
        )
