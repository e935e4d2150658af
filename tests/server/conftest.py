import select
import socket

import pytest

from tests.server.serving import EXAMPLES, FLOOD, PREFIXES, start_server

_EXTRAS = """
:one { :shared :in :both . :only :in :one } :two { :shared :in :both }
:odd :says "<img src=x onerror=alert(1)>" ; :formula "=1+1" ; :bell "\\u0007" ; :place "Zürich" .
"""


@pytest.fixture(scope="session")
def hiker(tmp_path_factory):
    """A read-only server over files."""
    extras = tmp_path_factory.mktemp("hiker") / "extras.trig"
    extras.write_text(PREFIXES + _EXTRAS, encoding="utf-8")
    options = "--max-body", 1, "--max-result", 1, "--allow-origin", "https://friend.example"
    with start_server(EXAMPLES / "hiker.ttl", extras, *options) as server:
        yield server


@pytest.fixture(scope="session")
def writable(tmp_path_factory):
    store = tmp_path_factory.mktemp("writable") / "store"
    with start_server(
        "--store", store, "--writable", "--timeout", 300, "--max-memory", 150
    ) as server:
        yield server


@pytest.fixture
def flood(writable):
    """A server that takes writes, with one claim and no report."""
    writable.update(f"DROP ALL ; INSERT DATA {{ {FLOOD} }}").raise_for_status()
    return writable


@pytest.fixture
def unused_listener():
    """The URL of a listener of our own, to which nothing may connect."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
        assert not select.select([listener], [], [], 0)[0]
