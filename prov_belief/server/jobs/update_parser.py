"""Parse a SPARQL Update request into operations.

Oxigraph's own ``update`` does not report which quads it changes, and cannot disable ``LOAD``. So
only the outer grammar is parsed here. Oxigraph parses data and templates as TriG, and patterns as
queries.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from urllib.parse import urljoin

import pyoxigraph as ox

from prov_belief.errors import UsageError
from prov_belief.terms import DEFAULT_GRAPH, Term

VARIABLE_NAMESPACE = "urn:prov-belief:variable:"
"""In a parsed template, a variable is an IRI in this namespace."""

_IRI = r"""<[^<>"{}|^`\x00-\x20]*+>"""
_STRING = "|".join(
    pattern.replace("Q", quote)
    for pattern in (r"Q{3}(?:[^Q\\]++|\\.|Q(?!QQ))*+Q{3}", r"Q(?:[^Q\\\n\r]++|\\.)*+Q")
    for quote in "\"'"
)
# Tokens inside which punctuation has no meaning.
_OPAQUE = rf"<<|{_IRI}|{_STRING}|\\."
_COMMENT = re.compile(rf"({_OPAQUE})|#[^\n\r]*+", re.DOTALL)
_DELIMITER = re.compile(rf"{_OPAQUE}|[{{}};]", re.DOTALL)
_NAME = rf"(?:{_IRI}|[^\s{{}}<]++)"
_QUADS_TOKEN = re.compile(
    rf"""{_OPAQUE}|\|\}}
    |(?<!\^)[?$](?P<variable>[\w·]++)
    |(?P<graph>(?<![\w:@%-])graph(?=\s*+{_NAME}\s*+\{{(?!\|)))
    |(?P<end>\}}\s*+\.?)""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_DECLARATION = re.compile(
    rf"\s*+(?:base|prefix\s*+(?P<prefix>[^\s:]*+):)\s*+(?P<iri>{_IRI})", re.IGNORECASE
)


def _compile_rule(rule: str) -> re.Pattern[str]:
    """Compile a grammar ``rule``, in which a space matches optional whitespace."""
    return re.compile(f" {rule} ".replace(" ", r"\s*+"), re.IGNORECASE)


# These match an operation in which each top-level block is reduced to "{}".
_DATA = _compile_rule(r"(?P<verb>insert|delete) data \{\}")
_DELETE_WHERE = _compile_rule(r"delete where \{\}")
_USING = _compile_rule(rf"using (?P<named>named(?=[\s<]))? (?P<graph>{_NAME})")
_MODIFY = _compile_rule(
    rf"(?:with (?P<with>{_NAME}))? (?=delete|insert)(?P<delete>delete \{{\}})? "
    rf"(?P<insert>insert \{{\}})? (?P<using>(?:using (?:named(?=[\s<]))? {_NAME} )*+)where \{{\}}"
)
_MANAGE = _compile_rule(
    rf"(?P<verb>clear|drop|create) (?:silent)? "
    rf"(?:graph (?P<graph>{_NAME})|(?P<scope>default|named|all))"
)
_TRANSFER = _compile_rule(
    rf"(?P<verb>add|copy|move) (?P<silent>silent)? (?:default|(?:graph)?? (?P<source>{_NAME})) "
    rf"to (?:default|(?:graph)?? (?P<target>{_NAME}))"
)
_LOAD = _compile_rule("load")


@dataclass(frozen=True)
class DataOperation:
    """``INSERT DATA`` or ``DELETE DATA``."""

    is_insert: bool
    quads: list[ox.Quad]


@dataclass(frozen=True)
class ModifyOperation:
    """``DELETE``/``INSERT ... WHERE``, or ``DELETE WHERE``.

    Attributes:
        query: The pattern, as a SELECT query that declares its own prefixes.
        using_graphs: The graphs of the ``USING`` clauses.
        using_named_graphs: The graphs of the ``USING NAMED`` clauses.
    """

    query: str
    delete_template: list[ox.Quad]
    insert_template: list[ox.Quad]
    with_graph: Term | None = None
    using_graphs: tuple[Term, ...] = ()
    using_named_graphs: tuple[Term, ...] = ()

    @property
    def has_dataset(self) -> bool:
        """Whether it has a ``WITH``, ``USING`` or ``USING NAMED`` clause."""
        return bool(self.with_graph or self.using_graphs or self.using_named_graphs)


@dataclass(frozen=True)
class GraphOperation:
    """``CLEAR``, ``DROP`` or ``CREATE``.

    Attributes:
        target: A graph term, or the keyword ``named`` or ``all``.
    """

    verb: str
    target: str


@dataclass(frozen=True)
class TransferOperation:
    """``ADD``, ``COPY`` or ``MOVE``."""

    verb: str
    source: Term
    target: Term
    is_silent: bool


type UpdateOperation = DataOperation | ModifyOperation | GraphOperation | TransferOperation


def parse_update(text: str, prefixes: Mapping[str, str]) -> Iterator[UpdateOperation]:
    """Yield the operations of the request ``text``, in which ``prefixes`` need no declaration.

    Raises:
        SyntaxError: An operation is malformed. Positions do not refer to ``text``.
        UsageError: An operation is ``LOAD``, or its data contains a variable.
    """
    parser = _OperationParser(prefixes)
    for outline, blocks in _split_operations(text):
        if outline := parser.read_prologue(outline).strip():
            yield parser.parse_operation(outline, blocks)


def _split_operations(text: str) -> Iterator[tuple[str, list[str]]]:
    """Yield each operation with its top-level blocks emptied, and the contents of those blocks."""
    text = _COMMENT.sub(lambda match: match[1] or " ", text) + "\n;"
    outline, blocks = "", []
    start = depth = 0
    for token in _DELIMITER.finditer(text):
        depth += (token[0] == "{") - (token[0] == "}")
        if (token[0], depth) == ("{", 1):
            outline += text[start : token.start()] + "{}"
        elif (token[0], depth) == ("}", 0):
            blocks.append(text[start : token.start()])
        elif (token[0], depth) == (";", 0):
            yield outline + text[start : token.start()], blocks
            outline, blocks = "", []
        elif depth < 0:
            break
        else:
            continue
        start = token.end()
    if depth:
        raise SyntaxError


class _OperationParser:
    """Parses the operations of one request, whose declarations accumulate."""

    def __init__(self, prefixes: Mapping[str, str]) -> None:
        self._prefixes, self._base = dict(prefixes), ""

    def read_prologue(self, outline: str) -> str:
        """Record the declarations at the start of ``outline``, and return the remainder."""
        start = 0
        while match := _DECLARATION.match(outline, start):
            start, iri = match.end(), match["iri"][1:-1]
            # urljoin would drop a final "#".
            iri = iri if ":" in iri else urljoin(self._base, iri + "_")[:-1]
            if match["prefix"] is None:
                self._base = iri
            else:
                self._prefixes[match["prefix"]] = iri
        return outline[start:]

    def parse_operation(self, outline: str, blocks: list[str]) -> UpdateOperation:
        if match := _DATA.fullmatch(outline):
            quads = self._parse_quads(blocks[0], allow_variables=False)
            return DataOperation(match["verb"].lower() == "insert", quads)
        if _DELETE_WHERE.fullmatch(outline):
            return ModifyOperation(self._build_query(blocks[0]), self._parse_quads(blocks[0]), [])
        if match := _MODIFY.fullmatch(outline):
            return self._parse_modify(match, blocks)
        if match := _MANAGE.fullmatch(outline):
            verb, scope = match["verb"].lower(), (match["scope"] or "").lower()
            if scope and verb == "create":
                raise SyntaxError
            is_plural = scope in ("named", "all")
            return GraphOperation(verb, scope if is_plural else self._parse_graph(match["graph"]))
        if match := _TRANSFER.fullmatch(outline):
            source, target = map(self._parse_graph, match.group("source", "target"))
            return TransferOperation(match["verb"].lower(), source, target, bool(match["silent"]))
        if _LOAD.match(outline):
            raise UsageError("LOAD is refused: no update opens a URL or a file. Use /documents.")
        raise SyntaxError

    def _parse_modify(self, match: re.Match[str], blocks: list[str]) -> ModifyOperation:
        clauses = [
            (bool(clause["named"]), self._parse_graph(clause["graph"]))
            for clause in _USING.finditer(match["using"])
        ]
        return ModifyOperation(
            query=self._build_query(blocks[-1]),
            delete_template=self._parse_quads(blocks[0]) if match["delete"] else [],
            insert_template=self._parse_quads(blocks[-2]) if match["insert"] else [],
            with_graph=self._parse_graph(match["with"]) or None,
            using_graphs=tuple(graph for is_named, graph in clauses if not is_named),
            using_named_graphs=tuple(graph for is_named, graph in clauses if is_named),
        )

    def _parse_graph(self, name: str | None) -> Term:
        """Resolve the IRI or prefixed ``name``; None is the default graph."""
        if name is None:
            return DEFAULT_GRAPH
        match self._parse_quads(f"<urn:s> <urn:p> {name}", allow_variables=False):
            case [ox.Quad(object=ox.NamedNode() as graph)]:
                return str(graph)
        raise SyntaxError

    def _parse_quads(self, block: str, *, allow_variables: bool = True) -> list[ox.Quad]:
        """Parse the quad pattern ``block`` by translating it to TriG."""

        def translate_token(token: re.Match[str]) -> str:
            if token["variable"] and not allow_variables:
                raise UsageError(f"Expected an RDF term, got the variable {token[0]}. Use WHERE.")
            if token["variable"]:
                return f"<{VARIABLE_NAMESPACE}{token['variable']}>"
            return "} GRAPH " if token["graph"] else "} {" if token["end"] else token[0]

        trig = f"{self._format_prologue()}{{ {_QUADS_TOKEN.sub(translate_token, block)} }}"
        return list(ox.parse(trig, ox.RdfFormat.TRIG))

    def _build_query(self, pattern: str) -> str:
        return f"{self._format_prologue()}SELECT * {{ {pattern} }}"

    def _format_prologue(self) -> str:
        base = f"BASE <{self._base}> " if self._base else ""
        return base + "".join(f"PREFIX {name}: <{iri}> " for name, iri in self._prefixes.items())
