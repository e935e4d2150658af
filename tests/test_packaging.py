"""The wheel works away from the checkout."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import prov_belief

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def wheel_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    build = [
        sys.executable,
        "-m",
        "hatchling",
        "build",
        "--target=wheel",
        f"--directory={directory}",
    ]
    subprocess.run(build, cwd=ROOT, check=True)
    with zipfile.ZipFile(next(directory.glob("*.whl"))) as wheel:
        wheel.extractall(directory / "site")
    return directory / "site"


def list_files(directory):
    paths = (path.relative_to(directory) for path in directory.rglob("*") if path.is_file())
    return {path for path in paths if "__pycache__" not in path.parts}


def test_the_wheel_holds_the_package_with_its_ontologies_and_examples(wheel_directory):
    data = {name / path for name in ("ontologies", "examples") for path in list_files(ROOT / name)}
    assert list_files(wheel_directory / "prov_belief") == list_files(ROOT / "prov_belief") | data


def test_the_hiker_runs_from_the_wheel(wheel_directory, tmp_path):
    def run_python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(wheel_directory)}
        command = [sys.executable, *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    locations = run_python("-c", "from prov_belief.resources import *; print(ONTOLOGIES, EXAMPLES)")
    assert locations.count(str(wheel_directory)) == 2
    run_python("-m", "prov_belief", "examples")
    assert "0.0346" in run_python("-m", "prov_belief", "assess", "examples/hiker.ttl")


@pytest.mark.parametrize(
    "call",
    [
        lambda graph: prov_belief.assess(graph, engine="pgmpy"),
        lambda graph: prov_belief.assess(graph, domain=object()),
        lambda graph: prov_belief.to_pgmpy(graph, ":dengue"),
    ],
)
def test_pgmpy_features_report_that_it_is_missing(call, monkeypatch):
    monkeypatch.setitem(sys.modules, "pgmpy", None)
    with pytest.raises(prov_belief.UsageError, match=r"needs pgmpy.*Python 3\.14"):
        call(prov_belief.load(ROOT / "examples" / "hiker.ttl"))
