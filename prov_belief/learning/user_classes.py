"""The user's classes, on which learned values are pooled."""

from collections import Counter
from collections.abc import Collection, Sequence

from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import sort_unique
from prov_belief.graph.relation import Relation
from prov_belief.provenance.graph_index import GraphIndex
from prov_belief.terms import is_iri
from prov_belief.vocabulary import PREFIXES, rdf

_BUILT_IN_NAMESPACES = tuple(f"<{PREFIXES[prefix]}" for prefix in ("pb", "prov", "owl", "rdfs"))


def read_user_classes(graph: GraphIndex) -> Relation:
    """Return, from each node, its classes that have an IRI outside the built-in namespaces."""
    types, terms = graph.get_relation(rdf("type")), graph.nodes.terms
    classes = (
        node
        for node in sort_unique(types.objects).tolist()
        if is_iri(terms[node]) and not terms[node].startswith(_BUILT_IN_NAMESPACES)
    )
    return types.select_objects(IndexSet.from_iterable(classes))


def select_smallest_classes(
    member_classes: Sequence[Collection[int]], weights: Sequence[int] | None = None
) -> list[int | None]:
    """Return, for each member, the one of its classes with the fewest members, if it has any.

    Args:
        weights: How many members each element of ``member_classes`` stands for; by default one.
    """
    sizes: Counter[int] = Counter()
    for index, classes in enumerate(member_classes):
        for node in classes:
            sizes[node] += weights[index] if weights else 1
    return [
        min(classes, key=lambda node: (sizes[node], node)) if classes else None
        for classes in member_classes
    ]
