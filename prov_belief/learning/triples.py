"""Learned values and suggested copying groups as triples."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from hashlib import sha256
from itertools import chain, count, repeat
from pathlib import PurePath
from uuid import uuid4

from prov_belief.learning.estimates import LearnedCell, LearnedProperty
from prov_belief.provenance.nodes import NodeTable
from prov_belief.terms import (
    Term,
    Triple,
    is_iri,
    make_boolean,
    make_double,
    make_doubles,
    make_iri,
    make_literal,
)
from prov_belief.version import __version__
from prov_belief.vocabulary import CONFUSION_PROPERTIES, pb, prov, rdf, rdfs, xsd

_TYPE, _PROBABILITY = rdf("type"), pb("probability")
# For a table over labels, the predicates that identify a cell.
_KEY_PREDICATES = {
    "answerRate": (rdf("value"),),
    **dict.fromkeys(CONFUSION_PROPERTIES, (pb("actual"), pb("reported"))),
}


def build_rating_triples(
    properties: Iterable[LearnedProperty],
    nodes: NodeTable,
    files: Sequence[str],
    *,
    has_records: bool = True,
) -> list[Triple]:
    """Return the values, grouped by subject, each with the record of how it was learned.

    Args:
        files: The input files, whose names are recorded.
        has_records: Whether each value gets its record.
    """
    run_id = uuid4()
    activity = make_iri(run_id.urn)
    blank_nodes = map(f"_:l{run_id.hex[:8]}n{{}}".format, count())
    by_subject: dict[Term, list[Triple]] = {}
    records: list[Triple] = []
    correlated: dict[Term, None] = {}
    for learned in properties:
        predicate, subjects = pb(learned.name), [nodes.terms[node] for node in learned.subjects]
        if learned.name == "faultRate" and not learned.is_per_run:
            # The next run may refer to a dataset by any one of its names.
            subjects = list(filter(is_iri, nodes.get_terms(learned.node)))
        is_table = learned.name in _KEY_PREDICATES or learned.name == "row"
        links, keys = [], _KEY_PREDICATES.get(learned.name) or repeat(pb("when"))
        values = make_doubles(float(cell.value) for cell in learned.cells)
        for cell, value, record in zip(learned.cells, values, blank_nodes, strict=False):
            if is_table:
                links.append((predicate, record))
                records += zip(repeat(record), keys, cell.keys, strict=False)
                records.append((record, _PROBABILITY, value))
            else:
                links.append((predicate, value))
                if has_records:
                    links.append((pb("learned"), record))
                    records.append((record, pb("property"), predicate))
            if has_records:
                records += ((record, *pair) for pair in _describe_cell(cell, activity))
        if learned.is_per_run:
            links.append((pb("perRun"), make_boolean(True)))
        for subject in subjects:
            by_subject.setdefault(subject, []).extend([(subject, p, o) for p, o in links])
        if learned.is_correlated:
            correlated.update(dict.fromkeys(subjects))
    for subject in correlated:
        by_subject[subject].append((subject, pb("correlated"), make_boolean(True)))
    return [*_describe_activity(activity, files), *chain(*by_subject.values()), *records]


def build_suggestion_triples(groups: Iterable[tuple[Sequence[Term], str]]) -> list[Triple]:
    """Return an origin that each of ``groups`` copies, given its agents and the evidence."""
    triples: list[Triple] = []
    for members, evidence in groups:
        digest = sha256(" ".join(sorted(members)).encode()).hexdigest()
        origin = make_iri(f"urn:prov-belief:common-origin:{digest[:12]}")
        triples += [
            (origin, _TYPE, prov("Agent")),
            (origin, rdfs("label"), make_literal(f"common origin {digest[:6]}")),
            (origin, rdfs("comment"), make_literal(evidence)),
            *((member, pb("copies"), origin) for member in members),
        ]
    return triples


def _describe_cell(cell: LearnedCell, activity: Term) -> Iterator[tuple[Term, Term]]:
    yield pb("lower"), make_double(cell.lower)
    yield pb("upper"), make_double(cell.upper)
    yield pb("count"), make_double(cell.case_count)
    yield pb("learnedBy"), activity


def _describe_activity(activity: Term, files: Sequence[str]) -> list[Triple]:
    software = make_iri(f"urn:prov-belief:version:{__version__}")
    end_time = datetime.now(UTC).isoformat(timespec="seconds")
    # prov:used or dcterms:source would add entities to whatever is assessed with these ratings.
    comments = [f"Learned from {PurePath(file).name}." for file in files]
    return [
        (activity, _TYPE, prov("Activity")),
        (activity, _TYPE, pb("Learning")),
        (activity, prov("endedAtTime"), make_literal(end_time, xsd("dateTime"))),
        (activity, prov("wasAssociatedWith"), software),
        *((activity, rdfs("comment"), make_literal(comment)) for comment in comments),
        (software, _TYPE, prov("SoftwareAgent")),
    ]
