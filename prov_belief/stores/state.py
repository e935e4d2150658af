"""The state that a store keeps beside its quads, and its JSON form."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass, field
from typing import Any, Self

from prov_belief.notes import Note
from prov_belief.partitioning import GraphMetadata
from prov_belief.terms import Term, Triple
from prov_belief.version import __version__

RESULTS_VERSION = 11
"""Increment this when the same data gives other results: stores then recompute on opening."""

Metadata = dict[str, Any]
"""JSON values by key, committed atomically with quads. In an update, None deletes the key."""

READER_NOTES_KEY = "notes"
"""The metadata key of the notes from the latest reading of the retained files, by kind of file."""

TABLE_CONTEXT_KEY = "table-context"
"""The metadata key of the nodes that the retained tables name. A direct write deletes it."""


def update_metadata(metadata: Metadata, update: Metadata) -> None:
    """Apply ``update`` to ``metadata`` in place."""
    for key, value in update.items():
        if value is None:
            metadata.pop(key, None)
        else:
            metadata[key] = value


def list_blob_digests(metadata: Metadata) -> set[str]:
    """Return the blobs in use: a value that is a dictionary may name one under ``"blob"``."""
    return {
        value["blob"] for value in metadata.values() if type(value) is dict and value.get("blob")
    }


def encode_note(note: Note) -> list[Any]:
    """Return the JSON form of ``note``."""
    return [list(value) if type(value) is tuple else value for value in astuple(note)]


def decode_note(values: list[Any]) -> Note:
    """Return the note whose JSON form is ``values``."""
    return Note(*(tuple(value) if type(value) is list else value for value in values))  # type: ignore[arg-type]


def decode_reader_notes(metadata: Mapping[str, Any]) -> list[Note]:
    """Return the notes under ``READER_NOTES_KEY``."""
    return [
        decode_note(values)
        for notes in metadata.get(READER_NOTES_KEY, {}).values()
        for values in notes
    ]


@dataclass
class StoreState:
    """The state that is saved at a checkpoint.

    Attributes:
        metadata: The records of loaded files.
        problems: Each validation error, with the nodes that it names.
        coupled_nodes: The agents, plans and scripts in a connected lineage that has a check.
        dirty_triples: The triples that have changed since the results were written.
        quad_count: The approximate number of quads, excluding results.
        is_stale: Whether all results, ``graph_metadata`` and ``problems`` must be recomputed.
    """

    prefixes: dict[str, str] = field(default_factory=dict)
    metadata: Metadata = field(default_factory=dict)
    graph_metadata: GraphMetadata = field(default_factory=GraphMetadata)
    problems: dict[Note, tuple[Term, ...]] = field(default_factory=dict)
    coupled_nodes: set[Term] = field(default_factory=set)
    dirty_triples: set[Triple] = field(default_factory=set)
    quad_count: int = 0
    is_stale: bool = True

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Self:
        """Decode ``saved``. The state is stale if another version computed the results."""
        state = cls(saved.get("prefixes", {}), saved.get("metadata", {}))
        if (saved.get("version"), saved.get("results_version")) == (__version__, RESULTS_VERSION):
            state.graph_metadata = GraphMetadata(
                **{name: set(terms) for name, terms in saved["graph_metadata"].items()}
            )
            state.problems = {
                decode_note(values): tuple(nodes) for values, nodes in saved["problems"]
            }
            state.coupled_nodes = set(saved["coupled_nodes"])
            state.dirty_triples = set(map(tuple, saved["dirty_triples"]))
            state.quad_count, state.is_stale = saved["size"], saved["is_stale"]
        return state

    def to_json(self) -> dict[str, Any]:
        """Encode the state for ``from_json``."""
        return {
            "version": __version__,
            "results_version": RESULTS_VERSION,
            "is_stale": self.is_stale,
            "size": self.quad_count,
            "coupled_nodes": list(self.coupled_nodes),
            "dirty_triples": [] if self.is_stale else list(self.dirty_triples),
            "prefixes": self.prefixes,
            "metadata": self.metadata,
            "graph_metadata": {
                name: list(terms) for name, terms in vars(self.graph_metadata).items()
            },
            "problems": [(encode_note(note), nodes) for note, nodes in self.problems.items()],
        }
