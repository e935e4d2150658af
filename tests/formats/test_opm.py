import contextlib
import random

import pytest
from lxml import etree

from prov_belief.errors import ReadError
from prov_belief.formats import opm
from prov_belief.formats.source import Source
from prov_belief.vocabulary import owl, pb, prov, rdf
from tests.formats.labelled import LabelledGraph, assert_valid_rdf
from tests.formats.samples import canonicalize_quads, canonicalize_trig

PB = pb("")[1:-1]
TRUST = f'<property key="{PB}trust"><value>0.5</value></property>'
OPMX = """<opmGraph xmlns="http://openprovenance.org/model/opmx#">
  <processes>
    <process id="p1"><label value="bake"/></process>
    <process id="p2"><label value="mix"/></process>
  </processes>
  <artifacts>
    <artifact id="a1"><label value="flour"/><type value="http://example.org/Food"/></artifact>
    <artifact id="a2">
      <label value="cake"/><pname value="http://example.org/cake"/>
      <annotation>
        <property key="https://w3id.org/prov-belief#asserts"><value>tasty</value></property>
      </annotation>
    </artifact>
  </artifacts>
  <agents><agent id="g"><label value="cook"/></agent></agents>
  <dependencies>
    <used>
      <effect ref="p1"/><role value="base"/><cause ref="a1"/>
      <time exactlyAt="2010-01-15T08:25:03Z"/>
    </used>
    <wasGeneratedBy><effect ref="a2"/><cause ref="p1"/></wasGeneratedBy>
    <wasDerivedFromStar><effect ref="a2"/><cause ref="a1"/></wasDerivedFromStar>
    <wasControlledBy><effect ref="p1"/><cause ref="g"/></wasControlledBy>
    <wasTriggeredBy><effect ref="p1"/><cause ref="p2"/></wasTriggeredBy>
  </dependencies>
  <annotations>
    <annotation>
      <property key="https://w3id.org/prov-belief#trust"><value>0.5</value></property>
      <localSubject>g</localSubject>
    </annotation>
  </annotations>
</opmGraph>"""
V1_1 = (
    OPMX.replace("opmx#", "v1.1.a")
    .replace("dependencies", "causalDependencies")
    .replace("key=", "uri=")
)
V1_01 = """<opmGraph xmlns="http://openprovenance.org/model/v1.01.a">
  <processes><process id="p"><value>bake</value></process></processes>
  <artifacts><artifact id="a"><value>flour</value></artifact></artifacts>
  <causalDependencies><used><effect id="p"/><cause id="a"/></used></causalDependencies>
</opmGraph>"""


@pytest.mark.parametrize("text", [OPMX, V1_1], ids=["opmx", "1.1"])
def test_edges_and_annotations_become_prov(tmp_path, text):
    read = LabelledGraph(tmp_path, {"cake.xml": text})
    assert read.pairs(prov("used")) == {("bake", "flour")}
    assert read.pairs(prov("wasGeneratedBy")) == {("cake", "bake")}
    assert read.pairs(prov("wasDerivedFrom")) == {("cake", "flour")}
    assert read.pairs(prov("wasAssociatedWith")) == {("bake", "cook")}
    assert read.pairs(prov("wasInformedBy")) == {("bake", "mix")}
    assert ("flour", "<http://example.org/Food>") in read.pairs(rdf("type"))
    assert read.pairs(owl("sameAs")) == {("cake", "<http://example.org/cake>")}
    assert read.pairs(pb("trust")) == {("cook", "0.5")}
    assert read.pairs(pb("asserts")) == {("cake", read.names.find_node("tasty"))}
    assert [role for _, role in read.pairs(prov("hadRole"))] == ["base"]
    assert [time for _, time in read.pairs(prov("atTime"))] == ["2010-01-15T08:25:03+00:00"]


def test_opm_1_01_uses_id_references_and_value_labels(tmp_path):
    assert LabelledGraph(tmp_path, {"old.xml": V1_01}).pairs(prov("used")) == {("bake", "flour")}


