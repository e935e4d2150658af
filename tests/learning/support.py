"""Helpers that learn from a few lines of Turtle, or from a simulated crowd."""

import io

from benchmarks import crowds
from prov_belief.formats import ReadOptions, read
from prov_belief.learning import LearnOptions, learn_quads
from tests.model.support import HEADER


def parse_turtle(turtle):
    return read([io.BytesIO((HEADER + turtle).encode())], ReadOptions(format="turtle"))


def learn_turtle(turtle, **options):
    learning = learn_quads(parse_turtle(turtle), LearnOptions(**options))
    assert not learning.problems
    return learning


def format_triples(triples):
    return "".join(f"{' '.join(triple)} .\n" for triple in triples)


def index_estimates(learning):
    """Return the scalar estimates, by the label of their node and their property."""
    return {(estimate.label, estimate.property): estimate for estimate in learning.estimates}


def get_note_kinds(result):
    return {note.kind for note in result.notes}


def build_track_record(source, right_count, wrong_count=0, truth=True):
    """Return verified claims on which only ``source`` reports."""
    right, wrong = ("asserts", "denies") if truth else ("denies", "asserts")
    return "".join(
        f":{source}{truth}{n} pb:verified {str(truth).lower()} ."
        f":r{source}{truth}{n} prov:wasAttributedTo :{source} ; pb:{verb} :{source}{truth}{n} .\n"
        for n, verb in enumerate([right] * right_count + [wrong] * wrong_count)
    )


def read_crowd(crowd, directory, verified_count=0):
    """Return the reports of ``crowd`` as quads, with the truth of its first claims."""
    files = [crowd.save(directory) / "reports.csv"]
    if verified_count:
        rows = list(crowd.truth.items())[:verified_count]
        files.append(crowds.write_rows(directory / "verified.csv", ("claim", "value"), rows))
    return read(files)
