"""Loading in pieces, replacing and unloading."""

import json
import pickle
import random
import re
import shutil
from itertools import permutations
from pathlib import Path

import pytest
from rdflib import Dataset, Graph, Literal, URIRef

from prov_belief import PB
from prov_belief.formats import ReadOptions
from prov_belief.formats.inputs import InputFile
from prov_belief.stores import LiveStore
from prov_belief.stores.loading import load_documents, unload_documents
from prov_belief.vocabulary import PREFIXES, pb
from tests.cli.running import run_cli
from tests.stores.support import (
    EX,
    TWO_REPORTS,
    assert_store_equals_files,
    assess_beliefs,
    make_event,
    read_contents,
)

REPORTS = "source,claim,value\n"
OUTBREAK = URIRef("urn:prov-belief:claim:outbreak")
LOCAL_REPORT = json.dumps({"prefix": {"ex": EX}, "entity": {"report1": {"pb:asserts": "ex:c"}}})
DAYS = {
    "day1.jsonl": make_event(1, ["bad"], "orders") + make_event(2, ["orders"], "monday", "sum"),
    "day2.jsonl": make_event(3, ["good"], "orders") + make_event(4, ["orders"], "tuesday", "sum"),
    "ratings.csv": "node,accuracy\nbad,0.5\ngood,0.99\n",
}
FILE_SETS = {
    "event logs": DAYS,
    "weeks": {
        "week1.csv": "source,claim,value,confidence\nClinic,outbreak,yes,0.6\n",
        "week2.csv": REPORTS + "Clinic,outbreak,yes\nLab,outbreak,no\n",
        "ratings.csv": "node,accuracy\nLab,0.7\n",
    },
    "derived reports": {
        "week1.csv": "id,source,claim,value\nfirst,Clinic,outbreak,yes\n",
        "week2.csv": "source,claim,value,derived from\nPaper,outbreak,yes,first\n",
    },
    "table naming RDF nodes": {
        "week.csv": REPORTS + "Clinic,Outbreak,yes\n",
        "data.ttl": ':clinic a prov:Agent ; prov:label "Clinic" ; pb:accuracy 0.7 . '
        ':r pb:asserts :c . :c prov:label "Outbreak" .',
    },
    "sidecar": {"run.json": LOCAL_REPORT, "sidecar.ttl": "<run.json#report1> pb:accuracy 0.6 ."},
}
PARSERS = {".jsonl": "openlineage", ".csv": "csv", ".json": "prov-json", ".ttl": "turtle"}


def load(*arguments, status=0):
    return run_cli("load", *arguments, "--store", "s", status=status)


def unload(*arguments, status=0):
    return run_cli("unload", *arguments, "--store", "s", status=status)


@pytest.mark.parametrize("files", FILE_SETS.values(), ids=FILE_SETS)
def test_loading_files_in_any_order_equals_reading_them_at_once(write_file, files):
    paths = [write_file(text, name) for name, text in files.items()]
    for order in permutations(paths):
        store = LiveStore()
        for path in order:
            load_documents(store, [path], ReadOptions())
        assert_store_equals_files(store, paths)
        assert store.list_problems() == []


@pytest.mark.parametrize("name", ["event logs", "weeks", "table naming RDF nodes"])
@pytest.mark.parametrize("step", [1, -1])
def test_parsing_files_equals_reading_them_at_once(write_file, store, name, step):
    paths = [write_file(text, path) for path, text in FILE_SETS[name].items()]
    graph = Graph(store)
    for path in paths[::step]:
        graph.parse(path, format=PARSERS[Path(path).suffix])
    assert_store_equals_files(store.live, paths)


@pytest.mark.parametrize("step", [1, -1])
def test_sidecar_read_by_rdflib_rates_a_local_name(write_file, step):
    graph = Graph("ProvBelief")
    for path, text in list(FILE_SETS["sidecar"].items())[::step]:
        graph.parse(write_file(text, path), format=PARSERS[Path(path).suffix])
    assert float(graph.value(EX.c, PB.belief)) == 0.6


