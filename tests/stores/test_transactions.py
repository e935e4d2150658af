"""Transactions, threads and watches."""

import asyncio
import runpy
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from threading import Event

import pytest
from rdflib import PROV, Dataset, Graph, Literal
from rdflib.plugins.stores.auditable import AuditableStore
from rdflib.plugins.stores.memory import Memory

from prov_belief import PB, Crossing, ProvBeliefStore, UsageError
from prov_belief.resources import EXAMPLES
from tests.stores.support import EX, ONE_REPORT, TURTLE, TWO_REPORTS, get_belief


def test_block_sees_its_own_writes_and_a_failure_undoes_them(store):
    dataset = Dataset(store).add((EX.r, PB.asserts, EX.c))
    with suppress(ZeroDivisionError), store.transaction():
        dataset.add((EX.s, PB.asserts, EX.c, EX.g))
        with suppress(KeyError), store.transaction():
            dataset.remove((EX.r, None, None))
            assert get_belief(dataset) == ONE_REPORT
            raise KeyError
        assert get_belief(dataset) == TWO_REPORTS
        raise ZeroDivisionError
    assert get_belief(dataset) == ONE_REPORT
    assert [graph.identifier for graph in dataset.graphs()] == [dataset.default_graph.identifier]


def test_rollback_undoes_the_block_so_far(store):
    graph = Graph(store)
    with store.transaction():
        graph.add((EX.r, PB.denies, EX.c))
        graph.rollback()
        graph.add((EX.s, PB.asserts, EX.c))
    assert get_belief(graph) == ONE_REPORT


def test_another_thread_reads_the_old_state_while_a_block_is_open(store):
    graph = Graph(store).add((EX.r, PB.asserts, EX.c))
    with ThreadPoolExecutor(1) as pool:
        with store.transaction():
            graph.set((EX.s, PB.asserts, EX.c))
            assert pool.submit(get_belief, graph).result(10) == ONE_REPORT
        assert pool.submit(get_belief, graph).result(10) == TWO_REPORTS


def test_readers_never_see_half_a_transaction(store):
    """A copy changes the belief only if it is seen without its derivation."""
    graph, done = Graph(store).add((EX.r, PB.asserts, EX.c)), Event()
    query = f"SELECT ?p {{ <{EX.c}> <{PB.belief}> ?p }}"

    def read(read_belief):
        observed = {read_belief()}
        while not done.wait(0.001):
            observed.add(read_belief())
        return observed

    with ThreadPoolExecutor(2) as pool:
        read_functions = (
            lambda: get_belief(graph),
            lambda: float(next(iter(graph.query(query)))[0]),
        )
        readers = [pool.submit(read, read_belief) for read_belief in read_functions]
        try:
            for n in range(30):
                with store.transaction():
                    graph.add((EX[f"echo{n}"], PB.asserts, EX.c))
                    if n % 2:
                        assert get_belief(graph) == TWO_REPORTS
                    graph.add((EX[f"echo{n}"], PROV.wasDerivedFrom, EX.r))
                done.wait(0.002)
        finally:
            done.set()
        assert [reader.result() for reader in readers] == [{ONE_REPORT}] * 2


def test_watch_calls_back_on_each_crossing_and_on_nothing_else(store):
    graph, observed = Graph(store), []
    cancel = store.watch(EX.c, 0.95, observed.append)
    graph.add((EX.r, PB.asserts, EX.c))
    with suppress(KeyError), store.transaction():
        graph.add((EX.x, PB.asserts, EX.c))
        assert get_belief(graph) == TWO_REPORTS
        raise KeyError
    assert observed == []
    graph.add((EX.s, PB.asserts, EX.c))
    assert observed == [Crossing(EX.c, 0.95, ONE_REPORT, TWO_REPORTS, is_above=True)]
    graph.add((EX.t, PB.asserts, EX.c))
    graph.add((EX.c, PB.prior, Literal("high")))
    assert [(item.is_above, item.belief) for item in observed[1:]] == [(False, None)]
    cancel()
    graph.remove((EX.c, PB.prior, None))
    assert len(observed) == 2


