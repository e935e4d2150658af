"""JSON-LD keys that a conforming processor drops silently."""

import pytest

from tests.formats.samples import EX, read

NODE = {"@id": f"{EX}a", f"{EX}p": "kept"}


@pytest.mark.parametrize(
    ("document", "key"),
    [
        ({"@context": {}, "asserts": {"@id": f"{EX}c"}}, "asserts"),
        ({"@context": {"p": f"{EX}p"}, "p": [{"@id": f"{EX}b", "trust": 0.5}]}, "trust"),
        ({"@context": {"@vocab": EX}, "@tpye": "Report"}, "@tpye"),
        ({"@graph": [{"@context": {"q": f"{EX}q"}, "q": 1}, {"q": 2}]}, "q"),
    ],
)
def test_undefined_key_is_noted(tmp_path, document, key):
    (note,) = read(tmp_path, "a.jsonld", NODE | document).notes
    assert note.kind == "undefined-key"
    assert note.message.endswith(f"'{key}'.")


@pytest.mark.parametrize(
    "document",
    [
        {"@context": {"@vocab": EX}, "anything": 1},
        {"@context": {"ignored": None}, "ignored": 1},
        {"@context": {"name": {"@id": f"{EX}n", "@container": "@language"}}, "name": {"en": "x"}},
        {"@context": {"data": {"@id": f"{EX}d", "@type": "@json"}}, "data": {"any": 1}},
        {"@context": {"T": {"@id": f"{EX}T", "@context": {"q": f"{EX}q"}}}, "@type": "T", "q": 1},
    ],
)
def test_defined_key_is_not_noted(tmp_path, document):
    assert read(tmp_path, "a.jsonld", NODE | document).notes == []
