"""The only module that uses private names of the ``prov`` package.

``prov`` has no public way to remove a record or an attribute. Its readers report skipped content
through ``warnings``, whose public capture is process-wide and therefore not thread-safe.
``pyproject.toml`` pins the minor version, and ``test_prov_adapter.py`` checks each assumption.
"""

from collections.abc import Callable, Iterable
from typing import Any

from prov._warnings import collect_warnings
from prov.identifier import QualifiedName
from prov.model import ProvBundle, ProvRecord


def capture_warnings[Result](function: Callable[[], Result]) -> tuple[Result, list[str]]:
    """Call ``function``, and return its result and the warnings of ``prov`` in this thread."""
    with collect_warnings() as warnings:
        result = function()
    return result, [message for message, _ in warnings]


def remove_records(bundle: ProvBundle, records: Iterable[ProvRecord]) -> None:
    """Remove ``records`` from ``bundle``, comparing by identity: equal records may coexist."""
    removed = {id(record): record.identifier for record in records}
    indexes = [bundle._id_map[identifier] for identifier in set(removed.values()) if identifier]
    for index in (bundle._records, *indexes):
        index[:] = [record for record in index if id(record) not in removed]


def remove_attribute(record: ProvRecord, name: QualifiedName, value: Any) -> None:
    """Remove ``value`` from the attribute ``name`` of ``record``."""
    record._attributes[name].discard(value)
    if not record._attributes[name]:
        del record._attributes[name]
