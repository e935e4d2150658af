"""Entailment of the properties and classes that the model reads, from other vocabularies.

The shipped ontologies and the user's own declarations are followed in the same way.
"""

import re
from collections.abc import Iterable
from functools import cache

from prov_belief.fact_terms import DESCRIPTION_PROPERTIES, PERIOD
from prov_belief.resources import read_shipped_triples
from prov_belief.terms import Term, Triple
from prov_belief.vocabulary import (
    INPUT_PROPERTIES,
    PREFIXES,
    PROPERTY_AXIOMS,
    dcterms,
    owl,
    pb,
    prov,
    rdf,
    rdfs,
)

# For each relation: its qualifier, and the pointer from the qualified node to the influencer.
QUALIFIED = {
    "wasDerivedFrom": ("Derivation", "entity"),
    "wasRevisionOf": ("Revision", "entity"),
    "used": ("Usage", "entity"),
    "wasStartedBy": ("Start", "entity"),
    "wasEndedBy": ("End", "entity"),
    "wasGeneratedBy": ("Generation", "activity"),
    "wasInvalidatedBy": ("Invalidation", "activity"),
    "wasInformedBy": ("Communication", "activity"),
    "wasAttributedTo": ("Attribution", "agent"),
    "wasAssociatedWith": ("Association", "agent"),
    "actedOnBehalfOf": ("Delegation", "agent"),
    "wasInfluencedBy": ("Influence", "influencer"),
}
ENDPOINT_TYPES: dict[str, tuple[str | None, str | None]] = {
    "wasDerivedFrom": ("Entity", "Entity"),
    "hadMember": ("Entity", "Entity"),
    "wasGeneratedBy": ("Entity", "Activity"),
    "wasInvalidatedBy": ("Entity", "Activity"),
    "used": ("Activity", "Entity"),
    "wasInformedBy": ("Activity", "Activity"),
    "wasStartedBy": ("Activity", None),
    "wasEndedBy": ("Activity", None),
    "wasAssociatedWith": ("Activity", "Agent"),
    "wasAttributedTo": (None, "Agent"),
    "actedOnBehalfOf": ("Agent", "Agent"),
    "hadActivity": (None, "Activity"),
    "activity": (None, "Activity"),
    "agent": (None, "Agent"),
}
"""For each PROV property, the type that it proves of its subject and of its object."""

POINTERS = ("entity", "activity", "agent", "influencer")
_SPECIALIZATION = prov("specializationOf")
QUOTATION_PROPERTIES = prov("wasQuotedFrom"), prov("qualifiedQuotation")
RETRACTS, *_ = RETRACTION_PROPERTIES = tuple(
    f"<http://purl.org/nanopub/x/{name}>" for name in ("retracts", "supersedes", "invalidates")
)
HAS_ASSERTION = "<http://www.nanopub.org/nschema#hasAssertion>"
# These are read both as themselves and as the broader properties that they imply.
_NARROWER_PROPERTIES = frozenset((_SPECIALIZATION, *QUOTATION_PROPERTIES))

