"""Quantities are read from real servers, and their estimates are written back."""

import pytest

from prov_belief import assess_endpoint
from tests.model.support import HEADER
from tests.quantities.support import compute_summary, format_reports

VALUES = [17, 19.25, "rdf:value 2.4e1", "pb:minValue 15 ; pb:maxExclusive 20"]
SUMMARY = """SELECT (STR(?m) AS ?median) (STR(?l) AS ?lower) (STR(?u) AS ?upper) {
    GRAPH <urn:prov-belief:results> {
        ?quantity pb:median ?m ; pb:intervalLower ?l ; pb:intervalUpper ?u } }"""


def test_each_run_replaces_the_estimate(server):
    server.load(HEADER + format_reports(VALUES))
    for _ in range(2):
        assert not assess_endpoint(server.build_endpoint()).problems
        (row,) = server.select(SUMMARY)
        assert tuple(map(float, row)) == pytest.approx(compute_summary(VALUES), rel=1e-5)
