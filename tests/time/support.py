"""Helpers that build dated logs."""

from rdflib import Graph

from prov_belief.network import NetworkCompiler
from tests.model.support import HEADER

STORY = """
:c pb:prior 0.5 . :A pb:accuracy 0.9 . :B pb:accuracy 0.8 .
:a pb:asserts :c ; prov:wasAttributedTo :A ; prov:generatedAtTime "2024-03-01T10:00:00Z" .
:b pb:denies :c ; prov:wasAttributedTo :B ; prov:generatedAtTime "2024-03-02T10:00:00Z" .
"""
BELIEF_BEFORE_DENIAL, BELIEF_AFTER_DENIAL = 0.9, 9 / 13


def parse_graph(turtle):
    return Graph().parse(data=HEADER + turtle)


def format_report(name, author, day, statement="pb:asserts :c", source=None):
    """Return Turtle for the report ``name``, at midnight on ``day`` of March 2024 unless None."""
    lines = [f"{name} {statement}", f"prov:wasAttributedTo {author}"]
    if day is not None:
        lines.append(f'prov:generatedAtTime "2024-03-{day:02}T00:00:00Z"^^xsd:dateTime')
    if source:
        lines.append(f"prov:wasDerivedFrom {source}")
    return " ; ".join(lines) + " .\n"


def record_statement_counts(monkeypatch):
    """Return a list that receives the number of statements in each scenario that is compiled."""
    compile_structure, statement_counts = NetworkCompiler.compile_structure, []

    def count_statements(compiler, scope, *arguments):
        statement_counts.extend(scope.statement_rows.lengths.tolist())
        return compile_structure(compiler, scope, *arguments)

    monkeypatch.setattr(NetworkCompiler, "compile_structure", count_statements)
    return statement_counts
