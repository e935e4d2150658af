"""Reading and writing of spreadsheets. docs/spreadsheets.md describes the tables.

``sheets`` and ``workbooks`` decode files, ``layout`` and ``headers`` extract tables, and
``reports``, ``ratings``, ``learned``, ``utilities`` and ``checks`` convert those to quads. Columns
are dictionary-encoded, so every distinct cell is parsed once.
"""
