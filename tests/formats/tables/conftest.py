import io

import pytest
from openpyxl import Workbook

from tests.formats.labelled import LabelledGraph

PREFIXES = """@prefix : <http://example.org/> . @prefix pb: <https://w3id.org/prov-belief#> .
@prefix prov: <http://www.w3.org/ns/prov#> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix rdf: <http://www.w3.org/1999/02/22-rdf-syntax-ns#> .
"""
INDEPENDENT_SOURCES = "node,accuracy\npb:Source,0.9"
"""A ratings table under which the likelihoods of all sources multiply."""


@pytest.fixture
def read_files(tmp_path):
    """Return a reader of one CSV file per keyword, with ``turtle`` as an RDF file."""

    def read_files(turtle=None, close_lists=False, **tables):
        files = {f"{name}.csv": content for name, content in tables.items()}
        if turtle:
            files["graph.ttl"] = PREFIXES + turtle
        return LabelledGraph(tmp_path, files, close_lists=close_lists)

    return read_files


@pytest.fixture
def build_workbook():
    """Return a builder of xlsx bytes, with one sheet of rows per keyword."""

    def build_workbook(**sheets):
        book = Workbook()
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        content = io.BytesIO()
        book.save(content)
        return content.getvalue()

    return build_workbook
