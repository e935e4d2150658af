"""Build the report page."""

from typing import Unpack

from prov_belief.api.inputs import Data, to_quads
from prov_belief.api.options import AssessmentOptions, apply_options
from prov_belief.assessment import Name
from prov_belief.report import DEFAULT_MAX_CLAIMS, DEFAULT_MAX_NODES, ReportData, ReportPage


def report_page(
    data: Data,
    *subjects: Name,
    title: str | None = None,
    max_claims: int = DEFAULT_MAX_CLAIMS,
    max_nodes: int = DEFAULT_MAX_NODES,
    **options: Unpack[AssessmentOptions],
) -> ReportPage:
    """Build the report on ``data``, to save as HTML, SVG or DOT, or to show in a notebook.

    ``data`` is not changed. Validation errors are shown on the page, and are among its ``notes``.
    The ``options`` are those of ``assess``.

    Args:
        subjects: The claims or entities to explain. The page then covers only their lineage.
        max_claims: The maximum number of claims to explain, if there are no ``subjects``.
        max_nodes: A lineage with more nodes than this is folded.

    Raises:
        UsageError: A name matches no claim or entity, or several.
    """
    quads, settings, domain, _ = configured = apply_options(to_quads(data), **options)
    report_data = ReportData(quads, settings, domain, configured.assess())
    return ReportPage(
        report_data, subjects, title=title, max_claims=max_claims, max_nodes=max_nodes
    )
