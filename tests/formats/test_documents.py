from datetime import UTC, datetime

import numpy as np
import pytest
from prov.identifier import Namespace
from prov.model import PROV_REC_CLS, ProvDocument, ProvElement, ProvEntity, ProvRelation

from prov_belief import formats
from prov_belief.errors import ReadError
from prov_belief.quads import Change
from prov_belief.terms import make_literal
from prov_belief.vocabulary import pb, prov, rdf, xsd
from tests.formats.samples import (
    EX,
    HEAD,
    STORY,
    VALID_SAMPLES,
    canonicalize_quads,
    canonicalize_trig,
    ex,
    get_note_kinds,
    get_pairs,
    read,
)


@pytest.fixture
def document():
    """Return a document with every record type, both unqualified and qualified."""
    time = datetime(2020, 1, 2, 3, 4, 5, tzinfo=UTC)
    document = ProvDocument()
    document.add_namespace("ex", EX)
    values = [1, 2**40, 2**70, 0.1, float("inf"), True, "text", time]
    document.entity("ex:e", [("ex:value", value) for value in values] + [("prov:location", "here")])
    document.activity("ex:a", time, time, {"prov:label": "run"})
    document.agent("ex:ag", {"prov:type": document.valid_qualified_name("prov:Person")})
    document.collection("ex:c")
    document.generation("ex:e", "ex:a", time, "ex:g")
    document.generation("ex:f", None, time)
    document.usage("ex:a", "ex:d")
    document.usage("ex:a", "ex:d", other_attributes={"prov:role": "input"})
    document.usage("ex:a", "ex:x", identifier="ex:shared")
    document.usage("ex:b", "ex:y", identifier="ex:shared")
    document.start("ex:a", "ex:d", "ex:b", time)
    document.end("ex:a", None, "ex:b")
    document.invalidation("ex:d", "ex:a")
    document.communication("ex:a", "ex:b")
    document.derivation("ex:e", "ex:d", "ex:a", "ex:g", "ex:u")
    document.revision("ex:f", "ex:e")
    document.derivation("ex:f", "ex:e")
    document.quotation("ex:q", "ex:e", identifier="ex:quoting")
    document.attribution("ex:e", "ex:ag")
    document.association("ex:a", None, "ex:plan")
    document.delegation("ex:ag", "ex:boss", "ex:a")
    document.influence("ex:e", "ex:boss")
    document.specialization("ex:e", "ex:d")
    document.alternate("ex:e", "ex:f")
    document.membership("ex:c", "ex:e")
    document.mention("ex:m", "ex:inner", "ex:bundle")
    document.bundle("ex:bundle").entity("ex:inner")
    return document


def build_change(quads, number, graph=""):
    """Return a change that, like an assessment, replaces earlier beliefs with ``number``."""
    rows = list(quads)
    runs = {s for s, _, o, _ in rows if o == pb("Assessment")}
    removed = np.array([s in runs or p == pb("belief") for s, p, _, _ in rows])
    added = [(ex(node), pb("belief"), make_literal(number, xsd("decimal"))) for node in NODES]
    added += [(f"_:run{number[-1]}", rdf("type"), name) for name in RUN_CLASSES]
    return Change(removed, added, graph)


NODES = ("e", "inner", "claim")
RUN_CLASSES = (pb("Assessment"), prov("Activity"))


def test_records_become_prov_o():
    quads = formats.from_document(ProvDocument.deserialize(content=VALID_SAMPLES["story.json"]))
    assert canonicalize_quads(quads) == canonicalize_trig(STORY)
    assert quads.prefixes["ex"] == EX


@pytest.mark.parametrize(("name", "extension"), [("json",) * 2, ("provn",) * 2, ("xml", "provx")])
def test_document_round_trips_through_quads(tmp_path, document, name, extension):
    document.serialize(str(path := tmp_path / f"a.{extension}"), format=name)
    formats.write(formats.read([path]), path)
    assert ProvDocument.deserialize(str(path), format=name) == document


@pytest.mark.parametrize("graph", ["", ex("results")])
def test_change_replaces_earlier_results_and_preserves_other_quads(document, graph):
    before = canonicalize_quads(formats.from_document(document))
    for number in ("0.1", "0.20"):
        quads = formats.from_document(document)
        formats.change_document(document, quads, build_change(quads, number, graph))
    quads = formats.from_document(document)
    change = build_change(quads, "0.3")
    results = [quad for quad, is_result in zip(quads, change.removed, strict=True) if is_result]
    assert sorted(quad[:3] for quad in results) == sorted(build_change(quads, "0.20").added)
    assert canonicalize_quads(set(quads) - set(results)) == before


