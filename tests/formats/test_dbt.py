import contextlib
import json
import random
import shutil
from itertools import permutations, starmap

import pytest
import rdflib

from prov_belief import PB, formats, load
from prov_belief.assessment import assess_quads
from prov_belief.errors import ReadError
from prov_belief.resources import EXAMPLES
from prov_belief.vocabulary import pb, prov
from tests.cli.running import run_cli
from tests.formats.dbt_artifacts import make_manifest, make_node, make_results
from tests.formats.labelled import LabelledGraph, assert_valid_rdf, mutate_json
from tests.stores.cluster.support import assert_same_results, assess_in_process, assess_locally
from tests.stores.support import assert_store_equals_files, make_event

SOURCE, STAGE, MART = "source.shop.raw.payments", "model.shop.stage", "model.shop.mart"
SOURCE_TEST, STAGE_TEST = "test.shop.positive", "test.shop.unique"
NODES = (
    make_node(SOURCE),
    make_node(STAGE, SOURCE),
    make_node(MART, STAGE),
    make_node(SOURCE_TEST, SOURCE),
    make_node(STAGE_TEST, STAGE, attached_node=STAGE),
    make_node("exposure.shop.dashboard", MART),
)
MANIFEST = make_manifest(*NODES)
GOOD_BUILD = {SOURCE_TEST: "pass", STAGE: "success", STAGE_TEST: "pass", MART: "success"}
HOOK = "operation.shop.start"
SKIPPED_BUILD = dict.fromkeys(GOOD_BUILD, "skipped")
BAD_BUILD = SKIPPED_BUILD | {SOURCE_TEST: "fail"}
MODEL_RUN = {STAGE: "success", MART: "success"}
TABLES = {"db.raw.payments", "db.main.stage", "db.main.mart"}


class DbtGraph(LabelledGraph):
    def get_checks(self):
        """Return the result of each check, with the label of the entity that it tested."""
        results = dict(self.pairs(pb("passed")))
        return {name: (entity, results[name]) for name, entity in self.pairs(pb("checks"))}

    def collect_ancestors(self, name):
        """Return the labels of the entities and activities in the lineage of ``name``."""
        relations = set(map(prov, ("wasGeneratedBy", "used", "wasDerivedFrom", "hadMember")))
        nodes = [self.names.find_node(name)]
        for node in nodes:
            nodes += {o for s, p, o, _ in self.quads if s == node and p in relations} - set(nodes)
        return set(map(self.names.get_display_name, nodes[1:]))

    def collect_tables(self, name):
        return {label for label in self.collect_ancestors(name) if label.startswith("db.")}


@pytest.fixture
def read(tmp_path):
    return lambda *documents: DbtGraph(
        tmp_path, {f"{index}.json": document for index, document in enumerate(documents)}
    )


@pytest.mark.parametrize("version", [4, 7, 12, 20])
def test_manifest_alone_gives_lineage(read, version):
    graph = read(make_manifest(*NODES, version=version))
    assert graph.collect_tables("dashboard") == TABLES
    assert graph.get_checks() == {}
    assert "only lineage was read" in graph.notes[0]


def test_target_directory_without_results_fails_the_gate(tmp_path):
    (manifest := tmp_path / "manifest.json").write_text(json.dumps(make_manifest(*NODES)))
    assert "no run_results.json" in run_cli("assess", tmp_path, "--fail-on-fault", status=3).stderr
    run_cli("assess", manifest, "--fail-on-fault")


@pytest.mark.parametrize(
    ("builds", "exit_code"),
    [
        ([SKIPPED_BUILD], 3),
        ([{HOOK: "success"} | SKIPPED_BUILD], 3),
        ([GOOD_BUILD, SKIPPED_BUILD], 3),
        ([SKIPPED_BUILD, GOOD_BUILD], 0),
        ([GOOD_BUILD | {MART: "skipped"}], 3),
        ([GOOD_BUILD | {STAGE_TEST: "skipped"}, MODEL_RUN], 3),
        ([GOOD_BUILD | {MART: "skipped"}, {MART: "success"}], 0),
    ],
)
def test_gate_fails_after_a_run_that_skipped_nodes_without_a_failure(tmp_path, builds, exit_code):
    artifacts = [make_manifest(*NODES, make_node(HOOK)), *starmap(make_results, enumerate(builds))]
    (path := tmp_path / "artifacts.json").write_text(json.dumps(artifacts))
    result = run_cli("assess", path, "--fail-on-fault", status=exit_code)
    assert ("none had failed" in result.stderr) == bool(exit_code)


