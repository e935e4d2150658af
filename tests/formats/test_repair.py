import pytest

from prov_belief.errors import ReadError
from prov_belief.vocabulary import xsd
from tests.formats.samples import (
    EX,
    MALFORMED_SAMPLES,
    VALID_SAMPLES,
    canonicalize_quads,
    canonicalize_trig,
    ex,
    get_note_kinds,
    get_pairs,
    read,
)


@pytest.fixture
def read_json(tmp_path):
    return lambda sections: read(
        tmp_path, "a.json", f'{{"prefix": {{"default": "{EX}", "ex": "{EX}"}}, {sections}}}'
    )


@pytest.fixture
def read_provn(tmp_path):
    return lambda text: read(
        tmp_path, "a.provn", f"document default <{EX}> prefix ex <{EX}>\n{text}\nendDocument"
    )


def test_only_repaired_files_get_notes(tmp_path):
    assert not any(read(tmp_path, *file).notes for file in VALID_SAMPLES.items())
    assert all(read(tmp_path, *file).notes for file in MALFORMED_SAMPLES.items())
    assert get_note_kinds(read(tmp_path, "a.json", MALFORMED_SAMPLES["careless.json"])) == {
        "encoding",
        "iri-as-name",
        "left-out",
        "no-prefix",
        "repeated-key",
        "undeclared-prefix",
        "value-as-name",
        "wrong-namespace",
    }


def test_repeated_key_keeps_all_values(read_json):
    quads = read_json(
        '"used": {"_:u": {"prov:activity": "a", "prov:entity": "x", "prov:entity": "y"},'
        '         "_:u": {"prov:activity": "b", "prov:entity": "z"}},'
        '"entity": {"x": {"tag": "p", "tag": ["q"]}}'
    )
    assert get_pairs(quads, "used") == {(ex("a"), ex("x")), (ex("a"), ex("y")), (ex("b"), ex("z"))}
    assert get_pairs(quads, "tag") == {(ex("x"), '"p"'), (ex("x"), '"q"')}


def test_conflicting_relations_with_one_identifier_stay_separate(read_provn):
    quads = read_provn("used(u; a, x, -) used(u; b, y, -)")
    entity_by_usage = dict(get_pairs(quads, "entity"))
    qualified = {
        (activity, entity_by_usage[node]) for activity, node in get_pairs(quads, "qualifiedUsage")
    }
    assert qualified == get_pairs(quads, "used") == {(ex("a"), ex("x")), (ex("b"), ex("y"))}
    assert get_note_kinds(quads) == {"shared-id"}


def test_compatible_records_with_one_identifier_are_merged(read_provn):
    assert canonicalize_quads(read_provn("used(u; a, -, -) used(u; -, x, -)")) == canonicalize_trig(
        ":a prov:qualifiedUsage :u . :u a prov:Usage ; prov:entity :x ."
    )


def test_flawed_record_does_not_change_how_its_neighbours_are_read(read_json):
    """The flawed record sends its batch through the repair, which the other batches skip."""
    usages = [
        f'"_:{i}": {{"prov:activity": "a", "prov:entity": "ex:e{i}", "prov:role": {i}}}'
        for i in range(2500)
    ]
    usages[1500] = '"_:x": {"activity": "a", "entity": "ex:e 1500", "prov:role": 1500}'
    quads = read_json(f'"used": {{{", ".join(usages)}}}')
    entities = dict(get_pairs(quads, "entity"))
    assert {entities[usage]: role for usage, role in get_pairs(quads, "hadRole")} == {
        ex("e%201500" if i == 1500 else f"e{i}"): f'"{i}"^^{xsd("int")}' for i in range(2500)
    }


