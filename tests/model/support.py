"""Helpers that assess a Turtle snippet."""

import io
import json
from pathlib import Path

from prov_belief.assessment import assess_quads
from prov_belief.formats import ReadOptions, read
from prov_belief.terms import get_local_name, get_text
from prov_belief.vocabulary import PREFIXES

CASES = Path(__file__).parent.parent / "cases"
EXPECTED = json.loads((CASES / "expected.json").read_text())
EX = "http://example.org/"
HEADER = "".join(f"@prefix {p}: <{iri}> .\n" for p, iri in {"": EX, **PREFIXES}.items())


def assess_turtle(turtle, settings=None, **options):
    quads = read([io.BytesIO((HEADER + turtle).encode())], ReadOptions(format="turtle"))
    return assess_quads(quads, settings, **options)


def compute_belief(turtle, claim=":c"):
    result = assess_turtle(turtle)
    assert not result.problems
    return result.belief(claim)


def collect_result_values(result):
    """Return the result triples as {(node, property): number}."""
    return {
        (get_local_name(node), get_local_name(name)): float(get_text(value).replace("true", "1"))
        for node, name, value in result.build_triples()
    }


def odds_to_probability(*ratios):
    odds = 1
    for ratio in ratios:
        odds *= ratio
    return odds / (1 + odds)
