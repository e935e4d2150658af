"""Writing the output over an input file."""

import pytest

from prov_belief import formats
from prov_belief.assessment import assess_quads
from prov_belief.errors import UsageError
from prov_belief.terms import get_text
from tests.formats.samples import HEAD, ex, get_pairs, save_file


def assess_in_place(path, *other_paths):
    quads = formats.read([path, *other_paths])
    formats.write(quads, path, assess_quads(quads).build_change())


def list_beliefs(path):
    beliefs = get_pairs(formats.read([path]), "belief")
    return [float(get_text(value)) for node, value in beliefs if node == ex("flood")]


@pytest.mark.parametrize("report", [":r", "<#r>", "<r>", "<../r>", "_:r"])
def test_turtle_keeps_its_text_and_replaces_its_results(tmp_path, report):
    text = f"{HEAD}# Heard on the radio.\n{report}   pb:asserts :flood ; pb:accuracy 0.8 . # Guess"
    path = save_file(tmp_path, "f.ttl", text)
    assess_in_place(path)
    assert path.read_text().startswith(text)
    assert list_beliefs(path) == [0.8]

    path.write_text(path.read_text().replace("accuracy 0.8", "accuracy 0.7") + "# Postscript\n")
    assess_in_place(path)
    assert list_beliefs(path) == [0.7]
    assert all(comment in path.read_text() for comment in ("radio", "Guess", "Postscript"))
    quads = formats.read([path])
    ((report_node, _),) = get_pairs(quads, "asserts")
    assert [node for node, _ in get_pairs(quads, "credibility")] == [report_node]


def test_quads_of_other_inputs_survive_the_next_run(tmp_path):
    path = save_file(tmp_path, "f.ttl", f"{HEAD}:r pb:asserts :flood . # Comment")
    assess_in_place(path, save_file(tmp_path, "ratings.ttl", f"{HEAD}:r pb:accuracy 0.75 ."))
    assess_in_place(path)
    assert list_beliefs(path) == [0.75]


def test_number_sign_in_a_string_or_an_iri_is_not_a_comment(tmp_path):
    path = save_file(
        tmp_path,
        "f.ttl",
        f'{HEAD}[] pb:asserts <http://example.org/flood> ; :p <urn:a#b>, \'#\', """\n#""" .',
    )
    assess_in_place(path)
    assert list_beliefs(path) == [0.9]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("f.ttl", f"{HEAD}[] pb:asserts :flood . # The report has no label."),
        ("f.ttl", f"{HEAD}:r pb:asserts :flood . :flood pb:belief 0.1 . # An old result."),
        ("f.n3", f"{HEAD}:r pb:asserts :flood ; :says {{ :a :b :c }} ."),
        ("f.provn", "document prefix ex <http://example.org/> entity(ex:a) // Raw\nendDocument"),
        (
            "f.provx",
            '<p:document xmlns:p="http://www.w3.org/ns/prov#" xmlns:ex="http://example.org/">'
            '<!-- Raw --><p:entity p:id="ex:a"/></p:document>',
        ),
    ],
)
def test_overwrite_that_would_lose_content_is_rejected(tmp_path, name, text):
    path = save_file(tmp_path, name, text)
    with pytest.raises(UsageError, match="Choose another name"):
        assess_in_place(path)
    assert path.read_text() == text


def test_edit_made_after_reading_is_not_overwritten(tmp_path):
    quads = formats.read([path := save_file(tmp_path, "f.ttl", f"{HEAD}:a :b :c .")])
    path.write_text(f"{HEAD}:a :b :d .")
    with pytest.raises(UsageError, match="changed"):
        formats.write(quads, path)
    assert path.read_text().endswith(":d .")
