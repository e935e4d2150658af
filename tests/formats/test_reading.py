import gzip
import io
import json
import subprocess
import sys

import pytest

from prov_belief import formats
from prov_belief.errors import ReadError, UsageError
from prov_belief.formats.identifiers import is_valid_iri, make_valid_iri
from prov_belief.terms import make_literal
from tests.formats.samples import (
    HEAD,
    MALFORMED_SAMPLES,
    STORY,
    VALID_SAMPLES,
    canonicalize_quads,
    canonicalize_trig,
    ex,
    get_note_kinds,
    get_pairs,
    read,
    save_file,
)

SAMPLES = VALID_SAMPLES | MALFORMED_SAMPLES | {"story.ttl": HEAD + STORY}
RDF_XML = """<?xml version="1.0" encoding="ISO-8859-1"?>
<!DOCTYPE rdf:RDF [<!ENTITY ex "http://example.org/">]>
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:ex="&ex;">
<rdf:Description rdf:about="&ex;a b"><ex:name>Zoë</ex:name></rdf:Description></rdf:RDF>"""


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("disguise", ["{}", "{}.gz", "no-extension", "wrong.rdf", "UTF-16"])
def test_format_is_detected_from_content(tmp_path, name, disguise):
    text = SAMPLES[name].lstrip("\ufeff") if disguise == "UTF-16" else SAMPLES[name]
    data = text.replace("\n", "\r\n").encode("utf-16" if disguise == "UTF-16" else "utf-8")
    packed = gzip.compress(data) if disguise.endswith(".gz") else data
    assert canonicalize_quads(read(tmp_path, disguise.format(name), packed)) == canonicalize_trig(
        STORY
    )


def test_standard_input_and_streams_are_read(monkeypatch):
    data = VALID_SAMPLES["story.provn"].encode()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(data))))
    assert canonicalize_quads(formats.read(["-"])) == canonicalize_trig(STORY)
    assert canonicalize_quads(formats.read([io.BytesIO(data)])) == canonicalize_trig(STORY)


def test_format_option_overrides_detection_except_for_other_syntaxes(tmp_path):
    story = save_file(tmp_path, "story.ttl", VALID_SAMPLES["story.json"])
    ratings = save_file(tmp_path, "ratings.ttl", HEAD + ":ann pb:trust 0.5 .")
    quads = formats.read([story, ratings], formats.ReadOptions("prov-json"))
    assert canonicalize_quads(quads) == canonicalize_trig(STORY + ":ann pb:trust 0.5 .")
    with pytest.raises(ReadError, match="not valid JSON"):
        formats.read([ratings], formats.ReadOptions("prov-json"))
    with pytest.raises(UsageError, match="choose from turtle"):
        formats.read([ratings], formats.ReadOptions("ttl2"))


def test_every_unreadable_file_is_named_with_its_line(tmp_path):
    files = {
        "a.ttl": HEAD + ":a :b :c .\n:a :b .",
        "good.ttl": HEAD + STORY,
        "b.json": '{"entity":\n {,}}',
        "c.xml": "<a xmlns='urn:a'>\n\n<b></a>",
        "d.provn": "document\nentity(a\nendDocument",
        "e.ttl": b'<a:a> <a:b>\n"caf\xe9" .',
        "f.ttl": "<a:a> <a:b> <a:c .\n<a:d> <a:e> <a:f> .",
        "g.ttl.gz": gzip.compress(b"<a:a> <a:b> <a:c> .")[:-9],
    }
    paths = [save_file(tmp_path, *file) for file in files.items()]
    with pytest.raises(ReadError) as caught:
        formats.read([*paths, tmp_path / "missing.ttl", tmp_path / "."])
    places = [line.split(":")[0] for line in str(caught.value).splitlines()]
    assert [place.removeprefix(str(tmp_path)) for place in places] == [
        "/a.ttl, line 6",
        "/b.json, line 2",
        "/c.xml, line 3",
        "/d.provn, line 3",
        "/e.ttl, line 2",
        "/f.ttl, line 1",
        "/g.ttl.gz",
        "/missing.ttl",
        "",
    ]


@pytest.mark.parametrize("content", ["", "{}", "[]", HEAD, "document endDocument"])
def test_an_empty_file_is_noted(tmp_path, content):
    assert get_note_kinds(read(tmp_path, "ratings", content)) == {"empty"}


def test_origins_are_recorded_and_prefixes_merged(tmp_path):
    first = save_file(tmp_path, "a.ttl", "@prefix ex: <urn:a:> . ex:a ex:b ex:c .")
    second = save_file(tmp_path, "b.ttl", "@prefix ex: <urn:b:> . ex:a ex:b ex:c .")
    quads = formats.read([first, second])
    assert quads.prefixes == {"ex": "urn:a:", "ex2": "urn:b:"}
    assert [quads.get_origin(row) for row in range(2)] == [first.name, second.name]


