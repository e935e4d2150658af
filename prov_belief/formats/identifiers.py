"""Validate identifiers, and convert invalid ones to IRIs."""

import re
from urllib.parse import quote

from pyoxigraph import Literal, NamedNode

_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:")
_IRI_CHARACTERS = r"A-Za-z0-9\-._~!$&'()*+,;=:@/?%\u00a0-\ud7ff\uf900-\ufdcf\ufdf0-\uffef"
# Compiled on first use, which takes milliseconds.
_INVALID_CHARACTER = rf"[^{_IRI_CHARACTERS}]|%(?![0-9A-Fa-f]{{2}})"


def has_scheme(text: str) -> bool:
    """Return whether ``text`` starts with an IRI scheme."""
    return _SCHEME.match(text) is not None


def is_valid_iri(text: str) -> bool:
    try:
        NamedNode(text)
    except ValueError:
        return False
    return True


def is_language_tag(text: str) -> bool:
    try:
        Literal("", language=text)
    except ValueError:
        return False
    return True


def escape_iri_text(text: str) -> str:
    """Percent-encode the characters of ``text`` that an IRI's query or fragment forbids."""
    return re.sub(_INVALID_CHARACTER, lambda match: _percent_encode(match[0]), text)


def make_valid_iri(text: str) -> str:
    """Convert ``text`` to a valid absolute IRI; a valid one is returned unchanged.

    Spaces, brackets, stray ``%`` and a second ``#`` are percent-encoded. A name with no scheme
    becomes a URN that is the same in every file; ``Source`` makes file-local names.
    """
    if is_valid_iri(text):
        return text
    scheme = _SCHEME.match(text)
    if scheme is None:
        return "urn:name:" + _percent_encode(text)
    prefix, separator, fragment = text.partition("#")
    iri = escape_iri_text(prefix) + separator + escape_iri_text(fragment)
    # Any remaining error is in the authority, such as a non-numeric port.
    return iri if is_valid_iri(iri) else scheme[0] + _percent_encode(text[scheme.end() :])


def _percent_encode(text: str) -> str:
    return quote(text, safe="", errors="surrogatepass")
