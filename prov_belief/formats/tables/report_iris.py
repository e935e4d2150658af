"""IRIs for the rows of reports tables, which depend on a row's content and not on its position.

An IRI is ``report:SOURCE,CLAIM,NAME,[DIGEST-]N``. NAME is the case-folded id, or else the value.
DIGEST covers any further content, and N counts rows that are identical.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from hashlib import blake2s
from itertools import count

import numpy as np

from prov_belief.formats.tables import cells
from prov_belief.formats.tables.nodes import NodeIndex, encode_key
from prov_belief.formats.tables.resolution import ResolvedName
from prov_belief.formats.tables.sorted_iris import mint_sorted_iris
from prov_belief.formats.tables.statements import PREDICATE_BY_POLARITY, StatementColumns
from prov_belief.formats.tables.table import Column, Indices, TableGroup, factorize_rows, take_texts
from prov_belief.graph.arrays import IntArray, build_offsets
from prov_belief.graph.keys import argsort_keys, factorize
from prov_belief.names import fold_case, fold_name
from prov_belief.terms import Term, get_text
from prov_belief.vocabulary import pb, prov

# The columns that tell reports apart. An annotation, such as a status, may change later.
_CONTENT_COLUMNS = ("id", "value", "confidence", "derived from", "supersedes", "time")
_DIGEST_SIZE = 6

_Signature = tuple[tuple[Term, Term] | None, Decimal | None, bool, str]
"""A report's statement, its confidence, whether it is derived, and its timestamp."""


class ReportNodes(Sequence[Term]):
    """The report of each row, which is ``terms[ranks[row]]``."""

    def __init__(self, terms: Sequence[Term], ranks: IntArray) -> None:
        self.terms, self.ranks = terms, ranks

    def __len__(self) -> int:
        return len(self.terms)

    def __getitem__(self, row: int) -> Term:  # type: ignore[override]
        return self.terms[self.ranks.item(row)]

    def __setitem__(self, row: int, node: Term) -> None:
        if not isinstance(self.terms, list):
            self.terms = list(self.terms)
        self.terms[self.ranks.item(row)] = node

    def __iter__(self) -> Iterator[Term]:
        return map(list(self.terms).__getitem__, self.ranks.tolist())


def mint_report_iris(
    rows: TableGroup,
    sources: list[ResolvedName],
    source_indices: Indices,
    claims: list[ResolvedName],
    claim_indices: Indices,
) -> tuple[Sequence[Term], Indices]:
    """Return the IRIs of the rows, and the row of each; see ``mint_sorted_iris``.

    Both index arrays have shape (row count,).
    """
    columns = [rows.get_column(name) for name in _CONTENT_COLUMNS]
    codes, first_rows = factorize_rows(*(column.codes for column in columns))
    contents = zip(*(take_texts(c.texts, c.codes[first_rows]) for c in columns), strict=True)
    # Cells with different texts can have the same key.
    keys = Column([_make_content_key(*texts) for texts in contents], codes, first_rows).map_texts(
        str
    )
    groups, first_rows = factorize(source_indices, claim_indices, keys.codes)
    # Identical rows are numbered from 1.
    numbers = np.ones(len(groups), np.int64)
    if len(first_rows) < len(groups):
        order = argsort_keys(groups)
        numbers[order] += np.arange(len(order)) - build_offsets(np.bincount(groups))[groups[order]]
    suffix_codes, first_rows = factorize_rows(keys.codes, numbers)
    return mint_sorted_iris(
        "report",
        ([source.key for source in sources], source_indices),
        ([claim.key for claim in claims], claim_indices),
        ([f"{keys[row]}{numbers[row]}" for row in first_rows.tolist()], suffix_codes),
    )


