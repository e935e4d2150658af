"""Recognises a file in a store migrated from format 1, which kept no record of its files."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, compress
from pathlib import PurePath
from urllib.parse import urlsplit
from urllib.request import url2pathname

from prov_belief.formats.linking import find_document_iris
from prov_belief.formats.local_iris import FILE_NAMESPACE
from prov_belief.notes import Note
from prov_belief.stores.blank_labels import find_blank_components, hash_strings, replace_nodes
from prov_belief.stores.catalog import Catalog, StoredFile
from prov_belief.terms import Quad, Term, is_blank, is_literal, map_iris
from prov_belief.vocabulary import (
    OPENLINEAGE_NAMESPACE,
    PREFIXES,
    RATING_PROPERTIES,
    pb,
    prov,
    rdf,
    rdfs,
)

# A table or a direct write may have rated a blank node since its file was loaded.
_RATING_PREDICATES = frozenset(map(pb, RATING_PROPERTIES))
_REFINEMENT_ROUNDS = 3
_ACTIVITY = prov("Activity")
_OPENLINEAGE_PREFIX = f"<{OPENLINEAGE_NAMESPACE}"
_DERIVED_VALUE_PREFIXES = (_OPENLINEAGE_PREFIX, f"<{PREFIXES['prov']}")
_DERIVED_PREDICATES = (
    rdf("type"),
    rdfs("label"),
    *map(prov, ("startedAtTime", "endedAtTime", "qualifiedAssociation", "hadPlan")),
)


def find_legacy_location(catalog: Catalog, file: StoredFile, quads: list[Quad]) -> str | None:
    """Return the path from which format 1 loaded ``file``, whose own quads are ``quads``.

    That is its present path, or else that of a file with its name and all its triples.
    """
    local_quads = [
        quad
        for quad in quads
        if any(FILE_NAMESPACE in term for term in quad) and not any(map(is_blank, quad))
    ]
    iris = find_document_iris(catalog.store.dump_quads(with_results=False).terms)
    iri_by_path = {url2pathname(urlsplit(iri).path): iri for iri in iris if iri.startswith("file:")}
    if file.location in iri_by_path:
        return file.location
    for path, document_iri in sorted(iri_by_path.items()):

        def relocate(iri: str, document_iri: str = document_iri) -> str:
            _, separator, fragment = iri.partition("#")
            return document_iri + separator + fragment if iri.startswith(FILE_NAMESPACE) else iri

        if local_quads and PurePath(path).name == file.name:
            relocated = [
                (map_iris(s, relocate), map_iris(p, relocate), map_iris(o, relocate), g)
                for s, p, o, g in local_quads
            ]
            if all(catalog.store.contains_quads(relocated)):
                return path
    return None


def reuse_legacy_blank_nodes(catalog: Catalog, quads: list[Quad]) -> None:
    """Give the labels in ``quads`` to identical blank nodes that no recorded file contributed."""
    store = catalog.store
    components = [
        component
        for component in find_blank_components(quads)
        if not any(store.contains_quads(component))
    ]
    if not components:
        return
    candidates = defaultdict(list)
    for component in find_blank_components(store.dump_quads(with_results=False)):
        ordinary_quads = (quad for quad in component if quad[1] not in _RATING_PREDICATES)
        if not any(catalog.count_contributions(ordinary_quads)):
            signature, nodes = _compute_signature(component)
            candidates[signature].append((component, nodes))
    for component in components:
        signature, nodes = _compute_signature(component)
        ratings = {quad[1:3] for quad in component if quad[1] in _RATING_PREDICATES}
        for index, (old_quads, old_nodes) in enumerate(candidates[signature]):
            if ratings <= {quad[1:3] for quad in old_quads}:
                del candidates[signature][index]
                new_quads = replace_nodes(old_quads, dict(zip(old_nodes, nodes, strict=True)))
                store.write_loaded(dict.fromkeys(old_quads, False), {})
                store.add(new_quads)
                break


def remove_legacy_events(catalog: Catalog, logs: Iterable[list[Quad]]) -> None:
    """Remove what format 1 derived from each of ``logs`` alone, if it holds a run of that log."""
    store, removals = catalog.store, dict[Quad, bool]()
    for quads in logs:
        stored = [*compress(quads, store.contains_quads(quads)), *_find_run_quads(catalog, quads)]
        unowned = _select_unowned(catalog, stored)
        if any(quad[2] == _ACTIVITY for quad in unowned):
            removals.update(dict.fromkeys(unowned, False))
    store.write_loaded(removals, {})


def _find_run_quads(catalog: Catalog, quads: list[Quad]) -> Iterator[Quad]:
    """Yield what format 1 derived for the runs in ``quads``. Its rules gave other triples."""

    def match(subject: Term | None, predicate: Term, value: Term | None = None) -> list[Quad]:
        matches = catalog.store.match((subject, predicate, value, quads[0][3]))
        return [
            quad
            for quad in matches
            if quad[0].startswith(_OPENLINEAGE_PREFIX)
            and (quad[2].startswith(_DERIVED_VALUE_PREFIXES) or is_literal(quad[2]))
        ]

    runs = {quad[0] for quad in quads if quad[2] == _ACTIVITY}
    # Format 1 merged the jobs that share a UUID.
    runs.update([f"{_OPENLINEAGE_PREFIX}run:{run.rpartition(':')[2]}" for run in runs])
    current_nodes = {quad[0] for quad in quads}
    for run in runs:
        usage, generation = match(run, prov("used")), match(None, prov("wasGeneratedBy"), run)
        yield from (*usage, *generation, *match(run, rdf("type"), _ACTIVITY))
        inputs, outputs = {quad[2] for quad in usage}, {quad[0] for quad in generation}
        nodes = {run, *inputs, *outputs}
        nodes.update(quad[2] for quad in match(run, prov("qualifiedAssociation")))
        for output in outputs:
            yield from (q for q in match(output, prov("wasDerivedFrom")) if q[2] in inputs)
            for union, *_ in match(None, prov("hadMember"), output):
                nodes.add(union)
                yield from (
                    *match(union, prov("hadMember")),
                    *match(union, rdf("type"), prov("Collection")),
                )
        for node in nodes:
            is_obsolete = node not in current_nodes
            for predicate in _DERIVED_PREDICATES if is_obsolete else (rdf("type"), rdfs("label")):
                for quad in match(node, predicate):
                    if (
                        is_obsolete
                        or quad[2].startswith(_OPENLINEAGE_PREFIX)
                        or quad[2].endswith(' as first read"')
                    ):
                        yield quad


def check_unretained_runs(catalog: Catalog) -> list[Note]:
    """Return an error if a retained log shares a dataset with runs from format 1 or an export."""
    retained_nodes = {quad[0] for quad in catalog.read_contribution("event-log")}
    match = catalog.store.match
    accesses = chain(
        ((quad[0], quad[2]) for quad in match((None, prov("used"), None, None))),
        ((quad[2], quad[0]) for quad in match((None, prov("wasGeneratedBy"), None, None))),
    )
    if not any(
        run.startswith(_OPENLINEAGE_PREFIX) and run not in retained_nodes and data in retained_nodes
        for run, data in accesses
    ):
        return []
    message = (
        "The store has OpenLineage runs without their log, from an earlier version or an export, "
        "so new runs on the same datasets cannot be ordered with them. Load those logs again and "
        "unload any export, or load the new logs into a new store."
    )
    return [Note("unretained-logs", message, is_problem=True)]


def _select_unowned(catalog: Catalog, quads: list[Quad]) -> list[Quad]:
    counts = catalog.count_contributions(quads)
    return [quad for quad, count in zip(quads, counts, strict=True) if not count]


def _compute_signature(component: list[Quad]) -> tuple[str, list[Term]]:
    """Return a hash of ``component`` that ignores labels, and its nodes in a canonical order."""
    colors = {term: "_" for quad in component for term in quad if is_blank(term)}
    for _ in range(_REFINEMENT_ROUNDS):
        edges: dict[Term, list[str]] = {node: [] for node in colors}
        for quad in component:
            edge = " ".join(colors.get(term, term) for term in quad)
            for position, term in enumerate(quad):
                if term in edges and quad[1] not in _RATING_PREDICATES:
                    edges[term].append(f"{position} {edge}")
        colors = {node: hash_strings(sorted(node_edges)) for node, node_edges in edges.items()}
    return hash_strings(sorted(colors.values())), sorted(colors, key=colors.__getitem__)
