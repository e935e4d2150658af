"""Serialize a drawing in Graphviz's DOT language."""

from prov_belief.display import escape_control_characters
from prov_belief.report.drawing.captions import Arrow, Drawing, NodeShape
from prov_belief.report.drawing.geometry import wrap_label
from prov_belief.report.drawing.graph import NodeKind
from prov_belief.report.drawing.styles import Stroke, get_arrow_stroke, get_fill, get_shape_stroke

_SHAPES = {
    NodeKind.ENTITY: "ellipse",
    NodeKind.ACTIVITY: "box",
    NodeKind.AGENT: "house",
    NodeKind.CLAIM: "hexagon",
}
# Graphviz reads escapes such as \N, and HTML entities, even in a quoted string.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})


def to_dot(drawing: Drawing) -> str:
    """Serialize ``drawing``. Nodes are numbered, so user text is only in labels and tooltips."""
    font = "fontname=Helvetica, fontsize=11"
    label = _quote_lines(drawing.title, *drawing.omissions)
    lines = [
        f"graph [rankdir=RL, {font}, label={label}];",
        f"node [{font}];",
        f"edge [{font}];",
        *(f"n{index} [{_format_node(shape)}];" for index, shape in enumerate(drawing.shapes)),
        *(_format_edge(arrow, drawing) for arrow in drawing.arrows),
    ]
    return "digraph lineage {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def _format_node(shape: NodeShape) -> str:
    label = _quote_lines(*wrap_label(shape.label), *shape.annotations)
    tooltip = _quote_lines(shape.label, *(f"{term}: {value}" for term, value in shape.details))
    stroke = _format_stroke(get_shape_stroke(shape), "filled")
    return (
        f"label={label}, shape={_SHAPES[shape.kind]}, peripheries={min(shape.count, 2)}, "
        f'{stroke}, fillcolor="{get_fill(shape)}", tooltip={tooltip}'
    )


def _format_edge(arrow: Arrow, drawing: Drawing) -> str:
    """Format ``arrow`` from successor to predecessor, to keep sources left and claims right."""
    stroke = _format_stroke(get_arrow_stroke(arrow, drawing.shapes))
    attributes = f"label={_quote_lines(arrow.label)}, {stroke}"
    if arrow.is_forward:
        return f"n{arrow.head} -> n{arrow.tail} [dir=back, {attributes}];"
    return f"n{arrow.tail} -> n{arrow.head} [{attributes}];"


def _format_stroke(stroke: Stroke, *styles: str) -> str:
    style = ",".join((*styles, stroke.style))
    return f'color="{stroke.colour}", penwidth={stroke.width}, style="{style}"'


def _quote_lines(*lines: str) -> str:
    return (
        '"'
        + "\\n".join(escape_control_characters(line).translate(_ESCAPES) for line in lines)
        + '"'
    )
