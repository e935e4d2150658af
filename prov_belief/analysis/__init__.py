"""Explanations, sensitivity analysis, what-if scenarios and decisions, in provenance terms."""
