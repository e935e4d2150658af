"""An assessed case, written in a format of `prov` and read back, still gives the same numbers."""

from pathlib import Path

import pytest

from prov_belief import formats
from prov_belief.assessment import assess_quads
from prov_belief.terms import is_blank

CASES = sorted((Path(__file__).parents[1] / "cases").glob("*.ttl"))


def collect_results(assessment):
    return sorted(
        (subject if not is_blank(subject) else "", predicate, value)
        for subject, predicate, value in assessment.build_triples()
    )


@pytest.mark.parametrize("extension", [".json", ".provn", ".provx", ".provjsonld"])
def test_round_trip_preserves_the_results_of_each_case(tmp_path, extension):
    assert len(CASES) > 40
    for case in CASES:
        quads = formats.read([case])
        assessment = assess_quads(quads)
        formats.write(quads, output := tmp_path / f"out{extension}", assessment.build_change())
        assert collect_results(assess_quads(formats.read([output]))) == collect_results(
            assessment
        ), case.name
