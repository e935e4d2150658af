"""The style sheet and the script of a page, and the policy that allows only those."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256

from markupsafe import Markup

from prov_belief.report.drawing.styles import build_theme_rules
from prov_belief.report.templating import read_asset

_STYLES = ("results", "page", "listing", "lineage", "phone", "print")
_SCRIPTS = ("dom", "listing", "lineage", "subjects", "navigation")


@dataclass(frozen=True)
class Section:
    """An extra section for the page.

    Attributes:
        title: Its heading, as plain text.
        html: Its content, with no ``style`` or event attributes, which the page's policy blocks.
            It is not escaped, so it must not contain user input.
        script: JavaScript that runs after the page's own, in the same module.
        style: CSS.
        calls_server: Allow same-origin requests and form submissions.
        data: JSON values for the script, in the section's ``data-json``. They are escaped.
    """

    title: str
    html: str
    script: str = ""
    style: str = ""
    calls_server: bool = False
    data: Mapping[str, object] = field(default_factory=dict)


def build_style(sections: Sequence[Section]) -> Markup:
    styles = (read_asset(f"styles/{name}.css") for name in _STYLES)
    return Markup("".join((*styles, build_theme_rules(), *(s.style for s in sections))))


def build_script(sections: Sequence[Section]) -> Markup:
    scripts = (read_asset(f"scripts/{name}.js") for name in _SCRIPTS)
    return Markup("".join((*scripts, *(f"{{\n{s.script}}}\n" for s in sections), "startPage();\n")))


def build_content_security_policy(sections: Sequence[Section] = ()) -> str:
    """Return the policy of a page with ``sections``, which a server also sends as a header."""
    origin = "'self'" if any(section.calls_server for section in sections) else "'none'"
    script, style = _hash_source(build_script(sections)), _hash_source(build_style(sections))
    return (
        f"default-src 'none'; script-src {script}; style-src {style}; img-src data:; "
        f"connect-src {origin}; form-action {origin}; base-uri 'none'"
    )


def _hash_source(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
