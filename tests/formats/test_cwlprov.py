"""cwltool's research objects. Under the pipeline profile, a step turns p into 0.998 p + 0.001."""

import json
import shutil

import pytest

from prov_belief import formats
from prov_belief.resources import EXAMPLES
from prov_belief.vocabulary import pb
from tests.cli.running import run_cli

RUN = EXAMPLES / "cwl-run"
PRIMARY = "metadata/provenance/primary.cwlprov.provn"
PIPELINE = ("--profile", "pipeline")
HEAD = """document
prefix wfprov <http://purl.org/wf4ever/wfprov#>
prefix cwlprov <https://w3id.org/cwl/prov#>
prefix ro <http://purl.org/wf4ever/ro#>
prefix id <urn:uuid:>
prefix data <urn:hash::sha1:>
prefix wf <arcp://uuid,run/workflow/packed.cwl#>
"""


def make_step(p):
    return 0.998 * p + 0.001


def make_file(node, name, content):
    return (
        f'entity(id:{node}, [cwlprov:basename="{name}"]) '
        f"specializationOf(id:{node}, data:{content})\n"
    )


def make_directory(node, name, *members):
    text = f"entity(id:{node}, [prov:type='ro:Folder', prov:type='prov:Collection', "
    text += f'cwlprov:basename="{name}"])\n'
    return text + "".join(f"hadMember(id:{node}, id:{entry})\n" for entry in members)


def make_job(name, used, made, within="run"):
    return (
        f"activity(id:{name}-job, -, -, [prov:type='wfprov:ProcessRun'])\n"
        f"wasAssociatedWith(id:{name}-job, id:engine, wf:main/{name})\n"
        f"wasStartedBy(id:{name}-job, -, id:{within}, -)\n"
        f"used(id:{name}-job, id:{used}, -) wasGeneratedBy(id:{made}, id:{name}-job, -)\n"
    )


@pytest.fixture
def extended(tmp_path):
    """The example, with more records in its primary document."""

    def write(records):
        shutil.copytree(RUN, tmp_path / "run")
        primary = tmp_path / "run" / PRIMARY
        primary.write_text(primary.read_text().replace("endDocument", records + "\nendDocument"))
        return tmp_path / "run"

    return write


@pytest.fixture
def nested(extended):
    """A sub-workflow makes sub.txt from heads.txt."""
    output = make_file("g", "sub.txt", "aa")
    path = extended(
        output
        + "activity(id:sub, -, -, [prov:has_provenance='wf:workflow_20sub.1.cwlprov.provn'])\n"
        + "wasStartedBy(id:sub, -, id:run, -) wasGeneratedBy(id:g, id:run, -)"
    )
    (path / "metadata/provenance/workflow_20sub.1.cwlprov.provn").write_text(
        HEAD
        + "activity(id:sub, -, -, [prov:type='wfprov:WorkflowRun'])\n"
        + make_job("inner", "f10", "g", within="sub")
        + "wasGeneratedBy(id:g, id:sub, -) endDocument"
    )
    return path


@pytest.mark.parametrize("is_archive", [False, True])
def test_job_that_failed_according_to_the_log_is_marked(extended, is_archive):
    path = extended(make_job("find", "f10", "x") + make_job("find_2", "f10", "y"))
    (path / "metadata/logs").mkdir()
    (path / "metadata/logs/engine.1.txt").write_text(
        "[2026-01-08T05:19:19,931.000000Z] [job find] completed success\n"
        "[2026-01-08T05:19:19,937.000000Z] [job find_2] completed permanentFail\n"
        "[2026-01-08T05:19:19,937.000000Z] [step find] completed permanentFail\n"
    )
    quads = formats.read([shutil.make_archive(path, "zip", path) if is_archive else path])
    assert [quad[0] for quad in quads if quad[1] == pb("failed")] == ["<urn:uuid:find_2-job>"]


def test_failed_job_without_an_output_fails_the_gate(extended):
    path = extended(make_job("find", "f10", "x").partition(" wasGeneratedBy")[0])
    run_cli("assess", path, "--fail-on-fault")
    (path / "metadata/logs").mkdir()
    (path / "metadata/logs/engine.1.txt").write_text(
        "[2026-01-08T05:19:19,937.000000Z] [job find] completed permanentFail\n"
    )
    message = run_cli("assess", path, "--fail-on-fault", status=3).stderr
    assert "unlisted output of find has integrity 0," in message


def run_impact(source, *paths):
    printed = run_cli("impact", *paths, *PIPELINE, "--source", source, "--format", "json").stdout
    moves, labels = map(json.loads(printed).get, ("entities", "labels"))
    result = {labels[entry["node"]]: entry["after"] for entry in moves}
    assert len(result) == len(moves)
    return result


