"""No output that a user might send contains the name of a directory on their machine."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest

import prov_belief
from prov_belief.cli.app import COMMANDS
from prov_belief.formats import FORMATS
from prov_belief.resources import EXAMPLES
from tests.cli.running import TURTLE_PREFIXES, run_cli

DIRECTORY_NAME = "confidential-client"
EVENT = {
    "eventType": "COMPLETE",
    "eventTime": "2026-01-01T00:00:00Z",
    "run": {"runId": "1"},
    "job": {"namespace": "etl", "name": "copy"},
    "outputs": [{"namespace": "db", "name": "out"}],
}
# These files have local names, relative IRIs, blank nodes, repairs, notes and a validation error.
FILES = {
    "run.json": json.dumps(
        {"wasDerivedFrom": {"_:d": {"prov:generatedEntity": "step1", "prov:usedEntity": "raw"}}}
    ),
    "data.ttl": TURTLE_PREFIXES
    + """
        <#claim> rdfs:label "Flood" ; pb:prior 0.3 .
        <report> pb:asserts <#claim> ; prov:wasDerivedFrom <run.json#step1>, <../scan>, <>, [] .
        <#invalid> pb:asserts <#other> ; pb:trust 2 .
    """,
    "ro-crate-metadata.json": json.dumps(
        {
            "@context": "https://w3id.org/ro/crate/1.1/context",
            "@graph": [
                {"@id": "./", "@type": "Dataset", "hasPart": [{"@id": "b.txt"}]},
                {
                    "@id": "#action",
                    "@type": "CreateAction",
                    "object": {"@id": "a.txt"},
                    "result": {"@id": "b.txt"},
                },
            ],
        }
    ),
    "events.jsonl": json.dumps(EVENT),
    "reports.csv": "source,claim,value\nAnn,a,yes\nAnn,b,no\nBob,b,\n\nclaim,value\na,yes\nb,no\n",
    "decision.csv": "action,claim,if true,if false\nLeave,Flood,0,0\nStay,Flood,-9,1\n",
    "unrelated.ttl": "<#a> <#b> <#c> .",
    "empty.ttl": "",
}
GRAPH_EXTENSIONS = [entry.extensions[0] for entry in FORMATS.values() if entry.writable]


def list_format_options(arguments, formats):
    return [f"{arguments} --format {name}" for name in formats.split()]


INVOCATIONS = {
    "assess": [
        *list_format_options("--all", "table json csv"),
        *(f"-o out{extension}" for extension in GRAPH_EXTENSIONS),
    ],
    "query": list_format_options("-f all.rq", "table json csv"),
    "check": [*list_format_options("", "text json"), "--template out.csv", "--template out.xlsx"],
    "learn": [
        *list_format_options("--all", "table json csv"),
        "-o out.ttl --copying out-copying.ttl",
    ],
    "evaluate": list_format_options("--folds 2", "table json"),
    "explain": list_format_options("--claim Flood", "text json"),
    "timeline": list_format_options("--claim Flood", "text json csv"),
    "what-matters": list_format_options("--claim Flood", "text json"),
    "what-if": list_format_options("--drop report", "text json"),
    "impact": list_format_options("--source raw", "text json"),
    "diagnose": list_format_options("--all", "text json"),
    "facts": [*list_format_options("--all", "text json"), "-o out.ttl"],
    "hypotheses": list_format_options("--claim Flood", "text json"),
    "decide": [*list_format_options("", "text json"), "-o out.ttl"],
    "report": ["-o out.html", "-o out.html --claim Flood", "-o out.svg", "-o out.dot"],
    "network": ["--claim Flood", "--claim Flood -o out.bif"],
}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    directory = tmp_path_factory.mktemp("privacy") / DIRECTORY_NAME / DIRECTORY_NAME
    shutil.copytree(EXAMPLES / "cwl-run", directory / "cwl-run")
    for name, text in FILES.items():
        (directory / name).write_text(text)
    return [directory / name for name in (*FILES, "cwl-run")]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    (tmp_path / DIRECTORY_NAME).mkdir()
    monkeypatch.chdir(tmp_path / DIRECTORY_NAME)
    Path("all.rq").write_text("SELECT * { ?s ?p ?o }")


def assert_no_directory(stdout):
    """Check ``stdout`` and each file out* in the working directory. Some must have content."""
    outputs = [stdout.encode()]
    for path in Path().glob("out*"):
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                outputs += map(archive.read, archive.namelist())
        else:
            outputs.append(path.read_bytes())
    assert any(outputs)
    assert not [output for output in outputs if DIRECTORY_NAME.encode() in output]


def test_every_command_is_covered():
    tested_separately = {"load", "unload", "export", "diff"}
    assert set(COMMANDS) - {"serve", "examples"} - tested_separately == set(INVOCATIONS)


@pytest.mark.parametrize(
    ("command", "options"),
    [(command, options) for command in INVOCATIONS for options in INVOCATIONS[command]],
)
def test_command_output_names_no_directory(inputs, command, options):
    result = run_cli(command, *inputs, *options.split(), "--notes", "all", status=1)
    assert "data.ttl" in result.output
    assert DIRECTORY_NAME not in result.stderr
    assert_no_directory(result.stdout)


def test_standard_input_names_no_directory():
    result = run_cli("assess", "-", "-o", "out.ttl", "--all", input=FILES["run.json"])
    assert_no_directory(result.stdout)


def test_store_output_names_no_directory(inputs):
    run_cli("load", *inputs, "--store", "store", status=1)
    assert_no_directory(run_cli("export", "--store", "store").stdout)
    assert_no_directory(run_cli("diff", inputs[1], "store", "--format", "json", status=1).stdout)
    assert_no_directory(run_cli("report", "--store", "store", "-o", "out.html", status=1).stdout)


def test_python_results_name_no_directory(inputs):
    graph = prov_belief.load(*inputs)
    explanation = prov_belief.explain(graph, "Flood")
    assert_no_directory(json.dumps(prov_belief.to_json(explanation)))
    assessment = prov_belief.assess(graph, strict=False)
    for result in (explanation, assessment, prov_belief.check(graph)):
        assert_no_directory(result._repr_html_())
    assert_no_directory(prov_belief.report_page(graph).html())
    assert_no_directory(graph.serialize(format="trig"))
