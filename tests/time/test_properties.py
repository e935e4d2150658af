"""Seeded properties of dated logs: cut-offs, copies, analyses, stores and partitions."""

import random

import pytest
from rdflib import PROV, Dataset, Graph, Literal, URIRef

import prov_belief
from prov_belief.assessment import assess_quads
from prov_belief.formats import read
from prov_belief.instants import parse_cutoff
from tests.analysis.oracle import check_influences, check_reports
from tests.model.support import EX, HEADER, assess_turtle, collect_result_values
from tests.reference.graph import to_turtle
from tests.stores.cluster.support import assert_same_results, assess_in_process
from tests.time.logs import DAYS, format_day, generate_log
from tests.time.support import parse_graph

SEEDS = range(40)


def generate_either_log(seed):
    return generate_log(seed, has_half_life=seed % 2 == 1)


def cut_log(triples, day):
    later = {s for s, p, o in triples if p == "prov:generatedAtTime" and o > format_day(day)}
    dated = {s for s, p, _ in triples if p == "prov:generatedAtTime"}
    # A log lists each derivation after those of its input.
    for s, p, o in triples:
        if p in ("prov:wasDerivedFrom", "prov:wasRevisionOf") and o in later and s not in dated:
            later.add(s)
    return [
        (s, p, o)
        for s, p, o in triples
        if later.isdisjoint((s, o)) and not (p == "prov:invalidatedAtTime" and o > format_day(day))
    ]


@pytest.mark.parametrize("seed", SEEDS)
def test_cutoff_equals_the_cut_log(seed):
    rng = random.Random(seed)
    triples = [
        *generate_either_log(seed),
        (":r0", "prov:invalidatedAtTime", format_day(rng.choice(DAYS))),
    ]
    for day in DAYS:
        # Without a half-life, the cut log needs no cut-off.
        as_of = parse_cutoff(f"2024-03-{day:02}")
        expected = assess_turtle(
            to_turtle(cut_log(triples, day)), as_of=as_of if seed % 2 else None
        )
        actual = assess_turtle(to_turtle(triples), as_of=as_of)
        assert collect_result_values(actual) == pytest.approx(collect_result_values(expected))
        assert not actual.problems


@pytest.mark.parametrize(
    "lineage",
    [
        ":copy prov:wasDerivedFrom :tip .",
        ":copy prov:wasGeneratedBy :run . :run prov:used :a . :a prov:wasDerivedFrom :tip .",
        ":copy prov:wasDerivedFrom :draft . :draft prov:wasDerivedFrom :copy, :tip .",
    ],
)
def test_undated_copy_exists_only_once_its_input_does(lineage):
    graph = parse_graph(f"""{lineage} :copy pb:asserts :c . :c pb:prior 0.5 .
        :tip pb:asserts :c ; pb:accuracy 0.6 ; prov:generatedAtTime "2024-03-02T00:00:00Z" .""")
    beliefs = [prov_belief.assess(graph, as_of=f"2024-03-0{day}").belief(":c") for day in (1, 2)]
    assert beliefs == pytest.approx([0.5, 0.6])


@pytest.mark.parametrize(
    "lineage",
    [
        ":copy prov:alternateOf :paper .",
        ":paper prov:specializationOf :copy .",
        ":paper prov:hadMember :copy .",
        ":paper prov:hadMember :chapter . :chapter prov:hadMember :copy .",
        ":copy prov:hadMember :paper .",
        ":paper prov:hadMember :page . :copy prov:wasDerivedFrom :page ; pb:accuracy 1 .",
        ":copy prov:alternateOf :paper ; prov:wasAttributedTo :archive .",
        """:copy prov:alternateOf :reprint ; prov:wasAttributedTo :archive ; pb:accuracy 1 .
           :reprint prov:wasDerivedFrom :paper ; pb:accuracy 1 .""",
        """:copy prov:alternateOf :paper, :later .
           :later prov:wasAttributedTo :ann ; prov:generatedAtTime "2024-03-09" .""",
    ],
)
def test_undated_alias_exists_only_once_its_document_does(lineage):
    graph = parse_graph(f"""{lineage} :copy pb:asserts :c . :c pb:prior 0.5 . :ann pb:accuracy 0.6 .
        :paper prov:wasAttributedTo :ann ; prov:generatedAtTime "2024-03-02" .""")
    beliefs = [prov_belief.assess(graph, as_of=f"2024-03-0{day}").belief(":c") for day in (1, 2)]
    assert beliefs == pytest.approx([0.5, 0.6])
    assert prov_belief.timeline(graph, ":c").points[0].belief == pytest.approx(0.6)


def test_undated_alias_exists_once_a_dated_entity_cites_it():
    graph = parse_graph(""":page pb:accuracy 0.6 . pb:Process pb:accuracy 1 .
        :v2 prov:specializationOf :page ; prov:wasAttributedTo :ann ; dcterms:issued "2024-03-05" .
        :a pb:asserts :c ; prov:wasDerivedFrom :page ; dcterms:issued "2024-03-01" .
        :b pb:asserts :c ; prov:wasDerivedFrom :page ; dcterms:issued "2024-03-01" .""")
    assert prov_belief.assess(graph, as_of="2024-03-02").belief(":c") == pytest.approx(0.6)


