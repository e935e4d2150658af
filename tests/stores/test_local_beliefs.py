"""``Recorder.belief`` equals a fresh assessment, and its work does not grow with the history."""

import random
from collections import Counter

import pytest
from rdflib import PROV, RDF, Graph, Literal

import prov_belief
from prov_belief import PB, Recorder
from prov_belief.stores import local_beliefs, results
from prov_belief.stores.oxigraph import OxigraphBackend
from tests.stores.support import EX

pytestmark = pytest.mark.filterwarnings("ignore:The rating of")

LEARNED_RATINGS = """
@prefix : <http://example.org/> . @prefix pb: <https://w3id.org/prov-belief#> .
pb:Claim pb:baseRate 0.4 ; pb:hardRate 0.1 ; pb:learned [ pb:property pb:baseRate ; pb:count 9 ] .
pb:Source pb:accuracy 0.8 ; pb:correlated true .
<urn:prov-belief:source:agent%200> pb:confusion :cell,
    [ pb:actual "b" ; pb:reported "b" ; pb:probability 0.7 ],
    [ pb:actual "c" ; pb:reported "c" ; pb:probability 0.9 ] .
:cell pb:actual "a" ; pb:reported "a" ; pb:probability 0.8 .
"""
FIRST_HAND_RATING = "<http://www.w3.org/ns/prov#Agent> pb:firstHand 0.3 ."


def record_random_turn(recorder, rng, turn, entities, disruption_rate):
    """Record documents on a claim, and steps on them and on earlier outputs; return the claim."""

    def is_disrupted():
        return rng.random() < disruption_rate

    def report(entity, source):
        options = {"confidence": rng.choice([None, None, 0.8, 0.3]), "source": source}
        options["time"] = f"2026-01-{turn + 1:02}" if is_disrupted() else None
        options["corrects"] = rng.sample(entities, 1) if entities and is_disrupted() else ()
        recorder.report(rng.choice(answers), rng.random() < 0.7, entity=entity, **options)

    claim = EX[f"c{(number := rng.randint(max(turn - 2, 0), turn))}"]
    answers = [claim]
    if number % 3 == 2:
        answers += EX[f"c{number}b"], EX[f"c{number}c"]
        recorder.graph += ((EX[f"q{number}"], PB.answer, answer) for answer in answers)
        recorder.graph += ((a, RDF.value, Literal(v)) for a, v in zip(answers, "abc", strict=True))
    inputs = [EX[f"doc{index}"] for index in rng.sample(range(5), rng.randint(0, 2))]
    for document in inputs:
        report(document, rng.choice([None, f"site {document[-1]}", "agent 0"]))
    for index in range(rng.randint(1, 3)):
        inputs += entities[-1:] if rng.random() < 0.9 else []
        inputs += [EX[f"bare{rng.randrange(2)}"]] * (rng.random() < 0.1)
        output, agent = EX[f"out{turn}_{index}"], rng.choice([None, "agent 0", "agent 1"])
        if rng.random() < 0.5:
            recorder.graph += ((output, PROV.wasDerivedFrom, node) for node in inputs)
        else:
            ratings = {"combine": "all"} if is_disrupted() else {"accuracy": rng.choice([None, 1])}
            with recorder.step(inputs=inputs, outputs=output, agent=agent, plan=EX.plan, **ratings):
                pass
        if not inputs or rng.random() < 0.4:
            report(output, agent)
        entities.append(output)
        inputs = inputs[: rng.randint(0, 1)]
    if is_disrupted() or is_disrupted():
        node, other = (rng.choice([*entities, EX.doc0, EX.bare0]) for _ in range(2))
        changes = [
            lambda: recorder.rate(node, trust=0.5),
            lambda: recorder.rate("agent 1", first_hand=0.5),
            lambda: recorder.rate(node, first_hand=rng.random() < 0.5),
            lambda: recorder.rate(node, correlated=True),
            lambda: recorder.estimate("cost", 20 + turn, entity=node),
            lambda: recorder.graph.add((EX[f"q{turn % 3}"], PB.answer, claim)),
            lambda: recorder.graph.remove((EX.cell, PB.actual, None)),
            lambda: recorder.rate(EX.bare0, accuracy=0.7),
            lambda: recorder.graph.add((node, PB.retracted, Literal(True))),
            lambda: recorder.graph.add((node, PROV.wasDerivedFrom, other)),
            lambda: recorder.graph.add((node, PROV.wasAttributedTo, EX.editor)),
            lambda: recorder.graph.add((node, PROV.alternateOf, other)),
            lambda: recorder.graph.add((node, PB.accuracy, Literal(2))),
            lambda: recorder.graph.add((EX.association, PROV.hadPlan, node)),
            lambda: recorder.graph.remove((node, PB.asserts, None)),
            lambda: recorder.graph.remove((node, PROV.wasDerivedFrom, None)),
        ]
        rng.choice(changes)()
    return claim


