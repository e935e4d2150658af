"""The style of each node kind and edge type in SVG and DOT. None depends on colour alone."""

from collections.abc import Iterator
from typing import NamedTuple

from prov_belief.report.drawing.captions import Arrow, Drawing, NodeShape
from prov_belief.report.drawing.geometry import build_path
from prov_belief.report.drawing.graph import EdgeType, NodeKind

TEXT_COLOUR, MUTED_COLOUR, ACCENT_COLOUR = "#1c2430", "#5b6573", "#a3195b"
FAULT_COLOUR, _SUSPECT_FILL = "#d12f00", "#ffb09c"

# The shapes and colours of the W3C's PROV diagrams, lightened.
FILLS = {
    NodeKind.ENTITY: "#fffcb3",
    NodeKind.ACTIVITY: "#c9d3fd",
    NodeKind.AGENT: "#fedfa3",
    NodeKind.CLAIM: "#ffffff",
}
_UNCOUNTED_FILL, BACKGROUND_COLOUR = "#f1f2f4", "#ffffff"
_DARK_COLOURS = {
    TEXT_COLOUR: "#e6e9ee",
    MUTED_COLOUR: "#9aa5b4",
    ACCENT_COLOUR: "#f27db5",
    FAULT_COLOUR: "#ff7a55",
    BACKGROUND_COLOUR: "#1a1f27",
    _SUSPECT_FILL: "#6b2412",
    _UNCOUNTED_FILL: "#262c36",
    FILLS[NodeKind.ENTITY]: "#413d1c",
    FILLS[NodeKind.ACTIVITY]: "#2c3868",
    FILLS[NodeKind.AGENT]: "#573c16",
}


class Stroke(NamedTuple):
    colour: str
    width: float
    style: str = "solid"

    @property
    def dashes(self) -> str:
        return {"solid": "none", "dashed": "6 4", "dotted": "1.5 3"}[self.style]


_PLAIN, _SHARED = Stroke(MUTED_COLOUR, 1), Stroke(ACCENT_COLOUR, 3.5)
_SUSPECT, _FAULT_PATH = Stroke(FAULT_COLOUR, 5), Stroke(FAULT_COLOUR, 3)
_LINES = {
    "derived from": (
        _PLAIN,
        (EdgeType.GENERATED, EdgeType.USED, EdgeType.DERIVED, EdgeType.REVISED),
    ),
    "made by": (
        Stroke(MUTED_COLOUR, 1.4, "dotted"),
        (EdgeType.ATTRIBUTED, EdgeType.ASSOCIATED, EdgeType.DELEGATED, EdgeType.PLANNED),
    ),
    "part or version of": (
        Stroke(MUTED_COLOUR, 1, "dashed"),
        (EdgeType.ALIAS, EdgeType.ALTERNATE),
    ),
    "asserts or estimates": (Stroke(TEXT_COLOUR, 2), (EdgeType.ASSERTS, EdgeType.ESTIMATES)),
    "denies": (Stroke(TEXT_COLOUR, 2, "dashed"), (EdgeType.DENIES,)),
}
_STROKES_BY_EDGE_TYPE = {
    edge_type: stroke for stroke, edge_types in _LINES.values() for edge_type in edge_types
}


def get_arrow_stroke(arrow: Arrow, shapes: tuple[NodeShape, ...]) -> Stroke:
    stroke = _STROKES_BY_EDGE_TYPE.get(arrow.edge_types[0], _PLAIN)
    if shapes[arrow.head].is_on_fault_path and shapes[arrow.tail].is_on_fault_path:
        return _FAULT_PATH._replace(style=stroke.style)
    return Stroke(ACCENT_COLOUR, 2, stroke.style) if shapes[arrow.head].is_shared else stroke


def get_shape_stroke(shape: NodeShape) -> Stroke:
    if shape.is_on_fault_path:
        return _SUSPECT if shape.is_suspect else _FAULT_PATH
    if shape.is_shared:
        return _SHARED
    if shape.is_subject:
        return Stroke(TEXT_COLOUR, 2.2)
    return Stroke(MUTED_COLOUR, 1, "dashed" if shape.is_uncounted else "solid")


def get_fill(shape: NodeShape) -> str:
    if shape.is_suspect:
        return _SUSPECT_FILL
    return _UNCOUNTED_FILL if shape.is_uncounted else FILLS[shape.kind]


def build_theme_rules() -> str:
    """Return the CSS that replaces a drawing's colour attributes in a dark theme."""
    return "".join(
        f'[{name}="{light}"] {{ {name}: light-dark({light}, {dark}); }}\n'
        for light, dark in _DARK_COLOURS.items()
        for name in ("fill", "stroke")
    )


class LegendEntry(NamedTuple):
    """A legend entry, with a small sample centred on the origin."""

    text: str
    path: str
    fill: str
    stroke: Stroke
    stack_offsets: tuple[int, ...] = ()


def iter_legend(drawing: Drawing) -> Iterator[LegendEntry]:
    """Yield an entry for each kind of shape and line in ``drawing``."""
    shapes, oval = drawing.shapes, build_path(NodeKind.ENTITY, 26, 14)
    for kind in NodeKind:
        if any(shape.kind is kind for shape in shapes):
            yield LegendEntry(kind, build_path(kind, 26, 14), FILLS[kind], _PLAIN)
    if any(shape.is_suspect for shape in shapes):
        yield LegendEntry("suspect", oval, _SUSPECT_FILL, _SUSPECT)
        yield LegendEntry("path of a fault", "M-14 0H14", "none", _FAULT_PATH)
    if any(shape.is_shared for shape in shapes):
        yield LegendEntry("shared source", oval, BACKGROUND_COLOUR, _SHARED)
    if any(shape.count > 1 for shape in shapes):
        yield LegendEntry("several, drawn as one", oval, BACKGROUND_COLOUR, _PLAIN, (4, 2))
    edge_types = {edge_type for arrow in drawing.arrows for edge_type in arrow.edge_types}
    for text, (stroke, line_types) in _LINES.items():
        if not edge_types.isdisjoint(line_types):
            yield LegendEntry(text, "M-14 0H14", "none", stroke)
