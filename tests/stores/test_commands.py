import json

import pytest

from prov_belief.stores import LiveStore
from tests.cli.running import run_cli
from tests.stores.gates import PIPELINES, assert_gates_equal_local_ones
from tests.stores.support import EX, TWO_REPORTS, assess_beliefs


def test_table_can_name_a_node_from_an_earlier_load(write_file):
    report = write_file(':r pb:asserts :c ; prov:wasAttributedTo [ prov:label "Clinic" ] .')
    run_cli("load", report, "--store", "s")
    ratings = write_file("node,accuracy\nClinic,0.8\n", "ratings.csv")
    assert "Loaded 1 triple " in run_cli("load", ratings, "--store", "s").stdout
    assert assess_beliefs("--store", "s") == {"c": 0.8}
    assert assess_beliefs("--store", "s", write_file(":s pb:denies :c ; pb:accuracy 0.8 .")) == {
        "c": 0.5
    }
    assert "0.8" in run_cli("query", "--store", "s", "-q", "SELECT ?p { :c pb:belief ?p }").stdout
    assert "1 claim" in run_cli("check", "--store", "s").stdout


def test_blank_nodes_of_one_path_are_the_same_only_for_the_same_content(write_file):
    for text in ("_:r pb:asserts :c .", "_:r pb:asserts :c .", "_:r pb:asserts :c, :d ."):
        run_cli("load", write_file(text), "--store", "s")
    assert assess_beliefs("--store", "s") == {"c": TWO_REPORTS, "d": 0.9}


def test_blank_node_report_counts_once_however_often_its_file_is_loaded(write_file):
    report = "[] pb:asserts :c ; prov:wasAttributedTo [ pb:accuracy 0.8 ] ."
    run_cli("load", write_file(report), "--store", "s")
    run_cli(
        "load", write_file(":r pb:asserts :d .", "other.ttl"), write_file(report), "--store", "s"
    )
    run_cli("load", write_file(f"{report} [] pb:asserts :e ."), "--store", "s")
    run_cli(
        "load", write_file(run_cli("export", "--store", "s").stdout, "backup.nq"), "--store", "s"
    )
    assert assess_beliefs("--store", "s") == {"c": 0.8, "d": 0.9, "e": 0.9}
    # A second report in the file, and one in a different file, count: the odds are 4 * 4 * 4.
    run_cli(
        "load", write_file(report * 2), write_file(report + "# other", "third.ttl"), "--store", "s"
    )
    assert assess_beliefs("--store", "s")["c"] == pytest.approx(64 / 65)


@pytest.mark.parametrize(
    "bad", [(":s pb:asserts", "bad.ttl"), ("source,claim,value\n,c,yes\n", "bad.csv")]
)
def test_load_is_all_or_nothing(write_file, bad):
    run_cli("load", write_file(":r pb:asserts :c ."), "--store", "s")
    run_cli("load", write_file(":s pb:asserts :c ."), write_file(*bad), "--store", "s", status=1)
    assert assess_beliefs("--store", "s") == {"c": 0.9}


def test_load_reports_new_problems_and_counts_earlier_ones(write_file):
    loaded = run_cli(
        "load", write_file(":r pb:asserts :c ; pb:trust 7 ."), "--store", "s", status=1
    )
    assert "not a probability" in loaded.stderr
    assert (
        "still has 1 problem"
        in run_cli("load", write_file(":s pb:asserts :d ."), "--store", "s").stderr
    )
    assert assess_beliefs("--store", "s", status=1) == {"c": None, "d": 0.9}


def test_profile_does_not_replace_the_stores_own_default(write_file):
    run_cli("load", write_file("pb:Process pb:accuracy 1 ."), "--store", "s")
    run_cli(
        "load",
        write_file(":r pb:asserts :c ; prov:wasDerivedFrom :a ."),
        "--store",
        "s",
        "--profile",
        "pipeline",
    )
    assert assess_beliefs("--store", "s") == {"c": 0.9}


