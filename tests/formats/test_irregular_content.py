"""The PROV readers convert all content, or report what they cannot in a note or an error."""

import pytest

from prov_belief import formats
from prov_belief.assessment import assess_quads
from prov_belief.errors import ReadError, UsageError
from prov_belief.vocabulary import pb
from tests.formats.samples import (
    EX,
    canonicalize_quads,
    canonicalize_trig,
    ex,
    get_note_kinds,
    get_pairs,
    read,
)

PB = pb("")[1:-1]
VOPROV = "http://www.ivoa.net/documents/ProvenanceDM/index.html#"
CONTEXT = '"https://openprovenance.org/prov-jsonld/context.jsonld"'
XMLNS = (
    f'xmlns:prov="http://www.w3.org/ns/prov#" xmlns:ex="{EX}" xmlns:pb="{PB}" xmlns:v="{VOPROV}" '
    'xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" '
    'xmlns:xsd="http://www.w3.org/2001/XMLSchema"'
)
PREFIXES = f'"ex": "{EX}", "pb": "{PB}"'
TEMPLATES = {
    "json": f'{{"prefix": {{{PREFIXES}}}, BODY}}',
    "provn": f"document prefix ex <{EX}> prefix pb <{PB}> BODY endDocument",
    "provx": f"<prov:document {XMLNS}>BODY</prov:document>",
    "xml": f"<v:document {XMLNS}>BODY</v:document>",
    "jsonld": f'{{"@context": [{{{PREFIXES}}}, {CONTEXT}], "@graph": [BODY]}}',
}
ENDS = '<prov:generatedEntity prov:ref="ex:b"/><prov:usedEntity prov:ref="ex:a"/>'
XML_EDGE = f"<prov:wasDerivedFrom>{ENDS}</prov:wasDerivedFrom>"
JSON_EDGE = '"wasDerivedFrom": {"_:d": {"prov:generatedEntity": "ex:b", "prov:usedEntity": "ex:a"}}'
JSONLD_EDGE = '{"@type": "Derivation", "generatedEntity": "ex:b", "usedEntity": "ex:a"}'
EDGE = ":b prov:wasDerivedFrom :a ."


@pytest.fixture
def read_body(tmp_path):
    """Return a function that reads ``body`` inside the document template for ``extension``."""
    return lambda extension, body: read(
        tmp_path, f"a.{extension}", TEMPLATES[extension].replace("BODY", body)
    )


def get_credibility(quads, name):
    return assess_quads(quads).entity(EX + name).credibility


def test_records_inside_a_bundle_declaration_are_assessed(read_body):
    quads = read_body("provx", f'<prov:bundle prov:id="ex:bundle">{XML_EDGE}</prov:bundle>')
    assert canonicalize_quads(quads) == canonicalize_trig(f":bundle {{ {EDGE} }}")
    assert get_credibility(quads, "b") == pytest.approx(0.9 * 0.9 + 0.1 * 0.1)


@pytest.mark.parametrize(
    ("extension", "body"),
    [
        ("json", f'"bundle": {{"ex:outer": {{"bundle": {{"ex:inner": {{{JSON_EDGE}}}}}}}}}'),
        ("provn", "bundle ex:outer bundle ex:inner wasDerivedFrom(ex:b, ex:a) endBundle endBundle"),
        (
            "provx",
            '<prov:bundleContent prov:id="ex:outer"><prov:bundleContent prov:id="ex:inner">'
            f"{XML_EDGE}</prov:bundleContent></prov:bundleContent>",
        ),
        (
            "jsonld",
            '{"@type": "Bundle", "@id": "ex:outer", "@graph": ['
            f'{{"@type": "Bundle", "@id": "ex:inner", "@graph": [{JSONLD_EDGE}]}}]}}',
        ),
    ],
)
def test_nested_bundle_becomes_a_separate_graph(read_body, extension, body):
    quads = read_body(extension, body)
    assert canonicalize_quads(quads) == canonicalize_trig(f":inner {{ {EDGE} }}")
    assert "nested-bundle" in get_note_kinds(quads)


