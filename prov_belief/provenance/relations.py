"""PROV's relations in plain form, and the nodes of each PROV type."""

from dataclasses import dataclass
from functools import reduce
from operator import or_

import numpy as np

from prov_belief.graph.adjacency import find_reachable
from prov_belief.graph.arrays import IntArray
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.relation import EMPTY_RELATION, Relation
from prov_belief.provenance.copied_agents import add_copied_entities
from prov_belief.provenance.dialects import (
    ENDPOINT_TYPES,
    MULTI_STEP_PROPERTIES,
    POINTERS,
    QUALIFIED,
    QUOTATION_PROPERTIES,
)
from prov_belief.provenance.graph_index import GraphIndex
from prov_belief.vocabulary import dcterms, pb, prov


@dataclass(frozen=True)
class ProvRelations:
    """The typed nodes, and the relations, each from the influenced node to its influencer.

    Attributes:
        entities: Includes the unnamed entities that communication and ``pb:copies`` imply.
        non_evidence: Plans, scripts and parameters.
        invalidated: The nodes that are invalidated, by an activity or at a time.
        quotations: The entities that quote one of their inputs.
        derivation: Includes revision, and influence between entities.
        generation: From an entity to every activity that generated it.
        direct_generation: The same, less the activities that enclose another of them.
        attribution: Includes influence by an agent.
        plans: From an activity to its plans.
        alternates: Includes specialization.
        content_hashes: From an entity to what it specializes, where that plays no other part.
    """

    entities: IndexSet
    activities: IndexSet
    agents: IndexSet
    non_evidence: IndexSet
    invalidated: IndexSet
    quotations: IndexSet
    derivation: Relation
    revision: Relation
    generation: Relation
    direct_generation: Relation
    usage: Relation
    attribution: Relation
    association: Relation
    delegation: Relation
    plans: Relation
    membership: Relation
    alternates: Relation
    content_hashes: Relation

    @property
    def provenance_relations(self) -> tuple[Relation, ...]:
        """The relations that give their subject provenance."""
        return self.derivation, self.generation, self.attribution


