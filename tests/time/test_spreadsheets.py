"""A cut-off on a reports table equals the table without its later rows."""

import random

import pytest

from prov_belief.assessment import assess_quads
from prov_belief.formats import read
from prov_belief.instants import parse_cutoff

VALUES = {
    "fire": ["yes", "no"],
    "cause": ["arson", "lightning", "wiring"],
    "wind": ["north", "south"],
}


def generate_rows(seed):
    """Return (day, line) for each row, of which some copy an earlier one."""
    rng, rows, earlier = random.Random(seed), [], {}
    for number, day in enumerate(sorted(rng.choices(range(1, 5), k=9))):
        claim = rng.choice(list(VALUES))
        source = rng.choice([""] * 3 + earlier.setdefault(claim, []))
        earlier[claim].append(f"r{number}")
        cells = f"r{number}", rng.choice(["Ann", "Bob", "Cy"]), claim, rng.choice(VALUES[claim])
        rows.append((day, ",".join((*cells, source, f"2024-03-0{day}"))))
    return rows


def assess_rows(path, rows, as_of=None):
    path.write_text("\n".join(["id,source,claim,value,derived from,date", *(r for _, r in rows)]))
    result = assess_quads(read([path]), as_of=parse_cutoff(as_of))
    assert not result.problems
    values = {claim.claim: claim.belief for claim in result.claims}
    values |= {(claim.claim, "sources"): claim.sources for claim in result.claims}
    return values | {entity.entity: entity.credibility for entity in result.entities}


@pytest.mark.parametrize("seed", range(20))
def test_cutoff_equals_the_cut_table(tmp_path, seed):
    rows, path = generate_rows(seed), tmp_path / "log.csv"
    for day in range(rows[0][0], 4):
        expected = assess_rows(path, [row for row in rows if row[0] <= day])
        assert assess_rows(path, rows, f"2024-03-0{day}") == pytest.approx(expected)
