"""The entities that do not exist yet at a cut-off, as a least fixed point."""

from tests.reference.graph import find_reachable
from tests.reference.succession import get_time


def find_later_entities(lineage, as_of):
    times = {entity: get_time(lineage.graph, entity) for entity in lineage.entities}
    undated = {entity for entity, time in times.items() if time is None}
    later = {entity for entity, time in times.items() if time and time > as_of}

    def is_copy(entity):
        return entity in undated and not lineage.get_parents(entity)

    def get_originals(entity):
        """Return the dated or derived alternates of an undated first-hand ``entity``."""
        group = lineage.get_alternates(entity) | {entity}
        copies = {e for e in group if is_copy(e) and not lineage.is_declared_first_hand(e)}
        return {
            alternate
            for alternate in (group if entity in copies else ())
            if not (is_copy(alternate) or lineage.is_alias(alternate))
            and copies.isdisjoint(lineage.get_ancestors(alternate))
        }

    inputs = {e: lineage.get_parents(e) or get_originals(e) for e in lineage.entities}
    used = find_reachable(lineage.entities - undated - later, lambda e: inputs[e] & undated)

    def is_later(entity):
        if lineage.is_alias(entity) or is_copy(entity):
            return inputs[entity] and inputs[entity] <= later and entity not in used
        return inputs[entity] & later

    while added := set(filter(is_later, undated - later)):
        later |= added
    return later
