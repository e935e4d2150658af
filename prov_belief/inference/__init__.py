"""Inference in Bayesian networks over integer indices. This layer knows nothing of RDF or PROV."""

from prov_belief.inference.dag import Dag, as_dag
from prov_belief.inference.editing import copy_subnetworks
from prov_belief.inference.engines import posteriors, responses
from prov_belief.inference.exact.joint_states import most_probable
from prov_belief.inference.exact.solver import derivatives
from prov_belief.inference.expectation import Differentiator
from prov_belief.inference.model import (
    ENGINES,
    Derivatives,
    DomainVariable,
    JointStates,
    Network,
    Posteriors,
    Responses,
    Rule,
    Settings,
    Status,
    Table,
    TableColumns,
)

__all__ = [
    "ENGINES",
    "Dag",
    "Derivatives",
    "Differentiator",
    "DomainVariable",
    "JointStates",
    "Network",
    "Posteriors",
    "Responses",
    "Rule",
    "Settings",
    "Status",
    "Table",
    "TableColumns",
    "as_dag",
    "copy_subnetworks",
    "derivatives",
    "most_probable",
    "posteriors",
    "responses",
]
