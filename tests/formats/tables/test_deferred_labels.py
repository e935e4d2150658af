"""Labels and IRIs that are built on request equal those that are built as the table is read."""

import io
import random

import pytest

from prov_belief import term_index
from prov_belief.assessment import assess_quads
from prov_belief.formats import ReadOptions, read
from prov_belief.provenance import read_provenance

REPORTS = """source,claim,value
Ann,car,red
Ann,car,red
Bob,car,blue
Bob,"the ""big"" van",red
Ann,rain,yes
"""


@pytest.fixture
def quads(monkeypatch):
    monkeypatch.setattr(term_index, "MIN_DEFERRED_COUNT", 2)
    return read([io.BytesIO(REPORTS.encode())], ReadOptions(format="csv"))


def test_results_have_labels_that_stay_unbuilt(quads):
    result = assess_quads(quads)
    assert [entity.label for entity in result.entities] == [
        "Ann on car",
        "Ann on car",
        "Ann on rain",
        "Bob on car",
        'Bob on the "big" van',
    ]
    assert {"car = red", 'the "big" van = none of these'} < {c.label for c in result.claims}
    assert len(quads.unbuilt_columns) == 4


def test_a_node_is_found_by_its_label(quads):
    result = assess_quads(quads)
    assert result.claim("car = blue").claim == "urn:prov-belief:answer:car,blue"
    assert result.entity("Bob on car").entity == "urn:prov-belief:report:bob,car,blue,1"


def test_quads_do_not_depend_on_when_labels_are_built(quads, monkeypatch):
    monkeypatch.undo()
    assert list(quads) == list(read([io.BytesIO(REPORTS.encode())], ReadOptions(format="csv")))


def test_a_label_that_the_model_reads_is_built(quads):
    axiom = (
        b"@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> . "
        b"rdfs:label rdfs:subPropertyOf <https://w3id.org/prov-belief#confidence> ."
    )
    quads.extend(read([io.BytesIO(axiom)], ReadOptions(format="turtle")))
    messages = [note.message for note in assess_quads(quads).problems]
    assert any('pb:confidence "Bob on car" is not a number' in message for message in messages)


def generate_table(seed):
    """Names that are prefixes of each other, ten or more equal rows, and cells that spell IRIs."""
    rng = random.Random(seed)
    sources = ["a", "a b", "a-", "a1", "A1", "zoë", "https://example.org/a", "urn:z:a"]
    sources += ['"source:a,c"'] * (seed % 4 == 0)
    claims = ["c", "c+", "c1", "c,1", "urn:a:c"]
    rows = [
        f'{rng.choice(sources)},"{rng.choice(claims)}",{rng.choice(["red", "red 2", "blue"])},'
        f"{rng.choice(['', '', '70%'])}\n"
        for _ in range(40)
    ]
    return "".join(["source,claim,value,confidence\n", *rows, rows[0] * 11]).encode()


@pytest.mark.parametrize("seed", range(8))
def test_nodes_do_not_depend_on_when_iris_are_built(monkeypatch, seed):
    def read_nodes():
        quads = read([io.BytesIO(generate_table(seed))], ReadOptions(format="csv"))
        return read_provenance(quads).nodes

    built = read_nodes()
    monkeypatch.setattr(term_index, "MIN_DEFERRED_COUNT", 2)
    nodes = read_nodes()
    assert seed % 4 == 0 or not isinstance(nodes.terms, list)
    indices = range(built.find_prefix_range("<").stop)
    expected = built.terms[: len(indices)]
    assert expected == sorted(set(expected))
    assert [nodes.terms[node] for node in indices] == expected
    assert nodes.terms[: len(indices)] == list(nodes.terms)[: len(indices)] == expected
    assert nodes.get_identifiers(indices[::-1]) == built.get_identifiers(indices[::-1])
    assert list(map(nodes.find_node, expected)) == list(indices)
    assert nodes.terms[nodes.intern_term("<urn:new>")] == nodes.terms[-1] == "<urn:new>"