def read_relations(graph: GraphIndex) -> ProvRelations:
    forms = QualifiedForms(graph)
    read = forms.read_plain
    revision = read("wasRevisionOf")
    derivation, generation, usage = _add_multi_step_edges(
        graph, read("wasDerivedFrom") | revision, *_read_generation_and_usage(forms)
    )
    attribution, association = read("wasAttributedTo"), read("wasAssociatedWith")
    delegation, communication = read("actedOnBehalfOf"), read("wasInformedBy")
    invalidation, start = read("wasInvalidatedBy"), read("wasStartedBy")
    end = read("wasEndedBy")
    membership, alternates, had_plan, had_activity = (
        graph.get_relation(prov(name))
        for name in ("hadMember", "alternateOf", "hadPlan", "hadActivity")
    )
    # A reasoner states the general relation beside each particular one.
    influence = read("wasInfluencedBy") - attribution - membership - generation - delegation

    relation_by_name = {
        "wasDerivedFrom": derivation,
        "wasGeneratedBy": generation,
        "used": usage,
        "wasAttributedTo": attribution,
        "wasAssociatedWith": association,
        "actedOnBehalfOf": delegation,
        "wasInformedBy": communication,
        "wasInvalidatedBy": invalidation,
        "wasStartedBy": start,
        "wasEndedBy": end,
    }
    typed = {name: [graph.find_instances(prov(name))] for name in ("Entity", "Activity", "Agent")}
    for name, type_names in ENDPOINT_TYPES.items():
        relation = relation_by_name.get(name) or graph.get_relation(prov(name))
        for type_name, column in zip(type_names, _get_endpoints(relation), strict=True):
            if type_name:
                typed[type_name].append(column)
    copies = graph.get_relation(pb("copies"))
    activities = IndexSet(*typed["Activity"])
    agents = IndexSet(*typed["Agent"], *_get_endpoints(copies))
    report_properties = map(pb, ("asserts", "denies", "estimates", "about"))
    reports = np.concatenate([graph.get_relation(name).subjects for name in report_properties])
    checked = graph.get_relation(pb("checks")).objects
    # Producers use these relations on activities and agents too.
    loosely_typed = np.concatenate(
        (
            attribution.subjects,
            (start | end).objects,
            checked,
            *_get_endpoints(alternates, influence),
        )
    )
    messages, message_usage = _add_unnamed_messages(graph, communication, generation, usage)
    entities = IndexSet(
        *typed["Entity"],
        reports,
        agents.drop_members(activities.drop_members(loosely_typed)),
        messages.subjects,
    )

    influence_on_entities = influence.select_subjects(entities)
    if len(reporting_agents := agents.select_members(reports)):
        produced = IndexSet(attribution.subjects, generation.subjects)
        reporting_agents = produced.drop_members(reporting_agents)
        attribution |= Relation.from_columns(reporting_agents, reporting_agents)
    attribution |= influence_on_entities.select_objects(agents)
    enclosure = (
        forms.read_qualified("wasStartedBy").compose(had_activity)
        | start.select_objects(activities)
        | graph.get_relation(dcterms("hasPart")).inverse
    )
    generation |= messages
    if content_hashes := graph.get_relation(prov("specializationOf")).drop_loops():
        in_other_relations = IndexSet(
            reports,
            generation.subjects,
            attribution.subjects,
            usage.objects,
            *_get_endpoints(derivation, membership, influence),
        )
        content_hashes = content_hashes.select_objects(entities).drop_objects(in_other_relations)
    derivation = (derivation | influence_on_entities.select_objects(entities)).drop_loops()
    direct_generation = _drop_enclosing_activities(generation, enclosure)
    usage |= message_usage
    non_evidence = IndexSet(graph.find_instances(prov("Plan"), pb("NonEvidence")), had_plan.objects)
    if copies:
        inputs = (derivation | direct_generation.compose(usage)).drop_objects(non_evidence)
        inputs = inputs.drop_loops()
        producers = attribution.fill_missing(direct_generation.compose(association))
        producers = producers.select_subjects(IndexSet(reports)).drop_subjects(inputs.subject_set)
        copying, copied = add_copied_entities(graph.nodes, copies.drop_loops(), producers)
        entities = IndexSet(entities.array, copied.subjects)
        derivation, attribution = derivation | copying, attribution | copied
    return ProvRelations(
        entities=entities,
        activities=activities,
        agents=agents,
        non_evidence=non_evidence,
        invalidated=IndexSet(
            invalidation.subjects,
            forms.read_qualified("wasInvalidatedBy").subjects,
            graph.get_relation(prov("invalidatedAtTime")).subjects,
        ),
        quotations=_read_quotations(forms),
        derivation=derivation,
        revision=revision.drop_loops(),
        generation=generation,
        direct_generation=direct_generation,
        usage=usage,
        attribution=attribution,
        association=association,
        delegation=delegation.drop_loops(),
        plans=forms.read_qualified("wasAssociatedWith").compose(had_plan) | had_plan,
        membership=membership.drop_loops(),
        alternates=alternates.drop_loops(),
        content_hashes=content_hashes,
    )


class QualifiedForms:
    """Folds the qualified form of each relation into its plain form."""

    def __init__(self, graph: GraphIndex) -> None:
        self.graph = graph
        self._any_pointer = reduce(or_, (graph.get_relation(prov(name)) for name in POINTERS))
        self._influence = graph.get_relation(prov("qualifiedInfluence"))
        self._qualified: dict[str, Relation] = {}

    def read_qualified(self, name: str) -> Relation:
        """Return the qualified nodes of the relation ``name``, found by property or by class."""
        if name not in self._qualified:
            qualifier = QUALIFIED[name][0]
            relation = self.graph.get_relation(prov(f"qualified{qualifier}"))
            general = self._influence
            if name == "wasRevisionOf":
                general |= self.graph.get_relation(prov("qualifiedDerivation"))
            if general:
                instances = IndexSet(self.graph.find_instances(prov(qualifier)))
                relation |= general.select_objects(instances)
            self._qualified[name] = relation
        return self._qualified[name]

    def read_influencers(self, name: str) -> Relation:
        """Return the influencer of each qualified node, by the proper pointer or else by any."""
        if name == "wasInfluencedBy":
            return self._any_pointer
        proper = self.graph.get_relation(prov(QUALIFIED[name][1]))
        return proper.fill_missing(self._any_pointer)

    def read_plain(self, name: str) -> Relation:
        """Return the relation ``name`` as stated in either form."""
        stated, qualified = self.graph.get_relation(prov(name)), self.read_qualified(name)
        if not qualified:
            return stated
        if name == "wasInfluencedBy":
            for particular in QUALIFIED.keys() - {name}:
                qualified -= self.read_qualified(particular)
        return stated | qualified.compose(self.read_influencers(name))