def test_skipped_nodes_keep_their_lineage_and_are_neither_evidence_nor_causes(read):
    graph = read(MANIFEST, make_results(1, BAD_BUILD))
    assert graph.get_checks() == {"positive": ("db.raw.payments", "false")}
    assert graph.pairs(pb("failed")) == set()
    assert graph.collect_tables("dashboard") == TABLES


@pytest.mark.parametrize("statuses", [{STAGE: "success"}, {MART: "success"}])
def test_unselected_and_ephemeral_models_link_the_built_ones(read, statuses):
    view = make_node("model.shop.view", STAGE, config={"materialized": "ephemeral"})
    manifest = make_manifest(*NODES, view, make_node(MART, view["unique_id"]))
    for results in (statuses, MODEL_RUN):
        graph = read(manifest, make_results(1, results))
        assert graph.collect_tables("dashboard") == TABLES | {"db.main.view"}


def test_order_of_files_does_not_matter(read):
    documents = MANIFEST, make_results(1, BAD_BUILD), make_results(2, GOOD_BUILD)
    assert len({frozenset(read(*order).quads) for order in permutations(documents)}) == 1


@pytest.mark.parametrize(
    ("statuses", "expected"),
    [
        (("fail", "pass"), "true"),
        (("pass", "fail"), "false"),
        (("fail", "skipped"), "false"),
        (("pass", "error"), "false"),
        (("pass", "warn"), "false"),
    ],
)
def test_latest_executed_result_of_a_test_counts(read, statuses, expected):
    tests = (make_results(hour, {STAGE_TEST: status}) for hour, status in enumerate(statuses, 2))
    graph = read(MANIFEST, make_results(1, MODEL_RUN), *tests)
    assert graph.get_checks() == {"unique": ("db.main.stage", expected)}
    assert graph.pairs(pb("specificity")) == ({("unique", "0.9")} if "warn" in statuses else set())


def test_table_built_before_its_source_failed_a_test_is_unaffected(read):
    graph = read(MANIFEST, make_results(1, GOOD_BUILD), make_results(2, BAD_BUILD))
    result = assess_quads(graph.quads)
    assert result.integrity("payments") == 0
    assert result.integrity("dashboard") > 0.99


@pytest.mark.parametrize(("rebuilt", "is_faulty"), [({}, True), ({MART: "success"}, False)])
def test_table_made_from_data_that_failed_a_test_is_faulty_until_rebuilt(read, rebuilt, is_faulty):
    bad = make_results(1, MODEL_RUN | {STAGE_TEST: "fail"})
    good = make_results(2, {STAGE: "success", STAGE_TEST: "pass"} | rebuilt)
    result = assess_quads(read(MANIFEST, bad, good).quads)
    assert result.integrity("stage") > 0.99
    assert (result.integrity("mart") == 0) == is_faulty


def test_earlier_stale_source_does_not_affect_an_incremental_model(read):
    node = make_node(STAGE, SOURCE, config={"materialized": "incremental"})
    stale, fresh = (
        make_results(hour, {SOURCE: status}, "sources/v3")
        for hour, status in ((1, "error"), (3, "pass"))
    )
    builds = (make_results(hour, {STAGE: "success"}) for hour in (2, 4))
    graph = read(make_manifest(NODES[0], node), stale, fresh, *builds)
    assert assess_quads(graph.quads).integrity("stage") > 0.99


def test_table_that_is_read_before_its_first_recorded_build_keeps_its_lineage(read):
    graph = read(MANIFEST, make_results(1, {MART: "success"}), make_results(2, {STAGE: "success"}))
    assert "db.raw.payments" in graph.collect_tables("dashboard")
    assert "db.main.stage" not in graph.collect_tables("dashboard")