IVOA_BODIES = {
    "json": f"""{JSON_EDGE}, "datasetEntity": {{"ex:a": {{"pb:accuracy": 0.6}}}},
        "parameter": {{"ex:gain": {{"prov:name": "amplifier gain"}}}},
        "wasConfiguredBy": {{"_:c": {{"voprov:configured": "ex:b",
                                      "voprov:configurator": "ex:gain"}}}}""",
    "provn": """wasDerivedFrom(ex:b, ex:a) datasetEntity(ex:a, [pb:accuracy="0.6" %% xsd:double])
        voprov:parameter(ex:gain, amplifier gain, -) wasConfiguredBy(ex:b, ex:gain, -)""",
    "xml": XML_EDGE.replace("prov:was", "v:was").replace("prov:ref", "v:ref")
    + """<v:datasetEntity v:id="ex:a"><pb:accuracy xsi:type="xsd:double">0.6</pb:accuracy>
        </v:datasetEntity>
        <v:parameter v:id="ex:gain"><prov:name>amplifier gain</prov:name></v:parameter>
        <v:wasConfiguredBy><v:configured v:ref="ex:b"/><v:configurator v:ref="ex:gain"/>
        </v:wasConfiguredBy>""",
    "jsonld": f"""{JSONLD_EDGE},
        {{"@type": "voprov:DatasetEntity", "@id": "ex:a", "pb:accuracy": [0.6]}},
        {{"@type": "Parameter", "@id": "ex:gain", "prov:name": "amplifier gain"}},
        {{"@type": "wasConfiguredBy", "configured": "ex:b", "configurator": "ex:gain"}}""",
}


@pytest.mark.parametrize("extension", IVOA_BODIES)
def test_ivoa_records_are_read_as_their_prov_type(read_body, extension):
    quads = read_body(extension, IVOA_BODIES[extension])
    assert canonicalize_quads(quads) == canonicalize_trig(
        f"""@prefix v: <{VOPROV}> . {EDGE}
        :a a prov:Entity, v:DatasetEntity ; pb:accuracy "0.6"^^xsd:double .
        :gain a prov:Entity, v:Parameter ; prov:name "amplifier gain" .
        :b prov:wasInfluencedBy :gain ; prov:qualifiedInfluence
            [ a prov:Influence, v:ConfigurationRelation ; prov:influencer :gain ] ."""
    )
    assert "extension" in get_note_kinds(quads)
    # The parameter is not evidence, so ex:b is a 0.9 copy of ex:a alone.
    assert get_credibility(quads, "b") == pytest.approx(0.6 * 0.9 + 0.4 * 0.1)


