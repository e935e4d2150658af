"""Runaway work is really stopped, and no crash loses a write or leaves anything behind."""

import select
import signal
import subprocess
import sys

import pytest

from prov_belief.server.file_watcher import FileWatcher
from prov_belief.server.service import SCRATCH_DIRECTORY
from prov_belief.stores import LiveStore
from tests.server.serving import (
    BEARER,
    EX,
    EXAMPLES,
    FLOOD,
    PREFIXES,
    RUNAWAY,
    TOKEN,
    build_report,
    has_ended,
    start_server,
    wait_until,
)

RUNAWAY_UPDATE = f"""INSERT DATA {{ {build_report("cy")} }} ; DELETE WHERE {{ :ann ?p ?o }} ;
    INSERT {{ :a :b :c }} WHERE {{ {RUNAWAY} }}"""


def find_writer(server):
    def has_journal(child):
        return any(file.path.endswith("journal") for file in child.open_files())

    (writer_process,) = filter(has_journal, server.list_workers())
    return writer_process


def test_runaway_queries_block_nobody_and_stop_on_disconnect(flood):
    with flood.watch_workers() as wait_for_busy_workers:
        clients = [flood.send_without_waiting("query", RUNAWAY) for _ in range(2)]
        flood.update(f"INSERT DATA {{ {build_report('ann')} }}").raise_for_status()
        assert flood.get_belief() == pytest.approx(0.8)
        running = wait_for_busy_workers()
    assert not select.select(clients, [], [], 0)[0]
    for client in clients:
        client.close()
    wait_until(lambda: all(map(has_ended, running)))
    assert flood.get_belief() == pytest.approx(0.8)


def test_runaway_update_is_rolled_back_and_blocks_no_reader(flood):
    flood.update(f"INSERT DATA {{ {build_report('ann')} }}")
    before, writer_process = flood.get_triples(), find_writer(flood)
    with (
        flood.watch_workers() as wait_for_busy_workers,
        flood.send_without_waiting("update", RUNAWAY_UPDATE),
    ):
        wait_for_busy_workers()
        assert flood.get_triples() == before
    wait_until(lambda: has_ended(writer_process))
    flood.update("").raise_for_status()
    assert flood.get_triples() == before


def test_killed_children_are_replaced(flood):
    flood.update(f"INSERT DATA {{ {build_report('ann')} }}")
    for child in flood.list_workers():
        child.kill()
        wait_until(lambda: not child.is_running())  # noqa: B023
    flood.http.get("health").raise_for_status()
    assert flood.get_belief() == pytest.approx(0.8)
    flood.update(f"INSERT DATA {{ {build_report('bob')} }}").raise_for_status()
    assert flood.get_belief() == pytest.approx(16 / 17)


def test_jobs_time_out_and_writes_persist_after_shutdown(tmp_path):
    (token := tmp_path / "token").write_text(f"{TOKEN}\n")
    store, options = tmp_path / "store", ["--writable", "--private", "--token-file", token]
    with start_server(
        "--store", store, "--timeout", 3, *options, PROV_BELIEF_SERVER_TOKEN=""
    ) as server:
        for path in ("", "sparql", "sparql?query=ASK{}", "explain?claim=Flood"):
            assert server.http.get(path).status_code == 401
        assert server.http.get("health").status_code == 200
        server.http.headers.update(BEARER)
        server.update(f"INSERT DATA {{ {FLOOD} {build_report('ann')} }}").raise_for_status()

        children = server.list_workers()
        with server.send_without_waiting("update", RUNAWAY_UPDATE) as writer:
            response = server.query(RUNAWAY)
            assert writer.recv(12) == b"HTTP/1.1 503"
        assert (response.status_code, "3 s, which --timeout" in response.text) == (503, True)
        wait_until(lambda: sum(map(has_ended, children)) == 2)

        command = [sys.executable, "-m", "prov_belief", "serve", "--port", "0", "--store", store]
        second = subprocess.run(command, capture_output=True, text=True)
        assert (second.returncode, "in use" in second.stderr) == (1, True)
        assert server.get_belief() == pytest.approx(0.8)

        children = server.list_workers()
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait() == 0
    assert all(map(has_ended, children))
    assert not (store / SCRATCH_DIRECTORY).exists()
    with LiveStore.open(store) as live:
        assert live.get_belief(f"<{EX}flood>") == pytest.approx(0.8)