@pytest.mark.parametrize("status", ["error", "partial success"])
@pytest.mark.parametrize("materialized", ["table", "incremental"])
def test_build_is_failed_until_a_later_one_succeeds(read, status, materialized):
    manifest = make_manifest(
        *NODES, make_node(STAGE, SOURCE, config={"materialized": materialized})
    )
    builds = [make_results(1, MODEL_RUN), make_results(2, {STAGE: status, MART: "skipped"})]
    graph = read(manifest, *builds)
    ((failed_run, _),) = graph.pairs(pb("failed"))
    assert failed_run in graph.collect_ancestors("stage")
    graph = read(manifest, *builds, make_results(3, MODEL_RUN))
    assert failed_run not in graph.collect_ancestors("stage")


@pytest.mark.parametrize(
    ("unique_id", "materialized", "full_refresh", "run_count"),
    [
        ("model.shop.log", "table", False, 1),
        ("model.shop.log", "incremental", False, 2),
        ("model.shop.log", "incremental", True, 1),
        ("snapshot.shop.log", "snapshot", False, 2),
        ("seed.shop.log", "seed", False, 1),
    ],
)
def test_incremental_build_keeps_earlier_rows(
    read, unique_id, materialized, full_refresh, run_count
):
    node = make_node(unique_id, SOURCE, config={"materialized": materialized})
    builds = (make_results(h, {unique_id: "success"}, full_refresh=full_refresh) for h in (1, 2))
    ancestors = read(make_manifest(NODES[0], node), *builds).collect_ancestors("log")
    assert sum(label.startswith(unique_id) for label in ancestors) == run_count


@pytest.mark.parametrize("schema", ["sources/v3", "freshness/v0"])
@pytest.mark.parametrize(
    ("status", "expected"), [("pass", "true"), ("Error", "false"), ("runtime error", "false")]
)
def test_freshness_is_a_check_of_the_source(read, schema, status, expected):
    graph = read(MANIFEST, make_results(1, {SOURCE: status}, schema))
    assert graph.get_checks() == {"freshness of payments": ("db.raw.payments", expected)}


def test_failed_test_of_two_tables_makes_both_suspects(read):
    other, test = "source.shop.raw.orders", "test.shop.relationships"
    manifest = make_manifest(*NODES, make_node(other), make_node(test, other, SOURCE))
    result = assess_quads(read(manifest, make_results(1, {test: "fail"})).quads)
    # Each is faulty with probability 0.001, and a check catches a quarter of the faults.
    caught = 0.001 / 4
    expected = 0.001 * (1 - 0.75 * (1 - caught)) / (1 - (1 - caught) ** 2)
    for name in ("orders", "payments"):
        assert result.fault_probability(name) == pytest.approx(expected)


def test_pass_does_not_hide_a_failed_test_of_the_same_name(read):
    statuses = {"test.shop.range.a1": "fail", "test.shop.range.b2": "pass"}
    tests = (make_node(unique_id, SOURCE, name="range") for unique_id in statuses)
    graph = read(make_manifest(*NODES, *tests), make_results(1, statuses))
    assert graph.pairs(pb("passed")) == {("shop.range.a1", "false"), ("shop.range.b2", "true")}


def test_unit_test_checks_the_file_of_its_model(read):
    manifest = make_manifest(
        *NODES,
        make_node(STAGE, SOURCE, original_file_path="models/stage.sql"),
        make_node("unit_test.shop.stage.rounds", STAGE, model="stage"),
    )
    graph = read(manifest, make_results(1, {"unit_test.shop.stage.rounds": "fail"}))
    assert graph.get_checks() == {"rounds": ("models/stage.sql", "false")}
    assert "models/stage.sql" in graph.collect_ancestors("dashboard")


@pytest.mark.parametrize(
    "args", [{"which": "compile"}, {"which": "generate"}, {"which": "build", "empty": True}]
)
def test_command_that_tests_no_data_does_not_replace_a_failure(read, args):
    later = make_results(2, {SOURCE_TEST: "success"}, **args)
    graph = read(MANIFEST, make_results(1, BAD_BUILD), later)
    assert graph.get_checks() == {"positive": ("db.raw.payments", "false")}


