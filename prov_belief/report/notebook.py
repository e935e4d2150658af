"""Render results as HTML fragments for notebooks, with scoped styles and no script."""

from prov_belief.assessment import Assessment
from prov_belief.report.selection import rank_claims, rank_entities
from prov_belief.report.templating import read_asset, render_template


def render_fragment(result: object) -> str:
    """Render an assessment or the result of an analysis."""
    values: dict[str, object] = {"kind": type(result).__name__}
    if isinstance(result, Assessment):
        entities = [entity for entity in rank_entities(result) if entity.is_final]
        values = {"kind": "Assessment", "claims": rank_claims(result.claims), "entities": entities}
    style = read_asset("styles/results.css")
    return render_template("fragment.html", result=result, style=style, **values)
