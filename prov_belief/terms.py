"""RDF terms as N-Triples text: ``<iri>``, ``_:label``, ``"text"``, ``"1"^^<datatype>``.

Plain strings hash, sort and pickle faster than any library's term objects.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from json.encoder import encode_basestring
from urllib.parse import unquote

Term = str
Triple = tuple[Term, Term, Term]
Quad = tuple[Term, Term, Term, Term]

DEFAULT_GRAPH: Term = ""
NUMBER_PATTERN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)
DOUBLE_SUFFIX = '"^^<http://www.w3.org/2001/XMLSchema#double>'

_XSD_STRING: Term = "<http://www.w3.org/2001/XMLSchema#string>"
_XSD_BOOLEAN: Term = "<http://www.w3.org/2001/XMLSchema#boolean>"
_INNER_TERM = re.compile(r'"(?:[^"\\]++|\\.)*+"(?:\^\^<[^<>]*>|@[\w-]+)?|<[^<>]*>|_:\S+')
_LOCAL_NAME = re.compile(r"[\w.%-]*")


def make_iri(value: str) -> Term:
    return f"<{value}>"


def make_literal(text: str, datatype: Term | None = None, language: str | None = None) -> Term:
    # N-Triples accepts every escape that JSON writes.
    quoted = encode_basestring(text)
    if language:
        return f"{quoted}@{language.lower()}"
    return f"{quoted}^^{datatype}" if datatype and datatype != _XSD_STRING else quoted


def make_boolean(value: bool) -> Term:
    return make_literal(str(value).lower(), _XSD_BOOLEAN)


def make_double(value: float) -> Term:
    """Return the finite ``value`` as an ``xsd:double``.

    Oxigraph leaves a product of decimals unbound if it needs more than 18 decimal places.
    """
    return make_doubles([float(value)])[0]


def make_doubles(values: Iterable[float]) -> list[Term]:
    return [f'"{text}{DOUBLE_SUFFIX}' for text in format_doubles(values)]


def format_doubles(values: Iterable[float]) -> Iterator[str]:
    """Yield the lexical form of each of the finite ``values``.

    With an exponent, Turtle needs no datatype and ``prov`` keeps the attribute a ``Literal``.
    """
    for text in map(float.__repr__, values):
        yield text.replace("e", "E") if "e" in text else f"{text}E0"


def is_iri(term: Term) -> bool:
    return term.startswith("<") and not term.startswith("<<")


def is_blank(term: Term) -> bool:
    return term.startswith("_:")


def is_literal(term: Term) -> bool:
    return term.startswith('"')


def is_triple_term(term: Term) -> bool:
    return term.startswith("<<")


def map_inner_terms(term: Term, function: Callable[[Term], Term]) -> Term:
    """Apply ``function`` to ``term`` or, in a triple term, to each term at any depth."""
    if is_triple_term(term):
        return _INNER_TERM.sub(lambda match: function(match[0]), term)
    return function(term)


def map_iris(term: Term, function: Callable[[str], str]) -> Term:
    """Apply ``function`` to each IRI in ``term``, including datatypes and inside triple terms."""
    if is_triple_term(term):
        return map_inner_terms(term, lambda inner_term: map_iris(inner_term, function))
    if not term.endswith(">"):
        return term
    start = term.rindex("<") + 1
    return f"{term[:start]}{function(term[start:-1])}>"


def get_text(term: Term) -> str:
    """Return an IRI without its brackets, a literal's lexical form, or else ``term`` itself."""
    if is_literal(term):
        quoted = term[: term.rindex('"') + 1]
        return str(json.loads(quoted, strict=False)) if "\\" in quoted else quoted[1:-1]
    return term[1:-1] if is_iri(term) else term


def list_texts(terms: Sequence[Term]) -> list[str]:
    """Return ``get_text`` of each of ``terms``; faster if all are IRIs or all plain literals."""
    joined = "\n".join(terms)
    for start, stop in ("<>", '""'):
        if joined[:1] == start and joined[-1] == stop and "\\" not in joined:
            texts = joined[1:-1].split(f"{stop}\n{start}")
            # A triple term has more brackets, and a term with a line feed could be split.
            if len(texts) == len(terms) == joined.count("\n") + 1 and "<<" not in joined:
                return texts
    return list(map(get_text, terms))


def get_datatype(term: Term) -> Term | None:
    """Return the datatype of the literal ``term``, or None for a string."""
    suffix = term[term.rindex('"') + 1 :]
    return suffix[2:] if suffix.startswith("^^") else None


def get_language(term: Term) -> str | None:
    suffix = term[term.rindex('"') + 1 :]
    return suffix[1:] if suffix.startswith("@") else None


def get_local_name(term: Term) -> str:
    """Return the last segment of the IRI ``term``, percent-decoded."""
    value = term[1:-1].rstrip("/#")
    start = max(value.rfind("#"), value.rfind("/"))
    return unquote(value[(start if start >= 0 else value.rfind(":")) + 1 :])


def abbreviate_term(term: Term, prefixes: Mapping[str, str]) -> str:
    """Return ``term`` for display, as a prefixed name if one of ``prefixes`` matches."""
    if is_literal(term):
        return make_literal(get_text(term))
    if not is_iri(term):
        return term
    names = [
        f"{prefix}:{term[len(namespace) + 1 : -1]}"
        for prefix, namespace in prefixes.items()
        if term.startswith(namespace, 1)
        and _LOCAL_NAME.fullmatch(term, len(namespace) + 1, len(term) - 1)
    ]
    return min(names, key=lambda name: (len(name), name), default=term)
