"""Extraction of the small part of a large graph that is needed to read tables."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from prov_belief.errors import ReadError
from prov_belief.formats.inputs import Input, load_input
from prov_belief.formats.options import Limits
from prov_belief.formats.source import Source
from prov_belief.formats.tables.canonical_forms import make_answer_label, parse_readings
from prov_belief.formats.tables.cells import split_names
from prov_belief.formats.tables.diagnostics import TableDiagnostics
from prov_belief.formats.tables.layout import find_tables
from prov_belief.formats.tables.nodes import NodeIndex
from prov_belief.formats.tables.table import TableKind
from prov_belief.formats.tables.titles import KEY_COLUMNS
from prov_belief.names import LABEL_PROPERTIES, fold_case, fold_name
from prov_belief.quads import Quads
from prov_belief.terms import Term, Triple, get_text, make_literal
from prov_belief.vocabulary import NONE_OF_THESE, PROPERTY_AXIOMS, owl, pb, rdf

_SAME_AS, _ANSWER, _VALUE = owl("sameAs"), pb("answer"), rdf("value")


class TableNames(NamedTuple):
    """The texts in tables that may name a node.

    Attributes:
        rated: Those that key a row of ratings.
        claims: Those that are reported on or verified.
    """

    all: set[str]
    rated: set[str]
    claims: set[str]


def collect_table_names(files: Iterable[Input], limits: Limits) -> TableNames:
    """Return the names in the table ``files``, ignoring errors."""
    texts, rated, claims = set[str](), set[str](), set[str]()
    for file in files:
        with suppress(ReadError):
            loaded = load_input(file, limits)
            source = Source(PurePath(loaded.path).name, "")
            for table in find_tables(source, loaded.data, limits, TableDiagnostics()):
                texts.update(*(column.texts for column in table.columns.values()))
                if table.kind is TableKind.RATINGS:
                    rated.update(
                        *(table.columns[k].texts for k in KEY_COLUMNS if k in table.columns)
                    )
                elif table.kind in (TableKind.REPORTS, TableKind.VERIFIED):
                    claims.update(table.columns["claim"].texts)
    texts |= {name for text in texts for name in split_names(text)}
    return TableNames(texts.union(map(fold_case, texts)) - {""}, rated - {""}, claims)


def find_named_nodes(quads: Quads, names: TableNames) -> set[Term]:
    """Return the terms of ``quads`` that match ``names``, or that a rated name may misspell."""
    nodes = NodeIndex(quads)
    literals = {term for term in map(make_literal, names.all) if term in nodes}
    return literals.union(
        *map(nodes.names.find_candidates, names.all), *map(nodes.find_intended_nodes, names.rated)
    )


def extract_triples(quads: Quads, nodes: Collection[Term], names: Iterable[str]) -> list[Triple]:
    """Return the triples with the names and roles of ``nodes``, and the labels in ``names``."""

    def get_ids(terms: Iterable[Term]) -> list[int]:
        return [term_id for term_id in map(quads.get_id, terms) if term_id is not None]

    terms, triples = quads.terms, quads.rows[:, :3]
    texts = [text for name in names for text in (name, *parse_readings(name).values())]
    labels = {NONE_OF_THESE, "yes", "no", *(fold_name(make_answer_label(text)) for text in texts)}
    triple_by_value: dict[int, list[int]] = {}
    for triple in triples[triples[:, 1] == quads.get_id(_VALUE)].tolist():
        triple_by_value.setdefault(triple[2], triple)
    selected = [t for t in triple_by_value.values() if fold_name(get_text(terms[t[2]])) in labels]
    selected += triples[np.isin(triples[:, 1], get_ids(PROPERTY_AXIOMS))].tolist()
    naming_properties = (_SAME_AS, _ANSWER, _VALUE, rdf("type"), *LABEL_PROPERTIES)
    for end, complete_properties in ((0, naming_properties), (2, [_SAME_AS])):
        incident = triples[np.isin(triples[:, end], get_ids(nodes))]
        # For any other property, one triple is enough to show the node's role.
        keys = incident.copy()
        keys[~np.isin(incident[:, 1], get_ids(complete_properties)), 2 - end] = 0
        selected += incident[np.sort(np.unique(keys, axis=0, return_index=True)[1])].tolist()
    return [(terms[s], terms[p], terms[o]) for s, p, o in selected]


def find_related_nodes(triples: Iterable[Triple], nodes: Collection[Term]) -> set[Term]:
    """Return the aliases and answers of ``nodes`` in ``triples`` that are not in ``nodes``."""
    related: set[Term] = set()
    for s, p, o in triples:
        if p == _SAME_AS or (p == _ANSWER and s in nodes):
            related.update((s, o))
    return related.difference(nodes)
