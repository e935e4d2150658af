"""Read-only SPARQL queries that open no URL or file.

Oxigraph evaluates them. Its ``query`` accepts no update, hence no ``LOAD``, and its ``FROM`` only
selects among the store's graphs. It has no option to disable ``SERVICE``, so that is rejected here.
"""

import re
import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

import pyoxigraph as ox

from prov_belief.errors import UsageError
from prov_belief.formats import to_oxigraph
from prov_belief.formats.prefixes import merge_prefixes
from prov_belief.quads import Change, Quads
from prov_belief.sparql_syntax import describe_syntax_error
from prov_belief.vocabulary import PREFIXES

type Results = ox.QuerySolutions | ox.QueryBoolean | ox.QueryTriples

# Oxigraph recurses on each bracket and operator, and a stack overflow would end the process.
MAX_OPERATORS = 10_000
_OPERATOR = re.compile(r"[({\[|&+*!]")
_STACK_BYTES = 255 * 2**20
_stack_size_lock = threading.Lock()
_has_large_stack = ContextVar("has_large_stack", default=False)

_UPDATE = re.compile(
    r"(\s|#.*|base\s*<[^>]*>|prefix\s*[^\s:]*:\s*<[^>]*>)*+"
    r"(insert|delete|load|clear|drop|create|add|move|copy|with)",
    re.IGNORECASE,
)


def _build_keyword_pattern(keyword: str) -> str:
    """Return a regular expression for ``keyword`` that allows a Unicode escape for any letter."""
    return "".join(
        rf"(?:{letter}|\\u(?:0000)?00(?:{ord(letter):x}|{ord(letter.upper()):x}))"
        for letter in keyword
    )


_SERVICE = re.compile(
    rf"({_build_keyword_pattern('serv')})({_build_keyword_pattern('ice')})(\s*silent)?",
    re.IGNORECASE,
)
_FROM = re.compile(
    rf"(?<![?$:/]){_build_keyword_pattern('from')}(?=[\s<#]|named|[\w.-]*:)", re.IGNORECASE
)


def build_query_store(quads: Quads, change: Change | None = None) -> ox.Store:
    """Build an in-memory store of ``quads`` after ``change``, with the union as default graph."""
    store = to_oxigraph(quads, change)
    # Oxigraph's own union gives one solution for each graph that contains a triple.
    if next(store.named_graphs(), None) is not None:
        store.update("INSERT { ?s ?p ?o } WHERE { GRAPH ?g { ?s ?p ?o } }")
    return store


def build_prefixes(data_prefixes: Mapping[str, str]) -> dict[str, str]:
    """Return the prefixes that need no declaration: the built-in ones and ``data_prefixes``."""
    prefixes = {name: PREFIXES[name] for name in ("pb", "prov")}
    merge_prefixes(prefixes, data_prefixes)
    return PREFIXES | prefixes


def parse_graph_names(iris: Iterable[str]) -> list[ox.NamedNode]:
    """Return a node for each distinct value in ``iris``; raise UsageError if one is invalid."""
    nodes = []
    for iri in dict.fromkeys(iris):
        try:
            nodes.append(ox.NamedNode(iri))
        except ValueError as error:
            raise UsageError(f"A graph name must be an absolute IRI, got {iri!r}.") from error
    return nodes


def _misspell_service(match: re.Match[str]) -> str:
    """Turn the v of a match of ``_SERVICE`` into w, whether it is a letter or a Unicode escape."""
    return match[1][:-1] + chr(ord(match[1][-1]) + 1) + match[2] + (match[3] or "")


class Query:
    """A validated SELECT, ASK, CONSTRUCT or DESCRIBE query that fetches nothing.

    Attributes:
        prefixes: The prefixes that it may use without a declaration.

    Raises:
        UsageError: ``text`` is invalid, is too complex, is an update, or uses ``SERVICE``.
    """

    def __init__(self, text: str, prefixes: Mapping[str, str] | None = None) -> None:
        self._text, self.prefixes = text, build_prefixes(prefixes or {})
        if len(_OPERATOR.findall(text)) > MAX_OPERATORS:
            raise UsageError(f"The query has more than {MAX_OPERATORS:,} brackets and operators.")
        run_on_large_stack(self._validate_text)

    @property
    def may_choose_graphs(self) -> bool:
        """Whether it may have a ``FROM``, which Oxigraph's ``default_graph`` would override."""
        return _FROM.search(self._text) is not None

    def run[Value](
        self, store: ox.Store, consume: Callable[[Results], Value], **options: Any
    ) -> Value:
        """Evaluate the query on ``store``, and return ``consume(results)``.

        Args:
            consume: Runs in the evaluating thread, which Oxigraph's results cannot leave.
            options: Passed to Oxigraph's ``query``, such as ``default_graph``.

        Raises:
            UsageError: Evaluation fails, as for an unknown function.
        """
        try:
            return run_on_large_stack(
                lambda: consume(store.query(self._text, prefixes=self.prefixes, **options))
            )
        except (RuntimeError, SyntaxError) as error:
            raise UsageError(f"The query cannot be answered: {error}") from error

    def _validate_text(self) -> None:
        """Use Oxigraph's own parser to decide whether "service" is a keyword in the query.

        Changing one letter invalidates the keyword, but not a string, IRI, name or comment. So a
        query that still parses has no such keyword, and the trial is safe.
        """
        error = self._find_syntax_error(self._text)
        if error is None:
            return
        if _UPDATE.match(self._text):
            raise UsageError("Updates and LOAD are refused: a query only reads.")
        if self._find_syntax_error(self._text, lambda _: "GRAPH") is None:
            raise UsageError("SERVICE is refused: no query opens a URL.")
        message = describe_syntax_error(self._text, error, self.prefixes, self._find_syntax_error)
        raise UsageError(message) from error

    def _find_syntax_error(
        self, text: str, replace: Callable[[re.Match[str]], str] = _misspell_service
    ) -> Exception | None:
        """Parse ``text``, with each "service" passed through ``replace``, and return any error."""
        prefixes = {_SERVICE.sub(replace, name): iri for name, iri in self.prefixes.items()}
        try:
            # An evaluation error implies a successful parse, and ``run`` reports it.
            with suppress(RuntimeError):
                ox.Store().query(_SERVICE.sub(replace, text), prefixes=prefixes)
        except (SyntaxError, UnicodeError) as error:
            return error
        return None


def run_on_large_stack[Value](function: Callable[[], Value]) -> Value:
    """Call ``function`` in a thread with a large stack, so that this thread can handle SIGINT.

    Nested calls stay in that thread: starting one costs more than a small query.
    """
    if _has_large_stack.get():
        return function()
    future: Future[Value] = Future()

    def resolve_future() -> None:
        _has_large_stack.set(True)
        try:
            future.set_result(function())
        except BaseException as error:
            # The frames may reference results, which must be freed in this thread.
            future.set_exception(error.with_traceback(None))

    with _stack_size_lock:
        previous_size = threading.stack_size(_STACK_BYTES)
        try:
            threading.Thread(target=resolve_future, daemon=True).start()
        finally:
            threading.stack_size(previous_size)
    return future.result()
