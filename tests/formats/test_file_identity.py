"""File-local names, relative references and blank nodes across files and directories."""

import gzip
import io
import json
import shutil
import zipfile
from itertools import permutations

import pytest

from prov_belief import formats
from prov_belief.assessment import assess_quads
from tests.formats.samples import HEAD, get_note_kinds, get_pairs, save_file

RUN = {
    "entity": {"raw": {}, "out": {}},
    "wasDerivedFrom": {"_:d": {"prov:generatedEntity": "out", "prov:usedEntity": "raw"}},
}
OTHER_RUN = RUN | {"agent": {"ann": {}}}
RATING = HEAD + "<run.json#raw> pb:trust 0.25 ."
CRATE = {
    "@context": "https://w3id.org/ro/crate/1.1/context",
    "@graph": [{"@id": "#run", "@type": "CreateAction", "object": "in.txt", "result": "out.txt"}],
}
REPORTS = {
    "prefixless.json": json.dumps({"entity": {"r": {"pb:asserts": "http://example.org/flood"}}}),
    "fragment.ttl": HEAD + "<#r> pb:asserts :flood .",
    "relative.ttl": HEAD + "<r> pb:asserts :flood .",
    "parent.ttl": HEAD + "<../r> pb:asserts :flood .",
    "labelled.ttl": HEAD + "_:r pb:asserts :flood .",
    "anonymous.ttl": HEAD + "[] pb:asserts :flood .",
    "anonymous.jsonld": json.dumps(
        {"@context": {}, "https://w3id.org/prov-belief#asserts": {"@id": "http://example.org/c"}}
    ),
    "reports.csv": "source,claim,value\nAnn,flood,yes\n",
}


def get_subjects(quads, name):
    return {subject for subject, _ in get_pairs(quads, name)}


def get_objects(quads, name):
    return {value for _, value in get_pairs(quads, name)}


def list_beliefs(quads):
    return [claim.belief for claim in assess_quads(quads).claims]


@pytest.mark.parametrize("name", REPORTS)
def test_copies_of_a_file_are_one_source(tmp_path, name):
    original = save_file(tmp_path, f"a/{name}", REPORTS[name])
    copies = [
        original,
        save_file(tmp_path, f"b/c/{name}", REPORTS[name]),
        save_file(tmp_path, f"d/renamed-{name}", REPORTS[name]),
        save_file(tmp_path, f"e/{name}.gz", gzip.compress(REPORTS[name].encode())),
        save_file(tmp_path, f"f/{name}", "\ufeff" + REPORTS[name].replace("\n", "\r\n")),
    ]
    expected = formats.read([original])
    assert set(formats.read([original, *copies])) == set(expected)
    assert set(formats.read([copies[1]])) == set(expected)
    assert list_beliefs(formats.read([copies[3], copies[2]])) == list_beliefs(expected)


@pytest.mark.parametrize("name", [name for name in REPORTS if not name.endswith(".csv")])
def test_different_files_with_one_name_stay_apart(tmp_path, name):
    paths = [save_file(tmp_path, f"{n}/sub/{name}", REPORTS[name] + " " * n) for n in range(2)]
    quads = formats.read(paths)
    assert len(get_subjects(quads, "asserts")) == 2
    assert quads.origins == [name, name.replace(".", " (2).")]


def test_reference_denotes_the_file_in_its_own_directory_in_any_order(tmp_path):
    run, other_run = (
        save_file(tmp_path, "a/run.json", RUN),
        save_file(tmp_path, "b/run.json", OTHER_RUN),
    )
    expected = get_objects(formats.read([run]), "wasDerivedFrom")
    for paths in permutations([run, other_run, save_file(tmp_path, "a/rating.ttl", RATING)]):
        quads = formats.read(paths)
        assert get_subjects(quads, "trust") == expected
        assert "relative-iri" not in get_note_kinds(quads)


def test_copies_of_a_rating_file_rate_their_own_neighbours(tmp_path):
    paths = [save_file(tmp_path, "a/run.json", RUN), save_file(tmp_path, "b/run.json", OTHER_RUN)]
    quads = formats.read([*paths, *(save_file(tmp_path, f"{d}/rating.ttl", RATING) for d in "ab")])
    assert len(get_subjects(quads, "trust")) == 2
    assert get_subjects(quads, "trust") == get_objects(quads, "wasDerivedFrom")


@pytest.mark.parametrize(
    ("run_name", "reference"),
    [
        ("a/my run.json.gz", "../a/my%20run.json"),
        ("b/sub/é.json", "sub/é.json"),
        ("run.json", "./../run.json"),
    ],
)
def test_reference_may_be_any_relative_path(tmp_path, run_name, reference):
    rating = save_file(tmp_path, "b/rating.ttl", RATING.replace("run.json", reference))
    quads = formats.read([rating, save_file(tmp_path, run_name, RUN)])
    assert get_subjects(quads, "trust") == get_objects(quads, "wasDerivedFrom")
    assert "relative-iri" not in get_note_kinds(quads)


@pytest.mark.parametrize("extension", [".ttl", ".json"])
@pytest.mark.parametrize("order", [1, -1])
def test_reference_links_with_an_earlier_output(tmp_path, extension, order):
    first, second = [save_file(tmp_path, "run.json", RUN), save_file(tmp_path, "r.ttl", RATING)][
        ::order
    ]
    formats.write(formats.read([first]), output := tmp_path / f"output{extension}")
    quads = formats.read([output, second])
    assert get_subjects(quads, "trust") == get_objects(quads, "wasDerivedFrom")


