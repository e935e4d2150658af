"""The Jinja environment, which escapes every value that is not marked as HTML."""

from collections.abc import Callable
from functools import cache
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from prov_belief import wording
from prov_belief.analysis.override_parsing import SETTABLE_PROPERTIES
from prov_belief.analysis.results import get_likelihood_term
from prov_belief.display import escape_control_characters, format_count, format_probability
from prov_belief.instants import format_instant
from prov_belief.report import charts, formatting
from prov_belief.report.drawing import compute_layout, compute_narrow_layout, styles
from prov_belief.report.rows import select_influences, select_report_rows
from prov_belief.report.template_cache import TemplateCache
from prov_belief.report.timeline_chart import build_timeline_chart
from prov_belief.version import __version__
from prov_belief.wording import phrases, timelines
from prov_belief.wording.comparisons import list_comparison_tables
from prov_belief.wording.decisions import describe_inquiry

_SAFE_TYPES = Markup, int, float
# XML forbids these two code points, even as character references.
_NONCHARACTER_REPLACEMENTS = str.maketrans({"\ufffe": "\ufffd", "\uffff": "\ufffd"})


def render_template(template: str, **values: object) -> str:
    return _get_environment().get_template(template).render(values)


def get_macro(template: str, name: str) -> Callable[..., str]:
    """Return a macro, which is cheaper to call many times than a template is to render."""
    macro: Callable[..., str] = getattr(_get_environment().get_template(template).module, name)
    return macro


@cache
def read_asset(name: str) -> Markup:
    """Return the bundled style sheet or script ``name``."""
    return Markup((files(__package__) / "templates" / name).read_text(encoding="utf-8"))


@cache
def _get_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        bytecode_cache=TemplateCache(Path(__file__)),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_sanitize_value,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
        optimized=False,  # Folding constants takes a quarter of the time to compile.
    )
    environment.globals |= {
        "SETTABLE_PROPERTIES": SETTABLE_PROPERTIES,
        "VERSION": __version__,
        "charts": charts,
        "formatting": formatting,
        "phrases": phrases,
        "styles": styles,
        "timelines": timelines,
        "wording": wording,
        "build_timeline_chart": build_timeline_chart,
        "compute_layout": compute_layout,
        "compute_narrow_layout": compute_narrow_layout,
        "describe_inquiry": describe_inquiry,
        "format_count": format_count,
        "format_instant": format_instant,
        "format_probability": format_probability,
        "get_likelihood_term": get_likelihood_term,
        "list_comparison_tables": list_comparison_tables,
        "select_influences": select_influences,
        "select_report_rows": select_report_rows,
    }
    environment.filters |= {"lines": str.splitlines, "thousands": "{:,}".format}
    return environment


def _sanitize_value(value: object) -> object:
    """Escape the characters that reorder a line or are invalid in a document."""
    if isinstance(value, _SAFE_TYPES) or (text := str(value)).isprintable():
        return value
    return escape_control_characters(text).translate(_NONCHARACTER_REPLACEMENTS)