LINEAGE_PROPERTIES = frozenset(
    [prov(name) for name in (*QUALIFIED, *POINTERS)]
    + [prov(f"qualified{qualifier}") for qualifier, _ in QUALIFIED.values()]
    + [prov(name) for name in ("hadMember", "alternateOf", "hadActivity", "hadPlan")]
    + [*_NARROWER_PROPERTIES, dcterms("hasPart"), RETRACTS, HAS_ASSERTION]
)
DOCUMENT_DATES = tuple(map(dcterms, ("issued", "created", "date")))
TIME_PROPERTIES = (
    *map(prov, ("generatedAtTime", "invalidatedAtTime", "startedAtTime", "endedAtTime", "atTime")),
    *DOCUMENT_DATES,
)
FUNCTIONAL_PROPERTY = owl("FunctionalProperty")
WIKIBASE_RANK = "<http://wikiba.se/ontology#rank>"
DEPRECATED_RANK = "<http://wikiba.se/ontology#DeprecatedRank>"
WIKIBASE_STATEMENT = "<urn:x-prov-belief:statement>"
"""Implied by each ``p:`` property, which leads from an item to a statement node."""
WIKIBASE_VALUE = "<urn:x-prov-belief:statement-value>"
"""Implied by each ``ps:`` property, which leads from a statement node to its value."""
WIKIBASE_FULL_VALUE = "<urn:x-prov-belief:value-node>"
WIKIBASE_NORMALIZED_VALUE = "<urn:x-prov-belief:normalized-value-node>"
"""These two are implied by each ``psv:`` and each ``psn:`` property."""
QUANTITY_AMOUNT = "<http://wikiba.se/ontology#quantityAmount>"
QUANTITY_UNIT = "<http://wikiba.se/ontology#quantityUnit>"
TIME_PRECISION = "<http://wikiba.se/ontology#timePrecision>"
QUALIFIER_PROPERTIES = frozenset((
    PERIOD, WIKIBASE_RANK, WIKIBASE_FULL_VALUE, WIKIBASE_NORMALIZED_VALUE, QUANTITY_AMOUNT,
    QUANTITY_UNIT, TIME_PRECISION,
))  # fmt: skip
"""The properties that add detail to a reifier or to its value."""
REFERENCE_WORK, REFERENCE_URL = "<urn:x-prov-belief:work>", "<urn:x-prov-belief:url>"
GRAPH_CONTAINS = "<urn:x-prov-belief:contains>"
"""Leads from a named graph to a triple term in it, where triples have no graph name."""
FACT_PROPERTIES = frozenset((
    *DESCRIPTION_PROPERTIES, *QUALIFIER_PROPERTIES, WIKIBASE_STATEMENT, WIKIBASE_VALUE,
    REFERENCE_WORK, REFERENCE_URL, GRAPH_CONTAINS,
))  # fmt: skip
"""The properties that only the expansion of facts reads."""
REWRITTEN = "<urn:x-prov-belief:rewritten>"
"""The predicate of each row that the expansion of facts has replaced."""

_WIKIBASE_PROPERTY = re.compile(r"(<.+/prop/)(|statement/(?:value/|value-normalized/)?)(P\d+>)")
_WIKIBASE_PROPERTY_BY_PATH = {
    "": WIKIBASE_STATEMENT,
    "statement/": WIKIBASE_VALUE,
    "statement/value/": WIKIBASE_FULL_VALUE,
    "statement/value-normalized/": WIKIBASE_NORMALIZED_VALUE,
}
# These are not in dialects.ttl, where a property with a similar name would count as a typo.
_REIFIER_PROPERTIES = {
    f"<{namespace}{name}>": implied
    for implied, namespace, names in (
        (rdf("subject"), PREFIXES["owl"], "sourceIndividual"),
        (rdf("predicate"), PREFIXES["owl"], "assertionProperty"),
        (rdf("object"), PREFIXES["owl"], "targetIndividual targetValue"),
        # Stated in, imported from.
        (REFERENCE_WORK, "http://www.wikidata.org/prop/reference/", "P248 P143"),
        # Reference URL, import URL, based on heuristic, inferred from.
        (REFERENCE_URL, "http://www.wikidata.org/prop/reference/", "P854 P4656 P887 P3452"),
        # Point in time, start time, end time.
        (PERIOD, "http://www.wikidata.org/prop/qualifier/", "P585 P580 P582"),
        (PERIOD, PREFIXES["dcterms"], "valid"),
        (PERIOD, "http://schema.org/", "validFrom validThrough startDate endDate"),
        (PERIOD, "https://schema.org/", "validFrom validThrough startDate endDate"),
    )
    for name in names.split()
} | dict.fromkeys(RETRACTION_PROPERTIES, RETRACTS)

READ_PROPERTIES = LINEAGE_PROPERTIES | {
    *FACT_PROPERTIES,
    *TIME_PROPERTIES,
    *map(pb, INPUT_PROPERTIES),
    rdf("type"),
    rdf("value"),
    rdfs("subClassOf"),
    owl("equivalentClass"),
    owl("sameAs"),
}

_SUB_PROPERTY, _EQUIVALENT, _INVERSE = PROPERTY_AXIOMS

MULTI_STEP_PROPERTIES = {
    variant: f"<http://openprovenance.org/model/opmo#{name}Star>"
    for name in ("wasDerivedFrom", "wasGeneratedBy", "used")
    for variant in (
        f"<http://openprovenance.org/model/opmo#{name}Star>",
        f"<http://openprovenance.org/ontology#_{name}_star>",
    )
}
"""OPM's transitive edges, each with the key of its relation in ``GraphIndex``."""

