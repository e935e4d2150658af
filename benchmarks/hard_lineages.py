"""Seeded graphs that are hard to sample, yet narrow enough to solve exactly.

Each has a few sources, a band of unobserved steps, and reports on ``:c0`` that cite those steps.
"""

import random
from collections.abc import Iterator
from math import comb
from typing import NamedTuple

from benchmarks.wide_lineages import PREFIXES

_BAND_WIDTH = 6


class LineageOptions(NamedTuple):
    """How a graph differs from an unrated lineage whose reports mostly agree.

    Attributes:
        assertion_rates: The fraction of reports that assert the claim, in each half of the band.
        source_accuracies: The ratings to choose from, like the next; unrated if empty.
        claim_count: The length of a chain of ``pb:causedBy``.
    """

    step_count: int = 30
    report_count: int = 12
    assertion_rates: tuple[float, float] = (0.75, 0.75)
    source_accuracies: tuple[float, ...] = ()
    step_accuracies: tuple[float, ...] = ()
    prior: float = 0.5
    claim_count: int = 1
    answer_count: int = 0
    is_soft: bool = False
    has_half_life: bool = False


_OPTIONS_BY_SHAPE = {
    "linked claims": LineageOptions(claim_count=3),
    "question of 3": LineageOptions(answer_count=3, step_count=14),
    "question of 9": LineageOptions(answer_count=9, step_count=2, assertion_rates=(0.5, 0.5)),
    "near-deterministic": LineageOptions(
        source_accuracies=(0.9, 0.999, 0.99999), step_accuracies=(0.99, 0.999, 0.9999)
    ),
    "strong conflict": LineageOptions(
        report_count=60, assertion_rates=(0.5, 0.5), step_accuracies=(0.9, 0.99)
    ),
    "tiny prior": LineageOptions(
        prior=1e-6, assertion_rates=(1, 1), source_accuracies=(0.95, 0.99), step_accuracies=(0.99,)
    ),
    "late reversal": LineageOptions(
        report_count=60, assertion_rates=(0.1, 0.9), step_accuracies=(0.9, 0.998)
    ),
    "many reports": LineageOptions(
        step_count=100, report_count=150, assertion_rates=(0.8, 0.8), step_accuracies=(0.9, 0.99)
    ),
    "half-life": LineageOptions(has_half_life=True, step_count=14),
    "soft statements": LineageOptions(is_soft=True, report_count=24),
}
HARD_SHAPES = (*_OPTIONS_BY_SHAPE, "funnel")


def build_hard_turtle(shape: str, seed: int) -> str:
    """Return a graph of ``shape``, which is one of ``HARD_SHAPES``."""
    if shape == "funnel":
        return _build_funnel_turtle(seed)
    options, rng = _OPTIONS_BY_SHAPE[shape], random.Random(seed)
    return "\n".join((PREFIXES, *_generate_claims(options), *_generate_entities(options, rng)))


def _build_funnel_turtle(seed: int) -> str:
    """Return many reports that rest on a few good sources, whose joint error rivals the prior."""
    rng = random.Random(seed)
    count, accuracy = rng.choice((5, 7, 9)), rng.choice((0.99, 0.995))
    joint_error = comb(count, count // 2) * (1 - accuracy) ** (count // 2 + 1)
    lines = [PREFIXES, f":c0 pb:prior {joint_error * rng.uniform(0.3, 3)} ."]
    lines += [f":s{source} pb:accuracy {accuracy} ." for source in range(count)]
    sources = ", ".join(f":s{source}" for source in range(count))
    for step in range(rng.randrange(15, 40)):
        lines.append(f":e{step} prov:wasDerivedFrom {sources} ; pb:accuracy 0.99 .")
        lines.append(f":e{step} prov:wasAttributedTo :editor{step} .")
        lines += [
            f":{name}{step} prov:wasDerivedFrom :e{step} ; pb:asserts :c0 ; pb:accuracy 0.7 ;"
            f" prov:wasAttributedTo :author_{name}{step} ."
            for name in ("post", "article")
        ]
    return "\n".join(lines)


def _generate_claims(options: LineageOptions) -> Iterator[str]:
    if options.answer_count:
        yield f":q pb:answer {', '.join(f':c{i}' for i in range(options.answer_count))} ."
        return
    yield f":c{options.claim_count - 1} pb:prior {options.prior} ."
    for claim in range(options.claim_count - 1):
        yield f":c{claim} pb:causedBy :c{claim + 1} ; pb:sensitivity 0.9 ; pb:specificity 0.7 ."
    if options.has_half_life:
        yield ':c0 pb:halfLife "P2D"^^<http://www.w3.org/2001/XMLSchema#duration> .'


def _generate_entities(options: LineageOptions, rng: random.Random) -> Iterator[str]:
    def describe_entity(name: str, inputs: list[int], day: int) -> Iterator[str]:
        yield f":{name} prov:wasAttributedTo :author_{name} ."
        yield from (f":{name} prov:wasDerivedFrom :e{index} ." for index in inputs)
        if accuracies := options.step_accuracies if inputs else options.source_accuracies:
            yield f":{name} pb:accuracy {rng.choice(accuracies)} ."
        if options.has_half_life:
            yield f':{name} prov:generatedAtTime "2024-03-{day:02}T09:00:00Z" .'

    def choose_inputs(stop: int, counts: tuple[int, ...]) -> list[int]:
        return rng.sample(range(stop - _BAND_WIDTH, stop), rng.choice(counts))

    for index in range(_BAND_WIDTH + options.step_count):
        inputs = choose_inputs(index, (1, 2, 3, 3, 5)) if index >= _BAND_WIDTH else []
        yield from describe_entity(f"e{index}", inputs, 10 if inputs else 1 + index)
    for report in range(options.report_count):
        fraction = (report + 1) / options.report_count
        stop = _BAND_WIDTH + round(fraction * options.step_count)
        yield from describe_entity(f"r{report}", choose_inputs(stop, (1, 2, 3)), 11)
        is_asserting = rng.random() < options.assertion_rates[fraction > 0.5]
        if options.answer_count:
            answer = 0 if is_asserting else rng.randrange(1, options.answer_count)
            yield f":r{report} pb:asserts :c{answer} ."
        else:
            predicate = "asserts" if is_asserting else "denies"
            yield f":r{report} pb:{predicate} :c{report % options.claim_count} ."
        if options.is_soft:
            yield f":r{report} pb:confidence {rng.choice((0.6, 0.8, 0.99))} ."
            yield f":e{stop} prov:wasDerivedFrom :r{report} ."
