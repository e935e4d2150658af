"""Records that bypass ``prov`` give the same quads as those that it decodes."""

import json
import random

import pytest
from prov.model import ProvDocument

from prov_belief.formats.documents.repair import sections
from prov_belief.formats.documents.repair.keywords import CORE_SYNTAXES
from prov_belief.formats.documents.to_quads import RecordConverter
from prov_belief.formats.source import Source
from prov_belief.quads import Quads
from tests.formats.samples import EX, canonicalize_quads, read

NAMES = ("a", "ex:a", "ex:b.c", "other:a", "other:x/y-1", "prov:Plan")


def generate_container(rng, namespace):
    container = {"prefix": {"default": EX, "ex": EX, "other": namespace}}
    for keyword in rng.sample(sorted(CORE_SYNTAXES.keys() - {"mentionOf"}), 6):
        syntax, records = CORE_SYNTAXES[keyword], container.setdefault(keyword, {})
        keys = list(syntax.arguments.values())[:2]
        for index, name in enumerate(rng.sample(NAMES, 5)):
            record = {"ex:size": index} if rng.random() < 0.3 else {}
            if syntax.is_element:
                records[name] = record
            else:
                identifier = f"{rng.choice(('_', '_', '_', 'ex'))}:{keyword}{index}"
                records[identifier] = record | {key: rng.choice(NAMES[:4]) for key in keys}
    return container


@pytest.mark.parametrize("seed", range(15))
def test_bare_records_equal_records_decoded_by_prov(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(sections, "_BATCH_SIZE", 3)
    rng = random.Random(seed)
    document = generate_container(rng, "urn:outer:")
    document["bundle"] = {"ex:bundle": generate_container(rng, "https://inner.example/ns#")}
    text, expected = json.dumps(document), Quads()
    converter = RecordConverter(Source("a.json", EX))
    converter.add_document(ProvDocument.deserialize(content=text))
    converter.flush(expected)
    assert canonicalize_quads(read(tmp_path, "a.json", text)) == canonicalize_quads(expected)


def test_bare_record_with_invalid_iri_is_repaired(tmp_path):
    quads = read(tmp_path, "a.json", '{"prefix": {"ex": "urn:x#"}, "entity": {"ex:a#b": {}}}')
    assert [quad[0] for quad in quads] == ["<urn:x#a%23b>"]
    assert [note.kind for note in quads.notes] == ["invalid-iri"]