RATED = ':a a prov:Entity ; pb:accuracy "0.6" .'
RATING = "<pb:accuracy>0.6</pb:accuracy>"
BUNDLE = f':g a prov:Entity, prov:Bundle ; pb:accuracy "0.6" . :g {{ {EDGE} }}'
CONVERTED = {
    "xml-attribute": ("provx", '<prov:entity prov:id="ex:a" pb:accuracy="0.6"/>', RATED),
    "xml-attribute-arguments": (
        "provx",
        '<prov:wasDerivedFrom generatedEntity="ex:b" prov:usedEntity="ex:a"/>',
        EDGE,
    ),
    "xml-record-in-record": (
        "provx",
        f'<prov:entity prov:id="ex:b">{XML_EDGE}</prov:entity>',
        f":b a prov:Entity . {EDGE}",
    ),
    "xml-record-as-argument": (
        "provx",
        '<prov:wasDerivedFrom><prov:generatedEntity prov:ref="ex:b"/><prov:usedEntity>'
        f'<prov:entity prov:id="ex:a">{RATING}</prov:entity>'
        "</prov:usedEntity></prov:wasDerivedFrom>",
        EDGE + RATED,
    ),
    "xml-nested-references": (
        "provx",
        '<prov:hadMember><prov:collection prov:ref="ex:c"/><prov:entity>'
        '<prov:entity prov:ref="ex:a"/><prov:entity prov:ref="ex:b"/></prov:entity>'
        "</prov:hadMember>",
        ":c prov:hadMember :a, :b .",
    ),
    "xml-bundle-attribute": (
        "provx",
        f'<prov:bundle prov:id="ex:g">{RATING}{XML_EDGE}</prov:bundle>',
        BUNDLE,
    ),
    "xml-nested-estimate": (
        "provx",
        '<prov:entity prov:id="ex:a"><pb:estimates><pb:claim>ex:c</pb:claim>'
        "<pb:probability>0.3</pb:probability></pb:estimates></prov:entity>",
        ':a a prov:Entity ; pb:estimates [ pb:claim :c ; pb:probability "0.3" ] .',
    ),
    "xml-prefix-only-in-strings": (
        "provx",
        '<prov:entity prov:id="ex:a"><pb:asserts xmlns:c="urn:c:">c:flood</pb:asserts>'
        "</prov:entity>",
        ":a a prov:Entity ; pb:asserts <urn:c:flood> .",
    ),
    "xml-root-prefix-only-in-strings": (
        "provx",
        '<prov:agent prov:id="ex:a"><prov:type>v:Lab</prov:type></prov:agent>',
        f':a a prov:Agent, "v:Lab", <{VOPROV}Lab> .',
    ),
    "xml-language-and-datatype": (
        "provx",
        '<prov:entity prov:id="ex:a"><prov:label xml:lang="en" xsi:type="xsd:string">x'
        "</prov:label></prov:entity>",
        ':a a prov:Entity ; rdfs:label "x"@en .',
    ),
    "provn-provext": ("provn", "provext:alternateOf(ex:a, ex:b)", ":a prov:alternateOf :b ."),
    "provn-argument-repeated-as-attribute": (
        "provn",
        "wasDerivedFrom(ex:b, ex:a, [prov:usedEntity='ex:c'])",
        ":b prov:wasDerivedFrom :a, :c .",
    ),
    "provn-second-prefix": (
        "provn",
        f'prefix alias <{EX}> entity(ex:a, [pb:asserts="alias:c"])',
        ":a a prov:Entity ; pb:asserts :c .",
    ),
    "jsonld-bundle-attribute": (
        "jsonld",
        f'{{"@type": "Bundle", "@id": "ex:g", "pb:accuracy": ["0.6"], "@graph": [{JSONLD_EDGE}]}}',
        BUNDLE,
    ),
    "jsonld-graph-of-an-entity": (
        "jsonld",
        f'{{"@type": "Entity", "@id": "ex:g", "@graph": [{JSONLD_EDGE}]}}',
        f":g a prov:Entity . :g {{ {EDGE} }}",
    ),
    "jsonld-record-as-argument": (
        "jsonld",
        JSONLD_EDGE.replace('"ex:a"', '{"@id": "ex:a", "@type": "Entity", "pb:accuracy": "0.6"}'),
        EDGE + RATED,
    ),
    "jsonld-embedded-node": (
        "jsonld",
        '{"@type": "Entity", "@id": "ex:a", "pb:asserts": [{"@id": "ex:c", "pb:prior": "0.1"}]}',
        ':a a prov:Entity ; pb:asserts :c . :c pb:prior "0.1" .',
    ),
    "jsonld-included": (
        "jsonld",
        f'{{"@type": ["ex:Map", "Entity"], "@id": "ex:b", "@included": [{JSONLD_EDGE}]}}',
        f":b a prov:Entity, :Map . {EDGE}",
    ),
}


@pytest.mark.parametrize(("extension", "body", "trig"), CONVERTED.values(), ids=CONVERTED)
def test_irregular_content_is_converted(read_body, extension, body, trig):
    assert canonicalize_quads(read_body(extension, body)) == canonicalize_trig(trig)


def test_record_as_root_element_is_read(tmp_path):
    text = f"<prov:wasDerivedFrom {XMLNS}>{ENDS}</prov:wasDerivedFrom>"
    assert canonicalize_quads(read(tmp_path, "a.provx", text)) == canonicalize_trig(EDGE)


def test_jsonld_term_definitions_base_and_vocabulary_apply(tmp_path):
    text = f"""{{"@context": [{{{PREFIXES}, "@base": "{EX}", "@vocab": "urn:v:",
        "rating": "pb:accuracy", "cites": {{"@id": "ex:cites", "@type": "@id"}}}}, {CONTEXT}],
        "@graph": [{{"@type": "Entity", "@id": "a", "rating": ["0.6"], "cites": ["b"],
                     "size": ["big"]}}]}}"""
    trig = RATED + ':a :cites :b ; <urn:v:size> "big" .'
    assert canonicalize_quads(read(tmp_path, "a.jsonld", text)) == canonicalize_trig(trig)


def wrap_xml_value(value):
    return f'<prov:entity prov:id="ex:a">{value}</prov:entity>'


