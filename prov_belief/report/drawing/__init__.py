"""Draw a lineage: trace the graph, fold it to a readable size, caption it and lay it out."""

from prov_belief.report.drawing.captions import Drawing, build_drawing
from prov_belief.report.drawing.dot import to_dot
from prov_belief.report.drawing.graph import LineageGraph, trace_all, trace_subject
from prov_belief.report.drawing.layout import compute_layout, compute_narrow_layout

__all__ = [
    "Drawing",
    "LineageGraph",
    "build_drawing",
    "compute_layout",
    "compute_narrow_layout",
    "to_dot",
    "trace_all",
    "trace_subject",
]
