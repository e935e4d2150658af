"""Which nodes are worth rating, and where the default ratings mislead."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Literal

import numpy as np

from prov_belief.assessment import Assessment
from prov_belief.display import format_count
from prov_belief.graph.arrays import IntArray, group_by_label
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import MISSING
from prov_belief.graph.traversal import label_connected_components
from prov_belief.notes import Note
from prov_belief.provenance import Lineage, ProvenanceTables, Rating, Role
from prov_belief.provenance.ratings import CHANNEL_RATINGS
from prov_belief.rendering import HtmlRenderable
from prov_belief.tabular import Fields, TableBuilders, Tabular
from prov_belief.terms import get_text, is_iri, is_literal
from prov_belief.vocabulary import pb, prov

# This many steps at the default accuracy leave a sixth of the evidence.
MIN_DEEP_STEPS = 8
# Counting descendants exactly is quadratic, so a larger lineage is counted on an even sample.
MAX_COUNTED_ENTITIES = 2**15
# With fewer reports, a learned rating stays near its prior.
MIN_LEARNABLE_REPORTS = 20
# Agreement identifies a rating only where this many sources report on a claim.
MIN_SOURCES_PER_CLAIM = 3

_PROFILE_CLASSES = pb("Source"), pb("Process"), prov("Collection")


@dataclass(frozen=True, slots=True)
class Unrated:
    """A source or process that has only the default ratings.

    Attributes:
        node: Its IRI, or the label of a blank node.
        label: Its label, or else its shortest name.
        kind: Whether it produces first-hand entities, or only derived ones.
        descendants: How many entities it produced or that descend from those.
        is_estimate: Whether that was counted on a sample, as in a lineage of over 32,768 entities.
    """

    node: str
    label: str
    kind: Literal["source", "process"]
    descendants: int
    is_estimate: bool


@dataclass(frozen=True)
class Check(HtmlRenderable, Tabular):
    """What is invalid in the data, and what it lacks.

    Attributes:
        problems: Every validation error.
        notes: What was repaired, assumed or dropped.
        worth_rating: The sources and processes with no rating, those with most descendants first.
        without_prior: The IRIs of the claims that were given no prior, and are not verified.
        without_prior_labels: Their labels.
    """

    problems: list[Note]
    notes: list[Note]
    worth_rating: list[Unrated]
    without_prior: list[str]
    without_prior_labels: list[str]

    def get_tables(self) -> TableBuilders:
        tables = Tabular.get_tables(self)
        columns: Fields = {"claim": self.without_prior, "label": self.without_prior_labels}
        return {"worth_rating": tables["worth_rating"], **tables, "without_prior": lambda: columns}


def check_assessment(result: Assessment) -> Check:
    variables = result.tables.claims.variables
    assumed = sorted(c for v in variables if v.verified_state is None for c in v.assumed)
    return Check(
        problems=result.problems,
        notes=[note for note in result.notes if not note.is_problem] + build_depth_notes(result),
        worth_rating=rank_unrated_nodes(result),
        without_prior=list(result.tables.nodes.get_identifiers(assumed)),
        without_prior_labels=list(map(result.tables.nodes.get_label, assumed)),
    )


def rank_unrated_nodes(result: Assessment, limit: int | None = None) -> list[Unrated]:
    """Return up to ``limit`` unrated sources and processes, by descending descendant count."""
    tables = result.tables
    subjects_by_entity: dict[int, Sequence[int]] = {}
    sources: set[int] = set()
    for entity, role in _iter_unrated_entities(tables):
        subjects_by_entity[entity] = _choose_rating_subjects(tables, entity, role)
        if role is Role.SOURCE:
            sources.update(subjects_by_entity[entity])
    counts, estimated = _count_descendants(tables.lineage, subjects_by_entity)
    unrated = [node for node in counts if not _has_fault_rate(result, node)]
    ranked = sorted(unrated, key=lambda node: (-counts[node], node not in sources, node))
    return [
        Unrated(
            get_text(tables.nodes.terms[node]),
            result.lookup.get_label(node),
            "source" if node in sources else "process",
            counts[node],
            node in estimated,
        )
        for node in ranked[:limit]
    ]


def build_annotation_notes(result: Assessment) -> list[Note]:
    """Return a note on where to start, if the data has no claim, check, failure or rating."""
    if (tables := result.tables).claims.variables:
        return []
    faults = result.integrities.faults
    fault_rates = faults.fault_rate_property.values
    defaults = set(map(tables.nodes.find_node, _PROFILE_CLASSES))
    has_evidence = len(faults.checks.checks) or faults.is_failed.any()
    if has_evidence or not defaults.issuperset(chain(tables.ratings.rated_nodes, fault_rates)):
        return []
    rating = "pb:faultRate" if result.is_pipeline else "pb:accuracy"
    return [
        Note(
            "no-annotations",
            f"Nothing is annotated, so the results use the default ratings. Rate {first.label} "
            f"first ({format_count(first.descendants, 'descendant')}), with {rating}; "
            "`check --template ratings.csv` writes a table to fill in.",
            (first.node,),
        )
        for first in rank_unrated_nodes(result, limit=1)
    ]


def build_depth_notes(result: Assessment) -> list[Note]:
    """Return a warning if some lineage runs through many steps at the built-in accuracy."""
    tables, lineage = result.tables, result.tables.lineage
    sccs = lineage.condensation
    is_step = (sccs.input_set_ids != MISSING) & ~lineage.aliases.mark_members(sccs.heads)
    steps = is_step.nonzero()[0]
    if len(steps) < MIN_DEEP_STEPS:
        return []
    weights = np.zeros(len(sccs.heads), np.int64)
    weights[steps] = tables.ratings.get_column(sccs.heads[steps], Role.PROCESS).mark_rows(
        _has_built_in_accuracy
    )
    depths = lineage.compute_depths(weights)
    if depths.max() < MIN_DEEP_STEPS:
        return []
    deepest = int(sccs.heads[depths.argmax()])
    message = (
        f"{tables.nodes.format_node(deepest)} is {depths.max():,} unrated steps from its sources. "
        "The default ratings suit people who retell news, and wipe out the credibility of a "
        "lineage this deep; integrity does not use them. For software steps, use --profile "
        'pipeline (in Python, profile="pipeline").'
    )
    return [Note("deep-lineage", message, tables.nodes.get_identifiers([deepest]))]


def build_learning_notes(result: Assessment) -> list[Note]:
    """Return a note if some unrated sources have enough reports to learn their ratings from."""
    tables, statements = result.tables, result.tables.statements
    if len(statements) < MIN_LEARNABLE_REPORTS:
        return []
    is_first_hand = tables.lineage.sources.mark_members(statements.entities)
    variables, reports = statements.variables[is_first_hand], statements.entities[is_first_hand]
    is_informative = tables.claims.mark_variables(lambda v: v.verified_state is not None)
    is_informative |= np.bincount(variables, None, len(is_informative)) >= MIN_SOURCES_PER_CLAIM
    reports = reports[is_informative[variables]]
    is_rated = tables.ratings.get_column(reports, Role.SOURCE).mark_rows(lambda r: r.is_rated)
    authors, reports = tables.relations.attribution, reports[~is_rated]
    # A cited source has no author, and makes many statements itself.
    anonymous = authors.subject_set.drop_members(reports)
    cited = anonymous if tables.graph.quads.facts else anonymous[:0]
    report_counts = np.bincount(np.concatenate((authors.join(reports)[1], cited)))
    if not (source_count := int((report_counts >= MIN_LEARNABLE_REPORTS).sum())):
        return []
    message = (
        f"The reports are enough to learn the ratings of "
        f"{format_count(source_count, 'unrated source')}, in place of the default. Add --learn "
        "(in Python, learn=True)."
    )
    return [Note("learnable", message)]


def _has_fault_rate(result: Assessment, node: int) -> bool:
    """Return whether ``node`` is in a pipeline, and it or its class states a fault rate."""
    return result.is_pipeline and bool(
        result.integrities.faults.fault_rate_property.find_own_origins(node)
    )


def _has_built_in_accuracy(rating: Rating) -> bool:
    return rating.means.keys().isdisjoint(CHANNEL_RATINGS) and not rating.has_expert_table


def _iter_unrated_entities(tables: ProvenanceTables) -> Iterator[tuple[int, Role]]:
    """Yield the entities that are evidence, are no aliases and have no rating, with their roles."""
    lineage = tables.lineage
    # In a PROV document, a claim has to be declared as an entity.
    claims = lineage.entities.select_members(np.fromiter(tables.claims.by_node, np.int64))
    excluded = IndexSet(
        lineage.aliases.array,
        tables.relations.non_evidence.array,
        claims[~lineage.graph.is_input[claims]],
    )
    entities = excluded.drop_members(lineage.entities.array)
    roles = np.where(lineage.sources.mark_members(entities), Role.SOURCE, Role.PROCESS)
    is_rated = tables.ratings.get_column(entities, roles).mark_rows(
        lambda r: r.is_rated or r.has_expert_table
    )
    return zip(entities[~is_rated].tolist(), map(Role, roles[~is_rated].tolist()), strict=True)


def _choose_rating_subjects(tables: ProvenanceTables, entity: int, role: Role) -> Sequence[int]:
    """Return the nodes whose rating would serve ``entity`` and similar ones, IRIs if possible."""
    relations, terms = tables.relations, tables.nodes.terms
    activities = relations.direct_generation.edges.get(entity, ())
    authors = relations.attribution.edges.get(entity, ())
    plans = [plan for activity in activities for plan in relations.plans.edges.get(activity, ())]
    agents = [
        agent for activity in activities for agent in relations.association.edges.get(activity, ())
    ]
    levels: tuple[Sequence[int], ...]
    if role is Role.SOURCE:
        levels = (authors, plans, agents, activities, (entity,))
    else:
        levels = (plans, activities, authors, (entity,), agents)
    for level in levels:
        if named := {node for node in level if is_iri(terms[node])}:
            return tuple(named)
    return tuple({node for node in next(filter(None, levels)) if not is_literal(terms[node])})


def _count_descendants(
    lineage: Lineage, subjects_by_entity: Mapping[int, Sequence[int]]
) -> tuple[Counter[int], set[int]]:
    """Return how many entities stem from each subject, and the subjects whose count is sampled."""
    upstream, sccs = lineage.graph.upstream, lineage.condensation
    labels = label_connected_components(upstream.row_indices, upstream.values, upstream.row_count)
    counts: Counter[int] = Counter()
    estimated: set[int] = set()
    for component in group_by_label(labels[sccs.heads], np.arange(len(sccs.heads))):
        entities = sccs.members.take_rows(component).values.tolist()
        stride = math.ceil(len(entities) / MAX_COUNTED_ENTITIES)
        produced = Counter(
            node for entity in entities for node in subjects_by_entity.get(entity, ())
        )
        remaining = produced.copy()
        reached: dict[int, int] = {}
        sampled: Counter[int] = Counter()
        for entity, is_sampled, descendants in _iter_descendant_sets(lineage, component, stride):
            for node in subjects_by_entity.get(entity, ()):
                reached[node] = reached.get(node, 0) | descendants
                sampled[node] += is_sampled
                remaining[node] -= 1
                if not remaining[node]:
                    indirect = reached.pop(node).bit_count() - sampled[node]
                    counts[node] += produced[node] + indirect * stride
                # An entity that stands for its own unknown producer is not its own descendant.
                counts[node] -= node == entity
        if stride > 1:
            estimated.update(produced)
    return counts, estimated


def _iter_descendant_sets(
    lineage: Lineage, component: IntArray, stride: int
) -> Iterator[tuple[int, bool, int]]:
    """Yield each entity of the SCCs ``component``, whether it is sampled, and its descendant set.

    A set includes the entity, and is an integer with a bit for every ``stride``-th entity.
    """
    sccs = lineage.condensation
    inherited: dict[int, int] = {}
    position = 0
    for scc in reversed(component.tolist()):
        members = list(enumerate(sccs.members.get(scc), position))
        position += len(members)
        descendants = inherited.pop(scc, 0)
        for index, _ in members:
            if index % stride == 0:
                descendants |= 1 << index // stride
        for entity in sccs.input_sets.get(sccs.input_set_ids[scc]):
            source = int(sccs.scc_indices[entity])
            inherited[source] = (
                inherited[source] | descendants if source in inherited else descendants
            )
        for index, entity in members:
            yield entity, index % stride == 0, descendants