PROV_NAMESPACE_VARIANTS = tuple(
    namespace
    for scheme in ("http", "https")
    for host in ("www.w3.org", "w3.org")
    for path in ("ns/prov#", "ns/prov/", "ns/prov/#", "ns/prov-o#", "TR/prov-o/#", "ns/prov")
    if (namespace := f"{scheme}://{host}/{path}") != PREFIXES["prov"]
)
"""Misspellings of PROV's namespace, which are read as the namespace."""

DirectedProperty = tuple[Term, bool]
"""A property, and whether subject and object swap."""


class Dialect:
    """Property entailment under the shipped ontologies and the ``axioms`` in the data."""

    def __init__(self, axioms: Iterable[Triple] = ()) -> None:
        self._declared = _index_superproperties(axioms)

    def get_implied_properties(self, predicate: Term) -> set[DirectedProperty]:
        """Return the model's properties and the chain links that ``predicate`` implies."""
        shipped = _get_shipped_superproperties()
        visited = {(predicate, False)}
        if match := _WIKIBASE_PROPERTY.fullmatch(predicate):
            visited.add((_WIKIBASE_PROPERTY_BY_PATH[match[2]], False))
        elif predicate in _REIFIER_PROPERTIES:
            visited.add((_REIFIER_PROPERTIES[predicate], False))
        pending = list(visited)
        while pending:
            term, swapped = pending.pop()
            if term in READ_PROPERTIES and term not in _NARROWER_PROPERTIES:
                continue
            # A copy of PROV-O in the data must not turn, say, a role into an influence.
            declared = () if term.startswith(prov("")[:-1]) else self._declared.get(term, ())
            for broader, swaps in (*shipped.get(term, ()), *declared):
                if (implied := (broader, swapped != swaps)) not in visited:
                    visited.add(implied)
                    pending.append(implied)
        links = _get_chain_links()
        return {
            implied for implied in visited if implied[0] in READ_PROPERTIES or implied[0] in links
        }


@cache
def get_direct_property(predicate: Term) -> Term:
    """Return the ``wdt:`` property that has the number of the ``p:`` or ``ps:`` ``predicate``."""
    return _WIKIBASE_PROPERTY.sub(r"\1direct/\3", predicate)


def get_mapped_properties() -> frozenset[Term]:
    return READ_PROPERTIES.union(_get_shipped_superproperties())


@cache
def get_property_chains() -> tuple[tuple[Term, Term, Term], ...]:
    """Return each (property, first, second) where the path first/second implies the property."""
    value = {(s, p): o for s, p, o in read_shipped_triples()}
    return tuple(
        (s, value[o, rdf("first")], value[value[o, rdf("rest")], rdf("first")])
        for s, p, o in read_shipped_triples()
        if p == owl("propertyChainAxiom")
    )


@cache
def get_shipped_superclasses() -> dict[Term, list[Term]]:
    superclasses: dict[Term, list[Term]] = {}
    for s, p, o in read_shipped_triples():
        if p in (rdfs("subClassOf"), owl("equivalentClass")):
            superclasses.setdefault(s, []).append(o)
        if p == owl("equivalentClass"):
            superclasses.setdefault(o, []).append(s)
    classes = {*superclasses, *(prov(qualifier) for qualifier, _ in QUALIFIED.values())}
    for term in sorted(classes.union(*superclasses.values())):
        if PREFIXES["prov"] in term:
            for namespace in PROV_NAMESPACE_VARIANTS:
                superclasses[term.replace(PREFIXES["prov"], namespace)] = [term]
    return superclasses


@cache
def _get_chain_links() -> frozenset[Term]:
    return frozenset(link for _, *links in get_property_chains() for link in links)


@cache
def _get_shipped_superproperties() -> dict[Term, list[DirectedProperty]]:
    return _index_superproperties(read_shipped_triples())


def _index_superproperties(axioms: Iterable[Triple]) -> dict[Term, list[DirectedProperty]]:
    broader: dict[Term, list[DirectedProperty]] = {}
    for s, p, o in axioms:
        if p in PROPERTY_AXIOMS:
            broader.setdefault(s, []).append((o, p == _INVERSE))
        if p in (_EQUIVALENT, _INVERSE):
            broader.setdefault(o, []).append((s, p == _INVERSE))
    return broader
