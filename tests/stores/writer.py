"""A process that writes numbered transactions to a store until it is killed.

Its argument is the directory. It forks a writer for each line of its input, which has the step at
which that writer kills itself, or 0. A step is the moment before or after a call that changes a
file. A writer prints its process id and each acknowledged transaction; then "exit CODE" follows.
"""

import itertools
import os
import signal
import sys
from contextlib import suppress

from prov_belief.stores import LiveStore, coordinator, directory, journal, oxigraph
from prov_belief.terms import make_iri, make_literal
from prov_belief.vocabulary import pb, prov

COUNTER, AGENT = make_iri("urn:counter"), make_iri("urn:agent")


def build_report(number):
    """Return a report with a qualified attribution through a blank node."""
    node, link, graph = make_iri(f"urn:r{number}"), f"_:q{number}", make_iri(f"urn:g{number % 2}")
    return [
        (node, pb("asserts"), make_iri(f"urn:c{number % 3}"), graph),
        (node, prov("qualifiedAttribution"), link, ""),
        (link, prov("agent"), AGENT if number % 2 else make_iri(f"urn:agent{number}"), ""),
    ]


def build_contents(number):
    """Return all quads that the store holds after ``number`` transactions."""
    quads = {quad for item in range(max(number - 4, 0), number) for quad in build_report(item + 1)}
    if number:
        quads.add((COUNTER, COUNTER, make_literal(str(number)), ""))
        quads.add((AGENT, pb("accuracy"), make_literal(f"0.{6 + number % 4}"), ""))
    return quads


def read_counter(store):
    actual = [int(o.strip('"')) for _, _, o, _ in store.match((COUNTER, None, None, None))]
    return max(actual, default=0)


def write_transaction(store, number):
    with suppress(KeyError), store.transaction():
        store.remove((None, pb("asserts"), None, None))
        store.get_belief(make_iri("urn:c0"))
        raise KeyError
    with store.transaction():
        for quad in build_contents(number - 1) - build_contents(number):
            store.remove(quad)
        if number % 2:
            store.get_belief(make_iri("urn:c0"))
        store.add(build_contents(number))
    os.write(1, b"%d\n" % number)
    if number % 3:
        store.get_belief(make_iri("urn:c0"))


def install_kill_points(last):
    steps = itertools.count(1)

    def step():
        if next(steps) == last:
            os.kill(os.getpid(), signal.SIGKILL)

    def add_kill_points(method):
        def call_with_kill_points(*args, **options):
            step()
            method(*args, **options)
            step()

        return call_with_kill_points

    def apply_in_halves(self, writes, apply=oxigraph.OxigraphBackend.apply):
        apply(self, dict(itertools.islice(writes.items(), len(writes) // 2)))
        step()
        apply(self, writes)

    oxigraph.OxigraphBackend.apply = apply_in_halves
    for owner, name in ((journal.Journal, "_append"), (directory.Directory, "_write_json")):
        setattr(owner, name, add_kill_points(getattr(owner, name)))


def write_until_killed(path, last_step):
    print(os.getpid(), flush=True)
    coordinator.MAX_JOURNAL_BYTES = 6_000
    install_kill_points(int(last_step))
    store = LiveStore.open(path, create=True)
    for number in itertools.count(read_counter(store) + 1):
        write_transaction(store, number)


def main(path):
    # The children inherit the modules that an assessment imports.
    store = LiveStore()
    store.add(build_contents(1))
    store.get_belief(make_iri("urn:c1"))
    for line in sys.stdin:
        if not (pid := os.fork()):
            write_until_killed(path, line)
        print("exit", os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
