"""Format the results of analyses as sentences, text tables and JSON."""

from prov_belief.wording.decisions import format_advice
from prov_belief.wording.explanations import format_findings, format_summary
from prov_belief.wording.serialization import to_json
from prov_belief.wording.text import to_lines, to_text

__all__ = ["format_advice", "format_findings", "format_summary", "to_json", "to_lines", "to_text"]
