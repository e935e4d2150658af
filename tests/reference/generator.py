"""Seeded generator of small graphs that combine the rules of the model."""

import random
from itertools import combinations, permutations, product

from tests.reference.claims import DomainTable
from tests.reference.lineage import ReferenceLineage
from tests.reference.normalization import INVERSES, QUALIFIED_FORMS
from tests.reference.withdrawals import RETRACTS

LINEAGE_FEATURES = (
    *("activities", "communication", "plans", "nested_runs", "agents", "principals"),
    *("alternates", "collections", "cycles", "revisions", "non_evidence", "relation_forms"),
    *("quotations", "withdrawals"),
)
RATING_FEATURES = (
    *("classes", "defaults", "independent", "first_hand", "rules", "rows", "asymmetric"),
    *("confusions", "partly_first_hand"),
)
CLAIM_FEATURES = (
    *("question", "causes", "verified", "topics", "soft_evidence"),
    *("base_rates", "shared_errors", "ambiguity", "shared_tables"),
)
# "disputes", "open_question", "correlation", "copying" and "prevention" apply only if required.
FEATURES = LINEAGE_FEATURES + RATING_FEATURES + CLAIM_FEATURES
# The model does not specify what an expert table reads from within its own dependence group, nor
# which combining rule a rated alias has.
EXCLUSIONS = {
    "cycles": {"rows"},
    "revisions": {"rows"},
    "alternates": {"rows", "rules"},
    "collections": {"rows", "rules"},
    "domain": {"causes"},
}
AGENTS = [":ann", ":bob", ":cy"]
PRINCIPALS = [":firm", ":state"]
ACTIVITIES = [":run1", ":run2", ":run3"]
PLANS = [":script", ":recipe"]
CLASSES = [":Kind", ":Sort"]
CLAIM_CLASSES = [":Rumour", ":Forecast", ":Matter"]
ANSWERS = [":red", ":green", ":blue"]
LABELS = ['"red"', '"green"', '"blue"', '"grey"']
RULES = [
    *(("pb:combine", f"pb:{name}") for name in ("Any", "All", "Average", "Majority")),
    ("pb:atLeast", 2),
]
# The states and the parents of each variable, parents first.
DOMAIN_STRUCTURE = {
    "Season": (("wet", "dry"), ()),
    "Colour": (("red", "green", "blue"), ("Season",)),
    "Illness": (("yes", "no"), ("Colour", "Season")),
    "Level": (("low", "high", "mid"), ("Illness",)),
}


