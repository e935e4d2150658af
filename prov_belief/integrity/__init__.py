"""The integrity model over integer indices: faults are causes, and checks are sensors."""

from prov_belief.integrity.model import FaultGraph, FaultModel, FaultPosterior, Suites
from prov_belief.integrity.posterior import infer_faults

__all__ = ["FaultGraph", "FaultModel", "FaultPosterior", "Suites", "infer_faults"]
