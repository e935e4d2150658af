"""Nothing is fetched, and input past a limit is refused."""

import gzip
import socket

import pytest

from prov_belief import formats
from prov_belief.errors import ReadError
from tests.formats.samples import EX, HEAD, canonicalize_quads, canonicalize_trig, read, save_file

PROV = 'xmlns:prov="http://www.w3.org/ns/prov#"'
RDF = f'xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="{EX}"'
NESTED = {
    "blank.ttl": lambda n: HEAD + ":a :p " + "[ :p " * n + ":z" + " ]" * n + " .",
    "list.ttl": lambda n: HEAD + ":a :p " + "( " * n + ")" * n + " .",
    "term.ttl": lambda n: HEAD + ":a :p " + "<<( :s :p " * n + '")]"' + " )>>" * n + " .",
    "reified.ttl": lambda n: HEAD + ":a :p " + "<< :s :p " * n + ":z" + " >>" * n + " .",
    "term.nq": lambda n: "<a:a> <a:p> " + "<<( <a:)> <a:p> " * n + "<a:z>" + " )>>" * n + " .",
    "a.json": lambda n: '{"entity": {"e": {"p": ' + '["]", ' * n + "1" + "]" * n + "}}}",
    "a.jsonld": lambda n: '{"@id": "a:a", "a:p": ' * n + "1" + "}" * n,
    "a.provx": lambda n: (
        f'<prov:document {PROV}><prov:entity prov:id="e">{"<a>" * n}{"</a>" * n}'
        "</prov:entity></prov:document>"
    ),
    "a.rdf": lambda n: (
        f"<rdf:RDF {RDF}><A>" + '<p rdf:parseType="Resource">' * n + "</p>" * n + "</A></rdf:RDF>"
    ),
}


@pytest.fixture
def url():
    """The address of a listener of our own, which no test may reach."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/thing"
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize("name", NESTED)
def test_nesting_beyond_the_depth_limit_is_rejected(tmp_path, name):
    assert len(read(tmp_path, name, NESTED[name](190))) > 0
    for depth in (210, 100_000):
        with pytest.raises(ReadError, match="limit is 200 levels"):
            read(tmp_path, name, NESTED[name](depth))
    assert len(read(tmp_path, name, NESTED[name](210), limits=formats.Limits(depth=220))) > 0


@pytest.mark.parametrize("name", ["term.ttl", "term.nq", "a.json", "a.jsonld", "a.provx", "a.rdf"])
def test_raised_depth_limit_does_not_overflow_the_stack(tmp_path, name):
    with pytest.raises(ReadError, match="nested too deeply"):
        read(tmp_path, name, NESTED[name](100_000), limits=formats.Limits(depth=10**9))


def test_brackets_in_strings_do_not_count_as_nesting(tmp_path):
    marks = "[(<<{" * 300
    turtle = f":a :b \"{marks}\", '''it's\n{marks}''', <a:{'(' * 300}> . # {marks}"
    assert len(read(tmp_path, "a.ttl", HEAD + turtle)) == 3
    assert len(read(tmp_path, "a.json", {"entity": {"e": {"p": f'\\"{marks}'}}})) == 2


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_file_beyond_the_size_limit_is_rejected(tmp_path, pack):
    data = b"<a:a> <a:b> <a:c> .".ljust(10_000)
    assert len(read(tmp_path, "a.nt", pack(data), limits=formats.Limits(size=10_000))) == 1
    with pytest.raises(ReadError, match="limit is 9,999 bytes"):
        read(tmp_path, "a.nt", pack(data), limits=formats.Limits(size=9_999))


@pytest.mark.parametrize(("levels", "size"), [(12, 2**30), (4, 5_000)])
def test_xml_entities_count_towards_the_size(tmp_path, levels, size):
    entities = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(levels))
    xml = (
        f'<!DOCTYPE r [<!ENTITY e0 "ha">{entities}]>'
        f"<rdf:RDF {RDF}><A><p>&e{levels};</p></A></rdf:RDF>"
    )
    with pytest.raises(ReadError, match="limit"):
        read(tmp_path, "a.rdf", xml, limits=formats.Limits(size=size))


def test_xml_external_entities_are_not_loaded(tmp_path, url):
    private = save_file(tmp_path, "private.txt", "private words").as_uri()
    body = f"<rdf:RDF {RDF}><A><p>&e;</p></A></rdf:RDF>"
    for place in (private, url):
        with pytest.raises(ReadError) as caught:
            read(tmp_path, "a.rdf", f'<!DOCTYPE r [<!ENTITY e SYSTEM "{place}">]>{body}')
        assert "private words" not in str(caught.value)
    definitions = save_file(tmp_path, "a.dtd", '<!ENTITY e "private words">').as_uri()
    for place in (definitions, url):
        for doctype in (f'SYSTEM "{place}"', f'[<!ENTITY % d SYSTEM "{place}"> %d;]'):
            with pytest.raises(ReadError):
                read(tmp_path, "a.rdf", f"<!DOCTYPE r {doctype}>{body}")


@pytest.mark.parametrize(
    "wrap",
    [
        lambda url: url,
        lambda url: [{}, url],
        lambda url: {"@version": 1.1, "@import": url},
        lambda url: {"@version": 1.1, "T": {"@id": "a:T", "@context": url}},
    ],
)
def test_a_context_comes_only_from_a_file_that_the_user_names(tmp_path, url, wrap):
    context = save_file(tmp_path, "context.json", {"@context": {"p": f"{EX}p"}})
    for place in (url, context.as_uri(), context.name):
        document = {"@context": wrap(place), "@id": f"{EX}a", "@type": "T", "p": "x"}
        with pytest.raises(ReadError, match="--context URL=FILE"):
            read(tmp_path, "a.jsonld", document)
        quads = read(tmp_path, "a.jsonld", document, contexts={place: context})
        assert set(canonicalize_trig(':a :p "x" .')) < set(canonicalize_quads(quads))


def test_recursive_context_is_an_error(tmp_path, url):
    context = save_file(tmp_path, "context.json", {"@context": [url]})
    with pytest.raises(ReadError, match="includes itself"):
        read(tmp_path, "a.jsonld", {"@context": url}, contexts={url: context})


def test_imports_and_addresses_are_not_followed(tmp_path, url):
    assert (
        len(read(tmp_path, "a.ttl", f"<> <http://www.w3.org/2002/07/owl#imports> <{url}> .")) == 1
    )
    with pytest.raises(ReadError, match="nothing is fetched"):
        formats.read([url])
