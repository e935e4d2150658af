"""The HTML report, the lineage as SVG and DOT, and the rendering of results in notebooks."""

from prov_belief.report.assets import Section, build_content_security_policy
from prov_belief.report.data import ReportData
from prov_belief.report.page import PageOrigin, ReportPage, get_output_suffix
from prov_belief.report.selection import DEFAULT_MAX_CLAIMS
from prov_belief.report.subjects import DEFAULT_MAX_NODES, MIN_NODES

__all__ = [
    "DEFAULT_MAX_CLAIMS",
    "DEFAULT_MAX_NODES",
    "MIN_NODES",
    "PageOrigin",
    "ReportData",
    "ReportPage",
    "Section",
    "build_content_security_policy",
    "get_output_suffix",
]
