"""The inputs and the producers of each entity."""

from functools import cached_property

import numpy as np

from prov_belief.graph.adjacency import find_reachable
from prov_belief.graph.arrays import IntArray
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.input_graph import Condensation, InputGraph
from prov_belief.graph.keys import MISSING, factorize
from prov_belief.graph.relation import EMPTY_RELATION, Relation
from prov_belief.graph.traversal import compute_longest_paths, label_connected_components
from prov_belief.provenance.aliases import resolve_aliases
from prov_belief.provenance.ratings import Ratings, Role
from prov_belief.provenance.relations import ProvRelations


class Lineage:
    """The entities and their inputs. It may contain cycles.

    Attributes:
        declared_first_hand: The entities with ``pb:firstHand true``, which have no inputs.
        partly_first_hand: Those whose ``pb:firstHand`` is strictly between 0 and 1.
        alternate_groups: From an entity with alternates to the smallest entity among them all.
        aliases: The entities without provenance that stand for others, which are their inputs.
        graph: The inputs of each node up to the last entity.
    """

    def __init__(self, relations: ProvRelations, ratings: Ratings) -> None:
        self._relations, self._ratings = relations, ratings
        self.entities = relations.entities
        vertex_count = int(self.entities.array.max(initial=-1)) + 1
        self.declared_first_hand, self.partly_first_hand = ratings.find_first_hand_entities()
        self.alternate_groups = _group_alternates(relations)
        stated = _read_inputs(relations, self.declared_first_hand, vertex_count)
        targets = resolve_aliases(
            relations, stated, self.alternate_groups, self.declared_first_hand
        )
        self.aliases = IndexSet.from_iterable(targets)
        self.graph = stated.with_inputs(targets)

    @cached_property
    def condensation(self) -> Condensation:
        """The entities with each cycle merged, in topological order."""
        return self.graph.condense(self.entities.array)

    @cached_property
    def sources(self) -> IndexSet:
        """The first-hand entities: no input enters them or their cycle."""
        entities, condensation = self.entities.array, self.condensation
        return IndexSet(
            entities[condensation.input_set_ids[condensation.scc_indices[entities]] < 0]
        )

    @property
    def irregular_entities(self) -> IndexSet:
        """The entities that can be evidence even if all their inputs have a statement.

        An alias joins the group of its input, an alternate may be a mirror or change a group's
        table, and a partly first-hand step may observe the claim.
        """
        return IndexSet(
            self.aliases.array, self.alternate_groups.subjects, self.partly_first_hand.array
        )

    @cached_property
    def producers(self) -> Relation:
        """From an entity to its authors, else its activities' agents, else those activities.

        A principal with ``pb:independent false`` also produces what its delegates produce.
        """
        relations = self._relations
        associated = relations.direct_generation.compose(relations.association)
        agents = relations.attribution.fill_missing(associated)
        delegates = relations.delegation.inverse.edges
        dependent_principals = Relation.from_pairs(
            (delegate, principal)
            for principal in self._ratings.dependent_principals
            for delegate in find_reachable((principal,), delegates)
        )
        agents |= agents.compose(dependent_principals)
        return agents.fill_missing(relations.direct_generation)

    @cached_property
    def producing_agents(self) -> Relation:
        """From an entity to those of its producers that are agents."""
        return self.producers.select_objects(self._relations.agents)

    @cached_property
    def merge_keys(self) -> Relation:
        """From a source to what makes it depend on other sources: producers and alternate group."""
        return self.producers | self.alternate_groups

    def compute_depths(self, weights: IntArray) -> IntArray:
        """Return, for each SCC, the greatest sum of the SCCs' ``weights`` on a path to it."""
        ranks, upstream = self.graph.ranks, self.graph.upstream
        consumers, inputs = ranks[upstream.row_indices], ranks[upstream.values]
        is_external, scc_ranks = consumers != inputs, ranks[self.condensation.heads]
        edges = Relation.from_columns(consumers[is_external], inputs[is_external])
        rank_weights = np.zeros(len(ranks), np.int64)
        rank_weights[scc_ranks] = weights
        return compute_longest_paths(edges.to_csr(len(ranks)), rank_weights)[scc_ranks]

    def get_step_roles(self, entities: IntArray) -> IntArray:
        """Return the ``Role`` that each of ``entities`` has where it has inputs."""
        return np.where(self.aliases.mark_members(entities), Role.ALIAS, Role.PROCESS)


def _group_alternates(relations: ProvRelations) -> Relation:
    alternates = relations.alternates
    if not alternates:
        return EMPTY_RELATION
    entities = relations.entities.select_members(
        IndexSet(alternates.subjects, alternates.objects).array
    )
    node_count = int(max(alternates.subjects[-1], alternates.objects.max())) + 1
    labels = label_connected_components(alternates.subjects, alternates.objects, node_count)
    groups, first_members = factorize(labels[entities])
    has_alternates = np.bincount(groups)[groups] > 1
    smallest = entities[first_members][groups]
    return Relation.from_columns(entities[has_alternates], smallest[has_alternates])


def _read_inputs(relations: ProvRelations, first_hand: IndexSet, vertex_count: int) -> InputGraph:
    """Return what each entity was derived from, and what the activities that generated it used."""
    derivation = relations.derivation.drop_objects(relations.non_evidence).drop_subjects(first_hand)
    usage = relations.usage.drop_objects(relations.non_evidence)
    generation = relations.direct_generation.drop_subjects(first_hand)
    generation = generation and generation.select_objects(usage.subject_set)
    inputs, entities, representatives = derivation, derivation.subjects, derivation.subjects
    if generation:
        derived = relations.derivation.subject_set
        outputs, representative_outputs = _find_equivalent_outputs(generation, usage, derived)
        generation = generation.select_subjects(IndexSet(representative_outputs))
        inputs |= generation.drop_subjects(derived).compose(usage)
        if with_derivations := generation.select_subjects(derived):
            # In a batch, derivations pair inputs with outputs; the other inputs serve every output.
            paired = relations.generation.inverse.compose(relations.derivation)
            inputs |= with_derivations.compose(usage - paired)
        entities = np.concatenate((entities, outputs))
        representatives = np.concatenate((representatives, representative_outputs))
    input_set_ids = np.full(vertex_count, MISSING)
    owners, input_sets = inputs.drop_loops().group_objects()
    input_set_ids[owners] = np.arange(len(owners))
    input_set_ids[entities] = input_set_ids[representatives]
    return InputGraph(input_set_ids, input_sets)


def _find_equivalent_outputs(
    generation: Relation, usage: Relation, derived: IndexSet
) -> tuple[IntArray, IntArray]:
    """Return the generated entities, and for each the first entity that has the same inputs."""
    outputs, activities = generation.group_objects()
    keys = 2 * activities.factorize_rows()[0]
    self_using = IndexSet(generation.subjects[usage.inverse.mark_pairs(generation)])
    is_individual = derived.mark_members(outputs) | self_using.mark_members(outputs)
    keys[is_individual] = 2 * is_individual.nonzero()[0] + 1
    numbers, first_outputs = factorize(keys)
    return outputs, outputs[first_outputs][numbers]