def test_malformed_values_are_kept_as_text(read_json):
    quads = read_json(
        '"activity": {"a": {"prov:startTime": "last week", "size": {"$": "big", "type": "xsd:int"},'
        '  "prov:endTime": "2020-01-01T00:00:00.123456789Z", "where": {"x": 1},'
        '  "name": {"$": "n", "lang": "not a tag"}}}'
    )
    assert canonicalize_quads(quads) == canonicalize_trig(
        r""":a a prov:Activity ; prov:startedAtTime "last week" ; :size "big"^^xsd:int ;
        prov:endedAtTime "2020-01-01T00:00:00.123456789Z"^^xsd:dateTime ;
        :where "{\"x\": 1}"^^rdf:JSON ; :name "n" ."""
    )


@pytest.mark.parametrize(
    "value",
    [
        '"ex:c"',
        '"c"',
        f'"{EX}c"',
        '{"$": "ex:c", "type": "xsd:QName"}',
        '{"$": "ex:c", "type": "prov:QUALIFIED_NAME"}',
        '{"$": "ex:c", "type": "xsd:string"}',
        '{"$": "ex:c", "type": "xsd:QName", "comment": "extra"}',
        f'{{"$": "{EX}c", "type": "xsd:anyURI"}}',
    ],
)
def test_every_form_of_a_claim_reference_resolves_to_the_node(read_json, value):
    quads = read_json(f'"entity": {{"e": {{"pb:asserts": {value}}}}}')
    assert get_pairs(quads, "asserts") == {(ex("e"), ex("c"))}


def test_string_type_is_kept_beside_the_class_that_it_names(read_json):
    quads = read_json('"entity": {"e": {"prov:type": ["prov:Plan", "some: words"]}}')
    assert canonicalize_quads(quads) == canonicalize_trig(
        ':e a prov:Entity, prov:Plan, "prov:Plan", "some: words" .'
    )


def test_nested_estimate_becomes_a_blank_node(read_json):
    quads = read_json('"entity": {"e": {"pb:estimates": {"pb:claim": "c", "pb:probability": 0.5}}}')
    assert canonicalize_quads(quads) == canonicalize_trig(
        ':e a prov:Entity ; pb:estimates [ pb:claim :c ; pb:probability "0.5"^^xsd:double ] .'
    )


def test_revision_keyword_gives_a_typed_derivation(read_provn):
    assert canonicalize_quads(read_provn("wasRevisionOf(b, a)")) == canonicalize_trig(
        """:b prov:wasDerivedFrom :a ; prov:wasRevisionOf :a ;
        prov:qualifiedRevision [ a prov:Derivation, prov:Revision ; prov:entity :a ] ."""
    )


def test_dictionary_records_give_the_same_quads_in_every_syntax(tmp_path, read_json, read_provn):
    xml = f"""<p:document xmlns:p="http://www.w3.org/ns/prov#" xmlns="{EX}">
    <p:derivedByInsertionFrom p:id="i"><p:newDictionary p:ref="d2"/><p:oldDictionary p:ref="d1"/>
      <p:keyEntityPair><p:key>k</p:key><p:entity p:ref="e"/></p:keyEntityPair>
    </p:derivedByInsertionFrom>
    <p:derivedByRemovalFrom p:id="r"><p:newDictionary p:ref="d3"/><p:oldDictionary p:ref="d2"/>
      <p:key>k</p:key></p:derivedByRemovalFrom>
    <p:hadDictionaryMember><p:dictionary p:ref="d1"/>
      <p:keyEntityPair><p:key>j</p:key><p:entity p:ref="f"/></p:keyEntityPair>
    </p:hadDictionaryMember></p:document>"""
    results = [
        read(tmp_path, "a.provx", xml),
        read_provn(
            'prov:derivedByInsertionFrom(i; d2, d1, {("k", e)})\n'
            'prov:derivedByRemovalFrom(r; d3, d2, {"k"}) prov:hadDictionaryMember(d1, f, "j")'
        ),
        read_json(
            """"derivedByInsertionFrom": {"i": {"prov:after": "d2", "prov:before": "d1",
              "prov:key-entity-set": [{"key": "k", "$": "e"}]}},
            "derivedByRemovalFrom": {"r": {"prov:after": "d3", "prov:before": "d2",
              "prov:key-set": ["k"]}},
            "hadDictionaryMember": {"_:m": {"prov:dictionary": "d1",
              "prov:key-datatype": "xsd:string", "prov:key-entity-set": {"j": "f"}}}"""
        ),
    ]
    for quads in results:
        assert canonicalize_quads(quads) == canonicalize_trig(
            """:d2 prov:wasDerivedFrom :d1 ; prov:qualifiedDerivation :i .
            :i a prov:Derivation, prov:Insertion ; prov:entity :d1 ;
                prov:insertedKeyEntityPair [ prov:pairKey "k" ; prov:pairEntity :e ] .
            :d3 prov:wasDerivedFrom :d2 ; prov:qualifiedDerivation :r .
            :r a prov:Derivation, prov:Removal ; prov:entity :d2 ; prov:removedKey "k" .
            :d1 prov:hadDictionaryMember [ prov:pairKey "j" ; prov:pairEntity :f ] ."""
        )


