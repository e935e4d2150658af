"""The claim variables, their probability tables, and the statements on them.

A claim variable is a question, a claim that answers none, or a variable of the domain model.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from tests.reference import labels, tables
from tests.reference.graph import find_reachable
from tests.reference.tables import YES

NEW_CLAIM = "_:new"
TRUE_STATE_NAMES = {"yes", "true", "1", "present", "positive"}


class DomainTable(NamedTuple):
    """One variable of a domain model. ``rows`` maps the parents' state names to a distribution."""

    states: tuple[str, ...]
    parents: tuple[str, ...]
    rows: dict[tuple[str, ...], list[float]]


class ClaimModel:
    """The claims in ``graph``, with ``domain`` as {variable name: DomainTable}."""

    def __init__(self, graph, domain):
        self.graph, self._domain = graph, domain
        mentions = ("pb:asserts", "pb:denies", "pb:about", "pb:claim", "pb:answer", "pb:causedBy")
        annotations = ("pb:prior", "pb:causedBy", "pb:verified", "pb:variable")
        self.claims = {claim for _, claim in graph.get_pairs(*mentions)}
        self.claims |= {claim for claim, _ in graph.get_pairs(*annotations)}
        self.claims -= {question for question, _ in graph.get_pairs("pb:answer")}
        self.variables = {*map(self.get_variable, self.claims), *domain}
        self.statements = self._read_statements()
        self.topics = {
            (entity, self.get_variable(claim)) for entity, claim in graph.get_pairs("pb:about")
        }

    def get_variable(self, claim):
        node = next(iter(self.graph.get_subjects(claim, "pb:answer")), claim)
        return self.graph.get_value(node, "pb:variable", node).strip('"')

    def get_cardinality(self, variable):
        if variable in self._domain:
            return len(self._domain[variable].states)
        return len(self._get_claims(variable)) if self.is_question(variable) else 2

    def is_question(self, variable):
        has_many_states = variable in self._domain and len(self._domain[variable].states) > 2
        return has_many_states or len(self._get_claims(variable)) > 1

    def get_state(self, claim):
        """Return the index of the state in which ``claim`` is true."""
        variable = self.get_variable(claim)
        if not self.is_question(variable):
            return YES
        if variable in self._domain:
            return self._domain[variable].states.index(self._get_state_name(claim))
        return self._get_claims(variable).index(claim)

    def get_answer_labels(self, variable):
        """Return the label of each state of ``variable``; None for a state without one."""
        claims = self._get_claims(variable) if self.is_question(variable) else []
        label_by_state = {self.get_state(c): labels.get_label(self.graph, c) for c in claims}
        return [label_by_state.get(state) for state in range(self.get_cardinality(variable))]

    def has_error_model(self, variable):
        """Return whether a shared error or an ambiguity is stated for ``variable``."""
        names = ["pb:sharedError", "pb:ambiguity"]
        names += ["pb:sharedConfusion", "pb:rival"] * self.is_question(variable)
        return variable != NEW_CLAIM and bool(self._find_owners(variable, *names))

    def build_correlation(self, variable):
        """Return P(apparent state | truth), and P(hard | apparent state).

        Tables over labels are covered for yes/no claims only.
        """
        size, channels = self.get_cardinality(variable), []
        for prefix, default in (("pb:misleading", 0), ("pb:hard", tables.HARD)):
            names, rate, stated = (f"{prefix}Rate", f"{prefix}Confusion"), default, None
            if variable != NEW_CLAIM:
                rate = self._average_inherited(variable, names[0], default)
                owners = [] if self.is_question(variable) else self._find_owners(variable, *names)
                cells = [labels.read_confusion(self.graph, owner, names[1]) for owner in owners]
                stated = labels.project_confusions(cells, ["no", "yes"])
            channels.append(
                tables.build_question_channel(1 - rate, size) if stated is None else stated
            )
        return channels[0], 1 - channels[1].diagonal()

    def is_open(self, variable):
        return (
            labels.NONE_OF_THESE in self.get_answer_labels(variable)
            and variable not in self._domain
            and not (self.has_error_model(variable) or self._average_answer_rates(variable))
            and not self._find_owners(variable, "pb:misleadingRate", "pb:hardRate")
        )

    def get_weights(self, variable):
        """Return how many values each state stands for, given that informative reports name all."""
        weights = np.ones(self.get_cardinality(variable), int)
        if self.is_open(variable):
            state = self.get_answer_labels(variable).index(labels.NONE_OF_THESE)
            weights[state] += max(tables.OPEN_VALUE_COUNT - len(weights), 0)
        return weights

    def get_parents(self, variable):
        if variable in self._domain:
            return set(self._domain[variable].parents)
        return set(map(self.get_variable, self.graph.get_objects(variable, "pb:causedBy")))

    def get_component(self, variable):
        """Return the connected component of ``variable`` in the graph of causes."""

        def get_neighbors(node):
            children = {other for other in self.variables if node in self.get_parents(other)}
            return self.get_parents(node) | children

        return frozenset(find_reachable([variable], get_neighbors))

    def compute_distribution(self, variable, parent_states):
        """Return P(``variable`` | ``parent_states``), which maps each parent to its state."""
        if variable in self._domain:
            states, parents, rows = self._domain[variable]
            row = rows[tuple(self._order_states(p)[parent_states[p]] for p in parents)]
            return np.array([row[states.index(name)] for name in self._order_states(variable)])
        graph = self.graph
        causes = graph.get_objects(variable, "pb:causedBy")
        if not causes:
            return self._compute_prior(variable)
        true_causes = {
            c for c in causes if parent_states[self.get_variable(c)] == self.get_state(c)
        }
        if graph.get_objects(variable, "pb:row"):
            return tables.get_expert_row(graph, variable, true_causes)
        rule = tables.get_rule(graph, variable, default="pb:Any")
        combined = tables.combine_inputs(rule, [int(c in true_causes) for c in causes], 2, False)
        accuracy = graph.get_value(variable, "pb:accuracy")
        return combined @ tables.build_binary_channel(
            graph.get_value(variable, "pb:sensitivity", accuracy),
            graph.get_value(variable, "pb:specificity", accuracy),
        )

    def build_resampling_channel(self, variable, probability_name, table_name):
        """Return the channel of a shared error or of a rival on ``variable``, or None.

        Args:
            probability_name: ``pb:sharedError`` or ``pb:ambiguity``.
            table_name: ``pb:sharedConfusion`` or ``pb:rival``, which replaces that probability.
        """
        if variable == NEW_CLAIM or variable in self._domain or self.get_parents(variable):
            return None
        owners = self._find_owners(variable, probability_name, table_name)
        channel = labels.project_confusions(
            [labels.read_confusion(self.graph, owner, table_name) for owner in owners],
            self.get_answer_labels(variable),
            self._average_answer_rates(variable),
        )
        probability = self._average_inherited(variable, probability_name)
        if channel is None and probability:
            prior = self._compute_prior(variable)
            return (1 - probability) * np.eye(len(prior)) + probability * prior
        return channel

    def is_soft(self, entity, variable):
        """Return whether ``entity`` states a probability in (0, 1) on ``variable``."""
        graph = self.graph
        probabilities = [
            graph.get_value(estimate, "pb:probability")
            for estimate in graph.get_objects(entity, "pb:estimates")
            if self.get_variable(graph.get_value(estimate, "pb:claim")) == variable
        ]
        if variable in map(self.get_variable, graph.get_objects(entity, "pb:asserts", "pb:denies")):
            probabilities += graph.get_objects(entity, "pb:confidence")
        return any(0 < probability < 1 for probability in probabilities)

    def _get_claims(self, variable):
        return sorted(claim for claim in self.claims if self.get_variable(claim) == variable)

    def _get_state_name(self, claim):
        """Return the name of the domain model's state in which the bound ``claim`` is true."""
        states = self._domain[self.get_variable(claim)].states
        stated = [labels.get_label(self.graph, claim, name) for name in ("pb:state", "rdf:value")]
        return next(n for n in (*stated, claim[1:], *TRUE_STATE_NAMES) if n in states)

    def _order_states(self, variable):
        """Return the state names of a domain variable by index: a yes/no claim's is at YES."""
        states, claims = self._domain[variable].states, self._get_claims(variable)
        if self.is_question(variable):
            return states
        true_names = set(map(self._get_state_name, claims)) or TRUE_STATE_NAMES
        return sorted(states, key=lambda name: name in true_names)

    def _compute_prior(self, variable):
        stated = {
            self.get_state(claim): prior
            for claim in self._get_claims(variable)
            if (prior := self.graph.get_value(claim, "pb:prior")) is not None
        }
        if not (stated or self.is_question(variable) or variable == NEW_CLAIM):
            stated = {YES: self._average_inherited(variable, "pb:baseRate", default=0.5)}
        prior = tables.fill_distribution(self.get_cardinality(variable), stated)
        if rates := self._average_answer_rates(variable):
            answers = self.get_answer_labels(variable)
            unstated = [state for state in range(len(answers)) if state not in stated]
            denoted = [labels.get_denoted_labels(rates, answers, answers[s]) for s in unstated]
            weights = np.array([sum(map(rates.get, group)) for group in denoted])
            if weights.any():
                prior[unstated] = prior[unstated].sum() * weights / weights.sum()
        elif unstated := [state for state in range(len(prior)) if state not in stated]:
            weights = self.get_weights(variable)[unstated]
            prior[unstated] = prior[unstated].sum() * weights / weights.sum()
        return prior

    def _average_answer_rates(self, variable):
        """Return the mean of the nearest answer rates that cover the answers, by label."""
        owners = self._find_owners(variable, "pb:answerRate")
        candidates = [labels.read_answer_rates(self.graph, owner) for owner in owners]
        answers = self.get_answer_labels(variable)
        covering = [rates for rates in candidates if labels.covers_answers(rates, answers)]
        return {
            label: np.mean([rates.get(label, 0) for rates in covering])
            for label in set().union(*covering)
        }

    def _average_inherited(self, variable, name, default=None):
        values = [self.graph.get_value(owner, name) for owner in self._find_owners(variable, name)]
        return np.mean(values) if values else default

    def _find_owners(self, variable, *names):
        """Return the nearest of ``variable`` and its classes that have one of ``names``."""
        kind = "pb:Question" if self.is_question(variable) else "pb:Claim"
        nodes = self.graph.get_subjects(f'"{variable}"', "pb:variable") or {variable}
        classes = (layer - {kind} for layer in self.graph.iter_class_layers(nodes))
        for level in (nodes, *classes, {kind}):
            if owners := [node for node in level if self.graph.get_objects(node, *names)]:
                return owners
        return []

    def _read_statements(self):
        """Return {(entity, variable): distribution}."""
        graph, stated = self.graph, defaultdict(dict)

        def add_probability(entity, claim, probability):
            stated[entity, self.get_variable(claim)][self.get_state(claim)] = probability

        for entity, claim in graph.get_pairs("pb:asserts"):
            add_probability(entity, claim, graph.get_value(entity, "pb:confidence", 1))
        for entity, claim in graph.get_pairs("pb:denies"):
            denied = map(self.get_variable, graph.get_objects(entity, "pb:denies"))
            denied_count = list(denied).count(self.get_variable(claim))
            doubt = 1 - graph.get_value(entity, "pb:confidence", 1)
            add_probability(entity, claim, doubt / denied_count)
        for entity, estimate in graph.get_pairs("pb:estimates"):
            claim = graph.get_value(estimate, "pb:claim")
            add_probability(entity, claim, graph.get_value(estimate, "pb:probability"))
        return {
            (entity, variable): self._fill_statement(variable, states)
            for (entity, variable), states in stated.items()
        }

    def _fill_statement(self, variable, stated):
        """On an open question, the remainder goes evenly to the other values, not the states."""
        size = self.get_cardinality(variable)
        if not self.is_open(variable) or len(stated) == size:
            return tables.fill_distribution(size, stated)
        other = (1 - sum(stated.values())) / max(tables.OPEN_VALUE_COUNT - len(stated), 1)
        likelihoods = np.array([stated.get(state, other) for state in range(size)])
        return likelihoods / likelihoods.sum()
