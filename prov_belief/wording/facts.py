"""Format the facts of a graph as a sentence and a table."""

from collections.abc import Iterable, Iterator, Sequence

from prov_belief.analysis.facts import FactResult, Facts
from prov_belief.display import format_count, format_probability, format_table
from prov_belief.notes import format_names
from prov_belief.tabular import Named

FACT_HEADER = ("Subject", "Predicate", "Object", "Belief", "For", "Against")
QUANTITY_HEADER = ("Quantity", "Median (95% interval)")
MAX_FACT_ROWS = 20
_MAX_LISTED_SOURCES = 3


def format_facts(result: Facts, in_full: bool) -> Iterator[Iterable[str]]:
    """Yield blocks of lines. The table stops at ``MAX_FACT_ROWS`` unless ``in_full``."""
    yield [summarize_facts(result)]
    facts = result.facts if in_full else result.facts[:MAX_FACT_ROWS]
    if facts:
        header = FACT_HEADER if any(fact.is_conflict for fact in facts) else FACT_HEADER[:-1]
        rows = (row[: len(header)] for row in format_rows(facts, in_full))
        yield format_table(header, rows, numeric=(3,))
    if estimates := list_estimates(result, facts):
        yield format_table(QUANTITY_HEADER, estimates)
    if omitted_count := result.listed_count - len(facts):
        yield [f"Left out: {format_count(omitted_count, 'fact')}. --all shows every row."]


def list_estimates(result: Facts, facts: Iterable[FactResult]) -> list[tuple[str, str]]:
    """Return the cells under ``QUANTITY_HEADER`` for the quantities that ``facts`` belong to."""
    owners = {fact.question for fact in facts}
    return [(row.label, row.text or "-") for row in result.quantities if row.quantity in owners]


def summarize_facts(result: Facts) -> str:
    bound = "above 0.5" if result.min_belief is None else f"of at least {result.min_belief:g}"
    return (
        f"{format_count(result.fact_count, 'fact')}: {result.conflict_count:,} in conflict, "
        f"{result.accepted_count:,} accepted with a belief {bound}."
    )


def format_rows(facts: Iterable[FactResult], in_full: bool = False) -> list[tuple[str, ...]]:
    """Return the cells under ``FACT_HEADER``."""
    return [
        (
            fact.subject.label,
            fact.predicate.label,
            fact.object.label + (f" ({fact.period})" if fact.period else ""),
            format_probability(fact.belief, fact.error, certain=not fact.sources),
            _join_sources(fact.sources_for, in_full),
            _join_sources(fact.sources_against, in_full),
        )
        for fact in facts
    ]


def _join_sources(sources: Sequence[Named], in_full: bool) -> str:
    limit = None if in_full else _MAX_LISTED_SOURCES
    return format_names((source.label for source in sources), len(sources), limit)
