"""Assessment on a real Dask cluster of two worker processes."""

import os
import random
import signal
import sys
from contextlib import contextmanager
from pathlib import Path

import dask
import pytest
from distributed import Client, LocalCluster, WorkerPlugin

from prov_belief import DataError, ProvBeliefError, UsageError, assess_cluster
from prov_belief.formats import read
from prov_belief.stores.cluster.dask_runner import DaskRunner
from prov_belief.stores.cluster.execution import ScratchDirectory, make_collection
from tests.cli.running import run_cli
from tests.stores.cluster.support import (
    assert_same_files,
    assert_same_results,
    assess_locally,
    scatter_triples,
    skolemize,
)
from tests.stores.gates import PIPELINES, assert_gates_equal_local_ones
from tests.stores.remote.servers import find_free_port

CASES = Path(__file__).parents[2] / "cases"
INVALID_CASE = "impossible-evidence"


@contextmanager
def start_cluster(directory):
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0", "allowed_failures": 1}
    with (
        dask.config.set({"temporary-directory": str(directory)}),
        LocalCluster(n_workers=2, silence_logs=50, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with start_cluster(tmp_path_factory.mktemp("dask")) as client:
        yield client


def scatter_cases(cases, directory):
    """Give each case its own namespace, and scatter all triples across files."""
    triples = [
        tuple(term.replace("example.org/", f"example.org/{case.stem}.") for term in quad[:3])
        for case in cases
        for quad in read([case])
    ]
    return scatter_triples(skolemize(triples), directory, random.Random(0), files=6)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    cases = [case for case in sorted(CASES.glob("*.ttl")) if case.stem != INVALID_CASE]
    # Defaults that one case sets would clash with those of another.
    cases = [c for c in cases if not any(s in c.read_text() for s in ("pb:Source", "pb:Process"))]
    return scatter_cases(cases, tmp_path_factory.mktemp("cases"))


def test_results_equal_the_local_ones(client, files, tmp_path):
    result = assess_cluster(
        client, *files, output=tmp_path / "out", collect=True, partition_size=200
    )
    assert len(result.partition_sizes) > 2
    assert len(result.claims) > 50
    assert_same_results(result, assess_locally(files))


class WorkerKillerPlugin(WorkerPlugin):
    """Kills the first worker that has just finished a task of each stage, with others to come."""

    def __init__(self, markers):
        self.markers = markers

    def transition(self, key, start, finish, **_):
        if finish == "memory" and start == "executing" and isinstance(key, tuple):
            try:
                (self.markers / key[0].partition("-")[0]).touch(exist_ok=False)
            except FileExistsError:
                return
            os.kill(os.getpid(), signal.SIGKILL)


def test_killed_worker_does_not_change_results(files, tmp_path):
    (markers := tmp_path / "killed").mkdir()
    # A worker may still be dying when the call returns, so no other test shares this cluster.
    with start_cluster(tmp_path / "dask") as client:
        client.register_plugin(WorkerKillerPlugin(markers))
        result = assess_cluster(client, *files, output=tmp_path / "out", partition_size=200)
    assert {item.name for item in markers.iterdir()} == {"reading", "splitting", "assessing"}
    assert_same_files(result.files, assess_locally(files))
    with pytest.raises(UsageError, match="collect=True"):
        result.belief("dengue")


@pytest.mark.parametrize("options", [(), ("--format", "csv")])
def test_the_command_prints_what_it_does_on_one_machine(client, files, options, monkeypatch):
    monkeypatch.chdir(files[0].parent)
    cluster = "--scheduler", client.scheduler.address, "--partition-size", 400
    required = "--require", "base-rate.c > 1"
    result = run_cli("assess", ".", *cluster, *options, *required, "--notes", "none", status=3)
    assert (
        result.output
        == run_cli("assess", *files, *options, *required, "--notes", "none", status=3).output
    )


def test_invalid_data_suppresses_only_dependent_results(client, tmp_path):
    files = scatter_cases([CASES / f"{INVALID_CASE}.ttl", CASES / "base-rate.ttl"], tmp_path / "in")
    expected, address = assess_locally(files), client.scheduler.address
    options = "--scheduler", address, "-o", tmp_path / "out", "--notes", "none"
    output = run_cli("assess", *files, *options, status=1)
    assert (output.stdout, output.stderr) == ("", f"error: {expected.problems[0]}\n")
    assert_same_files((tmp_path / "out").iterdir(), expected)
    with pytest.raises(DataError):
        assess_cluster(address, *files)


def test_worker_without_access_to_the_scratch_directory_is_an_error(client, tmp_path):
    client.wait_for_workers(2)
    with pytest.raises(UsageError, match=r"tcp://127\.0\.0\.1:\d+ does not see"):
        DaskRunner(client, None, ScratchDirectory(tmp_path / "elsewhere"))


def test_invalid_arguments_are_usage_errors(files, monkeypatch):
    unused_address = f"tcp://127.0.0.1:{find_free_port()}"
    with dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        output = run_cli("assess", files[0], "--scheduler", unused_address, status=1).stderr
    assert "cannot reach a Dask scheduler" in output
    for options, message in (
        (("--scheduler", ""), "an address such as"),
        (("--scheduler", "tcp://127.0.0.1:port"), "an address such as"),
        (("--scheduler", unused_address, "-o", "out.ttl"), "is a directory"),
        (("--scheduler", unused_address, "--graph", "urn:g"), "no output"),
        (("--scheduler", unused_address, "--store", "store"), "not a --store"),
        (("--partition-size", 9), "needs --scheduler"),
    ):
        assert message in run_cli("assess", files[0], *options, status=2).stderr
    with pytest.raises(UsageError, match="Dask Client"):
        assess_cluster(files[0], files[1])
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(UsageError, match=r"prov-belief\[cluster\]"):
        assess_cluster(unused_address, *files)


def test_integrity_gates_equal_the_local_ones(client, tmp_path, monkeypatch):
    (path := tmp_path / "pipelines.ttl").write_text(PIPELINES)
    result = assess_cluster(client, path, partition_size=5)
    assert_same_results(result, assess_locally([path]))
    assert (result.fault_probability("loader"), result.integrity("staff")) == (1, 0.8)
    cluster = "--scheduler", client.scheduler.address, "--partition-size", 5
    assert run_cli("assess", path, *cluster).stdout == run_cli("assess", path).stdout
    # The client applies the gates, so their tasks need not be scheduled again for each one.
    monkeypatch.setattr(DaskRunner, "__call__", lambda self, stage, tasks: list(tasks))
    assert_gates_equal_local_ones(path, path, *cluster)


# This is last, since the workers that replace the killed ones must import the package again.
def test_a_task_that_kills_every_worker_is_an_error(client, tmp_path):
    workers = DaskRunner(client, None, ScratchDirectory(tmp_path))
    with pytest.raises(ProvBeliefError, match=r"While assessing.*lack of memory"):
        workers("assessing", make_collection([1]).map(os._exit))
