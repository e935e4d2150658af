"""rdflib parser plugins for the formats that are not RDF: ``Graph().parse(f, format="prov-n")``."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, ClassVar, cast
from urllib.parse import urlsplit
from urllib.request import url2pathname

from rdflib import Dataset, Graph
from rdflib.graph import DATASET_DEFAULT_GRAPH_ID
from rdflib.parser import InputSource, Parser

from prov_belief.formats.catalogue import FORMATS
from prov_belief.formats.content import read_bytes
from prov_belief.formats.graphs import add_to_graph, from_graph
from prov_belief.formats.inputs import InputFile, load_input
from prov_belief.formats.json_directories import DBT_ARTIFACTS, list_json_members
from prov_belief.formats.options import ReadOptions
from prov_belief.formats.reading import read
from prov_belief.formats.source import Source
from prov_belief.quads import Quads

_LOGGER = logging.getLogger("prov_belief")


class _FormatParser(Parser):
    """Takes ``options=ReadOptions(...)``, logs each note, and adds nothing if reading fails.

    A Dataset gets bundles as named graphs; any other graph gets their triples itself.
    """

    format: ClassVar[str]

    def parse(
        self, source: InputSource, sink: Graph, options: ReadOptions | None = None, **_: Any
    ) -> None:
        options = replace(options or ReadOptions(), format=self.format)
        url = urlsplit(source.getPublicId() or source.getSystemId() or "")
        location = url2pathname(url.path) if url.scheme == "file" else None
        path = location or url.path or "the stream"
        stream = source.getByteStream() or source.getCharacterStream()
        data = read_bytes(cast(BinaryIO, stream), Source(path, ""), options.limits)
        file = self._extend_input(InputFile(path, location, data, format=self.format), options)
        is_dataset = sink.identifier == DATASET_DEFAULT_GRAPH_ID
        quads, start = Quads(), 0
        if load_document := getattr(sink.store, "load_document", None):
            # A ProvBelief store reads the file together with those that it has.
            quads = load_document(file, options, sink)
        else:
            if FORMATS[self.format].syntax == "table":
                # A table may name the nodes of the graph.
                quads = from_graph(Dataset(sink.store) if is_dataset else sink)
                start = len(quads)
            read([file], options, into=quads)
        add_to_graph(sink, quads, start, merge_graphs=not is_dataset)
        for note in quads.notes:
            _LOGGER.warning("%s", note)

    def _extend_input(self, file: InputFile, options: ReadOptions) -> InputFile:
        """Return the input to read in place of ``file``."""
        return file


class ProvJsonParser(_FormatParser):
    format = "prov-json"


class ProvNParser(_FormatParser):
    format = "prov-n"


class ProvXmlParser(_FormatParser):
    format = "prov-xml"


class ProvJsonLdParser(_FormatParser):
    format = "prov-jsonld"


class OpmXmlParser(_FormatParser):
    format = "opm-xml"


class OpenLineageParser(_FormatParser):
    format = "openlineage"


class DbtParser(_FormatParser):
    """Reads an artifact in ``target`` with those beside it, since rdflib opens no directory."""

    format = "dbt"

    def _extend_input(self, file: InputFile, options: ReadOptions) -> InputFile:
        path = Path(file.location or "")
        if path.name in DBT_ARTIFACTS and path.name in list_json_members(path.parent):
            return replace(load_input(path.parent, options.limits), format=self.format)
        return file


class RoCrateParser(_FormatParser):
    format = "ro-crate"


class CsvParser(_FormatParser):
    format = "csv"


class XlsxParser(_FormatParser):
    format = "xlsx"


class XlsParser(_FormatParser):
    format = "xls"


class OdsParser(_FormatParser):
    format = "ods"
