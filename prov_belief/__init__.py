"""Beliefs from provenance: W3C PROV and OPM graphs as causal Bayesian networks."""

import ast
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from prov_belief import rendering

# The public interface. Type checkers read these imports; at run time each name is imported on
# first use, so that a command loads only the libraries that it needs.
if TYPE_CHECKING:
    from prov_belief.analysis.advice import Check as Check
    from prov_belief.analysis.advice import Unrated as Unrated
    from prov_belief.analysis.diagnosis import Diagnosis as Diagnosis
    from prov_belief.analysis.facts import FactResult as FactResult
    from prov_belief.analysis.facts import Facts as Facts
    from prov_belief.analysis.results import Comparison as Comparison
    from prov_belief.analysis.results import Decision as Decision
    from prov_belief.analysis.results import Explanation as Explanation
    from prov_belief.analysis.results import Hypotheses as Hypotheses
    from prov_belief.analysis.results import Sensitivity as Sensitivity
    from prov_belief.analysis.timeline.results import Timeline as Timeline
    from prov_belief.api.analysis import decide as decide
    from prov_belief.api.analysis import explain as explain
    from prov_belief.api.analysis import hypotheses as hypotheses
    from prov_belief.api.analysis import impact as impact
    from prov_belief.api.analysis import timeline as timeline
    from prov_belief.api.analysis import what_if as what_if
    from prov_belief.api.analysis import what_matters as what_matters
    from prov_belief.api.assessment import assess as assess
    from prov_belief.api.assessment import to_pgmpy as to_pgmpy
    from prov_belief.api.diagnosis import diagnose as diagnose
    from prov_belief.api.facts import facts as facts
    from prov_belief.api.learning import evaluate as evaluate
    from prov_belief.api.learning import learn as learn
    from prov_belief.api.loading import load as load
    from prov_belief.api.namespace import PB as PB
    from prov_belief.api.recording import Recorder as Recorder
    from prov_belief.api.report import report_page as report_page
    from prov_belief.api.validation import check as check
    from prov_belief.assessment import Assessment as Assessment
    from prov_belief.assessment import ClaimResult as ClaimResult
    from prov_belief.assessment import ComponentResult as ComponentResult
    from prov_belief.assessment import EntityResult as EntityResult
    from prov_belief.assessment import QuantityResult as QuantityResult
    from prov_belief.errors import DataError as DataError
    from prov_belief.errors import ProvBeliefError as ProvBeliefError
    from prov_belief.errors import ReadError as ReadError
    from prov_belief.errors import StoreError as StoreError
    from prov_belief.errors import UsageError as UsageError
    from prov_belief.errors import WriteError as WriteError
    from prov_belief.formats import Limits as Limits
    from prov_belief.learning import Estimate as Estimate
    from prov_belief.learning import Evaluation as Evaluation
    from prov_belief.learning import Learning as Learning
    from prov_belief.notes import Note as Note
    from prov_belief.report import ReportPage as ReportPage
    from prov_belief.stores import Crossing as Crossing
    from prov_belief.stores.cluster import ClusterAssessment as ClusterAssessment
    from prov_belief.stores.cluster import assess_cluster as assess_cluster
    from prov_belief.stores.plugin import ProvBeliefStore as ProvBeliefStore
    from prov_belief.stores.remote import Endpoint as Endpoint
    from prov_belief.stores.remote import assess_endpoint as assess_endpoint
    from prov_belief.version import __version__ as __version__
    from prov_belief.wording import to_json as to_json
    from prov_belief.wording import to_text as to_text
else:
    _MODULES_BY_NAME = {
        alias.name: statement.module
        for block in ast.parse(Path(__file__).read_bytes()).body
        if isinstance(block, ast.If)
        for statement in block.body
        for alias in statement.names
    }
    __all__ = sorted(_MODULES_BY_NAME)

    def __getattr__(name: str) -> object:
        if name not in _MODULES_BY_NAME:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(_MODULES_BY_NAME[name]), name)
        return value

    def __dir__() -> list[str]:
        return __all__


def _render_html(result: rendering.HtmlRenderable) -> str:
    from prov_belief.report.notebook import render_fragment

    return render_fragment(result)


rendering.HtmlRenderable.renderer = _render_html
