"""Notes on what the passes dropped or merged. They are columns until somebody reads them."""

from collections.abc import Collection, Iterable, Iterator
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from prov_belief.graph.arrays import IntArray
from prov_belief.graph.keys import NO_INDICES
from prov_belief.graph.relation import Relation
from prov_belief.notes import Note
from prov_belief.provenance.nodes import NodeTable


class NoteKind(StrEnum):
    """The kinds of notes on a network, in the order in which they are listed."""

    CORRECTION = "correction"
    DROPPED_CLAIM = "dropped-claim"
    WITHDRAWN = "withdrawn"
    REBUTTAL = "rebuttal"
    UNSUPPORTED = "unsupported"
    MIRROR = "mirror"
    CYCLE = "cycle"
    LINKED_INPUT = "linked-input"
    OFF_TOPIC_INPUT = "off-topic-input"
    ANONYMOUS_INPUT_DROPPED = "anonymous-input"
    ANONYMOUS_INPUT_KEPT = "anonymous-witness"
    SELF_CONTRADICTION = "self-contradiction"
    COPY_ERROR = "miscopy"
    TOO_ACCURATE = "too-accurate"


class _Template(NamedTuple):
    """The text of a note, then its advice for RDF and, if that differs, for a spreadsheet."""

    text: str
    rdf_advice: str
    table_advice: str | None = None

    def select_advice(self, is_from_table: Collection[bool]) -> str:
        """Return the advice for subjects of which ``is_from_table`` holds."""
        if self.table_advice is None or not any(is_from_table):
            return self.rdf_advice
        if all(is_from_table):
            return self.table_advice
        return f"{self.rdf_advice} In a table: {self.table_advice}"


_TEMPLATES = {
    NoteKind.CORRECTION: _Template(
        "the correction by {subjects} replaced {objects}, whose statement no longer counts.",
        "To keep both statements, remove any link between them, and if both are dated, mark their "
        "author pb:independent true.",
        'To keep both statements, clear the "supersedes" and "derived from" that link them, and '
        'if both are dated, write "yes" under "independent" for their source in a ratings table.',
    ),
    NoteKind.DROPPED_CLAIM: _Template(
        "the revision of {subjects} no longer makes the claim, but the earlier statement still "
        "counts.",
        "To withdraw it, mark the earlier version pb:retracted true.",
        'To withdraw it, write "retracted" under "status" in its row.',
    ),
    NoteKind.WITHDRAWN: _Template(
        "withdrawn reports are no evidence, and neither is what rests on them alone: {subjects}.",
        "To count one, mark it pb:retracted false.",
        'To count one, clear its "status" or "retracted", and any "supersedes" that names it.',
    ),
    NoteKind.REBUTTAL: _Template(
        "what contradicts its own input ({objects}) was read as a rebuttal, not as a copy of it: "
        "{subjects}.",
        "If one is a copy error, mark it pb:firstHand false.",
        'If one is a copy error, write "no" under "first hand" in its row.',
    ),
    NoteKind.UNSUPPORTED: _Template(
        "every source behind {subjects} is on other topics, so the statement is unsupported and "
        "no evidence.",
        "If an input bears on this claim, mark it pb:about the claim; if the report rests on its "
        "own evidence, mark it pb:firstHand true.",
        "If an input bears on this claim, give its source a row on this claim with an empty "
        'value, and name that row under "derived from"; if the report rests on its own evidence, '
        'write "yes" under "first hand" in its row.',
    ),
    NoteKind.MIRROR: _Template(
        "mirrors were read as copies of {objects}: {subjects}.",
        "If one rests on its own evidence, mark it pb:firstHand true.",
        'If one rests on its own evidence, write "yes" under "first hand" in its row.',
    ),
    NoteKind.CYCLE: _Template(
        "entities on a cycle of derivations count as one source: {subjects}.",
        "If one of them is the origin, mark it pb:firstHand true.",
        'If one of them is the origin, write "yes" under "first hand" in its row.',
    ),
    NoteKind.LINKED_INPUT: _Template(
        "{subjects} drew on reports of linked claims, so no second source was counted: {objects}.",
        "If a report rests on its own evidence, mark it pb:firstHand true.",
        'If a report rests on its own evidence, write "yes" under "first hand" in its row.',
    ),
    NoteKind.OFF_TOPIC_INPUT: _Template(
        "inputs on other topics were left out of {subjects}: {objects}.",
        "To count one, mark it pb:about this claim.",
        "To count one, give its source a row on this claim with an empty value, and name that row "
        'under "derived from".',
    ),
    NoteKind.ANONYMOUS_INPUT_DROPPED: _Template(
        "anonymous inputs were left out of {subjects}: {objects}.",
        "To count one, attribute it (prov:wasAttributedTo) or give it a pb:accuracy; to count "
        "all, give the step a pb:combine.",
    ),
    NoteKind.ANONYMOUS_INPUT_KEPT: _Template(
        "anonymous inputs of {subjects} were counted as evidence: {objects}.",
        "If one is a script, prompt or parameter, type it pb:NonEvidence.",
    ),
    NoteKind.SELF_CONTRADICTION: _Template(
        "reports that count as one source contradict each other: {subjects}.",
        "If one corrects another, add prov:wasRevisionOf; if they are separate readings, add "
        "pb:independent true.",
        'If one corrects another, write the id of the earlier one under "supersedes" in its row; '
        'if they are separate readings, write "yes" under "independent" for their source in a '
        "ratings table.",
    ),
    NoteKind.COPY_ERROR: _Template(
        "what contradicts a known input ({objects}) was taken for a copy error, and adds nothing: "
        "{subjects}.",
        "If it rests on its own evidence, mark it pb:firstHand true.",
        'If it rests on its own evidence, write "yes" under "first hand" in its row.',
    ),
    NoteKind.TOO_ACCURATE: _Template(
        "sources that would err together were counted as independent, since the shared errors "
        "alone exceed their stated error rates: {subjects}.",
        "To keep them correlated, lower their ratings, or the claim's pb:hardRate or "
        "pb:misleadingRate.",
    ),
}
_KINDS = list(NoteKind)


