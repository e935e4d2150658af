"""Assign coordinates within ordered layers, so that edges are short and nothing overlaps."""

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import accumulate, chain, pairwise

_SWEEP_COUNT, _STRAIGHTENING_PASS_COUNT = 12, 3
_TOLERANCE = 0.5


def assign_coordinates(
    layers: Sequence[Sequence[int]],
    routes: Collection[Sequence[int]],
    breadths: Mapping[int, float],
) -> dict[int, float]:
    """Return the centre of each vertex along its layer, in pixels from the drawing's edge.

    Args:
        layers: The vertices of each layer, in order.
        routes: The vertices on each edge, including the dummy vertices in between.
        breadths: The space that each vertex needs along its layer.
    """
    neighbours: dict[int, list[int]] = {}
    for a, b in chain.from_iterable(map(pairwise, routes)):
        neighbours.setdefault(a, []).append(b)
        neighbours.setdefault(b, []).append(a)
    packed = [
        list(accumulate(((breadths[a] + breadths[b]) / 2 for a, b in pairwise(layer)), initial=0.0))
        for layer in layers
    ]
    rows = list(zip(layers, packed, strict=True))
    centres = {
        vertex: offset - offsets[-1] / 2
        for layer, offsets in rows
        for vertex, offset in zip(layer, offsets, strict=True)
    }
    for layer, offsets in (rows + rows[::-1]) * _SWEEP_COUNT if routes else ():
        target_shifts = [
            sum(map(centres.__getitem__, neighbours[vertex])) / len(neighbours[vertex]) - offset
            for vertex, offset in zip(layer, offsets, strict=True)
        ]
        for vertex, offset, shift in zip(layer, offsets, _fit_isotonic(target_shifts), strict=True):
            centres[vertex] = offset + shift
    _align_dummy_vertices(layers, routes, breadths, centres)
    edge = min(centre - breadths[vertex] / 2 for vertex, centre in centres.items())
    return {vertex: centre - edge for vertex, centre in centres.items()}


def _align_dummy_vertices(
    layers: Sequence[Sequence[int]],
    routes: Collection[Sequence[int]],
    breadths: Mapping[int, float],
    centres: dict[int, float],
) -> None:
    """Align the dummy vertices of each long edge in ``centres``, where their neighbours allow."""
    previous = {b: a for layer in layers for a, b in pairwise(layer)}
    following = {a: b for b, a in previous.items()}

    def get_bound(vertex: int, adjacent: Mapping[int, int], side: int) -> float:
        if (other := adjacent.get(vertex)) is None:
            return side * math.inf
        return centres[other] - side * (breadths[other] + breadths[vertex]) / 2

    # Each pass frees space for the next.
    for route in [route for route in routes if len(route) > 2] * _STRAIGHTENING_PASS_COUNT:
        run: list[int] = []
        low, high, start = -math.inf, math.inf, centres[route[0]]
        for vertex in route[1:-1]:
            lower_bound, upper_bound = (
                get_bound(vertex, previous, -1),
                get_bound(vertex, following, 1),
            )
            if run and max(low, lower_bound) > min(high, upper_bound) + _TOLERANCE:
                start = centres[run[-1]]
                run, low, high = [], lower_bound, upper_bound
            run.append(vertex)
            low, high = max(low, lower_bound), min(high, upper_bound)
            centres.update(dict.fromkeys(run, min(max(start, low), high)))


def _fit_isotonic(values: Sequence[float]) -> list[float]:
    """Return the closest non-decreasing sequence to ``values`` (pool adjacent violators)."""
    blocks: list[tuple[float, int]] = []
    for value in values:
        total, size = value, 1
        while blocks and blocks[-1][0] * size > total * blocks[-1][1]:
            block_total, block_size = blocks.pop()
            total, size = total + block_total, size + block_size
        blocks.append((total, size))
    return [total / size for total, size in blocks for _ in range(size)]