def test_cutoff_notes_the_reports_that_it_cannot_date():
    turtle = """:dated pb:asserts :c ; dcterms:issued "2024-03-05" . :undated pb:asserts :c .
        :copy pb:asserts :c ; prov:wasDerivedFrom :dated ."""
    notes = assess_turtle(turtle, as_of=parse_cutoff("2024-03-01")).notes
    assert [(note.kind, note.nodes) for note in notes] == [("undated-report", (f"{EX}undated",))]
    assert not assess_turtle(turtle).notes


def test_cutoff_hides_later_activities_and_checks():
    earlier = """
        :load prov:used :raw ; prov:generated :old ; prov:endedAtTime "2024-03-01T10:00" .
        :fine pb:checks :old ; pb:passed true ."""
    later = """
        :reload prov:used :raw, :patch ; prov:generated :new ; prov:endedAtTime "2024-03-02T10:00" .
        :old pb:overwrittenBy :new . :broken pb:checks :new ; pb:passed false .
        :audit pb:checks :old ; pb:passed false ; prov:generatedAtTime "2024-03-03" .
        :note prov:qualifiedDerivation [ prov:entity :raw ] ; dcterms:issued "2024-04" ."""
    actual = assess_turtle(earlier + later, as_of=parse_cutoff("2024-03-01"))
    assert collect_result_values(actual) == collect_result_values(assess_turtle(earlier))
    assert not actual.notes


def test_later_nanopublication_has_not_retracted(tmp_path):
    path = tmp_path / "retraction.trig"
    path.write_text(f"""{HEADER}
        :r pb:asserts :c ; prov:wasAttributedTo :ann .
        :np <http://www.nanopub.org/nschema#hasAssertion> :g ; dcterms:created "2024-03-02" .
        :g {{ :ann <http://purl.org/nanopub/x/retracts> :r }}""")
    for as_of, expected in (("2024-03-01", 0.9), ("2024-03-02", 0.5)):
        assert assess_quads(read([path]), as_of=parse_cutoff(as_of)).belief(":c") == expected
    dataset = Dataset("ProvBelief")
    dataset.parse(path)
    dataset.add((URIRef(f"{EX}r"), PROV.generatedAtTime, Literal("2024-03-01")))
    assert prov_belief.explain(dataset, f"{EX}c", as_of="2024-03-01").belief == 0.9
    assert [point.belief for point in prov_belief.timeline(dataset, f"{EX}c").points] == [0.9, 0.5]
    with pytest.raises(prov_belief.UsageError, match="on one machine"):
        assess_in_process([path], as_of=parse_cutoff("2024-03-01"))


@pytest.mark.parametrize("seed", SEEDS)
def test_copy_changes_no_belief_at_a_cutoff(seed):
    rng, triples, as_of = random.Random(seed), generate_either_log(seed), parse_cutoff("2024-03-09")
    statements = [triple for triple in triples if triple[1] in ("pb:asserts", "pb:denies")]
    report, predicate, claim = rng.choice(statements)
    copy = [(":copy", predicate, claim), (":copy", "prov:wasDerivedFrom", report)]
    copy += [(":copy", "prov:wasAttributedTo", ":dee")] * rng.randrange(2)
    copy += [(":copy", "prov:generatedAtTime", format_day(5))] * rng.randrange(2)
    before, after = (assess_turtle(to_turtle(t), as_of=as_of) for t in (triples, triples + copy))
    assert after.belief(claim) == pytest.approx(before.belief(claim))


@pytest.mark.parametrize("seed", SEEDS)
def test_explanation_equals_reassessment(seed):
    others = "".join(f":x{n} pb:{('asserts', 'denies')[n % 2]} :c . " for n in range(30))
    graph = parse_graph(to_turtle(generate_either_log(seed)) + others * (seed % 4 < 2))
    explanation = prov_belief.explain(graph, f"{EX}c")
    check_reports(
        graph, explanation, [e for e in explanation.reports if ":x" not in e.report.label]
    )
    check_influences(graph, explanation, explanation.influences[seed % 3 :: 3][:2])


@pytest.mark.parametrize("seed", range(8))
def test_live_store_equals_a_fresh_assessment(seed):
    turtle = (
        to_turtle(generate_log(seed))
        + 'pb:Claim pb:halfLife "P2D" . pb:Question pb:halfLife "P1D" .'
    )
    triples = sorted(parse_graph(turtle))
    random.Random(seed).shuffle(triples)
    graph, claim = Graph(store=prov_belief.ProvBeliefStore()), URIRef(f"{EX}c")
    for triple in triples:
        graph.add(triple).value(claim, prov_belief.PB.belief)
    belief = graph.value(claim, prov_belief.PB.belief).toPython()
    assert belief == pytest.approx(assess_turtle(turtle).belief(":c"))


@pytest.mark.parametrize("as_of", [None, parse_cutoff("2024-03-02")])
def test_partitions_equal_a_fresh_assessment(tmp_path, as_of):
    path = tmp_path / "logs.ttl"
    logs = (to_turtle(generate_either_log(seed)) for seed in range(12))
    prefixed = (f"@prefix : <{EX}{number}.> .\n{log}" for number, log in enumerate(logs))
    path.write_text(HEADER + "".join(prefixed) + 'pb:Question pb:halfLife "P3D" .')
    result = assess_in_process([path], as_of=as_of, partition_size=40)
    assert_same_results(result, assess_quads(read([path]), as_of=as_of))
