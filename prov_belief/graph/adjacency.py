"""Local searches in graphs that are given as mappings. They cost only what they visit."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import Protocol

import numpy as np

from prov_belief.graph.csr import Csr
from prov_belief.graph.traversal import label_strong_components


class Adjacency[Vertex = int](Protocol):
    """The successors of each vertex: a ``dict`` of collections, or a ``Csr``."""

    def get(self, vertex: Vertex, default: Sequence[Vertex], /) -> Collection[Vertex]: ...


def reverse_edges(edges: Mapping[int, Iterable[int]]) -> dict[int, list[int]]:
    """Return the predecessors of each vertex that has any."""
    predecessors: dict[int, list[int]] = {}
    for source, targets in edges.items():
        for target in targets:
            predecessors.setdefault(target, []).append(source)
    return predecessors


def find_reachable[Vertex](
    starts: Iterable[Vertex],
    edges: Adjacency[Vertex],
    is_allowed: Callable[[Vertex], bool] | None = None,
) -> set[Vertex]:
    """Return ``starts`` and every vertex that they reach through allowed vertices."""
    visited = set(starts)
    pending = list(visited)
    while pending:
        for target in edges.get(pending.pop(), ()):
            if target not in visited and (is_allowed is None or is_allowed(target)):
                visited.add(target)
                pending.append(target)
    return visited


def find_nearest_sources(
    sources: Iterable[int], edges: Adjacency
) -> dict[int, tuple[int, frozenset[int]]]:
    """Return, for each vertex that a source reaches, the least distance and the sources at it."""
    frontier = {source: frozenset((source,)) for source in sources}
    nearest: dict[int, tuple[int, frozenset[int]]] = {}
    distance = 0
    while frontier:
        nearest.update((vertex, (distance, origins)) for vertex, origins in frontier.items())
        arriving: dict[int, list[frozenset[int]]] = {}
        for vertex, origins in frontier.items():
            for target in edges.get(vertex, ()):
                if target not in nearest:
                    arriving.setdefault(target, []).append(origins)
        frontier = {vertex: merge_sets(sets) for vertex, sets in arriving.items()}
        distance += 1
    return nearest


def merge_sets(sets: Sequence[frozenset[int]]) -> frozenset[int]:
    """Return the union of ``sets``, without a copy if one of them contains the others."""
    largest = max(sets, key=len, default=frozenset())
    others = [other for other in sets if other is not largest and not other <= largest]
    return largest.union(*others) if others else largest


def extract_subgraph(roots: Iterable[int], edges: Adjacency) -> tuple[list[int], Csr]:
    """Return the vertices that ``roots`` reach, roots first, and their graph over list indices."""
    vertices = list(dict.fromkeys(roots))
    index_by_vertex = {vertex: index for index, vertex in enumerate(vertices)}
    rows = []
    for vertex in vertices:
        row = []
        for target in edges.get(vertex, ()):
            row.append(index_by_vertex.setdefault(target, len(vertices)))
            if row[-1] == len(vertices):
                vertices.append(target)
        rows.append(row)
    return vertices, Csr.from_lists(rows)


def find_strong_components(roots: Iterable[int], edges: Adjacency) -> list[list[int]]:
    """Return the strongly connected components that ``roots`` reach, successors first."""
    vertices, graph = extract_subgraph(roots, edges)
    if not vertices:
        return []
    labels = label_strong_components(graph, np.arange(len(vertices))).tolist()
    components: list[list[int]] = [[] for _ in range(max(labels) + 1)]
    for vertex, label in zip(vertices, labels, strict=True):
        components[label].append(vertex)
    return components


def find_connected_groups(starts: Iterable[int], *directions: Adjacency) -> list[list[int]]:
    """Group ``starts`` and what they reach through any of ``directions``, breadth first."""
    visited: set[int] = set()
    groups = []
    for start in starts:
        if start in visited:
            continue
        visited.add(start)
        group = [start]
        for vertex in group:
            for edges in directions:
                for neighbor in edges.get(vertex, ()):
                    if neighbor not in visited:
                        visited.add(neighbor)
                        group.append(neighbor)
        groups.append(group)
    return groups


def group_by_shared_keys[Key: Hashable](
    keys_by_vertex: Mapping[int, Iterable[Key]],
) -> list[list[int]]:
    """Group the vertices that share a key, directly or through other vertices."""
    first_vertex_by_key: dict[Key, int] = {}
    links: dict[int, list[int]] = {}
    for vertex, keys in keys_by_vertex.items():
        for key in keys:
            first = first_vertex_by_key.setdefault(key, vertex)
            if first != vertex:
                links.setdefault(vertex, []).append(first)
                links.setdefault(first, []).append(vertex)
    return find_connected_groups(keys_by_vertex, links)
