"""Splits a graph into components that can be assessed independently.

A component is a connected set of lineage, alternates and linked claims. Its context is the nodes
in which it only looks things up: agents, plans, classes and defaults. Components share context
without being merged by it. A component with its context gives the same results as the whole graph,
unless a domain model links its claims, or checks couple it to others through its context. The
callers get such nodes from ``assessment.coupling``, and pass them in to be joined.

``ComponentFinder`` works on a graph that answers triple patterns; ``fragment`` works on a graph
that is distributed over processes. Both classify edges with ``dependencies``.
"""

from prov_belief.partitioning.components import ComponentFinder, GraphComponent
from prov_belief.partitioning.schema import GraphMetadata
from prov_belief.partitioning.source import TripleIndex, TripleSource

__all__ = ["ComponentFinder", "GraphComponent", "GraphMetadata", "TripleIndex", "TripleSource"]
