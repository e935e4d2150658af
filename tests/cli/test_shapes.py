"""Every command's JSON, CSV and Python result have the same keys, and the shell completes paths."""

import csv
import io
import json
from pathlib import Path

import click
import pytest
from click.shell_completion import ShellComplete

import prov_belief
from prov_belief.cli.app import COMMANDS, app
from tests.cli.running import run_cli

EXAMPLES = Path(__file__).parents[2] / "examples"
HIKER, LOG = [EXAMPLES / "hiker.ttl"], [EXAMPLES / "flood-log.csv"]
CLAIM = {"--claim": ":dengue"}


def read_csv(*arguments):
    return list(csv.DictReader(io.StringIO(run_cli(*arguments, "--format", "csv").stdout)))


def read_json(*arguments):
    return json.loads(run_cli(*arguments, "--format", "json").stdout)


@pytest.mark.parametrize(
    ("command", "files", "options"),
    [
        ("assess", LOG, {}),
        ("check", LOG, {}),
        ("learn", LOG, {}),
        ("diagnose", [EXAMPLES / "dbt-build"], {}),
        ("facts", [EXAMPLES / "biographies.ttl"], {}),
        ("explain", HIKER, CLAIM),
        ("what-matters", HIKER, CLAIM),
        ("hypotheses", HIKER, CLAIM),
        ("impact", HIKER, {"--source": "Village clinic"}),
        ("timeline", LOG, {"--claim": "dam breached"}),
        ("decide", [*HIKER, EXAMPLES / "hiker-decision.csv"], {}),
    ],
)
def test_json_csv_and_python_agree(command, files, options):
    call = getattr(prov_belief, command.replace("-", "_"))
    result = call(prov_belief.load(*files), *options.values())
    arguments = [command, *files, *(word for option in options.items() for word in option)]
    document = read_json(*arguments)
    assert "notes" in document
    document = document["decisions"][0] if command == "decide" else document
    assert prov_belief.to_json(result) | {"notes": []} == document | {"notes": []}
    for table in result.get_tables():
        frame, rows = result.to_polars(table), read_csv(*arguments, "--rows", table)
        assert len(rows) == len(frame) == len(result.to_pandas(table))
        for name in frame.columns if rows else ():
            if frame[name].dtype.is_float():
                assert [float(row[name]) if row[name] else None for row in rows] == list(
                    frame[name]
                )
            elif name == "label":
                assert [row[name] for row in rows] == list(frame[name])


def test_labels_are_beside_iris():
    report = read_json("explain", *HIKER, "--claim", ":dengue")["reports"][0]
    assert (report["report"], report["label"]) == (
        "http://example.org/advisory",
        "Embassy advisory",
    )
    assert report["claim_label"] == "People have the symptoms"
    assert len(report["sources_labels"]) == len(report["sources"]) > 0


def test_diff_has_the_rows_of_what_if(tmp_path):
    changed = tmp_path / "changed.ttl"
    changed.write_text(HIKER[0].read_text().replace("pb:prior 0.02", "pb:prior 0.1"))
    what_if, diff = ("what-if", *HIKER, "--set", ":dengue", "prior", 0.1), ("diff", *HIKER, changed)
    assert read_json(*diff)["claims"] == read_json(*what_if)["claims"] != []
    assert read_csv(*diff, "--rows", "changes") == read_csv(*what_if)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_single_value_option_rejects_a_repeat(name):
    for option in app.get_command(click.Context(app), name).params:
        if isinstance(option, click.Option) and not (option.multiple or option.is_flag):
            arguments = [option.opts[0], "1", option.opts[-1], "2"]
            assert "takes one value" in run_cli(name, *arguments, status=2).stderr


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("assess", "file"),
        ("assess a.ttl -o", "file"),
        ("diff old.ttl", "file"),
        ("load --store", "dir"),
        ("assess --format json --format json", "file"),
        ("assess --engine", "plain"),
    ],
)
def test_shell_completion_offers_paths(words, expected):
    items = ShellComplete(app, {}, "prov-belief", "").get_completions(words.split(), "")
    assert {item.type for item in items} == {expected}