def test_repeated_bundle_is_merged_with_prefixes_scoped_to_each_occurrence(read_provn):
    quads = read_provn(
        "bundle b prefix ex <urn:other:> entity(ex:e) endBundle bundle b entity(ex:e) endBundle"
    )
    assert canonicalize_quads(quads) == canonicalize_trig(
        ":b { <urn:other:e> a prov:Entity . :e a prov:Entity }"
    )


def test_records_in_arrays_are_read(read_json):
    quads = read_json(
        '"entities": [{"id": "e", "size": "big"}], "used": [{"activity": "a", "entity": "e"}]'
    )
    assert canonicalize_quads(quads) == canonicalize_trig(
        ':e a prov:Entity ; :size "big" . :a prov:used :e .'
    )


@pytest.mark.parametrize("keyword", ["used", "wasDerivedFrom"])
def test_relation_with_unknown_argument_keys_gets_a_note(read_json, keyword):
    assert get_note_kinds(read_json(f'"{keyword}": {{"r": {{"from": "a", "to": "b"}}}}')) == {
        "missing-end"
    }


def test_json_lines_documents_are_all_read(tmp_path):
    lines = [f'{{"used": {{"_:1": {{"activity": "x:a", "entity": "x:{name}"}}}}}}' for name in "bc"]
    quads = read(tmp_path, "audit.log", "\n".join(lines))
    assert get_pairs(quads, "used") == {("<x:a>", "<x:b>"), ("<x:a>", "<x:c>")}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("wasDerivedFrom(ex:a ex:b)", "comma seems to be missing"),
        ("used(a b)", "comma seems to be missing"),
        ("wasDerivedFrom(a)", "two arguments"),
        ("wasAttributedTo(a, ex:Lee, Ann)", "too many arguments"),
        ("wasGeneratedBy(e, 2020-01-01T00:00:00)", "cannot be the activity"),
        ("wasDerivedFromm(a, b)", "not a PROV-N statement"),
    ],
)
def test_ambiguous_provn_is_rejected_with_its_line(read_provn, text, message):
    with pytest.raises(ReadError, match=f"line 2: .*{message}"):
        read_provn(text)


def test_truncated_provn_is_rejected(tmp_path):
    with pytest.raises(ReadError, match="endDocument"):
        read(tmp_path, "a.provn", VALID_SAMPLES["story.provn"].removesuffix("endDocument"))


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ('"wasDerivedForm": {}', "did you mean 'wasDerivedFrom'"),
        ('"links": {"_:1": {"prov:entity": "e", "prov:activity": "a"}}', "not a PROV record type"),
        (
            '"used": {"u": {"prov:activity": ["a", "b"], "prov:entity": ["x", "y"]}}',
            "pairing is ambiguous",
        ),
        ('"prefix": {"ex": "urn:other:"}', "two namespaces"),
        ('"entity": ["e"]', "must hold records"),
    ],
)
def test_ambiguous_provjson_is_rejected(read_json, sections, message):
    with pytest.raises(ReadError, match=message):
        read_json(sections)
