"""Run prov-belief or its checks from a checkout, in a virtual environment created in .venv.

python3 run.py assess examples/hiker.ttl    prov-belief itself, with any arguments
python3 run.py test                         the tests; further arguments go to pytest
python3 run.py lint                         ruff, mypy and the layer check
"""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PYTHON_VERSION = (ROOT / ".python-version").read_text().strip()
MAX_NEWER_VERSIONS = 10
VENV_DIRECTORY = ROOT / ".venv"
BIN_DIRECTORY = VENV_DIRECTORY / ("Scripts" if os.name == "nt" else "bin")
LINTERS = (["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"])
# A restarted worker would repeat the test that exceeded the hard timeout.
XDIST_OPTIONS = ("--numprocesses=auto", "--dist=loadfile", "--max-worker-restart=0")


def find_interpreter() -> str:
    """Return the path of the Python that .python-version names, or else of a newer one."""
    major, minor = map(int, PYTHON_VERSION.split("."))
    for version in ((major, minor + offset) for offset in range(MAX_NEWER_VERSIONS + 1)):
        if sys.version_info[:2] == version:
            return sys.executable
        path = shutil.which("python{}.{}".format(*version))
        # A version manager's shim is on the path even if its Python is not selected.
        if path and not subprocess.run([path, "-V"], cwd=ROOT, capture_output=True).returncode:
            return path
    sys.exit(f"prov-belief needs Python {PYTHON_VERSION} or later. Run this script with one.")


def create_environment() -> None:
    """Create the virtual environment, replacing one that is incomplete or predates the pin."""
    stamp = VENV_DIRECTORY / f"python-{PYTHON_VERSION}"
    if not stamp.exists():
        if subprocess.call([find_interpreter(), "-m", "venv", "--clear", VENV_DIRECTORY], cwd=ROOT):
            sys.exit(f"Python could not create the environment {VENV_DIRECTORY}.")
        stamp.touch()


def install_project(extras: str) -> None:
    """Install the checkout with ``extras``, unless this pyproject.toml is already installed."""
    create_environment()
    requirements = (ROOT / "pyproject.toml").read_bytes() + extras.encode()
    stamp = VENV_DIRECTORY / f"installed-{hashlib.sha256(requirements).hexdigest()[:16]}"
    if stamp.exists():
        return
    print(f"Installing into {VENV_DIRECTORY}; this takes a minute or two, once.", file=sys.stderr)
    pip = [BIN_DIRECTORY / "python", "-m", "pip", "--disable-pip-version-check", "--quiet"]
    if subprocess.call([*pip, "install", "--editable", f"{ROOT}{extras}"], stdout=sys.stderr):
        sys.exit("The installation failed.")
    stamp.touch()


def run_program(program: str, *arguments: str, cwd: Path | None = None) -> int:
    """Run ``program`` from the virtual environment, and return its exit status."""
    path = os.pathsep.join([str(BIN_DIRECTORY), os.environ.get("PATH", "")])
    command = [BIN_DIRECTORY / program, *arguments]
    return subprocess.call(command, cwd=cwd, env=os.environ | {"PATH": path})


def main(arguments: list[str]) -> int:
    if arguments[:1] == ["test"]:
        install_project("[all,test,lint]")
        return run_program("pytest", *XDIST_OPTIONS, *arguments[1:], cwd=ROOT)
    if arguments == ["lint"]:
        install_project("[all,test,lint]")
        return max(run_program(*linter, cwd=ROOT) for linter in LINTERS)
    install_project("[all]")
    if os.name == "posix":  # After exec, the command receives signals directly.
        os.execv(BIN_DIRECTORY / "prov-belief", ["prov-belief", *arguments])
    return run_program("prov-belief", *arguments)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