NOTED = [
    ("provx", "<prov:other><ex:remark/></prov:other>", "no part of PROV"),
    ("provx", "<ex:footer/>", "no part of PROV"),
    ("provx", wrap_xml_value("stray"), "text between elements 'stray'"),
    ("provx", wrap_xml_value("<ex:box><ex:width>2</ex:width></ex:box>"), "kept as XML text"),
    ("provx", wrap_xml_value('<ex:size xsi:type="xsd:int" unit="m">2</ex:size>'), "'unit'"),
    ("provx", wrap_xml_value('<ex:n xsi:type="xsd:int" xml:lang="en">2</ex:n>'), "language tag"),
    ("provx", "<prov:entity/>", "an unnamed record of 'entity'"),
    ("provx", XML_EDGE.replace("usedEntity", "entity"), "found no edge"),
    ("provn", "wasDerivedFrom(ex:b, -)", "found no edge"),
    ("provn", "ex:relatedTo(ex:b, ex:a)", "the extension 'ex:relatedTo'"),
    ("provn", 'hadDictionaryMember(ex:d, ex:e, "k", [ex:note="x"])', "attribute 'ex:note'"),
    ("json", '"used": {"_:u": {"prov:activity": "ex:a", "prov:entty": "ex:e"}}', "found no edge"),
    ("json", '"parameter": {"alpha": 0.5}', "no part of PROV-JSON: 'parameter'"),
    ("json", '"entity": {"ex:a": {"ex:n": {"$": "1", "type": 7}}}', "malformed datatype"),
    ("json", JSON_EDGE.replace("}}", ', "prov:usage": "_:u"}}'), "blank identifier '_:u'"),
    ("jsonld", '{"@type": "Derivation", "generatedEntity": "ex:b"}', "found no edge"),
    ("jsonld", JSONLD_EDGE + '], "generator": ["tool"', "'generator'"),
    ("jsonld", '{"@type": "Bundle", "@id": "ex:g", "@context": ["urn:c"]}', "context 'urn:c'"),
    (
        "jsonld",
        '{"@type": "Entity", "@id": "ex:a", "label": [{"@value": "x", "@direction": "rtl"}]}',
        "'@direction'",
    ),
]


@pytest.mark.parametrize(("extension", "body", "message"), NOTED)
def test_content_that_is_not_converted_gets_a_note(read_body, extension, body, message):
    assert message in "\n".join(note.message for note in read_body(extension, body).notes)


def test_optional_argument_or_one_from_a_later_record_gets_no_note(read_body):
    body = (
        "wasGeneratedBy(ex:e, -, -) wasDerivedFrom(ex:d; ex:b, -) wasDerivedFrom(ex:d; ex:b, ex:a)"
    )
    quads = read_body("provn", body)
    assert get_pairs(quads, "wasDerivedFrom") == {(ex("b"), ex("a"))}
    assert quads.notes == []


REJECTED = [
    ("json", '"sample": {"ex:a": {"pb:accuracy": 0.6}}', "'pb:accuracy' would be lost"),
    ("json", f'"payload": {{{JSON_EDGE}}}', "'prov:generatedEntity' would be lost"),
    ("json", '"bundle": {"ex:g": {"pb:trust": 0.5}}', "'pb:trust' would be lost"),
    ("provn", "ex:sample(ex:a, [pb:accuracy=0.6])", "'pb:accuracy' would be lost"),
    ("provn", "prov:wasDerivedFromm(ex:b, ex:a)", "did you mean 'wasDerivedFrom'"),
    ("provx", f"<prov:other>{RATING}</prov:other>", "<accuracy> would be lost"),
    ("provx", f"<ex:steps>{XML_EDGE}</ex:steps>", "<wasDerivedFrom> would be lost"),
    ("provx", XML_EDGE.replace('"ex:a"', '"ex:a" pb:trust="0"'), "pb:trust must belong to a"),
    ("xml", '<v:sample v:id="ex:a"/>', "<sample> is not a PROV record type"),
    ("jsonld", '{"@type": "Entity", "@id": "ex:a", "@reverse": {}}', "'@reverse'"),
    ("jsonld", '{"@type": "ex:Sample", "@id": "ex:a"}', "got 'ex:Sample'"),
]


@pytest.mark.parametrize(("extension", "body", "message"), REJECTED)
def test_unreadable_relation_or_rating_is_an_error(read_body, extension, body, message):
    with pytest.raises(ReadError, match=message):
        read_body(extension, body)


@pytest.mark.parametrize(
    ("extension", "body"),
    [
        ("provx", XML_EDGE + "<prov:other><ex:remark/></prov:other>"),
        ("json", JSON_EDGE + ', "version": 2'),
        ("provn", "entity(ex:a) // Checked.\n"),
        ("provn", "entity(ex:a /* Checked. */)"),
    ],
)
def test_input_with_skipped_content_is_not_overwritten(tmp_path, read_body, extension, body):
    with pytest.raises(UsageError, match="input"):
        formats.write(read_body(extension, body), tmp_path / f"a.{extension}")


def test_slashes_in_names_and_strings_are_not_comments(read_body):
    (file,) = read_body("provn", 'entity(ex:a//b, [ex:p="x // y /* z"])').files
    assert not file.is_lossy
