"""Workflow, Process and Provenance Run Crates as PROV-O, read as plain JSON."""

from collections.abc import Iterable
from typing import Any

from prov_belief.formats.mapping import format_scalar, get_object, list_values
from prov_belief.formats.packages import CRATE_DESCRIPTORS
from prov_belief.formats.rocrate.conversion import CrateConverter
from prov_belief.formats.rocrate.index import CrateIndex
from prov_belief.formats.source import Source
from prov_belief.terms import Quad

__all__ = ["convert_crate", "is_crate"]

_CONTEXT_PREFIXES = ("https://w3id.org/ro/crate/", "http://w3id.org/ro/crate/")


def is_crate(value: object) -> bool:
    """Return whether the JSON ``value`` is the metadata of an RO-Crate."""
    document = get_object(value)
    contexts = map(format_scalar, list_values(document.get("@context")))
    item_ids = (get_object(item).get("@id") for item in list_values(document.get("@graph")))
    return any(context.startswith(_CONTEXT_PREFIXES) for context in contexts) or any(
        item_id in CRATE_DESCRIPTORS for item_id in item_ids
    )


def convert_crate(document: dict[str, Any], source: Source) -> Iterable[Quad]:
    """Return the runs that ``document`` records, with their data, agents and tools.

    Raises:
        ReadError: It records neither a run nor the origin of any data.
    """
    statements = CrateConverter(CrateIndex(get_object(document), source), source).convert()
    if not statements:
        raise source.error(
            "this RO-Crate holds no provenance: it has no CreateAction, and no file has an "
            "author or isBasedOn"
        )
    return statements
