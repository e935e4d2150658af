"""Assess a graph, and export a network to pgmpy."""

from typing import TYPE_CHECKING, Any, Unpack, cast

from prov_belief.api.inputs import (
    Data,
    Domain,
    get_unfilled_store,
    is_graph,
    is_live_graph,
    to_quads,
)
from prov_belief.api.options import AssessmentOptions, apply_options
from prov_belief.assessment import (
    Assessment,
    Name,
    NodeLookup,
    build_named_network,
    create_compiler,
    mark_result_rows,
)
from prov_belief.errors import UsageError
from prov_belief.formats import apply_change_to_graph, change_document, from_rdflib
from prov_belief.inference import Settings
from prov_belief.inference.exchange import to_model
from prov_belief.instants import Cutoff
from prov_belief.terms import DEFAULT_GRAPH, Term

if TYPE_CHECKING:
    from prov.model import ProvDocument
    from rdflib import Graph, URIRef


def assess(
    data: Data,
    *,
    strict: bool = True,
    graph: "str | URIRef | Graph | None" = None,
    learn: bool = False,
    graph_facts: bool = False,
    profile: str | None = None,
    domain: "Domain | None" = None,
    as_of: Cutoff | None = None,
    engine: str = Settings().engine,
    tolerance: float = Settings().tolerance,
    exact: bool = False,
) -> Assessment:
    """Compute every result, and write them into ``data``, replacing earlier ones.

    Args:
        data: An rdflib Graph or Dataset, or a ProvDocument, which gets its results as attributes.
        strict: Raise on validation errors. Either way, all other results are written.
        graph: The named graph of a Dataset that receives the results, instead of the default graph.
        learn: First learn the ratings that ``data`` does not state. They are returned as the
            result's ``learning``, and are not written. Nothing is written to a live store.
        graph_facts: Treat the triples in each named graph that has provenance as facts.
        profile: Bundled default ratings to use, such as ``"pipeline"``; they are not written.
        domain: A pgmpy model, or an XMLBIF or BIF file; ``pb:variable`` binds claims to it.
        as_of: Use only what was reported by this time, or by the end of this date. The results of
            a live store stay current, so they are then returned and not written.
        engine: ``"native"`` or ``"pgmpy"``.
        tolerance: The target sampling error, where a network is too large to solve exactly.
        exact: Report such a network as an error instead of sampling it.

    Raises:
        DataError: The data is invalid. Results that do not depend on the errors are written.
    """
    quads = to_quads(data)
    target = _resolve_results_graph(data, graph)
    # An empty graph or a live store is still being filled, so what it lacks is not an error.
    is_partial = is_live_graph(data) or bool(mark_result_rows(quads).all())
    result = apply_options(
        quads,
        learn=learn,
        graph_facts=graph_facts,
        profile=profile,
        domain=domain,
        as_of=as_of,
        engine=engine,
        tolerance=tolerance,
        exact=exact,
    ).assess(allow_empty=is_partial, with_advice=True)
    if not is_graph(data):
        change_document(cast("ProvDocument", data), quads, result.build_change())
    elif (store := get_unfilled_store(data)) is not None:
        store.write_results = lambda: apply_change_to_graph(
            data, quads, result.build_change(target)
        )
    elif not is_live_graph(data) or (as_of is None and not learn):
        apply_change_to_graph(data, quads, result.build_change(target))
    if strict:
        result.raise_for_problems()
    return result


def to_pgmpy(
    data: Data, claim: Name, **options: Unpack[AssessmentOptions]
) -> tuple[Any, dict[str, str]]:
    """Return the network of ``claim`` as a pgmpy ``DiscreteBayesianNetwork``, and its evidence.

    Variables take the labels, or else the local names, of claims and entities. A yes/no variable
    has the states ``"no"`` and ``"yes"``. ``data`` is not changed. The ``options`` are those
    of ``assess``.

    Raises:
        DataError: A validation error affects this network.
    """
    quads, _, domain, _ = apply_options(to_quads(data), **options)
    compiler = create_compiler(quads, domain=domain)
    network = build_named_network(compiler, NodeLookup(compiler.tables), claim)
    return to_model(network.network, network.names, network.state_names)


def _resolve_results_graph(data: Data, graph: "str | URIRef | Graph | None") -> Term:
    if graph is None:
        return DEFAULT_GRAPH
    from rdflib import BNode, ConjunctiveGraph, URIRef

    if not isinstance(data, ConjunctiveGraph):
        raise UsageError(f"graph requires data to be an rdflib Dataset, got {type(data).__name__}.")
    name = graph.identifier if is_graph(graph) else graph
    return from_rdflib(name if isinstance(name, BNode) else URIRef(str(name)))
