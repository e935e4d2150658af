"""The sections that only a served page has: the what-if form and the query form."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from importlib.resources import files

from prov_belief.report import Section
from prov_belief.sparql import build_prefixes


def list_sections(prefixes: Mapping[str, str]) -> list[Section]:
    """Return the sections. Query results abbreviate IRIs with the data's ``prefixes``."""
    query = replace(_read_section("Query", "query"), data=build_prefixes(prefixes))
    return [_read_section("What if", "what-if", "refresh.js"), query]


@cache
def _read_section(title: str, name: str, *other_scripts: str) -> Section:
    html, style, *scripts = (
        (files(__package__) / "assets" / file_name).read_text(encoding="utf-8")
        for file_name in (f"{name}.html", f"{name}.css", *other_scripts, f"{name}.js")
    )
    return Section(title, html, "".join(scripts), style, calls_server=True)
