"""Finds the shared nodes that checks couple, across all partitions."""

from functools import partial

from prov_belief.assessment import add_profile
from prov_belief.assessment.coupling import SharedNodeGroup, group_shared_nodes
from prov_belief.assessment.integrities import build_fault_model
from prov_belief.graph.adjacency import find_reachable
from prov_belief.provenance import read_provenance
from prov_belief.provenance.faults import FaultTables
from prov_belief.stores.cluster.execution import Executor, PartitionedCollection
from prov_belief.stores.cluster.splitting import Partition
from prov_belief.terms import Term


def find_coupled_nodes(
    executor: Executor, partitions: PartitionedCollection[Partition], profile: str | None
) -> frozenset[Term]:
    """Return the agents, plans and ``pb:NonEvidence`` in a connected lineage that has a check."""
    neighbors: dict[Term, list[Term]] = {}
    checked = []
    for groups in executor.gather(partitions.map(partial(_group_partition, profile))):
        for (first, *others), has_check in groups:
            neighbors.setdefault(first, []).extend(others)
            for term in others:
                neighbors.setdefault(term, []).append(first)
            if has_check:
                checked.append(first)
    return frozenset(find_reachable(checked, neighbors))


def _group_partition(profile: str | None, partition: Partition) -> list[SharedNodeGroup]:
    if profile is not None:
        add_profile(partition.quads, profile)
    tables = read_provenance(partition.quads, is_partial=True)
    faults = FaultTables(tables)
    return group_shared_nodes(tables, faults, build_fault_model(faults))
