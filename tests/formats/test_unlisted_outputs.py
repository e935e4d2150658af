"""Failures that name no dataset, or name it irregularly, must still fail the gate."""

import json

import pytest

from prov_belief import formats
from prov_belief.assessment import assess_quads
from tests.cli.running import run_cli
from tests.formats.dbt_artifacts import make_manifest, make_node, make_results
from tests.formats.events import make_dataset, make_event
from tests.formats.test_rocrate import WORKFLOW, make_crate, make_run

GATE_FAILED = 3
LOAD = make_event("load", 1, ["a"], ["t"])
FAILURE = make_event("publish", 2, ["t"], kind="FAIL")
FAILED_STATUS = {"actionStatus": "FailedActionStatus", "endTime": "2025-01-01"}


def make_tested_dataset(success, **fields):
    assertion = {"assertion": "unique", "success": success, **fields}
    return make_dataset("t", dataQualityAssertions={"assertions": [assertion]})


def make_test_event(status, hour=2, inputs=()):
    facets = {"test": {"tests": [{"name": "unique", "status": status}]}}
    return make_event("verify", hour, inputs) | {"run": {"runId": str(hour), "facets": facets}}


@pytest.fixture
def find_faulty_outputs(tmp_path):
    """Return the outputs with integrity 0 in some JSON documents, and check the gate against it."""

    def find_labels(*documents):
        paths = [tmp_path / f"{index}.json" for index in range(len(documents))]
        for path, document in zip(paths, documents, strict=True):
            path.write_text(json.dumps(document))
        rows = assess_quads(formats.read(paths)).entities
        labels = {row.label for row in rows if row.is_output and row.integrity == 0}
        run_cli("assess", *paths, "--fail-on-fault", status=GATE_FAILED if labels else 0)
        return labels

    return find_labels


@pytest.mark.parametrize(
    ("events", "job"),
    [
        ([FAILURE], "publish"),
        ([FAILURE, make_event("publish", 3, ["t"], kind="START")], "publish"),
        ([FAILURE, make_event("publish", 3, ["t"], kind="FAIL")], "publish"),
        ([FAILURE, make_event("publish", 3, ["t"])], None),
        ([make_event("publish", 2, [make_tested_dataset(True)], kind="FAIL")], "publish"),
        ([make_event("verify", 2, kind="FAIL", jobType={"jobType": "TEST"})], "verify"),
        ([make_event("verify", 2, kind="ABORT", jobType={"jobType": "TEST"})], None),
        ([make_test_event("fail")], "verify"),
        ([make_test_event("fail"), make_test_event("pass", 3)], None),
    ],
)
def test_failed_run_without_outputs_counts_until_its_job_succeeds(find_faulty_outputs, events, job):
    expected = {f"unlisted output of {job}"} if job else set()
    assert find_faulty_outputs([LOAD, *events]) == expected


@pytest.mark.parametrize(
    ("task_status", "later_events", "expected"),
    [
        ("COMPLETE", [], {"unlisted output of dag"}),
        ("FAIL", [], {"unlisted output of task"}),
        ("COMPLETE", [make_event("dag", 4)], set()),
        ("FAIL", [make_event("dag", 4)], set()),
    ],
)
def test_failed_parent_counts_once(find_faulty_outputs, task_status, later_events, expected):
    task = make_event("task", 2, ["t"], kind=task_status, parent="dag")
    dag = make_event("dag", 3, kind="FAIL", run=0)
    assert find_faulty_outputs([LOAD, task, dag, *later_events]) == expected


def test_placeholder_leaves_the_names_and_integrity_of_tables_alone(tmp_path):
    events = [make_event("load", 1, ["a"], ["db.t"]), make_event("dag.t", 2, ["db.t"], kind="FAIL")]
    (path := tmp_path / "events.json").write_text(json.dumps(events))
    # The source and one run are the only components.
    assert assess_quads(formats.read([path])).integrity("t") == pytest.approx(0.999**2)


@pytest.mark.parametrize(("status", "expected"), [("START", {"t"}), ("COMPLETE", set())])
def test_retry_clears_a_failure_only_once_it_ends(find_faulty_outputs, status, expected):
    retry = make_event("load", 2, ["a"], ["t"], kind=status)
    assert find_faulty_outputs([LOAD | {"eventType": "FAIL"}, retry]) == expected


@pytest.mark.parametrize(
    "event",
    [
        make_event("load", 2, ["a"], ["t"], kind="FAILED"),
        make_event("load", 2, ["a"], ["t"], kind="Aborted"),
        make_event("load", 2, ["a"], ["t"], kind="KILLED"),
        make_event("verify", 2, [make_tested_dataset(0)]),
        make_event("verify", 2, [make_tested_dataset("failed")]),
        make_test_event("error", inputs=["t"]),
    ],
)
def test_synonyms_of_failure_are_failures(find_faulty_outputs, event):
    assert find_faulty_outputs([LOAD, event]) == {"t"}


@pytest.mark.parametrize(
    ("unique_id", "failure", "success"),
    [("operation.shop.hook", "error", "success"), ("test.shop.raw_sql", "fail", "pass")],
)
def test_dbt_failure_without_a_table_counts_until_it_succeeds(
    find_faulty_outputs, unique_id, failure, success
):
    source, model = make_node("source.shop.raw.a"), "model.shop.t"
    manifest = make_manifest(source, make_node(model, source["unique_id"]), make_node(unique_id))
    bad, good = (
        make_results(hour, {model: "success", unique_id: status})
        for hour, status in ((1, failure), (2, success))
    )
    assert find_faulty_outputs(manifest, bad) == {f"unlisted output of {unique_id}"}
    assert not find_faulty_outputs(manifest, bad, good)


@pytest.mark.parametrize(
    ("later_input", "expected"), [("b", set()), ("c", {"unlisted output of crash"})]
)
def test_failed_crate_action_counts_until_repeated_on_its_inputs(
    find_faulty_outputs, later_input, expected
):
    crash = make_run("crash", instrument="sort", object="b") | FAILED_STATUS
    later = make_run("later", instrument="sort", object=later_input, result="d")
    assert find_faulty_outputs(make_crate(crash, later | {"endTime": "2025-01-02"})) == expected


def test_failed_crate_workflow_counts_although_its_steps_succeeded(find_faulty_outputs):
    whole = make_run("whole", instrument="flow.cwl", object="a", result="b") | FAILED_STATUS
    step = make_run("first", instrument="rev", object="a", result="b")
    assert find_faulty_outputs(make_crate(WORKFLOW, whole, step)) == {"unlisted output of whole"}
