import gzip
import stat

import numpy as np
import pytest
import rdflib
from prov.model import ProvDocument

from prov_belief import formats
from prov_belief.assessment import assess_quads
from prov_belief.errors import UsageError, WriteError
from prov_belief.quads import Change, DoubleBlock, Quads, TripleColumns
from prov_belief.terms import get_text
from prov_belief.vocabulary import pb
from tests.formats.samples import (
    EX,
    HEAD,
    STORY,
    canonicalize_quads,
    canonicalize_trig,
    ex,
    get_pairs,
    read,
)

WRITABLE_FORMATS = [entry for entry in formats.FORMATS.values() if entry.writable]
PROV_NAMES = {"prov-json": "json", "prov-n": "provn", "prov-xml": "xml", "prov-jsonld": "jsonld"}
EDGE_CASES = r"""
:a :number 0.90, 007, 1.0e0, 0.99999996e0, "+1"^^xsd:long, "yes"^^xsd:boolean, "1"^^xsd:boolean,
    0.1234567890123456789012 ; :day "2020-01-01Z"^^xsd:date ; :name "x"^^xsd:QName ;
    :text "", " a \"b\" \\ \t\r\n <c> & ]]> 😀 ", "d"@en-gb, "e"^^:custom ;
    :link <http://example.org/>, <http://example.org/a.>, <urn:x:(1),2;3=4>, <http://é.org/★>,
        <ex:b>, [ :in [] ] ;
    prov:type :t ; prov:time "noon" ; prov:entity :x, :y ; prov:used "a file" .
:b a <http://example.org/GO:0001> . :c a <http://example.org/1> ; :p :q .
:both a prov:Entity, prov:Organization, prov:Bundle .
:claim a pb:Claim ; pb:prior 0.02 . :Lab rdfs:subClassOf :Source ; pb:accuracy 0.9 .
:step pb:row [ pb:when :a, :b ; pb:probability 0.5 ], [ pb:probability 0.1 ] .
:m prov:mentionOf :a ; prov:asInBundle :g .
"""
BUNDLES = ":g { :e a prov:Entity ; prov:wasDerivedFrom _:shared } :h { _:shared :p :e }"


@pytest.mark.parametrize("entry", WRITABLE_FORMATS, ids=lambda entry: entry.name)
@pytest.mark.parametrize("packing", ["", ".gz"])
def test_every_quad_round_trips(tmp_path, entry, packing):
    trig = STORY + EDGE_CASES + (BUNDLES if entry.holds_graphs else "")
    path = tmp_path / f"out{entry.extensions[0]}{packing}"
    assert formats.write(read(tmp_path, "in.trig", HEAD + trig), path) == []
    reread = formats.read([path])
    assert canonicalize_quads(reread) == canonicalize_trig(trig)
    assert reread.notes == []
    if entry.name in PROV_NAMES:
        content = (gzip.decompress if packing else bytes)(path.read_bytes())
        document = ProvDocument.deserialize(content=content, format=PROV_NAMES[entry.name])
        assert len(document.bundles) == 2


@pytest.mark.parametrize("extension", [".ttl", ".nq", ".json", ".provn", ".provx"])
def test_rdf_1_2_terms_and_control_characters_round_trip(tmp_path, extension):
    turtle = r':a :b <<( :c :d "e f" )>>, "g"@ar--rtl, "\u0001" .'
    formats.write(read(tmp_path, "in.ttl", HEAD + turtle), path := tmp_path / f"out{extension}")
    assert canonicalize_quads(formats.read([path])) == canonicalize_trig(turtle)


