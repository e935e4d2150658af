"""Decisions, compared with hand arithmetic and with reassessing every possible answer."""

import io

import pytest
from prov.model import ProvDocument
from rdflib import PROV, Literal, URIRef

import prov_belief
from prov_belief import PB
from tests.analysis.oracle import (
    EX,
    EXAMPLES,
    approximate,
    compute_belief,
    compute_probability,
    copy_graph,
    enumerate_joint_states,
    load_hiker,
    parse_graph,
)

BET = """
    :bet pb:action :go, :stay .
    :go pb:outcome [ pb:claim :c ; pb:ifTrue -30 ; pb:ifFalse 10 ] .
    :stay pb:outcome [ pb:claim :c ; pb:ifTrue 0 ; pb:ifFalse 0 ] .
"""


def compute_best_utility(belief_in_c):
    return max(10 - 40 * belief_in_c, 0)


def collect_gains(decision):
    return {(inquiry.method, inquiry.node.label): inquiry.gain for inquiry in decision.inquiries}


def compute_gain(graph, yes, no):
    """Return the gain from observing `yes` or `no`. Posteriors average to the current belief."""
    current = compute_belief(graph, EX.c)
    high, low = (compute_belief(copy_graph(graph).add(answer), EX.c) for answer in (yes, no))
    if high == approximate(low):
        return 0
    probability = (current - low) / (high - low)
    return approximate(
        probability * compute_best_utility(high)
        + (1 - probability) * compute_best_utility(low)
        - compute_best_utility(current)
    )


def compute_reading_gain(graph, entity, claim=EX.c):
    return compute_gain(graph, (entity, PB.asserts, claim), (entity, PB.denies, claim))


def compute_asking_gain(graph, agent, claim=EX.c):
    return compute_reading_gain(
        copy_graph(graph).add((EX.answer, PROV.wasAttributedTo, agent)), EX.answer, claim
    )


def test_single_claim_decision_equals_hand_arithmetic():
    result = prov_belief.decide(parse_graph(BET + ":c pb:prior 0.2 ."))
    assert [(e.action.label, e.expected_utility) for e in result.actions] == [
        (":go", 2),
        (":stay", 0),
    ]
    (switch,) = result.switches
    assert (switch.belief, switch.below.label, switch.above.label) == (0.25, ":go", ":stay")
    assert (result.best.label, result.value_of_perfect_information) == (":go", 6)
    assert (result.inquiries, result.next_step, result.notes) == ((), None, ())


def test_dominated_action_has_no_switch_point():
    more = """:bet pb:action :hedge, :fool .
        :hedge pb:outcome [ pb:claim :c ; pb:ifTrue -6 ; pb:ifFalse 6 ] .
        :fool pb:outcome [ pb:claim :c ; pb:ifTrue -20 ; pb:ifFalse 7 ] ."""
    result = prov_belief.decide(parse_graph(BET + more))
    assert [(e.belief, e.above.label) for e in result.switches] == [
        (approximate(1 / 7), ":hedge"),
        (0.5, ":stay"),
    ]
    assert [note.kind for note in result.notes] == ["assumed-prior"]


def test_inquiry_gains_equal_reassessment():
    graph = parse_graph(load_hiker().serialize().replace(":dengue", ":c") + BET)
    graph.set((EX.c, PB.prior, Literal(0.15)))
    inquiries = prov_belief.decide(graph).inquiries
    assert {inquiry.method for inquiry in inquiries} == {"ask", "read", "verify"}
    assert sum(inquiry.gain > 0 for inquiry in inquiries) > 8
    verified = [(EX.symptoms, PB.verified, Literal(flag)) for flag in (True, False)]
    for inquiry in inquiries:
        node = URIRef(inquiry.node.iri)
        if inquiry.method == "verify":
            assert inquiry.gain == compute_gain(graph, *verified)
        else:
            entity = (
                graph.value(None, PROV.wasAttributedTo, node) if inquiry.method == "ask" else node
            )
            assert inquiry.gain == compute_reading_gain(graph, entity, EX.symptoms), inquiry


def test_copy_of_an_observed_report_has_zero_gain():
    graph = parse_graph(
        BET
        + """:c pb:prior 0.1 . :s prov:wasAttributedTo :ann ; pb:asserts :c ; pb:accuracy 0.75 .
        :copy prov:wasDerivedFrom :s ; pb:about :c . :priced prov:wasDerivedFrom :copy ; pb:cost 1 .
        :again prov:wasAttributedTo :ann ; pb:about :c . :lab pb:about :c ."""
    )
    assert collect_gains(prov_belief.decide(graph)) == {
        ("read", ":lab"): compute_reading_gain(graph, EX.lab),
        **dict.fromkeys([("read", ":copy"), ("read", ":priced"), ("read", ":again")], 0),
        ("ask", ":ann"): 0,
    }


