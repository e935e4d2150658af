"""Public files from real producers: all are assessed, and lose nothing on the way."""

import csv
import re
from functools import cache
from urllib.parse import quote

import pyoxigraph as ox
import pytest

from prov_belief import formats
from prov_belief.assessment import assess_quads
from prov_belief.terms import is_blank, is_literal
from tests.formats.record_counts import RELATIONS, count_file_records

# The producers' own files agree, but for OPM XML's ids: they have no namespace, where the N3 file
# puts them under http://www.ipaw.info/pc1/.
SAME_DOCUMENT = {
    "provtoolbox/pc1": "json provn provx trig ttl",
    "provtoolbox/primer": "json provn provx ttl",
    "provtoolbox/bundle4": "json trig",
    "provtoolbox/dictionaryInsertion4-M": "json ttl",
    "provtoolbox/scruffy-generation1-M": "json ttl",
    "cwltool/revsort.cwlprov": "json jsonld nt provn ttl xml",
    "cwltool/labels_wf.cwlprov": "json ttl",
    "opm-toolbox/pc1-full": "n3 xml",
}
# Writing these through `prov` takes too long for a test.
MAX_REWRITTEN_QUADS = 6_000


@pytest.fixture(scope="module")
def corpus(shared):
    """The format of each file, by its path."""
    with (shared / "corpus/SOURCES.tsv").open() as listing:
        rows = list(csv.DictReader(listing, delimiter="\t"))
    assert len(rows) >= 55
    return {shared / "corpus" / row["file"]: row["format"] for row in rows}


@cache
def assess_files(*paths):
    quads = formats.read(paths)
    return quads, assess_quads(quads)


def count_records(assessment):
    record, terms = assessment.tables.relations, assessment.tables.nodes.terms
    relations = (
        record.usage,
        record.generation,
        record.derivation,
        record.attribution,
        record.association,
    )
    # Excluded: literals used as nodes, the entities added between informed activities, and what
    # is added for citations, which includes attributing a source to itself.
    added = {node for node, term in enumerate(terms) if is_literal(term)}
    added |= assessment.tables.nodes.unnamed
    has_facts = assessment.tables.graph.quads.facts is not None
    return {"entities": len(set(record.entities) - added)} | {
        name: sum(
            added.isdisjoint((subject, value)) and not (has_facts and subject == value)
            for subject, values in relation.edges.items()
            for value in values
        )
        for name, relation in zip(RELATIONS, relations, strict=True)
    }


def list_credibilities(assessment, normalize_iri=lambda iri: iri):
    return sorted(
        (
            "" if is_blank(entity.entity) else normalize_iri(entity.entity),
            round(entity.credibility, 9),
            round(entity.effective_sensitivity, 9),
        )
        for entity in assessment.entities
    )


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_each_file_is_assessed_with_the_entities_and_edges_that_it_holds(corpus):
    for path, format in corpus.items():
        _, assessment = assess_files(path)
        assert assessment.problems == [], path
        assert count_records(assessment) == count_file_records(path, format), path
        assert assessment.entities, path
        assert all(0.5 - 1e-9 <= entity.credibility <= 1 for entity in assessment.entities), path


@pytest.mark.parametrize("stem", SAME_DOCUMENT)
def test_one_document_gives_the_same_numbers_in_each_format(shared, stem):
    paths = [shared / "corpus" / f"{stem}.{ending}" for ending in SAME_DOCUMENT[stem].split()]

    def normalize_iri(iri):
        return re.sub("urn:x-prov-belief:file:[^#]*#", "http://www.ipaw.info/pc1/", iri)

    first, *others = (list_credibilities(assess_files(path)[1], normalize_iri) for path in paths)
    assert others == [first] * len(others)


def test_one_run_split_over_two_files_joins(shared):
    parts = [shared / f"corpus/cwltool/nested-{name}.cwlprov.ttl" for name in ("primary", "sub")]
    activities = [
        {tables.nodes.terms[node] for node in tables.relations.activities}
        for paths in ([parts[0]], [parts[1]], parts)
        for tables in [assess_files(*paths)[1].tables]
    ]
    assert activities[0] & activities[1]
    assert activities[2] == activities[0] | activities[1]


def test_from_rdf_to_rdf_every_quad_is_kept(corpus, tmp_path):
    compared = 0
    for path in corpus:
        if path.suffix in (".ttl", ".trig", ".nt"):
            original = ox.Dataset(ox.parse(path=path, base_iri=f"file:///{quote(path.name)}"))
            formats.write(assess_files(path)[0], output := tmp_path / "out.trig")
            text = re.sub(r"urn:x-prov-belief:(file|path):\w+/", "file:///", output.read_text())
            written = ox.Dataset(ox.parse(text, ox.RdfFormat.TRIG))
            for dataset in (original, written):
                dataset.canonicalize(ox.CanonicalizationAlgorithm.UNSTABLE)
            assert written == original, path
            compared += 1
    assert compared > 15


@pytest.mark.parametrize("extension", [".ttl", ".json", ".provn", ".provx", ".provjsonld"])
def test_an_output_gives_the_same_numbers_again(corpus, tmp_path, extension):
    for path in corpus:
        quads, assessment = assess_files(path)
        if len(quads) <= MAX_REWRITTEN_QUADS:
            formats.write(quads, output := tmp_path / f"out{extension}", assessment.build_change())
            assert list_credibilities(assess_quads(formats.read([output]))) == list_credibilities(
                assessment
            ), path
