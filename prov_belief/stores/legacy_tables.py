"""Recognises a table in a store migrated from format 1, which kept no record of its files."""

from collections.abc import Iterable
from itertools import compress

from prov_belief.formats.tables.nodes import encode_key, is_minted
from prov_belief.notes import Note
from prov_belief.stores.catalog import Catalog
from prov_belief.stores.contributions import hash_quads, make_pin_key
from prov_belief.terms import Quad, Term
from prov_belief.vocabulary import NONE_OF_THESE, pb, prov, rdf, rdfs

_ANSWER = pb("answer")
_DECLARATION_PREDICATES = (rdfs("label"), rdf("value"))
_RESIDUAL_ANSWER_SUFFIX = f",{encode_key(NONE_OF_THESE)}>"


def adopt_legacy_table(catalog: Catalog, name: str, quads: list[Quad]) -> list[Note]:
    """Add ``quads``, the table ``name`` read alone, to the tables' contribution if all are stored.

    Each table is tested alone, so that the other tables of the store or the load have no effect.

    Returns:
        A note if format 1 stored only some of the table's reports. Those may be another table's.
    """
    store = catalog.store
    stored = list(compress(quads, store.contains_quads(quads)))
    if len(stored) == len(quads):
        pins = map(make_pin_key, hash_quads(quads).tolist())
        metadata = store.get_metadata()
        store.write_loaded({}, dict.fromkeys(pin for pin in pins if pin in metadata))
        merged = dict.fromkeys((*catalog.read_contribution("table"), *quads))
        catalog.set_contributions({"table": list(merged)})
        return []
    reports = [q for q in stored if q[1] == prov("wasAttributedTo") and is_minted(q[0], "report")]
    if not (row_count := catalog.count_contributions(reports).count(0)):
        return []
    message = (
        f"{name}: an earlier version of prov-belief already stored {row_count:,} of its rows. "
        "`unload` and `--replace` keep them until their original table is loaded again, unchanged."
    )
    return [Note("unrecorded-file", message)]


def remove_orphaned_declarations(catalog: Catalog, removed_quads: Iterable[Quad]) -> None:
    """Remove the minted nodes of ``removed_quads`` that have only declarations left.

    The reader does not repeat a stored label or answer, so no contribution has those of format 1.
    An answer that stayed would change the beliefs in the other answers.
    """
    nodes = {term for s, _, o, _ in removed_quads for term in (s, o)}
    # Answers go first, because they keep their question in use.
    for kind in ("answer", "claim", "source", "report"):
        removals = [
            quad
            for node in nodes
            if is_minted(node, kind)
            for quad in _find_orphaned_declarations(catalog, node)
        ]
        nodes.update(quad[0] for quad in removals)
        catalog.remove_unowned(list(dict.fromkeys(removals)))


def _find_orphaned_declarations(catalog: Catalog, node: Term) -> list[Quad]:
    """Return the quads that declare ``node``, or none if any other quad mentions it."""
    match_data, declarations = catalog.store.match_data, list[Quad]()
    for quad in match_data((None, None, node, None)):
        if quad[1] != _ANSWER:
            return []
        declarations.append(quad)
    for quad in match_data((node, None, None, None)):
        if quad[1] in _DECLARATION_PREDICATES:
            declarations.append(quad)
        elif (
            quad[1] == _ANSWER
            and quad[2].endswith(_RESIDUAL_ANSWER_SUFFIX)
            and (answer_quads := _find_orphaned_declarations(catalog, quad[2]))
        ):
            declarations += answer_quads
        else:
            return []
    return declarations
