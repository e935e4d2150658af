"""Worst-case provenance shapes. Each function yields Turtle statements for a size ``n``."""

import random
from pathlib import Path

from benchmarks.workload import PREFIXES

DERIVED_FROM = "prov:wasDerivedFrom"
ATTRIBUTED_TO = "prov:wasAttributedTo"
ASSERTS = "pb:asserts :c"


def generate_chain(n):
    yield "pb:Process pb:accuracy 0.99999"
    yield from (f":e{i} {DERIVED_FROM} :e{i - 1}" for i in range(1, n))
    yield f":e{n - 1} {ASSERTS}"


def generate_copies(n):
    yield from (f":e{i} {ASSERTS} ; {DERIVED_FROM} :source" for i in range(n))


def generate_wide_step(n):
    yield from (
        f":summary {DERIVED_FROM} :e{i} . :e{i} pb:accuracy {_generate_accuracy(i)}"
        for i in range(n)
    )
    yield f":summary {ASSERTS}"


def generate_reports(n):
    for i in range(n):
        yield f":e{i} pb:{'denies' if i % 2 else 'asserts'} :c ; pb:accuracy 0.999"


def generate_fused_echoes(n):
    yield from (
        f":summary {DERIVED_FROM} :e{i} . :e{i} {DERIVED_FROM} :source{i % 3}" for i in range(n)
    )
    yield f":summary {ASSERTS}"


def generate_shared_originals(n):
    """A summary of five copies of each original. One copy in ten is also quoted by a report."""
    for i in range(n):
        yield f":summary {DERIVED_FROM} :e{i} . :e{i} {DERIVED_FROM} :source{i // 5}"
        yield f":source{i // 5} pb:accuracy {_generate_accuracy(i // 5)}"
        if i % 10 == 0:
            yield f":quote{i} {DERIVED_FROM} :e{i} ; pb:{'denies' if i % 20 else 'asserts'} :c"
    yield f":summary {ASSERTS}"


def generate_co_authors(n):
    rng = random.Random(0)
    yield from (f":a{i} pb:accuracy {_generate_accuracy(i)}" for i in range(n))
    for i in range(n):
        authors = ", ".join(f":a{rng.randrange(n)}" for _ in range(5))
        yield f":e{i} {ATTRIBUTED_TO} {authors} . :news{i} {DERIVED_FROM} :e{i}"
        yield f":review {DERIVED_FROM} :news{i}"
    yield f":review {ASSERTS}"


def generate_class_ladder(n):
    yield ":K0 pb:accuracy 0.7"
    for i in range(1, n):
        yield f":K{i} rdfs:subClassOf :K{i - 1} . :e{i} a :K{i} ; pb:asserts :c{i}"


def generate_revisions(n):
    for i in range(1, n):
        stance = "denies" if i % 7 == 0 else "asserts"
        yield f":e{i} prov:wasRevisionOf :e{i - 1}"
        yield f":e{i} {ATTRIBUTED_TO} :editor{i % 20} ; pb:{stance} :c"


def generate_agreeing_revisions(n):
    for i in range(1, n):
        yield f":e{i} prov:wasRevisionOf :e{i - 1} ; {ATTRIBUTED_TO} :editor{i % 20} ; {ASSERTS}"


def generate_dated_updates(n):
    """One source derives each report from its last, and changes its statement now and then."""
    for i in range(1, n):
        stance = "denies" if i % 7 == 0 else "asserts"
        time = f"2024-03-{1 + i // 1440:02}T{i // 60 % 24:02}:{i % 60:02}"
        yield f":e{i} {DERIVED_FROM} :e{i - 1} ; {ATTRIBUTED_TO} :desk ; pb:{stance} :c"
        yield f':e{i} prov:generatedAtTime "{time}"'