def generate_graph(seed, required=(), exclusions=EXCLUSIONS):
    """Return valid triples that use the ``required`` features and a random subset of FEATURES.

    With the feature ``"domain"``, the claims are bound to the model of ``generate_domain``.
    """
    rng, features = random.Random(seed), set(required)
    for feature in rng.sample(FEATURES, len(FEATURES) * 2 // 5):
        candidate = features | {feature}
        if not any(candidate & exclusions.get(other, set()) for other in candidate):
            features = candidate
    return GraphGenerator(rng, features).triples


def generate_domain(seed):
    """Return a domain model with random tables, as {variable name: DomainTable}."""
    rng, domain = random.Random(seed), {}
    for name, (states, parents) in DOMAIN_STRUCTURE.items():
        keys = product(*(domain[parent].states for parent in parents))
        rows = {key: _draw_distribution(rng, len(states)) for key in keys}
        domain[name] = DomainTable(states, parents, rows)
    return domain


def _draw_distribution(rng, size):
    cuts = [0, *sorted(rng.sample(range(1, 100), size - 1)), 100]
    return [(cuts[index + 1] - cuts[index]) / 100 for index in range(size)]


class GraphGenerator:
    def __init__(self, rng, features):
        self.triples, self._rng, self._features = [], rng, set(features)
        if features & {"confusions", "shared_tables"}:
            self._features.add("question")
        if features & {"communication", "plans", "nested_runs"}:
            self._features.add("activities")
        if features & {"disputes", "copying"}:
            self._features.add("agents")
        if "open_question" in features:
            self._features.add("question")
            self._features -= {"shared_errors", "ambiguity", "shared_tables"}
        if "principals" in features:
            self._features.add("agents")
        self._entities = [f":e{index}" for index in range(rng.randint(2, 9))]
        self._claim_sets = [[":c"]]
        self._ratable_nodes = list(self._entities)
        self._add_claims()
        self._add_claim_classes()
        self._add_derivations()
        self._add_activities()
        self._add_agents()
        self._add_aliases()
        self._add_statements()
        self._add_withdrawals()
        self._add_classes()
        self._add_ratings()
        self._add_correlation()
        self._add_rules()
        self._vary_relation_forms()

    def _add_triple(self, *triple):
        self.triples.append(triple)

    def _add_blank_node(self, subject, predicate, *properties):
        node = f"_:b{len(self.triples)}"
        self._add_triple(subject, predicate, node)
        self.triples += [(node, *pair) for pair in properties]

    def _sample_items(self, items, probability, feature=None):
        """Keep each of ``items`` with ``probability``; none unless ``feature`` is enabled."""
        if feature and feature not in self._features:
            return []
        return [item for item in items if self._rng.random() < probability]

    def _draw_flag(self, probability, feature=None):
        return bool(self._sample_items([True], probability, feature))

    def _draw_probability(self, low=0.55, high=0.99):
        return round(self._rng.uniform(low, high), 2)

    def _add_claims(self):
        roots = [":c"]
        if "topics" in self._features:
            self._claim_sets.append([":rain"])
        if "question" in self._features:
            self._claim_sets += [ANSWERS, ANSWERS]
            self.triples += [(":q", "pb:answer", answer) for answer in ANSWERS]
            labels = ['" Red"', '"green"', self._rng.choice(['"blue"', '"None of these"'])]
            if "open_question" in self._features:
                labels[-1] = '"none of these"'
            self.triples += zip(ANSWERS, ["rdf:value"] * 3, labels, strict=True)
            roots.append(":red")
        if "causes" in self._features:
            self._add_causes()
        if "domain" in self._features:
            self._add_bindings()
        elif "question" in self._features and self._draw_flag(0.1):
            self.triples += zip(ANSWERS, ["pb:prior"] * 3, (0.333, 0.5, 0.162), strict=True)
        else:
            for claim in self._sample_items(roots, 0.5):
                self._add_triple(claim, "pb:prior", self._draw_probability(0.05, 0.7))
        if "verified" in self._features:
            claim = self._rng.choice(self._claim_sets)[0]
            self._add_triple(claim, "pb:verified", self._draw_flag(0.5))

    def _add_causes(self):
        self._claim_sets += [[":sign"], [":kin"]]
        second_link = self._rng.choice([(":kin", ":c"), (":kin", ":sign"), (":sign", ":kin")])
        links = [(":sign", ":c"), second_link]
        links += self._sample_items([(":sign", ":green")], 0.5, "question")
        self.triples += [(effect, "pb:causedBy", cause) for effect, cause in links]
        for effect in dict(links):
            if self._draw_flag(0.3, "rows"):
                self._add_rows(effect, [cause for other, cause in links if other == effect])
                continue
            bounds = (0.05, 0.45) if self._draw_flag(0.5, "prevention") else ()
            self._add_triple(effect, "pb:sensitivity", self._draw_probability(*bounds))
            name = self._rng.choice(["pb:specificity", "pb:accuracy"])
            self._add_triple(effect, name, self._draw_probability(*bounds))
            if self._draw_flag(0.5, "rules"):
                self._add_triple(effect, *self._rng.choice(RULES[:-1]))

    def _add_bindings(self):
        self._add_triple(":c", "pb:variable", '"Illness"')
        if "question" in self._features:
            self._add_triple(":q", "pb:variable", '"Colour"')
        bindings = [(":sign", '"Level"', '"high"'), (":kin", '"Season"', '"wet"')]
        for claim, variable, state in self._sample_items(bindings, 0.6):
            self._claim_sets.append([claim])
            self.triples += [(claim, "pb:variable", variable), (claim, "pb:state", state)]

    def _add_claim_classes(self):
        """Add the properties that a claim inherits from its classes."""
        if not self._features & {"base_rates", "shared_errors", "ambiguity", "shared_tables"}:
            return
        has_question = "question" in self._features
        for node, class_ in product([":c", *[":q"] * has_question], CLAIM_CLASSES[:2]):
            if self._draw_flag(0.6):
                self._add_triple(node, "rdf:type", class_)
        self._add_triple(CLAIM_CLASSES[0], "rdfs:subClassOf", CLAIM_CLASSES[2])
        is_unbound = "domain" not in self._features
        claim_owners = [*CLAIM_CLASSES, "pb:Claim", *[":c"] * is_unbound]
        question_owners = [*CLAIM_CLASSES, "pb:Question", *[":q"] * is_unbound] * has_question
        owners = list(dict.fromkeys(claim_owners + question_owners))
        for owner in self._sample_items(claim_owners, 0.4, "base_rates"):
            self._add_triple(owner, "pb:baseRate", self._draw_probability(0.05, 0.7))
        for owner in self._sample_items(question_owners, 0.4, "base_rates"):
            labels = self._draw_labels()
            for label, rate in zip(labels, _draw_distribution(self._rng, len(labels)), strict=True):
                cell = ("rdf:value", label), ("pb:probability", rate)
                self._add_blank_node(owner, "pb:answerRate", *cell)
        for name, feature in (("pb:sharedError", "shared_errors"), ("pb:ambiguity", "ambiguity")):
            for owner in self._sample_items(owners, 0.3, feature):
                self._add_triple(owner, name, self._draw_probability(0, 0.5))
        for name in ("pb:sharedConfusion", "pb:rival"):
            for owner in self._sample_items(question_owners, 0.25, "shared_tables"):
                self._add_confusion(owner, name)

    def _draw_labels(self):
        return LABELS[: self._rng.choice([2, 3, 3, 4, 4])]

    def _add_confusion(self, owner, name):
        labels = self._draw_labels()
        for actual in labels:
            row = list(zip(labels, _draw_distribution(self._rng, len(labels)), strict=True))
            for reported, probability in self._rng.sample(row, self._rng.randint(1, len(row))):
                cell = ("pb:actual", actual), ("pb:reported", reported)
                self._add_blank_node(owner, name, *cell, ("pb:probability", probability))

    def _add_derivations(self):
        pairs, entity_count = list(combinations(self._entities, 2)), len(self._entities)
        for earlier, later in self._sample_items(pairs, self._rng.uniform(0.5, 2.5) / entity_count):
            is_revision = self._draw_flag(0.5, "revisions")
            name = "prov:wasRevisionOf" if is_revision else "prov:wasDerivedFrom"
            name = "prov:wasQuotedFrom" if self._draw_flag(0.2, "quotations") else name
            self._add_triple(later, name, earlier)
        for earlier, later in self._sample_items(pairs, 1 / entity_count, "cycles"):
            self._add_triple(earlier, "prov:wasDerivedFrom", later)
        for entity in self._sample_items(self._entities, 0.15, "non_evidence"):
            self._add_triple(entity, "rdf:type", "pb:NonEvidence")

    def _add_activities(self):
        if "activities" not in self._features:
            return
        self._ratable_nodes += ACTIVITIES + self._sample_items(PLANS, 1, "plans")
        starts = sorted(self._rng.randrange(len(self._entities)) for _ in ACTIVITIES)
        for activity, start, end in zip(ACTIVITIES, starts, [*starts[1:], None], strict=True):
            for entity in self._sample_items(self._entities[:start], 0.4):
                self._add_triple(activity, "prov:used", entity)
            outputs = self._sample_items(self._entities[start:end], 0.7)
            self.triples += [(entity, "prov:wasGeneratedBy", activity) for entity in outputs]
            for plan in self._sample_items(PLANS, 0.4, "plans"):
                self._add_blank_node(activity, "prov:qualifiedAssociation", ("prov:hadPlan", plan))
                self.triples += self._sample_items([(activity, "prov:used", plan)], 0.5)
            if self._draw_flag(0.5, "nested_runs"):
                self._add_enclosing_run(activity, outputs)
        pairs = combinations(ACTIVITIES, 2)
        for earlier, later in self._sample_items(pairs, 0.4, "communication"):
            self._add_triple(later, "prov:wasInformedBy", earlier)

    def _add_enclosing_run(self, activity, outputs):
        run = f"{activity}outer"
        links = [(run, "dcterms:hasPart", activity), (activity, "prov:wasStartedBy", run)]
        self.triples += [self._rng.choice(links), (run, "prov:used", self._entities[0])]
        self.triples += [(entity, "prov:wasGeneratedBy", run) for entity in outputs]

    def _add_agents(self):
        if "agents" not in self._features:
            return
        self._ratable_nodes += AGENTS + PRINCIPALS
        for probability in (0.8 if "disputes" in self._features else 0.5, 0.1):
            for entity in self._sample_items(self._entities, probability):
                self._add_triple(entity, "prov:wasAttributedTo", self._rng.choice(AGENTS))
        for activity in self._sample_items(ACTIVITIES, 0.5, "activities"):
            self._add_triple(activity, "prov:wasAssociatedWith", self._rng.choice(AGENTS))
        for agent in self._sample_items(AGENTS, 0.7, "principals"):
            self._add_triple(agent, "prov:actedOnBehalfOf", self._rng.choice(PRINCIPALS))
        if self._draw_flag(0.4, "principals"):
            self._add_triple(PRINCIPALS[0], "prov:actedOnBehalfOf", PRINCIPALS[1])
        for principal in self._sample_items(PRINCIPALS, 0.4, "principals"):
            self._add_triple(principal, "pb:independent", False)
        for agent in self._sample_items(AGENTS, 0.7, "copying"):
            self._add_triple(agent, "pb:copies", self._rng.choice(AGENTS + PRINCIPALS))

    def _add_aliases(self):
        pairs, entity_count = list(combinations(self._entities, 2)), len(self._entities)
        for a, b in self._sample_items(pairs, 0.8 / entity_count, "alternates"):
            self._add_triple(a, self._rng.choice(["prov:alternateOf", "prov:specializationOf"]), b)
        for member, collection in self._sample_items(pairs, 1 / entity_count, "collections"):
            self._add_triple(collection, "prov:hadMember", member)

    def _add_statements(self):
        for entity in self._entities:
            claim_sets = self._sample_items(self._claim_sets, 0.55 / len(self._claim_sets) ** 0.7)
            claim_sets += self._sample_items([[":c"]], 0.6, "disputes")
            for claims in dict.fromkeys(map(tuple, claim_sets)):
                self._add_statement(entity, self._rng.sample(claims, len(claims)))
        reports = dict.fromkeys(s for s, p, _ in self.triples if p in ("pb:asserts", "pb:denies"))
        for entity in self._sample_items(reports, 0.5, "soft_evidence"):
            self._add_triple(entity, "pb:confidence", self._draw_probability())

    def _add_statement(self, entity, claims):
        if self._draw_flag(0.2, "soft_evidence"):
            estimate = ("pb:claim", claims[0]), ("pb:probability", self._draw_probability(0.1, 0.9))
            self._add_blank_node(entity, "pb:estimates", *estimate)
        elif self._draw_flag(0.25, "topics"):
            self._add_triple(entity, "pb:about", claims[0])
        elif self._draw_flag(0.7):
            self._add_triple(entity, "pb:asserts", claims[0])
        else:
            denied = claims[: self._rng.randint(1, 2)]
            self.triples += [(entity, "pb:denies", claim) for claim in denied]

    def _add_withdrawals(self):
        for entity in self._sample_items(self._entities, 0.25, "withdrawals"):
            forms = [
                (entity, "pb:retracted", self._draw_flag(0.8)),
                (entity, "prov:invalidatedAtTime", '"2026-03-03T00:00:00Z"'),
                (entity, "prov:wasInvalidatedBy", ":recall"),
                (self._rng.choice(AGENTS), RETRACTS, entity),
            ]
            self._add_triple(*self._rng.choice(forms))

    def _add_classes(self):
        if "classes" not in self._features:
            return
        for node in self._sample_items(self._ratable_nodes, 0.3):
            self._add_triple(node, "rdf:type", self._rng.choice(CLASSES))
        self._add_triple(CLASSES[0], "rdfs:subClassOf", self._rng.choice([CLASSES[1], ":Genus"]))
        self._ratable_nodes += [*CLASSES, ":Genus"]

    def _add_ratings(self):
        nodes = self._ratable_nodes + self._sample_items(["pb:Source", "pb:Process"], 1, "defaults")
        nodes += self._sample_items(["prov:Entity", "prov:Activity", "prov:Agent"], 0.4, "defaults")
        for name in ("pb:accuracy", "pb:trust"):
            for node in self._sample_items(nodes, 0.3):
                self._add_triple(node, name, self._draw_probability())
        for name in ("pb:sensitivity", "pb:specificity"):
            for node in self._sample_items(nodes, 0.25, "asymmetric"):
                self._add_triple(node, name, self._draw_probability())
        for node in self._sample_items(nodes, 0.25, "confusions"):
            self._add_confusion(node, "pb:confusion")
        nodes = [node for node in self._ratable_nodes if node not in PRINCIPALS]
        for node in self._sample_items(nodes, 0.2, "independent"):
            self._add_triple(node, "pb:independent", True)
        values = dict.fromkeys(self._sample_items(nodes, 0.15, "first_hand"), True)
        for node in self._sample_items(nodes, 0.4, "partly_first_hand"):
            values[node] = self._draw_flag(0.8) and self._draw_probability(0.1, 0.9)
        self.triples += [(node, "pb:firstHand", value) for node, value in values.items()]

    def _add_correlation(self):
        if "correlation" not in self._features:
            return
        for node in self._sample_items([*self._ratable_nodes, "pb:Source"], 0.7):
            self._add_triple(node, "pb:correlated", self._draw_flag(0.8))
        for prefix, limit in (("pb:misleading", 0.15), ("pb:hard", 0.6)):
            for owner in self._sample_items(["pb:Claim", "pb:Question", *CLAIM_CLASSES], 0.5):
                self._add_triple(owner, f"{prefix}Rate", self._draw_probability(0, limit))
            for actual, reported in permutations(["no", "yes"]) if self._draw_flag(0.5) else ():
                cell = ("pb:actual", f'"{actual}"'), ("pb:reported", f'"{reported}"')
                probability = "pb:probability", self._draw_probability(0, limit)
                self._add_blank_node("pb:Claim", f"{prefix}Confusion", *cell, probability)

    def _add_rules(self):
        lineage = ReferenceLineage(self.triples)
        for node in self._entities + ACTIVITIES:
            inputs = sorted(lineage.get_parents(node)) if node in self._entities else []
            are_named = not any(entity.startswith("_:") for entity in inputs)
            if 0 < len(inputs) < 4 and are_named and self._draw_flag(0.4, "rows"):
                self._add_rows(node, inputs)
            elif self._draw_flag(0.4, "rules"):
                self._add_triple(node, *self._rng.choice(RULES))

    def _add_rows(self, owner, inputs):
        subsets = [s for size in range(len(inputs) + 1) for s in combinations(inputs, size)]
        probabilities = sorted(self._draw_probability(0.02, 0.98) for _ in subsets)
        for true_inputs, probability in zip(subsets, probabilities, strict=True):
            conditions = [("pb:when", node) for node in true_inputs]
            self._add_blank_node(owner, "pb:row", ("pb:probability", probability), *conditions)

    def _vary_relation_forms(self):
        """Rewrite some relations in qualified form, in inverse form or with a subproperty."""
        relations = [triple for triple in dict.fromkeys(self.triples) if triple[1] in INVERSES]
        selected = self._sample_items(relations, 0.6, "relation_forms")
        # Blank node labels are derived from the length of the list, so it must not shrink yet.
        for s, p, o in selected:
            if p in QUALIFIED_FORMS and self._draw_flag(0.4):
                qualifier, pointer = QUALIFIED_FORMS[p]
                self._add_blank_node(s, qualifier, (pointer, o))
            elif self._draw_flag(0.6):
                self._add_triple(o, INVERSES[p], s)
            else:
                subproperty = f":sub_{p.removeprefix('prov:')}"
                self.triples += [(subproperty, "rdfs:subPropertyOf", p), (s, subproperty, o)]
        self.triples = [triple for triple in self.triples if triple not in selected]