def test_callback_may_write_and_one_that_raises_loses_nothing(store):
    graph = Graph(store)
    store.watch(EX.c, 0.9, lambda _: 1 / 0)
    store.watch(str(EX.c), 0.9, lambda _: graph.add((EX.alert, EX.on, EX.c)))
    with pytest.raises(ZeroDivisionError):
        graph.add((EX.r, PB.asserts, EX.c))
    assert set(graph.subjects(None, EX.c)) == {EX.r, EX.alert}
    for threshold in (90, "0.9"):
        with pytest.raises(UsageError, match="must be a probability"):
            store.watch(EX.c, threshold, print)
    with pytest.raises(UsageError, match="plain function"):
        store.watch(EX.c, 0.9, asyncio.sleep)


def test_surveillance_example_raises_and_withdraws_its_alert(capsys):
    runpy.run_path(str(EXAMPLES / "surveillance_feed.py"))
    clinic = 0.02 / 0.98 * 0.85 / 0.05
    alone, confirmed = (f"{odds / (1 + odds):.4f}" for odds in (clinic, clinic * 0.95 / 0.01))
    ends = [line.split()[-1] for line in capsys.readouterr().out.splitlines()]
    assert ends == ["0.0200", alone, alone, "likely", confirmed, "withdrawn", alone]


def test_watch_callback_runs_once_per_compound_write(store):
    graph, received = Graph(store), []
    graph.parse(data=TURTLE + ":r pb:asserts :c ; pb:accuracy 0.6 .")
    store.watch(EX.c, 0.8, lambda crossing: received.append(crossing.belief))
    # Unrated, the report would give 0.9; and the copy would count but for its derivation.
    graph.set((EX.r, PB.accuracy, Literal(0.7)))
    echo = TURTLE + ":echo pb:asserts :c ; prov:wasDerivedFrom :r ."
    graph.parse(data=echo)
    graph -= [(EX.echo, PROV.wasDerivedFrom, EX.r), (EX.echo, PB.asserts, EX.c)]
    assert received == []
    graph.set((EX.r, PB.accuracy, Literal(0.85)))
    assert received == [0.85]
    graph.parse(data=TURTLE + ":s pb:denies :c ; pb:accuracy 0.85 .")
    assert received == [0.85, 0.5]


def test_watch_set_before_open_stays_active(tmp_path):
    graph, received = Graph("ProvBelief"), []
    cancel = graph.store.watch(EX.c, 0.8, lambda crossing: received.append(crossing.belief))
    graph.open(str(tmp_path), create=True)
    graph.add((EX.r, PB.asserts, EX.c))
    cancel()
    graph.remove((EX.r, None, None)).close()
    assert received == [ONE_REPORT]


def test_write_rejected_by_the_wrapped_store_is_rolled_back():
    class RejectingStore(Memory):
        def add(self, triple, context, quoted=False):
            if triple[0] == EX.refused:
                raise PermissionError
            super().add(triple, context, quoted)

    graph = Graph(ProvBeliefStore(store=RejectingStore())).add((EX.r, PB.asserts, EX.c))
    batch = [(item, PB.asserts, EX.c) for item in (EX.r, EX.s, EX.refused)]
    # Before the first read a batch takes another code path than after it.
    for block in (nullcontext, nullcontext, graph.store.transaction):
        with pytest.raises(PermissionError), block():
            graph += batch
        assert get_belief(graph) == ONE_REPORT
    assert get_belief(graph.add((EX.s, PB.asserts, EX.c))) == TWO_REPORTS


@pytest.mark.parametrize("kind", [Graph, Dataset])
def test_set_is_one_write(store, kind):
    observed = []

    class ObservedGraph(kind):
        def add(self, triple):
            """Runs between the halves of ``set``."""
            observed.append(get_belief(self))
            return super().add(triple)

    graph = ObservedGraph(store)
    kind(store).parse(data=TURTLE + ":r pb:asserts :c ; pb:accuracy 0.6 .")
    graph.set((EX.r, PB.accuracy, Literal(0.7)))
    with pytest.raises(UsageError):
        graph.set((EX.r, PB.accuracy, 0.8))
    assert observed == [get_belief(graph)] == [0.7]


def test_rollback_reaches_a_wrapped_store_that_has_transactions():
    graph, received = Graph(ProvBeliefStore(store=Graph(AuditableStore(Memory())))), []
    graph.add((EX.r, PB.asserts, EX.c)).commit()
    graph.store.watch(EX.c, 0.95, lambda crossing: received.append(crossing.belief))
    graph.add((EX.s, PB.asserts, EX.c)).rollback()
    assert received == [TWO_REPORTS, ONE_REPORT]
    assert (set(graph.subjects(PB.asserts)), get_belief(graph)) == ({EX.r}, ONE_REPORT)
