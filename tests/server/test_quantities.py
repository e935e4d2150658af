"""The estimate of a quantity follows each write to the server."""

import pytest

from tests.quantities.support import compute_summary, format_reports


def test_an_estimate_stays_current(flood):
    def query_summary():
        (row,) = flood.select_rows(
            "SELECT ?m ?l ?u { :q pb:median ?m ; pb:intervalLower ?l ; pb:intervalUpper ?u }"
        )
        return tuple(map(float, row))

    flood.update(f"INSERT DATA {{ {format_reports([17, 19, 24])} }}").raise_for_status()
    assert query_summary() == pytest.approx(compute_summary([17, 19, 24]))
    flood.update("INSERT DATA { :r2 pb:retracted true }").raise_for_status()
    assert query_summary() == pytest.approx(compute_summary([17, 19]))
    flood.update("DELETE WHERE { ?report pb:estimates ?estimate }").raise_for_status()
    assert not flood.ask(":q pb:median ?median")
