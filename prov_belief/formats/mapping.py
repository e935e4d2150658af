"""Helpers for the readers that convert another data model to PROV-O."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from prov_belief.terms import DEFAULT_GRAPH, Quad, Term, make_literal
from prov_belief.vocabulary import NODE_PROPERTIES, pb, prov, rdf, rdfs, xsd

TYPE = rdf("type")
WARNING_SPECIFICITY = "0.9"
"""The specificity of a test whose severity is a warning: it may fail on correct data."""
PARTIAL_RUN = "partial-run"
"""The kind of a note that fails every gate, because part of a run is missing from the input."""
SKIPPED_DBT_RUN_MESSAGE = (
    "dbt skipped models or tests although none had failed, as in a run that was interrupted."
)

_LABEL = rdfs("label")
_NODE_ANNOTATIONS = frozenset(map(pb, NODE_PROPERTIES))


class TripleSet:
    """An insertion-ordered set of triples in the default graph."""

    def __init__(self) -> None:
        self._quads: dict[Quad, None] = {}

    def add(self, subject: Term, predicate: Term, value: Term) -> None:
        self._quads[subject, predicate, value, DEFAULT_GRAPH] = None

    def declare_node(self, node: Term, class_name: str, label: str = "") -> None:
        """Give ``node`` the PROV class ``class_name``, and ``label`` unless that is empty."""
        self.add(node, TYPE, prov(class_name))
        self.add_label(node, label)

    def add_label(self, node: Term, label: str) -> None:
        if label:
            self.add(node, _LABEL, make_literal(label))

    def add_time(self, node: Term, name: str, time: datetime | None) -> None:
        """Add the PROV time property ``name`` to ``node``, unless ``time`` is None."""
        if time:
            self.add(node, prov(name), make_literal(time.isoformat(), xsd("dateTime")))

    def add_plan(self, activity: Term, plan: Term, association: Term) -> None:
        self.add(activity, prov("qualifiedAssociation"), association)
        self.declare_node(association, "Association")
        self.add(association, prov("hadPlan"), plan)

    def add_unlisted_output(self, activity: Term, node: Term, name: str) -> None:
        """Add ``node`` as the output of the failed ``activity``, which is called ``name``."""
        self.declare_node(node, "Entity", format_unlisted_output(name))
        self.add(node, prov("wasGeneratedBy"), activity)

    def __iter__(self) -> Iterator[Quad]:
        return iter(self._quads)

    def __len__(self) -> int:
        return len(self._quads)


def format_unlisted_output(name: str) -> str:
    """Return the label of the placeholder through which a failed run with no output counts."""
    return f"unlisted output of {name}"


def is_node_property(predicate: Term) -> bool:
    """Return whether a string value of ``predicate`` names a node."""
    return predicate in _NODE_ANNOTATIONS


def get_object(value: object, *path: str) -> dict[str, Any]:
    """Return the JSON object at the keys ``path`` in ``value``, or else an empty object."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def list_values(value: object) -> list[Any]:
    """Return the JSON ``value`` as an array, which is empty for null."""
    if isinstance(value, list):
        return value
    return [] if value is None else [value]


def format_scalar(value: object) -> str:
    """Return a JSON scalar as text that UTF-8 can encode, and anything else as empty text."""
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="backslashreplace").decode()
    return str(value).lower() if isinstance(value, int | float) else ""
