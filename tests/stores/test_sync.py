"""When writes reach the device, and recovery from a full disk."""

import os
import resource
import signal
from contextlib import contextmanager
from threading import Event

import pytest
from rdflib import Graph, Literal

from prov_belief import PB, ProvBeliefStore, StoreError
from prov_belief.stores import LiveStore
from tests.cli.running import run_cli
from tests.stores.support import EX, ONE_REPORT, TURTLE, TWO_REPORTS, get_belief


class SyncLog:
    """Records the size of each file when ``os.fsync`` was last called on it."""

    def __init__(self):
        self.size_by_inode, self.event, self._fsync = {}, Event(), os.fsync

    def __call__(self, descriptor):
        self._fsync(descriptor)
        status = os.fstat(descriptor)
        self.size_by_inode[status.st_ino] = status.st_size
        self.event.set()

    def is_synced(self, path):
        status = path.stat()
        return self.size_by_inode.get(status.st_ino) == status.st_size


@pytest.fixture
def sync_log(monkeypatch):
    log = SyncLog()
    monkeypatch.setattr(os, "fsync", log)
    return log


@pytest.fixture
def graph(tmp_path):
    graph = Graph(ProvBeliefStore(tmp_path / "store"))
    yield graph.add((EX.r, PB.asserts, EX.c))
    graph.close()


@contextmanager
def limit_file_size(byte_count):
    """Make writes past ``byte_count`` in any file fail, as on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def test_transaction_commit_parse_and_update_sync_before_returning(graph, sync_log, tmp_path):
    journal = tmp_path / "store" / "journal"
    with graph.store.transaction():
        graph.add((EX.s, PB.asserts, EX.c))
    assert sync_log.is_synced(journal)
    graph.add((EX.t, PB.asserts, EX.c)).commit()
    assert sync_log.is_synced(journal)
    graph.parse(data=TURTLE + ":u pb:asserts :c .")
    assert sync_log.is_synced(journal)
    graph.update(f"INSERT DATA {{ <{EX.v}> pb:asserts <{EX.c}> }}")
    assert sync_log.is_synced(journal)


def test_bare_add_is_synced_without_any_further_call(graph, sync_log, tmp_path):
    graph.commit()
    sync_log.event.clear()
    graph.add((EX.s, PB.asserts, EX.c))
    assert sync_log.event.wait(30)
    assert sync_log.is_synced(tmp_path / "store" / "journal")


def test_load_syncs_its_files_and_directories(write_file, sync_log, tmp_path):
    run_cli("load", write_file("source,claim,value\nAnn,fire,yes\n", "a.csv"), "--store", "new/s")
    store = tmp_path / "new" / "s"
    for path in (store / "store.json", store / "state.json", *(store / "files").iterdir()):
        assert sync_log.is_synced(path), path
    for directory in (tmp_path, store.parent, store, store / "files"):
        assert directory.stat().st_ino in sync_log.size_by_inode, directory


def test_write_that_does_not_fit_in_the_journal_is_rejected_whole(graph, tmp_path):
    with (
        limit_file_size((tmp_path / "store" / "journal").stat().st_size + 10),
        pytest.raises(StoreError, match="cannot write"),
    ):
        graph.add((EX.s, PB.denies, EX.c))
    assert get_belief(graph) == ONE_REPORT
    assert get_belief(graph.add((EX.s, PB.asserts, EX.c))) == TWO_REPORTS


@pytest.mark.parametrize("is_in_transaction", [False, True])
def test_store_recovers_once_the_engine_can_write_again(graph, tmp_path, is_in_transaction):
    graph += [(EX.padding, EX.p, Literal(number)) for number in range(200)]
    assert get_belief(graph) == ONE_REPORT
    graph.add((EX.s, PB.asserts, EX.c))

    def write_and_read():
        if is_in_transaction:
            with graph.store.transaction():
                get_belief(graph.add((EX.t, PB.denies, EX.c)))
        get_belief(graph)

    # The journal has room, but Oxigraph's own log is longer.
    with (
        limit_file_size((tmp_path / "store" / "journal").stat().st_size + 1_000),
        pytest.raises(StoreError, match="cannot be written") as failure,
    ):
        write_and_read()
    assert get_belief(graph) == TWO_REPORTS, failure
    graph.add((EX.u, PB.asserts, EX.d)).close()
    with LiveStore.open(tmp_path / "store") as store:
        assert (store.get_belief(f"<{EX.c}>"), store.get_belief(f"<{EX.d}>")) == (
            TWO_REPORTS,
            ONE_REPORT,
        )
