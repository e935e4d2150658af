"""Pipeline records from file to gate: the samples in ``pipelines/``, and real dbt builds."""

import json
from datetime import datetime, timedelta
from itertools import permutations
from pathlib import Path

import pytest

from prov_belief import formats
from prov_belief.assessment import assess_quads
from tests.cli.running import run_cli
from tests.formats.events import make_dataset, make_event

SAMPLES = Path(__file__).parent / "pipelines"
GATE_FAILED = 3
GOOD_BUILD = "good-build"
BAD_BUILDS = ("bad-build", "bad-run-test", "structured-bad")


def assess_files(*paths):
    assessment = assess_quads(formats.read(paths))
    assert not assessment.problems
    return assessment


@pytest.mark.parametrize(
    ("sample", "source", "reached", "unreached"),
    [
        ("fan4.jsonl", "bad", "out", None),
        ("fan100.jsonl", "bad", "out", None),
        ("join30.jsonl", "bad", "t30", None),
        ("chain30.jsonl", "bad", "t30", None),
        ("spark-ctas.jsonl", "sales", "summary", None),
        ("sub", "raw.csv", "fig.png", None),
        ("ol-stream.jsonl", "bad", "report", None),
        ("ol-other-before-start.jsonl", "bad", "report", None),
        ("ol-append.jsonl", "bad", "report", None),
        ("ol-lineage-job.jsonl", "bad", "report", None),
        ("ol-lineage-empty.jsonl", "bad", "x", "report"),
        ("two-outputs.jsonl", "bad", "filtered", None),
        ("s3a.jsonl", "sales", "summary", None),
        ("slash.jsonl", "sales", "summary", None),
        ("pct", "raw.csv", "fig.png", None),
        ("collide.jsonl", "sales", "o1", "o2"),
        ("crate-root-absolute", "bad", "x", "y"),
    ],
)
def test_distrusted_source_reaches_its_outputs_only(tmp_path, sample, source, reached, unreached):
    path, ratings = SAMPLES / sample, tmp_path / "ratings.csv"
    ratings.write_text(f"node,trust\n{source},0\n")
    assessment = assess_files(path, ratings)
    assert assessment.integrity(reached) == 0
    assert not unreached or assessment.integrity(unreached) > 0.99
    run_cli("assess", path, "--fail-on-fault")
    run_cli("assess", path, ratings, "--fail-on-fault", status=GATE_FAILED)


@pytest.mark.parametrize("sample", ["failed-test.jsonl", "failed-run.jsonl"])
def test_failure_fails_the_gate(sample):
    assert assess_files(SAMPLES / sample).integrity("mart") == 0
    run_cli("assess", SAMPLES / sample, "--fail-on-fault", status=GATE_FAILED)


@pytest.mark.parametrize("sample", ["rerun.jsonl", "two-job-names.jsonl"])
def test_table_rebuilt_from_good_data_passes_the_gate(sample):
    paths = SAMPLES / sample, SAMPLES / "bad.csv"
    # The source `fixed` and one run are the only components.
    assert assess_files(*paths).integrity("urn:openlineage:dataset:db:mart") == pytest.approx(
        0.999**2
    )
    run_cli("assess", *paths, "--fail-on-fault")


def write_builds(shared, directory, names):
    """Write the dbt logs ``names`` as if they ran on consecutive days, and return their paths."""
    paths = []
    for day, name in enumerate(names):
        events = list(map(json.loads, (shared / f"dbt/{name}.jsonl").read_text().splitlines()))
        for event in events:
            time = datetime.fromisoformat(event["eventTime"]) + timedelta(days=day)
            event["eventTime"] = time.isoformat()
        paths.append(directory / f"{day}.json")
        paths[-1].write_text(json.dumps(events))
    return paths


@pytest.mark.parametrize(
    "names",
    [
        (GOOD_BUILD,),
        *((name,) for name in BAD_BUILDS),
        *(order for name in BAD_BUILDS for order in permutations((GOOD_BUILD, name))),
        (*BAD_BUILDS, GOOD_BUILD),
    ],
    ids=" then ".join,
)
def test_latest_dbt_build_decides_the_gate_and_the_diagnosis(shared, tmp_path, names):
    paths = write_builds(shared, tmp_path, names)
    is_good = names[-1] == GOOD_BUILD
    run_cli("assess", *paths, "--fail-on-fault", status=0 if is_good else GATE_FAILED)
    assessment = assess_files(*paths)
    for name in ("staff", "headcount", "hr_dashboard"):
        assert assessment.integrity(name) > 0.99
    if is_good:
        assert assessment.integrity("revenue_dashboard") > 0.98
    else:
        first, second, *_ = json.loads(run_cli("diagnose", *paths, "--format", "json").stdout)[
            "components"
        ] + [{"fault_probability": 0}]
        assert (first["label"], first["fault_probability"]) == (
            "shop.raw.payments",
            pytest.approx(1),
        )
        assert second["fault_probability"] < 0.01


def test_fault_rate_by_name_applies_to_each_log(shared, tmp_path):
    ratings = tmp_path / "ratings.csv"
    ratings.write_text("node,fault rate\nfx,1\nmodel.shop.headcount,1\n")
    for name in (GOOD_BUILD, "bad-run-test", "structured-bad"):
        assessment = assess_files(shared / f"dbt/{name}.jsonl", ratings)
        assert assessment.integrity("stg_fx") == assessment.integrity("hr_dashboard") == 0


@pytest.mark.parametrize(
    ("kinds", "status"), [("COMPLETE FAIL", GATE_FAILED), ("COMPLETE FAIL COMPLETE", 0)]
)
def test_gate_judges_an_appended_table_that_nothing_reads(tmp_path, kinds, status):
    events = [
        make_event("load", hour, ["raw"], ["mart"], kind=kind, jobType={"integration": "SPARK"})
        for hour, kind in enumerate(kinds.split())
    ]
    (path := tmp_path / "events.json").write_text(json.dumps(events))
    assert "mart" in run_cli("assess", path, "--fail-on-fault", status=status).stdout
    run_cli("assess", path, "--require", "integrity of mart >= 0.9", status=status)


def test_table_stays_an_output_after_a_failed_test_of_it_and_a_rebuilt_table(tmp_path):
    assertions = [{"name": "keys", "success": False, "actual": "1"}]
    tested = [make_dataset(name, dataQualityAssertions={"assertions": assertions}) for name in "ab"]
    events = [
        make_event("test", 1, tested, jobType={"integration": "DBT", "jobType": "TEST"}),
        make_event("rebuild", 2, [], ["a"]),
    ]
    (path := tmp_path / "events.json").write_text(json.dumps(events))
    # One of two equally likely sources is faulty.
    assert assess_files(path).integrity("b") == pytest.approx(0.5, abs=0.001)
    assert (
        "b has integrity"
        in run_cli("assess", path, "--min-integrity", 0.9, status=GATE_FAILED).stderr
    )