def test_ids_of_different_files_stay_separate(tmp_path):
    assert (
        len(
            LabelledGraph(
                tmp_path, {"a.xml": V1_01, "b.xml": V1_01.replace("bake", "fry")}
            ).names.find_matches("flour")
        )
        == 2
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('<cause id="a"/>', "", "line 4: <used> must name one cause, got 0"),
        ('process id="p"', "process", "line 2: <process> has no id"),
        ('<cause id="a"/>', '<cause id="a"/><cause id="b"/>', "must name one cause, got 2"),
        ("artifacts>", "artefacts>", "line 3: <artefacts> is not a node.*<artifact> would be lost"),
        ("<value>flour</value>", f"<rating>{TRUST}</rating>", "line 3: .*trust would be lost"),
        ("</opmGraph>", f"<annotation>{TRUST}</annotation></opmGraph>", "trust would be lost"),
        ('id="p">', f'id="p" xmlns:pb="{PB}" pb:trust="0">', "must be an annotation property"),
        ("used>", "uses>", "line 4: <uses> is not an OPM edge"),
    ],
)
def test_error_names_the_line_and_the_element(tmp_path, old, new, message):
    with pytest.raises(ReadError, match=message):
        LabelledGraph(tmp_path, {"old.xml": V1_01.replace(old, new)})


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("<value>bake</value>", '<account id="x"/><account id="y"/>', "the accounts 'x', 'y'"),
        ("used>", "usedStar>", "as a single step each multi-step edge 'usedStar'"),
        ("</used>", '<time noLaterThan="2010-01-01T00:00:00"/></used>', "the element 'time'"),
        ("</used>", '<time exactlyAt="noon"/></used>', "invalid or ambiguous time 'noon'"),
        ("<value>bake</value>", '<profile value="x"/>', "the element 'profile'"),
        ("<value>bake</value>", '<pname value="oven"/>', "the pname 'oven'"),
        ("<value>bake</value>", '<annotation><property key="k"/></annotation>', "value: 'k'"),
        ("</opmGraph>", "<footer/></opmGraph>", "the element 'footer'"),
        ('id="p">', 'id="p" host="h">', "the XML attribute 'host'"),
    ],
)
def test_skipped_or_merged_content_gets_a_note(tmp_path, old, new, message):
    read = LabelledGraph(tmp_path, {"old.xml": V1_01.replace(old, new)})
    (note,) = read.notes
    assert message in note
    assert len(read.pairs(prov("used"))) == 1


def test_annotations_are_read_from_edges_and_from_every_standalone_form(tmp_path):
    text = f"""<opmGraph xmlns="http://openprovenance.org/model/opmx#">
      <dependencies>
        <used><effect ref="urn:p"/><cause ref="urn:a"/><annotation>{TRUST}</annotation></used>
        <used id="urn:u"><effect ref="urn:p"/><cause ref="urn:b"/></used>
      </dependencies>
      <annotations>
        <label value="flour"><localSubject>urn:a</localSubject></label>
        <annotation>
          <property key="pb:accuracy"><value>0.6</value></property>
          <localSubject>urn:u</localSubject>
        </annotation>
      </annotations>
    </opmGraph>"""
    assert canonicalize_quads(
        LabelledGraph(tmp_path, {"edges.xml": text}).quads
    ) == canonicalize_trig(
        """<urn:p> prov:used <urn:a>, <urn:b> ;
            prov:qualifiedUsage <urn:u>, [ a prov:Usage ; prov:entity <urn:a> ; pb:trust "0.5" ] .
        <urn:u> a prov:Usage ; prov:entity <urn:b> ; pb:accuracy "0.6" .
        <urn:a> rdfs:label "flour" ."""
    )


def test_mutated_graph_gives_valid_rdf_or_a_read_error():
    rng = random.Random(1)
    for _ in range(500):
        root = etree.fromstring(OPMX)
        elements = list(root.iterdescendants())
        for element in rng.sample(elements, 4):
            invalid_text = rng.choice(["", " ", "a b", "x:y", "http://[", "#%", "urn:", '"\\'])
            match rng.randrange(4):
                case 0:
                    element.getparent().remove(element)
                case 1:
                    element.tag = rng.choice(elements).tag
                case 2:
                    element.text = invalid_text
                case 3:
                    element.attrib.update(dict.fromkeys(element.attrib, invalid_text))
        with contextlib.suppress(ReadError):
            assert_valid_rdf(opm.convert_opm_graph(root, Source("cake.xml", "file:///cake.xml")))
