"""Write Turtle and TriG directly from term ids. A term is abbreviated once in each chunk."""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from prov_belief.formats.floats import format_floats
from prov_belief.formats.nquads import Rows
from prov_belief.graph.keys import factorize
from prov_belief.quads import NO_DOUBLES, DoubleBlock
from prov_belief.terms import DEFAULT_GRAPH, Term, format_doubles
from prov_belief.vocabulary import PREFIXES, rdf

_CHUNK_ROW_COUNT = 2**15
_LOCAL_NAME = r"(?:\w[\w.-]*+(?<!\.))?"
_UNQUOTED_LITERALS = {
    "double": r"[+-]?(?:\d++\.?\d*+|\.\d++)[eE][+-]?\d++",
    "decimal": r"[+-]?\d*+\.\d++",
    "integer": r"[+-]?\d++",
    "boolean": "true|false",
}
_PUNCTUATION = (" , ", " ;\n   ", " .\n", " .\n}\n", " {\n")
_NEXT_OBJECT, _NEXT_PREDICATE, _NEXT_SUBJECT, _CLOSE_GRAPH, _OPEN_GRAPH = range(5)
_OMITTED = -1


def serialize_prefixes(prefixes: Mapping[str, str]) -> bytes:
    """Return a ``@prefix`` line for each of ``prefixes``."""
    return "".join(f"@prefix {prefix}: <{iri}> .\n" for prefix, iri in prefixes.items()).encode()


def serialize_turtle(
    terms: Sequence[Term],
    rows: Rows,
    prefixes: Mapping[str, str],
    graph: Term = DEFAULT_GRAPH,
    doubles: DoubleBlock = NO_DOUBLES,
) -> Iterator[bytes]:
    """Yield chunks of Turtle statements, or of TriG if there is a named graph.

    Args:
        terms: The term for each id.
        rows: Quads of ids, shape (n, 4); or triples in ``graph``, shape (n, 3). Adjacent rows share
            their graph, subject and predicate where they can.
        prefixes: Namespace by prefix, which the caller declares.
        doubles: The values of the ids at which ``terms`` has a placeholder.
    """
    for start in range(0, len(rows), _CHUNK_ROW_COUNT):
        chunk = rows[start : start + _CHUNK_ROW_COUNT]
        # The tokens are the punctuation, the terms in use, `graph`, and the padded predicates.
        indices, firsts = factorize(chunk.ravel().astype(np.int64))
        term_ids, (first_id, values) = chunk.ravel()[firsts], doubles
        numbers = slice(*term_ids.searchsorted((first_id, first_id + len(values))))
        used_terms = [*map(terms.__getitem__, np.delete(term_ids, numbers).tolist()), graph]
        tokens = _abbreviate_terms(used_terms, prefixes)
        tokens[numbers.start : numbers.start] = format_floats(
            values[term_ids[numbers] - first_id], format_doubles, "E0"
        )
        tokens[:0] = _PUNCTUATION
        token_rows = np.full((len(chunk), 4), len(tokens) - 1, np.int32)
        token_rows[:, : rows.shape[1]] = indices.reshape(chunk.shape) + len(_PUNCTUATION)
        indices, firsts = factorize(token_rows[:, 1].astype(np.int64))
        predicates = [
            " a " if terms[chunk[row, 1]] == rdf("type") else f" {tokens[token_rows[row, 1]]} "
            for row in firsts.tolist()
        ]
        token_rows[:, 1] = indices + len(tokens)
        token_array = np.array(tokens + predicates, object)
        yield _join_statements(token_array, token_rows).encode(errors="replace")


def _join_statements(tokens: np.ndarray, rows: Rows) -> str:
    """Return the statements for ``rows``, quads of indices into ``tokens``, shape (n, 4)."""
    subjects, predicates, objects, graphs = rows.T
    # Element i of each array says whether a new run starts at row i; the end counts as a start.
    starts_graph = np.r_[True, graphs[1:] != graphs[:-1], True]
    starts_subject = np.r_[True, subjects[1:] != subjects[:-1], True] | starts_graph
    starts_predicate = np.r_[True, predicates[1:] != predicates[:-1], True] | starts_subject
    first_rows = np.flatnonzero(starts_graph)
    is_named = np.repeat(tokens[graphs[first_rows[:-1]]] != DEFAULT_GRAPH, np.diff(first_rows))
    opens_graph = starts_graph[:-1] & is_named
    terminators = np.select(
        [starts_graph[1:] & is_named, starts_subject[1:], starts_predicate[1:]],
        [_CLOSE_GRAPH, _NEXT_SUBJECT, _NEXT_PREDICATE],
        _NEXT_OBJECT,
    )
    columns = [
        np.where(starts_subject[:-1], subjects, _OMITTED),
        np.where(starts_predicate[:-1], predicates, _OMITTED),
        objects,
        terminators,
    ]
    if opens_graph.any():
        columns[:0] = (np.where(opens_graph, token, _OMITTED) for token in (graphs, _OPEN_GRAPH))
    indices = np.column_stack(columns).ravel()
    return "".join(tokens[indices[indices != _OMITTED]].tolist())


def _abbreviate_terms(terms: Sequence[Term], prefixes: Mapping[str, str]) -> list[str]:
    """Return ``terms`` as prefixed names and unquoted literals, where those read back the same."""
    # No term contains a line feed, so a substitution over the joined text handles all at once.
    text = "\n" + "\n".join(terms) + "\n"
    for name, lexical_form in _UNQUOTED_LITERALS.items():
        suffix = f'"^^<{PREFIXES["xsd"]}{name}>'
        if suffix in text:
            pattern = f'\n"({lexical_form}){re.escape(suffix)}'
            text = re.sub(pattern, "\n\\1", text, flags=re.ASCII)
    has_datatypes = '"^^<' in text
    for prefix, namespace in sorted(prefixes.items(), key=lambda item: -len(item[1])):
        for context in ("\n", '"^^')[: 1 + has_datatypes]:
            if (start := f"{context}<{namespace}") in text:
                pattern = f"{re.escape(start)}({_LOCAL_NAME})>(?=\n)"
                text = re.sub(pattern, f"{context}{prefix}:\\1", text, flags=re.ASCII)
    return text.split("\n")[1:-1]
