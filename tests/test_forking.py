"""A forked run gives the same results as a single process."""

import os

import pytest

from benchmarks.workload import write_turtle
from prov_belief import ProvBeliefError, ReadError, forking
from prov_belief.assessment import assess_quads, mark_result_rows
from prov_belief.formats import read, serialize_in_background, write

# Other tests leave threads behind, which the forked work does not touch.
pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")

EXTRA_STATEMENTS = """ex:a prov:wasDerivedFrom ex:b . ex:b prov:wasDerivedFrom ex:a, ex:s .
    ex:fused prov:wasDerivedFrom ex:a, ex:s ; pb:row [ pb:probability 0.5 ] .
    ex:s pb:credibility 0.123 ."""


def force_forking(monkeypatch):
    monkeypatch.setattr(forking, "should_fork", lambda size, min_size: True)


@pytest.mark.parametrize("is_early", [False, True])
@pytest.mark.parametrize("name", ["out.ttl", "out.trig.gz"])
def test_results_notes_and_output_are_the_same(name, is_early, tmp_path, monkeypatch):
    source = tmp_path / "in.ttl"
    write_turtle(source, claims=30)
    source.write_text(source.read_text() + EXTRA_STATEMENTS)

    def run_assessment():
        quads = read([source])
        with serialize_in_background(quads, tmp_path / name, mark_result_rows(quads)) as ahead:
            result = assess_quads(quads)
            write(quads, tmp_path / name, result.build_change(), ahead=ahead if is_early else None)
        written = [quad for quad in read([tmp_path / name]) if quad[0].startswith("<http")]
        return quads.prefixes, result.notes, {quad for quad in written if "_:" not in quad[2]}

    expected = run_assessment()
    force_forking(monkeypatch)
    assert run_assessment() == expected
    assert {note.kind for note in expected[1]} >= {"cycle", "expert-table"}


def test_a_syntax_error_keeps_its_line(tmp_path, monkeypatch):
    force_forking(monkeypatch)
    (tmp_path / "bad.ttl").write_text("<urn:a> <urn:b> <urn:c> .\n<urn:a> <urn:b> ; .")
    with pytest.raises(ReadError, match=r"bad\.ttl\D+2"):
        read([tmp_path / "bad.ttl"])


def test_worker_death_raises_instead_of_truncating_the_results():
    def yield_then_exit():
        yield 1
        os._exit(1)

    with (
        forking.fork_worker(yield_then_exit) as items,
        pytest.raises(ProvBeliefError, match="died"),
    ):
        list(items)


def test_a_library_call_never_forks():
    assert not forking.should_fork(10**9, 1)