@pytest.mark.parametrize(
    "turtle", [r':a :b "\u0001" .', ":a <urn:x:1> :c .", ":a :b <<(:c :d :e)>> ."]
)
def test_unsupported_term_is_an_error_and_keeps_the_old_file(tmp_path, turtle):
    path = tmp_path / ("out.jsonld" if "<<" in turtle else "out.rdf")
    path.write_text("old")
    with pytest.raises(WriteError, match="TriG"):
        formats.write(read(tmp_path, "in.ttl", HEAD + turtle), path)
    assert path.read_text() == "old"
    assert {file.name for file in tmp_path.iterdir()} == {"in.ttl", path.name}


def test_turtle_output_notes_merged_bundles(tmp_path):
    quads = read(tmp_path, "in.trig", HEAD + ":g { :a :b :c } :h { :a :b :c, :d }")
    (note,) = formats.write(quads, tmp_path / "out.ttl")
    assert "TriG" in note.message
    assert note.nodes == (f"{EX}g", f"{EX}h")
    assert len(reread := formats.read([tmp_path / "out.ttl"])) == 2
    assert canonicalize_quads(reread) == canonicalize_trig(":a :b :c, :d .")


@pytest.mark.parametrize("extension", [".trig", ".nq", ".json"])
@pytest.mark.parametrize("graph", ["", ex("results")])
def test_a_change_is_applied(tmp_path, extension, graph):
    quads = read(tmp_path, "in.ttl", HEAD + ':c pb:prior 0.1 ; pb:belief "old" .')
    removed = quads.rows[:, 1] == quads.get_id(pb("belief"))
    change = Change(removed, [(ex("c"), pb("belief"), '"new"')], graph)
    formats.write(quads, path := tmp_path / f"out{extension}", change)
    expected_quads = canonicalize_trig(f':c pb:prior 0.1 . {graph} {{ :c pb:belief "new" }}')
    assert canonicalize_quads(formats.read([path])) == expected_quads
    assert sorted(map(str, formats.to_oxigraph(quads, change))) == expected_quads


def test_turtle_has_prefixes_and_another_parser_reads_it(tmp_path):
    formats.write(read(tmp_path, "in.ttl", HEAD + STORY), path := tmp_path / "out.ttl")
    assert "prov:wasAttributedTo :ann" in path.read_text()
    assert len(rdflib.Graph().parse(path)) == len(canonicalize_trig(STORY))


def test_quads_round_trip_across_chunk_boundaries(tmp_path):
    rows = [(ex(i), ex("p"), f'"{i} ."', ex("g") if i % 3 else "") for i in range(25_000)]
    added = [(ex(i), ex("q"), ex(i)) for i in range(25_000)]
    formats.write(Quads(rows), tmp_path / "a.trig", Change(np.zeros(len(rows), bool), added))
    assert sorted(formats.read([tmp_path / "a.trig"])) == sorted(rows + [(*t, "") for t in added])


@pytest.mark.parametrize("name", ["out.txt", "out", "out.csv", "out.gz", "out.opmx"])
def test_unwritable_extension_is_a_usage_error(name):
    with pytest.raises(UsageError, match=r"use one of \.ttl"):
        formats.get_output_format(name)


