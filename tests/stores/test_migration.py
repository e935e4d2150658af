"""Stores written in earlier formats.

``formats/1-all-inputs.zip`` holds a format-1 store that was killed with writes in its journal, the
files that it had loaded from /archive, and what that version read back from it.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from rdflib import Dataset

from prov_belief import PB, StoreError
from prov_belief.stores import LiveStore
from prov_belief.stores.directory import FORMAT
from prov_belief.terms import DEFAULT_GRAPH, get_datatype, get_text, make_literal
from prov_belief.vocabulary import pb, prov, xsd
from tests.cli.running import run_cli
from tests.stores.support import EX, TWO_REPORTS, assess_beliefs, get_belief, make_event

FORMATS = Path(__file__).parent / "formats"
# The changelog's upgrade steps, which restore the beliefs of the version that wrote format 1.
EARLIER_DEFAULTS = [
    (pb("Source"), pb("accuracy"), make_literal("0.9", xsd("decimal")), DEFAULT_GRAPH),
    (pb("Question"), pb("sharedError"), make_literal("0", xsd("integer")), DEFAULT_GRAPH),
]


@pytest.fixture
def expected(tmp_path, monkeypatch):
    shutil.unpack_archive(FORMATS / "1-all-inputs.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("expected.json").read_text())


def assert_store_is_whole(expected):
    with LiveStore.open("store") as store:
        assert sorted(map(list, store.dump_quads(with_results=False))) == expected["quads"]
        assert (store.prefixes, sorted(store.list_graphs())) == (
            expected["prefixes"],
            expected["graphs"],
        )
        assert [problem.nodes for problem in store.list_problems()] == [(str(EX.bad),)]
        results = list(store.match((None, pb("belief"), None, None)))
        assert {get_datatype(quad[2]) for quad in results} == {xsd("double")}
        assert {quad[0] for quad in results} == expected["beliefs"].keys()
        store.add(EARLIER_DEFAULTS)
        results = list(store.match((None, pb("belief"), None, None)))
        for quad in EARLIER_DEFAULTS:
            store.remove(quad)
    beliefs = {quad[0]: float(get_text(quad[2])) for quad in results}
    assert beliefs == pytest.approx(expected["beliefs"], abs=1e-12)


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_store_of_each_format_opens(version, tmp_path):
    """Each was killed with one report in Oxigraph's files, and a second in its journal."""
    shutil.unpack_archive(FORMATS / f"{version}.zip", tmp_path)
    dataset = Dataset("ProvBelief")
    dataset.open(str(tmp_path))
    assert get_belief(dataset) == TWO_REPORTS
    assert set(dataset.quads((None, PB.asserts, None))) == {
        (EX.r, PB.asserts, EX.c, EX.g),
        (EX.s, PB.asserts, EX.c, dataset.default_graph.identifier),
    }
    dataset.close()


def test_format_1_store_opens_whole_with_results_as_doubles(expected):
    assert_store_is_whole(expected)
    assert json.loads(Path("store/store.json").read_text())["format"] == FORMAT
    assert_store_is_whole(expected)


@pytest.mark.parametrize("sync_count", range(1, 6))
def test_migration_survives_a_kill_at_each_sync(expected, sync_count):
    script = f"""
import itertools, os, signal
from prov_belief.stores import LiveStore
calls = itertools.count(1)
os.fsync = lambda _: next(calls) == {sync_count} and os.kill(os.getpid(), signal.SIGKILL)
LiveStore.open("store").close()
"""
    environment = os.environ | {"PYTHONPATH": str(FORMATS.parents[2])}
    process = subprocess.run([sys.executable, "-c", script], env=environment, check=False)
    assert process.returncode == -signal.SIGKILL
    assert_store_is_whole(expected)


def test_files_loaded_again_into_a_migrated_store_are_not_second_sources(expected):
    def count_statements():
        with LiveStore.open("store") as store:
            return len(list(store.match((None, pb("asserts"), None, None))))

    beliefs, statement_count = assess_beliefs("--store", "store", status=1), count_statements()
    for path in sorted(Path("inputs").iterdir()) * 2:
        run_cli("load", path, "--store", "store")
        assert assess_beliefs("--store", "store", status=1) == beliefs, path
        assert count_statements() == statement_count, path


def test_file_of_a_migrated_store_can_be_replaced_once_it_is_loaded_again(expected):
    run_cli("load", "inputs/week1.csv", "inputs/moved.json", "--store", "store")
    Path("inputs/week1.csv").write_text("source,claim,value\nClinic,outbreak,no\n")
    run_cli("load", "--replace", "inputs/week1.csv", "--store", "store")
    run_cli("unload", "inputs/moved.json", "--store", "store")
    beliefs = assess_beliefs("--store", "store", status=1)
    assert (beliefs["outbreak"], "flood" in beliefs) == (0.1, False)


