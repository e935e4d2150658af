"""Merge the prefixes of several files."""

import re
from collections.abc import Mapping
from itertools import count

from prov_belief.formats.identifiers import is_valid_iri

_PREFIX = re.compile(r"([A-Za-z]([A-Za-z0-9_.-]*[A-Za-z0-9_-])?)?")


def is_valid_prefix(prefix: str) -> bool:
    """Return whether Turtle, SPARQL, PROV-N and XML can all declare ``prefix``, or it is empty."""
    return _PREFIX.fullmatch(prefix) is not None


def merge_prefixes(table: dict[str, str], additions: Mapping[str, str]) -> None:
    """Add the valid ``additions`` to ``table``; a prefix that is taken gets a number: ``ex2``."""
    for prefix, namespace in additions.items():
        if not (is_valid_prefix(prefix) and is_valid_iri(namespace)):
            continue
        if prefix not in table:
            table[prefix] = namespace
        elif namespace not in table.values():
            candidates = (f"{prefix or 'ns'}{number}" for number in count(2))
            table[next(name for name in candidates if name not in table)] = namespace


def get_valid_prefixes(prefixes: Mapping[str, str]) -> dict[str, str]:
    """Return those of ``prefixes`` that every RDF syntax can declare."""
    valid: dict[str, str] = {}
    merge_prefixes(valid, prefixes)
    return valid
