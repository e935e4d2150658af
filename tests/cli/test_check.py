import csv
import json
import random

import pytest
from rdflib import Graph

import prov_belief
from prov_belief.analysis import advice
from prov_belief.resources import EXAMPLES
from tests.cli.running import run_cli

WORKFLOW = """
    :scan1 prov:wasAttributedTo :lab . :scan2 prov:wasAttributedTo :lab .
    :atlas rdfs:label "=Atlas" . :script a pb:NonEvidence .
    :align prov:used :scan1, :scan2, :atlas, :script . :aligned prov:wasGeneratedBy :align .
    :slice prov:wasDerivedFrom :aligned ; pb:asserts :c .
    :rated pb:trust 0.5 . :copy prov:wasDerivedFrom :rated .
"""


def list_unrated(path):
    ranking = prov_belief.check(Graph().parse(path)).worth_rating
    return [(unrated.label, unrated.kind, unrated.descendants) for unrated in ranking]


def test_sources_and_processes_with_most_descendants_come_first(turtle):
    assert list_unrated(turtle(WORKFLOW)) == [
        (":lab", "source", 4),
        ("=Atlas", "source", 2),
        (":align", "process", 2),
        (":copy", "process", 0),
        (":slice", "process", 0),
    ]


def test_a_plan_is_rated_once_for_all_its_runs(turtle):
    runs = " ".join(
        f":out{n} prov:wasGeneratedBy :run{n} . :run{n} prov:used :in ; "
        "prov:qualifiedAssociation [ prov:hadPlan :tool ] ."
        for n in range(3)
    )
    assert list_unrated(turtle(runs)) == [(":in", "source", 3), (":tool", "process", 3)]


@pytest.mark.parametrize("seed", range(20))
def test_descendant_counts_match_rdflib_traversal(turtle, seed):
    rng = random.Random(seed)
    edges = {tuple(rng.sample(range(25), 2)) for _ in range(30)}
    path = turtle(" ".join(f":e{a} prov:wasDerivedFrom :e{b} ." for a, b in edges))
    graph = Graph().parse(path)
    expected_counts = {
        str(node): len(set(graph.transitive_subjects(None, node))) - 1 for node in graph.all_nodes()
    }
    ranking = prov_belief.check(graph).worth_rating
    assert {unrated.node: unrated.descendants for unrated in ranking} == expected_counts


def test_a_large_lineage_is_counted_on_a_sample(turtle):
    edge_count = advice.MAX_COUNTED_ENTITIES + 100
    path = turtle(" ".join(f":e{n} prov:wasDerivedFrom :e{n + 1} ." for n in range(edge_count)))
    ranking = prov_belief.check(prov_belief.load(path)).worth_rating
    assert all(unrated.is_estimate for unrated in ranking)
    assert max(abs(unrated.descendants - int(unrated.label[2:])) for unrated in ranking) < 4
    assert "~" in run_cli("check", path).stdout


def test_problems_are_returned_and_the_graph_is_not_changed(turtle):
    path = turtle("""
        :a pb:asserts :c ; pb:accuracy 1 . :b pb:denies :c ; pb:accuracy 1 .
        :r pb:asserts :d ; pb:trust 2 . :d pb:prior 0.1 .""")
    graph = Graph().parse(path)
    size = len(graph)
    check = prov_belief.check(graph)
    assert len(check.problems) == 2
    assert check.without_prior == ["http://example.org/c"]
    assert len(graph) == size
    text = run_cli("check", path, status=1).stdout
    assert text.startswith("2 problems in 2 claims, 3 entities")
    assert text.count("error: ") == 2
    assert (
        len(json.loads(run_cli("check", path, "--format", "json", status=1).stdout)["problems"])
        == 2
    )


def test_valid_data_has_no_problems():
    assert run_cli("check", EXAMPLES / "hiker.json").stdout.startswith("No problems")


def test_a_filled_template_rates_its_nodes(turtle, tmp_path):
    data, template = turtle(WORKFLOW), tmp_path / "ratings.csv"
    run_cli("check", data, "--template", template)
    header, *rows = csv.reader(template.read_text("utf-8-sig").splitlines())
    assert [row[:2] for row in rows[:2]] == [[":lab", ""], [":atlas", "'=Atlas"]]
    assert run_cli("assess", data, template).stdout == run_cli("assess", data).stdout
    for row in rows:
        row[header.index("accuracy")] = "1"
    with template.open("w", newline="") as stream:
        csv.writer(stream).writerows([header, *rows])
    check = json.loads(run_cli("check", data, template, "--format", "json").stdout)
    assert check["worth_rating"] == []
    document = json.loads(run_cli("assess", data, template, "--format", "json").stdout)
    assert document["claims"][0]["belief"] == 1


def test_template_uses_spreadsheet_names_and_verified_claim_needs_no_prior(tmp_path):
    data, template = tmp_path / "log.csv", tmp_path / "ratings.csv"
    data.write_text("source,claim,value\nAIS feed,a,1\nAIS feed,b,1\nclaim,value\na,0")
    assert "given for: b." in run_cli("check", data, "--template", template).stdout
    assert template.read_text("utf-8-sig").splitlines()[1].startswith("AIS feed,")


def test_a_template_never_replaces_ratings(turtle, tmp_path):
    template = tmp_path / "ratings.csv"
    template.write_text("node,trust\n:lab,0.5\n")
    assert "exists" in run_cli("check", turtle(WORKFLOW), "--template", template, status=2).stderr
    assert template.read_text() == "node,trust\n:lab,0.5\n"


def test_template_names_blank_nodes_by_label_and_notes_the_rest(turtle, tmp_path):
    data = turtle(':r prov:wasDerivedFrom [ rdfs:label "Tip" ], [] .')
    result = run_cli("check", data, "--template", tmp_path / "ratings.xlsx")
    assert "lacks 1 blank node" in result.stderr
    run_cli("assess", data, tmp_path / "ratings.xlsx")
