"""Print an assessment as a truncated table, or in full as JSON or CSV."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from prov_belief.assessment import (
    Assessment,
    ClaimResult,
    ComponentResult,
    EntityResult,
    QuantityResult,
)
from prov_belief.cli.formatting import get_table_name, print_table
from prov_belief.cli.output import print_csv, print_data, print_json, print_lines
from prov_belief.cli.selection import (
    AnyAssessment,
    EntityView,
    build_entity_view,
    select_leading_claims,
)
from prov_belief.display import format_count, format_probability, format_table, join_blocks
from prov_belief.notes import Note
from prov_belief.tabular import Fields, build_fields, build_records, zip_records

_MAX_CLAIMS, _MAX_ANSWERS, _MAX_ENTITIES = 20, 5, 10
_ROW_TYPES = {
    "claims": ClaimResult,
    "quantities": QuantityResult,
    "entities": EntityResult,
    "components": ComponentResult,
}
_KINDS = {
    "claims": "claim",
    "quantities": "quantity",
    "entities": "entity",
    "components": "component",
}
# Bounds the memory that the text of a large result takes.
_ROWS_PER_BATCH = 2**14
_CSV_VALUE_COLUMNS = (
    "question",
    "prior",
    "belief",
    "log_odds",
    "sources",
    "assumed_prior",
    "credibility",
    "effective_sensitivity",
    "effective_specificity",
    "is_final",
    "error",
    "integrity",
    "fault_probability",
    "is_current",
    "is_output",
    "question_label",
    "answer",
)


def print_results(
    result: AnyAssessment,
    format: str,
    notes: Sequence[Note],
    show_all: bool,
    claims_only: bool = False,
) -> None:
    """Print ``result``. A table is truncated unless ``show_all``; only JSON includes ``notes``."""
    tables = ["claims", "quantities"] if claims_only else list(_ROW_TYPES)
    if not result.quantities:
        tables.remove("quantities")
    if format == "json":
        records = {
            table: [row for batch in _iter_batches(result, table) for row in zip_records(batch)]
            for table in tables
        }
        print_json(records | {"notes": build_records(notes)})
    elif table_name := get_table_name():
        print_table(result.build_table(table_name))
    elif format == "csv":
        _print_csv(result, tables)
    else:
        print_lines(join_blocks(_format_tables(result, show_all, claims_only)))


def disambiguate_labels(
    result: AnyAssessment, labelled_nodes: Sequence[tuple[str, str]]
) -> list[str]:
    """Return the label of each (node, label) pair, adding the node's name to a repeated label."""
    counts = Counter(label for _, label in labelled_nodes)
    return [
        label if counts[label] == 1 else f"{label} ({result.abbreviate_identifier(node)})"
        for node, label in labelled_nodes
    ]


def _iter_batches(result: AnyAssessment, table: str, names: Sequence[str] = ()) -> Iterator[Fields]:
    """Yield the rows of ``table`` as fields, which include ``names`` or else are all of them."""
    if table in ("components", "quantities") or not isinstance(result, Assessment):
        yield build_fields(getattr(result, table), _ROW_TYPES[table])
        return
    indices = result.listed_claim_nodes if table == "claims" else result.listed_entity_rows
    for start in range(0, len(indices), _ROWS_PER_BATCH):
        batch = indices[start : start + _ROWS_PER_BATCH]
        if table == "claims":
            yield result.build_claim_fields(batch)
        else:
            yield result.build_entity_fields(batch, names)


def _print_csv(result: AnyAssessment, tables: Sequence[str]) -> None:
    """Print the claims, the entities, and then the components that are no entities."""
    from prov_belief.formats.tables.writing import format_csv_columns

    names: tuple[str, ...] = ("label", *_CSV_VALUE_COLUMNS)
    if "quantities" in tables:
        names += ("median", "lower", "upper")
    print_csv(("kind", "node", *names), ())
    for table in tables:
        kind = _KINDS[table]
        batches = _iter_batches(result, table, (kind, *names))
        if table == "components" and result.components:
            listed = {n for b in _iter_batches(result, "entities", ["entity"]) for n in b["entity"]}
            rows = [row for row in result.components if row.node not in listed]
            batches = iter([build_fields(rows, ComponentResult)])
        for batch in batches:
            nodes = batch.get(kind, batch.get("node", ()))
            print_data(format_csv_columns([kind, nodes, *(batch.get(name, "") for name in names)]))


