"""Workarounds for Virtuoso's deviations from the SPARQL specifications."""

from decimal import Decimal

import numpy as np

from prov_belief.stores.remote.protocol import EndpointConnection, RequestRejectedError, Solution
from prov_belief.terms import Term, get_datatype, get_text, make_iri, make_literal
from prov_belief.vocabulary import xsd

_DOUBLE, _FLOAT, _BOOLEAN = xsd("double"), xsd("float"), xsd("boolean")

TRANSACTION_PRAGMA = "DEFINE sql:log-enable 1 "
"""Without this prefix, an update may commit row by row."""

SYSTEM_GRAPHS = (
    r"^(http://www\\.openlinksw\\.com/|http://www\\.w3\\.org/(ns/ldp|2002/07/owl)#$"
    r"|http://(localuriqaserver|localhost:[0-9]+)/(sparql|DAV/?)$"
    r"|urn:(activitystreams-owl:map|core:services:sparql)$)"
)
"""A regular expression for the graphs that it installs, escaped for a SPARQL string."""

# It sends six digits of a double, and STR gives sixteen; a double may need seventeen.
_IS_ROUNDED = f"isNumeric(?o) && DATATYPE(?o) IN ({_DOUBLE}, {_FLOAT})"
EXACT_COLUMNS = (
    f'(IF({_IS_ROUNDED}, STR(?o), "") AS ?digits) '
    f'(IF({_IS_ROUNDED}, STR(?o - {_DOUBLE}(STR(?o))), "") AS ?rest)'
)


def is_virtuoso(connection: EndpointConnection) -> bool:
    """Detect Virtuoso by a built-in function, since a proxy may hide the Server header."""
    try:
        rows = connection.select('SELECT (<bif:length>("abc") AS ?n) WHERE {}')
    except RequestRejectedError:
        return False
    return [get_text(row.get("n", "")) for row in rows] == ["3"]


def parse_exact_object(row: Solution) -> Term:
    """Return the object of ``row``, restored to full precision from ``EXACT_COLUMNS``."""
    value = row["o"]
    if not value.endswith((_DOUBLE, _FLOAT, _BOOLEAN)) or not value.startswith('"'):
        return value
    datatype = get_datatype(value)
    if datatype == _BOOLEAN:
        text = get_text(value)
        return make_literal({"1": "true", "0": "false"}.get(text, text), datatype)
    if not (digits := get_text(row.get("digits", ""))):
        return value
    number = float(digits) + float(get_text(row["rest"]))
    return make_literal(str(np.float32(number) if datatype == _FLOAT else number), datatype)


def to_decimal(value: Term) -> Term:
    """Return the result ``value``, as an ``xsd:decimal`` if it is a double.

    Virtuoso sends its clients six digits of a double, but all 15 places of a decimal. Its decimal
    arithmetic rounds, so products are never unbound.
    """
    if get_datatype(value) != _DOUBLE:
        return value
    return make_literal(f"{Decimal(get_text(value)):f}", xsd("decimal"))


def to_blank_node_iri(blank: Term) -> Term:
    """Return the IRI by which an update addresses ``blank``; Virtuoso's labels are stable."""
    return make_iri(blank.removeprefix("_:"))
