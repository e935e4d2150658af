import pytest

from tests.stores.remote import servers


@pytest.fixture(scope="session")
def _oxigraph():
    with servers.run_oxigraph() as server:
        yield server


@pytest.fixture(scope="session")
def _virtuoso(tmp_path_factory):
    with servers.run_virtuoso(tmp_path_factory.mktemp("virtuoso")) as server:
        yield server


@pytest.fixture(autouse=True)
def _shorten_backoff_and_clear_credentials(monkeypatch):
    monkeypatch.setattr("prov_belief.stores.remote.protocol._INITIAL_BACKOFF_SECONDS", 0.001)
    for key in ("USER", "PASSWORD", "TOKEN"):
        monkeypatch.delenv(f"PROV_BELIEF_ENDPOINT_{key}", raising=False)


@pytest.fixture
def oxigraph(_oxigraph):
    _oxigraph.clear()
    return _oxigraph


@pytest.fixture
def virtuoso(_virtuoso, _shorten_backoff_and_clear_credentials, monkeypatch):
    monkeypatch.setenv("PROV_BELIEF_ENDPOINT_USER", servers.USER)
    monkeypatch.setenv("PROV_BELIEF_ENDPOINT_PASSWORD", servers.PASSWORD)
    _virtuoso.clear()
    return _virtuoso


@pytest.fixture(params=["oxigraph", "virtuoso"])
def server(request):
    """Each real store, empty."""
    return request.getfixturevalue(request.param)