def test_a_replaced_file_keeps_its_permissions_and_its_link(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(0o640)
    link.symlink_to(target)
    with formats.open_atomic(link) as stream:
        stream.write(b"new")
        assert target.read_bytes() == b""
    assert (target.read_bytes(), stat.S_IMODE(target.stat().st_mode)) == (b"new", 0o640)
    assert link.is_symlink()


def test_missing_directory_is_a_write_error(tmp_path):
    with pytest.raises(WriteError, match=r"out\.ttl"):
        formats.write(Quads(), tmp_path / "none" / "out.ttl")


@pytest.mark.parametrize("entry", WRITABLE_FORMATS, ids=lambda entry: entry.name)
@pytest.mark.parametrize(
    "term", ['<<( :c :d <<( _:e :f "g h"@en )>> )>>', '"g"@ar--rtl', '"da39ff"^^xsd:hexBinary']
)
def test_rdf_1_2_term_reads_back_or_is_rejected(tmp_path, entry, term):
    turtle = f":r pb:asserts {term} . :s pb:asserts {term} ."
    quads, path = read(tmp_path, "in.ttl", HEAD + turtle), tmp_path / f"out{entry.extensions[0]}"
    is_triple_term = term.startswith("<<")
    if (is_triple_term and entry.name in ("n3", "rdf-xml", "json-ld")) or (
        "--" in term and entry.name == "n3"
    ):
        with pytest.raises(WriteError, match=r"RDF 1\.2 term"):
            formats.write(quads, path)
    else:
        formats.write(quads, path)
        assert canonicalize_quads(formats.read([path])) == canonicalize_trig(turtle)


@pytest.mark.parametrize("extension", [".trig", ".nq"])
def test_columns_with_unused_and_duplicate_terms_are_written(tmp_path, extension):
    terms = [ex("unused"), ex("a"), ex("p"), ex("a"), '"x"']
    added = TripleColumns(terms, np.array([[1, 2, 4], [3, 2, 2], [2, 2, 1]], np.int32))
    path = tmp_path / f"out{extension}"
    formats.write(Quads(), path, Change(np.zeros(0, bool), added, ex("g")))
    assert canonicalize_quads(formats.read([path])) == canonicalize_trig(
        ':g { :a :p "x", :p . :p :p :a }'
    )


@pytest.mark.parametrize("extension", [".ttl", ".nt"])
def test_unbuilt_doubles_are_written_like_their_terms(tmp_path, extension):
    terms = [ex("a"), ex("p"), "", "", "", '"x"']
    rows = np.array([[0, 1, 4], [0, 1, 5], [1, 1, 2]], np.int32)
    columns = TripleColumns(terms, rows, DoubleBlock(2, np.array([1e-7, 3.0, -0.25])))
    added = columns.append_triples([(ex("b"), ex("p"), ex("a"))])
    formats.write(Quads(), path := tmp_path / f"out{extension}", Change(np.zeros(0, bool), added))
    assert canonicalize_quads(formats.read([path])) == canonicalize_trig(
        ':a :p -0.25E0, "x" . :p :p 1E-07 . :b :p :a .'
    )


def test_abbreviation_leaves_the_text_of_literals_unchanged(tmp_path):
    turtle = r""":a :b "\"^^<http://example.org/x>", "\n<http://example.org/x>\n", "1.", ".5",
        "1."^^xsd:decimal, "1"^^xsd:decimal, "1.5"^^xsd:double, "INF"^^xsd:double, .5, 1.e3,
        "٣"^^xsd:integer, " 1"^^xsd:integer, "TRUE"^^xsd:boolean, true, rdf:type, :a\.b, :1 ."""
    turtle = "@prefix rdf: <http://www.w3.org/1999/02/22-rdf-syntax-ns#> ." + turtle
    formats.write(read(tmp_path, "in.ttl", HEAD + turtle), path := tmp_path / "out.ttl")
    assert canonicalize_quads(formats.read([path])) == canonicalize_trig(turtle)


@pytest.mark.parametrize("extension", [".ttl", ".nq", ".json"])
def test_results_of_a_triple_term_claim_are_written_on_a_reifier(tmp_path, extension):
    claim = f"<<( {ex('bridge')} {ex('state')} {ex('down')} )>>"
    reports = f":r pb:asserts {claim} . :s pb:asserts {claim} . pb:Source pb:accuracy 0.9 ."
    quads = read(tmp_path, "in.ttl", HEAD + reports)
    for name in ("first", "second"):
        path = tmp_path / f"{name}{extension}"
        formats.write(quads, path, assess_quads(quads).build_change())
        quads = formats.read([path])
        ((reifier, reified_term),) = get_pairs(quads, "reifies")
        assert reified_term == claim
        assert float(get_text(dict(get_pairs(quads, "belief"))[reifier])) == pytest.approx(81 / 82)
