"""Convert the arguments of the public functions to internal types."""

import sys
from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, TypeGuard, cast

from prov_belief.assessment import Name
from prov_belief.errors import UsageError
from prov_belief.formats import from_document, from_graph
from prov_belief.formats.identifiers import is_valid_iri
from prov_belief.inference import DomainVariable
from prov_belief.names import NameIndex
from prov_belief.quads import Quads
from prov_belief.terms import Term, get_text, make_iri

if TYPE_CHECKING:
    from prov.model import ProvDocument
    from rdflib import Graph

    from prov_belief.formats.lazy_store import LazyMemory
    from prov_belief.stores.plugin import ProvBeliefStore

type Data = Graph | ProvDocument
type Domain = str | PathLike[str] | Any
"""A pgmpy ``DiscreteBayesianNetwork``, or the path of an XMLBIF or BIF file."""

LOADED_QUADS_ATTRIBUTE = "_prov_belief_loaded"
"""The attribute of a Dataset from ``load`` that keeps the notes and origins of its quads."""
_FRAME_TYPES = (
    ("pandas", "DataFrame"),
    ("pandas", "Series"),
    ("polars", "DataFrame"),
    ("polars", "LazyFrame"),
    ("polars", "Series"),
)


def is_graph(data: object) -> TypeGuard["Graph"]:
    return _is_instance(data, "rdflib", "Graph")


def is_document(data: object) -> TypeGuard["ProvDocument"]:
    return _is_instance(data, "prov.model", "ProvDocument")


def is_live_graph(data: object) -> bool:
    return is_graph(data) and _is_instance(
        data.store, "prov_belief.stores.plugin", "ProvBeliefStore"
    )


def is_frame(data: object) -> bool:
    """Return whether ``data`` is a data frame or a Series of pandas or Polars."""
    return any(_is_instance(data, module, name) for module, name in _FRAME_TYPES)


def get_unfilled_store(data: object) -> "LazyMemory | None":
    """Return the store of a Dataset from ``load``, if none of its triples has been used yet."""
    store = getattr(data, "store", None) if hasattr(data, LOADED_QUADS_ATTRIBUTE) else None
    return store if _is_instance(store, "prov_belief.formats.lazy_store", "LazyMemory") else None


def to_quads(data: Data) -> Quads:
    """Convert a graph or a document to quads."""
    if is_graph(data):
        # Another thread may fill the store, which deletes its quads.
        quads = from_graph(data, getattr(get_unfilled_store(data), "quads", None))
        if (loaded := getattr(data, LOADED_QUADS_ATTRIBUTE, None)) is not None:
            quads.notes += loaded.notes
            quads.read_as, quads.frame_columns = loaded, loaded.frame_columns
    elif is_document(data):
        quads = from_document(data)
    else:
        raise UsageError(
            "data must be an rdflib Graph or Dataset, or a ProvDocument, got "
            f"{type(data).__name__}. To read files or data frames, call prov_belief.load first."
        )
    return quads


def read_live_subgraph(data: Data, names: Sequence[Name]) -> Quads | None:
    """Return the components of a live store's graph that ``names`` concern; None to read it all."""
    if not is_live_graph(data):
        return None
    from prov_belief.stores.subgraphs import read_store_subgraph

    store = cast("ProvBeliefStore", cast("Graph", data).store)
    is_dataset = _is_instance(data, "rdflib", "ConjunctiveGraph")
    graph = None if is_dataset else store.get_graph_name(cast("Graph", data))
    return read_store_subgraph(store.live, names, graph)


def read_domain_variables(domain: "Domain | None") -> Sequence[DomainVariable]:
    if domain is None:
        return ()
    from prov_belief.inference.exchange import read_domain

    return read_domain(domain)


def parse_graph_name(name: str, quads: Quads) -> Term:
    """Parse ``name``, the value of ``--graph``, with the prefixes of ``quads``."""
    graph = NameIndex(quads).expand_name(name) or make_iri(name.removeprefix("<").removesuffix(">"))
    if not is_valid_iri(get_text(graph)):
        raise UsageError(f'--graph must be a full IRI or a prefixed name, got "{name}".')
    return graph


def _is_instance(data: object, module: str, name: str) -> bool:
    # An instance exists only if its module is loaded, so this never needs to import it.
    return bool(sys.modules.get(module)) and isinstance(data, getattr(sys.modules[module], name))