def test_gain_of_sources_outside_the_network():
    graph = parse_graph(
        BET
        + """:c pb:prior 0.1 . :r prov:wasDerivedFrom :s ; pb:asserts :c ; pb:accuracy 0.8 .
        :echo prov:wasDerivedFrom :s ; pb:about :c . :vet a prov:Agent ; pb:accuracy 0.8 .
        :a pb:about :c ; prov:wasAttributedTo :twice . :twice pb:accuracy 0.95 .
        :b pb:about :c ; prov:wasAttributedTo :twice ; pb:accuracy 0.6 .
        :expert pb:cost 2 ; pb:accuracy 0.99 ."""
    )
    assert collect_gains(prov_belief.decide(graph)) == {
        **{("read", f":{e}"): compute_reading_gain(graph, EX[e]) for e in ("s", "echo", "a", "b")},
        **{("ask", f":{e}"): compute_asking_gain(graph, EX[e]) for e in ("vet", "expert")},
    }


def test_independent_source_can_be_asked_again():
    graph = parse_graph(
        BET + ":c pb:prior 0.05 . :r prov:wasAttributedTo :meter ; pb:asserts :c ."
        ":meter pb:independent true ."
    )
    (inquiry,) = prov_belief.decide(graph).inquiries
    assert inquiry.gain == compute_asking_gain(graph, EX.meter) != 0


def test_inquiries_rank_by_gain_less_cost():
    turtle = (
        ":c pb:prior 0.2 ; pb:cost 5.5 . :good pb:accuracy 0.95 ; pb:cost 1 . :free pb:about :c ."
    )
    result = prov_belief.decide(parse_graph(BET + turtle))
    assert [(e.node.label, e.net_gain) for e in result.inquiries] == [
        (":free", approximate(0.72 * 10 - 0.02 * 30 - 2)),
        (":good", approximate(0.76 * 10 - 0.01 * 30 - 2 - 1)),
        (":c", 0.5),
    ]
    assert result.next_step == result.inquiries[1]
    assert "If you can read :free, that is worth 4.6; give it a cost." in prov_belief.to_text(
        result
    )


def test_next_step_without_costs_has_the_largest_gain():
    result = prov_belief.decide(parse_graph(BET + ":c pb:prior 0.2 . :free pb:about :c ."))
    assert "Before acting, read :free: the answer is worth 4.6" in prov_belief.to_text(result)


def test_report_inherits_the_cost_of_its_producer():
    turtle = """:c pb:prior 0.2 . :lab pb:cost 50 .
        :test prov:wasAttributedTo :lab ; pb:about :c .
        :old prov:wasAttributedTo :lab ; pb:about :c ; pb:cost 20 ."""
    result = prov_belief.decide(parse_graph(BET + turtle))
    assert {e.node.label: e.cost for e in result.inquiries} == {":old": 20, ":lab": 50, ":test": 50}
    assert "No single inquiry is worth its cost." in prov_belief.to_text(result)


def test_decision_on_several_claims_equals_enumeration():
    graph = parse_graph("""
        :q pb:answer :flu, :cold, :none . :flu pb:prior 0.3 . :rain pb:prior 0.4 .
        :fever pb:causedBy :flu ; pb:accuracy 0.8 . :r prov:wasDerivedFrom :s ; pb:asserts :fever .
        :rest pb:outcome [ pb:claim :flu ; pb:ifTrue 5 ], [ pb:claim :cold ; pb:ifTrue 1 ],
            [ pb:claim :none ; pb:ifTrue -2 ] .
        :walk pb:outcome [ pb:claim :fever ; pb:ifTrue 0 ; pb:ifFalse 4 ],
            [ pb:claim :rain ; pb:ifTrue -1 ; pb:ifFalse 2 ] .""")
    joint = [
        (state | {"rain": rain}, weight * probability)
        for state, weight in enumerate_joint_states(graph, EX.q)
        for rain, probability in ((True, 0.4), (False, 0.6))
    ]

    def list_utilities(state):
        rest = {"flu": 5, "cold": 1, "none": -2}[state["q"]]
        return rest, 4 * (state["fever"] == "no") + (-1 if state["rain"] else 2)

    def compute_expected_utilities(condition=lambda state: True):
        return [
            sum(w * list_utilities(s)[action] for s, w in joint if condition(s))
            for action in (0, 1)
        ]

    result, current = prov_belief.decide(graph), max(compute_expected_utilities())
    assert sorted(action.expected_utility for action in result.actions) == approximate(
        sorted(compute_expected_utilities())
    )
    perfect = sum(weight * max(list_utilities(state)) for state, weight in joint)
    assert result.value_of_perfect_information == approximate(perfect - current)
    informed = max(compute_expected_utilities(lambda s: s["s"] == "yes")) + max(
        compute_expected_utilities(lambda s: s["s"] == "no")
    )
    assert collect_gains(result) == {("read", ":s"): approximate(informed - current)}
    fever = compute_probability(joint, lambda state: state["fever"] == "yes")
    (switch,) = (point for point in result.switches if point.claim.label == ":fever")
    assert compute_expected_utilities()[1] - 4 * (switch.belief - fever) == approximate(
        compute_expected_utilities()[0]
    )


