"""Detection of typos in the terms of the pb: vocabulary and of the mapped vocabularies."""

import re
from collections.abc import Iterable
from functools import cache

from prov_belief.names import suggest_names
from prov_belief.provenance.dialects import PROV_NAMESPACE_VARIANTS, get_mapped_properties
from prov_belief.terms import Term
from prov_belief.vocabulary import PB_NAMES, PREFIXES, pb, prov

_PB_TERMS = frozenset(map(pb, PB_NAMES))
_PB_TERM_PATTERN = re.compile(
    rf"<{re.escape(PREFIXES['pb'])}(.+)>|<https?://(?:www\.)?w3id\.org/prov[-_]?belief[#/]?(\w+)>",
    re.IGNORECASE,
)
_PROV_TERM_PATTERN = re.compile(
    rf"<(?:{'|'.join(map(re.escape, (PREFIXES['prov'], *PROV_NAMESPACE_VARIANTS)))})(\w+)>"
)
_IRI_PUNCTUATION = re.compile(r"^<https?://(?:www\.)?|[#/>]")
# High enough to exclude every PROV term that the model does not read.
_MIN_PROV_SIMILARITY = 0.87
# PROV terms that need no typo search: frequent ones, and one that resembles a property we read.
_UNREAD_PROV_NAMES = frozenset((
    "value", "label", "atTime", "startedAtTime", "endedAtTime", "generatedAtTime", "atLocation",
    "hadRole", "influencee",
))  # fmt: skip
# With the prov: prefix, these exact names are ours under the wrong prefix.
_MISPREFIXED_NAMES = frozenset((
    "accuracy", "sensitivity", "specificity", "trust", "firstHand", "independent", "combine",
    "atLeast", "prior", "causedBy", "asserts", "denies", "estimates",
))  # fmt: skip


def find_unknown_pb_terms(terms: Iterable[Term]) -> dict[Term, Term | None]:
    """Return the undefined ``terms`` in or near the pb: namespace, each with a suggestion."""
    return {
        term: _suggest_pb_term(match[1] or match[2], PB_NAMES)
        for term in terms
        if "w3id" in term and term not in _PB_TERMS and (match := _PB_TERM_PATTERN.fullmatch(term))
    }


def correct_mapped_property(predicate: Term) -> tuple[Term, bool] | None:
    """Return the mapped property that an unknown ``predicate`` means, and whether that is certain.

    It is certain where only letter case, the scheme or the namespace separator differs.
    """
    mapped = _index_mapped_properties()
    match = _PROV_TERM_PATTERN.fullmatch(predicate)
    if intended := mapped.get(_normalize_iri(prov(match[1]) if match else predicate)):
        return None if intended == predicate else (intended, True)
    if not match or match[1] in _UNREAD_PROV_NAMES:
        return None
    if match[1] in _MISPREFIXED_NAMES:
        return pb(match[1]), False
    names = [name[1] for term in mapped.values() if (name := _PROV_TERM_PATTERN.fullmatch(term))]
    near = suggest_names(match[1], names, limit=1, min_similarity=_MIN_PROV_SIMILARITY)
    return (prov(near[0]), False) if near else None


def _suggest_pb_term(name: str, names: Iterable[str]) -> Term | None:
    near = suggest_names(name, names, limit=1)
    return pb(near[0]) if near else None


def _normalize_iri(iri: Term) -> str:
    return _IRI_PUNCTUATION.sub("", iri).lower()


@cache
def _index_mapped_properties() -> dict[str, Term]:
    return {_normalize_iri(term): term for term in sorted(get_mapped_properties() - _PB_TERMS)}
