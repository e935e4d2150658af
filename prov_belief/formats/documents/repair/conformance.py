"""A columnar check for PROV-JSON records that need no repair, which are most of a large file."""

from typing import Any

from prov_belief.formats.documents.relations import parse_record_time
from prov_belief.formats.documents.repair.keywords import CORE_SYNTAXES, RecordSyntax
from prov_belief.formats.documents.repair.records import NAME_DATATYPES, NODE_KEYS, TIME_KEYS
from prov_belief.formats.documents.repair.scope import NamespaceScope

_SCALAR_TYPES = (str, int, float, bool)


def is_conforming(syntax: RecordSyntax, batch: Any, scope: NamespaceScope) -> bool:
    """Return whether ``prov`` reads ``batch``, records by identifier, as their repair would."""
    if syntax.keyword not in CORE_SYNTAXES or not isinstance(batch, dict):
        return False
    records = list(batch.values())
    if set(map(type, records)) != {dict}:
        return False
    names = list(batch) if syntax.is_element else [n for n in batch if not n.startswith("_:")]
    required_keys = syntax.required_keys
    for key in set(required_keys).union(*records):
        values = [record[key] for record in records if key in record]
        if key in required_keys and len(values) < len(records):
            return False
        if key in NODE_KEYS or key in TIME_KEYS:
            if set(map(type, values)) != {str}:
                return False
            if key in NODE_KEYS:
                names += values
            elif not all(map(parse_record_time, values)):
                return False
        else:
            is_plain = not syntax.get_argument_key(key) and _is_plain_key(key, scope)
            if not (is_plain and all(_check_value(value, names, scope) for value in values)):
                return False
    return scope.are_plain_names(names)


def _is_plain_key(key: str, scope: NamespaceScope) -> bool:
    return scope.are_plain_names([key]) and scope.repair_key(key) == key


def _check_value(value: Any, names: list[str], scope: NamespaceScope) -> bool:
    """Return whether the attribute ``value`` needs no repair; append a name in it to ``names``."""
    if type(value) is not dict:
        return type(value) in _SCALAR_TYPES
    text, datatype = value.get("$"), value.get("type")
    if len(value) != 2 or type(text) is not str or type(datatype) is not str:
        return False
    if datatype == "xsd:QName":
        names.append(text)
        return True
    return datatype not in NAME_DATATYPES and _is_plain_key(datatype, scope)