def test_results_are_written_only_on_request_and_replaced():
    graph = prov_belief.load(EXAMPLES / "hiker.ttl", EXAMPLES / "hiker-decision.csv")
    plain = len(graph)
    first = prov_belief.decide(graph)
    assert len(graph) == plain
    prov_belief.decide(graph, write=True)
    written = len(graph)
    assert prov_belief.decide(graph, write=True) == first
    assert len(graph) == written
    decision = URIRef(first.decision.iri)
    action = graph.value(decision, PB.bestAction)
    assert float(graph.value(action, PB.expectedUtility)) == approximate(
        20 - 220 * compute_belief(load_hiker(), EX.dengue)
    )
    inquiry = graph.value(None, PB.ask, EX.districtHospital)
    assert float(graph.value(inquiry, PB.netGain)) == first.next_step.net_gain
    prov_belief.assess(graph)
    assert (decision, None, None) not in graph
    assert (inquiry, None, None) not in graph


def test_results_are_written_to_a_prov_document():
    document = ProvDocument()
    document.add_namespace("ex", str(EX))
    document.add_namespace("pb", str(PB))
    claim = document.entity("ex:c", {"pb:prior": 0.2})
    document.entity("ex:lab", {"pb:about": claim.identifier})
    for name, utilities in {"go": (-30, 10), "stay": (0, 0)}.items():
        terms = {
            "pb:claim": claim.identifier,
            "pb:ifTrue": utilities[0],
            "pb:ifFalse": utilities[1],
        }
        outcome = document.entity(f"ex:{name}Outcome", terms)
        action = document.entity(f"ex:{name}", {"pb:outcome": outcome.identifier})
    first = prov_belief.decide(document, write=True)
    records = len(document.records)
    assert prov_belief.decide(document, write=True) == first
    assert len(document.records) == records
    assert len(action.get_attribute("pb:expectedUtility")) == 1


@pytest.mark.parametrize(
    ("turtle", "message"),
    [
        (":c pb:prior 0.2 .", "No decision was found"),
        (":go pb:outcome [ pb:claim :c ; pb:ifTrue 1 ; pb:ifFalse 0 ] .", "two or more"),
        (BET + ":bet pb:action :wait .", ":wait pb:outcome has no value"),
        (BET + ":go pb:outcome [ pb:claim :d ; pb:ifTrue 1 ] .", "needs pb:ifFalse"),
        (
            BET + ":q pb:answer :d, :e . :go pb:outcome [ pb:claim :d ; pb:ifTrue 1 ] .",
            "every answer",
        ),
        (BET + ":q pb:answer :d, :e . :go pb:outcome [ pb:claim :q ; pb:ifTrue 1 ] .", "question"),
        (BET + ":go pb:outcome [ pb:claim :c ; pb:ifTrue 1 ; pb:ifFalse 0 ] .", "two different"),
        (BET.replace("-30", '"bad"'), 'an outcome of :go: pb:ifTrue "bad" is not a number'),
        (BET.replace("-30", "-1e300"), "too large"),
        (BET.replace("ifFalse 10", "ifFalse 10 ; pb:ifTru 3"), "Did you mean pb:ifTrue"),
        (BET + ":ann pb:cost -1 .", "below 0"),
        (BET + ":c pb:prior 2 .", "not a probability"),
    ],
)
def test_invalid_decision_raises_data_error(turtle, message):
    with pytest.raises(prov_belief.DataError, match=message):
        prov_belief.decide(parse_graph(turtle))


