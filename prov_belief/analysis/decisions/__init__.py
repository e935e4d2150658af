"""Rank actions by expected utility, and inquiries by their value of information."""

from prov_belief.analysis.decisions.solver import DecisionSolver
from prov_belief.analysis.decisions.triples import build_decision_triples

__all__ = ["DecisionSolver", "build_decision_triples"]