class Diagnostics:
    """Collects one note of each kind for each claim instance.

    Args:
        claim_nodes: The claim or question of each instance; None for the credibility network.
    """

    def __init__(self, claim_nodes: IntArray | None) -> None:
        self._claim_nodes = claim_nodes
        self._subjects: list[tuple[IntArray, IntArray]] = []
        self._objects: list[tuple[IntArray, IntArray]] = []
        self._unlisted_counts: dict[int, int] = {}

    def add_subjects(self, kind: NoteKind, instances: IntArray, nodes: IntArray) -> None:
        """Record that a note of ``kind`` on each of ``instances`` concerns that of ``nodes``."""
        self._subjects.append((self._make_keys(kind, instances), nodes))

    def add_objects(self, kind: NoteKind, instances: IntArray, nodes: IntArray) -> None:
        """Record the nodes that the message of ``kind`` relates the subjects to."""
        self._objects.append((self._make_keys(kind, instances), nodes))

    def add_unlisted(self, kind: NoteKind, instances: IntArray, counts: IntArray) -> None:
        """Record that the notes have ``counts`` further objects, which they do not name."""
        keys = self._make_keys(kind, instances).tolist()
        for key, count in zip(keys, counts.tolist(), strict=True):
            self._unlisted_counts[key] = self._unlisted_counts.get(key, 0) + count

    def iter_notes(self, nodes: NodeTable) -> Iterator[Note]:
        objects_by_key = _merge_columns(self._objects).edges
        for key, subjects in _merge_columns(self._subjects).edges.items():
            instance, kind_index = divmod(key, len(_KINDS))
            kind, objects = _KINDS[kind_index], objects_by_key.get(key, ())
            claims = () if self._claim_nodes is None else (int(self._claim_nodes[instance]),)
            prefix = f"On {nodes.format_node(claims[0])}" if claims else "For credibility"
            advice = _TEMPLATES[kind].select_advice(set(map(nodes.is_from_table, subjects)))
            text = _TEMPLATES[kind].text.format(
                subjects=nodes.format_nodes(subjects),
                objects=nodes.format_nodes(objects, self._unlisted_counts.get(key, 0)),
            )
            named = (*claims, *subjects, *sorted(set(objects).difference(subjects)))
            yield Note(kind.value, f"{prefix}, {text} {advice}", nodes.get_identifiers(named))

    def _make_keys(self, kind: NoteKind, instances: IntArray) -> IntArray:
        stride = 0 if self._claim_nodes is None else len(_KINDS)
        return instances * stride + _KINDS.index(kind)


def _merge_columns(pairs: Iterable[tuple[IntArray, IntArray]]) -> Relation:
    keys, nodes = zip((NO_INDICES, NO_INDICES), *pairs, strict=True)
    return Relation.from_columns(np.concatenate(keys), np.concatenate(nodes))
