"""Which assertions are checks, and which state of a dataset each one tests."""

import json
import random

import pytest
from click.testing import CliRunner

from prov_belief import assess, load
from prov_belief.cli.app import app
from prov_belief.formats import openlineage
from prov_belief.formats.source import Source
from prov_belief.vocabulary import pb, prov
from tests.formats.events import find_faults, find_upstream, make_dataset, make_event, make_run
from tests.formats.labelled import LabelledGraph, assert_valid_rdf

DBT_TEST = {"jobType": {"integration": "DBT", "jobType": "TEST"}}
DBT_MODEL = {"jobType": {"integration": "DBT", "jobType": "MODEL"}}


@pytest.fixture
def read(tmp_path):
    return lambda *events: LabelledGraph(tmp_path, {"events.json": events})


def make_tested_dataset(dataset, success, **fields):
    assertions = [{"assertion": "unique", "success": success, **fields}]
    return make_dataset(dataset, dataQualityAssertions={"assertions": assertions})


def make_history(steps):
    """Return an event per step: "build", or a test such as "raw+" or "mart-:not_null"."""
    events = []
    for hour, step in enumerate(steps.split()):
        if step == "build":
            events.append(make_event("build", hour, ["raw"], ["mart"]))
        else:
            result, _, test_name = step.partition(":")
            dataset = make_tested_dataset(result[:-1], result[-1] == "+", name=test_name)
            events.append(make_event("test", hour, [dataset]))
    return events


@pytest.mark.parametrize("side", ["inputs", "outputs"])
@pytest.mark.parametrize("key", ["facets", "inputFacets", "outputFacets"])
@pytest.mark.parametrize(
    "facet",
    [
        {
            "dataQualityAssertions": {
                "assertions": [{"assertion": "unique", "column": "id", "success": False}]
            }
        },
        {
            "greatExpectations_assertions": {
                "assertions": [{"expectationType": "unique", "column": "id", "success": "false"}]
            }
        },
    ],
)
def test_assertion_is_a_check_of_its_dataset(read, side, key, facet):
    graph = read(make_event("job", 1) | {side: [make_dataset("t") | {key: facet}]})
    assert graph.pairs(pb("checks")) == {("unique(id)", "t")}
    assert graph.pairs(pb("passed")) == {("unique(id)", "false")}


def test_input_facet_tests_the_state_before_a_rewrite_and_output_facet_the_state_after(read):
    before, after = (make_tested_dataset("t", True, name=name) for name in ("before", "after"))
    graph = read(make_event("fix", 1, [before], [after]))
    assert graph.pairs(pb("checks")) == {("before", "t as first read"), ("after", "t")}


def test_failure_wins_among_assertions_with_one_name(read):
    assertions = [{"assertion": "range", "success": success} for success in (True, False, True)]
    dataset = make_dataset("t", dataQualityAssertions={"assertions": assertions})
    assert read(make_event("test", 1, [dataset])).pairs(pb("passed")) == {("range", "false")}


@pytest.mark.parametrize(
    ("job", "fields", "expected"),
    [
        ("first", {}, {"true"}),
        ("second", {}, {"true", "false"}),
        ("second", {"name": "n"}, {"true"}),
    ],
)
def test_pass_replaces_an_unnamed_failure_only_of_the_same_job(read, job, fields, expected):
    graph = read(
        make_event("build", 0, ["raw"], ["t"]),
        make_event("first", 1, [make_tested_dataset("t", False, **fields)]),
        make_event(job, 2, [make_tested_dataset("t", True, **fields)]),
    )
    assert {passed for _, passed in graph.pairs(pb("passed"))} == expected


@pytest.mark.parametrize(("job", "is_faulty"), [("first", False), ("second", True)])
def test_unnamed_pass_implies_a_reloaded_source_only_in_the_same_job(read, job, is_faulty):
    graph = read(
        make_event("first", 1, [make_tested_dataset("raw", False)]),
        make_event(job, 2, [make_tested_dataset("raw", True)]),
        make_event("build", 3, ["raw"], ["mart"]),
    )
    assert bool(find_faults(graph, "mart")) == is_faulty


@pytest.mark.parametrize(
    ("steps", "is_noted"),
    [
        ([("a", 1, "ABORT")], True),
        ([("a", 1, "COMPLETE"), ("a", 2, "ABORT")], True),
        ([("a", 1, "ABORT"), ("b", 2, "COMPLETE")], True),
        ([("a", 1, "ABORT"), ("a", 2, "COMPLETE")], False),
        ([("a", 1, "ABORT"), ("b", 1, "COMPLETE")], True),
        ([("a", 1, "ABORT"), ("b", 1, "FAIL")], False),
    ],
)
def test_dbt_node_skipped_without_a_failure_is_noted_until_it_runs(read, steps, is_noted):
    events = [
        make_event(model, hour, ["raw"], [model], kind=kind, parent=f"dbt{hour}", **DBT_MODEL)
        for model, hour, kind in steps
    ]
    assert any("none had failed" in note for note in read(*events).notes) == is_noted


