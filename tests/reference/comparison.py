"""Runs the product on the reference's triples, and compares the results."""

from collections import defaultdict

import numpy as np
import rdflib

import prov_belief
from tests.reference.graph import HEADER, PREFIXES, abbreviate_iri, to_turtle

TOLERANCE = 1e-9
CLAIM_FIELDS = {"prior": "prior", "belief": "belief", "logOdds": "log_odds", "sources": "sources"}
ENTITY_FIELDS = {
    "belief": "belief",
    "credibility": "credibility",
    "effectiveSensitivity": "effective_sensitivity",
    "effectiveSpecificity": "effective_specificity",
}


def assess_triples(triples, domain=None):
    graph = rdflib.Graph().parse(data=HEADER + to_turtle(triples))
    return prov_belief.assess(graph, strict=False, domain=domain and build_pgmpy_model(domain))


def build_pgmpy_model(domain):
    """Convert {variable name: DomainTable} to a DiscreteBayesianNetwork."""
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.models import DiscreteBayesianNetwork

    model = DiscreteBayesianNetwork([(p, name) for name in domain for p in domain[name].parents])
    state_names = {name: list(table.states) for name, table in domain.items()}
    for name, (states, parents, rows) in domain.items():
        values = np.transpose(list(rows.values()))
        parent_sizes = [len(state_names[parent]) for parent in parents]
        model.add_cpds(TabularCPD(name, len(states), values, parents, parent_sizes, state_names))
    return model


def collect_results(assessment):
    """Return the values in ``assessment`` as {pb: property name: {node: value}}."""
    rows = [(claim.claim, claim, CLAIM_FIELDS) for claim in assessment.claims]
    rows += [(entity.entity, entity, ENTITY_FIELDS) for entity in assessment.entities]
    results = defaultdict(dict)
    for iri, row, fields in rows:
        for name, field in fields.items():
            if (value := getattr(row, field)) is not None and iri.startswith(PREFIXES[""]):
                results[name][abbreviate_iri(iri)] = value
    results["unsupported"] = {
        abbreviate_iri(entity.entity): True for entity in assessment.entities if entity.unsupported
    }
    return results


def find_differences(expected, actual):
    """Return {(property name, node): (expected, actual)}, with None for an absent value."""
    pairs = {
        (name, node): (expected.get(name, {}).get(node), actual.get(name, {}).get(node))
        for results in (expected, actual)
        for name in results
        for node in results[name]
    }
    return {
        key: (a, b) for key, (a, b) in pairs.items() if None in (a, b) or abs(a - b) > TOLERANCE
    }


def shrink_triples(triples, still_fails):
    """Remove triples one at a time while ``still_fails(remaining triples)`` holds."""
    for removed in list(triples):
        remaining = [triple for triple in triples if triple != removed]
        if still_fails(remaining):
            triples = remaining
    return triples
