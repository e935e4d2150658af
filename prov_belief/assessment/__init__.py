"""Runs the compiler and the inference engine, and turns their output into results and triples."""

from prov_belief.assessment.export import NamedNetwork, build_named_network
from prov_belief.assessment.lookup import Name, NodeLookup
from prov_belief.assessment.profiles import PROFILES, add_profile
from prov_belief.assessment.quantities import QuantityResult
from prov_belief.assessment.result import Assessment
from prov_belief.assessment.rows import ClaimResult, ComponentResult, EntityResult, FaultPath
from prov_belief.assessment.run import ProgressCallback, assess_quads, create_compiler
from prov_belief.assessment.triples import build_assessment_record, mark_result_rows
from prov_belief.provenance.failed_runs import FAILED_RUN_WITHOUT_OUTPUT
from prov_belief.provenance.unfinished_runs import UNFINISHED_RUN

__all__ = [
    "FAILED_RUN_WITHOUT_OUTPUT",
    "PROFILES",
    "UNFINISHED_RUN",
    "Assessment",
    "ClaimResult",
    "ComponentResult",
    "EntityResult",
    "FaultPath",
    "Name",
    "NamedNetwork",
    "NodeLookup",
    "ProgressCallback",
    "QuantityResult",
    "add_profile",
    "assess_quads",
    "build_assessment_record",
    "build_named_network",
    "create_compiler",
    "mark_result_rows",
]
