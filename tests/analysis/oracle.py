"""Expected values by brute force: edit a copy of an rdflib graph, and assess it again."""

import math
from itertools import product
from pathlib import Path
from unittest.mock import patch

import pytest
from rdflib import OWL, Graph, Literal, Namespace, URIRef

import prov_belief
from prov_belief import PB
from prov_belief.api.inputs import to_quads
from prov_belief.assessment import NodeLookup, create_compiler
from prov_belief.assessment.beliefs import infer_all_beliefs
from prov_belief.inference import Settings
from prov_belief.network.scope import KEY_STRIDE, Scope
from tests.model.support import CASES, HEADER

EX = Namespace("http://example.org/")
EXAMPLES = Path(__file__).parents[2] / "examples"
VALID_CASES = sorted(path.stem for path in CASES.glob("*.ttl") if "impossible" not in path.stem)


def parse_graph(turtle):
    graph = Graph().parse(data=HEADER + turtle)
    graph.bind("", EX)
    return graph


def load_case(name):
    return Graph().parse(CASES / f"{name}.ttl")


def load_hiker():
    return Graph().parse(EXAMPLES / "hiker.ttl")


def copy_graph(graph):
    copy = Graph(bind_namespaces="none")
    copy += graph
    return copy


def assess_copy(graph):
    return prov_belief.assess(copy_graph(graph), strict=False)


def compute_belief(graph, subject, kind="claim"):
    if kind == "entity":
        return assess_copy(graph).credibility(URIRef(subject))
    # Credibilities and result triples would double the time.
    compiler = create_compiler(to_quads(graph))
    claim = NodeLookup(compiler.tables).find_claim(URIRef(subject))
    belief = infer_all_beliefs(compiler, Settings(), None)[0].get_belief(claim)
    return belief and belief.belief


def approximate(value):
    return value if value is None else pytest.approx(value, rel=1e-7, abs=1e-11)


def compute_log_odds(probability):
    return math.log(probability / (1 - probability))


def find_synonyms(graph, iri):
    node = URIRef(iri)
    return {node, *graph.objects(node, OWL.sameAs), *graph.subjects(OWL.sameAs, node)}


def find_linked_claims(graph, claim):
    linked = set(pending := [URIRef(claim)])
    for node in pending:
        for link in (PB.causedBy, PB.answer, OWL.sameAs):
            neighbors = {*graph.objects(node, link), *graph.subjects(link, node)} - linked
            linked |= neighbors
            pending += neighbors
    return linked


def list_void_statements(graph):
    """Return the (report, claim) pairs that are withdrawn, superseded or unsupported."""
    compiler = create_compiler(to_quads(graph))
    claims, get_identifiers = compiler.tables.claims, compiler.tables.nodes.get_identifiers
    scope = Scope.from_components(compiler.tables, claims.well_formed_components)
    keys = scope.statement_keys[compiler.compile_network(scope).mark_void_statements()].tolist()
    return {
        tuple(map(URIRef, get_identifiers([report, claim])))
        for instance, report in (divmod(key, KEY_STRIDE) for key in keys)
        for claim in claims.variables[scope.variables[instance]].states
    }


def remove_statements(graph, report, claims=None, void=frozenset()):
    """Return a copy in which ``report`` is only pb:about ``claims``; by default all it states.

    The ``void`` statements stay, and no other report becomes withdrawn.
    """
    graph = copy_graph(graph)
    for node in find_synonyms(graph, report):
        for term in (PB.asserts, PB.denies, PB.estimates):
            for stated in list(graph.objects(node, term)):
                claim = graph.value(stated, PB.claim) if term == PB.estimates else stated
                if (claims is None or claim in claims) and (node, claim) not in void:
                    graph.remove((node, term, stated)).add((node, PB.about, claim))
                    graph.add((node, PB.retracted, Literal(False)))
    return graph


