"""Run the ``console`` blocks of the docs, with the servers that they start."""

import doctest
import os
import re
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from tests.server.serving import wait_until
from tests.stores.remote.servers import find_free_port, is_listening

DOCUMENTED_PORT = re.compile(r"(?:(?<=localhost:)|(?<=127\.0\.0\.1:)|(?<=--port ))\d{4}\b")


class Console(ExitStack):
    """A shell whose exported variables and background jobs last until the context exits."""

    def __init__(self):
        super().__init__()
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        self._environment = os.environ | {"PATH": path}
        self._ports = {}

    def replace_ports(self, text):
        """Return ``text`` with a free port for each documented one."""
        return DOCUMENTED_PORT.sub(
            lambda match: self._ports.setdefault(match[0], str(find_free_port())), text
        )

    def run_block(self, text):
        for entry in re.split(r"^\$ ", text.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
            command, _, expected = entry.partition("\n")
            if command.endswith(" &"):
                self._start_job(command.removesuffix(" &"))
            elif export := re.match(r"export (\w+)=", command):
                output = self._run_command(f'{command}; printf %s "${export[1]}"').stdout
                self._environment[export[1]] = output
            else:
                self._check_output(command, expected)

    def _run_command(self, command):
        return subprocess.run(
            ["bash", "-c", command],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            env=self._environment,
        )

    def _check_output(self, command, expected):
        result = self._run_command(command)
        checker = doctest.OutputChecker()
        is_expected = (
            checker.check_output(expected, result.stdout, doctest.ELLIPSIS)
            if expected
            else result.returncode == 0
        )
        assert is_expected, f"$ {command}\n{result.stdout}"

    def _start_job(self, command):
        job = subprocess.Popen(["bash", "-c", command], env=self._environment, process_group=0)
        self.enter_context(job)
        self.callback(os.killpg, job.pid, signal.SIGKILL)
        for port in self._ports.values():
            if port in command:
                wait_until(lambda port=port: is_listening(int(port)))