def _get_endpoints(*relations: Relation) -> list[IntArray]:
    return [column for relation in relations for column in (relation.subjects, relation.objects)]


def _read_quotations(forms: QualifiedForms) -> IndexSet:
    graph, qualified = forms.graph, forms.read_qualified("wasDerivedFrom")
    if qualified:
        qualified = qualified.select_objects(IndexSet(graph.find_instances(prov("Quotation"))))
    stated = (graph.get_relation(name).subjects for name in QUOTATION_PROPERTIES)
    return IndexSet(qualified.subjects, *stated)


def _read_generation_and_usage(forms: QualifiedForms) -> tuple[Relation, Relation]:
    """Return both as stated, and as implied by the activity of a qualified derivation."""
    generation, usage = forms.read_plain("wasGeneratedBy"), forms.read_plain("used")
    had_activity = forms.graph.get_relation(prov("hadActivity"))
    for name in ("wasDerivedFrom", "wasRevisionOf"):
        if derivations := forms.read_qualified(name):
            by_activity = had_activity.inverse.select_objects(IndexSet(derivations.objects))
            generation |= derivations.compose(had_activity)
            usage |= by_activity.compose(forms.read_influencers(name))
    return generation, usage


def _add_multi_step_edges(graph: GraphIndex, *relations: Relation) -> list[Relation]:
    """Add to derivation, generation and usage the multi-step edges that no path of them implies."""
    multi_step = [graph.get_relation(key) for key in dict.fromkeys(MULTI_STEP_PROPERTIES.values())]
    if not any(multi_step):
        return list(relations)
    single_steps = reduce(or_, relations).edges
    return [
        relation
        | Relation.from_pairs(
            (node, target)
            for node, targets in additional.edges.items()
            for target in set(targets) - find_reachable((node,), single_steps)
        )
        for relation, additional in zip(relations, multi_step, strict=True)
    ]


def _add_unnamed_messages(
    graph: GraphIndex, communication: Relation, generation: Relation, usage: Relation
) -> tuple[Relation, Relation]:
    """Add an entity for each communication that no stated entity explains.

    Returns:
        The generation and the usage of those entities.
    """
    if not communication:
        return EMPTY_RELATION, EMPTY_RELATION
    generated, used = [], []
    name = graph.nodes.format_node
    for informed, informant in communication.drop_loops() - usage.compose(generation):
        message = graph.nodes.add_unnamed(f"what {name(informant)} told {name(informed)}")
        generated.append((message, informant))
        used.append((informed, message))
    return Relation.from_pairs(generated), Relation.from_pairs(used)


def _drop_enclosing_activities(generation: Relation, enclosure: Relation) -> Relation:
    """Drop each activity that started or contains another generator of the same entity."""
    if not enclosure:
        return generation
    dropped: list[tuple[int, int]] = []
    outer_by_activities: dict[tuple[int, ...], list[int]] = {}
    for entity, activities in generation.edges.items():
        if len(activities) > 1:
            if activities not in outer_by_activities:
                enclosers = {a: find_reachable((a,), enclosure.edges) for a in activities}
                outer_by_activities[activities] = [
                    outer
                    for outer in activities
                    if any(outer in enclosers[a] and a not in enclosers[outer] for a in activities)
                ]
            dropped += ((entity, outer) for outer in outer_by_activities[activities])
    return generation - Relation.from_pairs(dropped)