def compare_random_history(seed, turn_count):
    recorder, copy = Recorder(), Recorder(Graph())
    histories = [(recorder, random.Random(seed), []), (copy, random.Random(seed), [])]
    for target in (recorder, copy) if seed % 2 else ():
        target.graph.parse(data=LEARNED_RATINGS + FIRST_HAND_RATING * (seed % 4 == 1))
    for turn in range(turn_count):
        for target, rng, entities in histories:
            claim = record_random_turn(target, rng, turn, entities, seed % 3 * 0.04)
        # Any other read would bring all results up to date.
        actual, expected = recorder.belief(claim), copy.belief(claim)
        assert actual == (expected and pytest.approx(expected, abs=1e-9)), (seed, turn)


@pytest.mark.parametrize("seed", range(12))
def test_belief_equals_that_of_a_fresh_assessment(seed, monkeypatch):
    monkeypatch.setattr(results, "_MIN_LARGE_NODE_COUNT", 1)
    monkeypatch.setattr(local_beliefs, "MAX_DEPTH", 1 + seed // 3 % 3)
    compare_random_history(seed, 8)


@pytest.mark.parametrize("history", ["reports", "steps", "rebuttals", "questions", "learned"])
def test_triples_read_per_turn_do_not_grow(history, monkeypatch):
    counts, match_triples = Counter(), OxigraphBackend.triples

    def count_triples(*arguments):
        for triple in match_triples(*arguments):
            counts[turn] += 1
            yield triple

    monkeypatch.setattr(OxigraphBackend, "triples", count_triples)
    monkeypatch.setattr(OxigraphBackend, "dump", lambda _: pytest.fail("The whole store was read."))
    turn, recorder, memory = None, Recorder(), []
    recorder.rate(PB.Source, accuracy=0.8)
    # Two sources of accuracy 0.8 give odds of 16. A rebuttal divides those by 4, and the learned
    # base rate multiplies them by 2/3.
    expected = {"rebuttals": 4 / 5, "learned": 32 / 35}.get(history, 16 / 17)
    if history == "learned":
        recorder.graph.parse(data=LEARNED_RATINGS)
        recorder.rate(PB.Source, correlated=False)
    for turn in range(24):
        claim, texts = EX[f"claim{turn}"], [f"Document {(turn + k) % 5}" for k in range(2)]
        documents = [recorder.report(claim, entity=text, source=text) for text in texts]
        recorder.rate(texts[0], trust=1)
        if history == "questions":
            recorder.graph += ((EX[f"q{turn}"], PB.answer, a) for a in (claim, EX[f"not{turn}"]))
        if history == "steps":
            answer = f"This is answer {turn}."
            with recorder.step(inputs=[f"Question {turn}", *texts, *memory], outputs=answer):
                pass
            memory = [recorder.report(claim, entity=answer, source="Agent")]
        else:
            memory = [recorder.report(claim, source="Agent", derived_from=documents + memory)]
        if history == "rebuttals":
            memory = [recorder.report(claim, False, source="Critic", derived_from=memory)]
        assert recorder.belief(claim) == pytest.approx(expected)
    assert 0 < counts[23] <= counts[13]
    monkeypatch.undo()
    assert prov_belief.assess(recorder.graph).belief(claim) == pytest.approx(expected)


def test_impossible_evidence_behind_distant_steps_gives_no_belief(monkeypatch):
    monkeypatch.setattr(results, "_MIN_LARGE_NODE_COUNT", 1)
    recorder = Recorder()
    entity = recorder.report(EX.c)
    assert recorder.belief(EX.c) == pytest.approx(0.9)
    for index in range(6):
        with recorder.step(inputs=entity, outputs=(entity := EX[f"copy{index}"]), accuracy=1):
            pass
    recorder.report(EX.c, False, entity=entity)
    assert recorder.belief(EX.c) is None


def test_results_deferred_by_close_are_computed_when_read(tmp_path):
    for holds, expected in ((True, 0.8), (False, 0.5)):
        with Recorder(tmp_path / "store") as recorder:
            recorder.rate(PB.Source, accuracy=0.8)
            report = recorder.report(EX.c, holds)
            assert recorder.belief(EX.c) == pytest.approx(expected)
    with Recorder(tmp_path / "store") as recorder:
        assert float(recorder.graph.value(EX.c, PB.belief)) == pytest.approx(0.5)
        assert float(recorder.graph.value(report, PB.credibility)) == pytest.approx(0.8)