@pytest.mark.parametrize(("namespaces", "alias_count"), [(["prod"], 1), (["prod", "dev"], 0)])
def test_dbt_source_gets_its_artifact_iri_unless_that_is_ambiguous(read, namespaces, alias_count):
    graph = read(
        *(
            make_event(name, 1, [make_dataset("db.raw.t", name)], [name], **DBT_MODEL)
            for name in namespaces
        )
    )
    aliases = [o for _, _, o, _ in graph.quads if o == "<urn:openlineage:dataset:dbt:db.raw.t>"]
    assert len(aliases) == alias_count


def test_failed_warning_has_a_lower_specificity(read):
    graph = read(make_event("test", 1, [make_tested_dataset("t", False, severity="WARN")]))
    assert graph.pairs(pb("specificity")) == {("unique", "0.9")}


def test_assertion_without_a_result_is_noted(read):
    graph = read(make_event("test", 1, [make_tested_dataset("t", None)]))
    assert not graph.pairs(pb("checks"))
    assert "no result" in graph.notes[0]


@pytest.mark.parametrize(
    ("status", "expected"), [("fail", {"t"}), ("pass", set()), ("skip", set())]
)
def test_test_facet_checks_the_inputs(read, status, expected):
    event = make_event("test", 1, ["t"])
    event["run"]["facets"]["test"] = {"tests": [{"name": "totals", "status": status}]}
    assert find_faults(read(event), "t") == expected


def test_test_run_is_no_cause_and_its_audit_table_is_no_data(read):
    dataset = make_tested_dataset("t", False, actual="3")
    graph = read(make_event("test", 1, [dataset], ["audit"], kind="FAIL", **DBT_TEST))
    assert find_faults(graph, "t") == {"t"}
    assert not graph.pairs(pb("failed"))
    assert not graph.names.find_matches("audit")


@pytest.mark.parametrize(("passing", "failing"), [({"actual": "0"}, {"actual": "7"}), ({}, {})])
def test_tests_that_dbt_build_skipped_are_no_evidence(read, passing, failing):
    datasets = {
        "raw.source.shop.raw": make_tested_dataset("raw", False, **failing),
        "raw.source.shop.staff": make_tested_dataset("staff", True, **passing),
        "main.shop.mart": make_tested_dataset("mart", False),
    }
    events = [
        make_event(f"{job}.build.test", 1, [dataset], parent="dbt", **DBT_TEST)
        for job, dataset in datasets.items()
    ]
    assert {name for _, name in read(*events).pairs(pb("checks"))} == {"raw", "staff"}


def test_dbt_failure_without_row_counts_is_evidence_if_the_model_was_built(read):
    tested = make_tested_dataset("mart", False)
    graph = read(
        make_event("mart.build.run", 1, ["raw"], ["mart"], parent="dbt", **DBT_MODEL),
        make_event("mart.build.test", 2, [tested], parent="dbt", **DBT_TEST),
    )
    assert find_faults(graph, "mart") == {"mart"}


def test_skipped_model_is_no_cause_and_keeps_its_earlier_state(read):
    skipped = make_event("model", 2, ["b"], ["mart"], kind="ABORT", **DBT_MODEL)
    assert find_upstream(read(skipped), "mart") == {"mart", "lineage of model", "b"}
    graph = read(make_event("model", 1, ["a"], ["mart"], **DBT_MODEL), skipped)
    assert find_upstream(graph, "mart") == {"mart", "model run 1", "a"}
    assert not graph.pairs(pb("failed"))


def test_failed_dbt_test_of_two_tables_is_one_check(read):
    datasets = [make_tested_dataset(table, False, name="keys", actual="2") for table in "ab"]
    graph = read(make_event("test", 1, datasets, **DBT_TEST))
    assert graph.pairs(pb("checks")) == {("keys", "tables tested by keys")}
    assert {"a", "b"} < find_upstream(graph, "tables tested by keys")


@pytest.mark.parametrize(
    ("steps", "is_faulty"),
    [
        ("raw- build raw+ build", False),
        ("build raw- build raw+", False),
        ("raw+ build raw- build", True),
        ("build raw+ build raw-", True),
        ("raw- build raw+", True),
        ("build raw- raw+", True),
        ("build raw- build", True),
        ("build raw- build mart+", True),
        ("raw-:a raw-:b build raw+:a build", True),
        ("build mart- build", False),
        ("build mart- mart+", False),
        ("build mart+ mart-", True),
        ("build mart-:a mart+:b", True),
    ],
)
def test_failed_check_stays_in_the_lineage_until_the_data_is_replaced(read, steps, is_faulty):
    assert bool(find_faults(read(*make_history(steps)), "mart")) == is_faulty


