"""Summaries of a graph's labels and IRIs, with which a name is found by triple patterns alone."""

from collections.abc import Collection, Iterable
from urllib.parse import quote, unquote

from prov_belief.terms import Term, is_iri, is_literal

MAX_IRI_PATTERNS = 256

_INCOMPLETE = ""
"""Among IRI patterns, marks that they do not cover every IRI."""
_PLACEHOLDER = " "
"""Stands for the local name in a pattern. No IRI contains it."""


def record_label_suffix(suffixes: set[str], label: Term) -> None:
    """Add the language tag or the datatype of ``label`` to ``suffixes``."""
    if is_literal(label):
        suffixes.add(label[label.rindex('"') + 1 :])


def record_iri_patterns(patterns: set[str], terms: Iterable[Term]) -> None:
    """Add each IRI in ``terms`` to ``patterns``, with a placeholder for its local name."""
    if _INCOMPLETE in patterns:
        return
    for term in filter(is_iri, terms):
        iri = term[1:-1]
        stem = iri.rstrip("/#")
        start = max(stem.rfind("#"), stem.rfind("/")) + 1 or stem.rfind(":") + 1
        patterns.add(f"{stem[:start]}{_PLACEHOLDER}{iri[len(stem) :]}")
        local_name = stem[start:]
        is_irregular = "%" in local_name and local_name != quote(unquote(local_name), safe="")
        if is_irregular or len(patterns) > MAX_IRI_PATTERNS:
            patterns.add(_INCOMPLETE)
            return


def expand_local_name(patterns: Collection[str], name: str) -> set[str]:
    """Return every IRI of ``patterns`` that may have the local name ``name``; none if unknown."""
    if _INCOMPLETE in patterns:
        return set()
    encodings = {quote(name, safe="", errors="replace"), name}
    return {pattern.replace(_PLACEHOLDER, text) for pattern in patterns for text in encodings}
