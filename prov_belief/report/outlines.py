"""Render who said what on each claim that a page does not explain, and pack that for the script."""

import json
import zlib
from base64 import b64encode
from collections.abc import Sequence

from prov_belief.report.claim_rows import ClaimRow
from prov_belief.report.data import ReportData
from prov_belief.report.rows import MAX_REPORT_ROWS
from prov_belief.report.statements import StatementReader, group_supporters
from prov_belief.report.templating import get_macro


def pack_outlines(data: ReportData, rows: Sequence[ClaimRow]) -> str:
    """Return the HTML of each of ``rows`` by IRI, as JSON that is deflated and Base64-encoded.

    The markup repeats, so this is about a twentieth of its size, and adds nothing to the DOM.
    """
    reader, render_outline = StatementReader(data), get_macro("claims.html", "outline")
    statuses = reader.compute_statuses([row.variable for row in rows])
    html_by_iri = {}
    for row in rows:
        reports = reader.list_reports(row.variable, statuses)
        listed = [(r, reader.get_details(r.report)) for r in reports[:MAX_REPORT_ROWS]]
        # Otherwise the table of sources already says everything.
        has_details = row.quantity or any(
            r.status or 0 < r.says < 1 or any(details) for r, details in listed
        )
        listed = sorted(listed, key=lambda pair: pair[1].sort_key) if has_details else []
        html_by_iri[row.node.iri] = render_outline(
            data, row, group_supporters(reports), listed, len(reports)
        )
    return b64encode(zlib.compress(json.dumps(html_by_iri).encode())).decode()
