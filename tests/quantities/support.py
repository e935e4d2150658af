"""Helpers that write reports on the quantity ``:q``."""

from pathlib import Path

import rdflib

import prov_belief
from tests.model.support import HEADER, assess_turtle

REGRESSIONS = Path(__file__).parent / "regressions"


def format_reports(values, turtle=""):
    """Return reports ``:r0``, ``:r1``, ... Each value is a number, or the estimate's properties."""
    statements = (value if isinstance(value, str) else f"rdf:value {value!r}" for value in values)
    reports = (f":r{i} pb:estimates [ pb:claim :q ; {s} ] .\n" for i, s in enumerate(statements))
    return "".join(reports) + turtle


def parse_graph(turtle):
    return rdflib.Graph().parse(data=HEADER + turtle, format="turtle")


def get_summary(result, name=":q"):
    assert not result.problems
    quantity = result.quantity(name)
    return quantity.median, quantity.lower, quantity.upper


def compute_summary(values, turtle=""):
    return get_summary(assess_turtle(format_reports(values, turtle)))


def load_tables(directory, *texts):
    paths = [directory / f"table{index}.csv" for index in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text, encoding="utf-8")
    return prov_belief.load(*paths)


def format_table(values, claim="size"):
    return "source,claim,value\n" + "".join(f'S{i},{claim},"{v}"\n' for i, v in enumerate(values))


def assess_values(directory, values, *tables, claim="size"):
    return prov_belief.assess(load_tables(directory, format_table(values, claim), *tables))
