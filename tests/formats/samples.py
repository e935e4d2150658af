"""Small documents, and ways to read and compare them, for the tests of the formats."""

import json

import pyoxigraph as ox

from prov_belief import formats

EX = "http://example.org/"
HEAD = f"""@prefix : <{EX}> . @prefix prov: <http://www.w3.org/ns/prov#> .
@prefix pb: <https://w3id.org/prov-belief#> . @prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix rdf: <http://www.w3.org/1999/02/22-rdf-syntax-ns#> .
"""

# One story in each format of `prov`, as a careful and as a careless producer would write it.
STORY = """
:report a prov:Entity ; rdfs:label "Report"@en ; pb:asserts :flood ; pb:confidence 0.80 ;
    prov:wasGeneratedBy :write ; prov:wasAttributedTo :ann .
:ann a prov:Agent, prov:Person .
:write a prov:Activity ; prov:used :notes ;
    prov:qualifiedUsage [ a prov:Usage ; prov:entity :notes ; prov:hadRole "source" ] .
"""
VALID_SAMPLES = {
    "story.provn": """document
  prefix ex <http://example.org/>
  prefix pb <https://w3id.org/prov-belief#>
  entity(ex:report, [prov:label="Report"@en, pb:asserts='ex:flood',
                     pb:confidence="0.80" %% xsd:decimal])
  agent(ex:ann, [prov:type='prov:Person'])
  activity(ex:write)
  wasGeneratedBy(ex:report, ex:write, -)
  wasAttributedTo(ex:report, ex:ann)
  used(ex:write, ex:notes, -, [prov:role="source"])
endDocument""",
    "story.json": """{"prefix": {"ex": "http://example.org/", "pb": "https://w3id.org/prov-belief#"},
"entity": {"ex:report": {"prov:label": {"$": "Report", "lang": "en"},
  "pb:asserts": {"$": "ex:flood", "type": "xsd:QName"},
  "pb:confidence": {"$": "0.80", "type": "xsd:decimal"}}},
"agent": {"ex:ann": {"prov:type": {"$": "prov:Person", "type": "xsd:QName"}}},
"activity": {"ex:write": {}},
"wasGeneratedBy": {"_:1": {"prov:entity": "ex:report", "prov:activity": "ex:write"}},
"wasAttributedTo": {"_:2": {"prov:entity": "ex:report", "prov:agent": "ex:ann"}},
"used": {"_:3": {"prov:activity": "ex:write", "prov:entity": "ex:notes", "prov:role": "source"}}}
""",
    "story.provx": """<prov:document xmlns:prov="http://www.w3.org/ns/prov#"
 xmlns:ex="http://example.org/" xmlns:pb="https://w3id.org/prov-belief#"
 xmlns:xsd="http://www.w3.org/2001/XMLSchema" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">
<prov:entity prov:id="ex:report"><prov:label xml:lang="en">Report</prov:label>
  <pb:asserts xsi:type="xsd:QName">ex:flood</pb:asserts>
  <pb:confidence xsi:type="xsd:decimal">0.80</pb:confidence></prov:entity>
<prov:person prov:id="ex:ann"/><prov:activity prov:id="ex:write"/>
<prov:wasGeneratedBy><prov:entity prov:ref="ex:report"/><prov:activity prov:ref="ex:write"/>
</prov:wasGeneratedBy>
<prov:wasAttributedTo><prov:entity prov:ref="ex:report"/><prov:agent prov:ref="ex:ann"/>
</prov:wasAttributedTo>
<prov:used><prov:activity prov:ref="ex:write"/><prov:entity prov:ref="ex:notes"/>
  <prov:role>source</prov:role></prov:used>
</prov:document>""",
    "story.jsonld": """{"@context": [{"ex": "http://example.org/",
  "pb": "https://w3id.org/prov-belief#"}, "https://openprovenance.org/prov-jsonld/context.jsonld"],
"@graph": [
{"@type": "Entity", "@id": "ex:report", "label": [{"@value": "Report", "@language": "en"}],
 "pb:asserts": [{"@id": "ex:flood"}],
 "pb:confidence": [{"@value": "0.80", "@type": "xsd:decimal"}]},
{"@type": "Agent", "@id": "ex:ann", "type": ["prov:Person"]},
{"@type": "Activity", "@id": "ex:write"},
{"@type": "Generation", "entity": "ex:report", "activity": "ex:write"},
{"@type": "Attribution", "entity": "ex:report", "agent": "ex:ann"},
{"@type": "Usage", "activity": "ex:write", "entity": "ex:notes", "role": [{"@value": "source"}]}]}
""",
}
MALFORMED_SAMPLES = {
    "careless.provn": """// no document, and no prefix for pb
  prefix xsd <http://www.w3.org/2001/XMLSchema>
  prefix ex <http://example.org/>
  entity(ex:report, [prov:label="Report"@EN, pb:asserts=ex:flood, pb:confidence=0.80,])
  person(<http://example.org/ann>)
  prefix late <http://example.org/>
  activity(late:write, -)
  wasGeneratedBy(ex:report, ex:write) /* no time */
  wasAttributedTo(_:a1; ex:report, http://example.org/ann)
  used(ex:write, "ex:notes", [prov:role="source"])
""",
    "careless.json": """\ufeff{"prefix": {"ex": "http://example.org/", "xsd": "http://www.w3.org/2001/XMLSchema"},
"entity": {"ex:report": {"prov:label": {"$": "Report", "lang": "en"}, "ex:size": null}},
"entity": {"ex:report": {"pb:asserts": "ex:flood",
  "pb:confidence": {"$": "0.80", "type": "xsd:decimal"}}},
"person": {"http://example.org/ann": {}}, "activity": {"ex:write": null}, "version": 2,
"WasGeneratedBy": {"_:1": {"entity": "ex:report", "activity": ["ex:write"]}},
"wasAttributedTo": {"_:1": {"prov:entity": "ex:report",
  "prov:agent": {"$": "http://example.org/ann", "type": "xsd:anyURI"}}},
"used": {"_:1": {"prov:activity": "ex:write", "prov:entity": "ex:notes", "prov:role": "source"}}}
""",
    "careless.xml": """<document xmlns="http://www.w3.org/ns/prov#" xmlns:ex="http://example.org/"
 xmlns:xsd="http://www.w3.org/2001/XMLSchema" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">
<entity id="ex:report" xmlns:pb="https://w3id.org/prov-belief#"><label xml:lang="en">Report</label>
  <pb:asserts xsi:type="xsd:anyURI">http://example.org/flood</pb:asserts>
  <pb:confidence xsi:type="xsd:decimal" unit="1">0.80</pb:confidence></entity>
<person id="e:ann" xmlns:e="http://example.org/"/><activity id="ex:write"/><ex:footer/>
<wasGeneratedBy><entity ref="ex:report"/><activity>ex:write</activity></wasGeneratedBy>
<wasAttributedTo><entity ref="ex:report"/><agent ref="http://example.org/ann"/></wasAttributedTo>
<used><activity ref="ex:write"/><entity><entity ref="ex:notes"/></entity><role>source</role></used>
</document>""",
    "careless.jsonld": """{"@context": [{"ex": "http://example.org/"},
  "http://openprovenance.org/prov-jsonld.json"],
"@graph": [
{"@type": "prov:Entity", "@id": "ex:report", "prov:label": {"@value": "Report", "@language": "EN"},
 "pb:asserts": "ex:flood", "pb:confidence": {"@value": "0.80", "@type": "xsd:decimal"}},
{"@type": ["prov:Agent", "prov:Person"], "@id": "ex:ann"},
{"@type": "prov:Activity", "@id": "ex:write"},
{"@type": "prov:Generation", "entity": {"@id": "ex:report"}, "activity": "ex:write"},
{"@type": "prov:Attribution", "entity": "ex:report", "agent": "ex:ann"},
{"@type": "prov:Usage", "activity": "ex:write", "entity": "ex:notes",
 "role": {"@value": "source"}}]}
""",
}


def save_file(directory, name, content):
    if not isinstance(content, str | bytes):
        content = json.dumps(content)
    path = directory / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read(directory, name, content, **options):
    return formats.read([save_file(directory, name, content)], formats.ReadOptions(**options))


def canonicalize_quads(quads):
    """Sorted N-Quads with canonical blank nodes; a strict parser checks each term on the way."""
    text = "".join(" ".join(quad) + " .\n" for quad in quads)
    return _canonicalize_dataset(ox.parse(text, ox.RdfFormat.N_QUADS))


def canonicalize_trig(trig):
    return _canonicalize_dataset(ox.parse(HEAD + trig, ox.RdfFormat.TRIG))


def _canonicalize_dataset(parsed):
    dataset = ox.Dataset(parsed)
    dataset.canonicalize(ox.CanonicalizationAlgorithm.UNSTABLE)
    return sorted(map(str, dataset))


def get_pairs(quads, name):
    """The subject and object of each triple whose property has that local name."""
    return {(s, o) for s, p, o, _ in quads if p.endswith((f"#{name}>", f"/{name}>"))}


def ex(name):
    return f"<{EX}{name}>"


def get_note_kinds(quads):
    return {note.kind for note in quads.notes}