def test_one_of_several_decisions_must_be_named():
    graph = parse_graph(BET + ":other pb:action :go, :stay .")
    with pytest.raises(prov_belief.UsageError, match=":bet, :other"):
        prov_belief.decide(graph)
    assert prov_belief.decide(graph, "other").decision.label == ":other"


def load_with_table(text, tmp_path):
    (tmp_path / "utilities.csv").write_text(text, encoding="utf-8")
    return prov_belief.load(EXAMPLES / "hiker.ttl", tmp_path / "utilities.csv")


@pytest.mark.parametrize(
    "text",
    [
        "action,claim,if true,if false\nGo,Dengue outbreak,-200,20\nStay,:dengue,0,0",
        "My options\n\nClaim;If False;If True;Action\n"
        "dengue OUTBREAK;20,0;\u2212200;Go\n\ndengue;0;0;Stay",
        "decision,action,claim,pb:ifTrue,if_false,note\nTrip,Go,dengue,-2e2,+20,x\nTrip,Stay,dengue,0,0,",
    ],
)
def test_utility_table_accepts_varied_headers_and_separators(text, tmp_path):
    result = prov_belief.decide(load_with_table(text, tmp_path))
    utility = 20 - 220 * compute_belief(load_hiker(), EX.dengue)
    actual = [(action.action.label, action.expected_utility) for action in result.actions]
    assert actual == [("Go", approximate(utility)), ("Stay", 0)]


@pytest.mark.parametrize(
    ("text", "amount"),
    [
        ("-2,000.5", -2000.5),
        ("2.000,5", 2000.5),
        ("2\u00a0000", 2000),
        ("1,250,000", 1_250_000),
        ("(2,000.25)", -2000.25),
        ("0,125", 0.125),
    ],
)
def test_amounts_accept_grouping_and_parentheses(text, amount, tmp_path):
    table = f'action,claim,if true,if false\nGo,dengue,"{text}","{text}"\nStay,dengue,-1e9,-1e9'
    result = prov_belief.decide(load_with_table(table, tmp_path))
    assert result.actions[0].expected_utility == approximate(amount)


def test_actions_with_one_name_are_separate_in_each_decision(tmp_path):
    rows = ["a,wait,dengue,1,1", "a,go,dengue,2,2", "b,wait,dengue,4,4", "b,go,dengue,3,3"]
    graph = load_with_table("\n".join(["decision,action,claim,if true,if false", *rows]), tmp_path)
    assert [prov_belief.decide(graph, name).best.label for name in "ab"] == ["go", "wait"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("Go,Dengue outbrake,-200,20", 'row 3, column "claim".*Did you mean "Dengue outbreak"'),
        ("Go,Village clinic,-200,20", "is no claim"),
        ('Go,dengue,"-2,000",20', "no mark for thousands"),
        ("Go,dengue,-200,20 hours", 'column "if false"'),
        (",dengue,-200,20", "this cell is empty"),
    ],
)
def test_invalid_row_raises_read_error(row, message, tmp_path):
    with pytest.raises(prov_belief.ReadError, match=message):
        load_with_table(f"action,claim,if true,if false\nStay,dengue,0,0\n{row}", tmp_path)


def test_reports_table_may_have_an_action_column():
    graph = prov_belief.load(
        io.BytesIO(b"source,claim,value,action,cost\nann,c,yes,file,3"), format="csv"
    )
    assert prov_belief.assess(graph).belief("c") == 0.9


def test_gain_with_answers_of_equal_utility():
    graph = parse_graph(BET + ":q pb:answer :c, :d, :e . :scout a prov:Agent ; pb:accuracy 0.8 .")
    # Stay on hearing :c; go on either of the others, each wrongly heard one time in ten.
    go_on_other = 2 * (10 * (0.8 + 0.1) - 30 * 0.1) / 3
    assert collect_gains(prov_belief.decide(graph))["ask", ":scout"] == approximate(go_on_other)


def test_a_cost_without_an_inquiry_gets_a_note():
    turtle = """:c pb:prior 0.2 . :other pb:prior 0.5 ; pb:cost 1 .
        :r pb:asserts :c ; prov:wasAttributedTo :clinic . :clinic pb:cost 1 ."""
    (note,) = prov_belief.decide(parse_graph(BET + turtle)).notes
    assert (note.kind, note.nodes) == ("omitted-inquiry", (str(EX.other),))