def test_a_killed_server_leaves_no_process_and_no_copy_of_the_files(tmp_path):
    with start_server(
        EXAMPLES / "hiker.ttl", "--writable", "--scratch", TMPDIR=str(tmp_path)
    ) as server:
        children = server.list_workers()
        with (
            server.watch_workers() as wait_for_busy_workers,
            server.send_without_waiting("query", RUNAWAY),
            server.send_without_waiting("update", f"INSERT {{ :a :b :c }} WHERE {{ {RUNAWAY} }}"),
        ):
            wait_for_busy_workers(2)
            assert any(tmp_path.iterdir())
            server.process.kill()
    wait_until(lambda: all(map(has_ended, children)))
    assert not any(tmp_path.iterdir())


def test_changed_files_are_reloaded(tmp_path):
    data, ratings = tmp_path / "flood.trig", tmp_path / "ratings.csv"
    data.write_text(f"{PREFIXES} {FLOOD} :g {{ {build_report('ann')} }}")
    ratings.write_text("node,trust\n:bob,1\n")
    with start_server(data, ratings) as server:
        assert server.get_belief() == 0.8
        data.write_text(f"{PREFIXES} {FLOOD} :bobSays pb:asserts")
        refusal = server.query("ASK {}")
        assert (refusal.status_code, "flood.trig" in refusal.text) == (503, True)
        data.write_text(f"{PREFIXES} {FLOOD} {build_report('bob')} {build_report('cy')}")
        assert server.get_belief() == pytest.approx(16 / 17)
        assert not server.ask("GRAPH ?g {}")
        ratings.write_text("node,trust\n:bob,0\n")
        assert server.get_belief() == 0.8


def test_misspelt_rating_is_shown_and_the_rest_is_answered(tmp_path):
    data, ratings = tmp_path / "flood.ttl", tmp_path / "ratings.csv"
    data.write_text(f'{PREFIXES} {FLOOD} {build_report("ann")} :bob rdfs:label "Robert" .')
    ratings.write_text("node,trust\nRobret,1\n")
    with start_server(data, ratings) as server:
        for name, is_misspelt in (("Robret", True), ("Robert", False), ("Roberrt", True)):
            if name != "Robret":
                ratings.write_text(f"node,trust\n{name},1\n")
            assert server.get_belief() == 0.8
            assert server.http.get("explain?claim=Flood").json()["belief"] == 0.8
            assert server.ask(f'?a pb:problem ?p FILTER CONTAINS(?p, "{name}")') == is_misspelt
            page = server.http.get("").raise_for_status().text
            assert ("1 problem in the data" in page) == is_misspelt
            assert tmp_path.name not in page


def test_acknowledged_writes_survive_a_killed_server(tmp_path):
    with start_server("--store", tmp_path / "store", "--writable") as server:
        server.post_document(PREFIXES + FLOOD).raise_for_status()
        server.update(f"INSERT DATA {{ {build_report('ann')} }}").raise_for_status()
        processes = [server.process, *server.list_workers()]
        for process in processes:
            process.kill()
    wait_until(lambda: all(map(has_ended, processes[1:])))
    with LiveStore.open(tmp_path / "store") as store:
        assert store.get_belief(f"<{EX}flood>") == 0.8


def test_change_inside_a_crate_directory_is_detected(tmp_path):
    (descriptor := tmp_path / "ro-crate-metadata.json").write_text("{}")
    watcher = FileWatcher([str(tmp_path)], None)
    assert watcher.compute_signature() == watcher.last_signature
    descriptor.write_text('{"@graph": []}')
    assert watcher.compute_signature() != watcher.last_signature
