"""Binding claims and questions to the variables of a user's domain model."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from prov_belief.names import suggest_names
from prov_belief.notes import format_names
from prov_belief.provenance.claims import YES, ClaimVariable, VariableSet
from prov_belief.provenance.graph_index import GraphIndex
from prov_belief.terms import get_local_name, get_text
from prov_belief.vocabulary import rdf

_AFFIRMATIVE_STATES = frozenset(("yes", "y", "true", "t", "1", "present", "positive"))


class BindableVariable(Protocol):
    """A variable of a domain model, without its table."""

    @property
    def name(self) -> str: ...
    @property
    def states(self) -> tuple[str, ...]: ...
    @property
    def parents(self) -> tuple[str, ...]: ...


def bind_domain(
    graph: GraphIndex, variables: VariableSet, domain: Sequence[BindableVariable]
) -> None:
    """Add a claim variable for each variable of ``domain``, in place of those bound to it."""
    names, state_names = graph.read_values("variable"), graph.read_values("state")
    domain_by_name = {target.name: target for target in domain}
    bound_by_name: dict[str, list[ClaimVariable]] = {}
    for node, name in names.items():
        variable = variables.by_node[node]
        if name in domain_by_name and node == variable.node:
            bound_by_name.setdefault(name, []).append(variable)
            continue
        variable.is_malformed = True
        if node != variable.node:
            graph.report_error("invalid-binding", node, "variable", "belongs on its question")
        elif name is not None:
            text = _describe_unknown_name(name, list(domain_by_name))
            graph.report_error("invalid-binding", node, "variable", text)
    merged = {
        name: _merge_variables(graph, variables, target, bound_by_name.get(name, []), state_names)
        for name, target in domain_by_name.items()
    }
    # Reports on a claim that failed to bind might bear on any variable of the model.
    has_failed = any(variables.by_node[node].domain_name is None for node in names)
    for name, variable in merged.items():
        variable.parents = tuple(merged[parent].node for parent in domain_by_name[name].parents)
        variable.is_malformed |= has_failed


def _describe_unknown_name(name: str, names: Sequence[str]) -> str:
    if not names:
        return f"names {name!r}, but no domain model was given (--domain, or domain=)"
    suggestions = suggest_names(name, names, limit=1)
    advice = (
        f"did you mean {suggestions[0]!r}"
        if suggestions
        else f"it has {format_names(names, len(names))}"
    )
    return f"names {name!r}, which the domain model lacks; {advice}"


def _merge_variables(
    graph: GraphIndex,
    variables: VariableSet,
    target: BindableVariable,
    bound: Sequence[ClaimVariable],
    state_names: Mapping[int, str | None],
) -> ClaimVariable:
    """Replace the ``bound`` variables with one for ``target``, which is hidden if none is bound."""
    state_count = len(target.states)
    states: dict[int, int] = {}
    is_malformed = any(variable.is_malformed for variable in bound)
    for variable in bound:
        variables.remove_variable(variable)
        for claim in variable.states:
            state = _find_state(graph, target, claim, variable, state_names)
            if state is not None and state in states.values():
                text = f"gives two claims the state {target.states[state]!r}; use owl:sameAs"
                graph.report_error("invalid-binding", variable.node, "variable", text, [claim])
                state = None
            is_malformed |= state is None
            states[claim] = state or 0
    order = tuple(range(state_count))
    is_question = state_count != 2 or len(states) > 1
    if not is_question and (yes := _find_yes_state(target, list(states.values()))) is not None:
        order, states = (1 - yes, yes), dict.fromkeys(states, YES)
    merged = ClaimVariable(
        bound[0].node if bound else graph.nodes.add_unnamed(target.name),
        states,
        state_count,
        is_question,
        domain_name=target.name,
        domain_states=order,
        has_invalid_evidence=any(variable.has_invalid_evidence for variable in bound),
        is_malformed=is_malformed,
    )
    variables.add_variable(merged)
    variables.by_node.update({variable.node: merged for variable in bound})
    return merged


def _find_yes_state(target: BindableVariable, bound_states: Sequence[int]) -> int | None:
    candidates = bound_states or [
        state for state, name in enumerate(target.states) if name.lower() in _AFFIRMATIVE_STATES
    ]
    return candidates[0] if len(candidates) == 1 else None


def _find_state(
    graph: GraphIndex,
    target: BindableVariable,
    claim: int,
    variable: ClaimVariable,
    state_names: Mapping[int, str | None],
) -> int | None:
    """Return the index of the state of ``target`` in which ``claim`` is true."""
    if claim in state_names:
        if (name := state_names[claim]) is None:
            return None
        names = [name]
    elif variable.is_question:
        terms, labels = graph.nodes.terms, graph.get_relation(rdf("value")).get_objects(claim)
        names = [*(get_text(terms[label]) for label in labels), get_local_name(terms[claim])]
    elif len(target.states) == 2 and (yes := _find_yes_state(target, ())) is not None:
        return yes
    else:
        names = []
    for normalize in (str, str.casefold):
        normalized = [normalize(state) for state in target.states]
        for name in map(normalize, names):
            if normalized.count(name) == 1:
                return normalized.index(name)
    choices = format_names(map(repr, target.states), len(target.states))
    text = (
        f"names {target.name!r}, but it is not clear in which state "
        f"{graph.nodes.format_node(claim)} is true; give it a pb:state out of {choices}"
    )
    graph.report_error("invalid-binding", variable.node, "variable", text, [claim])
    return None