def test_logs_parsed_into_separate_graphs_are_ordered_together(write_file):
    paths = [write_file(text, name) for name, text in DAYS.items()]
    dataset = Dataset("ProvBelief")
    for path in paths:
        dataset.graph(EX[path]).parse(path, format=PARSERS[Path(path).suffix])
    assert_store_equals_files(dataset.store.live, paths)
    assert set(dataset.graph(EX["ratings.csv"]).predicates()) == {PB.accuracy}


def test_logs_loaded_by_separate_commands_keep_the_states_of_a_table_apart(write_file):
    day1, day2, ratings = (write_file(text, name) for name, text in DAYS.items())
    for path in (day1, ratings, day2):
        load(path)
    output = json.loads(run_cli("assess", "--store", "s", "--all", "--format", "json").stdout)
    credibility = {entity["label"]: entity["credibility"] for entity in output["entities"]}
    # Each of two steps is right nine times in ten: 0.5 + 0.49 * 0.8 * 0.8.
    assert (credibility["monday"], credibility["tuesday"]) == pytest.approx((0.5, 0.8136))


def split_lines(rng, lines):
    pieces = [[] for _ in range(rng.randint(2, 4))]
    for line in lines:
        rng.choice(pieces).append(line)
    return ["".join(piece) for piece in pieces if piece]


@pytest.mark.parametrize("seed", range(12))
def test_any_split_of_an_event_log_equals_the_whole(write_file, seed):
    rng = random.Random(seed)
    names = ["raw", "a", "b", "c"]
    lines = [make_event(0, ["raw"], "a")] + [
        make_event(number, rng.sample(names, 2), rng.choice(names[1:]), rng.choice("xy"))
        for number in range(1, 10)
    ]
    ratings = write_file("node,accuracy\nraw,0.6\n", "ratings.csv")
    paths = [write_file(text, f"{n}.jsonl") for n, text in enumerate(split_lines(rng, lines))]
    store = LiveStore()
    for path in rng.sample([*paths, ratings], len(paths) + 1):
        load_documents(store, [path], ReadOptions())
    assert_store_equals_files(store, [write_file("".join(lines), "whole.jsonl"), ratings])


@pytest.mark.parametrize("seed", range(12))
def test_any_split_of_a_table_equals_the_whole(write_file, seed):
    rng = random.Random(seed)
    header = "source,claim,value,confidence\n"
    values = ["yes", "no"] if seed % 2 else ["red", "green", "blue"]
    lines = [
        f"{rng.choice(['Ann', 'Bob', 'Cy'])},{rng.choice(['fire', 'flood'])},"
        f"{rng.choice(values)},{rng.choice(['', '0.7', '0.9'])}\n"
        for _ in range(12)
    ]
    store = LiveStore()
    for number, text in enumerate(split_lines(rng, lines)):
        # As the server passes a posted document: one name for all, and no location.
        document = InputFile("document.csv", None, (header + text + "\n" * number).encode())
        load_documents(store, [document], ReadOptions())
    assert_store_equals_files(store, [write_file(header + "".join(lines), "whole.csv")])


@pytest.mark.parametrize("seed", range(8))
def test_unload_restores_the_store_as_it_was_before_the_load(write_file, seed):
    rng = random.Random(seed)
    files = {name: text for file_set in FILE_SETS.values() for name, text in file_set.items()}
    files["graphs.trig"] = "@prefix z: <urn:z:> . :r pb:asserts :c . :g { [] pb:denies :c }"
    paths = [write_file(text, name) for name, text in files.items()]
    rng.shuffle(paths)
    store = LiveStore()
    store.add([(f"<{EX.r}>", pb("asserts"), f"<{EX.c}>", "")])

    def take_snapshot():
        quads = {quad for quad in store.dump_quads() if quad[0] not in store.assessments}
        return quads, set(store.list_graphs()), dict(store.prefixes), store.list_problems()

    snapshots = []
    for path in paths:
        snapshots.append(take_snapshot())
        load_documents(store, [path], ReadOptions())
    for path in reversed(paths):
        unload_documents(store, [path])
        assert take_snapshot() == snapshots.pop(), path


