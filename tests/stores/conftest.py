import pytest
from rdflib.plugins.stores.memory import Memory

from prov_belief import ProvBeliefStore
from tests.stores.support import TURTLE


@pytest.fixture(params=["memory", "disk", "wrapped"])
def store(request, tmp_path):
    inner = Memory() if request.param == "wrapped" else None
    store = ProvBeliefStore(tmp_path / "store" if request.param == "disk" else None, store=inner)
    yield store
    store.close()


@pytest.fixture
def write_file(tmp_path, monkeypatch):
    """Change to a new directory, and return a function that writes a file in it."""
    monkeypatch.chdir(tmp_path)

    def write(text, name="data.ttl"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text((TURTLE if name.endswith((".ttl", ".trig")) else "") + text)
        return name

    return write