def set_parameter(graph, iri, term, value):
    """Return a copy with one value set. The other answers to a question keep their proportions."""
    node, original, graph = URIRef(iri), graph, copy_graph(graph)
    if term == "prior" and (question := graph.value(None, PB.answer, node)):
        result = assess_copy(original)
        others = {a: result.claim(a).prior for a in graph.objects(question, PB.answer) if a != node}
        for answer, prior in others.items():
            # On an open question, a stated prior would count an answer that nobody credible gives.
            if prior > 1e-15 or (answer, PB.prior, None) in graph:
                graph.set((answer, PB.prior, Literal((1 - value) * prior / sum(others.values()))))
    for synonym in find_synonyms(graph, iri):
        graph.remove((synonym, PB[term], None))
    return graph.add((node, PB[term], Literal(value)))


def compute_varied_belief(graph, result, assignments):
    """Return the belief of ``result`` after ``assignments``, each an influence and its value."""
    source_accuracy = 0.9
    for influence, value in assignments:
        if influence.is_assumed and influence.node.iri == str(PB.Source):
            source_accuracy = value
        else:
            graph = set_parameter(graph, influence.node.iri, influence.term, value)
    # Sources and processes share the built-in accuracy, so that of processes is stated.
    if source_accuracy != 0.9 and (PB.Process, PB.accuracy, None) not in graph:
        graph = set_parameter(graph, PB.Process, "accuracy", 0.9)
    with patch("prov_belief.network.cpts.DEFAULT_ACCURACY", source_accuracy):
        return compute_belief(graph, result.subject.iri, result.kind)


def check_reports(graph, explanation, effects=None):
    """Check the belief, and the belief without each of ``effects``, by default all reports."""
    claim = explanation.subject.iri
    linked = find_linked_claims(graph, claim)
    assert explanation.belief == approximate(compute_belief(graph, claim))
    void = list_void_statements(graph)
    for effect in explanation.reports if effects is None else effects:
        expected = compute_belief(remove_statements(graph, effect.report.iri, linked, void), claim)
        assert effect.belief_without == approximate(expected), effect.report


def check_influences(graph, result, influences=None):
    """Check the beliefs at the bounds, and the flip, of ``influences``; by default of all."""

    def compute_belief_at(influence, value):
        return compute_varied_belief(graph, result, [(influence, value)])

    for influence in result.influences if influences is None else influences:
        expected = [compute_belief_at(influence, v) for v in (influence.low, influence.high)]
        actual = [influence.belief_at_low, influence.belief_at_high]
        assert actual == list(map(approximate, expected)), influence
        if (flip := influence.flips_at) is None:
            beliefs = [compute_belief_at(influence, v) for v in (0.001, influence.value, 0.999)]
            assert not min(beliefs) + 1e-9 < result.threshold < max(beliefs) - 1e-9, influence
        else:
            step = 1e-5 * min(flip, 1 - flip) + 2e-10
            values = max(flip - step, 0), min(flip + step, 1)
            beliefs = [compute_belief_at(influence, value) for value in values]
            assert min(beliefs) - 1e-9 <= result.threshold <= max(beliefs) + 1e-9, influence


def enumerate_joint_states(graph, claim):
    """Return every joint state of the claim's exported network, with its posterior."""
    model, evidence = prov_belief.to_pgmpy(graph, claim)
    cpds = model.get_cpds()
    names = [cpd.variable for cpd in cpds]
    states_by_name = {cpd.variable: cpd.state_names[cpd.variable] for cpd in cpds}
    choices = [[evidence[name]] if name in evidence else states_by_name[name] for name in names]
    weighted = []
    for states in product(*choices):
        state = dict(zip(names, states, strict=True))
        entries = (
            cpd.values[tuple(cpd.name_to_no[name][state[name]] for name in cpd.variables)]
            for cpd in cpds
        )
        weighted.append((state, math.prod(entries)))
    total = sum(weight for _, weight in weighted)
    return [(state, weight / total) for state, weight in weighted]


def compute_probability(joint, event, given=lambda state: True):
    allowed = [(state, weight) for state, weight in joint if given(state)]
    return sum(w for state, w in allowed if event(state)) / sum(w for _, w in allowed)


def list_labels(nodes):
    return [node.label for node in nodes]
