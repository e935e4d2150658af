"""Directory inputs, protection of input files, and the origins of errors."""

import json
import shutil

import pytest

import prov_belief
from prov_belief.resources import EXAMPLES
from tests.cli.running import run_cli

EVENT = {
    "eventType": "COMPLETE",
    "eventTime": "2026-01-01T00:00:00Z",
    "run": {"runId": "1"},
    "job": {"namespace": "etl", "name": "copy"},
    "outputs": [{"namespace": "db", "name": "out"}],
}


def build_action(name, used, generated, **other_links):
    links = {"object": used, "result": generated, **other_links}
    return {"@id": name, "@type": "CreateAction"} | {
        key: [{"@id": target} for target in targets] for key, targets in links.items()
    }


CRATE = {
    "@context": "https://w3id.org/ro/crate/1.1/context",
    "@graph": [
        build_action("#main", ["a", "b"], ["#list", "d"], hasPart=["#one", "#two"]),
        build_action("#one", ["a"], ["c"]),
        build_action("#two", ["b", "c"], ["d"]),
        {"@id": "#list", "@type": "PropertyValue", "name": "list", "value": [{"@id": "c"}]},
        *({"@id": name, "@type": "File"} for name in "abcd"),
    ],
}


def test_crate_directory_is_read_and_output_list_expands_to_its_items(tmp_path):
    (tmp_path / "ro-crate-metadata.json").write_text(json.dumps(CRATE))
    moves = json.loads(run_cli("impact", tmp_path, "--source", "b", "--format", "json").stdout)
    assert [moves["labels"][entity["node"]] for entity in moves["entities"]] == ["b", "d"]
    entities = json.loads(run_cli("assess", tmp_path, "--format", "json").stdout)["entities"]
    assert [entity["label"] for entity in entities if entity["is_final"]] == ["c", "d"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("events.json", json.dumps(EVENT)),
        ("ro-crate-metadata.json", json.dumps(CRATE)),
        ("bundles.ttl", "<urn:g> { <urn:a> <http://www.w3.org/ns/prov#wasDerivedFrom> <urn:b> }"),
    ],
)
def test_results_do_not_replace_an_input_that_holds_more(tmp_path, name, text):
    (path := tmp_path / name).write_text(text)
    assert "Choose another name" in run_cli("assess", path, "-o", path, status=2).stderr
    assert path.read_text() == text


def test_results_do_not_replace_a_document_of_a_research_object(tmp_path):
    directory = shutil.copytree(EXAMPLES / "cwl-run", tmp_path / "run")
    run_cli("assess", directory, "-o", next(directory.rglob("*.provn")), status=2)


def test_validation_errors_keep_their_origin_from_load_to_assess(turtle, tmp_path):
    data = turtle(":r pb:asserts :c ; pb:trust 7 . :s pb:asserts :d ; pb:acuracy 0.5 .")
    (tmp_path / "ratings.csv").write_text("node,accuracy\nr,high\n")
    graph = prov_belief.load(data, tmp_path / "ratings.csv")
    problems = prov_belief.assess(graph, strict=False).problems
    origins = sorted(
        problem.message.removeprefix(f"{tmp_path}/").split(": ")[0] for problem in problems
    )
    assert origins[:2] == ["data.ttl", "data.ttl"]
    assert origins[2].startswith("ratings.csv, row 2")


def test_claim_that_is_first_reported_after_the_cutoff_is_rejected(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("date,source,claim,value\n2026-03-01,a,flood,yes\n2026-03-02,a,fire,yes")
    result = run_cli("explain", path, "--claim", "fire", "--as-of", "2026-03-01", status=2)
    assert "is not a claim or an entity at the cut-off" in result.stderr