def test_unload_keeps_what_another_file_or_a_later_direct_write_gave(write_file):
    load(write_file(":r pb:asserts :c . :s pb:asserts :d . :t pb:asserts :e .", "a.ttl"))
    load(write_file(":r pb:asserts :c .", "b.ttl"))
    graph = Graph("ProvBelief")
    graph.open("s")
    graph.add((EX.s, PB.asserts, EX.d)).close()
    assert "Removed 1 triple " in unload("a.ttl").stdout
    assert assess_beliefs("--store", "s") == {"c": 0.9, "d": 0.9}
    unload("b.ttl")
    assert assess_beliefs("--store", "s") == {"d": 0.9}
    assert not any(Path("s", "files").iterdir())


def test_unload_finds_a_file_that_was_deleted_or_moved(write_file):
    for name in "abc":
        load(write_file(f":{name} pb:asserts :{name}{name} .", f"old/{name}.ttl"))
    Path("old/a.ttl").rename("renamed.ttl")
    shutil.rmtree("old")
    assert "a.ttl, b.ttl, c.ttl" in unload("typo.ttl", status=2).stderr
    unload("renamed.ttl", "old/b.ttl")
    assert assess_beliefs("--store", "s") == {"cc": 0.9}
    unload("c.ttl")
    assert read_contents("s")[0] == set()


def test_replace_equals_the_corrected_file(write_file):
    load(write_file(REPORTS + "Clinic,outbreak,yes\nLab,outbreak,yes\n", "week.csv"))
    load("--replace", write_file(REPORTS + "Clinic,outbreak,no\nLab,outbreak,yes\n", "week.csv"))
    assert assess_beliefs("--store", "s") == {"outbreak": 0.5}
    assert_store_equals_files("s", ["week.csv"])


def test_replace_follows_a_project_that_moved_with_its_store(write_file):
    run_cli("load", write_file(":r pb:asserts :c .", "old/data.ttl"), "--store", "old/s")
    Path("old").rename("new")
    run_cli(
        "load", "--replace", write_file(":r pb:denies :c .", "new/data.ttl"), "--store", "new/s"
    )
    assert assess_beliefs("--store", "new/s") == {"c": 0.1}


def test_replace_rejects_a_namesake_of_a_file_that_is_gone(write_file):
    load(write_file(":r pb:asserts :c .", "old/data.ttl"))
    shutil.rmtree("old")
    assert "unload data.ttl" in load("--replace", write_file(":r pb:denies :c ."), status=2).stderr
    assert assess_beliefs("--store", "s") == {"c": 0.9}


@pytest.mark.parametrize(
    "new_rating",
    [
        ("node,accuracy\nClinic,0.7\n", "new.csv"),
        ("@prefix z: <urn:z:> . <urn:prov-belief:source:clinic> pb:accuracy 0.7 .", "new.ttl"),
    ],
)
def test_second_value_of_a_rating_is_rejected_unless_it_replaces_the_first(write_file, new_rating):
    week = write_file(REPORTS + "Clinic,outbreak,yes\n", "week.csv")
    load(week, write_file("node,accuracy\nClinic,0.8\n", "old.csv"))
    before, new = read_contents("s"), write_file(*new_rating)
    assert "--replace" in load(new, write_file(":r pb:asserts :c ."), status=1).stderr
    assert read_contents("s") == before
    assert "0.7 in place of 0.8" in load("--replace", new).stderr
    load(write_file(REPORTS + "Lab,fire,yes\n", "later.csv"))
    assert assess_beliefs("--store", "s") == {"outbreak": 0.7, "fire": 0.9}
    unload(new, "later.csv")
    assert read_contents("s") == before


def test_conflict_that_the_store_already_has_does_not_block_a_load(write_file):
    store = LiveStore()
    store.add((f"<{EX.r}>", pb("accuracy"), f'"{value}"', "") for value in (0.6, 0.7))
    result = load_documents(store, [write_file(":r pb:asserts :c .")], ReadOptions())
    assert [problem.kind for problem in store.list_problems()] == ["two-values"]
    assert result.quad_count == 1


