"""Write over an input file without losing what its quads do not hold.

A Turtle-family file with comments keeps its text, and gets a generated block at its end.
"""

import os
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from prov_belief.errors import ReadError, UsageError
from prov_belief.formats import content
from prov_belief.formats.catalogue import Format
from prov_belief.formats.detection import detect_syntax
from prov_belief.formats.inputs import load_input
from prov_belief.formats.local_iris import (
    PARENT_SEGMENT,
    PATH_NAMESPACE,
    compute_digest,
    get_relative_path,
)
from prov_belief.formats.nquads import serialize_nquads
from prov_belief.formats.options import Limits
from prov_belief.formats.packages import CWLPROV_INFIX
from prov_belief.formats.rdf import read_rdf, select_remaining_rows
from prov_belief.formats.source import Source, split_blank_node
from prov_belief.formats.turtle import serialize_prefixes, serialize_turtle
from prov_belief.quads import Change, FileRecord, Quads
from prov_belief.terms import DEFAULT_GRAPH, Term, is_blank, map_inner_terms, map_iris

_BLOCK_START = b"# BEGIN prov-belief: generated, and rewritten by each run"
_BLOCK_END = b"# END prov-belief"
_BLOCK = re.compile(rb"^%b\r?\n(.*?)^%b\r?$\n?" % (_BLOCK_START, _BLOCK_END), re.M | re.S)
_BASE_DIRECTIVE = re.compile(rb"(?i)\bbase\s*<")
# In each pattern the group matches a comment; the other branches skip strings and IRIs.
_STRING = rb'''"""(?:[^"\\]++|\\.|"(?!""))*+"""|"(?:[^"\\\n]++|\\.)*+"|<[^<>\n]*+>|\\.'''
_COMMENTS = {
    "turtle": re.compile(
        rb"""(#)|'''(?:[^'\\]++|\\.|'(?!''))*+'''|'(?:[^'\\\n]++|\\.)*+'|""" + _STRING, re.S
    ),
    "provn": re.compile(rb"((?<![\w:/])//|/\*)|" + _STRING, re.S),
    "xml": re.compile(rb"(<!--)|<!\[CDATA\[.*?\]\]>", re.S),
}


def prepare_overwrite(
    quads: Quads,
    path: str | os.PathLike[str],
    change: Change,
    format: Format,
    prefixes: Mapping[str, str],
) -> bytes | None:
    """Return the content for ``path`` if it is an input whose text must be kept, else None.

    Raises:
        UsageError: ``path`` is an input, and writing it as ``format`` would lose data or comments.
    """
    if not os.path.isfile(path):  # noqa: PTH113
        return None
    output = Path(path).resolve()
    for file in quads.files:
        if file.location is None or not _contains_input(output, Path(file.location).resolve()):
            continue
        graph_ids = quads.rows[file.rows.start : file.rows.stop, 3]
        has_named_graphs = bool(np.any(graph_ids != quads.get_id(DEFAULT_GRAPH)))
        if file.is_lossy or file.kind != "graph" or (has_named_graphs and not format.holds_graphs):
            raise UsageError(
                f"cannot write {path}: it is an input, and holds more than would be written as "
                f"{format.title}. Choose another name."
            )
        data = load_input(output, Limits(size=2**62)).data
        if compute_digest(data) != file.digest:
            raise UsageError(f"cannot write {path}: it changed after it was read. Run again.")
        syntax = detect_syntax(data, output.name)
        text = data if syntax == "xml" else content.as_utf8(data, Source(file.name, file.iri))
        if not _has_comments(text, syntax):
            continue
        try:
            if not syntax == format.syntax == "turtle":
                raise ValueError(f"{format.title} output cannot keep them")
            return _replace_block(text, file, quads, change, format, prefixes)
        except (ValueError, ReadError) as error:
            raise UsageError(
                f"cannot write {path}: it is an input whose comments would be lost ({error}). "
                "Choose another name."
            ) from error
    return None


def _contains_input(output: Path, location: Path) -> bool:
    """Return whether ``output`` is the input at ``location``, its archive, or a document of it."""
    is_document = CWLPROV_INFIX in output.name and location in output.parents
    return output == location or output in location.parents or is_document


def _has_comments(text: bytes, syntax: str) -> bool:
    return syntax in _COMMENTS and any(match[1] for match in _COMMENTS[syntax].finditer(text))


def _replace_block(
    text: bytes,
    file: FileRecord,
    quads: Quads,
    change: Change,
    format: Format,
    prefixes: Mapping[str, str],
) -> bytes:
    """Return ``text`` with a new generated block, which has every quad that the rest lacks."""
    if any(_has_comments(block, "turtle") for block in _BLOCK.findall(text)):
        raise ValueError("some are inside the generated block")
    text = _BLOCK.sub(b"", text)
    source, text_quads = Source(file.name, file.iri), Quads()
    read_rdf(text, format.name, source, text_quads)
    terms, merge_graphs = quads.terms, not format.holds_graphs
    rows = select_remaining_rows(quads, change, merge_graphs=merge_graphs).tolist()
    graph = DEFAULT_GRAPH if merge_graphs else change.graph
    output_quads = dict.fromkeys(
        [(terms[s], terms[p], terms[o], terms[g]) for s, p, o, g in rows]
        + [(*triple, graph) for triple in change.added]
    )
    if not output_quads.keys() >= (kept_quads := set(text_quads)):
        raise ValueError("its text has earlier results, or relative IRIs into other inputs")
    block = Quads(quad for quad in output_quads if quad not in kept_quads)
    has_base = _BASE_DIRECTIVE.search(text) is not None
    block_terms = [_unscope_term(term, source, text_quads, has_base) for term in block.terms]
    if format.name in ("ntriples", "nquads"):
        chunks = [*serialize_nquads(block_terms, block.rows, (), DEFAULT_GRAPH)]
    else:
        prefixes = {p: iri for p, iri in prefixes.items() if file.digest not in iri}
        new_prefixes = {p: iri for p, iri in prefixes.items() if source.prefixes.get(p) != iri}
        chunks = [serialize_prefixes(new_prefixes)]
        chunks += serialize_turtle(block_terms, block.rows, prefixes)
    separator = b"" if text.endswith(b"\n") else b"\n"
    return b"".join([text, separator, _BLOCK_START, b"\n", *chunks, _BLOCK_END, b"\n"])


def _unscope_term(term: Term, source: Source, text_quads: Quads, has_base: bool) -> Term:
    """Return ``term`` as the file ``source`` spells it: its digest changes with its text."""
    scope = split_blank_node(source.make_blank_node(""))[1]
    path_prefix = f"{PATH_NAMESPACE}{source.digest}/"

    def unscope_iri(iri: str) -> str:
        if iri.partition("#")[0] == source.base:
            reference = iri.removeprefix(source.base)
        elif iri.startswith(path_prefix):
            reference = "./" + get_relative_path(iri).replace(PARENT_SEGMENT, "../")
        else:
            return iri
        if has_base:
            raise ValueError("it has both a base directive and file-local names")
        return reference

    def unscope_node(node: Term) -> Term:
        if not (is_blank(node) and node.endswith(scope)):
            return map_iris(node, unscope_iri)
        label = split_blank_node(node)[0]
        if source.make_blank_node(label) == node:
            return f"_:{label}"
        if text_quads.get_id(node) is not None:
            raise ValueError("a result belongs to a blank node without a plain label")
        return node

    return map_inner_terms(term, unscope_node)