def test_all_readers_give_a_literal_the_same_escapes(tmp_path):
    text = 'a "b" \\ \t\x1f\x7f <<( . \n é'
    turtle = rf'{HEAD} :a :b "a \"b\" \\ \t\u001F\u007F <<( . \n \u00e9"^^xsd:string .'
    json = {"prefix": {"default": "http://example.org/"}, "entity": {"a": {"b": text}}}
    for name, content in {"a.ttl": turtle, "a.json": json}.items():
        assert get_pairs(read(tmp_path, name, content), "b") == {(ex("a"), make_literal(text))}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.ttl", HEAD + '<http://example.org/a b> :name "Zoë" .'),
        ("a.nq", '<http://example.org/a b> <http://example.org/name> "Zoë" .'),
        ("a.owl", RDF_XML.encode("latin-1")),
        ("a.jsonld", {"@id": "http://example.org/a b", "http://example.org/name": "Zoë"}),
        ("a.json", {"entity": {"http://example.org/a b": {"http://example.org/name": "Zoë"}}}),
        (
            "a.provx",
            '<p:document xmlns:p="http://www.w3.org/ns/prov#" xmlns:s="http://example.org/a b">'
            '<p:entity p:id="s:"><name xmlns="http://example.org/">Zoë</name></p:entity>'
            "</p:document>",
        ),
        ("a.provn", 'prefix ex <http://example.org/> entity(ex:a b, [ex:name="Zoë"])'),
    ],
)
def test_all_readers_percent_encode_a_space_in_an_identifier(tmp_path, name, content):
    quads = read(tmp_path, name, content)
    assert get_pairs(quads, "name") == {(ex("a%20b"), '"Zoë"')}
    assert "invalid-iri" in get_note_kinds(quads)


@pytest.mark.parametrize(
    "text", ["a b", "http://h/[1]", "http://h:x/", "x:%zz#a#b", "", "é:é", "http://[", "a:\ud800"]
)
def test_any_text_makes_a_valid_iri(text):
    assert is_valid_iri(make_valid_iri(text))
    assert make_valid_iri(make_valid_iri(text)) == make_valid_iri(text)


@pytest.mark.parametrize(
    ("extension", "content"),
    [
        ("ttl", HEAD + "<#run> prov:used _:b1 ."),
        ("nq", "<#run> <http://www.w3.org/ns/prov#used> _:b1 ."),
        ("jsonld", {"@id": "#run", "http://www.w3.org/ns/prov#used": {"@id": "_:b1"}}),
        ("json", {"used": {"_:u": {"prov:activity": "run", "prov:entity": "_:b1"}}}),
        ("provn", "document used(run, _:b1, -) endDocument"),
        (
            "provx",
            '<document xmlns="http://www.w3.org/ns/prov#">'
            '<used><activity ref="run"/><entity ref="_:b1"/></used></document>',
        ),
    ],
)
def test_local_names_are_scoped_to_their_file_and_addressable(tmp_path, extension, content):
    content = content if isinstance(content, str) else json.dumps(content)
    files = [
        save_file(tmp_path, f"{name}.{extension}", content + " " * index)
        for index, name in enumerate("ab")
    ]
    ratings = save_file(tmp_path, "ratings.ttl", f"{HEAD} <a.{extension}#run> pb:trust 0 .")
    quads = formats.read([*files, files[0], ratings])
    runs, inputs = map(set, zip(*get_pairs(quads, "used"), strict=True))
    assert {run.rpartition("/")[2] for run in runs} == {f"{file.name}#run>" for file in files}
    assert len(inputs) == 2
    assert {node for node, _ in get_pairs(quads, "trust")} == {r for r in runs if "/a." in r}


@pytest.mark.parametrize("name", ["run:1", "urn:run:1", "0659a54f-b713-4f86-a917-5be166a14110"])
def test_global_identifier_is_one_node_across_files(tmp_path, name):
    first = save_file(tmp_path, "a.json", {"used": {"_:1": {"activity": name, "entity": "in"}}})
    second = save_file(tmp_path, "sub/b.provn", f"wasGeneratedBy(out, {name})")
    quads = formats.read([first, second])
    ((user, _),), ((_, generator),) = get_pairs(quads, "used"), get_pairs(quads, "wasGeneratedBy")
    assert user == generator


def test_turtle_file_may_contain_named_graphs_and_triple_terms(tmp_path):
    trig = ':g { :a :b _:c {| :said "x y" |} } _:c :d :e .'
    assert canonicalize_quads(read(tmp_path, "a.ttl", HEAD + trig)) == canonicalize_trig(trig)


def test_n3_formula_is_not_asserted(tmp_path):
    quads = read(tmp_path, "a.n3", HEAD + ":a :b :c . :bob :says { :a :b :d } .")
    assert get_pairs(quads, "b") == {(ex("a"), ex("c"))}
    assert get_note_kinds(quads) == {"formula"}


def test_turtle_imports_no_heavy_library(tmp_path):
    path = save_file(tmp_path, "a.ttl", HEAD + STORY)
    script = (
        "import sys; from prov_belief import formats as f;"
        "f.write(f.read([sys.argv[1]]), sys.argv[1]);"
        "print(*{'rdflib', 'prov', 'lxml'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script, path]).strip() == b""