def test_export_loads_back(write_file):
    run_cli(
        "load",
        write_file(":r pb:asserts :c . :g { :r pb:asserts :c . :s pb:asserts :c }", "data.trig"),
        "--store",
        "s",
    )
    exported = run_cli("export", "--store", "s").stdout
    assert "#belief> " in exported
    run_cli("load", write_file(exported, "backup.nq"), "--store", "t")
    with LiveStore.open("s") as first, LiveStore.open("t") as second:
        assert set(first.dump_quads(with_results=False)) == set(
            second.dump_quads(with_results=False)
        )
        assert first.count_triples() == second.count_triples()
    counted = run_cli("query", "--store", "t", "-q", "SELECT * { ?r pb:asserts ?c }")
    assert "(2 rows)" in counted.stdout


def test_export_needs_no_prefix_to_give_the_same_beliefs(write_file):
    rumour = ':r pb:asserts :c ; a "ex:Rumour"^^xsd:QName ; :says "ex:Rumour"^^xsd:QName .'
    data = f"@prefix ex: <{EX}> . {rumour} :Rumour pb:accuracy 0.6 ."
    run_cli("load", write_file(data), "--store", "s")
    exported = run_cli("export", "--store", "s").stdout
    assert (
        assess_beliefs(write_file(exported, "backup.nq"))
        == assess_beliefs("--store", "s")
        == {"c": 0.6}
    )
    assert 'says> "ex:Rumour"' in exported


def test_missing_or_locked_store_gives_a_clear_error(write_file):
    assert "no store" in run_cli("assess", "--store", "typo", status=1).stderr
    run_cli("load", write_file(":r pb:asserts :c ."), status=2)
    with LiveStore.open("s", create=True):
        assert "in use" in run_cli("load", "data.ttl", "--store", "s", status=1).stderr


@pytest.mark.parametrize(
    ("option", "status", "message"),
    [
        (("--require", ":c >= 0.9"), 0, ""),
        (("--require", f"<{EX.c}>>=90%"), 0, ""),
        (("--require", "c > 0.9"), 3, ":c has belief 0.9, but > 0.9 is required"),
        (("--require", "c >= 0.5", "--require", ":r < 0.5"), 3, ":r has belief 0.9"),
        (("--require", ":copy >= 0.5"), 3, "has no belief"),
        (("--require", ":typo >= 0.5"), 2, "No node is named"),
        (("--require", ":c = 0.5"), 2, "CLAIM >= 0.9"),
        (("--require", ":c >= 90"), 2, "not a probability"),
        (("--min-credibility", "0.82"), 0, ""),
        (("--min-credibility", "0.85"), 3, ":copy has credibility 0.82, but >= 0.85 is required"),
    ],
)
def test_requirement_sets_the_exit_status(write_file, option, status, message):
    data = write_file(":r pb:asserts :c . :copy prov:wasDerivedFrom :r .")
    assert message in run_cli("assess", data, *option, status=status).stderr


def test_diff_lists_changed_beliefs_largest_first(write_file):
    common = "pb:Source pb:accuracy 0.9 . :a pb:asserts :same . :b pb:asserts :up . "
    common += ":c pb:asserts :down ."
    run_cli("assess", write_file(common + ":d pb:asserts :gone ."), "-o", "old.ttl")
    run_cli(
        "load",
        write_file(common + ":e pb:asserts :up, :new . :f pb:denies :down ."),
        "--store",
        "s",
    )
    moves = json.loads(run_cli("diff", "old.ttl", "s", "--format", "json").stdout)["moves"]
    assert [(item["label"], item["change"]) for item in moves] == [
        (":down", -0.4),
        (":up", pytest.approx(0.81 / 0.82 - 0.9)),
        (":gone", None),
        (":new", None),
    ]
    assert ":up" not in run_cli("diff", "old.ttl", "data.ttl", "--min-change", "0.1").stdout
    assert run_cli("diff", "data.ttl", "s").stdout == "No belief moved.\n"
    assert (
        "+0.7000" in run_cli("diff", write_file(":same pb:belief 0.2 .", "results.ttl"), "s").stdout
    )
    run_cli("diff", "old.ttl", status=2)


def test_integrity_gates_on_a_store_equal_those_on_its_file(tmp_path):
    (path := tmp_path / "pipelines.ttl").write_text(PIPELINES)
    run_cli("load", "--store", tmp_path / "store", path)
    assert_gates_equal_local_ones(path, "--store", tmp_path / "store")