def test_copy_in_another_directory_is_the_same_source(write_file):
    for directory in ("first", "second"):
        load(write_file(LOCAL_REPORT, f"{directory}/run.json"))
        load(write_file("[] pb:asserts :d .", f"{directory}/blank.ttl"))
        load(write_file(REPORTS + "Clinic,outbreak,yes\n", f"{directory}/week.csv"))
    assert assess_beliefs("--store", "s") == {"c": 0.9, "d": 0.9, "outbreak": 0.9}
    assert sum(quad[1] == pb("asserts") for quad in read_contents("s")[0]) == 3


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        ("log.jsonl", DAYS["day1.jsonl"], DAYS["day2.jsonl"]),
        ("week.csv", REPORTS + "Clinic,outbreak,yes\n", "Lab,outbreak,yes\n"),
    ],
)
def test_file_that_has_grown_counts_once(write_file, name, first, second):
    load(write_file(first, name))
    load(write_file(first + second, name))
    assert_store_equals_files("s", [name])


def test_rows_that_two_versions_of_a_table_share_count_once(write_file):
    rows = ["Clinic,outbreak,yes\n", "Clinic,outbreak,yes\n", "Lab,outbreak,no\n"]
    for version in (rows[:1], [rows[2], *rows[:2]], rows):
        load(write_file(REPORTS + "".join(version), "week.csv"))
    assert_store_equals_files("s", ["week.csv"])


def test_report_counts_only_once_its_input_is_loaded(write_file):
    load(write_file(FILE_SETS["derived reports"]["week2.csv"], "week2.csv"))
    assert assess_beliefs("--store", "s", status=1) == {"outbreak": 0.5}


def test_edited_file_keeps_its_local_names(write_file):
    load(write_file("<#r> pb:asserts :c ."))
    load(write_file("<#r> pb:asserts :c . <#s> pb:asserts :c ."))
    assert assess_beliefs("--store", "s") == {"c": TWO_REPORTS}


def test_rotated_log_adds_to_its_earlier_version(write_file):
    for text in (DAYS["day1.jsonl"], DAYS["day2.jsonl"]):
        load(write_file(text, "log.jsonl"))
    assert_store_equals_files("s", [write_file(DAYS[name], name) for name in list(DAYS)[:2]])


def test_rating_that_matches_nothing_fails_every_gate_until_it_is_resolved(write_file):
    load(write_file(REPORTS + "Clinic,outbreak,yes\n", "week1.csv"))
    typo = load(write_file("node,accuracy\nClinics,0.6\n", "r.csv"), status=1)
    assert "Did you mean" in typo.stderr
    run_cli("assess", "--store", "s", "--require", "outbreak > 0.5", status=1)
    query = ("query", "--store", "s", "-q", "SELECT ?text { ?a pb:problem ?text }")
    assert "Clinics" in run_cli(*query, status=1).stdout
    load(write_file(REPORTS + "Clinics,fire,yes\n", "week2.csv"))
    assert assess_beliefs("--store", "s") == {"outbreak": 0.9, "fire": 0.6}
    assert "Clinics" not in run_cli(*query).stdout


def test_ratings_may_be_loaded_before_their_data(write_file):
    assert "later load" in load(write_file("node,accuracy\nClinic,0.6\n", "r.csv")).stderr
    run_cli("check", "--store", "s", status=1)
    load(write_file(REPORTS + "Clinic,outbreak,yes\n", "week.csv"))
    assert assess_beliefs("--store", "s") == {"outbreak": 0.6}


def test_ambiguous_name_in_a_ratings_table_fails_the_load(write_file):
    load(write_file(':r pb:asserts :c ; prov:label "Ann" . :s pb:asserts :c ; prov:label "Ann" .'))
    assert "2 nodes" in load(write_file("node,accuracy\nAnn,0.6\n", "r.csv"), status=1).stderr


def test_results_of_a_triple_term_follow_its_reports(write_file):
    paths = [write_file(f":{name} pb:asserts <<( :a :p :b )>> .", f"{name}.ttl") for name in "rs"]
    query = ("query", "--store", "s", "-q", "SELECT ?p { [] rdf:reifies [] ; pb:belief ?p }")
    for path, expected in zip(paths, ("0.9", "0.9563"), strict=True):
        load(path)
        assert re.search(rf"{expected}\d*\s.*\(1 row\)", run_cli(*query).stdout, re.DOTALL)
    unload(*paths)
    with LiveStore.open("s") as store:
        assert store.count_triples() == 0


