"""The assumptions of the adapter about private names of ``prov``; these fail if it changes."""

import re
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from prov.model import ProvDocument, ProvWarning

from prov_belief.formats import documents
from prov_belief.formats.documents import prov_adapter


@pytest.fixture
def document():
    return ProvDocument(namespaces={"ex": "http://example.org/"})


def parse_with_warning():
    text = "document prefix ex <urn:x:> ex:extension(ex:a) endDocument"
    return ProvDocument.deserialize(content=text, format="provn")


def test_removed_record_leaves_every_index_and_its_equal_stays(document):
    removed, kept = document.entity("ex:a"), document.entity("ex:a")
    anonymous = document.derivation("ex:a", "ex:b")
    prov_adapter.remove_records(document, [removed, anonymous])
    assert list(map(id, document.get_records())) == [id(kept)]
    assert list(map(id, document.get_record("ex:a"))) == [id(kept)]
    assert ProvDocument.deserialize(content=document.serialize()).get_records() == [kept]


def test_removed_attribute_leaves_a_record_equal_to_one_without_it(document):
    record = document.entity("ex:a", [("ex:p", 1), ("ex:p", 2), ("ex:q", 3)])
    prov_adapter.remove_attribute(record, document.valid_qualified_name("ex:p"), 1)
    prov_adapter.remove_attribute(record, document.valid_qualified_name("ex:q"), 3)
    assert record == document.entity("ex:a", {"ex:p": 2})
    assert "ex:q" not in document.serialize()


def test_reader_warnings_are_captured_and_not_emitted():
    with warnings.catch_warnings(action="error"):
        document, messages = prov_adapter.capture_warnings(parse_with_warning)
    assert document == ProvDocument()
    assert ["ex:extension" in message for message in messages] == [True]


def test_warnings_of_another_thread_are_not_captured():
    with ThreadPoolExecutor(1) as executor:
        executor.submit(int).result()  # Start the thread before the capture.
        with pytest.warns(ProvWarning):
            _, messages = prov_adapter.capture_warnings(
                lambda: executor.submit(parse_with_warning).result()
            )
    assert messages == []


def test_no_other_module_uses_private_names():
    private_name = re.compile(r"\b(?!self\b)\w+\._[a-z]|from prov\b.* import .*\b_[a-z]")
    paths = Path(documents.__file__).parent.rglob("*.py")
    users = [path.name for path in paths if private_name.search(path.read_text(encoding="utf-8"))]
    assert users == ["prov_adapter.py"]
