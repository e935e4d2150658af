"""Integrity in the output of ``assess``, in its gates, and in ``diagnose``."""

import csv
import json

import pytest

import prov_belief
from tests.cli.running import TURTLE_PREFIXES, run_cli
from tests.integrity.test_model import EXAMPLE, REVENUE_FAILS, VOLUME_PASSES, parse_turtle

CHECKED = EXAMPLE + REVENUE_FAILS + VOLUME_PASSES
REBUILT = """:old rdfs:label "mart" ; prov:wasDerivedFrom :bad ; pb:overwrittenBy :new .
:new rdfs:label "mart" ; prov:wasDerivedFrom :good . :bad pb:trust 0 .
:job a prov:Plan ; rdfs:label "mart" . :t pb:checks :old ; pb:passed false .
"""


@pytest.fixture
def run_on(tmp_path):
    """A function that runs a command on Turtle statements."""

    def run_command(command, statements, *options, status=0):
        path = tmp_path / "data.ttl"
        path.write_text(TURTLE_PREFIXES + statements)
        return run_cli(command, path, *options, status=status)

    return run_command


def test_the_table_leads_with_the_least_sound_outputs_and_lists_only_data(run_on):
    others = ":audit a pb:NonEvidence ; prov:wasDerivedFrom :dashboard . :a a prov:Entity ."
    lines = run_on("assess", CHECKED + others).stdout.splitlines()
    assert [line.split()[:2] for line in lines[:4]] == [
        ["Output", "Integrity"],
        [":dashboard", "0.0000"],
        [":a", "0.9990"],
        [],
    ]


@pytest.mark.parametrize(
    ("statements", "options", "has_credibility"),
    [
        ("", (), True),
        (":run prov:qualifiedAssociation [ prov:hadPlan :job ] .", (), False),
        (":in pb:faultRate 0.1 .", (), False),
        (":run pb:failed true .", (), False),
        (":t pb:checks :in ; pb:passed true ; pb:sensitivity 0.8 .", (), False),
        (":in pb:faultRate 0.1 .", ("--all",), True),
        (":in pb:faultRate 0.1 .", ("--profile", "pipeline"), True),
        (":in pb:faultRate 0.1 ; pb:sensitivity 0.8 .", (), True),
        (":t pb:checks :in ; pb:passed false . :out pb:asserts :c .", (), True),
    ],
)
def test_table_of_pipeline_omits_credibility(run_on, statements, options, has_credibility):
    lineage = ":out prov:wasGeneratedBy :run . :run prov:used :in . "
    output = run_on("assess", lineage + statements, *options).stdout
    assert "Integrity" in output
    assert ("Credibility" in output) == has_credibility


def test_diff_of_pipelines_prints_credibility_only_as_data(tmp_path):
    old, new = tmp_path / "old.ttl", tmp_path / "new.ttl"
    old.write_text(f"{TURTLE_PREFIXES} :out prov:wasDerivedFrom :in . :in pb:faultRate 0 .")
    new.write_text(f"{old.read_text()} :in pb:trust 0.5 .")
    assert [line.split() for line in run_cli("diff", old, new).stdout.splitlines()] == [
        ["Output", "Old", "integrity", "New", "Change"],
        [":out", "0.9990", "0.4995", "-0.4995"],
    ]
    (change,) = json.loads(run_cli("diff", old, new, "--format", "json").stdout)["moves"]
    assert change["new"] == pytest.approx(0.7 * 0.9 + 0.3 * 0.1)


def test_template_of_pipeline_takes_fault_rates_of_unrated_nodes(run_on, tmp_path):
    statements = ":out prov:wasDerivedFrom :a, :b . :a pb:faultRate 0.1 ."
    template = tmp_path / "template.csv"
    run_on("check", statements, "--template", template)
    header, *rows = csv.reader(template.read_text("utf-8-sig").splitlines())
    assert [row[0] for row in rows] == [":b", ":out"]
    rows[0][header.index("fault rate")] = "20%"
    template.write_text("\n".join(map(",".join, (header, *rows))))
    lines = run_on("assess", statements, template).stdout.splitlines()
    assert lines[1].split() == [":out", f"{0.9 * 0.8 * 0.999:.4f}"]


def test_json_and_csv_hold_both_results(run_on):
    data = json.loads(run_on("assess", CHECKED, "--format", "json").stdout)
    rows = list(csv.DictReader(run_on("assess", CHECKED, "--format", "csv").stdout.splitlines()))
    for records in (data["entities"] + data["components"][::-1], rows):
        volume = next(row for row in records if row["label"] == ":volume")
        join = next(row for row in records if row["label"] == ":join")
        assert float(volume["integrity"]) == pytest.approx(0.681824, abs=1e-6)
        assert float(join["fault_probability"]) == pytest.approx(0.063218, abs=1e-6)
    assert len({row["node"] for row in rows}) == len(rows) == 8


@pytest.mark.parametrize(
    "gate",
    [
        ("--fail-on-fault",),
        ("--min-integrity", "0.9"),
        ("--require", "integrity of dashboard > 0.9"),
    ],
)
def test_a_gate_fails_with_the_path_from_the_cause(run_on, gate):
    run_on("assess", EXAMPLE + VOLUME_PASSES, *gate)
    message = run_on("assess", CHECKED, *gate, status=3).stderr
    assert "(fault probability 0.6280): :payments -> :revenue -> :dashboard." in message


@pytest.mark.parametrize(
    "gate",
    [
        ("--fail-on-fault",),
        ("--min-integrity", "0.9"),
        ("--min-credibility", "0.8"),
        ("--require", "integrity of mart >= 0.9"),
        ("--require", "integrity of :old >= 0.9"),
    ],
)
def test_a_gate_judges_only_the_current_state(run_on, gate):
    run_on("assess", REBUILT, *gate)
    run_on("assess", REBUILT + ":good pb:trust 0.1 .", *gate, status=3)