def test_direct_correction_survives_later_loads(write_file):
    graph = Graph("ProvBelief")
    graph.parse(data=REPORTS + "Clinic,outbreak,yes\n", format="csv")
    graph.parse(data="node,accuracy\nClinic,0.8\n", format="csv")
    graph.set((URIRef("urn:prov-belief:source:clinic"), PB.accuracy, Literal(0.7)))
    graph = pickle.loads(pickle.dumps(graph))
    graph.parse(data=REPORTS + "Clinic,fire,yes\n", format="csv")
    assert (float(graph.value(OUTBREAK, PB.belief)), graph.store.problems()) == (0.7, [])


def test_emptied_store_forgets_its_tables(write_file):
    graph = Graph("ProvBelief").parse(data=REPORTS + "Clinic,outbreak,yes\n", format="csv")
    graph.remove((None, None, None))
    week = write_file(REPORTS + "Clinic,outbreak,no\n", "week.csv")
    assert_store_equals_files(graph.parse(week, format="csv").store.live, [week])


def test_later_default_rating_takes_the_place_of_the_profile(write_file):
    load(write_file(":r pb:asserts :c ; prov:wasDerivedFrom :a ."), "--profile", "pipeline")
    load(write_file("pb:Process pb:accuracy 1 .", "defaults.ttl"))
    assert assess_beliefs("--store", "s") == {"c": 0.9}


def test_log_loaded_beside_exported_runs_is_an_error(write_file):
    run_cli("load", write_file(DAYS["day1.jsonl"], "day1.jsonl"), "--store", "first")
    load(write_file(run_cli("export", "--store", "first").stdout, "backup.nq"))
    assert (
        "without their log" in load(write_file(DAYS["day2.jsonl"], "day2.jsonl"), status=1).stderr
    )
    assert "without their log" in run_cli("assess", "--store", "s", status=1).stderr
    run_cli("unload", "backup.nq", "--store", "s")
    assert "without their log" not in run_cli("assess", "--store", "s").stderr


def test_failed_first_load_leaves_no_directory(write_file):
    load(write_file(":r pb:asserts"), status=1)
    assert not Path("s").exists()


TABLES = {
    "reports.csv": REPORTS + "Clinic,outbreak,yes\nLab,outbreak,no\nLab,colour,red\n",
    "ratings.csv": "source,accuracy\nClinic,0.7\nfield office,0.6\nmemo,0.8\n",
}
STATEMENTS = [
    ':a rdfs:label "Clinic" .',
    ":a a prov:Agent . :r prov:wasAttributedTo :a ; pb:asserts :outbreak .",
    ':b rdfs:label "Field Office" ; owl:sameAs :c .',
    ":c owl:sameAs :d .",
    ":s prov:wasAttributedTo :d ; pb:asserts :flood .",
    ":outbreak pb:prior 0.2 .",
    ":x pb:prior 0.2 .",
    ':colour pb:answer :x, :y . :x rdf:value "red" . :y rdf:value "blue" .',
    ":memo pb:asserts :fire .",
    ":t pb:denies :fire .",
    ":u prov:wasDerivedFrom :t .",
]


@pytest.mark.parametrize("seed", range(6))
def test_loads_after_a_table_equal_one_reading(seed, write_file):
    header = "".join(f"@prefix {name}: <{PREFIXES[name]}> ." for name in ("rdf", "rdfs", "owl"))
    rng, paths = random.Random(seed), [write_file(text, name) for name, text in TABLES.items()]
    with LiveStore() as store:
        load_documents(store, paths, ReadOptions())
        for number, text in enumerate(rng.sample(STATEMENTS, len(STATEMENTS))):
            paths.append(write_file(header + text, f"{number}.ttl"))
            load_documents(store, paths[-1:], ReadOptions())
            assert_store_equals_files(store, paths)
        for path in rng.sample(paths[2:], 5):
            paths.remove(path)
            unload_documents(store, [path])
            assert_store_equals_files(store, paths)


def test_load_after_a_direct_write_lets_a_table_name_its_node(write_file):
    with LiveStore() as store:
        load_documents(store, [write_file(TABLES["ratings.csv"], "ratings.csv")], ReadOptions())
        store.add([(f"<{EX.memo}>", f"<{PB.asserts}>", f"<{EX.c}>", "")])
        load_documents(store, [write_file(":t pb:denies :fire .")], ReadOptions())
        assert store.get_belief(f"<{EX.c}>") == 0.8
