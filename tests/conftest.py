import os
import shutil
import signal
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from prov_belief.graph import jit


class PgmpySkipper:
    """An import hook that skips the test or module that looks for pgmpy."""

    def find_spec(self, name, path, target=None):
        if name == "pgmpy":
            pytest.skip("pgmpy has no release for this Python", allow_module_level=True)


def pytest_configure():
    if find_spec("pgmpy") is None:
        sys.meta_path.append(PgmpySkipper())
    # A shell starts a background job with SIGINT ignored, and child processes inherit that.
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared():
    """The directory of third-party public files, which are not in the repository."""
    directory = os.environ.get("PROV_BELIEF_SHARED")
    if not directory:
        pytest.skip("set PROV_BELIEF_SHARED to the directory that holds corpus/ and ground-truth/")
    return Path(directory)


# Playwright keeps an event loop running, so it must not outlast the module that uses it.
@pytest.fixture(scope="module")
def chromium():
    """A headless browser, which makes no requests of its own."""
    from playwright.sync_api import sync_playwright

    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if not executable:
        pytest.skip("install Chromium")
    disabled_features = ("gpu", "quic", "background-networking", "component-update", "sync")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=executable,
            args=[f"--disable-{feature}" for feature in disabled_features],
        )


@pytest.fixture(params=[False, True], ids=["interpreted", "compiled"])
def both_jit_modes(request):
    with jit.force_mode(compiled=request.param):
        yield


@pytest.fixture
def compiled_mode():
    with jit.force_mode(compiled=True):
        yield
