"""Convert files, streams, rdflib graphs and ``prov`` documents to and from quads.

Importing this package imports neither rdflib, ``prov`` nor lxml.
"""

from prov_belief.formats.catalogue import FORMATS, Format, get_output_format
from prov_belief.formats.documents import change_document, from_document
from prov_belief.formats.files import open_atomic
from prov_belief.formats.graphs import (
    apply_change_to_graph,
    from_graph,
    from_rdflib,
    to_rdflib,
)
from prov_belief.formats.inputs import InputFile, load_input
from prov_belief.formats.mapping import PARTIAL_RUN
from prov_belief.formats.options import Limits, ReadOptions
from prov_belief.formats.packages import is_package_directory
from prov_belief.formats.rdf import to_oxigraph
from prov_belief.formats.reading import read
from prov_belief.formats.writing import serialize_in_background, write

__all__ = [
    "FORMATS",
    "PARTIAL_RUN",
    "Format",
    "InputFile",
    "Limits",
    "ReadOptions",
    "apply_change_to_graph",
    "change_document",
    "from_document",
    "from_graph",
    "from_rdflib",
    "get_output_format",
    "is_package_directory",
    "load_input",
    "open_atomic",
    "read",
    "serialize_in_background",
    "to_oxigraph",
    "to_rdflib",
    "write",
]