@pytest.mark.parametrize(
    "name", ["north.csv", "data/north.csv", "5daf0edc", "sha1$5daf0edc", "run/data/5d/5daf0edc"]
)
def test_impact_of_a_file_covers_only_its_descendants(name):
    assert run_impact(name, RUN) == pytest.approx(
        {
            "north.csv": 0.5,
            "north.clean.csv": 0.5,
            "merged.csv": make_step((0.5 + make_step(0.9)) / 2),
        }
    )


def test_scatter_jobs_share_the_plan_of_their_step():
    assert run_impact("clean", RUN).keys() >= {"north.clean.csv", "south.clean.csv"}


def test_step_name_with_a_numeric_suffix_is_not_a_scatter_job(extended):
    path = extended("")
    (path / "workflow").mkdir()
    steps = [{"id": "#main/clean"}, {"id": "#main/clean_2"}]
    (path / "workflow/packed.cwl").write_text(json.dumps({"$graph": [{"steps": steps}]}))
    assert "south.clean.csv" not in run_impact("clean", path)


@pytest.mark.parametrize("is_inline", [False, True])
def test_number_links_only_the_steps_that_the_workflow_connects(extended, is_inline):
    values = {"n": 3, "take-n": 3, "fixed-n": 3, "inner-n": 3, "other-n": 4}
    records = "".join(f"entity(id:{node}, [prov:value={n}])\n" for node, n in values.items())
    records += make_job("size", "f9", "n")
    for step in ("take", "fixed", "inner", "other"):
        records += make_file(step, f"{step}.txt", step) + make_job(step, f"{step}-n", step)
    path = extended(records)
    inner = {"id": "#sub/inner", "in": [{"source": "#sub/n"}]}
    sub = {"id": "#sub", "inputs": [{"id": "#sub/n"}], "steps": [inner]}
    steps = [
        {"id": "#main/size"},
        {"id": "#main/fixed", "in": [{"source": "#main/k"}]},
        *(
            {"id": f"#main/{name}", "in": [{"source": ["#main/size/n"]}]}
            for name in ("take", "other")
        ),
        {
            "id": "#main/sub",
            "in": [{"source": "#main/size/n"}],
            "run": sub if is_inline else "#sub",
        },
    ]
    (path / "workflow").mkdir()
    workflow = {"$graph": [{"id": "#main", "steps": steps}, *[sub] * (not is_inline)]}
    (path / "workflow/packed.cwl").write_text(json.dumps(workflow))
    files = {name for name in run_impact("staff.txt", path) if name.endswith(".txt")}
    assert files == {"staff.txt", "heads.txt", "take.txt", "inner.txt"}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("staff.txt", {"heads.txt", "computed.txt", "literal.txt", "result.txt"}),
        ("config.txt", {"computed.txt", "literal.txt", "passed.txt", "result.txt"}),
    ],
)
def test_lineage_continues_through_an_expression_tool(extended, source, expected):
    names = ("config", "made", "computed", "literal", "passed", "result")
    records = "".join(make_file(name, f"{name}.txt", name) for name in names)
    records += "used(id:run, id:config, -, [prov:role='wf:main/config'])\n"
    records += "wasGeneratedBy(id:result, id:run, -)\n"
    # cwltool records no use of a file literal.
    for step, used in (("computed", "made"), ("literal", None), ("passed", "config")):
        usage = (
            f"used(id:{step}-job, id:{used}, -, [prov:role='wf:main/{step}/in'])" if used else ""
        )
        records += make_job(step, used, step).replace(f"used(id:{step}-job, id:{used}, -)", usage)
    path = extended(records)

    def make_step_object(name, tool_class, *sources):
        port = {"id": f"#main/{name}/in", "source": [f"#main/{source}" for source in sources]}
        return {"id": f"#main/{name}", "in": [port], "run": {"class": tool_class}}

    steps = [
        make_step_object("count", "CommandLineTool", "staff"),
        make_step_object("first", "ExpressionTool", "count/out", "config"),
        make_step_object("second", "ExpressionTool", "first/out"),
        *(make_step_object(name, "CommandLineTool", "second/out") for name in names[2:5]),
    ]
    (path / "workflow").mkdir()
    (path / "workflow/packed.cwl").write_text(json.dumps({"id": "#main", "steps": steps}))
    assert {name for name in run_impact(source, path) if name.endswith(".txt")} == {
        source,
        *expected,
    }


def test_unrecorded_step_without_the_workflow_fails_the_gate(extended):
    path = extended("activity(id:expression, -, -, [prov:type='wfprov:ProcessRun'])")
    assert "packed.cwl" in run_cli("assess", path, "--fail-on-fault", status=3).stderr


def test_a_sub_workflow_is_read_with_its_run(nested):
    assert "sub.txt" not in run_impact("north.csv", nested)
    assert run_impact("staff.txt", nested).keys() == {"staff.txt", "heads.txt", "sub.txt"}


