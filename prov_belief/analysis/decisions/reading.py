"""Read the decisions in the data: their actions, utilities and inquiry costs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from prov_belief.provenance import ProvenanceTables
from prov_belief.provenance.graph_index import GraphIndex
from prov_belief.terms import make_iri
from prov_belief.vocabulary import pb

UNNAMED_DECISION = make_iri("urn:prov-belief:decision")
"""The decision among the actions that belong to no other."""

type Utilities = Mapping[int, tuple[float, float]]
"""For each claim, what it adds to an action's utility if it is true, and if it is false."""

_MAX_AMOUNT = 1e100


@dataclass(frozen=True, slots=True)
class DecisionSpec:
    """One decision as the data states it. If it is invalid, the graph's notes have the errors."""

    node: int
    actions: Mapping[int, Utilities]
    costs: Mapping[int, float]
    is_valid: bool


def read_decisions(tables: ProvenanceTables) -> list[DecisionSpec]:
    graph = tables.graph
    stated_costs = _read_amounts(graph, "cost")
    costs = {node: cost for node, cost in stated_costs.items() if cost is not None}
    reader = _UtilityReader(tables)
    stated_actions = graph.get_relation(pb("action"))
    typed_decisions = sorted(graph.find_instances(pb("Decision")).tolist())
    actions_by_decision = dict.fromkeys(typed_decisions, ()) | stated_actions.edges
    outcomes = graph.get_relation(pb("outcome"))
    if unassigned := outcomes.drop_subjects(stated_actions.inverse.subject_set).edges:
        actions_by_decision[graph.nodes.intern_term(UNNAMED_DECISION)] = tuple(unassigned)
    specs = []
    for decision, actions in actions_by_decision.items():
        if len(actions) < 2:
            stated = f"only {graph.nodes.format_nodes(actions)}" if actions else "no value"
            text = f"has {stated}; give two or more"
            graph.report_error("invalid-decision", decision, "action", text)
        valid_actions = {
            action: utilities
            for action in actions
            if (utilities := reader.read_utilities(action)) is not None
        }
        is_valid = (
            len(costs) == len(stated_costs)
            and len(valid_actions) == len(actions) > 1
            and decision not in graph.typo_nodes
        )
        specs.append(DecisionSpec(decision, valid_actions, costs, is_valid))
    return specs


def _read_amounts(graph: GraphIndex, name: str) -> dict[int, float | None]:
    """Return each node's value of ``pb:name``. An invalid one is None, and is reported."""
    amounts: dict[int, float | None] = graph.read_values(name)
    for node, amount in amounts.items():
        if amount is None:
            continue
        if abs(amount) > _MAX_AMOUNT:
            reason = "is too large"
        elif name == "cost" and amount < 0:
            reason = "is below 0; give what it costs as a positive number"
        else:
            continue
        value = graph.format_value(graph.get_relation(pb(name)).get_objects(node)[0])
        graph.report_error("invalid-value", node, name, f"{value} {reason}")
        amounts[node] = None
    return amounts


class _UtilityReader:
    def __init__(self, tables: ProvenanceTables) -> None:
        self._graph, self._variable_by_node = tables.graph, tables.claims.by_node
        self._amounts = [_read_amounts(tables.graph, name) for name in ("ifTrue", "ifFalse")]

    def read_utilities(self, action: int) -> Utilities | None:
        """Return the utilities of ``action``, or None if they are invalid."""
        outcomes = self._graph.get_relation(pb("outcome")).get_objects(action)
        values = (amounts.get(outcome, 0) for amounts in self._amounts for outcome in outcomes)
        if None in values or not self._graph.typo_nodes.isdisjoint((action, *outcomes)):
            return None
        try:
            return self._fill_defaults(self._read_outcomes(outcomes))
        except ValueError as error:
            self._graph.report_error("invalid-decision", action, "outcome", str(error))
            return None

    def _read_outcomes(self, outcomes: Sequence[int]) -> dict[int, tuple[float, float | None]]:
        if not outcomes:
            raise ValueError("has no value; each action needs its utilities")
        utilities: dict[int, tuple[float, float | None]] = {}
        for outcome in outcomes:
            claims = self._graph.get_relation(pb("claim")).get_objects(outcome)
            if_true, if_false = (amounts.get(outcome) for amounts in self._amounts)
            if len(claims) != 1 or if_true is None:
                raise ValueError("needs an outcome with one pb:claim and one pb:ifTrue")
            (claim,) = claims
            name = self._graph.nodes.format_node(claim)
            if claim not in self._variable_by_node[claim].states:
                raise ValueError(f"names the question {name}; give each answer an outcome")
            if utilities.setdefault(claim, (if_true, if_false)) != (if_true, if_false):
                raise ValueError(f"gives {name} two different outcomes; keep one")
        return utilities

    def _fill_defaults(self, stated: Mapping[int, tuple[float, float | None]]) -> Utilities:
        """Default a missing ``pb:ifFalse`` to 0, which is valid if every answer has an outcome."""
        for claim, (_, if_false) in stated.items():
            variable = self._variable_by_node[claim]
            if if_false is None and len(stated.keys() & variable.states) < variable.state_count:
                name = self._graph.nodes.format_node(claim)
                alternative = ", or an outcome for every answer" if variable.is_question else ""
                utility = '"if false"' if self._graph.nodes.is_from_table(claim) else "pb:ifFalse"
                raise ValueError(f"on {name} needs {utility}{alternative}")
        return {claim: (if_true, if_false or 0.0) for claim, (if_true, if_false) in stated.items()}
