"""Behaviour that needs a separate process: signals, pipes, locale and imports."""

import os
import pty
import signal
import subprocess
import sys

import pytest

from prov_belief import __version__
from prov_belief.cli.app import COMMANDS
from prov_belief.resources import EXAMPLES
from tests.cli.running import PROGRAM, run_cli, run_process

HIKER = EXAMPLES / "hiker.ttl"


def interrupt_on_terminal(arguments, expected_text):
    """Send SIGINT once the terminal shows ``expected_text``. Return the status and output."""
    controller, terminal = pty.openpty()
    command = [*PROGRAM, *arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=terminal) as process:
        os.close(terminal)
        output = b""
        while expected_text not in output:
            output += os.read(controller, 1000)
        process.send_signal(signal.SIGINT)
        while not output.endswith(b"\n"):
            output += os.read(controller, 1000)
        status = process.wait(30)
    os.close(controller)
    return status, output


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_has_help_with_an_example(name):
    assert f"\n  {name} " in run_cli("--help").stdout
    assert f"prov-belief {name} " in run_cli(name, "-h").stdout


def test_version_option_prints_the_version():
    assert run_process("--version", text=True).stdout == f"prov-belief {__version__}\n"


def test_small_input_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", *PROGRAM[1:], "assess", HIKER]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.split()[-1] for line in log.splitlines()}
    assert "numpy" in imported
    assert not imported & {"lxml", "numba", "openpyxl", "pandas", "pgmpy", "prov", "rdflib"}


def test_progress_shows_and_ctrl_c_leaves_no_file(tmp_path):
    status, output = interrupt_on_terminal(["assess", "-", "-o", tmp_path / "o.ttl"], b"reading")
    assert status == 130
    assert output.endswith(b" \rInterrupted.\r\n")
    assert not list(tmp_path.iterdir())


def test_ctrl_c_stops_a_runaway_query():
    product = " ".join(f"?s{n} ?p{n} ?o{n} ." for n in range(8))
    query = f"SELECT (COUNT(*) AS ?n) {{ {product} }}"
    assert interrupt_on_terminal(["query", HIKER, "-q", query], b"querying")[0] == 130


def test_closed_pipe_exits_0_without_a_message():
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([*PROGRAM, "assess", HIKER], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (0, b"")


def test_non_utf8_locale_loses_no_data(turtle):
    data = turtle(':c rdfs:label "登革热" ; pb:prior 0.5 .')
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert rb"\u767b" in run_process("assess", data, env=environment).stdout
    assert (
        "登革热" in run_process("assess", data, "--format", "csv", env=environment).stdout.decode()
    )
