"""Closed forms for wide gates whose inputs are independent given a few shared ancestors."""

from prov_belief.inference.exact.folding.cones import fold_gates

__all__ = ["fold_gates"]