def test_exposure_reaches_tables_through_metrics_and_disabled_nodes_are_left_out(read):
    graph = read(
        make_manifest(
            *NODES,
            make_node("metric.shop.total", STAGE),
            make_node("exposure.shop.chart", "metric.shop.total"),
            make_node("model.shop.old", STAGE, config={"enabled": False}),
        )
    )
    assert graph.collect_tables("chart") == TABLES - {"db.main.mart"}
    assert graph.names.find_matches("old") == []


@pytest.mark.parametrize("statuses", [{}, MODEL_RUN])
def test_table_is_named_by_its_alias_and_by_its_model(read, statuses):
    manifest = make_manifest(*NODES, make_node(MART, STAGE, alias="sales"))
    names = read(manifest, make_results(1, statuses | {SOURCE_TEST: "pass"})).names
    nodes = {names.find_node(name) for name in ("mart", "sales", "main.sales", "db.main.sales")}
    assert len(nodes) == 1


def test_results_of_a_deleted_test_are_dropped(read):
    later = make_manifest(*(node for node in NODES if node["unique_id"] != SOURCE_TEST), hour=2)
    graph = read(MANIFEST, make_results(1, BAD_BUILD), later)
    assert (graph.get_checks(), graph.problems) == ({}, [])


def test_failure_that_is_newer_than_the_manifest_is_a_problem(read):
    graph = read(MANIFEST, make_results(1, GOOD_BUILD | {"test.shop.new": "fail"}))
    assert "test.shop.new" in graph.problems[0]


def test_build_in_another_target_does_not_replace_a_failure(read):
    development = make_manifest(*(node | {"database": "dev"} for node in NODES), hour=2)
    documents = make_manifest(*NODES, hour=1), make_results(1, BAD_BUILD)
    graph = read(*documents, development, make_results(2, {STAGE: "success", STAGE_TEST: "pass"}))
    assert graph.get_checks() == {
        "positive": ("db.raw.payments", "false"),
        "unique": ("dev.main.stage", "true"),
    }
    assert graph.collect_tables("db.main.mart") == TABLES - {"db.main.mart"}


def test_artifacts_and_events_describe_the_same_tables(read):
    event = make_event(59, ["DB.MAIN.MART"], "export")
    graph = read(MANIFEST, make_results(1, GOOD_BUILD), event)
    assert "db.raw.payments" in graph.collect_tables("export")


@pytest.mark.parametrize(
    ("documents", "message"),
    [
        ([make_results(1, BAD_BUILD)], "0.json: .* Add the project's manifest.json"),
        ([MANIFEST, make_results(1, {"model.hr.staff": "error"})], "1.json: .* match no node"),
        ([MANIFEST, make_results(1, {STAGE: "crashed"})], "status of model.shop.stage .*'crashed'"),
        ([MANIFEST | {"nodes": []}], '"nodes" of a dbt manifest must be an object'),
    ],
)
def test_invalid_artifacts_are_an_error(read, documents, message):
    with pytest.raises(ReadError, match=message):
        read(*documents)


def test_mutated_artifacts_give_valid_rdf_or_a_read_error(read):
    rng = random.Random(0)
    for _ in range(200):
        documents = mutate_json([MANIFEST, make_results(1, GOOD_BUILD)], rng)
        with contextlib.suppress(ReadError):
            assert_valid_rdf(read(documents).quads)


def test_target_directory_project_and_archive_equal_their_files(tmp_path):
    target = shutil.copytree(EXAMPLES / "dbt-build", tmp_path / "target")
    expected = set(formats.read(sorted(target.iterdir())))
    (target / "graph_summary.json").write_text("{}")
    (tmp_path / "dbt_project.yml").write_text("name: shop")
    archive = shutil.make_archive(tmp_path / "build", "zip", tmp_path, "target")
    for source in (target, tmp_path, archive):
        assert set(formats.read([source])) == expected
    (target / "run_results.json").write_text("")
    for sources in ([target], [target / "manifest.json", target / "run_results.json"]):
        with pytest.raises(ReadError, match=r"run_results\.json: this file is empty"):
            formats.read(sources)