@pytest.mark.parametrize("is_same_load", [False, True])
def test_table_of_a_migrated_store_can_be_unloaded_beside_a_new_table(expected, is_same_load):
    header, row = Path("inputs/week1.csv").read_text().splitlines()
    Path("week2.csv").write_text(f"{header}\n{row}\nLab,outbreak,no,\n")
    if is_same_load:
        run_cli("load", "week2.csv", "inputs/week1.csv", "--store", "store")
    else:
        assert "stored 1 of its rows" in run_cli("load", "week2.csv", "--store", "store").stderr
        run_cli("load", "inputs/week1.csv", "--store", "store")
    Path("week2.csv").write_text(f"{header}\nLab,outbreak,no,\n")
    run_cli("load", "--replace", "week2.csv", "--store", "store")
    run_cli("unload", "inputs/week1.csv", "--store", "store")
    assert assess_beliefs("--store", "store", status=1)["outbreak"] == pytest.approx(0.1)


def test_new_table_does_not_take_a_shared_row_from_a_migrated_store(expected):
    beliefs = assess_beliefs("--store", "store", status=1)
    Path("week2.csv").write_text(Path("inputs/week1.csv").read_text() + "Lab,outbreak,no,\n")
    run_cli("load", "week2.csv", "--store", "store")
    run_cli("unload", "week2.csv", "--store", "store")
    assert assess_beliefs("--store", "store", status=1) == beliefs


def test_corrected_table_leaves_no_answer_in_a_migrated_store(expected):
    def get_answer_beliefs():
        beliefs = assess_beliefs("--store", "store", status=1)
        return {name.split(",")[-1]: belief for name, belief in beliefs.items() if "colour" in name}

    path = Path("inputs/questions.csv")
    run_cli("load", path, "--store", "store")
    path.write_text("source,question,answer\nZoe,colour,green\n")
    run_cli("load", "--replace", path, "--store", "store")
    assert get_answer_beliefs() == pytest.approx({"green": 0.9, "none%20of%20these": 0.1})
    run_cli("unload", path, "--store", "store")
    assert get_answer_beliefs() == {}


def test_new_log_in_a_migrated_store_asks_for_the_earlier_ones(expected):
    Path("day2.jsonl").write_text(make_event(3, ["good"], "orders").replace("-14T", "-15T"))
    Path("other.jsonl").write_text(make_event(4, ["unrelated"], "other"))
    assert "logs again" not in run_cli("load", "other.jsonl", "--store", "store").stderr
    run_cli("unload", "other.jsonl", "--store", "store")
    assert "logs again" in run_cli("load", "day2.jsonl", "--store", "store", status=1).stderr
    assert "logs again" in run_cli("assess", "--store", "store", status=1).stderr
    assert "logs again" not in run_cli("load", "inputs/day1.jsonl", "--store", "store").stderr
    assert "logs again" not in run_cli("assess", "--store", "store", status=1).stderr
    query = ("-q", "SELECT ?state { ?run prov:used ?state . ?state prov:wasGeneratedBy ?writer }")
    assert run_cli("query", "--store", "store", *query, "--format", "csv", status=1).stdout == (
        run_cli("query", "inputs/day1.jsonl", "day2.jsonl", *query, "--format", "csv").stdout
    )


def test_reloaded_log_removes_the_lineage_that_only_format_1_derived(expected):
    bad, orders = (f"<urn:openlineage:dataset:db:{name}>" for name in ("bad", "orders"))
    from_column_lineage = (orders, prov("wasDerivedFrom"), bad, DEFAULT_GRAPH)
    from_user = (orders, prov("wasDerivedFrom"), f"<{EX.survey}>", DEFAULT_GRAPH)
    with LiveStore.open("store") as store:
        store.write_loaded({from_column_lineage: True, from_user: True}, {})
    run_cli("load", "inputs/day1.jsonl", "--store", "store")
    with LiveStore.open("store") as store:
        assert store.contains_quads([from_column_lineage, from_user]) == [False, True]


def test_newer_format_is_rejected_unmodified(expected):
    Path("store/store.json").write_text(json.dumps({"format": FORMAT + 1}))

    def read_files():
        return {path: path.read_bytes() for path in Path("store").rglob("*") if path.is_file()}

    before = read_files()
    with pytest.raises(StoreError, match=f"has format {FORMAT + 1}"):
        LiveStore.open("store", create=True)
    assert read_files() == before
