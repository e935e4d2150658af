"""The inputs, producers and ratings of each entity."""

from functools import cache

from tests.reference.graph import TripleGraph, find_reachable, iter_layers
from tests.reference.normalization import normalize_triples

DERIVATION = ("prov:wasDerivedFrom", "prov:wasRevisionOf", "prov:wasQuotedFrom")
ALTERNATE = ("prov:specializationOf", "prov:alternateOf")
PRODUCTION = ("prov:wasGeneratedBy", "prov:wasAttributedTo")
STATEMENT = ("pb:asserts", "pb:denies", "pb:estimates", "pb:about")
RATES = ("pb:sensitivity", "pb:specificity")
NUMERIC_RATINGS = ("pb:accuracy", *RATES, "pb:trust")
COMBINING_RULES = ("pb:combine", "pb:atLeast", "pb:row")
RATINGS = (*NUMERIC_RATINGS, *COMBINING_RULES, "pb:independent", "pb:firstHand", "pb:confusion")


class ReferenceLineage:
    def __init__(self, triples):
        self.graph = normalize_triples(triples)
        self.graph = graph = TripleGraph([*self.graph.triples, *self._infer_copies()])
        links = graph.get_pairs(*DERIVATION, *ALTERNATE, "prov:hadMember")
        self.entities = {
            *(node for pair in links for node in pair),
            *(entity for entity, _ in graph.get_pairs(*PRODUCTION, *STATEMENT)),
            *(entity for entity, _ in graph.get_pairs("prov:wasInvalidatedBy")),
            *(entity for _, entity in graph.get_pairs("prov:used")),
        }
        self.get_parents = cache(self._find_parents)
        self.get_lookup_levels = cache(self._build_lookup_levels)

    def get_ancestors(self, entity):
        """Return ``entity`` and its ancestors."""
        return find_reachable([entity], self.get_parents)

    def has_provenance(self, entity):
        stated = self.graph.get_objects(entity, *DERIVATION, *PRODUCTION)
        return bool(stated) or self.is_declared_first_hand(entity)

    def is_alias(self, entity):
        """Return whether ``entity`` has no provenance and stands for other entities."""
        return not self.has_provenance(entity) and bool(self.get_parents(entity))

    def get_alternates(self, entity):
        group = find_reachable([entity], lambda node: self.graph.get_neighbors(node, *ALTERNATE))
        return group - {entity}

    def get_activities(self, entity):
        """Return the activities that generated ``entity``, less those that enclose another."""
        activities = self.graph.get_objects(entity, "prov:wasGeneratedBy")
        return activities.difference(
            *(find_reachable([inner], self._get_enclosing_runs) - {inner} for inner in activities)
        )

    def get_authors(self, entity):
        return self.graph.get_objects(entity, "prov:wasAttributedTo")

    def get_producing_agents(self, entity):
        agents = self.get_authors(entity) or self._get_operators(entity)
        return agents | {
            principal
            for principal in find_reachable(agents, self._get_principals)
            if self.graph.get_value(principal, "pb:independent") is False
        }

    def get_producers(self, entity):
        return self.get_producing_agents(entity) or self.get_activities(entity)

    def is_declared_first_hand(self, entity):
        return self.get_first_hand_probability(entity) == 1

    def is_partly_first_hand(self, entity):
        return 0 < (self.get_first_hand_probability(entity) or 0) < 1

    def get_first_hand_probability(self, entity):
        """Return the mean of the nearest ``pb:firstHand``; 0 if one is false, None with none."""
        for level in (*self._build_node_levels(entity, False), {"pb:Process"}):
            if values := [
                v for node in level for v in self.graph.get_objects(node, "pb:firstHand")
            ]:
                return 0 if False in values else sum(values) / len(values)
        return None

    def has_expert_rows(self, entity):
        return bool(self.graph.get_objects(self.find_rule_owner(entity), "pb:row"))

    def is_declared_independent(self, entity, is_source):
        return self.get_rating(entity, "pb:independent", is_source, use_defaults=False) == 1

    def get_rating(self, entity, name, is_source, use_defaults=True):
        """Return the mean of the nearest values of the property ``name``, or None."""
        return self._average_nearest(self.get_lookup_levels(entity, is_source, use_defaults), name)

    def is_rated(self, entity, is_source):
        """Return whether ``entity`` has an accuracy, trust or confusion that is not a default."""
        return any(
            self.graph.get_objects(node, *NUMERIC_RATINGS, "pb:confusion")
            for level in self.get_lookup_levels(entity, is_source, False)
            for node in level
        )

    def find_confusion_owners(self, entity, is_source):
        """Return the nodes whose ``pb:confusion`` applies: none if an accuracy is as near."""
        get_objects = self.graph.get_objects
        for level in self.get_lookup_levels(entity, is_source, True):
            if rated := [n for n in level if get_objects(n, "pb:confusion", "pb:accuracy", *RATES)]:
                return rated if all(get_objects(node, "pb:confusion") for node in rated) else []
        return []

    def find_rule_owner(self, entity):
        """Return the node that gives the step ``entity`` its combining rule, or None."""
        nodes = (node for level in self.get_lookup_levels(entity, False, True) for node in level)
        return next((n for n in nodes if self.graph.get_objects(n, *COMBINING_RULES)), None)

    def _build_lookup_levels(self, entity, is_source, use_defaults):
        levels = self._build_node_levels(entity, is_source)
        if use_defaults and (is_source or not self.is_alias(entity)):
            levels.append({"pb:Source" if is_source else "pb:Process"})
        return levels

    def _build_node_levels(self, entity, is_source):
        """Return the sets of equally near nodes and classes that may rate ``entity``, in order."""
        authors, operators = self.get_authors(entity), self._get_operators(entity)
        principals = list(iter_layers(authors | operators, self._get_principals))[1:]
        nodes_and_kinds = [
            ({entity}, "prov:Entity"),
            (self._get_rated_hashes(entity), "prov:Entity"),
            (authors if is_source else set(), "prov:Agent"),
            (self.get_activities(entity), "prov:Activity"),
            (self._follow_activities(entity, "prov:hadPlan"), "prov:Plan"),
            (authors, "prov:Agent"),
            (operators, "prov:Agent"),
            *((layer, "prov:Agent") for layer in principals),
        ]
        levels = [nodes for nodes, _ in nodes_and_kinds]
        for nodes, kind in nodes_and_kinds:
            if nodes:
                levels += [
                    *(layer - {kind} for layer in self.graph.iter_class_layers(nodes)),
                    {kind},
                ]
        return levels

    def _average_nearest(self, levels, name):
        get_value = self.graph.get_value
        for level in levels:
            values = [
                get_value(node, name, get_value(node, "pb:accuracy") if name in RATES else None)
                for node in level
            ]
            if values := [value for value in values if value is not None]:
                return sum(values) / len(values)
        return None

    def _infer_copies(self):
        """Derive each report with no inputs from an entity of each agent that its agents copy."""

        def get_copied(agent):
            return self.graph.get_objects(agent, "pb:copies") - {agent}

        for report in {report for report, _ in self.graph.get_pairs(*STATEMENT)}:
            agents = self.get_authors(report) or self._get_operators(report)
            direct = {origin for agent in agents for origin in get_copied(agent)}
            if direct and not self._get_inputs(report):
                yield from ((report, DERIVATION[0], f"_:{report}{origin}") for origin in direct)
                for origin in find_reachable(direct, get_copied):
                    entity = f"_:{report}{origin}"
                    yield entity, "prov:wasAttributedTo", origin
                    yield from (
                        (entity, DERIVATION[0], f"_:{report}{o}") for o in get_copied(origin)
                    )

    def _get_rated_hashes(self, entity):
        """Return the rated nodes that ``entity`` specializes and that are in no other relation."""
        graph = self.graph
        return {
            node
            for node in graph.get_objects(entity, "prov:specializationOf") - {entity}
            if graph.get_objects(node, *NUMERIC_RATINGS)
            and not graph.get_objects(node, *STATEMENT, *PRODUCTION)
            and not graph.get_neighbors(node, *DERIVATION, "prov:hadMember")
            and not graph.get_subjects(node, "prov:used")
        }

    def _find_parents(self, entity):
        """Return the inputs of ``entity``, or the entities that it stands for."""
        if self.has_provenance(entity):
            return self._get_inputs(entity)
        return (
            self._find_original_alternates(entity)
            or self._find_original_collections(entity)
            or self._get_members(entity)
        )

    def _get_inputs(self, entity):
        if self.is_declared_first_hand(entity):
            return set()
        graph = self.graph
        derived_from = graph.get_objects(entity, *DERIVATION)
        inputs = set(derived_from)
        for activity in self.get_activities(entity):
            outputs = graph.get_subjects(activity, "prov:wasGeneratedBy")
            paired = {node for output in outputs for node in graph.get_objects(output, *DERIVATION)}
            inputs |= graph.get_objects(activity, "prov:used") - (paired if derived_from else set())
        return set(filter(self._is_evidence, inputs - {entity}))

    def _find_original_alternates(self, entity):
        """Return the alternates with provenance that derive from no alternate without any."""

        def get_sources(node):
            return self._get_inputs(node) if self.has_provenance(node) else self._get_members(node)

        group = self.get_alternates(entity) | {entity}
        with_provenance = set(filter(self.has_provenance, group))
        return {
            alternate
            for alternate in filter(self._is_evidence, with_provenance)
            if not find_reachable([alternate], get_sources) & (group - with_provenance)
        }

    def _find_original_collections(self, entity):
        """Return the collections of ``entity`` that have an origin and do not derive from it."""

        def get_sources(node):
            if self.has_provenance(node):
                return self._get_inputs(node)
            return self._find_original_alternates(node) or self._get_members(node)

        def get_collections(member):
            collections = self.graph.get_subjects(member, "prov:hadMember")
            return {
                collection
                for collection in filter(self._is_evidence, collections)
                if not self.has_provenance(collection)
                or member not in find_reachable([collection], get_sources)
            }

        def has_origin(node):
            return self.has_provenance(node) or self._find_original_alternates(node)

        return {
            collection
            for collection in get_collections(entity)
            if any(map(has_origin, find_reachable([collection], get_collections)))
        }

    def _get_members(self, entity):
        return set(filter(self._is_evidence, self.graph.get_objects(entity, "prov:hadMember")))

    def _is_evidence(self, entity):
        classes = set().union(*self.graph.iter_class_layers({entity}))
        is_plan = self.graph.get_subjects(entity, "prov:hadPlan")
        return not is_plan and not classes & {"prov:Plan", "pb:NonEvidence"}

    def _get_enclosing_runs(self, activity):
        starters = self.graph.get_objects(activity, "prov:wasStartedBy")
        return starters | self.graph.get_subjects(activity, "dcterms:hasPart")

    def _get_principals(self, agent):
        return self.graph.get_objects(agent, "prov:actedOnBehalfOf")

    def _get_operators(self, entity):
        return self._follow_activities(entity, "prov:wasAssociatedWith")

    def _follow_activities(self, entity, predicate):
        activities = self.get_activities(entity)
        return {o for activity in activities for o in self.graph.get_objects(activity, predicate)}
