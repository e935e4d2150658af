"""Resolution of the names in a source or claim column to nodes."""

from collections import defaultdict
from dataclasses import dataclass
from urllib.parse import unquote

from prov_belief.formats.tables import cells
from prov_belief.formats.tables.nodes import (
    MINTED_PREFIXES,
    encode_key,
    is_minted,
    make_name_key,
    mint_iri,
)
from prov_belief.formats.tables.table import Indices, TableGroup, take_texts
from prov_belief.formats.tables.triples import TripleBuffer
from prov_belief.terms import Term


@dataclass(slots=True)
class ResolvedName:
    """A source or a claim.

    Attributes:
        key: Its encoded part in the IRIs of answers and reports.
        label: The first spelling of its name.
        origin: The first table that names it.
        is_matched: Whether the name matched a node of the other input.
    """

    node: Term
    key: str
    label: str
    origin: str
    is_matched: bool


def make_node_key(node: Term, kind: str) -> str:
    return node[len(MINTED_PREFIXES[kind]) + 1 : -1] if is_minted(node, kind) else encode_key(node)


def resolve_names(
    rows: TableGroup, kind: str, buffer: TripleBuffer, *namespaces: set[Term]
) -> tuple[list[ResolvedName], Indices]:
    """Resolve the column ``kind``, "source" or "claim", against ``namespaces``, or mint nodes.

    Returns:
        The distinct nodes, and the index among them of every row's node, shape (row count,).
    """
    column, diagnostics = rows.get_column(kind), buffer.diagnostics
    _check_names(rows, kind, buffer)
    keys = list(map(make_name_key, column.texts))
    case_variants = _group_case_variants(keys, column.texts)
    has_candidates, has_graph = any(namespaces), not buffer.is_graph_empty
    resolved: list[ResolvedName] = []
    index_by_node: dict[Term, int] = {}
    node_indices = []
    prefix = f"<{MINTED_PREFIXES[kind]}"
    origins = take_texts([t.name for t in rows.tables], rows.table_indices[column.first_rows])
    for (row, name), key, origin in zip(column.iter_distinct(), keys, origins, strict=True):
        match = buffer.match_cell(rows, row, kind, *namespaces) if has_candidates else None
        if not match and kind == "claim" and has_graph:
            match = _match_fact(rows, row, buffer)
        minted = f"{prefix}{key}>"
        node = match or (":" in name and buffer.nodes.parse_iri(name)) or minted
        if has_graph and node == minted:
            node = _reconcile_case(kind, name, key, _fold_key(key) in case_variants, buffer)
        index = index_by_node.setdefault(node, len(resolved))
        if index == len(resolved):
            node_key = key if node == minted else make_node_key(node, kind)
            resolved.append(ResolvedName(node, node_key, name, origin, node == match))
        elif not match:
            diagnostics.record_merge(resolved[index].label, name)
        node_indices.append(index)
    diagnostics.add_pair_note(
        "similar-name",
        f"Read as different {kind}s, since letter case matters in identifiers and units",
        ((first, other) for first, *others in case_variants.values() for other in others),
    )
    return resolved, column.broadcast_values(node_indices)


def _match_fact(rows: TableGroup, row: int, buffer: TripleBuffer) -> Term | None:
    """Return the fact that the claim in ``row`` names. Several, or a question, are an error."""
    name = rows.get_column("claim")[row]
    if not (facts := buffer.nodes.find_facts(name)):
        return None
    if len(facts) > 1:
        error = format_ambiguous_fact(name, len(facts))
    elif not buffer.nodes.is_fact(facts[0]):
        error = f'"{name}" names a property of a subject. Append the object, and report yes or no.'
    else:
        return facts[0]
    buffer.diagnostics.add_error(f"{rows.format_location(row, 'claim')}: {error}")
    return None


def format_ambiguous_fact(name: str, fact_count: int) -> str:
    return f'"{name}" matches {fact_count} facts. Name one by its IRI, or add its period.'


def _check_names(rows: TableGroup, kind: str, buffer: TripleBuffer) -> None:
    column = rows.get_column(kind)
    for row in column.find_rows(lambda name: not name or name[0] == "#"):
        location, name = rows.format_location(row, kind), column[row]
        if not name:
            buffer.diagnostics.add_error(f"{location}: this cell is empty.")
        elif cells.is_formula_error(name) or name == "#N/A":
            buffer.diagnostics.add_error(f'{location}: "{name}" is a formula error, not a name.')


def _fold_key(key: str) -> str:
    return encode_key(unquote(key).casefold()) if "%" in key else key.lower()


def _group_case_variants(keys: list[str], names: list[str]) -> dict[str, list[str]]:
    """Return the groups of ``names`` whose keys differ only in case, by case-folded key."""
    joined = "".join(keys)
    if _fold_key(joined) == joined:
        return {}
    groups: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for folded_key, key, name in zip(map(_fold_key, keys), keys, names, strict=True):
        groups[folded_key].setdefault(key, name)
    return {key: list(group.values()) for key, group in groups.items() if len(group) > 1}


def _reconcile_case(
    kind: str, name: str, key: str, has_case_variants: bool, buffer: TripleBuffer
) -> Term:
    """Return the node for ``name``, given that stored data may have case-folded its IRI.

    Store format 1 and its learned ratings files call the source "W1" ``source:w1``. The label of
    that node tells which identifier it stands for; learned ratings have no labels.
    """
    node, folded_node = mint_iri(kind, key), mint_iri(kind, _fold_key(key))
    if folded_node not in buffer.nodes or (node != folded_node and node in buffer.nodes):
        return node
    label_key = make_name_key(buffer.nodes.names.get_label(folded_node) or "")
    if label_key == key:
        return folded_node
    if _fold_key(label_key) == _fold_key(key):
        # No encoded key contains "!".
        return mint_iri(kind, f"{key}!") if node == folded_node else node
    if node == folded_node or has_case_variants:
        return node
    buffer.diagnostics.record_merge(f"{kind}:{_fold_key(key)}", name)
    return folded_node
