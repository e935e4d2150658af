"""A run that started and did not end fails the gates on the integrity of what it writes."""

import json

import pytest

from tests.cli.running import run_cli
from tests.formats.events import make_event, make_run
from tests.formats.test_rocrate import make_crate
from tests.formats.test_rocrate import make_run as make_action

GATE_FAILED = 3
COMPLETED = make_run("load", 1, 2, ["raw"], ["sales"])
STARTED = make_event("load", 3, ["raw"], ["sales"], kind="START")
SCHEDULER = make_event("dag", 0, kind="START")
STREAMING = {"processingType": "STREAMING"}


@pytest.fixture
def write_log(tmp_path):
    def write_json(document, name="events.json"):
        (path := tmp_path / name).write_text(json.dumps(document))
        return path

    return write_json


@pytest.mark.parametrize(
    "events",
    [
        [STARTED],
        [STARTED, make_event("load", 4, kind="RUNNING", run=3)],
        [*COMPLETED, STARTED],
        [*COMPLETED, make_event("load", 3, kind="START")],
        [*COMPLETED, make_event("publish", 3, ["sales"], kind="START")],
        [*COMPLETED, make_event("verify", 3, kind="START", jobType={"jobType": "TEST"})],
        [*COMPLETED, make_event("dbt-run", 3, kind="START", jobType={"integration": "DBT"})],
        # The report was made from the partial write, which only the table has lost.
        [
            STARTED,
            *make_run("report", 4, 5, ["sales"], ["summary"]),
            *make_run("load", 6, 7, ["raw"], ["sales"]),
        ],
    ],
)
def test_unfinished_batch_run_fails_the_gate(write_log, events):
    path = write_log(events)
    output = run_cli("assess", path, "--fail-on-fault", status=GATE_FAILED).output
    assert "failed: These runs started and did not end" in output
    assert " run 3" in output
    run_cli("assess", path, "--min-integrity", "0.9", status=GATE_FAILED)
    run_cli("assess", path, "--fail-on-fault", "--allow-unfinished-runs")


@pytest.mark.parametrize(
    "events",
    [
        [STARTED, *make_run("load", 4, 5, ["raw"], ["sales"])],
        [make_event("load", 0, ["raw"], kind="START"), *COMPLETED],
        [make_event("load", 1, ["raw"], ["sales"], kind="START", jobType=STREAMING)],
        make_run("load", 1, 2, ["raw"], ["sales"], kind="RUNNING", jobType=STREAMING),
        # The gate is a task of the scheduler's run.
        [
            SCHEDULER,
            *make_run("load", 1, 2, ["raw"], ["sales"], parent="dag"),
            make_event("gate", 3, kind="START", parent="dag"),
        ],
        # The terminal event of a task was lost.
        [
            make_event("load", 1, ["raw"], ["sales"], kind="START", parent="dag"),
            *make_run("dag", 0, 2),
        ],
    ],
)
def test_streams_schedulers_and_repeated_runs_pass_the_gate(write_log, events):
    assert "did not end" not in run_cli("assess", write_log(events), "--fail-on-fault").output


@pytest.mark.parametrize("started", [STARTED, make_event("load", 3, kind="START")])
def test_requirement_depends_only_on_its_own_lineage_and_cutoff(write_log, started):
    other = make_run("count", 1, 2, ["staff"], ["heads"])
    path = write_log([*COMPLETED, *other, started, *make_run("report", 4, 5, ["sales"], ["sum"])])
    run_cli("assess", path, "--require", "integrity of heads >= 0.9")
    for name in ("sales", "sum"):
        run_cli("assess", path, "--require", f"integrity of {name} >= 0.9", status=GATE_FAILED)
    run_cli("assess", path, "--fail-on-fault", "--as-of", "2024-05-01T02:30Z")


def test_store_passes_the_gate_once_the_terminal_event_is_loaded(write_log, tmp_path):
    store = tmp_path / "store"
    for event, status in zip(COMPLETED, (GATE_FAILED, 0), strict=True):
        run_cli("load", write_log([event], f"{status}.json"), "--store", store)
        run_cli("assess", "--store", store, "--fail-on-fault", status=status)


@pytest.mark.parametrize(("status", "expected"), [("Active", GATE_FAILED), ("Completed", 0)])
def test_active_crate_action_fails_the_gate(write_log, status, expected):
    action = make_action("run", object="in.csv", result="out.csv")
    action["actionStatus"] = f"{status}ActionStatus"
    run_cli("assess", write_log(make_crate(action)), "--fail-on-fault", status=expected)
