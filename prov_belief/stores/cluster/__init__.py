"""Assess a graph that does not fit in one process, on a Dask cluster.

``reading`` parses files into blocks of triples, ``splitting`` shuffles the triples into partitions
of whole connected components, and ``partitions`` assesses each partition as on one machine.
Importing this package does not import Dask.
"""

from prov_belief.stores.cluster.entry_points import assess_cluster
from prov_belief.stores.cluster.result import ClusterAssessment

__all__ = ["ClusterAssessment", "assess_cluster"]
