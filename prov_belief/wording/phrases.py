"""Format the names and numbers that appear in sentences."""

import math
import re
from collections.abc import Sequence

from prov_belief.analysis.results import Influence, Named, ReportEffect
from prov_belief.assessment import QuantityResult
from prov_belief.display import format_probability

MAX_TABLE_ROWS = 10
_MAX_NAMES = 4
_DEFAULT_CLASS_NOUNS = {"pb:Source": "sources", "pb:Process": "processes"}


def join_labels(nodes: Sequence[Named]) -> str:
    """Return "A, B and C", or for many ``nodes`` the first few labels and a count."""
    labels = [node.label for node in nodes[:_MAX_NAMES]]
    if len(nodes) > _MAX_NAMES:
        labels[-1] = f"{len(nodes) - _MAX_NAMES + 1:,} more"
    return " and ".join(filter(None, (", ".join(labels[:-1]), *labels[-1:])))


def format_path(nodes: Sequence[Named]) -> str:
    """Return the labels of ``nodes`` joined by arrows, or for a long path the first and a count."""
    labels = [node.label for node in nodes]
    if len(labels) > 2:
        labels[1:] = [f"{len(labels) - 1:,} more"]
    return " -> ".join(labels) or "-"


def describe_quantity(result: QuantityResult) -> str:
    if result.text is None:
        return f"No report gives evidence on {result.label}."
    return f"The median of {result.label}, with its 95% interval, is {result.text}."


def format_median(median: float | None, estimate: QuantityResult) -> str:
    """Format ``median`` to the second significant digit of the interval width of ``estimate``."""
    if median is None:
        return "-"
    if width := (estimate.upper or 0) - (estimate.lower or 0):
        return f"{median:z.{max(1 - math.floor(math.log10(width)), 0)}f}"
    return f"{median:z.12g}"


def quote_claim(claim: Named) -> str:
    """Return the label of ``claim``, quoted if it has several words."""
    return f'"{claim}"' if " " in claim.label and claim.label[0] != "“" else claim.label


def format_belief(value: float | None, error: float | None = None) -> str:
    """Format a computed probability, for which 0 or 1 may be the result of rounding."""
    return format_probability(value, error, certain=False)


def format_rating(value: float) -> str:
    """Format a parameter with three significant digits, but never round it to 0 or 1."""
    text = f"{value:.3g}"
    return text if "e" not in text and (text != "1" or value == 1) else format_probability(value)


def format_crossing(value: float, error: float | None) -> str:
    """Format the parameter ``value`` at which a belief with ``error`` crosses a threshold."""
    return "about " * bool(error) + format_rating(value)


def format_stance(says: float) -> str:
    """Return the verb for a report that gives a claim the probability ``says``."""
    return {1.0: "asserts", 0.0: "denies"}.get(says) or f"gives {format_rating(says)} to"


def format_amount(value: float, error: float | None = None) -> str:
    """Format a utility, a gain or a cost."""
    text = f"{value:,.0f}" if abs(value) >= 1000 else f"{value + 0.0:.4g}"
    return text if error is None else f"{text} ±{error:.2g}"


def format_property(name: str) -> str:
    """Return the camel-case property ``name`` as lowercase words, such as "shared error"."""
    return re.sub("(?=[A-Z])", " ", name).lower()


def describe_parameter(influence: Influence) -> str:
    """Return a phrase such as "prior of Dengue outbreak" or "default accuracy of sources"."""
    if noun := _DEFAULT_CLASS_NOUNS.get(influence.node.label):
        return f"default {influence.term} of {noun}"
    term = format_property(influence.term)
    preposition = "in" if term == "trust" else "of"
    return f"{'assumed ' * influence.is_assumed}{term} {preposition} {influence.node}"


def format_report_status(report: ReportEffect) -> str:
    """Return a suffix such as " (withdrawn)" for the statement of ``report``; it may be empty."""
    return f" ({status})" if (status := get_report_status(report)) else ""


def get_report_status(report: ReportEffect) -> str:
    statuses = (
        (report.is_withdrawn, "withdrawn"),
        (report.is_replaced, "corrected"),
        (report.is_unsupported, "unsupported"),
        (report.repeats, "a copy"),
        (report.miscopies, "a copy error"),
        (report.rebuts, "a rebuttal"),
    )
    return next((text for applies, text in statuses if applies), "")


def capitalize_first(text: str) -> str:
    return text[:1].upper() + text[1:]
