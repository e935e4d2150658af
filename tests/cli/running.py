"""Run the command line from tests."""

import subprocess
import sys

from click.testing import CliRunner

from prov_belief.cli.app import app

PROGRAM = [sys.executable, "-m", "prov_belief"]
TURTLE_PREFIXES = """
@prefix : <http://example.org/> .
@prefix pb: <https://w3id.org/prov-belief#> .
@prefix prov: <http://www.w3.org/ns/prov#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
"""


def run_cli(*arguments, status=0, input=None):
    """Run in this process and check the exit status. The result has ``stdout`` and ``stderr``."""
    result = CliRunner().invoke(app, list(map(str, arguments)), input, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def run_process(*arguments, **options):
    return subprocess.run([*PROGRAM, *map(str, arguments)], capture_output=True, **options)
