"""Ignored or reinterpreted input produces a note."""

import pytest

from prov_belief.assessment import assess_quads
from prov_belief.formats import read
from tests.model.support import CASES, EX, HEADER, assess_turtle


@pytest.mark.parametrize(
    ("case", "kind", "node_names", "advice"),
    [
        ("off-topic", "off-topic-input", "weather1 weather2", "pb:about"),
        ("anonymous-inputs", "anonymous-input", "prompt1 prompt2 prompt3", "pb:combine"),
        ("fusion-majority", "anonymous-witness", "s1 s2 s3 s4", "pb:NonEvidence"),
        ("diagnosis-from-symptom", "linked-input", "r s", "pb:firstHand"),
        ("mirror-of-a-step", "mirror", "mirror r", "pb:firstHand"),
        ("circular-reporting", "cycle", "a b", "pb:firstHand"),
        ("correction", "correction", "v1 v2", "remove any link"),
        ("one-author-contradicts", "self-contradiction", "r1 r2", "pb:independent"),
        ("misquotation", "miscopy", "r s", "pb:firstHand"),
        ("rebuttal", "rebuttal", "check rumour", "pb:firstHand false"),
        ("withdrawn", "withdrawn", "story", "pb:retracted false"),
        ("off-topic-only-input", "unsupported", "r1 r2", "pb:about"),
    ],
)
def test_note_names_its_nodes_and_the_overriding_annotation(case, kind, node_names, advice):
    notes = assess_turtle((CASES / f"{case}.ttl").read_text()).notes
    note = next(note for note in notes if note.kind == kind)
    assert {EX + name for name in node_names.split()} <= set(note.nodes)
    assert all(f":{name}" in note.message for name in node_names.split())
    assert advice in note.message


def test_fully_attributed_graph_needs_no_note():
    assert assess_turtle((CASES / "dengue.ttl").read_text()).notes == []


@pytest.mark.parametrize(
    ("text", "expected_text"),
    [
        (":r prov:wasAttributedTo :clinic . :school pb:trust 0 .", "does not mention: :school"),
        (":r prov:wasAttributedTo :a . :a pb:confidence 0.5 .", "no effect on :a"),
        (":r pb:asserts :c . :c pb:belief 0.1 .", "use pb:prior"),
        (":s pb:asserts :c . :x prov:wasDerivedFrom :s ."
         ":r pb:denies :c ; prov:wasDerivedFrom :x .", "copy error"),
    ],
)  # fmt: skip
def test_ineffective_annotation_produces_a_note(text, expected_text):
    result = assess_turtle(text)
    assert not result.problems
    assert any(expected_text in note.message for note in result.notes)


def test_file_without_provenance_produces_a_note(tmp_path):
    texts = {
        "run.ttl": ":r pb:asserts :c .",
        "labels.ttl": ':r rdfs:label "Report" .',
        "stray.ttl": ':book a :Book ; rdfs:label "Unrelated" .',
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(HEADER + text)
    (note,) = assess_quads(read([tmp_path / name for name in texts])).notes
    assert note.message.endswith("stray.ttl: holds no provenance and no annotation.")
