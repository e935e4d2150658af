"""Conversion between quads and the documents of the ``prov`` package, imported on first use."""

from typing import TYPE_CHECKING

from prov_belief.quads import Change, Quads

if TYPE_CHECKING:
    from prov.model import ProvDocument

__all__ = ["change_document", "from_document"]


def from_document(document: "ProvDocument") -> Quads:
    """Convert ``document`` to PROV-O quads, with one named graph per bundle."""
    from prov_belief.formats.documents import in_memory

    return in_memory.convert_document(document)


def change_document(document: "ProvDocument", quads: Quads, change: Change) -> None:
    """Apply ``change`` in place to ``document``, from which ``quads`` was converted.

    An added triple becomes an attribute of its subject's record, which is created if necessary.
    """
    from prov_belief.formats.documents import in_memory

    in_memory.apply_change(document, quads, change)
