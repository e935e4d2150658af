"""The entities that are withdrawn."""

import numpy as np

from tests.reference.graph import find_reachable

INVALIDATION = ("prov:wasInvalidatedBy", "prov:invalidatedAtTime")
RETRACTS = "<http://purl.org/nanopub/x/retracts>"


def find_withdrawn_entities(lineage, statements):
    """Return them, with the alternates that state nothing else and are no other version."""
    graph, reports = lineage.graph, {entity for entity, _ in statements}

    def is_withdrawn(entity):
        flag = graph.get_value(entity, "pb:retracted")
        if flag is not None:
            return flag
        retractors = graph.get_subjects(entity, RETRACTS)
        retractors = retractors.union(*map(lineage.get_producing_agents, retractors))
        is_invalidated = entity in reports and graph.get_objects(entity, *INVALIDATION)
        return is_invalidated or retractors & lineage.get_producing_agents(entity)

    withdrawn = set(filter(is_withdrawn, lineage.entities))
    versions = find_reachable(withdrawn, lambda e: graph.get_neighbors(e, "prov:wasRevisionOf"))

    def is_mirror(entity):
        originals = lineage.get_alternates(entity) & withdrawn
        return (
            originals
            and graph.get_value(entity, "pb:retracted") is None
            and not lineage.is_declared_first_hand(entity)
            and not lineage.is_declared_independent(entity, is_source=True)
            and all(
                any(np.array_equal(statements.get((o, variable)), statement) for o in originals)
                for (report, variable), statement in statements.items()
                if report == entity
            )
        )

    return withdrawn | set(filter(is_mirror, lineage.entities - versions))
