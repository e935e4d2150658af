"""Compute a layered (Sugiyama) layout of a drawing, and route its arrows. Units are pixels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from fast_sugiyama import from_edges

from prov_belief.graph.adjacency import find_connected_groups
from prov_belief.graph.relation import Relation
from prov_belief.report.drawing.captions import Arrow, Drawing, NodeShape
from prov_belief.report.drawing.coordinates import assign_coordinates
from prov_belief.report.drawing.geometry import (
    NARROW_COLUMNS,
    WIDE_COLUMNS,
    ShapeGeometry,
    build_geometry,
    estimate_text_width,
)
from prov_belief.report.drawing.graph import CLAIM_EDGES

_PAGE_WIDTH = 1100
# Text is still legible at this scale.
_MIN_SCALE = 0.75
# A phone shows this width at a legible scale.
_PHONE_WIDTH = 500
_MAX_NARROW_SHAPES = 30
_MARGIN = 12
_LAYER_GAP, _SHAPE_GAP, _COMPONENT_GAP = 24, 12, 28
_DUMMY_BREADTH = 10
_HEAD_LENGTH, _HEAD_HALF_WIDTH = 8, 3.5
_LABEL_SIZE = 11

_Point = tuple[float, float]


@dataclass(frozen=True, slots=True)
class PlacedShape:
    shape: NodeShape
    geometry: ShapeGeometry
    x: int
    y: int


@dataclass(frozen=True, slots=True)
class PlacedArrow:
    """``line`` and ``head`` are SVG path data; a label would be centred on ``x`` and ``y``."""

    arrow: Arrow
    line: str
    head: str
    x: int
    y: int

    @property
    def is_labelled(self) -> bool:
        """True only for arrows between claims; the legend identifies the others."""
        return self.arrow.edge_types[0] in CLAIM_EDGES


@dataclass(frozen=True, slots=True)
class DrawingLayout:
    drawing: Drawing
    width: int
    height: int
    shapes: tuple[PlacedShape, ...]
    arrows: tuple[PlacedArrow, ...]


@dataclass(frozen=True)
class _LayeredComponent:
    """A connected component in layers. A vertex is a shape, or a dummy vertex on a long edge.

    Attributes:
        layers: The vertices of each layer, in order.
        routes: The vertices on the edge between two shapes, from the lower index to the higher.
    """

    layers: list[list[int]]
    routes: dict[tuple[int, int], list[int]]


def compute_layout(drawing: Drawing) -> DrawingLayout:
    """Lay out ``drawing`` left to right, or top to bottom if that fits the page better."""
    components = list(_iter_components(drawing))
    candidates = []
    for is_horizontal, columns in (
        (True, NARROW_COLUMNS),
        (False, WIDE_COLUMNS),
        (False, NARROW_COLUMNS),
    ):
        geometries = [build_geometry(shape, columns) for shape in drawing.shapes]
        layout = _LayoutBuilder(drawing, geometries, is_horizontal).build_layout(components)
        if layout.width * _MIN_SCALE <= _PAGE_WIDTH:
            return layout
        candidates.append(layout)
    return min(candidates, key=lambda layout: layout.width)


def compute_narrow_layout(layout: DrawingLayout) -> DrawingLayout | None:
    """Lay out a small drawing top to bottom, if that suits a phone much better than ``layout``."""
    drawing = layout.drawing
    if layout.width <= _PHONE_WIDTH or len(drawing.shapes) > _MAX_NARROW_SHAPES:
        return None
    geometries = [build_geometry(shape, NARROW_COLUMNS) for shape in drawing.shapes]
    builder = _LayoutBuilder(drawing, geometries, False, _PHONE_WIDTH)
    narrow = builder.build_layout(list(_iter_components(drawing)))
    return narrow if narrow.width <= max(_PHONE_WIDTH, 0.75 * layout.width) else None


def _get_endpoints(arrow: Arrow) -> tuple[int, int]:
    """Return the shape indices in ascending order, which makes the graph acyclic."""
    return min(arrow.tail, arrow.head), max(arrow.tail, arrow.head)


def _iter_components(drawing: Drawing) -> Iterator[_LayeredComponent]:
    """Yield the connected components, the largest first."""
    count = len(drawing.shapes)
    pairs = sorted(set(map(_get_endpoints, drawing.arrows)))
    successors = Relation.from_pairs(pairs)
    groups = find_connected_groups(range(count), successors.edges, successors.inverse.edges)
    for group in sorted(map(sorted, groups), key=len, reverse=True):
        local_index = {shape: index for index, shape in enumerate(group)}
        arcs = [(local_index[a], local_index[b]) for a, b in pairs if a in local_index]
        yield _assign_layers(group, arcs, count) if arcs else _LayeredComponent([group], {})


def _assign_layers(
    shapes: Sequence[int], arcs: list[tuple[int, int]], shape_count: int
) -> _LayeredComponent:
    """Layer one component. ``arcs`` are numbered from 0, or dummy ids would collide with them."""

    def to_vertex(local_index: int | str) -> int:
        return (
            shapes[int(local_index)]
            if int(local_index) < len(shapes)
            else shape_count + int(local_index)
        )

    ((positions, _, _, edges),) = from_edges(arcs)
    layers: dict[float, list[int]] = {}
    for local_index, (_, y) in sorted(positions, key=lambda item: (-item[1][1], item[1][0])):
        layers.setdefault(y, []).append(to_vertex(local_index))
    steps = sorted((to_vertex(a), to_vertex(b)) for a, b in edges or ())
    return _LayeredComponent(list(layers.values()), _build_routes(steps, shape_count))


def _build_routes(
    steps: Sequence[tuple[int, int]], shape_count: int
) -> dict[tuple[int, int], list[int]]:
    next_vertex = dict(steps)
    routes = {}
    for step in steps:
        if step[0] < shape_count:
            route = list(step)
            while route[-1] >= shape_count:
                route.append(next_vertex[route[-1]])
            routes[route[0], route[-1]] = route
    return routes


class _LayoutBuilder:
    """Works in (along, across) coordinates relative to the layers, and converts to (x, y) last."""

    def __init__(
        self,
        drawing: Drawing,
        geometries: Sequence[ShapeGeometry],
        is_horizontal: bool,
        row_width: int = _PAGE_WIDTH,
    ) -> None:
        self._row_width = row_width
        self._drawing, self._geometries, self._is_horizontal = drawing, geometries, is_horizontal
        self._labelled = {
            _get_endpoints(arrow): arrow.label
            for arrow in drawing.arrows
            if arrow.edge_types[0] in CLAIM_EDGES
        }
        self._centres: dict[int, _Point] = {}
        self._paths: dict[tuple[int, int], list[_Point]] = {}

    def build_layout(self, components: Sequence[_LayeredComponent]) -> DrawingLayout:
        """Pack ``components`` into rows of ``row_width``."""
        x = y = right = bottom = float(_MARGIN)
        for component in components:
            along, depths = self._measure_layers(component)
            across = self._compute_layer_offsets(component)
            breadth = max(
                centre + self._get_size(vertex)[1] / 2 for vertex, centre in across.items()
            )
            width, height = self._orient_point((along[-1] + depths[-1] / 2, breadth))
            if x > _MARGIN and x + width > max(self._row_width, right):
                x, y = _MARGIN, bottom + _COMPONENT_GAP
            self._add_component(component, self._orient_point((x, y)), along, depths, across)
            right, bottom = max(right, x + width), max(bottom, y + height)
            x += width + _COMPONENT_GAP
        shapes = (
            PlacedShape(shape, geometry, *map(round, self._orient_point(self._centres[index])))
            for index, (shape, geometry) in enumerate(
                zip(self._drawing.shapes, self._geometries, strict=True)
            )
        )
        arrows = map(self._build_arrow, self._drawing.arrows)
        size = round(right + _MARGIN), round(bottom + _MARGIN)
        return DrawingLayout(self._drawing, *size, tuple(shapes), tuple(arrows))

    def _orient_point(self, point: _Point) -> _Point:
        return point if self._is_horizontal else (point[1], point[0])

    def _get_size(self, vertex: int) -> _Point:
        if vertex >= len(self._geometries):
            return 0, 0
        geometry = self._geometries[vertex]
        along, across = self._orient_point((geometry.width, geometry.height))
        return along, across + 2 * self._get_stack_extent(vertex)

    def _get_stack_extent(self, vertex: int) -> int:
        """Return how far the copies behind a folded shape extend up and to the right."""
        return (
            max(self._geometries[vertex].stack_offsets, default=0)
            if vertex < len(self._geometries)
            else 0
        )

    def _measure_layers(self, component: _LayeredComponent) -> tuple[list[float], list[float]]:
        """Return the centre and the depth of each layer."""
        depths = [
            max(self._get_size(vertex)[0] + 2 * self._get_stack_extent(vertex) for vertex in layer)
            for layer in component.layers
        ]
        layer_by_vertex = {
            vertex: index for index, layer in enumerate(component.layers) for vertex in layer
        }
        edge_counts = [0] * len(depths)
        gaps = [0.0] * len(depths)
        for endpoints, route in component.routes.items():
            for vertex in route[:-1]:
                edge_counts[layer_by_vertex[vertex]] += 1
            if endpoints in self._labelled:
                width = estimate_text_width(self._labelled[endpoints], _LABEL_SIZE)
                gaps[layer_by_vertex[route[0]]] = width if self._is_horizontal else 2 * _LABEL_SIZE
        # Many arrows need a wider gap to be distinguishable.
        gaps = [
            _LAYER_GAP + gap + min(1.5 * edge_count, 50)
            for gap, edge_count in zip(gaps, edge_counts, strict=True)
        ]
        starts = accumulate(
            (depth + gap for depth, gap in zip(depths, gaps, strict=True)), initial=0.0
        )
        return [start + depth / 2 for start, depth in zip(starts, depths, strict=False)], depths

    def _compute_layer_offsets(self, component: _LayeredComponent) -> dict[int, float]:
        """Position vertices within layers. The library ignores sizes, so only its order is used."""
        breadths = {
            vertex: self._get_size(vertex)[1] + _SHAPE_GAP
            if vertex < len(self._geometries)
            else _DUMMY_BREADTH
            for layer in component.layers
            for vertex in layer
        }
        return assign_coordinates(component.layers, component.routes.values(), breadths)

    def _add_component(
        self,
        component: _LayeredComponent,
        corner: _Point,
        along: Sequence[float],
        depths: Sequence[float],
        across: dict[int, float],
    ) -> None:
        layer_depths = {}
        for layer, middle, depth in zip(component.layers, along, depths, strict=True):
            for vertex in layer:
                self._centres[vertex] = corner[0] + middle, corner[1] + across[vertex]
                layer_depths[vertex] = depth
        for endpoints, route in component.routes.items():
            points = []
            for vertex in route:
                middle, offset_across = self._centres[vertex]
                half_size, half_depth = self._get_size(vertex)[0] / 2, layer_depths[vertex] / 2
                if vertex == route[0]:
                    offsets = (
                        half_size + self._get_stack_extent(vertex) * self._is_horizontal,
                        half_depth,
                    )
                elif vertex == route[-1]:
                    offsets = (
                        -half_depth,
                        -half_size - self._get_stack_extent(vertex) * (not self._is_horizontal),
                    )
                else:
                    offsets = -half_depth, half_depth
                points += [(middle + offset, offset_across) for offset in offsets]
            self._paths[endpoints] = points

    def _build_arrow(self, arrow: Arrow) -> PlacedArrow:
        """Route ``arrow`` straight through each layer, and curved between layers."""
        points = self._paths[_get_endpoints(arrow)]
        (a, b), (c, d) = points[1:3]
        label = self._orient_point(((a + c) / 2, (b + d) / 2))
        direction = 1 if arrow.head > arrow.tail else -1
        *points, entry, tip = points[::direction]
        base = tip[0] - direction * _HEAD_LENGTH
        points += [
            (direction * min(direction * entry[0], direction * base), tip[1]),
            (base, tip[1]),
        ]
        line = f"M{self._format_points(points[0])}L{self._format_points(points[1])}"
        for start, end, following in zip(points[1::2], points[2::2], points[3::2], strict=False):
            middle = (start[0] + end[0]) / 2
            curve = self._format_points((middle, start[1]), (middle, end[1]), end)
            line += f"C{curve}L{self._format_points(following)}"
        corners = (base, tip[1] - _HEAD_HALF_WIDTH), (base, tip[1] + _HEAD_HALF_WIDTH)
        return PlacedArrow(
            arrow, line, f"M{self._format_points(tip, *corners)}z", *map(round, label)
        )

    def _format_points(self, *points: _Point) -> str:
        return " ".join(
            f"{round(value, 1):g}" for point in points for value in self._orient_point(point)
        )
