import json
import multiprocessing
import os
import random
import shutil
import signal
import subprocess
import sys
import time

import pyoxigraph as ox
import pytest
from rdflib import Dataset, Graph
from rdflib.store import NO_STORE

from prov_belief import PB, StoreError, UsageError
from prov_belief.stores import LiveStore, results
from tests.stores import writer
from tests.stores.random_graphs import assert_same_results, assess_from_scratch
from tests.stores.support import EX, ONE_REPORT, TWO_REPORTS, get_belief


def open_graph(path, kind=Graph, create=False):
    graph = kind("ProvBelief")
    graph.open(str(path), create=create)
    return graph


@pytest.fixture
def path(tmp_path):
    graph = open_graph(tmp_path / "store", create=True)
    graph.bind("ex", EX)
    graph.add((EX.r, PB.asserts, EX.c)).close()
    return tmp_path / "store"


def check_after_kill(path, acknowledged):
    """Check a copy, so that the next writer has to recover too."""
    copy = shutil.copytree(path, path.with_name("copy"))
    with LiveStore.open(copy, create=True) as store:
        number = writer.read_counter(store)
        assert number in (acknowledged, acknowledged + 1)
        assert set(store.dump_quads(with_results=False)) == writer.build_contents(number)
        expected = assess_from_scratch(writer.build_contents(number)).build_triples()
        assert_same_results([quad[:3] for quad in store.dump_quads()], expected)
    shutil.rmtree(copy)
    return number


@pytest.fixture
def launcher(tmp_path):
    """A process that forks writers of the store ``tmp_path / "store"``."""
    command = [sys.executable, writer.__file__, tmp_path / "store"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **pipes, text=True) as process:
        yield process


def start_writer(launcher, last_step=0):
    """Return the process id of a new writer."""
    print(last_step, file=launcher.stdin, flush=True)
    return int(launcher.stdout.readline())


def wait_for_kill(launcher, acknowledged):
    """Return the writer's last transaction, or ``acknowledged`` if it prints no other."""
    while not (line := launcher.stdout.readline()).startswith("exit"):
        acknowledged = int(line)
    assert line == f"exit {-signal.SIGKILL}\n"
    return acknowledged


def test_kill_at_each_step_keeps_acknowledged_writes_and_no_partial_one(launcher, tmp_path):
    number = 0
    for step in range(1, 46):
        start_writer(launcher, step)
        number = check_after_kill(tmp_path / "store", wait_for_kill(launcher, number))
    assert number > 20


def test_store_is_locked_while_open_and_survives_a_kill_at_a_random_time(launcher, tmp_path):
    path, rng = tmp_path / "store", random.Random(0)
    for _ in range(4):
        pid = start_writer(launcher)
        try:
            first = int(launcher.stdout.readline())
            with pytest.raises(StoreError, match="in use"):
                LiveStore.open(path)
            time.sleep(rng.uniform(0, 0.1))
        finally:
            os.kill(pid, signal.SIGKILL)
        check_after_kill(path, wait_for_kill(launcher, first))


def test_truncated_journal_record_is_ignored_and_a_damaged_one_is_an_error(path):
    record = f"+\t<{EX.s}>\t<{PB.asserts}>\t<{EX.c}>\t"
    for journal, expected in ((record, ONE_REPORT), (record + "\n", TWO_REPORTS)):
        (path / "journal").write_text(journal)
        graph = open_graph(path)
        assert get_belief(graph) == expected
        graph.close()
    (path / "journal").write_text("+\tnonsense\n")
    with pytest.raises(StoreError, match="damaged in line 1"):
        open_graph(path)


def test_reopening_computes_nothing_and_keeps_the_default_graph_and_prefixes(path, monkeypatch):
    monkeypatch.delattr(results, "assess_quads")
    for kind in (Graph, Dataset):
        graph = open_graph(path, kind)
        assert (get_belief(graph), graph.qname(EX.c)) == (ONE_REPORT, "ex:c")
        assert (EX.r, PB.asserts, EX.c) in graph
        graph.close()


@pytest.mark.parametrize("change", [{"version": "0.0"}, {"results_version": 1}])
def test_results_of_another_version_are_computed_again(path, change):
    engine = ox.Store(path / "quads")
    old, new = f"?s <{PB.belief}> ?o", f"?s <{PB.belief}> 0.25"
    engine.update(f"DELETE {{ {old} }} INSERT {{ {new} }} WHERE {{ {old} }}")
    del engine
    state = json.loads((path / "state.json").read_text())
    (path / "state.json").write_text(json.dumps(state | change))
    with LiveStore.open(path) as store:
        assert store.get_belief(f"<{EX.c}>") == ONE_REPORT


def test_directory_that_is_not_a_store_is_never_modified(tmp_path):
    graph = Graph("ProvBelief")
    assert graph.open(str(tmp_path / "typo")) == NO_STORE
    with pytest.raises(StoreError, match="closed"):
        graph.add((EX.r, PB.asserts, EX.c))
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(StoreError, match="holds other files"):
        graph.open(str(tmp_path), create=True)
    with pytest.raises(StoreError, match="no store"):
        graph.destroy(str(tmp_path))
    assert [item.name for item in tmp_path.iterdir()] == ["thesis.txt"]


def test_open_never_drops_what_was_written_in_memory(path):
    graph = Graph("ProvBelief").add((EX.s, PB.asserts, EX.d))
    with pytest.raises(UsageError, match="before the first write"):
        graph.open(str(path))
    assert get_belief(graph, EX.d) == ONE_REPORT


def test_store_that_lost_its_quads_is_not_served_as_empty(path):
    shutil.rmtree(path / "quads")
    with pytest.raises(StoreError, match="damaged"):
        open_graph(path)


def test_destroy_deletes_the_directory(path):
    open_graph(path).destroy(str(path))
    assert not path.exists()


def test_graph_that_was_dropped_unclosed_does_not_keep_the_lock(path):
    open_graph(path).add((EX.s, PB.asserts, EX.c))
    graph = open_graph(path)
    assert get_belief(graph) == TWO_REPORTS
    graph.close()


def test_forked_child_is_refused_like_any_second_writer(path):
    graph = open_graph(path)

    def write():
        with pytest.raises(StoreError, match="forked"):
            graph.add((EX.s, PB.asserts, EX.c))
        graph.close()

    child = multiprocessing.get_context("fork").Process(target=write)
    child.start()
    child.join()
    assert (child.exitcode, get_belief(graph)) == (0, ONE_REPORT)
    graph.close()
