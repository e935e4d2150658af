"""Compute the size and outline of a shape from its text. Lengths are CSS pixels."""

import math
import re
import textwrap
import unicodedata
from dataclasses import dataclass

from prov_belief.report.drawing.captions import NodeShape
from prov_belief.report.drawing.graph import NodeKind

LINE_HEIGHT = 14
_STACK_OFFSETS = (8, 4)
# The target length of a label's line, in characters. A long label or word gets a few more.
NARROW_COLUMNS, WIDE_COLUMNS = 15, 30
_MAX_LINES, _MAX_EXTRA_COLUMNS = 3, 12
_LABEL_SIZE, _ANNOTATION_SIZE = 12, 11
_MAX_LENGTH_WITH_PARENTHESIS = 30
_FINAL_PARENTHESIS = re.compile(r" \([^()]*\)$")
_BREAK_POINTS = re.compile(r"(\s+)|(?<=[_/:-])")
_ROOF_HEIGHT = 10
_NARROW_CHARACTERS, _WIDE_CHARACTERS = frozenset(" !'(),./:;I[]fijlrt|-"), frozenset("%@MWmw…")
# Total (horizontal, vertical) padding around the text.
_PADDING = {
    NodeKind.ENTITY: (12, 12),
    NodeKind.ACTIVITY: (16, 14),
    NodeKind.AGENT: (16, 10 + _ROOF_HEIGHT),
    NodeKind.CLAIM: (30, 18),
}


@dataclass(frozen=True, slots=True)
class ShapeGeometry:
    """The outline and text position of a shape, centred on the origin.

    Attributes:
        path: SVG path data.
        top: The baseline of the first line of text.
        stack_offsets: The offset of each copy drawn behind a folded shape.
    """

    lines: tuple[str, ...]
    width: int
    height: int
    path: str
    top: float
    stack_offsets: tuple[int, ...]

    def get_baseline(self, line: int) -> float:
        return round(self.top + line * LINE_HEIGHT, 1)


def build_geometry(shape: NodeShape, columns: int) -> ShapeGeometry:
    lines = wrap_label(shape.label, columns)
    widths = [estimate_text_width(line, _LABEL_SIZE) for line in lines]
    widths += (estimate_text_width(line, _ANNOTATION_SIZE) for line in shape.annotations)
    text_height = LINE_HEIGHT * len(widths)
    padding_x, padding_y = _PADDING[shape.kind]
    if shape.kind is NodeKind.ENTITY:
        padding_y += text_height // 4
        # An ellipse is narrower at the first and last lines.
        for index in range(len(widths)):
            edge = abs(2 * index + 1 - len(widths)) * LINE_HEIGHT + _LABEL_SIZE * 0.75
            widths[index] /= math.sqrt(1 - (edge / (text_height + padding_y)) ** 2)
    width, height = _round_to_even(max(widths) + padding_x), _round_to_even(text_height + padding_y)
    top = (
        LINE_HEIGHT * 0.78
        - text_height / 2
        + (_ROOF_HEIGHT / 2 if shape.kind is NodeKind.AGENT else 0)
    )
    stack_offsets = _STACK_OFFSETS if shape.count > 1 else ()
    return ShapeGeometry(
        lines, width, height, build_path(shape.kind, width, height), top, stack_offsets
    )


def wrap_label(label: str, columns: int = NARROW_COLUMNS) -> tuple[str, ...]:
    """Wrap ``label`` to about ``columns`` characters. A long one loses a final parenthesis."""
    if len(label) > _MAX_LENGTH_WITH_PARENTHESIS:
        label = _FINAL_PARENTHESIS.sub("", label)
    longest = max(map(len, label.split()), default=0)
    columns = min(max(columns, longest, len(label) // _MAX_LINES + 4), columns + _MAX_EXTRA_COLUMNS)
    wrapper = textwrap.TextWrapper(columns, max_lines=_MAX_LINES, placeholder="…")
    if longest > columns:
        wrapper.wordsep_re = _BREAK_POINTS
    return tuple(wrapper.wrap(label)) or ("",)


def build_path(kind: NodeKind, width: int, height: int) -> str:
    x, y = width // 2, height // 2
    slope = min(_ROOF_HEIGHT, y)
    match kind:
        case NodeKind.ENTITY:
            return f"M{-x} 0a{x} {y} 0 1 0 {width} 0a{x} {y} 0 1 0 {-width} 0z"
        case NodeKind.ACTIVITY:
            return f"M{-x} {-y}H{x}V{y}H{-x}z"
        case NodeKind.AGENT:
            return f"M{-x} {slope - y}L0 {-y}L{x} {slope - y}V{y}H{-x}z"
        case NodeKind.CLAIM:
            return f"M{-x} 0L{slope - x} {-y}H{x - slope}L{x} 0L{x - slope} {y}H{slope - x}z"


def estimate_text_width(text: str, size: float) -> float:
    """Estimate the width of ``text`` in Helvetica at ``size`` pixels, without font metrics."""
    return size * sum(map(_estimate_em_width, text))


def _estimate_em_width(character: str) -> float:
    if character in _NARROW_CHARACTERS:
        return 0.3
    if character in _WIDE_CHARACTERS:
        return 0.9
    if unicodedata.east_asian_width(character) in "WF":
        return 1.05
    return 0.7 if character.isupper() else 0.56


def _round_to_even(length: float) -> int:
    return 2 * round(length / 2)
