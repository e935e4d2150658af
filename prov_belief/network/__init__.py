"""The compiler from provenance tables to Bayesian networks. It holds every rule of the model."""

from prov_belief.network.compiled import CompiledNetwork
from prov_belief.network.compiler import NetworkCompiler
from prov_belief.network.credibility import CredibilityNetwork, compile_credibility
from prov_belief.network.scope import Scope

__all__ = [
    "CompiledNetwork",
    "CredibilityNetwork",
    "NetworkCompiler",
    "Scope",
    "compile_credibility",
]
