"""Questions with many answers: the compact tables give the results of the square ones."""

import random

import pytest

import prov_belief
from prov_belief.network.passes import outcome_tables
from tests.analysis.oracle import EX, approximate, assess_copy, copy_graph, parse_graph
from tests.analysis.random_graphs import add_evidence_rules

ANSWERS = [":c", ":other", ":third", ":fourth", ":fifth", ":neither"]
DECISION = """
    :go pb:outcome [ pb:claim :c ; pb:ifTrue 9 ; pb:ifFalse -3 ] .
    :stay pb:outcome [ pb:claim :other ; pb:ifTrue 5 ; pb:ifFalse 0 ] .
    :expert pb:cost 0.1 ; pb:accuracy 0.8 .
"""


def generate_question(seed):
    """Return reports on a question, of which some copy or combine others or share an author."""
    rng = random.Random(seed)
    lines = [f":q pb:answer {', '.join(ANSWERS)} ."]
    lines += (f":named{n} pb:asserts {answer} ." for n, answer in enumerate(ANSWERS[:-1]))
    lines += rng.choice(
        [[], [], [":q pb:sharedError 0.2 ."], [":q pb:ambiguity 0.2 ."], [":q pb:hardRate 0.4 ."]]
    )
    lines += [":sign pb:causedBy :c ; pb:accuracy 0.8 . :x pb:asserts :sign ."] * (seed % 3 == 0)
    for number in range(rng.randint(4, 8)):
        inputs = rng.sample(range(number), min(number, rng.choice([0, 0, 0, 1, 1, 2])))
        lines += (f":e{number} prov:wasDerivedFrom :e{earlier} ." for earlier in inputs)
        statement = f"pb:{rng.choice(['asserts'] * 4 + ['denies'])} {rng.choice(ANSWERS)}"
        probabilities = {
            statement + rng.choice(["", "", " ; pb:confidence 0.8"]): 0.8 if number else 1,
            f"prov:wasAttributedTo :author{rng.randrange(5)}": 0.4,
            f"pb:accuracy {rng.choice([0.1, 0.6, 0.75, 0.95])}": 0.5,
            "pb:trust 0.8": 0.2,
        }
        lines += (f":e{number} {text} ." for text, p in probabilities.items() if rng.random() < p)
    turtle = "\n".join(lines)
    return (add_evidence_rules(turtle, seed) if seed % 2 else turtle) + DECISION


def collect_results(graph):
    """Return the numbers of each analysis, by a key that does not depend on their order."""
    assessment = assess_copy(graph)
    results = {claim.claim: claim.belief for claim in assessment.claims}
    if assessment.problems:
        return results
    learned = prov_belief.assess(copy_graph(graph), learn=True)
    results |= {claim.claim + " learned": claim.belief for claim in learned.claims}
    explanation = prov_belief.explain(graph, EX.c)
    results["independent"] = explanation.belief_if_independent
    results |= {("without", e.report.iri): e.belief_without for e in explanation.reports}
    results |= {("low", i.node.iri, i.term): i.belief_at_low for i in explanation.influences}
    hypotheses = prov_belief.hypotheses(graph, EX.c, count=2)
    best, *others = (hypothesis.probability for hypothesis in hypotheses.hypotheses)
    if others != [approximate(best)]:
        results |= {("error", s.link): s.probability for s in hypotheses.suspects}
    inquiries = prov_belief.decide(graph).inquiries
    return results | {(i.method, i.node.iri, i.claim.iri): i.gain for i in inquiries}


@pytest.mark.parametrize("seed", range(8))
def test_outcome_tables_change_no_result(seed, monkeypatch):
    graph = parse_graph(generate_question(seed))
    expected = collect_results(graph)
    monkeypatch.setattr(outcome_tables, "MAX_SQUARE_TABLE_STATES", 2)
    monkeypatch.setattr(outcome_tables, "_MAX_SQUARE_ENTRIES", 0)
    assert collect_results(graph) == {key: approximate(value) for key, value in expected.items()}