def test_a_bad_table_is_judged_although_only_an_overwritten_one_was_made_from_it(run_on):
    statements = REBUILT + ":old prov:wasDerivedFrom :staged . :staged prov:wasDerivedFrom :bad ."
    assert ":staged" in run_on("assess", statements, "--fail-on-fault", status=3).stderr


@pytest.mark.parametrize(("trust", "status"), [(0.5, 0), (0.49, 3)])
def test_fail_on_fault_needs_no_threshold_in_a_long_pipeline(run_on, trust, status):
    chain = "".join(f":e{i + 1} prov:wasDerivedFrom :e{i} ." for i in range(1000))
    result = run_on("assess", f"{chain} :e0 pb:trust {trust} .", "--fail-on-fault", status=status)
    assert (":e3 -> (993 more) -> :e997" in result.stderr) == bool(status)


def test_a_suppressed_integrity_meets_no_gate(run_on):
    result = run_on("assess", EXAMPLE + ":join pb:faultRate 2 .", "--fail-on-fault", status=1)
    assert "failed: :dashboard has no integrity" in result.stderr


def test_diagnose_ranks_components_with_their_failures_and_outputs(run_on):
    data = json.loads(run_on("diagnose", CHECKED, "--format", "json").stdout)
    first = data["components"][0]
    assert [row["label"] for row in data["components"][:3]] == [":payments", ":orders", ":join"]
    assert first["node"] == "http://example.org/payments"
    assert first["fault_probability"] == pytest.approx(0.627965, abs=1e-6)
    assert first["failures"] == ["http://example.org/revenue"]
    assert first["outputs"] == ["http://example.org/dashboard"]
    # A pass or a failure says most where a detectable fault has a probability near 0.4.
    assert data["next_check"]["entity"] == "http://example.org/orders"


def test_diagnose_is_useful_without_a_failed_check():
    unchecked = prov_belief.diagnose(parse_turtle(EXAMPLE + ":count pb:trust 0.9 ."))
    assert [row.label for row in unchecked.components[:3]] == [":count", ":orders", ":payments"]
    assert unchecked.next_check.entity.label == ":dashboard"
    failed = prov_belief.diagnose(parse_turtle(EXAMPLE + ":join pb:failed true ."))
    assert (failed.components[0].label, failed.components[0].is_failed_run) == (":join", True)
    assert prov_belief.to_text(failed).startswith("1 run failed.\nOutputs in doubt: :dashboard.")


def test_diagnose_names_no_overwritten_output():
    result = prov_belief.diagnose(parse_turtle(REBUILT))
    assert (result.components[0].label, result.components[0].outputs) == (":bad", ())
    assert not result.affected_outputs


def test_a_diagnosis_renders_in_a_notebook_with_labels_as_text():
    result = prov_belief.diagnose(parse_turtle(CHECKED + ':payments rdfs:label "<b>pay</b>" .'))
    html = result._repr_html_()
    assert "&lt;b&gt;pay" in html
    assert "0.6280" in html


def test_the_table_shows_the_leading_rows_of_the_full_table(run_on):
    statements = "".join(
        f":c{i} pb:prior 0.{i * 37 % 97 + 1:02} . :r{i} pb:asserts :c{i} ."
        f":r{i} pb:accuracy 0.{60 + i % 7} ."
        for i in range(40)
    )
    short, full = (
        [[line.split() for line in block.splitlines()[1:]] for block in stdout.split("\n\n")]
        for stdout in (run_on("assess", statements, *more).stdout for more in ((), ["--all"]))
    )
    assert short[:2] == [full[0][:20], full[1][:10]]


FAILED_RUN = """:out prov:wasDerivedFrom :in .
:run pb:failed true ; prov:used :in ; prov:endedAtTime "2025-01-02" ;
    rdfs:label "publish" ; prov:qualifiedAssociation [ prov:hadPlan :plan ] .
"""
SAME_PLAN = "prov:qualifiedAssociation [ prov:hadPlan :plan ]"


@pytest.mark.parametrize("gate", [("--fail-on-fault",), ("--min-integrity", "0.9")])
@pytest.mark.parametrize(
    ("other_run", "day", "status"),
    [
        ('rdfs:label "publish"', 3, 0),
        ('rdfs:label "publish"', 1, 3),
        ('rdfs:label "publish" ; pb:failed true', 3, 3),
        ('rdfs:label "archive"', 3, 3),
        (f"{SAME_PLAN} ; prov:used :in", 3, 0),
        (f"{SAME_PLAN} ; prov:used :other", 3, 3),
    ],
)
def test_failed_run_without_output_fails_gates_until_a_retry(run_on, gate, other_run, day, status):
    other = f':retry a prov:Activity ; {other_run} ; prov:endedAtTime "2025-01-0{day}" .'
    stderr = run_on("assess", FAILED_RUN + other, *gate, status=status).stderr
    assert ("failed: The run publish failed without an output" in stderr) == bool(status)


def test_recorded_step_that_raises_fails_the_gate_until_it_succeeds(tmp_path):
    store = tmp_path / "store"
    with prov_belief.Recorder(store) as recorder:
        data = recorder.content(b"rows")
        with pytest.raises(ZeroDivisionError), recorder.step("publish", inputs=data):
            _ = 1 / 0
    run_cli("assess", "--store", store, "--fail-on-fault", status=3)
    with prov_belief.Recorder(store) as recorder, recorder.step("publish", inputs=data):
        pass
    run_cli("assess", "--store", store, "--fail-on-fault")