def generate_growing_page(n):
    """Each version of a page cites one more report, and states that report's claim."""
    for i in range(1, n):
        yield f":r{i} pb:asserts :c{i} ; {ATTRIBUTED_TO} :a{i % 50}"
        yield f":a{i % 50} pb:accuracy {_generate_accuracy(i % 50)}"
        yield f":e{i} prov:wasRevisionOf :e{i - 1} ; {DERIVED_FROM} :r{i} ; pb:asserts :c{i}"


def generate_digest(n):
    for i in range(n):
        yield f":e{i} pb:about :c{i} . :digest {DERIVED_FROM} :e{i} ; pb:asserts :c{i}"


def generate_linked_claims(n):
    for i in range(1, n):
        yield f":c{i} pb:causedBy :c{i // 2} ; pb:accuracy 0.8 . :e{i} pb:asserts :c{i}"
        yield f":r{i} {DERIVED_FROM} :e{i} ; pb:asserts :c{i // 2}"


def generate_linked_inputs(n):
    """Each report reads an input that is about an effect of its claim, and states nothing."""
    for i in range(1, n):
        yield f":c{i} pb:causedBy :c{i // 2} ; pb:accuracy 0.8 . :e{i} pb:about :c{i}"
        yield f":r{i} {DERIVED_FROM} :e{i} ; pb:asserts :c{i // 2}"


def generate_many_answers(n):
    rng = random.Random(0)
    yield from (f":q pb:answer :x{i}" for i in range(200))
    yield from (
        f":e{i} pb:asserts :x{rng.randrange(200)} ; {ATTRIBUTED_TO} :a{i}" for i in range(n)
    )
    yield f":summary pb:asserts :x0 ; {DERIVED_FROM} :s1, :s2, :s3, :s4, :s5"


def generate_hashed_pipeline(n):
    """Steps joined only by content hashes, as cwltool writes them, all reading one file."""
    for i in range(1, n // 3):
        yield f":run{i} prov:used :in{i}, :reference . :out{i} prov:wasGeneratedBy :run{i}"
        yield f":in{i} prov:specializationOf :hash{i - 1} . :out{i} prov:specializationOf :hash{i}"


def generate_many_outputs(n):
    """One run with as many outputs as inputs."""
    for i in range(n // 2):
        yield f":run prov:used :in{i} . :out{i} prov:wasGeneratedBy :run ; {ASSERTS}"


def generate_mirrors(n):
    yield f":report {ASSERTS} ; {DERIVED_FROM} :source"
    yield from (
        f":e{i} {ASSERTS} ; prov:alternateOf :report ; {ATTRIBUTED_TO} :host{i}" for i in range(n)
    )


# Each shape with the larger of the two sizes at which it is timed.
SHAPES = {
    generate_chain: 100_000,
    generate_copies: 100_000,
    generate_wide_step: 10_000,
    generate_reports: 10_000,
    generate_fused_echoes: 10_000,
    generate_shared_originals: 10_000,
    generate_co_authors: 10_000,
    generate_class_ladder: 10_000,
    generate_revisions: 10_000,
    generate_agreeing_revisions: 10_000,
    generate_dated_updates: 10_000,
    generate_growing_page: 10_000,
    generate_digest: 10_000,
    generate_linked_claims: 10_000,
    generate_linked_inputs: 10_000,
    generate_many_answers: 10_000,
    generate_hashed_pipeline: 10_000,
    generate_many_outputs: 10_000,
    generate_mirrors: 10_000,
}


def get_shape_name(shape) -> str:
    """Return the name of ``shape`` in benchmark output and on the command line."""
    return shape.__name__.removeprefix("generate_")


def write_shape(path: Path, shape, n: int) -> None:
    prefixes = {**PREFIXES, "": PREFIXES["ex"], "rdfs": "http://www.w3.org/2000/01/rdf-schema#"}
    with path.open("w", encoding="utf-8") as file:
        file.writelines(f"@prefix {prefix}: <{iri}> .\n" for prefix, iri in prefixes.items())
        file.writelines(f"{line} .\n" for line in shape(n))


def _generate_accuracy(i):
    return round(0.55 + 0.4 * (i * 0.6180339887 % 1), 4)