def test_results_become_attributes_of_existing_records(document):
    quads = formats.from_document(document)
    formats.change_document(document, quads, build_change(quads, "0.20"))
    reloaded = ProvDocument.deserialize(content=document.serialize())
    (bundle,) = reloaded.bundles
    for container, name in [(reloaded, "ex:e"), (bundle, "ex:inner"), (reloaded, "ex:claim")]:
        (record,) = container.get_record(name)
        assert [belief.value for belief in record.get_attribute("pb:belief")] == ["0.20"]


@pytest.mark.parametrize("extension", [".json", ".provn", ".provx", ".provjsonld"])
def test_triple_terms_and_binary_literals_round_trip(tmp_path, extension):
    turtle = r"""
    :r pb:asserts <<( :bridge :state :down )>> ; prov:wasDerivedFrom <<( _:b :p "1 %"@en )>> ;
        a <<( :a :b <<( :c :d 0.10 )>> )>> ;
        prov:qualifiedUsage [ a prov:Usage ; prov:entity :e ; prov:hadRole <<( :a :b :c )>> ] ;
        prov:used :e ;
        :bytes "FFfe00"^^xsd:hexBinary, "//4A"^^xsd:base64Binary, "no hex"^^xsd:hexBinary,
            ""^^xsd:base64Binary, "ex:a"^^prov:QualifiedName, "x"^^prov:InternationalizedString .
    _:b rdf:reifies <<( :bridge :state :down )>> ."""
    formats.write(read(tmp_path, "in.ttl", HEAD + turtle), path := tmp_path / f"out{extension}")
    assert canonicalize_quads(formats.read([path])) == canonicalize_trig(turtle)


def test_bytes_attribute_becomes_a_binary_literal(document):
    document.entity("ex:blob", {"ex:bytes": b"\xff\xfe\x00"})
    literal = make_literal("//4A", xsd("base64Binary"))
    assert get_pairs(formats.from_document(document), "bytes") == {(ex("blob"), literal)}


def test_string_reference_may_use_a_second_prefix_of_a_namespace(document):
    document.add_namespace("alias", EX)
    document.add_namespace("pb", pb("")[1:-1])
    document.entity("ex:report", {"pb:asserts": "alias:flood"})
    assert get_pairs(formats.from_document(document), "asserts") == {(ex("report"), ex("flood"))}


def test_relation_without_a_required_argument_gets_a_note():
    document = ProvDocument(namespaces={"ex": EX})
    document.derivation("ex:b", None)
    (note,) = formats.from_document(document).notes
    assert note.kind == "missing-end"
    assert "wasDerivedFrom(ex:b, -" in note.message


@pytest.fixture
def register_record_type(monkeypatch):
    """Return a function that defines a record class, as the packages that extend ``prov`` do."""

    def register(record_type, base, arguments=()):
        members = {"get_type": lambda _: record_type, "FORMAL_ATTRIBUTES": arguments}
        monkeypatch.setitem(PROV_REC_CLS, record_type, type("Extension", (base,), members))
        return record_type

    return register


def test_extension_records_are_read_as_their_prov_type(register_record_type):
    voprov = Namespace("voprov", "http://www.ivoa.net/documents/ProvenanceDM/index.html#")
    arguments = (voprov["configured"], voprov["configurator"])
    document = ProvDocument(namespaces={"ex": EX})
    document.new_record(register_record_type(voprov["DatasetEntity"], ProvEntity), "ex:raw")
    document.new_record(register_record_type(voprov["Parameter"], ProvElement), "ex:gain")
    relation_type = register_record_type(voprov["ConfigurationRelation"], ProvRelation, arguments)
    nodes = map(document.valid_qualified_name, ("ex:run", "ex:gain"))
    document.new_record(relation_type, "ex:link", list(zip(arguments, nodes, strict=True)))
    quads = formats.from_document(document)
    assert canonicalize_quads(quads) == canonicalize_trig(
        f"""@prefix v: <{voprov.uri}> .
        :raw a prov:Entity, v:DatasetEntity . :gain a prov:Entity, v:Parameter .
        :run prov:wasInfluencedBy :gain ; prov:qualifiedInfluence :link .
        :link a prov:Influence, v:ConfigurationRelation ; prov:influencer :gain ."""
    )
    assert get_note_kinds(quads) == {"extension"}


def test_unknown_relation_type_is_rejected(register_record_type):
    document = ProvDocument()
    document.new_record(register_record_type(Namespace("ex", EX)["Link"], ProvRelation), None)
    with pytest.raises(ReadError, match="ex:Link is not a PROV relation"):
        formats.from_document(document)
