"""Mutated samples are either rejected with a ReadError, or read as quads that can be written."""

import json
import random
import re

import pytest

from prov_belief import formats
from prov_belief.errors import ReadError
from tests.formats.labelled import JUNK
from tests.formats.samples import (
    HEAD,
    MALFORMED_SAMPLES,
    STORY,
    VALID_SAMPLES,
    canonicalize_quads,
    read,
    save_file,
)
from tests.formats.test_openlineage import PIPELINE
from tests.formats.test_opm import OPMX
from tests.formats.test_rocrate import STEPS, make_crate

ROUNDS = 150
DICTIONARY = {
    "prefix": {"default": "urn:d:"},
    "bundle": {
        "b": {"prefix": {"ex": "urn:b:"}, "entity": {"ex:e": {"pb:row": [{"pb:when": "a"}]}}}
    },
    "derivedByInsertionFrom": {
        "i": {"prov:after": "d", "prov:before": "c", "prov:key-entity-set": [{"key": 1, "$": "e"}]}
    },
    "hadDictionaryMember": {"_:m": {"prov:dictionary": "d", "prov:entity": "e", "prov:key": "k"}},
    "mentionOf": {"_:n": {"specificEntity": "a", "generalEntity": "e", "bundle": "b"}},
    "activity": {"a": {"prov:startTime": "2020-01-01T00:00:00Z"}},
}
SAMPLES = (
    VALID_SAMPLES
    | MALFORMED_SAMPLES
    | {
        "a.trig": HEAD + STORY + ':g { <a b> :p "x"@en, <<( _:s :p 1 )>> }',
        "a.n3": HEAD + STORY + "{ :a :b :c } => { :d :e :f } .",
        "a.nq": '<a> <a:p> "x"^^<a:t> <a:g> .\n_:b <a:p> "y"@en .',
        "a.rdf": """<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="urn:a:">
            <A rdf:about="#a"><p xml:lang="en">x</p><q rdf:nodeID="b"/></A></rdf:RDF>""",
        "rdf.jsonld": json.dumps(
            {"@context": {"@vocab": "urn:a:"}, "@id": "_:a", "@type": "T", "p": [1, {"@id": "b"}]}
        ),
        "dictionary.json": json.dumps(DICTIONARY),
        "dictionary.provn": """document default <urn:d:> bundle b prov:derivedByInsertionFrom(i; d,
            c, {("k" %% xsd:string, e)}) derivedByRemovalFrom(d, c, {1}) endBundle endDocument""",
        "opm.xml": OPMX,
        "events.json": json.dumps(PIPELINE),
        "crate.json": json.dumps(make_crate(*STEPS)),
        "reports.csv": "source,claim,value,confidence\nann,flood,yes,0.9\nbob,colour,red,80%\n",
    }
)
PIECES = [
    *"<>\"'\\{}[](),;:#%@&= \n\0é-",
    "_:",
    "\\ud800",
    "<<",
    "//",
    "http://[",
    "prov:",
    "9" * 30,
]


def mutate_text(text, rng):
    tokens = re.findall(r"\w+|.", text, re.DOTALL)
    for _ in range(rng.randint(1, 3)):
        place = rng.randrange(len(tokens))
        insertion = rng.choice(["", rng.choice(PIECES), rng.choice(tokens)])
        tokens[place] = insertion + rng.choice(["", tokens[place]])
    return "".join(tokens)


def mutate_value(value, rng):
    """Valid JSON with one part of another shape."""
    if not (value and isinstance(value, dict | list)) or rng.random() < 0.15:
        return rng.choice([*JUNK, [value, value], {"$": value}, {"@id": value}])
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[key] = mutate_value(value[key], rng)
    return value


@pytest.mark.parametrize("name", SAMPLES)
def test_mutated_file_raises_only_read_errors(tmp_path, name):
    rng, sample = random.Random(name), SAMPLES[name]
    assert len(read(tmp_path, name, sample)) > 0
    outcomes = set()
    for _ in range(ROUNDS):
        if ".json" in name and rng.random() < 0.5:
            text = json.dumps(mutate_value(json.loads(sample.lstrip("\ufeff")), rng))
        else:
            text = mutate_text(sample, rng)
        try:
            quads = formats.read([save_file(tmp_path, name, text)])
        except ReadError:
            outcomes.add("refused")
        else:
            outcomes.add("read")
            canonicalize_quads(quads)
    assert outcomes == {"read", "refused"}
