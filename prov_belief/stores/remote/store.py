"""Read an external triple store into quads, and write their assessment back."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cache
from os import PathLike

import numpy as np

from prov_belief.assessment import Assessment, build_assessment_record
from prov_belief.errors import ReadError, UsageError, WriteError
from prov_belief.fact_terms import GRAPH_FACTS_QUAD, REIFIES, is_description, split_triple_term
from prov_belief.formats import ReadOptions, read
from prov_belief.formats.catalogue import is_table
from prov_belief.formats.identifiers import make_valid_iri
from prov_belief.formats.rdf import repair_term
from prov_belief.formats.source import Source
from prov_belief.notes import Note, format_names
from prov_belief.quads import Quads
from prov_belief.stores.remote import virtuoso
from prov_belief.stores.remote.blank_patterns import BlankNodePatternBuilder
from prov_belief.stores.remote.endpoint import Endpoint, redact_url
from prov_belief.stores.remote.paging import IncompleteReadError
from prov_belief.stores.remote.protocol import EndpointConnection, RequestError, is_sendable
from prov_belief.stores.remote.reading import EndpointReader
from prov_belief.stores.remote.writing import IndeterminateWriteError, PatternTriple, ResultWriter
from prov_belief.terms import (
    Quad,
    Term,
    Triple,
    get_text,
    is_blank,
    is_literal,
    is_triple_term,
    make_iri,
    map_inner_terms,
)
from prov_belief.vocabulary import PROPERTY_AXIOMS

_CHARACTER_ESCAPE = re.compile(r'\\[tbnrf"\\]')


class RemoteStore:
    """An external store. Call ``read``, then ``write`` with the assessment of its result."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint, self._graph = endpoint, make_iri(endpoint.graph)
        self._is_virtuoso = self._has_triple_terms = False
        self._blank_node_quads: list[Quad] = []
        # The remote term for each local term that differs from it.
        self._remote_terms: dict[Term, Term] = {}

    def read(
        self, files: Sequence[str | PathLike[str]] = (), options: ReadOptions | None = None
    ) -> Quads:
        """Return the triples of the store that the model needs, merged with ``files``.

        Raises:
            ReadError: A file cannot be read, or the store cannot be read completely.
            UsageError: The results graph holds other data.
        """
        # Files may declare which of the store's properties matter; tables name its nodes.
        tables = [file for file in files if is_table(file)]
        quads = read([file for file in files if not is_table(file)], options)
        if options and options.graph_facts:
            quads.add([GRAPH_FACTS_QUAD])
        predicates = {quad[1] for quad in quads}
        axioms = [quad[:3] for quad in quads if quad[1] in PROPERTY_AXIOMS]
        name = redact_url(self._endpoint.url)
        try:
            with self._connect() as connection:
                self._is_virtuoso = virtuoso.is_virtuoso(connection)
                self._create_writer(connection)
                remote_quads = EndpointReader(
                    connection, self._endpoint, self._is_virtuoso, axioms, predicates
                ).read()
        except RequestError as error:
            raise ReadError(f"{error}. Nothing was assessed.") from error
        except IncompleteReadError as error:
            raise ReadError(f"{name} {error}. Nothing was assessed.") from error
        self._add_quads(remote_quads, Source(name, make_valid_iri(name)), quads)
        return read(tables, options, into=quads)

    def write(self, result: Assessment) -> list[Note]:
        """Replace the stored results with ``result``, if there is an update URL; return notes.

        Raises:
            WriteError: The results graph still holds one whole set.
        """
        if self._endpoint.update_url is None:
            return []
        if any(problem.kind == "no-provenance" for problem in result.problems):
            # The likely cause is a wrong URL or a missing permission.
            return [Note("not-written", f"{self._graph} was left as it is.")]
        triples, pattern_triples, omitted = self._address_results(result.build_triples())
        try:
            with self._connect() as connection:
                self._create_writer(connection).replace(
                    [*build_assessment_record(result.tables.times.as_of), *triples], pattern_triples
                )
        except IndeterminateWriteError as error:
            state = "holds either the earlier results or these, whole; run again to be sure"
            raise WriteError(
                f"cannot write the results: {error}. {self._graph} {state}."
            ) from error
        except RequestError as error:
            raise WriteError(
                f"cannot write the results: {error}. {self._graph} is as it was."
            ) from error
        return [_build_omission_note(omitted, result)] if omitted else []

    @contextmanager
    def _connect(self) -> Iterator[EndpointConnection]:
        with closing(EndpointConnection(self._endpoint)) as connection:
            yield connection

    def _create_writer(self, connection: EndpointConnection) -> ResultWriter:
        writer = ResultWriter(connection, self._graph, self._is_virtuoso)
        if writer.has_other_data():
            raise UsageError(
                f"{self._graph} holds triples that are not results. The results graph is never "
                "read and is replaced whole, so name one that has no other use."
            )
        return writer

    def _add_quads(self, remote_quads: list[Quad], source: Source, quads: Quads) -> None:
        table = Quads(remote_quads)
        localize = cache(
            lambda term: source.make_fresh_node() if is_blank(term) else repair_term(term, source)
        )
        terms = [map_inner_terms(term, localize) for term in table.terms]
        self._has_triple_terms = any(map(is_triple_term, terms))
        pairs = zip(terms, table.terms, strict=True)
        self._remote_terms = {
            local_term: remote_term
            for local_term, remote_term in pairs
            if local_term != remote_term
        }
        blank = np.array(list(map(is_blank, terms)), np.bool_)[table.rows[:, ::2]].any(axis=1)
        self._blank_node_quads = [remote_quads[row] for row in np.flatnonzero(blank).tolist()]
        quads.add_rows(quads.intern(terms)[table.rows], source.name)
        quads.notes += source.list_notes()

    def _can_send_value(self, term: Term) -> bool:
        """Return whether ``term``, which is part of a fact, can be written in an update."""
        if is_triple_term(term):
            return self._has_triple_terms and all(
                map(self._can_send_value, split_triple_term(term))
            )
        # Only a code point escape may be processed before the literal is parsed.
        has_code_point = "\\u" in term.lower()
        return not has_code_point and is_sendable(
            _CHARACTER_ESCAPE.sub("", term) if is_literal(term) else term
        )

    def _address_results(
        self, results: Sequence[Triple]
    ) -> tuple[list[Triple], list[PatternTriple], list[Term]]:
        """Split ``results`` into triples, pattern triples, and nodes that cannot be addressed."""
        results_by_node: dict[Term, list[tuple[Term, Term]]] = {}
        unsendable_facts = set()
        for node, name, value in results:
            if not is_description(node, name):
                value = virtuoso.to_decimal(value) if self._is_virtuoso else value
            elif not self._can_send_value(value := self._remote_terms.get(value, value)):
                if name != REIFIES:
                    unsendable_facts.add(node)
                continue
            results_by_node.setdefault(self._remote_terms.get(node, node), []).append((name, value))
        for node in unsendable_facts:
            results_by_node.pop(node, None)
        remote_terms = set(self._remote_terms.values())
        builder = BlankNodePatternBuilder(
            () if self._is_virtuoso else self._blank_node_quads, results_by_node
        )
        triples: list[Triple] = []
        pattern_triples: list[PatternTriple] = []
        addressed: set[Term] = set()
        for node, pairs in results_by_node.items():
            has_stable_label = self._is_virtuoso and is_blank(node) and node in remote_terms
            if is_sendable(
                address := virtuoso.to_blank_node_iri(node) if has_stable_label else node
            ):
                triples += ((address, *pair) for pair in pairs)
                addressed.add(node)
            elif node not in addressed and (pattern := builder.build_pattern(node)):
                fresh = replace(pattern, nodes=pattern.nodes - addressed)
                pattern_triples += ((fresh, *pair) for pair in pairs)
                addressed |= fresh.nodes
        subjects = dict.fromkeys(node for node, _, _ in results)
        return (
            triples,
            pattern_triples,
            [n for n in subjects if self._remote_terms.get(n, n) not in addressed],
        )


def _build_omission_note(nodes: list[Term], result: Assessment) -> Note:
    names = format_names(map(result.lookup.names.get_display_name, nodes), len(nodes))
    message = (
        f"The results of {names} were not written: SPARQL cannot name a node that has no valid "
        "IRI, unless the triples around it in the store single it out. Give each an IRI."
    )
    return Note("results-left-out", message, tuple(map(get_text, nodes)))
