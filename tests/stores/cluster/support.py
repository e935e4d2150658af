"""Helpers that scatter graphs over files and compare cluster results with local ones."""

from dataclasses import astuple
from operator import itemgetter

import pytest

from prov_belief.assessment import add_profile, assess_quads
from prov_belief.formats import read
from prov_belief.stores.cluster.pipeline import ClusterRequest, assess_request
from prov_belief.terms import is_blank
from tests.stores.random_graphs import NAMESPACES, collect_descriptions, collect_results

DECLARATIONS = "".join(f"PREFIX {name}: <{iri}>\n" for name, iri in NAMESPACES.items())


def scatter_triples(triples, directory, rng, files=4):
    """Write each triple to a file at random; but a blank node exists only within one file."""
    directory.mkdir(exist_ok=True)
    lines = [[] for _ in range(files)]
    for triple in triples:
        number = 0 if any(map(is_blank, triple)) else rng.randrange(files)
        text = " ".join(triple[:3])
        lines[number].append(f"{triple[3]} {{ {text} }}\n" if triple[3:] else f"{text} .\n")
    paths = [directory / f"{number}.ttl" for number in range(files)]
    for path, selected in zip(paths, lines, strict=True):
        path.write_text(DECLARATIONS + "".join(selected), encoding="utf-8")
    return paths


def skolemize(triples):
    """Replace blank nodes with IRIs, so that qualified relations can span files."""
    return [tuple(f"<urn:was:{t[2:]}>" if is_blank(t) else t for t in item) for item in triples]


def assess_in_process(files, **options):
    """Run every cluster stage, with the tasks in this process."""
    options = {"partition_size": 8} | options
    return assess_request(
        ClusterRequest(files, **options), lambda _: lambda stage, collection: list(collection)
    )


def assess_locally(files, profile=None, domain=(), options=None):
    quads = read(files, options)
    if profile:
        add_profile(quads, profile)
    return assess_quads(quads, domain=domain)


def collect_note_keys(notes):
    """Return a key per note and node, since partitions split a note by its nodes."""
    return {
        (note.kind, note.is_problem, node)
        for note in notes
        for node in note.nodes or [""]
        if note.is_problem or note.kind != "no-provenance"
    }


def assert_same_results(result, expected):
    for actual_rows, expected_rows in (
        (result.claims, expected.claims),
        (result.entities, expected.entities),
        (result.components, expected.components),
    ):
        actual_rows, expected_rows = (
            sorted(map(astuple, rows), key=itemgetter(0)) for rows in (actual_rows, expected_rows)
        )
        assert actual_rows == [pytest.approx(item, abs=1e-12) for item in expected_rows]
    assert collect_note_keys(result.notes) == collect_note_keys(expected.notes)
    if result.files:
        assert_same_files(result.files, expected)


def assert_same_files(files, expected):
    """Reading gives blank nodes new labels, so compare the lines without parsing."""
    lines = [line for file in files for line in file.read_text(encoding="utf-8").splitlines()]
    triples = [line.removesuffix(" .").split(" ", 2) for line in lines]
    assert collect_descriptions(triples) == collect_descriptions(expected.build_triples())
    written = collect_results(line.split(" ")[:3] for line in lines)
    assert written == pytest.approx(collect_results(expected.build_triples()), abs=1e-12)