def test_directory_of_events_is_one_log(tmp_path):
    events = [make_event(1, ["raw"], "orders"), make_event(2, ["orders"], "totals", "sum")]
    files = {f"ol-{index}.json": event for index, event in enumerate(events)}
    expected = set(LabelledGraph(tmp_path, files).quads)
    (tmp_path / "README.txt").write_text("not an event")
    assert set(formats.read([tmp_path])) == expected
    (tmp_path / "ol-2.json").write_text(events[0][:-9])
    with pytest.raises(ReadError, match=r"ol-2\.json, line 1: not valid JSON"):
        formats.read([tmp_path])


def test_directory_that_mixes_events_with_other_input_is_an_error(tmp_path):
    (tmp_path / "ol-1.json").write_text(make_event(1, ["raw"], "orders"))
    (tmp_path / "ratings.csv").write_text("node,trust\nraw,0")
    with pytest.raises(ReadError, match="Name the files in it"):
        formats.read([tmp_path])


def test_rdflib_parser_reads_the_results_beside_a_manifest():
    rdflib.plugin.register("dbt", rdflib.parser.Parser, "prov_belief.formats.plugins", "DbtParser")
    graph = rdflib.Graph().parse(EXAMPLES / "dbt-build/manifest.json", format="dbt")
    assert len(set(graph.subjects(PB.passed, rdflib.Literal(False)))) == 2
    assert set(graph) == {quad[:3] for quad in load(EXAMPLES / "dbt-build").quads()}


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0)])
def test_store_takes_artifacts_in_any_order(tmp_path, order):
    documents = MANIFEST, make_results(1, BAD_BUILD), make_results(2, GOOD_BUILD)
    paths = [tmp_path / f"{index}.json" for index in order]
    for path, index in zip(paths, order, strict=True):
        path.write_text(json.dumps(documents[index]))
        # Results are stored, but are a problem until their manifest is loaded.
        has_manifest = (tmp_path / "0.json").exists()
        run_cli("load", path, "--store", tmp_path / "store", status=0 if has_manifest else 1)
    assert_store_equals_files(tmp_path / "store", paths)


@pytest.mark.parametrize(
    ("results", "status"),
    [
        ([make_results(1, GOOD_BUILD)], 0),
        ([make_results(1, BAD_BUILD)], 3),
        ([make_results(1, BAD_BUILD), make_results(2, GOOD_BUILD)], 0),
        ([make_results(1, GOOD_BUILD), make_results(2, BAD_BUILD)], 3),
        ([make_results(1, MODEL_RUN), make_results(2, {STAGE_TEST: "fail"})], 3),
        ([make_results(1, MODEL_RUN), make_results(2, {STAGE: "error", MART: "skipped"})], 3),
        ([make_results(1, GOOD_BUILD | {STAGE_TEST: "warn"})], 0),
        ([make_results(1, dict.fromkeys(GOOD_BUILD, "success"), which="generate")], 3),
        ([make_results(1, dict.fromkeys(GOOD_BUILD, "skipped"))], 3),
        ([make_results(1, dict.fromkeys(GOOD_BUILD, "reused"))], 0),
    ],
)
def test_gate_follows_the_latest_results(read, results, status):
    run_cli("assess", *read(MANIFEST, *results).paths, "--fail-on-fault", status=status)


def test_check_of_an_unknown_table_does_not_pass_a_gate(tmp_path):
    files = {"manifest.json": MANIFEST, "checks.csv": "table,test,result\nstag,unique,fail"}
    result = run_cli("assess", *LabelledGraph(tmp_path, files).paths, "--fail-on-fault", status=1)
    assert 'No node is named "stag"' in result.stderr


def test_cluster_reads_artifacts_and_checks(tmp_path):
    (tmp_path / "checks.csv").write_text(
        "table,test,result,date\nheadcount,positive,fail,\n"
        "orders,unique,fail,2026-01-01\norders,unique,pass,2026-01-02"
    )
    sources = [EXAMPLES / "dbt-build", tmp_path / "checks.csv"]
    assert_same_results(assess_in_process(sources), assess_locally(sources))
