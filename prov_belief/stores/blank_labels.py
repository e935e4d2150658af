"""Blank node labels that are the same each time that a file, or an edited version, is loaded.

A reader's labels depend on a node's position in the file. So each connected component of blank
nodes is labelled by the scope of its file and by the quads that mention it.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from hashlib import blake2s

from prov_belief.formats.source import split_blank_node
from prov_belief.graph.adjacency import group_by_shared_keys
from prov_belief.terms import Quad, Term, is_blank, is_triple_term, map_inner_terms

# The labels that this module, rdflib and the server generate.
_UNIQUE_LABEL = re.compile(r"[bnN][0-9a-f]{32}(b?[0-9]+)?|[\w-]+-[0-9a-f]{32}")


def assign_stable_labels(quads: list[Quad], *, is_export: bool) -> list[Quad]:
    """Return the distinct ``quads`` of one file with stable labels for their blank nodes.

    Args:
        is_export: Keep generated labels, as the file may return to the store that it came from.
    """
    new_labels: dict[Term, Term] = {}
    digest_counts: Counter[str] = Counter()
    for component in find_blank_components(quads):
        indices: dict[Term, int] = {}

        def mask_blank(term: Term, indices: dict[Term, int] = indices) -> Term:
            if is_triple_term(term):
                return map_inner_terms(term, mask_blank)
            return str(indices.setdefault(term, len(indices))) if is_blank(term) else term

        masked_terms = [mask_blank(term) for quad in component for term in quad]
        digest = hash_strings([split_blank_node(next(iter(indices)))[1], *masked_terms])
        # Two identical components of one file remain two.
        digest_counts[digest] += 1
        digest = hash_strings([digest, str(digest_counts[digest])])
        for node, index in indices.items():
            label = split_blank_node(node)[0]
            is_kept = is_export and _UNIQUE_LABEL.fullmatch(label)
            new_labels[node] = f"_:{label}" if is_kept else f"_:b{digest}{index}"
    return replace_nodes(quads, new_labels) if new_labels else quads


def replace_nodes(quads: Iterable[Quad], replacements: dict[Term, Term]) -> list[Quad]:
    """Return ``quads`` with each key of ``replacements`` replaced, inside triple terms too."""

    def replace_node(term: Term) -> Term:
        if is_triple_term(term):
            return map_inner_terms(term, replace_node)
        return replacements.get(term, term)

    get = replacements.get
    return [(get(s, s), p, replace_node(o), get(g, g)) for s, p, o, g in quads]


def find_blank_components(quads: Iterable[Quad]) -> Iterator[list[Quad]]:
    """Yield, in their order, the ``quads`` that mention each connected set of blank nodes."""
    candidates = [quad for quad in quads if "_:" in quad[0] or "_:" in quad[2] or "_:" in quad[3]]
    nodes_by_index = {
        index: nodes for index, quad in enumerate(candidates) if (nodes := _find_blank_nodes(quad))
    }
    for indices in group_by_shared_keys(nodes_by_index):
        yield [candidates[index] for index in sorted(indices)]


def hash_strings(strings: Iterable[str]) -> str:
    """Return a 128-bit hash of ``strings`` in hexadecimal."""
    return blake2s("\n".join(strings).encode(errors="replace"), digest_size=16).hexdigest()


def _find_blank_nodes(quad: Quad) -> set[Term]:
    nodes: set[Term] = set()

    def collect_node(term: Term) -> Term:
        if is_triple_term(term):
            map_inner_terms(term, collect_node)
        elif is_blank(term):
            nodes.add(term)
        return term

    for term in quad:
        collect_node(term)
    return nodes
