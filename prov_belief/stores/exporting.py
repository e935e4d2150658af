"""Prepares a store's quads for a format that has no prefixes."""

import numpy as np

from prov_belief.partitioning.schema import GraphMetadata, GraphSchema
from prov_belief.provenance.nodes import ABSOLUTE_IRI, expand_prefixed_name
from prov_belief.quads import Quads
from prov_belief.stores.live import LiveStore
from prov_belief.terms import get_text, is_literal, make_literal
from prov_belief.vocabulary import PROPERTY_AXIOMS, xsd


def export_quads(store: LiveStore) -> Quads:
    """Return all quads of ``store``, expanding each literal that names a node, as "ex:a" may."""
    quads = store.dump_quads()
    expanded_by_id = {}
    for term_id, term in enumerate(quads.terms):
        if is_literal(term) and ":" in (text := get_text(term).strip()):
            iri = expand_prefixed_name(text, quads.prefixes)
            if iri != text and ABSOLUTE_IRI.fullmatch(iri):
                expanded_by_id[term_id] = make_literal(iri, xsd("anyURI"))
    axioms = (quad[:3] for p in PROPERTY_AXIOMS for quad in store.match((None, p, None, None)))
    schema, rows = GraphSchema(axioms, GraphMetadata(), {}), quads.rows
    for row in np.flatnonzero(np.isin(rows[:, 2], list(expanded_by_id))).tolist():
        if schema.takes_nodes(quads.terms[rows[row, 1]]):
            (rows[row, 2],) = quads.intern([expanded_by_id[rows[row, 2]]])
    return quads