def test_requirement_fails_if_a_subworkflow_is_missing(nested):
    gate = ("assess", nested, *PIPELINE, "--min-credibility", "0.5")
    run_cli(*gate)
    next(nested.rglob("workflow_20sub*")).unlink()
    assert "workflow_20sub.1.cwlprov.*" in run_cli(*gate, status=3).stderr


def test_directory_is_one_node_with_its_files_as_members(extended):
    copies = "".join(
        make_file(f"a{n}", "a.txt", "aa")
        + make_file(f"b{n}", "b.txt", "bb")
        + make_file(f"c{n}", "c.txt", "cc")
        + make_directory(f"d{n}", "refs", f"a{n}", f"b{n}", f"c{n}")
        for n in (1, 2)
    )
    made = make_file("out", "index.txt", "dd") + make_job("index", "d2", "out")
    path = extended(copies + made + "used(id:run, id:d1, -)")
    assert run_impact("refs", path) == pytest.approx({"refs": 0.5, "index.txt": 0.5})
    assert run_impact("refs/a.txt", path)["index.txt"] == pytest.approx(
        make_step((0.5 + 0.9 + 0.9) / 3)
    )


def test_pass_through_output_does_not_depend_on_other_inputs(extended):
    path = extended(
        make_file("same", "staff.txt", "f2f79223")
        + make_file("picked", "picked.txt", "aa")
        + make_directory("dir", "results", "picked")
        + make_job("unpack", "f9", "dir")
        + "wasGeneratedBy(id:same, id:run, -) wasGeneratedBy(id:picked, id:run, -)"
    )
    assert run_impact("north.csv", path).keys() == {"north.csv", "north.clean.csv", "merged.csv"}
    assert "picked.txt" in run_impact("staff.txt", path)


def test_a_secondary_file_is_read_with_its_primary(extended):
    path = extended(
        make_file("idx", "staff.idx", "aa")
        + "wasDerivedFrom(id:idx, id:f9, -, -, -, [prov:type='cwlprov:SecondaryFile'])"
    )
    assert run_impact("staff.idx", path) == pytest.approx(
        {"staff.idx": 0.5, "heads.txt": make_step(0.7)}
    )


def test_files_with_one_name_are_distinguished_by_checksum(extended):
    path = extended(make_file("other", "north.csv", "aa") + "used(id:run, id:other, -)")
    stderr = run_cli("impact", path, "--source", "north.csv", status=2).stderr
    assert "names 2 nodes; write one of data:5daf0edc, data:aa" in stderr


def test_single_document_loads_no_neighbouring_file(nested):
    stderr = run_cli("assess", nested / PRIMARY, "--min-credibility", "0", status=3).stderr
    assert "sub-workflow were not read" in stderr


def test_unused_alternates_are_checked_by_requirements(tmp_path):
    (path := tmp_path / "twins.provn").write_text(f"{HEAD}alternateOf(id:a, id:b) endDocument")
    run_cli("assess", path, "--min-credibility", "0.85")


def test_a_document_is_plain_prov_with_names():
    stray = RUN / PRIMARY
    printed = run_cli("assess", stray, "--format", "json")
    finals = [
        entry["label"] for entry in json.loads(printed.stdout)["entities"] if entry["is_final"]
    ]
    assert sorted(finals) == ["heads.txt", "id:list3", "merged.csv"]
    assert "give the directory" in printed.stderr
    assert "north.clean.csv" in run_cli("impact", stray, "--source", "north.csv").stdout


def test_a_template_names_nodes_as_the_next_run_will(tmp_path):
    run_cli("check", RUN, "--template", tmp_path / "t.csv")
    assert "\nnorth.csv,north.csv,source" in (tmp_path / "t.csv").read_text()


def test_diff_matches_the_outputs_of_two_runs_by_name(extended):
    later = extended("entity(id:f3, [pb:accuracy=0.6])")
    text = (later / PRIMARY).read_text().replace("6f9bd042", "aa").replace("id:f", "id:g")
    (later / PRIMARY).write_text(text)
    (move,) = json.loads(run_cli("diff", RUN, later, *PIPELINE, "--format", "json").stdout)["moves"]
    assert (move["label"], move["old"], move["new"]) == ("heads.txt", 0.8992, 0.5998)


def test_a_requirement_on_a_file_says_how_to_ask_for_its_integrity():
    stderr = run_cli("assess", RUN, "--require", "heads.txt >= 0.8", status=3).stderr
    assert "'integrity of heads.txt >= 0.8'" in stderr
    run_cli("assess", RUN, "--require", "credibility of heads.txt >= 0.82")
    run_cli("assess", RUN, "--require", "credibility of heads.txt > 0.82", status=3)


def test_plain_directory_is_rejected(tmp_path):
    assert "neither a cwltool research object" in run_cli("assess", tmp_path, status=1).stderr