def test_reference_links_with_a_file_that_was_read_before(tmp_path):
    runs = formats.read(
        [save_file(tmp_path, "a/run.json", RUN), save_file(tmp_path, "run.json", OTHER_RUN)]
    )
    rating = formats.read([save_file(tmp_path, "a/rating.ttl", RATING)], context_files=runs.files)
    assert [file.is_dependent for file in (*runs.files, *rating.files)] == [False, False, True]
    assert get_subjects(rating, "trust") == {f"<{runs.files[0].iri}#raw>"}


def test_ambiguous_reference_matches_nothing_and_is_noted(tmp_path):
    paths = [save_file(tmp_path, "a/run.json", RUN), save_file(tmp_path, "b/run.json", OTHER_RUN)]
    quads = formats.read([*paths, save_file(tmp_path, "rating.ttl", RATING)])
    assert get_subjects(quads, "trust").isdisjoint(get_objects(quads, "wasDerivedFrom"))
    assert any("Several different files are called <run.json>" in n.message for n in quads.notes)


def test_explicit_file_iri_still_denotes_the_local_name(tmp_path):
    run = save_file(tmp_path, "run.json", RUN)
    rating = save_file(tmp_path, "learned.ttl", RATING.replace("run.json", run.as_uri()))
    quads = formats.read([run, rating])
    assert get_subjects(quads, "trust") == get_objects(quads, "wasDerivedFrom")


def test_relative_path_is_shared_within_a_directory_and_with_earlier_output(tmp_path):
    data = save_file(tmp_path, "a/data.ttl", HEAD + "<r> pb:asserts :flood .")
    rating = save_file(tmp_path, "a/sub/rating.ttl", HEAD + "<../r> pb:trust 0.5 .")
    neighbour = save_file(tmp_path, "a/rating.ttl", HEAD + "<r> pb:trust 0.5 .")
    formats.write(formats.read([data]), output := tmp_path / "output.ttl")
    for paths in ([data, rating], [rating, data], [output, neighbour], [output, data, rating]):
        quads = formats.read(paths)
        assert len(get_subjects(quads, "asserts")) == 1
        assert get_subjects(quads, "trust") == get_subjects(quads, "asserts")


@pytest.mark.parametrize("layout", ["directory", "bag", "zip", "zipped-directory", "zipped-bag"])
def test_crate_is_the_same_in_every_layout(tmp_path, layout):
    descriptor = save_file(tmp_path, "plain/ro-crate-metadata.json", CRATE)
    member = ("data/" if "bag" in layout else "") + descriptor.name
    if "zip" in layout:
        with zipfile.ZipFile(tmp_path / "crate", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(descriptor, member if layout == "zip" else f"top/{member}")
        assert set(formats.read([io.BytesIO((tmp_path / "crate").read_bytes())]))
    else:
        save_file(tmp_path, f"crate/{member}", CRATE)
    assert set(formats.read([tmp_path / "crate"])) == set(formats.read([descriptor]))
    path = f"crate/{member}".replace(descriptor.name, "in.txt")
    rating = save_file(tmp_path, "rating.ttl", f"{HEAD}<{path}> pb:trust 0 .")
    quads = formats.read([rating, tmp_path / "crate"])
    assert get_subjects(quads, "trust") == get_objects(quads, "used")


def test_output_does_not_depend_on_the_directory(tmp_path, monkeypatch):
    everything = HEAD + (
        "@prefix here: <#> . @prefix up: <../> . <> :p <.>, <..>, <../..>, <?q>, here:a, up:b, [],"
        '"1"^^<type>, <<( <a> <b> <#c> )>> .'
    )
    files = {"run.json": RUN, "r.ttl": RATING, "all.ttl": everything, "c/crate.json": CRATE}
    for name, text in files.items():
        save_file(tmp_path, f"secret/{name}", text)
    shutil.copytree(tmp_path / "secret", tmp_path / "other/private")
    outputs = []
    for directory in (tmp_path / "secret", tmp_path / "other/private"):
        monkeypatch.chdir(directory)
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(everything.encode() + b" ")))
        quads = formats.read([*(directory / name for name in files), "-"])
        formats.write(quads, output := tmp_path / "output.trig")
        outputs.append(output.read_text() + repr(quads.notes) + repr(quads.origins))
    assert outputs[0] == outputs[1]
    assert tmp_path.name not in outputs[0]


def test_ratings_by_full_iri_follow_an_edited_file_unless_their_version_is_read(tmp_path):
    old_run, new_run = (
        save_file(tmp_path, "old/run.json", RUN),
        save_file(tmp_path, "run.json", OTHER_RUN),
    )
    (old_node,) = get_objects(formats.read([old_run]), "wasDerivedFrom")
    learned = save_file(tmp_path, "learned.ttl", f"{HEAD}{old_node} pb:trust 0.25 .")
    quads = formats.read([learned, new_run])
    assert get_subjects(quads, "trust") == get_objects(quads, "wasDerivedFrom")
    assert "relative-iri" in get_note_kinds(quads)

    formats.write(formats.read([old_run]), old_output := tmp_path / "output.ttl")
    for old_version in (old_run, old_output, save_file(tmp_path, "renamed.json", RUN)):
        quads = formats.read([learned, new_run, old_version])
        (rated_node,) = get_subjects(quads, "trust")
        assert rated_node in get_objects(quads, "wasDerivedFrom")
        assert rated_node.replace("renamed", "run") == old_node
        assert len(get_objects(quads, "wasDerivedFrom")) == 2