def _format_tables(result: AnyAssessment, show_all: bool, claims_only: bool) -> Iterator[list[str]]:
    quantities = result.quantities
    if quantities:
        yield _format_quantities(result, quantities if show_all else quantities[:_MAX_CLAIMS])
    omitted_count = 0 if show_all else max(len(quantities) - _MAX_CLAIMS, 0)
    if show_all:
        claims, claim_count = _rank_claims(result.claims, None), len(result.claims)
    else:
        candidates, claim_count = select_leading_claims(result, _MAX_CLAIMS)
        claims = _rank_claims(candidates, _MAX_ANSWERS)[:_MAX_CLAIMS]
    if claims:
        header = ("Claim", "Prior", "Belief", "Independent sources", "")
        labels = disambiguate_labels(result, [(claim.claim, claim.label) for claim in claims])
        rows = map(_format_claim_row, labels, claims, strict=True)
        yield format_table(header, rows, numeric=(1, 2, 3))
    if claims_only:
        yield _format_omissions(omitted_count, claim_count - len(claims), 0)
        return
    view = build_entity_view(result)
    failed_count = int(view.failed_check_counts[view.is_current].sum())
    by_integrity = not (claims or quantities) or failed_count > 0
    entities = _select_entities(view, by_integrity, show_all)
    if entities:
        yield _format_entities(result, entities, by_integrity, show_all)
    footer = _format_omissions(
        omitted_count, claim_count - len(claims), len(view.is_final) - len(entities)
    )
    if failed_count:
        footer.append(f"{format_count(failed_count, 'check')} failed. `diagnose` ranks the causes.")
    yield footer


def _format_quantities(result: AnyAssessment, quantities: Sequence[QuantityResult]) -> list[str]:
    labels = disambiguate_labels(result, [(row.quantity, row.label) for row in quantities])
    rows = (
        (label, "withheld", "-")
        if row.sources is None
        else (label, row.text or "no evidence", f"{row.sources:,}")
        for label, row in zip(labels, quantities, strict=True)
    )
    header = ("Quantity", "Median (95% interval)", "Independent sources")
    return format_table(header, rows, numeric=(2,))


def _format_omissions(quantity_count: int, claim_count: int, entity_count: int) -> list[str]:
    counts = (
        (quantity_count, "quantity", "quantities"),
        (claim_count, "claim", "claims"),
        (entity_count, "entity", "entities"),
    )
    omitted = [format_count(*count) for count in counts if count[0]]
    return [f"Left out: {' and '.join(omitted)}. --all shows every row."] if omitted else []


def _select_entities(view: EntityView, by_integrity: bool, show_all: bool) -> list[EntityResult]:
    values = view.integrities if by_integrity else view.credibilities
    if show_all:
        return view.select_lowest(values, np.ones(len(values), np.bool_), None)
    is_candidate = view.is_output if by_integrity else view.is_final
    return view.select_lowest(values, is_candidate, _MAX_ENTITIES)


def _format_entities(
    result: AnyAssessment, entities: Sequence[EntityResult], by_integrity: bool, show_all: bool
) -> list[str]:
    labels = disambiguate_labels(result, [(entity.entity, entity.label) for entity in entities])
    # A credibility has no log-odds to show whether 1.0 is exact or rounded.
    credibilities = [format_probability(e.credibility, e.error, certain=False) for e in entities]
    if not by_integrity:
        header = ("Entity" if show_all else "Final entity", "Credibility")
        return format_table(header, zip(labels, credibilities, strict=True), numeric=(1,))
    integrities = (format_probability(e.integrity, e.integrity_error) for e in entities)
    states = ("" if entity.is_current else "overwritten" for entity in entities)
    if result.is_pipeline and not show_all:
        header = ("Output", "Integrity")
        return format_table(header, zip(labels, integrities, strict=True), numeric=(1,))
    return format_table(
        ("Entity" if show_all else "Output", "Integrity", "Credibility", ""),
        zip(labels, integrities, credibilities, states, strict=True),
        numeric=(1, 2),
    )


def _rank_claims(claims: Iterable[ClaimResult], max_answers: int | None) -> list[ClaimResult]:
    """Sort by descending belief, missing beliefs first, keeping a question's answers adjacent."""
    groups: dict[str, list[ClaimResult]] = {}
    for claim in sorted(claims, key=_get_claim_sort_key):
        groups.setdefault(claim.question or claim.claim, []).append(claim)
    return [claim for group in groups.values() for claim in group[:max_answers]]


def _get_claim_sort_key(claim: ClaimResult) -> tuple[float, float]:
    if claim.belief is None:
        return -math.inf, 0
    return -claim.belief, -math.inf if claim.log_odds is None else -claim.log_odds


def _format_claim_row(label: str, claim: ClaimResult) -> tuple[str, ...]:
    if claim.belief is None:
        return label, "-", "-", "-", "withheld"
    return (
        label,
        format_probability(claim.prior),
        format_probability(claim.belief, claim.error, certain=claim.log_odds is None),
        f"{claim.sources:,}",
        "prior assumed" if claim.assumed_prior else "",
    )