@pytest.mark.parametrize(
    ("steps", "state_count"),
    [("build build build", 1), ("build mart- build", 1), ("build mart- build mart+", 2)],
)
def test_source_has_a_state_for_each_tested_build(read, steps, state_count):
    graph = read(*make_history(steps))
    assert len({state for _, state in graph.pairs(prov("used"))}) == state_count
    assert len(graph.pairs(prov("alternateOf"))) == state_count - 1
    assert graph.names.find_node("raw") == "<urn:openlineage:dataset:db:raw>"


@pytest.mark.parametrize(
    "steps",
    [
        "build mart- mart- mart+ mart+ mart-",
        "raw+ build raw- build raw+ build",
        "raw- raw+ raw- build",
        "build mart- build mart+",
    ],
)
def test_gate_at_a_cutoff_equals_that_of_the_log_until_then(tmp_path, steps):
    def run_gate(events, *options):
        (path := tmp_path / "log.json").write_text(json.dumps(events))
        return CliRunner().invoke(app, ["assess", str(path), "--fail-on-fault", *options]).exit_code

    events = make_history(steps)
    expected = [run_gate(events[: index + 1]) for index in range(len(events))]
    assert [run_gate(events, "--as-of", event["eventTime"]) for event in events] == expected
    assert set(expected) == {0, 3}


def test_rating_of_a_dataset_applies_before_its_last_state_exists(tmp_path):
    (log := tmp_path / "log.json").write_text(json.dumps(make_history("build build")))
    (ratings := tmp_path / "ratings.csv").write_text("node,trust\nmart,0.5\n")
    result = assess(load(log, ratings), as_of="2024-05-01T00:30Z")
    assert result.integrity("mart from build run 0") == pytest.approx(0.5 * 0.999**2)


def test_file_name_denotes_the_dataset_at_that_path(read):
    graph = read(make_event("load", 1, [make_dataset("raw/fx.csv", "s3://lake")], ["fx"]))
    assert graph.names.find_node("fx.csv") == graph.names.find_node("raw/fx.csv")


def test_exposure_depends_on_the_current_state(read):
    exposures = {"exposures": [{"name": "board", "unique_id": "exposure.shop.board"}]}
    graph = read(
        make_event("build", 1, ["a"], [make_dataset("mart", dbt_exposures=exposures)]),
        make_event("build", 2, ["b"], ["mart"]),
    )
    assert graph.pairs(prov("wasDerivedFrom")) == {("board", "mart")}


@pytest.mark.parametrize("seed", range(4))
def test_random_logs_do_not_depend_on_event_order_and_have_one_current_state(seed):
    rng, source = random.Random(seed), Source("events.json", "file:///events.json")

    def sample_datasets():
        changes = [
            {},
            {},
            {"lifecycleStateChange": "OVERWRITE"},
            {"lifecycleStateChange": "CREATE"},
        ]
        return [
            make_tested_dataset(name, rng.random() < 0.5, name="keys", actual="1")
            if rng.random() < 0.3
            else make_dataset(name, lifecycleStateChange=rng.choice(changes))
            for name in rng.sample("abc", rng.randint(0, 2))
        ]

    for _ in range(100):
        events = []
        for index in range(8):
            start, job = rng.randint(0, 9), rng.choice("pqr")
            options = rng.choice([{}, DBT_MODEL, DBT_TEST, {"jobType": {"integration": "FLINK"}}])
            kind = rng.choice(["COMPLETE", "COMPLETE", "FAIL", "ABORT", "RUNNING"])
            run = make_run(
                job,
                start,
                start + rng.randint(0, 3),
                sample_datasets(),
                sample_datasets(),
                kind=kind,
                parent=rng.choice([None, "p", "q"]),
                **options,
            )
            for event in run:
                event["run"]["runId"] = str(index)
            events += run[rng.randint(0, 1) :]
        quads = set(openlineage.convert_logs([(events, source)]))
        assert quads == set(openlineage.convert_logs([(rng.sample(events, len(events)), source)]))
        assert_valid_rdf(quads)
        overwritten = {s for s, p, _, _ in quads if p == pb("overwrittenBy")}
        entities = {s for s, _, o, _ in quads if o == prov("Entity") and ":tested:" not in s}
        assert len(entities - overwritten) == len(
            {term.strip("<>").split(":")[4] for term in entities}
        )
