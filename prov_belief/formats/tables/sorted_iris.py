"""Columns of minted IRIs, which are sorted by their parts without being built."""

from collections.abc import Sequence

import numpy as np

from prov_belief.formats.tables.nodes import MINTED_PREFIXES
from prov_belief.formats.tables.table import Indices
from prov_belief.graph.arrays import IntArray
from prov_belief.graph.keys import build_index_map, factorize
from prov_belief.joined_terms import SortedIris, concatenate_texts
from prov_belief.terms import Term


def mint_sorted_iris(
    kind: str, *parts: tuple[list[str], Indices]
) -> tuple[Sequence[Term], IntArray]:
    """Return the IRIs of n rows, in sort order if their keys allow it, and the row of each IRI.

    Args:
        kind: A key of ``MINTED_PREFIXES``.
        parts: For each of two or more comma-separated parts, its encoded keys and the
            index of each row's key, shape (n,). Only the keys of the last should have commas.
    """
    prefix = f"<{MINTED_PREFIXES[kind]}"
    starts, stops = [prefix] + [""] * (len(parts) - 1), "," * (len(parts) - 1) + ">"
    columns = [
        ([f"{start}{key}{stop}" for key in keys], indices)
        for (keys, indices), start, stop in zip(parts, starts, stops, strict=True)
    ]
    order = factorize(*(_rank_texts(texts)[indices] for texts, indices in columns))[1]
    row_count = len(parts[0][1])
    # A cell that spells a minted IRI can have any key.
    if len(order) < row_count or any("," in "".join(keys) for keys, _ in parts[:-1]):
        return concatenate_texts(*columns), np.arange(row_count)
    return SortedIris(prefix, *((texts, indices[order]) for texts, indices in columns)), order


def _rank_texts(texts: list[str]) -> IntArray:
    """Return the position of each of ``texts`` in sort order; equal texts have the same."""
    order = sorted(range(len(texts)), key=texts.__getitem__)
    in_order = np.array(texts, object)[order]
    ranks = np.append(0, (in_order[1:] != in_order[:-1]).cumsum())
    return ranks[build_index_map(np.array(order), len(texts))]