def _make_content_key(
    report_id: str, value: str, confidence: str, derived_from: str, supersedes: str, time: str
) -> str:
    """Return ``NAME,[DIGEST-]``."""
    name = fold_case(report_id or value)
    derived_from = "" if cells.is_missing_marker(derived_from) else derived_from
    supersedes = "" if cells.is_missing_marker(supersedes) else supersedes
    if (
        not (report_id or confidence or derived_from or supersedes or time)
        and fold_name(value) == name
    ):
        return f"{encode_key(name)},"
    if (probability := cells.parse_probability(confidence)) is not None:
        confidence = f"{probability.normalize():f}"
    content = "\n".join(map(fold_name, (report_id, value, confidence, derived_from)))
    if supersedes or time:
        content += f"\n{fold_name(supersedes)}\n{time}"
    digest = blake2s(content.encode(errors="replace"), digest_size=_DIGEST_SIZE).hexdigest()
    return f"{encode_key(name)},{digest}-"


def reuse_stored_iris(
    iris: ReportNodes, rows: TableGroup, statements: StatementColumns, nodes: NodeIndex
) -> None:
    """Reconcile ``iris``, in place, with the reports in the other input whose IRIs have no digest.

    Store format 1 has no digests. A row takes the IRI of such a report if both have the same
    content, and never takes the IRI of one with different content.
    """
    stored_by_stem = defaultdict(list)
    for node in sorted(nodes.minted_reports, key=lambda node: (len(node), node)):
        stem, _, suffix = node.rpartition(",")
        if suffix[:-1].isdigit():
            stored_by_stem[stem].append(node)
    if not stored_by_stem:
        return
    rows_by_stem = defaultdict(list)
    for row, iri in enumerate(iris):
        stem, _, suffix = iri.rpartition(",")
        if stem in stored_by_stem and not ("-" in suffix and iri in nodes):
            rows_by_stem[stem].append(row)
    signature_by_node = _read_signatures(nodes)
    for stem, stem_rows in rows_by_stem.items():
        unclaimed = defaultdict(list)
        for node in reversed(stored_by_stem[stem]):
            unclaimed[signature_by_node.get(node)].append(node)
        unused_iris = _iter_unused_iris(stem, nodes)
        for row in sorted(stem_rows, key=lambda row: (len(iris[row]), iris[row])):
            signature = _compute_signature(rows, statements, row)
            # Format 1 has no times. A node with no signature is only referred to.
            undated = unclaimed[(*signature[:3], "")]
            if matches := unclaimed[signature] or undated or unclaimed[None]:
                iris[row] = matches.pop()
            elif "-" not in iris[row][len(stem) :]:
                iris[row] = next(unused_iris)


def _iter_unused_iris(stem: str, nodes: NodeIndex) -> Iterator[Term]:
    return (iri for number in count(1) if (iri := f"{stem},{number}>") not in nodes)


def _read_signatures(nodes: NodeIndex) -> dict[Term, _Signature]:
    statements = {s: (p, o) for p in PREDICATE_BY_POLARITY for s, o in nodes.list_pairs(p)}
    confidences = dict(nodes.list_pairs(pb("confidence")))
    origins = dict(nodes.list_pairs(prov("wasDerivedFrom")))
    times = dict(nodes.list_pairs(prov("generatedAtTime")))
    return {
        node: (
            statements.get(node),
            cells.parse_probability(get_text(confidences.get(node, ""))),
            node in origins,
            get_text(times[node]).removesuffix("Z") if node in times else "",
        )
        for node, _ in nodes.list_pairs(prov("wasAttributedTo"))
    }


def _compute_signature(rows: TableGroup, statements: StatementColumns, row: int) -> _Signature:
    statement, derived_from = statements.get_statement(row), rows.get_column("derived from")[row]
    confidence = "" if statement[0] == pb("about") else rows.get_column("confidence")[row]
    is_derived = bool(derived_from) and not cells.is_missing_marker(derived_from)
    return statement, cells.parse_probability(confidence), is_derived, rows.get_column("time")[row]
