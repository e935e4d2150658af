"""The prior or the causes of each claim variable, and what is verified of it."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from prov_belief.provenance.claims import ClaimVariable, VariableSet
from prov_belief.provenance.combining import validate_expert_rows
from prov_belief.provenance.graph_index import GraphIndex
from prov_belief.provenance.ratings import CHANNEL_RATINGS, Ratings
from prov_belief.provenance.values import fill_distribution
from prov_belief.vocabulary import pb


def read_priors(graph: GraphIndex, ratings: Ratings, variables: VariableSet) -> None:
    """Set the prior or the causes of each of ``variables``, and its verified states."""
    priors, verified = graph.read_values("prior"), graph.read_values("verified")
    causes = graph.get_relation(pb("causedBy")).edges
    for variable in variables:
        nodes = dict.fromkeys((variable.node, *variable.states))
        caused = [node for node in nodes if node in causes] if causes else []
        if variable.number_line or variable.cells is not None:
            pass
        elif variable.domain_name is not None:
            _reject_own_table(graph, variable, [node for node in nodes if node in priors], caused)
        elif caused:
            _set_causes(graph, ratings, variables, variable, caused, priors)
        else:
            _set_prior(graph, variable, priors)
        if verified:
            _set_verified(graph, variable, verified)


def _reject_own_table(
    graph: GraphIndex, variable: ClaimVariable, with_prior: Sequence[int], caused: Sequence[int]
) -> None:
    text = f"is not allowed: the domain model's {variable.domain_name!r} gives its table"
    for name, nodes in (("prior", with_prior), ("causedBy", caused)):
        for node in nodes:
            graph.report_error("bound-claim", node, name, text)
            variable.has_invalid_table = True
    variable.is_malformed |= bool(caused)


@lru_cache(maxsize=256)
def get_uniform_prior(state_count: int) -> tuple[float, ...]:
    return fill_distribution({}, state_count)


def _set_prior(
    graph: GraphIndex, variable: ClaimVariable, priors: Mapping[int, float | None]
) -> None:
    states = variable.states
    if variable.is_question and variable.node in priors:
        text = "belongs on the question's answers"
        graph.report_error("invalid-question", variable.node, "prior", text)
        variable.has_invalid_table = True
    if priors.keys().isdisjoint(states):
        variable.prior, variable.unstated = get_uniform_prior(variable.state_count), tuple(states)
        return
    stated = {state: priors[claim] for claim, state in states.items() if claim in priors}
    valid = {state: prior for state, prior in stated.items() if prior is not None}
    variable.has_invalid_table |= len(valid) < len(stated)
    try:
        variable.prior = prior = fill_distribution(valid, variable.state_count)
    except ValueError as error:
        listed = ", ".join(
            f"{graph.nodes.format_node(claim)} {valid[state]:g}"
            for claim, state in states.items()
            if state in valid
        )
        text = f"has values of pb:prior ({listed}) {error}"
        graph.report_error("invalid-question", variable.node, "answer", text, states)
        variable.has_invalid_table = True
        return
    if variable.state_count - len(valid) > 1:
        variable.unstated = tuple(
            claim for claim, state in states.items() if state not in valid and prior[state] > 0
        )


def _set_causes(
    graph: GraphIndex,
    ratings: Ratings,
    variables: VariableSet,
    variable: ClaimVariable,
    caused: Sequence[int],
    priors: Mapping[int, float | None],
) -> None:
    stated, by_node = graph.get_relation(pb("causedBy")).edges, variables.by_node
    format_nodes, claim = graph.nodes.format_nodes, caused[0]
    variable.causes = causes = tuple(cause for node in caused for cause in stated[node])
    variable.parents = tuple(sorted({by_node[cause].node for cause in causes}))
    questions = [cause for cause in causes if cause not in by_node[cause].states]
    if variable.is_question or questions:
        text = (
            "is for yes/no claims; for a question with causes, give a domain model"
            if variable.is_question
            else f"names the question {format_nodes(questions)}; name one of its answers"
        )
        graph.report_error("invalid-cause", claim, "causedBy", text)
        variable.is_malformed = True
        return
    if claim in priors:
        text = "is not allowed on a claim with pb:causedBy"
        graph.report_error("invalid-cause", claim, "prior", text)
    rating = variable.rating = ratings.build_claim_rating(claim)
    if rating.is_invalid:
        is_complete = False
    elif rating.rule and rating.rule.rows:
        owner = rating.origins["combine"][0]
        is_complete = validate_expert_rows(graph, rating.rule.rows, causes, claim, owner)
    elif not (is_complete := all(name in rating.means for name in CHANNEL_RATINGS)):
        text = (
            f"{format_nodes(causes)} needs pb:sensitivity and pb:specificity, "
            "pb:accuracy or pb:row on the caused claim"
        )
        graph.report_error("invalid-cause", claim, "causedBy", text)
    variable.has_invalid_table |= claim in priors or not is_complete


def _set_verified(
    graph: GraphIndex, variable: ClaimVariable, verified: Mapping[int, bool | None]
) -> None:
    states, node = variable.states, variable.node
    if node in verified and node not in states:
        text = "belongs on the question's answers"
        graph.report_error("invalid-question", node, "verified", text)
        variable.has_invalid_evidence = True
    stated = {claim: verified[claim] for claim in states if claim in verified}
    if None in stated.values():
        variable.has_invalid_evidence = True
    elif stated:
        true = {states[claim] for claim, is_true in stated.items() if is_true}
        false = {states[claim] for claim, is_true in stated.items() if not is_true}
        if len(true) > 1 or len(false) == variable.state_count:
            text = (
                f"is {'true' if true else 'false'} of {graph.nodes.format_nodes(stated)}, "
                f"though exactly one answer of {graph.nodes.format_node(node)} is true"
            )
            graph.report_error("invalid-question", min(stated), "verified", text, [node])
            variable.has_invalid_evidence = True
        else:
            variable.verified = tuple(
                float(state in true if true else state not in false)
                for state in range(variable.state_count)
            )
